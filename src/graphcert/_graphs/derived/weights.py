"""Notices edge features that were normalised with the other edges."""

from collections.abc import Sequence

import numpy as np

from graphcert._graphs.edges import both_ways
from graphcert._graphs.graph import Graph
from graphcert._types import Array

_MOST_COLUMNS = 8
_MOST_NODES_FOR_EIGENVALUES = 200
_CLOSE = 1e-4


def shows_degrees(graph: Graph) -> bool:
    """As the weights of `GCNNorm`, `GDC`, a Laplacian or `TargetIndegree` do."""
    if not (columns := _fractional_columns(graph)):
        return False
    n, arcs, rows = graph.num_nodes, graph.edges, np.arange(len(graph.edges))
    if not graph.directed:
        arcs, rows = both_ways(arcs, n)
    u, v = arcs.T
    return any(
        _follows_degrees(u, v, np.abs(weights[rows]), n) or _is_normalised(u, v, weights[rows], n)
        for weights in columns
    )


def are_scaled_by_largest(graphs: Sequence[Graph]) -> bool:
    """As `Distance` scales lengths: without the longest edge, all the others would change."""
    telling = [columns for columns in map(_fractional_columns, graphs) if columns]
    return bool(telling) and all(any(abs(c).max() == 1 for c in columns) for columns in telling)


def _fractional_columns(graph: Graph) -> list[Array]:
    """Whole numbers are codes or counts, and would match a formula by chance."""
    features = graph.edge_features
    if features is None or features.dtype.kind != "f" or not graph.num_edges:
        return []
    columns = features.T[-_MOST_COLUMNS:].astype(float)  # Transforms append theirs.
    return [column for column in columns if np.isfinite(column).all() and (column % 1).any()]


def _follows_degrees(u: Array, v: Array, weights: Array, n: int) -> bool:
    u, v, weights = u[u != v], v[u != v], weights[u != v]
    for end in (u, v):
        degree = np.bincount(end, minlength=n).astype(float)
        formulas = [degree[side] / degree.max() for side in (u, v)]
        # A self loop counts for nothing, for one or, in the "improved" GCN, for two.
        for total in (degree, degree + 1, degree + 2):
            inverse = np.divide(1, total, out=np.zeros(n), where=total > 0)
            formulas += [inverse[u], inverse[v], np.sqrt(inverse[u] * inverse[v])]
        if any(np.allclose(weights, each, _CLOSE, 0) for each in formulas):
            return True
    return False


def _is_normalised(u: Array, v: Array, weights: Array, n: int) -> bool:
    """Whatever the weights were before, they now sum to 1 or 0 at each node, or their matrix has
    the largest eigenvalue 1."""
    for end in (u, v):
        sums = np.bincount(end, weights)[np.bincount(end) > 0]
        if np.allclose(sums, 1, 0, _CLOSE) or np.abs(sums).max() < _CLOSE * abs(weights).max():
            return True
    if n > _MOST_NODES_FOR_EIGENVALUES or np.abs(weights).max() > 1 + _CLOSE:
        return False
    matrix = np.zeros((n, n))
    matrix[u, v] = np.abs(weights)
    if (weights[u != v] <= 0).all():  # A Laplacian.
        np.fill_diagonal(matrix, 0)
    return bool(abs(np.abs(np.linalg.eigvals(matrix)).max() - 1) < _CLOSE / 10)
