""".npy and .npz files, also as SciPy saves sparse matrices."""

import io
import math
import warnings
from tokenize import TokenError
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._readers.drafts import Draft
from graphcert._readers.files import File, zip_members
from graphcert._readers.formats import FORMATS, BinaryFormat
from graphcert._readers.limits import check_limit
from graphcert._readers.matrices.arrays import from_array, from_sparse, plain_labels
from graphcert._readers.matrices.attributed import is_attributed, read_attributed
from graphcert._readers.matrices.named import give_classes, matrix_names
from graphcert._types import Array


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
            raise PickledError(
                f"{file.where} holds pickled Python objects, which could run code. Save numeric "
                "arrays, as in np.savez(path, *matrices)."
            )
        if min(shape, default=0) < 0:
            raise ValueError("its shape is negative")
        flat = np.frombuffer(content, kind, math.prod(shape), stream.tell())
        return flat.reshape(shape, order="F" if by_column else "C")
    except (ValueError, TypeError, SyntaxError, OverflowError, TokenError) as error:
        raise GraphCertError(f"{file.where} is not a whole .npy file ({error}).") from None


def read_npy(file: File) -> list[Draft]:
    return from_array(read_array(file), file.where, file.reading)


def read_npz(file: File) -> list[Draft]:
    reading, where = file.reading, file.where
    members = zip_members(io.BytesIO(file.content()), where, reading)
    members = [member for member in members if member.path.name]
    if is_attributed(member.stem for member in members):
        return [read_attributed({m.stem: _unless_pickled(m) for m in members}, where, reading)]
    arrays = {member.stem: read_array(member) for member in members}
    if {"format", "shape", "data"} <= arrays.keys():
        return [from_sparse(_saved_by_scipy(arrays, where), where, reading)]
    drafts = []
    for name in (chosen := matrix_names(arrays, where, reading)):
        for draft in from_array(arrays.pop(name), f"{where}, array {name}", reading):
            draft.name = name if len(chosen) > 1 else None
            drafts.append(draft)
    give_classes(drafts, arrays, where, reading)
    return drafts


def _unless_pickled(file: File) -> Array | None:
    try:
        return read_array(file)
    except PickledError:
        return None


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


FORMATS.add("npy", BinaryFormat(read_npy, (".npy",), rank=90))
FORMATS.add("npz", BinaryFormat(read_npz, (".npz",), zipped=True, rank=100))
