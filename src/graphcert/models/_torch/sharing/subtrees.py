"""Where samples take their edges from few pairs, their bits number a node's neighbourhood directly.

A node's neighbourhood is decided by which pairs lie on the walks into it, of so many hops and
without turning back. Those form a tree, and its subtrees are counted in a mixed radix: an absent
arc is 0, and one that is present is 1 plus the number that the arcs into its source make.
"""

from typing import NamedTuple

import numpy as np

from graphcert._compiled import ONE, kernel
from graphcert._noise.tiles import LANES, Tiles
from graphcert._types import Array
from graphcert.models._torch.vectors import load, plus, store, times, where_set, zeros

# Subtrees are numbered in 16 bits, over all nodes.
_BITS = 16


class Subtrees(NamedTuple):
    """Node v has the arcs `starts[v]:starts[v + 1]` into it, and the subtrees from `first[v]` on.
    `radix[h, arc]` counts those of an arc, h hops deep."""

    starts: Array
    source: Array
    pair: Array
    radix: Array
    first: Array

    @classmethod
    def of(
        cls, u: Array, v: Array, nodes: int, mirrored: bool, depth: int, most: int
    ) -> "Subtrees | None":
        """Those of these pairs, unless there are more than `most`."""
        if len(u) > _BITS * nodes or nodes > most:
            return None
        made = cls(*_count(u, v, nodes, mirrored, depth))
        return made if made.total <= min(most, (1 << _BITS) - 1) else None

    @property
    def total(self) -> int:
        return int(self.first[-1])

    def examples(self, u: Array, v: Array) -> tuple[Tiles, Array]:
        """Sample i has just the pairs of subtree i. Also the pair of each of their entries."""
        words = np.zeros((-(-self.total // LANES), len(u)), np.uint64)
        _spell(self, words)
        tile, pair = words.nonzero()
        starts = np.searchsorted(tile, np.arange(len(words) + 1))
        return Tiles(starts, u[pair], v[pair], words[tile, pair]), pair

    def of_examples(self, states: Array) -> Array:
        """Of the `states` of those samples, the one at each subtree's node."""
        each, sizes = np.arange(self.total), np.diff(self.first)
        found: Array = states[each // LANES, np.arange(len(sizes)).repeat(sizes), each % LANES]
        return found

    def numbers(self, tiles: Tiles, pair_of_entry: Array) -> Array:
        """The subtree of each node of each sample, by tile, node and lane."""
        out = np.empty((len(tiles.starts) - 1, len(self.first) - 1, LANES), np.uint32)
        below = np.zeros((*self.radix.shape, LANES), np.uint16)
        _number(self, tiles, pair_of_entry, np.empty(len(self.pair), np.uint64), below, out)
        return out


@kernel
def _count(u: Array, v: Array, nodes: int, mirrored: bool, depth: int) -> tuple[Array, ...]:
    """Counts stop at `1 << _BITS`."""
    starts, most = np.zeros(nodes + 2, np.int64), 1 << _BITS
    for i in range(len(u)):
        starts[v[i] + 2] += 1
        starts[u[i] + 2] += mirrored and u[i] != v[i]
    for node in range(nodes):
        starts[node + 2] += starts[node + 1]
    source, pair = np.zeros(starts[-1], np.int64), np.zeros(starts[-1], np.int64)
    for i in range(len(u)):
        for back in range(1 + (mirrored and u[i] != v[i])):
            one, other = (v[i], u[i]) if back else (u[i], v[i])
            source[starts[other + 1]], pair[starts[other + 1]] = one, i
            starts[other + 1] += 1
    radix, first = np.zeros((depth + 1, len(pair)), np.int64), np.zeros(nodes + 1, np.int64)
    for hops in range(depth + 1):
        for arc in range(len(pair)):
            count = 1 if hops else 0
            for inner in range(starts[source[arc]], starts[source[arc] + 1] if hops > 1 else 0):
                if pair[inner] != pair[arc]:
                    count *= radix[hops - 1, inner]
                if count >= most:
                    break
            radix[hops, arc] = min(most, 1 + count)
    for node in range(nodes):
        count = 1
        for arc in range(starts[node], starts[node + 1]):
            count = min(most, count * radix[depth, arc])
        first[node + 1] = first[node] + count
    return starts, source, pair, radix, first


@kernel
def _spell(trees: Subtrees, words: Array) -> None:
    starts, source, pair, radix, first = trees
    # What is left to spell: a node, the pair that led to it, its hops and its number.
    stack = np.zeros((1 + _BITS * len(radix), 4), np.int64)
    for root in range(len(first) - 1):
        for tree in range(first[root], first[root + 1]):
            stack[0, 0], stack[0, 1], stack[0, 2] = root, -1, len(radix) - 1
            stack[0, 3], size = tree - first[root], 1
            while size:
                size -= 1
                node, came, hops = stack[size, 0], stack[size, 1], stack[size, 2]
                left, arc = np.uint32(stack[size, 3]), starts[node + 1]
                while left:
                    arc -= 1
                    if pair[arc] != came:
                        base = np.uint32(radix[hops, arc])
                        left, digit = np.uint32(left // base), np.int64(left % base)
                        if digit:
                            words[tree // LANES, pair[arc]] |= ONE << np.uint64(tree % LANES)
                            stack[size, 0], stack[size, 1] = source[arc], pair[arc]
                            stack[size, 2], stack[size, 3], size = hops - 1, digit - 1, size + 1


@kernel
def _number(
    trees: Subtrees, tiles: Tiles, pair_of_entry: Array, words: Array, below: Array, out: Array
) -> None:
    starts, source, pair, radix, first = trees
    depth, arcs, nodes = len(radix) - 1, len(pair), out.shape[1]
    for tile in range(len(out)):
        for i in range(len(words)):
            words[i] = 0
        for entry in range(tiles.starts[tile], tiles.starts[tile + 1]):
            words[pair_of_entry[entry]] |= tiles.lanes[entry]
        for hops in range(1, depth + 1):
            for arc in range(arcs):
                number, node = zeros(below, LANES), source[arc]
                for inner in range(starts[node], starts[node + 1] if hops > 1 else 0):
                    if pair[inner] != pair[arc]:
                        digit = load(below, ((hops - 1) * arcs + inner) * LANES, number)
                        number = plus(times(number, radix[hops - 1, inner]), digit)
                number = where_set(words[pair[arc]], plus(number, 1))
                store(below, (hops * arcs + arc) * LANES, number)
        for node in range(nodes):
            number = zeros(below, LANES)
            for arc in range(starts[node], starts[node + 1]):
                digit = load(below, (depth * arcs + arc) * LANES, number)
                number = plus(times(number, radix[depth, arc]), digit)
            store(out, (tile * nodes + node) * LANES, plus(number, first[node]))
