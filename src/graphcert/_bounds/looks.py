"""Looks at the votes that are fixed in advance, so that stopping at any of them is valid."""

import math

_FIRST_LOOK = 64


def schedule(samples: int, alpha: float) -> dict[int, float]:
    """The numbers of votes at which a run may stop, and the share of alpha that each look gets.

    The shares sum to at most alpha, so the bounds of all looks hold together. The last look gets
    half, which leaves a graph that runs to the end nearly the bound that it would have had.
    """
    early = [_FIRST_LOOK << k for k in range(samples.bit_length()) if _FIRST_LOOK << k < samples]
    if not early:
        return {samples: alpha}
    share = math.nextafter(alpha / 2 / len(early), 0)
    return {**dict.fromkeys(early, share), samples: alpha / 2}
