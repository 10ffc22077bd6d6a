"""What a table shows of each certificate."""

from typing import Any

from graphcert._results.certificate import Certificate

SMOOTHING_COLUMNS = (
    *("name", "y", "prediction", "samples", "p_lower", "p_upper", "anchored", "capped", "radius"),
)


def row_of(certificate: Certificate) -> dict[str, Any]:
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


def place_of(certificate: Certificate) -> dict[str, int]:
    """Of a node."""
    spot = certificate._spot
    return {"position": spot.position, "degree": spot.degree} if spot else {}
