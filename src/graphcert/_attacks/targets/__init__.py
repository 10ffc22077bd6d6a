"""What a search needs of a classifier. Each proof has a module here, named in `plan.TARGETS`."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from threading import Event
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from graphcert._attacks.outputs import OneValue
from graphcert._attacks.pool import FlipPool
from graphcert._bounds.quantiles import median_rank
from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import VaryingNodes
from graphcert._methods.answers import blaming_model
from graphcert._methods.base import CertifiedClassifier
from graphcert._noise.flipped_features import FlippedFeatures
from graphcert._noise.samples import Samples
from graphcert._noise.tiles import NO_FLIP, Tiles
from graphcert._results.attacks import Outcome
from graphcert._results.certificate import Certificate
from graphcert._results.method import Method
from graphcert._threats.pairs.flips import features_at
from graphcert._threats.pairs.layout import PairIndex
from graphcert._types import Array, Label
from graphcert.models._classifier import Classifier
from graphcert.models._nodes.classifier import NodeClassifier, at_node

if TYPE_CHECKING:
    from graphcert._attacks.plan import AttackPlan

# Scores are cut off here, so that their differences are finite.
LARGEST_SCORE = 1e30


class Confirmed(NamedTuple):
    answer: Label
    votes: dict[Label, int]


class Measured(NamedTuple):
    """A value. Under noise it is an estimate, with `bounds` on the true median."""

    value: float
    bounds: tuple[float, ...] = ()


class AttackTarget(ABC):
    """The classifier under attack, on one graph. It travels to a worker, so it keeps only what it
    needs of the plan. A `node` is the position of the one that is answered for, if any.

    A search for another class asks for `lead` and `confirm`. One that moves a value has an
    `objective`, and asks for `estimate` and `moved`.
    """

    # The default limits: where candidates are scored in blocks, and where each is built by itself.
    queries_in_blocks: ClassVar[int]
    queries_alone: ClassVar[int]
    # Whether its answers are estimated from votes under the regions' noise.
    is_sampled: ClassVar[bool] = False

    # The answer on the clean graph, from `start` on; None for an abstention.
    prediction: Label
    # Flips in an erased region never reach the classifier, and are not tried.
    erased: Collection[int] = ()
    # The chance that a confirmation errs.
    alpha = 0.0

    def __init__(self, plan: "AttackPlan", index: int) -> None:
        self.graph, self.node = plan.graphs[index], plan.nodes[index]
        self.places = PairIndex(plan.regions._pairs, self.graph)
        # If so, each has its own regions. Otherwise the clean graph is the anchor of all.
        self.edits_nodes, self.objective = plan.edits_nodes, plan.objective(index)

    @classmethod  # noqa: B027
    def check(cls, plan: "AttackPlan") -> None:
        """Refuse data on which an attack would mean nothing."""

    @classmethod  # noqa: B027
    def preview(cls, classifier: CertifiedClassifier, samples: int, alpha: float) -> None:
        """Warn of settings under which no attack could succeed."""

    @classmethod
    def has_settings_of(cls, plan: "AttackPlan", method: Method) -> bool:
        """Whether a run by the same proof is about this classifier, regions and model aside."""
        return True

    @classmethod
    def default_queries(cls, plan: "AttackPlan") -> int:
        return cls.queries_alone if plan.edits_nodes else cls.queries_in_blocks

    def search_exactly(self, classifier: Classifier, stop: Event) -> tuple[Outcome | None, int]:
        """The outcome, if the proof's own search settles it; and the queries that this took."""
        return None, 0

    @abstractmethod
    def start(self, classifier: Classifier, pool: FlipPool, stop: Event) -> "Scorer | None":
        """On the worker: set `prediction`. Unless it `edits_nodes`, give a scorer of the flips."""

    @abstractmethod
    def lead(self, graph: Graph, node: int | None) -> float:
        """That of the prediction. At 0 or below, the graph is worth confirming."""

    @abstractmethod
    def confirm(self, graph: Graph, node: int | None) -> Confirmed | None:
        """The other answer, if the graph really gets one."""

    @abstractmethod
    def estimate(self, graph: Graph) -> tuple[float, float]:
        """Its value, and a number that follows that more smoothly, to guide the search."""

    def moved(self, graph: Graph) -> Measured | None:
        """The other value, if the graph really gets one."""
        value = self.estimate(graph)[0]
        return None if value == self.prediction or np.isnan(value) else Measured(value)

    @property
    def exhausted(self) -> bool:
        """Whether no more finds could be confirmed."""
        return False

    def is_within_certificate(self, certificate: Certificate, outcome: Outcome) -> bool:
        """Whether the certificate speaks of such changes at all, whatever their number."""
        return True

    def _lead_in(self, tally: Mapping[Label, float]) -> float:
        others = (votes for label, votes in tally.items() if label != self.prediction)
        return tally.get(self.prediction, 0) - max(others, default=0)


