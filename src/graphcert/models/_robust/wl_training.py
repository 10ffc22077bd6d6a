"""Training the weights of WL colours against an adversary, one graph at a time.

The adversary proves nothing, so it may miss the worst variant.
"""

from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import inlined, kernel
from graphcert._graphs.dataset import Dataset
from graphcert._threats.nodes.moves import Moves
from graphcert._types import Array
from graphcert.models._robust.for_budget import Edits, Flips, Prior
from graphcert.models._robust.jump import HeldOut, Jump
from graphcert.models._robust.wl_colours import (
    Colouring,
    Recolourings,
    add_weights,
    coloured,
    moved,
    scores_after,
    scores_after_moves,
)
from graphcert.models._vocabulary import label_keys, mix

_MOST_FLIPS = 16
# About how many colours one attack may update: enough for every flip of a molecule of 90 atoms.
_MOST_WORK = 100_000
_FEWEST_CANDIDATES = 16


class Adversary(NamedTuple):
    """It makes the worst single flip, again and again while the budget lasts."""

    additions: int
    deletions: int
    total: int
    # Before those, it does the same to nodes.
    swaps: int
    removals: int

    @classmethod
    def of(cls, flips: Flips, swaps: float = 0, removals: float = 0) -> "Adversary":
        return cls(*(int(min(count, _MOST_FLIPS)) for count in (*flips, swaps, removals)))


class WorstVariant(NamedTuple):
    """A variant's colours, and by how much its true class leads the strongest other."""

    colours: Array
    margin: float
    rival: int
    # How much of the lead over that rival the flips took.
    damage: float


