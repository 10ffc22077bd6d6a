"""Figures of intervals. Each takes their ends as two columns, with a row for each graph."""

import math

import numpy as np

from graphcert._types import Array


def worst_error(ends: Array, truths: Array) -> float:
    """The mean distance from the truth to the farther end."""
    return float(np.abs(ends - truths[:, None]).max(axis=1).mean())


def worst_auc(ends: Array, positive: Array) -> float:
    """The share of pairs whose positive lies wholly above their negative. Touching counts half."""
    lows, highs = ends[positive, 0], np.sort(ends[~positive, 1])
    if not (len(lows) and len(highs)):
        return math.nan
    halves = sum(int(np.searchsorted(highs, lows, side).sum()) for side in ("left", "right"))
    return halves / (2 * len(lows) * len(highs))
