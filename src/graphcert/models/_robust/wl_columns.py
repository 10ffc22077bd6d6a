"""What WL learns for a budget about values, or about several targets of two classes each."""

from functools import partial
from typing import NamedTuple

import numpy as np

from graphcert._threads import side_by_side
from graphcert._types import Array
from graphcert.models._learning.selection import quietly_on_one_thread, sure_gain
from graphcert.models._learning.targets import class_weights
from graphcert.models._robust.for_budget import Prior
from graphcert.models._robust.wl_training import EPOCHS, LEVEL, Learnt, Lesson, Trainer

# How much of what was learnt is added: less of it also narrows the intervals.
_SHARES = (1, 0.5, 0.25)
# With many targets, a weaker test would pass some by luck.
_ERRORS = 2
_ROUNDING = 1e-9
# Keeps the sums' precision, and their range, whatever the floor's scores are like.
_LEAST_SLOPE, _MOST_SLOPE = 0.25, 64


def trained_columns(prior: Prior, trainer: Trainer) -> list[Learnt | None]:
    """For each column what to add to the floor's score, or None if that gains nothing."""
    assert prior.by_column is not None
    kind = _Scores if prior.by_column.are_classes else _Values
    each = zip(prior.targets.T, prior.held_out.T, prior.importance.T, strict=True)
    columns = [kind(y, floor, np.flatnonzero(importance)) for y, floor, importance in each]
    folds = [prior.held_out_folds(c.known) if len(set(c.y[c.known])) > 1 else [] for c in columns]
    pairs = list(zip(columns, folds, strict=True))
    with trainer.shown(0, sum(len(column.known) * len(own) for column, own in pairs)):
        return side_by_side([partial(_if_it_gains, trainer, *pair) for pair in pairs])


class _Values(NamedTuple):
    """Judged by the worst error. The first two have a row for each graph, `known` or not."""

    y: Array
    floor: Array
    known: Array

    def lesson(self) -> tuple[Lesson, float]:
        """And how many of its units make one of the floor's."""
        errors = self.floor - self.y
        slope = 1 / np.clip(np.abs(errors[self.known]).mean(), 1 / _MOST_SLOPE, 1 / _LEAST_SLOPE)
        start = np.column_stack([np.zeros(len(errors)), slope * errors])
        return Lesson(np.full(len(errors), LEVEL), np.ones(len(errors)), start), float(slope)

    def merits(self, rows: Array, low: Array, high: Array) -> Array:
        return np.asarray(np.minimum(low - self.y[rows], self.y[rows] - high))

    def sure_gain(self, rows: Array, gains: Array) -> float:
        return sure_gain(gains, _ERRORS)


class _Scores(_Values):
    """Judged by the AUC, with each graph at its worst."""

    def lesson(self) -> tuple[Lesson, float]:
        """The floor's scores become log odds. For a ranking, the classes count alike."""
        from sklearn.linear_model import LogisticRegression

        y, known = self.y.astype(np.int64), self.known
        with quietly_on_one_thread():
            line = LogisticRegression(class_weight="balanced").fit(
                self.floor[known, None], y[known]
            )
        varies = np.ptp(self.floor[known]) > 0
        slope = float(np.clip(line.coef_.item(), _LEAST_SLOPE, _MOST_SLOPE)) if varies else 1.0
        # Where the line is too flat or steep, it is turned about the scores' middle.
        middle = self.floor[known].mean()
        odds = line.decision_function([[middle]]).item() + slope * (self.floor - middle)
        start = np.column_stack([np.zeros(len(y)), odds])
        return Lesson(y, class_weights(y[known])[y], start), slope

    def merits(self, rows: Array, low: Array, high: Array) -> Array:
        """For each graph, the share of the other class that it is in order with."""
        from scipy.stats import rankdata

        second = self.y[rows] == 1
        ranks, shares = rankdata(np.where(second, low, high)), np.zeros(len(rows))
        for own, sign in ((second, 1), (~second, -1)):
            shares[own] = sign * (ranks[own] - rankdata(ranks[own])) / max(1, (~own).sum())
        return shares

    def sure_gain(self, rows: Array, gains: Array) -> float:
        """With DeLong's standard error. Either class's mean is the gain in AUC."""
        by_class = [gains[self.y[rows] == k] for k in (0, 1)]
        if min(map(len, by_class)) < 2:
            return 0.0
        variance = sum(each.var(ddof=1) / len(each) for each in by_class)
        return float(by_class[1].mean() - _ERRORS * np.sqrt(variance))


def _if_it_gains(trainer: Trainer, column: _Values, folds: list[Array]) -> Learnt | None:
    if not folds:
        return None
    lesson, slope = column.lesson()

    def ends_of(held: Array) -> Array:
        learnt = trainer.learnt(lesson, np.setdiff1d(column.known, held), EPOCHS, short=True)
        return trainer.ends(learnt, held) / slope

    found = side_by_side([partial(ends_of, held) for held in folds])
    rows, ends = np.concatenate(folds), np.hstack(found)
    floor = column.floor[rows]
    before = column.merits(rows, floor, floor)
    gains = [column.merits(rows, *(floor + share * ends)) - before for share in _SHARES]
    gain, share = max(zip((column.sure_gain(rows, g) for g in gains), _SHARES, strict=True))
    if gain <= _ROUNDING:
        return None
    # No longer than in the trials: more epochs would widen the intervals past what was judged.
    bias, weights = trainer.learnt(lesson, column.known, EPOCHS, short=True)
    return Learnt(bias * share / slope, weights * share / slope)
