"""Smoothing as a stored run has it. The bounds of a line are derived again from its votes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from graphcert._bounds.confidence import Bounds
from graphcert._bounds.rounding import one_minus_up
from graphcert._errors import probability
from graphcert._noise.noise import Noise, is_certain
from graphcert._results.description import Description
from graphcert._results.journal import Record
from graphcert._results.method import Decider, Method
from graphcert._results.proof import Proof
from graphcert._results.proofs.smoothing.description import SmoothingDescription
from graphcert._results.proofs.smoothing.proof import Evidence, PoolingDecider, VoteBounds
from graphcert._results.settings import Settings
from graphcert._results.storage import values
from graphcert._results.storage.values import count_from, label_from
from graphcert._tasks.task import Task
from graphcert._threats.threat import Capacity, Threat
from graphcert._types import Label


@dataclass(frozen=True)
class Smoothing(Method):
    noise: Noise
    task: Task = Method.task

    name, adjective = "smoothing", "smoothed"
    decider: ClassVar[type[Decider]] = PoolingDecider
    description: ClassVar[type[Description]] = SmoothingDescription

    @property
    def threat(self) -> Threat:
        return self.noise._threat

    def stored(self) -> Record:
        # Here "method" in run.json is the procedure.
        return {"proof": self.name, "regions": values.encoded_noise(self.noise)}

    @classmethod
    def from_stored(cls, document: Record) -> Self:
        return cls(values.noise_from(document["regions"]))

    def proof_from(
        self, line: Record, capacity: Capacity, classes: Sequence[Label], settings: Settings
    ) -> Proof:
        procedure = self.procedure(settings)
        if line["method"] == "exact" and procedure is None and not self._allows_exact(settings):
            raise ValueError(
                "an exact bound needs noise of only 0s and 1s, and a deterministic model"
            )
        if "dropped" in line and not (self.noise._drops and self.task.shares_graph):
            raise ValueError("only a node that the noise drops may miss a vote")
        return bounds_from(line, capacity, classes, settings, procedure)

    def procedure(self, settings: Settings) -> str | None:
        """How every bound was made; None for a run that was put together from certificates."""
        if settings.samples is None:
            return None
        if self._allows_exact(settings):
            return "exact"
        return "fixed" if settings.until is None else "sequential"

    def _allows_exact(self, settings: Settings) -> bool:
        return settings.deterministic is True and is_certain(self.noise)

    def differences(self, stored: Method) -> list[str]:
        found = super().differences(stored)
        if not found or not isinstance(stored, Smoothing):
            return found
        if values.encoded_noise(stored.noise) == values.encoded_noise(self.noise):
            return []  # The task differs, which is said elsewhere.
        detail = "its rules" if str(stored) == str(self) else f"stored: {stored}; now: {self}"
        return [f"the noise ({detail})"]

    def completed(self, settings: Settings, proofs: Sequence[Proof]) -> Settings:
        exact = any(not proof.given and not proof.risk for proof in proofs)
        return replace(settings, deterministic=True) if exact else settings

    def free_axes(self) -> set[int]:
        return {axis for axis, law in enumerate(self.threat.bernoulli) if law is None}

    def is_hopeless(self, key: str) -> bool:
        return self.noise.required_probability({key: 1}) == math.inf

    def __str__(self) -> str:
        return str(self.noise)


# Another build of SciPy may derive bounds that differ by this much. The safer ones are then used.
_DRIFT = 1e-12
_PROCEDURES = ("fixed", "sequential", "exact", "given")


def bounds_from(
    line: Record,
    capacity: Capacity,
    classes: Sequence[Label],
    settings: Settings,
    procedure: str | None,
) -> VoteBounds:
    bounds = Bounds(*(probability(line[key], key) for key in Bounds._fields))
    prediction = label_from(line["prediction"])
    if line["method"] not in ([procedure] if procedure else _PROCEDURES):
        raise ValueError(f"the method {line['method']!r} does not fit run.json")
    if line["method"] == "given":
        if line["votes"] is not None or bounds.p_upper > one_minus_up(bounds.p_lower):
            raise ValueError("given bounds have no votes, and a p_upper of at most 1 - p_lower")
        return VoteBounds(capacity, bounds, prediction)
    evidence = _evidence_from(line, classes, settings)
    # True equals 1: keep the spelling of the line.
    leader = prediction if prediction == evidence.leader else evidence.leader
    return VoteBounds(capacity, _supported(bounds, evidence.bounds()), leader, evidence)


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
