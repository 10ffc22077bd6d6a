"""Linear models on rows that were averaged beforehand."""

from typing import Any

import numpy as np

from graphcert._graphs.sparse import Features
from graphcert._types import Array
from graphcert.models._floor.quiet import quietly_on_one_thread

_PENALTIES = (1.0, 0.1, 0.01)
_FOLDS = 3


def fitted_layer(rows: Features, targets: Array, copies: int = 1) -> tuple[Array, Array, float]:
    """A weight, a bias, and the share of held-out nodes that such a layer gets right.

    `rows` holds each copy of the nodes in turn. Cross-validation chooses the penalty.
    """
    fold = np.empty(len(targets), np.int64)
    fold[np.argsort(targets, kind="stable")] = np.arange(len(targets)) % _FOLDS
    fold, targets = np.tile(fold, copies), np.tile(targets, copies)

    def fitted(penalty: float, used: Array) -> Any:
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(C=1 / (penalty * copies), max_iter=200)
        return model.fit(rows[np.flatnonzero(used)], targets[used])

    def share_right(penalty: float) -> float:
        hits = 0
        for held in (fold == number for number in range(_FOLDS)):
            if held.any() and np.ptp(targets[~held]):
                answers = fitted(penalty, ~held).predict(rows[np.flatnonzero(held)])
                hits += int((answers == targets[held]).sum())
        return hits / len(targets)

    with quietly_on_one_thread():
        shares = {penalty: share_right(penalty) for penalty in _PENALTIES}
        best = max(shares, key=shares.__getitem__)
        model = fitted(best, fold >= 0)
    # With two classes there is one row, that of the second.
    weight, bias = np.zeros((rows.shape[1], len(model.classes_))), np.zeros(len(model.classes_))
    weight[:, -len(model.coef_) :], bias[-len(model.coef_) :] = model.coef_.T, model.intercept_
    return weight, bias, shares[best]
