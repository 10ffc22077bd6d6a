"""The models that the floor of graphs chooses among, on rows of numbers, and their validation."""

import copy
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from graphcert._estimates import Pace
from graphcert._progress import progress_bar
from graphcert._threads import side_by_side, stop_if_cancelled
from graphcert._types import Array
from graphcert.models._learning.forest import Forest, from_boosted_trees
from graphcert.models._learning.random_forest import FEW_CLASSES, RandomForest
from graphcert.models._learning.remembering import remembered
from graphcert.models._learning.selection import FOLDS, enough_folds, quietly_on_one_thread

_Result = TypeVar("_Result")
# A linear function, with the bias last, and a sum over trees.
Scorer: TypeAlias = tuple[Array, Forest]

_TREES, _BOOSTING_ROUNDS = 200, 100


def candidates(targets: Array, seed: int) -> list[Any]:
    """Unfitted estimators, the simplest first. Whole-number targets are classes."""
    from sklearn import ensemble
    from sklearn.linear_model import LogisticRegression, RidgeCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    leaf = min(20, 1 + len(targets) // 30)
    boosting = {
        "max_iter": _BOOSTING_ROUNDS,
        "min_samples_leaf": leaf,
        "early_stopping": False,
        "random_state": seed % 2**32,
    }
    if targets.dtype.kind == "f":
        return [
            make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 4, 8))),
            *(RandomForest(_TREES, seed, extreme, share=0.5) for extreme in (False, True)),
            ensemble.HistGradientBoostingRegressor(**boosting),
        ]
    # Boosting grows trees for each class, which cannot single out one that is smaller than a leaf.
    boosts = len(np.unique(targets)) <= max(FEW_CLASSES, len(targets) // leaf)
    return [
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=2_000)),
        *(RandomForest(_TREES, seed, extreme) for extreme in (False, True)),
        *([ensemble.HistGradientBoostingClassifier(**boosting)] if boosts else []),
    ]


def floor_progress(total: int) -> AbstractContextManager[Callable[[float], None]]:
    return progress_bar("Choosing the floor", total, None, Pace("train on fewer graphs"))


def _with_each(work: Callable[[Any], _Result], estimators: list[Any]) -> list[_Result]:
    """`work` may fit what it is given."""

    def run(estimator: Any) -> _Result:
        with nullcontext() if isinstance(estimator, RandomForest) else quietly_on_one_thread():
            return work(copy.deepcopy(estimator))

    # Boosting is last, and cannot share out its work, so it starts first.
    return side_by_side([partial(run, each) for each in estimators[::-1]])[::-1]


def each_fitted(rows: Array, targets: Array) -> list[Any]:
    return _with_each(lambda each: each.fit(rows, targets), candidates(targets, 0))


@remembered
def guesses(rows: Array, targets: Array, asked: Array) -> list[Array]:
    """Of each candidate: the chances of the classes, or the value, for each `asked` row."""
    return _with_each(lambda each: _guess(each.fit(rows, targets), asked), candidates(targets, 0))


def _guess(fitted: Any, asked: Array) -> Array:
    return np.asarray(
        fitted.predict_proba(asked) if hasattr(fitted, "classes_") else fitted.predict(asked)
    )


def as_arrays(fitted: Any, by_class: Array | float = 1.0) -> Scorer:
    """`by_class` multiplies the classes' chances. Weights on the rows would hardly move a forest,
    whose leaves are nearly pure."""
    classes, width = len(getattr(fitted, "classes_", [None])), fitted.n_features_in_
    keys, linear = np.arange(width - 1, dtype=np.uint64), np.zeros((classes, width + 1))
    if isinstance(fitted, RandomForest):
        forest = fitted.forest
        return linear, forest._replace(values=(forest.values * by_class).astype(np.float32))
    linear[:, -1] = np.log(by_class)
    if hasattr(fitted, "steps"):
        scaler, head = fitted
        weights = np.atleast_2d(head.coef_) / scaler.scale_
        # With two classes there is one row, that of the second.
        bias = head.intercept_ - weights @ scaler.mean_
        linear[-len(weights) :] += np.column_stack([weights, bias])
        return linear, from_boosted_trees(keys, [], classes)
    start = fitted._baseline_prediction.ravel()
    linear[-len(start) :, -1] += start
    return linear, from_boosted_trees(keys, fitted._predictors, classes)


