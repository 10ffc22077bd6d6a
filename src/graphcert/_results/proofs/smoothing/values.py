"""Smoothing of a real output: its median over the noise lies between two quantiles."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self, cast

import numpy as np

from graphcert._bounds import decide
from graphcert._bounds.confidence import Bounds
from graphcert._bounds.quantiles import MOST_LEVELS, levels_of
from graphcert._bounds.rounding import one_minus_up
from graphcert._errors import GraphCertError
from graphcert._results.intervals import (
    UNBOUNDED,
    Interval,
    IntervalProof,
    Threshold,
    number_from,
    rising_from,
    threshold_from,
)
from graphcert._results.journal import Record
from graphcert._results.method import Decider
from graphcert._results.proof import Proof
from graphcert._results.proofs.smoothing.description import SmoothingDescription
from graphcert._results.proofs.smoothing.method import Smoothing
from graphcert._results.proofs.smoothing.proof import VoteBounds
from graphcert._results.settings import Settings
from graphcert._results.storage import values
from graphcert._results.tally import Radii
from graphcert._threats.budget import Budget
from graphcert._threats.threat import Capacity
from graphcert._types import Array, Label


class QuantilesDescription(SmoothingDescription):
    scope = "Certificates are about the model's median over the noise, never about the model."
    derivation = "intervals were derived again from their ranks"
    unchecked = (
        "verify cannot check that the values came from the model under this noise, or that the "
        "targets and region sizes are those of the data. Only repeating the run shows that."
    )
    draws = "Samples"

    def alpha(self) -> float | None:
        return max(cast(Quantiles, c._proof).alpha for c in self.run)

    def cautions(self, any_radii: Radii | None = None) -> list[str]:
        if cast(SmoothedValues, self.method).ranks or not self.run[0]._proof.risk:
            return []
        return ["The samples are too few to bound any median at this alpha. Draw 100 or more."]


@dataclass(frozen=True)
class SmoothedValues(Smoothing, of_values=True):
    # Of the sorted outputs that are kept: these from the bottom, and the same from the top.
    ranks: tuple[int, ...] = field(default=(), kw_only=True)

    decider = Decider
    description = QuantilesDescription

    def stored(self) -> Record:
        return {**super().stored(), "ranks": list(self.ranks)}

    @classmethod
    def from_stored(cls, document: Record) -> Self:
        ranks = tuple(map(values.count_from, document["ranks"]))
        samples = values.count_from(document["samples"])
        if (
            list(ranks) != sorted({*ranks})
            or len(ranks) > MOST_LEVELS
            or not all(samples < 2 * rank <= 2 * samples for rank in ranks)
            or document["alpha"] is None
        ):
            raise ValueError("its ranks do not fit its samples")
        return replace(super().from_stored(document), ranks=ranks)

    def levels(self, settings: Settings) -> tuple[float, ...]:
        if self.procedure(settings) == "exact":
            return (1.0,)
        return levels_of(self.ranks, settings.samples or 0, settings.alpha or 0)

    def proof_from(
        self, line: Record, capacity: Capacity, classes: Sequence[Label], settings: Settings
    ) -> "Quantiles":
        lows, highs = rising_from(line["lows"][::-1])[::-1], rising_from(line["highs"])
        value = number_from(line["value"])
        if not len(lows) == len(highs) == len(self.levels(settings)):
            raise ValueError("it lacks a value for each rank")
        if lows and not lows[0] <= value <= highs[0]:
            raise ValueError("its median lies outside its quantiles")
        return Quantiles(
            self, settings, capacity, value, lows, highs, threshold_from(line, self.task)
        )

    def completed(self, settings: Settings, proofs: Sequence[Proof]) -> Settings:
        """The levels rest on the settings, which all its proofs must share."""
        own = {(p.planned, p.alpha, p.exact) for p in proofs if isinstance(p, Quantiles)}
        samples, alpha, exact = own.pop()
        if own:
            raise GraphCertError(
                "These intervals come from different samples or alphas, and a stored run of values "
                "has one of each. Save the runs apart."
            )
        return replace(settings, samples=samples, alpha=alpha, deterministic=exact or None)


class Quantiles(IntervalProof):
    """At each level, so much of the noise lies at or above its low, and at or below its high."""

    def __init__(
        self,
        method: SmoothedValues,
        settings: Settings,
        capacity: Capacity,
        value: float,
        lows: Sequence[float] | Array,
        highs: Sequence[float] | Array,
        threshold: Threshold | None,
    ) -> None:
        self._levels = method.levels(settings)
        self._lows, self._highs = np.array(lows, float), np.array(highs, float)
        self.planned, self.alpha = settings.samples or 0, settings.alpha or 0
        self.exact = method.procedure(settings) == "exact"
        self.risk = 0.0 if self.exact else self.alpha
        super().__init__(capacity, value, threshold)

    @property
    def samples(self) -> int:
        return 1 if self.exact else self.planned

    def interval(self, budget: Budget) -> Interval:
        if (level := self._level_for(budget)) == len(self._levels):
            return UNBOUNDED
        return float(self._lows[level]), float(self._highs[level])

    def _level_for(self, budget: Budget) -> int:
        """The first that leaves more than half of the noise on its side, under any attack."""
        problem = self.capacity.problem(budget)
        if self.exact:
            return 0 if decide.certified(problem, Bounds(1.0, 0.0)) else 1
        return bisect_right(self._levels, decide.required_up(problem))

    def claims(self, budget: Budget) -> bool:
        return self._level_for(budget) < len(self._levels)

    def recheck(self, budget: dict[str, int]) -> tuple[bool, dict[str, int]]:
        level = self._levels[self._level_for(budget)]
        return VoteBounds(self.capacity, Bounds(level, one_minus_up(level)), True).recheck(budget)

    def _evidence(self) -> Record:
        sides = {"lows": self._lows, "highs": self._highs}
        return {key: values.encoded(side.tolist()) for key, side in sides.items()}
