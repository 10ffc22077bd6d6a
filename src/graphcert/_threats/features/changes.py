"""Flips of features applied to a graph."""

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import frozen
from graphcert._graphs.sparse import Features, as_csr, is_sparse
from graphcert._types import Array


def switched(graph: Graph, cells: Array) -> Graph:
    """The graph with these distinct binary features, each a node and a column, flipped."""
    if not len(cells):
        return graph
    features = graph.node_features
    if features is None or ((cells < 0) | (cells >= features.shape)).any():
        raise GraphCertError(
            f"The flips {cells.tolist()} are not all among the features of {graph}."
        )
    changed = with_values(features, cells, ~are_ones(features, cells))
    return graph._with_nodes(graph.nodes._with_features(changed))


def are_ones(features: Features, cells: Array) -> Array:
    return np.asarray(features[cells[:, 0], cells[:, 1]] != 0) if len(cells) else np.ones(0, bool)


def with_values(features: Features, cells: Array, values: Array) -> Features:
    changed = features.tolil() if is_sparse(features) else features.copy()
    if len(cells):
        changed[cells[:, 0], cells[:, 1]] = values
    return as_csr(changed) if is_sparse(features) else frozen(changed)
