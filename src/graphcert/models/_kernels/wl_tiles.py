"""WL's colours and scores for all lanes of a tile at once.

Node u of lane i has its value at `u * width + i`. Sums of floats depend on their order, so every
way to score adds the weights by round, and then by node.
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
    lowest_bit,
    prefetch,
    uncounted_kernel,
)
from graphcert._noise import recycling
from graphcert._noise.tiles import LANES, Tiles
from graphcert._types import Array
from graphcert.models._robust.wl_colours import OUTGOING, OWN
from graphcert.models._vocabulary import KeyTable, mix, place

# So many values fill a cache line.
LINE = 8
# A pair that is an edge in more samples than this is cheaper as masked vector operations.
_FEW_LANES = 6
# So many values go through all steps between two rounds while they are in the nearest cache. Few
# lanes are added up a column at a time, which is faster if it is short.
_FEW_AT_ONCE, _AT_ONCE = 1 << 9, 1 << 11
# Past this many values, a neighbour's are out of the cache, and are fetched some edges ahead.
_CACHED_VALUES = 1 << 15
_AHEAD = 4

Room = tuple[Array, Array, Array]


class Values(NamedTuple):
    """Scratch space for so many lanes of each node."""

    width: Any
    colours: Array
    sums: Array  # what the next colours are hashes of
    outgoing: Array  # the colours as they count in the node that points to them
    places: Array
    terms: Array


class _Arcs(NamedTuple):
    """Scratch space for one tile's edges."""

    common: Array  # entries that many lanes have
    rare: Array  # for each edge that few lanes have, the positions of its two ends
    words: Array  # the lanes of such an entry that are not yet listed


_NO_TABLE = KeyTable(np.zeros(2, np.uint64), np.zeros(1, np.uint32), np.uint64(63))
_NOT_KEPT = np.empty((0, 0, 0), np.uint64)


def colours_of(tiles: Tiles, count: int, directed: bool, first: Array, rounds: int) -> Array:
    """The colour of every (round, node, sample)."""
    kept = np.empty((rounds + 1, len(first), count), np.uint64)
    kept[0] = first[:, None]
    weights, out = np.empty((0, 3), np.float32), np.empty((0, count), np.float32)
    add_by_tiles(tiles, directed, first, rounds, _NO_TABLE, weights, out, kept)
    return kept


