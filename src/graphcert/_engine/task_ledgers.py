"""Where the certificates of several tasks go, which come from the same work."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from graphcert._engine.jobs import Ledger
from graphcert._engine.run_ledger import Plan, RunLedger, open_ledger, saying_what_is_kept
from graphcert._errors import GraphCertError
from graphcert._files import locked, write_atomically
from graphcert._noise.noise import checked_seed
from graphcert._results.certificate import Certificate
from graphcert._results.fingerprints import model_fingerprint
from graphcert._results.run import Run
from graphcert._results.settings import Settings
from graphcert._results.storage.header import MODEL, TasksManifest, seed_in
from graphcert._results.storage.model_file import model_file, stray_model
from graphcert._results.storage.writing import drop_derived_files
from graphcert._types import PathLike
from graphcert.models._checks.witness import Testify
from graphcert.models._classifier import Classifier


class Ledgers(Ledger[list[Certificate]]):
    """A graph is done once every task has its certificate."""

    def __init__(self, each: Sequence[RunLedger]) -> None:
        super().__init__()
        self._each, self.seed, self.keeps = each, each[0].seed, each[0].keeps
        self.checkpoint = each[0].checkpoint
        self.needs_model = any(ledger.needs_model for ledger in each)
        self.checkpoint = each[0].checkpoint
        whole = set(each[0].done).intersection(*(ledger.done for ledger in each))
        self.done = {index: [ledger.done[index] for ledger in each] for index in whole}

    def begin(self, classifier: Classifier, testify: Testify | None) -> None:
        for ledger in self._each:
            ledger.begin(classifier, testify)

    def add(self, index: int, result: list[Certificate]) -> None:
        for ledger, certificate in zip(self._each, result, strict=True):
            if index not in ledger.done:
                ledger.add(index, certificate)
        super().add(index, result)

    def finish(self) -> list[Run]:
        return [ledger.finish() for ledger in self._each]


class _StoredTasks(Ledgers):
    """They share one model file and one report."""

    def __init__(self, each: Mapping[str, RunLedger], plan: Plan, folder: Path) -> None:
        super().__init__(list(each.values()))
        self._names, self._folder, model = list(each), folder, plan.subject.model
        if stray := stray_model(folder, plan.method, model_fingerprint(model)):
            raise GraphCertError(f"{stray} Move that file, or use another folder for this run.")
        content = model_file(model, plan.method, plan.subject.schema)
        self._unsaved, self._total = None if (folder / MODEL).exists() else content, len(plan.units)
        self.needs_model |= bool(self._unsaved)

    def begin(self, classifier: Classifier, testify: Testify | None) -> None:
        super().begin(classifier, testify)
        if self._unsaved:
            write_atomically(self._folder / MODEL, self._unsaved)
        if len(self.done) < self._total:
            drop_derived_files(self._folder)

    def finish(self) -> list[Run]:
        from graphcert._report.derived import write_derived_of_tasks

        runs = super().finish()
        write_derived_of_tasks(dict(zip(self._names, runs, strict=True)), self._folder)
        return runs


@contextmanager
def open_ledgers(
    out: PathLike | None, names: Sequence[str] | None, plans: Sequence[Plan], settings: Settings
) -> Iterator[Ledgers]:
    """Without `names` there is one plan, which has the folder to itself."""
    if names is None:
        with open_ledger(out, plans[0], settings) as ledger:
            yield Ledgers([ledger])
        return
    if out is None:
        settings = replace(settings, seed=checked_seed(settings.seed))
        yield Ledgers([RunLedger(plan, settings) for plan in plans])
        return
    folder, manifest = Path(out), TasksManifest(tuple(names))
    with locked(folder), ExitStack() as stack:
        seed = seed_in(folder) if settings.seed is None else settings.seed
        manifest.begin(folder)
        settings = replace(settings, seed=checked_seed(seed))
        each = {
            name: stack.enter_context(open_ledger(part, plan._replace(alone=False), settings))
            for name, part, plan in zip(names, manifest.parts(folder), plans, strict=True)
        }
        ledgers = _StoredTasks(each, plans[0], folder)
        with saying_what_is_kept(lambda: len(ledgers.done), plans[0], out):
            yield ledgers
