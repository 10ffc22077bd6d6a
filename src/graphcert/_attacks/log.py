"""attacks.jsonl, beside a run: a line for each attack's settings, and one for each finding."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, get_args

from graphcert._attacks.findings import Outcome, Status, Verdict
from graphcert._errors import GraphCertError, probability
from graphcert._results import fingerprints
from graphcert._results.journal import Journal, Record
from graphcert._results.storage import values
from graphcert._results.storage.values import count_from, label_from, typed

if TYPE_CHECKING:
    from graphcert._attacks.plan import Plan

FORMAT_VERSION = 1
ATTACKS = "attacks.jsonl"


class Attack(NamedTuple):
    """One attack as it is stored."""

    smoothed: bool
    model: str  # its fingerprint
    budget: dict[str, float]
    done: dict[int, tuple[Outcome, Verdict]]
    graphs: dict[int, str]  # their fingerprints


class Log:
    """The findings of one plan. Without a journal it only remembers them."""

    def __init__(self, plan: "Plan", journal: Journal | None) -> None:
        self._plan, self._journal = plan, journal
        self.done: dict[int, tuple[Outcome, Verdict]] = {}
        if journal is None:
            return
        self._settings = _settings(plan)
        self._name = self._settings["attack"]
        stored = read_attacks(journal.records, journal.path).get(self._name)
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

    def add(self, index: int, outcome: Outcome, verdict: Verdict) -> None:
        self.done[index] = outcome, verdict
        if self._journal is None:
            return
        if not self._begun:
            self._journal.append(self._settings)
            self._begun = True
        found = {**outcome._asdict(), "votes": list(outcome.votes.items()), **verdict._asdict()}
        about = {"attack": self._name, "index": index, "graph": self._fingerprint(index)}
        self._journal.append(values.encoded(about | found))

    def _fingerprint(self, index: int) -> str:
        return fingerprints.data_fingerprint([self._plan.graphs[index]])[:16]


@contextmanager
def open_log(plan: "Plan") -> Iterator[Log]:
    if plan.run is None or plan.run.folder is None:
        yield Log(plan, None)
        return
    with Journal(plan.run.folder / ATTACKS) as journal:
        yield Log(plan, journal)


def read_attacks(records: list[Record], path: Path) -> dict[str, Attack]:
    """The attacks by name, the oldest first."""
    attacks: dict[str, Attack] = {}
    for number, record in enumerate(records, 1):
        version = record.get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise GraphCertError(
                f"{path} has format version {version}, from a newer graphcert; this one reads "
                f"version {FORMAT_VERSION}. Upgrade graphcert."
            )
        try:
            name = typed(record, "attack", str)
            if version is not None:
                budget = {key: values.flips_from(n) for key, n in record["budget"].items()}
                about = typed(record, "smoothed", bool), typed(record, "fingerprint", str)
                attacks.setdefault(name, Attack(*about, budget, {}, {}))
            else:
                index = count_from(record["index"])
                attacks[name].done[index] = _outcome_from(record), _verdict_from(record)
                attacks[name].graphs[index] = typed(record, "graph", str)
        except values.MALFORMED as error:
            raise GraphCertError(
                f"Line {number} of {path} is damaged: {values.reason(error)}. Delete that line or "
                "the file, and attack again."
            ) from error
    return attacks


def _settings(plan: "Plan") -> Record:
    """All that decides the findings, under a name that is its digest."""
    victim = plan.victim
    settings = {
        "smoothed": plan.smoothed,
        "fingerprint": fingerprints.model_fingerprint(victim.model),
        "classes": values.encoded(victim.classes),
        "deterministic": victim.deterministic,
        "budget": {key: values.encoded_flips(count) for key, count in plan.budget.items()},
        **{key: getattr(plan, key) for key in ("queries", "method", "samples", "alpha", "seed")},
    }
    name = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
    model = repr(victim.model)
    return {"format_version": FORMAT_VERSION, "attack": name, "model": model, **settings}


def _outcome_from(line: Record) -> Outcome:
    flips = tuple((count_from(u), count_from(v)) for u, v in line["flips"])
    spent = tuple(map(count_from, line["spent"]))
    if line["status"] not in get_args(Status):
        raise ValueError(f"status cannot be {line['status']!r}")
    if (line["status"] == "broken") != bool(flips) or sum(spent) != len(flips):
        raise ValueError("its flips do not fit the rest")
    return Outcome(
        line["status"],
        label_from(line["prediction"]),
        typed(line, "method", str | None),
        count_from(line["queries"]),
        flips,
        spent,
        label_from(line["answer"]),
        {label_from(label): count_from(count) for label, count in line["votes"]},
    )


def _verdict_from(line: Record) -> Verdict:
    alphas = (probability(line[key], key) for key in ("certificate_alpha", "confirmation_alpha"))
    return Verdict(typed(line, "violation", bool), *alphas)
