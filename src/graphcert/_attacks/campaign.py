"""Carries a plan out: a search for each graph that has no stored finding, on a few threads."""

from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from itertools import islice
from threading import Event

import numpy as np

from graphcert._attacks.allowances import allowances_of
from graphcert._attacks.findings import Findings, Outcome, Verdict, finding_of
from graphcert._attacks.log import open_log
from graphcert._attacks.plan import Plan
from graphcert._attacks.pool import Pool
from graphcert._attacks.search import could_choose_features, search
from graphcert._attacks.targets import SEARCH, BaseTarget, SmoothedTarget, Target, Voting
from graphcert._attacks.verdicts import alarm, judge
from graphcert._errors import GraphCertError, on_graph, warn, whole_number
from graphcert._graphs.derived.detect import seen_by_model
from graphcert._progress import progress_bar
from graphcert._results.certificate import shows_edge_features
from graphcert._threats.pairs.layout import Layout
from graphcert.models._classifier import Classifier
from graphcert.models._model import may_read_edge_features
from graphcert.models._saving import is_built_in

# Voting keys its streams by three numbers, and training by four. These keys have five.
_ATTACK_STREAM = 0


def carry_out(
    plan: Plan, workers: int | None, device: str | None, progress: bool | None
) -> Findings:
    workers = None if workers is None else whole_number(workers, "workers", 1)
    with open_log(plan) as log:
        if todo := [index for index in range(len(plan.graphs)) if index not in log.done]:
            with (
                plan.victim._ready(plan.graphs, device) as classifier,
                progress_bar("Attacking", len(todo), progress) as advance,
                closing(_outcomes(plan, classifier, todo, workers)) as outcomes,
            ):
                for index, outcome in outcomes:
                    log.add(index, outcome, _verdict(plan, index, outcome))
                    advance(1)
    findings = Findings(
        (finding_of(graph, *log.done[index]) for index, graph in enumerate(plan.graphs)),
        plan.budget,
        plan.seed,
        _is_anchored(plan),
    )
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


def _attack_one(plan: Plan, classifier: Classifier, index: int, stop: Event) -> Outcome:
    def streams(phase: int, attempt: int, block: int) -> np.random.SeedSequence:
        key = (_ATTACK_STREAM, index, phase, attempt, block)
        return np.random.SeedSequence(plan.seed, spawn_key=key)

    graph, axes = plan.graphs[index], plan.noise._axes
    random = np.random.default_rng(streams(SEARCH, 0, 0))
    # Flips in an erased region never reach a smoothed classifier.
    erased = {axis for axis, coin in enumerate(axes.coins) if plan.smoothed and coin is None}
    layout, allowances = Layout(plan.noise.regions, graph), allowances_of(axes, plan.budget)
    pool = Pool(graph, layout, allowances, plan.queries, random, erased)
    target: Target
    if plan.smoothed:
        voting = Voting(plan.samples, plan.alpha, plan.victim._certain, streams)
        target = SmoothedTarget(classifier, pool, voting)
        target.prediction = target.predict() if plan.run is None else plan.run[index].prediction
    else:
        target = BaseTarget(classifier, pool)
    reads_features = graph.edge_features is not None and may_read_edge_features(classifier.model)
    return search(
        target,
        pool,
        queries=plan.queries,
        guided=plan.method == "auto",
        provable=not plan.smoothed and not (reads_features and could_choose_features(pool)),
        random=random,
        stop=stop,
    )


def _verdict(plan: Plan, index: int, outcome: Outcome) -> Verdict:
    if plan.run is None or not plan.smoothed:  # A certificate says nothing about a base model.
        return Verdict()
    return judge(plan.run[index], plan.budget, outcome, 0.0 if plan.victim._certain else plan.alpha)


def _outcomes(
    plan: Plan,
    classifier: Classifier,
    todo: Iterable[int],
    workers: int | None,
) -> Generator[tuple[int, Outcome], None, None]:
    """Each graph's outcome as it finishes. Its random streams do not depend on who runs it."""
    import joblib

    def work(index: int) -> tuple[int, Outcome]:
        graph = plan.graphs[index]
        place = on_graph(index, graph.name)
        try:
            return index, _attack_one(plan, classifier, index, stop)
        except GraphCertError as error:
            raise GraphCertError(f"{place}: {error}") from error.__cause__ or error

    size = 1 if classifier.model.holds_the_gil else workers or joblib.cpu_count()
    stop, waiting = Event(), iter(todo)
    running: set[Future[tuple[int, Outcome]]] = set()
    threads = ThreadPoolExecutor(size, thread_name_prefix="graphcert")
    try:
        while True:
            running |= {threads.submit(work, i) for i in islice(waiting, 2 * size - len(running))}
            if not running:
                return
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            for future in sorted(finished, key=lambda future: future.exception() is not None):
                yield future.result()
    finally:
        stop.set()
        threads.shutdown(cancel_futures=True)
