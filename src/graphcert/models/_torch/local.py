"""A program whose result is on nodes, run on just the rows that its targets need."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from graphcert._graphs.nodes import Nodes
from graphcert._noise.samples import Samples
from graphcert._types import Array
from graphcert.models._nodes.local import Local
from graphcert.models._nodes.receptive_field import IN, OUT, NeededRows
from graphcert.models._torch.batches import NO_GRAPHS
from graphcert.models._torch.inputs import Inputs
from graphcert.models._torch.program import Program
from graphcert.models._torch.reductions import reduced
from graphcert.models._torch.runtime import CPU
from graphcert.models._torch.sharing.plan import RowSpace, SharingPlan
from graphcert.models._torch.steps import (
    Convolve,
    Domain,
    Field,
    Filled,
    Gather,
    Op,
    Rows,
    Scatter,
    Value,
    WithLoops,
    with_each,
)
from graphcert.models._torch.trace import Unsupported

_FIXED = RowSpace("nodes")


class LocalProgram(Local):
    """Raises `Unsupported` if a node reads more than its neighbourhood."""

    def __init__(self, program: Program, inputs: Inputs) -> None:
        super().__init__()
        self.inputs, self.steps = inputs, _with_products_apart(program.to(CPU).steps)
        self.plan = plan = SharingPlan(self.steps)
        if plan.unshared:
            raise Unsupported("its nodes read a value of the whole graph")
        self.depth, self.both_ways = plan.spaces[-1].hops, plan.both_ways
        read = {value for task in plan.shared if task.space != _FIXED for value in task.inputs}
        read.add(Value(len(self.steps)))
        self.fixed = sorted(value for value in read if plan.spaces[value.step] == _FIXED)
        # The widest row at each level, on nodes and on arcs. The first run settles them.
        self.row_bytes: dict[tuple[int, bool], int] = {}

    def first_rows(self, nodes: Nodes) -> list[Array]:
        data = self.inputs.node_data(nodes)
        given = {key: self.inputs.tensor(data[key]) for key in self.plan.reads_of_nodes}
        values = {Value(0): given["x"]} if "x" in given else {}
        with torch.inference_mode():
            for result, step, space, inputs, _ in self.plan.shared:
                if space != _FIXED:
                    continue
                if isinstance(step, Field):
                    values[result] = given[step.name]
                elif isinstance(step, Filled):
                    values[result] = step.row.expand(len(nodes), *step.row.shape)
                else:
                    values[result] = step.run(NO_GRAPHS, *(values[each] for each in inputs))
            return [values[value].contiguous().numpy() for value in self.fixed]

    def last_rows(self, needed: NeededRows, first: Sequence[Array], tile: Samples) -> Array:
        with torch.inference_mode():
            return _OnNodes(self, needed, first, tile).result().numpy()

    def widest(self, needed: NeededRows) -> int:
        return max(
            (
                size * (needed.count_arcs(level) if on_arcs else needed.sizes[level])
                for (level, on_arcs), size in self.row_bytes.items()
            ),
            default=0,
        )

    def measured(self, x: Tensor, level: int, on_arcs: bool) -> Tensor:
        size = math.prod(x.shape[1:]) * x.itemsize
        self.row_bytes[level, on_arcs] = max(size, self.row_bytes.get((level, on_arcs), 0))
        return x


def _with_products_apart(steps: Sequence[Op]) -> list[Op]:
    """A convolution's products become steps of their own. They come first where that narrows the
    rows, or where no edge affects those, so that they are taken once."""
    spaces, program, new = SharingPlan(steps).spaces, Program(), {Value(0): Value(0)}
    for at, old in enumerate(steps, 1):
        step = with_each(old, Value, new.__getitem__)
        if not isinstance(step, Convolve) or step.weight is None:
            new[Value(at)] = program.add(step)
            continue
        narrows = step.weight.shape[0] <= step.weight.shape[1]
        if narrows or spaces[old.held(Value)[0].step] == _FIXED:
            x = program.add(Rows(functional.linear, (step.x, step.weight)))
            x = program.add(Convolve(x, step.how, bias=step.bias, own=step.own))
        else:
            x = program.add(Convolve(step.x, step.how, own=step.own))
            x = program.add(Rows(functional.linear, (x, step.weight, step.bias)))
        if step.root is not None:
            root = program.add(Rows(functional.linear, (step.x, step.root)))
            x = program.add(Rows(torch.add, (x, root)))
        new[Value(at)] = x
    return program.steps


class _OnNodes:
    def __init__(
        self, program: LocalProgram, needed: NeededRows, first: Sequence[Array], tile: Samples
    ) -> None:
        self.program, self.needed, self.tile = program, needed, tile
        self._values = dict(zip(program.fixed, map(torch.from_numpy, first), strict=True))
        self._arcs: dict[tuple[int, str, Domain], _OnArcs] = {}

    def result(self) -> Tensor:
        program = self.program
        for result, step, space, *_ in program.plan.shared:
            if space.rows == "nodes" and space.hops:
                found = self._compute(step, space.hops)
                self._values[result] = program.measured(found, space.hops, False)
        return self._values[Value(len(program.steps))]

    def _compute(self, step: Op, level: int) -> Tensor:
        if isinstance(step, Convolve):
            x, bias = self._values[step.x].numpy(), None if step.bias is None else step.bias.numpy()
            spread, _ = self.needed.spread(x, self._level(step.x), step.how, step.own, bias)
            return torch.from_numpy(spread)
        if isinstance(step, Scatter):
            if (key := (level, step.end, step.domain)) not in self._arcs:
                self._arcs[key] = _OnArcs(self, *key)
            rows, starts = self._arcs[key].value(step.x), self._arcs[key].arcs.starts
            return reduced(rows, np.arange(len(rows), dtype=np.int32), starts, step.how)
        inputs = [
            self._values[value]
            if self._level(value) == level
            else self.taken(value, *self.needed.owners(level))
            for value in step.held(Value)
        ]
        return step.run(NO_GRAPHS, *inputs)

    def taken(self, value: Value, slots: Array, lanes: Array) -> Tensor:
        rows = self.needed.rows(self._level(value), slots, lanes)
        return self._values[value].index_select(0, torch.from_numpy(rows))

    def _level(self, value: Value) -> int:
        return self.program.plan.spaces[value.step].hops


class _OnArcs:
    """Values on the arcs that have one level's rows at that `end`, computed as they are read."""

    def __init__(self, on_nodes: _OnNodes, level: int, end: str, domain: Domain) -> None:
        self._on_nodes, self._level = on_nodes, level
        self.arcs = arcs = on_nodes.needed.arcs(
            level,
            IN if end == "target" else OUT,
            edges=Domain.EDGES in domain,
            loops=Domain.LOOPS in domain,
            added=Domain.ADDED in domain,
        )
        self._ends = {"source": arcs.other, "target": arcs.other, end: arcs.own}
        self._values: dict[Value, Tensor] = {}

    def value(self, value: Value) -> Tensor:
        if value not in self._values:
            program = self._on_nodes.program
            found = self._compute(program.steps[value.step - 1])
            self._values[value] = program.measured(found, self._level, True)
        return self._values[value]

    def _compute(self, step: Op) -> Tensor:
        match step:
            case Gather():
                return self._on_nodes.taken(step.x, self._ends[step.end], self.arcs.lane)
            case Filled():
                return step.row.expand(len(self.arcs.own), *step.row.shape)
            case Field():
                return self._features()
        inputs = [self.value(each) for each in step.held(Value)]
        if isinstance(step, WithLoops):
            added = torch.from_numpy(self.arcs.entry < 0)
            return torch.where(added.reshape(-1, *[1] * (inputs[0].ndim - 1)), inputs[1], inputs[0])
        return step.run(NO_GRAPHS, *inputs)

    def _features(self) -> Tensor:
        """An added loop gets those of another arc, which no result reads."""
        real, on_nodes = self.arcs.entry >= 0, self._on_nodes
        slots = np.array([self._ends["source"][real], self._ends["target"][real]])
        index, entries = on_nodes.needed.field.nodes[slots], self.arcs.entry[real]
        found = on_nodes.program.inputs.edge_data(on_nodes.tile, index, entries)[1]
        assert found is not None
        if not len(found):
            return found.new_zeros(len(real), *found.shape[1:])
        return found[torch.from_numpy((real.cumsum() - 1).clip(0))]
