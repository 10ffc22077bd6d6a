"""What a table shows of each certificate."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from graphcert._results.budgets import interval_budgets
from graphcert._results.figures import NO_ATTACK, has_values
from graphcert._results.folds import Folds
from graphcert._results.results import Results
from graphcert._threats.budget import Budget, format_budget

if TYPE_CHECKING:
    from graphcert._results.certificate import Certificate

SMOOTHING_COLUMNS = (
    *("name", "y", "prediction", "samples", "p_lower", "p_upper", "anchored", "capped", "radius"),
)


def rows_of(run: Results, budgets: Sequence[Budget] | None = None) -> list[dict[str, Any]]:
    """Values have their intervals at the budgets: by default, at those that the run prints."""
    if not has_values(run):
        return [row_of(certificate) for certificate in run]
    budgets = interval_budgets(Folds([run])) if budgets is None else budgets
    named = {format_budget(budget): budget for budget in [NO_ATTACK, *budgets]}
    return [_row_of_value(certificate, named) for certificate in run]


def _row_of_value(certificate: "Certificate", named: dict[str, Budget]) -> dict[str, Any]:
    row = {key: getattr(certificate, key) for key in SMOOTHING_COLUMNS[:3]}
    row |= {**certificate._proof.cells(), "anchored": certificate.anchored}
    if certificate._method.task.has_accuracy:
        row["radius"] = certificate.radius("any")
    for name, budget in named.items():
        row[f"low at {name}"], row[f"high at {name}"] = certificate.interval(budget)
    return row


def row_of(certificate: "Certificate") -> dict[str, Any]:
    """Its keys are the same for all certificates of one method."""
    proof, radius = certificate._proof, certificate.radius("any")
    if certificate._method.noise is not None:
        own = {key: getattr(certificate, key) for key in SMOOTHING_COLUMNS[:-1]}
        return {**own, "radius": radius, **place_of(certificate)}
    row = {key: getattr(certificate, key) for key in SMOOTHING_COLUMNS[:3]}
    row |= {**proof.cells(), "anchored": certificate.anchored, "radius": radius}
    if certificate._method.budget_asked() is not None:
        row["radius_exact"] = radius is not None and proof.is_last("any", radius)
    return row | place_of(certificate)


def place_of(certificate: "Certificate") -> dict[str, int]:
    """Of a node."""
    spot = certificate._spot
    return {"position": spot.position, "degree": spot.degree} if spot else {}
