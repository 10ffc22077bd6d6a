"""The room that one graph gives an attacker, and searches for what bounds certify within it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from graphcert._bounds import decide, fronts
from graphcert._bounds.confidence import Bounds
from graphcert._bounds.splits import Problem
from graphcert._errors import GraphCertError
from graphcert._threats.budget import Axes, Budget, Sizes
from graphcert._types import Array

_MOST_CELLS = 50_000_000
# Up to here, one table of required probabilities is cheaper than a search for each graph.
_MOST_TABLE_CELLS = 512


@dataclass(frozen=True)
class Room:
    axes: Axes
    sizes: Sizes
    # Whether the model may read edge features, which a deletion plus an addition can change.
    edge_features: bool = False

    def problem(self, budget: Budget) -> Problem:
        return self.axes.problem(budget, self.sizes, edge_features=self.edge_features)

    def certified(self, bounds: Bounds, budget: Budget) -> bool:
        return decide.certified(self.problem(budget), bounds)

    def capacity(self, key: str, beside: Sequence[str] = ()) -> float:
        """The most flips that the key can spend, with the keys `beside` it spending too."""
        reach = self.axes.reach(key)
        room = sum(self.sizes[axis] for axis in reach)
        if self.edge_features:
            deleted = {axis for other in (key, *beside) for axis in self.axes.reach(other)}
            room += sum(self.sizes[a + 1] for a in reach if a % 2 == 0 and a + 1 in deleted)
        return room

    def radius(self, bounds: Bounds, key: str) -> float:
        cap = self.capacity(key)
        radius = fronts.largest(lambda flips: self.certified(bounds, {key: flips}), 0, cap)
        return math.inf if radius == cap else radius

    def front(self, bounds: Bounds, limits: Mapping[str, float]) -> list[fronts.Point]:
        """The largest certified budgets within `limits`."""
        # Keys that reach only erased or empty axes cost nothing, and need no search.
        searched = [key for key in limits if self.problem({key: 1}).axes]
        searched = list(limits) if self.edge_features else searched

        def holds(point: fronts.Point) -> bool:
            return self.certified(bounds, dict(zip(searched, point, strict=True)))

        try:
            points = fronts.front(holds, [limits[key] for key in searched])
        except fronts.TooManyPointsError:
            raise _too_large(f"The front over these {len(limits)} keys") from None
        return [tuple({**limits, **dict(zip(searched, p, strict=True))}.values()) for p in points]

    def grid(self, bounds: Bounds, limits: Mapping[str, int]) -> Array:
        shape = tuple(limit + 1 for limit in limits.values())
        cells = math.prod(shape)
        if cells > _MOST_CELLS or len(shape) > 32:
            raise _too_large(f"A grid over {len(limits)} keys with {cells:.3g} cells")
        if bounds.p_lower <= bounds.p_upper:
            return np.zeros(shape, bool)
        if cells <= _MOST_TABLE_CELLS and decide.one_rival(bounds) and not self.edge_features:
            return bounds.p_lower > decide.required_table(self.problem(limits))
        grid = np.zeros(shape, bool)
        for point in self.front(bounds, limits):
            grid[tuple(slice(int(flips) + 1) for flips in point)] = True
        return grid


def _too_large(what: str) -> GraphCertError:
    return GraphCertError(
        f"{what} is too large to list. Name fewer keys, join some as in 'a+b', "
        "or ask certifies() about the budgets that matter."
    )
