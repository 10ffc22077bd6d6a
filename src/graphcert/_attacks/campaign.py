"""Carries a plan out: a search for each graph that has no stored finding."""

from dataclasses import replace
from threading import Event

import cloudpickle
import numpy as np

from graphcert._attacks.findings import Findings, finding_of
from graphcert._attacks.log import open_log
from graphcert._attacks.plan import Plan
from graphcert._attacks.pool import Pool
from graphcert._attacks.search import could_choose_features, search
from graphcert._attacks.targets import SEARCH, BaseTarget, SmoothedTarget, Target, Voting
from graphcert._attacks.verdicts import alarm, judge
from graphcert._engine.engine import Engine
from graphcert._engine.jobs import Job, Request
from graphcert._engine.streams import Streams
from graphcert._errors import warn
from graphcert._graphs.derived.detect import seen_by_model
from graphcert._noise.noise import shows_edge_features
from graphcert._results.attacks import Outcome, Verdict
from graphcert._results.proofs.smoothing import Smoothing
from graphcert._threats.pairs.layout import Layout
from graphcert.models._checks.preflight import blaming_graph
from graphcert.models._classifier import Classifier
from graphcert.models._model import Model, may_read_edge_features
from graphcert.models._saving import is_built_in


def carry_out(plan: Plan, engine: Engine) -> Findings:
    def job(model: Model, index: int) -> Job[tuple[Outcome, Verdict]]:
        with blaming_graph(plan.graphs, index):
            request = _Attack(plan, index)
        outcome = yield request
        return outcome, _verdict(plan, index, outcome)

    if engine.executor is None and _needs_one_thread(plan):
        engine = replace(engine, workers=1)
    with open_log(plan) as log:
        done = engine.run("Attacking", plan.victim._subject, plan.graphs, job, log)
    found = (finding_of(graph, *each) for graph, each in zip(plan.graphs, done, strict=True))
    findings = Findings(found, plan.budget, plan.seed, _is_anchored(plan))
    if findings.violations:
        warn(alarm(findings))
    unproven = [f for f in findings if (f.status, f.method) == ("not found", "enumeration")]
    if not plan.smoothed and any(f.graph.edge_features is not None for f in unproven):
        warn(
            f"On {len(unproven):,} graphs every set of flips kept the answer, but they are not "
            "called robust: an attacker could also choose an added edge's features. If the model "
            "does not read edge features, drop them with graph.replace(edge_features=None)."
        )
    return findings


def _needs_one_thread(plan: Plan) -> bool:
    """A lone search keeps all of BLAS's threads; and not everything can go to other processes."""
    victim = plan.victim
    if len(plan.graphs) == 1:
        return True
    if not victim.model.holds_the_gil:
        return False
    try:
        cloudpickle.dumps((victim.model, plan.noise))
    except Exception:
        return True
    return not victim.deterministic


def _is_anchored(plan: Plan) -> bool:
    if plan.noise.anchored or any(graph.anchored for graph in plan.graphs):
        return True
    if plan.run is not None and plan.smoothed:
        return plan.run.anchored
    model = plan.victim.model
    return any(
        seen_by_model(
            graph,
            may_read_edge_features(model) and shows_edge_features(plan.victim.noise, graph),
            bool(graph.nodes._graph_attrs) and not is_built_in(model),
        )
        for graph in plan.graphs
    )


class _Attack(Request[Outcome]):
    """One graph's whole search. Only what it needs of the plan travels to the worker."""

    def __init__(self, plan: Plan, index: int) -> None:
        graph, threat, streams = plan.graphs[index], plan.noise._threat, Streams(plan.seed, index)
        self.variants, self._guided = plan.queries, plan.method == "auto"
        self._graph, self._layout = graph, Layout(plan.noise.regions, graph)
        self._allowances, self._smoothed = threat.allowances(plan.budget), plan.smoothed
        # Flips in an erased region never reach a smoothed classifier.
        self._erased = Smoothing(plan.noise).free_axes() if plan.smoothed else set()
        self._voting = Voting(plan.samples, plan.alpha, plan.victim._certain, streams.attacking)
        self._certified = [] if plan.run is None else [plan.run[index].prediction]

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> Outcome:
        graph, queries = self._graph, self.variants
        random = np.random.default_rng(self._voting.streams(SEARCH, 0, 0))
        pool = Pool(graph, self._layout, self._allowances, queries, random, self._erased)
        target: Target
        if self._smoothed:
            target = SmoothedTarget(classifier, pool, self._voting)
            target.prediction = self._certified[0] if self._certified else target.predict()
        else:
            target = BaseTarget(classifier, pool)
        reads = graph.edge_features is not None and may_read_edge_features(classifier.model)
        provable = not self._smoothed and not (reads and could_choose_features(pool))
        return search(
            target,
            pool,
            queries=queries,
            guided=self._guided,
            provable=provable,
            random=random,
            stop=stop,
        )


def _verdict(plan: Plan, index: int, outcome: Outcome) -> Verdict:
    if plan.run is None or not plan.smoothed:  # A certificate says nothing about a base model.
        return Verdict()
    return judge(plan.run[index], plan.budget, outcome, 0.0 if plan.victim._certain else plan.alpha)
