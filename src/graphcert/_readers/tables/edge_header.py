"""Whether the first row of an edge list is an edge, a header or a title."""

import re
from dataclasses import replace
from itertools import pairwise

from graphcert._errors import GraphCertError
from graphcert._graphs.labels import key
from graphcert._readers.tables.cells import TextRow, is_comment, unclear_comment
from graphcert._readers.tables.table import TOP, Table, folded
from graphcert._readers.tables.values import is_missing, is_number
from graphcert._wording import option, quoted, some

_SOURCE = re.compile(r"(node)?(source|src|from|start|origin|sender|head)(node)?(id|name)?")
_TARGET = re.compile(
    r"(node)?(target|tgt|dst|dest|destination|to|end|receiver|recipient|tail)(node)?(id|name)?"
)
_SHORT = (("u", "v"), ("i", "j"), ("row", "col"), ("row", "column"), ("parent", "child"))
_PAIRED = re.compile(r"(.{2,})(?:1|a) \1(?:2|b)|(v)1 v2")


def named_ends(names: TextRow, *, loosely: bool = False) -> tuple[int, int] | None:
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
        if pair in _SHORT or (pair[0] and pair[0] == pair[1]) or _PAIRED.fullmatch(" ".join(pair)):
            return i, i + 1
    return None


def edge_header(table: Table) -> int | None:
    """The row that names the ends beyond doubt."""
    columns = table.reading.columns
    chosen = {folded(columns[role]) for role in ("source", "target") if role in columns}
    chosen = {name for name in chosen if not name.isdecimal()}

    def score(row: TextRow) -> int:
        return named_ends(row) is not None or bool(chosen and chosen <= set(map(folded, row)))

    row = table.header_row(score)
    if row is None or row < 0:
        return row
    # Nodes may be called start and end. Then they come up again.
    ends = named_ends(table.rows[row]) or ()
    names = {table.rows[row][i] for i in ends}
    usual = set(map(folded, names)) == {"source", "target"}
    others = (cells for cells in table.rows[: row if usual else 1000] if cells != table.rows[row])
    others = (cells for cells in others if len(cells) > 1)
    return None if any(names.intersection(cells[:2]) for cells in others) else row


def with_edge_header(table: Table) -> Table:
    """The table without its title, and with its header if it has one."""
    wanted = table.reading.header
    if wanted is not False and (row := edge_header(table)) is not None:
        return table.headed(row)
    table = _without_comments(table)
    table = table.below(_title(table, wanted is False))
    if table.rows and (wanted or (wanted is None and _starts_with_header(table))):
        return table.headed(0)
    if table.rows and wanted is None and not any(map(is_number, table.rows[0])):
        table.reading.note(f"Read the first row as an edge; {option('header', True)} skips it.")
    return table


def skipped_rows(
    whole: Table, body: Table, source: int, target: int, graph: int | None
) -> dict[str, dict[tuple[str, str], None]]:
    """The ends in the rows that were left out on a guess, which other edges could turn.

    They go by their graph, or by "" if they stood above the others and may be of any.
    """
    above = [
        r for r, line in zip(whole.rows[:TOP], whole.lines, strict=False) if line < body.lines[0]
    ]
    above = [row for row in above if len(row) > max(source, target)]
    above = above[1:] if whole.reading.header else above
    found = {"": dict.fromkeys((row[source], row[target]) for row in above)}
    for row in (row for row in body.left_out if len(row) > max(source, target, graph or 0)):
        name = "" if graph is None else key(row[graph])
        found.setdefault(name, {})[row[source], row[target]] = None
    return found


def _without_comments(table: Table) -> Table:
    """`#1 2` is a comment among numbers, and `#a b` may be an edge between hashtags."""
    reading = table.reading
    marked = [i for i, row in enumerate(table.rows) if row[0].startswith(("#", "%"))]
    marked = [i for i in marked if not is_comment(table.rows[i][0])]
    if not marked or len(marked) == len(table.rows) or reading.comments is False:
        return table
    rest = table.keep(sorted(set(range(len(table.rows))) - set(marked)))
    width = rest.usual_width
    edges = [i for i in marked if len(table.rows[i]) == width]
    if all(map(_numeric, rest.rows[1:] or rest.rows)):
        errors = [i for i in marked if re.fullmatch(r"#(N/A|[A-Z/0]+[!?])", table.rows[i][0])]
        if errors:
            raise table.error(errors[0], "a node is a spreadsheet's error value. Correct it.")
        edges = [i for i in edges if any(map(is_number, table.rows[i][1:2]))]
        if is_number(rest.rows[0][0]):
            edges = [i for i in edges if not is_number(table.rows[i][0].lstrip("#%"))]
    check_tagged_rows(table, edges)
    comments = set(marked) - set(edges)
    left_out = [*table.left_out, *(table.rows[i] for i in sorted(comments))]
    if comments:
        skipped = some((quoted(" ".join(table.rows[i])) for i in sorted(comments)), 3)
        reading.note(f"Skipped comments in {table.where}: {skipped}.")
    return replace(table.keep(sorted(set(range(len(table.rows))) - comments)), left_out=left_out)


def check_tagged_rows(table: Table, tagged: list[int]) -> None:
    """Rows that start with a name like #a are data if such names also stand second."""
    if not tagged or table.reading.comments is False:
        return
    if not any(cell.startswith(("#", "%")) for row in table.rows for cell in row[1:]):
        error = unclear_comment(
            table.where, table.lines[tagged[0]], " ".join(table.rows[tagged[0]])
        )
        table.reading.pending_errors.setdefault(table.where, error)


def _title(table: Table, headless: bool) -> int:
    rows, width = table.rows[:TOP], table.usual_width
    first = next((i for i, row in enumerate(rows) if _numeric(row)), 0)
    if first and all(map(_numeric, table.rows[first:1000])):
        above = [row for row in rows[:first] if len(row) == width]
        if len(above) <= max(1, (len(table.rows) - first) // 4):
            if not (first := _first_edge(table, first)):
                return 0
            last = rows[first - 1]
            # Over row numbers, a header is wider than its rows if its last column is empty.
            headed = len(last) == width or (len(last) > width and not last[0])
            return first - (headed and not headless)
    wordy = (len(row) > width and not is_number(row[-1]) for row in rows)
    prose = next((i for i, long in enumerate(wordy) if not long and len(rows[i]) > 1), 0)
    return prose if table.separator == " " else table.title_rows()


def _first_edge(table: Table, first: int) -> int:
    """Above the numbered edges, one that ties a name to such a node is no title."""
    width = table.usual_width
    full = [i for i, row in enumerate(table.rows[:first]) if len(row) == width]
    tied = [i for i in full if any(map(is_number, table.rows[i][:2]))]
    nodes = {cell for row in table.rows[first:] for cell in row[:2]} if tied else set()
    return next((i for i in tied if not nodes.isdisjoint(table.rows[i][:2])), first)


def _numeric(row: TextRow) -> bool:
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
    alike = all(shape(cell) in shapes for cell in first)
    # Among letters, `u v` may be either.
    if alike and tuple(map(folded, first[:2])) not in _SHORT:
        return False
    if not alike and named_ends(first, loosely=True):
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
