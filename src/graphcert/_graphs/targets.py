"""Whether the graphs' `y` can be taken for classes."""

from collections.abc import Collection, Iterable, Sequence

from graphcert._errors import GraphCertError, warn
from graphcert._graphs.graph import Graph
from graphcert._graphs.target_values import measured_value
from graphcert._types import Label
from graphcert._wording import some

_FOR_GRAPHS = (
    'labels= (--labels) or graph.replace(y=...). Or learn them with task="value", and bound them '
    "with certify_values (certify --task value)"
)


def scored_label(graph: Graph) -> Label:
    """The label that accuracies count. A graph without nodes would pass any budget for nothing."""
    return graph.y if graph.num_nodes else None


def warn_of_empty_graphs(graphs: Sequence[Graph]) -> None:
    empty = [
        f"graph {index}" if graph.name is None else f"graph {index} ({graph.name!r})"
        for index, graph in enumerate(graphs)
        if not graph.num_nodes
    ]
    if empty:
        warn(
            f"There is no node in {some(empty)}, so any budget holds there for nothing. Such "
            "graphs are kept out of the accuracies. Check the data."
        )


def refuse_values_as_classes(labels: Collection[Label], count: int, of: str = "graphs") -> None:
    """Before training on these distinct labels of so many graphs or nodes."""
    _refuse_gaps(labels)
    if (fraction := measured_value(labels, count)) is not None:
        raise GraphCertError(
            f"The labels are real values such as {fraction:.6g}, and not classes: {count:,} "
            f"{of} have {len(labels):,} different ones. Cut them into classes at a threshold, "
            f"and give those with {_FOR_GRAPHS if of == 'graphs' else 'node_y'}."
        )


def refuse_rows_as_classes(labels: Collection[Label], answers: Collection[Label]) -> None:
    """Before certifying a model that gives such `answers`."""
    _refuse_gaps(labels)
    row = next((label for label in labels if isinstance(label, tuple)), None)
    if row is not None and not any(isinstance(answer, tuple) for answer in answers):
        raise _several_targets(row, "the model answers with one class")


def _several_targets(row: tuple[Label, ...], cause: str) -> GraphCertError:
    shown = ", ".join([*map(repr, row[:4]), *["..."] * (len(row) > 4)])
    return GraphCertError(
        f"A graph's y is a row of {len(row):,} targets ({shown}), which cannot be one class: "
        f"{cause}. Use certify_tasks, or take one target at a time with "
        "dataset.task(name), for a name in dataset.tasks. For a one-hot row make its position the "
        "y. If the rows are the classes, list them in classes=."
    )


def _refuse_gaps(labels: Iterable[Label]) -> None:
    for label in labels:
        if isinstance(label, tuple) and any(target != target for target in label):
            raise _several_targets(label, "some of them are unknown")
