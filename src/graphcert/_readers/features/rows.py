"""Features that were read, before they are given to the nodes of a graph."""

from typing import Any, NamedTuple

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.nodes import Features
from graphcert._readers.drafts import Draft
from graphcert._readers.reading import Reading
from graphcert._types import Array


class FeatureRows(NamedTuple):
    values: Features
    # The heading of each column, if they had any.
    names: tuple[str, ...] | None = None
    # Whether they were lists of indices, which do not show how many columns there are.
    open_ended: bool = False
    # The node of each row, as tables are joined on it.
    ids: list[str] | None = None
    # The column that was taken for those, if its heading does not say so.
    guessed: str | None = None
    # Without ids, an empty row may be a node. This stands unless something else counts the nodes.
    doubt: GraphCertError | None = None

    def give(self, draft: Draft, rows: Any, reading: Reading) -> None:
        if draft.node_features is not None:
            reading.note("Took these node features in place of those that the graphs had.")
        whole = len(rows) == self.values.shape[0] and np.array_equal(rows, np.arange(len(rows)))
        draft.node_features = self.values if whole else self.values[np.array(rows, np.int64)]
        draft.origin = draft.origin._replace(
            data=None, coded=False, feature_names=self.names, open_ended=self.open_ended
        )


def narrowed(values: Array) -> Array:
    """In single precision, if that loses nothing."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    return single if np.array_equal(single, values, equal_nan=True) else values
