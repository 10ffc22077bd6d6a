"""Verification as a certifier: a search for each graph."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from threading import Event
from typing import cast

import numpy as np

from graphcert._bounds.splits import Allowance
from graphcert._engine.engine import ModelSetup
from graphcert._engine.jobs import Job, Request
from graphcert._engine.streams import Streams
from graphcert._errors import warn
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.schema.schema import unlisted_row
from graphcert._methods.answers import Prediction, answer_of, blaming_model, watched_sample
from graphcert._methods.attacked_floor import MOST_STEPS
from graphcert._methods.certifier import Certifier, NodeTargets, NodeWork, Thresholds
from graphcert._methods.verification.edge_values import values_on
from graphcert._methods.verification.floor_flips import radii_at_nodes, radius_on_graph
from graphcert._methods.verification.node_searches import NodeSearches
from graphcert._methods.verification.output_range import OutputRange
from graphcert._methods.verification.search import SearchOutcome, SearchProblem, search
from graphcert._methods.verification.single_steps import SingleSteps
from graphcert._noise.samples import unperturbed
from graphcert._results.intervals import IntervalProof
from graphcert._results.proof import Proof
from graphcert._results.proofs.verification import Verification
from graphcert._results.proofs.verification.proof import OBSTACLES, Verdicts
from graphcert._results.proofs.verification.values import Extremes, VerifiedValues
from graphcert._results.run import Run
from graphcert._threats import support
from graphcert._threats.budget import NodeLimits
from graphcert._threats.features import Cells
from graphcert._threats.named_values import NamedValues
from graphcert._threats.pairs.layout import PairIndex
from graphcert._threats.threat import Capacity, Scale
from graphcert._types import Array, Label
from graphcert.models._classifier import Classifier
from graphcert.models._floor.edge_blind import EdgeBlind
from graphcert.models._model import Model, may_read_edge_features
from graphcert.models._nodes.classifier import NodeClassifier
from graphcert.models._nodes.floor import EdgeBlindHead
from graphcert.models._robust.for_budget import ForBudget
from graphcert.models._saving import is_built_in

_FEW_VARIANTS = 5_000
_NEVER = Event()
_LISTED = (support.EDGE_FLIP, support.FEATURE_FLIP, support.REMOVED_NODE, support.SWAPPED_LABEL)
# The most variants of the floor, which is asked once for all swaps that are alike.
_FLOOR_SWAPS, _FLOOR_REMOVALS = 100_000, 500


class Verifying(Certifier):
    method: Verification
    # Whether the model is known to read no node features.
    ignores_features = False
    has_floor_on_features = True

    def __init__(self, method: Verification) -> None:
        for change in method.threat.changes_within(method.budget):
            if change not in _LISTED:  # A search would try none, and take them all for proven.
                raise NotImplementedError(f"Verification lists no variants of {change}.")
        threat, named = method.regions._threat, NamedValues(method.regions._threat)
        # Each may pass over a whole graph, which all its nodes share.
        self._sizes = lru_cache(1)(lambda places: threat.sizes_after(places.sizes, places.graph))
        self._read_by_rules = lru_cache(1)(lambda places: named.fields_read(places.graph))
        self.method, edits = method, method.threat.edits(method.budget)
        self._on_nodes = threat if threat.changes_nodes(method.budget) else None
        self.may_be_anchored = "delete" not in edits

    def setup(self, setup: ModelSetup, graphs: Dataset) -> ModelSetup:
        """`predict` refuses the features that were not tried, unless these graphs have such."""
        method, schema = self.method, setup.schema
        adds = not method.threat.reached(method.budget).isdisjoint(method.threat.reach("add"))
        rows = method.edge_values if adds else None
        if rows and not any(unlisted_row(graph, rows) for graph in graphs._whole):
            known = rows if schema.edge_values is None else schema.edge_values
            schema = replace(schema, edge_values=tuple(row for row in rows if row in known))
        return setup._replace(schema=schema, batched=bool(method.batched))

    def prove(self, model: Model, graph: Graph, streams: Streams) -> Job[Proof]:
        places = PairIndex(self.method.regions._pairs, graph)
        question = self.question(model, places)
        if self._is_quick(model, question):
            found = search(Classifier(model), question, _NEVER)
        else:
            found = yield _Search(question)
        return self.proof(question, found)

    def prove_together(self, model: Model, graphs: Iterable[Graph]) -> Sequence[Proof | None]:
        steps = SingleSteps.of(self.method, model)
        return () if steps is None else steps.proofs(graphs)

    def prove_values(
        self, model: Model, graph: Graph, anchor: Graph, streams: Streams, thresholds: Thresholds
    ) -> Job[list[IntervalProof]]:
        question = self.question(model, PairIndex(self.method.regions._pairs, graph))
        found, values, ranges = yield OutputRange(question)
        verdicts = self.proof(question, found)
        return [
            Extremes(verdicts, value, {at: ends[k] for at, ends in ranges.items()}, threshold)
            for k, (value, threshold) in enumerate(zip(values, thresholds, strict=True))
        ]

    @cached_property
    def value_method(self) -> VerifiedValues:
        own = self.method
        return VerifiedValues(
            own.regions, own.budget, own.limit, own.batched, own.edge_values, own.seconds
        )

    def predict(
        self, model: Model, graph: Graph, anchor: Graph, streams: Streams
    ) -> Job[Prediction]:
        return cast(Prediction, (yield _Label(graph)))

    def predict_nodes(self, graph: Graph, anchor: Graph) -> NodeWork[Prediction]:
        return NodeAnswers(graph)

    def prove_nodes(self, graph: Graph) -> NodeWork[Proof]:
        return NodeSearches(PairIndex(self.method.regions._pairs, graph), self.question, self.proof)

    def floor_radii(
        self, floor: Classifier, graph: Graph, keys: Sequence[str]
    ) -> tuple[Label, list[float]]:
        """Whatever a short search does not break counts as proven."""
        question = self._whole_question(floor.model, PairIndex(self.method.regions._pairs, graph))
        threat, radii = self.method.threat, []
        for key in keys:
            axes = threat.reach(key)
            if not threat.edits({key: 1}):
                assert isinstance(floor.model, EdgeBlind)
                radii.append(radius_on_graph(floor.model, graph.nodes, *self._flips(graph, key)))
                continue
            most = sum(flips for flips, own in question.allowances if axes[0] in own)
            limit = _FLOOR_SWAPS if key.endswith(".label") else _FLOOR_REMOVALS
            asked = question._replace(allowances=[Allowance(most, axes)], limit=limit, seconds=None)
            found = search(floor, asked, _NEVER)
            radii.append(len(found.breaks[0].edits) - 1 if found.breaks else math.inf)
        return answer_of(floor, unperturbed(graph)).label, radii

    def floor_radii_at(
        self, floor: EdgeBlindHead, graph: Graph, nodes: Array, keys: Sequence[str]
    ) -> tuple[Array, Array]:
        radii = [radii_at_nodes(floor, graph.nodes, nodes, *self._flips(graph, k)) for k in keys]
        return floor.scores_of(graph.nodes, nodes).argmax(axis=1), np.transpose(radii)

    def _flips(self, graph: Graph, key: str) -> tuple[Cells, list[int], int]:
        """Of a key of features: its axes among theirs, and how many flips to try on the floor."""
        threat = self.method.regions._threat
        axes, paying = threat.reach(key), threat.allowances(self.method.budget, Scale.of(graph))
        most = sum(flips for flips, own in paying if not set(own).isdisjoint(axes))
        own = [axis - threat.feature_flips.first for axis in axes]
        return Cells(threat.features, graph.nodes), own, int(min(most, MOST_STEPS))

    def question(self, model: Model, places: PairIndex) -> SearchProblem:
        question = self._whole_question(model, places)
        return question.without_features() if self.ignores_features else question

    def _whole_question(self, model: Model, places: PairIndex) -> SearchProblem:
        method, reads = self.method, may_read_edge_features(model)
        values = values_on(places.graph, method.edge_values) if reads else None
        threat = self._on_nodes
        nodes = None if threat is None else (threat, self._sizes(places)[len(places.sizes) :])
        return SearchProblem(
            places,
            method.threat.allowances(method.budget, places.sizes),
            method.limit,
            method.batched,
            values,
            nodes,
            NodeLimits.of(method.budget),
            method.seconds,
        )

    def proof(self, question: SearchProblem, found: SearchOutcome) -> Verdicts:
        method, settled, places = self.method, dict(vars(found)), question.places
        threat = method.regions._threat
        # Without the graph, nothing can check this later.
        if not all(each.respects(question.per_node, places.graph) for each in found.breaks):
            raise AssertionError(f"The search found {found.breaks}, past its limits for each node.")
        settled["ignores_features"] = self.ignores_features
        capacity = Capacity(threat, self._sizes(places), settled.pop("read_edge_features"))
        settled["breaks"] = [b._replace(spent=threat.on_all_axes(b.spent)) for b in found.breaks]
        read_graph_attrs, read = settled.pop("read_graph_attrs"), settled.pop("read")
        proof = Verdicts(capacity, budget=method.budget, **settled)
        proof.read_graph_attrs = read_graph_attrs
        if found.breaks:
            proof.read = {*read, *self._read_by_rules(places)}
        proof.on_trust = bool(method.batched)
        return proof

    def _is_quick(self, model: Model, question: SearchProblem) -> bool:
        """Whether the search costs less than handing it to a worker."""
        flips = sum(allowance.flips for allowance in question.allowances)
        few = flips <= 1 and question.places.graph.num_pairs <= _FEW_VARIANTS
        few &= not question.flips_features
        return (
            few and isinstance(model, ForBudget) and is_built_in(model) and model.is_incremental()
        )

    def review(self, run: Run, graphs: Dataset) -> None:
        for caution in run._description.cautions():
            if OBSTACLES["bound"] not in caution:  # A bound's nature, and nothing to put right.
                warn(caution)
        super().review(run, graphs)


class _Search(Request[SearchOutcome]):
    def __init__(self, question: SearchProblem) -> None:
        self._question = question

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> SearchOutcome:
        return search(classifier, self._question, stop)


class _Label(Request[Prediction]):
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> Prediction:
        sample = watched_sample(self._graph)
        return Prediction.of(
            answer_of(classifier.by_itself(), sample).label, sample, classifier.model
        )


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
