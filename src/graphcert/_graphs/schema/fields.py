"""The fields of a graph, by the names of `Graph`'s arguments: their types, and which ones a user's
code reads."""

import numbers
from collections.abc import Collection, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from graphcert._graphs.graph import Graph, Row
from graphcert._graphs.labels import column, plain
from graphcert._graphs.molecules.source import molecule_text
from graphcert._graphs.nodes import Nodes, _Attributes, is_sparse
from graphcert._types import Array

NODE_IDS, LABELS, FEATURES, EDGE_FEATURES = (
    "node_ids",
    "node_labels",
    "node_features",
    "edge_features",
)
# Not data, but whether the ids are more than positions.
NAMING = "node_naming"
ATTRS = "node_attrs."

NUMBERS, BOOLEANS, TEXT, ONE_HOT = "numbers", "booleans", "text", "columns of a one-hot x"


class Type(NamedTuple):
    kind: str
    # Of one node's or edge's value.
    shape: tuple[int, ...] = ()
    # Only for an array of numbers.
    dtype: str | None = None
    sparse: bool = False

    def coarse(self) -> "Type":
        """All that a built-in model or a rule can tell."""
        return Type(self.kind, self.shape)

    def __str__(self) -> str:
        if self.kind == ONE_HOT:
            return f"the {self.shape[0]} {ONE_HOT}"
        rows = f"rows of {' x '.join(map(str, self.shape))} " if self.shape else ""
        return f"{rows}{self.kind}" + (f" ({self.dtype})" if self.dtype else "")


MISSING, NAMED, POSITIONS = Type("none"), Type("ids of their own"), Type("mere positions")


def attribute(name: str) -> str:
    return ATTRS + name


def answering_to(key: str, field: str) -> bool:
    """Whether `nodes[key]` may give that field."""
    own = {"id": (NODE_IDS, NAMING), "label": (LABELS,)}.get(key, ())
    return field in own or field.casefold() == attribute(key).casefold()


def folded_names(names: Collection[str]) -> list[str]:
    """Headings without letter case, unless that tells two of them apart."""
    folded = [name.casefold() for name in names]
    return folded if len(set(folded)) == len(folded) else list(names)


def in_words(field: str) -> str:
    if field.startswith(ATTRS):
        return f"the node attribute {field.removeprefix(ATTRS)!r}"
    return NODE_IDS if field == NAMING else field


def arrays_of(graph: Graph) -> Iterator[tuple[str, Any]]:
    """Those with a row or more: no rows show no type."""
    nodes = graph.nodes
    if graph.num_nodes:
        for field, values in ((LABELS, nodes.labels), (FEATURES, nodes.features)):
            if values is not None:
                yield field, values
        for name, values in nodes._attrs.items():
            yield attribute(name), values
    if graph.edge_features is not None and len(graph.edges):
        yield EDGE_FEATURES, graph.edge_features


def layout(graph: Graph) -> Hashable:
    """Quick. Graphs with the same have the same `types_of`, and the same form."""
    nodes = graph.nodes
    ids = nodes._ids if nodes._named else None
    origin = graph._origin
    key: list[Any] = [nodes._form, origin.coded, origin.columns, origin.keyed]
    key += [origin.feature_names, origin.open_ended]
    key += [not graph.num_nodes, not len(graph.edges)]
    for values in (ids, nodes.labels, nodes.features, graph.edge_features, *nodes._attrs.values()):
        if values is not None and values.dtype.hasobject:
            return id(graph)
        key.append(None if values is None else (values.dtype, values.shape[1:], type(values)))
    return *key, *nodes._attrs, ids is not None and are_positions(ids)


def are_positions(ids: Any) -> bool:
    return ids.dtype.kind in "iu" and np.array_equal(ids, np.arange(len(ids)))


def types_of(graph: Graph) -> dict[str, frozenset[Type]]:
    found = {field: _types(field, values) for field, values in arrays_of(graph)}
    if graph.num_nodes and graph.nodes._named:
        ids = graph.node_ids
        found[NODE_IDS] = frozenset(each.coarse() for each in _types(NODE_IDS, ids))
        found[NAMING] = frozenset([NAMED, POSITIONS] if are_positions(ids) else [NAMED])
    elif graph.num_nodes:
        found[NODE_IDS] = frozenset([Type(NUMBERS)])
        found[NAMING] = frozenset([NAMED, POSITIONS] if graph._origin.keyed else [POSITIONS])
    if graph._origin.coded and LABELS in found and graph.node_features is not None:
        found[LABELS] = frozenset([Type(ONE_HOT, graph.node_features.shape[1:])])
    elif graph._origin.columns and LABELS in found:
        found[LABELS] = frozenset([Type(ONE_HOT, (graph._origin.columns,))])
    return found


