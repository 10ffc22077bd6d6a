"""What a search needs of a classifier, and how a model's outputs become margins."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphcert._attacks.pool import Pool
from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import VaryingNodes
from graphcert._methods.answers import blaming_model
from graphcert._noise.flipped_features import FlippedFeatures
from graphcert._noise.flipped_tiles import NO_FLIP
from graphcert._noise.samples import Samples
from graphcert._noise.tiles import Tiles
from graphcert._threats.pairs.changes import features_at
from graphcert._types import Array, Label
from graphcert.models._classifier import Classifier

# Scores are cut off here, so that their differences are finite.
LARGEST_SCORE = 1e30


class Confirmed(NamedTuple):
    answer: Label
    votes: dict[Label, int]


class Target(ABC):
    # The answer on the clean graph; None for an abstention.
    prediction: Label
    # How many candidates to score at once.
    block: int
    # Whether no more finds could be confirmed.
    exhausted = False
    # Whether a graph is robust once every candidate has kept its answer.
    provable = False

    def __init__(self, classifier: Classifier, pool: Pool) -> None:
        self._classifier, self._pool = classifier, pool
        self._graph, self._shift = pool.graph, pool.layout.shift

    @abstractmethod
    def score(self, rows: Array) -> tuple[Array, Array]:
        """Each candidate's margin, and the positions of those worth confirming, the best first."""

    @abstractmethod
    def confirm(self, changed: Graph) -> Confirmed | None:
        """The other answer, if the graph really gets one."""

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
        with the prediction. Without scores a margin is 1 or -1."""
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


def outputs_of(classifier: Classifier, samples: Samples) -> list[Array]:
    with blaming_model():
        # Copies, since the model may reuse its array.
        return [np.array(output) for output in classifier.outputs(samples)]


def smallest_first(rows: Array, margins: Array, lost: Array) -> Array:
    """The positions of the candidates that lost the answer, by their flips and then margins."""
    hits = np.flatnonzero(lost)
    return hits[np.lexsort([margins[hits], (rows[hits] != NO_FLIP).sum(axis=1)])]
