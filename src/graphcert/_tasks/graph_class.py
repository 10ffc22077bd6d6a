"""The task of giving each graph a class."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.targets import refuse_rows_as_classes, warn_of_empty_graphs
from graphcert._noise.noise import Noise
from graphcert._tasks.task import Preflight, Task, warn_of_other_spellings
from graphcert._types import Label
from graphcert.models._blame import blaming_graph
from graphcert.models._checks.preflight import ready_for_graphs
from graphcert.models._checks.probes import draw
from graphcert.models._checks.witness import Testify, witness
from graphcert.models._classifier import Classifier
from graphcert.models._floor.baselines import baselines_by_figure
from graphcert.models._floor.scoring import ByFigure
from graphcert.models._model import Model
from graphcert.models._valuer import Wanted


@dataclass(frozen=True)
class GraphClass(Task):
    name = "class"

    def reader(
        self, model: Model, graphs: Dataset, how: Preflight
    ) -> AbstractContextManager[tuple[Classifier, Testify]]:
        return graph_reader(model, graphs, how)

    def check(self, classifier: Classifier, graphs: Dataset, noise: Noise) -> None:
        if any(isinstance(label, tuple) for label in graphs.classes):
            with blaming_graph(graphs, 0):
                answers = classifier.classes or classifier.labels(draw(graphs[0], noise, 0))
            refuse_rows_as_classes(graphs.classes, answers)

    def baselines(self, train: Dataset, test: Dataset) -> ByFigure:
        return baselines_by_figure(train, test)

    def review(self, predictions: Sequence[Label], graphs: Dataset) -> None:
        warn_of_empty_graphs(graphs)
        warn_of_other_spellings(predictions, graphs.classes, "graphs")


@contextmanager
def graph_reader(
    model: Model, graphs: Dataset, how: Preflight, outputs: Wanted | None = None
) -> Iterator[tuple[Classifier, Testify]]:
    checks = how.probing, how.deterministic, how.device
    with ready_for_graphs(model, how.classes, graphs, *checks, outputs) as classifier:
        classifier.hides_ids = how.hides_ids
        yield classifier, witness(classifier, graphs, how.probing)
