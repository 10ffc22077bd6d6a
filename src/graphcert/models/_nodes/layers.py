"""What the solvers of a linear layer share: its rows, its folds, and what they give."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphcert._graphs.nodes import Features, dense, is_sparse
from graphcert._types import Array

# A cell of a sparse matrix costs as much in a product as so many of a dense one.
_SPARSE_COST = 8
# So many rows estimate the variance of all.
_SAMPLED = 32


class Layer(NamedTuple):
    weight: Array
    bias: Array


class FittedLayer(NamedTuple):
    layer: Layer
    # The scores of each row from the layer of the fold that held it out.
    held_out: Array
    # For each fold, the layer that was trained on the others.
    folds: list[Layer]


class Rows:
    """The product of some matrices. It is formed only where that makes it cheaper to multiply:
    averages of wide, sparse rows are dense."""

    def __init__(self, factors: Sequence[Features]) -> None:
        self.count, self.width = factors[0].shape[0], factors[-1].shape[1]
        self._factors = [each.astype(np.float32, copy=False) for each in factors]
        cost = sum(each.size * (_SPARSE_COST if is_sparse(each) else 1) for each in factors)
        if self.count * self.width <= cost:
            *steps, formed = self._factors
            for step in reversed(steps):
                formed = step @ formed
            self._factors = [dense(formed)]
        self._transposed = [each.T.tocsr() if is_sparse(each) else each.T for each in self._factors]

    def times(self, weights: Array) -> Array:
        """The first axis is summed over, and the others stay."""
        return _through(self._factors[::-1], weights)

    def transposed_times(self, columns: Array) -> Array:
        return _through(self._transposed, columns)

    def variance(self) -> float:
        """About the sum of the columns' variances."""
        every = np.arange(self.count)
        picked = np.equal.outer(every, every[:: -(-self.count // _SAMPLED)])
        return max(1e-6, float(self.transposed_times(picked).var(axis=1).sum()))


def _through(matrices: Sequence[Features], columns: Array) -> Array:
    flat = np.ascontiguousarray(columns, np.float32).reshape(len(columns), -1)
    for matrix in matrices:
        flat = matrix @ flat
    return flat.reshape(-1, *columns.shape[1:])


def dealt(targets: Array, folds: int) -> Array:
    """The fold of each node. Each class is dealt out in turn."""
    fold = np.empty(len(targets), np.int64)
    fold[np.argsort(targets, kind="stable")] = np.arange(len(targets)) % folds
    return fold


def share_right(scores: Array, targets: Array) -> float:
    return float(np.mean(scores.argmax(axis=1) == np.resize(targets, len(scores))))
