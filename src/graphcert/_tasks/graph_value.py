"""The tasks of giving each graph a real value, a score of two classes, or several of those."""

import math
import numbers
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, Self

from graphcert._errors import GraphCertError, on_graph, warn
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.labels import plain
from graphcert._graphs.schema import Schema
from graphcert._graphs.targets import (
    EVERY_TARGET,
    Column,
    classes_of_targets,
    two_classes,
    warn_of_empty_graphs,
)
from graphcert._tasks.graph_class import graph_reader
from graphcert._tasks.task import CERTIFIED, WIDTH, AttackedFloor, Preflight, Task, is_labelled
from graphcert._types import Label
from graphcert._wording import quoted, some
from graphcert.models._checks.references import GetReferences
from graphcert.models._classifier import Classifier, RequiredOutputs
from graphcert.models._floor.baselines import value_baselines
from graphcert.models._floor.scoring import ACCURACY, AUC, BALANCED, ERROR, ByFigure
from graphcert.models._model import Model, checked_threshold


@dataclass(frozen=True)
class GraphValue(Task):
    """The prediction is the value. With two `classes` it ranks the second above the first."""

    target: str | None = None
    classes: tuple[Label, ...] = ()
    # Those that the model must have, once it is resolved.
    outputs: RequiredOutputs = field(
        default=RequiredOutputs(None), compare=False, repr=False, kw_only=True
    )

    name, has_accuracy, has_intervals = "value", False, True

    def resolved(
        self, model: Model, classes: tuple[Label, ...] | None, schema: Schema | None, *sets: Dataset
    ) -> Task:
        if classes and len(classes) != 2:
            raise GraphCertError(
                f"The model has {len(classes)} classes, and a score ranks two. Use certify, or "
                "give a function that returns the one column to bound."
            )
        if (columns := model.for_values().columns()) is not None:
            if len(columns) > 1:
                raise GraphCertError(
                    f"The model has {len(columns)} tasks. Use certify_tasks or predict_tasks."
                )
            return GraphValue(None, columns[0].classes)
        ys = {graph.y for graphs in sets for graph in graphs} - {None}
        # Rows are several targets, whatever their number.
        classes = classes or (() if any(isinstance(y, tuple) for y in ys) else two_classes(ys))
        return GraphValue(None, classes, outputs=RequiredOutputs(None, bool(classes) or not ys))

    def to_predict(
        self, model: Model, classes: tuple[Label, ...] | None, schema: Schema | None, data: Dataset
    ) -> Task:
        """A request's `y` has no say in how it is answered."""
        return self.resolved(model, classes, schema)

    def settings(self) -> Mapping[str, Any]:
        return {"target": self.target, "classes": self.classes}

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        target, classes = settings["target"], settings["classes"]
        if not isinstance(target, str | None) or not isinstance(classes, list | tuple):
            raise ValueError("its target is no name, or its classes are no list")
        classes = tuple(map(plain, classes))
        if (classes or cls.has_accuracy) and not len(classes) == len({*classes} - {None}) == 2:
            raise ValueError("a score ranks two classes")
        return cls(target, classes)

    def everything(self, graphs: Dataset, per_class: int | None, seed: int) -> Dataset:
        return graphs if self.target is None else with_targets_alone(graphs)

    def with_answers(self, graphs: Dataset) -> Dataset:
        if (name := self.target) is not None:
            graphs = graphs._like(graph._with_y(graph.targets.get(name), None) for graph in graphs)
        for index, graph in enumerate(graphs):
            if not self.fits(graph.y):
                raise GraphCertError(f"{on_graph(index, graph.name)}: {self._misfit(graph.y)}")
        return graphs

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

    def reader(
        self, model: Model, graphs: Dataset, how: Preflight
    ) -> AbstractContextManager[tuple[Classifier, GetReferences]]:
        return graph_reader(model, graphs, how, self.outputs)

    def is_right(self, prediction: Label, y: Label) -> bool:
        return self.has_accuracy and super().is_right(prediction, y)

    def figures(self, ys: Sequence[Sequence[Label]]) -> list[str]:
        if not any(map(is_labelled, ys)):
            return [WIDTH]
        return [AUC] if self.classes else [ERROR, WIDTH]

    def baselines(self, train: Dataset, test: Dataset) -> ByFigure:
        found = value_baselines(train, test, self.classes)
        return {k: v for k, v in found.items() if self.has_accuracy or k in (AUC, ERROR)}

    def attacked_floor(self, *_: object, **__: object) -> AttackedFloor:
        """It is not measured, so the unattacked figure stands in."""
        return {}

    def review(self, predictions: Sequence[Label], graphs: Dataset) -> None:
        warn_of_empty_graphs(graphs)


