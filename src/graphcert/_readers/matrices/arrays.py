"""Graphs from dense and sparse matrices: alone, in stacks, or among a file's named arrays.

**Gaps in a matrix** are refused, with two exceptions. If a whole triangle is missing, the other is
mirrored. If all of a node's values are missing, that node gets no edges, with a warning. In a table
without names write `NaN` for those, since an empty row is skipped.

**A stack of matrices** may lie along the first or the last axis. If there are as many graphs as
nodes, symmetry tells which. Directed graphs then need `directed=True` and the first axis, or in a
MATLAB file the last.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError, choices
from graphcert._readers.drafts import Draft
from graphcert._readers.limits import check_limit
from graphcert._readers.reading import Reading
from graphcert._readers.tables.labelling import LABEL_NAMES
from graphcert._readers.tables.table import folded
from graphcert._types import Array
from graphcert._wording import option, some

TRIANGLES = "triangles"


def from_entries(size: int, edges: Array, weights: Array, where: str, reading: Reading) -> Draft:
    """The graph of a matrix with these entries, and zeros elsewhere."""
    check_limit("nodes in one graph", size, where)
    reading.used.add("threshold")
    loops, threshold = edges[:, 0] == edges[:, 1], reading.threshold
    if (unknown := np.isnan(weights) & ~loops).any():
        row, column = edges[unknown.argmax()] + 1
        raise GraphCertError(
            f"{where}: the entry in row {row}, column {column} is missing or NaN. "
            "Write 0 where there is no edge."
        )
    keep = (weights != 0) & ~np.isnan(weights)
    if threshold is not None:
        if (keep & loops).any():
            reading.note("Ignored the diagonal, as always with a threshold.")
        reading.totals["weak"] += int((keep & ~loops & (weights <= threshold)).sum())
        keep = (weights > threshold) & ~loops
    elif (weights[keep] != 1).any():
        full = size > 3 and (keep & ~loops).sum() == size * (size - 1)
        if (weights[~loops] < 0).any() or (full and np.ptp(weights[~loops]) > 0):
            raise GraphCertError(
                f"{where} holds {'a weight for every pair' if full else 'negative weights'}. "
                f"Give {option('threshold')}: the pairs above it become the edges."
            )
        reading.note(
            f"Ignored the weights: all but 0 is an edge. {option('threshold')} drops some."
        )
    reading.totals["entries"] += int(keep.sum())
    check_limit("edges", reading.totals["entries"], where)
    return Draft(size, edges[keep], from_matrix=True)


def filled_in(matrix: Array, where: str, reading: Reading, names: Sequence[Any] = ()) -> Array:
    """With the gaps closed that have one meaning: a whole triangle, or all of a node's values."""
    if matrix.dtype.kind != "f" or not np.isnan(matrix).any():
        return matrix
    apart = ~np.eye(len(matrix), dtype=bool)
    gaps = np.isnan(matrix) & apart
    if len(matrix) > 2 and any(np.array_equal(half, np.triu(apart)) for half in (gaps, gaps.T)):
        reading.note("Mirrored a matrix that has only one of its triangles.")
        return np.where(gaps, matrix.T, matrix)
    empty = (gaps & gaps.T).sum(axis=1) == len(matrix) - 1
    if not empty.any() or empty.all():
        return matrix
    nodes = [names[node] if names else node for node in np.flatnonzero(empty).tolist()]
    which = f"node {nodes[0]} has" if len(nodes) == 1 else f"nodes {some(nodes)} have"
    reading.warn(f"{where}: {which} no values, and so no edges.")
    present = matrix[~empty][:, ~empty]
    if reading.threshold is None and not np.isnan(present[apart[~empty][:, ~empty]]).any():
        # The zeros must not hide that the other nodes have a weight for every pair.
        from_dense(present, where, replace(reading, totals=Counter()))
    # A threshold below 0 would make edges of zeros.
    none = min(reading.threshold or 0, 0) * 2
    return np.where(gaps & (empty | empty[:, None]), matrix.dtype.type(none), matrix)


def from_dense(matrix: Array, where: str, reading: Reading) -> Draft:
    matrix = filled_in(matrix, where, reading)
    # Rounding must not make a correlation matrix directed where an entry lies at the threshold.
    rounded = matrix.dtype.kind == "f" and not reading.directed
    if rounded and np.allclose(matrix, matrix.T, 1e-6, 0, equal_nan=True):
        matrix = np.maximum(matrix, matrix.T)
    zeros_count = reading.threshold is not None and reading.threshold < 0
    check_limit("edges", matrix.size if zeros_count else int(np.count_nonzero(matrix)), where)
    edges = np.argwhere(np.ones(matrix.shape, bool) if zeros_count else matrix)
    # Floats keep their precision, so that a float32 0.3 does not exceed a threshold of 0.3.
    weights = matrix[edges[:, 0], edges[:, 1]]
    weights = weights if weights.dtype.kind == "f" else weights.astype(float)
    return from_entries(len(matrix), edges, weights, where, reading)


