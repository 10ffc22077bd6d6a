"""Whether a line that starts like a comment is one, or a row whose first cell starts so."""

import csv
import re
from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property
from itertools import chain

from graphcert._errors import GraphCertError
from graphcert._readers.tables.cells import Row, words
from graphcert._readers.tables.values import is_number
from graphcert._wording import option, quoted, refusal


class Marked(Enum):
    COMMENT = auto()
    ROW = auto()
    UNCLEAR = auto()
    # These two are unclear in a table without a header.
    ROW_BELOW_HEADER = auto()
    COMMENT_ABOVE_HEADER = auto()


def unclear_comment(where: str, line: int, text: str) -> GraphCertError:
    return refusal(
        where,
        line,
        f"{quoted(text.strip())} may be a comment or a row of data. "
        f"Give {option('comments', True)} or {option('comments', False)}.",
    )


class OtherRows:
    """The rows that have no mark, against which a marked line is held."""

    def __init__(self, rows: Sequence[Row], lines: Sequence[str], separator: str) -> None:
        self.rows, self.lines, self.separator = rows, lines, separator
        self.width = max(map(len, rows), default=0)

    @cached_property
    def numbered(self) -> bool:
        return all(map(is_number, {row[0] for row in self.rows}))

    @cached_property
    def spaced(self) -> bool:
        return any(f"{self.separator} " in line.rstrip() for line in self.lines)

    @cached_property
    def values(self) -> set[str]:
        return set(chain.from_iterable(self.rows))

    def cells(self, line: str) -> list[str]:
        """With the empty ones at the end."""
        if self.separator == " ":
            return list(words(line, comments=False))
        try:
            return next(csv.reader([line], delimiter=self.separator, skipinitialspace=True))
        except csv.Error:
            return [line]

    def judge(self, line: str, *, on_top: bool, headed: bool) -> Marked:
        cells = self.cells(line)
        filled = max(i for i, cell in enumerate(cells, 1) if cell.strip())
        in_quotes = line.lstrip().startswith('"')
        if filled < 2:
            return Marked.COMMENT
        # Among numbered rows without a header: one that was commented out, or mere words.
        harmless = is_number(cells[0].lstrip("#%/ ")) or not any(map(is_number, cells[1:]))
        if harmless and not (headed or in_quotes or on_top) and self.numbered:
            return Marked.COMMENT
        if not cells[0]:
            # It starts with a tab: an indented comment, or a row whose first cell is empty.
            full = filled <= self.width <= len(cells) and sum(map(bool, cells)) > 1
            return Marked.ROW if full else Marked.COMMENT
        if filled > self.width:
            return Marked.UNCLEAR if in_quotes and not on_top else Marked.COMMENT
        if self.separator in ",;" and not re.search(r'[,;]"?[^\s",;]', line):
            # Prose has a space after each comma, and so have some tables.
            if on_top or not self.spaced or len(cells) < self.width:
                return Marked.COMMENT
            alike = any(map(is_number, cells)) and self._is_alike(cells, by_numbers=True)
            return Marked.ROW_BELOW_HEADER if alike else Marked.UNCLEAR
        if on_top:
            alike = self._is_alike(cells[:filled], by_numbers=self.separator != " " or in_quotes)
            # A name among numbers, if its neighbour comes up again.
            is_name = self.separator != " " and not harmless and not cells[0].endswith((":", "="))
            alike |= is_name and len(cells) == self.width and cells[1] in self.values
            return Marked.COMMENT_ABOVE_HEADER if alike else Marked.COMMENT
        if in_quotes:
            return Marked.ROW
        if self.separator == " ":
            return Marked.UNCLEAR if self._is_alike(cells, by_numbers=True) else Marked.COMMENT
        return Marked.ROW_BELOW_HEADER if len(cells) >= self.width else Marked.UNCLEAR

    def _is_alike(self, cells: list[str], *, by_numbers: bool) -> bool:
        """Whether it has numbers where the last rows have, or else words that come up again."""
        numbers = [is_number(cell.strip()) for cell in cells]
        last = self.rows[max(len(self.rows) - 3, 1) :] or self.rows
        if any(len(row) != len(cells) for row in last):
            return False
        if numbers != [*map(is_number, last[-1])]:
            return not is_number(last[-1][0]) and cells[0] in self.values
        known = [cell in self.values for cell in cells]
        return known[0] or all(known[1:]) or (by_numbers and any(numbers))
