"""One graph's whole search, as it travels to a worker: with only what it needs of the plan."""

from abc import abstractmethod
from collections.abc import Collection
from threading import Event
from typing import cast

import numpy as np

from graphcert._attacks.exact import fits, search_exactly
from graphcert._attacks.node_search import (
    ModelVictim,
    PartitionedVictim,
    SmoothedVictim,
    Victim,
    search_nodes,
)
from graphcert._attacks.node_steps import Steps
from graphcert._attacks.plan import Plan
from graphcert._attacks.pool import Pool
from graphcert._attacks.search import search
from graphcert._attacks.targets.base import BaseTarget
from graphcert._attacks.targets.node_parts import NodePartsTarget
from graphcert._attacks.targets.partitioned import PartitionedTarget
from graphcert._attacks.targets.smoothed import SEARCH, FreshVotes, SmoothedTarget, Voting
from graphcert._attacks.targets.target import Target
from graphcert._engine.jobs import Request
from graphcert._engine.streams import Streams
from graphcert._graphs.node_set import NodeSet
from graphcert._methods.partition.partitioned import Partitioned
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._methods.verification.edge_values import values_on
from graphcert._methods.verification.node_edits import move_counts
from graphcert._methods.verification.search import Question
from graphcert._results.attacks import Outcome
from graphcert._results.proofs.smoothing import Smoothing
from graphcert._results.proofs.verification import Verification
from graphcert._threats.features.cells import Cells
from graphcert._threats.nodes.threat import NodeAttacks
from graphcert._threats.pairs.extent import directed_mixes
from graphcert._threats.pairs.layout import Layout
from graphcert._threats.pairs.places import Places
from graphcert.models._classifier import Classifier
from graphcert.models._nodes.at_node import at_node
from graphcert.models._nodes.classifier import NodeClassifier
from graphcert.models._saving import is_built_in


class _Search(Request[Outcome]):
    # Flips in an erased region never reach the classifier, and are not tried.
    _erased: Collection[int] = ()

    def __init__(self, plan: Plan, index: int) -> None:
        self.variants, self._guided = plan.queries, plan.method == "auto"
        self._regions, self._streams = plan.regions._pairs, Streams(plan.seed, index).attacking
        self._places = Places(self._regions, plan.graphs[index])
        self._features = plan.regions._features
        self._allowances = plan.regions._threat.allowances(plan.budget)
        # Set if candidates, or their samples, differ in their nodes.
        self._on_nodes = cast(NodeAttacks, plan.regions._threat) if plan.on_nodes else None
        self._node = int(plan.graphs.nodes[index]) if isinstance(plan.graphs, NodeSet) else None

    @abstractmethod
    def _target(self, classifier: Classifier, pool: Pool, stop: Event) -> Target: ...

    @abstractmethod
    def _victim(self, classifier: Classifier) -> Victim: ...

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> Outcome:
        return self._search(classifier, self.variants, stop)

    def _asked(self, classifier: Classifier) -> Classifier:
        """A model of nodes answers for the target alone."""
        if self._node is None:
            return classifier
        assert isinstance(classifier, NodeClassifier)
        return at_node(classifier, self._node)

    def _search(self, classifier: Classifier, queries: int, stop: Event) -> Outcome:
        graph, random = self._places.graph, np.random.default_rng(self._streams(SEARCH, 0, 0))
        layout = self._places._layout or Layout(self._regions, graph)
        cells = Cells(self._features, graph.nodes) if self._features else None
        pool = Pool(
            graph, layout, self._allowances, queries, random, self._erased, cells, self._node
        )
        if self._on_nodes:
            steps = Steps(self._on_nodes, pool, self._allowances, self._erased, self._node, random)
            return search_nodes(self._victim(classifier), steps, queries, self._guided, stop)
        target = self._target(classifier, pool, stop)
        return search(target, pool, queries=queries, guided=self._guided, random=random, stop=stop)


class AgainstModel(_Search):
    def __init__(self, plan: Plan, index: int, verification: Verification) -> None:
        super().__init__(plan, index)
        self._listable = plan.is_listable
        values = values_on(plan.graphs[index], verification.edge_values)
        on_pairs = [
            each._replace(axes=tuple(a for a in each.axes if a < len(self._places.sizes)))
            for each in self._allowances
        ]
        nodes, threat = None, self._on_nodes
        if threat and self._listable:
            nodes, on_pairs = (threat, threat.node_sizes(self._places.graph)), self._allowances
        self._question = Question(
            self._places, on_pairs, plan.queries, verification.batched, values, nodes
        )

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> Outcome:
        if not self._listable:
            return self._search(classifier, self.variants, stop)
        moves = move_counts(*self._question.nodes) if self._question.nodes else ()
        mixes = directed_mixes(self._question.allowances, self._places.sizes, moves)
        if not (self._guided and fits(mixes, self.variants)):
            if self._guided and is_built_in(classifier.model):
                bounded, _ = search_exactly(classifier, self._question._replace(limit=0), stop)
                if bounded.status == "robust":
                    return bounded
            return self._search(classifier, self.variants, stop)
        exact, finished = search_exactly(self._asked(classifier), self._question, stop)
        if finished:
            return exact
        rest = self._search(classifier, self.variants - exact.queries, stop)
        return rest._replace(queries=exact.queries + rest.queries)

    def _target(self, classifier: Classifier, pool: Pool, stop: Event) -> Target:
        return BaseTarget(self._asked(classifier), pool, stop)

    def _victim(self, classifier: Classifier) -> Victim:
        return ModelVictim(classifier, self._places.graph, self._node)


class AgainstPartitioned(_Search):
    def __init__(self, plan: Plan, index: int, victim: Partitioned) -> None:
        super().__init__(plan, index)
        self._method, self._erased = victim._method, victim._method.free_axes()

    def _target(self, classifier: Classifier, pool: Pool, stop: Event) -> Target:
        if self._node is not None and self._method.by == "nodes":
            assert isinstance(classifier, NodeClassifier)
            return NodePartsTarget(classifier, self._node, pool, self._method)
        return PartitionedTarget(self._asked(classifier), pool, self._method)

    def _victim(self, classifier: Classifier) -> Victim:
        return PartitionedVictim(classifier, self._places.graph, self._node, self._method)


class AgainstSmoothed(_Search):
    def __init__(self, plan: Plan, index: int, victim: Smoothed) -> None:
        super().__init__(plan, index)
        self._erased = Smoothing(victim.noise).free_axes()
        self._voting = Voting(
            plan.samples, plan.alpha, victim._certain, self._streams, victim.noise
        )
        self._certified = [] if plan.run is None else [plan.run[index].prediction]

    def _target(self, classifier: Classifier, pool: Pool, stop: Event) -> Target:
        target = SmoothedTarget(self._asked(classifier), pool, self._voting)
        target.prediction = (
            self._certified[0] if self._certified else target.fresh.predict(pool.graph)
        )
        return target

    def _victim(self, classifier: Classifier) -> Victim:
        fresh, graph = FreshVotes(classifier, self._voting, None), self._places.graph
        return SmoothedVictim(fresh, *(self._certified or [fresh.predict(graph, self._node)]))
