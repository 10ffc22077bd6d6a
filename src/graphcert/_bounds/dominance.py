"""Which of two flips tells more, and one flip that tells as much as any of several. All exact."""

from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

from graphcert._bounds.atoms import Coin

Point = tuple[Fraction, Fraction]


@lru_cache(maxsize=1 << 12)
def _corner(coin: Coin) -> Point:
    """A coin's worst-case curve runs from (0, 0) through this (P, Q) to (1, 1)."""
    return min(coin.outcomes(), key=lambda point: point[1] - point[0])


@lru_cache(maxsize=1 << 12)
def telling(coin: Coin) -> Fraction:
    """The total variation of one flip. A coin that dominates another has at least as much."""
    p, q = _corner(coin)
    return p - q


@lru_cache(maxsize=1 << 16)
def dominates(strong: Coin, weak: Coin) -> bool:
    """Whether the one-flip curve of `strong` is nowhere above that of `weak`."""
    (p, q), (weak_p, weak_q) = _corner(strong), _corner(weak)
    return q * weak_p <= weak_q * p and (1 - weak_q) * (1 - p) <= (1 - q) * (1 - weak_p)


def hull_outcomes(coins: Iterable[Coin]) -> list[Point]:
    """The (P, Q) masses of the weakest experiment that dominates every coin."""
    ends = {(Fraction(0), Fraction(0)), (Fraction(1), Fraction(1))}
    hull: list[Point] = []
    for p, q in sorted(ends | {_corner(coin) for coin in coins}):
        while len(hull) > 1:
            (p0, q0), (p1, q1) = hull[-2:]
            if (p1 - p0) * (q - q0) > (q1 - q0) * (p - p0):
                break
            hull.pop()
        hull.append((p, q))
    return [(p1 - p0, q1 - q0) for (p0, q0), (p1, q1) in pairwise(hull)]
