"""Every candidate within the budget, once, the smallest first."""

import math
from collections import Counter
from collections.abc import Generator
from typing import TypeAlias

import numpy as np

from graphcert._attacks.pool import Pool
from graphcert._compiled import kernel
from graphcert._noise.flipped_tiles import NO_FLIP
from graphcert._types import Array

_ROWS = 1 << 14

# A search proposes candidates and is sent their margins: the lower, the nearer to another answer.
Search: TypeAlias = Generator[Array, Array, None]


def mixes(pool: Pool, limit: int) -> list[list[int]] | None:
    """The first candidate of each affordable mix of kinds; None past `limit` candidates."""
    if not pool.complete:
        return None
    sizes = np.bincount(pool.kinds).tolist()
    firsts = (np.cumsum(sizes) - sizes).tolist()
    found: list[list[int]] = []
    level: list[list[int]] = [[]]
    for size in range(1, pool.most + 1):
        longer = []
        for row in level:
            after = row[-1] + 1 if row else 0
            options = sorted({flip for flip in [after, *firsts] if after <= flip < len(pool)})
            grown = np.array([[*row, flip] for flip in options]).reshape(-1, size)
            for mix in grown[pool.trim(grown)[:, -1] != NO_FLIP]:
                taken = Counter(pool.kinds[mix].tolist())
                limit -= math.prod(math.comb(sizes[kind], n) for kind, n in taken.items())
                longer.append(mix.tolist())
            if limit < 0:
                return None
        found += longer
        level = longer
    return found


def enumerate_all(pool: Pool, starts: list[list[int]]) -> Search:
    for start in starts:
        first, row = np.array(start), np.array(start)
        kinds = pool.kinds[first]
        # Each place can rise until it, and the later places of its kind, are at the kind's end.
        later = np.searchsorted(kinds, kinds, side="right") - np.arange(len(kinds))
        last = np.searchsorted(pool.kinds, kinds, side="right") - later
        more = True
        while more:
            rows = np.empty((_ROWS, len(row)), np.int64)
            count, more = _advance(row, first, last, kinds, rows)
            yield rows[:count]


@kernel
def _advance(row: Array, first: Array, last: Array, kinds: Array, out: Array) -> tuple[int, bool]:
    """Fill `out` from `row` on, like an odometer. Returns the count, and whether more remain."""
    for count in range(len(out)):
        for place in range(len(row)):
            out[count, place] = row[place]
        place = len(row) - 1
        while place >= 0 and row[place] == last[place]:
            place -= 1
        if place < 0:
            return count + 1, False
        row[place] += 1
        for later in range(place + 1, len(row)):
            row[later] = row[later - 1] + 1 if kinds[later] == kinds[later - 1] else first[later]
    return len(out), True
