"""Edge lists.

Each row has two nodes and perhaps a weight, or the table has named columns. Give `columns` for
headings that are not recognised, as in `columns={"source": "payer", "target": "payee"}`.

A column `graph_id` makes many graphs, and a column `label` gives their classes. A column that
describes whole graphs may have its value on any one of a graph's rows, or on all.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.derived.anchors import refuse_skipped_edges
from graphcert._graphs.derived.marks import Derived, Origin
from graphcert._graphs.edges import distinct
from graphcert._graphs.graph import Row
from graphcert._graphs.labels import key
from graphcert._readers.drafts import NAME_WEIGHTS, Draft, strong_edges
from graphcert._readers.formats import FORMATS, TableFormat
from graphcert._readers.reading import ALL_TARGETS, Reading
from graphcert._readers.splits import holds_splits, split_key
from graphcert._readers.tables.cells import is_comment, unclear_comment
from graphcert._readers.tables.edge_header import (
    edge_header,
    named_ends,
    skipped_rows,
    with_edge_header,
)
from graphcert._readers.tables.labelling import (
    LABEL_NAMES,
    GraphSheet,
    labels_in,
    refuse_error_values,
)
from graphcert._readers.tables.table import Table, folded
from graphcert._readers.tables.values import identifiers, is_gap, is_missing, is_number, lookalikes
from graphcert._types import Array, Label
from graphcert._wording import option, quoted, some

GRAPH_NAMES = (
    *("graphid", "graph", "gid", "graphname", "graphidx", "graphindex", "graphno"),
    *("networkid", "network", "subjectid", "subject", "moleculeid", "molid", "molecule"),
)
_WEIGHT_NAMES = ("weight", "weights", "w", "value", "strength")
_LIKE_GRAPH = re.compile(r"g|.*id|.*graph.*|name|sample|patient|participant|file|mol|batch")
_ENDS = option("columns", {"source": 1, "target": 2})


def names_its_ends(table: Table) -> bool:
    columns = table.reading.columns
    return "smiles" not in columns and ("source" in columns or edge_header(table) is not None)


def read_edges(table: Table) -> list[Draft]:
    whole, table = table, with_edge_header(table)
    reading = table.reading
    if not table.rows:
        raise GraphCertError(f"{table.where} lists no edges. Check that it is the right file.")
    # In subject, predicate, object the first is no graph.
    clear = "source" in reading.columns or named_ends(table.names, loosely=True)
    graph = table.find("graph", [name for name in GRAPH_NAMES if clear or "graph" in name])
    if graph is not None and "graph" not in folded(table.name(graph)):
        reading.note(f"Made a graph for each value of {table.name(graph)}.")
    source, target = _ends(table, graph)
    weight = table.find("weight", _WEIGHT_NAMES)
    others = table.other_columns(source, target, graph, weight)
    if weight is None and others and (not table.names or len(others) == 1):
        cells = table.cells(others[0])
        sound = sum(is_number(cell) or is_missing(cell) for cell in cells)
        # With a threshold, a stray cell among them is refused with its line.
        numeric = sound == len(cells) or (reading.threshold is not None and 2 * sound > len(cells))
        if numeric and (not table.names or reading.threshold is not None):
            weight = others.pop(0)
            reading.note(f"Took {table.name(weight)} for the edge weights.")
    if graph is not None:
        refuse_error_values(table, table.cells(graph))
    groups = {"": list(range(len(table.rows)))} if graph is None else table.groups(graph)
    label, labels = _graph_classes(table, others, groups)
    sheet = None if graph is None else _graph_data(table, graph, others, groups)
    offered = (
        [c for c in sheet.offered if reading.targets or holds_splits(table, c)] if sheet else []
    )
    if ignored := [table.name(c) for c in others if c != label and c not in offered]:
        reading.note(f"Ignored edge data: {some(ignored)}.")
    if graph is None and "source" not in reading.used:
        _refuse_several_graphs(table, others)
    if reading.directed is None:
        _refuse_directed_rows(table, others)

    ids, ends = _nodes(table, source, target)
    weights = _weights(table, weight)
    strong = np.zeros(len(ends), bool)
    strong[strong_edges(weights, len(ends), table.where, reading, NAME_WEIGHTS)] = True
    skipped = skipped_rows(whole, table, source, target, graph)
    origin = Origin(Derived.NODES, tuple(skipped.pop("")))
    refuse_skipped_edges(origin.skipped, ids)
    drafts = []
    for number, (name, rows) in enumerate(groups.items()):
        present, edges = np.unique(ends[rows], return_inverse=True)
        draft = Draft(len(present), edges.reshape(-1, 2)[strong[rows]], from_edge_list=True)
        draft.origin = origin
        if name in skipped:
            draft.origin = origin._replace(skipped=(*origin.skipped, *skipped[name]))
        draft.node_ids = [ids[i] for i in present.tolist()]
        if name:
            draft.name, draft.keys = name, (name,)
        draft.y = labels[number]
        if sheet is not None:
            draft.sheets, draft.row = ((sheet, number),), Row(number=rows[0])
        drafts.append(draft)
    if weights is not None and reading.threshold is None:
        _refuse_matrices(drafts, weights[ends[:, 0] != ends[:, 1]], table.where)
    return drafts


def _refuse_several_graphs(table: Table, others: list[int]) -> None:
    for column in (c for c in others if _LIKE_GRAPH.fullmatch(folded(table.name(c)))):
        if 1 < len(set(table.cells(column))) < len(table.rows):
            raise GraphCertError(
                f"{table.where}: if {table.name(column)} tells graphs apart, give "
                f"{option('columns', {'graph': table.name(column)})}. If all rows are one graph, "
                f"name its ends, as in {_ENDS}."
            )


def _refuse_directed_rows(table: Table, others: list[int]) -> None:
    """Gephi says it in each row, so the rows that are left would decide for the whole graph."""
    for cells in map(table.cells, others):
        for cell in (cell for cell in dict.fromkeys(cells) if cell.lower() == "directed"):
            raise table.error(
                cells.index(cell),
                f"this edge is marked {cell}, and edge lists are undirected by default. "
                f"Give {option('directed', True)} or {option('directed', False)}.",
            )


def _has_all_pairs(draft: Draft) -> bool:
    needed = draft.num_nodes * (draft.num_nodes - 1) // 2
    if len(draft.edges) < needed:
        return False
    apart = draft.edges[draft.edges[:, 0] != draft.edges[:, 1]]
    return len(distinct(apart, draft.num_nodes, False)) == needed


def _refuse_matrices(drafts: list[Draft], weights: Array, where: str) -> None:
    """A matrix that was written as a list needs a threshold as much as one that was not."""
    full = all(map(_has_all_pairs, drafts)) and max(draft.num_nodes for draft in drafts) > 3
    if full and np.ptp(weights) > 0:
        raise GraphCertError(
            f"{where} holds a weight for every pair. Give {option('threshold')}: the pairs above "
            "it become the edges."
        )


def _ends(table: Table, graph: int | None) -> tuple[int, int]:
    source, target = table.find("source"), table.find("target")
    if source is not None and target is not None and source != target:
        return source, target
    if source is not None or target is not None:
        raise GraphCertError(f"Name two different columns for the ends, as in {_ENDS}.")
    if table.names and (named := named_ends(table.names, loosely=True)):
        return named
    columns = table.other_columns(graph)
    if table.usual_width < 2 or len(columns) < 2:
        raise table.error(
            0, f"an edge needs two nodes. Check the file, or give {option('separator')}."
        )
    if table.names:
        rest = [c for c in columns if folded(table.name(c)) not in _WEIGHT_NAMES]
        names = [folded(table.name(c)) for c in rest]
        # In drug, target the second is a node; label and class never are.
        classes = {"label", "class"}.intersection(names)
        if len(rest) != 2 or classes or names[0] in ("id", "node", "nodeid", "name"):
            raise GraphCertError(
                f"{table.where}: it is unclear which of the columns {some(table.names)} hold the "
                f"ends of edges. Name them, as in {_ENDS}, or give {option('format')}."
            )
        table.reading.note(f"Took {table.name(rest[0])} and {table.name(rest[1])} for the ends.")
        return rest[0], rest[1]
    # Without a header, more cells may be data, or the rest of a name, or more neighbours.
    width = table.usual_width
    for i, row in enumerate(table.rows if len(columns) > 2 else ()):
        extra = row[columns[2] :]
        fits = len(row) == width or all(not cell.isdecimal() for cell in extra)
        if not fits or not all(is_number(cell) or is_missing(cell) for cell in extra):
            raise table.error(
                i,
                f"{quoted(' '.join(row))} is not two nodes and numbers, like the other rows. If "
                f"the rest can be ignored, give {_ENDS}. Names with spaces need quotes or commas.",
            )
    return columns[0], columns[1]


def _nodes(table: Table, source: int, target: int) -> tuple[list[Label], Array]:
    cells = [""] * (2 * len(table.rows))
    cells[::2], cells[1::2] = table.filled(source), table.filled(target)
    ids, codes = numbered_nodes(table, cells, lambda at: at // 2)
    if not table.names and not isinstance(ids[0], str) and table.reading.header is None:
        _refuse_row_of_counts(table, ids, codes.reshape(-1, 2))
    unnamed = table.reading.format is None and not named_ends(table.names)
    if unnamed and ids == [0, 1] and table.width > 2 and "source" not in table.reading.used:
        raise GraphCertError(
            f"{table.where} would be edges between the nodes 0 and 1 alone. If it is a matrix, "
            f"make it square; if not, give {option('format', 'edges')}."
        )
    if isinstance(ids[0], str) and table.reading.format is None:
        _refuse_remark(table, cells)
    guessed = not table.names and table.reading.format is None and isinstance(ids[0], str)
    if guessed and all(map(is_number, ids)):
        for name in (name for name in ids if re.search("[.,]", key(name))):
            raise table.error(
                cells.index(name) // 2,
                f"{name} is an odd name for a node, and this is no square matrix either. "
                f"If it is an edge list, give {option('format', 'edges')}.",
            )
    return ids, codes.reshape(-1, 2)


def _refuse_row_of_counts(table: Table, ids: list[int], ends: Array) -> None:
    """Some programs write the numbers of nodes and edges as a first row."""
    nodes, edges = (ids[i] for i in ends[0])
    if edges == len(ends) - 1 > 2 and nodes >= ids[ends[1:].max()]:
        raise table.error(
            0,
            f"this row may be an edge, or count the nodes and edges. "
            f"Give {option('header', True)} or {option('header', False)}.",
        )


def _refuse_remark(table: Table, cells: list[str]) -> None:
    """Two words among numbered edges, such as a footer or the header of a second file."""
    words = list(islice((at for at, cell in enumerate(cells) if not is_number(cell)), 3))
    if len(words) == 2 and words[0] // 2 == words[1] // 2 and len(table.rows) > 2:
        raise table.error(
            words[0] // 2,
            f"{quoted(' '.join(table.rows[words[0] // 2]))} stands among numbered edges. Delete "
            f"it, or give {option('format', 'edges')} if it is an edge.",
        )


def _weights(table: Table, column: int | None) -> Array | None:
    if column is None:
        return None
    try:
        weights = table.numbers([column])[:, 0]
    except GraphCertError:
        if table.reading.threshold is not None:
            raise
        table.reading.note("Ignored the edge weights.")
        return None
    if table.reading.threshold is not None and np.isnan(weights).any():
        cause = f"{option('threshold')} needs a weight on every edge. Fill in this one."
        raise table.error(int(np.isnan(weights).argmax()), cause)
    return weights


_EXTENSIONS = (".edges", ".edgelist", ".edge", ".el", ".ncol")
FORMATS.add("edges", TableFormat(read_edges, names_its_ends, _EXTENSIONS, precedence=1, rank=10))


# The rows of each graph, by its name.
Groups = dict[str, list[int]]


class _ColumnCheck(NamedTuple):
    # For each graph, its first row with a value.
    rows: list[int]
    # Names the first row that contradicts its graph's value.
    clash: GraphCertError | None
    # Whether clashes are the rule, as in data of the edges, and not slips.
    of_edges: bool
    # Whether any graph repeats its value without a clash.
    repeated: bool


def _check_column(table: Table, column: int, groups: Groups) -> _ColumnCheck:
    cells = table.cells(column)
    spell = split_key if holds_splits(table, column) else key
    spelt = {cell: None if is_gap(cell) else spell(cell) for cell in set(cells)}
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
    return _ColumnCheck(firsts, clash, of_edges, varied < several)


def _graph_classes(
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
    checks = {column: _check_column(table, column, groups) for column in columns}
    for column, (rows, clash, of_edges, _) in checks.items():
        if clash is None:
            return column, labels_in(table.keep(rows), column)
        if chosen is not None:
            raise GraphCertError(f"{clash} Give it only one.")
        if not of_edges:
            other = f"If the column describes edges, rename it or give {option('labels')}."
            raise GraphCertError(f"{clash} Give it only one. {other}")
    for check in checks.values():
        reading.warn(f"{check.clash} Most graphs do, so that column gave no classes.")
    return None, [None] * len(groups)


def _graph_data(table: Table, graph: int, others: list[int], groups: Groups) -> GraphSheet:
    """The columns that have one value in each graph."""
    reading, constant = table.reading, {}
    for column in others:
        rows, clash, of_edges, repeated = _check_column(table, column, groups)
        if clash is None:
            constant[column] = table.keep(rows).cells(column)
        elif folded(table.name(column)) in map(folded, reading.named_targets):
            raise GraphCertError(f"{clash} A target has one value in each graph.")
        elif not of_edges and holds_splits(table, column):
            raise GraphCertError(
                f"{clash} A graph is in one split. If the column splits edges, delete it."
            )
        elif reading.targets == ALL_TARGETS and repeated and not of_edges:
            raise GraphCertError(f"{clash} Give it only one, or name the targets one by one.")
    firsts = table.keep([rows[0] for rows in groups.values()])
    cells = [constant.get(column) or firsts.cells(column) for column in range(table.width)]
    merged = replace(firsts, rows=list(zip(*cells, strict=True)))
    return GraphSheet(merged, list(constant), [graph, *constant])


_MARKED = re.compile("[#%]|//")


def numbered_nodes(
    table: Table, cells: list[str], row_of: Callable[[int], int]
) -> tuple[list[Label], Array]:
    """The ids, numbers in order and names as they come, and each cell's position among them."""
    names = list(dict.fromkeys(cells))
    refuse_error_values(table, names, lambda at: row_of(cells.index(names[at])))
    text = [name for name in names if not is_number(name)]
    if text and len(text) * 2 < len(names):
        row = row_of(cells.index(text[0]))
        cause = f"the node {quoted(text[0])} stands among numbers"
        if any(is_missing(name) or re.match(r"#[A-Z]|[0-9]+\s", name) for name in text):
            raise table.error(row, f"{cause}. Correct or delete that row.")
        if table.reading.comments is None and (marked := [*filter(_MARKED.match, text)]):
            row = row_of(cells.index(marked[0]))
            line = " ".join(table.rows[row])
            if is_comment(line, comments=True):
                raise unclear_comment(table.where, table.lines[row], line)
            raise table.error(
                row,
                f"{quoted(marked[0])} may start a comment, or be a node. Delete the comment, or "
                f"give {option('comments', False)}.",
            )
        table.reading.warn(f"{table.where}, line {table.lines[row]}: {cause}, so all ids are text.")
    ids = identifiers([key(name) for name in names])
    if isinstance(ids[0], str):
        ordered: list[Label] = list(names)
        code = dict(zip(names, range(len(names)), strict=True))
        warn_of_alike_nodes(names, table.reading)
    else:
        ordered = sorted(set(ids))
        position = {node: i for i, node in enumerate(ordered)}
        code = {name: position[node] for name, node in zip(names, ids, strict=True)}
    return ordered, np.fromiter(map(code.__getitem__, cells), np.int64, len(cells))


def warn_of_alike_nodes(ids: Iterable[Label], reading: Reading) -> None:
    if alike := lookalikes(ids):
        reading.warn(f"These names look alike, but are different nodes: {some(alike)}.")
