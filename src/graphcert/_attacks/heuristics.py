"""Which candidates a search asks about, and in what order.

A candidate of flips alone is a row of positions in a pool, so that thousands are made and scored
at once. One that may edit nodes is an `Attempt`, which grows a step at a time.
"""

from collections.abc import Collection, Generator, Sequence, Sized
from itertools import takewhile
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from graphcert._attacks.pool import FlipPool
from graphcert._bounds.allowances import Mixes, most_flips
from graphcert._graphs.labels import ordered, plain
from graphcert._methods.verification.variants import FlipEnds, combinations
from graphcert._noise.tiles import NO_FLIP
from graphcert._threats.budget import NodeLimits
from graphcert._threats.nodes.edits import NodeEdit
from graphcert._threats.nodes.moves import Moves
from graphcert._threats.nodes.threat import NodeRegion, regions_of
from graphcert._threats.regions import RegionThreat
from graphcert._types import Array, Label

_BEAM_WIDTH = 64
_LEAST_PER_STEP = 16
# Shares of the queries that are left when a stage starts.
_SINGLES_SHARE, _BEAM_SHARE, _SWAP_SHARE = 0.5, 0.5, 0.9
_SWAP_ROUNDS = 6
_MOST_CELLS, _ROWS = 1 << 21, 1 << 14

_MOST_NEIGHBOURS, _TRIES = 64, 8
# A greedy search on nodes starts afresh about so often, and plans for at most so many steps.
_RESTARTS, _MOST_STEPS = 3, 32

Batch = TypeVar("Batch", bound=Sized)
# Yields candidates, and is sent their margins: the lower, the nearer to another answer.
Proposals: TypeAlias = Generator[Batch, Array, None]
# Candidates with their margins.
Scored: TypeAlias = tuple[Array, Array]


def every_candidate(pool: FlipPool, mixes: Mixes) -> Proposals[Array]:
    """Each once, the smallest first."""
    by_kind = [flip for axes in mixes.kinds for flip in np.flatnonzero(np.isin(pool.axes, axes))]
    flips = np.array(by_kind, np.int64)
    u, v, sides, limits = pool.ends
    ends = (
        None
        if pool.per_node == NodeLimits()
        else FlipEnds(u[flips], v[flips], sides[flips], limits)
    )
    for mix in mixes:
        for rows in combinations(mixes.sizes, mix, min(_ROWS, mixes.variants(mix)), ends):
            if len(rows):
                yield flips[rows]


