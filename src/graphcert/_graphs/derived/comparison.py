"""Notices node data that holds a statistic of the edges.

Scaling, logs and rounding all keep the order of the nodes within a graph. So a column holds a
statistic if it has its values, or has its order or its ties more exactly than chance explains.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from graphcert._graphs.derived.columns import Columns, sampled
from graphcert._graphs.derived.statistics import DEGREE, STATISTICS, Counting, Statistic, View
from graphcert._types import Array

if TYPE_CHECKING:
    from graphcert._graphs.graph import Graph

# With fewer nodes or distinct values, a match may well be chance.
_FEWEST_NODES, _FEWEST_VALUES = 6, 3
# The chance that shuffled data has the order of a statistic must be below this.
_CHANCE = 1e-5
# Rounding can part two equal values, so one graph in so many may fail.
_SLIPS = 8
_MOST_TERMS, _MOST_CODES, _MANY_CELLS = 256, 8, 20_000
# How many of the nodes with the highest estimate must stand out in a column.
_TOP = 8


def stored_statistic(few: Sequence[Graph], graphs: Sequence[Graph]) -> tuple[str, str] | None:
    """The names of the data and of the statistic. `few` are a sample of the graphs."""
    return next(filter(None, (_Comparison(each).found() for each in sampled(few, graphs))), None)


class _Comparison:
    def __init__(self, columns: Columns) -> None:
        self.columns, table = columns, columns.table
        self.views: dict[tuple[int, Counting], View] = {}
        self.owner = np.repeat(np.arange(len(columns.rows)), list(map(len, columns.rows)))
        least, most = table.min(axis=0), table.max(axis=0)
        # Single precision, or an iteration that was stopped, sets equal values this far apart.
        self.noise = 1e-4 * np.maximum(np.abs(least), np.abs(most))
        # Within each graph.
        self.varies = np.array([(table[s] != table[s.start]).any(axis=0) for s in columns.spans])
        self.is_constant = least == most
        self.is_flag = ~((table > least) & (table < most)).any(axis=0)

    def found(self) -> tuple[str, str] | None:
        columns = self.columns
        if len(columns.table) < _FEWEST_NODES:
            return None
        looped = any(graph.num_edges < len(graph.edges) for graph in columns.graphs)
        for_counts = self.varies.any(axis=0) & ~columns.is_spared
        for_any = for_counts & ~columns.is_code & ~self.is_flag
        for statistic in STATISTICS:
            wanted = for_counts if statistic.is_count else for_any
            places = np.flatnonzero(~self.is_constant if statistic is DEGREE else wanted)
            for counting in statistic.countings(columns.graphs, looped) if len(places) else ():
                if name := self._holder(statistic, counting, places):
                    return name, statistic.name
        return None

    def _view(self, i: int, counting: Counting) -> View:
        if (i, counting) not in self.views:
            self.views[i, counting] = View(self.columns.graphs[i], self.columns.rows[i], counting)
        return self.views[i, counting]

    def _holder(self, statistic: Statistic, counting: Counting, places: Array) -> str | None:
        """The name of the data that holds the statistic in one of these columns."""
        spans = self.columns.spans
        known: dict[int, Array] = {}

        def pooled() -> Array:
            for i in set(range(len(spans))) - known.keys():
                known[i] = statistic.of(self._view(i, counting))
            return np.concatenate([known[i] for i in range(len(spans))])

        # Ordinary data fails on the first graphs, and spares the work on the others.
        excused = 0
        for i, span in enumerate(spans):
            if not self.varies[i, places].any():
                continue
            view = self._view(i, counting)
            if (rough := statistic.estimate(view)) is not None:
                places = places[_stands_out(self.columns.table[span], places, rough)]
                if not len(places):
                    break
            known[i] = statistic.of(view)
            left = self._following(i, places, known[i], any_order=statistic.is_count)
            slipped = not statistic.is_count and not self.varies[i, left].any()
            if slipped and excused < min(len(spans), len(known) + _SLIPS - 1) // _SLIPS:
                known[i], excused = known[i] * np.nan, excused + 1
            else:
                places = left
        if len(places) and (held := self._holds(statistic, places, pooled())).any():
            return self.columns.names[int(places[held.argmax()])]
        return self._adding_up_to(pooled) if statistic is DEGREE else None

    def _following(self, i: int, places: Array, values: Array, *, any_order: bool) -> Array:
        """The columns that could be a function of the values in one graph, or a monotone one."""
        table = self.columns.table[self.columns.spans[i]]
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        # Most columns fail on a few rows, so a wide table is spared a pass over all.
        wide = len(places) * len(order) > _MANY_CELLS
        if wide and not any_order:
            level = table[order[0], places] == table[order[-1], places]
            places = places[~(level & self.varies[i, places])]
        for rows in (order[::16], order[::4], order) if wide else (order,):
            cells, noise = table[rows[:, None], places], self.noise[places]
            steps, ties = cells[1:] - cells[:-1], values[rows[1:]] == values[rows[:-1]]
            rises, falls = steps > noise, steps < -noise
            fails = (rises | falls)[ties].any(axis=0)
            if not any_order:
                fails |= rises.any(axis=0) & falls.any(axis=0)
            places = places[~fails]
        return places

    def _holds(self, statistic: Statistic, places: Array, values: Array) -> Array:
        rows = np.flatnonzero(~np.isnan(values))
        rows = rows[np.lexsort((values[rows], self.owner[rows]))]
        table, values = self.columns.table[np.ix_(rows, places)], values[rows]
        if len(rows) < _FEWEST_NODES or not np.ptp(values):
            return np.zeros(len(places), bool)
        equal = np.abs(table - values[:, None]).max(axis=0) <= np.ptp(values) / 50
        spared = self.columns.is_spared[places]
        if statistic is not DEGREE:  # Any flag may be set on the nodes of one triangle.
            equal &= ((table != 0) & (table != 1)).any(axis=0)
        elif len(np.unique(values)) >= _FEWEST_VALUES:  # Codes of degrees often count from 0.
            equal |= spared & (table == values[:, None] - values.min()).all(axis=0)
        chance = _CHANCE / len(self.noise)
        held = _in_order(table, values, self.owner[rows], self.noise[places], chance)
        if statistic.is_count:
            held |= _codes(table, values, self.is_flag[places], len(self.noise))
        elif self.columns.graphs[0].directed:
            # Along a chain of events, both time and centralities rise.
            steps = np.diff(self.columns.table[:, places], axis=0)[np.diff(self.owner) == 0]
            held &= ~(steps > 0).all(axis=0)
        return np.asarray(equal | (held & ~spared))

    def _adding_up_to(self, pooled: Callable[[], Array]) -> str | None:
        """As OGB's atom features do: the degree with hydrogens, less the hydrogens."""
        for name, block in self.columns.blocks.items():
            if block.shape[1] < 2 or name in self.columns.spared_blocks:
                continue
            varying = np.flatnonzero(np.ptp(block, axis=0))
            if not 0 < len(varying) <= min(_MOST_TERMS, len(block) // 2 - _FEWEST_NODES):
                continue
            if len(np.unique(degrees := pooled())) < _FEWEST_VALUES:
                return None
            table = block[:, varying]
            table = np.column_stack([table / np.abs(table).max(axis=0), np.ones(len(table))])
            if np.abs(table @ np.linalg.lstsq(table, degrees)[0] - degrees).max() < 1e-3:
                return name
        return None


def _stands_out(table: Array, places: Array, rough: Array) -> Array:
    """Whether a column sets the nodes with the highest estimates apart from the lowest quarter,
    and is the same wherever the estimate is a certain 0."""
    rows = np.argsort(rough)
    top, low, zeros = (
        table[np.ix_(each, places)] for each in (rows[-_TOP:], rows[: len(rows) // 4], rough == 0)
    )
    least, most = np.quantile(low, [0.1, 0.9], axis=0)
    apart = np.maximum((top > most).sum(axis=0), (top < least).sum(axis=0)) >= _TOP - 1
    return np.asarray(apart & (zeros == zeros[:1]).all(axis=0))


def _in_order(table: Array, values: Array, owner: Array, noise: Array, chance: float) -> Array:
    """Whether a column rises with the values in every graph, or falls. Rows are sorted by both."""
    first = np.diff(owner, prepend=-1)[:, None] != 0
    steps = np.diff(table, axis=0, prepend=0) * ~first
    rises, falls = steps > noise, steps < -noise
    moves = rises | falls
    one_to_one = (moves == (np.diff(values, prepend=0)[:, None] != 0) & ~first).all(axis=0)
    # A flag may mark the hubs or the leaves, and yet not come from the edges.
    most_moves = np.add.reduceat(moves, np.flatnonzero(first), dtype=int).max(axis=0)
    graded = most_moves + 1 >= _FEWEST_VALUES
    # The distinct orders of a graph's rows: a factorial, over that of each run of equal values.
    unlikely = _log_factorials(first) - _log_factorials(first | moves) >= -np.log(chance)
    # Many ties leave few orders, but are themselves unlikely to be those of the statistic.
    tied = len(values) > 2 * _FEWEST_NODES and len(np.unique(values)) >= _FEWEST_VALUES
    sure = (unlikely & (graded | one_to_one)) | (tied & one_to_one & (moves.sum(axis=0) > 1))
    return np.asarray(sure & ~(rises.any(axis=0) & falls.any(axis=0)))


def _log_factorials(starts: Array) -> Array:
    """Their sum over the lengths of the runs in each column."""
    row = np.arange(len(starts))[:, None]
    return np.asarray(np.log(row + 1 - np.maximum.accumulate(row * starts)).sum(axis=0))


def _codes(table: Array, values: Array, is_flag: Array, width: int) -> Array:
    """Whether a column has a code of its own for several values, in any order, or is one of
    several flags that do so together. The other values may be lumped together."""
    _, firsts, sizes = np.unique(values, return_index=True, return_counts=True)
    commonest = np.argsort(-sizes, kind="stable")[:_MOST_CODES]
    own = np.array(
        [
            ((table == table[i]) == (values == values[i])[:, None]).all(axis=0)
            for i in firsts[commonest]
        ]
    )
    coded = np.where(is_flag, own[:, is_flag].any(axis=1, keepdims=True) & own.any(axis=0), own)
    # Ids have a code for each node, so only repeats tell. Among many columns it takes more.
    repeats = (sizes[commonest] - 1) @ coded
    enough = _FEWEST_VALUES + np.log(width) * ~is_flag
    return np.asarray((coded.sum(axis=0) >= _FEWEST_VALUES) & (repeats >= enough))
