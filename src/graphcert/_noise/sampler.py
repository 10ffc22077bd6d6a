"""Draws noisy copies of one graph, at a cost in proportion to its edges plus the added edges."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphcert._compiled import ALL_BITS, ZERO
from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._noise import draws, recycling
from graphcert._noise.quads import WIDTH
from graphcert._noise.samples import Samples
from graphcert._noise.tiles import LANES, Tiles
from graphcert._threats.pairs.layout import Layout, Rectangles
from graphcert._types import Array

# Changes whenever a seed would give other samples.
VERSION = 1

# For each block, its number of samples and its stream.
Blocks = Sequence[tuple[int, np.random.SeedSequence]]

_MOST_PER_BLOCK = 1 << 14
_BLOCK_BYTES = 1 << 21
_MOST_DRAWS_TOGETHER, _MOST_HITS_TOGETHER = 1 << 22, 1 << 16
_MOST_TILE_BYTES = 1 << 29
_MOST_BYTES = 1 << 34
_ENTRY_BYTES = 16
# A draw for a pair, in all lanes at once, costs about as much as jumping to this many new edges.
_HITS_PER_BERNOULLI = 0.3

_FILLER_REFUSAL = (
    "The model reads edge features, and the noise adds edges that have none. Filling theirs in "
    "would show the model which edges are original, and the certificate would be false. Use noise "
    "with add=0 in every region, or compute the features from each edge's two nodes."
)


class Sampler:
    """The noise of `layout` applied to `graph`, planned for blocks of up to `count` samples."""

    def __init__(self, layout: Layout, graph: Graph, count: int) -> None:
        self.nodes, self.directed = graph.nodes._watched(), graph.directed
        add = np.array([region.add for region in layout.regions] + [0.0])
        delete = np.array([region.delete for region in layout.regions] + [0.0])
        erased = np.array([region.erased for region in layout.regions] + [False])
        boxes = layout.rectangles.where(add[layout.rectangles.region] > 0)
        if not graph.directed:
            boxes = boxes.where(boxes.row < boxes.column + boxes.width - 1)
        # Edges of an erased region are forgotten before anything else is decided.
        edges = layout.keys(graph.edges)
        edges = edges[~erased[layout.region_of(edges)]]

        lanes = most_lanes(float(add[boxes.region] @ (boxes.height * boxes.width)), count)
        dense = add[boxes.region] * lanes >= _HITS_PER_BERNOULLI
        hits = float(add[boxes.region[~dense]] @ (boxes.height * boxes.width)[~dense])

        loops = graph.edges[graph.edges[:, 0] == graph.edges[:, 1], 0] * ((1 << layout.shift) + 1)
        listed = [edges, loops, layout.exceptions, _listed(boxes.where(dense), layout)]
        keys = np.sort(np.concatenate(listed))
        keys = keys[np.diff(keys, prepend=-1) > 0]
        present = np.zeros(len(keys), bool)
        present[np.searchsorted(keys, np.concatenate([edges, loops]))] = True
        region = layout.region_of(keys)
        chance = np.where(present, delete[region], add[region])
        chance[np.searchsorted(keys, loops)] = 0
        skips = geometric_skips(boxes.where(~dense), add, layout.order)
        self._pairs = BitSampler(
            bernoullis(keys, present, chance), skips, hits, layout.shift, graph.directed
        )

        self._features: Array | str | None = None
        if graph.edge_features is not None:
            self._features = _FILLER_REFUSAL if add.any() else graph.edge_features
            self._feature_keys = graph.edges[:, 0] << layout.shift | graph.edges[:, 1]
        self.block_size = lanes if lanes < LANES else self._pairs.block_size(graph.num_nodes)

    @cached_property
    def pool(self) -> recycling.Pool:
        return recycling.Pool()

    def together(self, count: int) -> int:
        return self._pairs.together(count)

    def draw(self, count: int, stream: np.random.SeedSequence) -> Samples:
        return next(self.draw_each([(count, stream)]))

    def draw_each(self, blocks: Blocks) -> Iterator[Samples]:
        """What `draw` gives for each, but faster."""
        for (count, _), tiles in zip(blocks, self._pairs.draw_each(blocks, 0), strict=True):
            features = self._features
            if isinstance(features, np.ndarray):
                keys = tiles.u.astype(np.int64) << self._pairs.shift | tiles.v
                features = features[np.searchsorted(self._feature_keys, keys)]
            yield Samples(self.nodes, self.directed, count, tiles, features)


class BitSampler(NamedTuple):
    """Bits that get a draw each, and rectangles where about `hits` come up in a sample."""

    listed: draws.Bernoullis
    skips: draws.GeometricSkips
    hits: float
    shift: int
    directed: bool

    def block_size(self, nodes: int) -> int:
        tile_bytes = _ENTRY_BYTES * (len(self.listed.keys) + LANES * self.hits + nodes + 1)
        return min(_MOST_PER_BLOCK, LANES * max(1, int(_BLOCK_BYTES / tile_bytes)))

    def together(self, count: int) -> int:
        """How many blocks of this size are drawn at once. That takes memory for each, and saves
        time on the draws but none on the hits."""
        drawn, hits = len(self.listed.keys) * -(-count // LANES), self.hits * count
        fits = drawn <= _MOST_DRAWS_TOGETHER and hits <= _MOST_HITS_TOGETHER
        return WIDTH if fits else 1

    def draw_each(self, blocks: Blocks, skipped: int) -> Iterator[Tiles]:
        """After so many words of each stream, the next eight are two SFC64 states. SeedSequence's
        words are already well mixed, so they need no warm-up."""
        together = self.together(max((count for count, _ in blocks), default=0))
        for first in range(0, len(blocks), together):
            some = []
            for count, stream in blocks[first : first + together]:
                seeds = stream.generate_state(skipped + 8, np.uint64)[skipped:]
                some.append(draws.Block(count, seeds[4:], self._hits(count, seeds[:4])))
            yield from draws.merge(self.listed, some, self.shift)

    def _hits(self, count: int, seed: Array) -> Array:
        mean = self.hits * count
        _check_memory(mean + len(self.listed.keys) * count / LANES, f"{count} samples")
        if count << 2 * self.shift >= 2**62:
            raise GraphCertError(f"{count:,} samples of so large a graph are too many. Draw fewer.")
        if not mean:
            return draws.NO_HITS
        hits = recycling.empty((int(mean + 6 * math.sqrt(mean)) + 16,), np.int64)
        given = (self.skips, self.shift, self.directed, count, seed)
        # A retry repeats the same draws with more room, so it does not change their law.
        while (found := draws.draw_rare_edges(*given, hits)) < 0:
            hits = np.empty(2 * len(hits), np.int64)
        hits[:found].sort()
        return hits[:found]


def most_lanes(added: float, count: int) -> int:
    """How many samples fit into a tile, if each has so many new entries."""
    _check_memory(added, "One sample")
    return max(1, min(LANES, count, int(_MOST_TILE_BYTES / (_ENTRY_BYTES * added + 1))))


def bernoullis(keys: Array, present: Array, chance: Array) -> draws.Bernoullis:
    return draws.Bernoullis(
        keys,
        np.where(present ^ (chance == 1), ALL_BITS, ZERO),
        np.ldexp(chance % 1, 64).astype(np.uint64),
    )


def _check_memory(entries: float, what: str) -> None:
    if entries * _ENTRY_BYTES > _MOST_BYTES:
        raise GraphCertError(
            f"{what} would hold about {entries:.2g} edges, which do not fit in memory. "
            "Lower the probability of adding edges, or erase regions with delete=1."
        )


def geometric_skips(boxes: Rectangles, add: Array, order: Array) -> draws.GeometricSkips:
    if not len(boxes.row):  # As for most small graphs, whose planning counts.
        none = boxes.row
        return draws.GeometricSkips(add[:0], none, none, none, none, none, order)
    boxes = boxes.where(np.argsort(boxes.region, kind="stable"))
    last = np.flatnonzero(np.diff(boxes.region, append=-1)) + 1
    with np.errstate(divide="ignore"):  # At a rate of 1, every jump has the length 0.
        log_absent = np.log1p(-add[boxes.region[last - 1]])
    area = boxes.height * boxes.width
    return draws.GeometricSkips(log_absent, last, boxes.row, boxes.column, boxes.width, area, order)


def _listed(boxes: Rectangles, layout: Layout) -> Array:
    """The keys of all pairs in the rectangles, some of them twice."""
    area = boxes.height * boxes.width
    box = np.repeat(np.arange(len(area)), area)
    i, j = np.divmod(np.arange(len(box)) - (np.cumsum(area) - area)[box], boxes.width[box])
    return layout.keys(layout.order[np.column_stack([boxes.row[box] + i, boxes.column[box] + j])])
