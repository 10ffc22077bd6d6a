"""Graph kernels as explicit features: count substructures, then score them with a linear SVM.

Where it costs next to nothing, the SVM also weighs the vote of a random forest:
- Noise of only zeros and ones needs one vote per graph, so the forest reads all features.
- Under other heavy noise it reads the node labels, once for a whole block of samples. The model
  then starts from what an edge-blind one knows, and the edges that survive add to that.

For values and for several targets, a regression for each takes the place of the SVM.
"""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import kernel
from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.nodes import Nodes
from graphcert._noise.dropped_nodes import DroppedNodes, Joined
from graphcert._noise.noise import Noise, is_certain
from graphcert._noise.samples import Samples
from graphcert._types import Array
from graphcert.models._builtin import BuiltIn
from graphcert.models._learning.copies import noisy_copies
from graphcert.models._learning.forest import Forest, evaluate, tabulate
from graphcert.models._learning.linear import POOLINGS, divisors, fit_regression, fit_svm
from graphcert.models._learning.random_forest import fit_forest
from graphcert.models._learning.targets import TrainingTargets, class_weights
from graphcert.models._vocabulary import KeyTable, NodeData, build_table, label_keys, place

_TRAINING_ROWS = 16_000
_MOST_DRAWS = 32
_MOST_TREE_COLUMNS = 600
_FEWEST_GRAPHS_FOR_TREES = 20
# Noise is heavy where add + delete reaches this, which is 1 for erasure.
_HEAVY = 0.5
# Long columns are hardly penalised, and a forest's vote deserves more trust than one count.
_FOREST_SCALE = 8.0
# What the forest reads, which is also how its arrays' names start in a model file.
_FEATURES, _LABELS = "feature_trees", "label_trees"


class Occurrences(NamedTuple):
    """Sample `row` holds the feature `key` so many `times`. A (row, key) may repeat."""

    row: Array
    key: Array
    times: Array


class _FeatureCounts(NamedTuple):
    """What `_counted` gives for so many `draws` of each graph, with each one's node count."""

    keys: Array
    counts: Any
    in_graphs: Array
    # The features that get weights.
    shared: Array
    draws: int
    sizes: Array


