"""An attack's settings, checked."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from graphcert._attacks import same_run
from graphcert._engine.engine import Subject
from graphcert._errors import GraphCertError, choices, probability, whole_number
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.node_set import NodeSet
from graphcert._methods.defence import AnyClassifier, Defence
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._methods.verification.verified import Verified
from graphcert._noise.noise import Noise, checked_noise, checked_seed
from graphcert._results.run import Run
from graphcert._threats.budget import Budget, normalised
from graphcert._threats.nodes.refusals import refuse_repeated_labels
from graphcert._types import Label

METHODS = ("auto", "random")
_QUERIES = {"verification": 100_000, "partition": 10_000, "smoothing": 1_000}
_QUERIES_ON_NODES = {"verification": 2_000, "partition": 300, "smoothing": 300}


@dataclass(frozen=True)
class Plan:
    # A bare model is wrapped as a `Verified`.
    victim: AnyClassifier
    graphs: Dataset
    run: Run | None
    # Whether there is a run, and its certificates are about the victim.
    certified: bool
    # Those that the budget speaks of.
    regions: Noise
    budget: Mapping[str, float]
    queries: int
    method: str
    samples: int
    alpha: float
    seed: int

    @property
    def proof(self) -> str:
        return same_run.proof_of(self.victim)

    @property
    def on_nodes(self) -> bool:
        """Whether candidates, or their samples, differ in their nodes."""
        drops = isinstance(self.victim, Smoothed) and self.regions._drops
        return drops or bool(self.regions._threat.edits(self.budget))

    @property
    def is_listable(self) -> bool:
        """Whether the exact search of `Verified` knows all steps of the budget."""
        threat, reached = self.regions._threat, self.regions._threat.reached(self.budget)
        edits = {"label", "delete"} if self.graphs._noun == "graph" else set()
        features = range(threat.pair_axes, threat.flip_axes or len(threat.coins))
        has_both = threat.features and threat.edits(self.budget)
        return threat.edits(self.budget) <= edits and reached.isdisjoint(features) and not has_both

    @property
    def subject(self) -> Subject:
        victim = self.victim
        if isinstance(victim, Smoothed):
            return victim._subject_for(self.graphs)
        return victim._subject_for(self.graphs)._replace(hides_ids=bool(self.regions._nodes))


def make_plan(
    model: Any,
    graphs: Any,
    budget: Budget,
    *,
    nodes: Any = None,
    run: Run | None,
    noise: Noise | None,
    classes: Iterable[Label] | None,
    queries: int | None,
    method: str,
    samples: int,
    alpha: float,
    seed: int | None,
) -> Plan:
    if method not in METHODS:
        raise GraphCertError(f"method cannot be {method!r}. {choices(method, METHODS)}")
    if run is not None and not isinstance(run, Run):
        raise GraphCertError(f"run must come from certify or load_run; got {run!r}.")
    model = model.classifier if isinstance(model, Defence) else model
    victim, regions = _victim(model, run, noise, classes)
    if nodes is None and run and not isinstance(graphs, NodeSet):
        nodes = same_run.nodes_of(run)
    graphs = graphs if nodes is None else victim._nodes_of(graphs, nodes)
    graphs, budget = victim._examined(graphs), normalised(budget)
    if not graphs:
        raise GraphCertError("There are no graphs to attack. Give at least one.")
    graphs = victim._fitting(graphs)
    # Only verification is about a bare model. Beside other runs it is the undefended one.
    certified = run is not None and (victim is model or run._method.name == "verification")
    if run is not None:
        if certified:
            same_run.check_method(run, victim)
        same_run.check_regions(run, regions, with_noise=not isinstance(victim, Verified))
        same_run.check_graphs(run, graphs, regions)
        if certified:
            same_run.check_model(run, victim)
    regions._threat.check_budget(budget)
    if isinstance(victim, Verified) and "label" in regions._threat.edits(budget):
        refuse_repeated_labels(regions._nodes, graphs._whole)
    plan = Plan(
        victim,
        graphs,
        run,
        certified,
        regions,
        budget,
        whole_number(1 if queries is None else queries, "queries", 1),
        method,
        whole_number(samples, "samples", 1),
        probability(alpha, "alpha", strict=True),
        checked_seed(run.seed if seed is None and run is not None else seed),
    )
    alone = plan.on_nodes and not (plan.proof == "verification" and plan.is_listable)
    default = (_QUERIES_ON_NODES if alone else _QUERIES)[plan.proof]
    return replace(plan, queries=default) if queries is None else plan


def _victim(
    model: Any, run: Run | None, noise: Noise | None, classes: Iterable[Label] | None
) -> tuple[AnyClassifier, Noise]:
    """The classifier, and the regions that the budget speaks of."""
    if not isinstance(model, AnyClassifier):
        if noise is None:
            noise = Noise.uniform(flip=0) if run is None else same_run.regions_of(run)
        return Verified(model, classes=classes), checked_noise(noise)
    if noise is not None or classes is not None:
        own = "noise" if isinstance(model, Smoothed) else "regions"
        raise GraphCertError(
            f"A {type(model).__name__} brings its own {own} and classes. Leave them out."
        )
    return model, model._regions
