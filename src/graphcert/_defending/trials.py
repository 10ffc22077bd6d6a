"""A way's results on validation graphs, fold by fold, and the choice among such results."""

import math
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from graphcert._defending.ways import Way
from graphcert._errors import GraphCertWarning
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.labels import column, factorize
from graphcert._methods.defence import Candidate, Defence
from graphcert._types import Array, Label
from graphcert.models._class_weights import class_weights
from graphcert.models._robust.prior import Prior

# In standard errors: a difference beyond the noise; and one that ends a trial early.
NOISE, HOPELESS = 2, 3
_SMOOTHING_VOTES = 10_000


@dataclass(eq=False)
class Trial:
    way: Way
    # For each validation graph so far: whether it is right, and right and certified.
    right: list[bool] = field(default_factory=list)
    certified: list[bool] = field(default_factory=list)
    # Their classes, and whether each of those counts alike.
    classes: list[Label] = field(default_factory=list)
    balanced: bool = False
    # What the last fold took.
    training_seconds: float = 0.0
    seconds: float = 0.0
    note: str = ""

    def run(
        self,
        prior: Prior,
        held: Dataset,
        budget: Mapping[str, float],
        seed: int,
        workers: int | None,
    ) -> None:
        options: dict[str, int | None] = {"workers": workers, "progress": False}
        if self.way.method == "smoothing":
            options |= {"samples": _SMOOTHING_VOTES, "seed": seed}
        started = time.monotonic()
        with warnings.catch_warnings():
            # What holds for the winner is said when it certifies.
            warnings.simplefilter("ignore", GraphCertWarning)
            defence = Defence(self.way.build(prior), budget)
            self.training_seconds = time.monotonic() - started
            run = [c for c in defence.certify(held, **options) if c.y is not None]
        self.right += [c._right for c in run]
        self.certified += [c._right and c.certifies(budget) for c in run]
        self.classes += [c.y for c in run]
        self.seconds = time.monotonic() - started

    def importance(self, count: int) -> Array:
        """What each of the first so many validation graphs counts for."""
        if not (self.balanced and count):
            return np.ones(count)
        targets = factorize(column(self.classes[:count]))[0]
        return np.asarray(class_weights(targets)[targets])

    def as_candidate(self, chosen: bool) -> Candidate:
        name, method, _, obstacle = self.way
        if not self.right:
            return Candidate(name, method, chosen=chosen, note=obstacle or self.note)
        flags, importance = [self.right, self.certified], self.importance(len(self.right))
        accuracy, certified = np.average(flags, axis=1, weights=importance).tolist()
        return Candidate(name, method, len(self.right), accuracy, certified, chosen, self.note)


def tied_with_best(
    trials: Sequence[Trial], measure: Callable[[Trial], list[bool]], errors: float
) -> list[Trial]:
    """Those within so many standard errors of the leader, on the graphs that all have seen."""
    shared = min(len(measure(trial)) for trial in trials)
    flags = np.array([measure(trial)[:shared] for trial in trials]) * trials[0].importance(shared)
    behind = flags[flags.sum(axis=1).argmax()] - flags
    # Only graphs on which two differ tell them apart, as in McNemar's test.
    return [
        trial
        for trial, lag in zip(trials, behind, strict=True)
        if lag.sum() <= errors * math.sqrt(lag @ lag)
    ]


def winner(trials: Sequence[Trial], floor: Trial) -> Trial:
    """Certified accuracy decides; where that ties, accuracy. Where both tie the floor wins, since
    it holds against any budget."""
    robust = tied_with_best(trials, lambda trial: trial.certified, NOISE)
    accurate = tied_with_best(robust, lambda trial: trial.right, NOISE)
    if floor in accurate:
        return floor
    shared = min(len(trial.right) for trial in accurate)
    importance = accurate[0].importance(shared)
    return max(
        accurate, key=lambda t: importance @ t.certified[:shared] + importance @ t.right[:shared]
    )
