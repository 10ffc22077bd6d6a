"""Small graphs as the parts of one, so that a pass over all of them costs Python once."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, Self

import numpy as np

from graphcert._graphs.graph import Graph
from graphcert._types import Array


def union_kind(graph: Graph) -> Hashable | None:
    """Graphs of one kind keep their labels in a union. None for one that may not."""
    if (labels := graph.nodes.labels) is None:
        return None if "label" in graph.nodes else (graph.directed, "")
    if labels.ndim != 1 or labels.dtype.hasobject:
        return None
    return graph.directed, "U" if labels.dtype.kind == "U" else labels.dtype.str


class DisjointUnion(NamedTuple):
    # With the parts' edges and node labels, and no other data.
    graph: Graph
    parts: Sequence[Graph]
    # For each part, its number of nodes; and for each node, its part.
    sizes: Array
    owners: Array

    @classmethod
    def of(cls, parts: Sequence[Graph]) -> Self:
        """They have one `union_kind`."""
        sizes, first = np.array([part.num_nodes for part in parts]), parts[0]
        shifts = (sizes.cumsum() - sizes).repeat([len(part.edges) for part in parts])
        edges = np.concatenate([part.edges for part in parts]) + shifts[:, None]
        labelled = first.node_labels is not None
        labels = np.concatenate([part.nodes.labels for part in parts]) if labelled else None
        graph = Graph(sizes.sum(), edges, directed=first.directed, node_labels=labels)
        return cls(graph, parts, sizes, np.arange(len(parts)).repeat(sizes))

    def by_part(self, nodes: Array) -> Array:
        """How many of these each part has."""
        return np.bincount(self.owners[nodes], minlength=len(self.parts))

    def pairs(self) -> tuple[Array, Array]:
        """The ends of all that an attacker could flip within a part, sorted."""
        nodes, ends = np.arange(len(self.owners)), self.sizes.cumsum()[self.owners]
        first = ends - self.sizes[self.owners] if self.graph.directed else nodes + 1
        counts = ends - first
        u = nodes.repeat(counts)
        v = np.arange(len(u)) + (ends - counts.cumsum()).repeat(counts)
        return (u[u != v], v[u != v]) if self.graph.directed else (u, v)
