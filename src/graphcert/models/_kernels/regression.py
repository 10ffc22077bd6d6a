"""The linear head of the kernel models for a value or a yes-or-no target.

The SVM's rows have unit length, which leaves only the signs of its scores meaningful. Here the
counts are divided by a function of the node count, which prediction repeats.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from graphcert._types import Array
from graphcert.models._floor.quiet import quietly_on_one_thread
from graphcert.models._inner_folds import inner_folds
from graphcert.models._targets import Targets

POOLINGS = 3
# For rows with a mean squared length of 1. The search starts in the middle.
_PENALTIES = 0.1 * 3.0 ** np.arange(-7, 8)
# A search that gains less than this share of the loss ends.
_WORTHWHILE = 1e-3


class Regression(NamedTuple):
    weights: Array
    # The weight of a forest's vote.
    trust: float
    bias: float
    # A row of `divisors`.
    pooling: int


def divisors(sizes: Array) -> Array:
    """A row for each pooling: the roots of the node counts, ones (a sum), the counts (a mean)."""
    sizes = np.maximum(sizes, 1.0)
    return np.array([np.sqrt(sizes), np.ones_like(sizes), sizes])


@quietly_on_one_thread()
def fit_regression(
    counts: Any, sizes: Array, votes: Array, targets: Targets, column: int, seed: int
) -> Regression:
    """Ridge or logistic regression on the counts and a forest's votes. Held-out graphs choose the
    pooling, and then the penalty."""
    from scipy import sparse

    known = np.flatnonzero(targets.weights[:, column])
    y, importance = targets.values[known, column], targets.weights[known, column]
    if len(np.unique(y)) < 2:
        return Regression(np.zeros(counts.shape[1]), 0, 0, 0)
    owners, counts, by_pooling = targets.owners[known], counts[known], divisors(sizes[known])
    importance = importance / np.bincount(owners)[owners]
    folds, squares = inner_folds(owners, y, seed), counts.multiply(counts).sum(axis=1)
    lengths = np.sqrt(np.mean(squares / by_pooling**2, axis=1)).clip(1e-9)

    @cache
    def rows(pooling: int) -> Any:
        scaled = sparse.diags(1 / (lengths[pooling] * by_pooling[pooling])) @ counts
        table = sparse.csr_matrix(sparse.hstack([scaled, sparse.csr_array(votes[known, None])]))
        table.indices, table.indptr = table.indices.astype(np.int32), table.indptr.astype(np.int32)
        return table

    def fitted(pooling: int, step: int, chosen: Any) -> tuple[Array, float]:
        head = _estimator(targets.are_classes, _PENALTIES[step])
        head.fit(rows(pooling)[chosen], y[chosen], sample_weight=importance[chosen])
        return head.coef_.ravel(), np.ravel(head.intercept_)[0]

    @cache
    def loss(pooling: int, step: int) -> float:
        total = 0.0
        for held in folds:
            weights, bias = fitted(pooling, step, ~held)
            scores, truth = rows(pooling)[held] @ weights + bias, y[held]
            logistic = np.logaddexp(0, scores) - truth * scores
            total += (logistic if targets.are_classes else (scores - truth) ** 2) @ importance[held]
        return total

    step = middle = len(_PENALTIES) // 2
    pooling = min(range(POOLINGS), key=lambda each: loss(each, middle))
    for way in (1, -1):
        while 0 <= step + way < len(_PENALTIES):
            if loss(pooling, step + way) >= (1 - _WORTHWHILE) * loss(pooling, step):
                break
            step += way
    weights, bias = fitted(pooling, step, slice(None))
    return Regression(weights[:-1] / lengths[pooling], weights[-1], bias, pooling)


def _estimator(of_classes: bool, penalty: float) -> Any:
    from sklearn.linear_model import LogisticRegression, Ridge

    if of_classes:
        return LogisticRegression(C=1 / penalty, solver="newton-cg", tol=3e-5)
    return Ridge(penalty, solver="lsqr", tol=1e-5, max_iter=1_000)
