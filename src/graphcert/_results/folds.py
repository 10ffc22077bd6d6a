"""A figure over the folds of a cross-validation: its mean, spread and gain on the floor."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from graphcert._results.figures import Figure
from graphcert._results.results import Results
from graphcert._results.tally import Tally
from graphcert._threats.budget import Budget, normalised

CONFIDENCE = 0.95


class Spread(NamedTuple):
    """A number for each fold. NaN marks a fold that has none, and is left out."""

    each: tuple[float, ...]

    @property
    def known(self) -> list[float]:
        return [value for value in self.each if not math.isnan(value)]

    @property
    def mean(self) -> float:
        return sum(self.known) / len(self.known) if self.known else math.nan

    @property
    def sd(self) -> float:
        """The sample standard deviation; NaN of one fold, or of an unbounded figure."""
        enough = len(self.known) > 1 and math.isfinite(self.mean)
        return float(np.std(self.known, ddof=1)) if enough else math.nan


class Reading(NamedTuple):
    """A figure at one budget."""

    budget: Mapping[str, float]
    # None where a run was not asked about the budget; and where one has no baselines.
    value: Spread | None
    floor: Spread | None

    @property
    def difference(self) -> Spread | None:
        """In each fold, the figure minus the floor."""
        if self.value is None or self.floor is None:
            return None
        return Spread(tuple(a - b for a, b in zip(self.value.each, self.floor.each, strict=True)))

    @property
    def interval(self) -> tuple[float, float] | None:
        """Of the mean difference, by the corrected t of Nadeau and Bengio (2003).

        Folds share training graphs, so the plain t interval is too narrow. The correction adds the
        ratio of test to training graphs, 1 / (k - 1), to the 1 / k of the variance.
        """
        from scipy import stats

        if (gain := self.difference) is None or math.isnan(gain.sd):
            return None
        used, folds = len(gain.known), len(gain.each)
        error = gain.sd * math.sqrt(1 / used + 1 / (folds - 1))
        reach = float(stats.t.ppf((1 + CONFIDENCE) / 2, used - 1)) * error
        return gain.mean - reach, gain.mean + reach


class Folds:
    """A run for each fold. A single run is read in the same way, and has no spread."""

    def __init__(self, runs: Sequence[Results], folder: Path | None = None) -> None:
        self.runs, self.folder = tuple(runs), folder

    @property
    def anchored(self) -> bool:
        return any(run.anchored for run in self.runs)

    def check_budget(self, budget: Budget) -> None:
        for run in self.runs:
            run._method.threat.check_budget(budget)

    def knows(self, budget: Budget) -> bool:
        """Whether every fold set out to decide the budget."""
        return all(tally.knows(budget) for tally in self._tallies)

    def reading(self, figure: Figure, budget: Budget) -> Reading:
        self.check_budget(budget)
        value = None
        if self.knows(budget):
            value = Spread(tuple(figure.value(run, budget) for run in self.runs))
        floors = [each for run in self.runs if (each := figure.floor(run, budget)) is not None]
        floor = Spread(tuple(floors)) if len(floors) == len(self.runs) else None
        return Reading(normalised(budget), value, floor)

    @cached_property
    def _tallies(self) -> list[Tally]:
        return [Tally(run) for run in self.runs]
