"""Numbers the neighbourhoods that the nodes of some samples have, for each number of hops.

At 0 hops a node's neighbourhood is its sort. At h + 1 hops it is that sort with the list of its
arcs, each with its sort and with the neighbourhood at h hops of its other end. So one at h + 1 hops
determines the node's own at h hops, its parent. A list is numbered an arc at a time: a state is an
earlier state, a neighbour's state and an arc's sort. Repeats count, as degrees need.
"""

from typing import NamedTuple

import numpy as np

from graphcert._compiled import ONE, ZERO, count_bits, kernel, lowest_bit, uncounted
from graphcert._noise.tiles import LANES, Tiles
from graphcert._types import Array
from graphcert.models._torch.sharing.inputs import ADDED_LOOP, ODD, Distinct, TripleTable, number_of
from graphcert.models._torch.sharing.plan import SharingPlan
from graphcert.models._torch.vectors import plus, store, zeros

# The table of states starts with room for one in so many nodes of the samples.
_NODES_PER_STATE, _LEAST_STATES = 16, 4_000


class Incoming(NamedTuple):
    """The arcs into each neighbourhood `own` in turn. Their other ends have the neighbourhoods
    `other`, of one hop less."""

    arc: Array
    other: Array
    own: Array


class Block(NamedTuple):
    """Samples, with the sort of each entry. If `mirrored`, an edge counts at both of its ends."""

    tiles: Tiles
    samples: int
    sort_of_entry: Array
    mirrored: bool


