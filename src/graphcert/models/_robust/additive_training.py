"""Training an additive model on its own bound: the loss, stochastic descent, and the checks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import inlined, kernel
from graphcert._graphs.nodes import Nodes
from graphcert._threads import limited_blas, stop_if_cancelled
from graphcert._types import Array
from graphcert.models._learning.selection import sure_gain
from graphcert.models._robust.additive_table import (
    DIVISORS,
    Groups,
    WeightTable,
    between,
    knots_up_to,
    rows_of,
)
from graphcert.models._robust.for_budget import Flips
from graphcert.models._robust.jump import HeldOut, Jump
from graphcert.models._robust.knapsack import Limits, offers, solve
from graphcert.models._vocabulary import commonest, label_keys

# The loss of a margin m is softplus(-m) - softplus(-m - _GIVE_UP). It is bounded, so that a graph
# that cannot be made robust does not pull the weights to zero.
_GIVE_UP = 2.0
# The knapsack takes whole numbers.
_GRAIN = float(1 << 24)


class GroupedGraphs(NamedTuple):
    """Graphs as groups of nodes. Side s of graph i has those from `starts[i * sides + s]` on."""

    sides: int
    starts: Array
    # Rows of the table, those of the second side after those of the first.
    rows: Array
    degrees: Array
    counts: Array
    # For each graph.
    sizes: Array
    divisors: Array
    targets: Array
    importance: Array
    # For each degree up to the last knot: the knots around it, and how far along it lies.
    below: Array
    above: Array
    share: Array


class Attacker(NamedTuple):
    """Rows of (additions, deletions), and a factor on the harm that they do."""

    splits: Array
    stretch: float


@kernel
def margins_and_slopes(
    examples: GroupedGraphs, attacker: Attacker, batch: Array, weights: Array, starts: Array
) -> tuple[Array, Array, Array]:
    """Each graph's least margin over each rival, and the directions in which `weights[class, row,
    knot]` and `starts[graph, class]` lower the loss. It takes a soft minimum over the rivals."""
    classes, sides = len(weights), examples.sides
    by_rival = np.empty((len(batch), classes))
    weight_slopes, start_slopes = np.zeros_like(weights), np.zeros_like(starts)
    # For each rival, rows of (group, distance) that end at one of distance 0.
    moves = np.empty((classes, 2 * attacker.splits.sum(axis=1).max() + 1, 2), np.int64)
    for at, graph in enumerate(batch):
        target, divisor, margins = examples.targets[graph], examples.divisors[graph], by_rival[at]
        for rival in range(classes):
            if rival != target:
                lead = _least_sum(examples, attacker, graph, weights, rival, moves[rival])
                margins[rival] = starts[at, target] - starts[at, rival] + lead / divisor
        margins[target] = np.inf
        least = margins.min()
        slopes = np.exp(least - margins)
        soft = least - np.log(slopes.sum())
        slopes *= (1 / (1 + np.exp(soft)) - 1 / (1 + np.exp(soft + _GIVE_UP))) / slopes.sum()
        slopes *= examples.importance[graph]
        for rival in range(classes):
            if rival == target:
                continue
            start_slopes[at, target] += slopes[rival]
            start_slopes[at, rival] -= slopes[rival]
            pull = slopes[rival] / divisor
            for group in range(
                examples.starts[graph * sides], examples.starts[(graph + 1) * sides]
            ):
                _pull(
                    examples, weight_slopes, target, rival, group, 0, pull * examples.counts[group]
                )
            for i in range(moves.shape[1]):
                group, move = moves[rival, i, 0], moves[rival, i, 1]
                if move == 0:
                    break
                _pull(examples, weight_slopes, target, rival, group, move, pull * attacker.stretch)
                _pull(examples, weight_slopes, target, rival, group, 0, -pull * attacker.stretch)
    return by_rival, weight_slopes, start_slopes


@kernel
def _least_sum(
    examples: GroupedGraphs,
    attacker: Attacker,
    graph: int,
    weights: Array,
    rival: int,
    worst: Array,
) -> float:
    """The bound on the target's lead in the sum over nodes. `worst` gets its moves."""
    sides, target, reach = examples.sides, examples.targets[graph], attacker.splits.max()
    first, stop = examples.starts[graph * sides], examples.starts[(graph + 1) * sides]
    last = min(examples.sizes[graph], len(examples.share)) - 1
    below, above, share = examples.below, examples.above, examples.share
    clean, changes = 0, np.empty((stop - first, 2 * reach + 1), np.int64)
    for group in range(first, stop):
        row = examples.rows[group]
        for column in range(2 * reach + 1):
            degree = min(max(examples.degrees[group] + column - reach, 0), last)
            low = weights[target, row, below[degree]] - weights[rival, row, below[degree]]
            high = weights[target, row, above[degree]] - weights[rival, row, above[degree]]
            changes[group - first, column] = _GRAIN * (low + (high - low) * share[degree])
        now = changes[group - first, reach]
        clean += examples.counts[group] * now
        for column in range(2 * reach + 1):
            changes[group - first, column] -= now

    least, found, ends = 1, np.empty_like(worst), 2 // sides
    for split in range(len(attacker.splits)):
        additions, deletions = attacker.splits[split, 0], attacker.splits[split, 1]
        limits = Limits(additions, deletions, ends * additions, ends * deletions)
        total, made = 0, 0
        for side in range(graph * sides, (graph + 1) * sides):
            start, end = examples.starts[side], examples.starts[side + 1]
            part = changes[start - first : end - first]
            change, moves = solve(part, offers(part, examples.counts[start:end], limits), limits)
            total += change
            for i in range(len(moves)):
                found[made, 0], found[made, 1] = start + moves[i, 0], moves[i, 1]
                made += 1
        if total < least:
            least = total
            for i in range(made):
                worst[i, 0], worst[i, 1] = found[i, 0], found[i, 1]
            worst[made, 1] = 0
    return (clean + attacker.stretch * least) / _GRAIN


@inlined
def _pull(
    examples: GroupedGraphs,
    slopes: Array,
    target: int,
    rival: int,
    group: int,
    move: int,
    pull: float,
) -> None:
    """Towards a greater lead for a node of the group, after its move."""
    row, degree = examples.rows[group], min(examples.degrees[group] + move, len(examples.share) - 1)
    share = examples.share[degree]
    for knot, part in ((examples.below[degree], 1 - share), (examples.above[degree], share)):
        slopes[target, row, knot] += pull * part
        slopes[rival, row, knot] -= pull * part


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


class Parameters(NamedTuple):
    # By class, row and knot.
    weights: Array
    bias: Array
    trust: float


class Descent:
    """Adam on whitened counts of the nodes at each knot. `floor` has a row for each example."""

    def __init__(
        self, examples: GroupedGraphs, attacker: Attacker, floor: Array, shape: tuple[int, int, int]
    ) -> None:
        self._examples, self._attacker, self._floor = examples, attacker, floor
        self._knots = shape[2]
        self._centre, self._whitening = _whitening(examples, attacker, shape)

    def run(self, chosen: Array, steps: int, rng: np.random.Generator) -> Parameters:
        """Learn from the chosen examples, starting at the floor."""
        epochs = -(-steps * BATCH // len(chosen))
        order = np.concatenate([rng.permutation(chosen) for _ in range(epochs)])
        # For each class: its whitened weights, its bias, and the trust that all classes share.
        point = np.zeros((self._floor.shape[1], len(self._centre) + 2))
        point[:, -1] = 1
        momentum, total, size = np.zeros_like(point), np.zeros_like(point), np.zeros(point.shape[1])
        averaged = int(_AVERAGED * steps)
        for step, batch in enumerate(order[: steps * BATCH].reshape(steps, BATCH)):
            stop_if_cancelled()
            slopes = self._slopes(self._learnt(point), batch) / BATCH
            momentum += (1 - _MOMENTUM) * (slopes - momentum)
            size += ((slopes**2).mean(axis=0) - size) / min(step + 1, _MEMORY)
            least = 1e-3 * size.mean() + 1e-12
            point += _RATE * (1 - step / steps) * momentum / np.sqrt(size + least)
            point[:, -1] = max(point[0, -1], 0)
            if step >= steps - averaged:
                total += point
        return self._learnt(total / averaged)

    def held_out(self, learnt: Parameters, chosen: Array) -> HeldOut:
        """What attacks leave of the chosen examples' leads."""
        leads, examples = self._attacked(learnt._replace(trust=0.0), chosen)[0], self._examples
        known = examples.targets[chosen], examples.importance[chosen]
        return HeldOut(leads, self._floor[chosen], np.full(len(chosen), learnt.trust), *known)

    def _learnt(self, point: Array) -> Parameters:
        weights = point[:, :-2] @ self._whitening
        bias = point[:, -2] - weights @ self._centre
        return Parameters(weights.reshape(len(point), -1, self._knots), bias, point[0, -1])

    def _attacked(self, learnt: Parameters, batch: Array) -> tuple[Array, Array, Array]:
        starts = learnt.trust * self._floor[batch] + learnt.bias
        return margins_and_slopes(self._examples, self._attacker, batch, learnt.weights, starts)

    def _slopes(self, learnt: Parameters, batch: Array) -> Array:
        _, by_weight, by_start = self._attacked(learnt, batch)
        by_bias = by_start.sum(axis=0)
        centred = by_weight.reshape(len(by_bias), -1) - np.outer(by_bias, self._centre)
        by_trust = np.full_like(by_bias, (by_start * self._floor[batch]).sum())
        return np.column_stack([centred @ self._whitening, by_bias, by_trust])


def _whitening(
    examples: GroupedGraphs, attacker: Attacker, shape: tuple[int, int, int]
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


_FEWEST_STEPS = 300
_FEWEST_EPOCHS = 5
_FOLDS = 3
# Rarer labels share one row of the table.
_MOST_LABELS = 16
# The harm of more flips than this is extrapolated.
_MOST_FLIPS = 10
# An attacker who can empty or fill a graph leaves nothing to read in its edges.
_HOPELESS_FLIPS = 10_000


class TrainingGraph(NamedTuple):
    """A training graph, or a noisy copy of one."""

    # The graph's position among the training graphs.
    graph: int
    nodes: Nodes
    degrees: Array
    target: int
    importance: float
    # Log chances from a floor that was trained without it.
    floor: Array


def trained_table(
    graphs: Sequence[TrainingGraph], flips: Flips, per_doubling: int, pooling: str, seed: int
) -> tuple[WeightTable, Jump]:
    """Blank, unless it proves more of these graphs than the floor gets right."""
    if flips.total > _HOPELESS_FLIPS:
        return WeightTable.blank(len(graphs[0].floor)), Jump()
    labels = _commonest_labels(graphs)
    knots = knots_up_to(max(each.degrees.max(initial=0) for each in graphs), per_doubling)
    examples, floor = _examples(graphs, labels, knots, pooling), np.array([s.floor for s in graphs])
    shape = (examples.sides, len(labels) + 1, len(knots))
    with limited_blas(1):  # More would change the last bits, and gain nothing.
        descent = Descent(examples, _attacker(flips), floor, shape)
        found = _better_than_floor(descent, graphs, np.random.default_rng(seed))
    if found is None:
        return WeightTable.blank(floor.shape[1]), Jump()
    learnt, jump = found
    weights = np.moveaxis(learnt.weights, 0, -1).reshape(*shape, -1)
    return WeightTable(labels, knots, weights, learnt.bias, np.array([learnt.trust])), jump


def _better_than_floor(
    descent: Descent, graphs: Sequence[TrainingGraph], rng: np.random.Generator
) -> tuple[Parameters, Jump] | None:
    """Short runs on folds show whether the edges help at all, or are merely learnt by heart. The
    full run is checked as well, since a bounded loss can give up a whole class."""
    everyone, steps = (
        np.arange(len(graphs)),
        max(_FEWEST_STEPS, _FEWEST_EPOCHS * len(graphs) // BATCH),
    )
    owners = [each.graph for each in graphs]
    folds = rng.permutation(max(owners) + 1)[owners] % _FOLDS
    by_fold = []
    for fold in np.unique(folds):
        learnt = descent.run(everyone[folds != fold], steps // _FOLDS, rng)
        by_fold.append(descent.held_out(learnt, everyone[folds == fold]))
    held_out = HeldOut.joined(by_fold)
    # A large bonus is nearly the floor, and would beat it by luck half of the time.
    if sure_gain(held_out.gains(jump := held_out.best_jump()), errors=1) <= 0:
        jump = Jump()
    if held_out.gains(jump).sum() <= 0:
        return None
    learnt = descent.run(everyone, steps, rng)
    return (learnt, jump) if descent.held_out(learnt, everyone).gains(jump).sum() > 0 else None


def _commonest_labels(graphs: Sequence[TrainingGraph]) -> Array:
    keys = np.concatenate([np.unique(label_keys(each.nodes)) for each in graphs])
    labels = commonest(keys, _MOST_LABELS)
    return np.sort(labels) if len(labels) > 1 else labels[:0]


def _examples(
    graphs: Sequence[TrainingGraph], labels: Array, knots: Array, pooling: str
) -> GroupedGraphs:
    sides, groups = len(graphs[0].degrees), []
    for each in graphs:
        rows = rows_of(labels, each.nodes)
        for side, degrees in enumerate(each.degrees):
            groups.append(Groups.of(rows + side * (len(labels) + 1), degrees))
    joined = Groups(*map(np.concatenate, zip(*groups, strict=True)))
    return GroupedGraphs(
        sides,
        np.cumsum([0, *(len(each.rows) for each in groups)]),
        *joined,
        np.array([len(each.nodes) for each in graphs]),
        np.array([DIVISORS[pooling](max(len(each.nodes), 1)) for each in graphs], float),
        np.array([each.target for each in graphs]),
        np.array([each.importance for each in graphs]),
        *between(knots, knots[-1] + 1),
    )


def _attacker(flips: Flips) -> Attacker:
    additions, deletions, total = (int(min(count, _MOST_FLIPS)) for count in flips)
    total = min(total, additions + deletions)
    splits = [(a, total - a) for a in range(total + 1) if a <= additions and total - a <= deletions]
    return Attacker(np.array(splits), max(flips.total / max(total, 1), 1.0))
