"""Directed rounding. Every float is taken as the exact number that it is."""

import math

# Twice the largest relative error of one rounded operation.
EPSILON = 2.0**-52
# More than all the mass that underflow can lose in one computation.
UNDERFLOW = 1e-290


def one_minus_up(x: float) -> float:
    """The least float that is at least 1 - x, for x in [0, 1]."""
    result = 1.0 - x
    # Either that subtraction or the one below is exact (Sterbenz's lemma).
    return math.nextafter(result, 2.0) if 1.0 - result > x else result


def one_minus_down(x: float) -> float:
    """The greatest float that is at most 1 - x, for x in [0, 1]."""
    result = 1.0 - x
    return math.nextafter(result, -1.0) if 1.0 - result < x else result
