"""Matrix Market files."""

import re
from dataclasses import replace

import numpy as np

from graphcert._readers.drafts import Draft
from graphcert._readers.formats import FORMATS, TextFormat
from graphcert._readers.limits import check_limit
from graphcert._readers.matrices.arrays import from_entries
from graphcert._readers.reading import Reading
from graphcert._readers.tables.number_files import Numbers
from graphcert._wording import refusal


def read_matrix_market(text: str, where: str, reading: Reading) -> list[Draft]:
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
    rest = text[: sizes.start()] + text[sizes.end() :]
    entries = Numbers(rest, where, replace(reading, separator=" "))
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


_SIGNATURE = r"\A\s*%+\s*matrixmarket"
FORMATS.add("mtx", TextFormat(read_matrix_market, (".mtx", ".mm"), _SIGNATURE, rank=70))
