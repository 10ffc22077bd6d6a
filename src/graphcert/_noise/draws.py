"""The compiled draws. `docs/method.md` bounds how far they are from the stated law."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import ALL_BITS, ONE, ZERO, bare_kernel, inlined, kernel
from graphcert._noise import recycling
from graphcert._noise.quads import any_set, load, store, where
from graphcert._noise.tiles import LANES, Tiles
from graphcert._types import Array

State = tuple[Any, Any, Any, Any]

# Some of four blocks nearly always need so many bits, which are cheaper without a branch.
_SURELY = 10

NO_HITS = np.empty(0, np.int64)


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


class Block(NamedTuple):
    count: int  # type: ignore[assignment]
    seed: Array  # of its Bernoulli draws
    hits: Array  # sorted, as `draw_rare_edges` gives them


@inlined
def next_word(state: State) -> tuple[Any, State]:
    """NumPy's SFC64, here so that its state stays in registers. Four run side by side as quads."""
    a, b, c, counter = state
    word = a + b + counter
    rotated = (c << np.uint64(24)) | (c >> np.uint64(40))
    return word, (b ^ (b >> np.uint64(11)), c + (c << np.uint64(3)), rotated + word, counter + ONE)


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


def merge(listed: Bernoullis, blocks: Sequence[Block], shift: int) -> Iterator[Tiles]:
    """For up to four blocks: make the draws and merge in the hits. A pair with its own draw ignores
    its hits.

    The blocks' generators run side by side, and each gives the words that it would give alone."""
    tiles = [-(-block.count // LANES) for block in blocks]
    # The draws lie at the end of a row, so that merging never overwrites one that it has to read.
    first = max(len(block.hits) for block in blocks) + 1
    most = first + max(tiles) * len(listed.keys)
    lanes = recycling.empty((len(blocks), most), np.uint64)
    seeds = np.zeros((len(blocks), 4), np.uint64)
    used = np.zeros((len(blocks), max(tiles)), np.uint64)
    for row, (count, seed, _) in enumerate(blocks):
        seeds[row], used[row, : count // LANES] = seed, ALL_BITS
        used[row, count // LANES : tiles[row]] = (1 << count % LANES) - 1
    _draw(listed, seeds, used, lanes, first)
    for block, words, own in zip(blocks, lanes, tiles, strict=True):
        starts = np.zeros(own + 1, np.int64)
        u, v = recycling.empty((most,), np.uint32), recycling.empty((most,), np.uint32)
        size = _merge(listed.keys, block.hits, shift, first, Tiles(starts, u, v, words))
        yield Tiles(starts, u[:size], v[:size], words[:size])


@bare_kernel
def _draw(listed: Bernoullis, seeds: Array, used: Array, out: Array, at: int) -> None:
    """For each tile and pair, the `used` lanes that have it. Each block has a row of the arrays.

    A draw succeeds if a uniform 64-bit number is below the threshold. The numbers are revealed from
    the top bit down, and each bit settles half of the lanes that are still tied."""
    state = (load(seeds, 0), load(seeds, 1), load(seeds, 2), load(seeds, 3))
    for tile in range(used.shape[1]):
        lanes = load(used, tile)
        for index in range(len(listed.keys)):
            threshold, below, tied = listed.threshold[index], lanes & ZERO, lanes
            if threshold != ZERO:
                for _ in range(8):  # Nearly always needed, and cheaper without a branch.
                    word, state = next_word(state)
                    threshold, below, tied = _compare_bit(threshold, below, tied, word)
            asked = 8
            while threshold != ZERO and (asked < _SURELY or any_set(tied)):
                # A block with no lane tied takes no word.
                word, (a, b, c, counter) = next_word(state)
                state = (
                    where(tied, a, state[0]),
                    where(tied, b, state[1]),
                    where(tied, c, state[2]),
                    where(tied, counter, state[3]),
                )
                threshold, below, tied = _compare_bit(threshold, below, tied, word)
                asked += 1
            store(out, at, lanes & listed.present[index] ^ below)
            at += 1


@inlined
def _compare_bit(threshold: Any, below: Any, tied: Any, word: Any) -> Any:
    """One more bit of each lane's random number, against the threshold's top bit."""
    bit = ZERO - (threshold >> np.uint64(63))
    return threshold << ONE, below | (tied & word & bit), tied & (word ^ bit)


@bare_kernel
def _merge(keys: Array, hits: Array, shift: int, first: int, out: Tiles) -> Any:
    """The draws are in `out.lanes`, from `first` on."""
    starts, u, v, lanes = out
    mask, at = (1 << shift) - 1, np.uint64(first)
    size = hit = ZERO
    for tile in range(len(starts) - 1):
        for index in range(len(keys) + 1):
            last = index == len(keys)
            key = (tile << 2 * shift) + ((1 << 2 * shift) - 1 if last else keys[index])
            while hit < np.uint64(len(hits)) and hits[hit] >> 6 <= key:
                pair, word = hits[hit] >> 6, ZERO
                while hit < np.uint64(len(hits)) and hits[hit] >> 6 == pair:
                    word |= ONE << np.uint64(hits[hit] & 63)
                    hit += ONE
                u[size], v[size], lanes[size] = pair >> shift & mask, pair & mask, word
                size += np.uint64(pair != key)
            if not last:
                word, at = lanes[at], at + ONE
                u[size], v[size], lanes[size] = key >> shift & mask, key & mask, word
                size += np.uint64(word != ZERO)
        starts[tile + 1] = size
    return size
