"""A user's module as a program: traced, checked against the module, and run in its place."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from torch import Tensor

from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import Nodes
from graphcert._noise.samples import Samples, chunks, unperturbed
from graphcert._types import Array
from graphcert.models._circuits.circuit import Circuit
from graphcert.models._model import SPOT_CHECKS
from graphcert.models._torch import inspection
from graphcert.models._torch.as_circuit import as_circuit
from graphcert.models._torch.local import LocalProgram
from graphcert.models._torch.ordinary import Forward, repeated
from graphcert.models._torch.program import Program, Runner, load
from graphcert.models._torch.runtime import CPU, computes_in_float32
from graphcert.models._torch.sharing.inputs import Given
from graphcert.models._torch.sharing.runner import (
    EitherRunner,
    SharedRunner,
    fastest_runner,
    is_dense,
)
from graphcert.models._torch.trace import Unsupported
from graphcert.models._torch.tracer import traced

# The fast path adds in another order. Past this share of the largest score, that is no excuse.
_ROUNDING = 1e-4
# With fewer nodes and arcs in a call, the module itself is quicker than making tables.
_LEAST_LOAD = 1 << 12
# What PyTorch raises on values that an operation cannot take, as for a missing embedding.
_BAD_VALUES = (IndexError, RuntimeError)


class StandIn(ABC):
    """Raises `Unsupported` unless the program can stand in for the module."""

    def __init__(self, forward: Forward, probes: Sequence[Samples]) -> None:
        if not probes:
            raise Unsupported("no sample to check it on")
        self._forward, inputs, first = forward, forward.inputs, max(probes, key=load)
        snapshot = inspection.Snapshot(forward.module)
        with inspection.exclusive:
            program, row_bytes = traced(forward.module, inputs, _with_arcs(first))
        self._kind, reads = self._kind_of(first), self._take(program, row_bytes, first)
        self._steps, self._circuits = program.to(CPU).steps, list[Circuit | None]()
        # That the trace read none shows nothing if it was offered none.
        self.ignores_edge_features = first._features is not None and not reads
        for probe in filter(self._covers, probes):
            self._check(probe)
        # A program can be neither random nor stateful, so it must not stand in for what is.
        if snapshot.module_changed() or snapshot.drew_numbers():
            raise Unsupported("it keeps state or draws random numbers")

    @abstractmethod
    def _take(self, program: Program, row_bytes: int, probe: Samples) -> bool:
        """Get ready to run the program. Returns whether that reads edge features."""

    @abstractmethod
    def by_each_runner(self, samples: Samples) -> Iterator[Array]:
        """The scores by each runner that a call could choose."""

    def circuit(self, graph: Graph) -> Circuit | None:
        """One serves all the graphs that the trace covers."""
        sample, forward = unperturbed(graph), self._forward
        if forward.inputs.device != CPU or not (self._covers(sample) and computes_in_float32()):
            return None
        if not self._circuits:
            made = None
            with suppress(Unsupported, *_BAD_VALUES):
                made = as_circuit(self._steps, forward.inputs, sample, forward.threshold)
            # Without edges, a graph shows no row of their features.
            if not len(graph.edges):
                return made
            self._circuits.append(made)
        return self._circuits[0]

    def _check(self, probe: Samples) -> None:
        own = self._forward.scores(probe)
        # Values may each have their own unit, so a large one excuses no other.
        largest = np.abs(own).max(axis=0 if self._forward.as_values else None)
        slack = _ROUNDING * np.maximum(largest, max(np.median(largest) / 10, 1e-3))
        try:
            found = list(self.by_each_runner(probe))
        except _BAD_VALUES as error:
            raise Unsupported("the fast path fails on it") from error
        if not all(
            each.shape == own.shape and (np.abs(each - own) <= slack).all() for each in found
        ):
            raise Unsupported("the fast path's scores differ")

    def _as_scores(self, output: Array) -> Array:
        return self._forward.columns(output.reshape(len(output), -1))

    def _covers(self, samples: Samples) -> bool:
        return samples.num_nodes > 0 and self._kind_of(samples) == self._kind

    def _kind_of(self, samples: Samples) -> tuple[Any, ...]:
        """What a trace takes for granted: which data there is, and what its rows are like."""
        nodes, features = self._data(samples), samples._features
        on_nodes = {key: _row(a) for key, a in self._forward.inputs.node_data(nodes).items()}
        on_arcs = _row(features) if isinstance(features, np.ndarray) else type(features)
        return on_nodes, on_arcs, nodes._form, {*nodes.attrs, *nodes._graph_attrs.names()}

    def _data(self, samples: Samples) -> Nodes:
        return samples.nodes


class NodePath(StandIn):
    def _take(self, program: Program, row_bytes: int, probe: Samples) -> bool:
        if self._forward.inputs.device != CPU:
            raise Unsupported("nodes have a fast path on the CPU alone")
        self.program = LocalProgram(program, self._forward.inputs)
        return self.program.plan.reads_edge_features

    def rows(self, samples: Samples, nodes: Array) -> Array | None:
        """None leaves the samples to the module, whose error is the one to show."""
        if self._covers(samples):
            with suppress(*_BAD_VALUES):
                return self._joined(samples, nodes).reshape(len(samples), len(nodes), -1)
        return None

    def by_each_runner(self, samples: Samples) -> Iterator[Array]:
        yield self._joined(samples, np.arange(samples.num_nodes))

    def _joined(self, samples: Samples, nodes: Array) -> Array:
        rows = self.program.local_rows(samples, nodes)
        return self._as_scores(rows.reshape(len(samples) * len(nodes), -1))

    def _data(self, samples: Samples) -> Nodes:
        """One node shows what the rows are like, and all may be too many for a dense x."""
        return samples._fixed_nodes._taken(np.zeros(1, np.int64))


class FastPath(StandIn):
    def _take(self, program: Program, row_bytes: int, probe: Samples) -> bool:
        inputs = self._forward.inputs
        x = inputs.node_data(probe.nodes).get("x")
        is_matrix = x is not None and x.dtype.kind == "f" and x.ndim == 2
        self._runner: Runner | SharedRunner
        if is_matrix and all(step.reach != "arcs" for step in program.steps):
            self._runner = fastest_runner(program, inputs.device, row_bytes)
            return False
        if inputs.device != CPU:
            raise Unsupported("its layers have a fast path on the CPU alone")
        self._runner = SharedRunner(program, row_bytes)
        return self._runner.plan.reads_edge_features

    def scores(self, samples: Samples) -> Array | None:
        """None leaves the samples to the module: it is quicker, or its error is the one to show."""
        if self._covers(samples):
            with suppress(*_BAD_VALUES):
                if isinstance(self._runner, Runner):
                    return self._as_scores(self._runner.scores(self._x(samples), samples))
                if self._forward.as_values and 1 < len(samples) <= SPOT_CHECKS:
                    # They must show the rounding of shared rows, which the module's would hide.
                    return next(self.by_each_runner(samples))
                if len(samples) * load(samples) >= _LEAST_LOAD and not is_dense(samples):
                    given = self._given(self._runner, samples)
                    if (found := self._runner.if_it_pays(given, samples)) is not None:
                        return self._as_scores(found)
        return None

    def may_leave(self, probes: Sequence[Samples]) -> bool:
        """Whether the module is likely to get whole blocks of such samples."""
        return not isinstance(self._runner, Runner) and any(map(is_dense, probes))

    def most_per_call(self, samples: Samples) -> int:
        if type(self._runner) is Runner and self._covers(samples):  # The others cut for themselves.
            return self._runner.most_per_call(self._x(samples), samples)
        return len(samples)

    def by_each_runner(self, samples: Samples) -> Iterator[Array]:
        runner = self._runner
        if isinstance(runner, Runner):
            yield self._as_scores(Runner.scores(runner, self._x(samples), samples))
        if isinstance(runner, EitherRunner):
            runner = runner.shared
        if isinstance(runner, SharedRunner):
            yield self._as_scores(runner.scores(self._given(runner, samples), samples))

    def _given(self, runner: SharedRunner, samples: Samples) -> Given:
        inputs, plan = self._forward.inputs, runner.plan
        data = inputs.node_data(samples.nodes)
        on_nodes = {key: inputs.tensor(data[key]) for key in plan.reads_of_nodes}
        on_arcs = self._on_arcs if plan.reads_edge_features else None
        return Given(on_nodes, on_arcs)

    def _on_arcs(self, samples: Samples, index: Array, entries: Array) -> Tensor:
        features = self._forward.inputs.edge_data(samples, index, entries)[1]
        assert features is not None
        return features

    def _x(self, samples: Samples) -> Array:
        x = self._forward.inputs.x(samples.nodes)
        assert x is not None
        return x


def _row(values: Array) -> tuple[Any, ...]:
    return values.dtype.kind.replace("u", "i"), values.shape[1:]


def _with_arcs(samples: Samples) -> Samples:
    """Two copies of the sample with most edges: a tensor with one row or none shows less."""
    return repeated(max(chunks(samples, 1), key=load), 2)