def _types(field: str, values: Any) -> frozenset[Type]:
    if values.dtype != object:
        is_matrix = field in (FEATURES, EDGE_FEATURES)
        return _of_array(values.dtype, values.shape[1:], is_matrix, is_sparse(values))
    # A gap has no type.
    kinds = {_kind(kind) for kind in set(map(type, values.flat)) - {type(None)}}
    return frozenset(Type(kind, values.shape[1:]) for kind in kinds)


def _of_array(dtype: Any, shape: tuple[int, ...], is_matrix: bool, sparse: bool) -> frozenset[Type]:
    if dtype.kind not in "biuf":
        return frozenset([Type(_kind(dtype.type), shape)])
    kind = BOOLEANS if dtype.kind == "b" and not is_matrix else NUMBERS
    return frozenset([Type(kind, shape, dtype.name, sparse)])


def _kind(kind: type) -> str:
    if issubclass(kind, bool | np.bool_):
        return BOOLEANS
    if issubclass(kind, numbers.Real):
        return NUMBERS
    return TEXT if issubclass(kind, str) else "other values"


def unified(types: Iterable[Type]) -> tuple[Type, ...]:
    """Arrays of numbers get one type for each shape, which holds them all. Otherwise one added
    node could turn a graph's whole numbers into floats, and the graph would still fit."""
    found: set[Type] = set()
    arrays: dict[tuple[int, ...], list[Type]] = {}
    for each in types:
        if each.dtype is None:
            found.add(each)
        else:
            arrays.setdefault(each.shape, []).append(each)
    for shape, alike in arrays.items():
        kinds = {each.kind for each in alike}
        dtype = np.result_type(*(str(each.dtype) for each in alike)).name
        sparse = any(each.sparse for each in alike)
        found |= {Type(kind, shape, dtype, sparse) for kind in kinds}
    return tuple(sorted(found, key=repr))


_FIELDS = {"ids": NODE_IDS, "labels": LABELS, "features": FEATURES}
# A title, the program, and a comment.
_MOL_HEADER = 3


class _WatchedAttributes(_Attributes):
    read: set[str]

    def __getitem__(self, key: str) -> Array:
        self.read.add(attribute(key))
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        self.read.add(attribute(key))
        return super().get(key, default)

    def items(self) -> Any:
        return {key: self[key] for key in self}.items()

    def values(self) -> Any:
        return {key: self[key] for key in self}.values()


class _WatchedNodes(Nodes):
    def __getattribute__(self, name: str) -> Any:
        if name in _FIELDS:
            vars(self)["_attrs"].read.add(_FIELDS[name])
        return super().__getattribute__(name)


def watched(nodes: Nodes, read: set[str]) -> Nodes:
    """A copy that adds to `read` each field that is asked for."""
    own, attrs = nodes._copied(), _WatchedAttributes(nodes._attrs)
    own.__class__, own._attrs, attrs.read = _WatchedNodes, attrs, read
    return own


def fields_of(graph: Graph) -> list[str]:
    return [NODE_IDS, *(name for name, _ in arrays_of(graph))]


def stripped(graph: Graph, kept: Collection[str], named: Iterable[int]) -> Graph:
    """Its edges, the `kept` fields, and the ids of the `named` nodes."""
    attrs = {key: a for key, a in graph.node_attrs.items() if attribute(key) in kept}
    coded = graph._origin.coded and not {LABELS, FEATURES}.isdisjoint(kept)
    has_labels = coded or LABELS in kept
    ids = graph.node_ids if NODE_IDS in kept else _anonymous(graph.node_ids, set(named))
    bare = Graph(
        graph.num_nodes,
        graph.edges,
        directed=graph.directed,
        y=graph.y,
        name=graph.name,
        node_ids=ids if graph.nodes._named else None,
        node_labels=graph.node_labels if has_labels else None,
        node_features=graph.node_features if coded or FEATURES in kept else None,
        node_attrs=attrs,
        edge_features=graph.edge_features if EDGE_FEATURES in kept else None,
    )
    # For pictures: it is the same atoms and bonds, as chemists draw them.
    molecule = molecule_text(graph) if has_labels or FEATURES in kept else None
    if molecule and "\n" in molecule:
        molecule = "\n" * _MOL_HEADER + molecule.split("\n", _MOL_HEADER)[-1]
    origin = graph._origin._replace(data=None, ids=None, coded=coded)
    return bare._in_form(graph.nodes._form)._from(origin)._in_row(Row(molecule=molecule))


def _anonymous(ids: Array, named: set[int]) -> Array:
    """Other nodes are called by their positions, such as `#3`."""
    if are_positions(ids):
        return ids
    own = {position: plain(ids[position]) for position in named}
    mark = "#" * (1 + max((str(each).count("#") for each in own.values()), default=0))
    return column([own.get(position, f"{mark}{position}") for position in range(len(ids))])
