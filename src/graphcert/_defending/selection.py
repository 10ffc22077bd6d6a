"""Model selection: each candidate's scores on validation graphs, fold by fold."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import TypeAlias, cast

from graphcert._defending.candidates import AnyPrior, CandidateClassifier
from graphcert._defending.choice import HOPELESS, tied_with_best
from graphcert._defending.goal import Goal, quietly
from graphcert._defending.scores import Scores, Terms
from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset
from graphcert._methods.defence import AnyClassifier, Candidate
from graphcert._threads import limited_blas, started
from graphcert.models._builtin import BuiltIn
from graphcert.models._learning.selection import enough_folds

# With so many validation graphs, another fold would seldom change the choice.
_ENOUGH_GRAPHS = 1_000
# Under a limit on time, one graph in so many shows what a first fold will cost.
_PILOT, _LEAST_TO_THIN = 10, 200
# The winner is trained again, on five folds in place of four.
_FINAL_TRAINING = 1.25

_Training: TypeAlias = Callable[[], AnyClassifier]


@dataclass(eq=False)
class Trial:
    candidate: CandidateClassifier
    goal: Goal
    # For each target, on the validation graphs so far.
    scores: list[Scores] = field(default_factory=list)
    # Those of the last fold, and what it took.
    last: list[Scores] = field(default_factory=list)
    training_seconds: float = 0.0
    seconds: float = 0.0
    note: str = ""
    refusal: GraphCertError | None = None

    def trained(self, prior: AnyPrior) -> AnyClassifier:
        began = time.monotonic()
        classifier = self.candidate.build(prior)
        self.training_seconds = time.monotonic() - began
        return classifier

    def add_fold(self, classifier: AnyClassifier, held: Dataset, floor: "Trial") -> None:
        """The `floor` has had this fold."""
        began, candidate = time.monotonic(), self.candidate
        if candidate.falls_back and not cast(BuiltIn, classifier.model).reads_edges():
            found = floor.last
        elif candidate.estimate is None:
            found = self.goal.validated(classifier, held, candidate.options)
        else:
            found = [candidate.estimate(classifier.model, held)]
        earlier = self.scores or [Scores()] * len(found)
        self.scores = [own.joined(more) for own, more in zip(earlier, found, strict=True)]
        self.last, self.seconds = found, self.training_seconds + time.monotonic() - began

    @property
    def terms(self) -> list[Terms]:
        each = zip(self.scores, self.goal.figures.values(), strict=True)
        return [scores.terms(figure) for scores, figure in each]

    def as_row(self, target: int, chosen: bool) -> Candidate:
        name, method, _, obstacle, *_ = self.candidate
        named, figure = list(self.goal.figures.items())[target]
        kind = "shared" if self.goal.shared else figure.key.removeprefix("balanced_")
        note, counted = obstacle or self.note, f"{self.goal.task.noun}s"
        row = Candidate(name, method, 0, None, None, chosen, note, named, kind, counted)
        if not (count := len(self.scores[target].known) if self.scores else 0):
            return row
        terms = self.scores[target].terms(figure)
        clean, certified = (round(abs(float(each.sum())), 12) for each in terms[:2])
        return row._replace(graphs=count, clean=clean, certified=certified)


def terms_by_target(trials: Sequence[Trial]) -> list[Sequence[Terms]]:
    return list(zip(*(trial.terms for trial in trials), strict=True))


def most_folds(graphs: int) -> int:
    return enough_folds(graphs, _ENOUGH_GRAPHS)


class ModelSelection:
    """Validates fold by fold, and drops the candidates that fall behind or would overrun."""

    def __init__(self, trials: Sequence[Trial], deadline: float, *, at_once: bool) -> None:
        """The first is the floor, which costs next to nothing and always stays. `at_once` says
        whether several may train at the same time."""
        self.floor, *others = trials
        self.running = [self.floor, *(each for each in others if not each.candidate.obstacle)]
        # Under a limit on time, what each took decides whether the next starts.
        self._deadline, self._at_once = deadline, at_once and deadline == math.inf

    def run(self, prior: AnyPrior, advance: Callable[[float], None]) -> None:
        """It advances by 1 for each of `most_folds`, validated or spared."""
        left = most_folds(len(prior.graphs))
        for part, held in prior.folds():
            first = not self.floor.scores
            if not first and not self._has_time(sum(each.seconds for each in self.running)):
                break
            share, left = (left > 0) / len(self.running), left - 1
            with quietly(), self._training(part) as classifiers:
                for each, classifier in classifiers:
                    self._step(each, classifier, part, held, first)
                    advance(share)
            every = list(enumerate(self.running))
            near = [
                tied_with_best(terms, range(len(every)), HOPELESS)
                for terms in terms_by_target(self.running)
            ]
            for index, each in every[1:]:
                if not any(index in own for own in near):
                    self._drop(each, "fell behind")
            if all(len(own) == 1 for own in near) or len(self.floor.scores[0].ys) >= _ENOUGH_GRAPHS:
                break
        advance(max(0, left))

    @contextmanager
    def _training(self, part: AnyPrior) -> Iterator[Iterable[tuple[Trial, _Training]]]:
        """The floor comes first. The others are validated as they finish, while the rest train."""
        floor, *others = ((each, partial(each.trained, part)) for each in self.running)
        if not self._at_once:
            yield floor, *others
            return
        others.reverse()  # The dearest start first.
        with limited_blas(1), started([work for _, work in others]) as finished:
            yield chain([floor], ((others[i][0], classifier) for i, classifier in finished))

    def _step(
        self,
        trial: Trial,
        classifier: _Training,
        part: AnyPrior,
        held: Dataset,
        first: bool,
    ) -> None:
        try:
            if first and trial is not self.floor and not self._fits(trial, part, held):
                self._drop(trial, "no time")
            else:
                trial.add_fold(classifier(), held, self.floor)
        except GraphCertError as error:
            if trial is self.floor:
                raise
            trial.refusal = error
            self._drop(trial, f"refused: {' '.join(str(error).split())}")

    def _fits(self, trial: Trial, part: AnyPrior, held: Dataset) -> bool:
        if self._deadline == math.inf or not self._has_time(0):
            return self._has_time(0)
        pilot = Trial(trial.candidate, trial.goal)
        step = _PILOT if len(part.graphs) >= _LEAST_TO_THIN else 1
        pilot.add_fold(pilot.trained(part.thinned(step)), held[::_PILOT], self.floor)
        training, certifying = step * pilot.training_seconds, pilot.seconds - pilot.training_seconds
        return self._has_time(training + _PILOT * certifying, training)

    def _has_time(self, seconds: float, training: float = 0.0) -> bool:
        longest = max(training, *(each.training_seconds for each in self.running))
        return time.monotonic() + seconds + _FINAL_TRAINING * longest < self._deadline

    def _drop(self, trial: Trial, why: str) -> None:
        trial.note = why
        self.running.remove(trial)
