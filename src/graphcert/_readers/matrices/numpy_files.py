"""NumPy files.

A file may hold one matrix, a stack of matrices, or several matrices with their classes in `y`. It
may also be from SciPy's `save_npz`, or hold [one network as several arrays](#arrays-by-name).
"""

import io
import math
import warnings
from tokenize import TokenError
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.nodes import is_sparse
from graphcert._readers.drafts import Draft
from graphcert._readers.files import File, zip_members
from graphcert._readers.formats import FORMATS, BinaryFormat
from graphcert._readers.limits import check_limit
from graphcert._readers.matrices.array_names import Arrays, edges_name
from graphcert._readers.matrices.arrays import (
    check_compressed,
    from_array,
    from_sparse,
    give_classes,
    matrix_names,
    plain_labels,
)
from graphcert._readers.matrices.networks import read_network
from graphcert._types import Array
from graphcert._wording import some

_PARTS = ("data", "indices", "indptr", "shape")


class PickledError(GraphCertError):
    """An array of Python objects."""


def read_array(file: File) -> Array:
    """A .npy file. Nothing is allocated on the word of its header, and no pickle is loaded."""
    content = file.content()
    stream, npy = io.BytesIO(content), np.lib.format
    try:
        with warnings.catch_warnings(action="ignore"):
            old = npy.read_magic(stream) == (1, 0)
            header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
            shape, by_column, kind = header(stream)
        if kind.hasobject:
            raise _pickled(file.where)
        if min(shape, default=0) < 0:
            raise ValueError("its shape is negative")
        flat = np.frombuffer(content, kind, math.prod(shape), stream.tell())
        return flat.reshape(shape, order="F" if by_column else "C")
    except (ValueError, TypeError, SyntaxError, OverflowError, TokenError) as error:
        raise GraphCertError(f"{file.where} is not a whole .npy file ({error}).") from None


def read_npy(file: File) -> list[Draft]:
    return from_array(read_array(file), file.where, file.reading)


def read_npz(file: File) -> list[Draft]:
    reading, where, arrays = file.reading, file.where, read_arrays(file)
    if (edges := edges_name(arrays, where, reading)) is not None:
        return [read_network(arrays, edges, where, reading)]
    for name in (name for name, array in arrays.items() if array is None):
        raise _pickled(f"{where}/{name}.npy")
    drafts = []
    for name in (chosen := matrix_names(arrays, where, reading)):
        matrix, place = arrays.pop(name), f"{where}, array {name}"
        own = (
            [from_sparse(matrix, where, reading)]
            if is_sparse(matrix)
            else from_array(matrix, place, reading)
        )
        for draft in own:
            draft.name = name if len(chosen) > 1 else None
            drafts.append(draft)
    give_classes(drafts, arrays, where, reading)
    return drafts


def read_arrays(file: File) -> Arrays:
    """With each sparse matrix put together from its parts."""
    members = zip_members(io.BytesIO(file.content()), file.where, file.reading)
    arrays = {member.stem: _unless_pickled(member) for member in members if member.path.name}
    if {"format", "shape", "data"} <= arrays.keys():
        return {"matrix": _saved_by_scipy(arrays, file.where)}
    for prefix in [name.removesuffix("indptr") for name in arrays if name.endswith("indptr")]:
        parts = {prefix + part: arrays.pop(prefix + part, None) for part in _PARTS}
        arrays[prefix.rstrip("._") or "matrix"] = _csr(parts, file.where)
    return arrays


def _pickled(where: str) -> PickledError:
    return PickledError(
        f"{where} holds pickled Python objects, which could run code. Save numeric arrays, as in "
        "np.savez(path, *matrices)."
    )


def _unless_pickled(file: File) -> Array | None:
    try:
        return read_array(file)
    except PickledError:
        return None


def _saved_by_scipy(arrays: Arrays, where: str) -> Any:
    from scipy import sparse

    try:
        kind, shape, data = plain_labels(arrays["format"])[0], arrays["shape"], arrays["data"]
        check_limit("nodes in one graph", int(shape.max()), where)
        if kind == "coo":
            ends = arrays["coords"] if "coords" in arrays else (arrays["row"], arrays["col"])
            return sparse.coo_array((data, tuple(ends)), shape=tuple(shape))
        make = {"csr": sparse.csr_array, "csc": sparse.csc_array}[kind]
        matrix = make((data, arrays["indices"], arrays["indptr"]), shape=tuple(shape))
        check_compressed(matrix)
    except (KeyError, ValueError, TypeError, IndexError, AttributeError) as error:
        raise GraphCertError(
            f"{where} is not a sound CSR, CSC or COO matrix ({error}). Save it again as CSR."
        ) from None
    return matrix


def _csr(parts: dict[str, Any], where: str) -> Any:
    from scipy.sparse import csr_array

    for (name, part), kinds in zip(parts.items(), ("biuf", "iu", "iu", "iu"), strict=True):
        if part is None or part.ndim != 1 or part.dtype.kind not in kinds:
            raise GraphCertError(
                f"{where}: {name} is missing, pickled or of the wrong type. Save the "
                f"{some(_PARTS)} of a CSR matrix as arrays of numbers."
            )
    data, indices, starts, shape = parts.values()
    check_limit("nodes in one graph", int(shape[:1].sum()), where)
    try:
        rows, columns = shape.tolist()
        # SciPy would cut off the entries that no row claims, and it has no float16.
        if starts[-1] != len(data) or (starts[1:] < starts[:-1]).any():
            raise ValueError("its rows do not cover its entries")
        kind = np.float32 if data.dtype == np.float16 else data.dtype.newbyteorder("=")
        matrix = csr_array((data.astype(kind, copy=False), indices, starts), (rows, columns))
        matrix.check_format(full_check=True)
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        raise GraphCertError(
            f"{where}: {some(parts)} are not a sound CSR matrix ({error}). Save them again."
        ) from None
    return matrix


FORMATS.add("npy", BinaryFormat(read_npy, (".npy",), rank=90))
FORMATS.add("npz", BinaryFormat(read_npz, (".npz",), zipped=True, rank=100))
