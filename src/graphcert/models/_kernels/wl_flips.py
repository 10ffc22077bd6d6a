"""WL's scores for one tile whose samples differ little: colour one graph, and follow the flips.

That graph, the base, has the edges that most of the tile's samples have. It only saves work: a
sample gets the colours that it has alone, and their weights are added in the same order.
"""

import threading
from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import ALL_BITS, ONE, ZERO, count_bits, inlined, kernel, lowest_bit
from graphcert._noise.tiles import LANES, Tiles
from graphcert._types import Array
from graphcert.models._robust.wl_colours import (
    Colouring,
    Readers,
    add_flip,
    coloured,
    make_propagation,
    readers_of,
    recolour,
    reset,
    spread,
)
from graphcert.models._vocabulary import KeyTable, place, places

# A step follows an arc or recolours a node. A round in full costs about so many of them.
_STEPS_PER_EDGE, _STEPS_PER_NODE = 2, 8
# A step may leave a change, which takes 12 bytes.
_MOST_STEPS = 1 << 25
# The first lanes may take the steps of so many more.
_LANES_OF_CREDIT = 8

_last = threading.local()


class _Changes(NamedTuple):
    """Where samples have other weights than the base: a linked list for each round and node."""

    last: Array  # by round and node: its last change, counting from 1, or 0
    before: Array  # by change: the one before it in its list, or 0
    lane: Array
    place: Array


def add_by_flips(
    tile: Tiles,
    directed: bool,
    first: Array,
    rounds: int,
    table: KeyTable,
    weights: Array,
    out: Array,
) -> bool:
    """As `add_by_strips`; or False, with `out` as it was, if the flips reach too far to pay."""
    if rounds < 2:  # Preparing the base costs about a round in full.
        return False
    n, lanes = len(first), out.shape[1]
    in_full = (_STEPS_PER_EDGE * len(tile.lanes) + _STEPS_PER_NODE * n) * lanes // LANES
    most_steps = min(_MOST_STEPS, (rounds - 1) * in_full)
    # Half is kept in reserve, since degrees vary.
    most_flips = int(most_steps / 2 / _steps_per_flip(n, 2 * len(tile.lanes) / n, rounds))
    flips = np.zeros(lanes, np.int64)
    if not _count_flips(tile, most_flips, flips):
        return False
    entries = np.empty((lanes, flips.max()), np.int64)
    _list_flips(tile, entries)
    base, readers = _base_of(tile, lanes, directed, first, rounds)
    found = places(table, base.colours[1:].ravel())
    changes = _Changes(np.zeros(rounds * n, np.uint32), *np.empty((3, most_steps), np.uint32))
    if not _follow(tile, base, readers, flips, entries, table, found, changes):
        return False
    _add_in_order(weights, found, changes, out)
    return True


def _base_of(
    tile: Tiles, lanes: int, directed: bool, first: Array, rounds: int
) -> tuple[Colouring, Readers]:
    """The tiles of a graph mostly have one base, so each thread keeps its last."""
    if kept := getattr(_last, "base", None):
        base, readers = kept
        alike = (base.directed, len(base.sums)) == (directed, rounds)
        if alike and np.array_equal(base.colours[0], first) and _is_base(tile, lanes, base.edges):
            return base, readers
    in_base = np.bitwise_count(tile.lanes) > lanes // 2
    edges = np.empty((np.count_nonzero(in_base), 2), np.int64)
    edges[:, 0], edges[:, 1] = tile.u[in_base], tile.v[in_base]
    base = coloured(edges, directed, first, rounds)
    _last.base = base, (readers := readers_of(base))
    return base, readers


def _steps_per_flip(n: int, degree: float, rounds: int) -> float:
    """The arcs followed and the nodes recoloured, if all nodes had this degree."""
    steps = reached = 2.0
    for _ in range(rounds - 1):
        followed = reached * degree
        reached = min(n, reached + followed)
        steps += followed + reached
    return steps


