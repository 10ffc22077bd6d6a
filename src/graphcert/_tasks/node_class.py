"""The task of giving a class to some nodes of one graph."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphcert._errors import warn
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import factorize, plain
from graphcert._graphs.neighbours import degrees
from graphcert._graphs.node_classes import class_counts
from graphcert._graphs.node_set import NodeSet
from graphcert._tasks.task import Spot, Task, Unit, warn_of_other_spellings
from graphcert._types import Array, Label

# With fewer nodes, data may match the classes by chance.
_LEAST_FOR_A_LEAK = 30


@dataclass(frozen=True)
class NodeClass(Task):
    """Its data sets are `NodeSet`s."""

    name, noun = "node", "node"

    def units(self, graphs: Dataset) -> list[Unit]:
        assert isinstance(graphs, NodeSet)
        graph, nodes = graphs.graph, graphs.nodes
        spots = map(Spot, nodes.tolist(), degrees(graph)[nodes].tolist())
        names = (str(plain(node)) for node in graph.node_ids[nodes].tolist())
        return [Unit(graph, *each) for each in zip(names, graphs.ys.tolist(), spots, strict=True)]

    def labels(self, graphs: Dataset) -> list[Label]:
        return list(class_counts(graphs[0].node_y))

    def review(self, predictions: Sequence[Label], graphs: Dataset) -> None:
        assert isinstance(graphs, NodeSet)
        warn_of_other_spellings(predictions, self.labels(graphs), "nodes")
        if name := _repeats_the_classes(graphs.graph, graphs.nodes):
            warn(
                f"The nodes' {name!r} gives their classes away, and models can read it, so the "
                "accuracies may mean nothing. Keep the classes in node_y alone."
            )


def _repeats_the_classes(graph: Graph, nodes: Array) -> str | None:
    if graph.node_y is None or len(nodes) < _LEAST_FOR_A_LEAK:
        return None
    classes, labels = factorize(graph.node_y[nodes])
    for name in graph.nodes.keys()[1:] if len(labels) > 1 else ():
        codes, values = factorize(graph.nodes[name][nodes])
        if len(np.unique(codes * len(labels) + classes)) == len(values) == len(labels):
            return name
    return None
