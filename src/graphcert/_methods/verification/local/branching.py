"""Branch and bound on one target: bound its margins, drop the rivals that are proven, and else
decide one flip, making it first. A search can pause, and go on from its stack."""

from typing import NamedTuple

import numpy as np

from graphcert._compiled import bare, bare_kernel
from graphcert._methods.verification.attacker import ANY, ENDLESS, adding_axis
from graphcert._methods.verification.local.backward import pull_back
from graphcert._methods.verification.local.forward import (
    FarEnds,
    copy,
    evaluate,
    fill,
    find_intervals,
    of_layer,
)
from graphcert._methods.verification.local.harm import by_additions, by_deletions, scan
from graphcert._methods.verification.local.knapsack import MOST_DELETIONS, least_margin, prepare
from graphcert._methods.verification.local.rounding import FarErrors, find_slack
from graphcert._methods.verification.local.state import (
    KEPT,
    MOST_ADDED,
    UNDECIDED,
    add,
    delete,
    find_field,
    listed,
)
from graphcert._methods.verification.local.workspace import Workspace
from graphcert._types import Array

# How a call ends. With BROKEN and CLOSE the state holds the variant, and after CLOSE or PAUSED
# the search can go on.
PROVEN, BROKEN, CLOSE, PAUSED, TOO_DEEP = range(5)
# What comes next: a new variant to evaluate, a bound, or the next branch.
_EVALUATE, _BOUND, _NEXT = range(3)
# A frame's first branches flip. Its last one keeps the edge, or closes the node.
_DELETED, _KEPT, _ADDED, _CLOSED = range(4)
# So many far ends are taken from worst to best, and the rest as they come.
_SORTED = 16

_FRAME = np.dtype([(name, np.int64) for name in ("kind", "subject", "next", "end")], align=True)
_PLACE = np.dtype([(name, np.int64) for name in ("depth", "step", "fresh")], align=True)


class Stack(NamedTuple):
    place: Array
    frames: Array
    # For each depth, the rivals that are not proven yet.
    rivals: Array
    # For each addition that is made: the far ends to try, their bounds, and those ruled out.
    far_ends: Array
    scores: Array
    banned: Array
    # For each rival: the slack for rounding in all variants, and in those below this branch.
    slack: Array
    own_slack: Array
    # And its bound without one addition at the target, and without one elsewhere.
    but_at_target: Array
    but_elsewhere: Array

    @classmethod
    def for_(cls, space: Workspace) -> "Stack":
        nodes, last = len(space.may), space.network.layers[-1]
        depth, classes = (
            len(space.state.edges) + nodes + MOST_ADDED + 1,
            last["end"] - last["first"],
        )
        return cls(
            np.zeros(1, _PLACE),
            np.empty(depth, _FRAME),
            np.empty((depth + 1, classes), bool),
            np.empty((MOST_ADDED, nodes), np.int64),
            np.empty((MOST_ADDED, nodes), np.float32),
            np.empty((MOST_ADDED, nodes), bool),
            *np.empty((4, classes)),
        )


class Reach(NamedTuple):
    """What additions can bring."""

    to_target: FarEnds
    anywhere: FarEnds
    errors: FarErrors


@bare_kernel
def unwind(space: Workspace, stack: Stack) -> None:
    """Take back all that a search has decided."""
    place, state = stack.place[0], space.state
    while place.depth:
        place.depth -= 1
        frame = stack.frames[place.depth]
        if frame.kind == _KEPT:
            state.edges[frame.subject] = UNDECIDED
        elif frame.kind == _CLOSED:
            state.closed[frame.subject] = False
    counts = state.counts[0]
    while counts.deleted:
        delete(space.attacker, state, state.deleted[counts.deleted - 1], -1)
    while counts.added:
        near, far = state.added[counts.added - 1, 0], state.added[counts.added - 1, 1]
        add(space.attacker, state, near, far, -1)
    place.step = _EVALUATE


@bare
def _find_slack(space: Workspace, reach: Reach, still: int, slack: Array) -> None:
    network, field, counts = space.network, space.field, space.state.counts[0]
    ends = space.values, space.values
    if still:
        find_intervals(network, field, space.intervals, reach.anywhere)
        ends = space.intervals.low, space.intervals.high
    find_slack(
        network, space.sizes, field, space.errors, reach.errors, ends, still, counts.own, slack
    )
    counts.work += 1 + _arcs(space) // 16


@bare
def _arcs(space: Workspace) -> int:
    return int(space.field.starts[listed(space.field)])


