"""Receptive fields side by side as one graph, so that one call of the model answers for many."""

from collections.abc import Iterator, Sequence

import numpy as np

from graphcert._compiled import kernel
from graphcert._graphs.nodes import Nodes
from graphcert._noise.samples import Samples, one_sample
from graphcert._types import Array
from graphcert.models._circuits.adjacency import (
    IN,
    Adjacency,
    Walk,
    ends_of,
    forget,
    is_removed,
    list_arcs,
    walk,
)
from graphcert.models._circuits.circuit import Circuit

# The cells of a row for each node and arc, in one call.
_MOST_CELLS = 1 << 23


class Pieces:
    """`nodes` has those rows too that moves give. For one thread."""

    def __init__(
        self, circuit: Circuit, graph: Adjacency, nodes: Nodes, edge_features: Array | None
    ) -> None:
        self._graph, self._nodes, self._features = graph, nodes, edge_features
        self._room, self._depth, self._both_ways = Walk.on(graph), circuit.depth, circuit.both_ways
        self._borrows = not (circuit.reads_outermost_data or circuit.both_ways)
        self._most = max(1, _MOST_CELLS // max(gate.width for gate in circuit.gates))

    def of(self, variants: Sequence[tuple[int, Array]]) -> Iterator[tuple[Samples, Array]]:
        """For some targets, each with its moves: samples, and the targets' places in each."""
        parts, load = [], 0
        for number, (target, moves) in enumerate(variants, 1):
            given = self._depth, self._both_ways, self._borrows
            parts.append(part := _piece(self._graph, self._room, target, moves, *given))
            load += len(part[0]) + (0 if self._borrows else len(part[1]))
            if load >= self._most or number == len(variants):
                yield self._joined(parts)
                parts, load = [], 0

    def _joined(self, parts: list[tuple[Array, Array]]) -> tuple[Samples, Array]:
        firsts = np.cumsum([0, *(len(rows) for rows, _ in parts)])
        arcs = np.concatenate([own for _, own in parts])
        ends, shift = arcs[:, :2], np.repeat(firsts[:-1], [len(own) for _, own in parts])[:, None]
        ends = np.where(ends < 0, firsts[-1] - 1 - ends, ends + shift)
        spare = np.zeros(max(0, ends.max(initial=0) + 1 - firsts[-1]), np.int64)
        rows = np.concatenate([*(rows for rows, _ in parts), spare])
        kept = np.unique(ends @ (len(rows), 1), return_index=True)[1]
        features = None if self._features is None else self._features[arcs[kept, 2].clip(0)]
        return one_sample(self._nodes._taken(rows), True, ends[kept], features), firsts[:-1]


@kernel
def _piece(
    graph: Adjacency,
    room: Walk,
    target: int,
    moves: Array,
    depth: int,
    both_ways: bool,
    borrows: bool,
) -> tuple[Array, Array]:
    """Its nodes' rows of data, the target's first; and each arc's source, target and edge.

    With `borrows`, the farthest arcs only keep degrees, and come from the spare nodes -1, -2, ...
    """
    size = walk(graph, room, target, depth - borrows, moves)
    rows, count = room.nodes[:size].copy(), 0
    listed = 0
    for place, node in enumerate(rows):
        listed += room.distances[node] < depth
        room.distances[node] = place
        for side in range(2):
            count += graph.starts[side, node + 1] - graph.starts[side, node] + len(moves) + 1
    arcs, count = np.empty((count, 3), np.int64), 0
    for place, node in enumerate(rows[:listed]):
        for side in range(0 if is_removed(graph, moves, node) else 1 + both_ways):
            for at in range(list_arcs(graph, side, node, moves, False, room.others, room.edges, 0)):
                other = room.distances[room.others[at]]
                other = -1 - at if other < 0 else other
                arcs[count, 0], arcs[count, 1] = (other, place) if side == IN else (place, other)
                arcs[count, 2], count = room.edges[at], count + 1
        if graph.loops[node] >= 0:
            arcs[count, 0], arcs[count, 1], arcs[count, 2] = place, place, graph.loops[node]
            count += 1
    for move in moves:
        u, v = ends_of(move)
        if v > len(graph.loops) and room.distances[u] >= 0:
            rows[room.distances[u]] = v - 1
    forget(room, size)
    return rows, arcs[:count]
