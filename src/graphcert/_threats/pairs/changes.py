"""Flips applied to a graph."""

from collections.abc import Mapping, Sequence

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._threats.pairs.axes import axis_of
from graphcert._threats.pairs.layout import Layout
from graphcert._types import Array


def flipped(
    graph: Graph, pairs: Array, chosen: Mapping[tuple[int, int], Sequence[float]] | None = None
) -> Graph:
    """The graph with these pairs of node positions flipped, and all else as it was.

    A pair in `chosen` ends as an edge with those features, even if it was one before.
    """
    toggled = set(map(tuple, (pairs if graph.directed else np.sort(pairs)).tolist()))
    if not all(0 <= node < graph.num_nodes for pair in toggled for node in pair):
        raise GraphCertError(f"The flips {pairs.tolist()} are not all among the nodes of {graph}.")
    keys = np.array([u * graph.num_nodes + v for u, v in toggled], np.int64)
    keys = np.setxor1d(graph.edges @ (graph.num_nodes, 1), keys, assume_unique=True)
    if chosen:
        keys = np.union1d(keys, set_keys := _keys(graph, *np.array(list(chosen)).T))
    edges = np.empty((len(keys), 2), np.int64)
    np.divmod(keys, max(1, graph.num_nodes), out=(edges[:, 0], edges[:, 1]))
    features = features_at(graph, *edges.T)
    if chosen and features is not None:
        features[np.searchsorted(keys, set_keys)] = list(chosen.values())
    return graph._with_edges(edges, features)


def are_edges(graph: Graph, pairs: Array) -> Array:
    return np.isin(_keys(graph, *pairs.T), _keys(graph, *graph.edges.T))


def features_at(graph: Graph, u: Array, v: Array) -> Array | None:
    """Edges keep their features. The attacker chooses those of an added edge, and this one copies
    the graph's first edge, or takes zeros where there is none."""
    features = graph.edge_features
    if features is None:
        return None
    if not len(features):
        return np.zeros((len(u), features.shape[1]), features.dtype)
    known, asked = _keys(graph, *graph.edges.T), _keys(graph, u, v)
    rows = np.minimum(np.searchsorted(known, asked), len(known) - 1)
    return np.asarray(features[np.where(known[rows] == asked, rows, 0)])


def spending(layout: Layout, graph: Graph, pairs: Array) -> list[int]:
    """The number of these flips on each axis."""
    axes = axis_of(layout.region_of(layout.keys(pairs)), are_edges(graph, pairs))
    return list(np.bincount(axes, minlength=axis_of(len(layout.regions), True) + 1).tolist())


def _keys(graph: Graph, u: Array, v: Array) -> Array:
    return np.asarray(u.astype(np.int64) * graph.num_nodes + v)
