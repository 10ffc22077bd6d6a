"""The floor for nodes: a linear model, alone or on a graph of nearest neighbours by features."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from graphcert._graphs.graph import Graph
from graphcert._graphs.node_set import NodeSet
from graphcert._graphs.nodes import Features, Nodes, dense, is_sparse
from graphcert._noise.noise import Noise
from graphcert._noise.samples import Samples
from graphcert._types import Array
from graphcert.models._circuits.circuit import Circuit
from graphcert.models._circuits.gates import NodeData
from graphcert.models._floor.scoring import ByFigure, scored_baselines
from graphcert.models._learning.linear import fitted_layer, share_right
from graphcert.models._model import Batching
from graphcert.models._nodes.encoding import NodeEncoding, unit_rows
from graphcert.models._nodes.head import Layers, NodeHead, stored_parts
from graphcert.models._nodes.training_data import TrainingNodes

_NEIGHBOURS = (0, 10, 20)
# Neighbours are sought among so many nodes at most, so that the cost is not quadratic.
_POOL, _QUERIES = 8_192, 512


class EdgeBlindHead(NodeHead):
    """With `neighbours`, rows are averaged as in two steps of a GCN, among the most alike."""

    def __init__(self, encoding: NodeEncoding, layers: Layers, neighbours: int) -> None:
        super().__init__(encoding, layers)
        self.neighbours = neighbours

    @classmethod
    def stored(cls, state: dict[str, Array], classes: int) -> "EdgeBlindHead":
        (neighbours,) = state["neighbours"].tolist()
        if not 0 <= neighbours <= _POOL:
            raise ValueError(f"it cannot read {neighbours} neighbours")
        return cls(*stored_parts(state, [classes]), int(neighbours))

    def state(self) -> dict[str, Array]:
        return {**super().state(), "neighbours": np.array([self.neighbours])}

    def batching(self) -> Batching:
        return "exact"

    def reach(self) -> int | None:
        return None if self.neighbours else 0

    def circuit(self, graph: Graph) -> Circuit | None:
        if self.neighbours:
            return None
        circuit = Circuit(lambda nodes: {"x": self.encoding(nodes)})
        circuit.linear(circuit.add(NodeData((), self.encoding.width, "x")), *self.layers[0])
        return circuit

    def rows(self, samples: Samples, nodes: Array) -> Array:
        data = samples.nodes
        scores = self._first.get(data, lambda: self.scores_of(data, nodes), nodes.tobytes())
        return np.broadcast_to(scores, (len(samples), *scores.shape))

    def beliefs(self, data: Nodes) -> Array:
        """Each node's calibrated chances of the classes. The first greatest is its answer."""
        return special.softmax(self.scores_of(data, np.arange(len(data))).astype(float), axis=1)

    def scores_of(self, data: Nodes, nodes: Array) -> Array:
        (weight, bias), averages = self.layers[0], _Averages(self.encoding, data, nodes)
        # A sparse product takes each row by itself, so no score depends on the other targets.
        rows = sparse.csr_array(averages.x) @ weight
        return np.asarray(averages.of(rows, self.neighbours) + bias)


