"""Stochastic descent on an additive model's bound."""

from typing import Any, NamedTuple

import numpy as np

from graphcert._types import Array
from graphcert.models._robust.additive_loss import Attacker, Examples, margins_and_slopes

BATCH = 64
_RATE = 0.06
_MOMENTUM = 0.9
# Of the steps over which the size of the slopes is averaged.
_MEMORY = 100
# The weights are the mean over this last share of the steps.
_AVERAGED = 0.25
# How much more the attacker's changes to the counts weigh than their spread among graphs.
_CAUTION = 100.0
_RIDGE = 1e-3
# The variance of a label's own weights, against that of the weights that all labels share.
_OWN = 0.3


class Learnt(NamedTuple):
    # By class, row and knot.
    weights: Array
    bias: Array
    trust: float


class Descent:
    """Adam on whitened counts of the nodes at each knot. `floor` has a row for each example."""

    def __init__(
        self, examples: Examples, attacker: Attacker, floor: Array, shape: tuple[int, int, int]
    ) -> None:
        self._examples, self._attacker, self._floor = examples, attacker, floor
        self._knots = shape[2]
        self._centre, self._whitening = _whitening(examples, attacker, shape)

    def run(self, chosen: Array, steps: int, rng: np.random.Generator) -> Learnt:
        """Learn from the chosen examples, starting at the floor."""
        epochs = -(-steps * BATCH // len(chosen))
        order = np.concatenate([rng.permutation(chosen) for _ in range(epochs)])
        # For each class: its whitened weights, its bias, and the trust that all classes share.
        point = np.zeros((self._floor.shape[1], len(self._centre) + 2))
        point[:, -1] = 1
        momentum, total, size = np.zeros_like(point), np.zeros_like(point), np.zeros(point.shape[1])
        averaged = int(_AVERAGED * steps)
        for step, batch in enumerate(order[: steps * BATCH].reshape(steps, BATCH)):
            slopes = self._slopes(self._learnt(point), batch) / BATCH
            momentum += (1 - _MOMENTUM) * (slopes - momentum)
            size += ((slopes**2).mean(axis=0) - size) / min(step + 1, _MEMORY)
            least = 1e-3 * size.mean() + 1e-12
            point += _RATE * (1 - step / steps) * momentum / np.sqrt(size + least)
            point[:, -1] = max(point[0, -1], 0)
            if step >= steps - averaged:
                total += point
        return self._learnt(total / averaged)

    def proven(self, learnt: Learnt, chosen: Array) -> float:
        """What the chosen examples count for that keep their right answer under every attack."""
        return float((self._attacked(learnt, chosen)[0] > 0) @ self._examples.importance[chosen])

    def _learnt(self, point: Array) -> Learnt:
        weights = point[:, :-2] @ self._whitening
        bias = point[:, -2] - weights @ self._centre
        return Learnt(weights.reshape(len(point), -1, self._knots), bias, point[0, -1])

    def _attacked(self, learnt: Learnt, batch: Array) -> tuple[Array, Array, Array]:
        starts = learnt.trust * self._floor[batch] + learnt.bias
        return margins_and_slopes(self._examples, self._attacker, batch, learnt.weights, starts)

    def _slopes(self, learnt: Learnt, batch: Array) -> Array:
        _, by_weight, by_start = self._attacked(learnt, batch)
        by_bias = by_start.sum(axis=0)
        centred = by_weight.reshape(len(by_bias), -1) - np.outer(by_bias, self._centre)
        by_trust = np.full_like(by_bias, (by_start * self._floor[batch]).sum())
        return np.column_stack([centred @ self._whitening, by_bias, by_trust])


def _whitening(
    examples: Examples, attacker: Attacker, shape: tuple[int, int, int]
) -> tuple[Array, Array]:
    """The mean of the graphs' pooled counts, and a symmetric matrix that whitens them.

    What a flip does to the counts is taken as variance too. Without that, noise in the slopes
    leaves the weights jagged from one degree to the next, and the attacker lives on that.
    """
    from scipy.sparse import csr_array

    sides, rows, knots = shape
    graphs, groups, width = len(examples.sizes), len(examples.rows), sides * rows * knots
    owners = np.repeat(np.arange(graphs), np.diff(examples.starts[::sides]))

    def counts_of_one_node(move: int) -> Any:
        degrees = np.minimum(examples.degrees + move, len(examples.share) - 1)
        share = examples.share[degrees]
        parts = np.array([1 - share, share]) / examples.divisors[owners]
        columns = examples.rows * knots + [examples.below[degrees], examples.above[degrees]]
        places = (np.tile(np.arange(groups), 2), columns.ravel())
        return csr_array((parts.ravel(), places), (groups, width))

    members = csr_array((examples.counts, (owners, np.arange(groups))), (graphs, groups))
    counts, step = members @ counts_of_one_node(0), counts_of_one_node(1) - counts_of_one_node(0)
    centre = np.asarray(counts.mean(axis=0)).ravel()
    covariance = (counts.T @ counts).toarray() / graphs - np.outer(centre, centre)
    flips = attacker.splits[0].sum() * attacker.stretch
    covariance += _CAUTION * flips**2 * (step.T @ step).toarray() / graphs

    # This ridge draws the labels' weights together, so that rare and unseen ones get the usual.
    among_labels = np.linalg.inv(1 + _OWN * np.eye(rows))
    ridge = _RIDGE * max(np.trace(covariance), 1e-3) / (sides * knots)
    covariance += ridge * np.kron(np.eye(sides), np.kron(among_labels, np.eye(knots)))
    variances, axes = np.linalg.eigh(covariance)
    return centre, axes / np.sqrt(variances) @ axes.T
