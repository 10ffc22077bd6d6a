"""What a classifier remembers of the graphs that it has seen."""

from typing import Any

from graphcert._graphs.dataset import (
    Dataset,
    as_dataset,
    examined_dataset,
    first_with_edge_features,
    with_edge_features,
)
from graphcert._graphs.derived.anchors import paired
from graphcert._graphs.graph import Graph


class Memory:
    """Whether earlier graphs were directed, and had edge features. An attacker's flips can hide
    both, by making a graph's arcs symmetric or by deleting its last edge."""

    def __init__(self) -> None:
        self._directed: bool | None = None
        self._with_edge_features: Graph | None = None

    def to_certify(self, graphs: Any) -> Dataset:
        return examined_dataset(graphs, directed=bool(self._directed))

    def certified(self, graphs: Dataset) -> None:
        self._directed = self._directed or graphs.directed
        self._with_edge_features = first_with_edge_features(graphs)

    def to_predict(self, graphs: Any, anchors: Any) -> tuple[Dataset, list[Graph]]:
        """The graphs as the classifier sees them, and the anchor of each."""
        directed, like = bool(self._directed), self._with_edge_features
        if anchors is not None:
            anchors = examined_dataset(anchors, directed=directed)
            directed, like = anchors.directed, first_with_edge_features(anchors)
        read = examined_dataset if anchors is None else as_dataset
        graphs = read(graphs, directed=directed)
        given = with_edge_features(graphs, like)
        pairs = [(graph, graph) for graph in given] if anchors is None else paired(given, anchors)
        return Dataset((g for g, _ in pairs), name=graphs.name), [anchor for _, anchor in pairs]

    def predicted(self, graphs: Dataset) -> None:
        # One odd request must not undo the certificates of undirected graphs.
        if graphs.directed and self._directed is None:
            self._directed = True
