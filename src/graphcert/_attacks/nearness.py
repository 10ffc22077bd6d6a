"""The flips near a target node. On a large graph, random ones would never reach it."""

import numpy as np

from graphcert._graphs.graph import Graph
from graphcert._graphs.neighbours import piece_around
from graphcert._threats.features.cells import Cells
from graphcert._threats.pairs.axes import deletes, region_of
from graphcert._threats.pairs.layout import Layout
from graphcert._types import Array

_HOPS = 3


class Nearness:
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
