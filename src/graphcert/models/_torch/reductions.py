"""Sums, means and extremes over lists of rows, which are read where they lie."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from graphcert._compiled import inlined, uncounted_kernel
from graphcert._types import Array
from graphcert.models._torch.vectors import load, over, plus, plus_times, store, zeros

Reduction = Literal["sum", "mean", "max", "min"]


class Listed(NamedTuple):
    """Stands for `x[rows]`."""

    x: Tensor
    rows: Array


def taken(x: Tensor, rows: Array) -> Tensor:
    return x.index_select(0, torch.from_numpy(rows))


def sum_of_products(
    factors: Sequence[Listed],
    rows: Array,
    starts: Array,
    noted: Callable[[Tensor], Tensor] = lambda x: x,
) -> Tensor:
    """`reduced` on their product. That is not written if one factor weighs runs of the other's
    columns, as attention does. What is written is `noted`."""
    narrow, wide = sorted(factors, key=lambda factor: math.prod(factor.x.shape[1:]))
    row = wide.x.shape[1:]
    runs = [(*row[:i], *[1] * (len(row) - i)) for i in range(len(row))]
    if narrow.x.shape[1:] in runs and narrow.x.dtype == wide.x.dtype == torch.float32:
        weights = noted(taken(narrow.x, np.take(narrow.rows, rows)))
        return reduced(wide.x, np.take(wide.rows, rows), starts, "sum", weights)
    return reduced(noted(taken(*narrow) * taken(*wide)), rows, starts, "sum")


def reduced(
    x: Tensor, rows: Array, starts: Array, how: Reduction, weights: Tensor | None = None
) -> Tensor:
    """Row i combines `x[rows[starts[i]:starts[i + 1]]]` in that order. No rows give 0.

    For a sum, `weights` may have a row for each of `rows`, whose elements each multiply an equal
    run of columns."""
    if how == "min":
        least = -reduced(-x, rows, starts, "max")
        least[torch.from_numpy(np.diff(starts) == 0)] = 0  # Not -0, whose reciprocal differs.
        return least
    out = torch.empty(len(starts) - 1, *x.shape[1:], dtype=x.dtype)
    given = (_matrix(x), rows.view(np.uint32), starts, _matrix(out))
    if how == "max":
        _largest(*given)
    else:
        _sum(*given, how == "mean", None if weights is None else _matrix(weights))
    return out


def _matrix(x: Tensor) -> Array:
    rows, *row = x.shape
    return x.contiguous().numpy().reshape(rows, math.prod(row))


@uncounted_kernel
def _sum(
    x: Array, rows: Array, starts: Array, out: Array, mean: bool, weights: Array | None
) -> None:
    runs = 1 if weights is None else weights.shape[1]
    if x.shape[1] >= 64 * runs:
        _sum_by(zeros(x, 64), 64, x, rows, starts, out, mean, weights)
    elif x.shape[1] >= 16 * runs:
        _sum_by(zeros(x, 16), 16, x, rows, starts, out, mean, weights)
    elif x.shape[1] >= 4 * runs:
        _sum_by(zeros(x, 4), 4, x, rows, starts, out, mean, weights)
    else:
        _sum_by(zeros(x, 1), 1, x, rows, starts, out, mean, weights)


@inlined
def _sum_by(
    zero: Any,
    size: int,
    x: Array,
    rows: Array,
    starts: Array,
    out: Array,
    mean: bool,
    weights: Array | None,
) -> None:
    """`size` columns at a time. The last of a run overlap those before."""
    width, runs = x.shape[1], 1 if weights is None else weights.shape[1]
    each = width // runs
    for i in range(len(out)):
        start, end = np.uint64(starts[i]), np.uint64(starts[i + 1])
        for run in range(runs):
            for first in range(0, each, size):
                column, total = run * each + min(first, each - size), zero
                for at in range(start, end):
                    term = load(x, rows[at] * width + column, zero)
                    if weights is None:
                        total = plus(total, term)
                    else:
                        total = plus_times(total, term, weights[at, run])
                total = over(total, end - start) if mean and end > start else total
                store(out, i * width + column, total)


@uncounted_kernel
def _largest(x: Array, rows: Array, starts: Array, out: Array) -> None:
    """A NaN wins, as in PyTorch."""
    for i in range(len(out)):
        for column in range(x.shape[1]):
            out[i, column] = 0
        for at in range(starts[i], starts[i + 1]):
            row, first = rows[at], at == starts[i]
            for column in range(x.shape[1]):
                new, old = x[row, column], out[i, column]
                out[i, column] = new if first | (new > old) | (new != new) else old
