"""How a block of samples is kept: 64 samples to a tile, and a bit for each in a pair's word.

A tile lists, in sorted order, the pairs that are an edge in at least one of its samples. So it
tells nothing that the samples themselves do not. An attack's candidates are tiles too: the words of
a graph, or of its noisy copies, with a few bits toggled.
"""

from typing import NamedTuple

import numpy as np

from graphcert._compiled import ALL_BITS, ONE, ZERO, inlined, kernel, lowest_bit
from graphcert._types import Array

LANES = 64


class Tiles(NamedTuple):
    """Tile t holds entries `starts[t]:starts[t + 1]`; sample 64t + i has those with bit i set."""

    starts: Array  # int64
    u: Array  # uint32
    v: Array  # uint32
    lanes: Array  # uint64


def pack(edges: Array, offsets: Array, num_nodes: int) -> tuple[Tiles, Array]:
    """Tiles from edge lists, and for each entry a row of `edges` that it came from."""
    count = len(offsets) - 1
    sample = np.repeat(np.arange(count), np.diff(offsets))
    keys = (sample // LANES * num_nodes + edges[:, 0]) * num_nodes + edges[:, 1]
    _, rows, entry = np.unique(keys, return_index=True, return_inverse=True)
    lanes = np.zeros(len(rows), np.uint64)
    np.bitwise_or.at(lanes, entry, ONE << (sample % LANES).astype(np.uint64))
    starts = np.searchsorted(sample[rows] // LANES, np.arange(-(-count // LANES) + 1))
    u, v = edges[rows, 0].astype(np.uint32), edges[rows, 1].astype(np.uint32)
    return Tiles(starts, u, v, lanes), rows


def spans(total: int, most: int) -> list[tuple[int, int]]:
    """Runs of at most so many samples that `cut` can take: each one's first, and its length."""
    size = most - most % LANES if most >= LANES else 1 << (max(1, most).bit_length() - 1)
    return [(first, min(size, total - first)) for first in range(0, total, size)]


def cut(tiles: Tiles, first: int, count: int) -> tuple[Tiles, slice | Array]:
    """Whole tiles from sample `first` on, or a part of one tile; and the entries that were kept."""
    tile, lane = divmod(first, LANES)
    starts = tiles.starts[tile : tile + 1 + -(-count // LANES)]
    kept = slice(starts[0], starts[-1])
    if count >= LANES:
        return Tiles(starts - starts[0], tiles.u[kept], tiles.v[kept], tiles.lanes[kept]), kept
    lanes = tiles.lanes[kept] >> np.uint64(lane) & np.uint64((1 << count) - 1)
    used = np.flatnonzero(lanes)
    entries = used + starts[0]
    return Tiles(np.array([0, len(used)]), tiles.u[entries], tiles.v[entries], lanes[used]), entries


def picked(tiles: Tiles, count: int, samples: Array, size: int) -> tuple[Tiles, Array]:
    """Those of `count` samples, in that order; and the entry that each new one came from.

    `size` exceeds every `u` and `v`."""
    offsets = edge_offsets(tiles, count)
    rows = np.concatenate([np.arange(offsets[i], offsets[i + 1]) for i in samples])
    entries = edge_entries(tiles, offsets)[rows]
    starts = np.append(0, np.diff(offsets)[samples].cumsum())
    packed, kept = pack(edge_list(tiles, entries), starts, size)
    return packed, entries[kept]


@kernel
def edge_offsets(tiles: Tiles, count: int) -> Array:
    offsets = np.zeros(count + 1, np.int64)
    for tile in range(len(tiles.starts) - 1):
        for entry in range(tiles.starts[tile], tiles.starts[tile + 1]):
            word = tiles.lanes[entry]
            while word != ZERO:
                offsets[tile * LANES + lowest_bit(word) + 1] += 1
                word &= word - ONE
    return np.cumsum(offsets)


@kernel
def edge_entries(tiles: Tiles, offsets: Array) -> Array:
    """The entry behind each row of the samples' edge lists."""
    entries = np.empty(offsets[-1], np.uint32)
    cursor = offsets.astype(np.uint64)
    for tile in range(len(tiles.starts) - 1):
        for entry in range(tiles.starts[tile], tiles.starts[tile + 1]):
            word = tiles.lanes[entry]
            while word != ZERO:
                sample = np.uint64(tile * LANES + lowest_bit(word))
                entries[cursor[sample]] = entry
                cursor[sample] += ONE
                word &= word - ONE
    return entries


@kernel
def edge_list(tiles: Tiles, entries: Array) -> Array:
    edges = np.empty((len(entries), 2), np.int64)
    for row in range(len(entries)):
        edges[row, 0], edges[row, 1] = tiles.u[entries[row]], tiles.v[entries[row]]
    return edges


@kernel
def fill_dense(tiles: Tiles, directed: bool, out: Array) -> None:
    for tile in range(len(tiles.starts) - 1):
        for entry in range(tiles.starts[tile], tiles.starts[tile + 1]):
            u, v, word = tiles.u[entry], tiles.v[entry], tiles.lanes[entry]
            while word != ZERO:
                sample = np.uint64(tile * LANES + lowest_bit(word))
                out[sample, u, v] = 1
                if not directed:
                    out[sample, v, u] = 1
                word &= word - ONE


# Pads a row of flips.
NO_FLIP = -1


@kernel
def side_by_side(edges: Array, keys: Array, shift: int, rows: Array) -> Tiles:
    """A sample for each candidate: the graph with these sorted edge keys, and the row's flips."""
    tiles = -(-len(rows) // LANES)
    out = _empty(tiles, tiles * len(edges) + rows.size)
    marks, masks = np.empty(LANES * rows.shape[1], np.int64), np.empty(rows.size, np.uint64)
    words = np.empty(len(edges), np.uint64)
    for tile in range(tiles):
        lanes, count = min(LANES, len(rows) - tile * LANES), 0
        for lane in range(lanes):
            for flip in rows[tile * LANES + lane]:
                if flip != NO_FLIP:
                    marks[count] = keys[flip] << 6 | lane
                    count += 1
        marks[:count].sort()
        for i in range(count):
            masks[i] = ONE << np.uint64(marks[i] & 63)
            marks[i] >>= 6
        words[:] = ALL_BITS >> np.uint64(LANES - lanes)
        _toggle(edges, words, marks[:count], masks, shift, out, tile)
    return _used(out)


@kernel
def one_after_another(noisy: Tiles, keys: Array, changes: Array, shift: int, rows: Array) -> Tiles:
    """All the noisy copies, once for each candidate. In tile t, flip f toggles `changes[f, t]`."""
    each = len(noisy.starts) - 1
    out = _empty(len(rows) * each, len(rows) * len(noisy.u) + rows.size * each)
    edges = noisy.u.astype(np.int64) << shift | noisy.v.astype(np.int64)
    masks = np.empty(rows.shape[1], np.uint64)
    for row in range(len(rows)):
        flips = rows[row][rows[row] != NO_FLIP]
        flips = flips[np.argsort(keys[flips])]
        marks = keys[flips]
        for tile in range(each):
            for i in range(len(flips)):
                masks[i] = changes[flips[i], tile]
            first, last = noisy.starts[tile], noisy.starts[tile + 1]
            words = noisy.lanes[first:last]
            _toggle(edges[first:last], words, marks, masks, shift, out, row * each + tile)
    return _used(out)


@inlined
def _empty(tiles: int, entries: int) -> Tiles:
    u, v = np.empty(entries, np.uint32), np.empty(entries, np.uint32)
    return Tiles(np.zeros(tiles + 1, np.int64), u, v, np.empty(entries, np.uint64))


@inlined
def _used(tiles: Tiles) -> Tiles:
    size = tiles.starts[-1]
    return Tiles(tiles.starts, tiles.u[:size], tiles.v[:size], tiles.lanes[:size])


@inlined
def _toggle(
    edges: Array, words: Array, marks: Array, masks: Array, shift: int, out: Tiles, tile: int
) -> None:
    """Write one tile: a merge of two sorted lists of keys, whose words are XORed."""
    size, edge, mark = out.starts[tile], 0, 0
    while edge < len(edges) or mark < len(marks):
        word = ZERO
        if mark == len(marks) or (edge < len(edges) and edges[edge] <= marks[mark]):
            key, word = edges[edge], words[edge]
            edge += 1
        else:
            key = marks[mark]
        while mark < len(marks) and marks[mark] == key:
            word ^= masks[mark]
            mark += 1
        if word != ZERO:
            out.u[size], out.v[size], out.lanes[size] = key >> shift, key & (1 << shift) - 1, word
            size += 1
    out.starts[tile + 1] = size
