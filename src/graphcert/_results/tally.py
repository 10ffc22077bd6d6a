"""Many budgets decided for all graphs of a run at once, within a limit on time.

The verdicts are those of `Certificate.certifies`. What is left undecided when time runs out is
never counted as certified.
"""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from graphcert._bounds import fronts
from graphcert._bounds.allowances import most_flips
from graphcert._results.results import Results
from graphcert._threats.budget import (
    Budget,
    Quota,
    Quotas,
    format_budget,
    has_share,
    is_plain,
    limits_in,
)
from graphcert._threats.threat import Capacity, Scale
from graphcert._types import Array

_STEPS = (25, 30, 35, 40, 45, 50, 60, 70, 80, 90, 100, 120, 150, 200)
_LADDER = (*range(1, 21), *(step * 10**k for k in range(8) for step in _STEPS), math.inf)


class OutOfTimeError(Exception):
    """The clock ran out."""


class Clock:
    """An allowance of this thread's processor time, which a busy machine does not shorten."""

    def __init__(self, seconds: float = math.inf) -> None:
        self._end = time.thread_time() + seconds

    def part(self, share: float) -> "Clock":
        return Clock(share * (self._end - time.thread_time()))

    def check(self) -> None:
        if time.thread_time() >= self._end:
            raise OutOfTimeError


@dataclass
class Radii:
    """Each graph's radius for one key lies from `low` to `high`; both are -1 for an abstention."""

    key: str
    low: Array
    high: Array
    # The graphs that count towards certified accuracy, at each radius that was tried on all.
    counts: dict[float, int]
    # The largest radius that the run was asked about. It says nothing of more.
    horizon: float = math.inf

    @property
    def exact(self) -> bool:
        """Whether time sufficed."""
        return bool(((self.low == self.high) | (self.low >= self.horizon)).all())

    @property
    def tried(self) -> float:
        """How far the ladder got; past that, nothing is known of the graphs still on it."""
        return float(self.low[np.isinf(self.high)].min(initial=self.horizon))


@dataclass(frozen=True)
class Counts:
    """`counts[i, j, ...]` graphs count at `levels[0][i]` flips of `keys[0]`, and so on."""

    keys: tuple[str, ...]
    levels: tuple[tuple[float, ...], ...]
    counts: Array
    # True at the budgets that the run was not asked about, if there are any.
    unasked: Array | None = None


