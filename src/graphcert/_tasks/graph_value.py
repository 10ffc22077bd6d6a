"""The tasks of giving each graph a real value, or a score that decides between two classes."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graphcert._errors import GraphCertError, on_graph
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.targets import scored_label, warn_of_empty_graphs
from graphcert._tasks.task import Task, Unit
from graphcert._types import Label
from graphcert._wording import quoted
from graphcert.models._floor.scoring import AUC, ERROR, ByFigure


@dataclass(frozen=True)
class GraphValue(Task):
    """The prediction is the value. With two `classes` it ranks the second above the first."""

    # Its name, if it is one of several.
    target: str | None = None
    classes: tuple[Label, ...] = ()

    name, has_accuracy = "value", False

    def units(self, graphs: Dataset) -> list[Unit]:
        for index, graph in enumerate(graphs):
            if not self.fits(graph.y):
                raise GraphCertError(f"{on_graph(index, graph.name)}: {self._misfit(graph.y)}")
        return [Unit(graph, graph.name, scored_label(graph)) for graph in graphs]

    def fits(self, y: Label) -> bool:
        if y is None or self.classes:
            return y is None or y in self.classes
        return isinstance(y, numbers.Real) and math.isfinite(y)

    def _misfit(self, y: Label) -> str:
        what = f"Its {'y' if self.target is None else f'target {self.target!r}'} is {quoted(y)}"
        if isinstance(y, tuple):
            return f"{what}, a row of targets. Use certify_tasks."
        if self.classes:
            return f"{what}, and the classes are {list(self.classes)}. Spell them alike."
        return (
            f"{what}, which is neither a finite number nor one of two classes. For more classes, "
            "use certify."
        )

    def labels(self, graphs: Dataset) -> list[Label]:
        return list(self.classes)

    def is_right(self, prediction: Label, y: Label) -> bool:
        return self.has_accuracy and super().is_right(prediction, y)

    def baselines(self, train: Dataset, test: Dataset) -> ByFigure:
        from graphcert.models._floor.values import value_baselines

        self.units(train)
        found = value_baselines(train, test, self.classes)
        return {k: v for k, v in found.items() if self.has_accuracy or k in (AUC, ERROR)}

    def review(self, predictions: Sequence[Label], graphs: Dataset) -> None:
        warn_of_empty_graphs(graphs)

    def settings(self) -> Mapping[str, Any]:
        return vars(self)


@dataclass(frozen=True)
class GraphScore(GraphValue):
    """The prediction is a class: the second, where the value lies above a threshold."""

    # None for the model's own.
    threshold: float | None = None

    name, has_accuracy = "score", True
