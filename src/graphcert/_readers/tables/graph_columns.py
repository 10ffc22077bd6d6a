"""The columns of an edge table that describe whole graphs, on any one of their rows or on all."""

from dataclasses import replace
from typing import NamedTuple

from graphcert._errors import GraphCertError
from graphcert._graphs.labels import key
from graphcert._readers.reading import ALL_TARGETS
from graphcert._readers.tables.labelling import LABEL_NAMES, labels_in
from graphcert._readers.tables.sheets import Sheet
from graphcert._readers.tables.table import Table, folded
from graphcert._readers.tables.values import is_gap
from graphcert._types import Label
from graphcert._wording import option, quoted

# The rows of each graph, by its name.
Groups = dict[str, list[int]]


class _Survey(NamedTuple):
    # For each graph, its first row with a value.
    rows: list[int]
    # Names the first row that contradicts its graph's value.
    clash: GraphCertError | None
    # Whether clashes are the rule, as in data of the edges, and not slips.
    of_edges: bool
    # Whether any graph repeats its value without a clash.
    repeated: bool


def _survey(table: Table, column: int, groups: Groups) -> _Survey:
    cells = table.cells(column)
    spelt = {cell: None if is_gap(cell) else key(cell) for cell in set(cells)}
    firsts, clash, several, varied = [], None, 0, 0
    for name, rows in groups.items():
        first, *rest = [row for row in rows if spelt[cells[row]] is not None] or rows[:1]
        firsts.append(first)
        odd = next((row for row in rest if spelt[cells[row]] != spelt[cells[first]]), None)
        several, varied = several + bool(rest), varied + (odd is not None)
        if odd is not None and clash is None:
            clash = table.error(
                odd,
                f"{f'graph {name}' if name else 'the graph'} has {quoted(cells[odd])} in "
                f"{table.name(column)}, and had another label before, {quoted(cells[first])}.",
            )
    of_edges = 2 * varied > several and varied >= min(len(groups), 2)
    return _Survey(firsts, clash, of_edges, varied < several)


def graph_classes(
    table: Table, others: list[int], groups: Groups
) -> tuple[int | None, list[Label]]:
    """The column that is chosen or named for the classes, if any, and each graph's class."""
    reading = table.reading
    chosen = reading.label_column if reading.labels is None else None
    if chosen is not None:
        reading.used.add("label_column")
        columns = [table.position(chosen) or 0]
    elif reading.labels is None and "" not in groups:
        columns = [column for column in others if folded(table.name(column)) in LABEL_NAMES]
    else:
        columns = []
    surveys = {column: _survey(table, column, groups) for column in columns}
    for column, (rows, clash, of_edges, _) in surveys.items():
        if clash is None:
            return column, labels_in(table.keep(rows), column)
        if chosen is not None:
            raise GraphCertError(f"{clash} Give it only one.")
        if not of_edges:
            other = f"If the column describes edges, rename it or give {option('labels')}."
            raise GraphCertError(f"{clash} Give it only one. {other}")
    for survey in surveys.values():
        reading.warn(f"{survey.clash} Most graphs do, so that column gave no classes.")
    return None, [None] * len(groups)


def graph_data(table: Table, graph: int, others: list[int], groups: Groups) -> Sheet:
    """The columns that have one value in each graph."""
    reading, constant = table.reading, {}
    for column in others:
        rows, clash, of_edges, repeated = _survey(table, column, groups)
        if clash is None:
            constant[column] = table.keep(rows).cells(column)
        elif folded(table.name(column)) in map(folded, reading.named_targets):
            raise GraphCertError(f"{clash} A target has one value in each graph.")
        elif reading.targets == ALL_TARGETS and repeated and not of_edges:
            raise GraphCertError(f"{clash} Give it only one, or name the targets one by one.")
    firsts = table.keep([rows[0] for rows in groups.values()])
    cells = [constant.get(column) or firsts.cells(column) for column in range(table.width)]
    merged = replace(firsts, rows=list(zip(*cells, strict=True)))
    return Sheet(merged, list(constant), [graph, *constant])
