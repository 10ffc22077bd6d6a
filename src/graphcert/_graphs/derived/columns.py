"""The numeric node data of a few graphs, as one table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from graphcert._graphs.molecules import has_elements, is_molecule
from graphcert._graphs.nodes import is_one_hot
from graphcert._graphs.sparse import Features, dense, is_sparse
from graphcert._types import Array

if TYPE_CHECKING:
    from graphcert._graphs.graph import Graph

_LABELS = "node labels"
_MOST_ROWS, _MOST_ROWS_EACH, _HUBS = 1_024, 512, 32
# In fewer molecules, each element may well keep to its valence.
_FEWEST_MOLECULES = 8
_MOST_SPARSE_COLUMNS = 8_192
# For columns that few graphs use: how many graphs are searched, and how many taken for each.
_MOST_SEARCHED, _MOST_SEARCHED_COLUMNS, _FOR_EACH_COLUMN = 2_048, 256, 4


class Columns:
    """Some rows of graphs that have the same kinds of data."""

    def __init__(self, graphs: Sequence[Graph]) -> None:
        self.graphs, self.rows = graphs, [_rows(graph) for graph in graphs]
        ends = np.cumsum([0, *map(len, self.rows)]).tolist()
        self.spans = [slice(*span) for span in pairwise(ends)]
        stored = list(map(_numeric_data, graphs))
        self.blocks = {
            name: _block([each[name] for each in stored], self.rows) for name in stored[0]
        }
        self.names: list[str] = []
        tables, codes, spared = [], [], []
        for name, block in self.blocks.items():
            is_code = name == _LABELS and not (block % 1).any()
            if block.shape[1] > 1 and _is_one_hot(block):
                block, is_code = block.argmax(axis=1)[:, None].astype(float), True
            tables.append(block)
            self.names += [name] * block.shape[1]
            codes += [is_code] * block.shape[1]
            spared.append(self._elements(name, block, is_code))
        self.table = tables[0] if len(tables) == 1 else np.hstack(tables)
        # Whether a column stands for categories.
        self.is_code = np.array(codes, bool)
        # Whether a column may follow the degrees because elements keep to their valence.
        self.is_spared = np.concatenate(spared)
        self.spared_blocks = {name for name, s in zip(self.blocks, spared, strict=True) if s.all()}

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


def sampled(few: Sequence[Graph], graphs: Sequence[Graph]) -> Iterator[Columns]:
    """From `few` of the graphs, and from others where those leave a column constant."""
    alike: dict[tuple[tuple[str, int], ...], list[Graph]] = {}
    # Copies of a graph would make any data on its nodes look like a law.
    for graph in {hash(graph): graph for graph in few}.values():
        if layout := _layout(graph):
            alike.setdefault(layout, []).append(graph)
    for layout, group in alike.items():
        rows = np.cumsum([min(graph.num_nodes, _MOST_ROWS_EACH) for graph in group])
        columns = Columns(group[: np.searchsorted(rows, _MOST_ROWS) + 1])
        if len(graphs) > len(columns.graphs) and (rare := _with_rare_values(columns, graphs)):
            both = [*columns.graphs, *(graph for graph in rare if _layout(graph) == layout)]
            columns = Columns(list({hash(graph): graph for graph in both}.values()))
        yield columns


def _with_rare_values(columns: Columns, graphs: Sequence[Graph]) -> list[Graph]:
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
        block = dense(matrix[:, fullest])
    else:
        block = np.concatenate(parts, dtype=float)
    if (finite := np.isfinite(block)).all():
        return block
    # The log of 0, or a ratio that a leaf does not have, stands beside the nearest value.
    block = np.where(finite.any(axis=0), block, 0)
    least = block.min(axis=0, where=np.isfinite(block), initial=np.inf)
    most = block.max(axis=0, where=np.isfinite(block), initial=-np.inf)
    step = np.maximum(most - least, 1) * np.isinf(block)
    return np.where(finite, block, np.where(block == np.inf, most + step, least - step))
