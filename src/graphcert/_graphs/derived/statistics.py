"""The statistics of the edges that people store on nodes, scaled as networkx scales them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import product
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from graphcert._graphs.edges import distinct
from graphcert._types import Array

if TYPE_CHECKING:
    from graphcert._graphs.graph import Graph

# Beyond these only the degrees are counted.
_MOST_NODES, _MOST_EDGES = 100_000, 500_000
_MOST_DENSE_NODES = 128
# The work of an iteration is its rounds times the arcs.
_MOST_ROUNDS, _MOST_WORK, _MOST_PEELS = 1_000, 100_000_000, 2_000

# With "total", two opposite arcs count twice.
Direction = Literal["undirected", "total", "out", "in"]


class Counting(NamedTuple):
    direction: Direction
    # What a self loop counts for.
    loops: int


class View:
    """A graph's edges, counted in one way. `rows` are the nodes whose statistics are wanted."""

    def __init__(self, graph: Graph, rows: Array, counting: Counting) -> None:
        self.n, self.rows = graph.num_nodes, rows
        # For a small graph, each call of SciPy would cost more than the work.
        self.is_dense = self.n <= _MOST_DENSE_NODES
        self.is_large = self.n > _MOST_NODES or len(graph.edges) > _MOST_EDGES
        self.counts_both_ways = graph.directed and counting.direction == "total"
        is_loop = graph.edges[:, 0] == graph.edges[:, 1]
        arcs = graph.edges[~is_loop]
        if graph.directed and counting.direction == "undirected":
            arcs = arcs[:0] if self.is_large else arcs[distinct(arcs, self.n, False)]
        forth = [] if graph.directed and counting.direction == "in" else [arcs]
        back = [] if graph.directed and counting.direction == "out" else [arcs[:, ::-1]]
        self.arcs = np.concatenate([*forth, *back, *[graph.edges[is_loop]] * counting.loops])
        self.degrees = np.bincount(self.arcs[:, 0], minlength=self.n)

    @cached_property
    def matrix(self) -> Any:
        if self.is_dense:
            cells = np.bincount(self.arcs @ (self.n, 1), minlength=self.n**2)
            return cells.reshape(self.n, self.n).astype(float)
        from scipy.sparse import csr_array

        return csr_array((np.ones(len(self.arcs)), tuple(self.arcs.T)), shape=(self.n, self.n))

    @cached_property
    def triangles(self) -> Array:
        own = self.matrix[self.rows]
        return np.asarray(((own @ self.matrix) * own).sum(axis=1) / 2)

    @cached_property
    def searches(self) -> ShortestPaths:
        return ShortestPaths(self.matrix, self.rows)


class Statistic(NamedTuple):
    name: str
    # The value of each row, or NaN where it is not known well enough to be compared.
    compute: Callable[[View], Array]
    directions: tuple[Direction, ...] = ("undirected", "out", "in")
    loops: tuple[int, ...] = (0,)
    # Small whole numbers, which may be stored as codes, and are quick to count.
    is_count: bool = False
    # Where `compute` is slow, a rough value that says whether it is worth the time. Its zeros
    # are certain.
    estimate: Callable[[View], Array | None] = lambda _: None

    def of(self, view: View) -> Array:
        values = _unknown(view) if view.is_large and self is not DEGREE else self.compute(view)
        return values.astype(np.float32)  # Equal sums may differ in their last bits.

    def countings(self, graphs: Sequence[Graph], looped: bool) -> Iterator[Counting]:
        directions = self.directions if graphs[0].directed else self.directions[:1]
        return (Counting(*each) for each in product(directions, self.loops if looped else (0,)))


def _unknown(view: View) -> Array:
    return np.full(len(view.rows), np.nan)


def _apart(values: Array, error: float) -> Array:
    """Without those that lie so near another that an error could swap them. Ties stay."""
    kept, last = values.astype(np.float32), -np.inf
    for row in np.argsort(kept).tolist():
        if (value := float(kept[row])) >= last + error:
            last = value
        elif value != last:
            kept[row] = np.nan
    return kept


def _clustering(view: View) -> Array:
    own = view.matrix[view.rows]
    pairs = view.degrees[view.rows] ** 2 - (own * own).sum(axis=1)
    return np.asarray(view.triangles / pairs.clip(min=1) * (1 if view.counts_both_ways else 2))


def _core_numbers(view: View) -> Array:
    left, cores, core = view.degrees.astype(float), np.zeros(view.n), 0.0
    for _ in range(_MOST_PEELS):
        if (core := max(core, left.min())) == np.inf:
            return cores[view.rows]
        peeled = np.flatnonzero(left <= core)
        cores[peeled], left[peeled] = core, np.inf
        left -= view.matrix[peeled].sum(axis=0)
    return _unknown(view)


def _component_sizes(view: View) -> Array:
    if view.is_dense:
        walks = np.linalg.matrix_power(view.matrix + np.eye(view.n), _MOST_DENSE_NODES)
        return np.asarray(np.count_nonzero(walks, axis=1))
    from scipy.sparse.csgraph import connected_components

    component = connected_components(view.matrix, directed=False)[1]
    return np.asarray(np.bincount(component)[component[view.rows]])


def _neighbour_sums(view: View) -> Array:
    return np.asarray((view.matrix @ view.degrees)[view.rows])


def _neighbour_means(view: View) -> Array:
    return np.asarray(_neighbour_sums(view) / view.degrees[view.rows].clip(min=1))


