"""Least squares on wide, sparse rows: every fold and every penalty in one run of a solver."""

from collections.abc import Callable, Iterator

import numpy as np

from graphcert._threads import stop_if_cancelled
from graphcert._types import Array
from graphcert.models._nodes.layers import FittedLayer, Layer, Rows

# In units of the rows' variance. The least comes first.
_PENALTIES = np.array([0.1, 0.3, 1.0, 3.0, 10.0])
_TOLERANCE, _MOST_STEPS = 0.02, 40
# So many are solved together, which bounds the solver's memory.
_CLASSES = 16


def ridge_layers(rows: Rows, targets: Array, fold: Array) -> Iterator[FittedLayer]:
    """For each penalty, the greatest first."""
    # The axes are the nodes, the fits and the classes. The first fit holds no node out.
    used = (fold[:, None] != np.arange(-1, fold.max() + 1))[:, :, None]
    wanted = np.equal.outer(targets, np.arange(targets.max() + 1))[:, None].astype(np.float32)

    def mean(columns: Array) -> Array:
        return np.asarray((columns * used).sum(axis=0) / used.sum(axis=0), np.float32)

    def centred(columns: Array) -> Array:
        return np.asarray((columns - mean(columns)) * used)

    def solved(classes: slice) -> Array:
        stop_if_cancelled()
        return _shifted_solutions(
            lambda columns: centred(rows.times(rows.transposed_times(columns))),
            centred(wanted[:, :, classes]),
            shifts,
        )

    shifts, starts = rows.variance() * _PENALTIES, range(0, wanted.shape[2], _CLASSES)
    parts = [solved(slice(first, first + _CLASSES)) for first in starts]
    for penalty in reversed(range(len(shifts))):
        dual = np.concatenate([part[penalty] for part in parts], axis=2)
        weights = rows.transposed_times(centred(dual))
        biases = mean(wanted - (scores := rows.times(weights)))
        layer, *folds = (Layer(weights[:, k], bias) for k, bias in enumerate(biases))
        yield FittedLayer(layer, (scores + biases)[np.arange(rows.count), 1 + fold], folds)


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
