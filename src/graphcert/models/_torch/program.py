"""A network as a list of steps, none of which can mix graphs, keep state or draw at random."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from graphcert._noise.dropped_nodes import Joined
from graphcert._noise.samples import Samples
from graphcert._types import Array
from graphcert.models._torch import fused
from graphcert.models._torch.batches import Copies, Graphs, UnlikeCopies, arcs
from graphcert.models._torch.folding import for_every_row
from graphcert.models._torch.runtime import CPU, bytes_per_call, repeatable
from graphcert.models._torch.steps import Convolve, Op, Readout, Rows, Value, with_each

# A layer's values for one call: small enough for the cache, large enough to hide Python.
_LAYER_BYTES = 1 << 22
_FUSED_BYTES = 1 << 21


class Program:
    """Steps on values with a row per node, arc or graph. The last gives the scores."""

    def __init__(self, steps: Sequence[Op] = ()) -> None:
        self.steps: list[Op] = []
        # The values that no edge affects, and how many steps read each value.
        self._fixed, self._readers = {Value(0)}, [0]
        self._inputs: list[list[Value]] = []
        for step in steps:
            self.add(step)

    def add(self, step: Op) -> Value:
        self.steps.append(step)
        self._readers.append(0)
        self._inputs.append(inputs := step.held(Value))
        for value in inputs:
            self._readers[value.step] += 1
        if step.reach == "row" and self._fixed.issuperset(inputs):
            self._fixed.add(Value(len(self.steps)))
        return Value(len(self.steps))

    def to(self, device: torch.device) -> "Program":
        """A copy with weights of its own."""

        def moved(weight: Tensor) -> Tensor:
            return weight.detach().to(device, copy=True)

        return Program([with_each(step, Tensor, moved) for step in self.steps])

    def run(self, x: Tensor, graphs: Graphs, *, fuse: bool = False) -> Tensor:
        values, unread = {Value(0): x}, list(self._readers)

        def read(value: Value, for_each: bool = False) -> Tensor:
            unread[value.step] -= 1
            found = values[value] if unread[value.step] else values.pop(value)
            return graphs.for_each(found) if for_each and value in self._fixed else found

        done = 0
        while done < len(self.steps):
            step, inputs, span = self.steps[done], self._inputs[done], 1
            if _is_relu(step) and self._is_spare(inputs[0], values):
                result = torch.relu_(read(inputs[0]))
            elif step.reach == "row" or not self._fixed.issuperset(inputs):
                varies = Value(done + 1) not in self._fixed
                result = step.run(graphs, *[read(value, varies) for value in inputs])
            elif fuse and (tail := self._tail(done)) and fused.fits(values[inputs[0]].numpy()):
                result, span = _fused(step, tail, read(inputs[0]), graphs), 1 + len(tail)
            else:
                result = step.run_on_fixed(graphs, *map(read, inputs))
            done += span
            values[Value(done)] = result
        return values[Value(done)]

    def fuses_wholly(self, x: Array) -> bool:
        """Whether the fused kernel does all the work on nodes, for these features."""
        on_nodes = [step for step in self.steps if step.reach != "row"]
        return len(on_nodes) == 2 and bool(self._tail(0)) and fused.fits(x)

    def _tail(self, at: int) -> list[Op]:
        """If step `at` can be fused: its pooling, and perhaps a ReLU before that."""
        first, tail = self.steps[at], []
        if isinstance(first, Convolve) and first.x in self._fixed and first.weight is not None:
            for done, step in enumerate(self.steps[at + 1 : at + 3], at + 1):
                if step.held(Value) != [Value(done)] or self._readers[done] != 1:
                    break
                tail.append(step)
                if isinstance(step, Readout):
                    return tail
                if not _is_relu(step):
                    break
        return []

    def _is_spare(self, value: Value, values: dict[Value, Tensor]) -> bool:
        """A ReLU may overwrite a result that nothing else reads, not even through a view."""
        if not value.step or self._readers[value.step] > 1 or torch.is_grad_enabled():
            return False
        memories = [tensor.untyped_storage().data_ptr() for tensor in values.values()]
        alone = memories.count(values[value].untyped_storage().data_ptr()) == 1
        return alone and values[value].is_contiguous()


def _is_relu(step: Op) -> bool:
    return isinstance(step, Rows) and step.function is torch.relu


def _fused(step: Op, tail: list[Op], x: Tensor, graphs: Graphs) -> Tensor:
    assert isinstance(step, Convolve) and step.weight is not None
    assert isinstance(graphs, Copies) and isinstance(tail[-1], Readout)
    root = step.own * step.weight if step.root is None else step.own * step.weight + step.root
    arrays = (x.numpy(), step.weight.numpy(), functional.linear(x, root, step.bias).numpy())
    return torch.from_numpy(
        fused.pooled_convolution(graphs.samples, *arrays, step.how, len(tail) == 2, tail[-1].how)
    )


class Runner:
    """A program on a device, ready for samples."""

    def __init__(self, program: Program, device: torch.device = CPU) -> None:
        self.program, self.device = program.to(device), device
        weights = [weight for step in self.program.steps for weight in step.held(Tensor)]
        self._width = max([1, *(len(w) for w in weights if w.ndim)])
        # The fused kernel's maximum would hide a NaN.
        self._fuse = device == CPU and all(bool(w.isfinite().all()) for w in weights)
        self._folded = Program(for_every_row(self.program.steps)) if device == CPU else self.program
        self._gpu_bytes = 0 if device == CPU else bytes_per_call(device)

    def scores(self, x: Array, samples: Samples) -> Array:
        with torch.inference_mode(), repeatable():
            features = torch.tensor(x, dtype=torch.float32, device=self.device)
            return self._folded.run(features, Copies(samples), fuse=self._fuse).cpu().numpy()

    def each(self, x: Array, samples: Samples) -> Array:
        """The scores where each sample has features of its own."""
        with torch.inference_mode(), repeatable():
            features = torch.tensor(x.reshape(-1, x.shape[2]), device=self.device)
            return self._folded.run(features, UnlikeCopies(samples)).cpu().numpy()

    def joined(self, x: Array, joined: Joined) -> Array:
        """From a row for each node that is kept."""
        graphs = Graphs(arcs(joined.as_one())[0], joined.sizes)
        with torch.inference_mode(), repeatable():
            return self._folded.run(torch.tensor(x, device=self.device), graphs).cpu().numpy()

    def most_for_each(self, x: Array, samples: Samples) -> int:
        row = 4 * max(self._width, x.shape[1])
        return max(1, (self._gpu_bytes // 4 or _LAYER_BYTES) // (row * load(samples)))

    def most_per_call(self, x: Array, samples: Samples) -> int:
        row = 4 * self._width
        if self._fuse and self.program.fuses_wholly(x):
            return max(1, _FUSED_BYTES // row)
        if self._gpu_bytes:  # A message for each arc, and a few layers at once.
            return max(1, self._gpu_bytes // (4 * max(row, 4 * x.shape[1]) * load(samples)))
        return max(1, _LAYER_BYTES // (row * samples.num_nodes + load(samples)))


def load(samples: Samples) -> int:
    """About how many nodes and arcs one sample has."""
    edges = int(np.bitwise_count(samples._tiles.lanes).sum()) // max(1, len(samples))
    return 1 + samples.num_nodes + edges * (1 if samples.directed else 2)
