"""Adjacency matrices as text: plain, with names for rows or columns, or as Matrix Market."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._readers.drafts import Draft
from graphcert._readers.files import File
from graphcert._readers.limits import check_limit
from graphcert._readers.matrices import from_dense, from_entries
from graphcert._readers.number_files import Numbers
from graphcert._readers.reading import option, refusal
from graphcert._readers.tables import TOP, Table
from graphcert._readers.values import identifiers, is_missing, is_number, key

_EITHER = f"Give {option('format', 'matrix')} or {option('format', 'edges')}."


class _Square(NamedTuple):
    """The last `size` rows of a table, with the names that stand beside and above them."""

    size: int
    beside: list[str] | None
    above: list[str] | None


def _square(table: Table) -> _Square | None:
    rows = table.rows
    width = max(map(len, rows[-3:]), default=0)
    for size in (width - 1, width):
        start = len(rows) - size
        if size < 1 or not 0 <= start <= TOP:
            continue
        head = rows[start - 1] if start and table.reading.header is not False else ()
        above = [key(cell) for cell in head[-size:]] if len(head) in (size, width) else None
        titles = rows[: start - (above is not None)]
        if any(len(row) > 1 and all(map(is_number, row[1:])) for row in titles):
            continue
        if size < width:
            beside = [key(row[0]) for row in rows[start:]]
            # `a b` above `b c` is two edges, and not a matrix of one node.
            if len(set(beside)) < size or (size == 1 and head[:1] != ("",)):
                continue
            if above is not None and set(above) != set(beside):
                spelt = {name.casefold(): name for name in beside}
                above = [spelt.get(name.casefold(), name) for name in above]
            if above is not None and set(above) == set(beside):
                if len(head) == size or not is_number(head[0]):
                    return _Square(size, beside, above)
            elif above is None and size > 2 and not any(map(is_number, beside)):
                return _Square(size, beside, None) if _numeric(rows[-1][1:]) else None
        elif _numeric(rows[-1]):
            counted = any(above == [str(i + first) for i in range(size)] for first in (0, 1))
            if above is None or (counted and size > 2) or not any(map(is_number, above)):
                return _Square(size, None, above)
            if table.reading.header:
                return _Square(size, None, above)
    return None


def _numeric(cells: tuple[str, ...]) -> bool:
    return all(is_number(cell) or is_missing(cell) for cell in cells)


def is_matrix(table: Table) -> bool:
    """Whether a table without telling column names is a matrix, and not an edge list."""
    square = _square(table)
    if square is None:
        last = table.rows[-TOP:]
        binary = len(last) > 1 and {key(c) for row in last for c in row} <= {"0", "1"}
        if table.usual_width > (2 if binary else 4) and all(_numeric(row[1:]) for row in last[1:]):
            raise GraphCertError(
                f"{table.where} has {len(table.rows):,} rows of {table.usual_width:,} cells: not "
                "square, or with other names for its rows than its columns. If it is an edge "
                f"list, give {option('format', 'edges')}."
            )
        return False
    if square.beside or square.size > 4:
        return True
    try:
        values = table.keep(range(-square.size, 0)).numbers(range(square.size))
    except GraphCertError:
        return square.size == 4
    ends, diagonal = values[:, :2], values.diagonal()
    binary = bool(np.isin(values, (0, 1)).all())
    mirrored = np.array_equal(values, values.T) and len(set(diagonal)) == 1
    if (ends != np.round(ends)).any() or (square.size > 2 and (binary or mirrored)):
        return True
    if binary and mirrored:
        return True
    if square.size == 4 or binary or not diagonal.any():
        raise GraphCertError(f"{table.where} may be a matrix or an edge list. {_EITHER}")
    return False


def read_matrix(table: Table) -> list[Draft]:
    square = _square(table)
    if square is None:
        raise GraphCertError(
            f"{table.where} has {len(table.rows):,} rows of {table.usual_width:,} cells. A matrix "
            "is square, and names its rows as its columns, if at all."
        )
    size, beside, above = square
    body = table.below(len(table.rows) - size - (above is not None)).keep(range(-size, 0))
    first = int(beside is not None)
    for i, row in enumerate(body.rows):
        if len(row) > size + first:
            raise body.error(i, f"this row has more than {size} entries. Correct it.")
    matrix = body.numbers(range(first, size + first))
    if (gaps := np.isnan(matrix) & ~np.eye(size, dtype=bool)).any():
        raise body.error(int(gaps.any(axis=1).argmax()), "an entry is missing. Write 0 for none.")
    if beside and above:
        column = {name: i for i, name in enumerate(above)}
        matrix = matrix[:, [column[name] for name in beside]]
    draft = from_dense(matrix, table.where, table.reading)
    names = identifiers(beside or above or [])
    draft.node_ids = names if names and names != list(range(size)) else None
    return [draft]


def read_matrix_market(file: File, text: str) -> list[Draft]:
    where, reading = file.where, file.reading
    banner = re.match(r"\s*%+\s*matrixmarket\s+matrix\s+(\w+)\s+(\w+)\s+([\w-]+)", text, re.I)
    layout, field, symmetry = map(str.lower, banner.groups()) if banner else ("", "", "")
    if layout not in ("coordinate", "array") or symmetry not in ("general", "symmetric"):
        example = "%%MatrixMarket matrix coordinate pattern symmetric"
        raise refusal(where, 1, f"expected a general or symmetric matrix, as in {example!r}.")
    if field not in ("pattern", "real", "double", "integer"):
        raise refusal(where, 1, f"entries must be real, integer or pattern; these are {field}.")
    # Comments and the sizes become empty lines, so that errors name the right one.
    text = re.sub(r"(?m)^[ \t]*%.*", "", text)
    sizes = re.search(r"\S.*", text)
    counts = sizes[0].split() if sizes else []
    line = text.count("\n", 0, sizes.start() if sizes else None) + 1
    if not sizes or not re.fullmatch(r"([0-9]{1,18}) \1( [0-9]{1,18})?", " ".join(counts)):
        raise refusal(where, line, "expected the sizes of a square matrix.")
    size = int(counts[0])
    check_limit("nodes in one graph", size, where)
    mirrored = symmetry == "symmetric"
    if layout == "array":
        count, width = size * (size + 1) // 2 if mirrored else size * size, 1
    else:
        count, width = int(counts[-1]), 2 if field == "pattern" else 3
    check_limit("edges", count, where)
    spaced = replace(file, reading=replace(reading, separator=" "))
    entries = Numbers(spaced, text=text[: sizes.start()] + text[sizes.end() :])
    values = entries.values
    if len(values) != count or (count and values.shape[1] != width):
        cause = f"{count:,} rows of {width} numbers should follow, but {len(values):,} rows of"
        raise refusal(where, line, f"{cause} {values.shape[1]} do. Get a whole copy.")
    values = values.reshape(-1, width)
    if layout == "array":
        column, row = np.triu_indices(size) if mirrored else np.divmod(np.arange(count), size or 1)
        edges = np.column_stack([row, column])
    else:
        ends = values[:, :2]
        inside = (ends >= 1) & (ends <= size) & (ends == np.round(ends))
        entries.refuse(~inside.all(axis=1), f"rows and columns are numbered from 1 to {size:,}.")
        edges = ends.astype(np.int64) - 1
    weights = np.ones(count) if width == 2 else values[:, -1].astype(float)
    if mirrored:
        edges, weights = np.concatenate([edges, edges[:, ::-1]]), np.tile(weights, 2)
    draft = from_entries(size, edges, weights, where, reading)
    draft.directed = False if mirrored else None
    return [draft]