def add_by_tiles(
    tiles: Tiles,
    directed: bool,
    first: Array,
    rounds: int,
    table: KeyTable,
    weights: Array,
    out: Array,
    kept: Array = _NOT_KEPT,
) -> None:
    """Add to `out[c, sample]` the weight of each colour after the first."""
    count = out.shape[1]
    # Only common entries need whole lines.
    width = count if count <= _FEW_LANES else min(LANES, -(-count // LINE) * LINE)
    most = len(tiles.lanes) if count <= LANES else np.diff(tiles.starts).max()
    arcs = _Arcs(
        np.empty(most, np.uint32),
        np.empty((most * min(count, _FEW_LANES), 2), np.uint64),
        np.empty((most, 3), np.uint64),
    )
    room = room_for(len(first), width, directed)
    _score(tiles, directed, first, rounds, table, weights, out, kept, width, arcs, room)


def room_for(nodes: int, width: int, directed: bool) -> Room:
    words = recycling.empty(((2 + directed) * nodes * width + LINE,), np.uint64)
    return words, np.empty(_AT_ONCE, np.uint32), np.empty(_AT_ONCE, np.float32)


@inlined
def values_in(room: Room, nodes: int, width: int, directed: bool) -> Values:
    """They start with a cache line."""
    words, places, terms = room
    size, at = nodes * width, -np.int64(words.ctypes.data >> np.uint64(3)) % LINE
    colours, sums = words[at : at + size], words[at + size : at + 2 * size]
    at += 2 * size * directed
    return Values(np.uint64(width), colours, sums, words[at : at + size], places, terms)


@uncounted_kernel
def _score(
    tiles: Tiles,
    directed: bool,
    first: Array,
    rounds: int,
    table: KeyTable,
    weights: Array,
    out: Array,
    kept: Array,
    width: int,
    arcs: _Arcs,
    room: Room,
) -> None:
    values = values_in(room, len(first), width, directed)
    for tile in range(len(tiles.starts) - 1):
        common, rare = _sort_arcs(tiles, tile, values.width, arcs)
        start = tile * LANES
        begin(first, values)
        for done in range(rounds):
            if directed:
                point(values)
            _add_neighbours(tiles, arcs, common, rare, values)
            recolour(values, done + 1 == rounds, table, weights, out, start)
            for node in range(len(first) if len(kept) else 0):
                for lane in range(min(LANES, out.shape[1] - start)):
                    kept[done + 1, node, start + lane] = values.colours[node * width + lane]


@inlined
def _sort_arcs(tiles: Tiles, tile: int, width: Any, arcs: _Arcs) -> tuple[Any, Any]:
    """Fill `arcs` from one tile; returns how many are common and how many rare.

    No branch could be predicted, so every item is written, and kept only if it counts. Each pass
    lists one more lane of the rare entries."""
    common = rare = left = ZERO
    words = arcs.words
    for entry in range(np.uint64(tiles.starts[tile]), np.uint64(tiles.starts[tile + 1])):
        word = tiles.lanes[entry]
        many = np.uint64(count_bits(word) > _FEW_LANES)
        arcs.common[common], words[left, 0] = entry, word
        words[left, 1], words[left, 2] = tiles.u[entry] * width, tiles.v[entry] * width
        common, left = common + many, left + np.uint64(word != ZERO) - many
    while left:
        listed, left = left, ZERO
        for i in range(listed):
            word, u, v = words[i, 0], words[i, 1], words[i, 2]
            lane = np.uint64(lowest_bit(word))
            arcs.rare[rare, 0], arcs.rare[rare, 1] = u + lane, v + lane
            word &= word - ONE
            words[left, 0], words[left, 1], words[left, 2] = word, u, v
            rare, left = rare + ONE, left + np.uint64(word != ZERO)
    return common, rare


@inlined
def _add_neighbours(tiles: Tiles, arcs: _Arcs, common: Any, rare: Any, values: Values) -> None:
    """For each edge (u, v), add u's colour to v's sum, and v's outgoing one to u's."""
    width, colours, sums, outgoing, _, _ = values
    large, line = len(sums) > _CACHED_VALUES, np.uint64(LINE)
    for index in range(common):
        entry = np.uint64(arcs.common[index])
        u, v, word = tiles.u[entry] * width, tiles.v[entry] * width, tiles.lanes[entry]
        if large and index + np.uint64(_AHEAD) < common:
            ahead = tiles.v[arcs.common[index + np.uint64(_AHEAD)]] * width
            for at in range(width // line):
                prefetch(sums, ahead + at * line)
                prefetch(outgoing, ahead + at * line)
        lane = ZERO
        while lane < width:
            present = np.uint8(word >> lane)
            add_eight(sums, v + lane, colours, u + lane, present)
            add_eight(sums, u + lane, outgoing, v + lane, present)
            lane += line
    for index in range(rare):
        if large and index + np.uint64(8 * _AHEAD) < rare:
            ahead = arcs.rare[index + np.uint64(8 * _AHEAD), 1]
            prefetch(sums, ahead)
            prefetch(outgoing, ahead)
        u, v = arcs.rare[index, 0], arcs.rare[index, 1]
        sums[v] += colours[u]
        sums[u] += outgoing[v]


@inlined
def begin(first: Array, values: Values) -> None:
    for node in range(np.uint64(len(first))):
        colour, at = first[node], node * values.width
        for lane in range(values.width):
            values.colours[at + lane], values.sums[at + lane] = colour, colour * OWN


@inlined
def point(values: Values) -> None:
    for i in range(len(values.colours)):
        values.outgoing[i] = values.colours[i] * OUTGOING


@inlined
def recolour(
    values: Values, last: bool, table: KeyTable, weights: Array, out: Array, start: int
) -> None:
    """Hash the sums, and add the new colours' weights to the samples from `start` on."""
    width, colours, sums, _, places, terms = values
    nodes = np.uint64(_AT_ONCE if width > LINE else _FEW_AT_ONCE) // width
    at, total = ZERO, np.uint64(len(colours))
    while at < total:
        size = min(nodes * width, total - at)
        _hash(colours[at : at + size], sums[at : at + size], last)
        for label in range(len(out)):
            if label == 0:
                _look_up(table, colours[at : at + size], weights, places, terms)
            else:
                for i in range(size):
                    terms[i] = weights[label, places[i]]
            _add_rows(terms, size, width, out[label][start : start + np.int64(width)])
        at += size


@bare
def _hash(colours: Array, sums: Array, last: bool) -> None:
    """Not inlined, nor is the next: in a large function their loops would run out of registers."""
    for i in range(len(colours)):
        colours[i] = colour = mix(sums[i])
        if not last:
            sums[i] = colour * OWN


@bare
def _look_up(table: KeyTable, colours: Array, weights: Array, places: Array, terms: Array) -> None:
    """The colours' weights in the first row, and their places if there are more rows."""
    for i in range(len(colours)):
        found = place(table, colours[i])
        terms[i] = weights[0, found]
        if len(weights) > 1:
            places[i] = found


@inlined
def _add_rows(terms: Array, size: Any, width: Any, scores: Array) -> None:
    """Add the first `size` terms, a row at a time. There may be fewer scores than columns."""
    lanes, nodes = np.uint64(len(scores)), size // width
    if width > LINE:
        for node in range(nodes):
            for lane in range(lanes):
                scores[lane] += terms[node * width + lane]
        return
    for lane in range(lanes):  # Too few for a vector loop, so each sum stays in a register.
        score = scores[lane]
        for node in range(nodes):
            score += terms[node * width + lane]
        scores[lane] = score
