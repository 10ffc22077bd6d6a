"""What a built-in model of nodes reads: their features, or else labels and numeric attributes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphcert._errors import GraphCertError
from graphcert._graphs.nodes import Features, Nodes, as_numbers, dense, gaps_in, is_sparse
from graphcert._types import Array
from graphcert.models._learning import gaps
from graphcert.models._nodes.known import KnownClasses
from graphcert.models._vocabulary import NodeData, commonest, label_key, label_keys

_MOST_LABELS = 1_024
# Features with fewer cells set than this are like words, and are compared by their direction.
_LIKE_WORDS = 0.25


class NodeEncoding(NamedTuple):
    """The columns: `words[0]` features in rows of length 1, which `words[1]` makes binary first,
    and `rarity` weighs if it is given; one for each of `labels`; and the data that `sources` name,
    with `widths` columns each, less `mean` and over `scale`. A gap is 0 after that. Last, a column
    marks the gaps in each of `marked`, which counts the words and then that data.

    With `known_keys` there is only a column for each class, which marks its training nodes."""

    words: Array
    labels: Array
    sources: Array
    widths: Array
    mean: Array
    scale: Array
    marked: Array = gaps.NO_COLUMNS
    rarity: Array = np.empty(0, np.float32)
    known_keys: Array = KnownClasses().keys
    known_targets: Array = KnownClasses().targets

    @classmethod
    def by_classes(cls, known: KnownClasses) -> "NodeEncoding":
        keys, numbers = np.empty(0, np.uint64), np.empty(0, np.float32)
        bare = cls(np.zeros(2, np.uint64), keys, keys, keys, numbers, numbers)
        return bare._replace(known_keys=known.keys, known_targets=known.targets)

    @property
    def known(self) -> KnownClasses | None:
        return KnownClasses(self.known_keys, self.known_targets) if self.known_keys.size else None

    @classmethod
    def of(cls, nodes: Nodes, *, everything: bool = False) -> "NodeEncoding":
        """With `everything`, it reads labels and attributes beside the features."""
        x, words, labels = nodes.features, 0, np.empty(0, np.uint64)
        if x is not None and _cells_set(x) < _LIKE_WORDS * x.shape[0] * x.shape[1]:
            words = x.shape[1]
        data = {key: a for key, a in _numeric(nodes) if everything or x is None or key == _FEATURES}
        data = {key: dense(a) for key, a in data.items() if key != _FEATURES or not words}
        if x is None or (everything and "label" in nodes):
            labels = np.sort(commonest(label_keys(nodes), _MOST_LABELS))
        table = np.hstack([np.empty((len(nodes), 0), np.float32), *data.values()])
        marked = gaps.with_gaps(gaps.refuse_infinite(table))
        table = gaps.filled(table, gaps.means(table)) if len(marked) else table
        mean, spread = table.mean(axis=0, dtype=float), table.std(axis=0, dtype=float)
        # A filled gap must not make a constant vary by rounding.
        spread[marked] *= spread[marked] > 1e-6 * np.abs(mean[marked])
        centred = (spread > 0) | np.isin(np.arange(len(mean)), marked)
        if words and gaps_in(x):
            rows = sparse.csr_array(x)
            among_words = np.unique(rows.indices[np.isnan(rows.data)]).astype(np.uint64)
        else:
            among_words = gaps.NO_COLUMNS
        return cls(
            np.array([words, 0], np.uint64),
            labels,
            np.array(list(data), np.uint64),
            np.array([a.shape[1] for a in data.values()], np.uint64),
            np.where(centred, mean, 0).astype(np.float32),
            np.where(spread > 0, spread, 1).astype(np.float32),
            np.append(among_words, marked + np.uint64(words)),
        )

    @staticmethod
    def inputs(nodes: Nodes) -> Iterator[Features]:
        """All that decides the encodings of these nodes, and their rows."""
        yield from (label_keys(nodes), np.array(["label" in nodes, nodes.features is None]))
        for source, values in _numeric(nodes):
            yield from (np.uint64(source), values)

    def node_data(self) -> NodeData:
        words = [_FEATURES] if self.words[0] else []
        return NodeData(bool(len(self.labels)), [*self.sources.tolist(), *words])

    def variants(self, nodes: Nodes) -> list["NodeEncoding"]:
        """Whether a word is there can tell more than its weight."""
        x = nodes.features
        if not self.words[0] or x is None or np.isin(x.data if is_sparse(x) else x, (0, 1)).all():
            return [self]
        return [self, self._replace(words=np.array([self.words[0], 1], np.uint64))]

    def by_rarity(self, nodes: Nodes) -> "NodeEncoding":
        """TF-IDF: a word weighs more the fewer of these nodes have it."""
        having = np.bincount(sparse.csr_array(nodes.features).indices, minlength=int(self.words[0]))
        return self._replace(rarity=1 + np.log((1 + len(nodes)) / (1 + having)).astype(np.float32))

    def checked(self, classes: int) -> "NodeEncoding":
        """For one from a file."""
        KnownClasses(self.known_keys, self.known_targets).checked(classes)
        types = [array.dtype.name for array in self[:6] if array.ndim == 1]
        columns = {len(self.mean), len(self.scale), sum(self.widths.tolist())}
        paired = len(self.words) == 2 and len(self.sources) == len(self.widths)
        if types != ["uint64"] * 4 + ["float32"] * 2 or len(columns) > 1 or not paired:
            raise ValueError("its encoding of nodes does not fit together")
        gaps.check_columns(self.marked, int(self.words[0]) + len(self.mean))
        if self.rarity.dtype != np.float32 or self.rarity.shape not in ((0,), (self.words[0],)):
            raise ValueError("it does not have a weight for each word")
        if not self.width or (self.labels[1:] <= self.labels[:-1]).any():
            raise ValueError("it reads nothing of the nodes, or its labels are out of order")
        return self

    @property
    def width(self) -> int:
        if self.known is not None:
            return int(self.known_targets.max()) + 1
        return int(self.words[0]) + len(self.labels) + len(self.mean) + len(self.marked)

    def __call__(self, nodes: Nodes) -> Features:
        """Each row depends on its own node alone. A label that training did not see is zeros."""
        if (known := self.known) is not None:
            return np.equal.outer(known(nodes), np.arange(self.width)).astype(np.float32)
        data, parts, marks = dict(_numeric(nodes)), [], []
        if words := int(self.words[0]):
            x = sparse.csr_array(_found(data, _FEATURES, words), dtype=np.float32)
            values = gaps.filled(gaps.refuse_infinite(x.data), 0)
            values = np.sign(values) if self.words[1] else values
            values = values * self.rarity[x.indices] if len(self.rarity) else values
            parts.append(unit_rows(x, values))
            if len(marked := self.marked[self.marked < words]):
                missing = sparse.csr_array((np.isnan(x.data), x.indices, x.indptr), x.shape)
                marks.append(missing[:, marked.astype(np.int64)].astype(np.float32))
        if len(self.labels):
            keys = label_keys(nodes)
            rows = np.flatnonzero(np.isin(keys, self.labels))
            cells = rows, np.searchsorted(self.labels, keys[rows])
            shape = (len(nodes), len(self.labels))
            parts.append(sparse.csr_array((np.ones(len(rows), np.float32), cells), shape))
        if len(self.mean):
            named = zip(self.sources.tolist(), self.widths.tolist(), strict=True)
            table = np.hstack([dense(_found(data, *each)) for each in named], dtype=np.float32)
            parts.append(gaps.filled((gaps.refuse_infinite(table) - self.mean) / self.scale, 0))
            if len(marked := self.marked[self.marked >= words] - np.uint64(words)):
                marks.append(np.isnan(table[:, marked]).astype(np.float32))
        if len(parts := [*parts, *marks]) == 1:
            return parts[0]
        if not any(map(is_sparse, parts)):
            return np.hstack(parts)
        return sparse.hstack(parts, "csr", np.float32)


_FEATURES = label_key(None)


def unit_rows(x: Features, values: Array) -> Features:
    """A CSR matrix with these values, in rows of length 1 or 0."""
    squares = sparse.csr_array((values**2, x.indices, x.indptr), x.shape)
    lengths = np.sqrt(squares @ np.ones(x.shape[1], values.dtype)).clip(1e-30)
    scaled = values / np.repeat(lengths, np.diff(x.indptr))
    return sparse.csr_array((scaled, x.indices, x.indptr), x.shape)


def _cells_set(x: Features) -> int:
    return int(x.nnz if is_sparse(x) else np.count_nonzero(x))


def _numeric(nodes: Nodes) -> Iterator[tuple[int, Features]]:
    if nodes.features is not None and nodes.features.shape[1]:
        yield _FEATURES, nodes.features
    for name, values in nodes.attrs.items():
        if values.size and name not in ("id", "label") and (own := as_numbers(values)) is not None:
            yield label_key(name), own.reshape(len(nodes), -1)


def _found(data: dict[int, Features], source: int, width: int) -> Features:
    if source not in data or data[source].shape[1] != width:
        raise GraphCertError(
            "This graph lacks node features or attributes that the model was trained on, or has "
            "another number of them. Give a graph like the one that it was trained on."
        )
    return data[source]
