"""Notices what toolkits compute from the edges: features of atoms, positional encodings, and edge
weights that were normalised with the other edges."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from graphcert._graphs.edges import as_arcs
from graphcert._graphs.labels import column
from graphcert._graphs.nodes import dense, is_one_hot, is_sparse
from graphcert._types import Array

if TYPE_CHECKING:
    from graphcert._graphs.graph import Graph

_ATOM_COLUMNS, _DEGREE, _HYDROGENS = 9, 2, 4
_MOST_COLUMNS = 64
# On fewer nodes, ordinary numbers may be an eigenvector by chance.
_FEWEST_NODES = 4
_CLOSE = 1e-4


def has_atom_features(graph: Graph) -> bool:
    """Those of OGB and of PyG's `from_smiles`, in which the degree counts the hydrogens too. Beside
    a SMILES, anything more than a code of the element may be such features in another form."""
    x = graph.node_features
    if x is None or x.shape[1] < 2:
        return False
    x = dense(x[:, :_ATOM_COLUMNS]) if is_sparse(x) else x
    if is_one_hot(x):
        return False
    if "smiles" in graph.nodes._graph_attrs:
        return True
    if x.shape[1] < _ATOM_COLUMNS:
        return False
    atom = np.count_nonzero(x[:, :_ATOM_COLUMNS], axis=1) > 0  # A virtual node is a row of zeros.
    u, v = graph.edges.T
    degree = np.bincount(graph.edges[atom[u] & atom[v] & (u != v)].ravel(), minlength=len(x))
    stored = x[:, _DEGREE].astype(float) - x[:, _HYDROGENS]
    return bool(degree.any() and np.array_equal(stored, degree))


def has_propagated_features(graph: Graph) -> bool:
    """As `SIGN` adds them."""
    x, spread = graph.node_features, graph.node_attrs.get("x1")
    return x is not None and spread is not None and x.shape == spread.shape


def has_positional_encoding(graph: Graph) -> bool:
    """A random walk's chance to be back after two steps, or an eigenvector of the Laplacian."""
    stored = (graph.node_features, *graph.node_attrs.values())
    tables = [
        dense(values.reshape(graph.num_nodes, -1)[:, -_MOST_COLUMNS:])  # Transforms append theirs.
        for values in stored
        if values is not None and values.dtype.kind == "f" and values.size
    ]
    # With self loops alone, any column is an eigenvector.
    if not tables or graph.num_nodes < _FEWEST_NODES or not graph.num_edges:
        return False
    table = np.hstack(tables, dtype=float)
    table = table[:, np.isfinite(table).all(axis=0)]
    table = table[:, (table % 1).any(axis=0)]
    return bool(table.size) and _is_encoding(table, graph)


def _is_encoding(table: Array, graph: Graph) -> bool:
    from scipy.sparse import csr_array

    n = graph.num_nodes
    u, v = as_arcs(graph.edges, n, graph.directed)[0].T
    degree = np.bincount(u, minlength=n).clip(min=1)
    walk = csr_array((1 / degree[u], (u, v)), shape=(n, n))
    returns = walk.multiply(walk.T).sum(axis=1)
    if returns.any() and (np.abs(table - returns[:, None]).max(axis=0) < _CLOSE / 10).any():
        return True
    table = table[:, np.ptp(table, axis=0) > 0]
    root = np.sqrt(degree)[:, None]
    image = root * (walk @ (table / root))
    value = (image * table).sum(axis=0) / (table * table).sum(axis=0)
    errors = np.abs(image - value * table).max(axis=0)
    return bool((errors < _CLOSE * np.abs(table).max(axis=0)).any())


_MOST_WEIGHT_COLUMNS = 8
_MOST_NODES_FOR_EIGENVALUES = 200


def shows_degrees(graph: Graph) -> bool:
    """As the weights of `GCNNorm`, `GDC`, a Laplacian or `TargetIndegree` do."""
    if graph.edge_features is None or graph.edge_features.dtype.kind != "f":
        return False
    (u, v), features = _arcs(graph)
    n, close = graph.num_nodes, max(_CLOSE, 4 * float(np.finfo(features.dtype).eps))
    return any(
        _loops_sum_up(u, v, weights, n, close)
        or (
            (weights % 1).any()  # Whole numbers are codes or counts, and may match by chance.
            and (
                _follows_degrees(u, v, np.abs(weights), n, close)
                or _is_normalised(u, v, weights, n, close)
            )
        )
        for weights in (_columns(features) if graph.num_edges else ())
    )


