"""The floor's candidates as plain arrays, and its choice for a value or one of several targets."""

from typing import Any

import numpy as np

from graphcert._types import Array
from graphcert.models._forest import Forest, from_boosted_trees, from_trees
from graphcert.models._inner_folds import inner_folds
from graphcert.models._targets import Targets


def as_arrays(fitted: Any, by_class: Array | float = 1.0) -> tuple[Array, Forest]:
    """Any candidate's scores as a linear function, with the bias last, plus a sum over trees.

    `by_class` multiplies the classes' chances. Weights on the rows would hardly move a forest,
    whose leaves are nearly pure.
    """
    classes, width = len(getattr(fitted, "classes_", [None])), fitted.n_features_in_
    keys, linear = np.arange(width - 1, dtype=np.uint64), np.zeros((classes, width + 1))
    if hasattr(fitted, "estimators_"):
        forest = from_trees(keys, fitted.estimators_)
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


def best_for_column(
    candidates: list[Any], rows: Array, targets: Targets, column: int, seed: int
) -> tuple[Array, Forest]:
    """`as_arrays`, with one output, of the candidate with the least squared error on held-out
    graphs. For two classes that is the second's score less the first's."""
    known, width = np.flatnonzero(targets.weights[:, column]), rows.shape[1]
    rows, y, importance = rows[known], targets.values[known, column], targets.weights[known, column]
    if len(np.unique(y)) < 2:
        keys = np.arange(width - 1, dtype=np.uint64)
        return np.zeros((1, width + 1)), from_boosted_trees(keys, [], 1)
    folds, of_values = inner_folds(targets.owners[known], y, seed), not targets.are_classes

    def loss(estimator: Any) -> float:
        total = 0.0
        for held in folds:
            fitted, asked = estimator.fit(rows[~held], y[~held]), rows[held]
            guess = fitted.predict(asked) if of_values else fitted.predict_proba(asked)[:, 1]
            total += np.sum((guess - y[held]) ** 2)
        return total

    best = min(candidates, key=loss).fit(rows, y)
    if of_values:
        return as_arrays(best)
    linear, forest = as_arrays(best, importance[[y.argmin(), y.argmax()]])
    return np.diff(linear, axis=0), forest._replace(values=np.diff(forest.values))
