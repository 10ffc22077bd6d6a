"""The attacks on nodes that can be listed: removals, and swaps of a label."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from graphcert._graphs.graph import Graph
from graphcert._threats.nodes.edits import NodeEdit
from graphcert._threats.nodes.region import regions_of
from graphcert._threats.nodes.threat import NodeAttacks
from graphcert._types import Array, Label

REMOVAL = -1


class Moves(NamedTuple):
    """Move m gives the node `nodes[m]` the label `labels[choices[m]]`, or is its `REMOVAL`."""

    nodes: Array
    choices: Array
    axes: Array
    labels: tuple[Label, ...]

    @classmethod
    def of(cls, threat: NodeAttacks, graph: Graph, axes: Iterable[int]) -> "Moves":
        """Axis by axis. A node's region is the one that it has before the attack."""
        regions, found = regions_of(threat.nodes, graph.nodes), []
        labels: list[Label] = []
        own = [None] * graph.num_nodes if graph.node_labels is None else graph.node_labels.tolist()
        for axis in axes:
            index, kind = threat.axis(axis)
            members, listed = np.flatnonzero(regions == index).tolist(), threat.nodes[index].labels
            if kind == "delete":
                found += [(node, REMOVAL, axis) for node in members]
            elif listed:
                options = list(enumerate(listed, len(labels)))
                others = {old: [i for i, new in options if new != old] for old in listed}
                found += [(node, i, axis) for node in members for i in others.get(own[node], ())]
                labels += listed
        nodes, choices, own_axes = np.array(found, np.int64).reshape(-1, 3).T.copy()
        return cls(nodes, choices, own_axes, tuple(labels))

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
