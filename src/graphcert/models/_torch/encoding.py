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
from graphcert._wording import counted
from graphcert.models._learning import gaps
from graphcert.models._vocabulary import commonest, label_keys

_MOST_LABELS = 1_024


class Encoding(NamedTuple):
    """Either a mean and a scale for each feature, or a key for each one-hot column.

    A gap is 0 after scaling. A further column marks the gaps in each of the `marked` features."""

    mean: Array
    scale: Array
    labels: Array
    marked: Array = gaps.NO_COLUMNS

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
        marked = gaps.with_gaps(gaps.refuse_infinite(x))
        # Indicators stay as they are, and so stay sparse.
        varies = np.fmax.reduce(x) > np.fmin.reduce(x)
        kept = (np.isin(x, (0, 1)) | np.isnan(x)).all(axis=0) | ~varies
        x = gaps.filled(x, gaps.means(x))
        mean, scale = np.where(kept, 0, x.mean(axis=0)), np.where(kept, 1, x.std(axis=0))
        return cls(
            mean.astype(np.float32), scale.astype(np.float32), np.empty(0, np.uint64), marked
        )

    def checked(self) -> "Encoding":
        """For one from a file."""
        types = [array.dtype.name for array in self[:-1] if array.ndim == 1]
        if (
            types != ["float32", "float32", "uint64"]
            or len(self.mean) != len(self.scale)
            or (len(self.mean) and len(self.labels))
        ):
            raise ValueError("its encoding of nodes does not fit together")
        gaps.check_columns(self.marked, len(self.mean))
        return self

    @property
    def width(self) -> int:
        return len(self.mean) + len(self.labels) + len(self.marked)

    def __call__(self, nodes: Nodes) -> Array:
        """A label that training did not see is a row of zeros."""
        if not len(self.mean):
            return np.equal.outer(label_keys(nodes), self.labels).astype(np.float32)
        found = 0 if nodes.features is None else nodes.features.shape[1]
        if nodes.features is None or found != len(self.mean):
            raise GraphCertError(
                f"The model was trained on {counted(len(self.mean), 'node feature')}, and this "
                f"graph has {found:,}. Give it graphs like those that it was trained on."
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
        scaled = np.asarray((features - self.mean) / self.scale, np.float32)
        if not len(self.marked):
            return gaps.filled(scaled, 0)
        marks = np.isnan(scaled[..., self.marked])
        return np.concatenate([gaps.filled(scaled, 0), marks], -1, dtype=np.float32)
