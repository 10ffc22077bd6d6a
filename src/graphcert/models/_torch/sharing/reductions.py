"""Sums, means and extremes over lists of rows, which are read where they lie."""

import math

import numpy as np
import torch
from torch import Tensor

from graphcert._compiled import kernel
from graphcert._types import Array
from graphcert.models._torch.steps import Reduction


def reduced(x: Tensor, rows: Array, starts: Array, how: Reduction) -> Tensor:
    """Row i combines `x[rows[starts[i]:starts[i + 1]]]` in that order. No rows give 0."""
    if how == "min":
        least = -reduced(-x, rows, starts, "max")
        least[torch.from_numpy(np.diff(starts) == 0)] = 0  # Not -0, whose reciprocal differs.
        return least
    flat = x.reshape(len(x), math.prod(x.shape[1:])).contiguous()
    out = torch.empty(len(starts) - 1, flat.shape[1], dtype=x.dtype)
    (_largest if how == "max" else _sum)(flat.numpy(), rows.view(np.uint32), starts, out.numpy())
    if how == "mean":
        out /= torch.from_numpy(np.diff(starts).clip(1)[:, None])
    return out.reshape(len(out), *x.shape[1:])


@kernel
def _sum(x: Array, rows: Array, starts: Array, out: Array) -> None:
    for i in range(len(out)):
        at, end = starts[i], starts[i + 1]
        for column in range(x.shape[1]):
            out[i, column] = 0
        while at + 4 <= end:  # Four rows for each store.
            a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
            for column in range(x.shape[1]):
                total = out[i, column] + x[a, column] + x[b, column]
                out[i, column] = total + x[c, column] + x[d, column]
            at += 4
        for row in rows[at:end]:
            for column in range(x.shape[1]):
                out[i, column] += x[row, column]


@kernel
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
