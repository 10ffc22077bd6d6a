"""Checks a stored run against itself, and a sample of its budgets against independent code."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from graphcert._bounds import fronts
from graphcert._errors import GraphCertError
from graphcert._results.certificate import Certificate
from graphcert._results.journal import DamagedError, read_journal
from graphcert._results.method import Method
from graphcert._results.proofs.smoothing import Smoothing
from graphcert._results.storage.header import CERTIFICATES, MODEL, Header, read_header
from graphcert._results.storage.lines import read_lines
from graphcert._results.storage.model_file import stray_model
from graphcert._threats.budget import format_budget
from graphcert.models import _saving

_MOST_GRAPHS = 20
_KEYS_PER_GRAPH = 3
_MOST_FLIPS = 256


@dataclass
class Audit:
    graphs: int = 0
    # Lines whose proofs were derived again, and lines that hold only what is claimed.
    derived: int = 0
    given: int = 0
    # Certified budgets that independent code confirmed.
    confirmed: int = 0
    anchored: bool = False
    problems: list[str] = field(default_factory=list)
    method: type[Method] = Smoothing
    # Graphs with counterexamples, and those of them that the run's own model answered again.
    broken: int = 0
    replayed: int = 0
    noun: str = "graph"


def audit(folder: Path) -> Audit:
    try:
        header = read_header(folder)
        lines = read_journal(folder / CERTIFICATES)
    except DamagedError as error:
        return Audit(problems=[str(error)])
    certificates, problems = read_lines(lines, header)
    noun = header.method.task.noun
    present = {line["index"] for line in lines if type(line.get("index")) is int}
    if missing := header.graphs - sum(0 <= index < header.graphs for index in present):
        first = next(index for index in range(header.graphs) if index not in present)
        problems.append(
            f"{missing:,} of {header.graphs:,} {noun}s have no line, starting with {noun} {first}: "
            "the run is unfinished, or lines were removed"
        )
    given = sum(certificate._proof.given for certificate in certificates.values())
    anchored = any(certificate.anchored for certificate in certificates.values())
    derived, kind = len(certificates) - given, type(header.method)
    result = Audit(header.graphs, derived, given, 0, anchored, problems, kind, noun=noun)

    if (asked := header.method.budget_asked()) is not None:
        broken = {i: c for i, c in certificates.items() if c._proof.verdict(asked) == "broken"}
        result.broken = len(broken)
        _replay(broken, folder, header, result)

    chooser = random.Random(0)
    answered = [index for index, each in certificates.items() if each._proof.claims({})]
    sampled = min(len(answered), _MOST_GRAPHS) if kind.rechecking else 0
    for index in chooser.sample(answered, sampled):
        for budget in _largest_budgets(certificates[index], chooser):
            verdict, checked = certificates[index]._proof.recheck(budget)
            result.confirmed += bool(verdict and checked)
            if not verdict:
                problems.append(
                    f"{noun} {index}: {format_budget(checked)} is certified, but {kind.refuter} "
                    "refutes it. This is a bug in graphcert; please report it"
                )
    return result


def _replay(broken: dict[int, Certificate], folder: Path, header: Header, result: Audit) -> None:
    """Where the run keeps its model, ask that about each stored counterexample."""
    if not (folder / MODEL).exists():
        return
    try:
        if stray := stray_model(folder, header.method, header.settings.fingerprints.get("model")):
            raise GraphCertError(stray)
        model = _saving.load(folder / MODEL)
        outcomes = {index: each._proof.replay(model) for index, each in broken.items()}
    except GraphCertError as error:
        result.problems.append(str(error))
        return
    result.replayed = sum(outcome is True for outcome in outcomes.values())
    result.problems += [
        f"graph {index}: the run's model does not give the answers of its counterexample"
        for index, outcome in outcomes.items()
        if outcome is False
    ]


def _largest_budgets(certificate: Certificate, chooser: random.Random) -> Iterator[dict[str, int]]:
    """Budgets at the edge of what is certified, where an error would show."""

    def widened(budget: dict[str, int], key: str) -> dict[str, int]:
        most = min(_MOST_FLIPS, certificate._room.capacity(key, list(budget)))
        flips = fronts.largest(lambda n: certificate._proof.claims({**budget, key: n}), 0, most)
        return {**budget, key: int(flips)}

    keys = [key for key in certificate._room.threat.default_keys if certificate._room.capacity(key)]
    keys = chooser.sample(keys, min(len(keys), _KEYS_PER_GRAPH))
    alone = [widened({}, key) for key in ["any", *keys]]
    yield from alone
    if len(keys) > 1:
        yield widened({keys[0]: (alone[1][keys[0]] + 1) // 2}, keys[1])
