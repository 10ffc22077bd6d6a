"""Searches in a set of radii that holds, with each point, every point below it."""

import math
from collections.abc import Callable, Sequence

import numpy as np

Point = tuple[float, ...]

MOST_POINTS = 5_000
_MOST_TESTS = 50_000
# No graph has this many pairs; a search along an unlimited axis stops here.
_FARTHEST = 2**40


class TooManyPointsError(Exception):
    """The front is too large to list."""


def largest(holds: Callable[[float], bool], start: float, cap: float) -> float:
    """The largest r <= cap that holds, given that `start` does: gallop, then bisect."""
    good, step = start, 1
    while good < cap:
        # Only a long run makes it worth trying the cap, whose test may be the dearest of all.
        if step == 64 and holds(cap):
            return cap
        bad = min(cap, good + step)
        if step > _FARTHEST or not holds(bad):
            break
        good, step = bad, step * 2
    else:
        return cap
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if holds(middle) else (good, middle)
    return good


def front(holds: Callable[[Point], bool], caps: Sequence[float]) -> list[Point]:
    """The maximal points up to `caps`, in rising order. The origin must hold."""
    known: dict[Point, bool] = {}

    def test(point: Point) -> bool:
        if point not in known:
            if len(known) > _MOST_TESTS:
                raise TooManyPointsError
            known[point] = holds(point)
        return known[point]

    def reach(before: Point, start: float, cap: float, after: Point) -> float:
        return largest(lambda r: test((*before, r, *after)), start, cap)

    origin = (0,) * len(caps)
    radii = [reach(origin[:i], 0, cap, origin[i + 1 :]) for i, cap in enumerate(caps)]
    if test(tuple(radii)):
        return [tuple(radii)]
    if _expected_points(radii, caps) > MOST_POINTS:
        raise TooManyPointsError

    def walk(prefix: Point) -> list[Point]:
        """The front of the coordinates after `prefix`, a slice at a time; flat runs are skipped."""
        zeros = origin[len(prefix) :]
        if not any(radii[len(prefix) :]):
            return [zeros]
        cap = radii[len(prefix)]
        reaches: dict[Point, float] = {}
        start: float = 0
        while start <= cap and start < math.inf and test((*prefix, start, *zeros[1:])):
            rests = walk((*prefix, start))
            for rest in rests:
                if reaches.get(rest, -1) < start:
                    reaches[rest] = reach(prefix, start, cap, rest)
            start = min(reaches[rest] for rest in rests) + 1
        return [(first, *rest) for rest, first in reaches.items()]

    return sorted(walk(()))


def _expected_points(radii: Sequence[float], caps: Sequence[float]) -> float:
    """How many points the front would have if it were the plane through the radii."""
    units = 1024
    # A key whose every flip is certified may cost next to nothing, however few its flips are.
    sides = sorted((r, r == cap) for r, cap in zip(radii, caps, strict=True) if 0 < r < math.inf)
    ways = np.zeros(units)
    ways[0] = 1
    for radius, full in sides[:-1]:
        share = (0.5 if full else 1.0) * units / (radius + 0.5)
        costs = (np.arange(min(radius, MOST_POINTS) + 1) * share).astype(int)
        ways = np.minimum(np.convolve(ways, np.bincount(costs))[:units], 1e18)
    return float(ways.sum())
