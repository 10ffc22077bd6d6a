"""Random steps of an attack that may reach nodes."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from graphcert._attacks.pool import Pool
from graphcert._bounds.allowances import most_flips
from graphcert._bounds.splits import Allowance
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import ordered, plain
from graphcert._threats.features.changes import switched
from graphcert._threats.nodes.edits import NodeEdit, edited
from graphcert._threats.nodes.moves import Moves
from graphcert._threats.nodes.region import NodeRegion, regions_of
from graphcert._threats.nodes.threat import NodeAttacks
from graphcert._threats.pairs.changes import flipped
from graphcert._types import Array, Label

_MOST_NEIGHBOURS, _TRIES = 64, 8


class Attempt(NamedTuple):
    """Flips, as positions in a pool, and edits of nodes; with their number on each axis."""

    flips: tuple[int, ...]
    edits: tuple[NodeEdit, ...]
    spent: tuple[int, ...]


class Steps:
    """A `target` node is never attacked itself, and draws the attack to it."""

    def __init__(
        self,
        threat: NodeAttacks,
        pool: Pool,
        allowances: Sequence[Allowance],
        useless_axes: Collection[int],
        target: int | None,
        random: np.random.Generator,
    ) -> None:
        self.threat, self.pool, self.graph, self.allowances = threat, pool, pool.graph, allowances
        self._target, self._random = target, random
        self.nothing = Attempt((), (), (0,) * len(threat.unlimited))
        self._regions = regions_of(threat.nodes, self.graph.nodes)
        sizes = np.append(
            np.bincount(pool.axes, minlength=threat.flip_axes), threat.node_sizes(self.graph)
        )
        reached = {axis for flips, axes in allowances if flips for axis in axes}
        self._axes = [a for a in sorted(reached) if sizes[a] and a not in useless_axes]
        self._moves = Moves.of(threat, self.graph, (a for a in self._axes if a >= threat.flip_axes))
        edges = self.graph.edges
        self._near = edges[(edges == target).any(axis=1)].ravel()

    def made(self, attempt: Attempt) -> tuple[Graph, int | None]:
        """The attacked graph, and the target's position in it."""
        row = np.array(attempt.flips, np.int64)
        graph = flipped(self.graph, self.pool.pairs(row)) if len(row) else self.graph
        graph = edited(switched(graph, self.pool.features(row)), attempt.edits)
        if (target := self._target) is None:
            return graph, None
        return graph, target - sum(e.kind == "delete" and e.node < target for e in attempt.edits)

    def one_more(self, attempt: Attempt) -> Attempt | None:
        """None if the budget is spent, or no step was found."""
        for axis in self._random.permutation(self._axes * _TRIES).tolist():
            spent = tuple(n + (i == axis) for i, n in enumerate(attempt.spent))
            if most_flips(self.allowances, spent, range(len(spent))) < sum(spent):
                continue
            if axis < self.threat.flip_axes:
                own = np.flatnonzero(self.pool.axes == axis)
                # A pool lists the flips near its target first.
                flip = int(
                    own[int(len(own) * self._random.random() ** (1 if self._target is None else 4))]
                )
                if flip not in attempt.flips:
                    return Attempt((*attempt.flips, flip), attempt.edits, spent)
            elif edit := self._edit(axis, attempt.edits):
                return Attempt(attempt.flips, (*attempt.edits, edit), spent)
        return None

    def _edit(self, axis: int, earlier: Sequence[NodeEdit]) -> NodeEdit | None:
        index, kind = self.threat.axis(axis)
        if kind in ("delete", "label"):
            own = np.flatnonzero(self._moves.axes == axis)
            (edit,) = self._moves.edits(own[[self._pick(self._moves.nodes[own])]])
        elif not self.graph.num_nodes:  # A new node copies the data of another.
            return None
        else:
            members = np.flatnonzero(self._regions == index)
            added = self.graph.num_nodes + sum(each.kind == "add" for each in earlier)
            node = added if kind == "add" else int(members[self._pick(members)])
            edit = self._new_node(NodeEdit(kind, node), self.threat.nodes[index], added, earlier)
            try:
                if not self.threat.spending(self.graph, [edit])[axis]:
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
        graph, random = self.graph, self._random
        like = int(random.integers(graph.num_nodes))
        data: dict[str, Label] = {}
        if edit.kind == "change":
            read = {key for r in self.threat.nodes if r.nodes for key, _ in r.nodes.conditions}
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
        ids = self.graph.node_ids
        while wanted is None or wanted in ids or any(("id", wanted) in e.attrs for e in earlier):
            number = len(ids) + int(self._random.integers(1 << 20))
            wanted = number if ids.dtype.kind in "iuf" else f"new-{number}"
        return wanted
