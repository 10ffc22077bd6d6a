"""The compiled draws. `docs/method.md` bounds how far they are from the stated law."""

import math
from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import ALL_BITS, ONE, ZERO, inlined, kernel
from graphcert._noise.tiles import LANES, Tiles
from graphcert._types import Array

State = tuple[Any, Any, Any, Any]


class Bernoullis(NamedTuple):
    """Pairs that get a Bernoulli draw of their own in every sample."""

    keys: Array  # sorted
    present: Array  # all ones where the pair is an edge unless its draw succeeds
    threshold: Array  # the draw's probability, times 2**64


class GeometricSkips(NamedTuple):
    """Rectangles of pairs where new edges are so rare that it pays to jump from one to the next."""

    log_absent: Array  # for each rate, log(1 - add)
    last: Array  # for each rate, where its rectangles end
    row: Array
    column: Array
    width: Array
    area: Array
    order: Array


@inlined
def next_word(state: State) -> tuple[Any, State]:
    """NumPy's SFC64, here so that its state stays in registers."""
    a, b, c, counter = state
    word = a + b + counter
    rotated = (c << np.uint64(24)) | (c >> np.uint64(40))
    return word, (b ^ (b >> np.uint64(11)), c + (c << np.uint64(3)), rotated + word, counter + ONE)


@inlined
def _compare_bit(threshold: Any, below: Any, tied: Any, state: State) -> Any:
    """Reveal one more bit of each lane's random number, against the threshold's top bit."""
    word, state = next_word(state)
    bit = ZERO - (threshold >> np.uint64(63))
    return threshold << ONE, below | (tied & word & bit), tied & (word ^ bit), state


@inlined
def _bernoulli(threshold: Any, lanes: Any, state: State) -> tuple[Any, State]:
    """In each lane, whether a uniform 64-bit number is below the threshold.

    The numbers are revealed from the top bit down, and each bit settles half of the open lanes.
    """
    below, tied = ZERO, lanes
    for _ in range(8):  # Nearly always needed, and cheaper without a branch.
        threshold, below, tied, state = _compare_bit(threshold, below, tied, state)
    while tied != ZERO and threshold != ZERO:
        threshold, below, tied, state = _compare_bit(threshold, below, tied, state)
    return below, state


@inlined
def _gap(log_absent: float, state: State) -> tuple[int, State]:
    """The number of pairs that stay absent before the next new edge."""
    word, state = next_word(state)
    uniform = (np.int64(word >> np.uint64(11)) + 1) * 2.0**-53
    return int(min(math.log(uniform) / log_absent, 2.0**62)), state


@kernel
def draw_rare_edges(
    skips: GeometricSkips, shift: int, directed: bool, count: int, seed: Array, hits: Array
) -> int:
    """Fill `hits` with the rare new edges as (tile, u, v, lane); -1 if it is too short."""
    state = (seed[0], seed[1], seed[2], seed[3])
    found, first = 0, 0
    for rate in range(len(skips.last)):
        position, state = _gap(skips.log_absent[rate], state)
        for box in range(first, skips.last[rate]):
            size = skips.area[box] * count
            while position < size:
                pair, sample = divmod(position, count)
                i, j = divmod(pair, skips.width[box])
                i, j = i + skips.row[box], j + skips.column[box]
                # An undirected pair lies in the rectangles twice, and only one of the two counts.
                if i < j or (directed and i > j):
                    u, v = skips.order[i], skips.order[j]
                    if not directed:
                        u, v = min(u, v), max(u, v)
                    if found == len(hits):
                        return -1
                    hits[found] = ((sample >> 6 << shift | u) << shift | v) << 6 | sample & 63
                    found += 1
                gap, state = _gap(skips.log_absent[rate], state)
                position += gap + 1
            position -= size
        first = skips.last[rate]
    return found


def merge(listed: Bernoullis, hits: Array, shift: int, count: int, seed: Array) -> Tiles:
    """Make the draws and merge in the sorted hits. A pair with its own draw ignores its hits."""
    tiles = -(-count // LANES)
    most = tiles * len(listed.keys) + len(hits) + 1
    # NumPy asks for huge pages, which a large graph needs; Numba's allocator does not.
    u, v, lanes = np.empty(most, np.uint32), np.empty(most, np.uint32), np.empty(most, np.uint64)
    starts = np.zeros(tiles + 1, np.int64)
    size = _draw_and_merge(listed, hits, shift, count, seed, Tiles(starts, u, v, lanes))
    return Tiles(starts, u[:size], v[:size], lanes[:size])


@kernel
def _draw_and_merge(
    listed: Bernoullis, hits: Array, shift: int, count: int, seed: Array, out: Tiles
) -> int:
    state = (seed[0], seed[1], seed[2], seed[3])
    starts, u, v, lanes = out
    mask = (1 << shift) - 1
    size, hit = 0, 0
    for tile in range(len(starts) - 1):
        used = ALL_BITS >> np.uint64(max(0, (tile + 1) * LANES - count))
        for index in range(len(listed.keys) + 1):
            last = index == len(listed.keys)
            key = (tile << 2 * shift) + ((1 << 2 * shift) - 1 if last else listed.keys[index])
            while hit < len(hits) and hits[hit] >> 6 <= key:
                pair, word = hits[hit] >> 6, ZERO
                while hit < len(hits) and hits[hit] >> 6 == pair:
                    word |= ONE << np.uint64(hits[hit] & 63)
                    hit += 1
                u[size], v[size], lanes[size] = pair >> shift & mask, pair & mask, word
                size += pair != key
            if not last:
                word = listed.present[index] & used
                if listed.threshold[index] != ZERO:
                    toggled, state = _bernoulli(listed.threshold[index], used, state)
                    word ^= toggled
                u[size], v[size], lanes[size] = key >> shift & mask, key & mask, word
                size += word != ZERO
        starts[tile + 1] = size
    return size
