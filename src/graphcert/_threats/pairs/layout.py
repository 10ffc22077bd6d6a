"""Where the regions lie on one graph, without an n x n mask.

Nodes are sorted into groups that no rule tells apart, so regions are rectangles in that order.
Only rules that list their pairs make exceptions to the rectangles.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._threats.budget import Sizes
from graphcert._threats.pairs.region import Region, axis_of
from graphcert._threats.pairs.rules import Between, Listing, NodeTest, Rest, Same
from graphcert._types import Array

_MOST_RECTANGLES = 30_000_000


class Rectangles(NamedTuple):
    """Ordered pairs (order[row + i], order[column + j]) for i < height and j < width."""

    row: Array
    height: Array
    column: Array
    width: Array
    region: Array

    def where(self, keep: Array) -> "Rectangles":
        return Rectangles(*(values[keep] for values in self))


class Layout:
    """The regions of the anchor graph. Region number `len(regions)` holds the pairs in none."""

    def __init__(self, regions: Sequence[Region], anchor: Graph) -> None:
        self.regions, self.nodes, self.directed = regions, anchor.nodes, anchor.directed
        self.shift = anchor.num_nodes.bit_length()
        leaves = [rule for region in regions for rule in region.pairs.leaves()]
        tests = [t for r in leaves if isinstance(r, Between) for t in (r.first, r.second) if t]
        self.masks = {test: test.mask(self.nodes) for test in dict.fromkeys(tests)}
        self._listed = [
            (rule, np.unique(self.keys(rule.pairs(anchor))))
            for rule in leaves
            if isinstance(rule, Listing)
        ]
        self.__setstate__({})
        self.exceptions = np.unique(np.concatenate([_NONE, *self.listings.values()]))
        # `same` on an attribute with many values must not square their number.
        attrs = {rule.attr for rule in leaves if isinstance(rule, Same)}
        by_values = sorted(attrs, key=lambda attr: (len(self.nodes._codes(attr)[1]), attr))
        self.finest = by_values.pop() if by_values else None
        group = np.zeros(len(self.nodes), np.int64)
        for codes in [*self.masks.values(), *(self.nodes._codes(attr)[0] for attr in by_values)]:
            if codes.any():
                group = np.unique(group * len(group) + codes, return_inverse=True)[1]
        self.order, self.rectangles = self._rectangles(group)

    def __setstate__(self, state: dict[str, object]) -> None:
        """Rules go by identity, since a function may not be hashable; a copy has new ones."""
        vars(self).update(state)
        self.listings = {id(rule): keys for rule, keys in self._listed}

    def keys(self, pairs: Array) -> Array:
        """One sortable integer for each pair that is not a self loop."""
        u, v = pairs.T
        if not self.directed:
            u, v = np.minimum(u, v), np.maximum(u, v)
        return np.asarray((u << self.shift | v)[u != v])

    def ends(self, keys: Array) -> tuple[Array, Array]:
        return keys >> self.shift, keys & ((1 << self.shift) - 1)

    def region_of(self, keys: Array) -> Array:
        return self._first_match(_Pairs(self, *self.ends(keys), keys=keys))

    def sizes(self, graph: Graph) -> Sizes:
        """The non-edges and edges of `graph` in each region, in the order of the axes."""

        def count(regions: Array) -> Array:
            return np.bincount(regions, minlength=len(self.regions) + 1)

        pairs = np.zeros(len(self.regions) + 1, np.int64)
        np.add.at(pairs, self.rectangles.region, self.rectangles.height * self.rectangles.width)
        pairs -= count(self._first_match(_Pairs(self, self.order, self.order)))
        pairs //= 1 if self.directed else 2
        if len(self.exceptions):
            pairs -= count(self._first_match(_Pairs(self, *self.ends(self.exceptions))))
            pairs += count(self.region_of(self.exceptions))
        edges = count(self.region_of(self.keys(graph.edges)))
        return tuple(np.column_stack([pairs - edges, edges]).ravel().tolist())

    def _first_match(self, pairs: "_Pairs") -> Array:
        found = np.full(len(pairs.u), len(self.regions))
        for index in reversed(range(len(self.regions))):
            found[self.regions[index].pairs.holds(pairs)] = index
        return found

    def _rectangles(self, group: Array) -> tuple[Array, Rectangles]:
        """A cell is a group's nodes with one value of the finest attribute. Against each group it
        makes three rectangles: the nodes with lower values, with the same, and with higher ones."""
        n = len(group)
        if n and self.finest is None and not group.any():  # One rectangle, and far sooner.
            first, size = np.zeros(1, np.int64), np.array([n])
            region = self._first_match(_Pairs(self, first, first))
            return np.arange(n), Rectangles(first, size, first, size, region)
        value = np.zeros(n, np.int64) if self.finest is None else self.nodes._codes(self.finest)[0]
        order = np.argsort(group * n + value, kind="stable")
        rank = (group * n + value)[order]
        starts = np.flatnonzero(np.diff(rank, prepend=-1))
        groups = int(group.max(initial=-1)) + 1
        if 3 * len(starts) * groups > _MOST_RECTANGLES:
            raise GraphCertError(
                f"These rules split the nodes into {len(starts):,} kinds, which is too many. "
                "Use pairs.same on one attribute with many values at most."
            )
        cell, other = np.divmod(np.arange(len(starts) * groups), max(groups, 1))
        row, height = starts[cell], np.diff(starts, append=n)[cell]
        own = other * n + value[order[row]]
        cuts = np.searchsorted(rank, np.stack([other * n, own, own + 1, other * n + n]))
        column, width = cuts[:3].ravel(), (cuts[1:] - cuts[:3]).ravel()
        keep = np.flatnonzero(width)
        row, height, column = row[keep % len(cell)], height[keep % len(cell)], column[keep]
        region = self._first_match(_Pairs(self, order[row], order[column]))
        return order, Rectangles(row, height, column, width[keep], region)


_NONE = np.empty(0, np.int64)


class _Pairs:
    """Answers rules' questions. Without `keys`, it takes the pairs for ones that no rule lists."""

    def __init__(self, layout: Layout, u: Array, v: Array, keys: Array | None = None) -> None:
        self.layout, self.u, self.v, self.keys = layout, u, v, keys
        self.directed = layout.directed

    def ends(self, test: NodeTest) -> tuple[Array, Array]:
        mask = self.layout.masks[test]
        return mask[self.u], mask[self.v]

    def same(self, attr: str) -> Array:
        codes = self.layout.nodes._codes(attr)[0]
        return np.asarray(codes[self.u] == codes[self.v])

    def listed(self, rule: Listing) -> Array:
        listing = self.layout.listings[id(rule)]
        if self.keys is None or not len(listing):
            return np.zeros(len(self.u), bool)
        return np.asarray(listing.take(listing.searchsorted(self.keys), mode="clip") == self.keys)

    def all(self) -> Array:
        return np.ones(len(self.u), bool)


_MOST_NODES_CACHED = 100


def is_everywhere(regions: Sequence[Region]) -> bool:
    """Whether region 0 holds all pairs."""
    return not regions or isinstance(regions[0].pairs, Rest)


class PairIndex:
    """Pairs are sortable keys, as in `Layout`. `anchor` has the graph's nodes."""

    def __init__(self, regions: Sequence[Region], graph: Graph, anchor: Graph | None = None):
        self.graph, self.shift = graph, graph.num_nodes.bit_length()
        u, v = graph.edges.T
        self.edges: Array = (u << self.shift | v)[u != v]
        # Laying regions out takes longer than verifying a molecule, and one for all needs none.
        self._layout = None if is_everywhere(regions) else Layout(regions, anchor or graph)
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
