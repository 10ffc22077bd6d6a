"""An attack's settings, checked.

A find says nothing about the certificate of another graph, other regions or another model, so they
are checked against the run too.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from graphcert._attacks.objective import Objective
from graphcert._attacks.outputs import Output
from graphcert._attacks.targets import AttackTarget
from graphcert._attacks.targets.model import ModelTarget
from graphcert._attacks.targets.partitioned import PartitionedTarget
from graphcert._attacks.targets.smoothed import SmoothedTarget
from graphcert._engine.engine import ModelSetup
from graphcert._errors import GraphCertError, choices, probability, warn, whole_number
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.targets import scored_label
from graphcert._methods.base import CertifiedClassifier
from graphcert._methods.defence import Defence
from graphcert._methods.noiseless import as_regions, usual_region
from graphcert._methods.verification.verified import Verified
from graphcert._noise.noise import Noise, checked_noise, checked_seed
from graphcert._results import fingerprints
from graphcert._results.fingerprints import is_about, nodes_of
from graphcert._results.run import Run
from graphcert._results.storage.manifests import TasksManifest, kind_in
from graphcert._results.storage.model_file import keeps_built_in
from graphcert._results.storage.values import encoded_noise
from graphcert._tasks.graph_value import GraphValue, SeveralTargets
from graphcert._tasks.node_class import task_of
from graphcert._tasks.resolving import resolve, task_for
from graphcert._tasks.task import Task
from graphcert._threats import support
from graphcert._threats.budget import Budget, Quotas, normalised
from graphcert._threats.features import safe_to_flip
from graphcert._threats.threat import Scale
from graphcert._types import GraphsLike, Label, ModelLike, NodesLike
from graphcert.models._adapters.users_model import as_model

Attacked: TypeAlias = CertifiedClassifier | Defence | ModelLike
Runs: TypeAlias = Run | Mapping[str, Run]

METHODS = ("auto", "random")
# By the name of the proof that certifies the classifier.
TARGETS: Mapping[str, type[AttackTarget]] = {
    "verification": ModelTarget,
    "partition": PartitionedTarget,
    "smoothing": SmoothedTarget,
}


@dataclass(frozen=True)
class AttackPlan:
    """For one target, if the model has several."""

    # A bare model is wrapped as a `Verified`.
    classifier: CertifiedClassifier
    # All that the model answers, and the part of it that is attacked.
    whole: Task
    output: Output
    # With the true answers to that part.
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
    def task(self) -> Task:
        return self.output.task

    def objective(self, index: int) -> Objective | None:
        """None where the attack is after another class."""
        if self.task.has_accuracy:
            return None
        objective = Objective(self.task, scored_label(self.graphs[index]))
        if self.run is None or not self.certified:
            return objective
        return objective._replace(certified=self.run[index].interval(self.budget))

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
        setup = self.classifier._setup_for(self.graphs, self.whole)
        if self.target.is_sampled:
            return setup
        return setup._replace(hides_ids=bool(self.regions._nodes))


def make_plans(
    model: Attacked,
    graphs: GraphsLike,
    budget: Budget,
    *,
    nodes: NodesLike | None = None,
    task: str | Task | None = None,
    target: str | None = None,
    threshold: float | None = None,
    run: Runs | None,
    noise: Noise | None,
    classes: Iterable[Label] | None,
    queries: int | None,
    method: str,
    samples: int,
    alpha: float,
    seed: int | None,
) -> list[AttackPlan]:
    """One for each target that is attacked."""
    if method not in METHODS:
        raise GraphCertError(f"method cannot be {method!r}. {choices(method, METHODS)}")
    runs = _by_target(run)
    run = next(iter(runs.values()), None)
    model = model.classifier if isinstance(model, Defence) else model
    classifier, regions = _attacked(model, budget, run, noise, classes)
    if nodes is None and run and not task_of(graphs).shares_graph:
        nodes = nodes_of(run)
    graphs = graphs if nodes is None else classifier._nodes_of(graphs, nodes)
    graphs, budget = classifier._examined(graphs), normalised(budget)
    if not graphs:
        raise GraphCertError("There are no graphs to attack. Give at least one.")
    # Only verification is about a bare model. Beside other runs it is the undefended one.
    certified = run is not None and (
        classifier is model or run._method.name == classifier._method_name
    )
    regions._threat.check_budget(budget)
    flips_features = support.FEATURE_FLIP in regions._threat.changes_within(budget)
    if classifier is model or certified or flips_features:
        graphs = safe_to_flip(regions._features, graphs)
    graphs = classifier._fitting(graphs)
    whole = _task(classifier, graphs, task, run, threshold, named=target is not None)
    plan = AttackPlan(
        classifier,
        whole,
        Output(whole),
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
    plans = [
        replace(plan, output=each, graphs=each.task.with_answers(graphs), run=own)
        for each, own in _outputs(whole, target, runs)
    ]
    for each in plans:
        _check_run(each)
    regions._threat.check_shares(budget, map(Scale.of, graphs._whole))
    support.require(support.ATTACK, whole, regions._threat, budget)
    plan.target.check(plan)
    most = plan.target.default_queries(plan) if queries is None else plan.queries
    return [replace(each, queries=most) for each in plans]


def _by_target(run: Runs | None) -> dict[str | None, Run]:
    runs = [] if run is None else list(run.values()) if isinstance(run, Mapping) else [run]
    if run is not None and not (runs and all(isinstance(each, Run) for each in runs)):
        raise GraphCertError(f"run must come from certify or load_run; got {run!r}.")
    found = {each._method.task.target: each for each in runs}
    if len(runs) > 1 and len(found.keys() - {None}) < len(runs):
        raise GraphCertError("Several runs must be those of one certify_tasks. Give one run.")
    return found


def _task(
    classifier: CertifiedClassifier,
    graphs: Dataset,
    asked: str | Task | None,
    run: Run | None,
    threshold: float | None,
    *,
    named: bool,
) -> Task:
    """As for `evaluate`; or else that of the run. `named` says that a target was."""
    task, model, classes = task_of(graphs), classifier.model, classifier.classes
    own = None if run is None else run._method.task
    if task.shares_graph:
        pass
    elif own is not None and own.target is not None:
        task = SeveralTargets(own.threshold if threshold is None else threshold)
    elif own is not None:
        task = GraphValue() if own.has_intervals else task
        classes = classes or own.classes or None
    elif named:
        task = SeveralTargets(threshold)
    else:
        task = resolve(asked, model, graphs, has_classes=bool(classes), threshold=threshold).task
    is_several = isinstance(task, SeveralTargets)
    if not is_several and (named or threshold is not None):
        raise GraphCertError("target and threshold are for several targets. Leave them out.")
    if isinstance(asked, str) and task_for(asked).name != task.name:
        raise GraphCertError(
            f"task={asked!r} does not fit the run, the nodes or the target. Leave it out."
        )
    return task.resolved(model, classes, classifier._schema, graphs)


def _outputs(
    whole: Task, target: str | None, runs: Mapping[str | None, Run]
) -> list[tuple[Output, Run | None]]:
    """That of `target`; or else those of the runs, or all."""
    columns = {each.target: column for column, each in enumerate(whole.targets)}
    names = [target] if target is not None else list(runs or columns)
    for name in names:
        if name not in columns or (runs and name not in runs):
            known = [each for each in columns if not runs or each in runs]
            raise GraphCertError(f"There is no target {name!r} to attack. {choices(name, known)}")
    if not runs:
        return [(Output(whole.targets[columns[name]], columns[name]), None) for name in names]
    # A run knows a target's classes even where these graphs show only one of them.
    return [(Output(runs[name]._method.task, columns[name]), runs[name]) for name in names]


def _check_run(plan: AttackPlan) -> None:
    if (run := plan.run) is None:
        return
    if plan.task.has_accuracy and plan.task.threshold != plan.whole.threshold:
        raise GraphCertError(
            f"The run was certified with the threshold {plan.task.threshold}. Leave threshold out."
        )
    if plan.certified:
        _check_method(run, plan)
    _check_regions(run, plan.regions, with_noise=plan.classifier._answers_by_regions)
    _check_graphs(run, plan.graphs, plan.regions)
    if plan.certified:
        _check_model(run, plan.classifier)


def home_of(run: Run) -> Path:
    """The folder with a stored run's model and report. The runs of several tasks share one."""
    assert run.folder is not None
    above = run.folder.resolve().parent
    is_part = run._method.task.target is not None and kind_in(above) is TasksManifest
    return above if is_part else run.folder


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
    is_kept = run.folder is not None and keeps_built_in(home_of(run))
    if run._model_digest or is_kept or classifier.model.content_digest():
        raise GraphCertError("The run certified another model. Attack the one that it did.")
    warn(
        "The model's code or data has changed since the run. Unless it still gives the same "
        "answers, these findings say nothing about the run's certificates."
    )


def _described(run: Run) -> str:
    return str(run._method.noise or run._method)
