"""The part of a tile that can reach some targets, the rows that they need, and sums between those.

A value that depends on a node's neighbourhood of h hops has its rows at level h. There, the first
sample of the tile stands for every other in which that neighbourhood is the same.
"""

from typing import Any, Literal, NamedTuple

import numpy as np

from graphcert._compiled import (
    ALL_BITS,
    ONE,
    ZERO,
    add_scaled,
    copy_eight,
    count_bits,
    kernel,
    lowest_bit,
    uncounted,
)
from graphcert._noise.tiles import Tiles
from graphcert._types import Array

# The directions in which an arc meets a node. An undirected edge, or a self loop, has both.
IN, OUT = 1, 2


class ReceptiveField(NamedTuple):
    """Nodes get slots, the targets first and then by their distance in any of the samples."""

    nodes: Array
    # So many slots lie within 0, 1, 2, ... hops.
    within: Array
    # Slot s has the arcs `starts[s]:starts[s + 1]`, in the order of the tile's entries.
    starts: Array
    other: Array
    lanes: Array
    entry: Array
    direction: Array
    # For each number of hops and slot: the samples where that neighbourhood is not the first's.
    changed: Array


def receptive_field(
    tile: Tiles,
    num_nodes: int,
    targets: Array,
    *,
    directed: bool,
    depth: int,
    both_ways: bool,
    data_varies: bool,
) -> ReceptiveField:
    """With `both_ways`, a node of a directed graph also feels the arcs that leave it."""
    slots, nodes = np.full(num_nodes, -1, np.int32), np.empty(num_nodes, np.int64)
    slots[targets], nodes[: len(targets)] = np.arange(len(targets)), targets
    back = both_ways or not directed
    within = _search(tile, slots, nodes, len(targets), depth, back)
    arcs = _arcs(tile, slots, within[depth - 1] if depth else 0, directed, back)
    changed = np.zeros((depth + 1, within[-1]), np.uint64)
    changed[0] = ~ONE if data_varies else ZERO
    _spread_changes(*arcs[:3], within, changed)
    return ReceptiveField(nodes[: within[-1]], within, *arcs, changed)


@kernel
def _search(tile: Tiles, slots: Array, nodes: Array, found: int, depth: int, back: bool) -> Array:
    """A pass over the entries for each hop: quicker than sorting those of a large graph."""
    within = np.full(depth + 1, found)
    for hop in range(depth):
        inner = np.uint32(found)
        for entry in range(len(tile.u) * (found < len(slots))):
            u, v = tile.u[entry], tile.v[entry]
            # As an unsigned number, -1 lies past every slot.
            if np.uint32(slots[v]) < inner and slots[u] < 0:
                slots[u], nodes[found], found = found, u, found + 1
            elif back and np.uint32(slots[u]) < inner and slots[v] < 0:
                slots[v], nodes[found], found = found, v, found + 1
        within[hop + 1] = found
    return within


@kernel
def _arcs(
    tile: Tiles, slots: Array, inner: int, directed: bool, back: bool
) -> tuple[Array, Array, Array, Array, Array]:
    starts, limit = np.zeros(inner + 2, np.int64), np.uint32(inner)
    for entry in range(len(tile.u)):
        u, v = slots[tile.u[entry]], slots[tile.v[entry]]
        if np.uint32(v) < limit:
            starts[v + 2] += 1
        if back and u != v and np.uint32(u) < limit:
            starts[u + 2] += 1
    starts = np.cumsum(starts)
    other, lanes = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.uint64)
    entries, directions = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.uint8)
    for entry in range(len(tile.u)):
        u, v = slots[tile.u[entry]], slots[tile.v[entry]]
        either = IN | OUT if u == v or not directed else 0
        if np.uint32(v) < limit:
            at = starts[v + 1]
            other[at], lanes[at], entries[at], directions[at] = (
                u,
                tile.lanes[entry],
                entry,
                IN | either,
            )
            starts[v + 1] = at + 1
        if back and u != v and np.uint32(u) < limit:
            at = starts[u + 1]
            other[at], lanes[at], entries[at], directions[at] = (
                v,
                tile.lanes[entry],
                entry,
                OUT | either,
            )
            starts[u + 1] = at + 1
    return starts[:-1], other, lanes, entries, directions


@kernel
def _spread_changes(
    starts: Array, other: Array, lanes: Array, within: Array, changed: Array
) -> None:
    for hops in range(1, len(within)):
        for slot in range(within[len(within) - 1 - hops]):
            word = changed[hops - 1, slot]
            for arc in range(starts[slot], starts[slot + 1]):
                as_first = ALL_BITS if lanes[arc] & ONE else ZERO
                word |= (lanes[arc] ^ as_first) | (lanes[arc] & changed[hops - 1, other[arc]])
            changed[hops, slot] = word


class Level(NamedTuple):
    """Slot s has a row for each sample in `kept[s]`, from `first[s]` on."""

    kept: Array
    changed: Array
    first: Array


