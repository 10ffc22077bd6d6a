"""The ways to spend a budget that can be the attacker's best.

They follow from which of two flips tells more, which is decided exactly.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import islice, pairwise, product
from typing import NamedTuple

from graphcert._bounds.atoms import FlipLaw

MOST_SPLITS = 4096
# Splits times atoms: past this, one dominating experiment answers far sooner.
_MOST_WORK = 3e7
# The grid method costs about as much as this many atoms.
_GRID_WORK = 1e6


class Axis(NamedTuple):
    """Pairs whose flips all have one law. `size` may be infinite."""

    law: FlipLaw
    size: float


class Allowance(NamedTuple):
    """Up to `flips` flips, in any mix over the axes at these positions."""

    flips: float
    axes: tuple[int, ...]


class Problem(NamedTuple):
    """A budget on a graph, reduced so that graphs differing only in spare capacity share it."""

    axes: tuple[Axis, ...]
    allowances: tuple[Allowance, ...]


class Allocation(NamedTuple):
    """Flips of single laws, and flips of experiments that each dominate several laws."""

    laws: tuple[tuple[FlipLaw, float], ...]
    hulls: tuple[tuple[tuple[FlipLaw, ...], float], ...] = ()


def reduce(
    laws: Sequence[FlipLaw | None], sizes: Sequence[float], allowances: Sequence[Allowance]
) -> Problem:
    """Drop erased (None), empty and unnamed axes, merge equal ones, and cap what cannot be used."""
    users: dict[int, list[int]] = {}
    for user, (flips, axes) in enumerate(allowances):
        for axis in axes if flips else ():
            if sizes[axis] and laws[axis]:
                users.setdefault(axis, []).append(user)
    merged: dict[tuple[FlipLaw, tuple[int, ...]], float] = {}
    for axis, shared_by in users.items():
        if law := laws[axis]:
            key = (law, tuple(shared_by))
            merged[key] = merged.get(key, 0) + sizes[axis]
    kept: list[Axis] = []
    reached: list[list[int]] = [[] for _ in allowances]
    for (law, group), size in merged.items():
        for user in group:
            reached[user].append(len(kept))
        kept.append(Axis(law, min(size, sum([allowances[user].flips for user in group]))))
    spending = zip(allowances, reached, strict=True)
    return Problem(tuple(kept), tuple([Allowance(a.flips, tuple(axes)) for a, axes in spending]))


def splits(problem: Problem) -> list[Allocation]:
    """Splits such that every feasible attack is dominated by one of them."""
    axes, exact = problem.axes, [allowance for allowance in problem.allowances if allowance.axes]
    hulls: dict[tuple[FlipLaw, ...], float] = {}
    while True:
        options = [list(islice(_spendings(axes, exact, a), MOST_SPLITS + 1)) for a in exact]
        count = math.prod(map(len, options))
        if count == 1:
            break
        work = _GRID_WORK if hulls else min(_GRID_WORK, _atoms(axes, options))
        if count <= MOST_SPLITS and count * work <= _MOST_WORK:
            break
        flips, reach = exact.pop(max(range(len(exact)), key=lambda i: len(options[i])))
        laws = tuple(sorted({axes[i].law for i in reach}))
        hulls[laws] = hulls.get(laws, 0) + min(flips, sum(axes[i].size for i in reach))
    found = {_total(axes, spendings): None for spendings in product(*options)}
    return [Allocation(laws, tuple(hulls.items())) for laws in found]


Spending = tuple[tuple[int, float], ...]


def _total(
    axes: Sequence[Axis], spendings: Sequence[Spending]
) -> tuple[tuple[FlipLaw, float], ...]:
    """Flips by law. An axis's size binds the sum of all that is spent on it."""
    by_axis: dict[int, float] = {}
    for spending in spendings:
        for axis, flips in spending:
            by_axis[axis] = by_axis.get(axis, 0) + flips
    by_law: dict[FlipLaw, float] = {}
    for axis, flips in by_axis.items():
        law, size = axes[axis]
        by_law[law] = by_law.get(law, 0) + min(size, flips)
    return tuple(sorted(by_law.items()))


