"""Which counts of flips a budget pays for. Allowances may overlap, so these are flow problems."""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations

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
    """Whether `outer` pays for every way of spending `inner`.

    By Hall's theorem it does, unless some of its allowances are the only payers of more than they
    hold. Groups that share no axis need not be tried together.
    """
    outer = [allowance for allowance in outer if allowance.flips]
    payers = [{i for i, a in enumerate(outer) if axis in a.axes} for axis in range(len(sizes))]
    for chosen in [set(), *(each for group in overlapping(outer) for each in _subsets(group))]:
        axes = {axis for axis, theirs in enumerate(payers) if theirs <= chosen}
        if most_flips(inner, sizes, axes) > sum(outer[i].flips for i in chosen):
            return False
    return True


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
