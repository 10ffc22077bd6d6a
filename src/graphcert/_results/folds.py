"""A figure over the folds of a cross-validation: its mean, spread and gain on the floor."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._results.figures import NO_ATTACK, Figure, figures_of, has_values
from graphcert._results.results import Results
from graphcert._results.tally import Tally
from graphcert._threats.budget import Budget, format_budget, normalised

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

    def is_below_floor(self, figure: Figure) -> bool:
        """Or above it, if less is better."""
        return bool(self.value and self.floor and figure.is_worse(self.value.mean, self.floor.mean))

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
        self._readings: dict[tuple[Figure, str], Reading] = {}

    @property
    def has_values(self) -> bool:
        return has_values(self.runs[0])

    @cached_property
    def figures(self) -> list[Figure]:
        return figures_of(*self.runs)

    @property
    def leads(self) -> list[Figure]:
        """The figure that it is judged by. Tasks of two kinds have one for each."""
        return self.figures[:1]

    @property
    def anchored(self) -> bool:
        return any(run.anchored for run in self.runs)

    def check_budget(self, budget: Budget) -> None:
        for run in self.runs:
            run._method.threat.check_budget(budget)

    def knows(self, budget: Budget) -> bool:
        """Whether every fold set out to decide the budget."""
        return all(tally.knows(budget) for tally in self._tallies)

    def can_answer(self, budget: Budget) -> bool:
        """Folds that chose different proofs may not all have the same regions, or horizon."""
        try:
            self.check_budget(budget)
        except GraphCertError:
            return False
        return self.knows(budget)

    def reading(self, figure: Figure, budget: Budget) -> Reading:
        if (key := (figure, format_budget(budget))) not in self._readings:
            self.check_budget(budget)
            self._readings[key] = self._read(figure, budget)
        return self._readings[key]

    def has(self, figure: Figure) -> bool:
        """Whether the targets of any fold give the figure a value."""
        return bool((value := self.reading(figure, NO_ATTACK).value) and value.known)

    def _read(self, figure: Figure, budget: Budget) -> Reading:
        value = None
        if self.knows(budget):
            value = Spread(tuple(figure.value(run, budget) for run in self.runs))
        return Reading(normalised(budget), value, self._floor(figure, budget))

    def _floor(self, figure: Figure, budget: Budget) -> Spread | None:
        """A fold that has no figure, such as the AUC of one class, needs no floor."""
        floors = [figure.floor(run, budget) for run in self.runs]
        lacking = [run for run, floor in zip(self.runs, floors, strict=True) if floor is None]
        if len(lacking) == len(floors) or not all(
            math.isnan(figure.value(run, NO_ATTACK)) for run in lacking
        ):
            return None
        return Spread(tuple(math.nan if floor is None else floor for floor in floors))

    @cached_property
    def _tallies(self) -> list[Tally]:
        return [Tally(run) for run in self.runs]
