"""Matrices as tables.

`matrix` is a square of numbers, or of `TRUE` and `FALSE`, with or without names for its rows and
columns.

`triangles` has a graph in each row of a table or an array, as one triangle of the graph's matrix.
Further columns, such as `id` and `label`, need headings. This format is never detected, so give
both `format="triangles"` and the `order`:

- `"upper"` is the order of `np.triu_indices` and SciPy's `squareform`.
- `"lower"` is the order of `np.tril_indices`, nilearn and MATLAB's `triu`.
- Add `"+diagonal"` if the rows include the diagonal, as nilearn's do by default.
"""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.labels import key
from graphcert._readers.drafts import Draft
from graphcert._readers.formats import FORMATS, TableFormat
from graphcert._readers.limits import check_limit
from graphcert._readers.matrices.arrays import (
    TRIANGLES,
    filled_in,
    from_dense,
    from_triangles,
    triangles_hint,
)
from graphcert._readers.side_tables.labels import KEY_NAMES
from graphcert._readers.tables.labelling import LABEL_NAMES, GraphSheet, own_labels
from graphcert._readers.tables.table import TOP, Table, folded
from graphcert._readers.tables.values import TRUTH, identifiers, is_entry, is_missing
from graphcert._types import Array
from graphcert._wording import option

_EITHER = f"Give {option('format', 'matrix')} or {option('format', 'edges')}."


class _Square(NamedTuple):
    """The last `size` rows of a table, with the names that stand beside and above them."""

    size: int
    beside: list[str] | None
    above: list[str] | None
    # Whether a first column only numbers the rows, and a header only the columns.
    row_numbers: bool = False
    column_numbers: bool = False


def _square(table: Table) -> _Square | None:
    """Where the last node has no values, only the header shows the width."""
    found = _square_of(table, max(map(len, table.rows[-3:]), default=0))
    header = next((row for row in table.rows[:TOP] if not row[0]), ())
    return found or _square_of(table, len(header))


def _square_of(table: Table, width: int) -> _Square | None:
    rows = table.rows
    for size in (width - 1, width):
        start = len(rows) - size
        if size < 1 or not 0 <= start <= TOP:
            continue
        head = rows[start - 1] if start and table.reading.header is not False else ()
        above = [key(cell) for cell in head[-size:]] if len(head) in (size, width) else None
        titles = rows[: start - (above is not None)]
        if any(len(row) > 1 and all(map(is_entry, row[1:])) for row in titles):
            continue
        if size < width:
            beside = [key(row[0]) for row in rows[start:]]
            # `a b` above `b c` is two edges, and not a matrix of one node.
            if len(set(beside)) < size or (size == 1 and head[:1] != ("",)):
                continue
            if above is not None and set(above) != set(beside):
                above = _as_spelt(above, beside)
            if above is not None and set(above) == set(beside):
                if len(head) == size or not is_entry(head[0]):
                    return _Square(size, beside, above)
            elif above is not None and size > 1 and _numeric(rows[-1][1:]):
                cornerless = not head[0] or (len(head) == size and not _numeric(head))
                if cornerless and all(beside) and (_counts(beside) or _counts(above)):
                    down, across = _counts(beside), _counts(above)
                    return _Square(
                        size, None if down else beside, None if across else above, down, across
                    )
            elif above is None and size > 2 and not any(map(is_entry, beside)):
                return _Square(size, beside, None) if _numeric(rows[-1][1:]) else None
        elif _numeric(rows[-1]):
            counted = any(above == [str(i + first) for i in range(size)] for first in (0, 1))
            if above is None or (counted and size > 2) or not any(map(is_entry, above)):
                return _Square(size, None, above)
            if table.reading.header:
                return _Square(size, None, above)
    return None


def _as_spelt(above: list[str], beside: list[str]) -> list[str]:
    """R puts dots for spaces into the names of columns, and an X in front of a digit."""

    def bare(name: str) -> str:
        return re.sub(r"^x(?=\d)", "", folded(name))

    spelt = {bare(name): name for name in beside}
    return [spelt.get(bare(name), name) for name in above] if len(spelt) == len(beside) else above