@kernel
def attack(
    graph: Colouring,
    target: int,
    start: Array,
    weights: Array,
    adversary: Adversary,
    moves: Recolourings,
    seed: Any,
) -> WorstVariant:
    """The variant with the least margin that is found. `start` is what the weights add to."""
    (additions, deletions, total, swaps, removals), directed = adversary, graph.directed
    clean = start.copy()
    add_weights(graph.colours, weights, clean)
    scores = clean
    margin, rival = _margin(scores.reshape(1, -1), 0, target)
    made = np.empty(0, np.int64)
    for _ in range(swaps + removals):
        rows = _one_more(moves, made, swaps > 0, removals > 0)
        after = scores_after_moves(graph, weights, clean, moves, rows)
        worst, margin, rival = _worse(after, target, margin, rival)
        if worst < 0:
            break
        made, scores = rows[worst], after[worst]
        removals -= moves.removes[made[-1]]
        swaps -= not moves.removes[made[-1]]
    graph = moved(graph, moves, made) if len(made) else graph
    most = max(_FEWEST_CANDIDATES, _MOST_WORK // (_work_per_flip(graph) * max(1, total)))
    for step in range(total):
        seed = mix(seed + np.uint64(step + 1))
        u, v = _candidates(graph, additions > 0, deletions > 0, most, seed)
        after = scores_after(graph, weights, scores, u, v, np.arange(len(u)).reshape(len(u), 1))
        worst, margin, rival = _worse(after, target, margin, rival)
        if worst < 0:
            break
        edges = _flipped(graph.edges, u[worst], v[worst])
        additions -= len(edges) > len(graph.edges)
        deletions -= len(edges) < len(graph.edges)
        graph, scores = coloured(edges, directed, graph.colours[0], len(graph.sums)), after[worst]
    return WorstVariant(graph.colours, margin, rival, clean[target] - clean[rival] - margin)


@kernel
def _worse(scores: Array, target: int, margin: float, rival: int) -> tuple[int, float, int]:
    """The row with the least margin, that margin and its rival; -1 if none is below `margin`."""
    worst = -1
    for row in range(len(scores)):
        lead, other = _margin(scores, row, target)
        if lead < margin:
            worst, margin, rival = row, lead, other
    return worst, margin, rival


@kernel
def _one_more(moves: Recolourings, made: Array, swap: bool, remove: bool) -> Array:
    """The moves that are made, followed by each that may come next."""
    rows, count = np.empty((len(moves.nodes), len(made) + 1), np.int64), 0
    for move in range(len(moves.nodes)):
        allowed = remove if moves.removes[move] else swap
        for place, earlier in enumerate(made):
            rows[count, place] = earlier
            allowed &= moves.nodes[earlier] != moves.nodes[move]
        rows[count, -1] = move
        count += allowed
    return rows[:count]


@inlined
def _margin(scores: Array, row: int, target: int) -> tuple[float, int]:
    rival = int(target == 0)
    for other in range(rival + 1, scores.shape[1]):
        if other != target and scores[row, other] > scores[row, rival]:
            rival = other
    return scores[row, target] - scores[row, rival], rival


@kernel
def _work_per_flip(graph: Colouring) -> int:
    """An estimate, from how many more nodes each round reaches."""
    rounds, n = graph.sums.shape
    degrees, arcs, squares = np.zeros(n, np.int64), 2 * len(graph.edges), 0
    for node in graph.edges.flat:
        squares += 2 * degrees[node] + 1
        degrees[node] += 1
    work, visits = 4.0, 2.0  # Making a flip costs about as much as four colours.
    for _ in range(rounds):
        work += visits
        visits = min(visits * max(1, squares / max(1, arcs)), n + arcs)
    return int(work)


@kernel
def _candidates(
    graph: Colouring, add: bool, delete: bool, most: int, seed: Any
) -> tuple[Array, Array]:
    """The pairs that may be flipped; or, if they are more than `most`, random ones."""
    edges, directed, n = graph.edges, graph.directed, graph.colours.shape[1]
    pairs = n * (n - 1) // (1 if directed else 2)
    if pairs <= most:
        return _all_pairs(edges, n, directed, add, delete)
    u, v, count = np.empty(most, np.int64), np.empty(most, np.int64), 0
    # Edges are few among the pairs, so they get up to half of the places.
    deletions = min(len(edges), most // 2 if add else most) if delete else 0
    for place in range(most if add else deletions):
        seed = mix(seed + np.uint64(place + 1))
        draw = np.int64(seed >> np.uint64(1))
        if place < deletions:
            edge = place if deletions == len(edges) else draw % len(edges)
            a, b, allowed = edges[edge, 0], edges[edge, 1], True
        else:
            a, b = draw % n, draw // n % n
            if a > b and not directed:
                a, b = b, a
            allowed = delete or not _find(edges, a, b)[1]
        u[count], v[count] = a, b
        count += a != b and allowed
    return u[:count], v[:count]


@kernel
def _all_pairs(
    edges: Array, n: int, directed: bool, add: bool, delete: bool
) -> tuple[Array, Array]:
    u, v, count, edge = np.empty(n * n, np.int64), np.empty(n * n, np.int64), 0, 0
    for a in range(n):
        for b in range(0 if directed else a, n):
            present = edge < len(edges) and edges[edge, 0] == a and edges[edge, 1] == b
            edge += present
            u[count], v[count] = a, b
            count += a != b and (delete if present else add)
    return u[:count], v[:count]


@kernel
def _find(edges: Array, u: int, v: int) -> tuple[int, bool]:
    """Where the pair belongs among the sorted edges, and whether it is there."""
    low, high = 0, len(edges)
    while low < high:
        middle = (low + high) // 2
        if (edges[middle, 0], edges[middle, 1]) < (u, v):
            low = middle + 1
        else:
            high = middle
    return low, low < len(edges) and edges[low, 0] == u and edges[low, 1] == v


@kernel
def _flipped(edges: Array, u: int, v: int) -> Array:
    at, present = _find(edges, u, v)
    flipped = np.empty((len(edges) + (-1 if present else 1), 2), np.int64)
    for edge in range(len(flipped)):
        old = edge if edge < at else edge + (1 if present else -1)
        new = edge == at and not present
        flipped[edge, 0], flipped[edge, 1] = (u, v) if new else (edges[old, 0], edges[old, 1])
    return flipped


# The target of a graph whose two scores are to stay level: their difference is a value's error.
LEVEL = -1
EPOCHS = 24
# Of a short run, such as one by which a setting is chosen.
_FEW_EPOCHS = 12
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


class _PackedGraphs(NamedTuple):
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


class Lesson(NamedTuple):
    """Each has a row for each graph."""

    # Positions among the classes, or `LEVEL`.
    targets: Array
    importance: Array
    # The scores that the bias and the weights add to.
    start: Array


class Learnt(NamedTuple):
    bias: Array
    weights: Array


class Trainer:
    """Some graphs, and their adversary."""

    def __init__(
        self, graphs: Dataset, flips: Flips, edits: Edits | None, rounds: int, slots: int, seed: int
    ) -> None:
        self._graphs, self._moves = _packed(graphs), (rounds, *_packed_moves(graphs, edits))
        self._adversary, self._slots = Adversary.of(flips, *(edits or ())[:2]), slots
        self._count, self._seed = len(graphs), seed

    def learnt(self, lesson: Lesson, rows: Array, unbounded: int, *, short: bool = False) -> Learnt:
        """From these rows. In the first `unbounded` epochs no graph is given up."""
        examples = _PackedGraphs(*self._graphs, *lesson, *self._moves)
        epochs = _FEW_EPOCHS if short else EPOCHS
        random, averaged = np.random.default_rng(self._seed), epochs // 2
        bias = np.zeros(lesson.start.shape[1])
        weights = np.zeros((len(bias) - 1, self._slots), np.float32)
        mean_bias, mean_weights = np.zeros_like(bias), np.zeros_like(weights)
        squares = np.full(self._slots, _FIRST_SQUARES, np.float32)
        for epoch in range(epochs):
            seeds = random.integers(2**64, size=self._count, dtype=np.uint64)
            order, low = rows[random.permutation(len(rows))], -np.inf if epoch < unbounded else _LOW
            _epoch(examples, self._adversary, order, seeds, low, bias, weights, squares)
            if epoch >= epochs - averaged:
                mean_bias += bias / averaged
                mean_weights += weights / averaged
        return Learnt(mean_bias, mean_weights)

    def margins(self, learnt: Learnt, lesson: Lesson, rows: Array) -> Array:
        """Of the worst variant of each of these rows."""
        examples = _PackedGraphs(*self._graphs, *lesson, *self._moves)
        return _least_margins(examples, self._adversary, rows, *learnt)

    def leads(self, learnt: Learnt, targets: Array, rows: Array) -> Array:
        """For each of these rows and each rival, the target's least lead if scores start at 0."""
        leads = np.full((len(rows), len(learnt.bias)), np.inf)
        for rival in range(len(learnt.bias)):
            start = np.full((self._count, len(learnt.bias)), -np.inf)
            start[:, rival] = start[np.arange(self._count), targets] = 0
            lesson, others = Lesson(targets, np.ones(self._count), start), targets[rows] != rival
            leads[others, rival] = self.margins(learnt, lesson, rows[others])
        return leads

    def ends(self, learnt: Learnt, rows: Array) -> Array:
        """Of two scores, the second less the first: a row of lows over a row of highs."""
        first, second = (self.leads(learnt, np.full(self._count, k), rows) for k in (0, 1))
        return np.array([second[:, 0], -first[:, 1]])


def trained_classes(prior: Prior, trainer: Trainer) -> tuple[Learnt, Jump] | None:
    """None if that does no better than the floor alone."""
    rows, has_floor = np.arange(len(prior.graphs)), prior.floor.classes is not None
    lesson = Lesson(prior.targets, prior.importance, prior.held_out)
    # Short runs lean on the floor more than full ones, so they only say whether to look closer.
    promising = has_floor and _best_jump(prior, trainer, lesson, short=True) != Jump()
    jump = _best_jump(prior, trainer, lesson, short=False) if promising else Jump()
    # As in the runs that chose it, the weights learn without the jump.
    learnt = trainer.learnt(lesson, rows, 0 if has_floor else _UNBOUNDED_EPOCHS)
    # A bounded loss can give up a whole class.
    robust = trainer.margins(learnt, lesson._replace(start=jump(lesson.start)), rows) > 0
    right = prior.held_out.argmax(axis=1) == prior.targets
    return (learnt, jump) if robust @ lesson.importance > right @ lesson.importance else None


def _best_jump(prior: Prior, trainer: Trainer, lesson: Lesson, *, short: bool) -> Jump:
    rows, folds = np.arange(len(prior.graphs)), []
    for held in prior.held_out_folds(rows):
        learnt = trainer.learnt(lesson, np.setdiff1d(rows, held), 0, short=short)
        targets, importance, floor = (each[held] for each in lesson)
        leads = trainer.leads(learnt, lesson.targets, held)
        folds.append(HeldOut(leads, floor, np.ones(len(held)), targets, importance))
    return HeldOut.joined(folds).best_jump() if folds else Jump()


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
def _moves(examples: _PackedGraphs, i: int) -> Recolourings:
    (nodes, keys, removes), a, b = (
        examples.moves,
        examples.first_move[i],
        examples.first_move[i + 1],
    )
    return Recolourings(nodes[a:b], keys[a:b], removes[a:b])


@kernel
def _example(examples: _PackedGraphs, i: int, bias: Array) -> tuple[Colouring, Array]:
    """A graph, and the scores that its weights add to."""
    first = examples.first[examples.nodes[i] : examples.nodes[i + 1]]
    edges = examples.edges[examples.rows[i] : examples.rows[i + 1]]
    return coloured(edges, examples.directed[i], first, examples.rounds), examples.floor[i] + bias


@kernel
def _epoch(
    examples: _PackedGraphs,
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
        found = attack(graph, max(target, 0), start, weights, adversary, moves, seeds[i])
        if target == LEVEL:
            other = attack(graph, -target, start, weights, adversary, moves, seeds[i])
            found, target = (other, 1) if other.margin < found.margin else (found, 0)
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
def _least_margins(
    examples: _PackedGraphs, adversary: Adversary, rows: Array, bias: Array, weights: Array
) -> Array:
    margins = np.empty(len(rows))
    for at, i in enumerate(rows):
        graph, start = _example(examples, i, bias)
        target, moves = examples.targets[i], _moves(examples, i)
        margins[at] = attack(graph, target, start, weights, adversary, moves, np.uint64(i)).margin
    return margins
