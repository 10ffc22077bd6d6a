"""What tuning maximises. Every goal is a summary of which graphs are certified at which budgets."""

import math
from dataclasses import dataclass

import numpy as np

from graphcert._errors import GraphCertError, choices
from graphcert._results.certificate import Certificate
from graphcert._results.run import Run
from graphcert._threats.budget import format_budget
from graphcert._types import Array

_KINDS = ("accuracy", "area", "score")
_MOST_STEPS = 20
_MOST_CELLS = 20_000


@dataclass(frozen=True)
class Goal:
    kind: str
    budget: dict[str, float]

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

    def hits(self, run: Run) -> Array:
        """Whether each graph (row) is correct and certified at each budget (column)."""
        correct = np.array([[each.prediction == each.y] for each in run])
        return np.asarray(np.array([self._certified(each) for each in run]) & correct)

    def _certified(self, certificate: Certificate) -> Array:
        if self.kind == "score":
            return certificate.grid({key: int(n) for key, n in self.budget.items()}).ravel()
        budgets = [self.budget] if self.kind == "accuracy" else self.steps
        return np.array([certificate.certifies(budget) for budget in budgets])

    def value(self, hits: Array) -> float:
        return float((hits.mean(axis=0) > 0.5).sum() if self.kind == "score" else hits.mean())

    def rank(self, hits: Array) -> float:
        """The value, with the many ties of the score broken by certified accuracy."""
        return self.value(hits) + (float(hits.mean()) / 2 if self.kind == "score" else 0)

    def show(self, value: float) -> str:
        return f"{value:.0f}" if self.kind == "score" else f"{value:.1%}"

    def __str__(self) -> str:
        words = {
            "accuracy": "certified accuracy at {}",
            "area": "mean certified accuracy up to {}",
            "score": "budgets up to {} certified on over half of the graphs",
        }
        return words[self.kind].format(format_budget(self.budget))
