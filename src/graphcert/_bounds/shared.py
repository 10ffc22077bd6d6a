"""How many targets one attack can break, where each needs some flips in its own field.

That is at most the optimum of a linear programme (Schuchardt et al., ICLR 2021):

    maximise sum(t)  where  costs * t <= fields @ x,  0 <= t <= 1,  0 <= x <= each,  sum(x) <= total

`_bound` turns any prices of the first constraints into a bound on it, in exact arithmetic. All else
only looks for good prices, and so can make the bound looser but never false.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphcert._types import Array

# Work is limited by counts and not by time, so that results repeat.
_STEPS, _ROUNDS, _PIVOTS = 200, 8, 12_000
_SOLVED_ENTRIES, _LEAST_COLUMNS = 400_000, 100


class Programme(NamedTuple):
    # A row for each target, and a column for each place. Entries are whole, from 0 to its cost.
    fields: sparse.csc_array
    costs: Array
    total: int
    each: int

    def best_places(self, worth: Array) -> tuple[Array, Array]:
        """The columns on which the attacker gains most, and what it spends on each."""
        count = min(-(-self.total // self.each), len(worth))
        places = np.argpartition(-worth, count - 1)[:count]
        spent = np.minimum(self.each, self.total - self.each * np.arange(count))
        return places[np.argsort(-worth[places], kind="stable")], spent

    def worth(self, prices: Array) -> Array:
        return np.asarray((prices / self.costs) @ self.fields)


def most_broken(programme: Programme) -> int:
    if not (programme.fields.nnz and programme.total and programme.each):
        return 0
    prices, reached = _first_prices(programme)
    bound, columns, pivots = _bound(programme, prices), np.empty(0, np.intp), _PIVOTS
    # HiGHS gets the columns that are worth most at the last prices, until no other would help.
    for _ in range(_ROUNDS):
        if bound <= reached:
            break
        ranked = np.argsort(-programme.worth(prices), kind="stable")
        more = max(_LEAST_COLUMNS, 4 * -(-programme.total // programme.each))
        columns = np.append(columns, ranked[~np.isin(ranked, columns)][:more])
        if (solved := _solved(programme, columns, pivots)) is None:
            break
        prices, reached, pivots = solved
        bound = min(bound, _bound(programme, prices))
    return bound


def _bound(programme: Programme, prices: Array) -> int:
    """For any w >= 0, sum(t) <= sum(max(0, 1 - costs * w)) + (w @ fields) @ x.

    Here w counts whole units, which are so large that no sum of floats below needs rounding.
    """
    costs = programme.costs
    one = 1 << (52 - len(costs).bit_length())
    weights = (np.nan_to_num(prices).clip(0, 1) * one).astype(np.int64) // costs
    worth = weights.astype(float) @ programme.fields
    places, spent = programme.best_places(worth)
    gained = sum(int(each) * int(n) for each, n in zip(worth[places], spent, strict=True))
    return min(len(costs), (int((one - costs * weights).sum()) + gained) // one)


def _first_prices(programme: Programme) -> tuple[Array, float]:
    """Frank-Wolfe steps on a smoothed objective, which take any size. Also the value reached."""
    covered, mean = np.zeros((2, len(programme.costs)))
    for step in range(_STEPS):
        prices, rate = (0.5 + (1 - covered) * (step + 1) ** 0.5 / 2).clip(0, 1), 2 / (step + 2)
        places, spent = programme.best_places(programme.worth(prices))
        covered += rate * (programme.fields[:, places] @ spent / programme.costs - covered)
        mean += rate * (prices - mean)
    return mean, float(covered.clip(max=1).sum())


def _solved(programme: Programme, columns: Array, pivots: int) -> tuple[Array, float, int] | None:
    """The prices and the optimum on these columns alone, and the pivots that are left. None if
    that is too much work."""
    from scipy.optimize import linprog

    rows = len(programme.costs)
    # The simplex method takes about a pivot for each row.
    if rows > pivots or np.diff(programme.fields.indptr)[columns].sum() > _SOLVED_ENTRIES:
        return None
    shares = sparse.diags_array(1 / programme.costs) @ programme.fields[:, columns]
    is_target = np.arange(rows + len(columns)) < rows
    found = linprog(
        -1.0 * is_target,
        sparse.block_array([[sparse.eye_array(rows), -shares], [None, np.ones((1, len(columns)))]]),
        np.append(np.zeros(rows), programme.total),
        bounds=np.column_stack([0 * is_target, np.where(is_target, 1, programme.each)]),
        method="highs-ds",
        options={"presolve": False, "maxiter": pivots},
    )
    if not found.success:
        return None
    return -found.ineqlin.marginals[:rows], -found.fun, pivots - found.nit
