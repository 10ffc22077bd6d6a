"""Which columns of a table hold the graphs' labels, and which may become targets or groups.

The graphs' classes are in the column named `label`, `class`, `y` or `target`, or else in the only
column with few values. `label_column` names another. A gap is an unknown class, and so are the
marks that `unknown` names.

Text among classes that are mostly numbers, such as `inconclusive`, is refused. A spreadsheet's
errors, such as `#REF!`, are refused as nodes, classes and targets. `#N/A` is a gap in data.

The other columns are kept so that a split can be grouped by them. They never reach a model or a
rule, and are no part of a run's fingerprint. Nor are the SMILES, unless the threat is edits of
molecules.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Row
from graphcert._graphs.labels import key
from graphcert._graphs.targets import EVERY_TARGET
from graphcert._readers.reading import Reading
from graphcert._readers.splits import holds_splits, may_hold_splits, split_names
from graphcert._readers.tables.table import Table, folded
from graphcert._readers.tables.values import (
    booleans,
    first_non_number,
    is_missing,
    is_number,
    non_number_cause,
    typed,
)
from graphcert._types import Label
from graphcert._wording import option, quoted, some

LABEL_NAMES = ("label", "labels", "graphlabel", "classlabel", "class", "y", "target")
NOT_LABELS = ("split", "set", "fold", "remark", "remarks", "comment", "comments", "note", "notes")
_MOST_CLASSES = 20
# What a spreadsheet shows in place of a value, also in German, French and Spanish.
_NOT_AVAILABLE = frozenset(("#N/A", "#NV", "#N/D"))
ERROR_VALUES = _NOT_AVAILABLE | {
    *("#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"),
    *("#BEZUG!", "#WERT!", "#ZAHL!", "#VALEUR!", "#NOM?", "#NOMBRE!", "#¡REF!", "#¡VALOR!"),
}


def error_value_cause(cell: str) -> str:
    return f"{cell} is a spreadsheet's error value. Correct it, or delete its row."


def refuse_error_values(
    table: Table,
    cells: Sequence[Label],
    row_of: Callable[[int], int] = int,
    errors: frozenset[str] = ERROR_VALUES,
) -> None:
    if not errors.isdisjoint(cells):
        at = next(at for at, cell in enumerate(cells) if cell in errors)
        raise table.error(row_of(at), error_value_cause(str(cells[at])))


def _typed(table: Table, column: int) -> list[Label]:
    """A look-up that found nothing leaves a gap. Any other error is no value."""
    if not _is_text(values := table.typed(column)) or ERROR_VALUES.isdisjoint(values):
        return values
    refuse_error_values(table, values, errors=ERROR_VALUES - _NOT_AVAILABLE)
    cells = ["" if cell in _NOT_AVAILABLE else cell for cell in table.cells(column)]
    return typed(cells, table.decimal, table.error)


def own_labels(table: Table, candidates: Sequence[int]) -> list[Label]:
    """The labels in a data file, unless a label table replaces them."""
    column = None if table.reading.labels is not None else label_column(table, candidates)
    return [None] * len(table.rows) if column is None else labels_in(table, column)


def label_column(table: Table, candidates: Sequence[int]) -> int | None:
    """The chosen one; the one with a usual name; or the only one that looks like classes."""
    reading = table.reading
    if reading.label_column is not None:
        reading.used.add("label_column")
        return table.position(reading.label_column)
    if not reading.seeks_labels:
        return None
    found = [c for c in candidates if folded(table.name(c)) in LABEL_NAMES]
    candidates = [c for c in candidates if c in found or not holds_splits(table, c)]
    possible = [c for c in candidates if folded(table.name(c)) not in NOT_LABELS]
    found = found or [c for c in possible if like_classes(table.cells(c), len(possible) == 1)]
    if len(found) > 1:
        raise GraphCertError(
            f"{table.where} has several columns that could be the label: "
            f"{some(map(table.name, found), 30)}. Choose one with {option('label_column')}, or "
            f"take them all with {EVERY_TARGET}."
        )
    others = some(table.name(c) for c in candidates if c not in found)
    if found and (others or folded(table.name(found[0])) not in (*LABEL_NAMES, "column1")):
        rest = f", and not from {others}" if others else ""
        reading.note(f"Took the labels from {table.name(found[0])}{rest}.")
    elif others:
        reading.note(
            f"None of {others} looks like classes. {option('label_column')} chooses one, and "
            f"{option('targets')} several."
        )
    return found[0] if found else None


def labels_in(table: Table, column: int) -> list[Label]:
    """A column of classes, or of a target."""
    table = table.without_unknown(column)
    values = _typed(table, column)
    if _is_text(values) and (error := non_number_error(table, column)) is not None:
        raise error
    return values


def _is_text(values: list[Label]) -> bool:
    return isinstance(next(filter(None, values), None), str)


def non_number_error(table: Table, column: int) -> GraphCertError | None:
    cells = table.cells(column)
    row = first_non_number(cells, table.decimal)
    return (
        None if row is None else table.error(row, non_number_cause(cells[row], table.name(column)))
    )


def node_data_in(table: Table, column: int) -> list[Label]:
    """These may mix numbers and words, as chromosomes do."""
    if not _is_text(values := _typed(table, column)):
        return values
    if (row := first_non_number(values, table.decimal)) is not None:
        table.reading.warn(
            f"{table.where}, line {table.lines[row]}: {quoted(values[row])} stands among "
            f"numbers, so all of {table.name(column)} is read as text."
        )
    return booleans(values)


def like_classes(cells: Sequence[str], alone: bool) -> bool:
    given = [cell for cell in cells if not is_missing(cell)]
    distinct = set(map(key, given))
    if any(is_number(c) and c.replace(",", ".").partition(".")[2].strip("0") for c in distinct):
        return False
    if alone:
        return len(distinct) <= max(_MOST_CLASSES, len(given) // 2)
    repeats = len(distinct) < len(given) or distinct <= {"0", "1", "-1"}
    return repeats and 0 < len(distinct) <= _MOST_CLASSES


class GraphSheet:
    """A table with a row for each graph.

    Of the columns that are `kept`, by default all, those that are `offered` may be targets
    without being named: they hold neither the graph nor its name.
    """

    def __init__(
        self, table: Table, offered: Sequence[int], kept: Sequence[int] | None = None
    ) -> None:
        self.table, self.offered = table, offered
        self.kept = range(table.width) if kept is None else kept
        self.names = tuple(map(table.name, self.kept))

    def cells(self, row: int) -> tuple[str, ...]:
        cells = self.table.rows[row]
        cells += ("",) * (self.table.width - len(cells))
        return cells if self.kept == range(len(cells)) else tuple(cells[c] for c in self.kept)


# Where a name is found: in which column of each sheet.
SheetColumns = dict[GraphSheet, int]
# A graph's rows in sheets.
SheetRows = Sequence[tuple[GraphSheet, int]]


def sheet_columns(graphs: Iterable[SheetRows]) -> dict[str, SheetColumns]:
    columns: dict[str, SheetColumns] = {}
    for sheet in dict.fromkeys(sheet for rows in graphs for sheet, _ in rows):
        for name, column in zip(sheet.names, sheet.kept, strict=True):
            columns.setdefault(name, {}).setdefault(sheet, column)
    return columns


def splits_in(
    graphs: Sequence[SheetRows], given: Sequence[str | None], where: str, reading: Reading
) -> list[str | None] | None:
    """Each graph's split, if a column gives them. One without that column keeps the `given`."""
    columns = {}
    for name, places in sheet_columns(graphs).items():
        offered = {sheet: column for sheet, column in places.items() if column in sheet.offered}
        likely = any(may_hold_splits(sheet.table, column) for sheet, column in offered.items())
        if likely and folded(name) not in LABEL_NAMES:
            cells = {sheet: sheet.table.cells(column) for sheet, column in offered.items()}
            columns[name] = [
                next((cells[sheet][row] for sheet, row in rows if sheet in cells), own or "")
                for rows, own in zip(graphs, given, strict=True)
            ]
    return split_names(columns, "graphs", where, reading)


def joined(sheets: SheetRows, row: Row) -> Row:
    """A graph's row, with its cells in these sheets in front."""
    for sheet, number in reversed(sheets):
        row = Row(_shared(sheet.names, row.names), sheet.cells(number) + row.cells, *row[2:])
    return row


@lru_cache(maxsize=8)
def _shared(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    """One tuple of names serves all graphs."""
    return first + second
