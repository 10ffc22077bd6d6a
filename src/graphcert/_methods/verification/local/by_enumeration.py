"""The route for any circuit: try the variants whose moves all reach the target."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphcert._compiled import bare, kernel
from graphcert._methods.verification.attacker import (
    ADD,
    ANY,
    DELETE,
    Attacker,
    adding_axis,
    find_room,
    left_at,
)
from graphcert._methods.verification.evaluator import slack_of
from graphcert._methods.verification.local.route import Break, Findings, Route, Target
from graphcert._threats.pairs.extent import Extent, FlipCounts, is_under, outermost
from graphcert._types import Array
from graphcert.models._circuits.adjacency import (
    IN,
    OUT,
    Adjacency,
    Walk,
    arc_between,
    ends_of,
    flip_at,
    forget,
    has,
    hops_to_walk,
    is_removed,
    reaches,
    walk,
)
from graphcert.models._circuits.balls import Ball, leads
from graphcert.models._circuits.key_table import KeyTable, number_of
from graphcert.models._circuits.variant_rows import GraphRows, VariantRows

# No variant has more moves. They are evaluated so many at a time.
_MOST_MOVES, _BLOCK = 32, 1 << 12


class Edits(NamedTuple):
    """Node u has the edits `starts[u]:starts[u + 1]`, sorted as moves."""

    starts: Array
    moves: Array
    axes: Array


class _Choices(NamedTuple):
    graph: Adjacency
    attacker: Attacker
    edits: Edits
    depth: int
    # Whether far ends outside the field are alike, at a node of which only the degree counts.
    alike: bool
    room: Walk
    # By node and kind, the flips of the variant that is being extended.
    used: Array


class ByEnumeration(Route):
    def __init__(
        self, shared: GraphRows, attacker: Attacker, edits: Edits, extent: Extent, limit: int
    ) -> None:
        self._rows = VariantRows(shared, min(extent.total, _MOST_MOVES))
        self._extent, self._limit, circuit, graph = extent, limit, shared.circuit, shared.graph
        # Under a limit for each node, the one far end that stands for all may be needed elsewhere.
        free = min(attacker.limits[ADD], attacker.limits[ANY]) >= extent.total
        alike = bool(free and not circuit.reads_outermost_data and not graph.both_ways)
        used = np.zeros((len(graph.loops), 2), np.int64)
        self._choices = _Choices(graph, attacker, edits, circuit.depth, alike, Walk.on(graph), used)

    def scores(self, nodes: Array, variants: Array | None = None) -> Ball:
        circuit = self._rows.circuit
        variants = np.empty((len(nodes), 0), np.int64) if variants is None else variants
        found = self._rows.of(len(circuit.gates) - 1, nodes, variants)
        slack = 0 if circuit.is_rigorous else slack_of(found.mid)[:, None]
        return Ball(found.mid, found.radius() + slack)

    def search(self, target: Target) -> Findings:
        found, failed = Findings("local enumeration"), list[FlipCounts]()
        level, extent = np.empty((1, 0), np.int64), self._extent
        for size in range(1, extent.total + 1):
            if any(len(each.moves) <= size for each in found.breaks):
                break
            if (longer := self._extended(target, level, self._limit - found.tried)) is None:
                found.obstacle = "limit"
                break
            if not len(level := longer):
                found.proven += [] if failed else [(extent.additions, extent.deletions)]
                break
            splits = range(max(0, size - extent.deletions), min(size, extent.additions) + 1)
            worst = self._try(target, level, found, failed, len(splits))
            if found.obstacle == "seconds":
                break
            for split in ((additions, size - additions) for additions in splits):
                found.proven += [] if any(is_under(each, [split]) for each in failed) else [split]
            if size == 1 and not found.breaks:
                self._attack_greedily(target, worst, found)
        found.proven = outermost(found.proven)
        return found

    def _extended(self, target: Target, level: Array, most: int) -> Array | None:
        """The variants with one more move; None if they are more than `most`."""
        table, done = KeyTable.empty(level.shape[1] + 1, 1 << 10), 0
        while level.shape[1] < _MOST_MOVES and table.size[0] <= most:
            if (done := _extend(self._choices, target.node, level, done, table)) == len(level):
                found = table.listed()
                found = found[_all_reach(self._choices, target.node, found)]
                return found if len(found) <= most else None
            table = table.with_room(len(table.keys))
        return None

    def _blocks(self, target: Target, variants: Array, found: Findings) -> Iterator["_Tried"]:
        for first in range(0, len(variants), _BLOCK):
            if target.stop.is_set():
                found.obstacle = "seconds"
                return
            block = variants[first : first + _BLOCK]
            scores = self.scores(np.full(len(block), target.node), block)
            least, most = leads(scores.mid, scores.radius(), np.full(len(block), target.own))
            found.tried += len(block)
            yield _Tried(block, _deletions(self._choices.graph, block), scores, least, most)

    def _try(
        self, target: Target, level: Array, found: Findings, failed: list[FlipCounts], splits: int
    ) -> Array:
        """Adds to `failed` the splits that are broken or unknown. Returns the worst variant."""
        worst, lowest, broken = level[:1], np.inf, set[int]()
        for tried in self._blocks(target, level, found):
            if (lead := tried.most.min()) < lowest:
                worst, lowest = tried.variants[[tried.most.argmin()]], lead
            unsure = np.flatnonzero(~(tried.least > 0))
            for row in unsure[np.argsort(tried.most[unsure], kind="stable")].tolist():
                if (deletions := int(tried.deletions[row])) in broken:
                    continue
                surely = bool(tried.most[row] < 0)
                if not (breaks := surely or target.breaks(tried.variants[row])):
                    continue
                failed += {tried.split(row)}.difference(failed)
                if breaks is True:
                    found.breaks.append(tried.as_break(row, surely))
                    broken.add(deletions)
                else:
                    found.obstacle = breaks
                if len(broken) == splits:
                    return worst
        return worst

    def _attack_greedily(self, target: Target, worst: Array, found: Findings) -> None:
        until = found.tried + (self._limit - found.tried) // 2
        for _ in range(1, self._extent.total):
            if (longer := self._extended(target, worst, until - found.tried)) is None:
                return
            best = min(
                self._blocks(target, longer, found), key=lambda t: t.most.min(), default=None
            )
            if best is None:
                return
            worst = best.variants[[row := int(best.most.argmin())]]
            if best.most[row] < 0:
                found.breaks.append(best.as_break(row, True))
                return


class _Tried(NamedTuple):
    variants: Array
    deletions: Array
    scores: Ball
    # The ends of the answer's lead.
    least: Array
    most: Array

    def split(self, row: int) -> tuple[int, int]:
        return self.variants.shape[1] - int(self.deletions[row]), int(self.deletions[row])

    def as_break(self, row: int, surely: bool) -> Break:
        scores = self.scores.at(np.array([row])) if surely else None
        return Break(self.variants[row].copy(), self.split(row), scores)


@bare
def _axis(choices: _Choices, move: int) -> int:
    graph, edits, (u, v) = choices.graph, choices.edits, ends_of(move)
    if v >= len(graph.loops):
        at = edits.starts[u]
        while edits.moves[at] != move:
            at += 1
        return int(edits.axes[at])
    arc = arc_between(graph, IN, v, u)
    if arc >= 0:
        return int(choices.attacker.edge_axes[graph.edges[arc]])
    return adding_axis(choices.attacker.pairs, graph.directed, u, v)


@bare
def _count(choices: _Choices, moves: Array, spent: Array, step: int) -> None:
    for move in moves:
        axis, (u, v) = _axis(choices, move), ends_of(move)
        spent[axis] += step
        if v < len(choices.used):
            choices.used[u, axis % 2] += step
            choices.used[v, axis % 2] += step


@bare
def _offer(table: KeyTable, moves: Array, move: int, key: Array) -> bool:
    """False if the table is full."""
    if table.size[0] == len(table.keys):
        return False
    if not has(moves, move):
        place = 0
        for each in moves:
            place += each < move
        for at in range(len(moves)):
            key[at + (at >= place)] = moves[at]
        key[place] = move
        number_of(table, key)
    return True


@kernel
def _extend(choices: _Choices, target: int, level: Array, first: int, table: KeyTable) -> int:
    """Add to each variant each move that reaches the target there. That finds every variant whose
    moves all reach it, since those can be made from near to far. Returns how many are done."""
    graph, attacker, edits, depth, alike, walked, used = choices
    n, limits, axes = len(graph.loops), attacker.limits, attacker.counted.shape[1]
    spent, room, taken = (
        np.zeros(axes, np.int64),
        np.empty(axes, np.int64),
        np.empty(axes, np.bool_),
    )
    key = np.empty(level.shape[1] + 1, np.int64)
    for row in range(first, len(level)):
        moves, fits = level[row], True
        _count(choices, moves, spent, 1)
        find_room(attacker.counted, attacker.caps, spent, room)
        size = walk(graph, walked, target, depth if len(edits.moves) else depth - 1, moves)
        may_add = room[::2].max() > 0
        for node in walked.nodes[:size]:
            hops, edited = walked.distances[node], node == target
            for move in moves:
                edited |= move >> 32 == node and ends_of(move)[1] >= n
            for at in range(edits.starts[node], edits.starts[node if edited else node + 1]):
                if room[edits.axes[at]] > 0:
                    fits &= _offer(table, moves, edits.moves[at], key)
            for side in range(1 + graph.both_ways if hops < depth else 0):
                may_lose = left_at(limits, used, node, DELETE) > 0
                for arc in range(graph.starts[side, node], graph.starts[side, node + may_lose]):
                    other, axis = graph.others[arc], attacker.edge_axes[graph.edges[arc]]
                    if room[axis] > 0 and left_at(limits, used, other, DELETE) > 0:
                        fits &= _offer(
                            table, moves, flip_at(graph.directed, side, node, other), key
                        )
                taken[:] = False
                gains = may_add and attacker.may_gain[node] and left_at(limits, used, node, ADD) > 0
                for far in range(n if gains else 0):
                    source, head = (node, far) if side == OUT else (far, node)
                    axis = adding_axis(attacker.pairs, graph.directed, source, head)
                    if far == node or room[axis] <= 0 or left_at(limits, used, far, ADD) <= 0:
                        continue
                    outside = alike and hops == depth - 1 and not 0 <= walked.distances[far] < depth
                    if outside and taken[axis]:
                        continue
                    move = flip_at(graph.directed, side, node, far)
                    is_new = arc_between(graph, side, node, far) < 0 and not has(moves, move)
                    if is_new and not is_removed(graph, moves, far):
                        fits &= _offer(table, moves, move, key)
                        taken[axis] |= outside
        forget(walked, size)
        _count(choices, moves, spent, -1)
        if not fits:
            return row
    return len(level)


@kernel
def _all_reach(choices: _Choices, target: int, variants: Array) -> Array:
    """Where one move cuts another off, the variant is as good as one with fewer."""
    graph, room, depth, found = (
        choices.graph,
        choices.room,
        choices.depth,
        np.ones(len(variants), np.bool_),
    )
    for row in range(len(variants) if variants.shape[1] > 1 else 0):
        size = walk(graph, room, target, hops_to_walk(graph, depth, variants[row]), variants[row])
        for move in variants[row]:
            found[row] &= reaches(graph, room, depth, move)
        forget(room, size)
    return found


@kernel
def _deletions(graph: Adjacency, variants: Array) -> Array:
    """Edits of nodes count among them, as their axes do."""
    counts = np.zeros(len(variants), np.int64)
    for row in range(len(variants)):
        for move in variants[row]:
            u, v = ends_of(move)
            counts[row] += v >= len(graph.loops) or arc_between(graph, IN, v, u) >= 0
    return counts
