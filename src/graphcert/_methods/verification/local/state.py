"""Where a search by branching stands: the flips made so far, and the target's field after them."""

from typing import NamedTuple

import numpy as np

from graphcert._compiled import bare
from graphcert._methods.verification.attacker import (
    ADD,
    DELETE,
    Attacker,
    adding_axis,
    find_room,
    left_at,
)
from graphcert._types import Array
from graphcert.models._circuits.adjacency import ADDED_EDGE, IN, Adjacency, arc_between

UNDECIDED, KEPT, DELETED = range(3)
# No search holds more additions than this at once.
MOST_ADDED = 64

COUNTS = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("target", "own"),
            # What is left: additions elsewhere, deletions, and additions at the target. There will
            # be exactly so many of the last.
            *("additions", "deletions", "at_target"),
            # What was made; and the work so far, in variants.
            *("added", "deleted", "work"),
        )
    ],
    align=True,
)


class State(NamedTuple):
    # One record.
    counts: Array
    # For each edge, whether it is undecided, kept or deleted.
    edges: Array
    # The additions as (target's end, source's end), and the deleted edges' numbers.
    added: Array
    deleted: Array
    # For each node: its additions and deletions, and whether it gets no more additions.
    used: Array
    closed: Array
    # By axis.
    spent: Array
    room: Array

    @classmethod
    def of(cls, attacker: Attacker) -> "State":
        nodes, edges, axes = len(attacker.may_gain), len(attacker.ends), attacker.counted.shape[1]
        state = cls(
            np.zeros(1, COUNTS),
            np.zeros(edges, np.int8),
            np.empty((MOST_ADDED, 2), np.int64),
            np.empty(edges, np.int64),
            np.zeros((nodes, 2), np.int64),
            np.zeros(nodes, bool),
            np.zeros(axes, np.int64),
            np.empty(axes, np.int64),
        )
        find_room(attacker.counted, attacker.caps, state.spent, state.room)
        return state


@bare
def _spend(attacker: Attacker, state: State, u: int, v: int, axis: int, step: int) -> None:
    state.used[u, axis % 2] += step
    state.used[v, axis % 2] += step
    state.spent[axis] += step
    find_room(attacker.counted, attacker.caps, state.spent, state.room)


@bare
def delete(attacker: Attacker, state: State, edge: int, step: int) -> None:
    """With a step of -1, take back the last deletion."""
    counts = state.counts[0]
    state.edges[edge] = DELETED if step > 0 else UNDECIDED
    if step > 0:
        state.deleted[counts.deleted] = edge
    counts.deleted += step
    u, v = attacker.ends[edge, 0], attacker.ends[edge, 1]
    for axis in (attacker.edge_axes[edge], attacker.reverse_axes[edge]):
        if axis >= 0:
            counts.deletions -= step
            _spend(attacker, state, u, v, axis, step)


@bare
def _may_delete_both(attacker: Attacker, state: State, edge: int) -> bool:
    """The arc and its reverse. The bounds count them as one deletion, which is safe."""
    may, counted = state.counts[0].deletions >= 2, attacker.counted
    for end in range(2):
        may &= left_at(attacker.limits, state.used, attacker.ends[edge, end], DELETE) >= 2
    for row in range(len(attacker.caps) if may else 0):
        left = attacker.caps[row] - counted[row, attacker.edge_axes[edge]]
        left -= counted[row, attacker.reverse_axes[edge]]
        for axis in range(len(state.spent)):
            left -= state.spent[axis] * counted[row, axis]
        may &= left >= 0
    return bool(may)


@bare
def add(attacker: Attacker, state: State, near: int, far: int, step: int) -> None:
    """The arc from `far` to `near`. With a step of -1, take back the last addition."""
    counts = state.counts[0]
    if step > 0:
        state.added[counts.added, 0], state.added[counts.added, 1] = near, far
    counts.added += step
    if near == counts.target:
        counts.at_target -= step
    else:
        counts.additions -= step
    _spend(
        attacker, state, near, far, adding_axis(attacker.pairs, attacker.directed, far, near), step
    )


@bare
def mark_far_ends(
    graph: Adjacency, attacker: Attacker, state: State, near: int, may: Array
) -> None:
    """Set `may` to whether each node can be the far end of one more addition at `near`."""
    counts, limits, used, closed = state.counts[0], attacker.limits, state.used, state.closed
    for far in range(len(may)):
        may[far] = left_at(limits, used, far, ADD) > 0 and (graph.directed or not closed[far])
    for far in range(len(may) if len(attacker.pairs.corners) or state.room[0] <= 0 else 0):
        may[far] &= state.room[adding_axis(attacker.pairs, graph.directed, far, near)] > 0
    for arc in range(graph.starts[IN, near], graph.starts[IN, near + 1]):
        may[graph.others[arc]] = False
    for at in range(counts.added):
        for end in range(1 if graph.directed else 2):
            if state.added[at, end] == near:
                may[state.added[at, 1 - end]] = False
    may[near] = False
    if not graph.directed:
        may[counts.target] = False


