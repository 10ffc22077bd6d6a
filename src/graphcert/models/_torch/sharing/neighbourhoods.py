"""Numbers the neighbourhoods that the nodes of some samples have, for each number of hops.

At 0 hops a node's neighbourhood is its sort. At h + 1 hops it is that sort with the list of its
arcs, each with its sort and with the neighbourhood at h hops of its other end. So one at h + 1 hops
determines the node's own at h hops, its parent. A list is numbered an arc at a time: a state is an
earlier state, a neighbour's state and an arc's sort. Repeats count, as degrees need.
"""

from typing import NamedTuple

import numpy as np

from graphcert._compiled import ONE, ZERO, count_bits, kernel, lowest_bit
from graphcert._noise.samples import Samples
from graphcert._noise.tiles import LANES, Tiles
from graphcert._types import Array
from graphcert.models._torch.sharing.inputs import ADDED_LOOP, Distinct, TripleTable, number_of

_FIRST_CAPACITY = 1 << 12
# Lists up to this length are sorted by insertion.
_SHORT = 16
_NO_PARENT = np.uint32(2**32 - 1)


class Incoming(NamedTuple):
    """The arcs into each neighbourhood `own` in turn, in the order of `edge_index`. Their other
    ends have the neighbourhoods `other`, of one hop less."""

    arc: Array
    other: Array
    own: Array


class Neighbourhoods:
    """Those of up to `depth` hops, from tile `first` on, until about `limit` rows would hold them.

    `both_ways` lets a directed edge count at its source too.
    """

    def __init__(
        self, samples: Samples, sorts: Distinct, first: int, depth: int, both_ways: bool, limit: int
    ) -> None:
        tiles, roots = samples._tiles, sorts.node_sorts
        self.depth, self.nodes = depth, samples.num_nodes
        # State `h * roots + s` is a node of sort s before any arc, at h hops.
        table = TripleTable(_FIRST_CAPACITY + (depth + 1) * roots)
        table.used = (depth + 1) * roots
        parents = np.full(len(table.keys), _NO_PARENT)
        parents[:roots] = 0
        states = np.empty((len(tiles.starts) - 1 - first, self.nodes, LANES), np.uint32)
        block = _SampleRange(
            *(tiles, len(samples), both_ways or not samples.directed, first, depth, limit),
            *(roots, sorts.sort_of_node, sorts.sort_of_entry, sorts.reverse),
        )
        done, rows, is_full = 0, 0, True
        while is_full:
            done, table.used, rows, is_full = _refine(
                block, table.slots, table.keys, parents, states, done, table.used, rows
            )
            if is_full:
                table = table.grown()
                parents = np.append(parents, np.full(len(table.keys) - len(parents), _NO_PARENT))
        self.end, self.count = first + done, min(done * LANES, len(samples) - first * LANES)
        self._keys, self._states = table.keys, states
        hops, self._degrees = _measure(table.keys, parents[: table.used], roots, depth)
        self._numbers = np.arange(table.used, dtype=np.int32)
        # A state that stands for each neighbourhood, and the neighbourhood's parent.
        self._finals, self.parents = [np.arange(roots)], [np.arange(roots, dtype=np.int32)]
        for h in range(1, depth + 1):
            finals = np.flatnonzero(hops == h)
            lists = TripleTable(roots + int(self._degrees[finals].sum()))
            given = (self._keys, self._degrees, finals, roots, lists.slots, lists.keys)
            self._finals.append(finals[_merge(self._numbers, *given)])
            self.parents.append(self._numbers[parents[self._finals[-1]]])
        self._deepest = np.flatnonzero(hops == depth)

    def size(self, hops: int) -> int:
        return len(self._finals[hops])

    def of_nodes(self, samples: range, rows: Array) -> Array:
        """For each node of those samples in turn, what `rows` holds for its deepest."""
        by_state = np.zeros(len(self._numbers), np.int32)
        by_state[self._deepest] = rows[self._numbers[self._deepest]]
        return _look_up(self._states, samples.start, len(samples), by_state)

    def incoming(self, hops: int, adds_loops: bool) -> Incoming:
        found = (self._finals[hops], self.parents[hops], adds_loops)
        return Incoming(*_incoming(self._keys, self._degrees, self._numbers, *found))


class _SampleRange(NamedTuple):
    tiles: Tiles
    samples: int
    mirrored: bool
    first: int
    depth: int
    limit: int
    roots: int
    sort_of_node: Array
    sort_of_entry: Array
    reverse: Array


