"""Graph kernels as explicit features: count substructures, then score them with a linear SVM."""

import warnings
from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from graphcert._graphs.dataset import Dataset
from graphcert._noise.noise import Noise, is_certain
from graphcert._noise.samples import Samples
from graphcert._types import Array
from graphcert.models._builtin import BuiltIn, training_samples
from graphcert.models._vocabulary import build_table

_TRAINING_ROWS = 16_000
_MOST_DRAWS = 32
_PENALTIES = (1.0, 10.0, 100.0)
_FOLDS = 5


class Occurrences(NamedTuple):
    """Sample `row` holds the feature `key` so many `times`. A (row, key) may repeat."""

    row: Array
    key: Array
    times: Array


class KernelModel(BuiltIn):
    """A subclass lists features for training, and has a compiled loop that sums their weights."""

    @abstractmethod
    def _occurrences(self, samples: Samples) -> Occurrences: ...

    @abstractmethod
    def _add_weights(self, samples: Samples, scores: Array) -> None:
        """Add to `scores[c, sample]` the weights `_weights[c, place]` of the sample's features."""

    def _fit(self, graphs: Dataset, targets: Array, noise: Noise | None, seed: int) -> None:
        from scipy.sparse import csr_array

        varies = noise is not None and not is_certain(noise)
        draws = min(_MOST_DRAWS, max(2, _TRAINING_ROWS // len(graphs))) if varies else 1
        found = [self._occurrences(s) for s in training_samples(graphs, noise, draws, seed)]
        row = np.concatenate([each.row + i * draws for i, each in enumerate(found)])
        keys, feature = np.unique(np.concatenate([f.key for f in found]), return_inverse=True)
        count = np.concatenate([each.times for each in found]).astype(float)
        counts = csr_array((count, (row, feature)), shape=(len(graphs) * draws, len(keys)))
        in_graphs = csr_array((count, (row // draws, feature)), shape=(len(graphs), len(keys)))
        # A feature of one graph alone says nothing about others; tiny data sets keep all.
        shared = np.bincount(in_graphs.indices, minlength=len(keys)) > (len(graphs) >= 20)
        weights, bias = _fit_svm(counts, shared, np.repeat(targets, draws), draws, seed)
        self._set_head(keys[shared], weights, bias)

    def _set_head(self, keys: Array, weights: Array, bias: Array) -> None:
        """`weights` has a row for each class but the first, whose score is always 0."""
        self._keys, self._bias = keys, bias.astype(np.float32)
        self._table, self._places = build_table(keys)
        self._weights = np.zeros((len(bias), len(self._table.keys) + 1), np.float32)
        self._weights[:, self._places] = weights

    def _state(self) -> dict[str, Array]:
        weights = self._weights.take(self._places, axis=1)
        return {"keys": self._keys, "weights": weights, "bias": self._bias}

    def _restore(self, state: dict[str, Array]) -> None:
        self._set_head(state["keys"], state["weights"], state["bias"])

    def _scores(self, samples: Samples) -> Array:
        scores = np.zeros((len(self._bias) + 1, len(samples)), np.float32)
        scores[1:] = self._bias[:, None]
        self._add_weights(samples, scores[1:])
        return scores.T

    def _most_per_call(self, samples: Samples) -> int:
        return len(samples)


def _fit_svm(counts: Any, keep: Array, y: Array, draws: int, seed: int) -> tuple[Array, Array]:
    """An SVM on rows of unit length, which is the normalised kernel.

    The bias is one more feature, scaled with the rest. So a row's length scales all its scores
    alike, and prediction need not compute it.
    """
    from scipy import sparse
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    squares = counts.multiply(counts).sum(axis=1)
    constant = max(1.0, 0.5 * float(np.sqrt(np.median(squares))))
    rows = sparse.hstack([counts[:, keep], np.full((len(y), 1), constant)], format="csr")
    rows = sparse.csr_matrix(sparse.diags(1 / np.sqrt(squares + constant**2)) @ rows)
    rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)

    def fitted(penalty: float, chosen: Any) -> Any:
        svm = LinearSVC(
            C=penalty / draws, fit_intercept=False, dual=True, tol=0.05, random_state=seed % 2**32
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return svm.fit(rows[chosen], y[chosen])

    # Copies of one graph share a fold. Large data sets need only one fold to choose.
    fold = np.repeat(np.random.default_rng(seed).permutation(len(y) // draws) % _FOLDS, draws)
    held_out = [fold == k for k in range(1 if len(y) // draws > 2_000 else _FOLDS)]
    held_out = [held for held in held_out if held.any() and len(set(y[~held])) > 1]

    def hits(penalty: float) -> int:
        return sum((fitted(penalty, ~h).predict(rows[h]) == y[h]).sum() for h in held_out)

    weights = fitted(max(_PENALTIES, key=hits), slice(None)).coef_
    weights = weights if len(weights) == 1 else weights[1:] - weights[0]
    return weights[:, :-1], weights[:, -1] * constant
