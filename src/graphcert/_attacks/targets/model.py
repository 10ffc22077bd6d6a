"""A deterministic model by itself, which is the classifier that verification certifies."""

import math
from threading import Event
from typing import TYPE_CHECKING

import numpy as np

from graphcert._attacks.objective import Objective
from graphcert._attacks.outputs import OneValue, TwoClasses, TwoClassSearch
from graphcert._attacks.pool import FlipPool, fits
from graphcert._attacks.targets import (
    LARGEST_SCORE,
    AttackTarget,
    Confirmed,
    Scorer,
    answering_at,
    outputs_of,
    smallest_first,
)
from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._methods.answers import answer_of
from graphcert._methods.verification.edge_values import values_on
from graphcert._methods.verification.evaluator import TWO_ANSWERS, MovesInBatchesError
from graphcert._methods.verification.output_range import OutputRange, RangeEvaluator
from graphcert._methods.verification.search import Search, SearchOutcome, SearchProblem
from graphcert._noise.samples import Samples, unperturbed
from graphcert._noise.tiles import side_by_side
from graphcert._results.attacks import Outcome, Status
from graphcert._results.certificate import Certificate
from graphcert._results.intervals import Threshold
from graphcert._results.proofs.verification import Verification
from graphcert._threats import support
from graphcert._threats.budget import NodeLimits
from graphcert._threats.nodes.refusals import refuse_repeated_labels
from graphcert._threats.pairs.extent import add_delete_mixes
from graphcert._threats.pairs.flips import are_edges
from graphcert._types import Array, Label
from graphcert.models._classifier import Classifier
from graphcert.models._saving import is_built_in

if TYPE_CHECKING:
    from graphcert._attacks.plan import AttackPlan


class ModelTarget(AttackTarget):
    queries_in_blocks, queries_alone = 100_000, 2_000

    def __init__(self, plan: "AttackPlan", index: int) -> None:
        super().__init__(plan, index)
        # The search assumes what the run's did of batches and edge features, or else the defaults.
        batched, self._edge_values = None, None
        if plan.run is not None and isinstance(method := plan.run._method, Verification):
            batched, self._edge_values = method.batched, method.edge_values
        self._question = self._exact_question(plan, batched) if _is_enumerable(plan) else None
        self._guided = plan.guided

    @classmethod
    def check(cls, plan: "AttackPlan") -> None:
        if "label" in plan.regions._threat.edits(plan.budget):
            refuse_repeated_labels(plan.regions._nodes, plan.graphs._whole)

    @classmethod
    def default_queries(cls, plan: "AttackPlan") -> int:
        if plan.regions._threat.of_molecules:
            return cls.queries_alone
        return cls.queries_in_blocks if _is_enumerable(plan) else super().default_queries(plan)

    def search_exactly(self, classifier: Classifier, stop: Event) -> tuple[Outcome | None, int]:
        """That of `Verified`, where the variants are few enough; or else its bound."""
        if (question := self._question) is None or not self._guided:
            return None, 0
        mixes = add_delete_mixes(question.allowances, self.places.sizes, question.moves)
        if fits(mixes, question.limit):
            outcome, finished = self._verify(answering_at(classifier, self.node), question, stop)
            return (outcome if finished else None), outcome.queries
        if is_built_in(classifier.model):
            bounded, _ = self._verify(classifier, question._replace(limit=0), stop)
            if bounded.status == "robust":
                return bounded, bounded.queries
        return None, 0

    def start(self, classifier: Classifier, pool: FlipPool, stop: Event) -> Scorer | None:
        self._alone = classifier.by_itself()
        if self.objective:
            value = self.estimate(self.graph)[0]
            self.prediction = None if math.isnan(value) else value
            in_blocks = self.prediction is not None and not self.edits_nodes
            return _ModelScorer(classifier, pool, stop) if in_blocks else None
        if self.edits_nodes:
            self.prediction = self._answer(self.graph, self.node)[0]
            return None
        scorer = _ModelScorer(answering_at(classifier, self.node), pool, stop)
        self.prediction = scorer.prediction
        return scorer

    def lead(self, graph: Graph, node: int | None) -> float:
        label, gap = self._answer(graph, node)
        return np.inf if label is None else gap if label == self.prediction else -gap

    def confirm(self, graph: Graph, node: int | None) -> Confirmed | None:
        """The clean graph is asked again too, since a shortcut may have given the prediction."""
        before, after = self._answer(self.graph, self.node)[0], self._answer(graph, node)[0]
        changed = after is not None and before == self.prediction != after
        return Confirmed(after, {}) if changed else None

    def estimate(self, graph: Graph) -> tuple[float, float]:
        try:
            scores = answer_of(self._alone, unperturbed(graph)).scores
        except GraphCertError:
            if graph.num_nodes:
                raise
            scores = None
        return (value := math.nan if scores is None else float(scores[0])), value

    def is_within_certificate(self, certificate: Certificate, outcome: Outcome) -> bool:
        """False where verification knew all that an added edge can be, and the search added
        another."""
        listed = self._edge_values
        if not (listed and certificate._capacity.edge_features and outcome.flips):
            return True
        changed = outcome._replace(edits=()).applied_to(self.graph)
        assert changed.edge_features is not None
        added = changed.edge_features[~are_edges(self.graph, changed.edges)]
        return bool((added[:, None] == np.array(listed, added.dtype)).all(axis=2).any(axis=1).all())

    def _exact_question(self, plan: "AttackPlan", batched: bool | None) -> SearchProblem:
        threat, values = plan.regions._threat, values_on(self.graph, self._edge_values)
        allowances, per_node = (
            threat.allowances(plan.budget, self.places.sizes),
            NodeLimits.of(plan.budget),
        )
        question = SearchProblem(
            self.places, allowances, plan.queries, batched, values, per_node=per_node
        )
        if threat.changes_nodes(plan.budget):
            return question._replace(nodes=(threat, threat.sizes_after((), self.graph)))
        return question

    def _verify(
        self, classifier: Classifier, question: SearchProblem, stop: Event
    ) -> tuple[Outcome, bool]:
        """Also says whether it reached the end: the choices of edge features can be too many."""

        def attempt(question: SearchProblem) -> tuple[Outcome, bool]:
            if self.objective and isinstance(classifier, OneValue):
                return _extreme(classifier, self.objective, question, stop)
            found = _search_of(classifier).made(classifier, question, stop).found
            return _outcome(found, self.graph), bool(found.breaks) or _is_finished(found)

        try:
            return attempt(question)
        except MovesInBatchesError:
            return attempt(question._replace(batched=False))

    def _answer(self, graph: Graph, node: int | None) -> tuple[Label, float]:
        """With the gap between its two best scores."""
        try:
            label, scores = answer_of(answering_at(self._alone, node), unperturbed(graph))
        except GraphCertError:
            if graph.num_nodes:
                raise
            return None, 0
        return label, 1 if scores is None else float(np.ptp(np.nan_to_num(np.sort(scores)[-2:])))


