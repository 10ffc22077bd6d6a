"""Matrix Market.

Row 1 is node 0, and repeated entries add up.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from graphcert._readers.drafts import Draft
from graphcert._readers.formats import FORMATS, TextFormat
from graphcert._readers.limits import check_limit
from graphcert._readers.matrices.arrays import from_sparse
from graphcert._readers.reading import Reading
from graphcert._readers.tables.number_files import Numbers
from graphcert._wording import refusal

_SIGNS = {"general": 0, "symmetric": 1, "skew-symmetric": -1}
_FIELDS = ("pattern", "real", "double", "integer", "unsigned-integer")


def read_matrix_market(text: str, where: str, reading: Reading) -> list[Draft]:
    matrix, symmetric = read_matrix(text, where, reading, square=True)
    draft = from_sparse(matrix, where, reading)
    draft.directed = False if symmetric else None
    return [draft]


def read_matrix(
    text: str, where: str, reading: Reading, *, square: bool = False
) -> tuple[Any, bool]:
    """A sparse matrix, and whether the file declares it symmetric. As in SciPy, repeats add up."""
    from scipy.sparse import coo_array

    banner = re.match(r"\s*%+\s*matrixmarket\s+matrix\s+(\w+)\s+([\w-]+)\s+([\w-]+)", text, re.I)
    layout, field, symmetry = map(str.lower, banner.groups()) if banner else ("", "", "")
    if layout not in ("coordinate", "array") or symmetry not in _SIGNS:
        example = "%%MatrixMarket matrix coordinate pattern symmetric"
        raise refusal(where, 1, f"expected a general or symmetric matrix, as in {example!r}.")
    if field not in _FIELDS:
        raise refusal(where, 1, f"entries must be real, integer or pattern; these are {field}.")
    # Comments and the sizes become empty lines, so that errors name the right one.
    text = re.sub(r"(?m)^[ \t]*%.*", "", text)
    sizes = re.search(r"\S.*", text)
    counts = sizes[0].split() if sizes else []
    line = text.count("\n", 0, sizes.start() if sizes else None) + 1
    sign = _SIGNS[symmetry]
    square = square or bool(sign)
    sound = re.fullmatch(r"[0-9]{1,18}( [0-9]{1,18}){1,2}", " ".join(counts))
    if not sizes or not sound or (square and counts[0] != counts[1]):
        raise refusal(where, line, f"expected the sizes of a {'square ' * square}matrix.")
    size, columns = map(int, counts[:2])
    check_limit("nodes in one graph", size, where)
    check_limit("feature columns", columns, where)
    if layout == "array":
        count, width = size * (size + sign) // 2 if sign else size * columns, 1
    else:
        count, width = int(counts[-1]), 2 if field == "pattern" else 3
    check_limit("edges", count, where)
    rest = text[: sizes.start()] + text[sizes.end() :]
    entries = Numbers(rest, where, replace(reading, separator=" "))
    values = entries.values
    if len(values) != count or (count and values.shape[1] != width):
        cause = f"{count:,} rows of {width} numbers should follow, but {len(values):,} rows of"
        raise refusal(where, line, f"{cause} {values.shape[1]} do. Get a whole copy.")
    values = values.reshape(-1, width)
    if layout == "array":
        pairs = np.triu_indices(size, sign < 0) if sign else np.divmod(np.arange(count), size or 1)
        edges = np.column_stack(pairs[::-1])
    else:
        ends = values[:, :2]
        inside = (ends >= 1) & (ends <= (size, columns)) & (ends == np.round(ends))
        last = f"{size:,}" if size == columns else f"{size:,} and {columns:,}"
        entries.refuse(~inside.all(axis=1), f"rows and columns are numbered from 1 to {last}.")
        edges = ends.astype(np.int64) - 1
    weights = np.ones(count) if width == 2 else values[:, -1].astype(float)
    if sign:
        apart = edges[:, 0] != edges[:, 1]
        edges = np.concatenate([edges, edges[apart, ::-1]])
        weights = np.append(weights, sign * weights[apart])
    return coo_array((weights, tuple(edges.T)), (size, columns)), sign == 1


_SIGNATURE = r"\A\s*%+\s*matrixmarket"
FORMATS.add("mtx", TextFormat(read_matrix_market, (".mtx", ".mm"), _SIGNATURE, rank=70))
