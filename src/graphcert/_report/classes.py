"""Certified accuracy class by class, for the report."""

from collections.abc import Mapping, Sequence

import numpy as np

from graphcert._report.words import budget_words
from graphcert._results.figures import ACCURACY, BALANCED, NO_ATTACK, class_sizes
from graphcert._results.results import Results
from graphcert._results.tally import Tally
from graphcert._text import percent
from graphcert._types import Array

# With more, the largest are shown.
_MOST_CLASSES = 50


class Classes:
    def __init__(self, run: Results, tally: Tally) -> None:
        self._run, self._tally, self._sizes = run, tally, class_sizes([run])
        place = {label: i for i, label in enumerate(self._sizes)}
        self._codes = np.array([place.get(certificate.y, -1) for certificate in run])

    def shares(self, budget: Mapping[str, float]) -> Array:
        """Each class's certified accuracy."""
        tally = self._tally
        hits = tally.certified(budget) if any(budget.values()) else tally.counted
        counts = np.bincount(self._codes[hits], minlength=len(self._sizes))
        return np.asarray(counts / list(self._sizes.values()))

    def rows(self, budgets: Sequence[Mapping[str, float]]) -> list[list[str]]:
        """A header, the classes, and then each mean with its floor. Nothing for a single class."""
        if len(self._sizes) < 2:
            return []
        run, sizes, budgets = self._run, list(self._sizes.values()), [NO_ATTACK, *budgets]
        shares = np.column_stack([self.shares(budget) for budget in budgets])
        words = (f"Against {budget_words(budget, self._tally.threat)}" for budget in budgets[1:])
        rows = [["Class", f"{run._noun.capitalize()}s", "No attack", *words]]
        largest = np.argsort(np.negative(sizes), kind="stable")[:_MOST_CLASSES]
        for i, label in enumerate(self._sizes):
            if i in largest:
                rows.append([str(label), f"{sizes[i]:,}", *map(percent, shares[i])])
        if left := len(sizes) - len(largest):
            rows.append([f"and {left:,} smaller classes", *[""] * (len(budgets) + 1)])
        means = (
            (BALANCED, "Balanced", "Balanced floor", shares.mean(axis=0)),
            (ACCURACY, f"All {run._noun}s", "Floor", np.average(shares, axis=0, weights=sizes)),
        )
        for figure, name, floor_name, mean in means:
            rows.append([name, f"{sum(sizes):,}", *map(percent, mean)])
            if figure.baselines(run):
                rows.append(
                    [floor_name, "", *(percent(figure.floor(run, b) or 0) for b in budgets)]
                )
        return rows
