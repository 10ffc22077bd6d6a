"""Samples whose node features differ too, and the sampler that draws them beside the edges."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from graphcert._compiled import ONE, ZERO, count_bits, kernel, lowest_bit
from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import Features, Nodes, VaryingNodes, as_csr, dense, frozen, is_sparse
from graphcert._noise import tiles as tiling
from graphcert._noise.sampler import (
    BitSampler,
    Blocks,
    Sampler,
    bernoullis,
    geometric_skips,
    most_lanes,
)
from graphcert._noise.samples import Samples, chunks
from graphcert._noise.tiles import LANES, Tiles
from graphcert._threats.features import Cells
from graphcert._threats.pairs.layout import Layout, Rectangles
from graphcert._types import Array


class FlippedFeatures(Samples):
    """Reading `nodes.features` is refused. Iterating gives the samples one by one, each with its
    own features, as a model that reads them gets them."""

    nodes: VaryingNodes

    def __init__(self, edges: Samples, bits: Tiles) -> None:
        """`bits` are the flippable features that are 1, with nodes as `u` and columns as `v`."""
        super().__init__(edges.nodes, edges.directed, len(edges), edges._tiles, edges._features)
        self._bits = bits

    @property
    def _fixed_nodes(self) -> Nodes:
        return self.nodes.blank

    def __iter__(self) -> Iterator[Samples]:
        for one in chunks(self, 1):
            assert isinstance(one, FlippedFeatures)
            nodes = self.nodes.blank._with_features(one._own_features())
            yield Samples(nodes, self.directed, 1, one._tiles, one._features)

    def _own_features(self) -> Features:
        from scipy.sparse import csr_array

        blank, bits = self.nodes.blank.features, self._bits
        assert blank is not None
        if not is_sparse(blank):
            return frozen(self._dense_features()[0])
        ones = np.ones(len(bits.u), blank.dtype)
        return as_csr(blank + csr_array((ones, (bits.u, bits.v)), shape=blank.shape))

    def _nodes_in(self, nodes: Array, lanes: Array) -> Nodes:
        """For one tile: each of these nodes in turn, as it is in each sample of its word."""
        from scipy.sparse import csr_array

        counts, blank = np.bitwise_count(lanes), self.nodes.blank
        assert blank.features is not None
        taken = blank._with_features(None)._taken(np.repeat(nodes, counts))
        fixed = csr_array(blank.features[nodes])[np.repeat(np.arange(len(nodes)), counts)]
        starts, columns = _rows_of(self._bits, nodes, lanes, len(taken))
        ones = csr_array((np.ones(len(columns), fixed.dtype), columns, starts), fixed.shape)
        return taken._with_features(fixed + ones if fixed.nnz else ones)

    def _dense_features(self) -> Array:
        """Of shape (samples, nodes, columns)."""
        features = dense(self.nodes.blank.features)[None].repeat(len(self), 0)
        features[_cells(self._bits)] = 1
        return features

    def _cut(self, first: int, count: int) -> "FlippedFeatures":
        return FlippedFeatures(super()._cut(first, count), tiling.cut(self._bits, first, count)[0])

    def _picked(self, rows: Array) -> "FlippedFeatures":
        return FlippedFeatures(super()._picked(rows), self._picked_bits(rows))

    def _picked_bits(self, rows: Array) -> Tiles:
        blank = self.nodes.blank.features
        assert blank is not None
        return tiling.picked(self._bits, len(self), rows, max(blank.shape))[0]

    def networkx(self) -> list[Any]:
        return [sample.networkx()[0] for sample in self]

    def pyg(self) -> list[Any]:
        return [sample.pyg()[0] for sample in self]


@kernel
def _cells(bits: Tiles) -> tuple[Array, Array, Array]:
    """The sample, the node and the column of each 1."""
    most = 0
    for word in bits.lanes:
        most += count_bits(word)
    found, size = np.empty((3, most), np.int64), 0
    for tile in range(len(bits.starts) - 1):
        for entry in range(bits.starts[tile], bits.starts[tile + 1]):
            word = bits.lanes[entry]
            while word != ZERO:
                found[0, size] = tile * LANES + lowest_bit(word)
                found[1, size], found[2, size] = bits.u[entry], bits.v[entry]
                word, size = word & (word - ONE), size + 1
    return found[0], found[1], found[2]


@kernel
def _rows_of(bits: Tiles, nodes: Array, lanes: Array, rows: int) -> tuple[Array, Array]:
    """A CSR matrix's starts and columns. The first pass counts, and the second fills."""
    starts, columns = np.zeros(rows + 2, np.int64), np.empty(0, np.int64)
    first, last = np.searchsorted(bits.u, nodes), np.searchsorted(bits.u, nodes, "right")
    for fills in range(2):
        row = 0
        for i in range(len(nodes)):
            for entry in range(first[i], last[i] if lanes[i] else 0):
                word = bits.lanes[entry] & lanes[i]
                while word != ZERO:
                    at = row + count_bits(lanes[i] & ~word & (word - ONE)) + 2 - fills
                    if fills:
                        columns[starts[at]] = bits.v[entry]
                    starts[at], word = starts[at] + 1, word & (word - ONE)
            row += count_bits(lanes[i])
        if not fills:
            starts = np.cumsum(starts)
            columns = np.empty(starts[-1], np.int64)
    return starts[:-1], columns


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

    def draw_each(self, blocks: Blocks) -> Iterator[FlippedFeatures]:
        # The edges take the first eight words.
        return map(FlippedFeatures, super().draw_each(blocks), self._bits.draw_each(blocks, 8))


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