def _neighbour_extremes(extreme: np.ufunc, view: View) -> Array:
    found = np.full(view.n, np.nan)
    extreme.at(found, view.arcs[:, 0], view.degrees[view.arcs[:, 1]].astype(float))
    return np.asarray(np.nan_to_num(found[view.rows]))


def _limit(step: Callable[[Array], Array], view: View, tolerance: float) -> Array:
    """Once a round moves the mean node by less than the tolerance, as in networkx."""
    values = np.ones(view.n)
    for _ in range(min(_MOST_ROUNDS, _MOST_WORK // (view.n + len(view.arcs)))):
        before, values = values, step(values)
        if np.abs(values - before).mean() < tolerance:
            break
    return values


def _walks(view: View, weights: Array) -> Array:
    """The sum over all walks to each node, where a step from a node has its weight."""
    into = view.matrix.T
    if view.is_dense:
        with suppress(np.linalg.LinAlgError):
            return np.linalg.solve(np.eye(view.n) - into * weights, np.ones(view.n))
    return _limit(lambda sums: np.minimum(1 + into @ (weights * sums), 1e9), view, 1e-5)


def _pagerank(damping: float, view: View) -> Array:
    ranks = _walks(view, damping / view.degrees.clip(min=1))
    # networkx stops once a round moves the mean node by 1e-6.
    return _apart(ranks[view.rows] / ranks.sum(), 5e-5)


def _katz(view: View) -> Array:
    if view.degrees.mean() >= 10:  # With networkx's factor the sum has no limit.
        return _unknown(view)
    values = _walks(view, np.full(view.n, 0.1))
    return _apart(values[view.rows] / np.linalg.norm(values), 1e-4)


def _eigenvector(tolerance: float, view: View) -> Array:
    def step(values: Array) -> Array:
        values = values + into @ values
        return np.asarray(values / np.sqrt(values @ values))

    into = view.matrix.T
    if view.is_dense:  # Long, thin graphs need thousands of rounds.
        into = np.linalg.matrix_power(into + np.eye(view.n), 64)
    values = _limit(step, view, tolerance)[view.rows]
    return _apart(np.where(values > 2e-3, values, np.nan), 2e-3)


def _closeness(view: View, *, by_reach: bool) -> Array:
    counts = view.searches.at_distance
    reached = counts.sum(axis=0)
    inverse_mean = reached / (np.arange(1, len(counts) + 1) @ counts).clip(min=1)
    return np.asarray(inverse_mean * reached / (view.n - 1) if by_reach else inverse_mean)


def _harmonic(view: View) -> Array:
    counts = view.searches.at_distance
    return np.asarray(1 / np.arange(1, len(counts) + 1) @ counts)


def _eccentricity(view: View) -> Array:
    return np.asarray(np.sign(view.searches.at_distance).sum(axis=0))


def _betweenness(view: View) -> Array:
    return view.searches.betweenness() / max(1, (view.n - 1) * (view.n - 2))


def _rough_betweenness(view: View) -> Array | None:
    if view.is_large or (rough := view.searches.rough_betweenness()) is None:
        return None
    # No path crosses a node without two different neighbours, before and after it.
    paths_through = view.degrees * view.matrix.sum(axis=0) - (view.matrix * view.matrix.T).sum(
        axis=0
    )
    return np.asarray((1 + rough) * (paths_through[view.rows] > 0))


_SYMMETRIC: tuple[Direction, ...] = ("undirected", "total")
DEGREE = Statistic(
    "degree", lambda view: view.degrees[view.rows], (*_SYMMETRIC, "out", "in"), (0, 1, 2), True
)
STATISTICS = (
    DEGREE,
    Statistic("number of triangles", lambda view: view.triangles, _SYMMETRIC, is_count=True),
    Statistic("core number", _core_numbers, _SYMMETRIC, is_count=True),
    Statistic("component size", _component_sizes, ("undirected",), is_count=True),
    Statistic("clustering coefficient", _clustering, _SYMMETRIC),
    Statistic("mean neighbour degree", _neighbour_means, loops=(0, 1)),
    Statistic("sum of neighbour degrees", _neighbour_sums),
    Statistic("least neighbour degree", partial(_neighbour_extremes, np.fmin)),
    Statistic("greatest neighbour degree", partial(_neighbour_extremes, np.fmax)),
    Statistic("PageRank", partial(_pagerank, 0.85), loops=(0, 1)),
    Statistic("PageRank", partial(_pagerank, 0.9), loops=(0, 1)),
    # Where it settles slowly, what networkx returns is far from the limit.
    Statistic("eigenvector centrality", partial(_eigenvector, 1e-6), loops=(0, 1)),
    Statistic("eigenvector centrality", partial(_eigenvector, 1e-8), loops=(0, 1)),
    Statistic("Katz centrality", _katz, loops=(0, 1)),
    Statistic("closeness", partial(_closeness, by_reach=True)),
    Statistic("closeness", partial(_closeness, by_reach=False)),
    Statistic("harmonic centrality", _harmonic),
    Statistic("eccentricity", _eccentricity),
    Statistic("betweenness", _betweenness, ("undirected", "out"), estimate=_rough_betweenness),
)


# Small graphs are searched from every node, and others from a few.
_MOST_NODES_FOR_ALL, _AT_ONCE = 128, 64
_MOST_LEVELS = 128
# For the exact betweenness. The work is nodes times arcs.
_MOST_PATH_NODES, _MOST_PATH_WORK = 10_000, 2_000_000_000


class ShortestPaths:
    """Breadth-first searches from some of the nodes `rows` at once, in an adjacency matrix."""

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
        small = self._n <= _MOST_PATH_NODES and self._n * self._matrix.size <= _MOST_PATH_WORK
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
