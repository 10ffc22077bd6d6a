"""The most that moving nodes' degrees can lower a sum over the nodes. Whole numbers throughout.

Nodes come in groups of interchangeable ones. `changes` has a row for each group, and an odd number
of columns: the middle one, of zeros, is for staying, and the one m places on holds what the sum
gains when one node's degree moves by m. An impossible move repeats the next shorter one.
"""

from typing import NamedTuple

import numpy as np

from graphcert._compiled import bare, kernel
from graphcert._types import Array

# The exact solution then takes some milliseconds.
_MOST_STATES = 1 << 14
_MOST_STEPS = 1 << 24
_PRICE_SHARES = np.append(0.75 ** np.arange(24), 0)


class Limits(NamedTuple):
    """How far one node may move up and down, and how far all may together."""

    up: int
    down: int
    rises: int
    falls: int


def least_change(changes: Array, counts: Array, limits: Limits) -> tuple[int, Array]:
    """A lower bound on the change of the sum, and moves as rows of (group, distance).

    If that is quick, the bound is exact and the moves reach it. Otherwise there are no moves.
    """
    states = (limits.rises + 1) * (limits.falls + 1)
    if states <= _MOST_STATES:
        offered = offers(changes, counts, limits)
        if states * int(offered.sum()) <= _MOST_STEPS:
            return solve(changes, offered, limits)
    return priced_bound(changes, counts, limits), np.empty((0, 2), np.int64)


@kernel
def offers(changes: Array, counts: Array, limits: Limits) -> Array:
    """For each of `changes`, how many of the group's nodes must be offered that move.

    A move is of no use unless it beats all shorter ones. And if at most k other nodes can move as
    well, then one of the k + 1 nodes on which it does most is always free to make it.
    """
    groups, stay = len(changes), changes.shape[1] // 2
    offered = np.empty((groups, changes.shape[1]), np.int64)
    offered[:] = 0  # `zeros` is slow to compile.
    ranked, record = np.empty(groups + 1, np.int64), np.empty(groups, np.int64)
    for sign, reach in ((1, min(limits.up, limits.rises)), (-1, min(limits.down, limits.falls))):
        record[:] = 0
        for distance in range(1, min(reach, stay) + 1):
            column, size = stay + sign * distance, 0
            wanted = limits.rises + limits.falls - distance + 1
            for group in range(groups):
                if changes[group, column] < record[group]:
                    record[group] = changes[group, column]
                    _insert(ranked, size, group, record)
                    size = min(size + 1, wanted)
            for at in range(size):
                offered[ranked[at], column] = min(counts[ranked[at]], wanted)
                wanted -= offered[ranked[at], column]
    return offered


@bare
def _insert(ranked: Array, size: int, group: int, keys: Array) -> None:
    """Into the first `size` of `ranked`, which are in the order of their keys."""
    place = size
    while place > 0 and keys[ranked[place - 1]] > keys[group]:
        ranked[place] = ranked[place - 1]
        place -= 1
    ranked[place] = group


@kernel
def solve(changes: Array, offered: Array, limits: Limits) -> tuple[int, Array]:
    """The least change and its moves, by dynamic programming over the nodes that have offers."""
    stay, columns = changes.shape[1] // 2, changes.shape[1]
    copies, nodes, width = np.empty(len(changes), np.int64), 0, limits.falls + 1
    for group in range(len(changes)):
        copies[group] = 0
        for column in range(columns):
            copies[group] = max(copies[group], offered[group, column])
        nodes += copies[group]
    moves = np.empty((nodes, 2), np.int64)
    if nodes == 0:
        return 0, moves

    # least[i, r * width + f]: with the first i nodes, at most r rises and at most f falls.
    states = (limits.rises + 1) * width
    least, node = np.empty((nodes + 1, states), np.int64), 0
    least[:] = 0
    for group in range(len(changes)):
        for copy in range(copies[group]):
            _relax(least, node, 0, states, 0, 0)
            for column in range(columns):
                if copy < offered[group, column]:
                    move, change = column - stay, changes[group, column]
                    if move > 0:
                        _relax(least, node, 0, states, move * width, change)
                    else:
                        for row in range(0, states, width):
                            _relax(least, node, row, row + width, -move, change)
            node += 1

    state, made = states - 1, 0
    for group in range(len(changes) - 1, -1, -1):
        for copy in range(copies[group] - 1, -1, -1):
            node -= 1
            reached = least[node + 1, state]
            if reached == least[node, state]:
                continue
            for column in range(columns):
                move = column - stay
                cost, capacity = (move * width, state) if move > 0 else (-move, state % width)
                possible = copy < offered[group, column] and cost <= capacity
                if possible and least[node, state - cost] + changes[group, column] == reached:
                    moves[made, 0], moves[made, 1] = group, move
                    state, made = state - cost, made + 1
                    break
    return least[nodes, states - 1], moves[:made]


@bare
def _relax(least: Array, node: int, start: int, stop: int, cost: int, change: int) -> None:
    """Let the node make one move, between states within `start:stop`."""
    for i in range(stop - start - cost):
        source, target = np.uint64(start + i), np.uint64(start + cost + i)
        least[node + 1, target] = min(least[node + 1, target], least[node, source] + change)


def priced_bound(changes: Array, counts: Array, limits: Limits) -> int:
    """A Lagrangian bound: each node moves as it likes, but pays for each step, and the price of all
    allowed steps is refunded. Any prices are valid; at 0, each node takes its worst value."""
    stay = changes.shape[1] // 2
    rising, falling = changes[:, stay:], changes[:, stay::-1]
    # A refund above this could not improve on the price 0.
    most = -int(counts @ changes.min(axis=1, initial=0))
    up, up_refunds = _priced(rising[:, : min(limits.up, limits.rises) + 1], limits.rises, most)
    down, refunds = _priced(falling[:, : min(limits.down, limits.falls) + 1], limits.falls, most)
    return max(
        int((np.minimum(each, down) @ counts - refunds).max() - refund)
        for each, refund in zip(up, up_refunds, strict=True)
    )


def _priced(changes: Array, steps: int, most: int) -> tuple[Array, Array]:
    """For each price: each group's least change with what it pays, and the refund."""
    distances = np.arange(changes.shape[1])
    # At this price no node moves.
    steepest = -int((changes[:, 1:] // distances[1:]).min(initial=0))
    prices = (min(steepest, most // max(steps, 1)) * _PRICE_SHARES).astype(np.int64)
    least = [(changes + price * distances).min(axis=1) for price in prices]
    return np.array(least), prices * steps
