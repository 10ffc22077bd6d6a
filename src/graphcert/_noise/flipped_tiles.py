"""Candidates as tiles: the words of a graph, or of its noisy copies, with a few bits toggled."""

import numpy as np

from graphcert._compiled import ALL_BITS, ONE, ZERO, inlined, kernel
from graphcert._noise.tiles import LANES, Tiles
from graphcert._types import Array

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
