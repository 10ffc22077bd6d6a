"""A graph's arcs by node, and what they become after a few moves.

A move is one number. A flip of (u, v) is `u << 32 | v`, with u < v unless the graph is directed.
In a graph of n nodes, `u << 32 | n` removes u, and `u << 32 | n + 1 + i` gives it the data in row
n + i. A variant is a sorted row of moves, which may end in `NO_MOVE`s.
"""

from typing import NamedTuple

import numpy as np

from graphcert._compiled import bare, inlined, kernel
from graphcert._graphs.edges import distinct
from graphcert._graphs.graph import Graph
from graphcert._types import Array

NO_MOVE = np.iinfo(np.int64).max
_LOW = (1 << 32) - 1
# In place of an edge's number.
ADDED_LOOP, ADDED_EDGE = -1, -2
# The sides of a node. `EITHER` has each neighbour in a directed graph once.
IN, OUT, EITHER = 0, 1, 2


class Adjacency(NamedTuple):
    """Node u has the arcs `starts[side, u]:starts[side, u + 1]`, sorted by their other ends. Self
    loops are not among them. In an undirected graph, both sides are the same."""

    starts: Array
    others: Array
    # The rows of the graph's `edges`: for each arc, and for each node its self loop or -1.
    edges: Array
    loops: Array
    directed: bool
    # Whether it is directed, and a node feels the arcs that leave it too.
    both_ways: bool

    @classmethod
    def of(cls, graph: Graph, both_ways: bool = False) -> "Adjacency":
        return cls._of(graph, np.arange(len(graph.edges)), graph.directed, both_ways)

    @classmethod
    def merged(cls, graph: Graph) -> "Adjacency":
        """A directed graph's as an undirected one. One arc stands for itself and its reverse."""
        return cls._of(graph, distinct(graph.edges, graph.num_nodes, False), False, False)

    @classmethod
    def _of(cls, graph: Graph, rows: Array, directed: bool, both_ways: bool) -> "Adjacency":
        n, (u, v) = graph.num_nodes, graph.edges.T
        loops, proper = np.full(n, -1), rows[u[rows] != v[rows]]
        loops[u[u == v]] = np.flatnonzero(u == v)
        # Keyed by node and other end: the arcs that come in, and then those that go out.
        sides = [v[proper] * n + u[proper], u[proper] * n + v[proper] + n * n * directed]
        order = np.argsort(keys := np.concatenate(sides), kind="stable")
        firsts = (np.arange(n + 1) + n * directed * np.arange(2)[:, None]) * n
        starts, edges = np.searchsorted(keys[order], firsts), np.tile(proper, 2)[order]
        others = keys[order] % max(1, n)
        return cls(starts, others, edges, loops, directed, both_ways and directed)

    def degrees(self, side: int) -> Array:
        if side != EITHER:
            return np.asarray(np.diff(self.starts[side]))
        n = len(self.loops)
        owners = np.repeat(np.tile(np.arange(n), 2), np.diff(self.starts).ravel())
        return np.bincount(np.unique(owners * n + self.others) // max(1, n), minlength=n)


@inlined
def ends_of(move: int) -> tuple[int, int]:
    return move >> 32, move & _LOW


@inlined
def flip_at(directed: bool, side: int, node: int, other: int) -> int:
    """The flip of a node's arc on that side."""
    first = side == OUT if directed else node < other
    return node << 32 | other if first else other << 32 | node


@bare
def has(moves: Array, move: int) -> bool:
    for each in moves:  # noqa: SIM110 (Numba has no generators)
        if each == move:
            return True
    return False


@bare
def arc_between(graph: Adjacency, side: int, node: int, other: int) -> int:
    """Its place in the graph as it was, or -1."""
    low, high = graph.starts[side, node], graph.starts[side, node + 1]
    while low < high:
        middle = (low + high) >> 1
        if graph.others[middle] == other:
            return int(middle)
        low, high = (middle + 1, high) if graph.others[middle] < other else (low, middle)
    return -1


@bare
def list_arcs(
    graph: Adjacency,
    side: int,
    node: int,
    moves: Array,
    to_removed: bool,
    others: Array,
    edges: Array,
    size: int,
) -> int:
    """Append the other ends and the edges of a node's arcs in a variant. Returns the new size."""
    n, first = len(graph.loops), size
    for arc in range(graph.starts[side, node], graph.starts[side, node + 1]):
        others[size], edges[size], size = graph.others[arc], graph.edges[arc], size + 1
    for removing in (False, True):
        for move in moves:
            u, v = ends_of(move)
            if removing:
                other = u if v == n and not to_removed else -1
            else:
                other = u + v - node
                if v >= n or move != flip_at(graph.directed, side, node, other):
                    continue
            at = first
            while other >= 0 and at < size and others[at] != other:
                at += 1
            if other >= 0 and at < size:
                size -= 1
                others[at], edges[at] = others[size], edges[size]
            elif not removing:
                others[size], edges[size], size = other, ADDED_EDGE, size + 1
    return size


@bare
def _list_side(
    graph: Adjacency, side: int, node: int, moves: Array, others: Array, edges: Array, size: int
) -> int:
    """As `list_arcs`, for `EITHER` too, and without the arcs of removed nodes."""
    for own in range(IN if side == EITHER else side, min(side, OUT) + 1):
        first, end = size, list_arcs(graph, own, node, moves, False, others, edges, size)
        for at in range(first, end):
            other, listed = others[at], False
            if side == EITHER and own == OUT:
                listed = (arc_between(graph, IN, node, other) >= 0) != has(
                    moves, other << 32 | node
                )
            if not listed:
                others[size], edges[size], size = other, edges[at], size + 1
    return size


class Walk(NamedTuple):
    """Room for `walk`. Between walks, every distance is -1."""

    distances: Array
    nodes: Array
    others: Array
    edges: Array

    @classmethod
    def on(cls, graph: Adjacency) -> "Walk":
        n = len(graph.loops)
        return cls(np.full(n, -1), *(np.empty(2 * n + 1, np.int64) for _ in range(3)))


@bare
def walk(graph: Adjacency, room: Walk, start: int, hops: int, moves: Array) -> int:
    """Find the nodes within so many hops in a variant. A removed node is reached, and leads
    nowhere. Returns their number, for `forget`."""
    if hops < 0:
        return 0
    distances, nodes, done, size = room.distances, room.nodes, 0, 1
    distances[start], nodes[0] = 0, start
    while done < size and distances[nodes[done]] < hops:
        node, done = nodes[done], done + 1
        for side in range(0 if is_removed(graph, moves, node) else 1 + graph.both_ways):
            for at in range(list_arcs(graph, side, node, moves, True, room.others, room.edges, 0)):
                other = room.others[at]
                if distances[other] < 0:
                    distances[other], nodes[size], size = distances[node] + 1, other, size + 1
    return size


@bare
def forget(room: Walk, size: int) -> None:
    for at in range(size):
        room.distances[room.nodes[at]] = -1


@bare
def is_removed(graph: Adjacency, moves: Array, node: int) -> bool:
    return has(moves, node << 32 | len(graph.loops))


@bare
def hops_to_walk(graph: Adjacency, hops: int, moves: Array) -> int:
    """For `reaches`."""
    for move in moves:
        if move != NO_MOVE and ends_of(move)[1] >= len(graph.loops):
            return hops
    return hops - 1


@bare
def reaches(graph: Adjacency, room: Walk, hops: int, move: int) -> bool:
    """After a walk: whether the move can affect a row of so many hops at its start. Without the
    moves that cannot, the row is the same."""
    u, v = ends_of(move)
    if v >= len(graph.loops):
        return move != NO_MOVE and 0 <= room.distances[u] <= hops
    feels_tail = graph.both_ways or not graph.directed
    return bool(0 <= room.distances[v] < hops or (feels_tail and 0 <= room.distances[u] < hops))


@kernel
def arcs_of(
    graph: Adjacency, side: int, kinds: tuple[bool, bool, bool], nodes: Array, variants: Array
) -> tuple[Array, Array, Array]:
    """For each node in its variant: where its arcs of these kinds start; their other ends; and
    their edges."""
    with_edges, stored_loops, added_loops = kinds
    room, starts = 0, np.zeros(len(nodes) + 1, np.int64)
    for node in nodes:
        for own in range(IN if side == EITHER else side, min(side, OUT) + 1):
            room += graph.starts[own, node + 1] - graph.starts[own, node] + variants.shape[1] + 2
    others, edges, size = np.empty(room, np.int64), np.empty(room, np.int64), 0
    for row, node in enumerate(nodes):
        if with_edges:
            size = _list_side(graph, side, node, variants[row], others, edges, size)
        if stored_loops and graph.loops[node] >= 0:
            others[size], edges[size], size = node, graph.loops[node], size + 1
        if added_loops:
            others[size], edges[size], size = node, ADDED_LOOP, size + 1
        starts[row + 1] = size
    return starts, others[:size], edges[:size]


@kernel
def in_degrees(
    graph: Adjacency,
    room: Walk,
    side: int,
    clean: Array,
    nodes: Array,
    owners: Array,
    variants: Array,
) -> Array:
    """Each node's in the variant of its owner, without self loops. `side` is `IN` or `EITHER`, and
    `clean` has the degrees on it without any move."""
    found = clean[nodes]
    for at, node in enumerate(nodes):
        moves, touched = variants[owners[at]], False
        for move in moves:
            u, v = ends_of(move)
            touched |= u == node or v == node or v == len(graph.loops)
        if touched:
            found[at] = _list_side(graph, side, node, moves, room.others, room.edges, 0)
    return found
