"""The flips that a search picks from: all that the budget reaches, or a sample on a large graph."""

from collections.abc import Collection, Sequence

import numpy as np

from graphcert._attacks.allowances import trim
from graphcert._attacks.nearness import Nearness
from graphcert._bounds.mixes import Mixes
from graphcert._bounds.splits import Allowance
from graphcert._graphs.graph import Graph
from graphcert._noise.flipped_tiles import NO_FLIP
from graphcert._threats.features.cells import Cells
from graphcert._threats.pairs.axes import deletes, region_of
from graphcert._threats.pairs.layout import Layout
from graphcert._threats.pairs.places import non_edges
from graphcert._types import Array

_LEAST_FLIPS = 1 << 12
# A large budget gets a pool to match, up to here, however few the queries.
_MOST_FLIPS_FOR_BUDGET = 1 << 16


class Pool:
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
        # Feasible sets form a matroid, so filling the budget in any order gives the most flips.
        self.most = len(self)
        self.most = int((self.trim(np.arange(len(self))[None]) != NO_FLIP).sum())

    def __len__(self) -> int:
        return len(self.keys)

    def mixes(self) -> Mixes:
        """The ways of spending the budget on these flips."""
        sizes = np.bincount(self.axes, minlength=len(self.sizes)).tolist()
        return Mixes(self.allowances, sizes, [None] * len(sizes))

    def trim(self, rows: Array) -> Array:
        """The rows as candidates: without repeats, and without flips past the budget."""
        rows, width = np.ascontiguousarray(rows, np.int64), min(self.most, rows.shape[1])
        return trim(rows, self.kinds, self._reach, self._flips, width)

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

    def _sorted_keys(self, row: Array, *, features: bool) -> Array:
        row = self.only(row, features=features)
        return np.sort(self.keys[row[row != NO_FLIP]])


def _fair_shares(sizes: Sequence[int], limit: int) -> list[int]:
    """Equal shares of the limit, with what small axes leave going to the others."""
    shares = list(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = min(sizes[index], max(1, limit // (len(sizes) - done)))
        limit -= shares[index]
    return shares
