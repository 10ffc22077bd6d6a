"""Bounds on a median from sorted outputs (Chiang et al., NeurIPS 2020). Ranks count from 1."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import special

from graphcert._bounds.confidence import rate_lower

MOST_LEVELS = 64


def median_rank(count: int) -> int:
    """Of the least value with half of all at or below it. A midpoint would be unsound."""
    return (count + 1) // 2


def ranks_for(samples: int, alpha: float) -> tuple[int, ...]:
    """From the first whose level is above 1/2 to the last, evenly in log odds. They are fixed
    before any sample is seen; too few samples have none."""
    share = alpha / (2 * MOST_LEVELS)
    every = range(samples + 1)
    first = bisect_left(every, True, key=lambda rank: rate_lower(rank, samples, share) > 0.5)
    if first > samples:
        return ()
    least, most = special.logit(np.array([first, samples]) / (samples + 1))
    odds = np.linspace(least, most, MOST_LEVELS)
    ranks = np.rint(special.expit(odds) * (samples + 1)).clip(first, samples)
    return tuple(np.unique(ranks).astype(int).tolist())


@lru_cache(maxsize=64)
def levels_of(ranks: tuple[int, ...], samples: int, alpha: float) -> tuple[float, ...]:
    """Except with probability alpha, for all ranks k at once: the noise gives at least this
    probability to values up to Y(k), and also to those from Y(N + 1 - k) on."""
    share = math.nextafter(alpha / (2 * len(ranks)), 0) if ranks else alpha
    return tuple(rate_lower(rank, samples, share) for rank in ranks)


def at_rank(ordered: Sequence[float], rank: float) -> float:
    """Infinite outside the values: the extremes would claim too much."""
    return -math.inf if rank < 1 else math.inf if rank > len(ordered) else ordered[int(rank) - 1]
