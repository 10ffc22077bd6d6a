"""How a model chooses its settings: folds of the training graphs, and scikit-learn on them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from graphcert._types import Array

_FOLDS = 5
# Folds are added until this many graphs have been held out.
_ENOUGH_HELD_OUT = 400


def inner_folds(owners: Array, y: Array, seed: int) -> list[Array]:
    """Masks of the rows to hold out, while `y` varies in the rest. Rows that were made from one
    graph, which `owners` names, share a fold."""
    graphs, owner = np.unique(owners, return_inverse=True)
    fold = (np.random.default_rng(seed).permutation(len(graphs)) % _FOLDS)[owner]
    count = min(_FOLDS, -(-_ENOUGH_HELD_OUT * _FOLDS // len(graphs)))
    held_out = (fold == k for k in range(count))
    return [held for held in held_out if held.any() and len(set(y[~held])) > 1]


@contextmanager
def quietly_on_one_thread() -> Iterator[None]:
    """These tables are small: more threads would only wait for each other. A candidate that does
    not converge loses to the others."""
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield
