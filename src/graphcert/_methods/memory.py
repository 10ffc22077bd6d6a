"""What a classifier remembers of the graphs that it has seen."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from graphcert._graphs.dataset import (
    Dataset,
    as_dataset,
    examined_dataset,
    first_with_edge_features,
    with_edge_features,
)
from graphcert._graphs.derived.anchors import paired
from graphcert._graphs.graph import Graph
from graphcert._graphs.node_set import NodeSet
from graphcert._threats.features.cells import with_flippable_features
from graphcert._threats.features.leaks import safe_to_flip, without_coded_labels
from graphcert._threats.features.region import FeatureRegion

UNANCHORED = (
    "This classifier is anchored, and each graph is serving as its own anchor. No certificate "
    "covers that on a changed graph: pass the trusted graphs as anchors=."
)


class Memory(NamedTuple):
    """Whether earlier graphs were directed, and had edge features. An attacker's flips can hide
    both, by making a graph's arcs symmetric or by deleting its last edge."""

    directed: bool | None = None
    with_edge_features: Graph | None = None

    def to_certify(self, graphs: Any) -> Dataset:
        return examined_dataset(graphs, directed=bool(self.directed))

    def nodes_of(self, graph: Any, nodes: Any) -> NodeSet:
        return NodeSet.of(graph, nodes, directed=bool(self.directed))

    def certified(self, graphs: Dataset) -> "Memory":
        return Memory(self.directed or graphs.directed, first_with_edge_features(graphs._whole))

    def to_predict(
        self, graphs: Any, anchors: Any, flippable: Sequence[FeatureRegion] = ()
    ) -> tuple[Dataset, list[Graph]]:
        """The graphs as the classifier sees them, and the anchor of each."""
        directed, like = bool(self.directed), self.with_edge_features
        if anchors is not None:
            anchors = safe_to_flip(flippable, examined_dataset(anchors, directed=directed))
            directed, like = anchors.directed, first_with_edge_features(anchors)
        read = examined_dataset if anchors is None else as_dataset
        graphs = read(graphs, directed=directed)
        given = with_edge_features(graphs, like)
        given = tuple(map(without_coded_labels, given)) if flippable else given
        merge = partial(with_flippable_features, flippable) if flippable else None
        pairs = [(g, g) for g in given] if anchors is None else paired(given, anchors, merge)
        return Dataset((g for g, _ in pairs), name=graphs.name), [anchor for _, anchor in pairs]

    def predicted(self, graphs: Dataset) -> "Memory":
        # One odd request must not undo the certificates of undirected graphs.
        return self._replace(directed=True) if graphs.directed and self.directed is None else self
