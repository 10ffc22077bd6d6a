"""One graph with features and classes in a .npz file, as gnn-benchmark and graph2gauss save it."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError, choices
from graphcert._graphs.sparse import as_csr, is_sparse
from graphcert._readers.drafts import Draft
from graphcert._readers.limits import check_limit
from graphcert._readers.matrices.arrays import from_sparse, plain_labels
from graphcert._readers.node_classes import numbered_classes, written_classes
from graphcert._readers.reading import Reading
from graphcert._readers.tables.values import identifiers
from graphcert._types import Array, Label
from graphcert._wording import option, some

# None stands for a pickled array, which was not loaded.
Arrays = dict[str, Array | None]

_PARTS = ("data", "indices", "indptr", "shape")
# How the names of a sparse matrix's parts start, for the name that it would have if it were dense.
_PREFIXES = {
    "adj_matrix": ("adj_matrix.", "adj_"),
    "attr_matrix": ("attr_matrix.", "attr_"),
    "labels": ("labels.", "labels_"),
}


def is_attributed(names: Iterable[str]) -> bool:
    return not {f"{prefix}indptr" for prefix in _PREFIXES["adj_matrix"]}.isdisjoint(names)


def read_attributed(arrays: Arrays, where: str, reading: Reading) -> Draft:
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
