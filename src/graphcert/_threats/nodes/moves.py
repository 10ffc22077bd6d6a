"""The attacks on nodes that can be listed: removals, and swaps of a label."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from graphcert._compiled import kernel
from graphcert._graphs.graph import Graph
from graphcert._threats.nodes.edits import NodeEdit
from graphcert._threats.nodes.threat import label_numbers, regions_of
from graphcert._threats.regions import RegionThreat
from graphcert._types import Array, Label

REMOVAL = -1


class Moves(NamedTuple):
    """Move m gives the node `nodes[m]` the label `labels[choices[m]]`, or is its `REMOVAL`."""

    nodes: Array
    choices: Array
    axes: Array
    labels: tuple[Label, ...]

    @classmethod
    def of(cls, threat: RegionThreat, graph: Graph, axes: Iterable[int]) -> "Moves":
        """Axis by axis. A node's region is the one that it has before the attack."""
        regions, found = regions_of(threat.nodes, graph.nodes), []
        labels: list[Label] = []
        for axis in axes:
            index, kind = threat.node_attacks.axis(axis)
            region = threat.nodes[index]
            if kind == "delete":
                found.append(_listed(regions == index, regions * 0, REMOVAL, 1, axis))
            elif region.labels:
                own = label_numbers(region, graph.nodes)
                members = (regions == index) & (own >= 0)
                first, count = len(labels), len(region.labels)
                found.append(_listed(members, own + first, first, count, axis))
                labels += region.labels
        table = found[0] if len(found) == 1 else np.hstack([np.empty((3, 0), np.int64), *found])
        return cls(table[0], table[1], table[2], tuple(labels))

    def edits(self, row: Array) -> tuple[NodeEdit, ...]:
        return tuple(
            NodeEdit("delete", node)
            if choice == REMOVAL
            else NodeEdit("label", node, self.labels[choice])
            for node, choice in zip(self.nodes[row].tolist(), self.choices[row], strict=True)
        )

    def possible(self, rows: Array) -> Array:
        """Two moves on one node do what one does."""
        if rows.shape[1] < 2:
            return rows
        return np.asarray(rows[np.diff(np.sort(self.nodes[rows])).all(axis=1)])

    def unlike(self, graph: Graph, rows: Array) -> tuple[Array, Array]:
        """For a model that reads neither edges nor the order of the nodes: some of the rows, and
        for each row one among those that gives it the same."""
        kinds = -1 - self.nodes
        if len(self.labels):
            swaps = graph.nodes._codes("label")[0][self.nodes] * len(self.labels) + self.choices
            kinds = np.where(self.choices == REMOVAL, kinds, swaps)
        _, first, same = np.unique(
            np.sort(kinds[rows]), axis=0, return_index=True, return_inverse=True
        )
        return rows[first], same.ravel()


@kernel
def _listed(members: Array, own: Array, first: int, count: int, axis: int) -> Array:
    """Columns of node, choice and axis: for each member, `count` choices less its `own`."""
    table, size = np.empty((3, len(members) * count), np.int64), 0
    for node in range(len(members)):
        for choice in range(first, first + count):
            if members[node] and choice != own[node]:
                table[0, size], table[1, size], table[2, size] = node, choice, axis
                size += 1
    return table[:, :size].copy()
