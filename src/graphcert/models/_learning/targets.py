"""What a built-in learns: classes with their weights, a value, or several targets with gaps."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from graphcert._errors import GraphCertError, warn
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.labels import known
from graphcert._graphs.targets import (
    Column,
    are_one_hot,
    classes_of_targets,
    have_no_class,
)
from graphcert._types import Array, Label
from graphcert._wording import some


def class_weights(targets: Array, balanced: bool = True) -> Array:
    """What a graph of each class counts for. With `balanced`, each class counts alike however few
    graphs it has. The mean over the graphs is 1."""
    counts = np.bincount(targets)
    if not balanced:
        return np.ones(len(counts))
    return np.asarray(len(targets) / np.count_nonzero(counts) / np.maximum(counts, 1))


# Squares of larger numbers overflow.
_LARGEST = 1e150


class TrainingTargets(NamedTuple):
    """The first two arrays have a row for each example, and a column for each of `columns`."""

    # Values with a mean of 0 and a spread of 1, or 0 and 1 for two classes.
    values: Array
    # What each counts for. With 0 it is unknown, or its column is a constant.
    weights: Array
    # The graph that each example is, or was made from.
    owners: Array
    columns: tuple[Column, ...]
    # Two rows: what a model's outputs are multiplied by, and what is then added.
    units: Array

    @classmethod
    def of(cls, graphs: Dataset, task: str, balanced: bool) -> "TrainingTargets | None":
        """None if the graphs have one class each."""
        if learns_one_class(graphs, task):
            return None
        if (of_values := task == "value") and balanced:
            raise GraphCertError("balanced weighs classes, and values have none. Leave it out.")
        by_y = not _by_name(graphs)
        rows: list[Any] = [{None: graph.y} if by_y else graph.targets for graph in graphs]
        names: Sequence[str | None] = [None] if by_y else graphs.tasks
        labels = [[known(row.get(name)) for row in rows] for name in names]
        columns = tuple(map(Column, names)) if of_values else _yes_or_no(names, labels)
        return cls.encoded(columns, labels, balanced).checked()

    @classmethod
    def encoded(
        cls, columns: tuple[Column, ...], labels: Sequence[Sequence[Label]], balanced: bool = False
    ) -> "TrainingTargets":
        """`labels` has a list for each column."""
        each = (_encoded(*pair, balanced) for pair in zip(columns, labels, strict=True))
        values, weights, units = map(np.column_stack, zip(*each, strict=True))
        return cls(values, weights, np.arange(len(values)), columns, units)

    def checked(self) -> "TrainingTargets":
        constant = [
            "y" if column.name is None else repr(column.name)
            for column, weights in zip(self.columns, self.weights.T, strict=True)
            if not weights.any()
        ]
        if len(constant) == len(self.columns):
            raise GraphCertError(
                f"There is nothing to learn: {some(constant)} is unknown, or the same, in all "
                "training graphs. Give graphs whose targets differ. For a table, targets= "
                "(--targets) names the columns to learn."
            )
        if constant:
            warn(
                f"The model answers with a constant for {some(constant)}, which is unknown, or the "
                "same, in all training graphs. Train on more graphs, or leave such targets out."
            )
        return self

    @property
    def are_classes(self) -> bool:
        return bool(self.columns[0].classes)

    def constants(self) -> Array:
        """The best score for each column that reads nothing: the median, or the log odds."""
        scores = np.zeros(len(self.columns))
        for column, (values, weights) in enumerate(zip(self.values.T, self.weights.T, strict=True)):
            if self.are_classes:
                first, second = weights @ (1 - values), weights @ values
                scores[column] = np.log(second / first) if first and second else 0
            elif weights.any():
                scores[column] = np.median(values[weights > 0])
        return scores

    def taken(self, rows: Array) -> "TrainingTargets":
        values, weights, owners = self.values[rows], self.weights[rows], self.owners[rows]
        return self._replace(values=values, weights=weights, owners=owners)

    def repeated(self, copies: int) -> "TrainingTargets":
        return self.taken(np.arange(len(self.owners)).repeat(copies))


def _by_name(graphs: Dataset) -> bool:
    return have_no_class(graph.y for graph in graphs) and bool(graphs.tasks)


def has_several(graphs: Dataset) -> bool:
    """Whether they have targets in place of a class. One-hot rows may be either."""
    return _by_name(graphs) and not are_one_hot(graphs.classes)


def learns_one_class(graphs: Dataset, task: str) -> bool:
    """Whether a built-in with that `task` learns one class for each of these graphs."""
    return task == "class" and not has_several(graphs)


def _yes_or_no(names: Sequence[str | None], labels: list[list[Label]]) -> tuple[Column, ...]:
    columns = []
    for name, each, classes in zip(names, labels, classes_of_targets(labels), strict=True):
        if (own := set(each) - {None}) and not classes:
            raise GraphCertError(
                f"The target {name!r} is no yes-or-no question: it has {len(own):,} different "
                f'values, such as {min(map(repr, own))}. For real values use task="value" '
                f"(--task value). For other classes, train on dataset.task({name!r}) alone."
            )
        columns.append(Column(name, classes or (0, 1)))
    return tuple(columns)


def _encoded(column: Column, labels: Sequence[Label], balanced: bool) -> tuple[Array, Array, Array]:
    given = np.array([label is not None for label in labels], bool)
    stated = [label for label in labels if label is not None]
    if column.classes:
        own = np.array([label == column.classes[1] for label in stated], int)
    else:
        own = as_numbers(column, stated)
    values, weights = np.zeros((2, len(labels)))
    if len(np.unique(own)) < 2:
        constant = (1 if own.any() else -1) if column.classes else own[:1].sum()
        return values, weights, np.array([0.0, constant])
    scale, shift = (1.0, 0.0) if column.classes else (own.std() or 1.0, own.mean())
    values[given] = (own - shift) / scale
    weights[given] = class_weights(own)[own] if balanced else 1
    return values, weights, np.array([scale, shift])


def as_numbers(column: Column, labels: Sequence[Label]) -> Array:
    for label in labels:
        if not (isinstance(label, numbers.Real) and abs(float(label)) < _LARGEST):
            name = "y" if column.name is None else f"the target {column.name!r}"
            raise GraphCertError(
                f"A regression learns finite numbers, and {name} holds {label!r}. Make an unknown "
                'value None. For classes, leave task="value" out.'
            )
    return np.array(labels, float)
