"""The steps of message passing, one tensor operation each. Only `sharing` runs them."""

from dataclasses import dataclass
from enum import Flag
from typing import Literal

from torch import Tensor

from graphcert.models._torch.batches import Graphs
from graphcert.models._torch.steps import Op, Value

End = Literal["source", "target"]
Reduction = Literal["sum", "mean", "max", "min"]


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
