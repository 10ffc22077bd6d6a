"""Real flips that come close to wanted moves of the degrees. A guess, and no part of any proof."""

import numpy as np

from graphcert._graphs.graph import Graph
from graphcert._types import Array
from graphcert.models._robust.additive_degrees import degrees_of


def paired(
    graph: Graph, rows: Array, leads: Array, wanted: Array, additions: int, deletions: int
) -> Array:
    """Distinct pairs, a row each, that move degrees by about `wanted[side, node]`.

    The node with furthest to go takes a partner that must go the same way, or else the one whose
    step most lowers `leads[side, row, degree]`.
    """
    degrees = degrees_of(graph.edges, graph.num_nodes, graph.directed)
    flips = []
    for step, allowed in ((-1, deletions), (1, additions)):
        left, made = np.maximum(step * wanted, 0), np.empty((0, 2), np.int64)
        while len(made) < allowed and left.any():
            side, node = divmod(int(left.argmax()), graph.num_nodes)
            other = len(left) - 1 - side
            free = _joined(graph, graph.edges, side, node) == (step < 0)
            free &= ~_joined(graph, made, side, node)
            free[node] = False
            if not len(partners := np.flatnonzero(free)):
                left[side, node] = 0
                continue
            ends = (degrees[other, partners] + [[0], [step]]).clip(0, leads.shape[2] - 1)
            before, after = leads[other, rows[partners], ends]
            partner = partners[np.lexsort([after - before, -left[other, partners]])[0]]
            for end in ((side, node), (other, partner)):
                degrees[end] += step
                left[end] = max(left[end] - 1, 0)
            made = np.vstack([made, (partner, node) if side else (node, partner)])
        flips.append(made)
    return np.vstack(flips) if graph.directed else np.sort(np.vstack(flips))


def _joined(graph: Graph, pairs: Array, side: int, node: int) -> Array:
    """The nodes that a pair joins to this one. In a directed pair, this one is at `side`."""
    joined = np.zeros(graph.num_nodes, bool)
    for end in [side] if graph.directed else [0, 1]:
        joined[pairs[pairs[:, end] == node, 1 - end]] = True
    return joined
