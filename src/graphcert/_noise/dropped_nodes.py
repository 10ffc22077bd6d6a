"""Samples from which noise has dropped nodes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphcert._compiled import ALL_BITS, ZERO, kernel
from graphcert._graphs.nodes import Nodes
from graphcert._noise import draws
from graphcert._noise import tiles as tiling
from graphcert._noise.flipped_features import FlippedFeatures
from graphcert._noise.sampler import Blocks, Sampler, bernoullis
from graphcert._noise.samples import Compacted, Samples, one_sample
from graphcert._noise.tiles import Tiles
from graphcert._types import Array

# About so many nodes and edges are joined at once.
_MOST_JOINED = 1 << 15


class Joined(NamedTuple):
    """Samples side by side as one graph, which has just the nodes that they keep."""

    # The samples with their dropped nodes still in place, without edges.
    masked: Samples
    # Each sample's number of nodes; and for each node, its sample and its position in `masked`.
    sizes: Array
    owners: Array
    members: Array
    edges: Array

    def as_one(self, nodes: Nodes | None = None) -> Samples:
        """By default without data on the nodes."""
        nodes, features = nodes or Nodes(len(self.members)), self.masked._features
        rows = self.masked.edge_features if isinstance(features, np.ndarray) else features
        return one_sample(nodes, self.masked.directed, self.edges, rows)


class DroppedNodes(Compacted):
    """A model gets them one by one, or `joined`. Neither shows an id, which might be a position."""

    def __init__(self, whole: Samples, kept: Tiles) -> None:
        """`kept` lists each sample's nodes as `v`."""
        self._whole, self._kept = whole, kept
        self._count, self.directed = len(whole), whole.directed

    def __iter__(self) -> Iterator[Samples]:
        for part in self.parts():
            masked, sizes, _, members, edges = joined = part.joined()
            ends, rows, features = sizes.cumsum(), masked.offsets, joined.as_one()._features
            varying = iter(masked) if isinstance(masked, FlippedFeatures) else None
            for i, first in enumerate((ends - sizes).tolist()):
                own = slice(rows[i], rows[i + 1])
                yield one_sample(
                    (next(varying) if varying else masked).nodes._alone(members[first : ends[i]]),
                    self.directed,
                    edges[own] - first,
                    features[own].copy() if isinstance(features, np.ndarray) else features,
                )

    def parts(self) -> Iterator["DroppedNodes"]:
        """The samples in order, so few at a time that joining them stays in the cache."""
        load = int(np.bitwise_count(self._kept.lanes).sum()) + len(self)
        load += len(self._whole._tiles.lanes) * load // max(1, len(self._kept.lanes))
        for first, count in tiling.spans(len(self), _MOST_JOINED * len(self) // max(1, load)):
            yield self._cut(first, count)

    def masked(self, spared: Array | None = None) -> Samples:
        """With all nodes, of which the dropped ones have no edges. `spared` ones are kept."""
        whole, always = self._whole, np.zeros(self._whole.num_nodes, np.uint64)
        always[[] if spared is None else spared] = ALL_BITS
        lanes, tiles = _edges_left(whole._tiles, self._kept, always), whole._tiles
        used = np.flatnonzero(lanes)
        left = Tiles(np.searchsorted(used, tiles.starts), tiles.u[used], tiles.v[used], lanes[used])
        masked = whole._from_entries(len(self), left, used)
        return (
            FlippedFeatures(masked, whole._bits) if isinstance(whole, FlippedFeatures) else masked
        )

    def members(self) -> tuple[Array, Array]:
        """Sample i keeps the nodes `members[starts[i]:starts[i + 1]]`."""
        starts = tiling.edge_offsets(self._kept, len(self))
        return starts, self._kept.v[tiling.edge_entries(self._kept, starts)].astype(np.int64)

    def joined(self) -> Joined:
        masked, (starts, members) = self.masked(), self.members()
        edges = _renumbered(masked.edges, masked.offsets, members, starts, masked.num_nodes)
        sizes = np.diff(starts)
        return Joined(masked, sizes, np.repeat(np.arange(len(self)), sizes), members, edges)

    def _cut(self, first: int, count: int) -> "DroppedNodes":
        if count == len(self):
            return self
        return DroppedNodes(self._whole._cut(first, count), tiling.cut(self._kept, first, count)[0])


class DroppingSampler(Sampler):
    """Drops each node at its own rate, from what another sampler draws."""

    def __init__(self, others: Sampler, rates: Array) -> None:
        self._others, self._shift = others, len(rates).bit_length()
        self.nodes, self.directed = others.nodes, others.directed
        self.block_size = others.block_size
        self._drops = bernoullis(np.arange(len(rates)), np.ones(len(rates), bool), rates)

    def together(self, count: int) -> int:
        return self._others.together(count)

    def draw_each(self, blocks: Blocks) -> Iterator[DroppedNodes]:
        for (count, stream), whole in zip(blocks, self._others.draw_each(blocks), strict=True):
            # Edges and features take the first sixteen words.
            block = draws.Block(count, stream.generate_state(20, np.uint64)[16:], draws.NO_HITS)
            (kept,) = draws.merge(self._drops, [block], self._shift)
            yield DroppedNodes(whole, kept)


@kernel
def _edges_left(tiles: Tiles, kept: Tiles, always: Array) -> Array:
    """Each entry's word, without the samples that drop one of its ends."""
    lanes, present = np.empty(len(tiles.lanes), np.uint64), np.zeros(len(always), np.uint64)
    for tile in range(len(tiles.starts) - 1):
        present[:] = ZERO
        for entry in range(kept.starts[tile], kept.starts[tile + 1]):
            present[kept.v[entry]] = kept.lanes[entry]
        for entry in range(tiles.starts[tile], tiles.starts[tile + 1]):
            u, v = tiles.u[entry], tiles.v[entry]
            lanes[entry] = tiles.lanes[entry] & (present[u] | always[u]) & (present[v] | always[v])
    return lanes


@kernel
def _renumbered(edges: Array, offsets: Array, members: Array, starts: Array, nodes: int) -> Array:
    number, out = np.empty(nodes, np.int64), np.empty(edges.shape, np.int64)
    for sample in range(len(starts) - 1):
        for row in range(starts[sample], starts[sample + 1]):
            number[members[row]] = row
        for edge in range(offsets[sample], offsets[sample + 1]):
            out[edge, 0], out[edge, 1] = number[edges[edge, 0]], number[edges[edge, 1]]
    return out