@bare
def _judge(space: Workspace, reach: Reach, rivals: Array, slack: Array, own_slack: Array) -> int:
    """The variant that was just evaluated: PROVEN, BROKEN or CLOSE. `slack` is large enough."""
    scores = of_layer(space.values.rows, 0, space.network.layers[len(space.network.layers) - 1])
    own, found = space.state.counts[0].own, PROVEN
    for refined in range(2):
        if refined and found == CLOSE:
            _find_slack(space, reach, 0, own_slack)
            found, slack = PROVEN, own_slack
        for rival in range(len(rivals)):
            if rivals[rival] and not scores[own] - scores[rival] > slack[rival]:
                if scores[rival] - scores[own] > slack[rival]:
                    return BROKEN
                found = CLOSE
    return found


@bare
def _branch_to_take(space: Workspace, stack: Stack, reach: Reach) -> tuple[int, int]:
    """Drop the rivals that a bound proves. Returns an arc to delete and a slot to add at, of which
    one is -1, or both if nothing is left to decide."""
    network, field, counts = space.network, space.field, space.state.counts[0]
    rivals, slack = stack.rivals[stack.place[0].depth], stack.own_slack
    arcs, may_add, open_arcs, first_open = _arcs(space), False, 0, -1
    for arc in range(arcs - 1, -1, -1):
        if field.undecided[arc]:
            open_arcs, first_open = open_arcs + 1, arc
    for slot in range(listed(field)):
        may_add |= field.gains[slot] > 0
    if (not may_add and not open_arcs) or field.gains[0] < counts.at_target:
        return -1, -1
    deletions, directed = min(counts.deletions, open_arcs), space.graph.directed
    by_knapsack = space.two_layers and not may_add and deletions <= MOST_DELETIONS
    by_knapsack = by_knapsack and prepare(network, field, space.values, space.sack, directed)
    needs_intervals = not by_knapsack
    for k in range(1, len(network.layers)):
        needs_intervals |= network.layers[k].slope != 1
    if needs_intervals:
        find_intervals(network, field, space.intervals, reach.anywhere)
    # Work is counted in rough proportion to time.
    cost = 1 + arcs // (32 if by_knapsack else 8)
    counts.work += 2 * cost
    copy(slack, stack.slack)
    refined, lowest, best_arc, best_slot = False, np.inf, -1, -1
    for rival in range(len(rivals)):
        if not rivals[rival]:
            continue
        counts.work += cost
        given, until = (network, field, space.values), 1 if by_knapsack else -1
        sides = counts.own, rival, counts.at_target
        bound = pull_back(*given, space.intervals, space.gradient, *sides, until)
        slot = -1
        if by_knapsack:
            bound, arc = least_margin(
                *given, space.gradient, space.sack, bound, deletions, directed
            )
        else:
            total, worst, arc = by_deletions(field, space.gradient, space.lists, deletions)
            bound += total
            if may_add:
                ends = reach.to_target, reach.anywhere, stack.banned
                spare = bound - slack[rival]
                at_target, last, elsewhere, slot = by_additions(space, *ends, spare)
                bound += at_target + counts.additions * elsewhere
                stack.but_at_target[rival] = bound - last
                stack.but_elsewhere[rival] = bound - elsewhere
                slot = 0 if counts.at_target else -1 if open_arcs and worst < elsewhere else slot
        if 0 < bound <= slack[rival] and not refined:
            _find_slack(space, reach, 1, slack)
            refined = True
        if bound > slack[rival]:
            rivals[rival] = False
        elif not bound >= lowest or (best_arc < 0 and best_slot < 0):
            lowest, best_slot = bound, slot
            best_arc = -1 if slot >= 0 else arc if arc >= 0 else first_open
    return best_arc, best_slot


@bare
def _list_far_ends(space: Workspace, stack: Stack, reach: Reach, slot: int) -> int:
    """Those of an addition at the slot that no bound rules out. Returns their number."""
    field, counts, attacker = space.field, space.state.counts[0], space.attacker
    rivals, made = stack.rivals[stack.place[0].depth], counts.added
    scores, far_ends, banned = stack.scores[made], stack.far_ends[made], stack.banned[made]
    for far in range(len(banned)):
        banned[far], scores[far] = True, np.inf
    for rival in range(len(rivals)):
        if rivals[rival]:
            given = space.network, field, space.values, space.intervals, space.gradient
            pull_back(*given, counts.own, rival, counts.at_target, -1)
            near = reach.anywhere if slot else reach.to_target
            scan(space, near, reach.anywhere, stack.banned, slot)
            spare = (stack.but_elsewhere if slot else stack.but_at_target)[rival]
            spare -= stack.own_slack[rival]
            for far in range(len(banned)):
                if space.may[far] and not spare + space.changes[far] > 0:
                    banned[far], scores[far] = False, min(scores[far], spare + space.changes[far])
    # The last addition's far ends outside the field are alike, if only a degree counts.
    slots, last = listed(field), counts.additions + counts.at_target == 1
    alike = last and not (counts.deletions and attacker.limits[ANY] < ENDLESS)
    for k in range(len(space.network.layers)):
        alike &= slot >= field.within[space.network.layers[k].reach]
    size, taken = 0, space.lists[1][: len(space.state.room)]
    fill(taken, 0.0)
    for far in range(len(banned)):
        if banned[far]:
            continue
        if alike and not 0 <= field.slots[far] < slots:
            axis = adding_axis(attacker.pairs, attacker.directed, far, field.nodes[slot])
            if taken[axis]:
                continue
            taken[axis] = 1
        far_ends[size], size = far, size + 1
    return size