class Heuristics:
    """Greedy, beam and random search, where the flips are too many to try all their sets.

    They never ask about a candidate twice, and share one limit on queries.
    """

    def __init__(self, pool: FlipPool, queries: int, random: np.random.Generator) -> None:
        self._pool, self._left, self._random = pool, queries, random
        # A set of flips is known by the sum of their codes. The last code, 0, is that of NO_FLIP.
        self._codes = np.append(random.integers(1 << 63, size=len(pool)), 0)
        self._seen = np.zeros(1, np.int64)
        self._best: Scored = np.empty((0, pool.most), np.int64), np.empty(0)

    def guided(self) -> Proposals[Array]:
        """Rank single flips, stack the best, grow a beam, swap flips, and then guess."""
        pool = self._pool
        count = self._left if pool.most == 1 else max(1, int(self._left * _SINGLES_SHARE))
        singles, margins = yield from self._ask(pool.interleaved()[:count, None])
        # Equal margins, as from a model that gives only labels, show no direction.
        if pool.most > 1 and len(np.unique(margins)) > 1:
            ranked = singles[np.argsort(margins, kind="stable"), 0]
            yield from self._stack(ranked)
            yield from self._beam(ranked, _leaders(singles, margins)[0])
            yield from self._swap(ranked)
        yield from self.at_random()

    def at_random(self) -> Proposals[Array]:
        """Random candidates, until the queries are spent or hardly any candidate is new."""
        most, width = self._pool.most, 2 * self._pool.most + 8
        count, misses = 64, 0
        while self._left and most and misses < 3:
            count = max(1, min(2 * count, _MOST_CELLS // width))
            rows = self._pool.trim(self._pool.pick((count, width), self._random))
            # Mostly the whole budget; but more flips are not always worse for a model.
            sizes = (most + 1) ** self._random.random((count, 1))
            sizes[self._random.random(count) < 0.75] = most
            rows[np.arange(1, most + 1) > sizes] = NO_FLIP
            asked, _ = yield from self._ask(rows)
            misses = 0 if len(asked) else misses + 1

    def _stack(self, ranked: Array) -> Proposals[Array]:
        """Ever more of the best single flips together: a few queries reach a budget of any size."""
        chain = self._pool.trim(ranked[None])[0]
        sizes = np.unique(np.geomspace(1, len(chain), 16).round())
        yield from self._ask(np.where(np.arange(len(chain)) < sizes[:, None], chain, NO_FLIP))

    def _beam(self, ranked: Array, beam: Array) -> Proposals[Array]:
        queries = int(self._left * _BEAM_SHARE)
        steps = min(self._pool.most - 1, queries // _LEAST_PER_STEP)
        for _ in range(steps):
            grown = yield from self._ask(self._extend(beam, ranked, queries // steps))
            beam = _leaders(*grown)[0]

    def _swap(self, ranked: Array) -> Proposals[Array]:
        """Replace a flip of one of the best candidates so far, or add one."""
        count = int(self._left * _SWAP_SHARE / _SWAP_ROUNDS) + 1
        for _ in range(_SWAP_ROUNDS):
            best = self._best[0]
            places = self._random.permutation(self._pool.most)[: _BEAM_WIDTH // 4]
            parents = np.repeat(best, len(places), axis=0)
            parents[np.arange(len(parents)), np.tile(places, len(best))] = NO_FLIP
            parents = parents[_first_of_each(self._codes[parents].sum(axis=1))][:_BEAM_WIDTH]
            yield from self._ask(self._extend(parents, ranked, count))

    def _extend(self, parents: Array, ranked: Array, count: int) -> Array:
        """New candidates of a parent and one more flip, by the product of the two's ranks. So the
        best parent meets many flips, and a poor one only the best."""
        bound = count
        while True:
            flips = np.minimum(len(ranked), bound // np.arange(1, len(parents) + 1))
            parent = np.repeat(np.arange(len(parents)), flips)
            flip = np.arange(len(parent)) - (np.cumsum(flips) - flips)[parent]
            most = max(1, _MOST_CELLS // (parents.shape[1] + 1))
            order = np.argsort((parent + 1) * (flip + 1), kind="stable")[:most]
            rows = np.column_stack([parents[parent[order]], ranked[flip[order]]])
            rows = self._new(self._pool.trim(rows))
            if len(rows) >= count or len(order) in (most, len(parents) * len(ranked)):
                return rows[:count]
            bound = 4 * bound + 1

    def _new(self, rows: Array) -> Array:
        names = self._codes[rows].sum(axis=1)
        first = _first_of_each(names)
        return np.asarray(rows[first[~np.isin(names[first], self._seen)]])

    def _ask(self, rows: Array) -> Generator[Array, Array, Scored]:
        rows = self._new(rows)[: self._left]
        if not len(rows):
            return rows, np.empty(0)
        self._left -= len(rows)
        self._seen = np.concatenate([self._seen, self._codes[rows].sum(axis=1)])
        margins = yield rows
        top, top_margins = _leaders(rows, margins)
        top = np.pad(top, ((0, 0), (0, self._pool.most - top.shape[1])), constant_values=NO_FLIP)
        self._best = _leaders(
            np.vstack([self._best[0], top]), np.append(self._best[1], top_margins)
        )
        return rows, margins


def _leaders(rows: Array, margins: Array) -> Scored:
    """The best candidates. Equal margins mostly mean symmetric flips, so one stands for all."""
    distinct, first = np.unique(margins, return_index=True)
    return rows[first[:_BEAM_WIDTH]], distinct[:_BEAM_WIDTH]


def _first_of_each(names: Array) -> Array:
    return np.sort(np.unique(names, return_index=True)[1])


class Attempt(NamedTuple):
    """Flips, as positions in a pool, and edits of nodes; with their number on each axis."""

    flips: tuple[int, ...]
    edits: tuple[NodeEdit, ...] = ()
    spent: tuple[int, ...] = ()


class Steps:
    """Random steps of an attack that may reach nodes. A `target` node is never attacked itself,
    and draws the attack to it."""

    def __init__(
        self,
        threat: RegionThreat,
        pool: FlipPool,
        useless_axes: Collection[int],
        target: int | None,
        random: np.random.Generator,
    ) -> None:
        self._threat, self._pool, self._graph = threat, pool, pool.graph
        self._target, self._random = target, random
        self._nothing = Attempt((), (), (0,) * len(threat.unlimited))
        self._regions = regions_of(threat.nodes, self._graph.nodes)
        self._first = threat.node_attacks.first
        flips = np.bincount(pool.axes, minlength=self._first)
        sizes = np.append(flips, threat.node_attacks.sizes(self._graph))
        reached = {axis for _, axes in pool.allowances for axis in axes}
        self._axes = [a for a in sorted(reached) if sizes[a] and a not in useless_axes]
        self._moves = Moves.of(threat, self._graph, (a for a in self._axes if a >= self._first))
        edges = self._graph.edges
        self._near = edges[(edges == target).any(axis=1)].ravel()

    def proposals(self, queries: int, guided: bool) -> Proposals[list[Attempt]]:
        """Greedy search with restarts, or else one random attempt after another."""
        depth = int(min(_MOST_STEPS, max(1, sum(flips for flips, _ in self._pool.allowances))))
        width, current = max(1, queries // (_RESTARTS * depth)), self._nothing
        while queries > 0:
            if guided:
                longer = (self._one_more(current) for _ in range(min(width, queries)))
                attempts = list(dict.fromkeys(filter(None, takewhile(bool, longer))))
            else:
                attempts = self._at_random(depth)
            if attempts:
                queries -= len(attempts)
                margins = yield attempts
                current = attempts[margins.argmin()] if guided else self._nothing
            elif current is self._nothing:
                return
            else:
                current = self._nothing

    def _at_random(self, depth: int) -> list[Attempt]:
        attempt = self._nothing
        for _ in range(depth):
            if (longer := self._one_more(attempt)) is None:
                break
            attempt = longer
        return [] if attempt is self._nothing else [attempt]

    def _one_more(self, attempt: Attempt) -> Attempt | None:
        """None if the budget is spent, or no step was found."""
        for axis in self._random.permutation(self._axes * _TRIES).tolist():
            spent = tuple(n + (i == axis) for i, n in enumerate(attempt.spent))
            if most_flips(self._pool.allowances, spent, range(len(spent))) < sum(spent):
                continue
            if axis < self._first:
                own = np.flatnonzero(self._pool.axes == axis)
                # A pool lists the flips near its target first.
                flip = int(
                    own[int(len(own) * self._random.random() ** (1 if self._target is None else 4))]
                )
                if flip not in attempt.flips and self._pool.has_room([*attempt.flips, flip]):
                    return Attempt((*attempt.flips, flip), attempt.edits, spent)
            elif edit := self._edit(axis, attempt.edits):
                return Attempt(attempt.flips, (*attempt.edits, edit), spent)
        return None

    def _edit(self, axis: int, earlier: Sequence[NodeEdit]) -> NodeEdit | None:
        index, kind = self._threat.node_attacks.axis(axis)
        if kind in ("delete", "label"):
            own = np.flatnonzero(self._moves.axes == axis)
            (edit,) = self._moves.edits(own[[self._pick(self._moves.nodes[own])]])
        elif not self._graph.num_nodes:  # A new node copies the data of another.
            return None
        else:
            members = np.flatnonzero(self._regions == index)
            added = self._graph.num_nodes + sum(each.kind == "add" for each in earlier)
            node = added if kind == "add" else int(members[self._pick(members)])
            edit = self._new_node(NodeEdit(kind, node), self._threat.nodes[index], added, earlier)
            try:
                if not self._threat.spending(self._graph, [edit])[axis]:
                    return None
            except ValueError:
                return None
        return None if edit.node in (self._target, *(each.node for each in earlier)) else edit

    def _pick(self, nodes: Array) -> int:
        """A place among them; half of the time that of a neighbour of the target."""
        near = np.flatnonzero(np.isin(nodes, self._near))
        return int(
            self._random.choice(near if len(near) and self._random.random() < 0.5 else len(nodes))
        )

    def _new_node(
        self, edit: NodeEdit, region: NodeRegion, count: int, earlier: Sequence[NodeEdit]
    ) -> NodeEdit:
        graph, random = self._graph, self._random
        like = int(random.integers(graph.num_nodes))
        data: dict[str, Label] = {}
        if edit.kind == "change":
            read = {key for r in self._threat.nodes if r.nodes for key, _ in r.nodes.conditions}
            data = {key: plain(graph.nodes[key][edit.node]) for key in read - {"label", "id"}}
        else:
            for key, values in region.nodes.conditions if region.nodes else ():
                listed = values if isinstance(values, range) else ordered(values)
                data[key] = listed[int(random.integers(len(listed)))] if listed else None
            if graph.nodes._named:
                data["id"] = self._fresh_id(data.get("id"), earlier)
        label = None
        if graph.node_labels is not None:
            label = data.pop("label", plain(graph.node_labels[like]))
        degree = int(min(count, _MOST_NEIGHBOURS) ** random.random())
        ends = {*random.choice(count, degree, replace=False).tolist(), self._target}
        neighbours = tuple(sorted(end for end in ends if end not in (None, edit.node)))
        attrs = tuple(sorted(data.items()))
        return edit._replace(label=label, like=like, attrs=attrs, neighbours=neighbours)

    def _fresh_id(self, wanted: Label, earlier: Sequence[NodeEdit]) -> Label:
        """It decides the node's part, so the attacker tries many."""
        ids = self._graph.node_ids
        while wanted is None or wanted in ids or any(("id", wanted) in e.attrs for e in earlier):
            number = len(ids) + int(self._random.integers(1 << 20))
            wanted = number if ids.dtype.kind in "iuf" else f"new-{number}"
        return wanted
