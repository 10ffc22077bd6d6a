"""Which columns of a table hold the graphs' labels, and which may become targets or groups."""

from collections.abc import Sequence
from functools import lru_cache

from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Row
from graphcert._graphs.labels import key
from graphcert._graphs.targets import EVERY_TARGET
from graphcert._readers.tables.table import Table, folded
from graphcert._readers.tables.values import (
    booleans,
    first_non_number,
    is_missing,
    is_number,
    non_number_cause,
)
from graphcert._types import Label
from graphcert._wording import option, quoted, some

LABEL_NAMES = ("label", "labels", "graphlabel", "classlabel", "class", "y", "target")
NOT_LABELS = ("split", "set", "fold", "remark", "remarks", "comment", "comments", "note", "notes")
_MOST_CLASSES = 20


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
        rest = f", and ignored {others}" if others else ""
        reading.note(f"Took the labels from {table.name(found[0])}{rest}.")
    elif others:
        reading.note(
            f"None of {others} looks like classes. {option('label_column')} chooses one, and "
            f"{option('targets')} several."
        )
    return found[0] if found else None


def labels_in(table: Table, column: int) -> list[Label]:
    """A column of classes, or of a target."""
    values = table.typed(column)
    if _is_text(values) and (error := non_number_error(table, column)) is not None:
        raise error
    return values


def _is_text(typed: list[Label]) -> bool:
    return isinstance(next(filter(None, typed), None), str)


def non_number_error(table: Table, column: int) -> GraphCertError | None:
    cells = table.cells(column)
    row = first_non_number(cells, table.decimal)
    return (
        None if row is None else table.error(row, non_number_cause(cells[row], table.name(column)))
    )


def node_data_in(table: Table, column: int) -> list[Label]:
    """These may mix numbers and words, as chromosomes do."""
    if not _is_text(values := table.typed(column)):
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


def joined(sheets: Sequence[tuple[GraphSheet, int]], row: Row) -> Row:
    """A graph's row, with its cells in these sheets in front."""
    for sheet, number in reversed(sheets):
        row = Row(_shared(sheet.names, row.names), sheet.cells(number) + row.cells, *row[2:])
    return row


@lru_cache(maxsize=8)
def _shared(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    """One tuple of names serves all graphs."""
    return first + second
