"""Estimators in the style of scikit-learn, on features that are computed from each sample."""

from collections.abc import Callable
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._noise.samples import Samples
from graphcert._threats.pairs.rules import function_name
from graphcert._types import Array
from graphcert.models._adapters.estimator import Estimated, fitted_classes


class Sklearn(Estimated):
    """A fitted classifier, regressor or pipeline. Its `predict` casts the votes, or gives the
    values. The scores of a classifier are those of `predict_proba`, or else `decision_function`.

    `features` maps `Samples` to a matrix with a row per sample, dense or sparse. By default it is
    `Sklearn.upper_triangle`, which suits graphs that all have the same nodes.
    """

    def __init__(self, estimator: Any, features: Callable[[Samples], Any] | None = None) -> None:
        if features is not None and not callable(features):
            raise GraphCertError(
                f"features must be a function from Samples to a matrix; got a "
                f"{type(features).__name__}. They are computed again for every sample."
            )
        self.classes = fitted_classes(estimator)
        self.estimator, self.features = estimator, features or self.upper_triangle
        self._reads_edge_features = self.features is not self.upper_triangle

    @staticmethod
    def upper_triangle(samples: Samples) -> Array:
        """A 0 or 1 for each pair, in the order of `np.triu_indices(n, 1)`. For directed graphs,
        for each entry off the diagonal, row by row."""
        n = samples.num_nodes
        pairs = ~np.eye(n, dtype=bool) if samples.directed else ~np.tri(n, dtype=bool)
        return samples.dense().reshape(len(samples), n * n).compress(pairs.ravel(), axis=1)

    def __call__(self, samples: Samples) -> Any:
        rows = self.features(samples)
        wanted = getattr(self.estimator, "n_features_in_", None)
        if self.features is self.upper_triangle and wanted not in (None, rows.shape[1]):
            raise GraphCertError(
                f"The estimator was fitted on {wanted} features, and this graph has "
                f"{rows.shape[1]} pairs of nodes. Give the function that made them as features=."
            )
        return self._answers(rows)

    def _head(self) -> Any:
        return self.estimator

    def fingerprinted(self) -> dict[str, Any]:
        return {"_reads_edge_features": self._reads_edge_features}

    def __repr__(self) -> str:
        return f"Sklearn({type(self.estimator).__name__}, {function_name(self.features)})"