def _counts(names: list[str]) -> bool:
    """As R, MATLAB, pandas and spreadsheets call rows and columns that have no names."""
    numbers = [re.sub(r"(?i)^(v|x|var|row|column ?)", "", name) for name in names]
    return any(numbers == [str(i + first) for i in range(len(names))] for first in (0, 1))


def _numeric(cells: tuple[str, ...]) -> bool:
    return all(is_entry(cell) or is_missing(cell) for cell in cells)


def is_matrix(table: Table) -> bool:
    """Whether a table without telling column names is a matrix, and not an edge list."""
    square = _square(table)
    if square is None:
        last = table.rows[-TOP:]
        cells = {key(cell).lower() for row in last for cell in row}
        binary = len(last) > 1 and cells <= {"0", "1", *TRUTH}
        if table.usual_width > (2 if binary else 4) and all(_numeric(row[1:]) for row in last[1:]):
            # Beside a triangle there may be a name and a class.
            hints = (triangles_hint(table.usual_width - more) for more in range(3))
            raise GraphCertError(
                f"{table.where} has {len(table.rows):,} rows of {table.usual_width:,} cells: not "
                "square, or with other names for its rows than its columns. If it is an edge "
                f"list, give {option('format', 'edges')}.{next(filter(None, hints), '')}"
            )
        return False
    if square.size > 4 or (square.beside and not _starts_like_edges(table, square)):
        return True
    try:
        first = int(square.row_numbers or square.beside is not None)
        values = table.keep(range(-square.size, 0)).numbers(range(first, square.size + first))
    except GraphCertError:
        return square.size == 4 or square.beside is not None
    ends, diagonal = values[:, : 1 if square.beside else 2], values.diagonal()
    binary = bool(np.isin(values, (0, 1)).all())
    mirrored = np.array_equal(values, values.T) and len(set(diagonal)) == 1
    if (ends != np.round(ends)).any():
        return True
    if square.beside:
        unclear = bool(np.nan_to_num(diagonal).any())
    elif (binary and mirrored) or (square.size > 2 and (binary or mirrored)):
        bare = not first and square.above is None
        unclear = bare and _are_tidy_edges(values, binary, bool(table.reading.directed))
    elif not (unclear := square.size == 4 or binary or not diagonal.any()):
        return False
    if unclear:
        raise GraphCertError(f"{table.where} may be a matrix or an edge list. {_EITHER}")
    return True


def _starts_like_edges(table: Table, square: _Square) -> bool:
    """Whether names beside the rows may be those of the few edges that deletions have left."""
    if square.size > 3 or square.column_numbers:
        return False
    head = table.rows[-square.size - 1] if square.above else None
    return head is None or (len(head) > square.size and bool(head[0]) and _numeric(head[2:]))


def _are_tidy_edges(values: Array, binary: bool, directed: bool) -> bool:
    """Whether a program could have written these rows for an edge list, after some flips."""
    if len(values) <= 2:
        # With the rows the other way round, both readings give the same edge.
        return np.array_equal(values, np.eye(2))
    weights: dict[tuple[float, ...], float] = {}
    for u, v, weight, *_ in values.tolist():
        clash = not directed and weights.get((v, u), weight) != weight
        if clash or (u, v) in weights or (not weight and (binary or u == v)):
            return False
        weights[u, v] = weight
    return True


