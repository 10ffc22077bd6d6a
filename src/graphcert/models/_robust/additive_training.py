"""Training an additive model: its examples, and the checks that it gains over the floor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphcert._graphs.nodes import Nodes
from graphcert._threads import limited_blas
from graphcert._types import Array
from graphcert.models._learning.selection import sure_gain
from graphcert.models._robust.additive_descent import (
    BATCH,
    Attacker,
    Descent,
    GroupedGraphs,
    Parameters,
)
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
    gains = descent.held_out(learnt, everyone).gains(jump).sum() > 0
    return (descent.parameters(learnt), jump) if gains else None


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
    return Attacker(np.array(splits), total, max(flips.total / max(total, 1), 1.0))
