"""The ledger of an attack on a stored run."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from graphcert._attacks.plan import AttackPlan, home_of
from graphcert._engine.jobs import Ledger
from graphcert._errors import GraphCertError, UnwrittenWarning, warn
from graphcert._files import spare_users_page
from graphcert._results import fingerprints
from graphcert._results.attacks import FORMAT_VERSION, Outcome, Verdict, read_attacks
from graphcert._results.journal import Journal, Record
from graphcert._results.run import Run
from graphcert._results.storage import values
from graphcert._results.storage.manifests import ATTACKS, REPORT
from graphcert._results.storage.probes import answers_as_before
from graphcert._results.storage.reading import load_folds
from graphcert.models._checks.references import GetReferences
from graphcert.models._classifier import Classifier
from graphcert.models._digest import as_earlier_releases


class AttackLog(Ledger[tuple[Outcome, Verdict]]):
    def __init__(self, plan: AttackPlan, journal: Journal) -> None:
        super().__init__()
        self._plan, self._journal = plan, journal
        attacks, self._settings = read_attacks(journal.records, journal.path), _settings(plan)
        if attacks and self._settings["attack"] not in attacks:
            with as_earlier_releases():
                earlier = _settings(plan)
            self._settings = earlier if earlier["attack"] in attacks else self._settings
        self._name = self._settings["attack"]
        stored = attacks.get(self._name)
        self._begun = stored is not None
        if stored is None:
            return
        self.done = {i: found for i, found in stored.done.items() if i < len(plan.graphs)}
        for index in self.done:
            if not fingerprints.is_same_data(stored.graphs[index], [plan.graphs[index]]):
                raise GraphCertError(
                    f"Graph {index} is not the one that {journal.path} has a finding for. "
                    "Give the graphs that the run certified, or delete that file."
                )

    def begin(self, classifier: Classifier, get_references: GetReferences | None) -> None:
        """The findings would count against the run, so a model that changed must answer alike."""
        run = self._plan.run
        assert run is not None and run.folder is not None
        changed = run.settings.fingerprints.get("model") not in (
            None,
            self._settings["fingerprint"],
        )
        if (
            self._plan.certified
            and changed
            and get_references
            and not answers_as_before(run.folder, get_references())
        ):
            raise GraphCertError(
                "The run certified another model: this one answers its probes differently. Attack "
                "the one that it did, or leave the run out."
            )

    def add(self, index: int, result: tuple[Outcome, Verdict]) -> None:
        outcome, verdict = self.done[index] = result
        if not self._begun:
            self._journal.append(self._settings)
            self._begun = True
        found = {**outcome._asdict(), "votes": list(outcome.votes.items()), **verdict._asdict()}
        found["edits"] = [edit._asdict() for edit in outcome.edits]
        for key in ("scores", "reached", "bounds"):
            if not found[key]:
                del found[key]
        about = {"format_version": FORMAT_VERSION, "attack": self._name, "index": index}
        about["graph"] = self._fingerprint(index)
        self._journal.append(values.encoded(about | found))

    def _fingerprint(self, index: int) -> str:
        return fingerprints.data_fingerprint([self._plan.graphs[index]])[:16]


@contextmanager
def open_log(plan: AttackPlan) -> Iterator[Ledger[tuple[Outcome, Verdict]]]:
    if plan.run is None or plan.run.folder is None:
        yield Ledger()
        return
    with Journal(plan.run.folder / ATTACKS) as journal:
        yield AttackLog(plan, journal)


def _settings(plan: AttackPlan) -> Record:
    """All that decides the findings, under a name that is its digest."""
    classifier = plan.classifier
    settings = {
        "smoothed": plan.target.is_sampled,
        "fingerprint": fingerprints.model_fingerprint(classifier.model),
        "classes": values.encoded(classifier.classes),
        "deterministic": plan.setup.deterministic,
        "budget": values.encoded_budget(plan.budget),
        **{key: getattr(plan, key) for key in ("queries", "method", "samples", "alpha", "seed")},
    }
    if plan.certified and not settings["smoothed"]:
        settings["classifier"] = classifier._method_name
    name = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
    model = repr(classifier.model)
    return {"format_version": FORMAT_VERSION, "attack": name, "model": model, **settings}


def refresh_report(runs: Iterable[Run | None]) -> None:
    """Write the reports of stored runs again, so that they show the findings."""
    for folder, run in {home_of(run): run for run in runs if run and run.folder}.items():
        try:
            spare_users_page(page := folder / REPORT)
            (run if folder == run.folder else load_folds(folder)).report(page)
        except GraphCertError as error:
            warn(
                f"The findings are stored in {folder}, but its report is out of date. {error}",
                UnwrittenWarning,
            )
