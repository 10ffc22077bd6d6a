"""Neighbourhood subgraph pairwise distance features (Costa and De Grave, 2010)."""

from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import ONE, ZERO, inlined, kernel
from graphcert._errors import GraphCertError, whole_number
from graphcert._noise.dropped_nodes import Joined
from graphcert._noise.samples import Samples
from graphcert._noise.tiles import Tiles
from graphcert._types import Array
from graphcert.models._kernels.adjacency import NeighbourLists, fill_adjacency, make_adjacency
from graphcert.models._kernels.kernel_model import KernelModel, Occurrences, first_colours
from graphcert.models._vocabulary import KeyTable, label_keys, mix, place

_FARTHEST = 32
_OWN, _DEPTH = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_LOOP, _OUTGOING = np.uint64(0x165667B19E3779F9), np.uint64(0xD1B54A32D192ED03)
_DEGREE = np.uint64(0x27D4EB2F165667C5)
# Weights are summed as integers in this unit, so that not even rounding depends on node order.
_UNIT = 2.0**-30


class NSPD(KernelModel):
    """Counts of pairs of labelled neighbourhoods, with a linear model on top.

    This is the neighbourhood subgraph pairwise distance kernel (Costa and De Grave, 2010). Take two
    nodes at most `distance` apart, or one node twice. For each r up to `radius` they give a
    feature: their distance, r, and the two rooted subgraphs within r steps of them, with their node
    labels and self loops. Steps may go against an arc, and the subgraphs keep their directions.

    As in the published kernel, a hash that no node order affects stands in for isomorphism. Here it
    is colour refinement inside the subgraph, from each node's label and distance to the root.

    The cost grows with the number of pairs and the size of their neighbourhoods. On dense graphs,
    or graphs with hubs, lower `radius` and `distance`, or use `WL`.

    Args:
        radius: The most steps from a neighbourhood's root to its rim, from 0 to 32.
        distance: The most steps between two roots, from 0 to 32.
        degrees: Add a node's degree in the sample, without self loops, to its label.
        task: `"class"`, or `"value"` for a regression.

    Attributes:
        classes: The labels of the score columns. It is `None` before training, and empty for a
            value or several targets.
        noise: The noise that it was trained with, or `None`.

    Raises:
        GraphCertError: If an argument is out of range.
    """

    _reads_labels = True

    def __init__(
        self, *, radius: int = 2, distance: int = 3, degrees: bool = False, task: str = "class"
    ) -> None:
        self._set_task(task)
        if not isinstance(degrees, bool):
            raise GraphCertError(f"degrees must be True or False; got {degrees!r}.")
        self.degrees = degrees
        self.radius = whole_number(radius, "radius")
        self.distance = whole_number(distance, "distance")
        if max(self.radius, self.distance) > _FARTHEST:
            raise GraphCertError(f"radius and distance may be {_FARTHEST} at most; got {self!r}.")

    def _occurrences(self, samples: Samples) -> Occurrences:
        keys, counts = _list(*self._inputs(samples), len(samples))
        rows = np.repeat(np.arange(len(samples)), counts.sum(axis=1))
        return Occurrences(rows, keys, np.ones(len(keys)))

    def _joined_occurrences(self, joined: Joined) -> Occurrences:
        tiles, directed, labels, radius, distance = self._inputs(joined.as_one())
        labels = labels._replace(stored=first_colours(joined))
        keys, (counts,) = _list(tiles, directed, labels, radius, distance, 1)
        return Occurrences(np.repeat(joined.owners, counts), keys, np.ones(len(keys)))

    def _add_weights(self, samples: Samples, scores: Array) -> None:
        _score(*self._inputs(samples), self._table, self._weights, scores)

    def _inputs(self, samples: Samples) -> tuple[Tiles, bool, "_NodeKeys", int, int]:
        labels = _NodeKeys(label_keys(samples.nodes), _DEGREE if self.degrees else ZERO)
        return samples._tiles, samples.directed, labels, self.radius, self.distance


class _NodeKeys(NamedTuple):
    stored: Array
    per_degree: Any  # added to a node's key for each of its edges


class _BreadthFirst(NamedTuple):
    """A breadth-first search. A node's rank is its place in `order`, so each ball is a prefix."""

    order: Array
    rank: Array  # for each node; the number of nodes if it has not been reached
    nodes_within: Array  # by depth
    arcs: Array  # (source rank, target rank), sorted by the higher of the two
    arcs_within: Array  # by depth
    colours: Array  # (3, ranks): the first colours, the current ones, and sums over neighbours
    balls: Array  # (nodes, radii): the hashes of the roots that have had their turn
    keys: Array  # the latest root's features


@kernel
def _make_search(adjacency: NeighbourLists, radius: int, distance: int) -> _BreadthFirst:
    n = len(adjacency.loops)
    return _BreadthFirst(
        np.empty(n + 1, np.uint32),
        np.full(n, n, np.uint32),
        np.empty(max(radius, distance) + 1, np.uint64),
        np.empty((len(adjacency.entries) + 1, 2), np.uint32),
        np.empty(radius + 1, np.uint64),
        np.empty((3, n), np.uint64),
        np.empty((n, radius + 1), np.uint64),
        np.empty(n * (radius + 1), np.uint64),
    )


