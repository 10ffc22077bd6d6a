"""Verification as a certifier: a search for each graph."""

from threading import Event

from graphcert._engine.jobs import Job, Request
from graphcert._engine.streams import Streams
from graphcert._errors import warn
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._methods.certifier import Certifier
from graphcert._methods.nodes import NodeWork
from graphcert._methods.verification import edge_values as attackers_features
from graphcert._methods.verification.node_searches import NodeSearches
from graphcert._methods.verification.search import Found, Question, search
from graphcert._results.proof import Proof
from graphcert._results.proofs.verification import Verification
from graphcert._results.proofs.verification.proof import LOOSE_BOUND, Verdicts
from graphcert._results.run import Run
from graphcert._threats.pairs.places import Places
from graphcert._threats.threat import Room
from graphcert.models._classifier import Classifier
from graphcert.models._model import Model, may_read_edge_features
from graphcert.models._robust.for_budget import ForBudget
from graphcert.models._saving import is_built_in

_FEW_VARIANTS = 5_000
_NEVER = Event()


class Verifying(Certifier):
    method: Verification

    def __init__(self, method: Verification) -> None:
        self.method, self._allowances = method, method.threat.allowances(method.budget)
        self._flips = sum(method.budget.values())

    def prove(self, model: Model, graph: Graph, streams: Streams) -> Job[Proof]:
        places = Places(self.method.regions._pairs, graph)
        question = self.question(model, places)
        if self._is_quick(model, places):
            found = search(Classifier(model), question, _NEVER)
        else:
            found = yield _Search(question)
        return self.proof(places, found)

    def node_work(self, graph: Graph) -> NodeWork[Proof]:
        return NodeSearches(self, graph)

    def question(self, model: Model, places: Places) -> Question:
        method, reads = self.method, may_read_edge_features(model)
        values = attackers_features.values_on(places.graph, method.edge_values) if reads else None
        return Question(places, self._allowances, method.limit, method.batched, values)

    def proof(self, places: Places, found: Found) -> Verdicts:
        method, settled = self.method, dict(vars(found))
        room = Room(method.threat, places.sizes, settled.pop("read_edge_features"))
        read_graph_attrs = settled.pop("read_graph_attrs")
        proof = Verdicts(room, budget=method.budget, **settled)
        proof.read_graph_attrs, proof.stores_graph = read_graph_attrs, method.task.noun == "graph"
        return proof

    def _is_quick(self, model: Model, places: Places) -> bool:
        """Whether the search costs less than handing it to a worker."""
        few = self._flips <= 1 and places.graph.num_pairs <= _FEW_VARIANTS
        return (
            few and isinstance(model, ForBudget) and is_built_in(model) and model.is_incremental()
        )

    def review(self, run: Run, graphs: Dataset) -> None:
        for caution in self.method.cautions(run, None):
            if LOOSE_BOUND not in caution:  # That is a bound's nature, and nothing to put right.
                warn(caution)
        super().review(run, graphs)


class _Search(Request[Found]):
    def __init__(self, question: Question) -> None:
        self._question = question

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> Found:
        return search(classifier, self._question, stop)