def _is_enumerable(plan: "AttackPlan") -> bool:
    """Whether the search of `Verified` knows all steps of the budget."""
    return support.allows(support.VERIFICATION, plan.task, plan.regions._threat, plan.budget)


def _search_of(classifier: Classifier) -> type[Search]:
    return TwoClassSearch if isinstance(classifier, TwoClasses) else Search


def _is_finished(found: SearchOutcome) -> bool:
    return found.obstacle not in ("limit", "bound", "size")


def _extreme(
    reader: OneValue, objective: Objective, question: SearchProblem, stop: Event
) -> tuple[Outcome, bool]:
    """Verification gives the two ends, but not what reaches them. So a threshold is put at the
    worse one, and the search for another class gives the fewest steps that cross it."""
    found, (own,), ranges = OutputRange(question).ask(reader, range(1), stop)
    values = [own, *(end for (ends,) in ranges.values() for end in ends)]
    reached = min(values), max(values)
    outcome = _outcome(found, question.places.graph)._replace(prediction=own, reached=reached)
    if not (moved := [end for end in reached if end != own]) or not _is_finished(found):
        return outcome, _is_finished(found)
    worst = max(moved, key=lambda end: objective.harm(own, end))
    level = math.nextafter(worst, -math.inf) if worst > own else worst
    crossing = TwoClassSearch.made(TwoClasses(reader, Threshold(level, (0, 1))), question, stop)
    if not crossing.found.breaks:
        if stop.is_set():
            return outcome, False
        raise GraphCertError(TWO_ANSWERS)
    broken = _outcome(crossing.found, question.places.graph)
    return broken._replace(prediction=own, answer=worst, queries=found.tried, reached=reached), True


def _outcome(found: SearchOutcome, graph: Graph) -> Outcome:
    if found.prediction is None:
        return Outcome("abstained", None)
    status: Status = "broken" if found.breaks else "not found" if found.obstacle else "robust"
    outcome = Outcome(status, found.prediction, "enumeration", found.tried)
    if not found.breaks:
        return outcome
    broken = found.breaks[0]
    # Features are kept only if the flips alone do not tell them.
    plain = broken._replace(features=())
    if broken.features and broken.applied_to(graph) == plain.applied_to(graph):
        broken = plain
    steps = {key: value for key, value in broken._asdict().items() if key in outcome._fields}
    return outcome._replace(**steps, cells=tuple((f.node, f.column) for f in broken.switched))


class _ModelScorer(Scorer):
    def __init__(self, classifier: Classifier, pool: FlipPool, stop: Event) -> None:
        is_value = isinstance(classifier, OneValue)
        kind = RangeEvaluator if is_value else _search_of(classifier).evaluator_kind
        evaluator = kind(classifier, pool.graph, stop, batched=None, watch=False)
        super().__init__(classifier, pool, evaluator.prediction)
        self._shortcuts = None if pool.on_features.any() else evaluator.shortcuts
        self.block = evaluator.block_size(pool.most)
        self._edges = self._graph.edges[:, 0] << self._shift | self._graph.edges[:, 1]
        self._ends = pool.layout.ends(pool.keys)

    def score(self, rows: Array) -> tuple[Array, Array]:
        output = self._output(rows)
        margins, answers = np.full(len(rows), LARGEST_SCORE), np.zeros(len(rows), np.int64)
        # NaN, which differs from itself, is no answer and so no counterexample.
        answered = (output == output).reshape(len(rows), -1).all(axis=1)
        if answered.any():
            margins[answered], answers[answered], _ = self._read([output[answered]])
        return margins, smallest_first(rows, margins, answers)

    def estimates(self, rows: Array) -> tuple[Array, Array]:
        return (values := self._output(rows)[:, 0].astype(float)), values

    def _output(self, rows: Array) -> Array:
        if self._shortcuts is not None:
            return self._classifier.picked(self._shortcuts.scores_after(*self._ends, rows))
        return np.concatenate(outputs_of(self._classifier, self._changed(rows)))

    def _changed(self, rows: Array) -> Samples:
        pool, cells = self._pool, self._pool.cells
        tiles = side_by_side(self._edges, pool.keys, self._shift, pool.only(rows, features=False))
        if cells is None or not pool.on_features.any():
            return self._samples(len(rows), tiles)
        ones, flips = cells.keys(cells.ones), pool.only(rows, features=True)
        return self._samples(
            len(rows), tiles, bits=side_by_side(ones, pool.keys, cells.shift, flips)
        )
