"""The figures that a run is judged by, each at a budget and beside its floor.

Tables, gates and summaries know a run only through these.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from graphcert._errors import GraphCertError, choices
from graphcert._graphs.labels import ordered
from graphcert._results.floor import baselines_of, edge_blind_at
from graphcert._results.results import Results, worst_auc
from graphcert._threats.budget import Budget, Quotas
from graphcert._types import Array, Label
from graphcert.models._floor import scoring

NO_ATTACK: Quotas = {"any": 0}
CONFIDENCE = 0.95


@dataclass(frozen=True)
class Figure:
    # In `Task.figures`, in JSON, for --figure, and among a run's baselines.
    key: str
    name: str
    # NaN if the run has nothing to measure it on.
    value: Callable[[Results, Budget], float] = field(compare=False)
    higher_is_better: bool = True
    _: KW_ONLY
    # At or past this, it promises nothing.
    worthless: float = 0
    # How a result opens with it, and whether it is then a share of what was certified.
    claim: str = "the {name} of {these} is {value}"
    is_share: bool = False
    # For readers: what it is, and what an interval without an end does to it.
    meaning: str = ""
    if_unbounded: str = ""
    # The figures of the predictions themselves, whatever the budget, that it bounds.
    uncertified: tuple["Figure", ...] = ()

    @property
    def short_name(self) -> str:
        return self.name.removeprefix("certified ")

    def baselines(self, run: Results) -> dict[str, float]:
        return baselines_of(run.settings, self.key)

    def edge_blind(self, run: Results, budget: Budget) -> float | None:
        # Of values it is not measured under attacks on nodes, so the unattacked figure stands in.
        budget = {} if run._task.has_intervals else budget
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


def labelled_count(run: Results) -> int:
    return sum(certificate.y is not None for certificate in run)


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
    second = run._task.classes[1]
    return worst_auc(np.column_stack([found, found]), np.array([y == second for y in ys]))


ACCURACY = Figure(
    scoring.ACCURACY,
    "certified accuracy",
    _if_labelled(Results.certified_accuracy),
    claim="{value} of {these} are proven to keep their correct class",
    is_share=True,
)
BALANCED = Figure(
    scoring.BALANCED,
    "balanced certified accuracy",
    _if_labelled(partial(Results.certified_accuracy, balanced=True)),
    claim=ACCURACY.claim,
    is_share=True,
)
CERTIFIED = Figure(
    "certified",
    "share certified",
    _share_certified,
    claim="{value} of {these} are proven to keep their answer",
    is_share=True,
)
AUC = Figure(
    scoring.AUC,
    "certified AUC",
    _if_labelled(Results.certified_auc),
    # That of a guess.
    worthless=0.5,
    claim="the ROC-AUC on {these} is proven to be at least {value}",
    meaning="Certified AUC is the ROC-AUC that is left when every score goes to the worse end of "
    "its interval.",
    if_unbounded="Each of them loses all its pairs in the AUC.",
    uncertified=(Figure("plain_auc", "AUC", _if_labelled(_plain_auc)),),
)
ERROR = Figure(
    scoring.ERROR,
    "certified error",
    _if_labelled(Results.certified_error),
    higher_is_better=False,
    worthless=math.inf,
    claim="the mean absolute error on {these} is proven to be at most {value}",
    meaning="Certified error is the mean distance from the truth to the far end of each interval: "
    "no attack within the budget makes the MAE larger. Lower is better.",
    if_unbounded="One such graph makes the error unbounded.",
    uncertified=(
        Figure("mae", "MAE", _if_labelled(partial(_mean_distance, 1)), higher_is_better=False),
        Figure("rmse", "RMSE", _if_labelled(partial(_mean_distance, 2)), higher_is_better=False),
    ),
)
WIDTH = Figure(
    "width",
    "interval width",
    _mean_width,
    higher_is_better=False,
    worthless=math.inf,
    claim="the values of {these} are proven to stay in intervals of mean width {value}",
    meaning="No target is known, so the figure is the mean width of the intervals. "
    "Lower is better.",
)
# Those that a task can name.
FIGURES = {figure.key: figure for figure in (ACCURACY, BALANCED, CERTIFIED, AUC, ERROR, WIDTH)}


def figures_of(*runs: Results) -> list[Figure]:
    """Those of one run, or of its folds together. The first is the one to lead with."""
    ys = [[certificate.y for certificate in run] for run in runs]
    return [FIGURES[key] for key in runs[0]._task.figures(ys)]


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


class FigureAtBudget(NamedTuple):
    """A figure at one budget, in each fold."""

    budget: Quotas
    # None where a run was not asked about the budget; and where one has no baselines.
    value: Spread | None
    floor: Spread | None
    # Whether it is short of the floor only where the model is the floor, which is the best of
    # several on the test data.
    is_excused: bool = False

    @property
    def mean(self) -> float:
        return math.nan if self.value is None else self.value.mean

    def is_below_floor(self, figure: Figure) -> bool:
        """Or above it, if less is better."""
        if self.is_excused or not (self.value and self.floor):
            return False
        return figure.is_worse(self.value.mean, self.floor.mean)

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
