"""What `defend` chooses for: the task, the attack, and the figure of each target."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import ArrayLike

from graphcert._defending.scores import Scores
from graphcert._errors import GraphCertError, GraphCertWarning
from graphcert._graphs.dataset import Dataset
from graphcert._methods.defence import AnyClassifier, Defence
from graphcert._results.figures import Figure
from graphcert._results.run import Run
from graphcert._tasks.task import Task
from graphcert._threats.budget import Quotas, has_share, limits_in
from graphcert._threats.threat import Scale


def quietly() -> AbstractContextManager[object]:
    """What holds for the winner is said when it certifies."""
    return warnings.catch_warnings(action="ignore", category=GraphCertWarning)


@dataclass(frozen=True)
class Goal:
    task: Task
    # By target; the one target of other tasks is None.
    figures: Mapping[str | None, Figure]
    budget: Quotas
    shared: Quotas | None = None
    edge_values: ArrayLike | None = None
    workers: int | None = None

    def validated(
        self, classifier: AnyClassifier, held: Dataset, options: Mapping[str, Any]
    ) -> list[Scores]:
        threat, budget = classifier._regions._threat, self.budget
        if has_share(budget):  # On a fold of small graphs it may come to no flip, and be refused.
            most = max(map(Scale.of, held._whole))
            if threat.typical(budget, most) != threat.counts(budget, most):
                budget = threat.narrowed(threat.typical(budget, most), limits_in(budget))
        defence = Defence(classifier, budget, self.shared, self.edge_values)
        return replace(self, budget=budget).scores_of(self.runs_of(defence, held, options))

    def runs_of(self, defence: Defence, graphs: Dataset, options: Mapping[str, Any]) -> list[Run]:
        with quietly():
            return defence._certify(
                self.task, graphs, workers=self.workers, progress=False, **options
            )

    def scores_of(self, runs: Sequence[Run]) -> list[Scores]:
        by_target = {run._task.target: run for run in runs}
        for target in self.figures.keys() - by_target.keys():
            raise GraphCertError(
                f"The model was not trained on the target {target!r}. Give graphs that have the "
                "model's own targets alone."
            )
        return [Scores.of(by_target[t], figure, self.budget) for t, figure in self.figures.items()]
