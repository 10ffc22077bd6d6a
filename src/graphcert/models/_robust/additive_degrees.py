"""Degrees as an additive model reads them: without self loops, and by side.

An undirected graph has one side. A directed graph has two: out-degrees, then in-degrees.
"""

from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import ONE, ZERO, count_bits, inlined, kernel, lowest_bit
from graphcert._noise.tiles import LANES, Tiles
from graphcert._types import Array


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
