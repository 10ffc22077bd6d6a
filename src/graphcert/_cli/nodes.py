"""The --task and --per-class options."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from graphcert._errors import GraphCertError, choices

if TYPE_CHECKING:
    from graphcert import Dataset
    from graphcert._graphs.node_set import NodeSet

TASKS = ("class", "value", "node")
# A graph of thousands of nodes would drown in the edges that the usual noise adds.
NOISE, MODEL = "add=0.0001,delete=0.4", "SGC"

_TASK_HELP = (
    "class: a class for each graph. value: a real value, or a class's score. node: a class for "
    f"each node of one graph, by default from {MODEL}. By default that of the model."
)
TaskOption = Annotated[str | None, Option("--task", metavar="TASK", help=_TASK_HELP)]
_PER_CLASS_HELP = "With --task node: train on so many nodes of each class, and hold the rest out."
PerClassOption = Annotated[int | None, Option("--per-class", min=1, help=_PER_CLASS_HELP)]


def model_for(task: str | None, context: Context, model: str) -> str:
    """--model, whose default depends on the task."""
    source = context.get_parameter_source("model")
    return MODEL if task == "node" and source is not None and source.name == "DEFAULT" else model


def is_of_nodes(task: str | None, model: Any, per_class: int | None = None) -> bool:
    """Refuses a built-in that cannot do the task."""
    from graphcert.models import SGC
    from graphcert.models._builtin import BuiltIn

    if task not in (None, *TASKS):
        raise GraphCertError(f"--task cannot be {task!r}. {choices(task, TASKS)}")
    built_in = isinstance(model, BuiltIn)
    own = built_in and (model._node_head is not None or isinstance(model, SGC))
    if not (of_nodes := own if task is None else task == "node") and per_class is not None:
        raise GraphCertError("--per-class counts nodes. Give --task node, or leave it out.")
    if of_nodes and built_in and not (model.classes is None and hasattr(model, "fit_nodes")):
        model.for_nodes()
    return of_nodes


def all_nodes(dataset: "Dataset", per_class: int | None = None, seed: int = 0) -> "NodeSet":
    """With the splits that came with the files, or else the one that --per-class asks for."""
    from graphcert._graphs.node_set import NodeSet

    if len(dataset) != 1:
        raise GraphCertError(f"--task node takes one graph, and DATA holds {len(dataset):,}.")
    every = NodeSet.of(dataset, range(dataset[0].num_nodes))
    splits = dict(every.graph.node_splits)
    if per_class is not None:
        parts = every.graph.split_nodes(per_class=per_class, seed=seed)
        splits = dict(zip(("train", "valid", "test"), parts, strict=True))
    test = splits.get("test")
    every.splits = {k: every.at(v, hiding=None if k == "test" else test) for k, v in splits.items()}
    return every


def split_at_random(every: "NodeSet", share: float, seed: int) -> "tuple[NodeSet, NodeSet]":
    train, _, test = every.graph.split_nodes(test=share, validation=0, seed=seed)
    return every.at(train, hiding=test), every.at(test)


def has_node_classes_alone(dataset: "Dataset") -> bool:
    return len(dataset) == 1 and dataset[0].node_y is not None and dataset[0].y is None
