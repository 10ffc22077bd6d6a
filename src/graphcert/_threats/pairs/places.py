"""The edges and non-edges of one graph, listed by region."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from graphcert._graphs.graph import Graph
from graphcert._threats.budget import Sizes
from graphcert._threats.pairs.axes import axis_of
from graphcert._threats.pairs.layout import Layout
from graphcert._threats.pairs.region import Region
from graphcert._threats.pairs.rules import Rest
from graphcert._types import Array

_MOST_NODES_CACHED = 100


class Places:
    """Pairs are sortable keys, as in `Layout`. `anchor` has the graph's nodes."""

    def __init__(self, regions: Sequence[Region], graph: Graph, anchor: Graph | None = None):
        self.graph, self.shift = graph, graph.num_nodes.bit_length()
        u, v = graph.edges.T
        self.edges: Array = (u << self.shift | v)[u != v]
        # Laying regions out takes longer than verifying a molecule, and one for all needs none.
        everywhere = not regions or isinstance(regions[0].pairs, Rest)
        self._layout = None if everywhere else Layout(regions, anchor or graph)
        self.sizes: Sizes = (graph.num_pairs - len(self.edges), len(self.edges))
        self.sizes = (
            self._layout.sizes(graph) if self._layout else self.sizes + (0, 0) * len(regions)
        )

    def ends(self, keys: Array) -> tuple[Array, Array]:
        return keys >> self.shift, keys & ((1 << self.shift) - 1)

    def region_of(self, keys: Array) -> Array:
        return self._layout.region_of(keys) if self._layout else np.zeros(len(keys), np.int64)

    def edges_in(self, regions: Sequence[int]) -> Array:
        if self._layout is None:
            return self.edges
        return np.asarray(self.edges[np.isin(self.region_of(self.edges), regions)])

    def non_edges_in(self, regions: Sequence[int]) -> Array:
        if self._layout is not None:
            return np.concatenate([non_edges(self._layout, each, self.edges) for each in regions])
        n, directed = self.graph.num_nodes, self.graph.directed
        every = (_all_pairs if n > _MOST_NODES_CACHED else _all_pairs_cached)(n, directed)
        absent = np.ones(len(every), bool)
        absent[every.searchsorted(self.edges)] = False
        return np.asarray(every[absent])

    def spent(self, keys: Array, deleted: Array | None = None) -> tuple[int, ...]:
        """The number of these flips on each axis. By default, those of edges are deletions."""
        deleted = (keys[:, None] == self.edges).any(axis=1) if deleted is None else deleted
        axes = axis_of(self.region_of(keys), deleted)
        return tuple(np.bincount(axes, minlength=len(self.sizes)).tolist())


def _all_pairs(n: int, directed: bool) -> Array:
    nodes = np.arange(n)
    are_pairs = nodes[:, None] != nodes if directed else nodes[:, None] < nodes
    return np.asarray((nodes[:, None] << n.bit_length() | nodes)[are_pairs])


_all_pairs_cached = cache(_all_pairs)


def non_edges(
    layout: Layout, region: int, edges: Array, some: tuple[int, np.random.Generator] | None = None
) -> Array:
    """All non-edges of a region; or with `some`, at least that many, drawn at random."""
    boxes = layout.rectangles.where(layout.rectangles.region == region)
    area = boxes.height * boxes.width
    ends, total = np.cumsum(area), int(area.sum())
    # Edges, exceptions and the diagonal can spoil a place; an undirected pair has two places.
    spoilt = len(edges) + len(layout.exceptions) + len(layout.order)
    if some is None or total <= 4 * (some[0] + spoilt):
        places = np.arange(total)
    else:
        places = some[1].integers(total, size=4 * (some[0] + spoilt))
    box = np.searchsorted(ends, places, side="right")
    i, j = np.divmod(places - (ends - area)[box], boxes.width[box])
    pairs = layout.order[np.column_stack([boxes.row[box] + i, boxes.column[box] + j])]
    keys = np.setdiff1d(np.concatenate([layout.keys(pairs), layout.exceptions]), edges)
    return np.asarray(keys[layout.region_of(keys) == region])