@bare
def _add_next(space: Workspace, stack: Stack, depth: int) -> None:
    frame, made = stack.frames[depth], space.state.counts[0].added
    far_ends, scores, at = stack.far_ends[made], stack.scores[made], frame.next
    for later in range(at + 1, frame.end if at < _SORTED else 0):
        if scores[far_ends[later]] < scores[far_ends[at]]:
            far_ends[at], far_ends[later] = far_ends[later], far_ends[at]
    stack.banned[made, far_ends[at]], frame.next = True, at + 1
    add(space.attacker, space.state, frame.subject, far_ends[at], 1)


@bare
def _take_next(space: Workspace, stack: Stack) -> None:
    """Leave the branch of the top frame for its next one, or else drop the frame."""
    place, state = stack.place[0], space.state
    frame, counts = stack.frames[place.depth - 1], state.counts[0]
    if frame.kind == _ADDED and frame.next:
        add(space.attacker, state, frame.subject, state.added[counts.added - 1, 1], -1)
    if frame.kind == _DELETED:
        delete(space.attacker, state, frame.subject, -1)
        state.edges[frame.subject], frame.kind, place.step = KEPT, _KEPT, _BOUND
    elif frame.kind == _ADDED and frame.next < frame.end:
        _add_next(space, stack, place.depth - 1)
        place.step = _EVALUATE
    elif frame.kind == _ADDED and frame.subject != counts.target:
        state.closed[frame.subject], frame.kind, place.step = True, _CLOSED, _BOUND
    else:
        if frame.kind == _KEPT:
            state.edges[frame.subject] = UNDECIDED
        elif frame.kind == _CLOSED:
            state.closed[frame.subject] = False
        place.depth -= 1
        return
    place.fresh = 0
    for rival in range(stack.rivals.shape[1]):
        stack.rivals[place.depth, rival] = stack.rivals[place.depth - 1, rival]


@bare_kernel
def branch(space: Workspace, stack: Stack, reach: Reach, until: int) -> int:
    """Go on until the work reaches `until`. After `unwind`, it starts from the state's counts."""
    place, state = stack.place[0], space.state
    counts = state.counts[0]
    while True:
        if place.step == _NEXT:
            if not place.depth:
                return PROVEN
            _take_next(space, stack)
            continue
        if counts.work >= until:
            return PAUSED
        if place.step == _EVALUATE or not place.fresh:
            find_field(space.graph, space.attacker, state, space.field)
            evaluate(space.network, space.field, space.values)
            place.fresh = 1
        if place.step == _EVALUATE:
            rivals, place.step = stack.rivals[place.depth], _BOUND
            if not place.depth:
                _find_slack(space, reach, 1, stack.slack)
                for rival in range(len(rivals)):
                    rivals[rival] = rival != counts.own
            found = _judge(space, reach, rivals, stack.slack, stack.own_slack)
            if found != PROVEN:
                return found
            continue
        arc, slot = _branch_to_take(space, stack, reach)
        frame, place.step = stack.frames[place.depth], _NEXT
        if slot >= 0:
            if counts.added == MOST_ADDED:
                return TOO_DEEP
            frame.kind, frame.subject, frame.next = _ADDED, space.field.nodes[slot], 0
            frame.end = _list_far_ends(space, stack, reach, slot)
            place.depth += 1
        elif arc >= 0:
            frame.kind, frame.subject = _DELETED, space.field.edges[arc]
            delete(space.attacker, state, frame.subject, 1)
            place.depth, place.step = place.depth + 1, _EVALUATE
            for rival in range(stack.rivals.shape[1]):
                stack.rivals[place.depth, rival] = stack.rivals[place.depth - 1, rival]
