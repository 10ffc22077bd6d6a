"""What a classifier remembers of the graphs that it has seen."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import (
    Dataset,
    as_dataset,
    examined_dataset,
    first_with_edge_features,
    with_edge_features,
)
from graphcert._graphs.derived.anchors import Merge, paired
from graphcert._graphs.graph import Graph
from graphcert._graphs.node_set import NodeSet
from graphcert._methods.node_attacks import (
    refuse_unsteady_data,
    with_swapped_labels,
    without_traces,
)
from graphcert._noise.noise import Noise
from graphcert._threats.features.cells import with_flippable_features
from graphcert._threats.features.leaks import safe_to_flip, without_coded_labels
from graphcert._threats.features.region import FeatureRegion
from graphcert._threats.nodes.refusals import NO_ANCHORS
from graphcert._types import Array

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
        self,
        graphs: Any,
        anchors: Any,
        flippable: Sequence[FeatureRegion] = (),
        *,
        attacked: Noise | None = None,
        swapped: bool = False,
    ) -> tuple[Dataset, list[Graph]]:
        """The graphs as the classifier sees them, and the anchor of each.

        Nodes may have been `attacked` at will in these regions, or only their labels `swapped`.
        """
        if attacked and anchors is not None:
            raise GraphCertError(NO_ANCHORS)
        directed, like = bool(self.directed), self.with_edge_features
        if anchors is not None:
            anchors = safe_to_flip(flippable, examined_dataset(anchors, directed=directed))
            directed, like = anchors.directed, first_with_edge_features(anchors)
        read = examined_dataset if anchors is None else as_dataset
        graphs = read(graphs, directed=directed)
        if attacked:
            refuse_unsteady_data(attacked, graphs)
        given = with_edge_features(without_traces(graphs) if attacked else graphs, like)
        given = tuple(map(without_coded_labels, given)) if flippable else given
        merge: Merge | None = partial(_with_features, flippable) if flippable else None
        merge = with_swapped_labels if swapped else merge
        pairs = [(g, g) for g in given] if anchors is None else paired(given, anchors, merge)
        return Dataset((g for g, _ in pairs), name=graphs.name), [anchor for _, anchor in pairs]

    def predicted(self, graphs: Dataset) -> "Memory":
        # One odd request must not undo the certificates of undirected graphs.
        return self._replace(directed=True) if graphs.directed and self.directed is None else self


def _with_features(
    regions: Sequence[FeatureRegion], anchor: Graph, graph: Graph, places: Array
) -> Graph:
    features = graph.node_features
    return (
        anchor if features is None else with_flippable_features(regions, anchor, features, places)
    )
