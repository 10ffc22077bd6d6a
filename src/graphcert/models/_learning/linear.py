"""The linear heads, each with a penalty that held-out data chooses.

The kernel models have an SVM for classes. Its rows have unit length, which leaves only the signs of
its scores meaningful. So for a value or a yes-or-no target they have a regression, on counts that
are divided by a function of the node count, which prediction repeats.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from graphcert._types import Array
from graphcert.models._learning.selection import inner_folds, quietly_on_one_thread
from graphcert.models._learning.targets import TrainingTargets

_SVM_PENALTIES = (1.0, 10.0, 100.0)
_FEW_COLUMNS = 100


@quietly_on_one_thread()
def fit_svm(
    counts: Any, keep: Array, extra: Array, y: Array, by_class: Array, draws: int, seed: int
) -> tuple[Array, Array]:
    """An SVM on rows of unit length, which is the normalised kernel: the weights of the columns
    `keep` of `counts`, and those of the dense columns `extra`, against the first class. A row
    counts for its class's weight in `by_class`.

    The extra columns, such as the ones of a bias, are scaled with the rest. So a row's length
    scales all its scores alike, and prediction need not compute it.
    """
    from scipy import sparse
    from sklearn import config_context
    from sklearn.svm import LinearSVC

    squares = counts.multiply(counts).sum(axis=1)
    constant = max(1.0, 0.5 * float(np.sqrt(np.median(squares))))
    rows = sparse.hstack([counts[:, keep], sparse.csr_array(extra * constant)], format="csr")
    rows = sparse.csr_matrix(sparse.diags(1 / np.sqrt(squares + constant**2)) @ rows)
    rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)

    # Noisy copies overlap, which slows the dual solver. Newton's steps are cheap on few columns.
    dual = draws == 1
    tolerance = 0.05 if dual else 1e-2 if rows.shape[1] > _FEW_COLUMNS else 1e-4

    def fitted(penalty: float, table: Any, classes: Array) -> Any:
        svm = LinearSVC(
            C=penalty / draws,
            fit_intercept=False,
            dual=dual,
            tol=tolerance,
            random_state=seed % 2**32,
        )
        # On small tables the checks cost as much as the fit.
        with config_context(assume_finite=is_finite, skip_parameter_validation=True):
            svm.fit(table, classes, sample_weight=by_class[classes])
            if dual and svm.n_iter_ >= svm.max_iter:
                # Stopped early, the dual solver's weights can be far off. Newton's only improve.
                svm.set_params(dual=False, tol=1e-4)
                svm.fit(table, classes, sample_weight=by_class[classes])
        return svm

    def hits_of(svm: Any, table: Any, classes: Array) -> float:
        scores = table @ svm.coef_.T
        best = scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > 0).astype(int)
        return float((svm.classes_[best] == classes) @ by_class[classes])

    is_finite = bool(np.isfinite(rows.data).all())
    held_out = inner_folds(np.arange(len(y)) // draws, y, seed)
    folds = [((rows[~held], y[~held]), (rows[held], y[held])) for held in held_out]

    # Higher penalties take longer to fit, so the search ends at the first that does not help.
    best, most = _SVM_PENALTIES[0], -1.0
    for penalty in _SVM_PENALTIES:
        hits = sum(hits_of(fitted(penalty, *rest), *held) for rest, held in folds)
        if hits <= most:
            break
        best, most = penalty, hits

    weights = fitted(best, rows, y).coef_
    weights = weights if len(weights) == 1 else weights[1:] - weights[0]
    return weights[:, : -extra.shape[1]], weights[:, -extra.shape[1] :] * constant


POOLINGS, SUM = 3, 1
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
    counts: Any, sizes: Array, votes: Array, targets: TrainingTargets, column: int, seed: int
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
    for direction in (1, -1):
        while 0 <= step + direction < len(_PENALTIES):
            if loss(pooling, step + direction) >= (1 - _WORTHWHILE) * loss(pooling, step):
                break
            step += direction
    weights, bias = fitted(pooling, step, slice(None))
    return Regression(weights[:-1] / lengths[pooling], weights[-1], bias, pooling)


def _estimator(of_classes: bool, penalty: float) -> Any:
    from sklearn.linear_model import LogisticRegression, Ridge

    if of_classes:
        line = LogisticRegression(solver="newton-cg", tol=3e-5)
        # scikit-learn 1.10 replaces C by its inverse.
        strength = {"alpha": penalty} if "alpha" in line.get_params() else {"C": 1 / penalty}
        return line.set_params(**strength)
    return Ridge(penalty, solver="lsqr", tol=1e-5, max_iter=1_000)
