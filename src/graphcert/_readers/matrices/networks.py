"""One graph among the named arrays of a .npz or .mat file, with the data of its nodes."""

from typing import Any

import numpy as np

from graphcert._errors import GraphCertError, choices
from graphcert._graphs.nodes import as_csr, dense, is_sparse
from graphcert._readers.drafts import Draft, from_ends, strong_edges
from graphcert._readers.limits import check_limit
from graphcert._readers.matrices.array_names import (
    SPLIT_ROLES,
    Arrays,
    holds_edges,
    several,
    split_named,
    with_role,
)
from graphcert._readers.matrices.arrays import (
    from_array,
    from_sparse,
    give_classes,
    plain_labels,
)
from graphcert._readers.node_classes import numbered_classes, written_classes
from graphcert._readers.reading import Reading
from graphcert._readers.splits import SPLITS
from graphcert._readers.tables.table import folded
from graphcert._readers.tables.values import identifiers
from graphcert._types import Array, Label
from graphcert._wording import option, some


def read_network(
    arrays: Arrays, name: str, where: str, reading: Reading, *, from_one: bool = False
) -> Draft:
    """`from_one`: the numbers of its nodes may start at 1, as MATLAB's do."""
    edges, source = arrays.pop(name), _Source(arrays, where, reading, from_one)
    features = source.take_features()
    classes = source.take_classes()
    if holds_edges(name, edges):
        draft = source.from_edges(edges, name, features, classes)
    elif is_sparse(edges):
        draft = from_sparse(edges, where, reading)
    else:
        (draft,) = from_array(edges, f"{where}, array {name}", reading)
    count = draft.num_nodes
    if features is not None:
        what = f"{where}: {features[0]}"
        draft.node_features = checked_features(_with_rows(features[1], count, what), what)
    if classes is not None:
        what = f"{where}: {classes[0]}"
        draft.node_y = _classes(_with_rows(classes[1], count, what), what, reading)
    if not draft.from_edge_list:
        draft.node_ids = source.ids = source.ids or source.take_ids(count)
        draft.node_splits = source.take_splits(count)
    arrays.pop("type", None)  # The name of the class that saved the file.
    if pickled := [key for key, array in arrays.items() if array is None]:
        reading.note(f"Did not open the pickled arrays {some(pickled)}.")
    rest = {key: array for key, array in arrays.items() if array is not None}
    if fitting := [key for key, array in rest.items() if _is_on_nodes(array, count)]:
        reading.note(f"{option('node_y', fitting[0])} takes an array for the nodes' classes.")
    single = {key: array for key, array in rest.items() if np.prod(array.shape) == 1}
    give_classes([draft], single, where, reading)
    if ignored := [key for key, array in rest.items() if np.prod(array.shape) != 1]:
        reading.note(f"Ignored the arrays {some(ignored)}.")
    return draft


def _is_on_nodes(array: Any, count: int) -> bool:
    return array.shape in ((count,), (count, 1), (1, count))


def features_among(arrays: Arrays, where: str, reading: Reading) -> tuple[Any, list[Label] | None]:
    """From a file that holds features alone; with the ids of their nodes, if it has any."""
    source = _Source(arrays, where, reading, from_one=False)
    tables = [name for name, array in arrays.items() if array is not None and array.ndim == 2]
    tables = [name for name in tables if name not in with_role(arrays, "ids")]
    if not (found := source.take("features")) and len(tables) != 1:
        raise GraphCertError(
            f"{where} must hold one matrix of features; it has {some(tables) or 'none'}. Name it x."
        )
    values = found[1] if found else arrays.pop(tables[0])
    ids = source.take_ids(values.shape[0] if values.ndim else 0)
    if arrays:
        reading.note(f"Ignored the arrays {some(arrays)} of {where}.")
    return values, ids


def checked_features(values: Any, what: str) -> Any:
    if values.ndim not in (1, 2) or values.dtype.kind not in "biuf" or 0 in values.shape:
        raise GraphCertError(
            f"{what} holds {values.dtype} of shape {values.shape}. Give features as numbers, with "
            "a row for each node."
        )
    check_limit("nodes in one graph", values.shape[0], what)
    return values.tocsr() if is_sparse(values) else values


