"""Draws noisy features beside noisy edges, by the same coins and jumps."""

import numpy as np

from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import VaryingNodes
from graphcert._noise.flipped_features import FlippedFeatures
from graphcert._noise.sampler import BitSampler, Sampler, bernoullis, geometric_skips, most_lanes
from graphcert._noise.tiles import LANES
from graphcert._threats.features.cells import Cells
from graphcert._threats.pairs.layout import Layout, Rectangles
from graphcert._types import Array


class FeatureSampler(Sampler):
    """A cell is drawn as an arc from its node to its column would be."""

    def __init__(self, layout: Layout, cells: Cells, graph: Graph, count: int) -> None:
        super().__init__(layout, graph, count)
        self.nodes = VaryingNodes.of(self.nodes, cells.blank())
        add, delete, erased = (
            np.array([getattr(region, key) for region in cells.regions])
            for key in ("add", "delete", "erased")
        )
        # The ones of an erased region are forgotten before anything else is decided.
        ones = cells.ones[~erased[cells.region_of(*cells.ones.T)]]
        keys, chances = cells.keys(ones), delete[cells.region_of(*ones.T)]
        boxes, order = _rectangles(cells)
        boxes = boxes.where(add[boxes.region] > 0)
        hits = float(add[boxes.region] @ (boxes.height * boxes.width))
        self._bits = BitSampler(
            bernoullis(keys, np.ones(len(keys), bool), chances),
            geometric_skips(boxes, add, order),
            hits,
            cells.shift,
            directed=True,
        )
        lanes = most_lanes(hits, count)
        own = lanes if lanes < LANES else self._bits.block_size(0)
        self.block_size = min(self.block_size, own)

    def draw(self, count: int, stream: np.random.SeedSequence) -> FlippedFeatures:
        # The edges take the first eight words.
        seeds = stream.generate_state(16, np.uint64)[8:].reshape(2, 4)
        return FlippedFeatures(super().draw(count, stream), self._bits.draw(count, seeds))


def _rectangles(cells: Cells) -> tuple[Rectangles, Array]:
    """One for each group and region. The order has the nodes by group, then each one's columns."""
    members = np.bincount(cells.group)
    order, rows = [np.argsort(cells.group, kind="stable")], []
    end = len(cells.group)
    for group, (height, last) in enumerate(zip(members, members.cumsum(), strict=True)):
        for region in range(len(cells.regions)):
            if len(columns := np.flatnonzero(cells.owner[group] == region)):
                rows.append((last - height, height, end, len(columns), region))
                order.append(columns)
                end += len(columns)
    table = np.array(rows, np.int64).reshape(-1, 5)
    return Rectangles(*np.ascontiguousarray(table.T)), np.concatenate(order)