@dataclass(frozen=True)
class GraphScore(GraphValue):
    """The prediction is a class: the second, where the value lies above a threshold."""

    # None for the model's own.
    threshold: float | None = None

    name, has_accuracy = "score", True

    def settings(self) -> Mapping[str, Any]:
        return {**super().settings(), "threshold": self.threshold}

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        if not isinstance(threshold := settings["threshold"], float | None):
            raise ValueError("its threshold is no number")
        return replace(super().from_settings(settings), threshold=threshold)

    def cutoff(self, model: Model) -> float:
        """The preflight has refused a model whose own threshold is needed and unknown."""
        given = (model.cutoff() or 0.0) if self.threshold is None else self.threshold
        return model.in_own_precision(given)

    def figures(self, ys: Sequence[Sequence[Label]]) -> list[str]:
        return [AUC, BALANCED, ACCURACY] if any(map(is_labelled, ys)) else [CERTIFIED, WIDTH]


class SeveralTargets(GraphValue):
    """A value or a score for each of the graphs' targets. Once resolved, it lists their tasks."""

    _each: Sequence[GraphValue]

    def __init__(self, threshold: float | None = None, each: Sequence[GraphValue] = ()) -> None:
        checked_threshold(threshold)
        needs_own = threshold is None and any(task.classes for task in each)
        names = tuple(str(task.target) for task in each)
        super().__init__(outputs=RequiredOutputs(names, needs_threshold=needs_own))
        vars(self).update(threshold=None if threshold is None else float(threshold), _each=each)

    def resolved(
        self, model: Model, classes: tuple[Label, ...] | None, schema: Schema | None, *sets: Dataset
    ) -> Task:
        threshold, model = self._threshold_under(schema), model.for_values()
        if model.classes:
            raise GraphCertError(
                f"The model scores the classes {list(model.classes)} of one task. Use certify or "
                "certify_values on dataset.task(name), or train it on graphs with several targets."
            )
        own, certified = model.columns(), schema.tasks if schema else None
        columns = _columns(own if own and own[0].name is not None else certified or own, sets)
        each = [GraphScore(*c, threshold) if c.classes else GraphValue(*c) for c in columns]
        return SeveralTargets(threshold, each)

    def to_predict(
        self, model: Model, classes: tuple[Label, ...] | None, schema: Schema | None, data: Dataset
    ) -> Task:
        return self.resolved(model, classes, schema, data)

    def _threshold_under(self, schema: Schema | None) -> float | None:
        settled = schema.task_thresholds if schema else ()
        if self.threshold is None and len(settled) > 1:
            raise GraphCertError(
                f"This classifier has certified its tasks with the thresholds {list(settled)}. Say "
                "which you mean with threshold= (--score-threshold)."
            )
        return next(iter(settled), None) if self.threshold is None else self.threshold

    @property
    def targets(self) -> Sequence[Task]:
        return self._each

    @property
    def names(self) -> tuple[str, ...] | None:
        return self.outputs.names

    def settling(self, schema: Schema) -> Schema:
        own = [self.threshold] if any(task.classes for task in self._each) else []
        return replace(
            schema,
            tasks=tuple(Column(task.target, task.classes) for task in self._each),
            task_thresholds=tuple(dict.fromkeys([*schema.task_thresholds, *own])),
        )


def _columns(known: Sequence[Column] | None, sets: Sequence[Dataset]) -> Sequence[Column]:
    names = next(filter(None, (graphs.tasks for graphs in sets)), [])
    if known is not None and all(each.name is not None for each in known):
        own = [each.name for each in known]
        if left := [repr(name) for name in names if name not in own]:
            if len(left) == len(names):
                raise GraphCertError(
                    f"The model was trained on the targets {own}, and the graphs have {names}. "
                    "Name them alike."
                )
            warn(f"The model was not trained on {some(left)}, so those targets get no run.")
        return known
    if not names:
        raise GraphCertError(
            f"These graphs have no targets to name the tasks. Load them with {EVERY_TARGET}, or "
            "give each a row as its y. For one output, use certify_values."
        )
    seen = [graph.targets for graphs in sets for graph in graphs]
    if odd := next((list(each) for each in seen if each and list(each) != names), None):
        raise GraphCertError(
            f"The order of the targets says which of the model's columns is which, and these "
            f"graphs have both {names} and {odd}. Give every graph all of them in one order, with "
            "None where one is unknown."
        )
    if known is not None and len(known) == len(names):
        return [each._replace(name=name) for each, name in zip(known, names, strict=True)]
    labels = [{each.get(name) for each in seen} - {None} for name in names]
    ones = {label for each in labels for label in each if label is not True}
    if ones == {1}:
        raise GraphCertError(
            "Every known target is 1, which is the second of the classes 0 and 1, or the first of "
            "1 and 2. Give graphs that have both classes, here or as baselines=; or spell the "
            "classes as False and True."
        )
    return list(map(Column, names, classes_of_targets(labels)))


def with_targets_alone(data: Dataset) -> Dataset:
    """Any class that the graphs have beside them is left out."""
    if not data.classes:
        return data
    return data._in_place_of(range(len(data)), [graph._with_y(None, None) for graph in data])
