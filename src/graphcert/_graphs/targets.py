"""Whether the graphs' `y` can be taken for classes."""

from collections.abc import Collection, Iterable, Sequence

from graphcert._errors import GraphCertError, warn
from graphcert._graphs.graph import Graph
from graphcert._graphs.target_values import ONE_HOT_ROWS, are_one_hot, measured_value, row_targets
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
    if are_one_hot(labels):
        raise GraphCertError(ONE_HOT_ROWS)
    refuse_rows_as_classes(labels)
    if (fraction := measured_value(labels, count)) is not None:
        raise GraphCertError(
            f"The labels are real values such as {fraction:.6g}, and not classes: {count:,} "
            f"{of} have {len(labels):,} different ones. Cut them into classes at a threshold, "
            f"and give those with {_FOR_GRAPHS if of == 'graphs' else 'node_y'}."
        )


def refuse_rows_as_classes(labels: Iterable[Label], answers: object = None) -> None:
    """A `y` that is a row of numbers is targets, and never one class."""
    for row in labels:
        if isinstance(row, tuple) and row_targets(row):
            shown = ", ".join(map(repr, row[:4])) + (", ..." if len(row) > 4 else "")
            raise GraphCertError(
                f"A graph's y is a row of {len(row):,} targets ({shown}), which cannot be one "
                "class. Use certify_tasks, or take one target at a time with dataset.task(name), "
                "for a name in dataset.tasks. For a one-hot row make its position the y."
            )
