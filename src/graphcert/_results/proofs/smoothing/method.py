"""Smoothing, as a stored run and its readers see it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self, cast

import numpy as np

from graphcert._noise.noise import Noise, is_certain
from graphcert._results.journal import Record
from graphcert._results.method import Decider, Method
from graphcert._results.proof import Proof
from graphcert._results.proofs.smoothing.decider import PoolingDecider
from graphcert._results.proofs.smoothing.lines import bounds_from
from graphcert._results.proofs.smoothing.proof import VoteBounds
from graphcert._results.results import Results
from graphcert._results.settings import Settings
from graphcert._results.storage import values
from graphcert._results.tally import Clock, Radii, Tally
from graphcert._tasks.task import Task
from graphcert._threats.threat import Room, Threat
from graphcert._types import Label


@dataclass(frozen=True)
class Smoothing(Method):
    noise: Noise
    task: Task = Method.task

    name, adjective = "smoothing", "smoothed"
    decider: ClassVar[type[Decider]] = PoolingDecider
    scope = "Certificates are about the smoothed classifier, never about the base model."
    remedy, derivation = "Try other noise.", "bounds were derived again from their votes"
    rechecking = "in exact rational arithmetic"
    unchecked = (
        "verify cannot check that the votes came from the model under this noise, or that the "
        "labels and region sizes are those of the data. Only repeating the run with its seed shows "
        "that."
    )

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
        if "dropped" in line and not (self.noise._drops and self.task.noun == "node"):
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

    def alpha(self, run: Results) -> float | None:
        evidence = [cast(VoteBounds, c._proof).evidence for c in run]
        if run.settings.alpha is not None or not all(evidence):
            return run.settings.alpha
        return max(each.alpha for each in evidence if each)

    def certainty(self, run: Results) -> str:
        if (alpha := self.alpha(run)) is None:
            return f"If its bounds hold for each {self.task.noun}"
        return f"With probability at least {1 - alpha:.15g} for each {self.task.noun}"

    def facts(self, run: Results) -> dict[str, str]:
        drawn, settings = sum(c.samples for c in run) / len(run), run.settings
        chance = [f"{k} {v}" for k in ("alpha", "seed") if (v := getattr(settings, k)) is not None]
        votes = ", ".join([f"{drawn:,.0f} per {self.task.noun}", *chance])
        return {"Noise": str(self), "Votes": votes if drawn else ""}

    def cautions(self, run: Results, any_radii: Radii | None) -> list[str]:
        found, noun = [], self.task.noun
        if run.abstentions == len(run):
            found.append(
                f"The classifier abstained on every {noun}, so nothing is certified. Use weaker "
                "noise, a model that was trained on this noise, or more samples."
            )
        if capped := self._capped(run, any_radii):
            found.append(
                f"On {capped:,} of {len(run):,} {noun}s every vote agreed, so the number of "
                "samples, not the model, caps the radius. `graphcert plan` says how many samples a "
                "budget needs."
            )
        if run.settings.until is not None:
            found.append(
                f"{noun.capitalize()}s stopped early, once the budget of `until` was settled. "
                "Other budgets are valid too, but a full run would certify more."
            )
        return found

    def _capped(self, run: Results, any_radii: Radii | None) -> int:
        """The graphs with unanimous votes on which more of them could certify more."""
        capped = np.array([c.capped for c in run])
        # Where every region is erased or left alone, a flip is free or hopeless at any vote share.
        if not capped.any() or all(r.erased or r.add == r.delete == 0 for r in self.noise.regions):
            return 0
        radii = any_radii or Tally(run).radii("any", Clock(1.0))
        return int(np.count_nonzero(capped & np.isfinite(radii.low)))

    def __str__(self) -> str:
        return str(self.noise)
