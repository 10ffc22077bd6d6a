"""Model selection: each candidate's scores on validation graphs, fold by fold, and the choice."""

import math
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from graphcert._defending.candidates import CandidateClassifier
from graphcert._errors import GraphCertError, GraphCertWarning
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.labels import column, factorize
from graphcert._methods.defence import Candidate, Defence
from graphcert._types import Array, Label
from graphcert.models._learning.targets import class_weights
from graphcert.models._robust.for_budget import Prior

# In standard errors: a difference beyond the noise; and one that drops a candidate early.
NOISE, HOPELESS = 2, 3
# With so many validation graphs, another fold would seldom change the choice.
_ENOUGH_GRAPHS = 1_000
# Under a limit on time, one graph in so many shows what a first fold will cost.
_PILOT, _LEAST_TO_THIN = 10, 200
# The winner is trained again, on five folds in place of four.
_FINAL_TRAINING = 1.25


@dataclass(eq=False)
class ValidationScores:
    candidate: CandidateClassifier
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

    def add_fold(
        self, prior: Prior, held: Dataset, budget: Mapping[str, float], workers: int | None
    ) -> None:
        options = {"workers": workers, "progress": False, **self.candidate.options}
        started = time.monotonic()
        with warnings.catch_warnings():
            # What holds for the winner is said when it certifies.
            warnings.simplefilter("ignore", GraphCertWarning)
            defence = Defence(self.candidate.build(prior), budget)
            self.training_seconds = time.monotonic() - started
            if self.candidate.survives is None:
                run = [c for c in defence.certify(held, **options) if c.y is not None]
                found = [(c.y, c._right, c._right and c.certifies(budget)) for c in run]
            else:
                each = zip(
                    held, *self.candidate.survives(defence.classifier.model, held), strict=True
                )
                found = [
                    (g.y, label == g.y, label == g.y and bool(kept)) for g, label, kept in each
                ]
        for y, is_right, is_certified in found:
            self.classes.append(y)
            self.right.append(is_right)
            self.certified.append(is_certified)
        self.seconds = time.monotonic() - started

    def importance(self, count: int) -> Array:
        """What each of the first so many validation graphs counts for."""
        if not (self.balanced and count):
            return np.ones(count)
        targets = factorize(column(self.classes[:count]))[0]
        return np.asarray(class_weights(targets)[targets])

    def as_row(self, chosen: bool) -> Candidate:
        name, method, _, obstacle, *_ = self.candidate
        if not self.right:
            return Candidate(name, method, chosen=chosen, note=obstacle or self.note)
        flags, importance = [self.right, self.certified], self.importance(len(self.right))
        accuracy, certified = np.average(flags, axis=1, weights=importance).tolist()
        return Candidate(name, method, len(self.right), accuracy, certified, chosen, self.note)


def tied_with_best(
    scores: Sequence[ValidationScores],
    measure: Callable[[ValidationScores], list[bool]],
    errors: float,
) -> list[ValidationScores]:
    """Those within so many standard errors of the leader, on the graphs that all have seen."""
    shared = min(len(measure(each)) for each in scores)
    flags = np.array([measure(each)[:shared] for each in scores]) * scores[0].importance(shared)
    behind = flags[flags.sum(axis=1).argmax()] - flags
    # Only graphs on which two differ tell them apart, as in McNemar's test.
    return [
        each
        for each, lag in zip(scores, behind, strict=True)
        if lag.sum() <= errors * math.sqrt(lag @ lag)
    ]


def winner(scores: Sequence[ValidationScores], floor: ValidationScores) -> ValidationScores:
    """Certified accuracy decides; where that ties, accuracy. Where both tie the floor wins, since
    it holds against any budget."""
    robust = tied_with_best(scores, lambda each: each.certified, NOISE)
    accurate = tied_with_best(robust, lambda each: each.right, NOISE)
    if floor in accurate:
        return floor
    shared = min(len(each.right) for each in accurate)
    importance = accurate[0].importance(shared)
    return max(
        accurate, key=lambda s: importance @ s.certified[:shared] + importance @ s.right[:shared]
    )


class ModelSelection:
    """Validates fold by fold, and drops the candidates that fall behind or would overrun."""

    def __init__(
        self,
        scores: Sequence[ValidationScores],
        budget: Mapping[str, float],
        workers: int | None,
        deadline: float,
    ) -> None:
        """The first is the floor, which costs next to nothing and always stays."""
        self.floor, *others = scores
        self.running = [self.floor, *(each for each in others if not each.candidate.obstacle)]
        self.refusals: list[GraphCertError] = []
        self._budget, self._workers, self._deadline = budget, workers, deadline

    def run(self, prior: Prior, advance: Callable[[float], None]) -> None:
        for part, held in prior.folds():
            first = not self.floor.right
            if not first and not self._has_time(sum(each.seconds for each in self.running)):
                break
            for each in list(self.running):
                self._step(each, part, held, first)
                advance(first)
            near = tied_with_best(self.running, lambda each: each.certified, HOPELESS)
            for each in self.running[1:]:
                if each not in near:
                    self._drop(each, "fell behind")
            if len(near) == 1 or len(self.floor.right) >= _ENOUGH_GRAPHS:
                break

    def _step(self, scores: ValidationScores, part: Prior, held: Dataset, first: bool) -> None:
        try:
            if first and scores is not self.floor and not self._fits(scores, part, held):
                self._drop(scores, "no time")
            else:
                scores.add_fold(part, held, self._budget, self._workers)
        except GraphCertError as error:
            if scores is self.floor:
                raise
            self.refusals.append(error)
            self._drop(scores, f"refused: {' '.join(str(error).split())}")

    def _fits(self, scores: ValidationScores, part: Prior, held: Dataset) -> bool:
        if self._deadline == math.inf or not self._has_time(0):
            return self._has_time(0)
        pilot = ValidationScores(scores.candidate)
        step = _PILOT if len(part.graphs) >= _LEAST_TO_THIN else 1
        pilot.add_fold(part.thinned(step), held[::_PILOT], self._budget, self._workers)
        training, certifying = step * pilot.training_seconds, pilot.seconds - pilot.training_seconds
        return self._has_time(training + _PILOT * certifying, training)

    def _has_time(self, seconds: float, training: float = 0.0) -> bool:
        longest = max(training, *(each.training_seconds for each in self.running))
        return time.monotonic() + seconds + _FINAL_TRAINING * longest < self._deadline

    def _drop(self, scores: ValidationScores, why: str) -> None:
        scores.note = why
        self.running.remove(scores)