def _arcs(graph: Graph) -> tuple[Array, Array]:
    """With their features. PyG data may have other ones in each direction."""
    assert graph.edge_features is not None
    if (data := graph._origin.data) is not None:
        features = data[graph.nodes._form.edge_vector or "edge_attr"]
        return column(data.edge_index), column(features).reshape(data.num_edges, -1)
    arcs, rows = as_arcs(graph.edges, graph.num_nodes, graph.directed)
    return arcs.T, graph.edge_features[rows]


def are_scaled_by_largest(graphs: Sequence[Graph]) -> bool:
    """As `Distance` scales lengths: without the longest edge, all the others would change."""
    telling = [columns for columns in map(_fractional_columns, graphs) if columns]
    return bool(telling) and all(any(abs(c).max() == 1 for c in columns) for columns in telling)


def _columns(features: Array) -> list[Array]:
    last = features.T[-_MOST_WEIGHT_COLUMNS:].astype(float)  # Transforms append theirs.
    return [weights for weights in last if np.isfinite(weights).all()]


def _fractional_columns(graph: Graph) -> list[Array]:
    features = graph.edge_features
    return [] if features is None else [each for each in _columns(features) if (each % 1).any()]


def _loops_sum_up(u: Array, v: Array, weights: Array, n: int, close: float) -> bool:
    """Each self loop holds the sum, the mean or an extreme of its node's other weights, as in a
    Laplacian, or after `AddSelfLoops` with a reduction."""
    loop, count = u == v, np.bincount(v[u != v], minlength=n)
    nodes = v[loop & (count[v] > 0)]
    if len(nodes) < np.count_nonzero(count) or not np.ptp(weights):
        return False
    sums = np.bincount(v[~loop], weights[~loop], n)
    least, most = np.full(n, np.inf), np.full(n, -np.inf)
    np.minimum.at(least, v[~loop], weights[~loop])
    np.maximum.at(most, v[~loop], weights[~loop])
    own, reductions = weights[loop & (count[v] > 0)], [sums, -sums]
    if np.ptp(own):  # One filler value for all loops may well be each node's least or greatest.
        reductions += [sums / count.clip(1), least, most]
    return any(np.allclose(own, each[nodes], close, 0) for each in reductions)


def _follows_degrees(u: Array, v: Array, weights: Array, n: int, close: float) -> bool:
    u, v, weights = u[u != v], v[u != v], weights[u != v]
    varied = np.ptp(weights) > close * weights.max()
    for end in (u, v):
        degree = np.bincount(end, minlength=n).astype(float)
        formulas = [degree[side] / degree.max() for side in (u, v)]
        # A self loop counts for nothing, for one or, in the "improved" GCN, for two.
        for total in (degree, degree + 1, degree + 2):
            inverse = np.divide(1, total, out=np.zeros(n), where=total > 0)
            formulas += [inverse[u], inverse[v], np.sqrt(inverse[u] * inverse[v])]
        if varied:  # Then a constant factor is no coincidence.
            formulas = [each * weights.max() / each.max() for each in formulas if each.any()]
        if any(np.allclose(weights, each, close, 0) for each in formulas):
            return True
    return False


def _is_normalised(u: Array, v: Array, weights: Array, n: int, close: float) -> bool:
    """Whatever the weights were before, they now sum to 1 at each node, or their matrix has
    the largest eigenvalue 1."""
    for end in (u, v):
        sums = np.bincount(end, weights)[np.bincount(end) > 0]
        if np.allclose(sums, 1, 0, close):
            return True
    if n > _MOST_NODES_FOR_EIGENVALUES or np.abs(weights).max() > 1 + close:
        return False
    matrix = np.zeros((n, n))
    matrix[u, v] = np.abs(weights)
    if (weights[u != v] <= 0).all():  # A Laplacian.
        np.fill_diagonal(matrix, 0)
    return bool(abs(np.abs(np.linalg.eigvals(matrix)).max() - 1) < close / 10)
