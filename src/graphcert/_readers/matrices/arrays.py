"""Graphs from dense and sparse matrices, alone or in stacks."""

import math
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._readers.drafts import Draft
from graphcert._readers.limits import check_limit
from graphcert._readers.reading import Reading
from graphcert._types import Array
from graphcert._wording import option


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


def from_dense(matrix: Array, where: str, reading: Reading) -> Draft:
    # Rounding must not make a correlation matrix directed where an entry lies at the threshold.
    if matrix.dtype.kind == "f" and np.allclose(matrix, matrix.T, 1e-6, 0, equal_nan=True):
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
    entries = matrix.tocoo(copy=True)
    entries.sum_duplicates()
    edges = np.column_stack([entries.row, entries.col]).astype(np.int64)
    return from_entries(int(matrix.shape[0]), edges, entries.data * 1.0, where, reading)


def from_array(array: Array, where: str, reading: Reading) -> list[Draft]:
    """A matrix, or a stack with the graphs along its first or its last axis."""
    if not is_square(array):
        raise _not_square(where, array)
    if array.ndim == 2:
        return [from_dense(array, where, reading)]

    def mirrored(first: int, second: int) -> bool:
        return np.allclose(array, array.swapaxes(first, second), equal_nan=True)

    if array.shape[1] != array.shape[2] or (
        array.shape[0] == array.shape[1] and not mirrored(1, 2) and mirrored(0, 1)
    ):
        reading.note("Took the last axis of the stack for the graphs.")
        array = np.moveaxis(array, 2, 0)
    check_limit("graphs", len(array), where)
    return [from_dense(m, f"{where}, matrix {i}", reading) for i, m in enumerate(array)]


def is_square(array: Array) -> bool:
    shape = array.shape
    square = array.ndim in (2, 3) and (shape[0] == shape[1] or shape[1:] == (shape[-1],) * 2)
    return square and array.dtype.kind in "biuf"


def plain_labels(array: Array) -> list[Any]:
    """Whole floats as integers, NaN as no label, and bytes as text."""

    def plain(y: Any) -> Any:
        if isinstance(y, float):
            return None if math.isnan(y) else int(y) if y.is_integer() else y
        return y.decode(errors="replace") if isinstance(y, bytes) else y

    try:
        return [plain(y) for y in array.ravel().tolist()]
    except (ValueError, SystemError) as error:
        raise GraphCertError(f"The array of labels is damaged ({error}). Save it again.") from None


def _not_square(where: str, array: Any) -> GraphCertError:
    return GraphCertError(
        f"{where} holds {array.dtype} of shape {array.shape}. Give a square matrix of numbers, or "
        "a stack of shape (graphs, n, n). Graph(n, edges) takes an array of edges."
    )
