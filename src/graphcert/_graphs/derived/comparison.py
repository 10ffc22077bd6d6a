"""Notices node data that holds a statistic of the edges.

Numeric features, attributes and labels are also compared with these statistics, in each direction
of a directed graph:

- The counts: degree, triangles, core number and component size.
- Clustering, and the mean, total, least and greatest degree of the neighbours.
- PageRank with a damping of 0.85 or 0.9, and eigenvector, Katz and harmonic centrality.
- Closeness, eccentricity and betweenness.

A column is found if it has a statistic's values. It is also found if it has the statistic's order
or ties within each graph, more exactly than chance explains. So scaling, logarithms and rounding do
not hide it. Whole-number labels, one-hot codes and flags are compared with the counts alone, in any
order of the codes.

In a molecule each element may keep to its valence. So data that follows the elements is spared in a
graph that is known to be a molecule: one from SMILES, SDF or OGB, or PyG data with a `smiles`. A TU
set's labels are judged on 8 graphs or more.

The comparison has limits:

- Beyond 100,000 nodes or 500,000 edges, only degrees are compared.
- Betweenness is compared up to 10,000 nodes, while nodes times edges is at most 10⁹.
- Statistics of paths need a diameter of at most 128.
- Of sparse features, the 8,192 fullest columns are compared.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from graphcert._graphs.derived.statistics import DEGREE, STATISTICS, Counting, Statistic, View
from graphcert._graphs.examined_once import ExaminedOnce
from graphcert._graphs.molecules.source import has_elements, is_molecule
from graphcert._graphs.nodes import Features, dense, is_one_hot, is_sparse
from graphcert._types import Array

if TYPE_CHECKING:
    from graphcert._graphs.graph import Graph

# With fewer nodes or distinct values, a match may well be chance.
_FEWEST_NODES, _FEWEST_VALUES = 6, 3
# The chance that shuffled data has the order of a statistic must be below this.
_CHANCE = 1e-5
# Rounding can part two equal values, so one graph in so many may fail.
_GRAPHS_PER_MISMATCH = 8
_MOST_TERMS, _MOST_CODES, _MANY_CELLS = 256, 8, 20_000
# How many of the nodes with the highest estimate must stand out in a column.
_TOP = 8

_by_graph = ExaminedOnce[tuple[str, str] | None]()


def stored_statistic(few: Sequence[Graph], graphs: Sequence[Graph]) -> tuple[str, str] | None:
    """The names of the data and of the statistic. `few` are a sample of the graphs."""
    if len(graphs) != 1 or len(few) != 1:
        return _compared(few, graphs)
    # Each call for some nodes of a graph examines all of it.
    return _by_graph.get(graphs[0], graphs, lambda: _compared(few, graphs))


def _compared(few: Sequence[Graph], graphs: Sequence[Graph]) -> tuple[str, str] | None:
    return next(filter(None, (_Comparison(each).found() for each in _sampled(few, graphs))), None)


class _Comparison:
    def __init__(self, columns: NodeColumns) -> None:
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
        for_counts = self.varies.any(axis=0) & ~columns.is_element
        for_any = for_counts & ~columns.is_code & ~self.is_flag
        for statistic in STATISTICS:
            wanted = for_counts if statistic.is_count else for_any
            places = np.flatnonzero(~self.is_constant if statistic is DEGREE else wanted)
            for counting in statistic.countings(columns.graphs, looped) if len(places) else ():
                if name := self._matching_data(statistic, counting, places):
                    return name, statistic.name
        return None

    def _view(self, i: int, counting: Counting) -> View:
        if (i, counting) not in self.views:
            self.views[i, counting] = View(self.columns.graphs[i], self.columns.rows[i], counting)
        return self.views[i, counting]

    def _matching_data(self, statistic: Statistic, counting: Counting, places: Array) -> str | None:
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
                places = places[self._by_gaps(places, span, partial(self._stand_out, span, rough))]
                if not len(places):
                    break
            known[i] = statistic.of(view)
            left = self._following(i, places, known[i], any_order=statistic.is_count)
            slipped = not statistic.is_count and not self.varies[i, left].any()
            if (
                slipped
                and excused
                < min(len(spans), len(known) + _GRAPHS_PER_MISMATCH - 1) // _GRAPHS_PER_MISMATCH
            ):
                known[i], excused = known[i] * np.nan, excused + 1
            else:
                places = left
        if len(places):
            held = self._by_gaps(places, slice(None), partial(self._holds, statistic, pooled()))
            if held.any():
                return self.columns.names[int(places[held.argmax()])]
        return self._adding_up_to(pooled) if statistic is DEGREE else None

    def _by_gaps(self, places: Array, span: slice, test: Callable[[Array, Any], Array]) -> Array:
        """A column with gaps is also tested on its known rows alone."""
        found, gaps = test(places, slice(None)), self.columns.gaps[span]
        for at in np.flatnonzero(gaps[:, places].any(axis=0) & ~found) if gaps.size else ():
            if len(known := np.flatnonzero(~gaps[:, places[at]])) >= _FEWEST_NODES:
                found[at] = test(places[[at]], known)[0]
        return found

    def _stand_out(self, span: slice, rough: Array, places: Array, known: Any) -> Array:
        return _stands_out(self.columns.table[span][:, places][known], rough[known])

    def _following(self, i: int, places: Array, values: Array, *, any_order: bool) -> Array:
        """The columns that could be a function of the values in one graph, or a monotone one."""
        table, gaps = (
            each[self.columns.spans[i]] for each in (self.columns.table, self.columns.gaps)
        )
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        # Most columns fail on a few rows, so a wide table is spared a pass over all.
        wide = len(places) * len(order) > _MANY_CELLS
        if wide and not any_order and not gaps.size:
            level = table[order[0], places] == table[order[-1], places]
            places = places[~(level & self.varies[i, places])]
        for rows in (order[::16], order[::4], order) if wide else (order,):
            cells, noise = table[rows[:, None], places], self.noise[places]
            if gaps.size:  # A gap neither rises nor falls.
                cells = np.where(gaps[rows[:, None], places], np.nan, cells)
            steps, ties = cells[1:] - cells[:-1], values[rows[1:]] == values[rows[:-1]]
            rises, falls = steps > noise, steps < -noise
            fails = (rises | falls)[ties].any(axis=0)
            if not any_order:
                fails |= rises.any(axis=0) & falls.any(axis=0)
            places = places[~fails]
        return places

    def _holds(self, statistic: Statistic, values: Array, places: Array, known: Any) -> Array:
        rows = np.arange(len(values))[known]
        rows = rows[~np.isnan(values[rows])]
        rows = rows[np.lexsort((values[rows], self.owner[rows]))]
        table, values = self.columns.table[np.ix_(rows, places)], values[rows]
        if len(rows) < _FEWEST_NODES or not np.ptp(values):
            return np.zeros(len(places), bool)
        equal = np.abs(table - values[:, None]).max(axis=0) <= np.ptp(values) / 50
        elements = self.columns.is_element[places]
        if statistic is not DEGREE:  # Any flag may be set on the nodes of one triangle.
            equal &= ((table != 0) & (table != 1)).any(axis=0)
        elif len(np.unique(values)) >= _FEWEST_VALUES:  # Codes of degrees often count from 0.
            equal |= elements & (table == values[:, None] - values.min()).all(axis=0)
        chance = _CHANCE / len(self.noise)
        held = _in_order(table, values, self.owner[rows], self.noise[places], chance)
        if statistic.is_count:
            held |= _codes(table, values, self.is_flag[places], len(self.noise))
        elif self.columns.graphs[0].directed:
            # Along a chain of events, both time and centralities rise.
            steps = np.diff(self.columns.table[:, places], axis=0)[np.diff(self.owner) == 0]
            held &= ~(steps > 0).all(axis=0)
        return np.asarray(equal | (held & ~elements))

    def _adding_up_to(self, pooled: Callable[[], Array]) -> str | None:
        """As OGB's atom features do: the degree with hydrogens, less the hydrogens."""
        for name, block in self.columns.blocks.items():
            if block.shape[1] < 2 or name in self.columns.element_blocks:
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


