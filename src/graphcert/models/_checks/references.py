"""A model's answers on fixed samples. They tell whether a model elsewhere, or later, is the same,
where its code and weights cannot: it may read a file, or a global that was set after import."""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph_attrs import GraphAttrs
from graphcert._graphs.labels import plain
from graphcert._noise.noise import Noise
from graphcert._noise.samples import Samples
from graphcert._types import Array, Label
from graphcert.models._checks.behaviour import differ
from graphcert.models._checks.probes import Probe, graphs_to_try, probe_of
from graphcert.models._classifier import Classifier
from graphcert.models._failures import naming_graph

_WIDTH = 32
# Where the winner changes, only a tie within the last bits is an excuse.
_NEAR_TIE = 0.01

# For each sample a label, or a list of scores.
Answers = list[Label]


class ReferenceOutputs(NamedTuple):
    """The answers on one graph's probe samples."""

    graph: int
    samples: Samples
    answers: Answers

    @property
    def digest(self) -> str:
        """Of the samples."""
        return self.samples._digest()[:8]

    def is_repeated_by(self, classifier: Classifier) -> bool:
        return same_answers(self.answers, answers_of(classifier, self.samples))

    def needs_graph_attrs(self, classifier: Classifier) -> bool:
        bare = copy.copy(self.samples)
        bare.nodes = copy.copy(bare.nodes)
        bare.nodes._graph_attrs = GraphAttrs({})
        try:
            return not same_answers(self.answers, answers_of(classifier, bare))
        except Exception:
            return True


# Asks the model at most once, and only if somebody needs its answers.
GetReferences = Callable[[], Sequence[ReferenceOutputs]]


def lazy_references(classifier: Classifier, graphs: Dataset, noise: Noise) -> GetReferences:
    return cache(lambda: list(_reference_outputs(classifier, graphs, noise)))


def _reference_outputs(
    classifier: Classifier, graphs: Dataset, noise: Noise
) -> Iterator[ReferenceOutputs]:
    """On graphs of all sizes: samples of the noise, and sparser and denser variants of them."""
    for index in graphs_to_try(graphs):
        samples = probe_of(graphs, noise, index)
        probe = Probe(samples, noise, index, _WIDTH)
        with naming_graph(graphs, index), np.errstate(all="ignore"):
            try:
                answers = answers_of(classifier, asked := probe.take(range(len(probe))))
            except Exception:  # It need not answer on variants that this noise may never draw.
                answers = answers_of(classifier, asked := probe.take(range(probe.real)))
        yield ReferenceOutputs(index, asked, answers)


def answers_of(classifier: Classifier, samples: Samples) -> Answers:
    return [
        row if output.ndim == 2 else plain(row)
        for output in classifier.outputs(samples)
        for row in output.tolist()
    ]


def same_answers(first: Answers, second: Answers) -> bool:
    """Labels must be equal, and scores within rounding."""
    if len(first) != len(second):
        return False
    if not all(isinstance(answers[0], list) for answers in (first, second)):
        return all(a == b or (a != a and b != b) for a, b in zip(first, second, strict=True))
    return same_scores(first, second)


def same_scores(first: Array | Sequence[Label], second: Array | Sequence[Label]) -> bool:
    a, b = np.array(first, float), np.array(second, float)
    if a.shape != b.shape or differ(a, b).any():
        return False
    return not differ(a, b, _NEAR_TIE)[a.argmax(axis=1) != b.argmax(axis=1)].any()
