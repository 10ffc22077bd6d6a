"""Text cut into rows of cells: separators, quotes, comments and empty rows."""

import csv
import re
import string
from collections import Counter
from collections.abc import Iterator, Sequence

from graphcert._readers.tables.values import is_number
from graphcert._wording import option, refusal

Row = tuple[str, ...]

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
) -> Iterator[tuple[int, Row]]:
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


def words(line: str, *, comments: bool = True) -> Row:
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
