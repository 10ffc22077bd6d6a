"""A model of nodes, as a model of graphs that answers for one of them."""

import hashlib

import numpy as np

from graphcert._noise.samples import Samples
from graphcert._types import Array
from graphcert.models._classifier import Classifier
from graphcert.models._model import Batching, Model, may_read_edge_features
from graphcert.models._nodes.classifier import NodeClassifier

_MOST_BYTES = 1 << 28


class Answers:
    """A model's rows at some nodes. With `remember`, nodes that ask about the same variants of a
    graph share the calls."""

    def __init__(self, classifier: NodeClassifier, nodes: Array, *, remember: bool) -> None:
        self.classifier, self.nodes = classifier, nodes
        self._known: dict[bytes, Array] = {}
        self._bytes_left = _MOST_BYTES if remember else 0
        self._alone: Answers | None = None

    def alone(self) -> "Answers":
        if self._alone is None:
            self._alone = Answers(
                self.classifier.by_itself(), self.nodes, remember=self._bytes_left > 0
            )
        return self._alone

    def on(self, samples: Samples) -> Array:
        key = _digest(samples) if self._known or self._bytes_left > 0 else b""
        if (rows := self._known.get(key)) is None:
            rows = np.concatenate([np.array(a) for a in self.classifier.rows(samples, self.nodes)])
            if self._bytes_left > 0:
                self._known[key], self._bytes_left = rows, self._bytes_left - rows.nbytes
        return rows


def _digest(samples: Samples) -> bytes:
    digest = hashlib.sha256(np.array([len(samples), len(samples._tiles.u)]).data)
    for part in samples._tiles:
        digest.update(np.ascontiguousarray(part).data)
    return digest.digest()


class AtNode(Model):
    def __init__(self, answers: Answers, column: int) -> None:
        self._answers, self._column, self._whole = answers, column, answers.classifier.model
        self.classes = self._whole.classes
        self._reads_edge_features = may_read_edge_features(self._whole)

    def __call__(self, samples: Samples) -> Array:
        return np.asarray(self._answers.on(samples)[:, self._column])

    def batching(self) -> Batching:
        return self._whole.batching()

    def reads(self, field: str) -> bool:
        return self._whole.reads(field)

    def by_itself(self) -> Model:
        return AtNode(self._answers.alone(), self._column)

    def unwrapped(self) -> Model:
        return self._whole

    def most_samples_per_call(self, samples: Samples) -> int:
        return self._whole.most_samples_per_call(samples)

    def __repr__(self) -> str:
        return repr(self._whole)


def at_node(whole: NodeClassifier, node: int) -> Classifier:
    answers = Answers(whole, np.array([node]), remember=False)
    return Classifier(AtNode(answers, 0), whole.classes, whole.known)
