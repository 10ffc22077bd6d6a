"""The counts of `models.NSPD` under the paper's kind of SVM, to tell features from head."""

from collections.abc import Iterator
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from graphcert import Dataset, Noise, Samples, models

RADIUS, DISTANCE = 3, 4


class NormalisedNSPD:
    """`SVC` on counts of unit length: as a whole, or for each radius and distance, as in GraKeL."""

    def __init__(self, *, by_level: bool) -> None:
        self.by_level = by_level

    def fit(self, graphs: Dataset) -> Self:
        rows = [self._features(Noise.uniform(flip=0).sample(graph, 1)) for graph in graphs]
        columns, keys = pd.factorize(np.concatenate([keys for keys, _ in rows]))
        starts = np.cumsum([0, *(len(keys) for keys, _ in rows)])
        values = np.concatenate([row.toarray()[0] for _, row in rows])
        matrix = sparse.csr_array((values, columns, starts))
        svm = SVC(kernel="precomputed").fit((matrix @ matrix.T).toarray(), [g.y for g in graphs])
        # The kernel is linear, so a vote needs no row of it.
        self.weights = pd.Series(svm.dual_coef_[0] @ matrix[svm.support_], index=keys)
        self.bias = svm.intercept_[0]
        return self

    def __call__(self, samples: Samples) -> np.ndarray:
        keys, matrix = self._features(samples)
        weights = self.weights.reindex(keys, fill_value=0).to_numpy()
        return (matrix @ weights + self.bias > 0).astype(int)

    def _features(self, samples: Samples) -> tuple[np.ndarray, sparse.csr_array]:
        """The features' keys, and a row of unit length for each sample."""
        all_keys, blocks = [], []
        for rows, found in self._levels(samples):
            columns, keys = pd.factorize(found)
            shape = (len(samples), len(keys))
            if len(keys):
                all_keys.append(keys)
                blocks.append(
                    normalize(sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape))
                )
        return np.concatenate(all_keys), normalize(sparse.hstack(blocks, format="csr"))

    def _levels(self, samples: Samples) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each occurrence's sample and key. A level holds what no lower setting finds."""
        levels = np.ndindex(RADIUS + 1, DISTANCE + 1) if self.by_level else [(RADIUS, DISTANCE)]
        lower: list[np.ndarray] = []
        for radius, distance in levels:
            # No public method gives the counts.
            kernel = models.NSPD(radius=radius, distance=distance, degrees=True)
            rows, keys, _ = kernel._occurrences(samples)
            if lower:
                new = ~np.isin(keys, np.concatenate(lower))
                rows, keys = rows[new], keys[new]
            lower.append(keys)
            yield rows, keys
