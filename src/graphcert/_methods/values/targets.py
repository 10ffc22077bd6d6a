"""What a model's real outputs are about, from what it knows and what the graphs have."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from graphcert._errors import GraphCertError, warn
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.schema import Schema
from graphcert._graphs.target_values import EVERY_TARGET, Column, classes_of_targets, two_classes
from graphcert._results.proofs.values.proof import Cut
from graphcert._tasks.graph_value import GraphScore, GraphValue
from graphcert._types import Label
from graphcert._wording import some
from graphcert.models._model import Model
from graphcert.models._valuer import Wanted


class Targets(NamedTuple):
    tasks: Sequence[GraphValue]
    wanted: Wanted

    @staticmethod
    def of(task: GraphValue, graphs: Dataset) -> Dataset:
        """All the graphs, with the task's target as `y`."""
        if (name := task.target) is None:
            return graphs
        return graphs._like(graph._with_y(graph.targets.get(name), None) for graph in graphs)

    def settling(self, schema: Schema) -> Schema:
        if self.wanted.names is None:
            return schema
        own = [task.threshold for task in self.tasks if isinstance(task, GraphScore)]
        return replace(
            schema,
            tasks=tuple(Column(task.target, task.classes) for task in self.tasks),
            task_thresholds=tuple(dict.fromkeys([*schema.task_thresholds, *own])),
        )

    def cuts(self, running: Model) -> list[Cut | None]:
        """The preflight has refused a model whose own threshold is needed and unknown."""
        own = running.cutoff() if self.wanted.needs_threshold else None
        return [
            Cut(own or 0.0 if task.threshold is None else task.threshold, task.classes)
            if isinstance(task, GraphScore)
            else None
            for task in self.tasks
        ]


def one_value(model: Model, classes: tuple[Label, ...] | None, *sets: Dataset) -> Targets:
    if classes and len(classes) != 2:
        raise GraphCertError(
            f"The model has {len(classes)} classes, and a score ranks two. Use certify, or give a "
            "function that returns the one column to bound."
        )
    if (columns := model.columns()) is not None:
        if len(columns) > 1:
            raise GraphCertError(
                f"The model has {len(columns)} tasks. Use certify_tasks or predict_tasks."
            )
        return Targets([GraphValue(None, columns[0].classes)], Wanted(None))
    ys = {graph.y for graphs in sets for graph in graphs} - {None}
    # Rows are several targets, whatever their number.
    classes = classes or (() if any(isinstance(y, tuple) for y in ys) else two_classes(ys))
    return Targets([GraphValue(None, classes)], Wanted(None, bool(classes) or not ys))


def several_tasks(
    model: Model, threshold: float | None, *sets: Dataset, like: Sequence[Column] | None = None
) -> Targets:
    if threshold is not None and not (
        isinstance(threshold, numbers.Real) and math.isfinite(threshold)
    ):
        raise GraphCertError(f"threshold must be a number, such as 0.5; got {threshold!r}.")
    if model.classes:
        raise GraphCertError(
            f"The model scores the classes {list(model.classes)} of one task. Use certify or "
            "certify_values on dataset.task(name), or train it on graphs with several targets."
        )
    own = model.columns()
    columns = _columns(own if own and own[0].name is not None else like or own, sets)
    cut = None if threshold is None else float(threshold)
    tasks = [GraphScore(*each, cut) if each.classes else GraphValue(*each) for each in columns]
    names, has_classes = tuple(str(c.name) for c in columns), any(c.classes for c in columns)
    return Targets(tasks, Wanted(names, needs_threshold=has_classes and cut is None))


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
