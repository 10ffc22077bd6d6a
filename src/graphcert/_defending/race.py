"""Runs the trials fold by fold, and drops those that fall behind or would overrun the time."""

import math
import time
from collections.abc import Callable, Sequence

from graphcert._defending.trials import HOPELESS, Trial, tied_with_best
from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset
from graphcert.models._robust.prior import Prior

# With so many validation graphs, another fold would seldom change the choice.
_ENOUGH_GRAPHS = 1_000
# Under a limit on time, one graph in so many shows what a first fold will cost.
_PILOT, _LEAST_TO_THIN = 10, 200
# The winner is trained again, on five folds in place of four.
_FINAL_TRAINING = 1.25

Run = Callable[[Trial, Prior, Dataset], None]


class Race:
    def __init__(self, trials: Sequence[Trial], run: Run, deadline: float) -> None:
        """The first trial is the floor's, which costs next to nothing and always stays."""
        self.floor, *others = trials
        self.running = [self.floor, *(trial for trial in others if not trial.way.obstacle)]
        self.refusals: list[GraphCertError] = []
        self._run, self._deadline = run, deadline

    def run(self, prior: Prior, advance: Callable[[float], None]) -> None:
        for part, held in prior.folds():
            first = not self.floor.right
            if not first and not self._has_time(sum(trial.seconds for trial in self.running)):
                break
            for trial in list(self.running):
                self._step(trial, part, held, first)
                advance(first)
            near = tied_with_best(self.running, lambda trial: trial.certified, HOPELESS)
            for trial in self.running[1:]:
                if trial not in near:
                    self._drop(trial, "fell behind")
            if len(near) == 1 or len(self.floor.right) >= _ENOUGH_GRAPHS:
                break

    def _step(self, trial: Trial, part: Prior, held: Dataset, first: bool) -> None:
        try:
            if first and trial is not self.floor and not self._fits(trial, part, held):
                self._drop(trial, "no time")
            else:
                self._run(trial, part, held)
        except GraphCertError as error:
            if trial is self.floor:
                raise
            self.refusals.append(error)
            self._drop(trial, f"refused: {' '.join(str(error).split())}")

    def _fits(self, trial: Trial, part: Prior, held: Dataset) -> bool:
        if self._deadline == math.inf or not self._has_time(0):
            return self._has_time(0)
        pilot, step = Trial(trial.way), _PILOT if len(part.graphs) >= _LEAST_TO_THIN else 1
        self._run(pilot, part.thinned(step), held[::_PILOT])
        training, judging = step * pilot.training_seconds, pilot.seconds - pilot.training_seconds
        return self._has_time(training + _PILOT * judging, training)

    def _has_time(self, seconds: float, training: float = 0.0) -> bool:
        longest = max(training, *(trial.training_seconds for trial in self.running))
        return time.monotonic() + seconds + _FINAL_TRAINING * longest < self._deadline

    def _drop(self, trial: Trial, why: str) -> None:
        trial.note = why
        self.running.remove(trial)
