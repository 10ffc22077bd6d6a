"""What a built-in learns from the nodes of a graph."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import Nodes, is_sparse
from graphcert._noise.samples import Samples
from graphcert._types import Array
from graphcert.models._circuits.circuit import Circuit
from graphcert.models._circuits.gates import GCN_ARCS, Aggregate, NodeData, Relu
from graphcert.models._learning import gaps
from graphcert.models._model import Batching, Model
from graphcert.models._nodes.encoding import NodeEncoding
from graphcert.models._nodes.local import Local, NodeDataCache
from graphcert.models._nodes.receptive_field import NeededRows
from graphcert.models._nodes.training_data import TrainingNodes

# For each layer a weight, with a row for each input, and a bias.
Layers = Sequence[tuple[Array, Array]]

_TIE_BREAK = 1e-6
# The files of earlier releases lack it: their models read only the arcs into a node.
_MERGES = "merges_arcs"


class NodeHead(Model):
    """It scores each sample by itself, with no state and no random numbers."""

    _reads_edge_features = False
    # Of the built-in that it belongs to.
    title = ""

    def __init__(self, encoding: NodeEncoding, layers: Layers) -> None:
        self.encoding = encoding
        # Whether it finds its training nodes again, by their ids.
        self.reads_ids = encoding.known is not None
        self.layers = [tuple(np.ascontiguousarray(a, np.float32) for a in each) for each in layers]
        self._first: NodeDataCache[Any] = NodeDataCache()

    @abstractmethod
    def rows(self, samples: Samples, nodes: Array) -> Array: ...

    def __call__(self, samples: Samples) -> Array:
        return self.rows(samples, np.arange(samples.num_nodes))

    def most_samples_per_call(self, samples: Samples) -> int:
        return len(samples)

    def may_be_local(self, graph: Graph) -> bool:
        return True

    def fresh(self) -> Self:
        """A copy that holds on to no graph's data."""
        fresh = copy.copy(self)
        fresh._first = NodeDataCache()
        return fresh

    def weighted(self, weights: Array) -> Self:
        """A copy whose chance of each class is multiplied by its weight. Scores are logits."""
        own, (weight, bias) = self.fresh(), self.layers[-1]
        own.layers = [*self.layers[:-1], (weight, (bias + np.log(weights)).astype(np.float32))]
        return own

    def state(self) -> dict[str, Array]:
        state = gaps.stored(self.encoding)
        for i, (weight, bias) in enumerate(self.layers):
            state[f"weight.{i}"], state[f"bias.{i}"] = weight, bias
        return state

    def __repr__(self) -> str:
        return self.title


def stored_parts(state: dict[str, Array], widths: Sequence[int]) -> tuple[NodeEncoding, Layers]:
    """From a file. `widths` are those of the layers' outputs."""
    encoding = gaps.from_stored(NodeEncoding, state).checked(widths[-1])
    layers = [(state[f"weight.{i}"], state[f"bias.{i}"]) for i in range(len(widths))]
    for (weight, bias), inputs, outputs in zip(
        layers, [encoding.width, *widths], widths, strict=False
    ):
        if weight.shape != (inputs, outputs) or bias.shape != (outputs,):
            raise ValueError("a layer does not have the shape that its settings give")
    return encoding, layers


class Convolutions(NodeHead, Local):
    """Each layer multiplies, takes `steps` of GCN's averaging and adds. ReLUs lie between."""

    def __init__(
        self, encoding: NodeEncoding, layers: Layers, steps: int, merges_arcs: bool = False
    ) -> None:
        super().__init__(encoding, layers)
        self._steps, self.depth = steps, 1 + steps * len(layers)
        self.merges_arcs = self.both_ways = merges_arcs
        self._all_rows = False

    @classmethod
    def trained(
        cls, train: TrainingNodes, encoding: NodeEncoding, layers: Layers, steps: int
    ) -> "Convolutions":
        if encoding.known is not None:
            # It has no bias, so the commonest class is made to win where no known node is near.
            order = np.argsort(-np.bincount(train.targets), kind="stable")
            layers = [*layers[:-1], (layers[-1][0], -_TIE_BREAK * np.argsort(order))]
        return cls(encoding, layers, steps, train.graph.directed)

    @classmethod
    def from_state(
        cls, state: dict[str, Array], widths: Sequence[int], steps: int
    ) -> "Convolutions":
        return cls(*stored_parts(state, widths), steps, _MERGES in state)

    def state(self) -> dict[str, Array]:
        return super().state() | ({_MERGES: np.ones(1, np.int64)} if self.merges_arcs else {})

    def weighted(self, weights: Array) -> Self:
        if not self.reads_ids:
            return super().weighted(weights)
        # A bias would drown the few known nodes. They count for their classes' weights instead.
        own, (weight, bias) = self.fresh(), self.layers[0]
        own.layers = [((weight * weights[:, None]).astype(np.float32), bias), *self.layers[1:]]
        return own

    def reach(self) -> int:
        return self.depth

    def reads_arcs_out(self) -> bool:
        return self.both_ways

    def circuit(self, graph: Graph) -> Circuit:
        circuit = Circuit(lambda nodes: {"x": self.encoding(nodes)})
        circuit.merges_arcs = self.merges_arcs
        x = circuit.add(NodeData((), self.encoding.width, "x"))
        for number, (weight, bias) in enumerate(self.layers):
            x = circuit.linear(circuit.add(Relu((x,), len(weight))) if number else x, weight)
            for _ in range(self._steps):
                x = circuit.add(Aggregate((x,), len(bias), GCN_ARCS, "gcn"))
            x = circuit.sum([(1, x)], bias)
        return circuit

    def batching(self) -> Batching:
        return "exact" if len(self.layers) == 1 else "rounded"

    def by_itself(self) -> Model:
        own = copy.copy(self)
        # How a product of matrices rounds depends on their size, and so on the targets.
        own._all_rows = self.batching() != "exact"
        return own

    def rows(self, samples: Samples, nodes: Array) -> Array:
        if self._all_rows:
            return np.asarray(self.local_rows(samples, np.arange(samples.num_nodes))[:, nodes])
        return self.local_rows(samples, nodes)

    def most_nodes(self, nodes: Nodes) -> int:
        stays_sparse = is_sparse(nodes.features) and self.encoding.words[0]
        return len(nodes) if stays_sparse else super().most_nodes(nodes)

    def first_rows(self, nodes: Nodes) -> list[Array]:
        return [self.encoding(nodes) @ self.layers[0][0]]

    def last_rows(self, needed: NeededRows, first: Sequence[Array], tile: Samples) -> Array:
        x, level = first[0], 0
        for number, (weight, bias) in enumerate(self.layers):
            x = np.maximum(x, 0, out=x) @ weight if number else x
            for left in reversed(range(self._steps)):
                x, level = needed.spread(x, level, "gcn", bias=None if left else bias)
        return x

    def widest(self, needed: NeededRows) -> int:
        return 4 * max(needed.sizes[2:]) * max(len(bias) for _, bias in self.layers)
