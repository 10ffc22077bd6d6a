"""What swapped labels and removed nodes change in the sum of the weights of WL colours.

A colour enters its neighbours' sums linearly, so a node whose colour is always 0 is not there.
"""

from typing import NamedTuple

import numpy as np

from graphcert._compiled import ONE, ZERO, kernel
from graphcert._threats.nodes.moves import REMOVAL, Moves
from graphcert._types import Array
from graphcert.models._robust.wl_colours import (
    Colouring,
    calm,
    coloured,
    make_ripple,
    pass_on,
    readers_of,
    recolour,
)
from graphcert.models._vocabulary import label_key


class Recolourings(NamedTuple):
    """Move m gives the node `nodes[m]` the first colour `keys[m]`, unless it `removes` it."""

    nodes: Array
    keys: Array
    removes: Array

    @classmethod
    def of(cls, moves: Moves) -> "Recolourings":
        keys = np.array([*map(label_key, moves.labels), 0], np.uint64)
        return cls(moves.nodes, keys[moves.choices], moves.choices == REMOVAL)


@kernel
def scores_after_moves(
    graph: Colouring, weights: Array, scores: Array, moves: Recolourings, rows: Array
) -> Array:
    """From the `scores` of the graph as it is."""
    readers, ripple, colours = readers_of(graph), make_ripple(graph, 0), graph.colours
    mask, gone = np.uint64(weights.shape[1] - 1), np.zeros(colours.shape[1], np.bool_)
    out = np.empty((len(rows), len(scores)), scores.dtype)
    for variant in range(len(rows)):
        count = ZERO
        for label in range(len(scores)):
            out[variant, label] = scores[label]
        for move in rows[variant]:
            x = moves.nodes[move]
            ripple.reached[count], ripple.listed[x], gone[x] = x, ONE, moves.removes[move]
            ripple.colour_change[x] = moves.keys[move] - colours[0, x]
            count += ONE
        for t in range(len(colours)):
            if t:
                count = pass_on(ripple, readers, count, count)
            for x in ripple.reached[:count]:
                old = colours[t, x]
                new = recolour(ripple, graph, t - 1, x)[0] if t else old + ripple.colour_change[x]
                if gone[x]:
                    ripple.colour_change[x] = ZERO - old
                for row in range(len(weights)):
                    gained = 0 if gone[x] else weights[row, new & mask]
                    out[variant, row + 1] += gained - weights[row, old & mask]
        calm(ripple, count)
        for move in rows[variant]:
            gone[moves.nodes[move]] = False
    return out


@kernel
def moved(graph: Colouring, moves: Recolourings, row: Array) -> Colouring:
    first, kept = graph.colours[0].copy(), np.ones(graph.colours.shape[1], np.bool_)
    for move in row:
        first[moves.nodes[move]], kept[moves.nodes[move]] = (
            moves.keys[move],
            not moves.removes[move],
        )
    number, edges, count = np.cumsum(kept) - 1, np.empty_like(graph.edges), 0
    for edge in range(len(edges)):
        u, v = graph.edges[edge, 0], graph.edges[edge, 1]
        edges[count, 0], edges[count, 1] = number[u], number[v]
        count += kept[u] and kept[v]
    return coloured(edges[:count], graph.directed, first[kept], len(graph.sums))
