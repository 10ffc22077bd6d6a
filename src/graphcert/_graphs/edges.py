"""Edge lists as other tools keep them: with repeats, or with both directions."""

import numpy as np

from graphcert._types import Array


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
