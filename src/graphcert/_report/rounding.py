"""Real numbers as text, rounded so that no certificate looks better than it is."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal

UNBOUNDED = "unbounded"
DOWN, NEAREST, UP = -1, 0, 1
_MODES = {DOWN: ROUND_FLOOR, NEAREST: ROUND_HALF_EVEN, UP: ROUND_CEILING}
# Outside these powers of ten, a number has an exponent.
_PLAIN = range(-5, 9)


def real(
    value: float, towards: int = NEAREST, *, like: float | None = None, places: int = 3
) -> str:
    """With so many decimals, or so many digits if it is small; or to the same place as `like`."""
    if math.isinf(value):
        return UNBOUNDED
    # The last bits of a mean are noise, which must not turn 0.7 into 0.699.
    exact = Decimal(f"{value:.13g}")
    scale = Decimal(f"{like:.13g}") if like else exact
    power = scale.adjusted() if scale else 0
    last = min(-places, power + 1 - places) if power in _PLAIN else power - places
    kept = exact.scaleb(-last).to_integral_value(_MODES[towards])
    if power in _PLAIN:
        return f"{kept.scaleb(last):z.{-last}f}"
    return f"{kept.scaleb(last).normalize():ze}"


def end(value: float, towards: int) -> str:
    """Of an interval, whose low end goes down and whose high end goes up."""
    return f"{'-' * (value < 0)}\N{INFINITY}" if math.isinf(value) else real(value, towards)
