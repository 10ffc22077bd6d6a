"""The task of giving a class to some nodes of one graph."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from graphcert._errors import warn
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import factorize, plain
from graphcert._graphs.neighbours import degrees
from graphcert._graphs.node_classes import class_counts
from graphcert._tasks.task import Spot, Task, Unit, warn_of_other_spellings
from graphcert._types import Array, Label

# With fewer nodes, data may match the classes by chance.
_LEAST_FOR_A_LEAK = 30


@dataclass(frozen=True)
class NodeClass(Task):
    # The positions of the targets. A run that was read has them in its lines.
    nodes: Array = field(default_factory=lambda: np.empty(0, np.int64), compare=False)

    name, noun = "node", "node"

    def units(self, graphs: Dataset) -> list[Unit]:
        (graph,) = graphs
        ids, counts = graph.node_ids[self.nodes].tolist(), degrees(graph)[self.nodes].tolist()
        ys = [None] * len(ids) if graph.node_y is None else graph.node_y[self.nodes].tolist()
        return [
            Unit(graph, str(plain(node)), y, Spot(position, degree))
            for node, y, position, degree in zip(ids, ys, self.nodes.tolist(), counts, strict=True)
        ]

    def labels(self, graphs: Dataset) -> list[Label]:
        return list(class_counts(graphs[0].node_y))

    def baselines(self, train: Dataset, test: Dataset) -> dict[str, float]:
        from graphcert.models._nodes.floor import baseline_accuracies

        return baseline_accuracies(train[0], test[0], self.nodes)

    def review(self, predictions: Sequence[Label], graphs: Dataset) -> None:
        warn_of_other_spellings(predictions, self.labels(graphs), "nodes")
        if name := _repeats_the_classes(graphs[0], self.nodes):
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
