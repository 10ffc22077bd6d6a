"""What a data set holds, in the terms that rules use."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.labels import factorize
from graphcert._types import Array, Label

_COMMONEST = 8


class Attribute(NamedTuple):
    name: str
    nodes: int
    distinct: int
    commonest: list[tuple[Label, int]]
    # The least and the greatest value, if all are numbers.
    span: tuple[float, float] | None


def spread(counts: list[int]) -> dict[str, float]:
    return {"min": min(counts), "median": float(np.median(counts)), "max": max(counts)}


def attributes(dataset: Dataset) -> list[Attribute]:
    columns: dict[str, list[Array]] = {}
    for graph in dataset:
        for key in graph.nodes.keys():  # noqa: SIM118
            columns.setdefault(key, []).append(graph.nodes[key])
    return [_attribute(key, arrays) for key, arrays in columns.items()]


def _attribute(name: str, arrays: list[Array]) -> Attribute:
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
    return Attribute(name, counts.total(), len(counts), counts.most_common(_COMMONEST), span)


def widths(features: list[Array | None]) -> list[int]:
    """The numbers of feature columns that occur."""
    return sorted({array.shape[1] for array in features if array is not None and len(array)})
