"""The searches of many nodes of one graph: on their receptive fields, or else on all of it."""

import threading
from collections.abc import Callable
from threading import Event
from typing import Any

import joblib
from cachetools import LRUCache

from graphcert._engine.jobs import Job, Request
from graphcert._methods.certifier import NodeTargets, NodeWork
from graphcert._methods.verification.local.by_neighbours import ByNeighbours
from graphcert._methods.verification.local.verifier import LocalVerifier, circuit_for
from graphcert._methods.verification.search import Deadline, SearchOutcome, SearchProblem, search
from graphcert._results.proof import Proof
from graphcert._results.proofs.verification.proof import Verdicts
from graphcert._threats.pairs.layout import PairIndex
from graphcert._types import Array
from graphcert.models._classifier import Classifier
from graphcert.models._model import Model
from graphcert.models._nodes.classifier import AtNode, NodeClassifier, SharedAnswers

# On the whole graph, so many nodes share the model's answers.
_GROUP = 64
# On their fields, they make at least so many jobs, if they are enough.
_JOBS = 32
# After this long a worker hands in the nodes that it has decided.
_SECONDS = 0.25


class _Shared:
    """What a process's workers make once. A copy starts empty."""

    def __init__(self, places: PairIndex) -> None:
        self.places, self.lock = places, threading.Lock()
        self.local: LocalVerifier | ByNeighbours | None = None
        # For each group that is under way, by its first node: the model's answers so far, and
        # whether it read the graph-level attributes for them.
        self.answers: LRUCache[int, tuple[SharedAnswers, bool]] = LRUCache(2 * joblib.cpu_count())

    def __reduce__(self) -> tuple[Any, ...]:
        return _Shared, (self.places,)


class NodeSearches(NodeWork[Proof]):
    def __init__(
        self,
        places: PairIndex,
        problem_for: Callable[[Model, PairIndex], SearchProblem],
        proof_of: Callable[[SearchProblem, SearchOutcome], Verdicts],
    ) -> None:
        self.worker_state, self._problem_for, self._proof_of = (
            _Shared(places),
            problem_for,
            proof_of,
        )

    def jobs(self, model: Model, targets: NodeTargets[Proof]) -> list[Job[None]]:
        problem = self._problem_for(model, self.worker_state.places)
        is_local = ByNeighbours.suits(model, problem) or circuit_for(model, problem) is not None

        def job(group: range) -> Job[None]:
            left = [place for place, index in enumerate(group) if index not in targets.done]
            while left:
                results = yield _Searches(problem, targets.nodes[group], left, is_local)
                for place, found in zip(left, results, strict=False):
                    proof = self._proof_of(problem, found)
                    proof.stores_graph = False
                    targets.settle(group[place], proof)
                left = left[len(results) :]

        size = min(_GROUP, -(-len(targets.nodes) // _JOBS)) if is_local else _GROUP
        return list(map(job, targets.groups(size)))


class _Searches(Request[list[SearchOutcome]]):
    """Of the nodes at the places `left` of a group. It answers for the first few."""

    def __init__(self, problem: SearchProblem, group: Array, left: list[int], is_local: bool):
        self._asked, self._group, self._left, self._is_local = problem[1:], group, left, is_local

    def share_of(self, answer: list[SearchOutcome]) -> float:
        return len(answer) / len(self._group)

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> list[SearchOutcome]:
        assert isinstance(classifier, NodeClassifier)
        shared: _Shared = classifier.worker_state
        problem = SearchProblem(shared.places, *self._asked)
        if not self._is_local:
            return self._on_whole_graph(classifier, problem, stop)
        kind = ByNeighbours if ByNeighbours.suits(classifier.model, problem) else LocalVerifier
        with shared.lock:
            shared.local = shared.local or kind(classifier, problem)
        return shared.local.decide(self._group[self._left], stop, Deadline(stop, _SECONDS))

    def _on_whole_graph(
        self, classifier: NodeClassifier, problem: SearchProblem, stop: Event
    ) -> list[SearchOutcome]:
        shared, group, found = classifier.worker_state, self._group, []
        # Variants with edge features are not told apart by their edges alone.
        remember = len(self._left) > 1 and problem.places.graph.edge_features is None
        with shared.lock:
            answers, read = shared.answers.pop(int(group[0]), (None, False))
        answers = answers or SharedAnswers(classifier, group, remember=remember)
        enough = Deadline(stop, _SECONDS)
        for place in self._left:
            model = AtNode(answers, place)
            found.append(
                search(Classifier(model, classifier.classes, classifier.known), problem, stop)
            )
            read = found[-1].read_graph_attrs = read or found[-1].read_graph_attrs
            if enough.is_set() and len(found) < len(self._left):
                with shared.lock:
                    shared.answers[int(group[0])] = answers, read
                break
        return found