@inlined
def _explore(adjacency: NeighbourLists, root: int, search: _BreadthFirst) -> None:
    """Rank the nodes around the root, and list the arcs of its largest ball."""
    starts, others, incoming = adjacency.starts, adjacency.others, adjacency.incoming
    order, rank, arcs = search.order, search.rank, search.arcs
    order[0], rank[root] = root, 0
    first, reached, listed = ZERO, ONE, ZERO
    for depth in range(len(search.nodes_within)):
        last = search.nodes_within[depth] = reached
        if depth + 1 < len(search.nodes_within) and reached < len(rank):
            for own in range(first, last):
                for arc in range(starts[order[own]], starts[order[own] + ONE]):
                    other = others[arc]
                    if rank[other] == len(rank):
                        order[reached], rank[other] = other, reached
                        reached += ONE
        if depth < len(search.arcs_within):
            for own in range(first, last):
                for arc in range(starts[order[own]], starts[order[own] + ONE]):
                    other, side = rank[others[arc]], np.uint64(incoming[arc])
                    arcs[listed, side], arcs[listed, ONE - side] = own, other
                    listed += np.uint64(other < own)
            search.arcs_within[depth] = listed
        first = last


@inlined
def _hash_ball(search: _BreadthFirst, radius: int, against: Any) -> Any:
    """Refine the colours `radius + 1` times, so that the root hears of the rim's own edges."""
    size, arcs, colours = search.nodes_within[radius], search.arcs, search.colours
    for own in range(size):
        colours[1, own] = colours[0, own]
    for _ in range(radius + 1):
        for own in range(size):
            colours[2, own] = colours[1, own] * _OWN
        for arc in range(search.arcs_within[radius]):
            source, target = arcs[arc, 0], arcs[arc, 1]
            colours[2, target] += colours[1, source]
            colours[2, source] += colours[1, target] * against
        for own in range(size):
            colours[1, own] = mix(colours[2, own])
    total = ZERO
    for own in range(size):
        total += colours[1, own]
    return mix(total)


@kernel
def _features(
    adjacency: NeighbourLists,
    directed: bool,
    labels: _NodeKeys,
    distance: int,
    root: int,
    search: _BreadthFirst,
) -> int:
    """Write the keys of the root's pairs with itself and with earlier roots; returns how many."""
    _explore(adjacency, root, search)
    order, within, balls, keys = search.order, search.nodes_within, search.balls, search.keys
    first = ZERO
    for radius in range(balls.shape[1]):
        for own in range(first, within[radius]):
            node = order[own]
            label = labels.stored[node] + adjacency.loops[node] * _LOOP
            label += (adjacency.starts[node + ONE] - adjacency.starts[node]) * labels.per_degree
            search.colours[0, own] = mix(label + np.uint64(radius) * _DEPTH)
        if first == within[radius]:  # The ball has stopped growing.
            balls[root, radius] = balls[root, radius - 1]
        else:
            balls[root, radius] = _hash_ball(search, radius, _OUTGOING if directed else ONE)
        first = within[radius]

    first, found = ZERO, ZERO
    for apart in range(distance + 1):
        for own in range(first, within[apart]):
            if order[own] <= root:
                for radius in range(balls.shape[1]):
                    level = np.uint64(apart * (_FARTHEST + 1) + radius) * _DEPTH
                    keys[found] = mix(balls[root, radius] + balls[order[own], radius] + level)
                    found += ONE
        first = within[apart]
    for own in range(within[-1]):
        search.rank[order[own]] = len(labels.stored)
    return int(found)


@kernel
def _list(
    tiles: Tiles, directed: bool, labels: _NodeKeys, radius: int, distance: int, count: int
) -> tuple[Array, Array]:
    """The keys of all samples, and how many each root has in each."""
    adjacency = make_adjacency(tiles, len(labels.stored))
    search = _make_search(adjacency, radius, distance)
    keys, end = np.empty(len(search.keys), np.uint64), 0
    counts = np.zeros((count, len(labels.stored)), np.int64)
    for sample in range(count):
        fill_adjacency(tiles, sample, directed, adjacency)
        for root in range(len(labels.stored)):
            found = np.int64(_features(adjacency, directed, labels, distance, root, search))
            if end + found > len(keys):
                keys = np.concatenate((keys, keys))
            for index in range(found):
                keys[end + index] = search.keys[index]
            counts[sample, root] = found
            end += int(found)
    return keys[:end].copy(), counts


@kernel
def _score(
    tiles: Tiles,
    directed: bool,
    labels: _NodeKeys,
    radius: int,
    distance: int,
    table: KeyTable,
    weights: Array,
    out: Array,
) -> None:
    adjacency = make_adjacency(tiles, len(labels.stored))
    search = _make_search(adjacency, radius, distance)
    keys, totals = search.keys, np.empty(len(out), np.int64)
    for sample in range(out.shape[1]):
        fill_adjacency(tiles, sample, directed, adjacency)
        totals[:] = 0
        for root in range(len(labels.stored)):
            found = _features(adjacency, directed, labels, distance, root, search)
            for index in range(found):
                keys[index] = place(table, keys[index])
            for label in range(len(out)):
                total = 0
                for index in range(found):
                    total += int(weights[label, keys[index]] / _UNIT)
                totals[label] += total
        for label in range(len(out)):
            out[label, sample] += totals[label] * _UNIT
