"""Attacks against certificates: which finds lie inside one, and how many alpha allows for."""

from collections.abc import Mapping, Sequence

from scipy import special

from graphcert._attacks.allowances import allowances_of
from graphcert._attacks.findings import Findings, Outcome, Verdict
from graphcert._results.certificate import Certificate
from graphcert._threats.budget import format_budget


def judge(
    certificate: Certificate, budget: Mapping[str, float], outcome: Outcome, alpha: float
) -> Verdict:
    """`alpha` is the chance that the confirmation errs."""
    room, evidence = certificate._room, certificate._evidence
    reached = {axis for flips, axes in allowances_of(room.axes, budget) if flips for axis in axes}
    at_risk = any(
        room.sizes[axis] and _covers(certificate, [0] * axis + [1]) for axis in sorted(reached)
    )
    own_alpha = 0.0 if evidence is None or evidence.method == "exact" else evidence.alpha
    violation = outcome.status == "broken" and _covers(certificate, outcome.spent)
    return Verdict(violation, at_risk * own_alpha, at_risk * alpha)


def _covers(certificate: Certificate, spent: Sequence[int]) -> bool:
    regions = certificate.noise.regions
    keys = [f"{region.name}.{way}" for region in regions for way in ("add", "delete")]
    # The last two axes hold the pairs in no region, of which no flip is certified.
    if any(spent[len(keys) :]):
        return False
    return certificate.certifies({key: n for key, n in zip(keys, spent, strict=False) if n})


def alarm(findings: Findings) -> str:
    """What to say about one or more violations."""
    count, allowed = findings.violations, findings.allowed_violations
    places = [str(index) for index, finding in enumerate(findings) if finding.violation]
    return (
        f"CERTIFICATES BROKEN: at {format_budget(findings.budget)}, {count:,} of "
        f"{len(findings):,} graphs changed their answer inside a certified budget (graph "
        f"{', '.join(places[:10])}{', ...' * (count > 10)}). Errors of the certificates and of the "
        f"confirmations allow for {allowed:.3g} on average. "
        + (
            "That is too many for chance: do not rely on these certificates. Check that the model "
            "sees only its samples, and that regions and node data do not depend on the edges."
            if _chance(count, allowed) < 0.01
            else "That can be chance: certify and attack those graphs again with another seed."
        )
    )


def _chance(count: int, mean: float) -> float:
    """A bound on the chance of so many independent events: past the mean, Poisson's tail."""
    return float(special.gammainc(count, mean)) if count >= mean + 1 else 1.0