def from_sparse(matrix: Any, where: str, reading: Reading) -> Draft:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise _not_square(where, matrix)
    check_limit("nodes in one graph", size := int(matrix.shape[0]), where)
    if reading.threshold is not None and reading.threshold < 0:  # Then its zeros are edges.
        check_limit("edges", size * size, where)
        return from_dense(matrix.toarray(), where, reading)
    entries = matrix.tocoo(copy=True)
    entries.sum_duplicates()
    edges = np.column_stack([entries.row, entries.col]).astype(np.int64)
    return from_entries(size, edges, entries.data * 1.0, where, reading)


def check_compressed(matrix: Any) -> None:
    """Raises ValueError for a CSR or CSC matrix from a file that SciPy would read out of bounds."""
    matrix.check_format(full_check=True)
    # SciPy skips this if the last row or column claims no entries.
    if (np.diff(matrix.indptr) < 0).any():
        raise ValueError(f"its {'rows' if matrix.format == 'csr' else 'columns'} are out of order")


def triangle_size(count: int) -> int | None:
    """The number of nodes that has so many pairs."""
    size = (1 + math.isqrt(1 + 8 * count)) // 2
    return size if count and size * (size - 1) // 2 == count else None


def triangles_hint(count: int) -> str:
    if count <= 3 or not triangle_size(count):
        return ""
    return (
        f" If each row is a triangle of a matrix, give {option('format', TRIANGLES)} and "
        f"{option('order')}."
    )


def from_triangles(rows: Array, places: Sequence[str], reading: Reading) -> list[Draft]:
    """A graph for each row, whose values are in the order that the user names."""
    count = rows.shape[1]
    if (apart := triangle_size(count)) is None:
        raise GraphCertError(
            f"{places[0]} has {count:,} values, and a triangle of n nodes has n(n-1)/2. Remove the "
            "other columns, or head them id and label."
        )
    if reading.order is None:
        raise GraphCertError(
            f"{places[0]} does not show the order of its pairs. Give {option('order', 'upper')} "
            f"for np.triu_indices and squareform, or {option('order', 'lower')} for "
            "np.tril_indices, nilearn and MATLAB's triu. Add +diagonal if the rows include it."
        )
    reading.used.add("order")
    half, _, diagonal = reading.order.partition("+")
    indices = np.triu_indices if half == "upper" else np.tril_indices
    size, pairs = apart - 1, indices(apart - 1)
    if not diagonal:
        loops = rows[:, pairs[0] == pairs[1]]
        if (
            apart > 3
            and (loops == loops[:1, :1]).all()
            and loops.any()
            and (rows > np.floor(rows + 0.0)).any()
        ):
            named = option("order", f"{half}+diagonal")
            reading.warn(f"The triangles seem to include a diagonal. If so, give {named}.")
        size, pairs = apart, indices(apart, 1 if half == "upper" else -1)
    drafts = []
    for row, place in zip(rows, places, strict=True):
        matrix = np.zeros((size, size), rows.dtype)
        matrix[pairs] = matrix.T[pairs] = row
        drafts.append(from_dense(matrix, place, reading))
        drafts[-1].directed = False
    return drafts


def from_array(array: Array, where: str, reading: Reading, *, last: bool = False) -> list[Draft]:
    """A matrix, or a stack along its first or its last axis. `last` is the usual one."""
    if reading.format == TRIANGLES and holds_graphs(array, reading):
        check_limit("graphs", len(rows := np.atleast_2d(array)), where)
        return from_triangles(rows, [f"{where}, row {i}" for i in range(len(rows))], reading)
    if not is_square(array):
        raise _not_square(where, array)
    if array.ndim == 2:
        return [from_dense(array, where, reading)]
    if len(set(array.shape)) > 1:
        last = array.shape[1] != array.shape[2]
    else:
        last = _is_stacked_last(array, last, where, reading)
    if last:
        reading.note("Took the last axis of the stack for the graphs.")
        array = np.moveaxis(array, 2, 0)
    check_limit("graphs", len(array), where)
    return [from_dense(m, f"{where}, matrix {i}", reading) for i, m in enumerate(array)]


