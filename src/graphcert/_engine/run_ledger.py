"""Where the certificates of one call go as they finish: to memory, or to a folder as well."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from graphcert._engine.engine import ModelSetup
from graphcert._engine.jobs import Ledger
from graphcert._errors import GraphCertError, warn
from graphcert._files import locked, write_atomically
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.schema.fields import ATTRS, FEATURES, LABELS
from graphcert._noise.noise import checked_seed
from graphcert._progress import step
from graphcert._results import fingerprints, shared
from graphcert._results.certificate import Certificate
from graphcert._results.fingerprints import is_same_data
from graphcert._results.floor import with_baselines
from graphcert._results.method import Method
from graphcert._results.run import Run
from graphcert._results.settings import NodeDataRead, Settings, SharedAttack
from graphcert._results.storage import values
from graphcert._results.storage.manifests import (
    MODEL,
    VOTES,
    Header,
    OtherRunError,
    TasksManifest,
    seed_in,
)
from graphcert._results.storage.model_file import model_file, stray_model
from graphcert._results.storage.probes import answers_as_before, write_probes
from graphcert._results.storage.votes import Checkpoint
from graphcert._results.storage.writing import Store, drop_derived_files, open_store
from graphcert._tasks.task import Unit
from graphcert._types import PathLike
from graphcert._wording import counted
from graphcert.models._by_target import ByTarget
from graphcert.models._checks.probes import draw
from graphcert.models._checks.references import GetReferences, ReferenceOutputs
from graphcert.models._classifier import Classifier
from graphcert.models._floor.edge_blind import EdgeBlind
from graphcert.models._floor.scoring import ByFigure
from graphcert.models._saving import is_built_in


class Plan(NamedTuple):
    """What a run is made from."""

    setup: ModelSetup
    method: Method
    graphs: Dataset
    units: Sequence[Unit]
    train: Dataset | None
    # From the training graphs and the others: baselines that depend on the method.
    more_baselines: Callable[[Dataset, Dataset], ByFigure] | None = None


class RunLedger(Ledger[list[Certificate]]):
    """A run for each plan, from the same work. A graph is done once each has its certificate."""

    def __init__(self, plans: Sequence[Plan], settings: Settings) -> None:
        super().__init__()
        self.seed, self._plans, self._setup = checked_seed(settings.seed), plans, plans[0].setup
        of_floor = type(self._setup.model) in (EdgeBlind, ByTarget)
        self._settings = replace(
            settings, seed=self.seed, schema=self._setup.schema, _floor_model=of_floor
        )

    def begin(self, classifier: Classifier, get_references: GetReferences | None) -> None:
        for plan in self._plans:
            plan.method.task.check(classifier, plan.graphs, self._setup.probing)
        schema = replace(self._setup.schema, **classifier.model.findings())
        self._settings = replace(self._settings, schema=schema, model=repr(classifier.model))
        self._settings = replace(self._settings, node_data=_node_data(classifier, self._plans[0]))
        if attack := self._settings.shared:
            attack = shared.with_reach(attack, self._plans[0].method, classifier.model)
            self._settings = replace(self._settings, shared=attack)
        self._record(classifier, get_references)

    def _record(self, classifier: Classifier, get_references: GetReferences | None) -> None:
        self._of_each = [_with_floor(self._settings, plan) for plan in self._plans]

    def finish(self) -> list[Run]:
        by_plan = zip(*self.results(), strict=True)
        runs = [Run(own, settings=s) for own, s in zip(by_plan, self._of_each, strict=True)]
        self._decide_shared(runs[0])
        return runs

    def _decide_shared(self, run: Run) -> SharedAttack | None:
        """Gives the run the figure of its shared attack, and returns that if it is new."""
        if (attack := self._settings.shared) is None or run._attack is not None:
            return None
        run._set_attack(attack := shared.decided(attack, run, self._plans[0].graphs._whole[0]))
        return attack


@contextmanager
def open_ledgers(
    out: PathLike | None, names: Sequence[str] | None, plans: Sequence[Plan], settings: Settings
) -> Iterator[RunLedger]:
    """Without the `names` of several targets there is one plan, which has the folder to itself."""
    if out is None:
        yield RunLedger(plans, settings)
        return
    for plan in plans:  # Refuses odd labels before the long work.
        values.encoded(plan.method.task.labels(plan.graphs))
    parts = [folder := Path(out)]
    with locked(folder), ExitStack() as stack:
        if settings.seed is None:
            settings = replace(settings, seed=seed_in(folder))
        if names is not None:
            (manifest := TasksManifest(tuple(names))).begin(folder)
            parts = manifest.parts(folder)
        stores = [stack.enter_context(open_store(part)) for part in parts]
        ledger = _StoredLedger(plans, settings, stores, folder, names)
        try:
            yield ledger
        except GraphCertError as error:
            if ledger.done and not isinstance(error, OtherRunError):
                count = f"{len(ledger.done):,} of {counted(len(plan.units), plan.method.task.noun)}"
                are = "is" if len(ledger.done) == 1 else "are"
                error.args = (f"{error} {count} {are} kept in {out}; the same command resumes.",)
            raise


class _StoredLedger(RunLedger):
    """The runs share one model file and one report."""

    keeps = True

    def __init__(
        self,
        plans: Sequence[Plan],
        settings: Settings,
        stores: Sequence[Store],
        folder: Path,
        names: Sequence[str] | None,
    ) -> None:
        super().__init__(plans, settings)
        self._stores, self._folder, self._names = stores, folder, names
        self._digests = [
            _fingerprints(plan, store.stored.settings.fingerprints if store.stored else {})
            for plan, store in zip(plans, stores, strict=True)
        ]
        # A built-in's fingerprint covers all that it reads, and a random model repeats nothing.
        built_in = is_built_in(self._setup.model)
        self._probed = bool(settings.deterministic) and not built_in
        # Whether the stored votes were cast without the graph-level attributes that there are now.
        self._gained_attrs = False
        for plan, store, digests in zip(plans, stores, self._digests, strict=True):
            if store.stored is not None:
                self._resume(plan, store, store.stored.settings.fingerprints, digests)
        if stray := stray_model(folder, plans[0].method, self._digests[0]["model"]):
            if all(store.stored is None for store in stores):
                raise GraphCertError(f"{stray} Move that file, or use another folder for this run.")
            warn(f"{stray} Delete it, and resume again.")
        whole = set(stores[0].done).intersection(*(store.done for store in stores))
        self.done = {index: [store.done[index] for store in stores] for index in whole}
        self.checkpoint = Checkpoint(stores[0].folder / VOTES)
        unsaved = built_in and not (folder / MODEL).exists()
        # No certificate depends on the shared attack, so another takes only the model's reach.
        old, new = stores[0].stored and stores[0].stored.settings.shared, settings.shared
        is_same = old and new and old.budget == new.budget and old.kept is not None
        self._other_attack = bool(stores[0].stored and (old or new) and not is_same)
        self.needs_model = self._probed or self._gained_attrs or unsaved or self._other_attack

    def _resume(
        self, plan: Plan, store: Store, recorded: Mapping[str, str], now: dict[str, str]
    ) -> None:
        """`now` is brought to the form in which it was recorded."""
        if now["data"] != recorded.get("data") and is_same_data(recorded.get("data"), plan.graphs):
            now["data"] = recorded["data"]
        if "graph_attrs" in now and "graph_attrs" not in recorded:
            del now["graph_attrs"]
            self._gained_attrs = True
        store.resume(_header(plan, replace(self._settings, fingerprints=now)))
        # Stored lines may lack marks that the graphs have now.
        for index, certificate in store.done.items():
            certificate._about(plan.units[index].graph)

    def _record(self, classifier: Classifier, get_references: GetReferences | None) -> None:
        reference_outputs = get_references() if get_references and self._probed else ()
        for plan, store, digests in zip(self._plans, self._stores, self._digests, strict=True):
            if store.stored is None:
                settings = _with_floor(replace(self._settings, fingerprints=digests), plan)
                if reference_outputs:
                    write_probes(store.folder, reference_outputs)
                store.begin(_header(plan, settings))
            elif plan.method.is_outdated(store.done.values(), classifier.model.batching()):
                store.refuse(["its proofs trusted batches, which this model is no longer given"])
            elif self._gained_attrs and self._needs_graph_attrs(classifier, reference_outputs):
                store.refuse(["the graph-level attributes, which the stored votes never saw"])
            elif reference_outputs and not answers_as_before(store.folder, reference_outputs):
                store.refuse(["the model's answers (a file, service or library that it uses)"])
        if self._other_attack:
            self._stores[0].set_shared(self._settings.shared)
        setup, first, path = self._setup, self._plans[0], self._folder / MODEL
        if not path.exists() and (content := model_file(setup.model, first.method, setup.schema)):
            write_atomically(path, content)
        if self._names is not None and len(self.done) < len(first.units):
            drop_derived_files(self._folder)

    def _needs_graph_attrs(
        self, classifier: Classifier, reference_outputs: Sequence[ReferenceOutputs]
    ) -> bool:
        if reference_outputs:
            return any(each.needs_graph_attrs(classifier) for each in reference_outputs)
        graph = next(graph for graph in self._plans[0].graphs if graph.nodes._graph_attrs)
        classifier.count(samples := draw(graph, self._setup.probing, 0))
        return samples.nodes._graph_attrs.was_read

    def add(self, index: int, result: list[Certificate]) -> None:
        for store, certificate in zip(self._stores, result, strict=True):
            if index not in store.done:
                store.add(index, certificate)
        super().add(index, result)

    def finish(self) -> list[Run]:
        from graphcert._report import derived  # Matplotlib takes a while.

        runs = [store.finish(Run) for store in self._stores]
        if attack := self._decide_shared(runs[0]):
            self._stores[0].set_shared(attack)
        if self._names is None:
            derived.write_derived(runs[0])
        else:
            derived.write_derived_of_tasks(dict(zip(self._names, runs, strict=True)), self._folder)
        # A run that was stored earlier knows nothing of what the classifier has settled since.
        for run in runs:
            run.settings = replace(run.settings, schema=self._settings.schema)
        return runs


def _node_data(classifier: Classifier, plan: Plan) -> NodeDataRead | None:
    fields = plan.setup.schema.types
    present = tuple(name for name in fields if name in (LABELS, FEATURES) or name.startswith(ATTRS))
    if set(present) <= {LABELS} or plan.method.threat.of_molecules:
        return None
    by_floor = plan.train and plan.method.task.floor_data(plan.train, plan.graphs)
    floor = tuple(filter(by_floor.has, present)) if by_floor else None
    by_model = filter(plan.setup.model.reads, filter(classifier.model.reads, present))
    return NodeDataRead(present, tuple(by_model), floor)


def _with_floor(settings: Settings, plan: Plan) -> Settings:
    if plan.train is None:
        return settings
    floors = filter(None, (plan.method.task.baselines, plan.more_baselines))
    with step("Training the edge-blind floor"):
        return with_baselines(settings, *(floor(plan.train, plan.graphs) for floor in floors))


def _header(plan: Plan, settings: Settings) -> Header:
    classes = plan.setup.classes or tuple(plan.method.task.labels(plan.graphs))
    return Header(plan.method, len(plan.units), classes, settings)


def _fingerprints(plan: Plan, recorded: Mapping[str, str]) -> dict[str, str]:
    model, classes, regions = plan.setup.model, plan.setup.classes, plan.method.all_regions()
    found = {
        "data": fingerprints.data_fingerprint(plan.graphs),
        "graph_attrs": fingerprints.graph_attrs_fingerprint(plan.graphs._whole),
        "molecules": fingerprints.molecules_fingerprint(plan.graphs)
        if plan.method.threat.of_molecules
        else None,
        "model": fingerprints.model_fingerprint(model, recorded.get("model")),
        "classes": json.dumps(values.encoded(classes)) if classes else None,
        "rules": fingerprints.rules_fingerprint(regions, recorded.get("rules"))
        if regions
        else None,
        "baselines": None if plan.train is None else fingerprints.data_fingerprint(plan.train),
    }
    return {key: value for key, value in found.items() if value is not None}
