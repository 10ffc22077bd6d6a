"""Neighbour lists of one sample at a time, for kernels that walk through a graph."""

from typing import NamedTuple

import numpy as np

from graphcert._compiled import ONE, ZERO, kernel
from graphcert._noise.tiles import LANES, Tiles
from graphcert._types import Array


class NeighbourLists(NamedTuple):
    """Node u's neighbours are `others[starts[u]:starts[u + 1]]`. Both ends list each arc."""

    starts: Array
    others: Array
    incoming: Array  # 1 where the arc comes from the other node; 0 in an undirected graph
    loops: Array  # 1 for a node with a self loop, which `others` leaves out
    entries: Array  # scratch space


@kernel
def make_adjacency(tiles: Tiles, num_nodes: int) -> NeighbourLists:
    """Room for any one sample of the tiles."""
    most = 0
    for tile in range(len(tiles.starts) - 1):
        most = max(most, tiles.starts[tile + 1] - tiles.starts[tile])
    return NeighbourLists(
        np.empty(num_nodes + 2, np.uint64),
        np.empty(2 * most, np.uint32),
        np.empty(2 * most, np.uint8),
        np.empty(num_nodes, np.uint8),
        np.empty(most, np.uint64),
    )


@kernel
def fill_adjacency(tiles: Tiles, sample: int, directed: bool, adjacency: NeighbourLists) -> None:
    starts, others, incoming, loops, entries = adjacency
    tile, lane, found = sample // LANES, np.uint64(sample % LANES), ZERO
    for entry in range(np.uint64(tiles.starts[tile]), np.uint64(tiles.starts[tile + 1])):
        entries[found] = entry
        found += tiles.lanes[entry] >> lane & ONE

    # A counting sort. Degrees lie two places ahead, so that filling leaves each start in place.
    starts[:], loops[:] = 0, 0
    degrees, cursors = starts[2:], starts[1:]
    for entry in entries[:found]:
        u, v = tiles.u[entry], tiles.v[entry]
        if u == v:
            loops[u] = 1
        else:
            degrees[u] += ONE
            degrees[v] += ONE
    for node in range(1, len(degrees)):
        degrees[node] += degrees[node - 1]
    for entry in entries[:found]:
        u, v = tiles.u[entry], tiles.v[entry]
        if u != v:
            others[cursors[u]], incoming[cursors[u]] = v, 0
            others[cursors[v]], incoming[cursors[v]] = u, directed
            cursors[u] += ONE
            cursors[v] += ONE