def _is_stacked_last(cube: Array, usual: bool, where: str, reading: Reading) -> bool:
    """Symmetry tells the axis of undirected graphs. One arc can break it, so theirs is fixed."""
    along = [np.allclose(cube, cube.swapaxes(1, other), equal_nan=True) for other in (2, 0)]
    if not reading.directed and any(along):
        return usual if all(along) else along[True]
    if reading.directed and (along[usual] or not any(along)):
        return usual
    raise GraphCertError(
        f"{where} has as many matrices as nodes, so either axis may be that of the graphs. "
        f"Directed ones must lie along the {'last' if usual else 'first'}, and need "
        f"{option('directed', True)}. Undirected ones must be symmetric."
    )


def holds_graphs(array: Array, reading: Reading) -> bool:
    if reading.format != TRIANGLES:
        return is_square(array)
    return array.ndim in (1, 2) and array.size > 0 and array.dtype.kind in "biuf"


def is_square(array: Array) -> bool:
    shape = array.shape
    square = array.ndim in (2, 3) and (shape[0] == shape[1] or shape[1:] == (shape[-1],) * 2)
    return square and array.dtype.kind in "biuf"


def plain_labels(array: Array) -> list[Any]:
    """Whole floats as integers, NaN as no label, and text without outer spaces."""

    def plain(y: Any) -> Any:
        if isinstance(y, float):
            return None if math.isnan(y) else int(y) if y.is_integer() else y
        y = y.decode(errors="replace") if isinstance(y, bytes) else y
        return y.strip() or None if isinstance(y, str) else y

    try:
        return [plain(y) for y in array.ravel().tolist()]
    except (ValueError, SystemError) as error:
        raise GraphCertError(f"The array of labels is damaged ({error}). Save it again.") from None


def _not_square(where: str, array: Any) -> GraphCertError:
    return GraphCertError(
        f"{where} holds {array.dtype} of shape {array.shape}. Give a square matrix of numbers, or "
        "a stack of shape (graphs, n, n). For an array of edges, use Graph(n, edges), or name it "
        "edges in a .npz file."
        f"{triangles_hint(array.shape[-1]) if array.ndim in (1, 2) else ''}"
    )


MATRIX_NAMES = (
    *("a", "adj", "adjs", "adjacency", "adjacencies", "adjmatrix", "adjacencymatrix"),
    *("network", "net", "matrices", "connectomes"),
)


def matrix_names(arrays: dict[str, Any], where: str, reading: Reading) -> list[str]:
    if "matrix" in reading.columns:
        reading.used.add("matrix")
        if (name := str(reading.columns["matrix"])) not in arrays:
            raise GraphCertError(f"{where} has no array {name!r}. {choices(name, arrays)}")
        return [name]
    square = [k for k, a in arrays.items() if holds_graphs(a, reading)]
    square = [name for name in square if folded(name) not in LABEL_NAMES]
    stacks = [name for name in square if arrays[name].ndim == 3]
    named = [name for name in stacks or square if folded(name) in MATRIX_NAMES]
    # Beside b and c, `a` is just the first graph.
    found = named if named and (stacks or "b" not in map(folded, square)) else stacks or square
    if not found or (stacks and len(found) > 1):
        raise unclear(arrays, where)
    return found


def unclear(arrays: dict[str, Any], where: str) -> GraphCertError:
    shapes = some(f"{name} {array.shape}" for name, array in arrays.items())
    return GraphCertError(
        f"{where} must hold one stack, or square matrices; it has {shapes or 'nothing'}. "
        f"Choose with {option('columns', {'matrix': 'NAME'})}."
    )


def give_classes(
    drafts: list[Draft], arrays: dict[str, Any], where: str, reading: Reading, *usual: str
) -> None:
    """From the arrays that are left. `usual` are further names that the classes may have."""
    label = next((name for name in arrays if folded(name) in (*LABEL_NAMES, *usual)), None)
    if reading.labels is None and reading.label_column is not None:
        reading.used.add("label_column")
        if (label := str(reading.label_column)) not in arrays:
            raise GraphCertError(f"{where} has no array {label!r}. {choices(label, arrays)}")
    if reading.labels is None and label is not None:
        values = arrays.pop(label)
        if hasattr(values, "tocoo") or values.size != len(drafts):
            raise GraphCertError(
                f"{where} has {values.size} values in {label!r} for {len(drafts)} graphs. "
                f"Give a label per graph there, or with {option('labels')}."
            )
        for draft, y in zip(drafts, plain_labels(values), strict=True):
            draft.y = y
    if arrays:
        reading.note(f"Ignored the arrays {some(arrays)}.")
