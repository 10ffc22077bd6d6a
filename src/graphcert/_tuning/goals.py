"""What tuning optimises: a certified figure of the validation runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from graphcert._errors import GraphCertError, choices
from graphcert._results.certificate import Certificate
from graphcert._results.figures import ACCURACY, ERROR, Figure, figures_of, is_labelled
from graphcert._results.run import Run
from graphcert._tasks.task import Task
from graphcert._threats.budget import format_budget
from graphcert._types import Array

_KINDS = ("accuracy", "area", "score")
_MOST_STEPS = 20
_MOST_CELLS = 20_000


@dataclass(frozen=True)
class Goal:
    """For classes: a summary of which graphs are certified at which budgets."""

    kind: str
    budget: dict[str, float]
    figure: Figure = ACCURACY
    # Those that count, once the runs have told.
    targets: tuple[Task, ...] = ()

    # The rank of a candidate that certifies nothing.
    useless: ClassVar[float] = -1.0

    def __post_init__(self) -> None:
        if self.kind not in _KINDS:
            raise GraphCertError(f"There is no goal {self.kind!r}. {choices(self.kind, _KINDS)}")
        if not any(self.budget.values()):
            raise GraphCertError("A budget of no flips needs no noise. Allow one flip or more.")
        if self.kind != "accuracy" and math.inf in self.budget.values():
            raise GraphCertError(f"The goal {self.kind!r} needs a finite budget. Give numbers.")
        if self.kind == "score" and self.perfect > _MOST_CELLS:
            raise GraphCertError(
                f"The score would count {self.perfect:,.0f} budgets, and {_MOST_CELLS:,} is the "
                "most. Lower the budget, or use the goal 'area'."
            )

    @property
    def perfect(self) -> float:
        return math.prod(n + 1 for n in self.budget.values()) if self.kind == "score" else 1

    @property
    def steps(self) -> list[dict[str, float]]:
        """Budgets that rise evenly from the least flips to the whole budget."""
        count = min(_MOST_STEPS, int(max(self.budget.values())))
        return [
            {key: int(flips) * step // count for key, flips in self.budget.items()}
            for step in range(1, count + 1)
        ]

    @property
    def least(self) -> list[dict[str, float]]:
        """Noise is of no use unless it can certify one of these."""
        if self.kind == "score":
            return [{key: 1} for key, flips in self.budget.items() if flips]
        return [self.budget] if self.kind == "accuracy" else self.steps[:1]

    @property
    def budgets(self) -> list[dict[str, float]]:
        return [self.budget] if self.kind == "accuracy" else self.steps

    @property
    def uncertified_name(self) -> str:
        return "accuracy"

    def judging(self, runs: Sequence[Run]) -> Self:
        """With what a run for each target tells."""
        return replace(self, targets=(runs[0]._task,))

    def uncertified(self, runs: Sequence[Run]) -> float:
        """The figure without an attack."""
        return float(np.mean([each._right for each in runs[0]]))

    def hits(self, runs: Sequence[Run]) -> Array:
        """Whether each graph (row) is correct and certified at each budget (column)."""
        (run,) = runs
        correct = np.array([[each._right] for each in run])
        return np.asarray(np.array([self._certified(each) for each in run]) & correct)

    def _certified(self, certificate: Certificate) -> Array:
        if self.kind == "score":
            return certificate.grid({key: int(n) for key, n in self.budget.items()}).ravel()
        return np.array([certificate.certifies(budget) for budget in self.budgets])

    def value(self, hits: Array) -> float:
        return float((hits.mean(axis=0) > 0.5).sum() if self.kind == "score" else hits.mean())

    def rank(self, hits: Array) -> float:
        """The value, with the many ties of the score broken by certified accuracy."""
        return self.value(hits) + (float(hits.mean()) / 2 if self.kind == "score" else 0)

    def show(self, value: float) -> str:
        return f"{value:.0f}" if self.kind == "score" else self.show_figure(value)

    def show_figure(self, value: float) -> str:
        return f"{value:.1%}"

    def __str__(self) -> str:
        words = {
            "accuracy": "{name} at {budget}",
            "area": "mean {name} up to {budget}",
            "score": "budgets up to {budget} certified on over half of the graphs",
        }
        return words[self.kind].format(name=self.figure.name, budget=format_budget(self.budget))


class IntervalGoal(Goal):
    """For values and scores: the figure that leads for the first target, as the mean over the
    targets that have it. An error and an AUC have no common scale."""

    useless = -math.inf

    def __post_init__(self) -> None:
        if self.kind == "score":
            raise GraphCertError(
                "The goal 'score' counts right answers, and an interval is only near. Leave the "
                "goal out, or use 'area'."
            )
        super().__post_init__()

    @property
    def perfect(self) -> float:
        return 0 if self.figure == ERROR else 1

    @property
    def uncertified_name(self) -> str:
        return self.figure.uncertified[0].name

    def judging(self, runs: Sequence[Run]) -> Self:
        figure, counted = leading_figure(runs)
        return replace(self, figure=figure, targets=tuple(run._task for run in counted))

    def uncertified(self, runs: Sequence[Run]) -> float:
        plain = self.figure.uncertified[0]
        return float(np.mean([plain.value(run, {}) for run in runs if run._task in self.targets]))

    def hits(self, runs: Sequence[Run]) -> Array:
        """The figure of each target (row) at each budget (column)."""
        counted = [run for run in runs if run._task in self.targets]
        return np.array([[self.figure.value(run, b) for b in self.budgets] for run in counted])

    def rank(self, hits: Array) -> float:
        return self.value(hits) if self.figure.higher_is_better else -self.value(hits)

    def show_figure(self, value: float) -> str:
        return f"{value:.4g}"


def leading_figure(runs: Sequence[Run]) -> tuple[Figure, list[Run]]:
    """Of values and scores: that of the first target, and the runs that have it."""
    leads = [(figures_of(run)[0], run) for run in runs if is_labelled(run)]
    # An AUC needs both classes.
    leads = [(f, run) for f, run in leads if not math.isnan(f.uncertified[0].value(run, {}))]
    if not leads:
        raise GraphCertError(
            "No target has a value, or both of its classes, among the validation graphs. Give "
            "more of them."
        )
    return leads[0][0], [run for figure, run in leads if figure == leads[0][0]]
