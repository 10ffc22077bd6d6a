"""A budget and its regions on one graph, in the form that compiled searches read."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphcert._bounds.allowances import hall_conditions
from graphcert._bounds.splits import Allowance
from graphcert._compiled import bare
from graphcert._threats.budget import NodeLimits
from graphcert._threats.pairs.layout import PairIndex
from graphcert._threats.pairs.region import axis_of
from graphcert._types import Array

# More flips than any search makes.
ENDLESS = 1 << 40
ADD, DELETE, ANY = range(3)
# The regions of so many kinds of node are compared at most.
_MOST_KINDS = 1 << 11


class PairRegions(NamedTuple):
    """A `Layout`. Without rectangles, all pairs are in the first region."""

    # For each node, its place in the layout's order, and the first row of its rectangles.
    columns: Array
    rows: Array
    # Sorted: each rectangle's row * nodes + column; and each listed pair's u * nodes + v.
    corners: Array
    regions: Array
    listed: Array
    listed_regions: Array


class Attacker(NamedTuple):
    """The steps on the axes of each row of `counted` may not exceed its entry in `caps`."""

    counted: Array
    caps: Array
    # The most additions, deletions and flips at one node.
    limits: Array
    # The graph's edges, and the axis of deleting each; -1 for a self loop.
    ends: Array
    edge_axes: Array
    pairs: PairRegions
    # False for a node that no addition can have for an end.
    may_gain: Array
    directed: bool
    # For an edge that stands for an arc and its reverse, the axis of deleting that too; else -1.
    reverse_axes: Array

    @classmethod
    def of(
        cls, places: PairIndex, allowances: Sequence[Allowance], axes: int, limits: NodeLimits
    ) -> "Attacker":
        graph, conditions = places.graph, hall_conditions(allowances, axes)
        counted = np.zeros((len(conditions), axes), bool)
        for row, (_, own) in enumerate(conditions):
            counted[row, list(own)] = True
        caps = np.array([min(flips, ENDLESS) for flips, _ in conditions], np.int64)
        edge_axes = np.full(len(graph.edges), -1)
        edge_axes[np.ptp(graph.edges, axis=1) > 0] = axis_of(places.region_of(places.edges), True)
        paid = ~counted[caps == 0].any(axis=0)
        pairs, may_gain = _pair_regions(places, paid[: len(places.sizes) : 2])
        most = np.array([min(limit, ENDLESS) for limit in limits], np.int64)
        ends = np.array(graph.edges, np.int64, order="C")
        alone = np.full(len(ends), -1)
        return cls(counted, caps, most, ends, edge_axes, pairs, may_gain, graph.directed, alone)

    def merged(self) -> "Attacker | None":
        """Of a directed graph, for a model that reads it as an undirected one: an edge goes only
        with all its arcs, and comes with either. None if the two could differ in their regions."""
        n, (u, v) = len(self.may_gain), self.ends.T
        if self.may_gain.any() and not _is_symmetric(self.pairs, np.append(u * n + v, v * n + u)):
            return None
        order, axes = np.argsort(keys := u * n + v), np.full(len(u), -1)
        at = order[np.searchsorted(keys, v * n + u, sorter=order).clip(max=len(u) - 1)]
        mutual = keys[at] == v * n + u
        axes[mutual] = self.edge_axes[at[mutual]]
        return self._replace(directed=False, reverse_axes=axes)


def _is_symmetric(pairs: PairRegions, linked: Array) -> bool:
    """Whether each pair is in the region of its reverse, but for those with the keys `linked`."""
    if not len(pairs.corners):
        return True
    n = len(pairs.rows)

    def by_rectangles(u: Array, v: Array) -> Array:
        cells = pairs.rows[u] * n + pairs.columns[v]
        return np.asarray(pairs.regions[np.searchsorted(pairs.corners, cells, "right") - 1])

    # One node stands for all that no rectangle tells from it.
    strips = np.searchsorted(np.unique(pairs.corners % n), pairs.columns, "right")
    nodes = np.unique(pairs.rows * (n + 1) + strips, return_index=True)[1]
    if (
        len(nodes) > _MOST_KINDS
        or ((table := by_rectangles(nodes[:, None], nodes)) != table.T).any()
    ):
        return False
    open_pairs = ~np.isin(pairs.listed, linked)
    u, v = np.divmod(pairs.listed[open_pairs], n)
    at = np.searchsorted(pairs.listed, v * n + u).clip(max=len(pairs.listed) - 1)
    back = np.where(pairs.listed[at] == v * n + u, pairs.listed_regions[at], by_rectangles(v, u))
    return bool((back == pairs.listed_regions[open_pairs]).all())


def _pair_regions(places: PairIndex, may_add: Array) -> tuple[PairRegions, Array]:
    layout, n = places._layout, places.graph.num_nodes
    if layout is None:
        return PairRegions(*(np.empty(0, np.int64) for _ in range(6))), np.full(n, may_add[0])
    boxes, columns = layout.rectangles, np.argsort(layout.order)
    firsts = np.unique(boxes.row)
    rows = firsts[np.searchsorted(firsts, columns, "right") - 1]
    order = np.argsort(corners := boxes.row * n + boxes.column)
    (u, v), regions = layout.ends(layout.exceptions), layout.region_of(layout.exceptions)
    paid = boxes.where(may_add[boxes.region])
    changes = np.bincount(paid.column, minlength=n + 1)
    changes -= np.bincount(paid.column + paid.width, minlength=n + 1)
    may_gain = np.isin(rows, paid.row) | (changes.cumsum()[columns] > 0)
    may_gain[u[may_add[regions]]] = may_gain[v[may_add[regions]]] = True
    found = columns, rows, corners[order], boxes.region[order], u * n + v, regions
    return PairRegions(*(np.array(each, np.int64) for each in found)), may_gain


@bare
def _last_at_most(values: Array, key: int) -> int:
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[middle] <= key else (low, middle)
    return low - 1


@bare
def adding_axis(pairs: PairRegions, directed: bool, source: int, target: int) -> int:
    if not len(pairs.corners):
        return 0
    n = len(pairs.rows)
    u, v = (source, target) if directed or source < target else (target, source)
    at = _last_at_most(pairs.listed, u * n + v)
    if at >= 0 and pairs.listed[at] == u * n + v:
        return int(2 * pairs.listed_regions[at])
    return int(
        2 * pairs.regions[_last_at_most(pairs.corners, pairs.rows[u] * n + pairs.columns[v])]
    )


@bare
def find_room(counted: Array, caps: Array, spent: Array, room: Array) -> None:
    """How many more steps each axis could take by itself."""
    for axis in range(len(room)):
        room[axis] = ENDLESS
    for row in range(len(caps)):
        left = caps[row]
        for axis in range(len(room)):
            left -= spent[axis] * counted[row, axis]
        for axis in range(len(room)):
            if counted[row, axis]:
                room[axis] = min(room[axis], left)


@bare
def left_at(limits: Array, used: Array, node: int, kind: int) -> int:
    """How many more additions or deletions the node can be an end of."""
    in_all = limits[ANY] - used[node, ADD] - used[node, DELETE]
    return int(min(limits[kind] - used[node, kind], in_all))
