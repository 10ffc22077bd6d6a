"""Verification of nodes. Each has a search of its own, and those of a group share the answers."""

from threading import Event
from typing import TYPE_CHECKING

from graphcert._engine.jobs import Job, Request
from graphcert._graphs.graph import Graph
from graphcert._methods.answers import Prediction, blaming_model, watched_sample
from graphcert._methods.certifier import NodeTargets, NodeWork
from graphcert._methods.verification.search import SearchOutcome, SearchProblem, search
from graphcert._results.proof import Proof
from graphcert._threats.pairs.layout import PairIndex
from graphcert._types import Array
from graphcert.models._classifier import Classifier
from graphcert.models._model import Model
from graphcert.models._nodes.classifier import AtNode, NodeClassifier, SharedAnswers

if TYPE_CHECKING:
    from graphcert._methods.verification.verifying import Verifying

_GROUP = 64


class NodeSearches(NodeWork[Proof]):
    def __init__(self, verifying: "Verifying", graph: Graph) -> None:
        self._verifying, self.worker_state = (
            verifying,
            PairIndex(verifying.method.regions._pairs, graph),
        )

    def jobs(self, model: Model, targets: NodeTargets[Proof]) -> list[Job[None]]:
        question = self._verifying.question(model, self.worker_state)

        def job(group: range) -> Job[None]:
            results = yield _Searches(question, targets.nodes[group])
            read = any(found.read_graph_attrs for found in results)
            for index, found in zip(group, results, strict=True):
                found.read_graph_attrs = read
                proof = self._verifying.proof(question, found)
                proof.stores_graph = False
                targets.settle(index, proof)

        return list(map(job, targets.groups(_GROUP)))


class _Searches(Request[list[SearchOutcome]]):
    def __init__(self, question: SearchProblem, nodes: Array) -> None:
        self._asked, self._nodes = question[1:], nodes

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> list[SearchOutcome]:
        assert isinstance(classifier, NodeClassifier)
        question = SearchProblem(classifier.worker_state, *self._asked)
        # Variants with edge features are not told apart by their edges alone.
        remember = len(self._nodes) > 1 and question.places.graph.edge_features is None
        answers = SharedAnswers(classifier, self._nodes, remember=remember)
        models = (AtNode(answers, i) for i in range(len(self._nodes)) if not stop.is_set())
        named = classifier.classes, classifier.known
        return [search(Classifier(model, *named), question, stop) for model in models]


class NodeAnswers(NodeWork[Prediction]):
    """The model's own labels."""

    def __init__(self, graph: Graph) -> None:
        self.worker_state = graph

    def jobs(self, model: Model, targets: NodeTargets[Prediction]) -> list[Job[None]]:
        def job() -> Job[None]:
            for index, reading in enumerate((yield _Labels(targets.nodes))):
                targets.settle(index, reading)

        return [job()]


class _Labels(Request[list[Prediction]]):
    def __init__(self, nodes: Array) -> None:
        self._nodes = nodes

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> list[Prediction]:
        assert isinstance(classifier, NodeClassifier)
        sample = watched_sample(classifier.worker_state)
        with blaming_model():
            labels = classifier.by_itself().answers(sample, self._nodes)
        return [Prediction.of(label, sample, classifier.model) for label in labels]
