"""Notices node features that toolkits compute from the edges: of atoms, and of positions."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from graphcert._graphs.edges import as_arcs
from graphcert._graphs.nodes import is_one_hot
from graphcert._graphs.sparse import dense, is_sparse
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
