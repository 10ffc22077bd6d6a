"""Carries a plan out: a search for each graph that has no stored finding."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import cloudpickle

from graphcert._attacks.findings import Findings, finding_of
from graphcert._attacks.log import open_log
from graphcert._attacks.plan import Plan
from graphcert._attacks.request import AgainstModel, AgainstPartitioned, AgainstSmoothed
from graphcert._attacks.verdicts import alarm, has_listed_features, judge
from graphcert._engine.engine import Engine
from graphcert._engine.jobs import Job, Request
from graphcert._errors import GraphCertError, warn
from graphcert._graphs.derived.detect import seen_by_model
from graphcert._methods.partition.partitioned import Partitioned
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._noise.noise import shows_edge_features
from graphcert._results.attacks import Outcome, Verdict
from graphcert._results.proofs.verification import Verification
from graphcert.models._blame import blaming_graph
from graphcert.models._model import Model, may_read_edge_features
from graphcert.models._saving import is_built_in


def carry_out(plan: Plan, engine: Engine) -> Findings:
    request_for = _requests(plan)

    def job(model: Model, index: int) -> Job[tuple[Outcome, Verdict]]:
        with blaming_graph(plan.graphs, index):
            request = request_for(index)
        outcome: Outcome = yield request
        if outcome.spent:
            outcome = outcome._replace(spent=plan.regions._threat.on_all_axes(outcome.spent))
        with blaming_graph(plan.graphs, index):
            return outcome, _verdict(plan, index, outcome)

    if engine.executor is None and _needs_one_thread(plan):
        engine = replace(engine, workers=1)
    with open_log(plan) as log:
        done = engine.run("Attacking", plan.subject, plan.graphs, job, log)
    found = (finding_of(graph, *each) for graph, each in zip(plan.graphs, done, strict=True))
    findings = Findings(found, plan.budget, plan.seed, _is_anchored(plan), plan.graphs._noun)
    if findings.violations:
        warn(alarm(findings))
    if not (isinstance(plan.victim, Smoothed) or plan.regions._threat.changes_nodes(plan.budget)):
        _warn_of_unproven(findings)
    return findings


def _requests(plan: Plan) -> Callable[[int], Request[Outcome]]:
    if isinstance(plan.victim, Smoothed):
        return partial(AgainstSmoothed, plan, victim=plan.victim)
    if isinstance(plan.victim, Partitioned):
        return partial(AgainstPartitioned, plan, victim=plan.victim)
    # The search assumes what the run's did of batches and edge features, or else the defaults.
    if plan.run is not None and isinstance(plan.run._method, Verification):
        return partial(AgainstModel, plan, verification=plan.run._method)
    return partial(AgainstModel, plan, verification=Verification(plan.regions, {}, 0))


def _warn_of_unproven(findings: Findings) -> None:
    unproven = [f for f in findings if (f.status, f.method) == ("not found", "enumeration")]
    if not unproven:
        return
    cause = "the model returned NaN on some variants. Make it answer on any graph."
    if any(finding.graph.edge_features is not None for finding in unproven):
        cause = (
            "an attacker could also choose an added edge's features, or the model returned NaN. If "
            "it does not read edge features, drop them with graph.replace(edge_features=None)."
        )
    warn(
        f"On {len(unproven):,} {findings._noun}s no set of flips changed the answer, but they are "
        f"not called robust: {cause}"
    )


def _needs_one_thread(plan: Plan) -> bool:
    """A lone search keeps all of BLAS's threads; and not everything can go to other processes."""
    victim = plan.victim
    if len(plan.graphs) == 1:
        return True
    if not victim.model.holds_the_gil:
        return False
    try:
        cloudpickle.dumps((victim.model, plan.regions))
    except Exception:
        return True
    return not plan.subject.deterministic


def _is_anchored(plan: Plan) -> bool:
    if plan.regions.anchored or any(graph.anchored for graph in plan.graphs):
        return True
    if plan.run is not None and plan.certified:
        return plan.run.anchored
    model, noise = plan.subject.model, plan.subject.probing
    return any(
        seen_by_model(
            graph,
            may_read_edge_features(model) and shows_edge_features(noise, graph),
            bool(graph.nodes._graph_attrs) and not is_built_in(model),
        )
        for graph in plan.graphs
    )


def _verdict(plan: Plan, index: int, outcome: Outcome) -> Verdict:
    if plan.run is None or not plan.certified:
        return Verdict()
    certificate, victim = plan.run[index], plan.victim
    if outcome.prediction != certificate.prediction:
        raise GraphCertError(
            f"The classifier answers {outcome.prediction!r}, but the run certified "
            f"{certificate.prediction!r}. Attack the model that it certified, with the same "
            "classes, or certify again."
        )
    if not has_listed_features(certificate, plan.graphs[index], outcome):
        return Verdict()
    may_err = isinstance(victim, Smoothed) and not victim._certain
    return judge(certificate, plan.budget, outcome, plan.alpha if may_err else 0.0)
