"""A figure as a sum of one term for each graph, so that two classifiers can be compared on the
same graphs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphcert._graphs.labels import column, factorize
from graphcert._results.figures import AUC, BALANCED, ERROR, Figure
from graphcert._results.results import Results
from graphcert._threats.budget import Budget
from graphcert._types import Array, Label
from graphcert.models._learning.targets import class_weights


class Scores(NamedTuple):
    """For each graph: its true answer, and its score without an attack and certified. Higher is
    better. A graph whose `y` is None does not count."""

    ys: Sequence[Label] = ()
    clean: Sequence[float] = ()
    certified: Sequence[float] = ()

    @classmethod
    def of(cls, run: Results, figure: Figure, budget: Budget) -> "Scores":
        ys = [certificate.y for certificate in run]
        if figure not in (AUC, ERROR):
            right = np.array([c.y is not None and c._right for c in run])
            if run._shared is not None:  # It does not say which nodes break.
                kept = run.shared_accuracy / (run.accuracy or 1)
                return cls(ys, right.tolist(), (right * kept).tolist())
            return cls(ys, right.tolist(), [c._right and c.certifies(budget) for c in run])
        values = np.array([(c.value, c.value) for c in run])
        ends = np.array([c.interval(budget) for c in run])
        if figure == ERROR:
            truth = np.array([[math.nan if y is None else y] for y in ys], float)
            return cls(ys, *((-np.abs(e - truth).max(axis=1)).tolist() for e in (values, ends)))
        first, second = (np.array([y == label for y in ys]) for label in run._task.classes)
        if not (first.any() and second.any()):
            return cls([None] * len(ys), [0] * len(ys), [0] * len(ys))
        return cls(ys, *(_placements(e, first, second).tolist() for e in (values, ends)))

    def joined(self, other: "Scores") -> "Scores":
        return Scores(*([*own, *more] for own, more in zip(self, other, strict=True)))

    @property
    def known(self) -> Array:
        return np.flatnonzero([y is not None for y in self.ys])

    def terms(self, figure: Figure) -> "Terms":
        known, terms = self.known, np.zeros((2, len(self.ys)))
        if len(known):
            weights = np.ones(len(known))
            if figure in (BALANCED, AUC):
                codes = factorize(column(self.ys)[known])[0]
                weights = class_weights(codes)[codes]
            scores = np.array([self.clean, self.certified], float)[:, known]
            terms[:, known] = scores * weights / len(known)
        # Both graphs of a pair are given its share of the AUC (DeLong et al., 1988).
        return Terms(terms[0], terms[1], 2 if figure == AUC else 1)


def _placements(ends: Array, first: Array, second: Array) -> Array:
    """For each graph, the share of its pairs with the other class that stay in order."""
    from scipy.stats import rankdata

    worst, shares = np.where(second, ends[:, 0], ends[:, 1]), np.zeros(len(ends))
    ranks = np.zeros(len(ends))
    ranks[first | second] = rankdata(worst[first | second])
    shares[second] = (ranks[second] - rankdata(worst[second])) / first.sum()
    shares[first] = 1 - (ranks[first] - rankdata(worst[first])) / second.sum()
    return shares


class Terms(NamedTuple):
    """Each array sums to the figure, or to minus an error."""

    clean: Array
    certified: Array
    # What a standard error that takes the terms as independent is multiplied by.
    spread: float = 1

    def lead(self, other: "Terms", *, clean: bool = False) -> "Lead":
        own, theirs = (each.clean if clean else each.certified for each in (self, other))
        if not (np.isfinite(own).all() and np.isfinite(theirs).all()):  # An unbounded error.
            return Lead(0 if own.sum() == theirs.sum() else own.sum() - theirs.sum(), 0, 0)
        # Only graphs on which two differ tell them apart, as in McNemar's test.
        ahead = own - theirs
        error = self.spread * math.sqrt(ahead @ ahead)
        return Lead(round(float(ahead.sum()), 12), error, float(ahead.max(initial=0)))


class Lead(NamedTuple):
    """By how much one figure is better than another, with its standard error."""

    size: float
    error: float
    # The most that one graph adds to it.
    largest: float

    def is_beyond(self, errors: float) -> bool:
        return self.size > errors * self.error

    def without_largest(self) -> "Lead":
        return self._replace(size=self.size - self.largest)


def pooled(targets: Sequence[Terms], scales: Sequence[float]) -> Terms:
    """Of the sum of several targets' figures, each in units of its scale."""
    scaled = [np.array(each[:2]) / scale for each, scale in zip(targets, scales, strict=True)]
    clean, certified = np.sum(scaled, axis=0)
    return Terms(clean, certified, max(each.spread for each in targets))


def mean(targets: Sequence[Terms]) -> Terms:
    return pooled(targets, [len(targets)] * len(targets))
