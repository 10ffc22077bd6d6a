"""An attack's settings, checked.

A find says nothing about the certificate of another graph, other regions or another model, so they
are checked against the run too.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

from graphcert._attacks.targets import AttackTarget
from graphcert._attacks.targets.model import ModelTarget
from graphcert._attacks.targets.partitioned import PartitionedTarget
from graphcert._attacks.targets.smoothed import SmoothedTarget
from graphcert._engine.engine import ModelSetup
from graphcert._errors import GraphCertError, choices, probability, warn, whole_number
from graphcert._graphs.dataset import Dataset
from graphcert._methods.base import CertifiedClassifier
from graphcert._methods.defence import Defence
from graphcert._methods.noiseless import as_regions, usual_region
from graphcert._methods.verification.verified import Verified
from graphcert._noise.noise import Noise, checked_noise, checked_seed
from graphcert._results import fingerprints
from graphcert._results.fingerprints import is_about, nodes_of
from graphcert._results.run import Run
from graphcert._results.storage.manifests import MODEL
from graphcert._results.storage.values import encoded_noise
from graphcert._tasks.node_class import task_of
from graphcert._tasks.resolving import task_for
from graphcert._tasks.task import Task
from graphcert._threats import support
from graphcert._threats.budget import Budget, Quotas, normalised
from graphcert._threats.threat import Scale
from graphcert._types import GraphsLike, Label, ModelLike, NodesLike
from graphcert.models._adapters.users_model import as_model

Attacked: TypeAlias = CertifiedClassifier | Defence | ModelLike

METHODS = ("auto", "random")
# By the name of the proof that certifies the classifier.
TARGETS: Mapping[str, type[AttackTarget]] = {
    "verification": ModelTarget,
    "partition": PartitionedTarget,
    "smoothing": SmoothedTarget,
}


@dataclass(frozen=True)
class AttackPlan:
    # A bare model is wrapped as a `Verified`.
    classifier: CertifiedClassifier
    task: Task
    graphs: Dataset
    run: Run | None
    # Whether there is a run, and its certificates are about this classifier.
    certified: bool
    # Those that the budget speaks of.
    regions: Noise
    budget: Quotas
    queries: int
    method: str
    samples: int
    alpha: float
    seed: int

    @property
    def target(self) -> type[AttackTarget]:
        return TARGETS[self.classifier._method_name]

    @property
    def guided(self) -> bool:
        return self.method == "auto"

    @cached_property
    def nodes(self) -> Sequence[int | None]:
        return task_of(self.graphs).positions(self.graphs)

    @cached_property
    def edits_nodes(self) -> bool:
        """Whether candidates, or their samples, differ in their nodes."""
        drops = self.target.is_sampled and self.regions._drops
        return drops or bool(self.regions._threat.edits(self.budget))

    @property
    def setup(self) -> ModelSetup:
        setup = self.classifier._setup_for(self.graphs)
        if self.target.is_sampled:
            return setup
        return setup._replace(hides_ids=bool(self.regions._nodes))


def make_plan(
    model: Attacked,
    graphs: GraphsLike,
    budget: Budget,
    *,
    nodes: NodesLike | None = None,
    run: Run | None,
    noise: Noise | None,
    classes: Iterable[Label] | None,
    queries: int | None,
    method: str,
    samples: int,
    alpha: float,
    seed: int | None,
) -> AttackPlan:
    if method not in METHODS:
        raise GraphCertError(f"method cannot be {method!r}. {choices(method, METHODS)}")
    if run is not None and not isinstance(run, Run):
        raise GraphCertError(f"run must come from certify or load_run; got {run!r}.")
    model = model.classifier if isinstance(model, Defence) else model
    classifier, regions = _attacked(model, budget, run, noise, classes)
    support.require(support.ATTACK, task_for(None, classifier.model))
    if nodes is None and run and not task_of(graphs).shares_graph:
        nodes = nodes_of(run)
    graphs = graphs if nodes is None else classifier._nodes_of(graphs, nodes)
    graphs, budget = classifier._examined(graphs), normalised(budget)
    if not graphs:
        raise GraphCertError("There are no graphs to attack. Give at least one.")
    graphs = classifier._fitting(graphs)
    # Only verification is about a bare model. Beside other runs it is the undefended one.
    certified = run is not None and (
        classifier is model or run._method.name == classifier._method_name
    )
    plan = AttackPlan(
        classifier,
        task_of(graphs),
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
    if run is not None:
        if certified:
            _check_method(run, plan)
        _check_regions(run, regions, with_noise=classifier._answers_by_regions)
        _check_graphs(run, graphs, regions)
        if certified:
            _check_model(run, classifier)
    regions._threat.check_budget(budget)
    regions._threat.check_shares(budget, map(Scale.of, graphs._whole))
    support.require(support.ATTACK, plan.task, regions._threat, budget)
    plan.target.check(plan)
    return replace(plan, queries=plan.target.default_queries(plan)) if queries is None else plan


def _attacked(
    model: CertifiedClassifier | ModelLike,
    budget: Budget,
    run: Run | None,
    noise: Noise | None,
    classes: Iterable[Label] | None,
) -> tuple[CertifiedClassifier, Noise]:
    """The classifier, and the regions that the budget speaks of."""
    if not isinstance(model, CertifiedClassifier):
        given = regions_of(run) if noise is None and run is not None else noise
        regions = as_regions(given, usual_region(as_model(model), [budget]))
        if regions._threat.of_molecules:
            return Verified(model, regions, classes=classes), regions
        return Verified(model, classes=classes), checked_noise(regions if given is None else given)
    if noise is not None or classes is not None:
        own = "noise" if TARGETS[model._method_name].is_sampled else "regions"
        raise GraphCertError(
            f"A {type(model).__name__} brings its own {own} and classes. Leave them out."
        )
    return model, model._regions


def regions_of(run: Run) -> Noise:
    """Of a run that can be attacked."""
    support.require(support.ATTACK, run._method.task)
    return run._method.all_regions() or run.noise


def _check_regions(run: Run, regions: Noise, *, with_noise: bool) -> None:
    own, theirs = regions, regions_of(run)
    if not with_noise:
        own, theirs = own._without_noise(), theirs._without_noise()
    if own == theirs:
        return
    # A stored run knows a rule that is a Python function by its name and digest alone.
    recorded = run.settings.fingerprints.get("rules")
    same_rules = recorded is None or fingerprints.are_same_rules(recorded, own)
    if encoded_noise(own) != encoded_noise(theirs) or not same_rules:
        raise GraphCertError(
            f"The run was certified under other noise or regions ({_described(run)}). Attack with "
            "those, or leave the run out."
        )


def _check_graphs(run: Run, graphs: Dataset, regions: Noise) -> None:
    if not is_about(run, graphs, regions):
        noun = run._method.task.noun
        raise GraphCertError(
            f"These are not the {noun}s of the run. Give the {noun}s that it certified, or the "
            "first few of them, in the same order."
        )


def _check_method(run: Run, plan: AttackPlan) -> None:
    method, classifier = run._method, plan.classifier
    if method.name != classifier._method_name or not plan.target.has_settings_of(plan, method):
        raise GraphCertError(
            f"The run is about another classifier than {classifier!r}: a {method.adjective} one "
            f"({_described(run)}). Attack that one, or leave the run out."
        )


def _check_model(run: Run, classifier: CertifiedClassifier) -> None:
    recorded = run.settings.fingerprints.get("model") or (run._model_digest and run._model_digest())
    if recorded is None or fingerprints.is_same_model(recorded, classifier.model):
        return
    # A model with a digest of its own never looks different for having been used.
    kept = run._model_digest or (run.folder and (run.folder / MODEL).exists())
    if kept or classifier.model.content_digest():
        raise GraphCertError("The run certified another model. Attack the one that it did.")
    warn(
        "The model's code or data has changed since the run. Unless it still gives the same "
        "answers, these findings say nothing about the run's certificates."
    )


def _described(run: Run) -> str:
    return str(run._method.noise or run._method)