def _atoms(axes: Sequence[Axis], options: Sequence[Sequence[Spending]]) -> float:
    """About how many atoms a middling split has. A region's two directions share theirs."""
    by_region: dict[frozenset[float], float] = {}
    for law, flips in _total(axes, [each[len(each) // 2] for each in options]):
        by_region[frozenset(law)] = by_region.get(frozenset(law), 0) + flips
    return math.prod(min(flips, 1e6) + 1.0 for flips in by_region.values())


def _spendings(
    axes: Sequence[Axis], allowances: Sequence[Allowance], allowance: Allowance
) -> Iterator[Spending]:
    """Each way to spend one allowance in full that passes over no capacity of a dominant axis.

    Capacity counts only where it is certain: what is left of an axis even if all other allowances
    go there. So a skipped split can always move a flip and keep the whole assignment feasible.
    """
    if allowance.flips >= sum(axes[i].size for i in allowance.axes):
        yield tuple((i, axes[i].size) for i in allowance.axes)
        return
    if len(allowance.axes) == 1:
        yield ((allowance.axes[0], allowance.flips),)
        return
    others = [other for other in allowances if other is not allowance]
    capacity = {}
    for i in allowance.axes:
        taken = sum(other.flips for other in others if i in other.axes)
        capacity[i] = axes[i].size - taken if taken < axes[i].size else 0

    def branches(spent: Spending, left: float, open_axes: list[int]) -> Iterator[_State]:
        first, rest = open_axes[0], open_axes[1:]
        rivals = [i for i in rest if not dominates(axes[first].law, axes[i].law)]
        for flips in range(int(min(left, axes[first].size)), -1, -1):
            allowed = rest if flips >= capacity[first] else rivals
            if left - flips > sum(axes[i].size for i in allowed):
                return
            yield (*spent, (first, flips)) if flips else spent, left - flips, allowed

    # Depth first with a stack of our own: there may be more axes than Python allows frames.
    order = sorted(allowance.axes, key=lambda i: -_total_variation(axes[i].law))
    stack = [branches((), allowance.flips, order)]
    while stack:
        state = next(stack[-1], None)
        if state is None:
            stack.pop()
        elif state[1] == 0:
            yield state[0]
        else:
            stack.append(branches(*state))


_State = tuple[Spending, float, list[int]]


Point = tuple[Fraction, Fraction]


@lru_cache(maxsize=1 << 12)
def _corners(law: FlipLaw) -> list[Point]:
    """A law's worst-case curve runs through these (P, Q), from (0, 0) to (1, 1)."""
    corners = [(Fraction(0), Fraction(0))]
    for p, q in sorted(filter(any, law.outcomes()), key=lambda each: each[1] / sum(each)):
        corners.append((corners[-1][0] + p, corners[-1][1] + q))
    return corners


@lru_cache(maxsize=1 << 12)
def _total_variation(law: FlipLaw) -> Fraction:
    """The total variation of one flip. A law that dominates another has at least as much."""
    return max(p - q for p, q in _corners(law))


@lru_cache(maxsize=1 << 16)
def dominates(strong: FlipLaw, weak: FlipLaw) -> bool:
    """Whether the one-flip curve of `strong` is nowhere above that of `weak`."""
    return all(
        (q - q0) * (p1 - p0) >= (p - p0) * (q1 - q0)
        for (p0, q0), (p1, q1) in pairwise(_corners(strong))
        for p, q in _corners(weak)
    )


def hull_outcomes(laws: Iterable[FlipLaw]) -> list[Point]:
    """The (P, Q) masses of the weakest experiment that dominates every law."""
    hull: list[Point] = []
    for p, q in sorted({corner for law in laws for corner in _corners(law)}):
        while len(hull) > 1:
            (p0, q0), (p1, q1) = hull[-2:]
            if (p1 - p0) * (q - q0) > (q1 - q0) * (p - p0):
                break
            hull.pop()
        hull.append((p, q))
    return [(p1 - p0, q1 - q0) for (p0, q0), (p1, q1) in pairwise(hull)]
