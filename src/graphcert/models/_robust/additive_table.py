"""What an additive model learns, and its scores in whole numbers for one set of nodes.

It reads degrees without self loops, and by side. An undirected graph has one side. A directed graph
has two: out-degrees, then in-degrees.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import ONE, ZERO, count_bits, inlined, kernel, lowest_bit
from graphcert._graphs.graph import MOST_NODES
from graphcert._graphs.nodes import Nodes
from graphcert._noise.tiles import LANES, Tiles
from graphcert._types import Array
from graphcert.models._robust.for_budget import UNIT
from graphcert.models._vocabulary import label_keys

DIVISORS: dict[str, Callable[[int], float]] = {"sum": lambda n: 1, "sqrt": math.sqrt, "mean": float}
# Degrees beyond this are all alike.
MOST_DEGREE = 1 << 14
# Each of a score's three terms (the start and two sides) stays within this, so that float64 holds
# every score exactly and int64 every bound.
_MOST_TERM = 1 << 51
_MOST_WEIGHT = 1e12


class Terms(NamedTuple):
    """Scores are `start` plus `values[side, rows[node], degree]` for each side and node. The last
    degree of `values` stands for all greater ones."""

    start: Array
    rows: Array
    values: Array


class WeightTable(NamedTuple):
    """A node's weight for each class, by side, label and degree."""

    # The sorted keys of the labels that have rows. One more row serves all others.
    labels: Array
    # The degrees that have weights, from 0 up. Those between are interpolated.
    knots: Array
    # By side, row, knot and class.
    weights: Array
    bias: Array
    # The factor on the floor's scores, as an array of one.
    trust: Array

    @classmethod
    def blank(cls, classes: int) -> "WeightTable":
        """It leaves the floor's scores as they are."""
        labels, knots = np.empty(0, np.uint64), np.zeros(1, np.int64)
        return cls(labels, knots, np.zeros((1, 1, 1, classes)), np.zeros(classes), np.ones(1))

    def terms(self, nodes: Nodes, directed: bool, floor: Array, pooling: str) -> Terms:
        """The start is multiplied, rather than the sum divided, so that no node is rounded away."""
        n = max(len(nodes), 1)
        divisor = DIVISORS[pooling](n)
        scale = math.ceil(divisor)
        start = _whole(self.trust * floor + UNIT * self.bias, _MOST_TERM // MOST_NODES)

        used, rows = np.unique(rows_of(self.labels, nodes), return_inverse=True)
        weights = self.weights[:, used]
        # An undirected graph counts as the directed one that has each edge both ways.
        if directed and len(weights) == 1:
            weights = np.concatenate([weights, weights]) / 2
        elif not directed:
            weights = weights.sum(axis=0, keepdims=True)
        below, above, share = between(self.knots, min(n, self.knots[-1] + 1))
        low, high = weights[:, :, below], weights[:, :, above]
        values = (low + (high - low) * share[:, None]) * (UNIT * scale / divisor)
        return Terms(scale * start, rows, _whole(values, _MOST_TERM // n))

    def checked(self, classes: int) -> "WeightTable":
        labels, knots, weights, bias, trust = self
        if not (
            (labels.dtype.name, knots.dtype.name) == ("uint64", "int64")
            and labels.ndim == knots.ndim == 1
            and weights.shape in [(sides, len(labels) + 1, len(knots), classes) for sides in (1, 2)]
            and (bias.shape, trust.shape) == ((classes,), (1,))
        ):
            raise ValueError("its table does not fit its labels, degrees and classes")
        if not (
            all((each[1:] > each[:-1]).all() for each in (labels, knots))
            and knots[:1].tolist() == [0]
            and knots[-1] <= MOST_DEGREE
        ):
            raise ValueError("its labels or degrees are out of order or range")
        for each in (weights, bias, trust):
            if each.dtype != np.float64 or not (np.abs(each) <= _MOST_WEIGHT).all():
                raise ValueError("its weights are out of range")
        return self


def rows_of(labels: Array, nodes: Nodes) -> Array:
    keys = label_keys(nodes)
    rows = np.searchsorted(labels, keys)
    return np.where(rows < np.searchsorted(labels, keys, "right"), rows, len(labels))


def knots_up_to(degree: int, per_doubling: int) -> Array:
    last = min(max(degree, 1), MOST_DEGREE)
    steps = np.arange(math.ceil(per_doubling * math.log2(last + 1)) + 1)
    knots = np.rint(2 ** (steps / per_doubling)).astype(np.int64) - 1
    return np.unique(np.minimum(knots, MOST_DEGREE))


def between(knots: Array, count: int) -> tuple[Array, Array, Array]:
    """For the first degrees: the knots below and above, and how far along each lies."""
    degrees = np.arange(count)
    below = np.searchsorted(knots, degrees, "right") - 1
    above = np.minimum(below + 1, len(knots) - 1)
    return below, above, (degrees - knots[below]) / np.maximum(knots[above] - knots[below], 1)


def _whole(values: Array, most: int) -> Array:
    return np.ascontiguousarray(np.rint(values).clip(-most, most), np.int64)


class Groups(NamedTuple):
    """Nodes of one side that share their row of the table and their degree."""

    rows: Array
    degrees: Array
    counts: Array

    @classmethod
    def of(cls, rows: Array, degrees: Array) -> "Groups":
        keys, counts = np.unique(rows * len(rows) + degrees, return_counts=True)
        return cls(keys // len(rows), keys % len(rows), counts)


def degrees_of(edges: Array, num_nodes: int, directed: bool) -> Array:
    """A row for each side."""
    proper = edges[edges[:, 0] != edges[:, 1]]
    ends = proper.T if directed else [proper.ravel()]
    return np.array([np.bincount(side, minlength=num_nodes) for side in ends])


@kernel
def add_values(tiles: Tiles, rows: Array, values: Array, scores: Array) -> None:
    """Add each node's `values[side, row, degree]` to its sample's scores."""
    sides, last = len(values), values.shape[2] - 1
    degrees = np.empty((sides, len(rows), min(LANES, len(scores))), np.uint32)
    for tile in range(len(tiles.starts) - 1):
        lanes = min(LANES, len(scores) - tile * LANES)
        degrees[:] = 0
        for entry in range(tiles.starts[tile], tiles.starts[tile + 1]):
            if tiles.u[entry] != tiles.v[entry]:
                _count(degrees, 0, tiles.u[entry], tiles.lanes[entry], lanes)
                _count(degrees, sides - 1, tiles.v[entry], tiles.lanes[entry], lanes)
        for side in range(sides):
            for node in range(len(rows)):
                for lane in range(lanes):
                    degree = min(degrees[side, node, lane], last)
                    for c in range(scores.shape[1]):
                        scores[tile * LANES + lane, c] += values[side, rows[node], degree, c]


@inlined
def _count(degrees: Array, side: int, node: int, word: Any, lanes: int) -> None:
    if count_bits(word) > 4:
        for lane in range(lanes):
            degrees[side, node, lane] += word >> np.uint64(lane) & ONE
    else:
        while word != ZERO:
            if lowest_bit(word) < lanes:
                degrees[side, node, lowest_bit(word)] += 1
            word &= word - ONE
