"""For each node, every set of deletions that all reach it, and the tree that it then sees.

A row is a node with such a set. Edges are deleted in one order, so a row needs to know only what
each later edge makes of it. That follows from what the edge makes of the rows of one hop less, at
the node and at its neighbours, and those are its key.
"""

from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import bare_kernel, kernel
from graphcert._methods.verification.tables.deletions import Deletions, may_delete
from graphcert._types import Array
from graphcert.models._circuits.key_table import KeyTable, number_of
from graphcert.models._circuits.trees import ARCS, NO_ARC, Ports, TreeRows, tree_of

# Of a row: its set is its parent's and one last edge, or else both are -1.
NODE, PARENT, LAST, TREE = range(4)


class Fields(NamedTuple):
    """The edges that can reach a node within some hops each have a slot there."""

    # By node and edge; and by node and slot. Both are -1 for none.
    slots: Array
    edges: Array

    @classmethod
    def up_to(cls, ports: Ports, deletions: Deletions, depth: int) -> list["Fields"]:
        """By hops, from 0."""
        slots, found = np.full((len(ports.others), len(deletions.ends)), -1, np.int32), []
        for hops in range(depth + 1):
            slots, edges = _wider(ports, deletions.edges[: hops and None], slots)
            found.append(cls(slots, edges))
        return found

    def sizes(self) -> Array:
        return np.asarray((self.edges >= 0).sum(axis=1))


class Rows(NamedTuple):
    """Those of one number of hops, from small sets to large. Row v is node v with none."""

    fields: Fields
    keys: KeyTable
    about: Array
    # By row and slot, the row after that edge goes; -1 if it is not later, or may not go.
    after: Array

    def with_room(self, more: int) -> "Rows":
        """And with room in `after` for all the rows so far."""
        size = int(self.keys.size[0])
        about = np.empty((len(self.about), size + more), np.int64)
        after = np.empty((size, self.after.shape[1]), np.int32)
        about[:, :size], after[: len(self.after)] = self.about[:, :size], self.after
        return Rows(self.fields, self.keys.with_room(more), about, after)


class Table:
    def __init__(self, trees: TreeRows, deletions: Deletions, fields: list[Fields]) -> None:
        self._trees, self._deletions, others = trees, deletions, trees.ports.others
        nodes, none = np.arange(len(others)), np.full(len(others), -1)
        keys = np.column_stack([nodes, others])
        clean = trees.unfolded(np.zeros((1, len(deletions.ends)), bool))
        self._rows = [
            Rows(
                own,
                KeyTable.of(keys),
                np.stack([nodes, none, none, each[0]]),
                np.empty((0, own.edges.shape[1]), np.int32),
            )
            for own, each in zip(fields, clean, strict=True)
        ]
        widths = keys.shape[1], ARCS + others.shape[1], deletions.total
        self._room: Any = tuple(np.empty(width, np.int64) for width in widths)
        # Each edge's place in the order. It may change until a set has two edges.
        self.ranks = np.arange(len(deletions.ends))
        # The rows of the deepest trees with each size of set end here.
        self.ends = [len(nodes)]

    @property
    def top(self) -> Rows:
        return self._rows[-1]

    def most_new(self, hops: int = -1) -> int:
        """The next level has no more rows."""
        return _later(self._rows[hops], self.ranks)

    def cells(self, more: int) -> int:
        """About the numbers that it holds once it has so many more rows."""
        top = self.top
        return int(top.after.shape[1] * self.ends[-1] + 2 * more * (top.keys.keys.shape[1] + 4))

    def extend(self) -> None:
        """By the sets with one more edge."""
        for hops in range(1, len(self._rows)):
            first, more = len(self._rows[hops].after), self.most_new(hops)
            rows = self._rows[hops] = self._rows[hops].with_room(more)
            trees = self._trees.with_room(hops, more)
            given = self._deletions, self.ranks, self._trees.ports, trees
            _extend(rows, first, self._rows[hops - 1], *given, self._room)
        self.ends.append(int(self.top.keys.size[0]))


@kernel
def _wider(ports: Ports, deletable: Array, below: Array) -> tuple[Array, Array]:
    slots, edges, widest = np.empty_like(below), np.empty_like(below), 0
    for node in range(len(below)):
        size = 0
        for edge in range(below.shape[1]):
            slots[node, edge] = edges[node, edge] = -1
        for edge in deletable:
            reaches = below[node, edge] >= 0
            for port in range(ports.others.shape[1]):
                other = ports.others[node, port]
                if other != NO_ARC:
                    reaches |= ports.edges[node, port] == edge or below[other, edge] >= 0
            if reaches:
                slots[node, edge], edges[node, size], size = size, edge, size + 1
        widest = max(widest, size)
    return slots, edges[:, :widest].copy()


@kernel
def _later(rows: Rows, ranks: Array) -> int:
    count = 0
    for row in range(len(rows.after), rows.keys.size[0]):
        node, last = rows.about[NODE, row], rows.about[LAST, row]
        for slot in range(rows.after.shape[1]):
            edge = rows.fields.edges[node, slot]
            count += edge >= 0 and (last < 0 or ranks[edge] > ranks[last])
    return count


@bare_kernel
def _extend(
    rows: Rows,
    first: int,
    below: Rows,
    deletions: Deletions,
    ranks: Array,
    ports: Ports,
    trees: KeyTable,
    room: tuple[Array, Array, Array],
) -> None:
    """Where the new edge cuts others off, the row is one of an earlier level."""
    about, keys, trees_below = rows.about, rows.keys.keys, below.about[TREE]
    (key, tree_key, chosen), ends = room, room[0][1:]
    for row in range(first, len(rows.after)):
        node, last, size, part = about[NODE, row], about[LAST, row], 0, row
        while about[LAST, part] >= 0:
            chosen[size], size, part = about[LAST, part], size + 1, about[PARENT, part]
        for slot in range(rows.after.shape[1]):
            edge, rows.after[row, slot] = rows.fields.edges[node, slot], -1
            if edge < 0 or (last >= 0 and ranks[edge] <= ranks[last]):
                continue
            if not may_delete(deletions, chosen, size, edge):
                continue
            same = True
            for at in range(len(key)):
                key[at] = keys[row, at]
                if key[at] != NO_ARC:
                    own = below.fields.slots[ports.others[node, at - 1] if at else node, edge]
                    if at and ports.edges[node, at - 1] == edge:
                        key[at] = NO_ARC
                    elif own >= 0:
                        key[at] = below.after[key[at], own]
                    same &= key[at] == keys[row, at]
            known = rows.keys.size[0]
            rows.after[row, slot] = new = row if same else number_of(rows.keys, key)
            if new == known:
                about[NODE, new], about[PARENT, new], about[LAST, new] = node, row, edge
                about[TREE, new] = tree_of(trees, ports, node, key[0], ends, trees_below, tree_key)
