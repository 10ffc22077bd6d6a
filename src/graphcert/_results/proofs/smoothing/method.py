"""Smoothing, as a stored run has it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from graphcert._noise.noise import Noise, is_certain
from graphcert._results.description import Description
from graphcert._results.journal import Record
from graphcert._results.method import Decider, Method
from graphcert._results.proof import Proof
from graphcert._results.proofs.smoothing.decider import PoolingDecider
from graphcert._results.proofs.smoothing.description import SmoothingDescription
from graphcert._results.proofs.smoothing.lines import bounds_from
from graphcert._results.settings import Settings
from graphcert._results.storage import values
from graphcert._tasks.task import Task
from graphcert._threats.threat import Room, Threat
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
        self, line: Record, room: Room, classes: Sequence[Label], settings: Settings
    ) -> Proof:
        procedure = self.procedure(settings)
        if line["method"] == "exact" and procedure is None and not self._allows_exact(settings):
            raise ValueError(
                "an exact bound needs noise of only 0s and 1s, and a deterministic model"
            )
        if "dropped" in line and not (self.noise._drops and self.task.shares_graph):
            raise ValueError("only a node that the noise drops may miss a vote")
        return bounds_from(line, room, classes, settings, procedure)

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
        return {axis for axis, coin in enumerate(self.threat.coins) if coin is None}

    def is_hopeless(self, key: str) -> bool:
        return self.noise.required_probability({key: 1}) == math.inf

    def __str__(self) -> str:
        return str(self.noise)
