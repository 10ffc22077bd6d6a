"""Gaps in numeric node data: filled with the training data's mean, and marked in a column."""

from typing import Any, TypeVar

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._types import Array

NO_COLUMNS = np.empty(0, np.uint64)
NO_COLUMNS.flags.writeable = False
Encoding = TypeVar("Encoding")


def with_gaps(table: Array) -> Array:
    """The columns that have any."""
    return np.flatnonzero(np.isnan(table).any(axis=0)).astype(np.uint64)


def means(table: Array) -> Array:
    """Of the known values in each column; 0 if it has none."""
    known = np.isfinite(table)
    return np.asarray(table.sum(axis=0, dtype=float, where=known) / known.sum(axis=0).clip(1))


def filled(table: Array, fill: Array | float) -> Array:
    gaps = np.isnan(table)
    return np.where(gaps, fill, table).astype(table.dtype, copy=False) if gaps.any() else table


def refuse_infinite(values: Array) -> Array:
    if np.isinf(values).any():
        raise GraphCertError(
            "The node features or numeric attributes hold infinity, or a number past single "
            "precision. Write a smaller number, or NaN for a gap."
        )
    return values


def check_columns(marked: Array, width: int) -> None:
    """For those from a file."""
    if marked.dtype != np.uint64 or marked.ndim != 1 or (marked >= width).any():
        raise ValueError("it marks gaps in columns that it lacks")


def stored(encoding: Any) -> dict[str, Array]:
    """A named tuple of arrays. Those with a default are left out while they are empty."""
    fields = encoding._asdict().items()
    return {name: a for name, a in fields if a.size or name not in encoding._field_defaults}


def from_stored(kind: type[Encoding], state: dict[str, Array]) -> Encoding:
    given = {**kind._field_defaults, **state}  # type: ignore[attr-defined]
    return kind(*(given[name] for name in kind._fields))  # type: ignore[attr-defined]
