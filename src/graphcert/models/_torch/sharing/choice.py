"""Chooses between sharing and computing every row, by the dense kernels or by the module itself.

It counts rows and times nothing, so a block takes the same way on any worker.
"""

from contextlib import suppress

import numpy as np
import torch
from scipy.special import entr
from torch import Tensor

from graphcert._noise.samples import Samples, chunks
from graphcert._noise.tiles import LANES
from graphcert._types import Array
from graphcert.models._torch.program import Program, Runner
from graphcert.models._torch.runtime import CPU
from graphcert.models._torch.sharing.inputs import Given
from graphcert.models._torch.sharing.runner import SharedRunner
from graphcert.models._torch.trace import Unsupported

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
        weights = sum(w.numel() for task in self.shared.plan.shared for w in task.step.held(Tensor))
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
