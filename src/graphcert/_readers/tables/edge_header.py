"""Whether the first row of an edge list is an edge, a header or a title."""

import re
from itertools import pairwise

from graphcert._errors import GraphCertError
from graphcert._readers.tables.cells import Row
from graphcert._readers.tables.table import TOP, Table, folded
from graphcert._readers.tables.values import is_missing, is_number
from graphcert._wording import option, quoted

_SOURCE = re.compile(r"(node)?(source|src|from|start|origin|sender|head)(node)?(id|name)?")
_TARGET = re.compile(
    r"(node)?(target|tgt|dst|dest|destination|to|end|receiver|recipient|tail)(node)?(id|name)?"
)
_SHORT = (("u", "v"), ("i", "j"), ("row", "col"), ("row", "column"), ("parent", "child"))
_PAIRED = re.compile(r"(.{2,})(?:1|a) \1(?:2|b)|(v)1 v2")


def named_ends(names: Row, *, loosely: bool = False) -> tuple[int, int] | None:
    """The columns whose names say that they hold an edge's ends."""
    folds = [folded(name) for name in names]
    sources, targets = (
        [i for i, name in enumerate(folds) if pattern.fullmatch(name)]
        for pattern in (_SOURCE, _TARGET)
    )
    if sources and targets:
        # Beside source and target, start and end are times.
        return min(sources, key=lambda i: "start" in folds[i]), min(
            targets, key=lambda i: "end" in folds[i]
        )
    for i, pair in enumerate(pairwise(folds) if loosely else ()):
        if pair in _SHORT or _PAIRED.fullmatch(" ".join(pair)):
            return i, i + 1
    return None


def edge_header(table: Table) -> int | None:
    """The row that names the ends beyond doubt."""
    columns = table.reading.columns
    chosen = {folded(columns[role]) for role in ("source", "target") if role in columns}
    chosen = {name for name in chosen if not name.isdecimal()}

    def score(row: Row) -> int:
        return named_ends(row) is not None or bool(chosen and chosen <= set(map(folded, row)))

    row = table.header_row(score)
    if row is None or row < 0:
        return row
    # Nodes may be called start and end. Then they come up again.
    ends = named_ends(table.rows[row]) or ()
    names = {table.rows[row][i] for i in ends}
    if set(map(folded, names)) == {"source", "target"}:
        return row
    others = (cells for cells in table.rows[:1000] if cells != table.rows[row])
    return None if any(names.intersection(cells[:2]) for cells in others) else row


def with_edge_header(table: Table) -> Table:
    """The table without its title, and with its header if it has one."""
    wanted = table.reading.header
    if wanted is not False and (row := edge_header(table)) is not None:
        return table.headed(row)
    table = _without_comments(table)
    table = table.below(_title(table, wanted is False))
    if wanted is not None or not table.rows:
        return table.headed(0) if wanted and table.rows else table
    if _starts_with_header(table):
        return table.headed(0)
    if not any(map(is_number, table.rows[0])):
        table.reading.note(f"Read the first row as an edge; {option('header', True)} skips it.")
    return table


def skipped_rows(
    whole: Table, body: Table, source: int, target: int
) -> tuple[tuple[str, str], ...]:
    """The ends in the rows that were left out on a guess, which other edges could turn."""
    above = (
        r for r, line in zip(whole.rows[:TOP], whole.lines, strict=False) if line < body.lines[0]
    )
    ends = [(row[source], row[target]) for row in above if len(row) > max(source, target)]
    ends = ends[1:] if whole.reading.header else ends
    return tuple(pair for pair in ends if set(map(folded, pair)) != {"source", "target"})


def _without_comments(table: Table) -> Table:
    """`#a b` is a comment among numbers, and among names it may be an edge between hashtags."""
    marked = [i for i, row in enumerate(table.rows) if row[0].startswith(("#", "%"))]
    rest = table.keep(sorted(set(range(len(table.rows))) - set(marked))) if marked else table
    if not marked or not rest.rows:
        return table
    if all(is_number(row[0]) for row in rest.rows[1:] or rest.rows):
        errors = [i for i in marked if re.fullmatch(r"#(N/A|[A-Z/0]+[!?])", table.rows[i][0])]
        if errors:
            raise table.error(errors[0], "a node is a spreadsheet's error value. Correct it.")
        return rest
    edges = [i for i in marked if len(table.rows[i]) == rest.usual_width]
    if edges:
        table.reading.warn(
            f"{table.where}, line {table.lines[edges[0]]}: read {quoted(table.rows[edges[0]][0])} "
            "as a node. To make a comment, put a space after the mark."
        )
    return table.keep(sorted(set(range(len(table.rows))) - (set(marked) - set(edges))))


def _title(table: Table, headless: bool) -> int:
    rows, width = table.rows[:TOP], table.usual_width
    first = next((i for i, row in enumerate(rows) if _numeric(row)), 0)
    if first and all(map(_numeric, table.rows[first:1000])):
        above = [row for row in rows[:first] if len(row) == width]
        if len(above) <= max(1, (len(table.rows) - first) // 4):
            last = rows[first - 1]
            # Over row numbers, a header is wider than its rows if its last column is empty.
            headed = len(last) == width or (len(last) > width and not last[0])
            return first - (headed and not headless)
    wordy = (len(row) > width and not is_number(row[-1]) for row in rows)
    prose = next((i for i, long in enumerate(wordy) if not long and len(rows[i]) > 1), 0)
    return prose if table.separator == " " else table.title_rows()


def _numeric(row: Row) -> bool:
    return len(row) > 1 and all(map(is_number, row[:2]))


def _starts_with_header(table: Table) -> bool:
    first, body = table.rows[0], table.rows[1:]
    if not first[0] and len(first) > 2:
        return True
    if len(body) > 1 and not _numeric(first) and any(map(is_number, first[:2])):
        numbered = all(map(_numeric, body))
        if numbered and not is_missing(first[0]) and not is_missing(first[1]):
            raise unclear_start(table)
    if not body or any(map(is_number, first)):
        return False
    later = {cell for row in body for cell in row}
    if later.intersection(first):
        return False
    if any(
        all(is_number(row[c]) for row in body[:1000] if len(row) > c) for c in range(len(first))
    ):
        return True
    shapes = {shape(cell) for cell in later}
    if all(shape(cell) in shapes for cell in first):
        return False
    if named_ends(first, loosely=True):
        return True
    raise unclear_start(table)


def unclear_start(table: Table) -> GraphCertError:
    return table.error(
        0,
        f"{quoted(' '.join(table.rows[0]))} may be a header, a title or an edge. "
        f"Give {option('header', True)} or {option('header', False)}.",
    )


def shape(name: str) -> str:
    """The same for n1 and n27, and for single letters."""
    return "letter" if len(name) == 1 else re.sub(r"\d+", "0", name)