class ArcLists(NamedTuple):
    """Row r of a level has the arcs `starts[r]:starts[r + 1]`. An added loop has the entry -1."""

    starts: Array
    own: Array
    other: Array
    lane: Array
    entry: Array


class NeededRows:
    """`targets` are slots. Unless the data varies, the rows of level 0 are those of all nodes."""

    def __init__(self, field: ReceptiveField, targets: range, lanes: range, varies: bool) -> None:
        self.field, self._targets, self._lanes = field, targets, lanes
        kept = np.zeros_like(field.changed)
        kept[-1, targets.start : targets.stop] = (1 << lanes.stop) - (1 << lanes.start)
        _keep_needed(field, kept)
        ends = np.bitwise_count(kept).cumsum(axis=1, dtype=np.int64)
        first = ends - np.bitwise_count(kept)
        self.sizes: list[int] = ends[:, -1].tolist()
        if not varies:
            first[0], self.sizes[0] = field.nodes, 0
        self._levels = [Level(*each) for each in zip(kept, field.changed, first, strict=True)]
        self._scales: Array | None = None

    def count_arcs(self, level: int) -> int:
        """At least as many as `arcs` gives."""
        field, kept = self.field, self._levels[level].kept
        words = np.repeat(kept[: len(field.starts) - 1], np.diff(field.starts)) & field.lanes
        return int(np.bitwise_count(words).sum()) + self.sizes[level]

    def kept(self, level: int) -> Array:
        """For each slot, a word of the samples that have a row."""
        return self._levels[level].kept

    def owners(self, level: int) -> tuple[Array, Array]:
        """Each row's slot and sample, at a level above 0."""
        return _owners(self._levels[level].kept, self.sizes[level])

    def rows(self, level: int, slots: Array, lanes: Array) -> Array:
        return _rows(self._levels[level], slots, lanes)

    def of_targets(self, level: int) -> Array:
        """Of shape (samples, targets)."""
        lanes, slots = np.meshgrid(self._lanes, self._targets, indexing="ij")
        found = self.rows(level, slots.ravel().astype(np.int32), lanes.ravel().astype(np.uint8))
        return found.reshape(lanes.shape)

    def arcs(
        self, level: int, direction: int, *, edges: bool, loops: bool, added: bool
    ) -> ArcLists:
        """Those between two nodes, the samples' self loops, and last one added at every node."""
        own, starts = self._levels[level], np.zeros(self.sizes[level] + 2, np.int64)
        _count_arcs(self.field, own, direction, edges, loops, starts)
        starts[2:] += added
        starts = starts.cumsum()
        types = (np.int32, np.int32, np.uint8, np.int64)
        found = ArcLists(starts, *(np.empty(starts[-1], kind) for kind in types))
        _list_arcs(self.field, own, direction, edges, loops, added, found)
        return found._replace(starts=starts[:-1])

    def spread(
        self,
        x: Array,
        level: int,
        how: Literal["sum", "mean", "gcn"],
        own: float = 0.0,
        bias: Array | None = None,
    ) -> tuple[Array, int]:
        """Each node's in-neighbours' rows combined, plus `own` times its own and a `bias`; and
        their level.

        "gcn" gives each node one self loop, and divides by the roots of both ends' in-degrees.
        """
        to = 1 + max(level, how == "gcn")
        width, size = x.shape[1], self.sizes[to] * x.shape[1]
        # The kernel writes eight numbers at a time.
        out, padded = np.empty(size + 8, np.float32), np.zeros(width + -width % 8, np.float32)
        padded[:width] = 0 if bias is None else bias
        scales = self._gcn_scales() if how == "gcn" else np.empty(0, np.float32)
        given = (self.field, self._levels[to], self._levels[level], self._levels[1], scales)
        terms = (np.float32(own), np.uint64(width), padded, np.ascontiguousarray(x, "f").ravel())
        _spread(*given, how == "gcn", how == "mean", *terms, out)
        return out[:size].reshape(self.sizes[to], width), to

    def _gcn_scales(self) -> Array:
        if self._scales is None:
            counts = np.zeros(self.sizes[1] + 2, np.int64)
            _count_arcs(self.field, self._levels[1], IN, True, False, counts)
            self._scales = 1 / np.sqrt(counts[2:] + 1, dtype=np.float32)
        return self._scales


@uncounted
def _of(level: Level, slot: Any) -> Any:
    return level.kept[slot], level.changed[slot], level.first[slot]


@uncounted
def _place(rows: Any, lane: Any) -> Any:
    """Among one slot's rows."""
    kept, changed, first = rows
    bit = ONE << np.uint64(lane)
    return np.uint64(first + count_bits(kept & (bit - ONE if changed & bit else ZERO)))


@uncounted
def _row(level: Level, slot: Any, lane: Any) -> Any:
    return _place(_of(level, slot), lane)


