"""A greedy attack on one target. A gradient proposes a few flips, and the worst of them is made."""

import numpy as np

from graphcert._compiled import bare, bare_kernel
from graphcert._methods.verification.local.backward import pull_back
from graphcert._methods.verification.local.forward import (
    FarEnds,
    Intervals,
    evaluate,
    find_factors,
    of_layer,
)
from graphcert._methods.verification.local.harm import scan
from graphcert._methods.verification.local.state import MOST_ADDED, add, delete, find_field, listed
from graphcert._methods.verification.local.workspace import Workspace
from graphcert._types import Array

_DELETIONS, _ADDITIONS = 3, 8
PROPOSALS = _DELETIONS + _ADDITIONS


@bare
def margin_now(space: Workspace, rival: int) -> float:
    find_field(space.graph, space.attacker, space.state, space.field)
    evaluate(space.network, space.field, space.values)
    scores = of_layer(space.values.rows, 0, space.network.layers[len(space.network.layers) - 1])
    return float(scores[space.state.counts[0].own] - scores[rival])


@bare
def _propose(space: Workspace, far: FarEnds, unbanned: Array, rival: int, out: Array) -> None:
    """Edges to delete, and then far ends for the target; -1 for none."""
    field, counts, changes = space.field, space.state.counts[0], space.gradient.deleting
    as_it_is = Intervals(
        space.values, space.values, space.intervals.factors, space.intervals.scratch
    )
    find_factors(field, as_it_is.factors, 0)
    given = space.network, field, space.values, as_it_is, space.gradient
    pull_back(*given, counts.own, rival, 0, -1)
    arcs = field.starts[listed(field)]
    counts.work += 1 + arcs // 32
    for place in range(_DELETIONS):
        out[place], least = -1, np.inf
        for arc in range(arcs):
            if field.undecided[arc] and changes[field.edges[arc]] < least:
                out[place], least = field.edges[arc], changes[field.edges[arc]]
        if out[place] >= 0:
            changes[out[place]] = np.inf
    if field.gains[0]:
        scan(space, far, far, unbanned, 0)
    for place in range(_DELETIONS, PROPOSALS):
        out[place], least = -1, np.inf
        for node in range(len(space.may) if field.gains[0] else 0):
            if space.may[node] and space.changes[node] < least:
                out[place], least = node, space.changes[node]
        if out[place] >= 0:
            space.may[out[place]] = False


@bare
def _flip(space: Workspace, place: int, subject: int, step: int) -> None:
    if place < _DELETIONS:
        delete(space.attacker, space.state, subject, step)
    else:
        add(space.attacker, space.state, space.state.counts[0].target, subject, step)


@bare_kernel
def attack(
    space: Workspace, far: FarEnds, unbanned: Array, rival: int, flips: int, until: int, out: Array
) -> bool:
    """Whether the rival leads after at most so many flips. The state keeps them."""
    counts = space.state.counts[0]
    for _ in range(flips):
        # With one flip of each kind left, the linear bound is nearly a gradient.
        counts.additions, counts.deletions, counts.at_target = 0, 1, counts.added < MOST_ADDED
        margin_now(space, rival)
        _propose(space, far, unbanned, rival, out)
        worst, least = -1, np.inf
        for place in range(PROPOSALS):
            if out[place] >= 0:
                _flip(space, place, out[place], 1)
                margin = margin_now(space, rival)
                if margin < least:
                    worst, least = place, margin
                _flip(space, place, out[place], -1)
        if worst < 0 or counts.work >= until:
            break
        _flip(space, worst, out[worst], 1)
        if least < 0:
            return margin_now(space, rival) < 0
    return False
