"""Adjacency matrices in memory and in .npy and .npz files, alone or in stacks."""

import io
import math
import warnings
from tokenize import TokenError
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError, choices
from graphcert._readers.drafts import Draft
from graphcert._readers.files import File, zip_members
from graphcert._readers.labelling import LABEL_NAMES
from graphcert._readers.limits import check_limit
from graphcert._readers.reading import Reading, option, some
from graphcert._readers.tables import folded
from graphcert._types import Array

_MATRIX_NAMES = ("a", "adj", "adjs", "adjacency", "adjacencies", "matrices", "connectomes")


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
    if not _is_square(array):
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


def _is_square(array: Array) -> bool:
    shape = array.shape
    square = array.ndim in (2, 3) and (shape[0] == shape[1] or shape[1:] == (shape[-1],) * 2)
    return square and array.dtype.kind in "biuf"


def _not_square(where: str, array: Any) -> GraphCertError:
    return GraphCertError(
        f"{where} holds {array.dtype} of shape {array.shape}. Give a square matrix of numbers, or "
        "a stack of shape (graphs, n, n). Graph(n, edges) takes an array of edges."
    )


def read_array(file: File) -> Array:
    """A .npy file. Nothing is allocated on the word of its header, and no pickle is loaded."""
    content = file.content()
    stream, npy = io.BytesIO(content), np.lib.format
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            old = npy.read_magic(stream) == (1, 0)
            header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
            shape, by_column, kind = header(stream)
        if kind.hasobject:
            raise GraphCertError(
                f"{file.where} holds pickled Python objects, which could run code. Save numeric "
                "arrays, as in np.savez(path, *matrices)."
            )
        if min(shape, default=0) < 0:
            raise ValueError("its shape is negative")
        flat = np.frombuffer(content, kind, math.prod(shape), stream.tell())
        return flat.reshape(shape, order="F" if by_column else "C")
    except (ValueError, TypeError, SyntaxError, OverflowError, TokenError) as error:
        raise GraphCertError(f"{file.where} is not a whole .npy file ({error}).") from None


def read_npz(file: File) -> list[Draft]:
    reading, where = file.reading, file.where
    members = zip_members(io.BytesIO(file.content()), where, reading)
    arrays = {member.stem: read_array(member) for member in members if member.path.name}
    if {"format", "shape", "data"} <= arrays.keys():
        return [from_sparse(_saved_by_scipy(arrays, where), where, reading)]
    chosen = _matrix_names(arrays, where, reading)
    drafts = []
    for name in chosen:
        for draft in from_array(arrays.pop(name), f"{where}, array {name}", reading):
            draft.name = name if len(chosen) > 1 else None
            drafts.append(draft)
    label = next((name for name in arrays if folded(name) in LABEL_NAMES), None)
    if reading.labels is None and reading.label_column is not None:
        reading.used.add("label_column")
        if (label := str(reading.label_column)) not in arrays:
            raise GraphCertError(f"{where} has no array {label!r}. {choices(label, arrays)}")
    if reading.labels is None and label is not None:
        if arrays[label].size != len(drafts):
            raise GraphCertError(
                f"{where} has {arrays[label].size} values in {label!r} for {len(drafts)} graphs. "
                f"Give a label per graph there, or with {option('labels')}."
            )
        for draft, y in zip(drafts, plain_labels(arrays.pop(label)), strict=True):
            draft.y = y
    if arrays:
        reading.note(f"Ignored the arrays {some(arrays)}.")
    return drafts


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


def _matrix_names(arrays: dict[str, Array], where: str, reading: Reading) -> list[str]:
    if "matrix" in reading.columns:
        reading.used.add("matrix")
        if (name := str(reading.columns["matrix"])) not in arrays:
            raise GraphCertError(f"{where} has no array {name!r}. {choices(name, arrays)}")
        return [name]
    square = [k for k, a in arrays.items() if _is_square(a) and folded(k) not in LABEL_NAMES]
    stacks = [name for name in square if arrays[name].ndim == 3]
    named = [name for name in stacks or square if folded(name) in _MATRIX_NAMES]
    # Beside b and c, `a` is just the first graph.
    found = named if named and (stacks or "b" not in map(folded, square)) else stacks or square
    if not found or (stacks and len(found) > 1):
        shapes = some(f"{name} {array.shape}" for name, array in arrays.items())
        raise GraphCertError(
            f"{where} must hold one stack, or square matrices; it has {shapes or 'nothing'}. "
            f"Choose with {option('columns', {'matrix': 'NAME'})}."
        )
    return found


def _saved_by_scipy(arrays: dict[str, Array], where: str) -> Any:
    from scipy import sparse

    try:
        kind, shape, data = plain_labels(arrays["format"])[0], arrays["shape"], arrays["data"]
        check_limit("nodes in one graph", int(shape.max()), where)
        if kind == "coo":
            ends = arrays["coords"] if "coords" in arrays else (arrays["row"], arrays["col"])
            return sparse.coo_array((data, tuple(ends)), shape=tuple(shape))
        make = {"csr": sparse.csr_array, "csc": sparse.csc_array}[kind]
        matrix = make((data, arrays["indices"], arrays["indptr"]), shape=tuple(shape))
        matrix.check_format(full_check=True)
    except (KeyError, ValueError, TypeError, IndexError) as error:
        raise GraphCertError(
            f"{where} is not a sound CSR, CSC or COO matrix ({error}). Save it again as CSR."
        ) from None
    return matrix