def _stands_out(table: Array, rough: Array) -> Array:
    """Whether a column sets the nodes with the highest estimates apart from the lowest quarter,
    and is the same wherever the estimate is a certain 0."""
    rows = np.argsort(rough)
    top, low, zeros = (table[each] for each in (rows[-_TOP:], rows[: len(rows) // 4], rough == 0))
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


_LABELS = "node labels"
_MOST_ROWS, _MOST_ROWS_EACH, _HUBS = 1_024, 512, 32
# In fewer molecules, each element may well keep to its valence.
_FEWEST_MOLECULES = 8
_MOST_SPARSE_COLUMNS = 8_192
# For columns that few graphs use: how many graphs are searched, and how many taken for each.
_MOST_SEARCHED, _MOST_SEARCHED_COLUMNS, _FOR_EACH_COLUMN = 2_048, 256, 4


class NodeColumns:
    """The numeric data of some nodes as one table, from graphs with the same kinds of data."""

    def __init__(self, graphs: Sequence[Graph]) -> None:
        self.graphs, self.rows = graphs, [_rows(graph) for graph in graphs]
        ends = np.cumsum([0, *map(len, self.rows)]).tolist()
        self.spans = [slice(*span) for span in pairwise(ends)]
        stored = list(map(_numeric_data, graphs))
        raw = {name: _block([each[name] for each in stored], self.rows) for name in stored[0]}
        self.blocks = {name: _finite(block) for name, block in raw.items()}
        self.names: list[str] = []
        tables, codes, elements, gaps = [], [], [], []
        for name, block in self.blocks.items():
            is_code = name == _LABELS and not (block % 1).any()
            if block.shape[1] > 1 and _is_one_hot(block):
                block, is_code = block.argmax(axis=1)[:, None].astype(float), True
            tables.append(block)
            gaps.append(np.isnan(raw[name]) if block.shape == raw[name].shape else block < 0)
            self.names += [name] * block.shape[1]
            codes += [is_code] * block.shape[1]
            elements.append(self._elements(name, block, is_code))
        self.table = tables[0] if len(tables) == 1 else np.hstack(tables)
        # Like the table, or without columns if it has no gap.
        self.gaps = np.hstack(gaps) if any(map(np.any, gaps)) else self.table[:, :0]
        # Whether a column stands for categories.
        self.is_code = np.array(codes, bool)
        # Whether a column may follow the degrees because elements keep to their valence.
        self.is_element = np.concatenate(elements)
        self.element_blocks = {
            name for name, s in zip(self.blocks, elements, strict=True) if s.all()
        }

    def _elements(self, name: str, block: Array, is_code: bool) -> Array:
        """Which columns may say no more than each atom's element."""
        graphs, few = self.graphs, len(self.graphs) < _FEWEST_MOLECULES
        if not all(map(is_molecule, graphs)):
            # The TU format does not say which sets are molecules, so its labels go by the set.
            return np.full(block.shape[1], few and name == _LABELS and all(map(_as_in_set, graphs)))
        if not all(map(has_elements, graphs)):
            is_code = is_code or (block.shape[1] == 1 and not (block % 1).any())
            return np.full(block.shape[1], few and is_code)
        symbols = [
            graph.nodes["label"][rows] for graph, rows in zip(graphs, self.rows, strict=True)
        ]
        _, firsts, element = np.unique(np.concatenate(symbols), True, True)
        return np.asarray((block == block[firsts][element]).all(axis=0))


def _as_in_set(graph: Graph) -> bool:
    return graph._origin.vocabulary.node_labels is not None and not graph._origin.relabelled


def _sampled(few: Sequence[Graph], graphs: Sequence[Graph]) -> Iterator[NodeColumns]:
    """From `few` of the graphs, and from others where those leave a column constant."""
    alike: dict[tuple[tuple[str, int], ...], list[Graph]] = {}
    # Copies of a graph would make any data on its nodes look like a law.
    for graph in {hash(graph): graph for graph in few}.values():
        if layout := _layout(graph):
            alike.setdefault(layout, []).append(graph)
    for layout, group in alike.items():
        rows = np.cumsum([min(graph.num_nodes, _MOST_ROWS_EACH) for graph in group])
        columns = NodeColumns(group[: np.searchsorted(rows, _MOST_ROWS) + 1])
        if len(graphs) > len(columns.graphs) and (rare := _with_rare_values(columns, graphs)):
            both = [*columns.graphs, *(graph for graph in rare if _layout(graph) == layout)]
            columns = NodeColumns(list({hash(graph): graph for graph in both}.values()))
        yield columns


def _with_rare_values(columns: NodeColumns, graphs: Sequence[Graph]) -> list[Graph]:
    """Few molecules have a triangle, so their clustering is 0 in most samples."""
    found: list[Graph] = []
    for name, block in columns.blocks.items():
        constant = np.flatnonzero(np.ptp(block, axis=0) == 0)
        if not len(constant) or block.shape[1] > _MOST_SEARCHED_COLUMNS:
            continue
        stored = [
            (graph, values)
            for graph in graphs[:: len(graphs) // _MOST_SEARCHED + 1]
            if graph.num_nodes <= _MOST_ROWS_EACH
            and isinstance(values := _numeric_data(graph).get(name), np.ndarray)
            and values.shape[1] == block.shape[1]
        ]
        if not stored or _is_one_hot(table := np.concatenate([values for _, values in stored])):
            continue
        starts = np.cumsum([0, *(len(values) for _, values in stored[:-1])])
        differs = np.logical_or.reduceat(table[:, constant] != block[0, constant], starts)
        taken = (differs & (differs.cumsum(axis=0) <= _FOR_EACH_COLUMN)).any(axis=1)
        found += [stored[i][0] for i in np.flatnonzero(taken)]
    return found


def _is_one_hot(table: Array) -> bool:
    return np.count_nonzero(table) == len(table) and is_one_hot(table)


def _layout(graph: Graph) -> tuple[tuple[str, int], ...]:
    return tuple((name, values.shape[1]) for name, values in _numeric_data(graph).items())


def _numeric_data(graph: Graph) -> dict[str, Features]:
    attrs = {f"values of the node attribute {key!r}": v for key, v in graph.node_attrs.items()}
    stored = {"node features": graph.node_features, _LABELS: graph.node_labels, **attrs}
    found = {}
    for name, values in stored.items():
        if values is None or not values.size:
            continue
        if values.dtype.kind in "UO":
            try:  # Numbers may be spelt as text, or stand among gaps.
                values = np.array(values.tolist(), float)
            except (TypeError, ValueError, OverflowError):
                continue
        if values.dtype.kind in "biuf" and values.size:
            found[name] = values if values.ndim == 2 else values.reshape(len(values), -1)
    return found


def _rows(graph: Graph) -> Array:
    """Rounding may leave a centrality at 0 on all nodes but the hubs."""
    if graph.num_nodes <= _MOST_ROWS_EACH:
        return np.arange(graph.num_nodes)
    degrees = np.bincount(graph.edges.ravel(), minlength=graph.num_nodes)
    spread = np.linspace(0, graph.num_nodes - 1, _MOST_ROWS_EACH - _HUBS).astype(np.int64)
    return np.union1d(spread, np.argpartition(degrees, -_HUBS)[-_HUBS:])


def _block(stored: list[Features], rows: list[Array]) -> Array:
    parts = [values[own] for values, own in zip(stored, rows, strict=True)]
    if any(map(is_sparse, parts)):
        from scipy.sparse import csr_array, vstack

        # A sparse matrix may have millions of columns.
        matrix = vstack([csr_array(part.astype(float)) for part in parts], format="csr")
        used, counts = np.unique(matrix.indices, return_counts=True)
        fullest = np.sort(used[np.argsort(-counts, kind="stable")[:_MOST_SPARSE_COLUMNS]])
        return dense(matrix[:, fullest])
    return np.concatenate(parts, dtype=float)


def _finite(block: Array) -> Array:
    if (finite := np.isfinite(block)).all():
        return block
    # The log of 0, or a ratio that a leaf does not have, stands beside the nearest value.
    block = np.where(finite.any(axis=0), block, 0)
    least = block.min(axis=0, where=np.isfinite(block), initial=np.inf)
    most = block.max(axis=0, where=np.isfinite(block), initial=-np.inf)
    step = np.maximum(most - least, 1) * np.isinf(block)
    return np.where(finite, block, np.where(block == np.inf, most + step, least - step))
