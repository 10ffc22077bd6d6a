"""The task of giving each graph a class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.targets import refuse_rows_as_classes, scored_label, warn_of_empty_graphs
from graphcert._noise.noise import Noise
from graphcert._tasks.task import Task, Unit, warn_of_other_spellings
from graphcert._types import Label

if TYPE_CHECKING:
    from graphcert.models._classifier import Classifier


@dataclass(frozen=True)
class GraphClass(Task):
    name = "class"

    def units(self, graphs: Dataset) -> list[Unit]:
        return [Unit(graph, graph.name, scored_label(graph)) for graph in graphs]

    def labels(self, graphs: Dataset) -> list[Label]:
        return list(graphs.classes)

    def check(self, classifier: "Classifier", graphs: Dataset, noise: Noise) -> None:
        from graphcert.models._blame import blaming_graph
        from graphcert.models._checks.probes import draw

        if any(isinstance(label, tuple) for label in graphs.classes):
            with blaming_graph(graphs, 0):
                answers = classifier.classes or classifier.labels(draw(graphs[0], noise, 0))
            refuse_rows_as_classes(graphs.classes, answers)

    def review(self, predictions: Sequence[Label], graphs: Dataset) -> None:
        warn_of_empty_graphs(graphs)
        warn_of_other_spellings(predictions, graphs.classes, "graphs")
