"""Stochastic descent on an additive model's own bound."""

from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import bare, dot, inlined, kernel
from graphcert._threads import stop_if_cancelled
from graphcert._types import Array
from graphcert.models._robust.jump import HeldOut
from graphcert.models._robust.knapsack import Limits, offers, solve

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
_STEPS_PER_CALL = 100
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
    """Rows of (additions, deletions) that each sum to `flips`, and a factor on their harm."""

    splits: Array
    flips: int
    stretch: float


class Parameters(NamedTuple):
    # By class, row and knot.
    weights: Array
    bias: Array
    trust: float


class _Problem(NamedTuple):
    examples: GroupedGraphs
    attacker: Attacker
    # With a row for each example.
    floor: Array
    knots: int
    centre: Array
    whitening: Array


class _Adam(NamedTuple):
    # For each class: its whitened weights, its bias, and the trust that all classes share.
    point: Array
    # The next are laid out alike. In `plain` the weights and the bias are as the model has them.
    plain: Array
    slopes: Array
    momentum: Array
    mean: Array
    # For each column, the mean square of its slopes.
    size: Array

    @classmethod
    def at(cls, point: Array) -> "_Adam":
        plain, slopes, momentum, mean = np.zeros((4, *point.shape))
        return cls(point, plain, slopes, momentum, mean, np.zeros(point.shape[1]))


