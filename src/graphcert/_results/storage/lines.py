"""A certificate as a line of certificates.jsonl. Reading one derives its bounds again."""

import math
from collections.abc import Iterable
from typing import Any

from graphcert._bounds.confidence import Bounds
from graphcert._bounds.rounding import one_minus_up
from graphcert._errors import probability
from graphcert._graphs.derived import marks
from graphcert._results.certificate import Certificate
from graphcert._results.journal import Record
from graphcert._results.proofs.smoothing.evidence import Evidence
from graphcert._results.room import Room
from graphcert._results.storage import values
from graphcert._results.storage.header import HEADER, Header
from graphcert._results.storage.values import count_from, label_from, typed
from graphcert._threats.budget import Sizes
from graphcert._types import Label

# Another build of SciPy may derive bounds that differ by this much. The safer ones are then used.
_DRIFT = 1e-12


def labels_of(certificate: Certificate) -> list[Label]:
    """The classes that its line needs."""
    evidence = certificate._evidence
    return [*evidence.pilot, *evidence.votes] if evidence else []


def line_of(index: int, certificate: Certificate, header: Header) -> Record:
    line = {
        "index": index,
        "name": certificate.name,
        "y": values.encoded(certificate.y),
        "prediction": values.encoded(certificate.prediction),
        "pilot": None,
        "votes": None,
        "p_lower": certificate.p_lower,
        "p_upper": certificate.p_upper,
        "sizes": [values.encoded_flips(size) for size in certificate._room.sizes],
        "edge_features": bool(certificate._room.edge_features),
        "anchored": certificate.anchored,
        "method": "given",
    }
    if certificate._derived:
        line["derived"] = marks.names(certificate._derived)
    if evidence := certificate._evidence:
        line["pilot"] = [evidence.pilot.get(label, 0) for label in header.classes]
        line["votes"] = [evidence.votes.get(label, 0) for label in header.classes]
        line |= {"method": evidence.method, "alpha": evidence.alpha, "planned": evidence.planned}
        if zeros := [i for i, label in enumerate(header.classes) if evidence.votes.get(label) == 0]:
            line["zeros"] = zeros
    return line


def read_lines(lines: Iterable[Record], header: Header) -> tuple[dict[int, Certificate], list[str]]:
    """The certificates of the sound lines by index, and what is wrong with the other lines."""
    found: dict[int, Certificate] = {}
    problems = []
    for number, line in enumerate(lines, 1):
        try:
            index = count_from(line["index"])
            if index in found or index >= header.graphs:
                raise ValueError("its index is used twice, or lies outside the run")
            found[index] = _certificate_from(line, header)
        except values.MALFORMED as error:
            problems.append(f"line {number} (graph {line.get('index')}): {values.reason(error)}")
    return found, problems


def _certificate_from(line: Record, header: Header) -> Certificate:
    bounds = Bounds(*(probability(line[key], key) for key in Bounds._fields))
    prediction = label_from(line["prediction"])
    if line["method"] not in ([header.method] if header.method else _METHODS):
        raise ValueError(f"the method {line['method']!r} does not fit {HEADER}")
    if line["method"] == "given":
        if line["votes"] is not None or bounds.p_upper > one_minus_up(bounds.p_lower):
            raise ValueError("given bounds have no votes, and a p_upper of at most 1 - p_lower")
        evidence, leader = None, prediction
    else:
        evidence = _evidence_from(line, header)
        bounds = _supported(bounds, evidence.bounds())
        # True equals 1: keep the spelling of the line.
        leader = prediction if prediction == evidence.leader else evidence.leader
    if (header.noise.anchored or line.get("derived")) and not line["anchored"]:
        raise ValueError("the noise or the graph is anchored, and the line denies it")
    certificate = Certificate(
        header.noise,
        Room(header.noise._axes, _sizes_from(line, header), typed(line, "edge_features", bool)),
        bounds,
        leader,
        evidence=evidence,
        y=label_from(line["y"]),
        name=typed(line, "name", str | None),
        anchored=typed(line, "anchored", bool),
        derived=marks.named(line.get("derived", ())),
    )
    if certificate.prediction != prediction:
        raise ValueError(
            f"the prediction is {prediction!r}, but the line supports {certificate.prediction!r}"
        )
    return certificate


_METHODS = ("fixed", "sequential", "exact", "given")


def _supported(stored: Bounds, derived: Bounds) -> Bounds:
    for name, claim, truth in zip(Bounds._fields, stored, derived, strict=True):
        if abs(claim - truth) > _DRIFT:
            raise ValueError(f"{name} is {claim!r}, but the votes give {truth!r}")
    return Bounds(min(stored.p_lower, derived.p_lower), max(stored.p_upper, derived.p_upper))


def _evidence_from(line: Record, header: Header) -> Evidence:
    pilot, votes = (_counts_from(line[key], header) for key in ("pilot", "votes"))
    votes = {header.classes[count_from(i)]: 0 for i in line.get("zeros", ())} | votes
    alpha = probability(line["alpha"], "alpha", strict=True)
    method, planned, settings = line["method"], count_from(line["planned"]), header.settings
    if method == "exact" and not header.allows_exact:
        raise ValueError("an exact bound needs noise of only 0s and 1s, and a deterministic model")
    drawn = sum(votes.values())
    agreed: dict[str, tuple[Any, Any]] = {
        "alpha": (alpha, settings.alpha),
        "the sum of the pilot": (sum(pilot.values()), 1 if method == "exact" else settings.pilot),
        # Where a sequential run may stop is checked when its bounds are derived.
        "the number of votes": {
            "fixed": (drawn, settings.samples),
            "sequential": (planned, settings.samples),
            "exact": (drawn, 1),
        }[method],
    }
    for what, (found, expected) in agreed.items():
        if expected is not None and found != expected:
            raise ValueError(f"{what} is {found}, but {HEADER} calls for {expected}")
    return Evidence(pilot, votes, alpha, method, planned)


def _counts_from(counts: Any, header: Header) -> dict[Label, int]:
    """A line that was written before a class first appeared has no count for it."""
    if not isinstance(counts, list) or len(counts) > len(header.classes) or not any(counts):
        raise ValueError(f"{counts!r} are not counts for the classes {list(header.classes)}")
    return {k: n for k, n in zip(header.classes, map(count_from, counts), strict=False) if n}


def _sizes_from(line: Record, header: Header) -> Sizes:
    sizes = tuple(map(values.flips_from, line["sizes"]))
    if sizes == header.noise._axes.unlimited:
        return sizes
    if len(sizes) != len(header.noise._axes.coins) or math.inf in sizes:
        raise ValueError("its sizes do not fit the regions")
    pairs = int(sum(sizes))
    # n(n - 1)/2 pairs make 8 * pairs + 1 a square; n(n - 1) ordered ones, 4 * pairs + 1.
    if not any(math.isqrt(square) ** 2 == square for square in (8 * pairs + 1, 4 * pairs + 1)):
        raise ValueError(f"its sizes add up to {pairs} pairs, which no graph has")
    return sizes
