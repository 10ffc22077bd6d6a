"""Text cut into rows of cells: separators, quotes, comments and empty rows.

Cells may be separated by commas, semicolons, tabs or spaces, and may be quoted. Empty rows are
skipped.

A comment starts with `#` or `%` and a space. A full row below a header is data even so, such as
`# 2,CCC,1`. A line that may be either, as in a table without a header, is refused until you give
`comments`.
"""

import csv
import re
import string
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import cached_property
from itertools import chain

from graphcert._errors import GraphCertError
from graphcert._readers.tables.values import is_number
from graphcert._wording import option, quoted, refusal

TextRow = tuple[str, ...]

_COMMENT = re.compile(r'\s*"?(#+|%+|//)(\s|$|[-=*#%]{2})|```')
_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')
_MARK = re.compile(r'\s*"?[#%]')
_DICTIONARY = re.compile(r"(?m)(?<=[ \t,;])\{('.*)?\}[ \t]*$")
_SAMPLE = 200
# No-break spaces, and full-width digits and letters, look like the plain ones and mean the same.
_PLAIN = {
    **dict.fromkeys((0xA0, 0x202F), " "),
    **{ord(char) + 0xFEE0: char for char in f".{string.digits}{string.ascii_letters}"},
}


def is_comment(line: str, comments: bool | None = None) -> bool:
    """`#tag` may be a name, so without the user's word only a mark that stands alone counts."""
    return comments is not False and bool(_COMMENT.match(line) or (comments and _MARK.match(line)))


def without_dictionaries(text: str) -> str:
    """networkx ends each row with a dictionary of edge data. Only its weight is of use."""

    def weight(match: re.Match[str]) -> str:
        found = re.search(r"'weight': (?:np\.\w+\()?([-+.\de]+)", match[0])
        return found[1] if found else "nan"

    return _DICTIONARY.sub(weight, text) if "{" in text else text


def split_lines(text: str) -> list[str]:
    return (text if text.isascii() else text.translate(_PLAIN)).split("\n")


def rows_of(
    lines: Sequence[str], separator: str, where: str, *, comments: bool
) -> Iterator[tuple[int, TextRow]]:
    """The line number and the cells of each row that has any, without empty cells at its end."""
    if separator == " ":
        for number, line in enumerate(lines, 1):
            if any(row := words(line, comments=comments)):
                yield number, row
        return
    reader = csv.reader(
        (f"{line.rstrip(' ')}\n" for line in lines),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
    )
    number = 1
    try:
        for found in reader:
            cells = list(map(str.strip, found))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield number, tuple(cells)
            number = reader.line_num + 1
    except csv.Error as error:
        remedy = f"Check its quotes, or give {option('separator')}."
        raise refusal(where, number, f"this row is malformed ({error}). {remedy}") from None


def words(line: str, *, comments: bool = True) -> TextRow:
    if '"' not in line and "#" not in line:
        return tuple(line.split())
    found = _WORD.findall(line)
    if comments and ("", "#") in found[:-1]:
        del found[found.index(("", "#")) :]
    return tuple(bare or text.replace('""', '"') for text, bare in found)


def find_separator(lines: Sequence[str]) -> str:
    """The mark that cuts most lines into the same number of cells; " " for any white space."""
    ends = lines if len(lines) <= 2 * _SAMPLE else [*lines[:_SAMPLE], *lines[-_SAMPLE:]]
    sample = [re.sub(r'"[^"]*"', "x", line).strip(" ") for line in ends if line.strip()]

    def agreement(mark: str) -> int:
        counts = Counter(line.count(mark) for line in sample if mark in line)
        return max(counts.values(), default=0)

    marks = "\t;|" if _only_decimal_commas(sample) else "\t;,|"
    best = max(marks, key=agreement)
    marked = [line for line in sample if best in line]
    if not marked or (2 * len(marked) < len(sample) and best not in sample[-1]):
        return " "
    if 2 * len(marked) < len(sample) and len({len(words(line)) for line in sample}) == 1:
        # One name with a mark in it must not make titles of all the rows above.
        return " " if len(words(sample[0])) > 1 else best
    if best == "\t":
        # Hand-written files mix tabs with spaces, or line their columns up with several tabs.
        body = sample[sample.index(marked[0]) :]
        spaced = len({len(words(line)) for line in body}) == 1
        if spaced and all(is_number(word) for line in body[1:] or body for word in line.split()):
            return " " if len(body) > 1 and not body[0].startswith("\t") else best
        if spaced and len({line.count("\t") for line in body}) > 1:
            return " "
    return best


def _only_decimal_commas(sample: Sequence[str]) -> bool:
    """As in `1 2 0,5`, where other marks stand between the cells. A title is not counted."""
    rows = [re.split(r"[\s;|]+", line.strip()) for line in sample if "," in line]
    decimal = [len(row) > 1 and all(is_number(c) for c in row if "," in c) for row in rows]
    if decimal and not decimal[0] and ", " in next(line for line in sample if "," in line):
        decimal = decimal[1:] or [False]
    return all(decimal)


class LineKind(Enum):
    """Whether a line that starts like a comment is one, or a row whose first cell starts so."""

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

    def __init__(self, rows: Sequence[TextRow], lines: Sequence[str], separator: str) -> None:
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

    def classify(self, line: str, *, on_top: bool, headed: bool) -> LineKind:
        cells = self.cells(line)
        filled = max(i for i, cell in enumerate(cells, 1) if cell.strip())
        in_quotes = line.lstrip().startswith('"')
        if filled < 2:
            return LineKind.COMMENT
        # Among numbered rows without a header: one that was commented out, or mere words.
        harmless = is_number(cells[0].lstrip("#%/ ")) or not any(map(is_number, cells[1:]))
        if harmless and not (headed or in_quotes or on_top) and self.numbered:
            return LineKind.COMMENT
        if not cells[0]:
            # It starts with a tab: an indented comment, or a row whose first cell is empty.
            full = filled <= self.width <= len(cells) and sum(map(bool, cells)) > 1
            return LineKind.ROW if full else LineKind.COMMENT
        if filled > self.width:
            return LineKind.UNCLEAR if in_quotes and not on_top else LineKind.COMMENT
        if self.separator in ",;" and not re.search(r'[,;]"?[^\s",;]', line):
            # Prose has a space after each comma, and so have some tables.
            if on_top or not self.spaced or len(cells) < self.width:
                return LineKind.COMMENT
            alike = any(map(is_number, cells)) and self._is_alike(cells, by_numbers=True)
            return LineKind.ROW_BELOW_HEADER if alike else LineKind.UNCLEAR
        if on_top:
            alike = self._is_alike(cells[:filled], by_numbers=self.separator != " " or in_quotes)
            # A name among numbers, if its neighbour comes up again.
            is_name = self.separator != " " and not harmless and not cells[0].endswith((":", "="))
            alike |= is_name and len(cells) == self.width and cells[1] in self.values
            return LineKind.COMMENT_ABOVE_HEADER if alike else LineKind.COMMENT
        if in_quotes:
            return LineKind.ROW
        if self.separator == " ":
            return LineKind.UNCLEAR if self._is_alike(cells, by_numbers=True) else LineKind.COMMENT
        return LineKind.ROW_BELOW_HEADER if len(cells) >= self.width else LineKind.UNCLEAR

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
