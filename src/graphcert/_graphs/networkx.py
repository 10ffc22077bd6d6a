"""To and from networkx."""

from typing import Any

import networkx as nx
import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.derived.marks import Derived, from_attributes
from graphcert._graphs.edges import distinct
from graphcert._graphs.nodes import Nodes
from graphcert._types import Array, Label


def from_networkx(
    graph: Any, y: Label, name: str | None, anchored: bool | None
) -> tuple[dict[str, Any], Derived]:
    """A `Graph`'s arguments and marks. Parallel edges become one, with the first one's features."""
    if not isinstance(graph, nx.Graph):
        raise GraphCertError(f"Expected a networkx graph; got a {type(graph).__name__}.")
    position = {node: i for i, node in enumerate(graph)}
    keys = dict.fromkeys(key for _, data in graph.nodes(data=True) for key in data)
    attrs = {str(key): [value for _, value in graph.nodes(data=key)] for key in keys}
    numbered = list(position) == list(range(len(position)))
    if "id" in attrs and not numbered:
        attrs["id_attribute"] = attrs.pop("id")
    is_row = [np.ndim(row) == 1 for row in attrs.get("x", ())]
    has_features = any(is_row)
    if has_features and not all(is_row):
        raise GraphCertError(
            f"Node {list(position)[is_row.index(False)]!r} has no row of features x, and other "
            "nodes do. Give it to all nodes or none."
        )
    listed = list(graph.edges(data="edge_attr"))
    edges = np.array([(position[u], position[v]) for u, v, _ in listed], np.int64).reshape(-1, 2)
    rows = distinct(edges, len(position), graph.is_directed())
    bare = [(u, v) for u, v, value in listed if value is None]
    has_edge_features = len(bare) < len(listed)
    if bare and has_edge_features:
        raise GraphCertError(
            f"Edge {bare[0]!r} has no edge_attr, and other edges do. Give it to all edges or none."
        )
    derived = _marks(graph, anchored)
    return {
        "num_nodes": len(position),
        "edges": edges[rows],
        "directed": graph.is_directed(),
        "y": graph.graph.get("y", graph.graph.get("label")) if y is None else y,
        "name": graph.name or None if name is None else name,
        "node_ids": None if numbered else list(position),
        "node_labels": attrs.pop("label", None),
        "node_features": attrs.pop("x") if has_features else None,
        "node_y": attrs.pop("node_y", None),
        "node_attrs": attrs,
        "edge_features": [listed[row][2] for row in rows] if has_edge_features else None,
    }, derived | Derived.EDGE_COLUMNS if has_edge_features else derived


def _marks(graph: Any, anchored: bool | None) -> Derived:
    """networkx makes a node for each new end of an edge, and such a node has no data.

    An isolated node vouches for no other, and one added edge would hide it.
    """
    said = graph.graph.get("anchored")
    derived = from_attributes(said is True, graph.graph)
    if anchored is False:
        return derived & ~Derived.NODES
    # `to_networkx` writes the attribute, and beside it all the marks that its graph had.
    if not isinstance(said, bool) and _has_bare_nodes(graph):
        derived |= Derived.NODES
    return derived | Derived.DECLARED if anchored else derived


def _has_bare_nodes(graph: Any) -> bool:
    return not len(graph) or not all(data for _, data in graph.nodes(data=True))


def marked_unanchored(graph: Any) -> Any:
    """A new graph, which now says that it has no marks but those in its attributes."""
    if _has_bare_nodes(graph):
        graph.graph.setdefault("anchored", False)
    return graph


def to_networkx(
    nodes: Nodes,
    edges: Array,
    directed: bool,
    edge_features: Array | None,
    about: dict[str, Any],
    node_y: Array | None = None,
) -> Any:
    graph = nx.DiGraph(**about) if directed else nx.Graph(**about)
    ids = nodes.ids.tolist()
    columns = {key: values.tolist() for key, values in nodes.attrs.items()}
    for key, values in (
        ("label", nodes.labels),
        ("x", nodes._dense_features()),
        ("node_y", node_y),
    ):
        if values is not None:
            columns[key] = values.tolist()
    graph.add_nodes_from(
        (node, {key: values[i] for key, values in columns.items()}) for i, node in enumerate(ids)
    )
    graph.add_edges_from(
        (ids[u], ids[v], {} if edge_features is None else {"edge_attr": edge_features[i].tolist()})
        for i, (u, v) in enumerate(edges.tolist())
    )
    return graph
