""".npy and .npz files, also as SciPy saves sparse matrices.

A .npz file may hold one graph with features and classes, as gnn-benchmark and graph2gauss save it.
"""

import io
import math
import warnings
from collections.abc import Iterable
from tokenize import TokenError
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError, choices
from graphcert._graphs.nodes import as_csr, is_sparse
from graphcert._readers.drafts import Draft
from graphcert._readers.files import File, zip_members
from graphcert._readers.formats import FORMATS, BinaryFormat
from graphcert._readers.limits import check_limit
from graphcert._readers.matrices.arrays import (
    from_array,
    from_sparse,
    give_classes,
    matrix_names,
    plain_labels,
)
from graphcert._readers.node_classes import numbered_classes, written_classes
from graphcert._readers.reading import Reading
from graphcert._readers.tables.values import identifiers
from graphcert._types import Array, Label
from graphcert._wording import option, some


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
    if _is_attributed(member.stem for member in members):
        return [_read_attributed({m.stem: _unless_pickled(m) for m in members}, where, reading)]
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


# None stands for a pickled array, which was not loaded.
Arrays = dict[str, Array | None]

_PARTS = ("data", "indices", "indptr", "shape")
# How the names of a sparse matrix's parts start, for the name that it would have if it were dense.
_PREFIXES = {
    "adj_matrix": ("adj_matrix.", "adj_"),
    "attr_matrix": ("attr_matrix.", "attr_"),
    "labels": ("labels.", "labels_"),
}


def _is_attributed(names: Iterable[str]) -> bool:
    return not {f"{prefix}indptr" for prefix in _PREFIXES["adj_matrix"]}.isdisjoint(names)


def _read_attributed(arrays: Arrays, where: str, reading: Reading) -> Draft:
    draft = from_sparse(_take(arrays, "adj_matrix", where), where, reading)
    name = "labels"
    if reading.node_y is not None and reading.nodes is None:
        name = _chosen(arrays, draft.num_nodes, where, reading)
    features, classes = _take(arrays, "attr_matrix", where), _take(arrays, name, where)
    for key, values, what in (("attr_matrix", features, "features"), (name, classes, "classes")):
        if values is not None and values.shape[:1] != (draft.num_nodes,):
            raise GraphCertError(
                f"{where}: {key} has the shape {values.shape}, and the graph has "
                f"{draft.num_nodes:,} nodes. Save it with a row for each."
            )
        if values is None and key in arrays:
            del arrays[key]
            reading.warn(
                f"{where}: {key} is pickled, which could run code, so the nodes have no {what} "
                "from it. If it holds any, save it as an array of numbers."
            )
    draft.node_features = features
    draft.node_y = None if classes is None else _classes(classes, f"{where}: {name}", reading)
    draft.node_ids = _ids(arrays, draft.num_nodes, reading)
    arrays.pop("type", None)  # The name of the class that saved the file.
    if ignored := [key for key, array in arrays.items() if array is not None]:
        reading.note(f"Ignored the arrays {some(ignored)}.")
    if pickled := [key for key, array in arrays.items() if array is None]:
        reading.note(f"Did not open the pickled arrays {some(pickled)}.")
    return draft


def _chosen(arrays: Arrays, count: int, where: str, reading: Reading) -> str:
    name = str(reading.node_y)
    fitting = [key for key, a in arrays.items() if a is not None and a.shape == (count,)]
    fitting = [key for key in fitting if not key.endswith(_PARTS)]
    if name != "labels" and name not in fitting:
        raise GraphCertError(
            f"{where} has no array {name!r} with a value for each node, for {option('node_y')}. "
            f"{choices(name, fitting)}"
        )
    reading.used.add("node_y")
    return name


def _take(arrays: Arrays, name: str, where: str) -> Any:
    """Remove a matrix, sparse or dense. None if it is absent or pickled."""
    for prefix in _PREFIXES.get(name, ()):
        if any(prefix + part in arrays for part in _PARTS):
            return _csr({prefix + part: arrays.pop(prefix + part, None) for part in _PARTS}, where)
    return None if arrays.get(name) is None else arrays.pop(name)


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


def _classes(values: Any, what: str, reading: Reading) -> Array:
    if values.ndim == 2 and values.shape[1] > 1 and values.dtype.kind in "biuf":
        rows = as_csr(values if is_sparse(values) else values.astype(np.float32))
        counts = np.diff(rows.indptr)
        if counts.max(initial=0) <= 1 and (rows.data == 1).all():
            classes = np.full(len(counts), np.nan)
            classes[counts == 1] = rows.indices
            return classes
    if values.shape[1:] not in ((), (1,)):
        raise GraphCertError(
            f"{what} has several labels for a node, and a node has one class. Save one column, "
            "or one-hot rows."
        )
    flat = (values.toarray() if is_sparse(values) else values).ravel()
    if flat.dtype.kind in "biuf":
        return numbered_classes(flat, reading)
    return written_classes(plain_labels(flat))


def _ids(arrays: Arrays, count: int, reading: Reading) -> list[Label] | None:
    names = arrays.get("node_names")
    if names is None or names.shape != (count,):
        return None
    del arrays["node_names"]
    ids = [str(name).strip() for name in plain_labels(names)]
    if len(set(ids)) == count:
        return identifiers(ids)
    reading.note("Ignored node_names, since some repeat. The nodes go by their positions.")
    return None
