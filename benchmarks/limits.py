"""What this machine can do at best: one core's measured rate, times the cores."""

from functools import cache

import joblib
import numba
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import rate
from graphcert import Dataset, Noise
from graphcert._noise.draws import next_word
from graphcert._threats.pairs.layout import Layout

# A law takes at least 8 random words for 64 samples.
_WORDS_PER_COIN = 8 / 64


@numba.njit
def _draw_words(count: int, seed: np.ndarray) -> np.uint64:
    state, total = (seed[0], seed[1], seed[2], seed[3]), seed[0]
    for _ in range(count):
        word, state = next_word(state)
        total ^= word
    return total


@cache
def _word_rate() -> float:
    seed = np.random.SeedSequence(0).generate_state(4, np.uint64)
    return rate(lambda count: _draw_words(count, seed), start=1_000) * joblib.cpu_count()


def random_share(samples_per_second: float, noise: Noise, graphs: Dataset) -> str:
    """Against drawing the random words for each noisy pair, and doing nothing else."""
    laws = np.mean([sum(Layout(noise.regions, g).sizes(g)[:-2]) for g in graphs])
    share = samples_per_second * laws * _WORDS_PER_COIN / _word_rate()
    return f"{100 * share:.1f}% of the random-number rate"


def bandwidth_share(bytes_per_second: float) -> str:
    """Against copying an array that no cache holds, which reads and writes each byte."""
    source, target = np.ones((2, 1 << 25))
    copies = rate(lambda count: [np.copyto(target, source) for _ in range(count)])
    share = bytes_per_second / (2 * source.nbytes * copies * joblib.cpu_count())
    return f"{share:.0%} of the memory bandwidth"


def product_rate() -> float:
    """Multiplications per second in float32 matrix products."""
    matrix, out = np.ones((512, 512), np.float32), np.empty((512, 512), np.float32)
    with threadpool_limits(1):
        products = rate(lambda count: [np.matmul(matrix, matrix, out) for _ in range(count)])
    return products * 512**3 * joblib.cpu_count()
