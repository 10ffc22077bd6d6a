"""Which of two flips tells more, and one flip that tells as much as any of several. All exact."""

from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

from graphcert._bounds.atoms import Toss

Point = tuple[Fraction, Fraction]


@lru_cache(maxsize=1 << 12)
def _corners(coin: Toss) -> list[Point]:
    """A coin's worst-case curve runs through these (P, Q), from (0, 0) to (1, 1)."""
    corners = [(Fraction(0), Fraction(0))]
    for p, q in sorted(filter(any, coin.outcomes()), key=lambda each: each[1] / sum(each)):
        corners.append((corners[-1][0] + p, corners[-1][1] + q))
    return corners


@lru_cache(maxsize=1 << 12)
def telling(coin: Toss) -> Fraction:
    """The total variation of one flip. A coin that dominates another has at least as much."""
    return max(p - q for p, q in _corners(coin))


@lru_cache(maxsize=1 << 16)
def dominates(strong: Toss, weak: Toss) -> bool:
    """Whether the one-flip curve of `strong` is nowhere above that of `weak`."""
    return all(
        (q - q0) * (p1 - p0) >= (p - p0) * (q1 - q0)
        for (p0, q0), (p1, q1) in pairwise(_corners(strong))
        for p, q in _corners(weak)
    )


def hull_outcomes(coins: Iterable[Toss]) -> list[Point]:
    """The (P, Q) masses of the weakest experiment that dominates every coin."""
    hull: list[Point] = []
    for p, q in sorted({corner for coin in coins for corner in _corners(coin)}):
        while len(hull) > 1:
            (p0, q0), (p1, q1) = hull[-2:]
            if (p1 - p0) * (q - q0) > (q1 - q0) * (p - p0):
                break
            hull.pop()
        hull.append((p, q))
    return [(p1 - p0, q1 - q0) for (p0, q0), (p1, q1) in pairwise(hull)]
