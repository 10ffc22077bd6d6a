"""The splits of a budget that a model's own bound proves."""

import math

from graphcert._bounds.fronts import largest
from graphcert._threats.pairs.extent import Extent, Split, outermost
from graphcert.models._shortcuts import Shortcuts

# Past this many additions, one bound stands for several splits, at a little loss.
_FINE, _COARSE_STEP = 32, 1.05


def bounded_splits(shortcuts: Shortcuts, extent: Extent) -> list[Split]:
    """Walks down the staircase from no additions to most."""
    if extent.total > _FINE and shortcuts.survives(extent.additions, extent.deletions):
        return [(extent.additions, extent.deletions)]
    found: list[Split] = []
    fewest, deletions = 0, extent.deletions
    while fewest <= extent.additions:
        most = fewest if fewest < _FINE else min(extent.additions, math.ceil(fewest * _COARSE_STEP))
        deletions = _most_deletions(shortcuts, most, min(deletions, extent.total - fewest))
        if deletions < 0:
            break
        found.append((most, deletions))
        fewest = most + 1
    return [split for split in outermost(found) if any(split)]


def _most_deletions(shortcuts: Shortcuts, additions: int, cap: int) -> int:
    """-1 if not even none will do."""

    def survives(deletions: float) -> bool:
        return not (additions or deletions) or shortcuts.survives(additions, int(deletions))

    if survives(cap):
        return cap
    return int(largest(survives, 0, cap - 1)) if cap and survives(0) else -1
