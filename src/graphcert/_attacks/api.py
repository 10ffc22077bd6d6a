"""`attack`."""

from collections.abc import Iterable
from typing import Any

from graphcert._attacks.campaign import carry_out
from graphcert._attacks.findings import Findings
from graphcert._attacks.log import refresh_report
from graphcert._attacks.plan import make_plan
from graphcert._attacks.targets.smoothed import warn_unless_enough_to_confirm
from graphcert._engine.engine import Engine
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._noise.noise import Noise
from graphcert._progress import step
from graphcert._results.run import Run
from graphcert._threats.budget import Budget
from graphcert._types import Label


def attack(
    model: Any,
    graphs: Any,
    budget: Budget,
    *,
    nodes: Any = None,
    run: Run | None = None,
    noise: Noise | None = None,
    classes: Iterable[Label] | None = None,
    queries: int | None = None,
    method: str = "auto",
    samples: int = 10_000,
    alpha: float = 0.01,
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
    device: str | None = None,
    progress: bool | None = None,
) -> Findings:
    """Search each graph for flips within the budget that change the model's answer.

    `model` is a `Verified`, a `Partitioned`, a `Smoothed` or a `Defence`; or any deterministic
    model that they take, for which `classes` names the score columns and `noise` the regions that
    the budget speaks of.

    With `nodes`, as for `certify_nodes`, each of them is attacked by itself in the one graph. By
    default they are those of a `run` of nodes.

    At most `queries` changed graphs are tried for each: by default 100,000, or 10,000 if
    partitioned and 1,000 if smoothed. Where that covers the budget, all are tried, and a finding
    without noise is exact. Otherwise greedy, beam and random search share them; `method="random"`
    takes the last alone. Where nodes are added, changed or dropped, each graph is built by itself,
    and the defaults are 2,000 and 300. A new node copies the data of one of the graph's own.

    A find against a smoothed classifier is confirmed with `samples` fresh votes, and is false with
    probability at most `alpha` for each graph.

    `run` holds the certificates of these graphs, or of these and more after them. It gives the
    regions and the seed, and finds are checked against it. If it is stored, the findings are
    stored beside it, the same call resumes them, and its report shows them. A bare model is the
    certified classifier of a verification run, and the undefended one beside any other.

    The findings do not depend on `workers` or `executor`, which are as for `Smoothed.certify`.
    """
    plan = make_plan(
        model,
        graphs,
        budget,
        nodes=nodes,
        run=run,
        noise=noise,
        classes=classes,
        queries=queries,
        method=method,
        samples=samples,
        alpha=alpha,
        seed=seed,
    )
    if isinstance(plan.victim, Smoothed):
        warn_unless_enough_to_confirm(plan.victim, plan.samples, plan.alpha)
    findings = carry_out(plan, Engine(workers, executor, device, progress))
    with step("Making the report", progress):
        refresh_report(run)
    return findings
