"""The part of a tile of samples that can reach some targets, and where its samples differ."""

from typing import NamedTuple

import numpy as np

from graphcert._compiled import ALL_BITS, ONE, ZERO, kernel
from graphcert._noise.tiles import Tiles
from graphcert._types import Array

# The ways in which an arc meets a node. An undirected edge, or a self loop, has both.
IN, OUT = 1, 2


class Surroundings(NamedTuple):
    """Nodes get slots, the targets first and then by their distance in any of the samples."""

    nodes: Array
    # So many slots lie within 0, 1, 2, ... hops.
    within: Array
    # Slot s has the arcs `starts[s]:starts[s + 1]`, in the order of the tile's entries.
    starts: Array
    other: Array
    lanes: Array
    entry: Array
    way: Array
    # For each number of hops and slot: the samples where that neighbourhood is not the first's.
    changed: Array


def surroundings(
    tile: Tiles,
    num_nodes: int,
    targets: Array,
    *,
    directed: bool,
    depth: int,
    both_ways: bool,
    data_varies: bool,
) -> Surroundings:
    """With `both_ways`, a node of a directed graph also feels the arcs that leave it."""
    slots, nodes = np.full(num_nodes, -1, np.int32), np.empty(num_nodes, np.int64)
    slots[targets], nodes[: len(targets)] = np.arange(len(targets)), targets
    back = both_ways or not directed
    within = _search(tile, slots, nodes, len(targets), depth, back)
    arcs = _arcs(tile, slots, within[depth - 1] if depth else 0, directed, back)
    changed = np.zeros((depth + 1, within[-1]), np.uint64)
    changed[0] = ~ONE if data_varies else ZERO
    _spread_changes(*arcs[:3], within, changed)
    return Surroundings(nodes[: within[-1]], within, *arcs, changed)


@kernel
def _search(tile: Tiles, slots: Array, nodes: Array, found: int, depth: int, back: bool) -> Array:
    """A pass over the entries for each hop: quicker than sorting those of a large graph."""
    within = np.full(depth + 1, found)
    for hop in range(depth):
        inner = np.uint32(found)
        for entry in range(len(tile.u) * (found < len(slots))):
            u, v = tile.u[entry], tile.v[entry]
            # As an unsigned number, -1 lies past every slot.
            if np.uint32(slots[v]) < inner and slots[u] < 0:
                slots[u], nodes[found], found = found, u, found + 1
            elif back and np.uint32(slots[u]) < inner and slots[v] < 0:
                slots[v], nodes[found], found = found, v, found + 1
        within[hop + 1] = found
    return within


@kernel
def _arcs(
    tile: Tiles, slots: Array, inner: int, directed: bool, back: bool
) -> tuple[Array, Array, Array, Array, Array]:
    starts, limit = np.zeros(inner + 2, np.int64), np.uint32(inner)
    for entry in range(len(tile.u)):
        u, v = slots[tile.u[entry]], slots[tile.v[entry]]
        if np.uint32(v) < limit:
            starts[v + 2] += 1
        if back and u != v and np.uint32(u) < limit:
            starts[u + 2] += 1
    starts = np.cumsum(starts)
    other, lanes = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.uint64)
    entries, ways = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.uint8)
    for entry in range(len(tile.u)):
        u, v = slots[tile.u[entry]], slots[tile.v[entry]]
        either = IN | OUT if u == v or not directed else 0
        if np.uint32(v) < limit:
            at = starts[v + 1]
            other[at], lanes[at], entries[at], ways[at] = u, tile.lanes[entry], entry, IN | either
            starts[v + 1] = at + 1
        if back and u != v and np.uint32(u) < limit:
            at = starts[u + 1]
            other[at], lanes[at], entries[at], ways[at] = v, tile.lanes[entry], entry, OUT | either
            starts[u + 1] = at + 1
    return starts[:-1], other, lanes, entries, ways


@kernel
def _spread_changes(
    starts: Array, other: Array, lanes: Array, within: Array, changed: Array
) -> None:
    for hops in range(1, len(within)):
        for slot in range(within[len(within) - 1 - hops]):
            word = changed[hops - 1, slot]
            for arc in range(starts[slot], starts[slot + 1]):
                as_first = ALL_BITS if lanes[arc] & ONE else ZERO
                word |= (lanes[arc] ^ as_first) | (lanes[arc] & changed[hops - 1, other[arc]])
            changed[hops, slot] = word
