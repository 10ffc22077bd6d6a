"""The linear heads, each with a penalty that held-out data chooses.

The kernel models have an SVM for classes. Its rows have unit length, which leaves only the signs of
its scores meaningful. So for a value or a yes-or-no target they have a regression, on counts that
are divided by a function of the node count, which prediction repeats. The models of nodes have a
logistic layer, on rows that were averaged beforehand.
"""

import threading
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from graphcert._graphs.nodes import Features, dense
from graphcert._types import Array
from graphcert.models._learning.selection import inner_folds, quietly_on_one_thread
from graphcert.models._learning.targets import TrainingTargets

_SVM_PENALTIES = (1.0, 10.0, 100.0)
_FEW_COLUMNS = 100
# It has one random generator for the process, which every fit seeds, and it releases the GIL.
_liblinear = threading.Lock()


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
    from sklearn.svm import LinearSVC

    squares = counts.multiply(counts).sum(axis=1)
    constant = max(1.0, 0.5 * float(np.sqrt(np.median(squares))))
    rows = sparse.hstack([counts[:, keep], sparse.csr_array(extra * constant)], format="csr")
    rows = sparse.csr_matrix(sparse.diags(1 / np.sqrt(squares + constant**2)) @ rows)
    rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)

    # Noisy copies overlap, which slows the dual solver. Newton's steps are cheap on few columns.
    dual = draws == 1
    tolerance = 0.05 if dual else 1e-2 if rows.shape[1] > _FEW_COLUMNS else 1e-4

    def fitted(penalty: float, chosen: Any) -> Any:
        svm = LinearSVC(
            C=penalty / draws,
            fit_intercept=False,
            dual=dual,
            tol=tolerance,
            random_state=seed % 2**32,
        )
        table, classes = rows[chosen], y[chosen]
        with _liblinear:
            return svm.fit(table, classes, sample_weight=by_class[classes])

    held_out = inner_folds(np.arange(len(y)) // draws, y, seed)

    # Higher penalties take longer to fit, so the search ends at the first that does not help.
    best, most = _SVM_PENALTIES[0], -1.0
    for penalty in _SVM_PENALTIES:
        hits = sum(
            (fitted(penalty, ~h).predict(rows[h]) == y[h]) @ by_class[y[h]] for h in held_out
        )
        if hits <= most:
            break
        best, most = penalty, hits

    weights = fitted(best, slice(None)).coef_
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
        return LogisticRegression(C=1 / penalty, solver="newton-cg", tol=3e-5)
    return Ridge(penalty, solver="lsqr", tol=1e-5, max_iter=1_000)


_LAYER_PENALTIES = (1.0, 0.1, 0.01)
_MANY_ROWS = 500
# The score of a class that no training node has.
_UNSEEN = -20.0


class Layer(NamedTuple):
    weight: Array
    bias: Array


class FittedLayer(NamedTuple):
    layer: Layer
    # The scores of each row from the layer of the fold that held it out.
    held_out: Array
    # For each fold, the layer that was trained on the others.
    folds: list[Layer]


def dealt(targets: Array, folds: int) -> Array:
    """The fold of each node. Each class is dealt out in turn."""
    fold = np.empty(len(targets), np.int64)
    fold[np.argsort(targets, kind="stable")] = np.arange(len(targets)) % folds
    return fold


def share_right(scores: Array, targets: Array) -> float:
    return float(np.mean(scores.argmax(axis=1) == np.resize(targets, len(scores))))


def _row_space(rows: Features) -> Array | None:
    """An orthonormal basis, for many rows that are wide and mostly filled. The best weights lie in
    it, and are found there far sooner."""
    count, width = rows.shape
    if not _MANY_ROWS <= count < width / 2 or rows.size < max(count, width / 10) * count:
        return None
    filled = dense(rows)
    squares, vectors = np.linalg.eigh((filled @ filled.T).astype(float))
    kept = squares > 1e-7 * squares[-1]
    scaled = (vectors[:, kept] / np.sqrt(squares[kept])).astype(filled.dtype)
    return filled.T @ scaled if kept.any() else None


@quietly_on_one_thread()
def logistic_layer(
    rows: Features, targets: Array, fold: Array, copies: int = 1, has_bias: bool = True
) -> FittedLayer:
    """`rows` holds each copy of the nodes in turn. Cross-validation chooses the penalty."""
    from sklearn.linear_model import LogisticRegression

    if (basis := _row_space(rows)) is not None:
        narrow = dense(rows) @ basis
        layer, scores, folds = logistic_layer(narrow, targets, fold, copies, has_bias)
        layer, *folds = (Layer(basis @ weight, bias) for weight, bias in (layer, *folds))
        return FittedLayer(layer, scores, folds)
    fold, targets, classes = np.tile(fold, copies), np.tile(targets, copies), targets.max() + 1

    def fitted(penalty: float, used: Array) -> Layer:
        weight, bias = np.zeros((rows.shape[1], classes)), np.full(classes, _UNSEEN)
        bias[seen := np.unique(targets[used])] = 0
        if len(seen) > 1:
            model = LogisticRegression(
                C=1 / (penalty * copies), max_iter=200, fit_intercept=has_bias
            ).fit(rows[np.flatnonzero(used)], targets[used])
            # With two classes there is one row, that of the second.
            own = seen[-len(model.coef_) :]
            weight[:, own], bias[own] = model.coef_.T, model.intercept_
        return Layer(weight, bias)

    def validated(penalty: float) -> tuple[float, Array, list[Layer]]:
        layers = [fitted(penalty, fold != number) for number in range(fold.max() + 1)]
        scores = np.empty((len(fold), classes))
        for number, (weight, bias) in enumerate(layers):
            scores[fold == number] = rows[np.flatnonzero(fold == number)] @ weight + bias
        return penalty, scores, layers

    best = max(map(validated, _LAYER_PENALTIES), key=lambda each: share_right(each[1], targets))
    return FittedLayer(fitted(best[0], fold >= 0), *best[1:])
