"""Training an additive model on its own bound."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphcert._graphs.nodes import Nodes
from graphcert._types import Array
from graphcert.models._robust.additive_degrees import Groups
from graphcert.models._robust.additive_descent import BATCH, Descent, Learnt
from graphcert.models._robust.additive_loss import Attacker, Examples
from graphcert.models._robust.additive_table import DIVISORS, Table, between, knots_up_to, rows_of
from graphcert.models._robust.for_budget import Flips
from graphcert.models._vocabulary import commonest, label_keys

_FEWEST_STEPS = 300
_FEWEST_EPOCHS = 5
_FOLDS = 3
# Rarer labels share one row of the table.
_MOST_LABELS = 16
# The harm of more flips than this is extrapolated.
_MOST_FLIPS = 10
# An attacker who can empty or fill a graph leaves nothing to read in its edges.
_HOPELESS_FLIPS = 10_000


class Seen(NamedTuple):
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
    seen: Sequence[Seen], flips: Flips, per_doubling: int, pooling: str, seed: int
) -> Table:
    """Blank, unless it proves more of these graphs than the floor gets right."""
    from threadpoolctl import threadpool_limits

    if flips.total > _HOPELESS_FLIPS:
        return Table.blank(len(seen[0].floor))
    labels = _commonest_labels(seen)
    knots = knots_up_to(max(each.degrees.max(initial=0) for each in seen), per_doubling)
    examples, floor = _examples(seen, labels, knots, pooling), np.array([s.floor for s in seen])
    shape = (examples.sides, len(labels) + 1, len(knots))
    to_beat = float((floor.argmax(axis=1) == examples.targets) @ examples.importance)
    with threadpool_limits(1):  # More would change the last bits, and gain nothing.
        descent = Descent(examples, _attacker(flips), floor, shape)
        learnt = _better_than(to_beat, descent, seen, np.random.default_rng(seed))
    if learnt is None:
        return Table.blank(floor.shape[1])
    weights = np.moveaxis(learnt.weights, 0, -1).reshape(*shape, -1)
    return Table(labels, knots, weights, learnt.bias, np.array([learnt.trust]))


def _better_than(
    to_beat: float, descent: Descent, seen: Sequence[Seen], rng: np.random.Generator
) -> Learnt | None:
    """Short runs on folds show whether the edges help at all, or are merely learnt by heart. The
    full run is checked as well, since a bounded loss can give up a whole class."""
    everyone, steps = np.arange(len(seen)), max(_FEWEST_STEPS, _FEWEST_EPOCHS * len(seen) // BATCH)
    graphs = [each.graph for each in seen]
    folds = rng.permutation(max(graphs) + 1)[graphs] % _FOLDS
    held_out = 0.0
    for fold in np.unique(folds):
        learnt = descent.run(everyone[folds != fold], steps // _FOLDS, rng)
        held_out += descent.proven(learnt, everyone[folds == fold])
    if held_out <= to_beat:
        return None
    learnt = descent.run(everyone, steps, rng)
    return learnt if descent.proven(learnt, everyone) > to_beat else None


def _commonest_labels(seen: Sequence[Seen]) -> Array:
    keys = np.concatenate([np.unique(label_keys(each.nodes)) for each in seen])
    labels = commonest(keys, _MOST_LABELS)
    return np.sort(labels) if len(labels) > 1 else labels[:0]


def _examples(seen: Sequence[Seen], labels: Array, knots: Array, pooling: str) -> Examples:
    sides, groups = len(seen[0].degrees), []
    for each in seen:
        rows = rows_of(labels, each.nodes)
        for side, degrees in enumerate(each.degrees):
            groups.append(Groups.of(rows + side * (len(labels) + 1), degrees))
    joined = Groups(*map(np.concatenate, zip(*groups, strict=True)))
    return Examples(
        sides,
        np.cumsum([0, *(len(each.rows) for each in groups)]),
        *joined,
        np.array([len(each.nodes) for each in seen]),
        np.array([DIVISORS[pooling](max(len(each.nodes), 1)) for each in seen], float),
        np.array([each.target for each in seen]),
        np.array([each.importance for each in seen]),
        *between(knots, knots[-1] + 1),
    )


def _attacker(flips: Flips) -> Attacker:
    additions, deletions, total = (int(min(count, _MOST_FLIPS)) for count in flips)
    total = min(total, additions + deletions)
    splits = [(a, total - a) for a in range(total + 1) if a <= additions and total - a <= deletions]
    return Attacker(np.array(splits), max(flips.total / max(total, 1), 1.0))