class Descent:
    """Adam on whitened counts of the nodes at each knot. `floor` has a row for each example."""

    def __init__(
        self, examples: GroupedGraphs, attacker: Attacker, floor: Array, shape: tuple[int, int, int]
    ) -> None:
        whitened = _whitening(examples, attacker, shape)
        self._problem = _Problem(examples, attacker, floor, shape[2], *whitened)

    def run(self, chosen: Array, steps: int, rng: np.random.Generator) -> Array:
        """The point that it reaches from the floor, on the chosen examples."""
        epochs, problem = -(-steps * BATCH // len(chosen)), self._problem
        order = np.concatenate([rng.permutation(chosen) for _ in range(epochs)])
        batches = order[: steps * BATCH].reshape(steps, BATCH)
        adam = _Adam.at(np.zeros((problem.floor.shape[1], len(problem.centre) + 2)))
        adam.point[:, -1], leads = 1, np.empty((BATCH, len(adam.point)))
        for first in range(0, steps, _STEPS_PER_CALL):
            stop_if_cancelled()
            _descend(problem, batches[first : first + _STEPS_PER_CALL], first, steps, adam, leads)
        return adam.mean

    def held_out(self, point: Array, chosen: Array) -> HeldOut:
        """What attacks leave of the chosen examples' leads."""
        problem, leads = self._problem, np.empty((len(chosen), len(point)))
        without_floor = _Adam.at(np.column_stack([point[:, :-1], np.zeros(len(point))]))
        _descend(problem, chosen[None], 0, _STEPS_PER_CALL, without_floor, leads)
        known = problem.examples.targets[chosen], problem.examples.importance[chosen]
        return HeldOut(leads, problem.floor[chosen], np.full(len(chosen), point[0, -1]), *known)

    def parameters(self, point: Array) -> Parameters:
        weights = point[:, :-2] @ self._problem.whitening
        bias = point[:, -2] - weights @ self._problem.centre
        return Parameters(weights.reshape(len(point), -1, self._problem.knots), bias, point[0, -1])


@kernel
def _descend(
    problem: _Problem, batches: Array, first: int, steps: int, adam: _Adam, leads: Array
) -> None:
    """The steps from `first` on. `leads` gets each graph's least margin over each rival, as they
    were before the last step."""
    point, plain, slopes, _, _, _ = adam
    classes, width, floor = len(point), len(problem.centre), problem.floor
    # For each rival, pairs of (group, distance) that end at one of distance 0.
    moves = np.empty((classes, 2 * (2 * problem.attacker.flips + 1)), np.int64)
    for step in range(len(batches)):
        for label in range(classes):
            for j in range(width):
                plain[label, j] = dot(problem.whitening[j], point[label])
            plain[label, width] = point[label, width] - dot(problem.centre, plain[label])
        for at in range(batches.shape[1]):
            graph = batches[step, at]
            target, divisor = problem.examples.targets[graph], problem.examples.divisors[graph]
            for rival in range(classes):
                lead = np.inf
                if rival != target:
                    lead = _least_sum(problem, graph, plain, rival, moves[rival]) / divisor
                    lead += point[0, -1] * (floor[graph, target] - floor[graph, rival])
                    lead += plain[target, width] - plain[rival, width]
                leads[at, rival] = lead
            _add_slopes(problem, graph, leads[at], moves, slopes)
        _step(adam, problem.centre, problem.whitening, first + step, steps)


@bare
def _add_slopes(problem: _Problem, graph: int, leads: Array, moves: Array, slopes: Array) -> None:
    """The direction that lowers one graph's loss, which takes a soft minimum over the rivals."""
    examples, floor, least, total = problem.examples, problem.floor, np.inf, 0.0
    for lead in leads:
        least = min(least, lead)
    for lead in leads:
        total += np.exp(least - lead)
    soft, target = least - np.log(total), examples.targets[graph]
    fall = 1 / (1 + np.exp(soft)) - 1 / (1 + np.exp(soft + _GIVE_UP))
    start = examples.starts[graph * examples.sides]
    groups = examples.starts[(graph + 1) * examples.sides] - start
    for rival in range(len(leads)):
        slope = np.exp(soft - leads[rival]) * fall * examples.importance[graph] / BATCH
        if rival == target:
            continue
        slopes[target, -2] += slope
        slopes[rival, -2] -= slope
        slopes[0, -1] += slope * (floor[graph, target] - floor[graph, rival])
        # Each group as it is; then each node that moves, from where it was and to where it goes.
        for i in range(groups + moves.shape[1]):
            if i < groups:
                group, move, times = start + i, 0, float(examples.counts[start + i])
            else:
                pair, arrives = (i - groups) // 2 * 2, (i - groups) % 2
                if moves[rival, pair + 1] == 0:
                    break
                group, move = moves[rival, pair], arrives * moves[rival, pair + 1]
                times = (2 * arrives - 1) * problem.attacker.stretch
            degree = min(examples.degrees[group] + move, len(examples.share) - 1)
            row, share = examples.rows[group] * problem.knots, examples.share[degree]
            pull = times * slope / examples.divisors[graph]
            for knot, part in (
                (examples.below[degree], 1 - share),
                (examples.above[degree], share),
            ):
                slopes[target, row + knot] += pull * part
                slopes[rival, row + knot] -= pull * part


@bare
def _step(adam: _Adam, centre: Array, whitening: Array, step: int, steps: int) -> None:
    """It uses up the slopes of the plain weights, and that of the trust in the first row."""
    point, whitened, slopes, momentum, mean, size = adam
    (classes, columns), width, least = point.shape, len(centre), 1e-12
    for label in range(classes):
        for j in range(width):
            slopes[label, j] -= slopes[label, width] * centre[j]
        for j in range(width):
            whitened[label, j] = dot(whitening[j], slopes[label])
        whitened[label, width], whitened[label, -1] = slopes[label, width], slopes[0, -1]
    for j in range(columns):
        square = 0.0
        for label in range(classes):
            square += whitened[label, j] * whitened[label, j] / classes
        size[j] += (square - size[j]) / min(step + 1, _MEMORY)
        least += 1e-3 * size[j] / columns
    averaged, rate = int(_AVERAGED * steps), _RATE * (1 - step / steps)
    for label in range(classes):
        for j in range(columns):
            slopes[label, j] = 0
            momentum[label, j] += (1 - _MOMENTUM) * (whitened[label, j] - momentum[label, j])
            point[label, j] += rate * momentum[label, j] / np.sqrt(size[j] + least)
            if j == columns - 1 and point[label, j] < 0:
                point[label, j] = 0
            mean[label, j] += (step >= steps - averaged) * point[label, j] / averaged


@inlined
def _least_sum(problem: _Problem, graph: int, weights: Array, rival: int, worst: Array) -> float:
    """The bound on the target's lead in the sum over nodes. `worst` gets its moves."""
    examples, attacker = problem.examples, problem.attacker
    sides, target, reach = examples.sides, examples.targets[graph], attacker.flips
    first, stop = examples.starts[graph * sides], examples.starts[(graph + 1) * sides]
    last = min(examples.sizes[graph], len(examples.share)) - 1
    below, above, share = examples.below, examples.above, examples.share
    clean, changes = 0, np.empty((stop - first, 2 * reach + 1), np.int64)
    for group in range(first, stop):
        row = examples.rows[group] * problem.knots
        for column in range(2 * reach + 1):
            degree = min(max(examples.degrees[group] + column - reach, 0), last)
            low = weights[target, row + below[degree]] - weights[rival, row + below[degree]]
            high = weights[target, row + above[degree]] - weights[rival, row + above[degree]]
            changes[group - first, column] = _GRAIN * (low + (high - low) * share[degree])
        now = changes[group - first, reach]
        clean += examples.counts[group] * now
        for column in range(2 * reach + 1):
            changes[group - first, column] -= now

    least, found, ends = 1, np.empty(len(worst), np.int64), 2 // sides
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
                found[made], found[made + 1] = start + moves[i, 0], moves[i, 1]
                made += 2
        if total < least:
            least = total
            for i in range(made):
                worst[i] = found[i]
            worst[made + 1] = 0
    return (clean + attacker.stretch * least) / _GRAIN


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
    flips = attacker.flips * attacker.stretch
    covariance += _CAUTION * flips**2 * (step.T @ step).toarray() / graphs

    # This ridge draws the labels' weights together, so that rare and unseen ones get the usual.
    among_labels = np.linalg.inv(1 + _OWN * np.eye(rows))
    ridge = _RIDGE * max(np.trace(covariance), 1e-3) / (sides * knots)
    covariance += ridge * np.kron(np.eye(sides), np.kron(among_labels, np.eye(knots)))
    variances, axes = np.linalg.eigh(covariance)
    return centre, axes / np.sqrt(variances) @ axes.T
