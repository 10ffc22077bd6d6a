"""Every set of flips with so many of each kind, once."""

from collections.abc import Iterator, Sequence

import numpy as np

from graphcert._compiled import kernel
from graphcert._types import Array


def combinations(sizes: Sequence[int], counts: Sequence[int], block: int) -> Iterator[Array]:
    """Rows of flips, `block` at a time. The flips are numbered kind by kind."""
    if list(counts) == [1]:
        for start in range(0, sizes[0], block):
            yield np.arange(start, min(sizes[0], start + block)).reshape(-1, 1)
        return
    places, end = [], 0
    for kind, (size, count) in enumerate(zip(sizes, counts, strict=True)):
        places += [(end + i, end + size - count + i, kind) for i in range(count)]
        end += size
    first, last, kinds = np.array(list(zip(*places, strict=True)))
    row, more = first.copy(), True
    while more:
        rows = np.empty((block, len(row)), np.int64)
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
