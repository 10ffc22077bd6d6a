"""Sums, means and extremes of balls over the arcs of each node."""

import numpy as np
from scipy import sparse

from graphcert._compiled import bare_kernel, inlined, kernel
from graphcert._graphs.nodes import is_sparse
from graphcert._types import Array
from graphcert.models._circuits.balls import Ball, gamma, widened, with_cells
from graphcert.models._circuits.gates import Reduction

# Those of a term, beside one for each other term: a mean's division, or GCN's roots and products.
ROUNDINGS = 12
_SIGNS = {"max": 1.0, "min": -1.0}


def reduced(
    ball: Ball, rows: Array, starts: Array, how: Reduction, weights: Array | None = None
) -> Ball:
    """Result r combines `rows[starts[r]:starts[r + 1]]`. Those of "gcn" have `weights`."""
    if how == "mean":
        counts = np.diff(starts)
        weights = np.repeat(1 / counts.clip(1), counts)
    weights, sign = np.ones(len(rows)) if weights is None else weights, _SIGNS.get(how, 0.0)
    if not is_sparse(ball.mid) or ball.rad is not None:
        ball = ball.dense()
        exact = ball.rad is None
        radius = np.zeros((1, ball.mid.shape[1])) if ball.rad is None else ball.rad
        mid, rad = np.zeros((2, len(starts) - 1, radius.shape[1]))
        _dense(ball.mid, radius, exact, rows, starts, weights, sign, mid, rad)
        return Ball(mid, None if sign and exact else rad)
    x = ball.mid
    given = (x.data, x.indices, x.indptr, x.shape[1], rows, starts, weights, sign)
    values, radii, columns, ends = _sparse(*given)
    found = sparse.csr_array((values, columns, ends), (len(starts) - 1, x.shape[1]))
    return Ball(found, None if sign else with_cells(found, radii))


@inlined
def _larger(one: float, other: float) -> float:
    """NaN if either is."""
    return other if (other > one) | (other != other) else one


@bare_kernel
def _dense(
    mid: Array,
    rad: Array,
    exact: bool,
    rows: Array,
    starts: Array,
    weights: Array,
    sign: float,
    centre: Array,
    radius: Array,
) -> None:
    width = mid.shape[1]
    for out in range(len(centre)):
        first, end = starts[out], starts[out + 1]
        low, high, share = centre[out], radius[out], gamma(end - first + ROUNDINGS)
        if sign and end > first:
            low[:], high[:] = -np.inf, -np.inf
        for arc in range(first, end):
            own, spread, weight = mid[rows[arc]], rad[0 if exact else rows[arc]], weights[arc]
            if sign:
                for at in range(width):
                    low[at] = _larger(low[at], sign * own[at] - spread[at])
                    high[at] = _larger(high[at], sign * own[at] + spread[at])
            else:
                for at in range(width):
                    low[at] += weight * own[at]
                    high[at] += weight * (spread[at] + share * (abs(own[at]) + spread[at]))
        for at in range(width):
            if sign:
                low[at], high[at] = sign * (low[at] + high[at]) / 2, (high[at] - low[at]) / 2
            high[at] = widened(high[at])


@kernel
def _sparse(
    data: Array,
    indices: Array,
    indptr: Array,
    width: int,
    rows: Array,
    starts: Array,
    weights: Array,
    sign: float,
) -> tuple[Array, Array, Array, Array]:
    """Of exact rows."""
    room = 0
    for out in range(len(starts) - 1):
        cells = 0
        for arc in range(starts[out], starts[out + 1]):
            cells += indptr[rows[arc] + 1] - indptr[rows[arc]]
        room += min(cells, width)
    values, radii, columns = np.empty(room), np.empty(room), np.empty(room, np.int64)
    ends, size = np.zeros(len(starts), np.int64), 0
    totals, sizes, counts = np.zeros(width), np.zeros(width), np.zeros(width, np.int64)
    for out in range(len(starts) - 1):
        for arc in range(starts[out], starts[out + 1]):
            for cell in range(indptr[rows[arc]], indptr[rows[arc] + 1]):
                at, value = indices[cell], weights[arc] * data[cell]
                if not counts[at]:
                    columns[size], size = at, size + 1
                    totals[at], sizes[at] = -np.inf if sign else 0.0, 0.0
                totals[at] = _larger(totals[at], sign * value) if sign else totals[at] + value
                sizes[at] += abs(value)
                counts[at] += 1
        for cell in range(ends[out], size):
            at = columns[cell]
            if sign and counts[at] < starts[out + 1] - starts[out]:
                totals[at] = _larger(totals[at], 0.0)
            values[cell] = sign * totals[at] if sign else totals[at]
            radii[cell], counts[at] = widened(gamma(counts[at] + ROUNDINGS) * sizes[at]), 0
        ends[out + 1] = size
    return values[:size], radii[:size], columns[:size], ends
