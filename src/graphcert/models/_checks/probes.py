"""Graphs to try a model on: real samples of the noise, and sparser and denser variants of them."""

import copy
from collections.abc import Sequence

import numpy as np

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._noise.flipped_features import FlippedFeatures
from graphcert._noise.noise import Noise, adds_edges, is_certain
from graphcert._noise.samples import Samples
from graphcert._noise.tiles import Tiles
from graphcert._types import Array
from graphcert.models._failures import naming_graph

# Voting keys its streams by three numbers, and training by four. These keys have five.
_STREAM = (0, 0, 0)
_REAL = 16
_MOST_ENTRIES = 1 << 22
_RANDOM_PAIRS_PER_NODE = 8


class ForVariants(Noise):
    """Makes the probes of a model that will meet an attacker's graphs, and no noise.

    Those have added edges, with features; and NaN on one of them only leaves a budget open.
    """


def draw(graph: Graph, noise: Noise, index: int) -> Samples:
    """A few real samples, from a stream that no vote uses. They keep all nodes."""
    sampler = noise._without_drops()._sampler(graph, _REAL)
    return sampler.draw(min(_REAL, sampler.block_size), _stream(index, 0))


def probe_of(graphs: Dataset, noise: Noise, index: int) -> Samples:
    with naming_graph(graphs, index):
        return draw(graphs[index], noise, index)


def graphs_to_try(graphs: Dataset) -> list[int]:
    """A graph of middling size, then smaller and larger ones; graphs with pairs come first."""
    sizes = np.array([graph.num_nodes + len(graph.edges) for graph in graphs])
    usable = [i for i in np.argsort(sizes, kind="stable").tolist() if graphs[i].num_nodes > 1]
    usable = usable or list(range(len(graphs)))
    shares = (0.5, 0.25, 0.75, 0.4, 0.6, 0.1, 0.85, 0.33, 0.67)
    return list(dict.fromkeys(usable[int(share * len(usable))] for share in shares if usable))


def _stream(index: int, use: int) -> np.random.SeedSequence:
    return np.random.SeedSequence(0, spawn_key=(*_STREAM, index, use))


class Probe:
    """Up to 64 graphs on the same nodes, from which any block can be put together.

    The first `real` are samples. The others are made from those, never from the clean edges.
    """

    def __init__(self, samples: Samples, noise: Noise, index: int, width: int) -> None:
        tiles, n = samples._tiles, samples.num_nodes
        self._like, self._features = samples, samples._features
        width = max(4, min(width, _MOST_ENTRIES // (len(tiles.u) + _RANDOM_PAIRS_PER_NODE * n + 1)))
        self.real = min(len(samples), width // 2)
        self._keys = tiles.u.astype(np.int64) * n + tiles.v
        real = np.column_stack([tiles.lanes >> np.uint64(i) & 1 > 0 for i in range(self.real)])

        random, count = np.random.default_rng(_stream(index, 1)), width - self.real
        kept = random.random((len(real), count)) < np.linspace(0, 1.3, count)
        varied = real[:, np.arange(count) % self.real] & (kept | (tiles.u == tiles.v)[:, None])
        self._present = np.hstack([real, varied])
        # Noise gives a new edge no features, and needs none if it only deletes. An attacker does.
        if isinstance(self._features, np.ndarray):
            adds = isinstance(noise, ForVariants) and len(self._features) > 0
        else:
            adds = adds_edges(noise) or is_certain(noise) or isinstance(noise, ForVariants)
        if n and adds:
            self._add_pairs(random, self.real + np.arange(1, count, 2))

    def _add_pairs(self, random: np.random.Generator, columns: Array) -> None:
        n = self._like.num_nodes
        ends = random.integers(n, size=(_RANDOM_PAIRS_PER_NODE * n, 2))
        u, v = (ends if self._like.directed else np.sort(ends))[ends[:, 0] != ends[:, 1]].T
        keys = np.union1d(self._keys, u * n + v)
        present = np.zeros((len(keys), len(self)), bool)
        present[np.searchsorted(keys, self._keys)] = self._present
        chances = np.linspace(0, 1, len(columns) + 1)[1:] ** 2
        present[:, columns] |= random.random((len(keys), len(columns))) < chances
        if isinstance(self._features, np.ndarray):
            rows = random.integers(len(self._features), size=len(keys))
            rows[np.searchsorted(keys, self._keys)] = np.arange(len(self._keys))
            self._features = self._features[rows]
        self._keys, self._present = keys, present

    def __len__(self) -> int:
        return int(self._present.shape[1])

    def drop_variants(self) -> None:
        self._present = self._present[:, : self.real]

    def by_size(self) -> Array:
        """The graphs' numbers, from fewest edges to most."""
        return np.argsort(self._present.sum(axis=0), kind="stable")

    @property
    def varies(self) -> bool:
        return bool((self._present != self._present[:, :1]).any())

    def take(self, graphs: Sequence[int] | Array) -> Samples:
        lanes = np.zeros(len(self._keys), np.uint64)
        for lane, graph in enumerate(graphs):
            lanes |= self._present[:, graph].astype(np.uint64) << np.uint64(lane)
        used, like = np.flatnonzero(lanes), self._like
        u, v = (end.astype(np.uint32) for end in np.divmod(self._keys[used], like.num_nodes or 1))
        tiles = Tiles(np.array([0, len(used)]), u, v, lanes[used])
        features = self._features
        features = features[used] if isinstance(features, np.ndarray) else features
        # New nodes each time, so that an answer remembered for them does not pass for a steady one.
        taken = Samples(copy.copy(like.nodes), like.directed, len(graphs), tiles, features)
        if isinstance(like, FlippedFeatures):
            return FlippedFeatures(taken, like._picked_bits(np.array(graphs) % self.real))
        return taken
