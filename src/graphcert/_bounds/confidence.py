"""From counts of votes to bounds on the class probabilities, at looks that are fixed in advance."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from scipy import special

from graphcert._bounds.rounding import EPSILON, one_minus_down, one_minus_up

# Room for the error of SciPy's incomplete beta function, in its value and in its argument.
# The first grows with the number of votes.
_LEVEL_MARGIN = 1e-10
_RATE_MARGIN = 1e-13


class Bounds(NamedTuple):
    """P(the pilot's class) >= p_lower, and P(any other class) <= p_upper."""

    p_lower: float
    p_upper: float


@lru_cache(maxsize=1 << 14)
def rate_upper(count: int, total: int, alpha: float) -> float:
    """The one-sided Clopper-Pearson upper bound on a rate, rounded up."""
    if count >= total:
        return 1.0
    level = alpha / (1 + _LEVEL_MARGIN + 4 * EPSILON * total)
    rate = float(special.betainccinv(count + 1, total - count, level))
    # The inverse is only a first guess: the tail probability itself decides.
    step = _RATE_MARGIN
    while 0 < rate < 1 and not special.betaincc(count + 1, total - count, rate) <= level:
        rate, step = rate * (1 + step), step * 2
    return min(1.0, rate * (1 + _RATE_MARGIN)) if rate > 0 else 1.0


def rate_lower(count: int, total: int, alpha: float) -> float:
    """The one-sided Clopper-Pearson lower bound on a rate, rounded down."""
    return one_minus_down(rate_upper(total - count, total, alpha))


def leader(counts: Sequence[int]) -> int:
    """The class with the most votes; the first of them in a tie."""
    return max(range(len(counts)), key=counts.__getitem__)


def class_bounds(pilot: Sequence[int], votes: Sequence[int], alpha: float) -> Bounds:
    """Bounds for the pilot's leader that fail with probability at most alpha."""
    own, rival, total = _tally(pilot, votes)
    if rival is None:
        p_lower = rate_lower(own, total, alpha)
        return Bounds(p_lower, one_minus_up(p_lower))
    p_lower = rate_lower(own, total, alpha / 2)
    return Bounds(p_lower, min(one_minus_up(p_lower), rate_upper(rival, total, alpha / 2)))


def optimistic_bounds(pilot: Sequence[int], votes: Sequence[int], alpha: float) -> Bounds:
    """The best that more votes could plausibly show. Good for giving up, never for certifying."""
    own, rival, total = _tally(pilot, votes)
    share = rate_upper(own, total, alpha)
    others = one_minus_up(share)
    return Bounds(share, others if rival is None else min(others, rate_lower(rival, total, alpha)))


def _tally(pilot: Sequence[int], votes: Sequence[int]) -> tuple[int, int | None, int]:
    """Votes for the leader, for its rival (None if the pilot saw at most two classes), in all."""
    top = leader(pilot)
    many = sum(count > 0 for count in pilot) > 2
    rival = max(count for i, count in enumerate(votes) if i != top) if many else None
    return votes[top], rival, sum(votes)


def clear_winner(votes: Sequence[int], alpha: float) -> bool:
    """Whether a two-sided binomial test separates the top two counts."""
    first, second = sorted([*votes, 0], reverse=True)[:2]
    return rate_lower(first, first + second, alpha / 2) > 0.5


def unanimous_samples(required: float, alpha: float) -> float:
    """The fewest unanimous votes whose lower bound exceeds `required`; inf if none can."""
    if required >= 1 - EPSILON:
        return math.inf
    enough = 1
    while rate_lower(enough, enough, alpha) <= required:
        enough *= 2
    too_few = enough // 2
    while enough - too_few > 1:
        middle = (enough + too_few) // 2
        if rate_lower(middle, middle, alpha) > required:
            enough = middle
        else:
            too_few = middle
    return enough


_FIRST_LOOK = 64


def look_schedule(samples: int, alpha: float) -> dict[int, float]:
    """The numbers of votes at which a run may stop, and the share of alpha that each look gets.

    The shares sum to at most alpha, so the bounds of all looks hold together. The last look gets
    half, which leaves a graph that runs to the end nearly the bound that it would have had.
    """
    early = [_FIRST_LOOK << k for k in range(samples.bit_length()) if _FIRST_LOOK << k < samples]
    if not early:
        return {samples: alpha}
    share = math.nextafter(alpha / 2 / len(early), 0)
    return {**dict.fromkeys(early, share), samples: alpha / 2}
