"""Where the certificates of one call go as they finish: to memory, or to a folder as well."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from graphcert._engine.engine import Subject
from graphcert._engine.jobs import Ledger
from graphcert._errors import GraphCertError, warn
from graphcert._files import write_atomically
from graphcert._graphs.dataset import Dataset
from graphcert._noise.noise import checked_seed
from graphcert._progress import step
from graphcert._results import fingerprints
from graphcert._results.certificate import Certificate
from graphcert._results.fingerprints import is_same_data
from graphcert._results.floor import with_baselines
from graphcert._results.method import Method
from graphcert._results.run import Run
from graphcert._results.settings import Settings
from graphcert._results.storage import values
from graphcert._results.storage.header import MODEL, VOTES, Header, OtherRunError, seed_in
from graphcert._results.storage.model_file import model_file, stray_model
from graphcert._results.storage.probes import answers_as_before, write_probes
from graphcert._results.storage.votes import Checkpoint
from graphcert._results.storage.writing import Store, open_store
from graphcert._tasks.task import Unit
from graphcert._types import PathLike
from graphcert.models._checks.probes import draw
from graphcert.models._checks.witness import Testify, Testimony
from graphcert.models._classifier import Classifier
from graphcert.models._floor.scoring import ByFigure
from graphcert.models._saving import is_built_in


class Plan(NamedTuple):
    """What a run is made from."""

    subject: Subject
    method: Method
    graphs: Dataset
    units: Sequence[Unit]
    train: Dataset | None
    # From the training graphs and the others: baselines that depend on the method.
    more_baselines: Callable[[Dataset, Dataset], ByFigure] | None = None
    # Not if it is one of several tasks, which keep their model once and have one message.
    alone: bool = True


@contextmanager
def open_ledger(out: PathLike | None, plan: Plan, settings: Settings) -> Iterator["RunLedger"]:
    if out is None:
        yield RunLedger(plan, settings)
        return
    with open_store(out) as store:
        ledger = _StoredLedger(plan, settings, store)
        with saying_what_is_kept(lambda: len(store.done) * plan.alone, plan, out):
            yield ledger


@contextmanager
def saying_what_is_kept(done: Callable[[], int], plan: Plan, out: PathLike) -> Iterator[None]:
    try:
        yield
    except GraphCertError as error:
        if done() and not isinstance(error, OtherRunError):
            count = f"{done():,} of {len(plan.units):,} {plan.method.task.noun}s"
            error.args = (f"{error} {count} are kept in {out}; the same command resumes.",)
        raise


class RunLedger(Ledger[Certificate]):
    def __init__(self, plan: Plan, settings: Settings) -> None:
        super().__init__()
        self.seed = checked_seed(settings.seed)
        self._plan, self._settings = (
            plan,
            replace(settings, seed=self.seed, schema=plan.subject.schema),
        )

    def begin(self, classifier: Classifier, testify: Testify | None) -> None:
        self._plan.method.task.check(classifier, self._plan.graphs, self._plan.subject.probing)
        schema = replace(self._plan.subject.schema, **classifier.model.findings())
        self._settings = replace(self._settings, schema=schema)
        self._record(classifier, testify)

    def _record(self, classifier: Classifier, testify: Testify | None) -> None:
        plan = self._plan
        floors = filter(None, (plan.method.task.baselines, plan.more_baselines))
        found = []
        if plan.train is not None:
            with step("Training the edge-blind floor"):
                found = [floor(plan.train, plan.graphs) for floor in floors]
        settings = replace(self._settings, model=repr(classifier.model))
        self._settings = with_baselines(settings, *found)

    def finish(self) -> Run:
        return Run(self.results(), settings=self._settings)


class _StoredLedger(RunLedger):
    keeps = True

    def __init__(self, plan: Plan, settings: Settings, store: Store) -> None:
        # Refuses odd labels before the long work.
        values.encoded(plan.method.task.labels(plan.graphs))
        if settings.seed is None:
            settings = replace(settings, seed=seed_in(store.folder))
        super().__init__(plan, replace(settings, fingerprints=_fingerprints(plan)))
        self._store = store
        # A built-in's fingerprint covers all that it reads, and a random model repeats nothing.
        built_in = is_built_in(plan.subject.model)
        self._probed = bool(settings.deterministic) and not built_in
        # Whether the stored votes were cast without the graph-level attributes that there are now.
        self._gained_attrs = False
        if store.stored is not None:
            self._resume(store.stored.settings.fingerprints)
        self.done, self.checkpoint = store.done, Checkpoint(store.folder / VOTES)
        unsaved = built_in and plan.alone and not (store.folder / MODEL).exists()
        self.needs_model = self._probed or self._gained_attrs or unsaved

    def _resume(self, recorded: Mapping[str, str]) -> None:
        graphs, now = self._plan.graphs, dict(self._settings.fingerprints)
        if now["data"] != recorded.get("data") and is_same_data(recorded.get("data"), graphs):
            now["data"] = recorded["data"]
        self._gained_attrs = "graph_attrs" not in recorded and bool(now.pop("graph_attrs", None))
        self._settings = replace(self._settings, fingerprints=now)
        self._store.resume(self._header())
        # Stored lines may lack marks that the graphs have now.
        for index, certificate in self._store.done.items():
            certificate._about(self._plan.units[index].graph)
        if stray := stray_model(self._store.folder, self._plan.method, now["model"]):
            warn(f"{stray} Delete it, and resume again.")

    def _record(self, classifier: Classifier, testify: Testify | None) -> None:
        folder, method = self._store.folder, self._plan.method
        testimonies = testify() if testify and self._probed else ()
        if self._store.stored is None:
            if stray := stray_model(folder, method, self._settings.fingerprints["model"]):
                raise GraphCertError(f"{stray} Move that file, or use another folder for this run.")
            super()._record(classifier, testify)
            if testimonies:
                write_probes(folder, testimonies)
            self._store.begin(self._header())
        elif method.is_outdated(self.done.values(), classifier.model.batching()):
            self._store.refuse(["its proofs trusted batches, which this model is no longer given"])
        elif self._gained_attrs and self._needs_graph_attrs(classifier, testimonies):
            self._store.refuse(["the graph-level attributes, which the stored votes never saw"])
        elif testimonies and not answers_as_before(folder, testimonies):
            self._store.refuse(["the model's answers (a file, service or library that it uses)"])
        model = self._plan.subject.model
        unsaved = self._plan.alone and not (folder / MODEL).exists()
        if unsaved and (content := model_file(model, method, self._plan.subject.schema)):
            write_atomically(folder / MODEL, content)

    def _needs_graph_attrs(self, classifier: Classifier, testimonies: Sequence[Testimony]) -> bool:
        if testimonies:
            return any(each.needs_graph_attrs(classifier) for each in testimonies)
        graph = next(graph for graph in self._plan.graphs if graph.nodes._graph_attrs)
        classifier.count(samples := draw(graph, self._plan.subject.probing, 0))
        return samples.nodes._graph_attrs.was_read

    def add(self, index: int, result: Certificate) -> None:
        self._store.add(index, result)

    def finish(self) -> Run:
        from graphcert._report.derived import write_derived  # Matplotlib takes a while.

        write_derived(run := self._store.finish(Run))
        # A run that was stored earlier knows nothing of what the classifier has settled since.
        run.settings = replace(run.settings, schema=self._settings.schema)
        return run

    def _header(self) -> Header:
        classes = self._plan.subject.classes or tuple(
            self._plan.method.task.labels(self._plan.graphs)
        )
        return Header(self._plan.method, len(self._plan.units), classes, self._settings)


def _fingerprints(plan: Plan) -> dict[str, str]:
    model, classes, regions = plan.subject.model, plan.subject.classes, plan.method.pair_regions()
    found = {
        "data": fingerprints.data_fingerprint(plan.graphs),
        "graph_attrs": fingerprints.graph_attrs_fingerprint(plan.graphs._whole),
        "model": fingerprints.model_fingerprint(model),
        "classes": json.dumps(values.encoded(classes)) if classes else None,
        "rules": fingerprints.rules_fingerprint(regions) if regions else None,
        "baselines": None if plan.train is None else fingerprints.data_fingerprint(plan.train),
    }
    return {key: value for key, value in found.items() if value is not None}
