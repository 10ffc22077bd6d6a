"""The model, the task and the data that `defend` was given, checked."""

from collections.abc import Iterable
from statistics import median_low
from typing import cast

import numpy as np

from graphcert._errors import GraphCertError, warn
from graphcert._graphs.dataset import Dataset, examined_dataset
from graphcert._graphs.node_set import NodeSet
from graphcert._graphs.targets import are_values
from graphcert._tasks.graph_value import GraphValue
from graphcert._tasks.node_class import NodeClass
from graphcert._tasks.resolving import has_node_classes_alone, resolve
from graphcert._tasks.task import Task
from graphcert._threats.threat import Scale
from graphcert._types import Array, GraphsLike, Label, ModelLike, NodesLike
from graphcert._wording import option
from graphcert.models._adapters.users_model import as_model
from graphcert.models._builtin import BuiltIn, needs_training
from graphcert.models._floor.edge_blind import EdgeBlind
from graphcert.models._model import Model
from graphcert.models._nodes.training_data import TrainingNodes


def own_model(model: ModelLike | None, classes: Iterable[Label] | None) -> Model | None:
    own = None if model is None else as_model(model)
    if classes is not None and (own is None or needs_training(own)):
        raise GraphCertError(
            "A built-in model learns its classes from the data. Leave classes out."
        )
    return own


def training_data(
    graphs: GraphsLike, nodes: NodesLike | None, hidden: NodesLike | None, task: str | Task | None
) -> Dataset:
    data = examined_dataset(graphs)
    if nodes is not None:
        data = NodeSet.of(data, nodes, hidden)
        TrainingNodes(data, None, 0)  # Refuses nodes that are hidden too, or have no class.
        return data
    is_of_nodes = task == NodeClass.name or hidden is not None or has_node_classes_alone(data)
    if is_of_nodes and not isinstance(data, NodeSet):
        raise GraphCertError(
            "To defend the nodes of a graph, say whose classes may be learnt, as in "
            "defend(graph, nodes=train, hidden=test). graph.split_nodes makes such a split."
        )
    return data


def resolved(
    asked: str | Task | None,
    own: Model | None,
    data: Dataset,
    has_classes: bool,
    threshold: float | None,
) -> tuple[Task, Model | None, str, Dataset]:
    """With the model as it must be told of the task, and what built-ins learn for it."""
    if not isinstance(asked, Task):
        asked = task_to_defend(asked, data, has_classes=has_classes)
    blind = EdgeBlind()
    task, model, data = resolve(
        asked, blind if own is None else own, data, has_classes=has_classes, threshold=threshold
    )
    if task.shares_graph != isinstance(data, NodeSet):
        raise GraphCertError(
            f"nodes= goes with the classes of nodes, and the model or {option('task')} is for "
            f"{task.noun}s. Give both or neither."
        )
    if threshold is not None and (task.threshold is None or own is None or needs_training(own)):
        raise GraphCertError(
            "A threshold is for a model of your own that scores several targets. Leave it out."
        )
    learns = (
        cast(BuiltIn, resolve(GraphValue.name, blind, data).model).task
        if task.has_intervals
        else "class"
    )
    return task, None if own is None else cast(Model, model), learns, data


def task_to_defend(asked: str | None, data: Dataset, *, has_classes: bool) -> str | None:
    """Where the data allows only one, it need not be named."""
    if asked is not None:
        return asked
    if isinstance(data, NodeSet) or has_node_classes_alone(data):
        return NodeClass.name
    return GraphValue.name if not has_classes and _has_values(data) else None


def _has_values(data: Dataset) -> bool:
    """Whether the labels are numbers that training would refuse as classes."""
    if data.classes and not all(isinstance(y, tuple) for y in data.classes):
        return are_values([graph.y for graph in data])
    return any(are_values([graph.targets.get(name) for graph in data]) for name in data.tasks)


def check_unseen(model: Model | None, graphs: Dataset) -> None:
    """Some graphs may be twins of training graphs, as they would be for any candidate."""
    if isinstance(model, BuiltIn) and (seen := model.count_training_graphs(graphs)):
        items = f"{graphs._noun}s"
        message = (
            f"The model was trained on {seen:,} of these {len(graphs):,} {items}, which flatters "
            f"it beside the floor. Give it untrained, or give {items} that it has not seen."
        )
        if seen == len(graphs) or model._was_trained_within(graphs):
            raise GraphCertError(message)
        warn(message)


def groups_of(data: Dataset, groups: str | Iterable[Label]) -> Array:
    """A list has a value for each node of the graph, as for `evaluate`."""
    if not isinstance(data, NodeSet):
        return data._group_codes(groups)
    return np.asarray(data.at(np.arange(data.graph.num_nodes))._group_codes(groups)[data.nodes])


def without_hidden_edges(data: Dataset) -> Dataset:
    """So that validation cannot see them either."""
    if not isinstance(data, NodeSet) or not len(data.hidden):
        return data
    graph, features = data.graph, data.graph.edge_features
    kept = ~np.isin(graph.edges, data.hidden).any(axis=1)
    return data._like(
        [graph._with_edges(graph.edges[kept], None if features is None else features[kept])]
    )


def typical_scale(data: Dataset) -> Scale:
    """Of a graph that is in use. Where nodes are hidden, their edges are taken to be as many as
    those of the others."""
    scale = median_low(map(Scale.of, data._whole))
    if not isinstance(data, NodeSet):
        return scale
    return scale._replace(edges=round(scale.edges / shown_share(data) ** 2))


def shown_share(nodes: NodeSet) -> float:
    return 1 - len(nodes.hidden) / nodes.graph.num_nodes