@kernel
def _refine(
    block: _SampleRange,
    slots: Array,
    keys: Array,
    parents: Array,
    out: Array,
    done: int,
    used: int,
    rows: int,
) -> tuple[int, int, int, bool]:
    """Goes on from tile `done`. It gives the three counts back, and whether the table is full."""
    tiles, n, depth = block.tiles, out.shape[1], block.depth
    before, now = np.empty((n, LANES), np.uint32), np.empty((n, LANES), np.uint32)
    while done < len(out) and (not done or max(used, rows) < block.limit):
        tile = block.first + done
        entries = range(tiles.starts[tile], tiles.starts[tile + 1])
        lanes, arcs = min(LANES, block.samples - tile * LANES), 0
        for entry in entries:
            arcs += 2 * count_bits(tiles.lanes[entry])
        for node in range(n):
            for each in range(LANES):
                before[node, each] = block.sort_of_node[node]
        for hops in range(1, depth + 1):
            if used + arcs > len(keys):  # The tile is done again, and meets its own states.
                return done, used, rows, True
            for node in range(n):
                root = hops * block.roots + block.sort_of_node[node]
                for each in range(LANES):
                    now[node, each] = root
            for entry in entries:
                u, v, word = tiles.u[entry], tiles.v[entry], tiles.lanes[entry]
                forth, both = block.sort_of_entry[entry], block.mirrored and u != v
                back = np.uint32(block.reverse[forth])
                while word != ZERO:
                    lane = np.uint64(lowest_bit(word))
                    state = number_of(slots, keys, used, now[v, lane], before[u, lane], forth)
                    now[v, lane], used = state, used + (state == used)
                    if both:
                        state = number_of(slots, keys, used, now[u, lane], before[v, lane], back)
                        now[u, lane], used = state, used + (state == used)
                    word &= word - ONE
            for node in range(n):
                for each in range(lanes):
                    final = now[node, each]
                    if parents[final] == _NO_PARENT:
                        parents[final] = before[node, each]
                        while hops == depth and final >= (depth + 1) * block.roots:
                            final, rows = keys[final, 0], rows + 1
            before, now = now, before
        for node in range(n):
            for each in range(LANES):
                out[done, node, each] = before[node, each]
        done += 1
    return done, used, rows, False


@kernel
def _measure(keys: Array, parents: Array, roots: int, depth: int) -> tuple[Array, Array]:
    """For each state: its hops, or -1 if no node ends in it; and its arcs."""
    hops, degrees = np.empty(len(parents), np.int32), np.zeros(len(parents), np.int32)
    for state in range(len(parents)):
        if state < (depth + 1) * roots:
            hops[state] = state // roots
        else:
            hops[state], degrees[state] = hops[keys[state, 0]], degrees[keys[state, 0]] + 1
    for state in range(len(parents)):
        hops[state] = -1 if parents[state] == _NO_PARENT else hops[state]
    return hops, degrees


@kernel
def _merge(
    numbers: Array,
    keys: Array,
    degrees: Array,
    finals: Array,
    roots: int,
    slots: Array,
    sorted_keys: Array,
) -> Array:
    """Gives one number to lists that differ in order alone. Returns the first with each number."""
    of_sorted, first = np.full(len(sorted_keys), -1, np.int32), np.empty(len(finals), np.int64)
    arcs, used, count = np.empty(degrees.max() + 1, np.int64), roots, 0
    for i, final in enumerate(finals):
        state, degree = final, degrees[final]
        for listed in range(degree):
            arc, at = np.int64(numbers[keys[state, 1]]) << 32 | keys[state, 2], listed
            while at and degree <= _SHORT and arcs[at - 1] > arc:
                arcs[at], at = arcs[at - 1], at - 1
            arcs[at], state = arc, keys[state, 0]
        if degree > _SHORT:
            arcs[:degree].sort()
        state %= roots
        for at in range(degree):
            other, sort = np.uint32(arcs[at] >> 32), np.uint32(arcs[at])
            state = number_of(slots, sorted_keys, used, np.uint32(state), other, sort)
            used += state == used
        if of_sorted[state] < 0:
            of_sorted[state], first[count], count = count, i, count + 1
        numbers[final] = of_sorted[state]
    return first[:count]


@kernel
def _incoming(
    keys: Array, degrees: Array, numbers: Array, finals: Array, parents: Array, adds_loops: bool
) -> Array:
    total = 0
    for state in finals:
        total += degrees[state] + adds_loops
    found, end = np.empty((3, total), np.int32), 0
    for own in range(len(finals)):
        state = finals[own]
        start, end = end, end + degrees[state]
        for at in range(end - 1, start - 1, -1):
            found[0, at], found[1, at], found[2, at] = keys[state, 2], numbers[keys[state, 1]], own
            state = keys[state, 0]
        if adds_loops:
            found[0, end], found[1, end], found[2, end] = ADDED_LOOP, parents[own], own
            end += 1
    return found


@kernel
def _look_up(states: Array, first: int, count: int, rows: Array) -> Array:
    found = np.empty((count, states.shape[1]), np.int32)
    for i in range(count):
        tile, lane = np.uint64((first + i) // LANES), np.uint64((first + i) % LANES)
        for node in range(states.shape[1]):
            found[i, node] = rows[states[tile, node, lane]]
    return found.reshape(-1)
