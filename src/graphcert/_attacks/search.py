"""One graph's attack: run a search against a target, and check what it finds."""

from threading import Event

import numpy as np

from graphcert._attacks.exact import fits
from graphcert._attacks.heuristics import Heuristics, Search
from graphcert._attacks.pool import Pool
from graphcert._attacks.targets.target import Target
from graphcert._bounds.mixes import Mixes
from graphcert._methods.verification.combinations import combinations
from graphcert._results.attacks import Outcome
from graphcert._threats.budget import pays_for
from graphcert._threats.features.changes import switched
from graphcert._threats.pairs.changes import flipped, spending
from graphcert._types import Array

# Finds in one block that may fail their check, as near ties can, before the search moves on.
_MOST_CHECKS = 8
_ROWS = 1 << 14


def search(
    target: Target,
    pool: Pool,
    *,
    queries: int,
    guided: bool,
    random: np.random.Generator,
    stop: Event,
) -> Outcome:
    if target.prediction is None:
        return Outcome("abstained", None)
    mixes = pool.mixes()
    exhaustive = guided and pool.complete and fits(mixes, queries)
    if exhaustive:
        method, batches = "enumeration", _every_candidate(pool, mixes)
    elif guided:
        method, batches = "heuristic", Heuristics(pool, queries, random).guided()
    else:
        method, batches = "random", Heuristics(pool, queries, random).at_random()
    provable = target.provable and exhaustive
    asked, batch = 0, next(batches, None)
    while batch is not None:
        margins = []
        for first in range(0, len(batch), target.block):
            if stop.is_set() or target.exhausted:
                return Outcome("not found", target.prediction, method, asked)
            rows = np.ascontiguousarray(batch[first : first + target.block])
            scored, suspects = target.score(rows)
            margins.append(scored)
            asked += len(rows)
            for row in rows[suspects[:_MOST_CHECKS]]:
                if found := _checked(target, pool, pool.pairs(row), pool.features(row)):
                    return found._replace(method=method, queries=asked)
                # The model gave two answers for one graph, so nothing is proven of it.
                provable = False
        try:
            batch = batches.send(np.concatenate(margins))
        except StopIteration:
            break
    return Outcome("robust" if provable else "not found", target.prediction, method, asked)


def _checked(target: Target, pool: Pool, pairs: Array, cells: Array) -> Outcome | None:
    """Build the changed graph afresh, count its flips against the budget, and ask again."""
    spent = spending(pool.layout, pool.graph, pairs)
    spent += pool.cells.spending(cells) if pool.cells else []
    if not pays_for(pool.allowances, spent):
        raise AssertionError(f"The search spent {spent}, which is past its budget.")
    confirmed = target.confirm(switched(flipped(pool.graph, pairs), cells))
    if confirmed is None:
        return None
    flips, features = (tuple((u, v) for u, v in each.tolist()) for each in (pairs, cells))
    found = Outcome("broken", target.prediction, None, 0, flips, tuple(spent), *confirmed)
    return found._replace(cells=features)


def _every_candidate(pool: Pool, mixes: Mixes) -> Search:
    """Each once, the smallest first."""
    by_kind = [flip for axes in mixes.kinds for flip in np.flatnonzero(np.isin(pool.axes, axes))]
    flips = np.array(by_kind, np.int64)
    for mix in mixes:
        for rows in combinations(mixes.sizes, mix, min(_ROWS, mixes.variants(mix))):
            yield flips[rows]
