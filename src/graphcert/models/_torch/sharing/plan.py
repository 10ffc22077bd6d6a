"""What each value of a program depends on, and so which rows it needs."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from graphcert.models._torch.steps import (
    Convolve,
    Domain,
    Field,
    Filled,
    FromGraph,
    Gather,
    Op,
    Readout,
    Scatter,
    SumOfProducts,
    Value,
    WithLoops,
)
from graphcert.models._torch.trace import Unsupported


class RowSpace(NamedTuple):
    """The keys of a value's rows.

    - "nodes": a neighbourhood of `hops` hops.
    - "arcs": an arc, its target's neighbourhood of `hops` hops, and its source's of `source_hops`.
    - "each node" of each sample, or "each graph": nothing is shared.
    """

    rows: Literal["nodes", "arcs", "each node", "each graph"]
    hops: int = 0
    source_hops: int = 0

    @property
    def is_shared(self) -> bool:
        return self.rows in ("nodes", "arcs")

    def hops_at(self, end: str) -> int:
        """The hops of a node's neighbourhood that decide the rows of all arcs with that end."""
        if end == "target":
            return max(self.hops, self.source_hops + 1)
        return max(self.source_hops, self.hops + 1)


class PlannedStep(NamedTuple):
    result: Value
    step: Op
    space: RowSpace
    inputs: list[Value]
    # The inputs that no later step reads.
    spent: set[Value]


class SharingPlan:
    """Raises `Unsupported` if a step cannot be shared."""

    def __init__(self, steps: Sequence[Op]) -> None:
        self.spaces = [RowSpace("nodes")]
        for step in steps:
            self.spaces.append(self._space(step))
        totals = [step.total if isinstance(step, SumOfProducts) else step for step in steps]
        products = [self.products(step) for step in steps if isinstance(step, SumOfProducts)]
        self.shared_spaces = {space for space in (*self.spaces, *products) if space.is_shared}
        on_arcs = [space.hops_at("target") for space in self.shared_spaces if space.rows == "arcs"]
        self.depth = max(on_arcs + [space.hops for space in self.spaces])
        scatters = [step for step in totals if isinstance(step, Scatter)]
        self.both_ways = any(step.end == "source" for step in scatters)
        self.adds_loops = any(Domain.ADDED in step.domain for step in scatters)
        fields = [step for step in steps if isinstance(step, Field)]
        self.reads_edge_features = any(field.domain.is_arcs for field in fields)
        self.reads_of_nodes = [field.name for field in fields if not field.domain.is_arcs]
        if any(Value(0) in step.held(Value) for step in steps):
            self.reads_of_nodes.append("x")
        self.shared: list[PlannedStep] = []
        self.unshared: list[PlannedStep] = []
        read_later: set[Value] = set()
        # Backwards, and the unshared steps run last.
        for planned_steps in (self.unshared, self.shared):
            for at in range(len(steps), 0, -1):
                if self.spaces[at].is_shared == (planned_steps is self.shared):
                    inputs = steps[at - 1].held(Value)
                    spent = set(inputs) - read_later
                    planned_steps.insert(
                        0, PlannedStep(Value(at), steps[at - 1], self.spaces[at], inputs, spent)
                    )
                    read_later |= spent

    def products(self, step: SumOfProducts) -> RowSpace:
        return _finest([self.spaces[value.step] for value in step.factors])

    def _space(self, step: Op) -> RowSpace:
        given = [self.spaces[value.step] for value in step.held(Value)]
        if isinstance(step, Gather | Convolve) and not given[0].is_shared:
            raise Unsupported("a value of the whole graph flows back along its edges")
        match step:
            case Field(domain=domain) | Filled(domain=domain):
                on_nodes = domain == Domain.NODES
                return RowSpace("arcs" if domain.is_arcs else "nodes" if on_nodes else "each graph")
            case Gather(end="target"):
                return RowSpace("arcs", given[0].hops)
            case Gather():
                return RowSpace("arcs", 0, given[0].hops)
            case SumOfProducts(total=Scatter(end=end)):
                return RowSpace("nodes", self.products(step).hops_at(end))
            case Scatter():
                return RowSpace("nodes", given[0].hops_at(step.end))
            case Convolve():  # GCN's weights need the neighbours' degrees, which are one hop on.
                return RowSpace("nodes", 1 + max(given[0].hops, step.how == "gcn"))
            case Readout() | SumOfProducts():
                return RowSpace("each graph")
            case FromGraph():
                return RowSpace("each node")
        if step.reach != "row" and not isinstance(step, WithLoops):
            raise Unsupported(f"{type(step).__name__} cannot be shared between samples")
        return _finest(given)


def _finest(given: Sequence[RowSpace]) -> RowSpace:
    alone = [space for space in given if not space.is_shared]
    hops = (max(space.hops for space in given), max(space.source_hops for space in given))
    return alone[0] if alone else RowSpace(given[0].rows, *hops)
