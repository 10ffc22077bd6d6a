"""Runs a plan: the shared steps once for many samples, and the others on a few at a time.

Where that does not pay, every row is computed, by the dense kernels or by the module itself. The
choice counts rows and times nothing, so a block takes the same path on any worker.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
import torch
from scipy.special import entr
from torch import Tensor

from graphcert._noise.samples import Samples, chunks
from graphcert._noise.tiles import LANES
from graphcert._types import Array
from graphcert.models._torch.batches import NO_GRAPHS
from graphcert.models._torch.program import Program, Runner, load
from graphcert.models._torch.runtime import CPU
from graphcert.models._torch.sharing.inputs import Distinct, Given
from graphcert.models._torch.sharing.neighbourhoods import Neighbourhoods
from graphcert.models._torch.sharing.plan import PlannedStep, RowSpace, SharingPlan
from graphcert.models._torch.sharing.reductions import reduced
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
    Value,
    WithLoops,
)
from graphcert.models._torch.trace import Unsupported

# About the size of the widest value. Past it, the samples that are left get tables of their own.
TABLE_BYTES = 1 << 24
# A tile is keyed whole, and is cut first if without any sharing it would take more than this.
_TILE_BYTES = 1 << 26
_UNSHARED_BYTES = 1 << 21
# What a row costs in keys and maps, however narrow it is.
_KEY_BYTES = 64


class SharedRunner:
    """It keeps nothing between calls, so no score depends on which worker got which block."""

    def __init__(self, program: Program, row_bytes: int) -> None:
        self.plan, self._row_bytes = SharingPlan(program.to(CPU).steps), max(_KEY_BYTES, row_bytes)

    def scores(self, given: Given, samples: Samples) -> Array:
        with torch.inference_mode():
            found = [s for part in self._parts(samples) for s in self._scores(given, part)]
            return torch.cat(found).numpy()

    def distinct_share(self, given: Given, samples: Samples) -> float:
        """What share of all rows, over the numbers of hops, the first samples would need."""
        part, depth = next(self._parts(samples)), self.plan.depth
        found = self._neighbourhoods(part, Distinct(given, part), 0)
        distinct = sum(found.size(hops) for hops in range(1, depth + 1))
        return distinct / max(1, depth * found.count * part.num_nodes)

    def _parts(self, samples: Samples) -> Iterator[Samples]:
        fitting = _TILE_BYTES // (self._row_bytes * load(samples))
        return chunks(samples, len(samples) if fitting >= LANES else max(1, fitting))

    def _neighbourhoods(self, samples: Samples, sorts: Distinct, tile: int) -> Neighbourhoods:
        limit = TABLE_BYTES // self._row_bytes
        return Neighbourhoods(samples, sorts, tile, self.plan.depth, self.plan.both_ways, limit)

    def _scores(self, given: Given, samples: Samples) -> Iterator[Tensor]:
        plan, tile, sorts = self.plan, 0, Distinct(given, samples)
        each = samples.num_nodes if RowSpace("each node") in plan.spaces else 1
        at_once = max(1, _UNSHARED_BYTES // (self._row_bytes * each))
        while tile * LANES < len(samples):
            found = self._neighbourhoods(samples, sorts, tile)
            shared = _Shared(plan, Spaces(sorts, found, plan.adds_loops))
            for first in range(0, found.count, at_once):
                yield _Unshared(shared, range(first, min(found.count, first + at_once))).scores()
            tile = found.end


def _taken(x: Tensor, rows: Array) -> Tensor:
    return x.index_select(0, torch.from_numpy(rows))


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
        _run(plan.shared, self.values, self._compute)

    def _compute(self, planned: PlannedStep) -> Tensor:
        spaces, step, space = self.spaces, planned.step, planned.space
        match step:
            case Field(domain=Domain.NODES):
                return spaces.sorts.on_nodes[step.name]
            case Field():
                assert spaces.sorts.on_arcs is not None
                return _taken(spaces.sorts.on_arcs, spaces.keys(space)[0])
            case Filled():
                return step.row.expand(spaces.size(space), *step.row.shape)
            case Gather():
                return _taken(self.values[step.x], spaces.keys(space)[1 + (step.end == "target")])
            case Scatter():
                segments = spaces.segments(self.plan.spaces[step.x.step], step.end, step.domain)
                return reduced(self.values[step.x], *segments, step.how)
        inputs = [self._read(value, space) for value in planned.inputs]
        if isinstance(step, WithLoops):
            added = spaces.sorts.domain[spaces.keys(space)[0]] == Domain.ADDED.value
            chosen = torch.from_numpy(added).reshape(len(added), *[1] * (inputs[0].ndim - 1))
            return torch.where(chosen, inputs[1], inputs[0])
        graphs = spaces.as_graph(space.hops) if isinstance(step, Convolve) else NO_GRAPHS
        return step.run(graphs, *inputs)

    def _read(self, value: Value, space: RowSpace) -> Tensor:
        x, own = self.values[value], self.plan.spaces[value.step]
        return x if own == space else _taken(x, self.spaces.coarser(space, own))


class _Unshared:
    """The values that each of a few samples has for itself, from pooling on."""

    def __init__(self, shared: _Shared, samples: range) -> None:
        self._shared, self._samples = shared, samples
        self._n = shared.spaces.neighbourhoods.nodes
        self._values: dict[Value, Tensor] = {}

    def scores(self) -> Tensor:
        plan = self._shared.plan
        _run(plan.unshared, self._values, self._compute)
        return self._values[plan.unshared[-1].result]

    def _compute(self, planned: PlannedStep) -> Tensor:
        step, count, n = planned.step, len(self._samples), self._n
        match step:
            case Filled():
                return step.row.expand(count, *step.row.shape)
            case FromGraph():
                return self._values[step.x].repeat_interleave(n, dim=0)
            case Readout():
                own = step.x in self._values
                x = self._values[step.x] if own else self._shared.values[step.x]
                rows = np.arange(count * n, dtype=np.int32) if own else self._rows(step.x)
                return reduced(x, rows, n * np.arange(count + 1), step.how)
        return step.run(NO_GRAPHS, *map(self._read, planned.inputs))

    def _read(self, value: Value) -> Tensor:
        if value in self._values:
            return self._values[value]
        return _taken(self._shared.values[value], self._rows(value))

    def _rows(self, value: Value) -> Array:
        """The row of a shared value that each node has."""
        plan, spaces = self._shared.plan, self._shared.spaces
        rows = spaces.ancestors(plan.depth, plan.spaces[value.step].hops)
        return spaces.neighbourhoods.of_nodes(self._samples, rows)


# With fewer nodes in a call, the tables cost more than they save.
_LEAST_NODES = 1 << 12
# The pilot is this part of a block, within these bounds.
_PILOT_PART, _LEAST_PILOT, _MOST_PILOT = 32, 16, 128
# Measured: sharing wins while fewer rows than this are distinct, if the weights are many. With
# `_KEYS_AS_WEIGHTS` of them, the keys cost as much as the arithmetic, and the share is half.
_MOST_DISTINCT, _KEYS_AS_WEIGHTS = 0.6, 3_500
# With more bits of noise for each node, too little repeats to be worth a pilot.
_MOST_BITS = 3


def fastest_runner(program: Program, device: torch.device, row_bytes: int = 0) -> Runner:
    with suppress(Unsupported):
        if device == CPU:
            return EitherRunner(program, row_bytes)
    return Runner(program, device)


class EitherRunner(Runner):
    def __init__(self, program: Program, row_bytes: int) -> None:
        super().__init__(program)
        self.shared = SharedRunner(program, row_bytes or 4 * self._width)
        weights = sum(
            w.numel() for planned in self.shared.plan.shared for w in planned.step.held(Tensor)
        )
        self._most_distinct = _MOST_DISTINCT * weights / (weights + _KEYS_AS_WEIGHTS)

    def scores(self, x: Array, samples: Samples) -> Array:
        if not self._may_share(x, samples):
            return super().scores(x, samples)
        given = Given({"x": torch.tensor(x, dtype=torch.float32)})
        pilot = min(_MOST_PILOT, max(_LEAST_PILOT, len(samples) // _PILOT_PART))
        if self.shared.distinct_share(given, next(chunks(samples, pilot))) <= self._most_distinct:
            return self.shared.scores(given, samples)
        parts = chunks(samples, super().most_per_call(x, samples))
        return np.concatenate([Runner.scores(self, x, part) for part in parts])

    def most_per_call(self, x: Array, samples: Samples) -> int:
        return len(samples) if self._may_share(x, samples) else super().most_per_call(x, samples)

    def _may_share(self, x: Array, samples: Samples) -> bool:
        many = len(samples) > _LEAST_PILOT and len(samples) * samples.num_nodes >= _LEAST_NODES
        if not many or (self._fuse and self.program.fuses_wholly(x)):
            return False
        return not is_dense(samples)


def beats_the_module(runner: SharedRunner, given: Given, samples: Samples) -> bool:
    """Beside the module's `forward`, even the largest pilot costs next to nothing."""
    return runner.distinct_share(given, next(chunks(samples, _MOST_PILOT))) <= _MOST_DISTINCT


def is_dense(samples: Samples) -> bool:
    """Judged by the entropy of a sample, as the first tile shows it."""
    tiles = samples._tiles
    words = tiles.lanes[tiles.starts[0] : tiles.starts[1]]
    present = np.bitwise_count(words) / min(LANES, len(samples))
    bits = (entr(present) + entr(1 - present)).sum() / np.log(2)
    return bool(bits > _MOST_BITS * samples.num_nodes)
