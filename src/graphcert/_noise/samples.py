"""A block of noisy copies of one graph: all that a model ever sees."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import Nodes, frozen
from graphcert._noise import tiles as tiling
from graphcert._noise.tiles import Tiles
from graphcert._types import Array


class Samples:
    """Graphs on the same nodes. It holds neither the clean edges nor the graph's label.

    Sample i has the edges `edges[offsets[i]:offsets[i + 1]]`: each once, sorted, self loops
    included. `nodes` is the data on the nodes.
    """

    def __init__(
        self, nodes: Nodes, directed: bool, count: int, tiles: Tiles, features: Array | str | None
    ) -> None:
        """Made by `Noise.sample`. `features` has a row per tile entry, or says why it cannot."""
        self.nodes, self.directed = nodes, directed
        self._count, self._tiles, self._features = count, tiles, features
        # Not functools.cached_property: before Python 3.12 all instances share its lock.
        self._unpacked: tuple[Array, Array, Array] | None = None

    def __len__(self) -> int:
        return self._count

    @property
    def num_nodes(self) -> int:
        return len(self.nodes)

    @property
    def offsets(self) -> Array:
        return self._unpack()[0]

    @property
    def edges(self) -> Array:
        return self._unpack()[1]

    @property
    def edge_features(self) -> Array | None:
        """A row for each of `edges`, or None. Reading them is refused if the noise adds edges."""
        if isinstance(self._features, str):
            raise GraphCertError(self._features)
        return None if self._features is None else self._features[self._unpack()[2]]

    def dense(self, dtype: DTypeLike = np.float32) -> Array:
        """Adjacency matrices, of shape (count, n, n)."""
        out = np.zeros((len(self), self.num_nodes, self.num_nodes), dtype)
        tiling.fill_dense(self._tiles, self.directed, out)
        return out

    def sparse(self) -> list[Any]:
        """A SciPy CSR adjacency matrix for each sample."""
        from scipy.sparse import csr_array

        from graphcert._graphs.edges import as_arcs

        n = self.num_nodes
        arcs = (as_arcs(edges, n, self.directed)[0] for edges, _ in self._each())
        return [csr_array((np.ones(len(a), np.float32), tuple(a.T)), shape=(n, n)) for a in arcs]

    def networkx(self) -> list[Any]:
        """A networkx graph for each sample, in the user's node ids."""
        from graphcert._graphs.networkx import to_networkx

        return [to_networkx(self.nodes, e, self.directed, f, {}) for e, f in self._each()]

    def pyg(self) -> list[Any]:
        """A PyG `Data` for each sample."""
        from graphcert._graphs.pyg import to_pyg

        return [to_pyg(self.nodes, e, self.directed, f, {}) for e, f in self._each()]

    @property
    def _fixed_nodes(self) -> Nodes:
        """The nodes, with 0 for each feature that differs between samples."""
        return self.nodes

    def _cut(self, first: int, count: int) -> "Samples":
        """Whole tiles from sample `first` on, or a part of one tile."""
        return self._from_entries(count, *tiling.cut(self._tiles, first, count))

    def _digest(self) -> str:
        return hashlib.sha256(self.offsets.tobytes() + self.edges.tobytes()).hexdigest()

    def _picked(self, rows: Array) -> "Samples":
        """These samples, which may repeat."""
        return self._from_entries(
            len(rows), *tiling.picked(self._tiles, len(self), rows, self.num_nodes)
        )

    def _from_entries(self, count: int, tiles: Tiles, kept: slice | Array) -> "Samples":
        features = self._features
        features = features[kept] if isinstance(features, np.ndarray) else features
        return Samples(self.nodes, self.directed, count, tiles, features)

    def _each(self) -> Iterator[tuple[Array, Array | None]]:
        """Each sample's edges, with their features where those are sound to read."""
        features = None if isinstance(self._features, str) else self.edge_features
        for i in range(len(self)):
            rows = slice(self.offsets[i], self.offsets[i + 1])
            yield self.edges[rows], None if features is None else features[rows]

    def _unpack(self) -> tuple[Array, Array, Array]:
        if self._unpacked is None:
            offsets = tiling.edge_offsets(self._tiles, self._count)
            entries = tiling.edge_entries(self._tiles, offsets)
            self._unpacked = (
                frozen(offsets),
                frozen(tiling.edge_list(self._tiles, entries)),
                entries,
            )
        return self._unpacked

    def __repr__(self) -> str:
        return f"Samples({len(self)} graphs of {self.num_nodes} nodes)"


class WatchedSamples(Samples):
    """Notes any look at the edge features, and any copy."""

    was_read = False

    @classmethod
    def of(cls, samples: Samples) -> "WatchedSamples":
        return cls(samples.nodes, samples.directed, len(samples), samples._tiles, samples._features)

    @property
    def _features(self) -> Array | str | None:
        self.was_read = True
        return self._hidden

    @_features.setter
    def _features(self, features: Array | str | None) -> None:
        self._hidden = features

    def __getstate__(self) -> dict[str, Any]:
        self.was_read = True
        return vars(self)


def unperturbed(graph: Graph) -> Samples:
    """The graph itself, as one sample."""
    return one_sample(graph.nodes, graph.directed, graph.edges, graph.edge_features)


def one_sample(nodes: Nodes, directed: bool, edges: Array, features: Array | str | None) -> Samples:
    u, v = np.ascontiguousarray(edges.T, np.uint32)
    tiles = Tiles(np.array([0, len(u)]), u, v, np.ones(len(u), np.uint64))
    return Samples(nodes, directed, 1, tiles, features)


def chunks(samples: Samples, most: int) -> Iterator[Samples]:
    """The samples in order, at most `most` at a time."""
    if len(samples) <= most:
        yield samples
        return
    for first, count in tiling.spans(len(samples), most):
        yield samples._cut(first, count)


class Compacted(Samples):
    """Samples that each keep only some of a graph's nodes, and show no trace of the others.

    Each numbers its own nodes from 0. Iterating gives them one by one, as models get them.
    """

    def __init__(self, each_alone: Sequence[Samples]) -> None:
        self._each_alone, self._count = each_alone, len(each_alone)
        self.directed = each_alone[0].directed

    def __iter__(self) -> Iterator[Samples]:
        return iter(self._each_alone)

    @property
    def nodes(self) -> NoReturn:  # type: ignore[override]
        raise GraphCertError("These samples differ in their nodes. Loop over them, one at a time.")

    @property
    def offsets(self) -> Array:
        return np.cumsum([0, *(len(sample.edges) for sample in self)])

    @property
    def edges(self) -> Array:
        return np.concatenate([np.empty((0, 2), np.int64), *(sample.edges for sample in self)])

    @property
    def edge_features(self) -> Array | None:
        rows = [each for sample in self if (each := sample.edge_features) is not None]
        return np.concatenate(rows) if rows else None

    def sparse(self) -> list[Any]:
        return [sample.sparse()[0] for sample in self]

    def networkx(self) -> list[Any]:
        return [sample.networkx()[0] for sample in self]

    def pyg(self) -> list[Any]:
        return [sample.pyg()[0] for sample in self]

    def __repr__(self) -> str:
        return f"Samples({len(self)} graphs, each with its own nodes)"
