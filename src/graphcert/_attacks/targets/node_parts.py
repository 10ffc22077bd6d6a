"""The vote of a node's parts, under a partition by nodes: the target is in each of them."""

import numpy as np

from graphcert._attacks.pool import Pool
from graphcert._attacks.targets.partitioned import NO_PART, Part, PartitionedTarget
from graphcert._graphs.graph import Graph
from graphcert._methods.partition.node_ballots import Count, Parts
from graphcert._results.proofs.partition import Partition
from graphcert._types import Array, Label
from graphcert.models._nodes.at_node import at_node
from graphcert.models._nodes.classifier import NodeClassifier


class NodePartsTarget(PartitionedTarget):
    def __init__(self, whole: NodeClassifier, node: int, pool: Pool, method: Partition) -> None:
        self._whole, self._node = whole, node
        super().__init__(at_node(whole, node), pool, method)

    def _tally(self, graph: Graph) -> dict[Label, int]:
        count = Count(self._whole)
        return count.in_order(count.by_nodes(Parts(self._method, self._places(graph)), self._node))

    def _split(self, u: Array, v: Array) -> tuple[list[Part], Array]:
        parts, node, found = Parts(self._method, self._places(self._graph)), self._node, []
        for number in range(self._method.parts):
            sample, members = parts.holding(np.flatnonzero(parts.home == number), node)
            asked = at_node(self._whole, int(np.searchsorted(members, node)))
            found.append(Part(sample, members, {}, asked))
        first, second = parts.home[np.where(u == node, v, u)], parts.home[np.where(v == node, u, v)]
        return found, np.where(first == second, first, NO_PART)
