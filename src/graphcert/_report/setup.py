"""How a run was made, for the end of its report."""

from contextlib import suppress

from graphcert._errors import GraphCertError
from graphcert._noise.noise import Noise
from graphcert._results.results import Results
from graphcert._text import one_line
from graphcert._threats.budget import format_budget
from graphcert._threats.pairs import toml
from graphcert._threats.pairs.region import Region, describe


class Setup:
    def __init__(self, run: Results) -> None:
        self.run, self.method, self.noun = run, run._method, run._noun

    def settings(self) -> list[tuple[str, str]]:
        run, settings = self.run, self.run.settings
        until = None if settings.until is None else format_budget(settings.until)
        each = f"a {self.noun}"
        rows = {
            "Data": settings.data,
            f"{self.noun.capitalize()}s": f"{len(run):,}",
            "Model": settings.model,
            "Method": None if self.method.noise else self.method.name,
            **self.method.options(),
            "Samples": settings.samples and f"{'up to ' * bool(until)}{settings.samples:,} {each}",
            "Pilot": settings.pilot and f"{settings.pilot:,} {each}",
            "Alpha": self.method.alpha(run),
            # Without noise, only a command that split the data has a seed to speak of.
            "Seed": settings.seed if self.method.noise else settings.seed or None,
            "Until": until,
            "Anchored": "yes" if run.anchored else "no",
            "Random model": "yes" if settings.deterministic is False else None,
            "Versions": ", ".join(f"{k} {v}" for k, v in settings.versions.items()) or None,
            **{f"Digest of {k}": one_line(v, 17) for k, v in settings.fingerprints.items()},
        }
        return [(name, str(value)) for name, value in rows.items() if value is not None]

    def regions(self) -> list[tuple[str, str, str]]:
        """Each one's name and rule, and its noise or role, if it has one."""
        regions = self._regions()
        if not self.method.noise:
            regions = tuple(sorted(regions, key=lambda region: not isinstance(region, Region)))
        if self.method.noise:
            roles = [describe(r, ", ") + " (erased)" * r.erased for r in regions]
        else:
            roles = self.method.region_roles() or [""] * len(regions)
        return [
            (region.name, one_line(region._place(), 90), role)
            for region, role in zip(regions, roles, strict=False)
        ]

    def noise_file(self) -> str | None:
        with suppress(GraphCertError):  # A Python function has no spelling there.
            return toml.dumps(regions) if (regions := self._regions()) else None
        return None

    def _regions(self) -> tuple[toml.AnyRegion, ...]:
        """Without noise, the default region is not worth showing."""
        if (noise := self.method.pair_regions()) is None:
            return ()
        if self.method.noise:
            return noise.regions
        return () if noise._without_noise() == Noise.uniform() else noise.regions
