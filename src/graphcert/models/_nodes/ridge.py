"""Least squares on wide, sparse rows: every fold and every penalty in one run of a solver."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from graphcert._graphs.nodes import Features
from graphcert._types import Array
from graphcert.models._learning.linear import FittedLayer, Layer

# In units of the rows' variance, which so many of them estimate. The least comes first.
_PENALTIES, _SAMPLED = np.array([0.1, 0.3, 1.0, 3.0, 10.0]), 32
_TOLERANCE, _MOST_STEPS = 0.02, 40


def ridge_layers(factors: Sequence[Features], targets: Array, fold: Array) -> Iterator[FittedLayer]:
    """For each penalty, the greatest first. The rows are the product of the sparse `factors`,
    which is never formed: averages of sparse rows are dense."""
    count, transposed = len(targets), [each.T.tocsr() for each in factors]

    def through(matrices: Sequence[Features], columns: Array) -> Array:
        flat = columns.reshape(len(columns), -1).astype(np.float32)
        for matrix in matrices:
            flat = matrix @ flat
        return flat.reshape(-1, *columns.shape[1:])

    # The axes are the nodes, the fits and the classes. The first fit holds no node out.
    used = (fold[:, None] != np.arange(-1, fold.max() + 1))[:, :, None]
    wanted = np.equal.outer(targets, np.arange(targets.max() + 1))[:, None].astype(np.float32)

    def mean(columns: Array) -> Array:
        return np.asarray((columns * used).sum(axis=0) / used.sum(axis=0), np.float32)

    def centred(columns: Array) -> Array:
        return np.asarray((columns - mean(columns)) * used)

    picked = np.equal.outer(np.arange(count), np.arange(0, count, -(-count // _SAMPLED)))
    variance = max(1e-6, float(through(transposed, picked).var(axis=1).sum()))
    for dual in _shifted_solutions(
        lambda columns: centred(through(factors[::-1], through(transposed, columns))),
        centred(wanted),
        variance * _PENALTIES,
    )[::-1]:
        weights = through(transposed, centred(dual))
        biases = mean(wanted - (scores := through(factors[::-1], weights)))
        layer, *folds = (Layer(weights[:, k], bias) for k, bias in enumerate(biases))
        yield FittedLayer(layer, (scores + biases)[np.arange(count), 1 + fold], folds)


def _shifted_solutions(times: Callable[[Array], Array], wanted: Array, shifts: Array) -> Array:
    """For each shift and column, the x with times(x) + shift x = wanted. Conjugate gradients on the
    least shift serve them all, as their residuals are its own times `ratio` (Jegerlehner, 1996)."""

    def dots(one: Array, other: Array) -> Array:
        return np.asarray(np.einsum("i...,i...->...", one, other).astype(float) + 1e-30)

    residual, size = wanted.copy(), dots(wanted, wanted)
    found = np.zeros((len(shifts), *wanted.shape), np.float32)
    directions, enough = found + wanted, _TOLERANCE**2 * size + 1e-20
    more = (shifts - shifts[0]).reshape(-1, *[1] * wanted.ndim)
    ratio, change, carried = np.ones_like(more), np.ones_like(more), np.zeros_like(size)
    for _ in range(_MOST_STEPS):
        # A column that is solved stays so. Further steps would only magnify its rounding.
        directions *= (unsolved := size > enough)
        image = times(directions[0]) + np.float32(shifts[0]) * directions[0]
        step = np.where(unsolved, size / dots(directions[0], image), 1)
        change = 1 / (1 + unsolved * step * (more + carried * (1 - change)))
        ratio = ratio * change
        found += (step * change).astype(np.float32) * directions
        residual -= step.astype(np.float32) * image
        size, before = dots(residual, residual), size
        if (size <= enough).all():
            break
        directions *= (size / before * change**2).astype(np.float32)
        directions += ratio.astype(np.float32) * residual
        carried = size / before / step
    return found
