"""The figures that a run is judged by, each at a budget and beside its floor.

Tables, gates and the summary over folds know a run only through these.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from graphcert._errors import GraphCertError, choices
from graphcert._graphs.labels import ordered
from graphcert._results.floor import baselines_of, edge_blind_at
from graphcert._results.results import Results
from graphcert._results.scores import worst_auc
from graphcert._tasks.graph_value import GraphValue
from graphcert._threats.budget import Budget
from graphcert._types import Array, Label
from graphcert.models._floor import scoring

# Where one class has more of the graphs than this, plain accuracy says little of the others.
_DOMINANT = 0.8
NO_ATTACK = {"any": 0}


@dataclass(frozen=True)
class Figure:
    # In JSON, for --figure, and among a run's baselines.
    key: str
    name: str
    # NaN if the run has nothing to measure it on.
    value: Callable[[Results, Budget], float] = field(compare=False)
    higher_is_better: bool = True

    def baselines(self, run: Results) -> dict[str, float]:
        return baselines_of(run.settings, self.key)

    def edge_blind(self, run: Results, budget: Budget) -> float | None:
        # Of values it is not measured under attacks on nodes, so the unattacked figure stands in.
        budget = {} if isinstance(run._method.task, GraphValue) else budget
        return edge_blind_at(self.baselines(run), run._method.threat, budget)

    def floor(self, run: Results, budget: Budget) -> float | None:
        """That of the best baseline; None where none was measured."""
        scores = (self.baselines(run).get("majority"), self.edge_blind(run, budget))
        known = [score for score in scores if score is not None and math.isfinite(score)]
        return (max if self.higher_is_better else min)(known, default=None)

    def is_worse(self, value: float, other: float | None) -> bool:
        """Beyond the last bits, in which two ways to the same mean may differ."""
        if other is None or math.isclose(value, other, rel_tol=1e-12):
            return False
        return value < other if self.higher_is_better else value > other


def _if_labelled(value: Callable[[Results, Budget], float]) -> Callable[[Results, Budget], float]:
    """A fold may know none of a task's targets."""
    return lambda run, budget: value(run, budget) if is_labelled(run) else math.nan


def is_labelled(run: Results) -> bool:
    return any(certificate.y is not None for certificate in run)


def _mean_width(run: Results, budget: Budget) -> float:
    ends = (certificate.interval(budget) for certificate in run)
    return sum(0 if low == high else high - low for low, high in ends) / len(run)


def _share_certified(run: Results, budget: Budget) -> float:
    return sum(certificate.certifies(budget) for certificate in run) / len(run)


def _truths_and_values(run: Results) -> tuple[list[Label], Array]:
    labelled = run._labelled()
    return [c.y for c in labelled], np.array([c.value for c in labelled])


def _mean_distance(power: int, run: Results, budget: Budget) -> float:
    ys, found = _truths_and_values(run)
    return float(np.mean(np.abs(found - np.array(ys, float)) ** power) ** (1 / power))


def _plain_auc(run: Results, budget: Budget) -> float:
    ys, found = _truths_and_values(run)
    second = classes_of(run)[1]
    return worst_auc(np.column_stack([found, found]), np.array([y == second for y in ys]))


ACCURACY = Figure(scoring.ACCURACY, "certified accuracy", _if_labelled(Results.certified_accuracy))
BALANCED = Figure(
    scoring.BALANCED,
    "balanced certified accuracy",
    _if_labelled(partial(Results.certified_accuracy, balanced=True)),
)
CERTIFIED = Figure("certified", "share certified", _share_certified)
AUC = Figure(scoring.AUC, "certified AUC", _if_labelled(Results.certified_auc))
ERROR = Figure(scoring.ERROR, "certified error", _if_labelled(Results.certified_error), False)
WIDTH = Figure("width", "interval width", _mean_width, False)
# Of the predictions themselves, whatever the budget. They go with the figure that bounds them.
UNCERTIFIED: dict[Figure, list[Figure]] = {
    ERROR: [
        Figure("mae", "MAE", _if_labelled(partial(_mean_distance, 1)), False),
        Figure("rmse", "RMSE", _if_labelled(partial(_mean_distance, 2)), False),
    ],
    AUC: [Figure("plain_auc", "AUC", _if_labelled(_plain_auc))],
}


def has_values(run: Results) -> bool:
    """Whether its certificates are intervals: of a value, or of a class's score."""
    return bool(run) and isinstance(run[0]._method.task, GraphValue)


def target_of(run: Results) -> str | None:
    """Of a run that is one of several tasks."""
    return run[0]._method.task.settings().get("target")


def classes_of(run: Results) -> tuple[Label, ...]:
    """The two that a run of scores ranks; else none."""
    return tuple(run[0]._method.task.settings().get("classes", ()))


def figures_of(*runs: Results) -> list[Figure]:
    """Those of one run, or of its folds together. The first is the one to lead with."""
    if isinstance(task := runs[0]._method.task, GraphValue):
        if not any(map(is_labelled, runs)):
            return [CERTIFIED, WIDTH] if task.has_accuracy else [WIDTH]
        if not task.classes:
            return [ERROR, WIDTH]
        return [AUC, BALANCED, ACCURACY] if task.has_accuracy else [AUC]
    if not all(map(is_labelled, runs)):
        return [CERTIFIED]
    return [ACCURACY, BALANCED] if dominant_class(runs) is None else [BALANCED, ACCURACY]


def figure_called(key: str, figures: Sequence[Figure]) -> Figure:
    known = {figure.key: figure for figure in figures}
    if not isinstance(key, str) or key not in known:
        raise GraphCertError(f"These runs have no figure {key!r}. {choices(key, known)}")
    return known[key]


def class_figures(*runs: Results) -> list[Figure]:
    """The certified accuracy of each class. These have no floor."""

    def of_class(label: Label, run: Results, budget: Budget) -> float:
        occurs = any(certificate.y == label for certificate in run)
        return run.certified_accuracy(budget, label=label) if occurs else math.nan

    return [Figure(f"class {y}", f"class {y}", partial(of_class, y)) for y in class_sizes(runs)]


def class_sizes(runs: Iterable[Results]) -> dict[Label, int]:
    sizes = Counter(c.y for run in runs for c in run if c.y is not None)
    return {label: sizes[label] for label in ordered(sizes)}


def dominant_class(runs: Iterable[Results]) -> tuple[Label, float] | None:
    """The class that has most of the graphs, but not all, and its share."""
    sizes = class_sizes(runs)
    shares = ((label, size / sum(sizes.values())) for label, size in sizes.items())
    return next(((label, share) for label, share in shares if _DOMINANT < share < 1), None)
