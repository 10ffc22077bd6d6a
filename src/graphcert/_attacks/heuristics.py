"""Greedy, beam and random search, for budgets that hold too many candidates to try them all."""

from collections.abc import Generator
from typing import TypeAlias

import numpy as np

from graphcert._attacks.pool import Pool
from graphcert._noise.flipped_tiles import NO_FLIP
from graphcert._types import Array

_BEAM_WIDTH = 64
_LEAST_PER_STEP = 16
# Shares of the queries that are left when a stage starts.
_SINGLES_SHARE, _BEAM_SHARE, _SWAP_SHARE = 0.5, 0.5, 0.9
_SWAP_ROUNDS = 6
_MOST_CELLS = 1 << 21

# A search proposes candidates and is sent their margins: the lower, the nearer to another answer.
Search: TypeAlias = Generator[Array, Array, None]
# Candidates with their margins.
Scored: TypeAlias = tuple[Array, Array]


class Heuristics:
    """Searches that never ask about a candidate twice, and share one limit on queries."""

    def __init__(self, pool: Pool, queries: int, random: np.random.Generator) -> None:
        self._pool, self._left, self._random = pool, queries, random
        # A set of flips is known by the sum of their codes. The last code, 0, is that of NO_FLIP.
        self._codes = np.append(random.integers(1 << 63, size=len(pool)), 0)
        self._seen = np.zeros(1, np.int64)
        self._best: Scored = np.empty((0, pool.most), np.int64), np.empty(0)

    def guided(self) -> Search:
        """Rank single flips, stack the best, grow a beam, swap flips, and then guess."""
        pool = self._pool
        count = self._left if pool.most == 1 else max(1, int(self._left * _SINGLES_SHARE))
        singles, margins = yield from self._ask(pool.interleaved()[:count, None])
        # Equal margins, as from a model that gives only labels, show no way to go.
        if pool.most > 1 and len(np.unique(margins)) > 1:
            ranked = singles[np.argsort(margins, kind="stable"), 0]
            yield from self._stack(ranked)
            yield from self._beam(ranked, _leaders(singles, margins)[0])
            yield from self._swap(ranked)
        yield from self.at_random()

    def at_random(self) -> Search:
        """Random candidates, until the queries are spent or hardly any candidate is new."""
        most, width = self._pool.most, 2 * self._pool.most + 8
        count, misses = 64, 0
        while self._left and most and misses < 3:
            count = max(1, min(2 * count, _MOST_CELLS // width))
            rows = self._pool.trim(self._pool.pick((count, width), self._random))
            # Mostly the whole budget; but more flips are not always worse for a model.
            sizes = (most + 1) ** self._random.random((count, 1))
            sizes[self._random.random(count) < 0.75] = most
            rows[np.arange(1, most + 1) > sizes] = NO_FLIP
            asked, _ = yield from self._ask(rows)
            misses = 0 if len(asked) else misses + 1

    def _stack(self, ranked: Array) -> Search:
        """Ever more of the best single flips together: a few queries reach a budget of any size."""
        chain = self._pool.trim(ranked[None])[0]
        sizes = np.unique(np.geomspace(1, len(chain), 16).round())
        yield from self._ask(np.where(np.arange(len(chain)) < sizes[:, None], chain, NO_FLIP))

    def _beam(self, ranked: Array, beam: Array) -> Search:
        queries = int(self._left * _BEAM_SHARE)
        steps = min(self._pool.most - 1, queries // _LEAST_PER_STEP)
        for _ in range(steps):
            grown = yield from self._ask(self._extend(beam, ranked, queries // steps))
            beam = _leaders(*grown)[0]

    def _swap(self, ranked: Array) -> Search:
        """Replace a flip of one of the best candidates so far, or add one."""
        count = int(self._left * _SWAP_SHARE / _SWAP_ROUNDS) + 1
        for _ in range(_SWAP_ROUNDS):
            best = self._best[0]
            places = self._random.permutation(self._pool.most)[: _BEAM_WIDTH // 4]
            parents = np.repeat(best, len(places), axis=0)
            parents[np.arange(len(parents)), np.tile(places, len(best))] = NO_FLIP
            parents = parents[_first_of_each(self._codes[parents].sum(axis=1))][:_BEAM_WIDTH]
            yield from self._ask(self._extend(parents, ranked, count))

    def _extend(self, parents: Array, ranked: Array, count: int) -> Array:
        """New candidates of a parent and one more flip, by the product of the two's ranks. So the
        best parent meets many flips, and a poor one only the best."""
        bound = count
        while True:
            flips = np.minimum(len(ranked), bound // np.arange(1, len(parents) + 1))
            parent = np.repeat(np.arange(len(parents)), flips)
            flip = np.arange(len(parent)) - (np.cumsum(flips) - flips)[parent]
            most = max(1, _MOST_CELLS // (parents.shape[1] + 1))
            order = np.argsort((parent + 1) * (flip + 1), kind="stable")[:most]
            rows = np.column_stack([parents[parent[order]], ranked[flip[order]]])
            rows = self._new(self._pool.trim(rows))
            if len(rows) >= count or len(order) in (most, len(parents) * len(ranked)):
                return rows[:count]
            bound = 4 * bound + 1

    def _new(self, rows: Array) -> Array:
        names = self._codes[rows].sum(axis=1)
        first = _first_of_each(names)
        return np.asarray(rows[first[~np.isin(names[first], self._seen)]])

    def _ask(self, rows: Array) -> Generator[Array, Array, Scored]:
        rows = self._new(rows)[: self._left]
        if not len(rows):
            return rows, np.empty(0)
        self._left -= len(rows)
        self._seen = np.concatenate([self._seen, self._codes[rows].sum(axis=1)])
        margins = yield rows
        top, top_margins = _leaders(rows, margins)
        top = np.pad(top, ((0, 0), (0, self._pool.most - top.shape[1])), constant_values=NO_FLIP)
        self._best = _leaders(
            np.vstack([self._best[0], top]), np.append(self._best[1], top_margins)
        )
        return rows, margins


def _leaders(rows: Array, margins: Array) -> Scored:
    """The best candidates. Equal margins mostly mean symmetric flips, so one stands for all."""
    distinct, first = np.unique(margins, return_index=True)
    return rows[first[:_BEAM_WIDTH]], distinct[:_BEAM_WIDTH]


def _first_of_each(names: Array) -> Array:
    return np.sort(np.unique(names, return_index=True)[1])
