"""Attacks against certificates: which finds lie inside one, and how many alpha allows for."""

from collections.abc import Mapping, Sequence

from scipy import special

from graphcert._attacks.findings import Findings
from graphcert._results.attacks import Outcome, Verdict
from graphcert._results.certificate import Certificate
from graphcert._threats.budget import format_budget


def judge(
    certificate: Certificate, budget: Mapping[str, float], outcome: Outcome, alpha: float
) -> Verdict:
    """`alpha` is the chance that the confirmation errs."""
    room = certificate._room
    reached = sorted(room.threat.reached(budget))
    at_risk = any(room.sizes[axis] and _covers(certificate, [0] * axis + [1]) for axis in reached)
    violation = outcome.status == "broken" and _covers(certificate, outcome.spent)
    return Verdict(violation, at_risk * certificate._proof.risk, at_risk * alpha)


def _covers(certificate: Certificate, spent: Sequence[int]) -> bool:
    keys = {axes[0]: key for key, axes in certificate._room.threat.keys.items() if len(axes) == 1}
    # An axis without a key holds the pairs in no region, of which no flip is certified.
    if any(flips and axis not in keys for axis, flips in enumerate(spent)):
        return False
    return certificate.certifies({keys[axis]: flips for axis, flips in enumerate(spent) if flips})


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
