"""What readers are told of smoothing."""

import math
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np

from graphcert._bounds import decide
from graphcert._results.description import Description, PageColumn
from graphcert._results.proofs.smoothing.proof import VoteBounds
from graphcert._results.tally import Clock, Radii, Tally
from graphcert._threats.budget import format_budget
from graphcert._threats.pairs.flips import any_outside
from graphcert._threats.pairs.region import describe
from graphcert._threats.regions import AnyRegion
from graphcert._threats.toml import spelling
from graphcert._wording import counted

if TYPE_CHECKING:
    from graphcert._results.certificate import Certificate


class SmoothingDescription(Description):
    scope = "Certificates are about the smoothed classifier, never about the base model."
    remedy = "Try other noise."
    main_fact = "Noise"
    undefended = "without noise"
    role_title, regions_flag = "Noise", "noise"
    derivation = "bounds were derived again from their votes"
    rechecking = "in exact rational arithmetic"
    unchecked = (
        "verify cannot check that the votes came from the model under this noise, or that the "
        "labels and region sizes are those of the data. Only repeating the run with its seed shows "
        "that."
    )
    # What is drawn for each graph.
    draws: ClassVar[str] = "Votes"

    @property
    def is_statistical(self) -> bool:
        """Noise of only 0s and 1s leaves nothing to chance, unless the model is random."""
        return any(c._proof.risk or c._proof.given for c in self.run)

    @property
    def legend(self) -> str:
        if not self.is_statistical:
            return ""
        return "`p_lower` bounds the prediction's probability under noise from below."

    def alpha(self) -> float | None:
        """The largest chance that one of the certificates is false, if that is known."""
        evidence = [cast(VoteBounds, c._proof).evidence for c in self.run]
        if self.run.settings.alpha is not None or not all(evidence):
            return self.run.settings.alpha
        return max(each.alpha for each in evidence if each)

    def proviso(self) -> str:
        if not self.is_statistical:
            return super().proviso()
        if (alpha := self.alpha()) is None:
            return f"The proofs are for {self.subject}, and assume the bounds that were given."
        chance = f"each one's chance of being wrong is at most {100 * alpha:.13g}%"
        return f"The proofs are for {self.subject}, and {chance}."

    def certainty(self) -> str:
        if not self.is_statistical:
            return super().certainty()
        if (alpha := self.alpha()) is None:
            return f"If its bounds hold for each {self.run._noun}"
        return f"With probability at least {1 - alpha:.15g} for each {self.run._noun}"

    def facts(self) -> dict[str, str]:
        run, settings = self.run, self.run.settings
        if not self.is_statistical:
            return {"Noise": str(self.method)}
        drawn = sum(certificate.samples for certificate in run) / len(run)
        chance = [f"{k} {v}" for k in ("alpha", "seed") if (v := getattr(settings, k)) is not None]
        votes = ", ".join([f"{drawn:,.0f} per {run._noun}", *chance])
        return {"Noise": str(self.method), self.draws: votes if drawn else ""}

    def settings(self) -> dict[str, object]:
        settings, each = self.run.settings, f"a {self.run._noun}"
        until = None if settings.until is None else format_budget(settings.until)
        if not self.is_statistical:
            return {"Method": f"{self.method.name}, exact", "Until": until}
        most = "up to " if until else ""
        return {
            "Samples": settings.samples and f"{most}{settings.samples:,} {each}",
            "Pilot": settings.pilot and f"{settings.pilot:,} {each}",
            "Alpha": self.alpha(),
            "Seed": settings.seed,
            "Until": until,
        }

    def cautions(self, any_radii: Radii | None = None) -> list[str]:
        found, run, noun = [], self.run, self.run._noun
        if run.abstentions == len(run):
            found.append(
                f"The classifier abstained on every {noun}, so nothing is certified. Use weaker "
                "noise, a model that was trained on this noise, or more samples."
            )
        if capped := self._capped(any_radii):
            found.append(
                f"On {capped:,} of {counted(len(run), noun)} every vote agreed, so the number of "
                "samples, not the model, caps the radius. `graphcert plan` says how many samples a "
                "budget needs."
            )
        if run.settings.until is not None and self.is_statistical:
            found.append(
                f"{noun.capitalize()}s stopped early, once the budget of `until` was settled. "
                "Other budgets are valid too, but a full run would certify more."
            )
        return found

    def _capped(self, any_radii: Radii | None) -> int:
        """The graphs with unanimous votes on which more of them could certify more."""
        capped, regions = np.array([c.capped for c in self.run]), self.run.noise.regions
        # Where every region is erased or left alone, a flip is free or hopeless at any vote share.
        if not capped.any() or all(r.erased or r.add == r.delete == 0 for r in regions):
            return 0
        radii = any_radii or Tally(self.run).radii("any", Clock(1.0))
        return int(np.count_nonzero(capped & np.isfinite(radii.low)))

    def document(self) -> dict[str, Any]:
        noise = {"noise": [spelling(region) for region in self.run.noise.regions]}
        return noise if self.is_statistical else noise | {"samples": None, "alpha": None}

    def cost(self, key: str, steps: int) -> float:
        return decide.required_up(self.largest.problem({key: steps}))

    def keys_cautions(self) -> list[str]:
        run = self.run
        bare = [region.name for region in run.noise._pairs if region.add == region.delete == 0]
        in_bare = (c._capacity.most_steps(name) for name in bare for c in run)
        if not any_outside([c._capacity for c in run]) and not any(in_bare):
            return []
        return [
            "Some pairs get no noise, and no flip of those is certified, so `any` stays at 0 "
            "on graphs that have them. Budgets that name regions leave them out."
        ]

    def regions(self) -> list[tuple[AnyRegion, str]]:
        return [
            (region, describe(region, ", ") + (" (erased)" if region.erased else ""))
            for region in self.run.noise.regions
        ]

    @classmethod
    def row(cls, certificate: "Certificate") -> dict[str, Any]:
        own = _fields(certificate, "samples", "p_lower", "p_upper", "anchored", "capped")
        return {**own, "radius": certificate.radius("any")}

    @classmethod
    def certificate_document(cls, certificate: "Certificate") -> dict[str, Any]:
        return _fields(certificate, "votes", "samples", "p_lower", "p_upper")

    @classmethod
    def certificate_facts(cls, certificate: "Certificate") -> dict[str, str]:
        if not (certificate._proof.risk or certificate._proof.given):
            return {}
        return {"p_lower": repr(certificate.p_lower), "p_upper": repr(certificate.p_upper)}

    def page_columns(self) -> list[PageColumn]:
        if not self.is_statistical:
            return []
        # Rounded down, so that it stays a lower bound.
        bounds = [c.p_lower and math.floor(c.p_lower * 1e6) / 1e6 for c in self.run]
        columns = [PageColumn("p_lower", "bound", bounds)]
        if len({c.samples for c in self.run}) > 1:
            columns.insert(0, PageColumn("Votes", "count", [c.samples or None for c in self.run]))
        return columns


def _fields(certificate: "Certificate", *names: str) -> dict[str, Any]:
    return {name: getattr(certificate, name) for name in names}