class Neighbourhoods:
    """Those that a plan needs, from tile `first` on, until about `limit` rows would hold them.

    `states` has each node's deepest, by tile, node and lane. `parents` and `incoming` go by hops.
    """

    def __init__(
        self, block: Block, sorts: Distinct, plan: SharingPlan, first: int, limit: int
    ) -> None:
        roots, depth = sorts.node_sorts, plan.depth
        shape = -(-block.samples // LANES) - first, len(sorts.sort_of_node), LANES
        self.states = np.empty(shape, np.uint32)
        # State `h * roots + s` is a node of sort s before any arc, at h hops.
        bare = (depth + 1) * roots
        expected = min(limit, self.states.size // _NODES_PER_STATE)
        table = TripleTable(bare + max(_LEAST_STATES, expected))
        table.used = bare
        # For a state in which a node ends: its hops, and the node's state at one hop less.
        ends = np.zeros((len(table.keys), 2), np.uint32)
        task = _Task(block, first, depth, limit, roots, sorts.sort_of_node, sorts.reverse)
        done, rows, is_full = 0, 0, True
        while is_full:
            done, table.used, rows, is_full = _refine(
                task, table.slots, table.keys, ends, self.states, done, table.used, rows
            )
            if is_full:
                table = table.grown()
                ends = np.vstack([ends, np.zeros((len(table.keys) - len(ends), 2), np.uint32)])
        self.end, self.count = first + done, min(done * LANES, block.samples - first * LANES)
        self._numbers = np.arange(table.used, dtype=np.int32)
        self.parents, self.incoming = [np.arange(roots, dtype=np.int32)], dict[int, Incoming]()
        self._deepest = np.arange(roots)
        for hops in range(1, depth + 1):
            self._deepest = finals = np.flatnonzero(ends[: table.used, 0] == hops)
            parents = self._numbers[ends[finals, 1]]
            # Each list of fewer hops is as long as one of the deepest, whose arcs `rows` counts.
            arcs = np.empty((3, rows + len(finals)), np.int32)
            slots = np.zeros(1 << (2 * len(finals)).bit_length(), np.int32)
            given = (table.keys, bare, finals, parents, plan.adds_loops)
            count, total = _merge(*given, self._numbers, slots, arcs)
            self.parents.append(parents[:count])
            self.incoming[hops] = Incoming(*arcs[:, :total])

    def size(self, hops: int) -> int:
        return len(self.parents[hops])

    def by_state(self, rows: Array) -> Array:
        """For each of `states`, what `rows` holds for that neighbourhood."""
        found = np.zeros(len(self._numbers), np.int32)
        found[self._deepest] = rows[self._numbers[self._deepest]]
        return found


class _Task(NamedTuple):
    block: Block
    first: int
    depth: int
    limit: int
    roots: int
    sort_of_node: Array
    reverse: Array


@kernel
def _refine(
    task: _Task, slots: Array, keys: Array, ends: Array, out: Array, done: int, used: int, rows: int
) -> tuple[int, int, int, bool]:
    """Goes on from tile `done`. It gives the three counts back, and whether the table is full."""
    tiles, n, depth = task.block.tiles, out.shape[1], task.depth
    # A node of a sample has the place `node * LANES + lane` in each level.
    levels, arcs = np.empty((depth + 1, n * LANES), np.uint32), np.empty((0, 3), np.uint32)
    while done < len(out) and (not done or max(used, rows) < task.limit):
        tile, most = task.first + done, 0
        for entry in range(tiles.starts[tile], tiles.starts[tile + 1]):
            most += 2 * count_bits(tiles.lanes[entry])
        if most > len(arcs):
            arcs = np.empty((most + most // 4, 3), np.uint32)
        count = _list_arcs(task, tile, arcs)
        for hops in range(depth + 1):
            if used + count > len(keys):  # The tile is done again, and meets its own states.
                return done, used, rows, True
            before, now = levels[hops - 1], levels[hops]
            for node in range(n):
                root = hops * task.roots + task.sort_of_node[node]
                store(now, node * LANES, plus(zeros(now, LANES), root))
            for i in range(np.uint64(count if hops else 0)):
                target, source, sort = arcs[i, 0], arcs[i, 1], arcs[i, 2]
                now[target], used = number_of(slots, keys, used, now[target], before[source], sort)
        lanes = np.uint64(min(LANES, task.block.samples - tile * LANES))
        for node in range(np.uint64(n)):
            for lane in range(lanes):
                place = node * np.uint64(LANES) + lane
                out[done, node, lane] = state = levels[depth, place]
                if depth and not ends[state, 0]:
                    for hops in range(1, depth + 1):
                        final = levels[hops, place]
                        ends[final, 0], ends[final, 1] = hops, levels[hops - 1, place]
                    while state >= (depth + 1) * task.roots:
                        state, rows = keys[state, 0], rows + 1
        done += 1
    return done, used, rows, False


@uncounted
def _list_arcs(task: _Task, tile: int, arcs: Array) -> int:
    """The places of each arc's target and source, and its sort."""
    tiles, count = task.block.tiles, ZERO
    for entry in range(tiles.starts[tile], tiles.starts[tile + 1]):
        u, v, word = tiles.u[entry] * LANES, tiles.v[entry] * LANES, tiles.lanes[entry]
        forth, both = task.block.sort_of_entry[entry], task.block.mirrored and u != v
        back = task.reverse[forth]
        while word != ZERO:
            lane, word = lowest_bit(word), word & word - ONE
            arcs[count, 0], arcs[count, 1], arcs[count, 2] = v + lane, u + lane, forth
            count += ONE
            arcs[count, 0], arcs[count, 1], arcs[count, 2] = u + lane, v + lane, back
            count += np.uint64(both)
    return np.int64(count)  # type: ignore[return-value]


@kernel
def _merge(
    keys: Array,
    bare: int,
    finals: Array,
    parents: Array,
    adds_loops: bool,
    numbers: Array,
    slots: Array,
    arcs: Array,
) -> tuple[int, int]:
    """Gives one number to lists that differ in order alone, and writes one of them, sorted, as
    `Incoming`. It leaves each number's parent first in `parents`, and counts those and the arcs."""
    starts, listed = np.zeros(len(finals) + 1, np.int64), np.empty(arcs.shape[1], np.int64)
    count, shift = 0, np.uint64(64 - lowest_bit(np.uint64(len(slots))))
    for i in range(len(finals)):
        state, parent, start = finals[i], parents[i], starts[count]
        end, mixed = start, np.uint64(parent) * ODD[1]
        while state >= bare:
            listed[end] = np.int64(numbers[keys[state, 1]]) << 32 | keys[state, 2]
            state, end = keys[state, 0], end + 1
        _sort(listed, start, end)
        if adds_loops:
            listed[end], end = np.int64(parent) << 32 | ADDED_LOOP, end + 1
        for at in range(start, end):
            mixed = (mixed ^ mixed >> np.uint64(29)) * ODD[0] + np.uint64(listed[at])
        slot = np.int64(mixed * ODD[0] >> shift)
        while slots[slot]:  # One more than a number.
            other = starts[slots[slot] - 1]
            same = parents[slots[slot] - 1] == parent and starts[slots[slot]] - other == end - start
            for at in range(end - start if same else 0):
                same &= listed[other + at] == listed[start + at]
            if same:
                break
            slot = slot + 1 & len(slots) - 1
        if not slots[slot]:
            for at in range(start, end):
                arcs[0, at], arcs[1, at], arcs[2, at] = listed[at], listed[at] >> 32, count
            parents[count], starts[count + 1] = parent, end
            slots[slot] = count = count + 1
        numbers[finals[i]] = slots[slot] - 1
    return count, starts[count]


@uncounted
def _sort(values: Array, start: int, end: int) -> None:
    """Shell's, which is by insertion for a short list."""
    gap = 1
    while 9 * gap < end - start:
        gap = 3 * gap + 1
    while gap:
        for i in range(start + gap, end):
            value, at = values[i], i
            while at - gap >= start and values[at - gap] > value:
                values[at], at = values[at - gap], at - gap
            values[at] = value
        gap //= 3
