"""`attack`: a search for each graph that has no stored finding."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import cloudpickle

from graphcert._attacks.findings import Finding, Findings, alarm, finding_of, verdict_on
from graphcert._attacks.log import open_log, refresh_report
from graphcert._attacks.molecules import MoleculeAttack
from graphcert._attacks.plan import Attacked, AttackPlan, make_plans
from graphcert._attacks.search import GraphAttack
from graphcert._attacks.targets import AttackTarget
from graphcert._engine.engine import Engine
from graphcert._engine.jobs import Job
from graphcert._errors import GraphCertError, warn
from graphcert._graphs.derived.detect import seen_by_model
from graphcert._noise.noise import Noise, shows_edge_features
from graphcert._progress import repeated, step
from graphcert._results.attacks import Outcome, Verdict
from graphcert._results.run import Run
from graphcert._threats.budget import Budget
from graphcert._types import ExecutorLike, GraphsLike, Label, NodesLike
from graphcert._wording import option
from graphcert.models._failures import naming_graph
from graphcert.models._model import Model, may_read_edge_features
from graphcert.models._saving import is_built_in


def attack(
    model: Attacked,
    graphs: GraphsLike,
    budget: Budget,
    *,
    nodes: NodesLike | None = None,
    run: Run | Mapping[str, Run] | None = None,
    noise: Noise | None = None,
    classes: Iterable[Label] | None = None,
    queries: int | None = None,
    method: str = "auto",
    samples: int = 10_000,
    alpha: float = 0.01,
    seed: int | None = None,
    workers: int | None = None,
    executor: ExecutorLike | None = None,
    device: str | None = None,
    progress: bool | None = None,
    task: str | None = None,
    target: str | None = None,
    threshold: float | None = None,
) -> Findings:
    """Search each graph for flips within the budget that change the model's answer.

    `model` is a `Verified`, a `Partitioned`, a `Smoothed` or a `Defence`; or any deterministic
    model that they take, for which `classes` names the score columns and `noise` the regions that
    the budget speaks of.

    With `nodes`, as for `certify_nodes`, each of them is attacked by itself in the one graph. By
    default they are those of a `run` of nodes.

    A value is pushed down and up, and the finding is the end with the larger error. `task` is as
    for `evaluate`: say "value" of a function, unless the `run` does. Of several targets, `target`
    or else each is attacked by itself, with the whole budget; one with two classes is attacked for
    the other class, and `threshold` is as for `certify_tasks`.

    At most `queries` changed graphs are tried for each: by default 100,000, or 10,000 if
    partitioned and 1,000 if smoothed. Where that covers the budget, all are tried, and a finding
    without noise is exact. Otherwise greedy, beam and random search share them; `method="random"`
    takes the last alone. Where nodes are added, changed or dropped, each graph is built by itself,
    and the defaults are 2,000 and 300. A new node copies the data of one of the graph's own.
    Of a molecule's edits it tries 2,000: all single ones, and then edits of the most harmful.

    A find against a smoothed classifier is confirmed with `samples` fresh votes, and is false with
    probability at most `alpha` for each graph.

    `run` holds the certificates of these graphs, or of these and more after them. It gives the
    regions and the seed, and finds are checked against it. If it is stored, the findings are
    stored beside it, the same call resumes them, and its report shows them. A bare model is the
    certified classifier of a verification run, and the undefended one beside any other.
    For several targets, give the runs of `certify_tasks`, or one of them.

    The findings do not depend on `workers` or `executor`, which are as for `Smoothed.certify`.
    """
    plans = make_plans(
        model,
        graphs,
        budget,
        nodes=nodes,
        task=task,
        target=target,
        threshold=threshold,
        run=run,
        noise=noise,
        classes=classes,
        queries=queries,
        method=method,
        samples=samples,
        alpha=alpha,
        seed=seed,
    )
    plan = plans[0]
    plan.target.preview(plan.classifier, plan.samples, plan.alpha)
    findings = carry_out(plans, Engine(workers, executor, device, progress))
    with step("Making the report", progress):
        refresh_report(each.run for each in plans)
    return findings


def carry_out(plans: Sequence[AttackPlan], engine: Engine) -> Findings:
    """The plans differ in their targets alone."""
    plan, found = plans[0], []
    engine = replace(engine, remedy=f"lower {option('queries')}")
    with repeated("Attacking", len(plans), engine.progress) as advance:
        for each in plans:
            found += _found(each, engine)
            advance(1)
    threat, anchored = plan.regions._threat, any(map(_is_anchored, plans))
    findings = Findings(found, plan.budget, plan.seed, anchored, plan.whole, threat)
    for own in findings._by_target.values():
        if own.violations:
            warn(alarm(own))
    if not (plan.target.is_sampled or threat.changes_nodes(plan.budget)):
        _warn_of_unproven(findings)
    return findings


def _found(plan: AttackPlan, engine: Engine) -> list[Finding]:
    def job(model: Model, index: int) -> Job[tuple[Outcome, Verdict]]:
        if plan.regions._threat.of_molecules:
            found: Outcome = yield MoleculeAttack(plan, index)
            with naming_graph(plan.graphs, index):
                return found, _verdict(plan, index, None, found)
        with naming_graph(plan.graphs, index):
            request = GraphAttack(plan, index)
        outcome: Outcome = yield request
        if outcome.spent:
            outcome = outcome._replace(spent=plan.regions._threat.on_all_axes(outcome.spent))
        with naming_graph(plan.graphs, index):
            return outcome, _verdict(plan, index, request.target, outcome)

    if engine.executor is None and _needs_one_thread(plan):
        engine = replace(engine, workers=1)
    with open_log(plan) as log:
        title = "Attacking" if plan.task.target is None else f"Attacking {plan.task.target}"
        done = engine.run(title, plan.setup, plan.graphs, job, log)
    each = zip(plan.graphs, done, strict=True)
    return [finding_of(plan.task, graph, *found) for graph, found in each]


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
        f"On {len(unproven):,} {findings._task.noun}s no set of flips changed the answer, but they "
        f"are not called robust: {cause}"
    )


def _needs_one_thread(plan: AttackPlan) -> bool:
    """A lone search keeps all of BLAS's threads; and not everything can go to other processes."""
    model = plan.classifier.model
    if len(plan.graphs) == 1:
        return True
    if not model.holds_the_gil:
        return False
    try:
        cloudpickle.dumps((model, plan.regions))
    except Exception:
        return True
    return not plan.setup.deterministic


def _is_anchored(plan: AttackPlan) -> bool:
    if plan.regions._threat.of_molecules:
        return False
    if plan.regions.anchored or any(graph.anchored for graph in plan.graphs):
        return True
    if plan.run is not None and plan.certified:
        return plan.run.anchored
    model, noise = plan.setup.model, plan.setup.probing
    return any(
        seen_by_model(
            graph,
            may_read_edge_features(model) and shows_edge_features(noise, graph),
            bool(graph.nodes._graph_attrs) and not is_built_in(model),
        )
        for graph in plan.graphs
    )


def _verdict(
    plan: AttackPlan, index: int, target: AttackTarget | None, outcome: Outcome
) -> Verdict:
    if plan.run is None or not plan.certified:
        return Verdict()
    certificate = plan.run[index]
    if outcome.prediction != certificate.prediction:
        raise GraphCertError(
            f"The classifier answers {outcome.prediction!r}, but the run certified "
            f"{certificate.prediction!r}. Attack the model that it certified, with the same "
            "classes, or certify again."
        )
    if target and not target.is_within_certificate(certificate, outcome):
        return Verdict()
    return verdict_on(certificate, plan.budget, outcome, target.alpha if target else 0)
