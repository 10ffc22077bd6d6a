"""Budget keys, and the axes that they reach.

Region i has axis 2i for added edges and 2i + 1 for deleted ones. Pairs in no region come last, as
one more region without noise.
"""

import math
import numbers
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TypeAlias

from graphcert._bounds.atoms import Coin
from graphcert._bounds.splits import Allowance, Problem, reduce
from graphcert._errors import GraphCertError, choices, whole_number
from graphcert._threats.pairs.region import Region, coins
from graphcert._threats.pairs.rules import Rest

Budget: TypeAlias = Mapping[str, float] | float
# For each axis, how many flips a graph has room for: its non-edges or its edges there.
Sizes: TypeAlias = tuple[float, ...]


class Axes:
    """The axes of a list of regions."""

    def __init__(self, regions: Sequence[Region]) -> None:
        self.coins = [coin for region in regions for coin in coins(region)] + [Coin(0.0, 0.0)] * 2
        every = tuple(range(len(self.coins)))
        self._keys = {"any": every, "add": every[::2], "delete": every[1::2]}
        self.default_keys: list[str] = []
        for i, region in enumerate(regions):
            directions = {f"{region.name}.add": (2 * i,), f"{region.name}.delete": (2 * i + 1,)}
            self._keys |= {region.name: (2 * i, 2 * i + 1), **directions}
            one_coin = region.flip is not None or region.erased
            self.default_keys += [region.name] if one_coin else directions
        # Without a graph, every axis is unlimited, up to the region that takes the rest.
        takes_rest = [isinstance(region.pairs, Rest) for region in regions] + [True]
        self.unlimited: Sizes = tuple(
            math.inf if axis // 2 <= takes_rest.index(True) else 0 for axis in every
        )

    def reach(self, key: str) -> tuple[int, ...]:
        if isinstance(key, str) and key in self._keys:
            return self._keys[key]
        parts = [part.strip() for part in key.split("+")] if isinstance(key, str) else [key]
        for part in parts:
            if part not in self._keys:
                raise GraphCertError(
                    f"{part!r} is not a region or budget key. {choices(part, self._keys)}"
                )
        return tuple(sorted({axis for part in parts for axis in self._keys[part]}))

    def problem(self, budget: Budget, sizes: Sizes, *, edge_features: bool = False) -> Problem:
        return _problem(self, tuple(normalised(budget).items()), sizes, edge_features)


@lru_cache(maxsize=1 << 12)
def _problem(
    axes: Axes, budget: tuple[tuple[str, float], ...], sizes: Sizes, edge_features: bool
) -> Problem:
    allowances = [Allowance(flips, axes.reach(key)) for key, flips in budget]
    room = list(sizes)
    # An edge that is deleted can come back with other features, as one more addition.
    for add in range(0, len(sizes), 2) if edge_features else ():
        deletions = sum(flips for flips, reach in allowances if add + 1 in reach)
        room[add] += min(sizes[add + 1], deletions)
    return reduce(axes.coins, room, allowances)


def normalised(budget: Budget) -> dict[str, float]:
    """A budget as a dict of whole numbers and infinities."""
    if isinstance(budget, dict | Mapping):
        return {key: _flips(count, key) for key, count in budget.items()}
    if isinstance(budget, numbers.Real):
        return {"any": _flips(budget, "any")}
    raise GraphCertError(
        f'A budget is a number, or a dict such as {{"delete": 2}}; got {budget!r}.'
    )


def _flips(count: float, key: str) -> float:
    if (type(count) is int and 0 <= count < 2**62) or (
        isinstance(count, float) and count == math.inf
    ):
        return count
    whole = whole_number(count, f"The budget for {key!r}")
    return whole if whole < 2**62 else math.inf


def parse_budget(text: str) -> dict[str, float]:
    """`3`, or `skeleton=3,other.delete=1`; `all` or `inf` stands for every flip."""
    budget: dict[str, float] = {}
    for item in text.split(","):
        key, equals, count = (part.strip() for part in item.rpartition("="))
        key = key if equals else "any"
        if key in budget or not (count.isdecimal() or count.lower() in ("all", "inf")):
            raise GraphCertError(
                f"{text!r} is not a budget. Write 3, or skeleton=3,other.delete=1, or random=all, "
                "with each key once."
            )
        budget[key] = int(count) if count.isdecimal() else math.inf
    return budget


def format_budget(budget: Budget) -> str:
    """The text that `parse_budget` reads back."""
    counts = normalised(budget) or {"any": 0}
    return ",".join(f"{key}={'all' if n == math.inf else n}" for key, n in counts.items())
