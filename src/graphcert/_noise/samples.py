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
from graphcert._wording import counted


class Samples:
    """A block of noisy copies or variants of one graph, which is all that a model gets.

    It holds neither the clean edges nor the graph's class. `len(samples)` counts the samples.
    Sample `i` has the edges `edges[offsets[i]:offsets[i + 1]]`. Reading those arrays, or `dense()`,
    is much faster than making an object for each sample with `sparse()`, `networkx()` or `pyg()`.

    ```python
    import numpy as np
    from graphcert import Graph, Noise

    samples = Noise.uniform(delete=1).sample(Graph(3, [(0, 1), (1, 2)]), 2)
    edge_counts = np.diff(samples.offsets)

    assert edge_counts.tolist() == [0, 0]
    ```

    All samples have the same nodes, unless the noise has a `NodeRegion` that drops nodes or a
    `FeatureRegion`. Reading what differs from the whole block then raises `GraphCertError`. Loop
    over such a block to get its samples one at a time. A classifier does that for your model.

    Attributes:
        nodes: The node data, as in `nodes.labels`, `nodes.features` and `nodes["attribute"]`.
        directed: Whether the edges have a direction.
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
        """The number of nodes in each sample."""
        return len(self.nodes)

    @property
    def offsets(self) -> Array:
        """Where each sample starts in `edges`, followed by the total number of edges."""
        return self._unpack()[0]

    @property
    def edges(self) -> Array:
        """The edges of all samples, one sample after another, as pairs of node positions.

        Within a sample each edge comes once, and the edges are sorted. Self loops are included.
        """
        return self._unpack()[1]

    @property
    def edge_features(self) -> Array | None:
        """A row for each of `edges`, or None if the graph has no edge features.

        If the noise adds edges, reading this raises `GraphCertError`, since new edges have none.
        """
        if isinstance(self._features, str):
            raise GraphCertError(self._features)
        return None if self._features is None else self._features[self._unpack()[2]]

    def dense(self, dtype: DTypeLike = np.float32) -> Array:
        """Make the adjacency matrices.

        Args:
            dtype: The NumPy type of the entries.

        Returns:
            An array of zeros and ones, of shape `(len(samples), num_nodes, num_nodes)`.

        Raises:
            GraphCertError: The samples differ in their nodes.
        """
        out = np.zeros((len(self), self.num_nodes, self.num_nodes), dtype)
        tiling.fill_dense(self._tiles, self.directed, out)
        return out

    def sparse(self) -> list[Any]:
        """Make sparse adjacency matrices.

        Returns:
            A SciPy CSR array for each sample.
        """
        from scipy.sparse import csr_array

        from graphcert._graphs.edges import as_arcs

        n = self.num_nodes
        arcs = (as_arcs(edges, n, self.directed)[0] for edges, _ in self._each())
        return [csr_array((np.ones(len(a), np.float32), tuple(a.T)), shape=(n, n)) for a in arcs]

    def networkx(self) -> list[Any]:
        """Make networkx graphs, with the attributes that `Graph.from_networkx` reads.

        Returns:
            A graph for each sample, whose nodes are the ids. Its edges have their features only if
            the noise adds no edges.
        """
        from graphcert._graphs.networkx import to_networkx

        return [to_networkx(self.nodes, e, self.directed, f, {}) for e, f in self._each()]

    def pyg(self) -> list[Any]:
        """Make PyTorch Geometric graphs.

        Returns:
            A `Data` object for each sample, without a class. It has the node features as `x`, the
            node labels as `label`, and edge features only if the noise adds no edges. Without
            features there is no `x`, though a module that votes gets the labels' one-hot code.

        Raises:
            GraphCertError: The `torch` extra is not installed.
        """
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
        return f"Samples({counted(len(self), 'graph')} of {counted(self.num_nodes, 'node')})"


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
        return f"Samples({counted(len(self), 'graph')}, each with its own nodes)"
