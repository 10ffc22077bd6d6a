"""The features that an attacker can give to an added edge."""

import numpy as np
from numpy.typing import ArrayLike

from graphcert._errors import GraphCertError, warn
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.schema.schema import unlisted_row
from graphcert._methods.verification.search import EdgeValues
from graphcert._results.proofs.verification.proof import EdgeValue
from graphcert._types import Array

_MOST_LISTED = 255
# Where the list is unknown these can break a budget, but prove none.
_MOST_GUESSED = 4


def listed_edge_values(given: ArrayLike | None, graphs: Dataset) -> tuple[EdgeValue, ...] | None:
    """The user's rows, checked; by default, those that the graphs' reader knows."""
    stored = [graph.edge_features for graph in graphs if graph.edge_features is not None]
    widths = {features.shape[1] for features in stored}
    if given is None:
        known = {graph._origin.vocabulary.edge_values for graph in graphs if len(graph.edges)}
        own = known.pop() if len(known) == 1 else None
        if own is None or len(own) > _MOST_LISTED or widths != {len(own[0])}:
            return None
        # They may have been replaced since.
        return None if any(unlisted_row(graph, own) for graph in graphs) else own
    try:
        rows = np.array(given, float)
        rows = np.unique(rows.reshape(len(rows), -1), axis=0)
    except (TypeError, ValueError):
        rows = np.empty((0, 0))
    if not 0 < len(rows) <= _MOST_LISTED or widths != {rows.shape[1]} or np.isnan(rows).any():
        raise GraphCertError(
            f"edge_values must list up to {_MOST_LISTED} rows like those of the graphs' edge "
            f"features, which have {' or '.join(map(str, widths)) or 'no'} columns; got {given!r}."
        )
    for kind in {features.dtype for features in stored}:
        if not np.isfinite(rows).all() or (kind.kind != "f" and (rows.astype(kind) != rows).any()):
            raise GraphCertError(
                f"edge_values must be finite, and fit the graphs' edge features, which are {kind}; "
                f"got {given!r}."
            )
    _warn_of_unlisted(rows, stored)
    return tuple(map(tuple, rows.tolist()))


def _warn_of_unlisted(rows: Array, stored: list[Array]) -> None:
    seen = np.unique(np.concatenate(stored), axis=0)
    given = set(map(tuple, rows.astype(seen.dtype).tolist()))
    if lacking := next((row for row in seen.tolist() if tuple(row) not in given), None):
        warn(
            f"edge_values lacks {lacking}, which edges of these graphs have. No certificate covers "
            "an added edge with such features."
        )


def values_on(graph: Graph, known: tuple[EdgeValue, ...] | None) -> EdgeValues | None:
    if (features := graph.edge_features) is None:
        return None
    if known is not None:
        return EdgeValues(np.array(known).astype(features.dtype), True)
    own = np.unique(features, axis=0)[:_MOST_GUESSED]
    return EdgeValues(own if len(own) else np.zeros((1, features.shape[1]), features.dtype), False)
