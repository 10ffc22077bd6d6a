"""The two laws that flips tell apart: P under the graph, Q under the attacked graph.

Everything here may only make the laws easier to tell apart, never harder: log ratios are rounded
up, and mass that is dropped or rounded is accounted for in `lost` and `error`. Their
Neyman-Pearson curve rounds every result to the safe side.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

import numpy as np

from graphcert._bounds.rounding import EPSILON, UNDERFLOW, one_minus_down, one_minus_up
from graphcert._types import Array

MOST_ENUMERATED = 250_000
GRID_STEP = 2.0**-10
_MOST_GRID_POINTS = 1 << 22
_MOST_OPERATIONS = 1e9
_NEGLIGIBLE_TAIL = 1e-19
# Past this many flips on one axis, take them for infinitely many.
_MOST_FLIPS = 10**10


class BernoulliPair(NamedTuple):
    """One flipped pair: the chance that a sample disagrees there with the graph it came from.

    Adding an edge has (add, delete), and deleting one has (delete, add).
    """

    before: float
    after: float

    def outcomes(self) -> list[tuple[Fraction, Fraction]]:
        """The exact (P, Q) of agreeing with the attacked graph, and of disagreeing."""
        before, after = Fraction(self.before), Fraction(self.after)
        return [(before, 1 - after), (1 - before, after)]


class Replacement(NamedTuple):
    """One changed node: the chances that noise drops it before and after. If kept, it shows."""

    before: float
    after: float
    # Tuples are compared by their fields, and this one must differ from a `BernoulliPair`.
    whole: bool = True

    def outcomes(self) -> list[tuple[Fraction, Fraction]]:
        before, after = Fraction(self.before), Fraction(self.after)
        return [(1 - before, Fraction(0)), (before, after), (Fraction(0), 1 - after)]


FlipLaw: TypeAlias = BernoulliPair | Replacement


class Atoms(NamedTuple):
    """Outcomes with Q > 0. An atom's P-mass is its Q-mass over its ratio."""

    log_ratio: Array  # log(Q/P), rounded up
    mass: Array  # Q
    revealed: float = 0.0  # Q-mass where P = 0
    lost: float = 0.0  # Q-mass of the tails that were cut off
    error: float = 0.0  # bound on the relative error of each mass
    tight: bool = True  # whether rounding is all that was given away


NO_FLIPS = Atoms(np.zeros(1), np.ones(1))


def of_outcomes(outcomes: Sequence[tuple[Fraction, Fraction]]) -> Atoms:
    """One draw from exact (P, Q) masses."""
    both = [(p, q) for p, q in outcomes if p and q]
    logs = np.array([_log(q / p) for p, q in both])
    revealed = sum(q for p, q in outcomes if not p)
    masses = np.array([float(q) for _, q in both])
    return Atoms(logs + 8 * EPSILON * np.abs(logs), masses, float(revealed), 0.0, EPSILON)


def of_bernoulli(law: BernoulliPair, flips: int, mirrored: int = 0) -> Atoms:
    """`flips` trials under `law` and `mirrored` of its mirror image, the region's other direction.

    Both are indexed by the pairs that agree with the attacked graph. One more of those is the same
    step in the log ratio for either law, so the two binomials convolve.
    """
    parts = [(law, flips), (BernoulliPair(law.after, law.before), mirrored)]
    parts = [(part, count) for part, count in parts if count]
    if {0.0, 1.0} & set(law) or flips + mirrored > _MOST_FLIPS:
        return product([power(of_outcomes(part.outcomes()), count) for part, count in parts])
    binomials = [_agreements(count, part.after) for part, count in parts]
    if math.prod(len(mass) for _, mass, _ in binomials) > _MOST_OPERATIONS:
        return product([of_bernoulli(part, count) for part, count in parts])

    first, mass, lost, error = 0, np.ones(1), 0.0, 0.0
    for start, binomial, cut in binomials:
        first, mass, lost = first + start, np.convolve(mass, binomial), lost + cut
        error += 8 * EPSILON * (len(binomial) + 2)
    (p_agree, q_agree), (p_differ, q_differ) = law.outcomes()
    steps = (first + np.arange(len(mass))) * _log(q_agree * p_differ / (p_agree * q_differ))
    offsets = [n * _log(Fraction(part.after) / (1 - Fraction(part.before))) for part, n in parts]
    slack = 8 * EPSILON * (np.abs(steps) + sum(map(abs, offsets)))
    return Atoms(steps + sum(offsets) + slack, mass, 0.0, lost, error)


