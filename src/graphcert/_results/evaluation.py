"""Folds x targets of runs, read as one: each figure is a mean over the targets, then the folds."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from graphcert._results.figures import (
    ACCURACY,
    AUC,
    ERROR,
    Figure,
    has_values,
    target_of,
)
from graphcert._results.folds import Spread
from graphcert._results.results import Results
from graphcert._results.tasks import Tasks, gathered
from graphcert._threats.budget import Budget
from graphcert._types import Label, PathLike

Fold: TypeAlias = Results | Sequence[Results] | Mapping[str, Results]


class Evaluation:
    """A `Run` for each fold and target, as `evaluate` returns them."""

    def __init__(self, folds: Iterable[Fold], folder: PathLike | None = None) -> None:
        """Each fold is a run, or a list or dict with a run for each target."""
        self.folder = None if folder is None else Path(folder)
        each = list(map(_by_target, folds))
        self.runs = tuple(run for fold in each for run in fold.values())
        self._old = gathered([fold.get(None) or fold for fold in each], self.folder)  # type: ignore[arg-type]
        self.targets = {
            name: Evaluation(fold[name] for fold in each) for name in each[0] if name is not None
        }

    @property
    def accuracy(self) -> float:
        return self._mean(ACCURACY, lambda run: run.accuracy)

    def certified_accuracy(
        self, budget: Budget, *, label: Label = None, among: str = "all", balanced: bool = False
    ) -> float:
        def share(run: Results) -> float:
            return run.certified_accuracy(budget, label=label, among=among, balanced=balanced)

        return self._mean(ACCURACY, share, label)

    def certified_error(self, budget: Budget) -> float:
        return self._mean(ERROR, lambda run: run.certified_error(budget))

    def certified_auc(self, budget: Budget) -> float:
        return self._mean(AUC, lambda run: run.certified_auc(budget))

    @property
    def baselines(self) -> dict[str, float]:
        keys = dict.fromkeys(key for run in self.runs for key in run.baselines)
        return {
            key: Spread(tuple(run.baselines.get(key, math.nan) for run in self.runs)).mean
            for key in keys
        }

    def _mean(
        self, figure: Figure, value: Callable[[Results], float], label: Label = None
    ) -> float:
        old = self._old
        tasks = list(old.having(figure).values()) if isinstance(old, Tasks) else [old]
        folds = zip(*(task.runs for task in tasks or [old]), strict=True)
        return Spread(tuple(Spread(tuple(map(value, fold))).mean for fold in folds)).mean

    def report(self, path: PathLike) -> None:
        from graphcert._report.folds_page import folds_page
        from graphcert._report.page import write_page

        write_page(folds_page([("evaluation", self._old)]), path)

    def __str__(self) -> str:
        from graphcert._report import comparing, over_folds
        from graphcert._report.values.text import overview

        old = self._old
        if has_values(self.runs[0]):
            return overview(old)
        if len(self.runs) == 1:
            return str(self.runs[0])
        return over_folds.folds_text(old, old.leads, comparing.usual_budgets([old]))

    def __repr__(self) -> str:
        return f"Evaluation({len(self.runs)} runs)"


def _by_target(fold: Fold) -> Mapping[str | None, Results]:
    if isinstance(fold, Results):
        return {None: fold}
    runs = fold.values() if isinstance(fold, Mapping) else fold
    return {target_of(run): run for run in runs}
