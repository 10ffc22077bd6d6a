"""Sums over neighbours, for all 64 samples of a tile at once."""

from typing import NamedTuple

import numpy as np

from graphcert._compiled import ONE, ZERO, count_bits, inlined, kernel, lowest_bit, prefetch
from graphcert._noise.tiles import LANES, Tiles
from graphcert._types import Array

# A pair that is an edge in more samples than this is cheaper as one masked vector operation.
_FEW_LANES = 6
# Past this many values, a neighbour's are out of the cache, and are fetched some edges ahead.
_CACHED_VALUES = 1 << 15
_AHEAD = 4


class Arcs(NamedTuple):
    """Scratch space for one tile's edges. Node u of lane i has its value at `u * width + i`."""

    common: Array  # entries that many lanes have
    rare: Array  # (k, 2) positions of the edges that few lanes have


@kernel
def make_arcs(tiles: Tiles) -> Arcs:
    most = 0
    for tile in range(len(tiles.starts) - 1):
        most = max(most, tiles.starts[tile + 1] - tiles.starts[tile])
    return Arcs(np.empty(most, np.uint32), np.empty((most * _FEW_LANES, 2), np.uint64))


@inlined
def sort_arcs(tiles: Tiles, tile: int, width: int, arcs: Arcs) -> tuple[int, int]:
    """Fill `arcs` from one tile; returns how many are common and how many rare."""
    common, rare = 0, 0
    for entry in range(tiles.starts[tile], tiles.starts[tile + 1]):
        word = tiles.lanes[entry]
        if count_bits(word) > _FEW_LANES:
            arcs.common[common] = entry
            common += 1
            continue
        u, v = tiles.u[entry] * width, tiles.v[entry] * width
        while word != ZERO:
            arcs.rare[rare, 0], arcs.rare[rare, 1] = u + lowest_bit(word), v + lowest_bit(word)
            rare += 1
            word &= word - ONE
    return common, rare


@inlined
def add_neighbours(
    tiles: Tiles,
    arcs: Arcs,
    counts: tuple[int, int],
    width: int,
    from_source: Array,
    from_target: Array,
    sums: Array,
) -> None:
    """For each edge (u, v), add `from_source[u]` to `sums[v]` and `from_target[v]` to `sums[u]`."""
    lanes = np.uint64(min(width, LANES))
    large = len(sums) > _CACHED_VALUES
    for index in range(counts[0]):
        if large and index + _AHEAD < counts[0]:
            ahead = tiles.v[arcs.common[index + _AHEAD]] * lanes
            for line in range(0, width, 8):
                prefetch(sums, ahead + np.uint64(line))
                prefetch(from_target, ahead + np.uint64(line))
        entry = arcs.common[index]
        u, v, word = tiles.u[entry] * lanes, tiles.v[entry] * lanes, tiles.lanes[entry]
        for lane in range(lanes):
            sums[v + lane] += from_source[u + lane] & (ZERO - (word >> lane & ONE))
        for lane in range(lanes):
            sums[u + lane] += from_target[v + lane] & (ZERO - (word >> lane & ONE))
    for index in range(counts[1]):
        if large and index + 8 * _AHEAD < counts[1]:
            prefetch(sums, arcs.rare[index + 8 * _AHEAD, 1])
            prefetch(from_target, arcs.rare[index + 8 * _AHEAD, 1])
        u, v = arcs.rare[index, 0], arcs.rare[index, 1]
        sums[v] += from_source[u]
        sums[u] += from_target[v]
