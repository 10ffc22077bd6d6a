"""One graph's attack: run a search against a target, and check what it finds."""

from threading import Event

import numpy as np

from graphcert._attacks.enumeration import enumerate_all, mixes
from graphcert._attacks.heuristics import Heuristics
from graphcert._attacks.pool import Pool
from graphcert._attacks.targets import Target
from graphcert._results.attacks import Outcome
from graphcert._threats.budget import pays_for
from graphcert._threats.pairs.axes import axis_of, by_region
from graphcert._threats.pairs.changes import flipped, spending
from graphcert._types import Array

# Finds in one block that may fail their check, as near ties can, before the search moves on.
_MOST_CHECKS = 8


def search(
    target: Target,
    pool: Pool,
    *,
    queries: int,
    guided: bool,
    provable: bool,
    random: np.random.Generator,
    stop: Event,
) -> Outcome:
    """`provable` says that a graph is robust once every candidate has kept its answer."""
    if target.prediction is None:
        return Outcome("abstained", None)
    starts = mixes(pool, queries) if guided else None
    if starts is not None:
        method, batches = "enumeration", enumerate_all(pool, starts)
    elif guided:
        method, batches = "heuristic", Heuristics(pool, queries, random).guided()
    else:
        method, batches = "random", Heuristics(pool, queries, random).at_random()
    provable &= starts is not None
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
                if found := _checked(target, pool, pool.pairs(row)):
                    return found._replace(method=method, queries=asked)
                # The model gave two answers for one graph, so nothing is proven of it.
                provable = False
        try:
            batch = batches.send(np.concatenate(margins))
        except StopIteration:
            break
    return Outcome("robust" if provable else "not found", target.prediction, method, asked)


def _checked(target: Target, pool: Pool, pairs: Array) -> Outcome | None:
    """Build the changed graph afresh, count its flips against the budget, and ask again."""
    spent = spending(pool.layout, pool.graph, pairs)
    if not pays_for(pool.allowances, spent):
        raise AssertionError(f"The search spent {spent}, which is past its budget.")
    confirmed = target.confirm(flipped(pool.graph, pairs))
    if confirmed is None:
        return None
    flips = tuple((u, v) for u, v in pairs.tolist())
    return Outcome("broken", target.prediction, None, 0, flips, tuple(spent), *confirmed)


def could_choose_features(pool: Pool) -> bool:
    """Whether the budget lets an attacker add an edge, or delete one and bring it back."""
    for region, (non_edges, edges) in enumerate(by_region(pool.sizes)):
        spent = [0] * len(pool.sizes)
        spent[axis_of(region, False)], spent[axis_of(region, True)] = 1, not non_edges
        if non_edges + edges and pays_for(pool.allowances, spent):
            return True
    return False
