"""Ball arithmetic: a centre in float64, and a radius within which a float32 result must lie.

The radius holds for any order of summing, with or without fused multiply-adds. NaN stands for a
value of which nothing is known, and spreads to all that reads it.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from graphcert._compiled import inlined, kernel
from graphcert._graphs.nodes import Features, dense, is_sparse
from graphcert._types import Array

# The unit roundoff of float32. The excess covers this package's own float64, which is 2^29 finer.
UNIT = 2.0**-24 * (1 + 2.0**-10)
# More than underflow can lose in one sum.
TINY = 1e-31
# A radius is at least `UNIT` of all that was summed, so below this nothing has overflowed.
LARGEST_RADIUS = 1e29
# From here on, float64 loses digits of a whole number.
MOST_WHOLE = 2.0**53
# With fewer cells set, wide rows are kept sparse.
_DENSITY, _WIDE = 0.25, 128


class Ball(NamedTuple):
    """A row for each node or arc. Sparse parts have the same cells."""

    mid: Features
    # None if it is exact.
    rad: Features | None = None

    @classmethod
    def exactly(cls, rows: Features) -> "Ball":
        if not is_sparse(rows):
            rows = rows.reshape(len(rows), -1)
            if rows.shape[1] < _WIDE or np.count_nonzero(rows) > _DENSITY * rows.size:
                return cls(rows.astype(float))
        return cls(sparse.csr_array(rows, dtype=float))

    @classmethod
    def joined(cls, parts: list["Ball"]) -> "Ball":
        if len(parts) == 1:
            return parts[0]
        if all(is_sparse(part.mid) and part.rad is None for part in parts):
            return cls(sparse.vstack([part.mid for part in parts], "csr"))
        parts = [part.dense() for part in parts]
        mid = np.concatenate([part.mid for part in parts])
        if all(part.rad is None for part in parts):
            return cls(mid)
        return cls(mid, np.concatenate([part.radius() for part in parts]))

    def dense(self) -> "Ball":
        if type(self.mid) is np.ndarray:
            return self
        return Ball(dense(self.mid), None if self.rad is None else dense(self.rad))

    def radius(self) -> Array:
        """Of a dense one."""
        return np.zeros(self.mid.shape) if self.rad is None else np.asarray(self.rad)

    def at(self, rows: Array) -> "Ball":
        if is_sparse(self.mid):
            return Ball(*(each if each is None else each[rows] for each in self))
        return Ball(*(each if each is None else each.take(rows, axis=0) for each in self))


def with_cells(pattern: Any, values: Array) -> Features:
    return sparse.csr_array((values, pattern.indices, pattern.indptr), pattern.shape)


@inlined
def gamma(roundings: float) -> float:
    """A result of so many roundings errs by this share of its terms' sizes (Higham, lemma 3.1)."""
    share = roundings * UNIT
    return share / (1 - share) if share < 0.5 else np.nan


@kernel
def gammas(roundings: Array) -> Array:
    found = np.empty(len(roundings))
    for row in range(len(roundings)):
        found[row] = gamma(roundings[row])
    return found


@inlined
def widened(radius: float) -> float:
    """For underflow; and NaN where there may have been an overflow."""
    return (radius + TINY if radius > 0 else radius) if radius < LARGEST_RADIUS else np.nan


@kernel
def widen(radii: Array) -> Array:
    flat = radii.reshape(-1)
    for cell in range(len(flat)):
        flat[cell] = widened(flat[cell])
    return radii


@kernel
def leads(mid: Array, rad: Array, own: Array) -> tuple[Array, Array]:
    """The least and the most by which each row's column `own` can lead its best rival."""
    least, most = np.full(len(mid), np.inf), np.full(len(mid), np.inf)
    for row in range(len(mid)):
        mine, unknown = own[row], False
        for rival in range(mid.shape[1]):
            if rival != mine:
                lead, slack = mid[row, mine] - mid[row, rival], rad[row, mine] + rad[row, rival]
                unknown |= np.isnan(lead + slack)
                least[row], most[row] = min(least[row], lead - slack), min(most[row], lead + slack)
        if unknown:
            least[row], most[row] = -np.inf, np.inf
    return least, most
