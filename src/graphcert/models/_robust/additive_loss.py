"""The knapsack's bound on training graphs, and the gradient of a loss on it."""

from typing import NamedTuple

import numpy as np

from graphcert._compiled import inlined, kernel
from graphcert._types import Array
from graphcert.models._robust.knapsack import Limits, offers, solve

# The loss of a margin m is softplus(-m) - softplus(-m - _GIVE_UP). It is bounded, so that a graph
# that cannot be made robust does not pull the weights to zero.
_GIVE_UP = 2.0
# The knapsack takes whole numbers.
_GRAIN = float(1 << 24)


class Examples(NamedTuple):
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
    examples: Examples, attacker: Attacker, batch: Array, weights: Array, starts: Array
) -> tuple[Array, Array, Array]:
    """Each graph's least margin, and the directions in which `weights[class, row, knot]` and
    `starts[graph, class]` lower the loss. The loss takes a soft minimum over the rivals."""
    classes, sides = len(weights), examples.sides
    least = np.empty(len(batch))
    weight_slopes, start_slopes = np.zeros_like(weights), np.zeros_like(starts)
    margins = np.empty(classes)
    # For each rival, rows of (group, distance) that end at one of distance 0.
    moves = np.empty((classes, 2 * attacker.splits.sum(axis=1).max() + 1, 2), np.int64)
    for at, graph in enumerate(batch):
        target, divisor = examples.targets[graph], examples.divisors[graph]
        for rival in range(classes):
            if rival != target:
                lead = _least_sum(examples, attacker, graph, weights, rival, moves[rival])
                margins[rival] = starts[at, target] - starts[at, rival] + lead / divisor
        margins[target] = np.inf
        least[at] = margins.min()
        blame = np.exp(least[at] - margins)
        soft = least[at] - np.log(blame.sum())
        blame *= (1 / (1 + np.exp(soft)) - 1 / (1 + np.exp(soft + _GIVE_UP))) / blame.sum()
        blame *= examples.importance[graph]
        for rival in range(classes):
            if rival == target:
                continue
            start_slopes[at, target] += blame[rival]
            start_slopes[at, rival] -= blame[rival]
            pull = blame[rival] / divisor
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
    return least, weight_slopes, start_slopes


@kernel
def _least_sum(
    examples: Examples, attacker: Attacker, graph: int, weights: Array, rival: int, worst: Array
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
    examples: Examples, slopes: Array, target: int, rival: int, group: int, move: int, pull: float
) -> None:
    """Towards a greater lead for a node of the group, after its move."""
    row, degree = examples.rows[group], min(examples.degrees[group] + move, len(examples.share) - 1)
    share = examples.share[degree]
    for knot, part in ((examples.below[degree], 1 - share), (examples.above[degree], share)):
        slopes[target, row, knot] += pull * part
        slopes[rival, row, knot] -= pull * part
