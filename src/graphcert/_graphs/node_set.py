"""Some nodes of one graph, as a data set. Whatever splits, scores or attacks graphs takes it."""

import copy
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError, choices
from graphcert._graphs import node_classes
from graphcert._graphs.dataset import Dataset, as_dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import column, plain
from graphcert._types import Array, GraphLike, Label, NodesLike


class NodeSet(Dataset):
    """Each item is the whole graph, with a node's class as its `y` and that node's id as its name.

    A model that is trained on it does not see the `hidden` nodes.
    """

    _noun = "node"

    def __init__(
        self, graph: Graph, nodes: Array, *, name: str | None = None, hidden: Array | None = None
    ) -> None:
        self.graph, self.nodes, self.name = graph, nodes, name or graph.name
        self.hidden = nodes[:0] if hidden is None else hidden
        self.notes, self.splits = (), {}

    @classmethod
    def of(
        cls,
        graph: GraphLike,
        nodes: NodesLike,
        hidden: NodesLike | None = None,
        *,
        directed: bool = False,
    ) -> "NodeSet":
        """From what a user gives: positions, masks, or the names of the graph's splits."""
        graphs = as_dataset(graph, directed=directed)._whole
        if len(graphs) != 1:
            raise GraphCertError(
                f"Nodes are named within one graph; got {len(graphs):,}. Take one, as in graphs[0]."
            )
        hidden = None if hidden is None else chosen_nodes(graphs[0], hidden, "hidden", least=0)
        return cls(graphs[0], chosen_nodes(graphs[0], nodes), name=graphs.name, hidden=hidden)

    @property
    def directed(self) -> bool:
        return self.graph.directed

    @property
    def ys(self) -> Array:
        node_y = self.graph.node_y
        return np.full(len(self), None) if node_y is None else node_y[self.nodes]

    @property
    def classes(self) -> dict[Label, int]:
        return node_classes.class_counts(self.ys)

    def labelled(self) -> "NodeSet":
        return self.at(self.nodes[np.not_equal(self.ys, None)])  # type: ignore[call-overload]

    def at(self, nodes: Array, *, hiding: Array | None = None) -> "NodeSet":
        """Other nodes of the same graph, perhaps with more hidden."""
        hidden = self.hidden if hiding is None else np.union1d(self.hidden, hiding)
        return NodeSet(self.graph, nodes, name=self.name, hidden=hidden)

    def __len__(self) -> int:
        return len(self.nodes)

    def __iter__(self) -> Iterator[Graph]:
        return map(self._item, self.nodes.tolist())

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self.at(self.nodes[index])
        if np.ndim(index) == 0:
            return self._item(int(self.nodes[index]))
        return self.at(self.nodes[column(index) if len(index) else slice(0)])

    def _item(self, node: int) -> Graph:
        item, node_y = copy.copy(self.graph), self.graph.node_y
        y = None if node_y is None else plain(node_y[node])
        vars(item).update(y=y, _targets=None, name=str(plain(self.graph.node_ids[node])))
        return item

    @property
    def _whole(self) -> Dataset:
        return Dataset([self.graph], name=self.name)

    def _like(self, graphs: Iterable[Graph]) -> "NodeSet":
        (graph,) = graphs
        return NodeSet(graph, self.nodes, name=self.name, hidden=self.hidden)

    def _with(self, others: Dataset) -> "NodeSet":
        assert isinstance(others, NodeSet)
        nodes = np.append(self.nodes, others.nodes)
        return NodeSet(self.graph, nodes, name=self.name, hidden=np.setdiff1d(self.hidden, nodes))

    def _named_groups(self, name: str) -> Array:
        return self.graph.nodes[name][self.nodes]

    def __repr__(self) -> str:
        return f"NodeSet({len(self)} of {self.graph!r})"


def chosen_nodes(graph: Graph, nodes: NodesLike, name: str = "nodes", least: int = 1) -> Array:
    if isinstance(nodes, NodeSet):
        nodes = nodes.nodes
    elif isinstance(nodes, str):
        if nodes not in graph.node_splits:
            known = choices(nodes, graph.node_splits)
            raise GraphCertError(f"The graph has no split of nodes named {nodes!r}. {known}")
        nodes = graph.node_splits[nodes]
    found = node_classes.positions(nodes, graph.num_nodes, name)
    if len(found) < least:
        raise GraphCertError(f"{name} holds no node. Give at least one.")
    return found