class Scorer(ABC):
    """Scores many sets of flips at once. Only `AttackTarget.confirm` is trusted."""

    # How many candidates to score at once.
    block: int
    # Whether a graph is robust once every candidate has kept its answer.
    provable = False

    def __init__(self, classifier: Classifier, pool: FlipPool, prediction: Label) -> None:
        self._classifier, self._pool, self.prediction = classifier, pool, prediction
        self._graph, self._shift = pool.graph, pool.layout.shift

    @abstractmethod
    def score(self, rows: Array) -> tuple[Array, Array]:
        """Each candidate's margin, and the positions of those worth confirming, the best first."""

    @abstractmethod
    def estimates(self, rows: Array) -> tuple[Array, Array]:
        """As `AttackTarget.estimate`, for each candidate."""

    def _samples(
        self, count: int, tiles: Tiles, refusal: str | None = None, bits: Tiles | None = None
    ) -> Samples:
        """`bits` are the flippable features that are 1, if the samples differ in those."""
        features = refusal or features_at(self._graph, tiles.u, tiles.v)
        nodes = self._graph.nodes if bits is None else self._varying_nodes
        samples = Samples(nodes, self._graph.directed, count, tiles, features)
        return samples if bits is None else FlippedFeatures(samples, bits)

    @cached_property
    def _varying_nodes(self) -> VaryingNodes:
        assert self._pool.cells is not None
        return VaryingNodes.of(self._graph.nodes, self._pool.cells.blank())

    def _read(self, outputs: Iterable[Array]) -> tuple[Array, Array, list[Label]]:
        """Each sample's margin for the prediction, and its label's place in a list that starts
        with the prediction. Without scores a margin is 1 or -1. That of a value is itself."""
        if isinstance(self._classifier, OneValue):
            values = np.concatenate(list(outputs))[:, 0].astype(float)
            return values, self._classifier.decode(values)[0], [self.prediction]  # It refuses NaN.
        margins, answers, places = [], [], {self.prediction: 0}
        for output in outputs:
            codes, labels = self._classifier.decode(output)
            answers.append(np.array([places.setdefault(k, len(places)) for k in labels])[codes])
            if output.ndim == 1 or self.prediction not in labels:
                margins.append(np.where(answers[-1], -1.0, 1.0))
            else:
                scores = np.clip(output.T.astype(float), -LARGEST_SCORE, LARGEST_SCORE)
                own = labels.index(self.prediction)
                margins.append(scores[own] - np.delete(scores, own, axis=0).max(axis=0))
        return np.concatenate(margins), np.concatenate(answers), list(places)


def answering_at(classifier: Classifier, node: int | None) -> Classifier:
    """A model of nodes answers for that one alone."""
    if node is None:
        return classifier
    assert isinstance(classifier, NodeClassifier)
    return at_node(classifier, node)


def outputs_of(classifier: Classifier, samples: Samples) -> list[Array]:
    with blaming_model():
        # Copies, since the model may reuse its array.
        return [np.array(output) for output in classifier.outputs(samples)]


def medians(values: Array) -> tuple[Array, Array]:
    """Each row's median. That moves in jumps, so the mean of the middle half guides a search."""
    ordered, count = np.sort(values, axis=1), values.shape[1]
    middle = ordered[:, count // 4 : count - count // 4].clip(-LARGEST_SCORE, LARGEST_SCORE)
    return ordered[:, median_rank(count) - 1], middle.mean(axis=1)


def smallest_first(rows: Array, margins: Array, lost: Array) -> Array:
    """The positions of the candidates that lost the answer, by their flips and then margins."""
    hits = np.flatnonzero(lost)
    return hits[np.lexsort([margins[hits], (rows[hits] != NO_FLIP).sum(axis=1)])]
