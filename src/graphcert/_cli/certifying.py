"""What `graphcert certify` does with one pair of training and test graphs."""

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from graphcert._cli import model as choosing
from graphcert._cli.command import recorded_words
from graphcert._cli.method import Noiseless
from graphcert._cli.output import note
from graphcert._cli.splitting import Pair
from graphcert._cli.training import train_for_proof
from graphcert._errors import GraphCertError, GraphCertWarning
from graphcert._graphs.dataset import Dataset
from graphcert._methods.defence import AnyClassifier
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._results import fingerprints
from graphcert._results.run import Run
from graphcert._results.storage.header import MODEL, FoldsManifest, TasksManifest, kind_in
from graphcert._results.storage.writing import open_store
from graphcert.models import load
from graphcert.models._builtin import BuiltIn
from graphcert.models._digest import combined


@dataclass(frozen=True)
class Certifying:
    found: choosing.Found
    # All of DATA, which tells how --classes is spelt. Nothing is learnt from it.
    dataset: Dataset
    # None for smoothing, which takes --noise.
    noiseless: Noiseless | None
    noise: str | None
    classes: str | None
    balanced: bool
    seed: int
    limit: int | None
    command: str
    # For the classifier's `certify`.
    settings: dict[str, Any]

    def __call__(self, pair: Pair, out: Path | None) -> Run | dict[str, Run]:
        classifier = self.classifier(pair, out)
        classifier._command = self.command
        with warnings.catch_warnings():
            # The notes under the table say this.
            warnings.filterwarnings("ignore", "On .* the budget is open", GraphCertWarning)
            ways: dict[str, Callable[..., Run | dict[str, Run]]] = {
                "class": classifier.certify,
                "value": classifier.certify_values,
                "tasks": classifier.certify_tasks,
            }
            test = pair.test[: self.limit]
            return ways[self.found.answers](test, baselines=pair.train, out=out, **self.settings)

    def classifier(self, pair: Pair, out: Path | None) -> AnyClassifier:
        """Its model is the one that came trained, the one that `out` keeps, or a new one."""
        found, kept = self.found, None if out is None else self._kept_model(out)
        if found.untrained:
            found = found._replace(model=kept or copy.copy(found.model))
        classifier: AnyClassifier
        if self.noiseless is None:
            classifier = choosing.smooth(found, self.dataset, self.noise, self.classes)
        else:
            classifier = self.noiseless.classifier(found, self.dataset, self.classes)
            classifier._seed = self.seed
        if found.untrained:
            assert pair.train is not None
            split, how = (
                (pair.train, pair.test),
                (self.seed, self.settings["device"], self.balanced),
            )
            if isinstance(classifier, Smoothed):
                choosing.train_for_noise(found.model, split, classifier.noise, *how)
            else:
                train_for_proof(classifier, split, self.settings.get("budget", {}), *how)
        return classifier

    def _kept_model(self, out: Path) -> BuiltIn | None:
        """The one that was trained for the run in `out`, if one is needed."""
        if self.found.answers == "tasks" and kind_in(out) is not TasksManifest:
            return None
        # The last task is the last to get each graph.
        own = TasksManifest.read(out).parts(out)[-1] if kind_in(out) is TasksManifest else out
        with open_store(own) as store:
            if store.stored is None:
                return None
            total = f"{store.stored.graphs:,} {store.stored.method.task.noun}s"
            note(f"{out} holds {len(store._journal.records):,} of {total} already.")
            if not (self.found.untrained and (out / MODEL).exists()):
                return None
            kept = load(out / MODEL)
            if repr(kept) != repr(self.found.model):
                store.refuse([f"the model (stored: {kept!r}; now: {self.found.model!r})"])
            if ("--balanced" in recorded_words(store.stored.settings.command)) != self.balanced:
                store.refuse(["whether the model was trained with --balanced"])
            return kept


Done = TypeVar("Done")


def run_folds(
    pairs: Sequence[Pair],
    work: Callable[[Pair, Path | None], Done],
    out: Path | None,
    seed: int,
    settings: Mapping[str, str],
) -> list[Done]:
    """`work` gets each pair with its folder, if it has one, and takes up whatever is there already.
    `settings` are those that must not change between the folds."""
    folders: Sequence[Path | None] = [None] * len(pairs)
    if out is not None:
        tests = (bytes.fromhex(fingerprints.data_fingerprint(pair.test)) for pair in pairs)
        wanted = FoldsManifest(len(pairs), seed, combined(tests).hex(), settings)
        wanted.begin(out)
        folders = wanted.parts(out)
    done = []
    for number, (pair, folder) in enumerate(zip(pairs, folders, strict=True), 1):
        note(f"Fold {number} of {len(pairs)}." + f" Seed {seed}." * (number == 1))
        try:
            done.append(work(pair, folder))
        except GraphCertError as error:
            error.args = (f"In fold {number}: {error}",)
            raise
    return done
