"""Random streams. Each use has keys of its own length or start, so that no two share a stream.

Training (four numbers) and the preflight (five, under the seed 0) key theirs in `models`.
"""

from typing import NamedTuple

import numpy as np


class Streams(NamedTuple):
    """Those of one graph. They do not depend on who draws from them, or when."""

    seed: int
    graph: int

    def voting(self, phase: int, block: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.seed, spawn_key=(self.graph, phase, block))

    def attacking(self, phase: int, attempt: int, block: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.seed, spawn_key=(0, self.graph, phase, attempt, block))


def validation_seed(seed: int, stage: int) -> int:
    """Far from any seed that a user would pick, so that no vote which chose the noise certifies."""
    words = np.random.SeedSequence(seed, spawn_key=(0, stage)).generate_state(4)
    return int.from_bytes(words.astype("<u4").tobytes())
