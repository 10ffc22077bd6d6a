"""A graph as one row of numbers that no edge affects."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from graphcert._compiled import kernel
from graphcert._errors import GraphCertError
from graphcert._graphs.nodes import Nodes, as_numbers, gaps_in
from graphcert._noise.dropped_nodes import Joined
from graphcert._types import Array
from graphcert.models._learning import gaps
from graphcert.models._learning.forest import tabulate
from graphcert.models._vocabulary import NodeData, commonest, label_key, label_keys

_MOST_LABELS = 256
# Mean, spread, least, three quartiles and greatest.
_STATISTICS = 7
_QUANTILES = np.linspace(0, 1, 5)
_LARGEST = 1e30


class NodeSummary(NamedTuple):
    """The node count, a count for each of `labels`, and statistics of each column of the numeric
    node data that `sources` name. `widths` are their numbers of columns. Gaps get the values in
    `fill`, and the columns `marked` also give their share of gaps."""

    labels: Array
    sources: Array
    widths: Array
    fill: Array = np.empty(0)
    marked: Array = gaps.NO_COLUMNS

    @classmethod
    def unfilled(cls, graphs: Sequence[Nodes]) -> "NodeSummary":
        """It reads the commonest labels, and the numeric data that has one width in all graphs."""
        keys = np.concatenate([np.unique(label_keys(nodes)) for nodes in graphs])
        widths: dict[int, set[int]] = {}
        for key, values in (each for nodes in graphs if len(nodes) for each in _data(nodes)):
            widths.setdefault(key, set()).add(0 if values is None else values.shape[1])
        shared = sorted(
            (key, min(own)) for key, own in widths.items() if len(own) == 1 and min(own)
        )
        sources = np.array(shared, np.uint64).reshape(-1, 2).T.copy()
        return cls(np.sort(commonest(keys, _MOST_LABELS)), *sources)

    @classmethod
    def of(cls, graphs: Sequence[Nodes], train: int | None = None) -> "NodeSummary":
        """Only the first `train` of them say how gaps are filled."""
        found = cls.unfilled(graphs)
        if not len(found.sources):
            return found
        sums = np.zeros((2, int(found.widths.sum())))
        missing = np.zeros(sums.shape[1], bool)
        for number, own in enumerate(graphs):
            if len(own):
                table = np.hstack(list(found._tables(own, lenient=True)), dtype=float)
                missing |= np.isnan(table).any(axis=0)
                if train is None or number < train:
                    sums += [_finite(table).sum(axis=0), (~np.isnan(table)).sum(axis=0)]
        marked = np.flatnonzero(missing).astype(np.uint64)
        return found._replace(fill=sums[0] / sums[1].clip(1), marked=marked)

    def checked(self) -> "NodeSummary":
        """For one from a file."""
        columns = sum(self.widths.ravel().tolist())
        if (
            not all(array.dtype == np.uint64 and array.ndim == 1 for array in self[:3])
            or len(self.sources) != len(self.widths)
            or self.fill.dtype != float
            or self.fill.shape not in ((0,), (columns,))
        ):
            raise ValueError("its weights do not fit its features and classes")
        gaps.check_columns(self.marked, len(self.fill))
        return self

    @property
    def width(self) -> int:
        return 1 + len(self.labels) + _STATISTICS * sum(self.widths.tolist()) + len(self.marked)

    def node_data(self) -> NodeData:
        return NodeData(bool(len(self.labels)), self.sources.tolist())

    def __call__(self, nodes: Nodes) -> Array:
        if not len(nodes):
            return np.zeros(self.width, np.float32)
        keys = np.sort(label_keys(nodes))
        counts = np.searchsorted(keys, self.labels, "right") - np.searchsorted(keys, self.labels)
        tables, missing = self._filled(nodes)
        parts = [np.array([len(nodes)]), counts, *map(_statistics, tables), missing.mean(axis=0)]
        return np.concatenate(parts, dtype=np.float32)

    def of_joined(self, joined: Joined) -> Array:
        """A row for each sample."""
        nodes, count = joined.masked.nodes, len(joined.sizes)
        if not len(nodes):
            return np.zeros((count, self.width), np.float32)
        keys, ones = label_keys(nodes)[joined.members], np.ones(len(joined.members))
        counts = tabulate(self.labels, joined.owners, keys, ones, count)
        tables, missing = self._filled(nodes)
        parts = [_statistics_of_each(_finite(x[joined.members]), joined.sizes) for x in tables]
        if len(self.marked):
            shares = _statistics_of_each(missing[joined.members] * 1.0, joined.sizes)
            parts.append(shares[:, : len(self.marked)])
        return np.hstack([counts[:, -1:], counts[:, :-1], *parts], dtype=np.float32)

    def _filled(self, nodes: Nodes) -> tuple[list[Array], Array]:
        """Each source's table, and where the marked columns had gaps."""
        tables = list(self._tables(nodes))
        if not len(self.fill) or not any(map(gaps_in, tables)):
            return tables, np.zeros((len(nodes), len(self.marked)), bool)
        whole = np.hstack(tables, dtype=float)
        ends = np.cumsum(self.widths.tolist())[:-1]
        return np.hsplit(gaps.filled(whole, self.fill), ends), np.isnan(whole[:, self.marked])

    def _tables(self, nodes: Nodes, *, lenient: bool = False) -> Iterator[Array]:
        """Data that a graph lacks is all gaps, if training met gaps in it."""
        data, first = dict(_data(nodes)), 0
        for source, width in zip(self.sources.tolist(), self.widths.tolist(), strict=True):
            if source not in data and (lenient or first in self.marked):
                data[source] = np.full((len(nodes), width), np.nan)
            if (table := data.get(source)) is None or table.shape[1] != width:
                raise GraphCertError(
                    "This graph lacks node features or attributes that the edge-blind model was "
                    "trained on, or has another number of them. Give graphs like the training ones."
                )
            first += width
            yield table


def _data(nodes: Nodes) -> Iterator[tuple[int, Array | None]]:
    """None for what is not numbers."""
    for name, values in [(None, nodes._dense_features()), *nodes.attrs.items()]:
        if values is not None and values.size:
            own = as_numbers(values)
            yield label_key(name), None if own is None else own.reshape(len(nodes), -1)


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
