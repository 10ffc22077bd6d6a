"""Training the weights of WL colours against an adversary, one graph at a time."""

from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import inlined, kernel
from graphcert._graphs.dataset import Dataset
from graphcert._types import Array
from graphcert.models._robust.for_budget import Flips
from graphcert.models._robust.prior import Prior
from graphcert.models._robust.wl_adversary import Adversary, Attack, attack
from graphcert.models._robust.wl_colours import coloured
from graphcert.models._vocabulary import label_keys

_EPOCHS, _AVERAGED_EPOCHS = 50, 25
_RATE = 0.006
# The loss is softplus(-margin) - softplus(-margin - _WIDTH). It is bounded, so that a graph that
# cannot be made robust does not pull the weights to zero.
_WIDTH = 2.0


class _Examples(NamedTuple):
    """Graph i has the first colours `nodes[i]:nodes[i + 1]` and the edges `rows[i]:rows[i + 1]`."""

    first: Array
    nodes: Array
    edges: Array
    rows: Array
    directed: Array
    targets: Array
    floor: Array
    rounds: int


def train(
    prior: Prior, flips: Flips, rounds: int, slots: int, seed: int
) -> tuple[Array, Array] | None:
    """A bias for each class, and weights. None if they do no better than the floor alone."""
    examples = _Examples(*_packed(prior.graphs), prior.targets, prior.held_out, rounds)
    adversary, random = Adversary.of(flips), np.random.default_rng(seed)
    bias = np.zeros(len(prior.classes))
    weights = np.zeros((len(bias) - 1, slots), np.float32)
    mean_bias, mean_weights = np.zeros_like(bias), np.zeros_like(weights)
    for epoch in range(_EPOCHS):
        seeds = random.integers(2**64, size=len(prior.graphs), dtype=np.uint64)
        _epoch(examples, adversary, random.permutation(len(seeds)), seeds, bias, weights)
        if epoch >= _EPOCHS - _AVERAGED_EPOCHS:
            mean_bias += bias / _AVERAGED_EPOCHS
            mean_weights += weights / _AVERAGED_EPOCHS
    # A bounded loss can give up a whole class.
    robust = _count_robust(examples, adversary, seeds, mean_bias, mean_weights)
    floor = np.sum(prior.held_out.argmax(axis=1) == prior.targets)
    return (mean_bias, mean_weights) if robust > floor else None


def _packed(graphs: Dataset) -> tuple[Array, Array, Array, Array, Array]:
    return (
        np.concatenate([label_keys(graph.nodes) for graph in graphs]),
        np.cumsum([0, *(graph.num_nodes for graph in graphs)]),
        np.ascontiguousarray(np.concatenate([graph.edges for graph in graphs])),
        np.cumsum([0, *(len(graph.edges) for graph in graphs)]),
        np.array([graph.directed for graph in graphs]),
    )


@kernel
def _attacked(
    examples: _Examples, i: int, adversary: Adversary, seed: Any, bias: Array, weights: Array
) -> Attack:
    first = examples.first[examples.nodes[i] : examples.nodes[i + 1]]
    edges, directed = examples.edges[examples.rows[i] : examples.rows[i + 1]], examples.directed[i]
    graph, start = coloured(edges, directed, first, examples.rounds), examples.floor[i] + bias
    return attack(graph, examples.targets[i], start, weights, adversary, seed)


@kernel
def _epoch(
    examples: _Examples,
    adversary: Adversary,
    order: Array,
    seeds: Array,
    bias: Array,
    weights: Array,
) -> None:
    mask = np.uint64(weights.shape[1] - 1)
    for i in order:
        colours, margin, rival = _attacked(examples, i, adversary, seeds[i], bias, weights)
        step, target = _RATE * _slope(margin) / 2, examples.targets[i]
        for label in range(1, len(bias)):
            change = step * (_pull(label, target, rival) - _pull(0, target, rival))
            if change:
                bias[label] += change
                for colour in colours.flat:
                    weights[label - 1, colour & mask] += change


@inlined
def _slope(margin: float) -> float:
    """How fast the loss falls as the margin grows."""
    return float(1 / (1 + np.exp(margin)) - 1 / (1 + np.exp(margin + _WIDTH)))


@inlined
def _pull(label: int, target: int, rival: int) -> int:
    return int(label == target) - int(label == rival)


@kernel
def _count_robust(
    examples: _Examples, adversary: Adversary, seeds: Array, bias: Array, weights: Array
) -> int:
    count = 0
    for i in range(len(seeds)):
        count += _attacked(examples, i, adversary, seeds[i], bias, weights).margin > 0
    return count
