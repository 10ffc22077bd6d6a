"""A graph's named targets, and whether its `y` can be taken for a class."""

from __future__ import annotations

import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from graphcert._errors import GraphCertError, warn
from graphcert._graphs.labels import known, ordered
from graphcert._types import Label
from graphcert._wording import quoted, some

if TYPE_CHECKING:
    from graphcert._graphs.graph import Graph

# With more distinct numbers than this, fractions among them are measurements.
_MOST_FRACTIONAL_CLASSES = 20
# The option as messages spell it: a shell would expand a bare star.
EVERY_TARGET = """targets="*" (--targets '*')"""
ONE_HOT_ROWS = (
    "Each y is a one-hot row, and a row is several targets, not a class. If the rows stand for "
    f"classes, make each one's position the y. If they are targets, load them with {EVERY_TARGET}."
)

_NUMBERED_CLASSES = ((0, 1), (-1, 1), (1, 2))


class Column(NamedTuple):
    """What one real output of a model is about."""

    # Of a target; None for `y`.
    name: str | None
    # The two that it scores, with the second above its threshold. A real value has none.
    classes: tuple[Label, ...] = ()


def two_classes(labels: Collection[Label]) -> tuple[Label, ...]:
    """Those of a yes-or-no target, even where one of them does not occur; or else none."""
    distinct = set(labels) - {None}
    if not all(isinstance(label, numbers.Real) for label in distinct):
        return tuple(ordered(distinct)) if len(distinct) == 2 else ()
    if distinct and all(isinstance(label, bool) for label in distinct):
        return (False, True)
    return next((pair for pair in _NUMBERED_CLASSES if distinct and distinct <= {*pair}), ())


def classes_of_targets(labels: Sequence[Collection[Label]]) -> list[tuple[Label, ...]]:
    """`two_classes` of each. A class that does not occur is most likely spelt as in the others."""
    seen = [set(each) - {None} for each in labels]
    pairs = list(filter(None, (two_classes(each) for each in seen if len(each) == 2)))
    return [
        next((pair for pair in pairs if len(own) < 2 and own <= {*pair}), two_classes(own))
        for own in seen
    ]


def checked_targets(targets: Any) -> dict[str, Label]:
    if not isinstance(targets, Mapping) or not all(isinstance(name, str) for name in targets):
        raise GraphCertError(
            f'targets maps names to values, as in {{"toxic": 1}}; got {quoted(targets)}.'
        )
    checked = {name: known(value) for name, value in targets.items()}
    for name in (name for name, value in checked.items() if isinstance(value, tuple)):
        raise GraphCertError(f"The target {name!r} has several values. Give each its own name.")
    return checked


def numbered(stem: str, count: int) -> tuple[str, ...]:
    """Names for columns that have none."""
    return (stem,) if count == 1 else tuple(f"{stem}_{i}" for i in range(count))


def row_targets(y: Label) -> dict[str, Label]:
    """Those of a `y` that is a row of numbers, as in PyG, where classes are floats to allow NaN."""
    if not isinstance(y, tuple) or not all(isinstance(x, numbers.Real | None) for x in y):
        return {}
    values = (int(x) if isinstance(x, float) and x.is_integer() else known(x) for x in y)
    return dict(zip(numbered("y", len(y)), values, strict=True))


def are_one_hot(ys: Collection[Label]) -> bool:
    """Whether all that are known are rows with a single 1 among zeros, so may stand for classes."""
    rows = set(ys) - {None}
    return len(rows) > 1 and all(
        isinstance(y, tuple) and y.count(1) == 1 and y.count(0) == len(y) - 1 for y in rows
    )


def have_no_class(ys: Iterable[Label]) -> bool:
    """Whether each is unknown or a row of targets."""
    return all(y is None or row_targets(y) for y in ys)


def measured_value(labels: Collection[Label], count: int) -> float | None:
    """A fraction among these distinct labels of so many items, if they are too many for classes."""
    if len(labels) <= min(_MOST_FRACTIONAL_CLASSES, max(2, count // 2)):
        return None
    return next((x for x in labels if isinstance(x, float) and not x.is_integer()), None)


def are_values(labels: Collection[Label]) -> bool:
    """Whether these, one for each graph, are measurements and not classes."""
    distinct = set(labels) - {None}
    numeric = all(isinstance(label, numbers.Real) for label in distinct)
    return numeric and measured_value(distinct, len(labels)) is not None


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


def refuse_rows_as_classes(labels: Iterable[Label]) -> None:
    """A `y` that is a row of numbers is targets, and never one class."""
    for row in labels:
        if isinstance(row, tuple) and row_targets(row):
            shown = ", ".join(map(repr, row[:4])) + (", ..." if len(row) > 4 else "")
            raise GraphCertError(
                f"A graph's y is a row of {len(row):,} targets ({shown}), which cannot be one "
                "class. Use certify_tasks, or take one target at a time with dataset.task(name), "
                "for a name in dataset.tasks. For a one-hot row make its position the y."
            )