class KernelModel(BuiltIn):
    """A subclass lists features for training, and has a compiled loop that sums their weights."""

    # Whether the features depend on node labels, so that a forest may read those too.
    _reads_labels = False
    # Each of the keys has its place in the table, which is its column of the weights.
    _keys: Array
    _table: KeyTable
    _places: Array
    _weights: Array
    _bias: Array
    _forests: Mapping[str, Forest] = {}
    # For each regression, the row of `divisors` that its sum of weights is divided by.
    _pooling: Array | None = None

    def _node_data(self) -> NodeData:
        return NodeData(self._reads_labels)

    @abstractmethod
    def _occurrences(self, samples: Samples) -> Occurrences: ...

    @abstractmethod
    def _add_weights(self, samples: Samples, scores: Array) -> None:
        """Add to `scores[c, sample]` the weights `_weights[c, place]` of the sample's features."""

    def _joined_occurrences(self, joined: Joined) -> Occurrences:
        raise GraphCertError(f"{self!r} cannot be trained on noise that drops nodes.")

    def _joined_scores(self, joined: Joined) -> Array:
        found, count = self._joined_occurrences(joined), len(joined.sizes)
        scores = self._summed(found, joined.sizes)
        for reads, forest in self._forests.items():
            read = found if reads == _FEATURES else joined_counts(joined, first_colours(joined))
            scores[:, -len(self._bias) :] += evaluate(forest, tabulate(forest.keys, *read, count)).T
        return scores

    def _summed(self, found: Occurrences, sizes: Array) -> Array:
        """The scores, but for the forests', of samples with so many nodes."""
        scores = np.tile(np.append(np.float32(0), self._bias).astype(float), (len(sizes), 1))
        _add_occurrences(*found, self._table, self._weights, scores)
        self._pool(scores.T[1:], sizes)
        return scores if self._pooling is None else scores[:, 1:]

    def _pool(self, scores: Array, sizes: Array | list[int]) -> None:
        if self._pooling is not None:
            bias = self._bias[:, None]
            scores[:] = bias + (scores - bias) / divisors(np.asarray(sizes))[self._pooling]

    def _examples(self, graphs: Dataset, noise: Noise | None, seed: int) -> "_FeatureCounts":
        varies = noise is not None and not is_certain(noise)
        draws = min(_MOST_DRAWS, max(2, _TRAINING_ROWS // len(graphs))) if varies else 1
        found, sizes = map(list, zip(*self._copies(graphs, noise, draws, seed), strict=True))
        keys, counts, in_graphs = _counted(found, draws)
        # A feature of one graph alone says nothing about others; tiny data sets keep all.
        shared = in_graphs > (len(graphs) >= 20)
        return _FeatureCounts(keys, counts, in_graphs, shared, draws, np.concatenate(sizes))

    def _copies(
        self, graphs: Dataset, noise: Noise | None, draws: int, seed: int
    ) -> Iterator[tuple[Occurrences, Array]]:
        """For each graph: the features of its draws, and their numbers of nodes."""
        for samples in noisy_copies(graphs, noise, draws, seed):
            if isinstance(samples, DroppedNodes):
                yield self._joined_occurrences(joined := samples.joined()), joined.sizes
            else:
                yield self._occurrences(samples), np.full(draws, samples.num_nodes)

    def _fit(
        self, graphs: Dataset, targets: Array, noise: Noise | None, seed: int, balanced: bool
    ) -> None:
        keys, counts, _, shared, draws, _ = examples = self._examples(graphs, noise, seed)
        extra = np.ones((len(graphs), 1))
        if reads := self._forest_input(noise, len(graphs)):
            forest, votes = _grown(reads, graphs, examples, targets, seed)
            extra = np.hstack([extra, _FOREST_SCALE * (votes - 1 / votes.shape[1])])
        y = np.repeat(targets, draws)
        extra, by_class = np.repeat(extra, draws, axis=0), class_weights(targets, balanced)
        weights, rest = fit_svm(counts, shared, extra, y, by_class, draws, seed)
        trust = _FOREST_SCALE * rest[:, 1:]
        self._set_head(keys[shared], weights, rest[:, 0] - (trust.mean(axis=1) if reads else 0))
        if reads:
            values = (forest.values @ trust.T).astype(np.float32)
            self._forests = {reads: forest._replace(values=values)}

    def _fit_columns(
        self, graphs: Dataset, targets: TrainingTargets, noise: Noise | None, seed: int
    ) -> None:
        keys, counts, _, shared, draws, sizes = examples = self._examples(graphs, noise, seed)
        votes = np.zeros_like(targets.values)
        if reads := self._forest_input(noise, len(graphs)):
            # One forest serves all targets. An unknown one is at their mean, and pulls no way.
            known = targets.weights > 0
            means = targets.values.sum(axis=0) / known.sum(axis=0).clip(1)
            forest, votes = _grown(reads, graphs, examples, (targets.values - means) * known, seed)
        rows = counts[:, shared], sizes
        votes, targets = _FOREST_SCALE * votes.repeat(draws, axis=0), targets.repeated(draws)
        heads = (fit_regression(*rows, own, targets, i, seed) for i, own in enumerate(votes.T))
        weights, trust, bias, pooling = map(np.array, zip(*heads, strict=True))
        self._set_head(keys[shared], weights, bias)
        self._pooling = pooling.astype(np.int32)
        if reads:
            values = (_FOREST_SCALE * trust * forest.values).astype(np.float32)
            self._forests = {reads: forest._replace(values=values)}

    def _forest_input(self, noise: Noise | None, graphs: int) -> str | None:
        if noise is None or graphs < _FEWEST_GRAPHS_FOR_TREES:
            return None
        heavy = any(region.add + region.delete >= _HEAVY for region in noise._pairs)
        if heavy and is_certain(noise):
            return _FEATURES
        return _LABELS if heavy and self._reads_labels and not noise._drops else None

    def _set_head(self, keys: Array, weights: Array, bias: Array) -> None:
        """`weights` has a row for each class but the first, whose score is always 0; or one for
        each regression."""
        vars(self).pop("_pooling", None)
        self._keys, self._bias, self._forests = keys, bias.astype(np.float32), {}
        self._table, self._places = build_table(keys)
        self._weights = np.zeros((len(bias), len(self._table.keys) + 1), np.float32)
        self._weights[:, self._places] = weights

    def _state(self) -> dict[str, Array]:
        weights = self._weights.take(self._places, axis=1)
        state = {"keys": self._keys, "weights": weights, "bias": self._bias}
        if self._pooling is not None:
            state["pooling"] = self._pooling
        for reads, forest in self._forests.items():
            state |= {f"{reads}.{name}": array for name, array in forest._asdict().items()}
        return state

    def _restore(self, state: dict[str, Array]) -> None:
        keys, weights, bias = state["keys"], state["weights"], state["bias"]
        width = self._outputs() - (self._columns is None)
        shapes = (keys.shape, bias.shape, weights.shape)
        if keys.dtype != np.uint64 or shapes != ((keys.size,), (width,), (width, keys.size)):
            raise ValueError("its weights do not fit its features and classes")
        if len(np.unique(keys)) < len(keys):
            raise ValueError("its features repeat")
        self._set_head(keys, weights, bias)
        if self._columns is not None:
            self._pooling = pooling = state["pooling"].astype(np.int32)
            if pooling.shape != (width,) or not np.isin(pooling, range(POOLINGS)).all():
                raise ValueError("its poolings do not fit its columns")
        for reads in (_FEATURES, _LABELS):
            if any(name.startswith(reads) for name in state):
                forest = Forest(*(state[f"{reads}.{name}"] for name in Forest._fields))
                self._forests = {**self._forests, reads: forest.checked(width)}

    def _scores(self, samples: Samples) -> Array:
        scores = np.zeros((len(self._bias) + 1, len(samples)), np.float32)
        scores[1:] = self._bias[:, None]
        self._add_weights(samples, scores[1:])
        self._pool(scores[1:], [samples.num_nodes])
        for reads, forest in self._forests.items():
            found, rows = (
                (self._occurrences(samples), len(samples))
                if reads == _FEATURES
                else (_labels(samples.nodes), 1)
            )
            scores[1:] += evaluate(forest, tabulate(forest.keys, *found, rows))
        return (scores if self._pooling is None else scores[1:]).T

    def most_samples_per_call(self, samples: Samples) -> int:
        # Listing features takes far more memory than summing their weights.
        return 256 if _FEATURES in self._forests else len(samples)


def joined_counts(joined: Joined, keys: Array) -> Occurrences:
    """From one key for each node, or several rows of those."""
    rows = np.broadcast_to(joined.owners, keys.shape)
    return Occurrences(rows.flatten(), keys.ravel(), np.ones(keys.size))


def first_colours(joined: Joined) -> Array:
    return np.asarray(label_keys(joined.masked.nodes)[joined.members])


@kernel
def _add_occurrences(
    row: Array, key: Array, times: Array, table: KeyTable, weights: Array, scores: Array
) -> None:
    for i in range(len(row)):
        at = place(table, key[i])
        for label in range(len(weights)):
            scores[row[i], label + 1] += times[i] * weights[label, at]


def _labels(nodes: Nodes) -> Occurrences:
    return Occurrences(np.zeros(len(nodes), np.int64), label_keys(nodes), np.ones(len(nodes)))


def _counted(found: list[Occurrences], draws: int) -> tuple[Array, Any, Array]:
    """The sorted keys, their counts with a row per sample, and how many graphs have each."""
    import pandas as pd
    from scipy.sparse import csr_array

    row = np.concatenate([each.row + i * draws for i, each in enumerate(found)])
    feature, keys = pd.factorize(np.concatenate([each.key for each in found]), sort=True)
    times = np.concatenate([each.times for each in found]).astype(float)
    counts = csr_array((times, (row, feature)), shape=(len(found) * draws, len(keys)))
    by_graph = csr_array(
        (counts.data.copy(), counts.indices.copy(), counts.indptr[::draws].copy()),
        shape=(len(found), len(keys)),
    )
    by_graph.sum_duplicates()
    return keys, counts, np.bincount(by_graph.indices, minlength=len(keys))


def _grown(
    reads: str, graphs: Dataset, examples: _FeatureCounts, targets: Array, seed: int
) -> tuple[Forest, Array]:
    """A forest on the commonest features, or labels."""
    keys, counts, in_graphs = (
        examples[:3] if reads == _FEATURES else _counted([_labels(g.nodes) for g in graphs], 1)
    )
    columns = np.sort(np.argsort(-in_graphs, kind="stable")[:_MOST_TREE_COLUMNS])
    table = np.column_stack([counts[:, columns].toarray(), counts.sum(axis=1)])
    return fit_forest(keys[columns], table.astype(np.float32), targets, seed)