class _Averages:
    """`x` has the rows of the pool, which is spread evenly over all nodes, and of `nodes`."""

    def __init__(self, encoding: NodeEncoding, data: Nodes, nodes: Array) -> None:
        pool = np.arange(0, len(data), -(-len(data) // _POOL))
        members = np.union1d(pool, nodes)
        self.x = encoding(data._taken(members))
        self._pool, self._own = np.searchsorted(members, pool), np.searchsorted(members, nodes)
        self._nearest: Array | None = None

    def of(self, rows: Features, neighbours: int) -> Features:
        """Rows like those of `x`, averaged, for the nodes."""
        if not neighbours:
            return rows[self._own]
        if self._nearest is None:
            self._nearest = _nearest(self.x, self._pool, max(neighbours, *_NEIGHBOURS) + 1)
        nearest, count = self._nearest[:, : neighbours + 1], len(self._nearest)
        starts = nearest.shape[1] * np.arange(count + 1)
        links = sparse.csr_array((np.ones(nearest.size), nearest.ravel(), starts), (count, count))
        # Links lead back from the pool alone, so that no score depends on the other targets.
        pooled = sparse.diags_array(np.isin(np.arange(count), self._pool) * 1.0)
        links = links.maximum((pooled @ links).T).tocsr()
        scale = sparse.diags_array(1 / np.sqrt(links.sum(axis=1)))
        (step := (scale @ links @ scale).tocsr()).sort_indices()
        return step[self._own] @ (step @ rows)


def _nearest(x: Features, pool: Array, count: int) -> Array:
    """For each row: itself, and then the pool's others by their cosine with it."""
    x = sparse.csr_array(x, dtype=np.float64)
    x, count, found = unit_rows(x, x.data), min(count, len(pool)) - 1, []
    x = x if x.nnz < 0.1 * x.shape[0] * x.shape[1] else x.toarray()
    others = x[pool].T.tocsr() if is_sparse(x) else x[pool].T
    for first in range(0, x.shape[0], _QUERIES):
        rows = np.arange(first, min(x.shape[0], first + _QUERIES))
        # Rounded, so that the last bits of a product of matrices break no tie.
        distance = -dense(x[rows] @ others).astype(np.float32)
        distance[rows[:, None] == pool] = np.inf
        near = np.argpartition(distance, count, axis=1)[:, :count]
        order = np.take_along_axis(distance, near, 1).argsort(axis=1, kind="stable")
        found.append(np.column_stack([rows, pool[np.take_along_axis(near, order, 1)]]))
    return np.concatenate(found)


class Candidate(NamedTuple):
    head: EdgeBlindHead
    # Its accuracy in cross-validation, and there each training node's scores and each fold's head.
    share: float
    held_out: Array
    folds: list[EdgeBlindHead]


def _sharpness(scores: Array, targets: Array) -> float:
    """The factor that makes held-out scores the likeliest logits."""
    factors, rows = 2 ** np.arange(-3, 6.1, 0.125), np.arange(len(targets))
    fits = [special.log_softmax(each * scores, axis=1)[rows, targets].sum() for each in factors]
    return float(factors[np.argmax(fits)])


def chosen(train: TrainingNodes) -> Candidate:
    return max(candidates(train), key=lambda each: each.share)


def candidates(train: TrainingNodes) -> Iterator[Candidate]:
    """The simplest first."""
    data, own = train.data(train.shown), np.searchsorted(train.shown, train.nodes)
    encodings = (NodeEncoding.of(data, everything=every) for every in (False, True))
    # Under noise on nodes or features, each sample would need a graph of neighbours of its own.
    fixed = train.noise is None or not (train.noise._features or train.noise._nodes)
    distinct = {each.width: each for each in encodings}.values()
    for encoding in (variant for each in distinct for variant in each.variants(data)):
        averages = _Averages(encoding, data, own)
        for neighbours in _NEIGHBOURS if fixed else [0]:
            layer, scores, folds = fitted_layer(averages.of(averages.x, neighbours), train.targets)
            k = _sharpness(scores, train.targets)
            head, *heads = (
                EdgeBlindHead(encoding, [(k * w, k * b)], neighbours) for w, b in (layer, *folds)
            )
            yield Candidate(head, share_right(scores, train.targets), k * scores, heads)


def baselines_by_figure(train: NodeSet, test: NodeSet, noise: Noise | None = None) -> ByFigure:
    """As for graphs. No node is hidden from the floor, which errs against the certificates."""
    shown, test = TrainingNodes(NodeSet(train.graph, train.nodes), noise, 0), test.labelled()
    if not test:
        return {}
    scores = (head.scores_of(test.graph.nodes, test.nodes) for head, *_ in candidates(shown))
    chances = (special.softmax(each.astype(float), axis=1) for each in scores)
    return scored_baselines(shown.classes, shown.targets, test.ys.tolist(), chances)
