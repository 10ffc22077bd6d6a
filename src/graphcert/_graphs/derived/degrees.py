"""Notices node data that tells each node's degree."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from graphcert._graphs.nodes import is_one_hot
from graphcert._graphs.sparse import dense, is_sparse
from graphcert._types import Array

if TYPE_CHECKING:
    from graphcert._graphs.graph import Graph

_LABELS = "node labels"
_MOST_NODES, _MOST_COLUMNS, _MOST_SPARSE = 1_024, 256, 4_096
# With fewer nodes or distinct degrees, a match may well be chance.
_FEWEST_NODES, _FEWEST_DEGREES = 6, 3
# Of a small organic molecule. The bonds are those of one atom.
_MOST_ATOMS, _MOST_BONDS, _MOST_ELEMENTS = 256, 4, 6
_FEW_ATOMS, _LEAST_HYDROGEN = 12, 1 / 3


def stored_degrees(graphs: Sequence[Graph]) -> str | None:
    """The name of the data that does so, in a few graphs."""
    # Copies of a graph would make any data on its nodes look like a law.
    distinct = {hash(graph): graph for graph in graphs if graph.num_edges}
    each = _MOST_NODES // max(1, len(distinct))
    pooled: dict[tuple[str, int], list[tuple[Array, Array]]] = {}
    for graph in distinct.values():
        rows = slice(None, None, -(-graph.num_nodes // each))
        if stored := list(_numeric_data(graph, rows)):
            degrees = _degrees(graph)[:, rows]
            for name, values in stored:
                pooled.setdefault((name, values.shape[1]), []).append((values, degrees))
    for (name, _), parts in pooled.items():
        for kind in range(len(parts[0][1])):
            tables, counts = [part[0] for part in parts], [part[1][kind] for part in parts]
            # The codes of a few elements may well rise with their valence.
            codes = name == _LABELS and not any((table % 1).any() for table in tables)
            alone = len(distinct) == 1 and len(parts[0][1]) == 1
            if _tells_degrees(tables, counts, codes, alone):
                return name
    return None


def _numeric_data(graph: Graph, rows: slice) -> Iterator[tuple[str, Array]]:
    attrs = {f"values of the node attribute {key!r}": v for key, v in graph.node_attrs.items()}
    stored = {"node features": graph.node_features, _LABELS: graph.node_labels, **attrs}
    for name, values in stored.items():
        if values is not None and values.dtype.kind in "biuf" and values.size:
            # Transforms append their columns, and a sparse matrix may have millions.
            table = dense(values[rows][:, -_MOST_SPARSE:]) if is_sparse(values) else values[rows]
            table = table.reshape(len(table), -1).astype(float)
            yield name, np.nan_to_num(table, posinf=0, neginf=0)


def _degrees(graph: Graph) -> Array:
    """A row for each way to count: all edges, and in a directed graph those out and those in."""
    edges = graph.edges[graph.edges[:, 0] != graph.edges[:, 1]]
    out, into = (np.bincount(end, minlength=graph.num_nodes) for end in edges.T)
    return np.array([out + into, out, into] if graph.directed else [out + into])


def _tells_degrees(tables: list[Array], degrees: list[Array], codes: bool, alone: bool) -> bool:
    """`alone`: they are of one undirected graph."""
    table, degree = np.concatenate(tables), np.concatenate(degrees)
    seen = np.unique(degree)
    if len(degree) < _FEWEST_NODES or len(seen) < 2:
        return False
    if (table == degree[:, None]).all(axis=0).any():
        return True
    if len(seen) < _FEWEST_DEGREES or (codes and len(tables) == 1):
        return False
    if alone and _may_be_elements(table, degree):
        return False
    # One-hot, perhaps with the high degrees lumped together.
    flagged = sum((table == (degree == k)[:, None]).all(axis=0).any() for k in seen[:8])
    return flagged >= _FEWEST_DEGREES or _rises_with(tables, degrees) or _adds_up_to(table, degree)


def _may_be_elements(table: Array, degree: Array) -> bool:
    """In one molecule each element may keep to its valence, however many atoms there are. Then only
    the order of the codes tells them from degrees, whose codes rise, or fall in even steps."""
    if len(degree) > _MOST_ATOMS or degree.max() > _MOST_BONDS:
        return False
    # Without its hydrogens, only a small molecule has a degree for each element.
    if len(degree) > _FEW_ATOMS and np.mean(degree == 1) < _LEAST_HYDROGEN:
        return False
    if is_one_hot(table):
        code = table.argmax(axis=1)
    elif table.shape[1] == 1 and not (table % 1).any():
        code = table[:, 0]
    else:
        return False
    gaps, steps = np.diff(np.unique(np.column_stack([degree, code]), axis=0), axis=0).T
    even = gaps.all() and not (np.ptp(steps) and np.ptp(steps / gaps))
    return len(np.unique(code)) <= _MOST_ELEMENTS and not (even or (steps >= 0).all())


def _rises_with(tables: list[Array], degrees: list[Array]) -> bool:
    """Whether a column rises, or falls, with the degree in each graph: logs, shares and so on."""
    steps, signs = [], []
    for table, degree in zip(tables, degrees, strict=True):
        order = np.argsort(degree)
        steps.append(np.sign(np.diff(degree[order])))
        signs.append(np.sign(np.diff(table[order], axis=0)))
    step, sign = np.concatenate(steps)[:, None], np.concatenate(signs)
    in_step = (sign == step).all(axis=0) | (sign == -step).all(axis=0)
    return bool(in_step.any() and len(step) >= 2 * _FEWEST_NODES and step.sum() >= 2)


def _adds_up_to(table: Array, degree: Array) -> bool:
    """As OGB's atom features do: the degree with hydrogens, less the hydrogens."""
    table = table[:, np.ptp(table, axis=0) > 0]
    if not 0 < table.shape[1] <= min(_MOST_COLUMNS, len(degree) // 2 - _FEWEST_NODES):
        return False
    table = np.column_stack([table / np.abs(table).max(axis=0), np.ones(len(table))])
    return bool(np.abs(table @ np.linalg.lstsq(table, degree)[0] - degree).max() < 1e-3)
