"""Which fields of a graph a user's code reads, and the graph with no others."""

from collections.abc import Collection, Iterable
from typing import Any

from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import column, plain
from graphcert._graphs.molecules import molecule_text
from graphcert._graphs.nodes import Nodes, _Attributes
from graphcert._graphs.rows import Row
from graphcert._graphs.schema import fields
from graphcert._types import Array

_FIELDS = {"ids": fields.IDS, "labels": fields.LABELS, "features": fields.FEATURES}
# A title, the program, and a comment.
_MOL_HEADER = 3


class _WatchedAttributes(_Attributes):
    read: set[str]

    def __getitem__(self, key: str) -> Array:
        self.read.add(fields.attribute(key))
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        self.read.add(fields.attribute(key))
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
    return [fields.IDS, *(name for name, _ in fields.arrays_of(graph))]


def stripped(graph: Graph, kept: Collection[str], named: Iterable[int]) -> Graph:
    """Its edges, the `kept` fields, and the ids of the `named` nodes."""
    attrs = {key: a for key, a in graph.node_attrs.items() if fields.attribute(key) in kept}
    coded = graph._origin.coded and not {fields.LABELS, fields.FEATURES}.isdisjoint(kept)
    has_labels = coded or fields.LABELS in kept
    ids = graph.node_ids if fields.IDS in kept else _anonymous(graph.node_ids, set(named))
    bare = Graph(
        graph.num_nodes,
        graph.edges,
        directed=graph.directed,
        y=graph.y,
        name=graph.name,
        node_ids=ids if graph.nodes._named else None,
        node_labels=graph.node_labels if has_labels else None,
        node_features=graph.node_features if coded or fields.FEATURES in kept else None,
        node_attrs=attrs,
        edge_features=graph.edge_features if fields.ON_EDGES in kept else None,
    )
    # For pictures: it is the same atoms and bonds, as chemists draw them.
    molecule = molecule_text(graph) if has_labels or fields.FEATURES in kept else None
    if molecule and "\n" in molecule:
        molecule = "\n" * _MOL_HEADER + molecule.split("\n", _MOL_HEADER)[-1]
    origin = graph._origin._replace(data=None, ids=None, coded=coded)
    return bare._in_form(graph.nodes._form)._from(origin)._in_row(Row(molecule=molecule))


def _anonymous(ids: Array, named: set[int]) -> Array:
    """Other nodes are called by their positions, such as `#3`."""
    if fields.are_positions(ids):
        return ids
    own = {position: plain(ids[position]) for position in named}
    mark = "#" * (1 + max((str(each).count("#") for each in own.values()), default=0))
    return column([own.get(position, f"{mark}{position}") for position in range(len(ids))])