@inlined
def _in_base(word: Any, lanes: int) -> bool:
    return 2 * count_bits(word) > lanes


@inlined
def _flipped(word: Any, lanes: int) -> Any:
    """The lanes in which a pair is not as in the base."""
    return word ^ (ALL_BITS >> np.uint64(LANES - lanes)) if _in_base(word, lanes) else word


@kernel
def _count_flips(tile: Tiles, most: int, flips: Array) -> bool:
    """Count each lane's flips, unless there are more than `most` in all."""
    for word in tile.lanes:
        word = _flipped(word, len(flips))
        most -= count_bits(word)
        if most < 0:
            return False
        while word != ZERO:
            flips[lowest_bit(word)] += 1
            word &= word - ONE
    return True


@kernel
def _list_flips(tile: Tiles, entries: Array) -> None:
    """Start each lane's row with the entries that it flips."""
    listed = np.zeros(len(entries), np.int64)
    for entry in range(len(tile.lanes)):
        word = _flipped(tile.lanes[entry], len(entries))
        while word != ZERO:
            lane = lowest_bit(word)
            entries[lane, listed[lane]] = entry
            listed[lane] += 1
            word &= word - ONE


@kernel
def _is_base(tile: Tiles, lanes: int, edges: Array) -> bool:
    count = 0
    for entry in range(len(tile.lanes)):
        if _in_base(tile.lanes[entry], lanes):
            if count == len(edges):
                return False
            if edges[count, 0] != tile.u[entry] or edges[count, 1] != tile.v[entry]:
                return False
            count += 1
    return count == len(edges)


@kernel
def _follow(
    tile: Tiles,
    base: Colouring,
    readers: Readers,
    flips: Array,
    entries: Array,
    table: KeyTable,
    found: Array,
    changes: _Changes,
) -> bool:
    """Fill `changes`, unless that is on course for more steps than they have room for."""
    scratch = make_propagation(base, entries.shape[1])
    rounds, n = base.sums.shape
    steps, change = ZERO, 0
    for lane in range(len(flips)):
        allowed = len(changes.lane) * (lane + 1 + _LANES_OF_CREDIT)
        allowed //= len(flips) + _LANES_OF_CREDIT
        arcs = count = ZERO
        for entry in entries[lane, : flips[lane]]:
            u, v = np.uint64(tile.u[entry]), np.uint64(tile.v[entry])
            present = _in_base(tile.lanes[entry], len(flips))
            arcs, count = add_flip(scratch, base.directed, u, v, present, arcs, count)
        for t in range(rounds):
            for x in scratch.reached[: count if t else ZERO]:
                steps += readers.starts[x + ONE] - readers.starts[x]
            count = spread(scratch, readers, base.colours, t, arcs, count)
            steps += count
            if steps >= np.uint64(allowed):
                return False
            for x in scratch.reached[:count]:
                at, new = np.uint64(t * n) + x, place(table, recolour(scratch, base, t, x)[0])
                if new != np.uint64(found[at]):
                    change += 1
                    changes.lane[change], changes.place[change] = lane, new
                    changes.before[change], changes.last[at] = changes.last[at], change
        reset(scratch, count)
    return True


@kernel
def _add_in_order(weights: Array, found: Array, changes: _Changes, out: Array) -> None:
    """Sums of floats depend on their order, so the base's score cannot be corrected afterwards."""
    lanes = out.shape[1]
    scores, terms = np.empty(lanes, out.dtype), np.empty(lanes, weights.dtype)
    for label in range(len(out)):
        for lane in range(lanes):
            scores[lane] = out[label, lane]
        for at in range(len(found)):
            weight, change = weights[label, found[at]], changes.last[at]
            for lane in range(lanes):
                terms[lane] = weight
            while change:
                terms[changes.lane[change]] = weights[label, changes.place[change]]
                change = changes.before[change]
            for lane in range(lanes):
                scores[lane] += terms[lane]
        for lane in range(lanes):
            out[label, lane] = scores[lane]
