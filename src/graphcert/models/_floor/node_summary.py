"""A graph as one row of numbers that no edge affects."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from graphcert._compiled import kernel
from graphcert._errors import GraphCertError
from graphcert._graphs.nodes import Nodes
from graphcert._noise.dropped_nodes import Joined
from graphcert._types import Array
from graphcert.models._learning.forest import tabulate
from graphcert.models._vocabulary import commonest, label_key, label_keys

_MOST_LABELS = 256
# Mean, spread, least, three quartiles and greatest.
_STATISTICS = 7
_QUANTILES = np.linspace(0, 1, 5)
_LARGEST = 1e30


class NodeSummary(NamedTuple):
    """The node count, a count for each of `labels`, and statistics of each column of the numeric
    node data that `sources` name. `widths` are their numbers of columns."""

    labels: Array
    sources: Array
    widths: Array

    @classmethod
    def of(cls, graphs: Sequence[Nodes]) -> "NodeSummary":
        """It reads the commonest labels, and the data that all these graphs have alike."""
        keys = np.concatenate([np.unique(label_keys(nodes)) for nodes in graphs])
        filled = [nodes for nodes in graphs if len(nodes)]
        held = Counter((key, x.shape[1]) for nodes in filled for key, x in _numeric(nodes))
        shared = np.array(sorted(k for k, n in held.items() if n == len(filled)), np.uint64)
        return cls(np.sort(commonest(keys, _MOST_LABELS)), *shared.reshape(-1, 2).T.copy())

    @property
    def width(self) -> int:
        return 1 + len(self.labels) + _STATISTICS * sum(self.widths.tolist())

    def __call__(self, nodes: Nodes) -> Array:
        if not len(nodes):
            return np.zeros(self.width, np.float32)
        keys = np.sort(label_keys(nodes))
        counts = np.searchsorted(keys, self.labels, "right") - np.searchsorted(keys, self.labels)
        parts = [np.array([len(nodes)]), counts, *map(_statistics, self._tables(nodes))]
        return np.concatenate(parts, dtype=np.float32)

    def of_joined(self, joined: Joined) -> Array:
        """A row for each sample."""
        nodes, count = joined.masked.nodes, len(joined.sizes)
        if not len(nodes):
            return np.zeros((count, self.width), np.float32)
        keys, ones = label_keys(nodes)[joined.members], np.ones(len(joined.members))
        counts = tabulate(self.labels, joined.owners, keys, ones, count)
        tables = (_finite(table[joined.members]) for table in self._tables(nodes))
        parts = [_statistics_of_each(table, joined.sizes) for table in tables]
        return np.hstack([counts[:, -1:], counts[:, :-1], *parts], dtype=np.float32)

    def _tables(self, nodes: Nodes) -> Iterator[Array]:
        data = dict(_numeric(nodes))
        for source, width in zip(self.sources.tolist(), self.widths.tolist(), strict=True):
            if source not in data or data[source].shape[1] != width:
                raise GraphCertError(
                    "This graph lacks node features or attributes that the edge-blind model was "
                    "trained on, or has another number of them. Give graphs like the training ones."
                )
            yield data[source]


def _numeric(nodes: Nodes) -> Iterator[tuple[int, Array]]:
    for name, values in [(None, nodes._dense_features()), *nodes.attrs.items()]:
        if values is not None and values.dtype.kind in "biuf" and values.size:
            yield label_key(name), values.reshape(len(nodes), -1)


def _statistics(table: Array) -> Array:
    # Sorted, so that the rounding of the sums does not depend on the order of the nodes.
    table = np.sort(_finite(table), axis=0)
    quantiles = np.quantile(table, _QUANTILES, axis=0)
    return np.vstack([table.mean(axis=0), table.std(axis=0), quantiles]).ravel()


def _finite(table: Array) -> Array:
    return np.asarray(np.nan_to_num(table.astype(float)).clip(-_LARGEST, _LARGEST))


@kernel
def _statistics_of_each(table: Array, sizes: Array) -> Array:
    """`_statistics`, of each run of so many rows."""
    width, first = table.shape[1], 0
    out = np.zeros((len(sizes), _STATISTICS * width))
    for sample, size in enumerate(sizes):
        for column in range(width if size else 0):
            values = np.sort(table[first : first + size, column])
            out[sample, column], out[sample, width + column] = values.mean(), values.std()
            for i, share in enumerate(_QUANTILES):
                at = share * (size - 1)
                low, high = values[int(at)], values[min(size - 1, int(at) + 1)]
                out[sample, (2 + i) * width + column] = low + (high - low) * (at % 1)
        first += size
    return out
