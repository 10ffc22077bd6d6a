"""`Op`, one step of a `Program`, and its kinds.

The built-in networks are made of `Rows`, `Convolve` and `Readout`. Each `ArcStep` is one tensor
operation of message passing, which only `sharing` runs.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Flag
from typing import Any, Literal, NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.nn import functional

from graphcert.models._torch.batches import Aggregation, Graphs, Pooling
from graphcert.models._torch.reductions import Reduction

Item = TypeVar("Item")
Reach = Literal["row", "neighbours", "graph", "arcs"]


class Value(NamedTuple):
    """The result of a step, counted from 1. Value 0 is the node features."""

    step: int


class Op(ABC):
    """A step on values with a row per node or per graph. It must not mix graphs, keep state or
    draw at random. A subclass is a dataclass, whose fields hold its inputs and weights."""

    @property
    @abstractmethod
    def reach(self) -> Reach:
        """Which rows of the inputs decide a row of the result: that same "row", so that no edge
        matters; those of a node and its in-"neighbours"; or, for a "graph", all of its nodes'.
        An `ArcStep` says "arcs"."""

    @abstractmethod
    def run(self, graphs: Graphs, /, *inputs: Tensor) -> Tensor:
        """The result for all the graphs. The inputs stay as they are."""

    def run_on_fixed(self, graphs: Graphs, /, *inputs: Tensor) -> Tensor:
        """The same from inputs that no edge affects, whose rows are given for one sample alone."""
        return self.run(graphs, *map(graphs.for_each, inputs))

    def held(self, kind: type[Item]) -> list[Item]:
        """Its fields of that kind, also inside tuples. `run` gets the `Value`s in this order."""
        fields = (field if type(field) is tuple else [field] for field in vars(self).values())
        return [item for field in fields for item in field if isinstance(item, kind)]


def with_each(step: Op, kind: type[Item], new: Callable[[Item], Item]) -> Op:
    """The same step, with another in place of each of its `held` items of that kind."""

    def changed(item: Any) -> Any:
        if type(item) is tuple:
            return tuple(map(changed, item))
        return new(item) if isinstance(item, kind) else item

    fields = {key: changed(item) for key, item in vars(step).items()}
    return replace(step, **fields)  # type: ignore[type-var]


@dataclass(frozen=True)
class Rows(Op):
    """`function(*arguments)`, which treats each row by itself."""

    function: Callable[..., Tensor]
    arguments: tuple[Any, ...]
    reach = "row"

    def run(self, graphs: Graphs, /, *inputs: Tensor) -> Tensor:
        given = iter(inputs)
        return self.function(*[next(given) if isinstance(a, Value) else a for a in self.arguments])


@dataclass(frozen=True)
class Convolve(Op):
    """(aggregate(x) + own * x) @ weight.T + x @ root.T + bias, without the parts that are None."""

    x: Value
    how: Aggregation
    weight: Tensor | None = None
    bias: Tensor | None = None
    root: Tensor | None = None
    own: float = 0.0
    # Whether the traced layer multiplies before it aggregates, which rounds otherwise.
    weight_first: bool = False
    reach = "neighbours"

    def run(self, graphs: Graphs, /, *inputs: Tensor) -> Tensor:
        return self._convolve(graphs, inputs[0], lambda rows: rows)

    def run_on_fixed(self, graphs: Graphs, /, *inputs: Tensor) -> Tensor:
        return self._convolve(graphs, inputs[0], graphs.for_each)

    def _convolve(self, graphs: Graphs, x: Tensor, for_each: Callable[[Tensor], Tensor]) -> Tensor:
        if self.weight is None:
            return graphs.aggregate(for_each(x), self.how, self.own)
        # Aggregation commutes with the product, so it takes the narrower side.
        if len(self.weight) > x.shape[1]:
            gathered = graphs.aggregate(for_each(x), self.how, self.own)
            out = functional.linear(gathered, self.weight, self.bias)
        else:
            out = graphs.aggregate(for_each(functional.linear(x, self.weight)), self.how, self.own)
            out = out if self.bias is None else out.add_(self.bias)
        if self.root is None:
            return out
        return out.add_(graphs.own_rows(for_each(functional.linear(x, self.root))))


@dataclass(frozen=True)
class Readout(Op):
    x: Value
    how: Pooling
    reach = "graph"

    def run(self, graphs: Graphs, /, *inputs: Tensor) -> Tensor:
        return graphs.pool(inputs[0], self.how)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Keeps the fused kernel's layout, samples last, which PyTorch's own is slow on."""
    if x.is_contiguous() or bias is None or x.ndim != 2:
        return functional.linear(x, weight, bias)
    return torch.addmm(bias[:, None], weight, x.T).T


def concatenate(*parts: Tensor) -> Tensor:
    return torch.cat(parts, dim=1)


def with_keywords(function: Callable[..., Any], names: tuple[str, ...], *arguments: Any) -> Any:
    """The last arguments go by those names."""
    first = len(arguments) - len(names)
    return function(*arguments[:first], **dict(zip(names, arguments[first:], strict=True)))


def reshaped(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Each row in that shape."""
    return x.reshape(len(x), *shape)


def accumulated(start: Tensor, total: Tensor) -> Tensor:
    """For a sum that began at `start`, and so rounded that with every term."""
    return start + total


# PyG's softmax adds this to what it divides by.
LEAST_TOTAL = 1e-16

End = Literal["source", "target"]


class Domain(Flag):
    """What a tensor has a row for. Arcs come in the order of `edge_index`, and added loops last."""

    # Arcs between two nodes, the samples' own self loops, and a loop added at every node.
    EDGES = 1
    LOOPS = 2
    ADDED = 4
    NODES = 8
    GRAPHS = 16

    @property
    def is_arcs(self) -> bool:
        return self not in (Domain.NODES, Domain.GRAPHS)


class ArcStep(Op):
    """A value on arcs has a row for every kind of arc. Those outside its domain are never read."""

    reach = "arcs"

    def run(self, graphs: Graphs, /, *inputs: Tensor) -> Tensor:
        raise TypeError(f"{type(self).__name__} has no dense kernel.")


@dataclass(frozen=True)
class Field(ArcStep):
    """An attribute of the nodes, or the edge features."""

    name: str
    domain: Domain


@dataclass(frozen=True)
class Filled(ArcStep):
    row: Tensor
    domain: Domain


@dataclass(frozen=True)
class Gather(ArcStep):
    """For each arc, the row of one of its ends."""

    x: Value
    end: End


@dataclass(frozen=True)
class Scatter(ArcStep):
    """For each node, the rows of the arcs in `domain` that have it at that end; 0 for none."""

    x: Value
    end: End
    domain: Domain
    how: Reduction


@dataclass(frozen=True)
class WithLoops(ArcStep):
    """The rows of `x`, and those of `loops` for added loops."""

    x: Value
    loops: Value


@dataclass(frozen=True)
class FromGraph(ArcStep):
    """For each node, the row of its graph."""

    x: Value


@dataclass(frozen=True)
class SumOfProducts(ArcStep):
    """The sum `total` over the product of two values, which need not be written."""

    factors: tuple[Value, ...]
    total: Scatter | Readout
