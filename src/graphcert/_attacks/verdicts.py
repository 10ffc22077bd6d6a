"""Attacks against certificates: which finds lie inside one, and how many alpha allows for."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

from graphcert._attacks.findings import Findings
from graphcert._graphs.graph import Graph
from graphcert._results.attacks import Outcome, Verdict
from graphcert._results.certificate import Certificate
from graphcert._results.proofs.verification import Verification
from graphcert._threats.budget import format_budget
from graphcert._threats.pairs.axes import deletes
from graphcert._threats.pairs.changes import are_edges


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
    """Asks about the least budget that pays for the flips."""
    keys = {axes[0]: key for key, axes in certificate._room.threat.keys.items() if len(axes) == 1}
    # The pairs in no region have no key of their own: only `add`, `delete` and `any` reach them.
    spending = ((axis, flips) for axis, flips in enumerate(spent) if flips)
    return certificate.certifies(
        {keys.get(axis, "delete" if deletes(axis) else "add"): flips for axis, flips in spending}
    )


def has_listed_features(certificate: Certificate, graph: Graph, outcome: Outcome) -> bool:
    """False where verification knew all that an added edge can be, and the search added another."""
    method = certificate._method
    listed = method.edge_values if isinstance(method, Verification) else None
    if not (listed and certificate._room.edge_features and outcome.flips):
        return True
    changed = outcome._replace(edits=()).applied_to(graph)
    assert changed.edge_features is not None
    added = changed.edge_features[~are_edges(graph, changed.edges)]
    return bool((added[:, None] == np.array(listed, added.dtype)).all(axis=2).any(axis=1).all())


def alarm(findings: Findings) -> str:
    """What to say about one or more violations."""
    count, allowed = findings.violations, findings.allowed_violations
    noun = findings._noun
    places = [str(index) for index, finding in enumerate(findings) if finding.violation]
    broken = (
        f"CERTIFICATES BROKEN: at {format_budget(findings.budget)}, {count:,} of "
        f"{len(findings):,} {noun}s changed their answer inside a certified budget ({noun} "
        f"{', '.join(places[:10])}{', ...' * (count > 10)})."
    )
    distrust = (
        "do not rely on these certificates. Check that the model sees only its samples, and that "
        "regions and node data do not depend on the edges."
    )
    if not allowed:
        return f"{broken} That cannot be chance: {distrust}"
    return (
        f"{broken} Errors of the certificates and of the confirmations allow for {allowed:.3g} on "
        "average. "
        + (
            f"That is too many for chance: {distrust}"
            if _chance(count, allowed) < 0.01
            else "That can be chance: certify and attack those graphs again with another seed."
        )
    )


def _chance(count: int, mean: float) -> float:
    """A bound on the chance of so many independent events: past the mean, Poisson's tail."""
    return float(special.gammainc(count, mean)) if count >= mean + 1 else 1.0
