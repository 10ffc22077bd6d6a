"""The flips that a budget pays for.

Allowances may overlap, so this is a flow problem: each flip needs a place in an allowance that
reaches its axis, and making room may move earlier flips to other allowances.
"""

import numpy as np

from graphcert._compiled import inlined, kernel
from graphcert._noise.flipped_tiles import NO_FLIP
from graphcert._types import Array


@kernel
def trim(rows: Array, kinds: Array, reach: Array, flips: Array, width: int) -> Array:
    """Of each row's flips, from left to right, the distinct ones that the budget still pays for.

    Allowance a holds `flips[a]`, and pays for flip f if `reach[kinds[f], a]`.
    """
    kept = np.full((len(rows), width), NO_FLIP, np.int64)
    last_row = np.full(len(kinds), -1, np.int64)
    left, paid = flips.copy(), np.empty(reach.shape, np.int64)
    closed, scratch = np.empty(len(reach), np.bool_), np.empty((3, len(flips)), np.int64)
    for row in range(len(rows)):
        left[:], paid[:], closed[:] = flips, 0, False
        size = 0
        for flip in rows[row]:
            if flip == NO_FLIP or size == width or last_row[flip] == row or closed[kinds[flip]]:
                continue
            if _pay(kinds[flip], reach, left, paid, scratch):
                kept[row, size], last_row[flip] = flip, row
                size += 1
            else:
                closed[kinds[flip]] = True
    return kept


@inlined
def _pay(kind: int, reach: Array, left: Array, paid: Array, scratch: Array) -> bool:
    """Pay for one more flip along an augmenting path, found breadth first."""
    queue, relieves, takes = scratch[0], scratch[1], scratch[2]
    takes[:] = -1
    head = tail = 0
    for payer in range(len(left)):
        if reach[kind, payer]:
            queue[tail], relieves[payer], takes[payer] = payer, -1, kind
            tail += 1
    while head < tail and left[queue[head]] == 0:
        full = queue[head]
        for moved in range(len(reach)):
            for payer in range(len(left) if paid[moved, full] else 0):
                if reach[moved, payer] and takes[payer] < 0:
                    queue[tail], relieves[payer], takes[payer] = payer, full, moved
                    tail += 1
        head += 1
    payer = queue[head] if head < tail else -1
    if payer >= 0:
        left[payer] -= 1
    while payer >= 0:
        paid[takes[payer], payer] += 1
        if relieves[payer] >= 0:
            paid[takes[payer], relieves[payer]] -= 1
        payer = relieves[payer]
    return head < tail
