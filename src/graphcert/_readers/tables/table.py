"""Tables as people save them: titles, headers, and columns found by name.

A table may have a title, a header, and row names as R or pandas write them. The letter case of
headers and of file extensions does not matter.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from graphcert._errors import GraphCertError, choices
from graphcert._graphs.labels import key
from graphcert._readers.reading import Reading
from graphcert._readers.tables.cells import (
    LineKind,
    OtherRows,
    TextRow,
    find_separator,
    is_comment,
    rows_of,
    split_lines,
    unclear_comment,
)
from graphcert._readers.tables.values import (
    SEMICOLONS,
    as_float,
    is_number,
    lookalikes,
    numbers,
    typed,
)
from graphcert._types import Array, Label
from graphcert._wording import option, quoted, refusal, some

# A header is looked for among this many rows.
TOP = 30


def folded(name: object) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


@dataclass
class Table:
    where: str
    reading: Reading
    rows: list[TextRow]
    lines: list[int]
    separator: str = ","
    # The last comment above the rows, which may be their header.
    comment: TextRow = ()
    names: TextRow = ()
    # Whether each row starts with a quote, as R's names of rows do.
    quoted_starts: bool = False
    # How many cells the rows of nothing but separators have.
    blank_widths: frozenset[int] = frozenset()
    # The lines of one empty cell in quotes, as pandas writes a gap in a table of one column.
    gaps: Sequence[int] = ()
    # Rows that were taken for comments or for totals.
    left_out: Sequence[TextRow] = ()
    # The line and the text of the first comment among its rows.
    first_comment: tuple[int, str] | None = None
    width: int = field(init=False)

    def __post_init__(self) -> None:
        self.width = len(self.names) or max(map(len, self.rows), default=0)

    @classmethod
    def parse(cls, text: str, where: str, reading: Reading, separator: str | None) -> "Table":
        lines = split_lines(text)
        if declared := re.fullmatch(r'"?sep=(.)"?[,;]*', lines[0].strip(" "), re.I):
            separator, lines[0] = separator or declared[1], ""
        marked = {
            i: line
            for i, line in enumerate(lines if re.search("[#%`]|//", text) else ())
            if is_comment(line, reading.comments)
        }
        for i in marked:
            lines[i] = ""
        separator = separator or _separator(lines, marked)
        rows, line_numbers = _cut(lines, separator, where, reading)
        top = line_numbers[0] - 1 if rows else len(lines)
        comment = next((marked[i].lstrip("#%/ ") for i in reversed(marked) if i < top), "")
        left_out: list[TextRow] = []
        reading.pending_errors.pop(where, None)
        if marked and rows and reading.comments is None:
            others = OtherRows(rows, lines, separator)
            if kept := _marked_rows(marked, others, top, where, reading):
                for i in kept:
                    lines[i] = marked.pop(i)
                rows, line_numbers = _cut(lines, separator, where, reading)
            left_out = [tuple(others.cells(line)) for line in marked.values()]
        among = [(i + 1, line) for i, line in marked.items() if i > top]
        if among and reading.comments is None:
            skipped = some((quoted(line.strip()) for _, line in among), 3)
            reading.note(f"Skipped comments among the rows of {where}: {skipped}.")
        while rows and not any(row[0] for row in rows):
            rows = [row[1:] for row in rows]
        if _ends_with_total(rows):
            reading.note(f"Skipped the row of totals at the end of {where}.")
            left_out.append(rows.pop())
            del line_numbers[-1]
        above = comment.replace('"', "").split(None if separator == " " else separator)
        table = cls(where, reading, rows, line_numbers, separator, tuple(map(str.strip, above)))
        table.left_out, table.first_comment = left_out, next(iter(among), None)
        table.quoted_starts = all(lines[n - 1].startswith('"') for n in line_numbers[1:][-1000:])
        ends = (*lines[:TOP], *lines[-TOP:])
        blank = (line for line in ends if line and not line.strip(f' "{separator}'))
        table.blank_widths = frozenset(line.count(separator) + 1 for line in blank)
        if '""' in lines:
            table.gaps = [number for number, line in enumerate(lines, 1) if line == '""']
        return table

    @property
    def decimal(self) -> str | None:
        """Semicolons separate cells where commas mark decimals."""
        return self.reading.decimal or (SEMICOLONS if self.separator == ";" else None)

    @property
    def usual_width(self) -> int:
        widths = Counter(map(len, reversed(self.rows[:1000])))
        return widths.most_common(1)[0][0] if widths else 0

    def error(self, row: int, cause: str) -> GraphCertError:
        return refusal(self.where, self.lines[row] if self.lines else None, cause)

    def refuse_empty(self) -> None:
        if not self.rows:
            raise GraphCertError(f"{self.where} has no rows. Check that it is the right file.")

    def keep(self, rows: Sequence[int]) -> "Table":
        return replace(self, rows=[self.rows[i] for i in rows], lines=[self.lines[i] for i in rows])

    def with_gaps(self, start: int) -> "Table":
        """With a row for each gap below that line, so that later rows keep their numbers."""
        if self.width > 1 or not self.gaps:
            return self
        rows: dict[int, TextRow] = {line: ("",) for line in self.gaps if line > start}
        rows.update(zip(self.lines, self.rows, strict=True))
        return replace(self, rows=[rows[line] for line in sorted(rows)], lines=sorted(rows))

    def below(self, title: int) -> "Table":
        """Without the first rows. If the last of them is a full one, it is a header."""
        if (
            self.reading.pending_errors
            and title
            and len(self.rows[title - 1]) >= max(self.width, 2)
        ):
            self.has_header()
        if title:
            first = quoted(" ".join(self.rows[0]).strip())
            self.reading.note(f"Skipped {title} title row{'s' if title > 1 else ''}, from {first}.")
        return replace(self, rows=self.rows[title:], lines=self.lines[title:])

    def has_header(self) -> None:
        """Then the full rows below it are data, whatever they start with."""
        self.reading.pending_errors.pop(self.where, None)

    def headed(self, row: int) -> "Table":
        """With that row as the header; -1 stands for the comment above the rows."""
        self.has_header()
        table = self.below(max(row, 0))
        names = self.comment if row < 0 else (table.rows[0][0].lstrip("#%"), *table.rows[0][1:])
        repeated = names if row < 0 else table.rows[0]
        # Files that were joined end to end repeat their header. Data may equal a header of numbers.
        unique = any(is_number(name) for name in names) or len(names) < 2
        kept = [i for i, r in enumerate(table.rows) if (i or row < 0) and (unique or r != repeated)]
        if len(kept) < len(table.rows) - (row >= 0):
            table._refuse_header_as_row(repeated, kept)
        table = table.keep(kept)
        if table.rows and all(len(r) == len(names) + 1 for r in table.rows) and table._names_rows():
            names = ("", *names)  # R gives the names of its rows no heading.
        for i, cells in enumerate(table.rows):
            if len(cells) > len(names):
                raise table.error(
                    i,
                    f"this row has {len(cells)} cells, and the header {len(names)}. Put quotes "
                    "around a cell that holds the separator, add the missing heading, or give "
                    f"{option('separator')}.",
                )
        return replace(table, names=names)

    def _refuse_header_as_row(self, header: TextRow, kept: list[int]) -> None:
        """In a network of flows, the row `source,target` may be an edge."""
        if {cell for i in kept for cell in self.rows[i]}.issuperset(header):
            raise self.error(
                self.rows.index(header, self.rows[0] == header),
                "this row repeats the header, and other rows have the same words. If it is data, "
                "rename the columns; if not, delete it.",
            )

    def _names_rows(self) -> bool:
        first = self.cells(0)
        if self.quoted_starts:
            return len(set(first)) == len(first)
        return self.separator != "," and first == [str(i + 1) for i in range(len(first))]

    def header_row(self, score: Callable[[TextRow], int]) -> int | None:
        """The row near the top that is most like a header, if any is."""
        width = self.usual_width
        scores = [score(row) if len(row) >= width - 1 else 0 for row in self.rows[:TOP]]
        if any(scores):
            return max(range(len(scores)), key=lambda i: (scores[i], len(self.rows[i]) == width))
        return -1 if len(self.comment) == width and score(self.comment) else None

    def title_rows(self) -> int:
        """The number of rows at the top that hold a single cell, or are narrower than the rest."""
        width = self.usual_width
        wide = (i for i, row in enumerate(self.rows[:TOP]) if len(row) >= min(width, 2))
        return next(wide, 0)

    def name(self, column: int) -> str:
        return (self.names[column] if self.names else "") or f"column {column + 1}"

    def find(self, role: str, usual: Sequence[str] = ()) -> int | None:
        """The column that the user chose for a role, or else the one with a usual name."""
        if role in self.reading.columns:
            chosen = self.position(self.reading.columns[role], required=role != "graph")
            if chosen is not None:
                self.reading.used.add(role)
                return chosen
        names = [folded(name) for name in self.names]
        return next((self.position(name) for name in usual if name in names), None)

    def position(self, chosen: str | int, *, required: bool = True) -> int | None:
        """A column by its name, or by its number from 1."""
        for spell in (str, folded):
            found = [i for i, name in enumerate(self.names) if spell(name) == spell(chosen)]
            if len(found) > 1:
                raise refusal(self.where, None, f"two columns are named {chosen!r}. Rename one.")
            if found:
                return found[0]
        if str(chosen).isdecimal() and 1 <= int(chosen) <= self.width:
            return int(chosen) - 1
        if not required:
            return None
        known = self.names or range(1, self.width + 1)
        raise refusal(self.where, None, f"there is no column {chosen!r}. {choices(chosen, known)}")

    def cells(self, column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for row in self.rows]

    def filled(self, column: int) -> list[str]:
        cells = self.cells(column)
        if "" in cells:
            cause = f"{self.name(column)} is empty. Fill it in, or delete the row."
            raise self.error(cells.index(""), cause)
        return cells

    def groups(self, column: int) -> dict[str, list[int]]:
        """The rows of each id in a column."""
        cells = self.filled(column)
        keys = {cell: key(cell) for cell in dict.fromkeys(cells)}
        if alike := lookalikes(keys.values()):
            self.reading.warn(f"These look alike, but are different graphs: {some(alike)}.")
        found: dict[str, list[int]] = {}
        for row, cell in enumerate(cells):
            found.setdefault(keys[cell], []).append(row)
        return found

    def without_unknown(self, column: int) -> "Table":
        """With the marks that mean "no class" left empty in that column."""
        cells = self.cells(column)
        if not (marks := self.reading.unknown_among(set(cells))):
            return self
        pairs = zip(self.rows, cells, strict=True)
        rows = [(*r[:column], "", *r[column + 1 :]) if cell in marks else r for r, cell in pairs]
        return replace(self, rows=rows)

    def typed(self, column: int) -> list[Label]:
        return typed(self.cells(column), self.decimal, self.error)

    def numbers(self, columns: Collection[int]) -> Array:
        cells = [row[c] if c < len(row) else "" for row in self.rows for c in columns]
        found = numbers(cells, self.decimal, lambda i, cause: self.error(i // len(columns), cause))
        return found.reshape(len(self.rows), len(columns))

    @property
    def has_row_numbers(self) -> bool:
        """Whether its first column is the one without a heading that pandas and R write."""
        return bool(self.names) and folded(self.names[0]) in ("", "unnamed0")

    def other_columns(self, *taken: int | None) -> list[int]:
        """Those that hold something, but for the row numbers."""
        rest = (c for c in range(self.has_row_numbers, self.width) if c not in taken)
        return [c for c in rest if any(c < len(row) and row[c] for row in self.rows)]


def _separator(lines: list[str], marked: dict[int, str]) -> str:
    """Numbers are cut at any white space, but a marked row among them may have a name with one."""
    separator = find_separator(lines)
    top = next((i for i, line in enumerate(lines) if line.strip()), 0)
    tabbed = separator == " " and any(
        "\t" in line and (i > top or is_number(line.rpartition("\t")[2].strip()))
        for i, line in marked.items()
    )
    return (
        "\t" if tabbed and not any(" " in x or "\t\t" in x for x in lines[top + 1 :]) else separator
    )


def _cut(
    lines: list[str], separator: str, where: str, reading: Reading
) -> tuple[list[TextRow], list[int]]:
    rows, line_numbers = [], []
    for number, row in rows_of(lines, separator, where, comments=reading.comments is not False):
        rows.append(row)
        line_numbers.append(number)
    return rows, line_numbers


def _marked_rows(
    marked: dict[int, str], others: OtherRows, top: int, where: str, reading: Reading
) -> list[int]:
    """The lines that start like comments, and are rows."""
    kept = []
    for i, line in marked.items():
        kind = others.classify(line, on_top=i < top, headed=bool(reading.header))
        if kind is LineKind.UNCLEAR:
            raise unclear_comment(where, i + 1, line)
        if kind not in (LineKind.COMMENT, LineKind.ROW) and where not in reading.pending_errors:
            reading.pending_errors[where] = unclear_comment(where, i + 1, line)
        if kind in (LineKind.ROW, LineKind.ROW_BELOW_HEADER):
            kept.append(i)
            top = min(top, i)
    return kept


def _ends_with_total(rows: Sequence[TextRow]) -> bool:
    """A node may be called Total, so the sums must be right too."""
    if len(rows) < 3 or folded(rows[-1][0]) not in ("total", "totals", "sum", "grandtotal"):
        return False

    def number(row: TextRow, column: int) -> float:
        cell = row[column] if column < len(row) else ""
        return as_float(cell) if is_number(cell) else 0.0

    sums = [c for c, cell in enumerate(rows[-1]) if c and cell]
    return bool(sums) and all(
        is_number(rows[-1][c])
        and math.isclose(sum(number(r, c) for r in rows[:-1]), number(rows[-1], c), rel_tol=1e-6)
        for c in sums
    )
