"""Whether the test graphs bear out the gain that validation promised."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from graphcert._defending.conclusion import figure_name
from graphcert._defending.goal import Goal
from graphcert._defending.problem import Problem
from graphcert._defending.scores import Terms, mean
from graphcert._graphs.dataset import Dataset
from graphcert._methods.defence import Defence
from graphcert._results.evaluation import Evaluation
from graphcert._results.figures import CONFIDENCE, ERROR, FigureAtBudget, Spread
from graphcert._results.run import Run
from graphcert._types import Array


class Tested(NamedTuple):
    """The runs of a defence and of its floor on the same test graphs, and each graph's group."""

    own: Sequence[Run]
    floor: Sequence[Run]
    groups: Array


class Gain(NamedTuple):
    """On test graphs, by how much the certified figure is better than that of the floor that
    `defend` trained. The interval's ends are NaN if there is none."""

    figure: str
    gain: float
    low: float
    high: float

    @classmethod
    def of(cls, goal: Goal, folds: Sequence[Tested]) -> "Gain":
        def terms(runs: Sequence[Run], groups: Array) -> Terms:
            """One for each group, since its graphs are not independent."""
            each = zip(goal.scores_of(runs), goal.figures.values(), strict=True)
            found = [(scores.terms(figure), len(scores.known)) for scores, figure in each]
            both = mean([own for own, known in found if known] or [found[0][0]])
            clean, certified = (np.bincount(groups, own) for own in (both.clean, both.certified))
            return Terms(clean, certified, both.spread)

        leads = [terms(own, groups).lead(terms(floor, groups)) for own, floor, groups in folds]
        gains = Spread(tuple(lead.size for lead in leads))
        if len(leads) > 1:
            ends = FigureAtBudget(goal.budget, gains, Spread((0,) * len(leads))).interval
        else:
            reach = NormalDist().inv_cdf((1 + CONFIDENCE) / 2) * leads[0].error
            ends = gains.mean - reach, gains.mean + reach
        most = math.inf if ERROR in goal.figures.values() else 1
        low, high = np.clip(ends or (math.nan, math.nan), -most, most).tolist()
        return cls(figure_name(goal), gains.mean, low, high)

    def sentence(self, noun: str) -> str:
        if self.low > 0:
            verdict = f"The test {noun}s bear the gain out"
        elif self.high < 0:
            verdict = f"The test {noun}s contradict the gain"
        else:
            verdict = f"The test {noun}s neither bear the gain out nor contradict it"
        ends = f"{CONFIDENCE:.0%} interval: {self.low:+.3f} to {self.high:+.3f}"
        return (
            f"{verdict}: in {self.figure}, the defence gains {self.gain:+.3f} over the floor that "
            f"was chosen in training{'' if math.isnan(self.low) else f' ({ends})'}."
        )


def gain_on_test(
    folds: Sequence[tuple[Problem, Defence, Dataset]], done: Evaluation
) -> Gain | None:
    """Each fold has its test graphs. None if every defence is the floor."""
    if all(problem.is_floor(defence) for problem, defence, _ in folds):
        return None
    each, pairs = len(done.runs) // len(folds), []
    for number, (problem, _, test) in enumerate(folds):
        floor = problem.goal.runs_of(problem.floor(), test, {})
        groups = test._group_codes(problem.grouped_by)
        pairs.append(Tested(done.runs[number * each : (number + 1) * each], floor, groups))
    return Gain.of(replace(folds[0][0].goal, budget=folds[0][0].budget), pairs)
