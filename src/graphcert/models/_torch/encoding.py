"""What a built-in network reads from a node: its features, else its label, else a constant."""

from typing import NamedTuple

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.nodes import Nodes, dense
from graphcert._noise.dropped_nodes import Joined
from graphcert._noise.flipped_features import FlippedFeatures
from graphcert._noise.samples import Samples
from graphcert._types import Array
from graphcert.models._vocabulary import commonest, label_keys

_MOST_LABELS = 1_024


class Encoding(NamedTuple):
    """Either a mean and a scale for each feature, or a key for each one-hot column."""

    mean: Array
    scale: Array
    labels: Array

    @classmethod
    def of(cls, graphs: Dataset) -> "Encoding":
        features = [dense(g.node_features) for g in graphs if g.node_features is not None]
        if not features:
            keys = np.concatenate([label_keys(graph.nodes) for graph in graphs])
            none = np.empty(0, np.float32)
            return cls(none, none.copy(), commonest(keys, _MOST_LABELS))
        if len(features) < len(graphs) or len({x.shape[1] for x in features}) > 1:
            raise GraphCertError(
                "These graphs differ in their number of node features. Give all the same ones."
            )
        x = np.concatenate(features, dtype=np.float64)
        if not np.isfinite(x).all():
            raise GraphCertError("The node features hold NaN or infinity. Fill those in first.")
        # Indicators stay as they are, and so stay sparse.
        kept = np.isin(x, (0, 1)).all(axis=0) | (np.ptp(x, axis=0) == 0)
        mean, scale = np.where(kept, 0, x.mean(axis=0)), np.where(kept, 1, x.std(axis=0))
        return cls(mean.astype(np.float32), scale.astype(np.float32), np.empty(0, np.uint64))

    def checked(self) -> "Encoding":
        """For one from a file."""
        types = [array.dtype.name for array in self if array.ndim == 1]
        if (
            types != ["float32", "float32", "uint64"]
            or len(self.mean) != len(self.scale)
            or (len(self.mean) and len(self.labels))
        ):
            raise ValueError("its encoding of nodes does not fit together")
        return self

    @property
    def width(self) -> int:
        return len(self.mean) + len(self.labels)

    def __call__(self, nodes: Nodes) -> Array:
        """A label that training did not see is a row of zeros."""
        if not len(self.mean):
            return np.equal.outer(label_keys(nodes), self.labels).astype(np.float32)
        found = 0 if nodes.features is None else nodes.features.shape[1]
        if nodes.features is None or found != self.width:
            raise GraphCertError(
                f"The model was trained on {self.width} node features, and this graph has {found}. "
                "Give it graphs like those that it was trained on."
            )
        return self._scaled(dense(nodes.features))

    def of_each(self, samples: Samples) -> Array | None:
        """Of shape (samples, nodes, width), if the samples differ in what it reads."""
        if not isinstance(samples, FlippedFeatures) or not len(self.mean):
            return None
        return self._scaled(samples._dense_features())

    def of_joined(self, joined: Joined) -> Array:
        """A row for each node that is kept."""
        if (own := self.of_each(joined.masked)) is not None:
            return np.asarray(own[joined.owners, joined.members])
        return np.asarray(self(joined.masked._fixed_nodes)[joined.members])

    def _scaled(self, features: Array) -> Array:
        return np.asarray((features - self.mean) / self.scale, np.float32)