def as_constant(scores: Array, width: int) -> Scorer:
    """For rows of that width."""
    linear = np.column_stack([np.zeros((len(scores), width)), scores])
    return linear, from_boosted_trees(np.arange(width - 1, dtype=np.uint64), [], len(scores))


class Validation(NamedTuple):
    hits: float
    # Of each row, from the fold that held it out.
    chances: Array
    # Those whose training rows have every class: the rows held out, and the scorer of the others.
    folds: list[tuple[Array, Scorer]]


@remembered
def best_for_classes(
    rows: Array, targets: Array, by_class: Array, fold: Array, copies: int, seed: int
) -> tuple[Scorer, Validation]:
    """There are so many `copies` of each graph in turn, and `fold` has a number for each graph."""
    among = candidates(targets, seed)
    with floor_progress(len(among) * FOLDS) as advance:
        given = rows, targets, by_class, fold, copies, seed, advance
        found = _with_each(partial(_validated, *given), among)
    estimator, best = max(zip(among, found, strict=True), key=lambda each: each[1].hits)
    del found
    (scorer,) = _with_each(lambda each: as_arrays(each.fit(rows, targets), by_class), [estimator])
    return scorer, best


def _validated(
    rows: Array,
    targets: Array,
    by_class: Array,
    fold: Array,
    copies: int,
    seed: int,
    advance: Callable[[float], None],
    estimator: Any,
) -> Validation:
    own = targets[::copies]
    order = np.lexsort([np.random.default_rng(seed).random(len(own)), own])
    fold, order = fold[order], order[:, None] * copies + np.arange(copies)
    shares = np.bincount(targets) * by_class / len(targets)
    hits, chances, folds = 0.0, np.tile(shares, (len(rows), 1)), []
    for number in range(FOLDS):
        stop_if_cancelled()
        held = order[fold == number].ravel()
        rest = np.setdiff1d(order, held)
        if len(held) and len(seen := np.unique(targets[rest])) > 1:
            found = estimator.fit(rows[rest], targets[rest]).predict_proba(rows[held])
            if np.ptp(by_class):
                found = found * by_class[seen] / (found @ by_class[seen])[:, None]
            hits += (seen[found.argmax(axis=1)] == targets[held]) @ by_class[targets[held]]
            chances[held] = 0
            chances[np.ix_(held, seen)] = found
            if len(seen) == len(shares):
                folds.append((held, as_arrays(estimator, by_class)))
        advance(1)
    return Validation(hits, chances, folds)


class Column(NamedTuple):
    """The rows for which one target is known. Its scorers have one output, which for two classes is
    the second's score less the first's."""

    rows: Array
    # Values, or the whole numbers 0 and 1.
    y: Array
    importance: Array
    fold: Array
    graphs: int

    def validated(self, folds: list[int], estimator: Any) -> tuple[float, dict[int, Scorer]]:
        loss, scorers = 0.0, {}
        for k in folds:
            scorers[k], held = self.without(k, estimator), self.fold == k
            guess = _guess(estimator, self.rows[held])
            loss += np.sum((guess.reshape(len(guess), -1)[:, -1] - self.y[held]) ** 2)
        return loss, scorers

    def without(self, fold: int, estimator: Any) -> Scorer:
        stop_if_cancelled()
        rest, of_values = self.fold != fold, self.y.dtype.kind == "f"
        if len(seen := np.unique(self.y[rest])) < 2:
            scores = seen if of_values else 2.0 * seen - 1
            return as_constant(scores.sum(keepdims=True), self.rows.shape[1])
        estimator.fit(self.rows[rest], self.y[rest])
        if of_values:
            return as_arrays(estimator)
        linear, forest = as_arrays(estimator, self.importance[[self.y.argmin(), self.y.argmax()]])
        return np.diff(linear, axis=0), forest._replace(values=np.diff(forest.values))


@remembered
def best_for_column(column: Column, wanted: list[int], seed: int) -> list[Scorer]:
    """The candidate with the least squared error on held-out graphs: trained without each of the
    `wanted` folds, and then on all."""
    y, fold, among = column.y, column.fold, candidates(column.y, seed)
    telling = [k for k in np.unique(fold).tolist() if len(set(y[fold != k])) > 1]
    telling = telling and telling[: enough_folds(column.graphs)]
    tried = zip(among, _with_each(partial(column.validated, telling), among), strict=True)
    best, (_, scorers) = min(tried, key=lambda each: each[1][0])
    return _with_each(
        lambda own: [scorers.get(k) or column.without(k, own) for k in [*wanted, FOLDS]], [best]
    )[0]
