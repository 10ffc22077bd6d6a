"""Which counts of flips a budget pays for, and all its mixes of kinds of flip, counted and listed.

Allowances may overlap, so these are flow problems.
"""

import math
from collections.abc import Collection, Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from graphcert._bounds.splits import Allowance


def most_flips(
    allowances: Sequence[Allowance], sizes: Sequence[float], axes: Collection[int]
) -> float:
    """The most that the allowances can spend on these axes together. Sizes are finite."""
    if len(allowances) == 1:
        flips, reach = allowances[0]
        return min(flips, sum(sizes[axis] for axis in reach if axis in axes))
    capacity = {axis: sizes[axis] for axis in axes}
    paid = [
        dict.fromkeys((axis for axis in reach if axis in capacity), 0.0) for _, reach in allowances
    ]

    def pay(payer: int, wanted: float, seen: set[int]) -> float:
        """Place some flips, if need be by moving another payer's to another axis."""
        seen.add(payer)
        for axis in paid[payer]:
            if placed := min(wanted, capacity[axis]):
                capacity[axis] -= placed
                paid[payer][axis] += placed
                return placed
        for axis in paid[payer]:
            for other, theirs in enumerate(paid):
                movable = 0 if other in seen else min(wanted, theirs.get(axis, 0))
                if movable and (placed := pay(other, movable, seen)):
                    theirs[axis] -= placed
                    paid[payer][axis] += placed
                    return placed
        return 0

    total = 0.0
    for payer, (left, _) in enumerate(allowances):
        while left and (placed := pay(payer, left, set())):
            left, total = left - placed, total + placed
    return int(total)


def lies_within(
    inner: Sequence[Allowance], outer: Sequence[Allowance], sizes: Sequence[float]
) -> bool:
    """Whether `outer` pays for every way of spending `inner`."""
    conditions = hall_conditions(outer, len(sizes))
    return all(most_flips(inner, sizes, axes) <= flips for flips, axes in conditions)


def hall_conditions(allowances: Sequence[Allowance], axes: int) -> list[Allowance]:
    """They pay for some flips if, and only if, no set of axes here has more than its number.

    By Hall's theorem, only those allowances can fail that are the sole payers of more than they
    hold. Groups that share no axis need not be tried together.
    """
    paying = [allowance for allowance in allowances if allowance.flips]
    payers = [{i for i, a in enumerate(paying) if axis in a.axes} for axis in range(axes)]
    return [
        Allowance(
            sum(paying[i].flips for i in chosen),
            tuple(axis for axis, theirs in enumerate(payers) if theirs <= chosen),
        )
        for chosen in [set(), *(each for group in overlapping(paying) for each in _subsets(group))]
    ]


def overlapping(allowances: Sequence[Allowance]) -> list[list[int]]:
    """The allowances' positions, in groups that share no axis."""
    groups: list[list[int]] = []
    for i, (_, axes) in enumerate(allowances):
        met = [g for g in groups if any(not set(axes).isdisjoint(allowances[j].axes) for j in g)]
        groups = [g for g in groups if g not in met] + [[i, *(j for g in met for j in g)]]
    return groups


def _subsets(items: Sequence[int]) -> Iterator[set[int]]:
    for size in range(1, len(items) + 1):
        yield from map(set, combinations(items, size))


# How many flips of each kind.
Mix = tuple[int, ...]

# Counting stops at whichever of these comes first.
_MOST_VARIANTS, _MOST_MIXES = 10**18, 2_000


class VariantCount(NamedTuple):
    variants: int
    # If not, there are more.
    whole: bool

    def __str__(self) -> str:
        return f"{'' if self.whole else 'more than '}{self.variants:,}"


class Mixes:
    """Axes are of one kind if the same allowances pay for them, and their `traits` are equal."""

    def __init__(
        self, allowances: Sequence[Allowance], sizes: Sequence[float], traits: Sequence[Hashable]
    ) -> None:
        self._allowances = tuple(allowance for allowance in allowances if allowance.flips)
        self.kinds = _kinds(self._allowances, tuple(map(bool, sizes)), tuple(traits))
        self.sizes = [int(sum([sizes[axis] for axis in axes])) for axes in self.kinds]
        self._axes = tuple([axes[0] for axes in self.kinds])

    def __iter__(self) -> Iterator[Mix]:
        """Every mix that the budget pays for, once, from one flip to many."""
        level = [((0,) * len(self.kinds), 0)]
        for _ in range(int(min(sum(flips for flips, _ in self._allowances), sum(self.sizes)))):
            if not level:
                return
            shorter, level = level, []
            for mix, last in shorter:
                for kind in range(last, len(mix)):
                    longer = (*mix[:kind], mix[kind] + 1, *mix[kind + 1 :])
                    fits = longer[kind] <= self.sizes[kind]
                    if fits and _affordable(self._allowances, self._axes, longer):
                        level.append((longer, kind))
                        yield longer

    def variants(self, mix: Mix) -> int:
        return math.prod(map(math.comb, self.sizes, mix))

    def count(self) -> VariantCount:
        """Of the variants with a flip or more."""
        total = 0
        for walked, mix in enumerate(self):
            if walked == _MOST_MIXES or total + self.variants(mix) > _MOST_VARIANTS:
                return VariantCount(total if walked == _MOST_MIXES else _MOST_VARIANTS, False)
            total += self.variants(mix)
        return VariantCount(total, True)


@lru_cache(maxsize=1 << 10)
def _kinds(
    allowances: tuple[Allowance, ...], have_capacity: tuple[bool, ...], traits: tuple[Hashable, ...]
) -> list[list[int]]:
    kinds: dict[Hashable, list[int]] = {}
    for axis, has_capacity in enumerate(have_capacity):
        payers = tuple(axis in allowance.axes for allowance in allowances)
        if has_capacity and any(payers):
            kinds.setdefault((payers, traits[axis]), []).append(axis)
    return list(kinds.values())


@lru_cache(maxsize=1 << 14)
def _affordable(allowances: tuple[Allowance, ...], axes: tuple[int, ...], mix: Mix) -> bool:
    spent = [0] * (max(axes) + 1)
    for axis, flips in zip(axes, mix, strict=True):
        spent[axis] = flips
    return most_flips(allowances, spent, axes) == sum(mix)
