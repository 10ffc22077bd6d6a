"""The flips that a search picks from: all that the budget reaches, or a sample on a large graph."""

from collections.abc import Collection, Sequence
from itertools import accumulate

import numpy as np

from graphcert._bounds.allowances import Mixes
from graphcert._bounds.splits import Allowance
from graphcert._compiled import inlined, kernel
from graphcert._graphs.edges import piece_around
from graphcert._graphs.graph import Graph
from graphcert._methods.verification.variants import FlipEnds, charge, has_room
from graphcert._noise.tiles import NO_FLIP
from graphcert._threats.budget import NodeLimits
from graphcert._threats.features import Cells, switched
from graphcert._threats.pairs.extent import respects
from graphcert._threats.pairs.flips import flipped
from graphcert._threats.pairs.layout import Layout, non_edges
from graphcert._threats.pairs.region import deletes, region_of
from graphcert._types import Array

_HOPS = 3
_LEAST_FLIPS = 1 << 12
# A large budget gets a pool to match, up to here, however few the queries.
_MOST_FLIPS_FOR_BUDGET = 1 << 16


class FlipPool:
    """A candidate is a row of positions in `keys`, padded with `NO_FLIP`.

    Flips that the same allowances pay for are of one kind, and a kind's flips lie together. Where
    `on_features`, a key is one of `cells`, and else one of `layout`.
    """

    def __init__(
        self,
        graph: Graph,
        layout: Layout,
        allowances: Sequence[Allowance],
        queries: int,
        random: np.random.Generator,
        useless_axes: Collection[int] = (),
        cells: Cells | None = None,
        target: int | None = None,
        per_node: NodeLimits = NodeLimits(),  # noqa: B008 (a tuple)
    ) -> None:
        """The flips nearest to a `target` node come first."""
        self.graph, self.layout, self.cells = graph, layout, cells
        self.allowances = [allowance for allowance in allowances if allowance.flips]
        self.sizes = layout.sizes(graph)
        self._pair_axes = len(self.sizes)
        self.sizes += cells.sizes() if cells else ()
        payers = {
            axis: tuple(axis in allowance.axes for allowance in self.allowances)
            for axis, size in enumerate(self.sizes)
            if size and axis not in useless_axes
        }
        axes = sorted((axis for axis in payers if any(payers[axis])), key=payers.__getitem__)
        total = sum(allowance.flips for allowance in self.allowances)
        limit = max(queries, _LEAST_FLIPS, int(min(2 * total, _MOST_FLIPS_FOR_BUDGET)))
        wanted = _fair_shares([int(self.sizes[axis]) for axis in axes], limit)
        edges = layout.keys(graph.edges)
        edge_regions = layout.region_of(edges)

        def flips_on(axis: int, count: int) -> Array:
            if cells is None or axis < self._pair_axes:
                if deletes(axis):
                    return np.asarray(edges[edge_regions == region_of(axis)])
                return non_edges(layout, region_of(axis), edges, (count, random))
            region = region_of(axis - self._pair_axes)
            if deletes(axis):
                return cells.keys(cells.ones[cells.region_of(*cells.ones.T) == region])
            return cells.zeros(region, count, random)

        near = None if target is None else Nearness(graph, layout, cells, target, limit, random)
        parts = []
        for axis, count in zip(axes, wanted, strict=True):
            keys = random.permutation(flips_on(axis, count))
            parts.append(
                (keys if near is None else near.first(keys, axis, self._pair_axes))[:count]
            )
        counts = np.array([len(part) for part in parts], np.int64)
        self.keys = np.concatenate([edges[:0], *parts])
        self.axes = np.repeat(np.array(axes, np.int64), counts)
        self.on_features = self.axes >= self._pair_axes
        self.complete = len(self.keys) == sum(self.sizes[axis] for axis in axes)
        self._firsts, self._counts = np.cumsum(counts) - counts, counts

        kinds = list(dict.fromkeys(payers[axis] for axis in axes))
        self.kinds = np.repeat(np.array([kinds.index(payers[a]) for a in axes], np.int64), counts)
        self._reach = np.array(kinds, bool).reshape(len(kinds), len(self.allowances))
        self._flips = np.array([min(a.flips, len(self)) for a in self.allowances], np.int64)
        # But for limits at nodes, feasible sets form a matroid: any order fills the budget alike.
        u, v = layout.ends(np.where(self.on_features, 0, self.keys))
        sides = np.where(self.on_features, 2, self.axes % 2)
        self.most, self.ends = len(self), FlipEnds.of(u, v, sides, NodeLimits())
        self.most = int((self.trim(np.arange(len(self))[None]) != NO_FLIP).sum())
        self.per_node, self.ends = per_node, FlipEnds.of(u, v, sides, per_node)

    def __len__(self) -> int:
        return len(self.keys)

    def mixes(self) -> Mixes:
        """How the budget can be spent on these flips."""
        sizes = np.bincount(self.axes, minlength=len(self.sizes)).tolist()
        return Mixes(self.allowances, sizes, [None] * len(sizes))

    def trim(self, rows: Array) -> Array:
        """The rows as candidates: without repeats, and without flips past the budget."""
        rows, width = np.ascontiguousarray(rows, np.int64), min(self.most, rows.shape[1])
        return trim(
            rows, self.kinds, self._reach, self._flips, width, self.ends, self.ends.no_load()
        )

    def has_room(self, flips: Sequence[int]) -> bool:
        """Whether these flips together respect the limits for each node."""
        if self.per_node == NodeLimits():
            return True
        own = [flip for flip in flips if not self.on_features[flip]]
        pairs = np.column_stack([self.ends.u[own], self.ends.v[own]]).tolist()
        return respects(self.per_node, pairs, self.ends.sides[own] == 1)

    def interleaved(self) -> Array:
        """All flips, an axis at a time, so that few deletions are not lost among many additions."""
        rank = np.arange(len(self)) - np.repeat(self._firsts, self._counts)
        return np.argsort(rank, kind="stable")

    def pick(self, shape: tuple[int, int], random: np.random.Generator) -> Array:
        """Random flips: half of them uniform over the pairs, and half over the axes."""
        axis = random.integers(len(self._counts), size=shape)
        by_axis = self._firsts[axis] + random.integers(self._counts[axis])
        return np.where(random.random(shape) < 0.5, by_axis, random.integers(len(self), size=shape))

    def only(self, rows: Array, *, features: bool) -> Array:
        """The candidates' flips of features, or else those of pairs."""
        return np.where(self.on_features[rows] == features, rows, NO_FLIP)

    def pairs(self, row: Array) -> Array:
        """A candidate's flips of pairs, sorted, as node positions."""
        return np.column_stack(self.layout.ends(self._sorted_keys(row, features=False)))

    def features(self, row: Array) -> Array:
        """A candidate's flips of features, sorted, as nodes and columns."""
        return np.column_stack(
            (self.cells or self.layout).ends(self._sorted_keys(row, features=True))
        )

    def applied(self, row: Array) -> Graph:
        """The graph with a candidate's flips made, built afresh."""
        graph = flipped(self.graph, self.pairs(row)) if len(row) else self.graph
        return switched(graph, self.features(row))

    def _sorted_keys(self, row: Array, *, features: bool) -> Array:
        row = self.only(row, features=features)
        return np.sort(self.keys[row[row != NO_FLIP]])


