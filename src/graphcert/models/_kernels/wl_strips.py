"""WL's scores for one tile of a large graph, a strip of samples at a time."""

import numpy as np

from graphcert._compiled import kernel
from graphcert._noise.tiles import Tiles
from graphcert._types import Array
from graphcert.models._kernels.strips import STRIP, Strips, add_neighbours, in_strips, node_lines
from graphcert.models._robust.wl_colours import OUTGOING, OWN
from graphcert.models._vocabulary import Table, mix, place

# So many values go through all steps between two rounds while they are in the nearest cache.
_AT_ONCE = 64 * STRIP


def add_by_strips(
    tile: Tiles, directed: bool, first: Array, rounds: int, table: Table, weights: Array, out: Array
) -> None:
    """Add to `out[c, lane]` the weight of each colour after the first, by round and then node."""
    values = node_lines(2 + directed, len(first))
    _score(in_strips(tile, len(first)), directed, first, rounds, table, weights, values, out)


@kernel
def _score(
    strips: Strips,
    directed: bool,
    first: Array,
    rounds: int,
    table: Table,
    weights: Array,
    values: Array,
    out: Array,
) -> None:
    colours, sums, outgoing = values[0], values[1], values[2 if directed else 0]
    found = np.empty(_AT_ONCE, np.uint32)
    for start in range(0, out.shape[1], STRIP):
        for node in range(len(first)):
            for lane in range(STRIP):
                colours[node * STRIP + lane] = first[node]
                sums[node * STRIP + lane] = first[node] * OWN
        for _ in range(rounds):
            if directed:
                for i in range(len(colours)):
                    outgoing[i] = colours[i] * OUTGOING
            add_neighbours(strips, start // STRIP, colours, outgoing, sums)
            for at in range(0, len(colours), _AT_ONCE):
                some, their_sums = colours[at : at + _AT_ONCE], sums[at : at + _AT_ONCE]
                for i in range(len(some)):
                    some[i] = colour = mix(their_sums[i])
                    their_sums[i] = colour * OWN
                for i in range(len(some)):
                    found[i] = place(table, some[i])
                for label in range(len(out)):
                    for lane in range(min(STRIP, out.shape[1] - start)):
                        score = out[label, start + lane]
                        for node in range(len(some) // STRIP):
                            score += weights[label, found[np.uint64(node * STRIP + lane)]]
                        out[label, start + lane] = score
