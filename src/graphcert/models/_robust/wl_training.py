"""Training the weights of WL colours against an adversary, one graph at a time."""

from typing import NamedTuple

import numpy as np

from graphcert._compiled import inlined, kernel
from graphcert._graphs.dataset import Dataset
from graphcert._threats.nodes.moves import Moves
from graphcert._types import Array
from graphcert.models._robust.for_budget import Edits, Flips
from graphcert.models._robust.prior import Prior
from graphcert.models._robust.wl_adversary import Adversary, attack
from graphcert.models._robust.wl_colours import Colouring, coloured
from graphcert.models._robust.wl_moves import Recolourings
from graphcert.models._vocabulary import label_keys

_EPOCHS, _AVERAGED_EPOCHS = 24, 12
# AdaGrad: a colour's steps shrink as it is met, so that rare ones learn and common ones settle.
_RATE, _FIRST_SQUARES = 0.035, 0.1
_BIAS_RATE = 0.006
# The loss is softplus(_HIGH - margin) - softplus(_LOW - margin). It is bounded, so that a graph
# that cannot be made robust does not pull the weights to zero.
_LOW, _HIGH = -1.5, 0.5
# Without a floor to start from, a bounded loss would give up the rarer class in its first steps.
_UNBOUNDED_EPOCHS = 4
# Flips hurt new graphs more than those that the weights were fitted to, so training overrates them.
_CAUTION = 0.2


class _Examples(NamedTuple):
    """Graph i has the first colours `nodes[i]:nodes[i + 1]` and the edges `rows[i]:rows[i + 1]`."""

    first: Array
    nodes: Array
    edges: Array
    rows: Array
    directed: Array
    targets: Array
    importance: Array
    floor: Array
    rounds: int
    # Graph i has the moves `first_move[i]:first_move[i + 1]`.
    moves: Recolourings
    first_move: Array


def train(
    prior: Prior, flips: Flips, edits: Edits | None, rounds: int, slots: int, seed: int
) -> tuple[Array, Array] | None:
    """A bias for each class, and weights. None if they do no better than the floor alone."""
    moves = _packed_moves(prior.graphs, edits)
    known = prior.targets, prior.importance, prior.held_out
    examples = _Examples(*_packed(prior.graphs), *known, rounds, *moves)
    adversary, random = Adversary.of(flips, *(edits or ())[:2]), np.random.default_rng(seed)
    bias = np.zeros(len(prior.classes))
    weights = np.zeros((len(bias) - 1, slots), np.float32)
    mean_bias, mean_weights = np.zeros_like(bias), np.zeros_like(weights)
    squares = np.full(slots, _FIRST_SQUARES, np.float32)
    for epoch in range(_EPOCHS):
        seeds = random.integers(2**64, size=len(prior.graphs), dtype=np.uint64)
        order, low = random.permutation(len(seeds)), _LOW
        if edits is not None and epoch < _UNBOUNDED_EPOCHS:
            low = -np.inf
        _epoch(examples, adversary, order, seeds, low, bias, weights, squares)
        if epoch >= _EPOCHS - _AVERAGED_EPOCHS:
            mean_bias += bias / _AVERAGED_EPOCHS
            mean_weights += weights / _AVERAGED_EPOCHS
    # A bounded loss can give up a whole class.
    robust = _count_robust(examples, adversary, seeds, mean_bias, mean_weights)
    floor = (prior.held_out.argmax(axis=1) == prior.targets) @ examples.importance
    return (mean_bias, mean_weights) if robust > floor else None


def _packed(graphs: Dataset) -> tuple[Array, Array, Array, Array, Array]:
    return (
        np.concatenate([label_keys(graph.nodes) for graph in graphs]),
        np.cumsum([0, *(graph.num_nodes for graph in graphs)]),
        np.ascontiguousarray(np.concatenate([graph.edges for graph in graphs])),
        np.cumsum([0, *(len(graph.edges) for graph in graphs)]),
        np.array([graph.directed for graph in graphs]),
    )


def _packed_moves(graphs: Dataset, edits: Edits | None) -> tuple[Recolourings, Array]:
    none = Recolourings(np.empty(0, np.int64), np.empty(0, np.uint64), np.empty(0, bool))
    if edits is None:
        return none, np.zeros(len(graphs) + 1, np.int64)
    each = [Recolourings.of(Moves.of(edits.threat, graph, edits.axes)) for graph in graphs]
    starts = np.cumsum([0, *(len(moves.nodes) for moves in each)])
    return Recolourings(*map(np.concatenate, zip(*each, strict=True))), starts


@inlined
def _moves(examples: _Examples, i: int) -> Recolourings:
    (nodes, keys, removes), a, b = (
        examples.moves,
        examples.first_move[i],
        examples.first_move[i + 1],
    )
    return Recolourings(nodes[a:b], keys[a:b], removes[a:b])


@kernel
def _example(examples: _Examples, i: int, bias: Array) -> tuple[Colouring, Array]:
    """A graph, and the scores that its weights add to."""
    first = examples.first[examples.nodes[i] : examples.nodes[i + 1]]
    edges = examples.edges[examples.rows[i] : examples.rows[i + 1]]
    return coloured(edges, examples.directed[i], first, examples.rounds), examples.floor[i] + bias


@kernel
def _epoch(
    examples: _Examples,
    adversary: Adversary,
    order: Array,
    seeds: Array,
    low: float,
    bias: Array,
    weights: Array,
    squares: Array,
) -> None:
    mask, counts = np.uint64(len(squares) - 1), np.zeros(len(squares), np.float32)
    for i in order:
        graph, start = _example(examples, i, bias)
        target, moves = examples.targets[i], _moves(examples, i)
        found = attack(graph, target, start, weights, adversary, moves, seeds[i])
        variant, margin, rival, damage = found
        slope = examples.importance[i] * _slope(margin - _CAUTION * damage, low)
        # The target's score rises and the rival's falls, as seen from the first class's.
        steps = np.zeros(len(bias))
        steps[target], steps[rival] = slope / 2, -slope / 2
        steps -= steps[0]
        bias += _BIAS_RATE * steps
        for colour in variant.flat:
            counts[colour & mask] += 1 + _CAUTION
        for colour in graph.colours.flat:
            counts[colour & mask] -= _CAUTION
        for colours in (variant, graph.colours):
            for colour in colours.flat:
                slot = colour & mask
                count, counts[slot] = counts[slot], 0  # A repeat of the colour changes nothing.
                squares[slot] += (slope * count) ** 2
                rate = _RATE * count / np.sqrt(squares[slot])
                for row in range(len(weights)):
                    weights[row, slot] += rate * steps[row + 1]


@inlined
def _slope(margin: float, low: float) -> float:
    """How fast the loss falls as the margin grows."""
    return float(1 / (1 + np.exp(margin - _HIGH)) - 1 / (1 + np.exp(margin - low)))


@kernel
def _count_robust(
    examples: _Examples, adversary: Adversary, seeds: Array, bias: Array, weights: Array
) -> float:
    count = 0.0
    for i in range(len(seeds)):
        graph, start = _example(examples, i, bias)
        target, moves = examples.targets[i], _moves(examples, i)
        if attack(graph, target, start, weights, adversary, moves, seeds[i]).margin > 0:
            count += examples.importance[i]
    return count