class Field(NamedTuple):
    """The nodes that reach the target, each in a slot, from near to far."""

    slots: Array
    nodes: Array
    # The number of slots within so many hops.
    within: Array
    # The arcs into each slot but the farthest: their sources' slots, their edges, and whether
    # they can still be deleted.
    starts: Array
    sources: Array
    edges: Array
    undecided: Array
    # For each slot, the most arcs that it can still lose and gain, and whether it has a self loop.
    losses: Array
    gains: Array
    loops: Array

    @classmethod
    def on(cls, graph: Adjacency, depth: int) -> "Field":
        n, arcs = len(graph.loops), len(graph.others) + 2 * MOST_ADDED
        return cls(
            np.full(n, -1),
            np.empty(n, np.int64),
            np.zeros(depth + 2, np.int64),
            np.zeros(n + 1, np.int64),
            np.empty(arcs, np.int64),
            np.empty(arcs, np.int64),
            np.empty(arcs, bool),
            np.empty(n, np.int64),
            np.empty(n, np.int64),
            np.empty(n, bool),
        )

    @classmethod
    def whole(
        cls, graph: Adjacency, attacker: Attacker, depth: int, additions: int, deletions: int
    ) -> "Field":
        """All nodes of the graph as it is, each in the slot of its number."""
        n, starts, room = len(graph.loops), graph.starts[IN].copy(), State.of(attacker).room
        edges, limits = graph.edges[: starts[-1]], attacker.limits
        undecided = room[attacker.edge_axes[edges]] > 0
        losses = np.diff(np.append(0, undecided.cumsum())[starts])
        losses = losses.clip(0, min(deletions, *limits[DELETE:]))
        gains = attacker.may_gain * min(additions, *limits[::2], n)
        arcs = starts, graph.others[: starts[-1]], edges, undecided
        slots, within = np.arange(n), np.full(depth + 2, n)
        return cls(slots, slots, within, *arcs, losses, gains, graph.loops >= 0)


@bare
def listed(field: Field) -> int:
    """The number of slots whose arcs it has."""
    return int(field.within[len(field.within) - 3])


@bare
def find_field(graph: Adjacency, attacker: Attacker, state: State, field: Field) -> None:
    counts, depth, slots, nodes = state.counts[0], len(field.within) - 2, field.slots, field.nodes
    limits, used, status, room = attacker.limits, state.used, state.edges, state.room
    sources, edges, undecided, axes = (
        field.sources,
        field.edges,
        field.undecided,
        attacker.edge_axes,
    )
    for slot in range(field.within[depth]):
        slots[nodes[slot]] = -1
    slots[counts.target], nodes[0], size, arcs, first = 0, counts.target, 1, 0, 0
    for hops in range(depth):
        field.within[hops] = size
        for slot in range(first, size):
            node, open_arcs = nodes[slot], 0
            may_lose = min(counts.deletions, left_at(limits, used, node, DELETE))
            for arc in range(graph.starts[IN, node], graph.starts[IN, node + 1]):
                other, edge = graph.others[arc], graph.edges[arc]
                if status[edge] != DELETED:
                    is_open = may_lose > 0 and status[edge] == UNDECIDED and room[axes[edge]] > 0
                    is_open = is_open and left_at(limits, used, other, DELETE) > 0
                    if is_open and attacker.reverse_axes[edge] >= 0:
                        is_open = _may_delete_both(attacker, state, edge)
                    sources[arcs], edges[arcs], undecided[arcs] = other, edge, is_open
                    arcs, open_arcs = arcs + 1, open_arcs + is_open
            for at in range(counts.added if used[node, ADD] else 0):
                for end in range(1 if graph.directed else 2):
                    if state.added[at, end] == node:
                        sources[arcs], edges[arcs] = state.added[at, 1 - end], ADDED_EDGE
                        undecided[arcs], arcs = False, arcs + 1
            for arc in range(field.starts[slot], arcs):
                other = sources[arc]
                if slots[other] < 0:
                    slots[other], nodes[size], size = size, other, size + 1
                sources[arc] = slots[other]
            gains = 0 if state.closed[node] else counts.additions
            if not slot:
                gains = counts.at_target
            elif counts.at_target and not graph.directed:
                gains += arc_between(graph, IN, node, counts.target) < 0
            gains = min(gains, left_at(limits, used, node, ADD), len(slots))
            field.gains[slot] = gains * attacker.may_gain[node]
            field.losses[slot], field.starts[slot + 1] = min(may_lose, open_arcs), arcs
            field.loops[slot] = graph.loops[node] >= 0
        first = field.within[hops]
    field.within[depth] = field.within[depth + 1] = size
    counts.work += 1 + arcs // 256
