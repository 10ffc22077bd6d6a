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
from graphcert._wording import counted, option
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
    """Search each graph for changes within a budget that alter a classifier's answer.

    A certificate is a lower bound on robustness, and an attack gives the upper bound. It needs only
    the model's labels or scores. As in `certify`, all that the budget does not name stays fixed,
    and the model computes anew whatever it derives from the edges.

    ```python
    import numpy as np

    from graphcert import Graph, attack


    def has_three_edges(samples):
        return (np.diff(samples.offsets) >= 3).astype(int)


    path = Graph(4, [(0, 1), (1, 2), (2, 3)], y=1)
    findings = attack(has_three_edges, path, 1)
    assert findings[0].status == "broken" and len(findings[0].deleted) == 1
    assert (findings.accuracy, findings.attacked_accuracy) == (1, 0)
    ```

    Args:
        model: A `Verified`, a `Partitioned`, a `Smoothed` or a `Defence`; or a bare model, which
            must be deterministic. To attack the likeliest answer of a random one, give
            `Smoothed(model, Noise.uniform(flip=0), deterministic=False)`.
        graphs: One graph or many; for nodes, one graph. With `run`, they are its graphs or the
            first few of them.
        budget: What the attacker may do to each graph. See
            [`Certificate.certifies`][graphcert.Certificate.certifies].
        nodes: The targets, as for `certify_nodes`. Each is attacked by itself, starting with the
            flips nearest to it. By default those of a `run` of nodes.
        run: The certificates to check the finds against. It also gives the regions, the task and
            the seed, and if it is stored it keeps the findings. For several targets, give the runs
            of `certify_tasks` or `load_tasks`, or one of them.
        noise: For a bare model, the regions that the budget names. Their probabilities are ignored.
            By default those of `run`, or else all pairs; for a budget of edits, `MoleculeEdits()`.
            A classifier brings its own.
        classes: For a bare model, the labels of its score columns.
        queries: The most changed graphs to try for each graph or node. The defaults are below.
        method: `"auto"` tries all changes where `queries` allows it, and otherwise follows the
            scores. `"random"` tries random changes alone.
        samples: Against a smoothed classifier, the fresh votes that confirm a find.
        alpha: Against a smoothed classifier, the largest chance that a graph is falsely called
            broken.
        seed: Decides the search. By default that of `run`, or else a new one.
        workers: How many graphs are attacked at once, as for `Smoothed.certify`. No finding depends
            on it, nor on `executor`.
        executor: A Dask `Client` or a `concurrent.futures` executor. A search that has begun in one
            of its processes runs to its end, even after Ctrl-C.
        device: Where a PyTorch model runs. By default the CPU.
        progress: Whether to show progress. By default only on a terminal.
        task: As for `evaluate`. A function of values needs `"value"`, unless its `run` says so.
        target: Of several targets, the one to attack. By default each is attacked by itself, with
            the whole budget and `queries` of its own.
        threshold: As for `certify_tasks`. A run of two classes brings its own.

    Returns:
        `Findings`, with a `Finding` for each graph or node.

    Raises:
        GraphCertError: If the budget or an option is not valid; if a classifier gets `noise` or
            `classes`; if `run` is about other graphs, other regions or another classifier; or if
            the model fails or is refused, as by `certify`.

    Warns:
        GraphCertWarning: With the words `CERTIFICATES BROKEN`, if a find lies inside a certificate.
            Also if all variants were tried in vain, but a graph cannot be called robust.

    ## The search

    By default `queries` is:

    - 100,000 for a bare or verified model. It is 2,000 where nodes are added or changed at will,
      and for edits of molecules.
    - 10,000 for a partition. It is 300 where the budget reaches nodes or features.
    - 1,000 for a smoothed classifier. It is 300 where the budget reaches nodes, or the noise drops
      them.

    If the budget holds at most `queries` graphs, all are tried, the fewest flips first. Without
    noise a counterexample is then a smallest one. For a bare or verified model that is the search
    of `Verified.certify`, so `"robust"` assumes what that does of batches. A model whose scores are
    seen to move more is asked about each variant alone. A variant that gives NaN is no
    counterexample, but rules out `"robust"`.

    Otherwise half of the queries rank single flips by the model's margin. The best flips are
    stacked greedily, a beam grows sets flip by flip, and flips of the best sets are swapped. Random
    search gets the rest. A model that returns only labels leaves all this to chance. On a graph
    with more pairs than `queries` and than 4,096, the flips come from a random sample of each
    region's edges and non-edges. Every candidate respects the budget's limits for each node.

    **Nodes and features.** Flips of features are searched as flips of edges are, and so are
    removals and swaps against a bare or verified model. Any other attack on nodes builds each
    changed graph by itself. An added or changed node copies the data of one of the graph's own, so
    that search never calls a graph robust.

    **Molecules.** Where `queries` does not pay for all variants, single edits come first, and then
    the most harmful variants are edited again.

    **Edge features.** Edges keep their features. If the model reads them, the attacker also chooses
    those of an added edge:

    - Enumeration of a bare or verified model tries each of the `edge_values` of a verification
      `run`. It may also delete an edge and add it again with other features, which is two flips.
      Only this search can call a graph robust against additions.
    - Without such a list, enumeration tries up to four of the graph's own values.
    - Any other search gives an added edge the features of the graph's first edge.

    If your model does not read them, drop them with `graph.replace(edge_features=None)`.

    **Against a partition,** the model is asked only about the parts that a candidate changes. A
    find is confirmed as `predict` would answer it, with the clean graph as its anchor. Flips in an
    erased region are not tried, here or under smoothing.

    **Against smoothing,** each query costs 128 votes. All candidates share the same noisy copies,
    which differ only at the flipped pairs, so chance hardly disturbs their ranking. A promising
    candidate gets up to 1,024 fresh votes, which name its rival class. Then `samples` more feed a
    one-sided binomial test that the rival beats the prediction. A graph gets at most three such
    tests, each at `alpha / 3`. Without `run`, the prediction itself comes from `samples` votes, and
    may also be wrong with probability `alpha`.

    **Values** are pushed down and up, and no find ends the search. Enumeration finds both ends in
    one pass. For a bare or verified model a second pass, which `queries` does not count, finds the
    fewest flips that give the worse end. The heuristics spend half of the queries on each
    direction. Under noise a candidate is ranked by the median of 128 shared samples. The lowest and
    the highest then get `samples` fresh ones, and count only if their medians are bounded away from
    the clean graph's. Those bounds together err with probability at most `alpha`. Of several
    targets, one with two classes is attacked for the other class.

    ## Checking certificates

    With `run`, each counterexample is checked against its graph's certificate. One whose changes
    are certified is a violation, and `Findings.allowed_violations` says how many can be chance. A
    bare model is the certified classifier of a verification run. Beside any other run it is the
    undefended model, of which the certificates say nothing.

    Enumeration shares its code with verification. To check such a run independently, use a budget
    that gets the heuristics, or `method="random"`.

    ## Stored findings

    If the run is stored, findings go to `attacks.jsonl` in its folder as they come, and the same
    call resumes them. A later call with more of the run's graphs goes on from there.

    The run's report then shows a bracket for each budget: certified accuracy below, accuracy under
    attack above, and the undefended model that was attacked last. There, a counterexample counts at
    every budget that pays for it, whichever attack found it. The report of values or of several
    targets shows violations alone.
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
        f"On {counted(len(unproven), findings._task.noun)} no set of flips changed the answer, but "
        f"{'it is' if len(unproven) == 1 else 'they are'} not called robust: {cause}"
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
