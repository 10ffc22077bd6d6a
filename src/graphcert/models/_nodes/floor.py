"""The floor for nodes: a linear model on a node's data, on that of the most alike, or on both."""

import copy
import threading
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached
from scipy import sparse, special

from graphcert._errors import GraphCertError
from graphcert._estimates import Pace
from graphcert._graphs.graph import Graph
from graphcert._graphs.node_set import NodeSet
from graphcert._graphs.nodes import Nodes
from graphcert._graphs.splitting import stratify
from graphcert._noise.noise import Noise
from graphcert._noise.samples import Samples
from graphcert._progress import progress_bar
from graphcert._types import Array
from graphcert.models._circuits.circuit import Circuit
from graphcert.models._circuits.gates import NodeData
from graphcert.models._floor.scoring import ByFigure, scored_baselines
from graphcert.models._model import Batching
from graphcert.models._nodes.alike import POOL, Alike, digest_of
from graphcert.models._nodes.encoding import NodeEncoding
from graphcert.models._nodes.head import Layers, NodeHead, stored_parts
from graphcert.models._nodes.layers import FittedLayer, Rows, dealt
from graphcert.models._nodes.logistic import logistic_layer
from graphcert.models._nodes.ridge import ridge_layers
from graphcert.models._nodes.training_data import TrainingNodes

# So many neighbours, and the share of a node's own row beside theirs.
_AVERAGES = ((0, 0.0), (20, 1 / 3), (10, 0.0), (20, 0.0))
_FOLDS = 5
# On more words than this, least squares classifies as well as logistic regression.
_MANY_WORDS = 256
_KEPT_BYTES = 1 << 28


class EdgeBlindHead(NodeHead):
    """With `neighbours`, rows are averaged among the most alike, beside the share `own`."""

    def __init__(
        self, encoding: NodeEncoding, layers: Layers, neighbours: int, own: float = 0.0
    ) -> None:
        super().__init__(encoding, layers)
        self.neighbours, self.own = neighbours, own

    @classmethod
    def from_state(cls, state: dict[str, Array], classes: int) -> "EdgeBlindHead":
        (neighbours,), (own,) = state["neighbours"].tolist(), state.get("own", np.zeros(1)).tolist()
        if not (0 <= neighbours <= POOL and 0 <= own <= 1):
            raise ValueError(f"it cannot read {neighbours} neighbours beside a share of {own}")
        return cls(*stored_parts(state, [classes]), int(neighbours), float(own))

    def state(self) -> dict[str, Array]:
        own = {"own": np.array([self.own])} if self.own else {}
        return {**super().state(), "neighbours": np.array([self.neighbours]), **own}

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
        every = np.arange(len(data))
        scores = self.scores_of(data, every)
        chances, best = special.softmax(scores.astype(float), axis=1), scores.argmax(axis=1)
        tied = chances.argmax(axis=1) != best  # By rounding.
        chances[every[tied], best[tied]] = np.nextafter(chances[tied].max(axis=1), 2)
        return np.asarray(chances)

    def scores_of(self, data: Nodes, nodes: Array) -> Array:
        return self.scores_among(Alike(self.encoding, data, nodes))

    def scores_among(self, alike: Alike) -> Array:
        weight, bias = self.layers[0]
        # A sparse product takes each row by itself, so no score depends on the other targets.
        rows = sparse.csr_array(alike.x) @ weight
        return np.asarray(alike.of(rows, self.neighbours, self.own) + bias)


class Candidate(NamedTuple):
    """Its scores are calibrated logits."""

    head: EdgeBlindHead
    # Of cross-validation: how well it did, each training node's scores, and each fold's head.
    # Only the best candidate keeps those two.
    merit: float
    held_out: Array
    folds: list[EdgeBlindHead]


def fold_of(train: TrainingNodes, groups: Array | None = None) -> Array:
    """For each node. Those with the same number in `groups` share one."""
    if groups is None:
        return dealt(train.targets, _FOLDS)
    random, shares = np.random.default_rng(train.seed), np.full(_FOLDS, 1 / _FOLDS)
    fold = stratify(train.targets, np.unique(groups, return_inverse=True)[1], shares, random)
    if not np.ptp(fold):
        raise GraphCertError(
            "The training nodes are in too few groups to hold any out. Give finer groups, or none."
        )
    return np.unique(fold, return_inverse=True)[1]


def chosen(train: TrainingNodes, fold: Array | None = None) -> Candidate:
    return _best(candidates(train, fold))


