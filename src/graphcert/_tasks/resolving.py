"""Which task is meant: from its name, or else from the model and the data."""

import copy
from typing import NamedTuple

from graphcert._errors import GraphCertError, choices
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.targets import two_classes
from graphcert._tasks.graph_class import GraphClass
from graphcert._tasks.graph_value import GraphValue, SeveralTargets, with_targets_alone
from graphcert._tasks.node_class import NodeClass
from graphcert._tasks.task import Task
from graphcert._types import ModelLike
from graphcert._wording import option
from graphcert.models._builtin import BuiltIn, needs_training
from graphcert.models._model import Model
from graphcert.models._nodes.neighbours import Neighbours
from graphcert.models._nodes.sgc import SGC

_ASKED = {kind.name: kind for kind in (GraphClass, GraphValue, NodeClass)}


class Resolved(NamedTuple):
    task: Task
    # A copy, if it had to be told what to learn.
    model: ModelLike
    data: Dataset


def task_for(asked: str | Task | None, model: ModelLike | None = None) -> Task:
    """As far as the name and the model tell. Refuses a built-in that cannot do the task."""
    task = asked if isinstance(asked, Task) else _named_or_own(asked, model)
    can_learn = needs_training(model) and hasattr(model, "fit_nodes")
    if task.shares_graph and isinstance(model, BuiltIn) and not can_learn:
        model.for_nodes()
    return task


def _named_or_own(name: str | None, model: ModelLike | None) -> Task:
    if name not in (None, *_ASKED):
        raise GraphCertError(f"{option('task')} cannot be {name!r}. {choices(name, _ASKED)}")
    columns = model.columns() if isinstance(model, Model) else None
    if columns and name in (None, GraphValue.name):
        return GraphValue() if len(columns) == 1 and columns[0].name is None else SeveralTargets()
    if name is not None:
        return _ASKED[name]()
    if not isinstance(model, BuiltIn):
        return GraphClass()
    if model._node_head is not None or isinstance(model, SGC | Neighbours):
        return NodeClass()
    return _ASKED[model.task]()


def resolve(
    asked: str | Task | None,
    model: ModelLike,
    data: Dataset,
    *,
    has_classes: bool = False,
    named_targets: bool | None = None,
    threshold: float | None = None,
) -> Resolved:
    """With what the data tells. `has_classes` says that the model's columns are named classes.

    Several targets are certified together if the user named them, or if a model is to be trained
    and there is nothing else to learn. Where it is not known whether they were named, having no
    other label counts as that. Only they take `threshold`.
    """
    task = task_for(asked, model)
    learns_values = isinstance(task, GraphValue) and task.names is None and needs_training(model)
    has_classes |= isinstance(model, Model) and bool(model.classes)
    is_settled = isinstance(asked, Task) or task.shares_graph
    if not is_settled and (task.has_intervals or not has_classes) and len(data.tasks) > 1:
        has_y = any(graph.y is not None and not isinstance(graph.y, tuple) for graph in data)
        if named_targets or (not has_y and (named_targets is None or needs_training(model))):
            task = SeveralTargets()
    if isinstance(task, SeveralTargets):
        task = task if threshold is None else SeveralTargets(threshold)
        data = with_targets_alone(data)
    # Of yes-or-no targets a built-in learns the classes, and their scores are certified.
    if learns_values and isinstance(model, BuiltIn) and not _are_yes_or_no(data, task):
        model = copy.copy(model)
        model._set_task(GraphValue.name)
    return Resolved(task, model, data)


def has_node_classes_alone(data: Dataset) -> bool:
    return len(data) == 1 and data[0].node_y is not None and data[0].y is None


def _are_yes_or_no(data: Dataset, task: Task) -> bool:
    if task.names is None:
        return bool(two_classes(data.classes))
    return all(two_classes({graph.targets.get(name) for graph in data}) for name in data.tasks)
