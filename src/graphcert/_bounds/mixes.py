"""All the ways of spending a budget, counted and listed by how many flips of each kind they use."""

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from graphcert._bounds.allowances import most_flips
from graphcert._bounds.splits import Allowance

# How many flips of each kind.
Mix = tuple[int, ...]

# Counting stops at whichever of these comes first.
_MOST_VARIANTS, _MOST_MIXES = 10**18, 2_000


class Count(NamedTuple):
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

    def count(self) -> Count:
        """Of the variants with a flip or more."""
        total = 0
        for walked, mix in enumerate(self):
            if walked == _MOST_MIXES or total + self.variants(mix) > _MOST_VARIANTS:
                return Count(total if walked == _MOST_MIXES else _MOST_VARIANTS, False)
            total += self.variants(mix)
        return Count(total, True)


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
