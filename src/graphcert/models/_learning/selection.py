"""How a model chooses its settings: folds of the training graphs, and scikit-learn on them."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.splitting import joined_groups
from graphcert._threads import limit_openmp, limited_blas
from graphcert._types import Array

FOLDS = 5
# Folds are added until this many graphs have been held out.
_ENOUGH_HELD_OUT = 400
_turn = threading.RLock()


def inner_folds(owners: Array, y: Array, seed: int) -> list[Array]:
    """Masks of the rows to hold out, while `y` varies in the rest. Rows that were made from one
    graph, which `owners` names, share a fold."""
    graphs, owner = np.unique(owners, return_inverse=True)
    fold = in_turn(len(graphs), seed)[owner]
    held_out = (fold == k for k in range(enough_folds(len(graphs))))
    return [held for held in held_out if held.any() and len(set(y[~held])) > 1]


def enough_folds(graphs: int, held_out: int = _ENOUGH_HELD_OUT) -> int:
    return min(FOLDS, -(-held_out * FOLDS // graphs))


def in_turn(graphs: int, seed: int) -> Array:
    """A fold for each graph."""
    return np.random.default_rng(seed).permutation(graphs) % FOLDS


def dealt(graphs: Dataset, classes: Array | None, groups: Array | None, seed: int) -> Array:
    """A fold for each graph, which it shares with its equals and its group. Without groups, each
    class is dealt out in turn."""
    equals, random = graphs._first_equals(), np.random.default_rng(seed)
    if groups is None and classes is None:
        return np.asarray(in_turn(len(graphs), seed)[equals])
    if groups is None:
        assert classes is not None
        order = np.lexsort([random.random(len(graphs)), classes])
        return np.asarray((np.argsort(order) % FOLDS)[equals])
    joined = joined_groups(np.unique(groups, return_inverse=True)[1], equals)
    _, group, sizes = np.unique(joined, return_inverse=True, return_counts=True)
    fold, filled = np.empty(len(sizes), int), np.zeros(FOLDS, int)
    for each in np.lexsort([random.random(len(sizes)), -sizes]):
        fold[each] = filled.argmin()
        filled[fold[each]] += sizes[each]
    return np.asarray(fold[group])


def sure_gain(gains: Array, errors: float) -> float:
    """The sum of the graphs' gains, less so many of its standard errors."""
    return float(gains.sum() - errors * np.sqrt(gains @ gains))


@contextmanager
def quietly_on_one_thread() -> Iterator[None]:
    """These tables are small: more threads would only wait for each other. A candidate that does
    not converge loses to the others.

    Threads take turns, since scikit-learn changes the process's warning filters and seeds one
    generator for all SVMs. So start no work on other threads within it.
    """
    from sklearn.exceptions import ConvergenceWarning

    with _turn, limited_blas(1), limit_openmp(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield
