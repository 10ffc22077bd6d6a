"""Edge lists: their repeats, their two directions, and the nodes near others."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from graphcert._types import Array

if TYPE_CHECKING:
    from graphcert._graphs.graph import Graph


def distinct(edges: Array, num_nodes: int, directed: bool) -> Array:
    """The rows that list each edge for the first time, in the order of the sorted edges."""
    u, v = edges[:, 0], edges[:, 1]
    if not directed:
        u, v = np.minimum(u, v), np.maximum(u, v)
    return np.unique(u * num_nodes + v, return_index=True)[1]


def symmetric(edges: Array, num_nodes: int) -> bool:
    """Whether every edge is also listed the other way."""
    u, v = edges[:, 0], edges[:, 1]
    return np.array_equal(np.unique(u * num_nodes + v), np.unique(v * num_nodes + u))


def both_ways(edges: Array, num_nodes: int) -> tuple[Array, Array]:
    """Undirected edges as sorted arcs, a self loop once, and the row that each arc came from."""
    proper = np.flatnonzero(edges[:, 0] != edges[:, 1])
    arcs = np.concatenate([edges, edges[proper, ::-1]])
    order = np.argsort(arcs[:, 0] * num_nodes + arcs[:, 1])
    return arcs[order], np.concatenate([np.arange(len(edges)), proper])[order]


def as_arcs(edges: Array, num_nodes: int, directed: bool) -> tuple[Array, Array]:
    """A graph's edges as sorted arcs, and the row that each arc came from."""
    return (edges, np.arange(len(edges))) if directed else both_ways(edges, num_nodes)


class Neighbours:
    """The nodes near others, found at a cost in proportion to their own edges.

    An edge leads both ways here, whatever its direction.
    """

    def __init__(self, num_nodes: int, edges: Array) -> None:
        self._ends = edges.ravel()
        self._order = np.argsort(self._ends, kind="stable")
        self._starts = np.append(0, np.bincount(self._ends, minlength=num_nodes).cumsum())

    def of(self, nodes: Array) -> Array:
        """With repeats."""
        return np.asarray(self._ends[self._places(nodes) ^ 1])

    def near(self, nodes: Array, hops: int, most: int | None = None) -> Array:
        """These nodes, and then those within so many hops: the nearest first, `most` in all."""
        found = last = nodes[:most]
        for _ in range(hops):
            if not len(last) or len(found) == most:
                break
            last = np.setdiff1d(self.of(last), found)
            found = np.append(found, last)[:most]
        return found

    def edges_among(self, nodes: Array) -> Array:
        """The rows, in order, of the edges with both ends among these nodes."""
        places = self._places(nodes)
        places = places[places % 2 == 0]
        return np.sort(places[np.isin(self._ends[places + 1], nodes)] // 2)

    def _places(self, nodes: Array) -> Array:
        first = self._starts[nodes]
        counts = self._starts[nodes + 1] - first
        offsets = np.repeat(first - (counts.cumsum() - counts), counts)
        return np.asarray(self._order[offsets + np.arange(len(offsets))])


def degrees(graph: Graph) -> Array:
    """Edges in either direction, self loops apart."""
    u, v = graph.edges.T
    return np.bincount(graph.edges[u != v].ravel(), minlength=graph.num_nodes)


def piece_around(graph: Graph, nodes: Array, most: int, hops: int = 3) -> tuple[Graph, Array]:
    """The subgraph on the `most` nodes nearest to these, and their sorted positions.

    It passes over the edges a few times, which for one question is quicker than `Neighbours`.
    """
    kept = np.zeros(graph.num_nodes, bool)
    kept[nodes[:most]] = True
    u, v = graph.edges.T
    for _ in range(hops):
        new = np.unique(graph.edges[kept[u] != kept[v]])
        kept[new[~kept[new]][: most - np.count_nonzero(kept)]] = True
    positions, rows = np.flatnonzero(kept), np.flatnonzero(kept[u] & kept[v])
    features = None if graph.edge_features is None else graph.edge_features[rows]
    piece = graph._with_edges(np.searchsorted(positions, graph.edges[rows]), features)
    node_y = None if graph.node_y is None else graph.node_y[positions]
    taken = graph.nodes._taken(positions)
    vars(piece).update(num_nodes=len(positions), nodes=taken, node_y=node_y, node_splits={})
    return piece, positions
