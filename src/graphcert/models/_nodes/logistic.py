"""Logistic regression on rows that are never formed: all folds in one run of a solver, and each
penalty from the solution of the last."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from graphcert._threads import limited_blas, stop_if_cancelled
from graphcert._types import Array
from graphcert.models._nodes.layers import FittedLayer, Layer, Rows, share_right

_PENALTIES = (1.0, 0.1, 0.01)
# The score of a class that no training node has.
_UNSEEN = -20.0
# Fits share their products with the rows, up to so many classes in all.
_COLUMNS = 64
# A fit ends once two steps running each gain less than this share of the loss.
_TOLERANCE, _MOST_STEPS = 1e-4, 200
_REMEMBERED, _MOST_LINE_STEPS = 6, 12
_TINY = 1e-30


def logistic_layer(
    rows: Rows, targets: Array, fold: Array, copies: int = 1, has_bias: bool = True
) -> FittedLayer:
    """`rows` holds each copy of the nodes in turn. Cross-validation chooses the penalty."""
    fold, targets = np.tile(fold, copies), np.tile(targets, copies)
    # The first fit holds no node out.
    used = fold != np.arange(-1, fold.max() + 1)[:, None]
    size = max(1, _COLUMNS // (targets.max() + 1))
    paths = [
        _Fits(rows, targets, used[first : first + size], has_bias).path(copies)
        for first in range(0, len(used), size)
    ]

    def validated(*groups: list[Layer]) -> FittedLayer:
        layer, *folds = (each for group in groups for each in group)
        held_out = np.empty((len(fold), len(layer.bias)), np.float32)
        for number, (weight, bias) in enumerate(folds):
            held_out[fold == number] = rows.times(weight)[fold == number] + bias
        return FittedLayer(layer, held_out, folds)

    with limited_blas(1):
        return max(map(validated, *paths), key=lambda each: share_right(each.held_out, targets))


class _Fits:
    """Each on the rows that it has `used`. The axes are the fits, the classes, and then the rows
    or the columns. The last column is the bias, beside rows that are centred: they all lean one
    way, which would slow the solver."""

    def __init__(self, rows: Rows, targets: Array, used: Array, has_bias: bool) -> None:
        self._rows, self._used = rows, used[:, None].astype(np.float32)
        self._truth = (np.arange(targets.max() + 1)[:, None] == targets) * self._used
        self._seen = self._truth.any(axis=2, keepdims=True)
        self._mean = has_bias * rows.transposed_times(np.full(rows.count, 1 / rows.count))
        self._constant = np.float32(has_bias * np.sqrt(rows.variance() / min(rows.width, 30)))

    def path(self, copies: int) -> Iterator[list[Layer]]:
        values = np.zeros((*self._seen.shape[:2], self._rows.width + 1), np.float32)
        # Two classes share one weight, of which each has half here.
        halves = np.where(self._seen.sum(axis=1, keepdims=True) == 2, 2, 1)
        for penalty in _PENALTIES:
            values = self._solved(values, (penalty * copies * halves).astype(np.float32))
            biases = np.where(self._seen[..., 0], self._bias(values), np.float32(_UNSEEN))
            yield list(map(Layer, values[..., :-1].transpose(0, 2, 1), biases))

    def _bias(self, values: Array) -> Array:
        return np.asarray(self._constant * values[..., -1] - values[..., :-1] @ self._mean)

    def _scores(self, values: Array) -> Array:
        products = self._rows.times(values[..., :-1].transpose(2, 0, 1)).transpose(1, 2, 0)
        return np.add(products, self._bias(values)[..., None], order="C")

    def _slopes(self, chances: Array, values: Array, penalty: Array) -> Array:
        errors, slopes = chances - self._truth, penalty * values
        sums = errors.sum(axis=2, keepdims=True)
        products = self._rows.transposed_times(errors.transpose(2, 0, 1)).transpose(1, 2, 0)
        slopes[..., :-1] += products - sums * self._mean
        slopes[..., -1:] = sums * self._constant
        return np.asarray(slopes)

    def _chances(self, scores: Array) -> tuple[Array, Array]:
        """They are 0 in rows that are not used. And the loss, without the penalty."""
        gaps = scores - scores.max(axis=1, keepdims=True)
        # Numbers near 0 are slow.
        powers = np.exp(gaps.clip(min=-40)) * self._seen
        sums = powers.sum(axis=1, keepdims=True)
        loss = _dot(np.log(sums), self._used) - _dot(gaps, self._truth)
        return powers * (self._used / sums), loss

    def _solved(self, values: Array, penalty: Array) -> Array:
        """By L-BFGS (Liu and Nocedal, 1989). Scores are linear along a direction, so the search
        for a step's length needs no product with the rows."""
        scores = self._scores(values) - np.float32(1e4) * ~self._seen
        chances, loss = self._chances(scores)
        loss += penalty / 2 * _dot(values[..., :-1], values[..., :-1])
        slopes, idle = self._slopes(chances, values, penalty), np.zeros(loss.shape, int)
        history: deque[tuple[Array, Array, Array]] = deque(maxlen=_REMEMBERED)
        for _ in range(_MOST_STEPS):
            stop_if_cancelled()
            direction = _direction(slopes, history) * (idle < 2)
            change, ahead = self._scores(direction), direction[..., :-1]
            descent, curvature = _dot(slopes, direction), penalty * _dot(ahead, ahead)
            # Newton's step along the line, halved until it gains enough.
            weighed = chances * change
            means = weighed.sum(axis=1, keepdims=True)
            spread = (_dot(weighed, change) - _dot(means, means)).clip(min=0)
            length = -descent / (spread + curvature + _TINY)
            size = penalty / 2 * _dot(values[..., :-1], values[..., :-1])
            growth = penalty * _dot(values[..., :-1], ahead)
            for _ in range(_MOST_LINE_STEPS):
                chances, after = self._chances(moved := scores + length * change)
                after += size + length * (growth + length * curvature / 2)
                if not (overshoots := after > (1 + 1e-5) * loss + 0.1 * length * descent).any():
                    break
                length = np.where(overshoots, length / 2, length)
            else:
                length *= ~overshoots
                chances, _ = self._chances(moved := scores + length * change)
                after = np.where(overshoots, loss, after)
            idle = (idle + 1) * (loss - after <= _TOLERANCE * after)
            values, scores, loss = values + (step := length * direction), moved, after
            if (idle >= 2).all():
                break
            before, slopes = slopes, self._slopes(chances, values, penalty)
            product = _dot(step, turn := slopes - before)
            history.append((step, turn, (product > _TINY) / product.clip(min=_TINY)))
        return values


def _direction(slopes: Array, history: deque[tuple[Array, Array, Array]]) -> Array:
    direction, shares = -slopes, []
    for step, turn, inverse in reversed(history):
        shares.append(inverse * _dot(step, direction))
        direction -= shares[-1] * turn
    if history:
        _, turn, inverse = history[-1]
        direction /= np.where(inverse > 0, inverse * _dot(turn, turn), 1)
    for (step, turn, inverse), share in zip(history, reversed(shares), strict=True):
        direction += (share - inverse * _dot(turn, direction)) * step
    return direction


def _dot(one: Array, other: Array) -> Array:
    """For each fit."""
    return np.asarray(np.vecdot(one, other).sum(axis=1)[:, None, None])
