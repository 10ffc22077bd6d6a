"""The data on a graph's nodes: what rules and models may read."""

import copy
import numbers
from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from graphcert._errors import GraphCertError, choices
from graphcert._graphs.graph_attrs import GraphAttrs
from graphcert._graphs.labels import column, factorize
from graphcert._types import Array, Label
from graphcert._wording import counted

# An array, or a SciPy CSR array with sorted columns and no stored zero.
Features: TypeAlias = Any

_MOST_DENSE_CELLS = 1 << 30
_NO_IDS = np.empty(0, np.int64)


def is_sparse(values: object) -> bool:
    return hasattr(values, "tocsr")


def as_csr(values: Any) -> Features:
    """A read-only copy, the same however the matrix was stored."""
    from scipy.sparse import csr_array

    # SciPy has no half precision.
    rows = csr_array(values, dtype=np.float32 if values.dtype == np.float16 else None, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    for part in (rows.data, rows.indices, rows.indptr):
        part.flags.writeable = False
    return rows


def from_torch(tensor: Any) -> Features:
    from scipy.sparse import coo_array

    entries = tensor.detach().cpu().to_sparse_coo().coalesce()
    return coo_array((entries.values().numpy(), entries.indices().numpy()), shape=entries.shape)


def dense(features: Features) -> Array:
    """For whatever cannot read a sparse matrix."""
    if not is_sparse(features):
        return np.asarray(features)
    rows, columns = features.shape
    if rows * columns > _MOST_DENSE_CELLS:
        raise GraphCertError(
            f"This needs the sparse node features as a dense matrix, and {rows:,} x {columns:,} is "
            "too large. Use fewer columns, or a built-in model of nodes, which keeps them sparse."
        )
    return np.asarray(features.toarray())


def widened(features: Features, width: int) -> Features:
    """Sparse ones, with further columns of zeros."""
    parts = features.data, features.indices, features.indptr
    return type(features)(parts, (features.shape[0], width))


def gaps_in(features: Features) -> int:
    values = features.data if is_sparse(features) else np.asarray(features)
    return int(np.isnan(values).sum()) if values.dtype.kind == "f" else 0


def as_numbers(values: Array) -> Array | None:
    """A node attribute with NaN for its gaps, if all the rest are numbers."""
    if values.dtype.kind in "biuf":
        return values
    kinds = set(map(type, values.flat)) - {type(None)} if values.dtype == object else {str}
    if not all(issubclass(kind, numbers.Real | np.bool_) for kind in kinds):
        return None
    try:
        return values.astype(float)
    except OverflowError:
        return None


def sparse_parts(features: Features) -> list[Array]:
    """All that decides a sparse matrix, in types that do not depend on the platform."""
    indices = (features.shape, features.indptr, features.indices)
    return [*(np.asarray(part, np.int64) for part in indices), features.data]


class Form(NamedTuple):
    """How a PyG `Data` held its features, so that a module gets them back in the same way."""

    flat_x: bool = False
    # The name of the edge features, if they were a vector.
    edge_vector: str | None = None

    def x(self, features: Array) -> Array:
        return features[:, 0] if self.flat_x and features.shape[1] == 1 else features

    def on_edges(self, features: Array) -> tuple[str, Array]:
        if self.edge_vector and features.shape[1] == 1:
            return self.edge_vector, features[:, 0]
        return "edge_attr", features

    @property
    def weighted(self) -> bool:
        return self.edge_vector == "edge_weight"


class _Attributes(dict[str, Array]):
    """A name also answers in another letter case, as headers do, if that is unambiguous."""

    def spelling(self, key: object) -> str | None:
        found = [name for name in self if name.casefold() == str(key).casefold()]
        return found[0] if len(found) == 1 else None

    def __missing__(self, key: str) -> Array:
        if (name := self.spelling(key)) is None:
            raise KeyError(key)
        return self[name]


class Nodes:
    """The data of a graph's nodes, as read-only arrays with a row for each node.

    You get it as `graph.nodes`, as `samples.nodes`, and in the function of `pairs.where`.
    `nodes["id"]`, `nodes["label"]` and `nodes[NAME]` give the ids, the labels and any attribute,
    and an unknown name raises `GraphCertError`. `len(nodes)` counts the nodes.

    Attributes:
        labels: A label for each node, or None.
        features: A NumPy array or a SciPy sparse matrix with a row for each node, or None.
    """

    _form = Form()
    # Whether the ids were given, and so are no mere positions.
    _named = False
    _graph_attrs = GraphAttrs({})
    # Of some nodes of a graph: their ids in it, or none at all where those must not show.
    _ids_in_whole: Array | None = None

    def __init__(
        self,
        count: int,
        ids: Any = None,
        labels: Any = None,
        features: Any = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> None:
        self._count = count
        self._ids = None if ids is None else per_node(ids, count, "node_ids")
        if ids is not None:
            self._named = True
        if self._ids is not None and len(factorize(self._ids)[1]) < count:
            raise GraphCertError("node_ids repeat. Give each node an id of its own.")
        self.labels = None if labels is None else per_node(labels, count, "node_labels")
        self.features: Features | None = None if features is None else _features(features, count)
        self._attrs = _Attributes(
            (str(key), per_node(values, count, f"Node attribute {key!r}"))
            for key, values in (attrs or {}).items()
        )
        for key, given, argument in (("id", ids, "node_ids"), ("label", labels, "node_labels")):
            if key in self._attrs and given is not None:
                raise GraphCertError(f"Both {argument} and node_attrs give {key!r}. Rename one.")

    def __len__(self) -> int:
        return self._count

    @property
    def ids(self) -> Array:
        """The id of each node. Where none were given, these are the positions."""
        if self._ids is None:
            self._ids = frozen(np.arange(self._count))
        return self._ids

    @property
    def attrs(self) -> Mapping[str, Array]:
        """The node attributes by name."""
        return MappingProxyType(self._attrs)

    def keys(self) -> list[str]:
        """List the names that `nodes[NAME]` and pair rules accept.

        Returns:
            `"id"`, `"label"` if the nodes have labels, and the names of the attributes.
        """
        own = ["id"] if self.labels is None else ["id", "label"]
        return list(dict.fromkeys([*own, *self._attrs]))

    def __contains__(self, key: object) -> bool:
        is_own = key == "id" or (key == "label" and self.labels is not None)
        return is_own or key in self._attrs or self._attrs.spelling(key) is not None

    def __getitem__(self, key: str) -> Array:
        if key in self._attrs:
            return self._attrs[key]
        if key == "id":
            return self.ids
        if key == "label" and self.labels is not None:
            return self.labels
        if self._attrs.spelling(key) is not None:
            return self._attrs[key]
        raise GraphCertError(f"The nodes have no attribute {key!r}. {choices(key, self.keys())}")

    def _watched(self) -> "Nodes":
        """The same data, with its own record of whether graph-level attributes get read."""
        if not self._graph_attrs:
            return self
        watched = copy.copy(self)
        watched._graph_attrs = self._graph_attrs.unread()
        return watched

    def _copied(self) -> "Nodes":
        """One that may be changed, since it keeps no codes of the old values."""
        own = copy.copy(self)
        vars(own).pop("_coded", None)
        return own

    def _lasting_ids(self) -> Array | None:
        """Those that the nodes have in their whole graph; None if they are hidden."""
        if self._named or self._ids_in_whole is None:
            return np.arange(self._count) if self._ids is None else self._ids
        return self._ids_in_whole if len(self._ids_in_whole) == self._count else None

    def _taken(self, positions: Array) -> "Nodes":
        """Some of the nodes. Ids that are mere positions would show where the others were."""
        taken = Nodes(len(positions))
        named = self._ids is not None and not np.array_equal(self._ids, np.arange(self._count))
        taken._ids, taken.labels = (
            None if rows is None else frozen(rows[positions])
            for rows in (self._ids if named else None, self.labels)
        )
        if self.features is not None:
            taken.features = _features(self.features[positions], len(positions))
        taken._attrs.update({key: frozen(rows[positions]) for key, rows in self._attrs.items()})
        taken._form, taken._graph_attrs = self._form, self._graph_attrs
        ids = self._lasting_ids()
        taken._ids_in_whole = _NO_IDS if ids is None else ids[positions]
        return taken

    def _alone(self, positions: Array) -> "Nodes":
        """Some of the nodes, without ids. Not even the width of text shows the others."""
        alone = self._taken(positions)
        alone._ids, alone.labels = None, None if alone.labels is None else _tight(alone.labels)
        if not self._named:  # Given ids last under any attack, so a built-in still finds its nodes.
            alone._ids_in_whole = _NO_IDS
        alone._attrs.update({key: _tight(rows) for key, rows in alone._attrs.items()})
        return alone

    def _with_features(self, features: Features) -> "Nodes":
        """It shares all else, also the record of whether graph-level attributes get read."""
        changed = copy.copy(self)
        changed.features = features
        return changed

    def _dense_features(self) -> Array | None:
        return None if self.features is None else dense(self.features)

    def _codes(self, key: str) -> tuple[Array, list[Label]]:
        """A code per node for its value of `key`, and the values that the codes stand for."""
        if key not in self._coded:
            self._coded[key] = factorize(self[key])
        return self._coded[key]

    @cached_property
    def _coded(self) -> dict[str, tuple[Array, list[Label]]]:
        return {}

    def __repr__(self) -> str:
        return f"Nodes({self._count}, keys={self.keys()})"


class FeaturesVaryError(GraphCertError):
    """Whoever asked for the features of many samples at once must take them one at a time."""


class VaryingNodes(Nodes):
    """Nodes whose features an attacker may flip. They hold nothing of the clean ones there."""

    # The same nodes, with 0 for each feature that can be flipped.
    blank: Nodes

    @classmethod
    def of(cls, nodes: Nodes, blank: Features | None) -> "VaryingNodes":
        varying = cls.__new__(cls)
        vars(varying).update(vars(nodes), blank=nodes._with_features(blank))
        del vars(varying)["features"]
        return varying

    @property
    def features(self) -> NoReturn:  # type: ignore[override]
        raise FeaturesVaryError(
            "These samples differ in their node features. Loop over them, one at a time."
        )


def frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


def _tight(values: Array) -> Array:
    if values.dtype.kind not in "SUO" or not values.size:
        return values
    return frozen(column(values.tolist()) if values.ndim == 1 else np.array(values.tolist()))


def is_one_hot(x: Array) -> bool:
    return bool(x.ndim == 2 and (x.sum(1) == 1).all() and np.isin(x, (0, 1)).all())


def matrix(values: Any, count: int, item: str) -> Array:
    """A read-only copy of numeric features, with a row for each of `count` nodes or edges."""
    try:
        array = column(values) if hasattr(values, "__array__") else np.array(values)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or len(array) != count:
        raise GraphCertError(
            f"{item}_features must be numbers with a row for each of the {count} {item}s; "
            f"got {array.dtype} of shape {array.shape}."
        )
    return frozen(array[:, None] if array.ndim == 1 else array)


def _features(values: Any, count: int) -> Features:
    if not is_sparse(values):
        return matrix(values, count, "node")
    if values.ndim != 2 or values.shape[0] != count or values.dtype.kind not in "biuf":
        raise GraphCertError(
            f"node_features must be numbers with a row for each of the {count} nodes; got a sparse "
            f"matrix of {values.dtype} and shape {values.shape}."
        )
    return as_csr(values)


def per_node(values: Any, count: int, name: str) -> Array:
    try:
        array = column(values)
        found = len(array)
    except TypeError:
        raise GraphCertError(f"{name} must hold a value per node; got {values!r}.") from None
    if found != count:
        given, needed = counted(found, "value"), counted(count, "node")
        raise GraphCertError(f"{name} has {given} for {needed}. Give one per node.")
    return frozen(array[:, 0] if array.shape[1:] == (1,) else array)
