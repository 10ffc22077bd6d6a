"""The task of giving each graph a class."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.targets import refuse_rows_as_classes, warn_of_empty_graphs
from graphcert._noise.noise import Noise
from graphcert._tasks.task import Preflight, Task, warn_of_other_spellings
from graphcert._types import Label
from graphcert.models._checks.molecules import ready_for_molecules
from graphcert.models._checks.preflight import ready
from graphcert.models._checks.references import GetReferences, lazy_references
from graphcert.models._classifier import Classifier, RequiredOutputs, ValueReader
from graphcert.models._floor.baselines import baselines_by_figure
from graphcert.models._floor.scoring import ByFigure
from graphcert.models._model import Model
from graphcert.models._saving import is_built_in


@dataclass(frozen=True)
class GraphClass(Task):
    name = "class"

    def reader(
        self, model: Model, graphs: Dataset, how: Preflight
    ) -> AbstractContextManager[tuple[Classifier, GetReferences]]:
        return graph_reader(model, graphs, how)

    def check(self, classifier: Classifier, graphs: Dataset, noise: Noise) -> None:
        refuse_rows_as_classes(graphs.classes)

    def baselines(self, train: Dataset, test: Dataset) -> ByFigure:
        return baselines_by_figure(train, test)

    def review(self, predictions: Sequence[Label], graphs: Dataset) -> None:
        warn_of_empty_graphs(graphs)
        warn_of_other_spellings(predictions, graphs.classes, "graphs")


@contextmanager
def graph_reader(
    model: Model, graphs: Dataset, how: Preflight, outputs: RequiredOutputs | None = None
) -> Iterator[tuple[Classifier, GetReferences]]:
    classify: Callable[[Model], Classifier]
    if outputs is None:
        classify = partial(Classifier, classes=how.classes, known=graphs.classes)
    else:
        classify = partial(ValueReader, wanted=outputs)
    own = model.for_graphs() if outputs is None else model.for_values()
    if (form := how.molecules) is not None:
        regions = how.probing._threat.molecules
        with ready_for_molecules(own, classify, graphs, regions, form, how.device) as found:
            yield found
        return
    checks = how.probing, how.deterministic, how.device, is_built_in(model)
    with ready(own, classify, graphs, *checks) as classifier:
        classifier.hides_ids = how.hides_ids
        yield classifier, lazy_references(classifier, graphs, how.probing)
