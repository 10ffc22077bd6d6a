"""Attacks on single nodes, applied to a graph."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import column, plain
from graphcert._graphs.nodes import Nodes, frozen
from graphcert._text import abridged
from graphcert._threats.pairs.flips import flipped
from graphcert._threats.support import Kind
from graphcert._types import Array, Label
from graphcert._wording import some


class NodeEdit(NamedTuple):
    """Positions are those before the attack. Added nodes follow the last one."""

    kind: Kind
    node: int
    # Its new label.
    label: Label = None
    # Of an added or changed node: whose other data it copies, where it differs from that node
    # (its id too), and the nodes that it is joined to, in a directed graph both ways.
    like: int | None = None
    attrs: tuple[tuple[str, Label], ...] = ()
    neighbours: tuple[int, ...] = ()

    def in_words(
        self, graph: Graph | None, ids: Mapping[int, Label] = {}, most: int | None = 30
    ) -> str:
        """Without the graph, the `ids` of some positions name those. Each is cut to `most`."""

        def name(node: int) -> str:
            if graph is not None and node < graph.num_nodes:
                return abridged(plain(graph.node_ids[node]), most)
            return abridged(ids.get(node, node), most)

        new = "" if self.label is None else f" ({abridged(self.label, most)})"
        old = ""
        if graph and graph.node_labels is not None and self.kind != "add":
            old = f" ({abridged(plain(graph.node_labels[self.node]), most)})"
        if self.kind == "delete":
            return f"remove node {name(self.node)}{old}"
        if self.kind == "label":
            return f"swap node {name(self.node)}{old} for {abridged(self.label, most)}"
        ends = some(map(name, self.neighbours), 6)
        what = "add" if self.kind == "add" else f"replace node {name(self.node)}{old} by"
        return f"{what} a node{new} " + (f"joined to {ends}" if ends else "without edges")


def edited(graph: Graph, edits: Sequence[NodeEdit]) -> Graph:
    """Each node is edited once at most. The others keep their order."""
    if not edits:
        return graph
    count = graph.num_nodes + sum(edit.kind == "add" for edit in edits)
    if len({edit.node for edit in edits}) < len(edits) or not all(
        0 <= edit.node < count
        and (edit.node >= graph.num_nodes) == (edit.kind == "add")
        and (edit.like or 0) < graph.num_nodes
        for edit in edits
    ):
        raise GraphCertError(f"The edits {list(edits)} do not fit the nodes of {graph}.")
    if rewired := [edit for edit in edits if edit.kind in ("add", "change")]:
        graph = _rewired(graph, rewired, count)
    if labels := {edit.node: edit.label for edit in edits if edit.label is not None}:
        graph = graph._with_nodes(relabelled(graph, labels))
    if removed := [edit.node for edit in edits if edit.kind == "delete"]:
        graph = graph._induced(np.delete(np.arange(count), removed))
    return graph


def position_after(edits: Sequence[NodeEdit], node: int) -> int:
    """Where a node that stays is in the edited graph."""
    return node - sum(edit.kind == "delete" and edit.node < node for edit in edits)


def relabelled(graph: Graph, labels: dict[int, Label]) -> Nodes:
    """A one-hot `x` that the labels were read from follows them."""
    nodes = graph.nodes._copied()
    if nodes.labels is None:
        raise GraphCertError(f"{graph} has no node labels to swap.")
    nodes.labels = _with_values(nodes.labels, labels)
    if nodes.features is not None and x_is_the_labels(graph):
        hot = np.equal.outer(nodes.labels, np.arange(nodes.features.shape[1]))
        if not hot.any(axis=1).all():
            raise GraphCertError(
                f"The labels are the columns of a one-hot x, 0 to {hot.shape[1] - 1}, and "
                f"{list(labels.values())} are not among them. Swap among those."
            )
        nodes.features = frozen(hot.astype(nodes.features.dtype))
    return nodes


def x_is_the_labels(graph: Graph) -> bool:
    """Whether its labels were read from a one-hot `x`, and that is still its features."""
    x, labels = graph.node_features, graph.node_labels
    if not graph._origin.coded or labels is None or not isinstance(x, np.ndarray):
        return False
    return np.array_equal(x, np.equal.outer(labels, np.arange(x.shape[1])))


def _with_values(values: Array, changes: dict[int, Label]) -> Array:
    """Of the same type, unless that cannot hold the new ones."""
    rows = values.tolist()
    for row, value in changes.items():
        rows[row] = value
    found = column(rows) if values.ndim == 1 else np.array(rows)
    fits = found.dtype.kind in "iuf" and np.array_equal(found.astype(values.dtype), found)
    return frozen(found.astype(values.dtype) if fits else found)


def _rewired(graph: Graph, edits: Sequence[NodeEdit], count: int) -> Graph:
    sources = np.arange(count)
    sources[[edit.node for edit in edits]] = [edit.like or 0 for edit in edits]
    nodes = graph.nodes._taken(sources)
    del nodes._ids_in_whole  # It is a graph of its own.
    ids = np.append(graph.node_ids, graph.node_ids[sources[graph.num_nodes :]])
    for edit in edits:
        for key, value in edit.attrs:
            if key in nodes._attrs:
                nodes._attrs[key] = _with_values(nodes[key], {edit.node: value})
            else:
                ids = _with_values(ids, {edit.node: value})
    nodes._ids, nodes._named = (frozen(ids), True) if graph.nodes._named else (None, False)

    ends = {edit.node for edit in edits}
    pairs = {(edit.node, other) for edit in edits for other in edit.neighbours}
    pairs = {pair for u, v in pairs for pair in ((u, v), (v, u)) if graph.directed or u != v}
    kept = ~np.isin(graph.edges, list(ends)).any(axis=1)
    features = None if graph.edge_features is None else graph.edge_features[kept]
    bare = graph._with_edges(graph.edges[kept], features)._with_nodes(nodes)
    node_y = None if graph.node_y is None else column([*graph.node_y, *[None] * count][:count])
    vars(bare).update(num_nodes=count, node_y=node_y)
    return flipped(bare, np.array(sorted(pairs), np.int64).reshape(-1, 2))
