"""The Neyman-Pearson curve of two laws, with every result rounded to the safe side."""

from bisect import bisect_left, bisect_right

import numpy as np

from graphcert._bounds.atoms import Atoms
from graphcert._bounds.rounding import EPSILON, UNDERFLOW, one_minus_down, one_minus_up
from graphcert._types import Array


class Curve:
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
