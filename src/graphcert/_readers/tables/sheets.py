"""Tables with a row for each graph, whose columns may become targets or groups."""

from collections.abc import Sequence
from functools import lru_cache

from graphcert._graphs.rows import Row
from graphcert._readers.tables.table import Table


class Sheet:
    """Of the columns that are `kept`, by default all, those that are `offered` may be targets
    without being named: they hold neither the graph nor its name."""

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


def joined(sheets: Sequence[tuple[Sheet, int]], row: Row) -> Row:
    """A graph's row, with its cells in these sheets in front."""
    for sheet, number in reversed(sheets):
        row = Row(_shared(sheet.names, row.names), sheet.cells(number) + row.cells, *row[2:])
    return row


@lru_cache(maxsize=8)
def _shared(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    """One tuple of names serves all graphs."""
    return first + second
