"""Balanced training, in which each class counts alike however few graphs it has."""

import numpy as np

from graphcert._types import Array


def class_weights(targets: Array, balanced: bool = True) -> Array:
    """What a graph of each class counts for. The mean over the graphs is 1."""
    counts = np.bincount(targets)
    if not balanced:
        return np.ones(len(counts))
    return np.asarray(len(targets) / np.count_nonzero(counts) / np.maximum(counts, 1))
