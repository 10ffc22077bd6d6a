""".npy and .npz files, also as SciPy saves sparse matrices."""

import io
import math
import warnings
from tokenize import TokenError
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError, choices
from graphcert._readers.drafts import Draft
from graphcert._readers.files import File, zip_members
from graphcert._readers.formats import FORMATS, BinaryFormat
from graphcert._readers.limits import check_limit
from graphcert._readers.matrices.arrays import from_array, from_sparse, is_square, plain_labels
from graphcert._readers.matrices.attributed import is_attributed, read_attributed
from graphcert._readers.reading import Reading
from graphcert._readers.tables.labelling import LABEL_NAMES
from graphcert._readers.tables.table import folded
from graphcert._types import Array
from graphcert._wording import option, some

_MATRIX_NAMES = ("a", "adj", "adjs", "adjacency", "adjacencies", "matrices", "connectomes")


class PickledError(GraphCertError):
    """An array of Python objects."""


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


def _unless_pickled(file: File) -> Array | None:
    try:
        return read_array(file)
    except PickledError:
        return None


def _matrix_names(arrays: dict[str, Array], where: str, reading: Reading) -> list[str]:
    if "matrix" in reading.columns:
        reading.used.add("matrix")
        if (name := str(reading.columns["matrix"])) not in arrays:
            raise GraphCertError(f"{where} has no array {name!r}. {choices(name, arrays)}")
        return [name]
    square = [k for k, a in arrays.items() if is_square(a) and folded(k) not in LABEL_NAMES]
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


FORMATS.add("npy", BinaryFormat(read_npy, (".npy",), rank=9))
FORMATS.add("npz", BinaryFormat(read_npz, (".npz",), zipped=True, rank=10))