def fits(mixes: Mixes, queries: int) -> bool:
    """Whether the variants are no more than the queries."""
    return all(total <= queries for total in accumulate(map(mixes.variants, mixes)))


def _fair_shares(sizes: Sequence[int], limit: int) -> list[int]:
    """Equal shares of the limit, with what small axes leave going to the others."""
    shares = list(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = min(sizes[index], max(1, limit // (len(sizes) - done)))
        limit -= shares[index]
    return shares


class Nearness:
    """The flips near a target node. On a large graph, random ones would never reach it."""

    def __init__(
        self,
        graph: Graph,
        layout: Layout,
        cells: Cells | None,
        target: int,
        most: int,
        random: np.random.Generator,
    ) -> None:
        self._graph, self._layout, self._cells = graph, layout, cells
        self._most, self._random = most, random
        self._distance = np.full(graph.num_nodes, _HOPS)
        for hops in reversed(range(_HOPS)):
            self._distance[piece_around(graph, np.array([target]), most, hops)[1]] = hops

    def first(self, keys: Array, axis: int, pair_axes: int) -> Array:
        """Some of an axis's flips, with more that lie near the target; the nearest first."""
        space = self._layout if self._cells is None or axis < pair_axes else self._cells
        if not deletes(axis):
            region = region_of(axis if space is self._layout else axis - pair_axes)
            keys = np.append(keys, np.setdiff1d(self._additions(space, region), keys))
            keys = self._random.permutation(keys)
        first, second = space.ends(keys)
        distance = self._distance[first]
        if space is self._layout:
            distance = np.minimum(distance, self._distance[second])
        return np.asarray(keys[np.argsort(distance, kind="stable")])

    def _additions(self, space: Layout | Cells, region: int) -> Array:
        """The target's own, and some of its neighbours'."""
        width = self._graph.num_nodes if isinstance(space, Layout) else space.width
        # A small region's share of them is small too.
        others = self._random.permutation(width)[: 16 * self._most]
        near = self._random.choice(np.flatnonzero(self._distance <= 1), len(others))
        own = np.full(len(others), self._distance.argmin())
        ends = np.column_stack([np.append(own, near), np.tile(others, 2)])
        if isinstance(space, Cells):
            keys = space.keys(ends[space.region_of(*ends.T) == region])
            return np.setdiff1d(keys, space.keys(space.ones))
        keys = space.keys(np.concatenate([ends, ends[:, ::-1]]))
        return np.setdiff1d(keys[space.region_of(keys) == region], space.keys(self._graph.edges))


@kernel
def trim(
    rows: Array, kinds: Array, reach: Array, flips: Array, width: int, ends: FlipEnds, load: Array
) -> Array:
    """Of each row's flips, from left to right, the distinct ones that the budget still pays for,
    and for which their ends have room.

    Allowance a holds `flips[a]`, and pays for flip f if `reach[kinds[f], a]`. Allowances may
    overlap, so this is a flow problem: each flip needs a place in an allowance that reaches its
    axis, and making a place may move earlier flips to other allowances.
    """
    kept = np.full((len(rows), width), NO_FLIP, np.int64)
    last_row = np.full(len(kinds), -1, np.int64)
    left, paid = flips.copy(), np.empty(reach.shape, np.int64)
    closed, scratch = np.empty(len(reach), np.bool_), np.empty((3, len(flips)), np.int64)
    for row in range(len(rows)):
        left[:], paid[:], closed[:] = flips, 0, False
        size = 0
        for flip in rows[row]:
            if flip == NO_FLIP or size == width or last_row[flip] == row or closed[kinds[flip]]:
                continue
            if not has_room(ends, load, flip):
                continue
            if _pay(kinds[flip], reach, left, paid, scratch):
                kept[row, size], last_row[flip] = flip, row
                charge(ends, load, flip, 1)
                size += 1
            else:
                closed[kinds[flip]] = True
        for place in range(size):
            charge(ends, load, kept[row, place], -1)
    return kept


@inlined
def _pay(kind: int, reach: Array, left: Array, paid: Array, scratch: Array) -> bool:
    """Pay for one more flip along an augmenting path, found breadth first."""
    queue, relieves, takes = scratch[0], scratch[1], scratch[2]
    takes[:] = -1
    head = tail = 0
    for payer in range(len(left)):
        if reach[kind, payer]:
            queue[tail], relieves[payer], takes[payer] = payer, -1, kind
            tail += 1
    while head < tail and left[queue[head]] == 0:
        full = queue[head]
        for moved in range(len(reach)):
            for payer in range(len(left) if paid[moved, full] else 0):
                if reach[moved, payer] and takes[payer] < 0:
                    queue[tail], relieves[payer], takes[payer] = payer, full, moved
                    tail += 1
        head += 1
    payer = queue[head] if head < tail else -1
    if payer >= 0:
        left[payer] -= 1
    while payer >= 0:
        paid[takes[payer], payer] += 1
        if relieves[payer] >= 0:
            paid[takes[payer], relieves[payer]] -= 1
        payer = relieves[payer]
    return head < tail