@kernel
def _keep_needed(field: ReceptiveField, kept: Array) -> None:
    """From what the last level needs, fill in what each level keeps."""
    for level in range(len(kept) - 1, -1, -1):
        for slot in range(field.within[len(kept) - 1 - level]):
            needed, changed = kept[level, slot], field.changed[level, slot]
            word = (needed & changed) | (ONE if needed & ~changed else ZERO)
            kept[level, slot] = word
            if level and word:
                kept[level - 1, slot] |= word
                for arc in range(field.starts[slot], field.starts[slot + 1]):
                    kept[level - 1, field.other[arc]] |= word & field.lanes[arc]


@kernel
def _owners(kept: Array, size: int) -> tuple[Array, Array]:
    slots, lanes, row = np.empty(size, np.int32), np.empty(size, np.uint8), 0
    for slot in range(len(kept)):
        word = kept[slot]
        while word != ZERO:
            slots[row], lanes[row] = slot, lowest_bit(word)
            word, row = word & (word - ONE), row + 1
    return slots, lanes


@kernel
def _rows(level: Level, slots: Array, lanes: Array) -> Array:
    rows = np.empty(len(slots), np.int64)
    for i in range(len(slots)):
        rows[i] = _row(level, slots[i], lanes[i])
    return rows


@kernel
def _count_arcs(
    field: ReceptiveField, level: Level, direction: int, edges: bool, loops: bool, counts: Array
) -> None:
    """Row r's count goes to `counts[r + 2]`."""
    for slot in range(len(field.starts) - 1):
        for arc in range(field.starts[slot], field.starts[slot + 1]):
            if field.direction[arc] & direction and (loops if field.other[arc] == slot else edges):
                word, rows = field.lanes[arc] & level.kept[slot], _of(level, slot)
                while word != ZERO:
                    counts[_place(rows, lowest_bit(word)) + np.uint64(2)] += 1
                    word &= word - ONE


@kernel
def _list_arcs(
    field: ReceptiveField,
    level: Level,
    direction: int,
    edges: bool,
    loops: bool,
    added: bool,
    out: ArcLists,
) -> None:
    for slot in range(len(field.starts) - 1):
        end = field.starts[slot + 1]
        for arc in range(field.starts[slot], end + added):
            word, other, entry = level.kept[slot], slot, -1
            if arc < end:
                word, other = word & field.lanes[arc], field.other[arc]
                entry = field.entry[arc]
                if not (field.direction[arc] & direction and (loops if other == slot else edges)):
                    continue
            while word != ZERO:
                lane = lowest_bit(word)
                cursor = _row(level, slot, lane) + ONE
                at = out.starts[cursor]
                out.own[at], out.other[at], out.lane[at], out.entry[at] = slot, other, lane, entry
                out.starts[cursor], word = at + 1, word & (word - ONE)


@kernel
def _spread(
    field: ReceptiveField,
    to: Level,
    source: Level,
    degrees: Level,
    scales: Array,
    gcn: bool,
    mean: bool,
    own: Any,
    width: Any,
    bias: Array,
    x: Array,
    out: Array,
) -> None:
    """A row adds its terms in the order of the entries, whatever the other samples hold."""
    one, stride, nothing = np.float32(1), np.uint64(len(bias)), np.uint64(64 * len(bias))
    sums, counts = np.zeros(65 * len(bias), np.float32), np.zeros(64, np.float32)
    for slot in range(len(field.starts) - 1):
        kept, row = to.kept[slot], np.uint64(to.first[slot])
        for arc in range(field.starts[slot], field.starts[slot + 1] if kept else 0):
            other, word = field.other[arc], field.lanes[arc] & kept
            if not field.direction[arc] & IN or (gcn and other == slot):
                continue
            rows, scaled = _of(source, other), _of(degrees, other)
            while word != ZERO:
                lane = np.uint64(lowest_bit(word))
                read = _place(rows, lane) * width
                weight = scales[_place(scaled, lane)] if gcn else one
                at = ZERO
                while at < width:
                    add_scaled(sums, lane * stride + at, x, read + at, width - at, weight)
                    at += np.uint64(8)
                if mean:
                    counts[lane] += one
                word &= word - ONE
        rows, scaled = _of(source, slot), _of(degrees, slot)
        while kept != ZERO:
            lane = np.uint64(lowest_bit(kept))
            read, scale, itself = _place(rows, lane) * width, one, own
            if gcn:
                scale = scales[_place(scaled, lane)]
                itself = own + scale * scale
            elif mean:
                scale, counts[lane] = one / max(one, counts[lane]), 0
            at = ZERO
            while at < width:
                # What spills past the row's end is overwritten by the next row.
                written, first = row * width + at, lane * stride + at
                copy_eight(out, written, bias, at)
                add_scaled(out, written, sums, first, 8, scale)
                add_scaled(out, written, x, read + at, width - at, itself)
                copy_eight(sums, first, sums, nothing)
                at += np.uint64(8)
            kept, row = kept & (kept - ONE), row + ONE
