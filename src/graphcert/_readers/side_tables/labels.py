"""`labels=`: a table, a mapping or a sequence that gives each graph its class.

`labels=` gives the classes of graphs whose files have none, or replaces theirs. A label table names
each graph by its file name, with or without the extension, or by its graph id. Every graph needs a
row, and an empty label means that the class is unknown.

Graphs without names, as in a stack of matrices, go by a column that numbers them from 0 or 1, or
else by the order of the rows.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from graphcert._errors import GraphCertError
from graphcert._graphs.labels import column
from graphcert._readers.drafts import Draft
from graphcert._readers.matrices.arrays import plain_labels
from graphcert._readers.matrices.numpy_files import read_array
from graphcert._readers.reading import Reading
from graphcert._readers.side_tables.common import GraphIndex, as_file, positions, side_table
from graphcert._readers.splits import holds_splits
from graphcert._readers.tables.edge_lists import GRAPH_NAMES
from graphcert._readers.tables.labelling import LABEL_NAMES, GraphSheet, label_column, labels_in
from graphcert._readers.tables.table import Table, folded
from graphcert._readers.tables.values import ErrorAt, is_missing, is_number
from graphcert._types import Label
from graphcert._wording import counted, option, quoted, some

FILE_NAMES = ("file", "filename", "path", "filepath")
KEY_NAMES = (*FILE_NAMES, *GRAPH_NAMES, "name", "id", "participantid", "index", "idx")


def join_labels(drafts: list[Draft], reading: Reading) -> None:
    source, index = reading.labels, GraphIndex(drafts)
    file = as_file(source, "labels", reading)
    where = "labels" if file is None else file.where
    names: Sequence[str] | None = None

    def unplaced(_: int, cause: str) -> GraphCertError:
        return GraphCertError(f"{where}: {cause}")

    error_at: ErrorAt = unplaced
    sheet = None
    if file is not None and file.suffix != ".npy":
        usual = (*KEY_NAMES, *LABEL_NAMES, *map(folded, reading.named_targets))
        table = side_table(file, "labels", usual, lambda name: bool(index.find(name)), len(drafts))
        names, labels, sheet = _columns(table, index)
        error_at = table.error
    elif isinstance(source, Mapping) or (
        hasattr(source, "to_dict") and source.index.dtype.kind == "O"
    ):
        names, labels = [str(name) for name, _ in source.items()], [y for _, y in source.items()]
    elif file is not None or isinstance(source, Iterable):
        labels = plain_labels(column(source) if file is None else read_array(file))
    else:
        raise GraphCertError(f"labels must be a path, a table or a sequence; got {source!r}.")

    def give(draft: Draft, row: int) -> None:
        draft.y = labels[row]
        draft.sheets = draft.sheets if sheet is None else ((sheet, row), *draft.sheets)

    if names is not None and (drafts[0].keys or all(index.find(name) for name in names)):
        # A graph may be listed twice, if both rows say the same of all that is wanted.
        said = labels
        if sheet is not None:
            wanted = [c for c in sheet.offered if reading.targets or holds_splits(sheet.table, c)]
            said = list(zip(labels, *map(sheet.table.cells, wanted), strict=True))
        matches = [index.find(name) for name in names]
        for graph, row in _by_name(drafts, matches, names, said, error_at, reading).items():
            give(drafts[graph], row)
        return
    numbered = positions([str(draft.name) for draft in drafts], len(drafts))
    in_order = len(drafts) == 1 or numbered == list(range(len(drafts)))
    if drafts[0].keys and file is not None and not in_order:
        raise GraphCertError(f"{where} does not say which graph has which label. Add their names.")
    if len(labels) != len(drafts):
        raise GraphCertError(
            f"{where} has {counted(len(labels), 'label')} for {counted(len(drafts), 'graph')}. "
            "Give one for each."
        )
    order = None if names is None else positions(names, len(drafts))
    if names is not None and order is None:
        if any(index.find(name) for name in names):
            row = next(i for i, name in enumerate(names) if not index.find(name))
            raise error_at(row, f"there is no graph {quoted(names[row])}. Correct the name.")
        reading.note(f"The rows of {where} were matched with the graphs in order.")
        for draft, name in zip(drafts, names, strict=True):
            draft.name = name
    for row, graph in enumerate(order or range(len(drafts))):
        give(drafts[graph], row)


def _columns(table: Table, index: GraphIndex) -> tuple[list[str] | None, list[Label], GraphSheet]:
    reading = table.reading
    chosen = None if reading.label_column is None else table.position(reading.label_column)
    free = [c for c in range(table.width) if c != chosen and any(table.cells(c))]
    free = [c for c in free if folded(table.name(c)) not in LABEL_NAMES]
    free = [c for c in free if not holds_splits(table, c)]
    if reading.targets is not None:
        free = [c for c in free if _may_name_graphs(table, c, index)]
    name = table.find("graph") if table.width > 1 else None
    if name is None and table.width > 1 and free:

        def likeness(c: int) -> tuple[bool, int, bool]:
            cells, usual = set(table.cells(c)), folded(table.name(c)) in KEY_NAMES
            found = sum(bool(index.find(cell)) for cell in cells)
            # Any column of small numbers matches graphs that are called 0, 1, 2.
            telling = usual or not all(map(is_number, cells))
            return bool(found) and telling, found, usual

        name = max(free, key=likeness)
        cells = table.cells(name)
        if not any(likeness(name)) and len(set(cells)) < len(cells):
            name = None
    others = table.other_columns(name)
    label = label_column(table, others)
    if label is None and reading.seeks_labels:
        raise GraphCertError(
            f"{table.where} has no column of classes. Add one, or give {option('label_column')}."
        )
    labels = [None] * len(table.rows) if label is None else labels_in(table, label)
    sheet = GraphSheet(table, [c for c in others if folded(table.name(c)) not in KEY_NAMES])
    return None if name is None else table.filled(name), labels, sheet


def _may_name_graphs(table: Table, column: int, index: GraphIndex) -> bool:
    """Among targets, values that all differ do not yet make a column one of names."""
    heading, cells = folded(table.name(column)), table.cells(column)
    if heading in map(folded, table.reading.named_targets):
        return False
    if heading in KEY_NAMES or not all(is_number(cell) or is_missing(cell) for cell in cells):
        return True
    numbers_them = column == 0 and positions(cells, len(cells)) is not None
    return numbers_them or (len(set(cells)) == len(cells) and all(map(index.find, cells)))


def _by_name(
    drafts: list[Draft],
    matches: list[set[int]],
    names: Sequence[str],
    labels: Sequence[Any],
    error_at: ErrorAt,
    reading: Reading,
) -> dict[int, int]:
    """The row of each graph."""
    found: dict[int, int] = {}
    for row, (graphs, y) in enumerate(zip(matches, labels, strict=True)):
        if len(graphs) > 1:
            raise error_at(
                row, f"{quoted(names[row])} fits several graphs. Give each its own name."
            )
        for graph in graphs:
            if labels[found.setdefault(graph, row)] != y:
                raise error_at(
                    row,
                    f"{quoted(names[row])} had another label before, or another split. Keep one.",
                )
    spare = [quoted(name) for name, graphs in zip(names, matches, strict=True) if not graphs]
    if missing := [d.name for i, d in enumerate(drafts) if i not in found and not d.rejected]:
        instead = f" They name {some(spare, 3)}, which fit no graph." if spare else ""
        raise GraphCertError(
            f"The labels have no row for the graphs {some(missing)}.{instead} "
            "Add a row for each, with an empty label if it is unknown."
        )
    if spare:
        verb = "has" if len(spare) == 1 else "have"
        reading.warn(f"{counted(len(spare), 'row')} of the labels {verb} no graph: {some(spare)}.")
    return found
