"""The linear head of the kernel models."""

import warnings
from typing import Any

import numpy as np

from graphcert._types import Array
from graphcert.models._inner_folds import inner_folds

_PENALTIES = (1.0, 10.0, 100.0)
_FEW_COLUMNS = 100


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
    from sklearn.exceptions import ConvergenceWarning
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
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return svm.fit(rows[chosen], y[chosen], sample_weight=by_class[y[chosen]])

    held_out = inner_folds(np.arange(len(y)) // draws, y, seed)

    # Higher penalties take longer to fit, so the search ends at the first that does not help.
    best, most = _PENALTIES[0], -1.0
    for penalty in _PENALTIES:
        hits = sum(
            (fitted(penalty, ~h).predict(rows[h]) == y[h]) @ by_class[y[h]] for h in held_out
        )
        if hits <= most:
            break
        best, most = penalty, hits

    weights = fitted(best, slice(None)).coef_
    weights = weights if len(weights) == 1 else weights[1:] - weights[0]
    return weights[:, : -extra.shape[1]], weights[:, -extra.shape[1] :] * constant