def read_matrix(table: Table) -> list[Draft]:
    square = _square(table)
    if square is None:
        raise GraphCertError(
            f"{table.where} has {len(table.rows):,} rows of {table.usual_width:,} cells. A matrix "
            "is square, and names its rows as its columns, if at all."
        )
    size, beside, above, row_numbers, column_numbers = square
    headed = above is not None or column_numbers
    if headed:
        table.has_header()
    body = table.below(len(table.rows) - size - headed).keep(range(-size, 0))
    first = int(beside is not None or row_numbers)
    if not first and above is None and size + 1 in table.blank_widths:
        raise GraphCertError(
            f"{table.where} has an empty row and column. If they are a node without values, write "
            "NaN there; if not, delete the row."
        )
    for i, row in enumerate(body.rows):
        if len(row) > size + first:
            raise body.error(i, f"this row has more than {size} entries. Correct it.")
    matrix = body.numbers(range(first, size + first))
    if beside and above:
        column = {name: i for i, name in enumerate(above)}
        matrix = matrix[:, [column[name] for name in beside]]
    names = identifiers(beside or above or [])
    matrix = filled_in(matrix, table.where, table.reading, names)
    if (gaps := np.isnan(matrix) & ~np.eye(size, dtype=bool)).any():
        raise body.error(int(gaps.any(axis=1).argmax()), "an entry is missing. Write 0 for none.")
    draft = from_dense(matrix, table.where, table.reading)
    draft.node_ids = names if names and names != list(range(size)) else None
    return [draft]


FORMATS.add(
    "matrix", TableFormat(read_matrix, is_matrix, (".adj", ".matrix"), precedence=4, rank=20)
)


_OF_SUBJECTS = ("group", "diagnosis", "dx", "sex", "gender", "age", "site")


def read_triangles(table: Table) -> list[Draft]:
    reading, table = table.reading, _headed(table)
    if not table.rows:
        raise GraphCertError(f"{table.where} has no rows of numbers. Check the file.")
    check_limit("graphs", len(table.rows), table.where)
    name = table.find("name", KEY_NAMES)
    if name is None and not any(map(is_entry, table.cells(0))) and all(table.cells(0)):
        name = 0 if folded(table.name(0)) not in LABEL_NAMES else None
    chosen = [c for c in (reading.label_column, *reading.named_targets) if c is not None]
    others = {table.position(column, required=False) for column in chosen}
    about = [c for c in range(table.width) if c in others or folded(table.name(c)) in LABEL_NAMES]
    columns = [c for c in range(table.has_row_numbers, table.width) if c not in (name, *about)]
    about += (described := _of_subjects(table, columns))
    columns = [c for c in columns if c not in described]
    places = [f"{table.where}, line {line}" for line in table.lines]
    drafts = from_triangles(table.numbers(columns), places, reading)
    sheet, names = GraphSheet(table, about, about), None if name is None else table.filled(name)
    for row, (draft, y) in enumerate(zip(drafts, own_labels(table, about), strict=True)):
        draft.y, draft.sheets, draft.name = y, ((sheet, row),), names[row] if names else None
    return drafts


def _of_subjects(table: Table, columns: list[int]) -> list[int]:
    """Those whose headings stand out from the numbered ones, or are usual for data of subjects."""
    if not table.names or not columns:
        return []
    shapes = {c: re.sub(r"\d+", "0", table.names[c]) for c in columns}
    usual, count = Counter(shapes.values()).most_common(1)[0]
    if count > 2 and 2 * count >= len(columns):
        return [c for c in columns if shapes[c] != usual]
    return [c for c in columns if folded(table.names[c]) in _OF_SUBJECTS]


def _headed(table: Table) -> Table:
    def is_data(row: tuple[str, ...]) -> bool:
        cells = row[1:] or row  # The first may be a name.
        return sum(map(is_entry, cells)) > sum(not (is_entry(c) or is_missing(c)) for c in cells)

    first = next((i for i, row in enumerate(table.rows[:TOP]) if is_data(row)), 0)
    titles = sum(len(row) < table.usual_width - 1 for row in table.rows[:first])
    table = table.below(titles if first > titles else first)
    header, top = table.reading.header, table.rows[0]
    # pandas numbers the columns.
    counting = [cell for cell in top if cell.isdecimal()]
    counted = len(counting) > 2 and counting == [str(i) for i in range(len(counting))]
    if header or (header is None and (first > titles or counted)):
        prose = first > titles and len(top) != table.usual_width and not table.quoted_starts
        return table.below(1) if prose and not header else table.headed(0)
    return replace(table, names=())


FORMATS.add(TRIANGLES, TableFormat(read_triangles, lambda _: False, precedence=5, rank=25))