class Tally:
    def __init__(self, run: Results) -> None:
        self.method = run._method
        self.threat, self._decide = self.method.threat, self.method.decider([c._proof for c in run])
        self._sizes = np.array([c._capacity.sizes for c in run], float)
        self._edge_features = np.array([c._capacity.edge_features for c in run])
        self.answered = np.array([c._proof.stands for c in run])
        labelled = sum(c.y is not None for c in run)
        correct = np.array([c._right for c in run], bool) & self.answered
        self.labelled = labelled > 0
        # Certified accuracy is a count among `counted` over `total`; without labels all count.
        self.counted: Array = correct if labelled else self.answered
        self.total = labelled or len(run)
        # The budget beyond which the run knows nothing, if there is one.
        self.asked = None if run._ignores_edges else self.method.budget_asked()
        # Its limits for each node. Radii and tables are under them, since it knows little else.
        self.limits = limits_in(self.asked or {})
        self._graphs = list(dict.fromkeys(c._capacity for c in run)) if self.asked else []

    def narrowed(self, budget: Quotas) -> dict[str, Quota]:
        return self.threat.narrowed(budget, self.limits)

    def marked(self, name: str, *keys: str) -> str:
        """The name of a radius or table over these keys, with the limits that it is under."""
        limits = limits_in(self.narrowed(dict.fromkeys(keys, 1)))
        return f"{name} ({format_budget(limits)})" if limits else name

    def knows(self, budget: Budget) -> bool:
        """Whether the run set out to decide the budget. If not, a count of 0 would mean nothing."""
        if self.asked is None:
            return True
        if not (is_plain(budget) and is_plain(self.asked)):
            return all(self.method.covers(budget, graph) for graph in self._graphs)
        largest, refills = tuple(self._sizes.max(axis=0).tolist()), bool(self._edge_features.any())
        return self.method.covers(budget, Capacity(self.threat, largest, refills))

    def least_asked(self) -> dict[str, float]:
        """The flips under each key that every graph was asked about."""
        asked = self.asked or {}
        edges = min(graph.scale.edges for graph in self._graphs) if has_share(asked) else 0
        return self.threat.counts(asked, Scale(edges))

    def most_asked(self, key: str) -> float:
        """The most flips under the key that any graph was asked about, and has room for."""
        asked, axes = self.asked or {}, self.threat.reach(key)
        return max(most_flips(c.allowances(asked), c.finite_sizes, axes) for c in self._graphs)

    def horizon(self, key: str) -> float:
        """The largest radius that every graph was asked about."""
        if self.knows(self.narrowed({key: math.inf})):
            return math.inf
        most = 2 * float(max(self.capacities("any").max(), self.capacities(key).max()))
        return fronts.largest(lambda flips: self.knows(self.narrowed({key: flips})), 0, most)

    def _ladder(self, key: str, horizon: float) -> list[float]:
        """Of a share, larger graphs were asked about more flips than the horizon."""
        ladder = up_to(_LADDER, horizon)
        if horizon < math.inf and has_share(self.asked or {}):
            ladder += [n for n in up_to(_LADDER, self.most_asked(key)) if n > horizon]
        return ladder

    def capacities(self, key: str) -> Array:
        """The most flips that each graph can take under the key."""
        return np.asarray(self._sizes[:, self.threat.reach(key)].sum(axis=1))

    def radii(self, key: str, clock: Clock) -> Radii:
        """Climb a ladder of radii until every graph has failed or has no flip left to try."""
        costly, horizon = self._costly_capacity(key), self.horizon(key)
        low, high = np.where(self.answered, 0.0, -1), np.where(self.answered, math.inf, -1)
        low[self.answered & (costly == 0)] = math.inf
        counts: dict[float, int] = {0: self._count(self.answered)}
        refuted = ~self.answered

        def count_at(radius: float) -> Array:
            nonlocal refuted
            budget = self.narrowed({key: radius})
            holds, failed = self._decide(budget, ~refuted & np.isfinite(low), clock.check)
            refuted = refuted | failed
            if radius <= horizon:
                counts[radius] = self._count(holds | np.isinf(low))
            return holds

        with suppress(OutOfTimeError):
            endless, _ = self._decide(
                self.narrowed({key: math.inf}), self.answered & np.isinf(costly), clock.check
            )
            low[endless] = math.inf
            for radius in self._ladder(key, horizon):
                climbing = np.isfinite(low) & np.isinf(high)
                if not climbing.any():
                    break
                holds = count_at(radius)
                high[climbing & ~holds] = radius - 1
                low[climbing & holds] = radius
                low[climbing & holds & (costly <= radius)] = math.inf
            if np.isinf(low).any() and horizon == math.inf:
                count_at(math.inf)
        return Radii(key, low, high, counts, horizon)

    def sharpen(self, radii: Radii, clock: Clock) -> Radii:
        """Bisect between the rungs of the ladder."""
        low, high = radii.low, radii.high
        with suppress(OutOfTimeError):
            while (unsettled := np.isfinite(high) & (low < high)).any():
                middles = np.where(unsettled, np.ceil((low + high) / 2), 0)
                for middle in np.unique(middles[unsettled]):
                    asked = middles == middle
                    budget = self.narrowed({radii.key: int(middle)})
                    holds, _ = self._decide(budget, asked, clock.check)
                    low[holds], high[asked & ~holds] = middle, middle - 1
        return radii

    def table(self, levels: Mapping[str, Sequence[float]], clock: Clock) -> Counts:
        """Every combination of the keys' rising levels. Raises if the clock runs out."""
        counts = np.zeros([len(each) for each in levels.values()], int)
        unasked = np.zeros(counts.shape, bool)
        refuted: dict[tuple[int, ...], Array] = {}
        for cell in np.ndindex(counts.shape):
            lost = ~self.counted
            for axis in np.flatnonzero(cell):
                lost = lost | refuted[(*cell[:axis], cell[axis] - 1, *cell[axis + 1 :])]
            budget = self.narrowed({k: levels[k][i] for k, i in zip(levels, cell, strict=True)})
            holds, failed = self._decide(budget, ~lost, clock.check)
            counts[cell], refuted[cell] = holds.sum(), lost | failed
            unasked[cell] = not self.knows(budget)
        steps = tuple(map(tuple, levels.values()))
        return Counts(tuple(levels), steps, counts, unasked if unasked.any() else None)

    def certified(self, budget: Quotas) -> Array:
        """Which graphs count towards certified accuracy."""
        return self._decide(budget, self.counted, lambda: None)[0]

    def _count(self, holds: Array) -> int:
        return int(np.count_nonzero(holds & self.counted))

    def _costly_capacity(self, key: str) -> Array:
        """The capacity outside erased regions: past it, a larger radius asks nothing more."""
        reach = sorted({*self.threat.reach(key)}.difference(self.method.free_axes()))
        changed = [b for a, b in self.threat.refills.items() if a in reach and b in reach]
        extra = np.where(self._edge_features, self._sizes[:, changed].sum(axis=1), 0)
        return np.asarray(self._sizes[:, reach].sum(axis=1) + extra)


def up_to(radii: Sequence[float], horizon: float) -> list[float]:
    """Those below the horizon, and the horizon itself if they reach it."""
    below = [radius for radius in radii if radius < horizon]
    return [*below, horizon] if 0 < horizon <= radii[-1] else below
