"""The bounds of a stored line, derived again from its votes."""

from collections.abc import Sequence
from typing import Any

from graphcert._bounds.confidence import Bounds
from graphcert._bounds.rounding import one_minus_up
from graphcert._errors import probability
from graphcert._results.journal import Record
from graphcert._results.proofs.smoothing.evidence import Evidence
from graphcert._results.proofs.smoothing.proof import VoteBounds
from graphcert._results.settings import Settings
from graphcert._results.storage.values import count_from, label_from
from graphcert._threats.threat import Room
from graphcert._types import Label

# Another build of SciPy may derive bounds that differ by this much. The safer ones are then used.
_DRIFT = 1e-12
_PROCEDURES = ("fixed", "sequential", "exact", "given")


def bounds_from(
    line: Record, room: Room, classes: Sequence[Label], settings: Settings, procedure: str | None
) -> VoteBounds:
    bounds = Bounds(*(probability(line[key], key) for key in Bounds._fields))
    prediction = label_from(line["prediction"])
    if line["method"] not in ([procedure] if procedure else _PROCEDURES):
        raise ValueError(f"the method {line['method']!r} does not fit run.json")
    if line["method"] == "given":
        if line["votes"] is not None or bounds.p_upper > one_minus_up(bounds.p_lower):
            raise ValueError("given bounds have no votes, and a p_upper of at most 1 - p_lower")
        return VoteBounds(room, bounds, prediction)
    evidence = _evidence_from(line, classes, settings)
    # True equals 1: keep the spelling of the line.
    leader = prediction if prediction == evidence.leader else evidence.leader
    return VoteBounds(room, _supported(bounds, evidence.bounds()), leader, evidence)


def _supported(stored: Bounds, derived: Bounds) -> Bounds:
    for name, claim, truth in zip(Bounds._fields, stored, derived, strict=True):
        if abs(claim - truth) > _DRIFT:
            raise ValueError(f"{name} is {claim!r}, but the votes give {truth!r}")
    return Bounds(min(stored.p_lower, derived.p_lower), max(stored.p_upper, derived.p_upper))


def _evidence_from(line: Record, classes: Sequence[Label], settings: Settings) -> Evidence:
    in_pilot, in_votes = map(count_from, line.get("dropped", (0, 0)))
    pilot = _counts_from(line["pilot"], classes, in_pilot)
    votes = _counts_from(line["votes"], classes, in_votes)
    votes = {classes[count_from(i)]: 0 for i in line.get("zeros", ())} | votes
    alpha = probability(line["alpha"], "alpha", strict=True)
    method, planned = line["method"], count_from(line["planned"])
    drawn = sum(votes.values()) + in_votes
    agreed: dict[str, tuple[Any, Any]] = {
        "alpha": (alpha, settings.alpha),
        "the sum of the pilot": (
            sum(pilot.values()) + in_pilot,
            1 if method == "exact" else settings.pilot,
        ),
        # Where a sequential run may stop is checked when its bounds are derived.
        "the number of votes": {
            "fixed": (drawn, settings.samples),
            "sequential": (planned, settings.samples),
            "exact": (drawn, 1),
        }[method],
    }
    for what, (found, expected) in agreed.items():
        if expected is not None and found != expected:
            raise ValueError(f"{what} is {found}, but run.json calls for {expected}")
    return Evidence(pilot, votes, alpha, method, planned, (in_pilot, in_votes))


def _counts_from(counts: Any, classes: Sequence[Label], dropped: int) -> dict[Label, int]:
    """A line that was written before a class first appeared has no count for it."""
    if not isinstance(counts, list) or len(counts) > len(classes) or not any([*counts, dropped]):
        raise ValueError(f"{counts!r} are not counts for the classes {list(classes)}")
    return {k: n for k, n in zip(classes, map(count_from, counts), strict=False) if n}
