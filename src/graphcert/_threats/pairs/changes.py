"""Flips applied to a graph."""

from collections.abc import Mapping, Sequence

import numpy as np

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
    keys = np.setxor1d(_keys(graph, *graph.edges.T), _keys(graph, *pairs.T))
    set_keys = _keys(graph, *np.array(list(chosen or ()), np.int64).reshape(-1, 2).T)
    keys = np.union1d(keys, set_keys) if chosen else keys
    u, v = np.divmod(keys, max(1, graph.num_nodes))
    features = features_at(graph, u, v)
    if chosen and features is not None:
        features[np.searchsorted(keys, set_keys)] = list(chosen.values())
    return graph.replace(edges=np.column_stack([u, v]), edge_features=features)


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
