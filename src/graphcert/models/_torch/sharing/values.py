"""Computes a plan's values: those that samples share, and from them each sample's own."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graphcert._compiled import kernel
from graphcert._noise.tiles import LANES
from graphcert._types import Array
from graphcert.models._torch.batches import NO_GRAPHS
from graphcert.models._torch.reductions import Listed, reduced, sum_of_products, taken
from graphcert.models._torch.sharing.plan import PlannedStep, RowSpace, SharingPlan
from graphcert.models._torch.sharing.spaces import Spaces
from graphcert.models._torch.steps import (
    Convolve,
    Domain,
    Field,
    Filled,
    FromGraph,
    Gather,
    Readout,
    Scatter,
    SumOfProducts,
    Value,
    WithLoops,
)

# The widest value that is not shared, for the samples that are scored at once.
_UNSHARED_BYTES = 1 << 22


class Table(NamedTuple):
    """The shared values that samples read. `rows[hops]` has the row of each state in those of so
    many hops. Several threads may read one."""

    plan: SharingPlan
    values: dict[Value, Tensor]
    rows: dict[int, Array]

    @classmethod
    def of(cls, plan: SharingPlan, spaces: Spaces) -> "Table":
        values, by_state = _Shared(plan, spaces).values, spaces.neighbourhoods.by_state
        levels = {plan.spaces[value.step].hops for value in values}
        return cls(plan, values, {h: by_state(spaces.ancestors(plan.depth, h)) for h in levels})

    def scores(self, states: Array, count: int, row_bytes: int) -> Iterator[Tensor]:
        """From the state of each node of so many samples, by tile, node and lane."""
        # The first samples show how wide the rows for each node really are.
        each = states.shape[1] if RowSpace("each node") in self.plan.spaces else 1
        first, sample_bytes = 0, row_bytes * each
        while first < count:
            end = min(count, first + max(1, _UNSHARED_BYTES // sample_bytes))
            unshared = _Unshared(self, states, range(first, end))
            yield unshared.scores()
            first, sample_bytes = end, max(row_bytes, unshared.most_bytes // (end - first))


def _run(
    planned_steps: list[PlannedStep],
    values: dict[Value, Tensor],
    compute: Callable[[PlannedStep], Tensor],
) -> None:
    for planned in planned_steps:
        values[planned.result] = compute(planned)
        for value in planned.spent:
            values.pop(value, None)


class _Shared:
    """The values that samples share."""

    def __init__(self, plan: SharingPlan, spaces: Spaces) -> None:
        self.plan, self.spaces, on_nodes = plan, spaces, spaces.sorts.on_nodes
        self.values = {Value(0): on_nodes["x"]} if "x" in on_nodes else {}
        self._gathers: dict[Value, Gather] = {}
        _run(plan.shared, self.values, self._compute)

    def _compute(self, planned: PlannedStep) -> Tensor:
        spaces, step, space = self.spaces, planned.step, planned.space
        match step:
            case Field(domain=Domain.NODES):
                return spaces.sorts.on_nodes[step.name]
            case Field():
                assert spaces.sorts.on_arcs is not None
                return taken(spaces.sorts.on_arcs, spaces.keys(space)[0])
            case Filled():
                return step.row.expand(spaces.size(space), *step.row.shape)
            case Gather():  # Its readers take the rows that they need.
                self._gathers[planned.result] = step
                return self.values[step.x]
            case Scatter():
                on_arcs = self.plan.spaces[step.x.step]
                rows, starts = spaces.segments(on_arcs, step.end, step.domain)
                x, own = self._listed(step.x, on_arcs)
                return reduced(x, np.take(own, rows), starts, step.how)
            case SumOfProducts(total=Scatter() as total):
                on_arcs = self.plan.products(step)
                factors = [self._listed(value, on_arcs) for value in step.factors]
                return sum_of_products(factors, *spaces.segments(on_arcs, total.end, total.domain))
            case Convolve():
                graphs = spaces.as_graph(space.hops, self.plan.spaces[step.x.step].hops)
                return step.run(graphs, self.values[step.x])
        inputs = [self._read(value, space) for value in planned.inputs]
        if isinstance(step, WithLoops):
            added = spaces.sorts.domain[spaces.keys(space)[0]] == Domain.ADDED.value
            chosen = torch.from_numpy(added).reshape(len(added), *[1] * (inputs[0].ndim - 1))
            return torch.where(chosen, inputs[1], inputs[0])
        return step.run(NO_GRAPHS, *inputs)

    def _read(self, value: Value, space: RowSpace) -> Tensor:
        if self.plan.spaces[value.step] == space and value not in self._gathers:
            return self.values[value]
        return taken(*self._listed(value, space))

    def _listed(self, value: Value, space: RowSpace) -> Listed:
        """The row of a value that each of a space's determines."""
        x, spaces = self.values[value], self.plan.spaces
        if (gather := self._gathers.get(value)) is None:
            return Listed(x, self.spaces.coarser(space, spaces[value.step]))
        return Listed(x, self.spaces.ends(space, gather.end, spaces[gather.x.step].hops))


class _Unshared:
    """The values that each of a few samples has for itself, from pooling on."""

    def __init__(self, table: Table, states: Array, samples: range) -> None:
        self._table, self._states, self._samples = table, states, samples
        self._values: dict[Value, Tensor] = {}
        self._rows: dict[int, Array] = {}
        self._starts = np.arange(0, 1 + len(samples) * states.shape[1], states.shape[1])
        self.most_bytes = 0

    def scores(self) -> Tensor:
        unshared = self._table.plan.unshared
        _run(unshared, self._values, lambda planned: self._measured(self._compute(planned)))
        return self._values[unshared[-1].result]

    def _compute(self, planned: PlannedStep) -> Tensor:
        match step := planned.step:
            case Readout():
                return reduced(*self._listed(step.x), self._starts, step.how)
            case Filled():
                return step.row.expand(len(self._samples), *step.row.shape)
            case FromGraph():
                return self._values[step.x].repeat_interleave(self._states.shape[1], dim=0)
            case SumOfProducts():
                factors = [*map(self._listed, step.factors)]
                return sum_of_products(factors, self._each(), self._starts, self._measured)
        return step.run(NO_GRAPHS, *map(self._read, planned.inputs))

    def _each(self) -> Array:
        return np.arange(self._starts[-1], dtype=np.int32)

    def _measured(self, x: Tensor) -> Tensor:
        self.most_bytes = max(self.most_bytes, x.nbytes)
        return x

    def _read(self, value: Value) -> Tensor:
        if value in self._values:
            return self._values[value]
        return self._measured(taken(*self._listed(value)))

    def _listed(self, value: Value) -> Listed:
        """The row that each node has."""
        table, samples = self._table, self._samples
        if value in self._values:
            return Listed(self._values[value], self._each())
        if (hops := table.plan.spaces[value.step].hops) not in self._rows:
            self._rows[hops] = _look_up(self._states, samples.start, len(samples), table.rows[hops])
        return Listed(table.values[value], self._rows[hops])


@kernel
def _look_up(states: Array, first: int, count: int, rows: Array) -> Array:
    found = np.empty((count, states.shape[1]), np.int32)
    for i in range(count):
        tile, lane = np.uint64((first + i) // LANES), np.uint64((first + i) % LANES)
        for node in range(states.shape[1]):
            found[i, node] = rows[states[tile, node, lane]]
    return found.reshape(-1)
