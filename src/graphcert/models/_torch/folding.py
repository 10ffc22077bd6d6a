"""Rewrites a program into one that takes less work, and differs in its rounding alone.

A linear layer takes in the batch norm and the ReLU after it, and changes places with a sum or mean
over the graph where that saves work. The result is for the CPU, and gives no gradients.
"""

from collections import Counter
from collections.abc import Container, Sequence

import torch
from torch import Tensor

from graphcert.models._torch.layers import Layer, extends, is_linear, is_narrow, of_linear
from graphcert.models._torch.steps import (
    Op,
    Readout,
    Rows,
    Scatter,
    SumOfProducts,
    Value,
    linear,
    reshaped,
    with_each,
)

_PRODUCTS = (torch.mul, torch.Tensor.mul, torch.Tensor.__mul__)


class _Rewriting:
    """Steps by their results. One that is replaced may come to read values that are new."""

    def __init__(self, steps: Sequence[Op]) -> None:
        self.steps = {Value(at): step for at, step in enumerate(steps, 1)}
        self._result = Value(len(steps))
        self._readers = Counter(value for step in steps for value in step.held(Value))

    def alone(self, value: Value) -> Op | None:
        """The step behind a value that is read just once."""
        return self.steps.get(value) if self._readers[value] == 1 else None

    def add(self, step: Op) -> Value:
        self.steps[value := Value(len(self.steps) + 1)] = step
        return value

    def result(self) -> list[Op]:
        """The steps that are still needed, each after those that it reads."""
        ordered: dict[Value, None] = {Value(0): None}
        needed, waiting = set(), [self._result]
        while waiting:
            if (value := waiting.pop()).step and value not in needed:
                needed.add(value)
                waiting += self.steps[value].held(Value)

        def place(value: Value) -> None:
            if value not in ordered:
                for each in self.steps[value].held(Value):
                    place(each)
                ordered[value] = None

        for value in sorted(needed):
            place(value)
        new = {value: Value(at) for at, value in enumerate(ordered)}
        return [with_each(self.steps[value], Value, new.__getitem__) for value in [*ordered][1:]]


def for_every_row(steps: Sequence[Op]) -> list[Op]:
    new = _Rewriting(steps)
    for value, step in list(new.steps.items()):
        if isinstance(step, Readout) and step.how != "max":
            new.steps[value] = _after_pooling(new, step) or step
    return _with_layers(new.result())


def for_sharing(steps: Sequence[Op], shared: Container[Value]) -> list[Op]:
    """For graphs that have nodes. Samples share the rows of the `shared` values."""
    new = _Rewriting(steps)
    for value, step in list(new.steps.items()):
        if isinstance(step, Rows) and is_linear(step):
            new.steps[value] = _before_pooling(new, step, shared) or step
        elif isinstance(step, Scatter | Readout) and step.how == "sum":
            pools_shared = isinstance(step, Readout) and step.x in shared
            new.steps[value] = step if pools_shared else _of_products(new, step) or step
    return _with_layers(new.result())


def _with_layers(steps: Sequence[Op]) -> list[Op]:
    new = _Rewriting(steps)
    for value, step in new.steps.items():
        if isinstance(step, Rows) and is_linear(step):
            before = new.alone(x := of_linear(step)[0])
            if is_narrow(step) and isinstance(before, Rows) and before.function is torch.relu:
                new.steps[value] = Layer.of(before.arguments[0], [step], relu_first=True)
            else:
                new.steps[value] = Layer.of(x, [step])
        elif isinstance(step, Rows) and len(inputs := step.held(Value)) == 1:
            before = new.alone(inputs[0])
            if isinstance(before, Layer) and extends(before.parts, step):
                new.steps[value] = Layer.of(before.x, [*before.parts, step], before.relu_first)
    return new.result()


def _after_pooling(new: _Rewriting, pool: Readout) -> Op | None:
    """A linear layer commutes with a sum or a mean, after which there are fewer rows."""
    step = new.alone(pool.x)
    if not (isinstance(step, Rows) and is_linear(step)):
        return None
    x, weight, bias = of_linear(step)
    product = Rows(linear, (new.add(Readout(x, pool.how)), weight))
    if bias is None:
        return product
    times = new.add(Readout(new.add(Rows(_ones, (x,))), pool.how))
    return Rows(torch.addcmul, (new.add(product), times, bias))


def _ones(x: Tensor) -> Tensor:
    return x.new_ones(len(x), 1)


def _before_pooling(new: _Rewriting, step: Rows, shared: Container[Value]) -> Op | None:
    """The other way, since samples share the rows before it."""
    x, weight, bias = of_linear(step)
    pool = new.alone(x)
    if not isinstance(pool, Readout) or pool.how == "max" or pool.x not in shared:
        return None
    if len(weight) > weight.shape[1]:
        return None
    is_inside = pool.how == "mean" or bias is None
    pool = Readout(new.add(Rows(linear, (pool.x, weight, bias if is_inside else None))), pool.how)
    return pool if is_inside else Rows(torch.add, (new.add(pool), bias))


def _of_products(new: _Rewriting, total: Scatter | Readout) -> Op | None:
    product, shape = new.alone(total.x), None
    if isinstance(product, Rows) and product.function is reshaped:
        x, shape = product.arguments
        product = new.alone(x)
    if not isinstance(product, Rows) or product.function not in _PRODUCTS:
        return None
    if len(factors := product.held(Value)) != 2:
        return None
    step = SumOfProducts(tuple(factors), total)
    return step if shape is None else Rows(reshaped, (new.add(step), shape))
