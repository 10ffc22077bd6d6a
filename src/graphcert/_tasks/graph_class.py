"""The task of giving each graph a class."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from graphcert._errors import warn
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.targets import refuse_rows_as_classes, scored_label, warn_of_empty_graphs
from graphcert._noise.noise import Noise
from graphcert._tasks.task import Task, Unit
from graphcert._types import Label

if TYPE_CHECKING:
    from graphcert._noise.samples import Samples
    from graphcert.models._classifier import Classifier


class GraphClass(Task):
    def units(self, graphs: Dataset) -> list[Unit]:
        return [Unit(graph, graph.name, scored_label(graph)) for graph in graphs]

    def tally(self, classifier: "Classifier", variants: "Samples") -> Counter[Label]:
        return classifier.count(variants)

    def is_right(self, prediction: Label, y: Label) -> bool:
        return bool(prediction == y)

    def baselines(self, train: Dataset, test: Dataset) -> dict[str, float]:
        from graphcert.models._floor.baselines import baseline_accuracies

        return baseline_accuracies(train, test)

    def check(self, classifier: "Classifier", graphs: Dataset, noise: Noise) -> None:
        from graphcert.models._checks.preflight import blaming_graph
        from graphcert.models._checks.probes import draw

        if any(isinstance(label, tuple) for label in graphs.classes):
            with blaming_graph(graphs, 0):
                answers = classifier.classes or classifier.labels(draw(graphs[0], noise, 0))
            refuse_rows_as_classes(graphs.classes, answers)

    def review(self, predictions: Sequence[Label], graphs: Dataset) -> None:
        warn_of_empty_graphs(graphs)
        predicted, known = set(predictions) - {None}, graphs.classes
        if len(known) > 1 and predicted - known.keys() and known.keys() - predicted:
            warn(
                f"The model predicts {sorted(map(repr, predicted))}, and the graphs are labelled "
                f"{sorted(map(repr, known))}. Check that it spells labels as the data does."
            )
