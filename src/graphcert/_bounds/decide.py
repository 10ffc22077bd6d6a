"""Bounds for a whole budget: the least favourable of its splits, from tables that graphs share."""

import math
import threading
from functools import lru_cache

import numpy as np
from cachetools import LRUCache, cached

from graphcert._bounds import atoms
from graphcert._bounds.atoms import Atoms, BernoulliPair, NeymanPearsonCurve
from graphcert._bounds.confidence import Bounds
from graphcert._bounds.rounding import one_minus_up
from graphcert._bounds.splits import Allocation, Allowance, Problem, hull_outcomes, reduce, splits
from graphcert._types import Array

_MEGABYTE = 1 << 20


def worst_case_down(problem: Problem, p: float) -> float:
    """The least probability that the attacker can leave to a class that has p."""
    return min(_curve(s).worst_case_down(p) for s in _splits(problem)) if problem.axes else p


def best_case_up(problem: Problem, q: float) -> float:
    """The greatest probability that the attacker can give to a class that has q."""
    return max(_curve(s).best_case_up(q) for s in _splits(problem)) if problem.axes else q


@lru_cache(maxsize=1 << 14)
def required_up(problem: Problem) -> float:
    """Any p_lower above this certifies the budget; inf if not even certainty does."""
    return max(map(_required, _splits(problem))) if problem.axes else 0.5


@lru_cache(maxsize=1 << 10)
def required_table(problem: Problem) -> Array:
    """`required_up` for every budget up to this one, with an axis for each allowance."""
    laws, sizes = [axis.law for axis in problem.axes], [axis.size for axis in problem.axes]
    table = np.empty([int(allowance.flips) + 1 for allowance in problem.allowances])
    for point in np.ndindex(table.shape):
        smaller = [Allowance(n, a.axes) for n, a in zip(point, problem.allowances, strict=True)]
        table[point] = required_up(reduce(laws, sizes, smaller))
    return table


def certified(problem: Problem, bounds: Bounds) -> bool:
    """Whether worst_case(p_lower) > best_case(p_upper) for every split."""
    if not problem.axes:
        return bounds.p_lower > bounds.p_upper
    found = _splits(problem)
    if all(_split_certified(split, bounds) for split in found):
        return True
    # A dominating experiment forgets the axes' sizes, so it may fail where all flips together pass.
    everything = tuple(Allowance(math.inf, allowance.axes) for allowance in problem.allowances)
    return bool(found[0].hulls) and certified(Problem(problem.axes, everything), bounds)


def margin_down(problem: Problem, bounds: Bounds) -> float:
    """The least worst_case(p_lower) - best_case(p_upper) of any split."""
    if not problem.axes:
        return bounds.p_lower - bounds.p_upper
    return min(_margin(split, bounds) for split in _splits(problem))


def tight(problem: Problem) -> bool:
    """Whether the bounds are exact up to rounding: no grid, and no dominating experiment."""
    return all(not split.hulls and _curve(split).tight for split in _splits(problem))


def one_rival(bounds: Bounds) -> bool:
    """Whether `required_up` alone decides: p_upper says no more than p_lower does."""
    return bounds.p_lower < 1 and bounds.p_upper >= one_minus_up(bounds.p_lower)


def clear_tables() -> None:
    for table in (required_up, required_table, _splits, _required, _curve, _bernoulli_atoms):
        table.cache_clear()


def _split_certified(split: Allocation, bounds: Bounds) -> bool:
    if bounds.p_lower > _required(split):
        return True
    # A difference of floats is positive only if the exact difference is.
    return not one_rival(bounds) and _margin(split, bounds) > 0


def _margin(split: Allocation, bounds: Bounds) -> float:
    curve = _curve(split)
    return curve.worst_case_down(bounds.p_lower) - curve.best_case_up(bounds.p_upper)


@cached(LRUCache(1 << 17, getsizeof=len), lock=threading.Lock())
def _splits(problem: Problem) -> list[Allocation]:
    return splits(problem)


@lru_cache(maxsize=1 << 16)
def _required(split: Allocation) -> float:
    return _curve(split).required_up()


@cached(LRUCache(128 * _MEGABYTE, getsizeof=lambda curve: curve.nbytes), lock=threading.Lock())
def _curve(split: Allocation) -> NeymanPearsonCurve:
    counts = dict(split.laws)
    parts = []
    while counts:
        law, flips = counts.popitem()
        if isinstance(law, BernoulliPair):
            parts.append(
                _bernoulli_atoms(law, flips, counts.pop(BernoulliPair(law.after, law.before), 0))
            )
        else:
            parts.append(atoms.power(atoms.of_outcomes(law.outcomes()), flips))
    parts += [atoms.power(atoms.of_outcomes(hull_outcomes(laws)), n) for laws, n in split.hulls]
    return NeymanPearsonCurve(atoms.product(parts))


@cached(LRUCache(32 * _MEGABYTE, lambda part: 2 * part.mass.nbytes + 512), lock=threading.Lock())
def _bernoulli_atoms(law: BernoulliPair, flips: int, mirrored: int) -> Atoms:
    return atoms.of_bernoulli(law, flips, mirrored)
