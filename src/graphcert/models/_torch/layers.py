"""A linear layer with the batch norm and the ReLU after it, in one pass over the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from graphcert._compiled import bare_kernel, kernel
from graphcert._types import Array
from graphcert.models._torch.batches import Graphs
from graphcert.models._torch.steps import Op, Rows, Value, linear
from graphcert.models._torch.vectors import at_least, load, plus_times, store, zeros

# The sums of so many rows and outputs fill twelve of AVX2's sixteen registers.
_ROWS, _OUTPUTS = 6, 16
# Up to so many outputs, as a last layer has, each is a sum along the row.
_FEW_OUTPUTS = 4
# More weights than these leave the cache, and a library's blocking wins.
_MOST_WEIGHTS = 1 << 15


def is_linear(step: Op) -> bool:
    return isinstance(step, Rows) and step.function in (linear, functional.linear)


def of_linear(step: Rows) -> tuple[Value, Tensor, Tensor | None]:
    """Its input, weight and bias."""
    x, weight, *bias = step.arguments
    return x, weight, bias[0] if bias else None


def extends(parts: Sequence[Rows], step: Op) -> bool:
    """Whether a layer of those parts can take in the step that reads it."""
    if not isinstance(step, Rows) or parts[-1].function is torch.relu:
        return False
    return step.function in (torch.relu, functional.batch_norm)


def is_narrow(step: Rows) -> bool:
    return len(of_linear(step)[1]) <= _FEW_OUTPUTS


@dataclass(frozen=True)
class Layer(Op):
    """`parts` in turn. A narrow one may have a ReLU before them. `panels` holds their bias and
    weights for each `_OUTPUTS` columns, or in a narrow one for each column."""

    x: Value
    parts: Sequence[Rows]
    panels: Array | None
    relu_first: bool
    reach = "row"

    @classmethod
    def of(cls, x: Value, parts: list[Rows], relu_first: bool = False) -> "Layer":
        return cls(x, parts, _panels(parts), relu_first)

    def run(self, graphs: Graphs, /, *inputs: Tensor) -> Tensor:
        (x,), (outputs, width) = inputs, self.parts[0].arguments[1].shape
        is_matrix = x.shape[1:] == (width,) and x.dtype == torch.float32 and x.is_contiguous()
        if self.panels is None or not is_matrix or x.shape[0] < _ROWS:
            x = x.relu() if self.relu_first else x
            for part in self.parts:
                x = part.run(graphs, x)
            return x
        out = torch.empty(x.shape[0], len(self.panels) * self.panels.shape[2], dtype=x.dtype)
        floor = _floor(self.parts[-1].function is torch.relu)
        if outputs <= _FEW_OUTPUTS:
            _dot(x.numpy(), self.panels[:, :, 0], _floor(self.relu_first), floor, out.numpy())
        else:
            _multiply(x.numpy(), self.panels, floor, out.numpy())
        return out if outputs == out.shape[1] else out[:, :outputs].contiguous()


def _floor(relu: bool) -> np.float32:
    return np.float32(0 if relu else -np.inf)


def _panels(parts: Sequence[Rows]) -> Array | None:
    """None leaves the parts to PyTorch."""
    _, weight, bias = of_linear(parts[0])
    if weight.dtype != torch.float32 or not 0 < weight.numel() <= _MOST_WEIGHTS:
        return None
    table = np.zeros((1 + weight.shape[1], len(weight)))
    table[0], table[1:] = 0 if bias is None else bias.numpy(), weight.numpy().T
    for part in (part for part in parts if part.function is functional.batch_norm):
        mean, variance, scale, shift, *_, eps = part.arguments[1:]
        if mean.shape != (len(weight),):  # It normalises another dimension.
            return None
        with np.errstate(all="ignore"):
            table[0] -= mean.numpy()
            table /= np.sqrt(variance.double().numpy() + eps)
            table *= 1 if scale is None else scale.numpy()
            table[0] += 0 if shift is None else shift.numpy()
    if not (np.abs(table) <= np.finfo(np.float32).max).all():
        return None
    each = 1 if is_narrow(parts[0]) else _OUTPUTS
    padded = np.pad(table, [(0, 0), (0, -len(weight) % each)])
    panels = torch.from_numpy(padded.reshape(len(table), -1, each).swapaxes(0, 1))
    # PyTorch's memory starts at a cache line.
    return torch.empty(panels.shape, dtype=torch.float32).copy_(panels).numpy()


@bare_kernel
def _dot(x: Array, weights: Array, before: Any, after: Any, out: Array) -> None:
    for row in range(len(x)):
        for output in range(len(weights)):
            total = weights[output, 0]
            for column in range(x.shape[1]):
                value = x[row, column]
                total += (before if value < before else value) * weights[output, column + 1]
            out[row, output] = after if total < after else total


@kernel
def _multiply(x: Array, panels: Array, floor: Any, out: Array) -> None:
    width, size = x.shape[1], out.shape[1]
    for start in range(0, len(x), _ROWS):
        row = np.uint64(min(start, len(x) - _ROWS))  # The last rows overlap those before.
        for panel in range(len(panels)):
            at = panel * (width + 1) * _OUTPUTS
            a = b = c = d = e = f = load(panels, at, zeros(x, _OUTPUTS))
            for column in range(np.uint64(width)):
                at += _OUTPUTS
                weights = load(panels, at, a)
                a = plus_times(a, weights, x[row, column])
                b = plus_times(b, weights, x[row + np.uint64(1), column])
                c = plus_times(c, weights, x[row + np.uint64(2), column])
                d = plus_times(d, weights, x[row + np.uint64(3), column])
                e = plus_times(e, weights, x[row + np.uint64(4), column])
                f = plus_times(f, weights, x[row + np.uint64(5), column])
            to = np.int64(row) * size + panel * _OUTPUTS
            store(out, to, at_least(a, floor))
            store(out, to + size, at_least(b, floor))
            store(out, to + 2 * size, at_least(c, floor))
            store(out, to + 3 * size, at_least(d, floor))
            store(out, to + 4 * size, at_least(e, floor))
            store(out, to + 5 * size, at_least(f, floor))
