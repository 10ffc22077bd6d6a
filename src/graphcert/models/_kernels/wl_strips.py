"""WL's scores for one tile of a large graph, in an order that the caches can serve.

A strip is eight lanes of a tile, so a node's values are one cache line: lane i of node u lies at
`u * STRIP + i`. Edges are grouped by the band of nodes that their second end is in. That band stays
in the cache while the first ends, which are sorted, stream past.
"""

from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import (
    ONE,
    ZERO,
    add_eight,
    bare,
    count_bits,
    inlined,
    kernel,
    lowest_bit,
    prefetch,
    uncounted_kernel,
)
from graphcert._noise import recycling
from graphcert._noise.tiles import LANES, Tiles
from graphcert._types import Array
from graphcert.models._kernels.wl_tiles import (
    LINE,
    Room,
    Values,
    begin,
    point,
    recolour,
    room_for,
    values_in,
)
from graphcert.models._vocabulary import KeyTable

STRIP = LINE
_STRIPS = LANES // STRIP
# Two lines for each node of a band make a megabyte, which is a core's own cache.
_BAND_NODES = 1 << 13
# A pair that is an edge in more samples than this is listed once, for all strips.
_FEW_LANES = 3
_AHEAD = 32


class Strips(NamedTuple):
    """The edges of one tile, in groups: group 0 serves all strips, and group 1 + s only strip s."""

    starts: Array  # of each group in `ends`
    ends: Array  # (k, 2) nodes
    common: Array  # for each strip and edge of group 0: a bit for each lane that has it
    rare: Array  # for the other groups, from `starts[1]` on: the one lane that has it


def _in_strips(tile: Tiles, num_nodes: int) -> Strips:
    sizes = _sizes(tile, num_nodes // _BAND_NODES + 1)
    cursors = (sizes.cumsum() - sizes.ravel()).reshape(sizes.shape)
    starts = np.append(cursors[:, 0], sizes.sum())
    common, total = int(starts[1]), int(starts[-1])
    strips = Strips(
        starts,
        recycling.empty((total + _AHEAD, 2), np.uint32),
        recycling.empty((_STRIPS, common), np.uint8),
        np.empty(total - common, np.uint8),
    )
    strips.ends[total:] = 0
    _fill(tile, cursors, strips)
    return strips


@kernel
def _sizes(tile: Tiles, bands: int) -> Array:
    """How many edges each group has in each band."""
    sizes = np.zeros((1 + _STRIPS, bands), np.uint64)
    for entry in range(len(tile.lanes)):
        band, word = np.uint64(tile.v[entry] // _BAND_NODES), tile.lanes[entry]
        if count_bits(word) > _FEW_LANES:
            sizes[0, band] += ONE
            continue
        while word != ZERO:
            sizes[1 + lowest_bit(word) // STRIP, band] += ONE
            word &= word - ONE
    return sizes


@kernel
def _fill(tile: Tiles, cursors: Array, strips: Strips) -> None:
    starts, ends, common, rare = strips
    for entry in range(len(tile.lanes)):
        u, v, word = tile.u[entry], tile.v[entry], tile.lanes[entry]
        band = np.uint64(v // _BAND_NODES)
        if count_bits(word) > _FEW_LANES:
            at = cursors[0, band]
            cursors[0, band] += ONE
            ends[at, 0], ends[at, 1] = u, v
            for strip in range(_STRIPS):
                common[strip, at] = word >> np.uint64(strip * STRIP)
            continue
        while word != ZERO:
            strip, lane = divmod(lowest_bit(word), STRIP)
            at = cursors[1 + strip, band]
            cursors[1 + strip, band] += ONE
            ends[at, 0], ends[at, 1], rare[at - starts[1]] = u, v, lane
            word &= word - ONE


@bare
def _add_neighbours(strips: Strips, strip: int, values: Values) -> None:
    """For each edge (u, v), add u's colour to v's sum, and v's outgoing one to u's."""
    starts, ends, common, rare = strips
    _, colours, sums, outgoing, _, _ = values
    for edge in range(starts[1]):
        u, v = _fetched_ahead(ends, edge, values)
        add_eight(sums, u, outgoing, v, common[strip, edge])
        add_eight(sums, v, colours, u, common[strip, edge])
    for edge in range(starts[1 + strip], starts[2 + strip]):
        (u, v), lane = _fetched_ahead(ends, edge, values), rare[edge - starts[1]]
        sums[u + lane] += outgoing[v + lane]
        sums[v + lane] += colours[u + lane]


@inlined
def _fetched_ahead(ends: Array, edge: Any, values: Values) -> tuple[Any, Any]:
    """Where the values of an edge's ends start. Those of a later edge are sent for."""
    width, later = np.uint64(STRIP), edge + np.uint64(_AHEAD)
    u, v = ends[later, 0] * width, ends[later, 1] * width
    prefetch(values.colours, u)
    prefetch(values.sums, u)
    prefetch(values.outgoing, v)
    prefetch(values.sums, v)
    return ends[edge, 0] * width, ends[edge, 1] * width


def add_by_strips(
    tile: Tiles,
    directed: bool,
    first: Array,
    rounds: int,
    table: KeyTable,
    weights: Array,
    out: Array,
) -> None:
    """Add to `out[c, lane]` the weight of each colour after the first, by round and then node."""
    room = room_for(len(first), STRIP, directed)
    _score(_in_strips(tile, len(first)), directed, first, rounds, table, weights, room, out)


@uncounted_kernel
def _score(
    strips: Strips,
    directed: bool,
    first: Array,
    rounds: int,
    table: KeyTable,
    weights: Array,
    room: Room,
    out: Array,
) -> None:
    values = values_in(room, len(first), STRIP, directed)
    for start in range(0, out.shape[1], STRIP):
        begin(first, values)
        for done in range(rounds):
            if directed:
                point(values)
            _add_neighbours(strips, start // STRIP, values)
            recolour(values, done + 1 == rounds, table, weights, out, start)
