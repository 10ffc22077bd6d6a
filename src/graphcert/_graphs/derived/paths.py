"""Shortest paths, by breadth-first searches from many nodes at once."""

from typing import Any

import numpy as np

from graphcert._types import Array

# Small graphs are searched from every node, and others from a few.
_MOST_NODES_FOR_ALL, _AT_ONCE = 128, 64
_MOST_LEVELS = 128
# For the exact betweenness. The work is nodes times arcs.
_MOST_NODES, _MOST_WORK = 10_000, 2_000_000_000


class Searches:
    """From some of the nodes `rows`, along the arcs of an adjacency matrix."""

    def __init__(self, matrix: Any, rows: Array) -> None:
        self._matrix, self._rows, self._n = matrix, rows, matrix.shape[0]
        self._complete = self._n <= _MOST_NODES_FOR_ALL
        places = np.arange(len(rows))[:: 1 if self._complete else -(-len(rows) // _AT_ONCE)]
        self._sources = rows[places]
        self._search = _search(matrix, self._sources)
        # How many nodes lie 1, 2 and more steps from each row. NaN if that is not known.
        self.at_distance = np.full((1, len(rows)), np.nan)
        if self._search is not None:
            levels = self._search[0]
            self.at_distance = self.at_distance.repeat(len(levels), axis=0)
            self.at_distance[:, places] = [
                np.bincount(cells % len(places), minlength=len(places))
                for cells in (*levels[1:], places[:0])
            ]

    def rough_betweenness(self) -> Array | None:
        """From the few searches alone. None if `betweenness` takes no others."""
        if self._complete or not self._has_betweenness():
            return None
        return np.asarray(_dependencies(self._matrix, self._search)[self._rows])

    def betweenness(self) -> Array:
        if not self._has_betweenness():
            return np.full(len(self._rows), np.nan)
        searches: Any = [self._search]
        if not self._complete:
            groups = np.array_split(np.arange(self._n), -(-self._n // _AT_ONCE))
            searches = (_search(self._matrix, sources) for sources in groups)
        return np.asarray(sum(_dependencies(self._matrix, each) for each in searches))[self._rows]

    def _has_betweenness(self) -> bool:
        small = self._n <= _MOST_NODES and self._n * self._matrix.size <= _MOST_WORK
        return small and self._search is not None


# In a table with a row for each node and a column for each source: the cells at each distance,
# and the number of shortest paths.
_Search = tuple[list[Array], Array]


def _search(matrix: Any, sources: Array) -> _Search | None:
    """None if the paths are too long."""
    into, counts = matrix.T, np.zeros((matrix.shape[0], len(sources)))
    cells = sources * len(sources) + np.arange(len(sources))
    flat, unseen, levels = counts.ravel(), np.ones(counts.size, bool), [cells]
    flat[cells], unseen[cells] = 1, False
    while unseen.any():
        # Only nodes of the last level have unseen neighbours.
        arriving = (into @ counts).ravel()
        if not len(cells := np.flatnonzero((arriving > 0) & unseen)):
            break
        if len(levels) > _MOST_LEVELS:
            return None
        flat[cells], unseen[cells] = arriving[cells], False
        levels.append(cells)
    return levels, counts


def _dependencies(matrix: Any, search: _Search | None) -> Array:
    """Brandes' sums, from the farthest nodes inwards."""
    if search is None:
        return np.full(matrix.shape[0], np.nan)
    levels, counts = search
    shares, sums = np.zeros(counts.shape), np.zeros(counts.size)
    for far, near in zip(levels[:1:-1], levels[-2:0:-1], strict=True):
        shares.ravel()[far] = (1 + sums[far]) / counts.ravel()[far]
        # No arc skips a level, so the shares of farther levels do no harm.
        sums[near] = counts.ravel()[near] * (matrix @ shares).ravel()[near]
    return np.asarray(sums.reshape(counts.shape).sum(axis=1))