def _agreements(flips: int, miss: float) -> tuple[int, Array, float]:
    """Binomial(flips, 1 - miss) without its far tails: first count, masses, a bound on the rest."""
    # Bernstein's inequality leaves less than 2 exp(-50) beyond this reach. Normalising without that
    # mass can only raise the others.
    reach = int(10 * math.sqrt(flips * miss * (1 - miss))) + 36
    mode = min(flips, int((flips + 1) * (1 - miss)))
    up = np.arange(mode, min(flips, mode + reach), dtype=float)
    down = np.arange(mode, max(0, mode - reach), -1, dtype=float)
    above = np.cumprod((flips - up) / (up + 1) * (1 - miss) / miss)
    below = np.cumprod(down / (flips - down + 1) * miss / (1 - miss))
    weights = np.concatenate([below[::-1], [1.0], above])
    cut = _NEGLIGIBLE_TAIL if len(weights) <= flips else 0.0
    return mode - len(down), weights / weights.sum(), cut


def _log(ratio: Fraction) -> float:
    """The logarithm of an exact ratio, with a relative error below 4 EPSILON."""
    if ratio < 1:
        return -_log(1 / ratio)
    if ratio < 2**1000:
        return math.log1p(float(ratio - 1))
    return math.log(int(ratio))


def power(atoms: Atoms, count: float) -> Atoms:
    """`count` independent draws, by repeated squaring."""
    if count > _MOST_FLIPS:
        return Atoms(
            np.empty(0), np.empty(0), float(atoms.revealed > 0), 1.0, 0.0, count == math.inf
        )
    if count <= 1:
        return atoms if count else NO_FLIPS
    half = power(atoms, count // 2)
    # Powers serve bounds that are loose anyway, and each takes many products.
    return product([half, half, atoms] if count % 2 else [half, half], _MOST_OPERATIONS / 50)


def product(parts: Sequence[Atoms], operations: float = _MOST_OPERATIONS) -> Atoms:
    """Independent draws, one from each part: enumerated while they are few, else on a grid."""
    if len(parts) <= 1:
        return parts[0] if parts else NO_FLIPS
    revealed = 0.0
    for part in parts:
        revealed += (1 - revealed) * part.revealed
    lost = sum(part.lost for part in parts)
    error = sum(part.error for part in parts) + 2 * EPSILON * len(parts)
    if math.prod(max(1, len(part.mass)) for part in parts) > MOST_ENUMERATED:
        log_ratio, mass, cut, grid_error = _product_on_grid(parts, operations)
        return Atoms(log_ratio, mass, revealed, lost + cut, error + grid_error, tight=False)
    log_ratio, mass = parts[0].log_ratio, parts[0].mass
    for part in parts[1:]:
        log_ratio = np.add.outer(log_ratio, part.log_ratio).ravel()
        log_ratio += EPSILON * np.abs(log_ratio)
        mass = np.multiply.outer(mass, part.mass).ravel()
    return Atoms(log_ratio, mass, revealed, lost, error, all(part.tight for part in parts))


def _product_on_grid(
    parts: Sequence[Atoms], operations: float
) -> tuple[Array, Array, float, float]:
    """Log ratios, masses, the mass cut off, and the relative error added."""
    if not all(len(part.mass) for part in parts):
        return np.empty(0), np.empty(0), 0.0, 0.0
    # Narrow parts first: the running convolution stays short for longer.
    parts = sorted(parts, key=lambda part: float(np.ptp(part.log_ratio)))
    step = _grid_step(parts, operations)
    first, mass, lost, error = 0, np.ones(1), 0.0, 0.0
    for part in parts:
        start, other = _split_onto_grid(part, step)
        if np.count_nonzero(other) > np.count_nonzero(mass):
            mass, other = other, mass
        # Direct convolution, since an FFT's rounding would drown the tails.
        result = np.zeros(len(mass) + len(other) - 1)
        shifts = np.flatnonzero(other)
        for shift in shifts:
            result[shift : shift + len(mass)] += other[shift] * mass
        low = int(np.searchsorted(np.cumsum(result), _NEGLIGIBLE_TAIL))
        high = len(result) - int(np.searchsorted(np.cumsum(result[::-1]), _NEGLIGIBLE_TAIL))
        lost += 4 * _NEGLIGIBLE_TAIL
        error += EPSILON * (len(shifts) + len(part.mass) + 16)
        if low >= high:
            return np.empty(0), np.empty(0), lost, error
        first, mass = first + start + low, result[low:high]
    points = np.flatnonzero(mass)
    return (first + points) * step, mass[points], lost, error


def _grid_step(parts: Sequence[Atoms], operations: float) -> float:
    """The finest affordable step. It is a power of two, so that grid points are exact."""
    spans = np.array([np.ptp(part.log_ratio) for part in parts])
    atoms = np.array([len(part.mass) for part in parts])
    # Independent parts spread like a root sum of squares, once their far tails are cut off.
    widths = np.minimum(np.cumsum(spans), 3 * np.sqrt(np.cumsum(spans**2)))
    step = GRID_STEP
    while (
        widths[-1] / step > _MOST_GRID_POINTS
        or np.minimum(2 * atoms, spans / step)[1:] @ widths[1:] / step > operations
    ):
        step *= 2
    return step


def _split_onto_grid(atoms: Atoms, step: float) -> tuple[int, Array]:
    """Share each atom between its two neighbouring grid ratios so that both its masses are kept."""
    below = np.floor(atoms.log_ratio / step)
    gap = np.minimum(step, np.nextafter(atoms.log_ratio - below * step, np.inf))
    lower = atoms.mass * np.exp(-gap) * np.expm1(gap - step) / math.expm1(-step)
    upper = atoms.mass * np.expm1(-gap) / math.expm1(-step)
    first = int(below.min())
    index = (below - first).astype(np.int64)
    size = int(index.max()) + 2
    return first, np.bincount(index, lower, size) + np.bincount(index + 1, upper, size)


class NeymanPearsonCurve:
    """q -> the greatest Q-mass of a set of P-mass q: take atoms by falling Q/P, the last in part.

    The worst case is the same curve at 1 - p, so all sums start from the small end.
    """

    def __init__(self, atoms: Atoms) -> None:
        self.tight = atoms.tight
        order = np.argsort(-atoms.log_ratio)
        mass = atoms.mass[order]
        self._p, self._q = np.zeros((2, len(mass) + 1))
        # Raising a ratio is safe, and keeps exp from overflowing.
        np.cumsum(mass * np.exp(np.minimum(-atoms.log_ratio[order], 700.0)), out=self._p[1:])
        np.cumsum(mass, out=self._q[1:])
        # Each corner is within this factor of a valid curve's, along both axes.
        self._factor = 1 + 2 * atoms.error + EPSILON * (len(mass) + 16)
        self._revealed = atoms.revealed
        self._unlisted = atoms.revealed + atoms.lost + UNDERFLOW
        self.nbytes = 2 * self._p.nbytes + 512

    def best_case_up(self, q: float) -> float:
        if q == 0:
            return min(1.0, self._revealed * self._factor + UNDERFLOW) if self._revealed else 0.0
        reach = q * self._factor + UNDERFLOW
        listed = _interpolate(self._p, self._q, reach, bisect_right(self._p, reach))
        return min(1.0, (listed + self._unlisted) * self._factor)

    def worst_case_down(self, p: float) -> float:
        return one_minus_down(self.best_case_up(one_minus_up(p)))

    def required_up(self) -> float:
        """The worst case is above 1/2 for every p above this; inf if not even for p = 1."""
        if self.best_case_up(0.0) >= 0.5:
            return np.inf
        left = 0.5 / self._factor - self._unlisted * self._factor
        if left <= 0:
            return 1.0
        reach = _interpolate(self._q, self._p, left, bisect_left(self._q, left))
        return one_minus_up(max(0.0, reach / self._factor - UNDERFLOW))


def _interpolate(xs: Array, ys: Array, x: float, after: int) -> float:
    """The polyline at x, where `after` is the corner that ends x's segment."""
    if after == len(xs):
        return float(ys[-1])
    x0, x1, y0, y1 = xs[after - 1], xs[after], ys[after - 1], ys[after]
    return float(y0 + (x - x0) / (x1 - x0) * (y1 - y0))