def candidates(train: TrainingNodes, fold: Array | None = None) -> tuple[Candidate, ...]:
    """The simplest first. Calls with the same data share the work, and each gets its own copy."""
    data, own = train.data(train.shown), np.searchsorted(train.shown, train.nodes)
    # Under noise on nodes or features, each sample would need a graph of neighbours of its own.
    fixed = train.noise is None or not (train.noise._features or train.noise._nodes)
    fold = fold_of(train) if fold is None else fold
    return copy.deepcopy(_trained(data, own, train.targets, fold, fixed))


def _key(data: Nodes, *rest: Array | bool) -> bytes:
    """Of all that `_trained` reads: it gets the nodes' data through encodings alone."""
    return digest_of([*NodeEncoding.inputs(data), *rest])


def _bytes_of(found: tuple[Candidate, ...]) -> int:
    weights = sum(head.layers[0][0].nbytes for each in found for head in (each.head, *each.folds))
    return int(weights + sum(each.held_out.nbytes for each in found)) + _KEPT_BYTES // 64


@cached(LRUCache(_KEPT_BYTES, _bytes_of), key=_key, lock=threading.Lock())
def _trained(
    data: Nodes, nodes: Array, targets: Array, fold: Array, fixed: bool
) -> tuple[Candidate, ...]:
    tried = [
        (each, _AVERAGES if fixed and more else _AVERAGES[:1]) for each, more in _encodings(data)
    ]
    found, total = list[Candidate](), sum(len(averages) for _, averages in tried)
    pace = Pace("give fewer training nodes")
    with progress_bar("Choosing the edge-blind floor", total, None, pace) as advance:
        for encoding, averages in tried:
            alike = Alike(encoding, data, nodes)
            for average in averages if averages[1:] and alike.are_told_apart() else averages[:1]:
                rows = Rows(alike.factors(*average))
                if encoding.words[0] > _MANY_WORDS:
                    fits = ridge_layers(rows, targets, fold)
                else:
                    fits = iter([logistic_layer(rows, targets, fold)])
                found.append(_best(_calibrated(fit, targets, encoding, average) for fit in fits))
                best, empty = _best(found), np.empty(0)
                found = [c if c is best else c._replace(held_out=empty, folds=[]) for c in found]
                advance(1)
    return tuple(found)


def _best(found: Iterable[Candidate]) -> Candidate:
    return max(found, key=lambda each: each.merit)


def _encodings(data: Nodes) -> Iterator[tuple[NodeEncoding, bool]]:
    """Each with whether it is worth a search for neighbours: of those that weigh words, the
    plainest and the least plain are."""
    given = (NodeEncoding.of(data, everything=every) for every in (False, True))
    for encoding in {each.width: each for each in given}.values():
        variants = encoding.variants(data)
        variants += [each.by_rarity(data) for each in variants if each.words[0] > _MANY_WORDS]
        yield from ((each, each is variants[0] or each is variants[-1]) for each in variants)


def _calibrated(
    fit: FittedLayer, targets: Array, encoding: NodeEncoding, average: tuple[int, float]
) -> Candidate:
    """Scaled so that the held-out classes are likeliest. The merit is minus the squared error of
    their chances, which on few nodes is steadier than their accuracy."""
    truth = np.equal.outer(targets, np.arange(fit.held_out.shape[1]))
    # As if one more node had each class by chance, so that a faultless floor is not certain.
    wanted = (truth * len(targets) + 1 / truth.shape[1]) / (len(targets) + 1)
    gaps = fit.held_out.astype(float) - fit.held_out.max(axis=1, keepdims=True)
    low, high, aim = -4.0, 8.0, np.vdot(wanted, gaps)
    for _ in range(10):  # The likelihood is concave in the factor.
        factor = 2 ** (middle := (low + high) / 2)
        chances = np.exp(factor * gaps)
        chances /= chances.sum(axis=1, keepdims=True)
        low, high = (middle, high) if aim > np.vdot(chances, gaps) else (low, middle)
    merit = -((chances - truth) ** 2).sum() / len(targets)
    head, *folds = (
        EdgeBlindHead(encoding, [(factor * weight, factor * bias)], *average)
        for weight, bias in (fit.layer, *fit.folds)
    )
    return Candidate(head, float(merit), factor * fit.held_out, folds)


def baselines_by_figure(train: NodeSet, test: NodeSet, noise: Noise | None = None) -> ByFigure:
    """As for graphs. No node is hidden from the floor, which errs against the certificates."""
    shown, test = TrainingNodes(NodeSet(train.graph, train.nodes), noise, 0), test.labelled()
    if not test:
        return {}
    chances, alike = [], dict[int, Alike]()
    for head, *_ in candidates(shown):
        if (key := id(head.encoding)) not in alike:
            alike = {key: Alike(head.encoding, test.graph.nodes, test.nodes)}
        chances.append(special.softmax(head.scores_among(alike[key]).astype(float), axis=1))
    return scored_baselines(shown.classes, shown.targets, test.ys.tolist(), chances)
