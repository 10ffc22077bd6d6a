"""Where the certificates of one call go as they finish: to memory, or to a folder as well."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from graphcert._errors import GraphCertError
from graphcert._files import write_atomically
from graphcert._graphs.dataset import Dataset
from graphcert._noise.noise import Noise, checked_seed
from graphcert._results import fingerprints
from graphcert._results.certificate import Certificate
from graphcert._results.run import Run, Settings
from graphcert._results.storage import values
from graphcert._results.storage.header import MODEL, Header
from graphcert._results.storage.writing import Store, open_store
from graphcert._types import Label, PathLike
from graphcert.models import _saving
from graphcert.models._baselines import baseline_accuracies
from graphcert.models._model import Model


class Plan(NamedTuple):
    """What a run is made from."""

    model: Model
    classes: tuple[Label, ...] | None
    noise: Noise
    graphs: Dataset
    train: Dataset | None


@contextmanager
def open_ledger(out: PathLike | None, plan: Plan, settings: Settings) -> Iterator["Ledger"]:
    if out is None:
        yield Ledger(plan, settings)
        return
    with open_store(out) as store:
        ledger = _StoredLedger(plan, settings, store)
        try:
            yield ledger
        except GraphCertError as error:
            if store.done:
                kept = f"{len(store.done):,} of {len(plan.graphs):,} graphs are kept in {out}"
                error.args = (f"{error} {kept}; the same command resumes.",)
            raise


class Ledger:
    def __init__(self, plan: Plan, settings: Settings) -> None:
        self.seed = checked_seed(settings.seed)
        self.done: dict[int, Certificate] = {}
        self._plan, self._settings = plan, replace(settings, seed=self.seed)

    def begin(self, model: str) -> None:
        """Called before the first vote, with a description of the model as it will run."""
        train, graphs = self._plan.train, self._plan.graphs
        baselines = {} if train is None else baseline_accuracies(train, graphs)
        self._settings = replace(self._settings, model=model, baselines=baselines)

    def add(self, index: int, certificate: Certificate) -> None:
        self.done[index] = certificate

    def finish(self) -> Run:
        return Run([self.done[index] for index in sorted(self.done)], settings=self._settings)


class _StoredLedger(Ledger):
    def __init__(self, plan: Plan, settings: Settings, store: Store) -> None:
        values.encoded(list(plan.graphs.classes))  # Refuses odd labels before the long work.
        if settings.seed is None:
            settings = replace(settings, seed=store.seed)
        super().__init__(plan, replace(settings, fingerprints=_fingerprints(plan)))
        if store.stored is not None:
            store.resume(self._header())
        self._store, self.done = store, store.done

    def begin(self, model: str) -> None:
        path, content = self._store.folder / MODEL, _model_file(self._plan)
        if self._store.stored is None:
            recorded = self._settings.fingerprints["model"]
            if path.exists() and fingerprints.model_fingerprint(_saving.load(path)) != recorded:
                raise GraphCertError(f"{path} is another model. Use another folder for this run.")
            super().begin(model)
            self._store.begin(self._header())
        if content is not None and not path.exists():
            write_atomically(path, content)

    def add(self, index: int, certificate: Certificate) -> None:
        self._store.add(index, certificate)

    def finish(self) -> Run:
        return self._store.finish()

    def _header(self) -> Header:
        classes = self._plan.classes or tuple(self._plan.graphs.classes)
        return Header(self._plan.noise, len(self._plan.graphs), classes, self._settings)


def _fingerprints(plan: Plan) -> dict[str, str]:
    found = {
        "data": fingerprints.data_fingerprint(plan.graphs),
        "model": fingerprints.model_fingerprint(plan.model),
        "classes": json.dumps(values.encoded(plan.classes)) if plan.classes else None,
        "rules": fingerprints.rules_fingerprint(plan.noise),
        "baselines": None if plan.train is None else fingerprints.data_fingerprint(plan.train),
    }
    return {key: value for key, value in found.items() if value is not None}


def _model_file(plan: Plan) -> bytes | None:
    """A built-in model, with the noise if a file can spell it; None for any other model."""
    for noise in (plan.noise, None):
        try:
            return _saving.dumps(plan.model, noise)
        except GraphCertError:
            continue
    return None
