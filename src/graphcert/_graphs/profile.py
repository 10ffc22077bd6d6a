"""What a data set holds, in the terms that rules use."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.labels import factorize, known, ordered
from graphcert._graphs.node_classes import class_counts
from graphcert._graphs.nodes import as_numbers, gaps_in, is_sparse
from graphcert._graphs.targets import are_values
from graphcert._types import Array, Label

_COMMONEST = 8


class Attribute(NamedTuple):
    name: str
    nodes: int
    distinct: int
    commonest: list[tuple[Label, int]]
    # The least and the greatest value, if all are numbers.
    span: tuple[float, float] | None
    gaps: int


class TargetProfile(NamedTuple):
    name: str
    known: int
    # One of the two: the graphs in each class, or the least and the greatest value.
    classes: dict[Label, int] | None
    span: tuple[float, float] | None


def targets(dataset: Dataset) -> list[TargetProfile]:
    rows = [graph.targets for graph in dataset]
    return [_target(name, [row.get(name) for row in rows]) for name in dataset.tasks]


def _target(name: str, values: list[Label]) -> TargetProfile:
    counts: Counter[Any] = Counter(value for value in values if value is not None)
    if are_values(values):
        return TargetProfile(name, counts.total(), None, (min(counts), max(counts)))
    return TargetProfile(
        name, counts.total(), {label: counts[label] for label in ordered(counts)}, None
    )


def spread(counts: list[int]) -> dict[str, float]:
    return {"min": min(counts), "median": float(np.median(counts)), "max": max(counts)}


def attributes(dataset: Dataset) -> list[Attribute]:
    columns: dict[str, list[Array]] = {}
    for graph in dataset:
        for key in graph.nodes.keys():  # noqa: SIM118
            columns.setdefault(key, []).append(graph.nodes[key])
    return [_attribute(key, arrays) for key, arrays in columns.items()]


def _attribute(name: str, arrays: list[Array]) -> Attribute:
    if len(arrays) == 1 and (found := _of_fractions(name, arrays[0])):
        return found
    counts: Counter[Any] = Counter()
    for array in arrays:
        if array.ndim == 1 and array.dtype.kind in "biuU":
            counts.update(array.tolist())
            continue
        codes, values = factorize(array)
        for value, count in zip(values, np.bincount(codes).tolist(), strict=True):
            counts[value if value == value else None] += count  # NaN is a missing value.
    given = [value for value in counts if value is not None]
    numeric = given and all(type(value) in (int, float) for value in given)
    span = (min(given), max(given)) if numeric else None
    commonest = counts.most_common(_COMMONEST)
    return Attribute(name, counts.total(), len(counts), commonest, span, counts[None])


def _of_fractions(name: str, array: Array) -> Attribute | None:
    """Compiled code counts these, since a table may have hundreds."""
    numbers = as_numbers(array)
    if numbers is None or numbers.ndim > 1 or not (numbers > np.floor(numbers + 0.0)).any():
        return None
    values, counts = np.unique(numbers, return_counts=True)
    top = np.argsort(-counts, kind="stable")[:_COMMONEST]
    commonest = list(zip(map(known, values[top].tolist()), counts[top].tolist(), strict=True))
    span = float(np.nanmin(values)), float(np.nanmax(values))
    return Attribute(name, len(array), len(values), commonest, span, gaps_in(numbers))


def widths(features: list[Array | None]) -> list[int]:
    """The numbers of feature columns that occur."""
    return sorted({each.shape[1] for each in features if each is not None and each.shape[0]})


def node_classes(dataset: Dataset) -> dict[Label, int]:
    counts: Counter[Label] = Counter()
    for graph in dataset:
        counts.update(class_counts(graph.node_y))
    return {label: counts[label] for label in ordered(counts)}


def node_splits(dataset: Dataset) -> dict[str, int]:
    sizes: Counter[str] = Counter()
    for graph in dataset:
        sizes.update({name: len(nodes) for name, nodes in graph.node_splits.items()})
    return dict(sizes)


def sparse_features(dataset: Dataset) -> dict[str, Any] | None:
    """How many entries of the sparse node features are not 0, and whether all of those are 1."""
    matrices: list[Any] = [g.node_features for g in dataset if is_sparse(g.node_features)]
    if not matrices:
        return None
    return {
        "nonzero": sum(int(matrix.nnz) for matrix in matrices),
        "binary": all((matrix.data == 1).all() for matrix in matrices),
    }
