"""Added and deleted edges: as a component of a threat, and applied to a graph."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from graphcert._bounds.atoms import BernoulliPair
from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._threats.budget import Sizes
from graphcert._threats.pairs.layout import Layout
from graphcert._threats.pairs.region import Region, axis_of, bernoulli_of, keys_of, region_of
from graphcert._threats.pairs.rules import Rest
from graphcert._threats.support import EDGE_FLIP
from graphcert._threats.threat import Capacity, Component, inflected
from graphcert._types import Array

FIRST_MATCH = (
    "A pair goes to the first region that matches it, and a region without a rule matches all. "
    "Give the earlier regions narrower rules, or change the order."
)
DIRECTIONS = {"add": "added edge", "delete": "deleted edge"}


class EdgeFlips(Component):
    """Its axes come first. The keys `any`, `add` and `delete` reach these alone."""

    promise = (
        "any edge flips within a certified budget. All else must stay the same: the nodes, their "
        "order and data, self loops, and whether edges are directed"
    )
    legend, noun = "A flip adds or deletes one edge.", "edge flips"

    def __init__(self, regions: Sequence[Region]) -> None:
        self.regions, self.anchored = regions, any(region.anchored for region in regions)
        self.bernoulli = [each for region in regions for each in bernoulli_of(region)] + [
            BernoulliPair(0.0, 0.0)
        ] * 2
        # An edge that is deleted can come back with other features, as one more addition.
        self.refills = {axis_of(i, False): axis_of(i, True) for i in range(len(regions) + 1)}
        every = tuple(range(len(self.bernoulli)))
        named, self.default_keys = keys_of(regions, self.first)
        additions, deletions = tuple(self.refills), tuple(self.refills.values())
        self.keys = {"any": every, "add": additions, "delete": deletions, **named}
        self.broad_keys = tuple(DIRECTIONS) if len(self.default_keys) > len(regions) else ()
        self.changes = [EDGE_FLIP] * len(every)
        # Without a graph, every axis is unlimited, up to the region that takes the rest.
        last = [*(isinstance(region.pairs, Rest) for region in regions), True].index(True)
        self.unlimited = tuple(math.inf if region_of(axis) <= last else 0 for axis in every)

    def sizes(self, graph: Graph) -> Sizes:
        return Layout(self.regions, graph).sizes(graph)

    def check_sizes(self, sizes: Sizes) -> None:
        if math.inf in sizes:
            raise ValueError("its sizes do not fit the regions")
        pairs = int(sum(sizes))
        # n(n - 1)/2 pairs make 8 * pairs + 1 a square; n(n - 1) ordered ones, 4 * pairs + 1.
        if not any(math.isqrt(square) ** 2 == square for square in (8 * pairs + 1, 4 * pairs + 1)):
            raise ValueError(f"its sizes add up to {pairs} pairs, which no graph has")

    def why_empty(self, key: str, axis: int) -> str:
        return f"No pair can be in {key!r}, so that budget would pass for nothing. {FIRST_MATCH}"

    def words(self, key: str, plural: bool) -> str:
        region, _, direction = key.rpartition(".")
        if "+" in key or direction not in DIRECTIONS:
            return super().words(key, plural)
        noun = inflected(DIRECTIONS[direction], plural)
        return f"{noun} in {region}" if region else noun


def any_outside(capacities: Sequence[Capacity]) -> bool:
    """Whether a graph has pairs in no region."""
    return any(
        any(capacity.sizes[axis] for axis in capacity.threat.reach("any")[-2:])
        for capacity in capacities
    )


def flipped(
    graph: Graph, pairs: Array, chosen: Mapping[tuple[int, int], Sequence[float]] | None = None
) -> Graph:
    """The graph with these pairs of node positions flipped, and all else as it was.

    A pair in `chosen` ends as an edge with those features, even if it was one before.
    """
    toggled = set(map(tuple, (pairs if graph.directed else np.sort(pairs)).tolist()))
    if not all(0 <= node < graph.num_nodes for pair in toggled for node in pair):
        raise GraphCertError(f"The flips {pairs.tolist()} are not all among the nodes of {graph}.")
    keys = np.array([u * graph.num_nodes + v for u, v in toggled], np.int64)
    keys = np.setxor1d(graph.edges @ (graph.num_nodes, 1), keys, assume_unique=True)
    if chosen:
        keys = np.union1d(keys, set_keys := _keys(graph, *np.array(list(chosen)).T))
    edges = np.empty((len(keys), 2), np.int64)
    np.divmod(keys, max(1, graph.num_nodes), out=(edges[:, 0], edges[:, 1]))
    features = features_at(graph, *edges.T)
    if chosen and features is not None:
        features[np.searchsorted(keys, set_keys)] = list(chosen.values())
    return graph._with_edges(edges, features)


def are_edges(graph: Graph, pairs: Array) -> Array:
    return np.isin(_keys(graph, *pairs.T), _keys(graph, *graph.edges.T))


def has_edge(graph: Graph, u: int, v: int) -> bool:
    """For a few pairs of a large graph: its edges are sorted, so this passes over none."""
    u, v = (u, v) if graph.directed or u < v else (v, u)
    first, last = graph.edges[:, 0].searchsorted((u, u + 1))
    others = graph.edges[first:last, 1]
    return bool((at := others.searchsorted(v)) < len(others) and others[at] == v)


def features_at(graph: Graph, u: Array, v: Array) -> Array | None:
    """Edges keep their features. The attacker chooses those of an added edge, and this one copies
    the graph's first edge, or takes zeros where there is none."""
    features = graph.edge_features
    if features is None:
        return None
    if not len(features):
        return np.zeros((len(u), features.shape[1]), features.dtype)
    known, asked = _keys(graph, *graph.edges.T), _keys(graph, u, v)
    rows = np.minimum(np.searchsorted(known, asked), len(known) - 1)
    return np.asarray(features[np.where(known[rows] == asked, rows, 0)])


def spending(layout: Layout, graph: Graph, pairs: Array) -> list[int]:
    """The number of these flips on each axis."""
    axes = axis_of(layout.region_of(layout.keys(pairs)), are_edges(graph, pairs))
    return list(np.bincount(axes, minlength=axis_of(len(layout.regions), True) + 1).tolist())


def _keys(graph: Graph, u: Array, v: Array) -> Array:
    return np.asarray(u.astype(np.int64) * graph.num_nodes + v)
