"""What label tables and node tables share: where they come from, and finding their header."""

import os
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.labels import key
from graphcert._readers.drafts import Draft
from graphcert._readers.files import File, list_files
from graphcert._readers.formats import as_table
from graphcert._readers.reading import Reading
from graphcert._readers.tables.cells import TextRow
from graphcert._readers.tables.parts import table_of_parts
from graphcert._readers.tables.table import Table, folded
from graphcert._readers.tables.values import is_number
from graphcert._wording import quoted


def as_file(source: Any, name: str, reading: Reading) -> File | None:
    """A path or a data frame as a file; None for anything else."""
    if isinstance(source, File):
        return source
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if os.path.isdir(path):  # noqa: PTH112
            return table_of_parts(list_files(path, reading), str(path))
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a very long name)
            raise GraphCertError(f"There is no file {path}. Check the path given for {name}.")
        return File.at(path, reading)
    if hasattr(source, "to_csv") and hasattr(source, "columns"):
        numbered = source.index.name is None and source.index.dtype.kind == "i"
        # As text, an array in a cell would lose digits, and a long one its middle.
        with np.printoptions(threshold=sys.maxsize, floatmode="unique", linewidth=sys.maxsize):
            content = source.to_csv(index=not numbered).encode("utf-8-sig")
        return File(
            PurePosixPath(f"{name}.csv"), f"The data frame of {name}", lambda: content, reading
        )
    return None


def side_table(
    file: File, role: str, usual: Collection[str], known: Callable[[str], bool], count: int | None
) -> Table:
    """`known` tells a graph's or node's name, and `count` is the rows needed to go by position."""
    headed = partial(_with_header, role=role, usual=usual, known=known, count=count)
    file = as_table(file, role)
    return read_beside(file.text(), file, headed)


def read_beside(text: str, file: File, headed: Callable[[Table], Table]) -> Table:
    """The user's separator is that of the graphs, and serves here only where the guess fails."""

    def read(separator: str | None) -> Table:
        return Table.parse(text, file.where, file.reading, separator)

    separator = file.reading.separator
    try:
        table = read(None)
        if table.usual_width > 1 or not separator:
            return headed(table)
    except GraphCertError:
        # Spaces would also cut the names in a faulty CSV file.
        if separator in (None, " ") or (table := read(separator)).usual_width < 2:
            raise
        return headed(table)
    return headed(read(separator))


def _with_header(
    table: Table, role: str, usual: Collection[str], known: Callable[[str], bool], count: int | None
) -> Table:
    reading = table.reading
    table.refuse_empty()
    widths = [len(row) for row in table.rows]
    if table.separator == " " and 1 in widths and not any(known(row[0]) for row in table.rows):
        header = widths.index(1)
        if table.usual_width == 1 or folded(table.rows[header][0]) in usual:
            table = replace(table, rows=[(" ".join(row),) for row in table.rows])  # One column.
    names = {*usual, *map(folded, [reading.label_column or "", *reading.columns.values()])} - {""}

    def score(row: TextRow) -> int:
        found = sum(folded(cell) in names and not is_number(cell) for cell in row)
        return 0 if known(row[0]) or any(map(is_number, row[:1])) else found

    row = table.header_row(score)
    if row is not None and (row < 0 or table.rows.count(table.rows[row]) == 1 or table.width > 1):
        return table.headed(row)
    table = table.below(table.title_rows())
    first = next((i for i, cells in enumerate(table.rows[:30]) if known(cells[0])), None)
    if first and role == "nodes":
        first = _first_node(table, first)
    if first is None and count is not None:
        first = len(table.rows) - count
        # Rows beyond the count are a title or a header only if they are unlike the data.
        above, body = table.rows[: max(first, 0)], table.rows[max(first, 0) :]
        if first < 0 or any(cells in body or all(map(is_number, cells)) for cells in above):
            first = int(table.rows[0] == ("0",) and first == 1 and "frame" in table.where)
        elif not first and len(body) > 1 and not any(map(is_number, body[0])):
            first = int(all(any(map(is_number, cells)) for cells in body[1:]))
    if first is None or (first and len(table.rows[first - 1]) >= table.usual_width):
        numeric = first is not None and all(map(is_number, table.rows[0])) and table.width > 1
        return table if numeric else table.headed(0 if first is None else first - 1)
    return table.below(first)


def _first_node(table: Table, known: int) -> int:
    """Above the first node that has an edge may be others, which are no header and no title."""
    rows, width = table.rows, table.usual_width
    values = {cell for row in rows[known:] for cell in row[1:]}
    numbered = is_number(rows[known][0])

    def is_node(row: TextRow) -> bool:
        if numbered:
            return is_number(row[0])
        return any(cell and (cell in values or is_number(cell)) for cell in row[1:])

    first = known
    while first and rows[first - 1][0] and is_node(rows[first - 1]):
        first -= 1
    if first > 1 and len(rows[first - 2]) >= width:
        raise table.error(
            first - 1,
            f"{quoted(' '.join(rows[first - 1]))} may be the header, or a node without edges. "
            "Head the column of nodes `id`.",
        )
    return first


class GraphIndex:
    """Finds graphs by the names that tables use for them."""

    def __init__(self, drafts: Sequence[Draft]) -> None:
        self._rows: dict[str, set[int]] = {}
        self._loose: dict[str, set[int]] = {}
        for row, draft in enumerate(drafts):
            for name in draft.keys or (() if draft.name is None else (draft.name,)):
                self._rows.setdefault(key(name), set()).add(row)
                self._loose.setdefault(str(name).casefold(), set()).add(row)

    def find(self, name: str) -> set[int]:
        """By the name as a table gives it, and then more and more loosely."""
        path = name.replace("\\", "/").removeprefix("./").casefold()
        loose = (path, path.rpartition("/")[2])
        found = (self._loose[spelling] for spelling in loose if spelling in self._loose)
        return self._rows.get(key(name)) or next(found, set())


def positions(cells: Sequence[str], count: int) -> list[int] | None:
    """Positions, if the cells number `count` things from 0 or from 1."""
    keys = [key(cell) for cell in cells]
    for first in (0, 1):
        if len(set(keys)) == count and set(keys) == {str(first + i) for i in range(count)}:
            return [int(number) - first for number in keys]
    return None
