"""Training the weights of WL colours against an adversary, one graph at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from graphcert._compiled import bare, kernel
from graphcert._estimates import Pace
from graphcert._graphs.dataset import Dataset
from graphcert._progress import progress_bar
from graphcert._threads import side_by_side, stop_if_cancelled
from graphcert._threats.nodes.moves import Moves
from graphcert._types import Array
from graphcert._wording import option
from graphcert.models._robust.for_budget import Edits, Flips, Prior
from graphcert.models._robust.jump import HeldOut, Jump
from graphcert.models._robust.wl_adversary import Adversary, attack
from graphcert.models._robust.wl_colours import Recolourings, coloured
from graphcert.models._vocabulary import label_keys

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
# An epoch searches one in so many of a graph's first flips, and recalls the worst of the others.
_SHARES = 6
_VISITS_PER_CALL = 2_048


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
    first_move: Array
    most_candidates: Array


class _Visits(NamedTuple):
    """Each has an entry for each time that a graph is attacked."""

    graph: Array
    seed: Array
    turn: Array
    # The loss's `_LOW`, and how much of the step stays in the mean of the last epochs' weights.
    low: Array
    lasting: Array


class _Progress(NamedTuple):
    mean_bias: Array
    mean_weights: Array
    # For each slot: the sum of the squares of its slopes, and room for its count in one graph.
    slots: Array
    # For each graph, as `attack` takes them.
    recalled: Array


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
        self._graphs, self._rounds = _packed(graphs), rounds
        self._moves, self._first_move = _packed_moves(graphs, edits)
        self._adversary, self._slots = Adversary.of(flips, *(edits or ())[:2]), slots
        self._most = np.array([self._adversary.most_candidates(g, rounds) for g in graphs])
        self._count, self._seed = len(graphs), seed
        self._advance: Callable[[float], None] = lambda _: None

    @contextmanager
    def shown(self, full: int, short: int) -> Iterator[None]:
        """The progress of runs of either length, on so many rows in all."""
        pace = Pace(f"lower {option('budget')}, or the model's rounds")
        with progress_bar("Training WL", EPOCHS * full + _FEW_EPOCHS * short, None, pace) as own:
            self._advance = own
            yield

    def learnt(self, lesson: Lesson, rows: Array, unbounded: int, *, short: bool = False) -> Learnt:
        """From these rows. In the first `unbounded` epochs no graph is given up."""
        epochs, random = _FEW_EPOCHS if short else EPOCHS, np.random.default_rng(self._seed)
        order, seeds = [], []
        for _ in range(epochs):
            by_graph = random.integers(2**64, size=self._count, dtype=np.uint64)
            order.append(rows[random.permutation(len(rows))])
            seeds.append(by_graph[order[-1]])
        epoch = np.arange(epochs).repeat(len(rows))
        visits = _Visits(
            np.concatenate(order),
            np.concatenate(seeds),
            epoch % _SHARES,
            np.where(epoch < unbounded, -np.inf, _LOW),
            np.minimum(1, (epochs - epoch) / (epochs // 2)),
        )
        classes = lesson.start.shape[1]
        now, mean = (
            Learnt(np.zeros(classes), np.zeros((classes - 1, self._slots), np.float32))
            for _ in range(2)
        )
        recalled = np.zeros((self._count, 2, _SHARES, 2), np.int64)
        self._visit(
            lesson, visits, now, _Progress(*mean, np.zeros((self._slots, 2), "f4"), recalled)
        )
        return mean

    def margins(self, learnt: Learnt, lesson: Lesson, rows: Array) -> Array:
        """Of the worst variant of each of these rows."""
        visits = _Visits(rows, rows.astype(np.uint64), 0 * rows, *np.zeros((2, len(rows))))
        nothing = np.zeros((0, 2), np.float32), np.zeros((self._count, 2, 0, 2), np.int64)
        return self._visit(lesson, visits, learnt, _Progress(*learnt, *nothing))

    def _visit(self, lesson: Lesson, visits: _Visits, now: Learnt, progress: _Progress) -> Array:
        examples = _PackedGraphs(*self._graphs, *lesson, self._rounds, self._first_move, self._most)
        margins = np.empty(len(visits.graph))
        for first in range(0, len(margins), _VISITS_PER_CALL):
            stop_if_cancelled()
            part = slice(first, first + _VISITS_PER_CALL)
            some = _Visits(*(each[part] for each in visits))
            _visit(examples, self._moves, self._adversary, some, now, progress, margins[part])
            self._advance(len(some.graph) * bool(len(progress.slots)))
        return margins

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
    folds = prior.held_out_folds(rows) if has_floor else []

    def leads(learnt: Learnt, own: Array) -> HeldOut:
        targets, importance, floor = (each[own] for each in lesson)
        found = trainer.leads(learnt, lesson.targets, own)
        return HeldOut(found, floor, np.ones(len(own)), targets, importance)

    def held_out(held: Array, short: bool) -> HeldOut:
        return leads(trainer.learnt(lesson, np.setdiff1d(rows, held), 0, short=short), held)

    def best_jump(short: bool) -> Jump:
        return HeldOut.joined(
            side_by_side([partial(held_out, h, short) for h in folds])
        ).best_jump()

    def chosen_jump() -> Jump:
        # Short runs lean on the floor more than full ones, so they only say whether to look closer.
        return best_jump(False) if folds and best_jump(True) != Jump() else Jump()

    # As in the runs that choose it, the weights learn without the jump.
    learning = partial(trainer.learnt, lesson, rows, 0 if has_floor else _UNBOUNDED_EPOCHS)
    with trainer.shown(len(rows), sum(len(rows) - len(held) for held in folds)):
        if len(folds) < 2:
            learnt, jump = cast(tuple[Learnt, Jump], side_by_side([learning, chosen_jump]))
        elif leads(learnt := learning(), rows).can_gain():
            jump = chosen_jump()
        else:  # The folds would take longest, and no jump could pass the test below.
            return None
    # A bounded loss can give up a whole class.
    robust = trainer.margins(learnt, lesson._replace(start=jump(lesson.start)), rows) > 0
    right = prior.held_out.argmax(axis=1) == prior.targets
    return (learnt, jump) if robust @ lesson.importance > right @ lesson.importance else None


def _packed(graphs: Dataset) -> tuple[Array, Array, Array, Array, Array]:
    return (
        np.concatenate([label_keys(graph.nodes) for graph in graphs]),
        np.cumsum([0, *(graph.num_nodes for graph in graphs)]),
        np.ascontiguousarray(np.concatenate([graph.edges for graph in graphs])),
        np.cumsum([0, *(len(graph.edges) for graph in graphs)]),
        np.array([graph.directed for graph in graphs]),
    )


def _packed_moves(graphs: Dataset, edits: Edits | None) -> tuple[Recolourings | None, Array]:
    if edits is None:
        return None, np.zeros(len(graphs) + 1, np.int64)
    each = [Recolourings.of(Moves.of(edits.threat, graph, edits.axes)) for graph in graphs]
    starts = np.cumsum([0, *(len(moves.nodes) for moves in each)])
    return Recolourings(*map(np.concatenate, zip(*each, strict=True))), starts


@kernel
def _visit(
    examples: _PackedGraphs,
    moves: Recolourings | None,
    adversary: Adversary,
    visits: _Visits,
    now: Learnt,
    progress: _Progress,
    margins: Array,
) -> None:
    """Fills `margins`. If `progress` has slots, it also learns from each graph in turn."""
    (bias, weights), start = now, np.empty(len(now.bias))
    for at in range(len(margins)):
        i = visits.graph[at]
        first = examples.first[examples.nodes[i] : examples.nodes[i + 1]]
        edges = examples.edges[examples.rows[i] : examples.rows[i + 1]]
        graph = coloured(edges, examples.directed[i], first, examples.rounds)
        span = examples.first_move[i], examples.first_move[i + 1]
        for label in range(len(bias)):
            start[label] = examples.floor[i, label] + bias[label]
        variant, margin, rival, damage, target = graph.colours, np.inf, 0, 0.0, 0
        for side in range(2 if examples.targets[i] == LEVEL else 1):
            aim, seed, turn = max(examples.targets[i], side), visits.seed[at], visits.turn[at]
            recalled, most = progress.recalled[i, side], examples.most_candidates[i]
            found = attack(
                graph, aim, start, weights, adversary, moves, span, most, seed, recalled, turn
            )
            if not side or found.margin < margin:
                (variant, margin, rival, damage), target = found, aim
        margins[at] = margin
        if len(progress.slots):
            margin -= _CAUTION * damage
            # How fast the loss falls as the margin grows.
            slope = 1 / (1 + np.exp(margin - _HIGH)) - 1 / (1 + np.exp(margin - visits.low[at]))
            slope *= examples.importance[i]
            _step(now, progress, variant, graph.colours, target, rival, slope, visits.lasting[at])


@bare
def _step(
    now: Learnt,
    progress: _Progress,
    variant: Array,
    clean: Array,
    target: int,
    rival: int,
    slope: float,
    lasting: float,
) -> None:
    """The target's score rises and the rival's falls, as seen from the first class's."""
    slots, mask = progress.slots, np.uint64(len(progress.slots) - 1)
    first = (target == 0) - (rival == 0)
    for label in range(len(now.bias)):
        step = _BIAS_RATE * slope / 2 * ((target == label) - (rival == label) - first)
        now.bias[label] += step
        progress.mean_bias[label] += lasting * step
    for colours, times in ((variant, 1 + _CAUTION), (clean, -_CAUTION)):
        for colour in colours.flat:
            slots[colour & mask, 1] += times
    for colours in (variant, clean):
        for colour in colours.flat:
            slot = colour & mask
            pull, slots[slot, 1] = slope * slots[slot, 1], 0
            if pull == 0:  # As for each repeat of a colour.
                continue
            slots[slot, 0] += pull * pull
            rate = _RATE / 2 * pull / np.sqrt(_FIRST_SQUARES + slots[slot, 0])
            for label in range(1, len(now.bias)):
                step = rate * ((target == label) - (rival == label) - first)
                now.weights[label - 1, slot] += step
                progress.mean_weights[label - 1, slot] += lasting * step
