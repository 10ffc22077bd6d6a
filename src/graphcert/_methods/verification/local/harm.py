"""What the flips that are left can do to a margin, by the linear bound of `pull_back`."""

import numpy as np

from graphcert._compiled import bare
from graphcert._methods.verification.local.backward import Gradient, add_gains
from graphcert._methods.verification.local.forward import FarEnds, fill
from graphcert._methods.verification.local.knapsack import keep_if_least
from graphcert._methods.verification.local.state import Field, listed, mark_far_ends
from graphcert._methods.verification.local.workspace import Workspace
from graphcert._types import Array
from graphcert.models._circuits.network import NONE


@bare
def by_deletions(
    field: Field, gradient: Gradient, lists: tuple[Array, Array], deletions: int
) -> tuple[float, float, int]:
    """The least change by all of them, that by the worst one, and its arc or -1. It spoils
    `deleting`."""
    slots, changes = listed(field), gradient.deleting
    most, worst, pick = min(deletions, field.starts[slots]), np.inf, -1
    (every, own), total = lists, 0.0
    takes_all = most == field.starts[slots]
    fill(every[: 0 if takes_all else most], 0.0)
    for slot in range(slots):
        losses = field.losses[slot]
        fill(own[:losses], 0.0)
        for arc in range(field.starts[slot], field.starts[slot + 1] if losses else 0):
            if field.undecided[arc]:
                # An edge counts at the first of its ends alone.
                change, changes[field.edges[arc]] = changes[field.edges[arc]], np.inf
                if np.isnan(change):
                    return -np.inf, -np.inf, arc
                keep_if_least(own, losses, change)
                if change < worst:
                    worst, pick = change, arc
        for place in range(losses):
            total += own[place] * takes_all
            keep_if_least(every, 0 if takes_all else most, own[place])
    for place in range(0 if takes_all else most):
        total += every[place]
    return total, worst, pick


@bare
def scan(space: Workspace, near: FarEnds, anywhere: FarEnds, banned: Array, slot: int) -> float:
    """Set `may` and `changes` for each far end of an addition at the slot, and return the least.
    Row i of `banned` has the far ends that are ruled out beside the near end of addition i."""
    field, state, may, changes = space.field, space.state, space.may, space.changes
    counts, node, directed = state.counts[0], field.nodes[slot], space.graph.directed
    mark_far_ends(space.graph, space.attacker, state, node, may)
    for made in range(min(len(banned), counts.added)):
        if state.added[made, 0] == node:
            for far in range(len(may)):
                may[far] &= not banned[made, far]
        elif not directed and banned[made, node]:
            may[state.added[made, 0]] = False
    fill(changes, 0.0)
    surely = 0 if slot else counts.at_target
    add_gains(space.network, field, space.gradient, near, slot, surely, may, 0, changes)
    for other in range(0 if directed else listed(field)):
        far = field.nodes[other]
        if may[far]:
            ends = may[far : far + 1], node, changes[far : far + 1]
            add_gains(space.network, field, space.gradient, anywhere, other, 0, *ends)
    counts.work += 1 + len(may) // 64
    least = np.inf
    for far in range(len(may)):
        least = min(least, changes[far] if may[far] else np.inf)
    return least


@bare
def _from_any(space: Workspace, far: FarEnds, slot: int) -> float:
    """The least change at the slot's end, from the row of `far` that holds all nodes. It spoils
    what a scan has found."""
    out, may, surely = (
        space.changes[:1],
        space.may[:1],
        0 if slot else space.state.counts[0].at_target,
    )
    out[0], may[0] = 0.0, True
    add_gains(
        space.network, space.field, space.gradient, far, slot, surely, may, len(far.low) - 1, out
    )
    return float(out[0])


@bare
def by_additions(
    space: Workspace, to_target: FarEnds, anywhere: FarEnds, banned: Array, spare: float
) -> tuple[float, float, float, int]:
    """The least change by the additions at the target, and the last one's part of that; then the
    least by one elsewhere, with its slot or -1. Nodes are scanned only if all additions together
    might take more than `spare`."""
    field, counts, (rough, least) = space.field, space.state.counts[0], space.lists
    slots, with_rows = listed(field), 0
    for k in range(len(space.network.layers)):
        if space.network.layers[k].how != NONE:
            with_rows = max(with_rows, field.within[space.network.layers[k].reach])
    # What the other end can add: anywhere, and where only its degree counts.
    other_end, outer_end = 0.0, 0.0
    for slot in range(1, slots):
        rough[slot] = _from_any(space, anywhere, slot) if field.gains[slot] else 0.0
        if not space.graph.directed:
            other_end = min(other_end, rough[slot])
            outer_end = min(outer_end, rough[slot] if slot >= with_rows else 0.0)
    at_target, last = 0.0, 0.0
    if counts.at_target:
        last = min(0.0, _from_any(space, to_target, 0) + other_end)
        at_target = counts.at_target * last
    if counts.at_target and spare + at_target + counts.additions * 2 * other_end <= 0:
        scan(space, to_target, anywhere, banned, 0)
        fill(least[: counts.at_target], 0.0)
        for far in range(len(space.may)):
            if space.may[far]:
                keep_if_least(least, counts.at_target, space.changes[far])
        at_target = 0.0
        for place in range(counts.at_target):
            last = least[place]
            at_target += last
    spare += at_target
    worst, pick = np.inf, -1
    for slot in range(1, slots if counts.additions else 0):
        if field.gains[slot]:
            change = rough[slot] + (other_end if slot < with_rows else outer_end)
            if slot < with_rows and change < worst and spare + counts.additions * change <= 0:
                change = scan(space, anywhere, anywhere, banned, slot)
            if change < worst or pick < 0:
                worst, pick = change, slot
    return at_target, last, min(0.0, worst), pick