class _Source:
    """Takes the arrays away, so that those which are left can be named."""

    def __init__(self, arrays: Arrays, where: str, reading: Reading, from_one: bool) -> None:
        self.arrays, self.where, self.reading, self.from_one = arrays, where, reading, from_one
        self.ids: list[Label] | None = None

    def take(self, role: str) -> tuple[str, Any] | None:
        names = with_role(self.arrays, role)
        if role == "classes":  # A single one is the graph's.
            names = [
                k for k in names if self.arrays[k] is None or np.prod(self.arrays[k].shape) > 1
            ]
        if len(names) > 1:
            if role == "classes":
                raise several(self.where, role, names, option("node_y"))
            raise GraphCertError(f"{self.where} has {some(names)} for one thing. Keep one.")
        if not names:
            return None
        if (values := self.arrays.pop(names[0])) is None:
            self.reading.warn(
                f"{self.where}: {names[0]} is pickled, which could run code, so the nodes have no "
                f"{role} from it. If it holds any, save it as an array of numbers."
            )
            return None
        return names[0], values

    def take_features(self) -> tuple[str, Any] | None:
        reading, name = self.reading, self.reading.features_name
        if name and self.arrays.get(name) is not None:
            reading.used.add("features")
            return name, self.arrays.pop(name)
        return self.take("features") if reading.features is None else None

    def take_classes(self) -> tuple[str, Any] | None:
        reading, arrays = self.reading, self.arrays
        if reading.node_y is None or reading.nodes is not None:
            return self.take("classes")
        fitting = [name for name, array in arrays.items() if array is not None and array.ndim]
        fitting = [name for name in fitting if name not in with_role(arrays, "ids", *SPLIT_ROLES)]
        for spell in (str, folded):
            for name in (name for name in fitting if spell(name) == spell(reading.node_y)):
                reading.used.add("node_y")
                return name, arrays.pop(name)
        raise GraphCertError(
            f"{self.where} has no array {reading.node_y!r} with a value for each node, for "
            f"{option('node_y')}. {choices(reading.node_y, fitting)}"
        )

    def take_ids(self, count: int) -> list[Label] | None:
        names = [k for k in with_role(self.arrays, "ids") if self.arrays[k] is not None]
        names = [name for name in names if _is_on_nodes(self.arrays[name], count)]
        if not names:
            return None
        ids = [str(node).strip() for node in plain_labels(dense(self.arrays.pop(names[0])))]
        if len(set(ids)) == count:
            return identifiers(ids)
        self.reading.note(
            f"Ignored {names[0]}, since some repeat. The nodes go by their positions."
        )
        return None

    def from_edges(self, edges: Array, name: str, *data: tuple[str, Any] | None) -> Draft:
        """PyG's `edge_index` lists both directions, so it is read like a matrix."""
        where, reading, as_pyg = self.where, self.reading, "index" in folded(name)
        if edges.shape == (2, 2) and not as_pyg and edges[0, 1] != edges[1, 0]:
            raise GraphCertError(
                f"{where}: the two edges in {name} may be its rows or its columns. Save them as "
                f"the columns of edge_index, and give {option('directed', False)} if need be."
            )
        edges = edges.T if edges.shape[1] != 2 or (as_pyg and len(edges) == 2) else edges
        check_limit("edges", len(edges), where)
        edges, count = self._numbers(edges, name), self._count(*data)
        if count is None:
            draft = from_ends(edges)
        else:
            check_limit("nodes in one graph", count, where)
            self.ids = self.take_ids(count)
            draft = Draft(count, self._positions([edges], count, name, as_pyg)[0])
        weights, features = (
            self._on_edges("weights", len(edges)),
            self._on_edges("edge features", len(edges)),
        )
        weights = None if weights is None else weights.reshape(len(edges), -1)[:, 0] * 1.0
        kept = strong_edges(weights, len(edges), where, reading)
        draft.edges, draft.from_matrix = draft.edges[kept], as_pyg
        draft.edge_features = None if features is None else features[kept]
        return draft

    def _count(self, *data: tuple[str, Any] | None) -> int | None:
        if (found := self.take("count")) is not None and np.prod(found[1].shape) == 1:
            return int(self._numbers(dense(found[1]), found[0]).item())
        ids = [self.arrays[name] for name in with_role(self.arrays, "ids")]
        masks = [
            self.arrays[k] for k in with_role(self.arrays, *SPLIT_ROLES) if "mask" in folded(k)
        ]
        for array in (*(each[1] for each in data if each), *ids, *masks):
            if array is not None and array.ndim:
                rows = array.shape[0] > 1 and not any(array is mask for mask in masks)
                return int(array.shape[0] if rows else max(array.shape))
        return None

    def _on_edges(self, role: str, count: int) -> Any:
        if (found := self.take(role)) is None or not count:
            return None
        what = f"{self.where}: {found[0]}"
        return dense(checked_features(_with_rows(found[1], count, what, "edges"), what))

    def _numbers(self, array: Array, name: str) -> Array:
        sound = array.dtype.kind in "iuf" and ((array >= 0) & (array < 2**53)).all()
        if not sound or (array % 1).any():
            raise GraphCertError(f"{self.where}: {name} must hold numbers of nodes. Correct it.")
        return array.astype(np.int64)

    def _positions(self, parts: list[Array], count: int, name: str, from_zero: bool) -> list[Array]:
        """Where the nodes may count from 1, the node 0 or the last one must settle it."""
        place = {} if from_zero else {node: i for i, node in enumerate(self.ids or ())}
        if place and all(place.keys() >= set(np.unique(part).tolist()) for part in parts):
            by_id = [np.vectorize(place.get, [np.int64])(part) for part in parts]
            firsts = range(1 + self.from_one)
            fitting = [f for f in firsts if all(((p >= f) & (p < count + f)).all() for p in parts)]
            if all(
                np.array_equal(p - f, own)
                for f in fitting
                for p, own in zip(parts, by_id, strict=True)
            ):
                return by_id
            raise GraphCertError(
                f"{self.where}: {name} may hold the nodes' ids, or their positions. Save positions "
                "from 0 as edge_index, and splits as masks."
            )
        least = min(part.min(initial=count) for part in parts)
        most = max(part.max(initial=0) for part in parts)
        first = int(self.from_one and not from_zero and least > 0 and most > 0)
        if most - first >= count or (first and most < count):
            cause = f"has the node {most}" if most >= count else "may count from 0 or from 1"
            raise GraphCertError(
                f"{self.where}: {name} {cause}, and the other arrays have {count:,} nodes. Count "
                "them from 0, and save edges as edge_index and splits as masks."
            )
        return [part - first for part in parts]

    def take_splits(self, count: int) -> dict[str, Array]:
        """Several splits give `train`, `train_1` and so on, as those of PyG data do."""
        masks: dict[str, Any] = {}
        listed: dict[str, Any] = {}
        for split in SPLIT_ROLES:
            # Under a bare name, a matrix is more likely to hold edges.
            bare = (
                a for k, a in self.arrays.items() if folded(k) in SPLITS and split_named(k) == split
            )
            if any(a is not None and sum(n > 1 for n in a.shape) > 1 for a in bare):
                continue
            if (found := self.take(split)) is None:
                continue
            name, array = found[0], np.atleast_2d(dense(found[1]))
            flags = array.dtype.kind in "biuf" and np.isin(array, (0, 1)).all()
            if array.ndim == 2 and count in array.shape and flags:
                masks[split] = (array if array.shape[1] == count else array.T) != 0
            elif array.ndim > 2 or array.dtype == bool or "mask" in folded(name):
                raise GraphCertError(
                    f"{self.where}: {name} of shape {array.shape} is no mask over {count:,} nodes. "
                    "Save 0 or 1 for each node."
                )
            else:  # Each split has more nodes than there are splits.
                listed[split] = self._numbers(
                    array if len(array) <= array.shape[1] else array.T, name
                )
        if listed:
            parts = self._positions(list(listed.values()), count, "a split", from_zero=False)
            masks |= dict(zip(listed, parts, strict=True))
        each = (
            (split, i, nodes)
            for split in SPLIT_ROLES
            for i, nodes in enumerate(masks.get(split, ()))
        )
        return {f"{split}_{i}" if i else split: nodes for split, i, nodes in each}


def _with_rows(values: Any, count: int, what: str, items: str = "nodes") -> Any:
    """MATLAB saves a vector as one row."""
    values = values.T if values.shape == (1, count) else values
    if values.shape[:1] != (count,):
        raise GraphCertError(
            f"{what} has the shape {values.shape}, and the graph has {count:,} {items}. Save it "
            "with a row for each."
        )
    return values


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
    flat = dense(values).ravel()
    if flat.dtype.kind in "biuf":
        return numbered_classes(flat, reading)
    return written_classes(plain_labels(flat))
