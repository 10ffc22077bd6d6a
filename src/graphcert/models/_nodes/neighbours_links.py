"""Learns what a neighbour of each class says of a node's own, since unlike nodes may link."""

import numpy as np
from scipy import sparse

from graphcert._types import Array
from graphcert.models._nodes.neighbours_head import own_parts
from graphcert.models._nodes.neighbours_trials import Trials

_FOLDS, _STEPS = 4, 60
# On the matrix; and on the weights of the floor and of like classes, which are nearly free.
_PENALTY, _SLIGHT_PENALTY = 0.3, 0.003


def learnt_links(trials: Trials, sent: Array) -> list[Array]:
    """By logistic regression beside the floor: from all nodes, and then without each turn of them.
    Each lies within 1."""
    from scipy.optimize import minimize

    count, classes = trials.beliefs.shape
    ways, degrees = 1 + trials.directed, np.bincount(trials.rows, minlength=count)
    cells = (ways * trials.rows + trials.out, trials.senders)
    damping = sparse.csr_array(
        ((degrees[trials.rows] + 1) ** -0.5, cells), (ways * count, len(sent))
    )
    x = (damping @ sent).reshape(count, -1)
    x /= max(np.sqrt((x**2).sum() / count), 1e-9)
    # With a row for each class, NumPy sums over them far sooner.
    logs, truth = own_parts(trials.beliefs)[0].T.copy(), np.eye(classes)[:, trials.targets].copy()
    like = np.tile(np.eye(classes), (ways, 1))
    penalties = np.append([_SLIGHT_PENALTY] * 2, np.full(like.size, _PENALTY))

    def matrix(values: Array) -> Array:
        return np.asarray(values[1] * like + values[2:].reshape(like.shape))

    def loss(values: Array, weights: Array) -> tuple[float, Array]:
        scores = values[0] * logs + matrix(values).T @ x.T
        scores -= scores.max(axis=0)
        sums = (powers := np.exp(scores)).sum(axis=0)
        errors = (powers / sums - truth) * weights
        slopes = (errors @ x).T
        slopes = np.append([np.vdot(errors, logs), np.vdot(slopes, like)], slopes)
        cost = penalties @ values**2 / 2 + (np.log(sums) - (scores * truth).sum(axis=0)) @ weights
        return float(cost), slopes + penalties * values

    found, share = [], (trials.source.max() + 1) / count
    for fold in range(-1, _FOLDS):
        weights = share * (trials.source % _FOLDS != fold)
        start, options = np.zeros(len(penalties)), {"maxiter": _STEPS}
        own = matrix(minimize(loss, start, (weights,), "L-BFGS-B", True, options=options).x)
        found.append(np.resize(own - own.mean(axis=1, keepdims=True), (2, classes, classes)))
    return [each / max(np.ptp(each), 1e-9) for each in found]
