"""A smoothed classifier: few shared votes rank the candidates, and many fresh ones confirm."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from threading import Event
from typing import TYPE_CHECKING, cast

import numpy as np

from graphcert._attacks.pool import FlipPool
from graphcert._attacks.targets import (
    AttackTarget,
    Confirmed,
    Measured,
    Scorer,
    answering_at,
    medians,
    outputs_of,
)
from graphcert._bounds.confidence import clear_winner, rate_lower
from graphcert._bounds.quantiles import at_rank, median_rank
from graphcert._engine.streams import Streams
from graphcert._graphs.graph import Graph
from graphcert._methods.answers import blaming_model
from graphcert._methods.base import CertifiedClassifier
from graphcert._methods.smoothing import sample_size
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._noise.flipped_features import FlippedFeatures
from graphcert._noise.samples import Samples
from graphcert._noise.tiles import LANES, Tiles, one_after_another
from graphcert._results.proofs.smoothing import Smoothing
from graphcert._threats.pairs.region import by_axes, deletes, region_of
from graphcert._types import Array, Label
from graphcert.models._classifier import Classifier, ValueReader
from graphcert.models._nodes.classifier import NodeClassifier, of_each_node

if TYPE_CHECKING:
    from graphcert._attacks.plan import AttackPlan

_BLOCK_BYTES, _ENTRY_BYTES = 1 << 21, 16

_SEARCH_VOTES = 2 * LANES
_SCREENING_VOTES = 1_024
# The prediction's lead among the search's few votes, below which a candidate gets fresh ones.
_SUSPICIOUS_LEAD = 0.1
# Each confirmation on a graph gets an equal part of alpha.
_CONFIRMATIONS = 3
# A phase keys the random streams, so no two uses of them on a graph share any. The search has 0.
_COMMON, _PREDICTION, _SCREENING, _CONFIRMATION = range(1, 5)


class SmoothedTarget(AttackTarget):
    queries_in_blocks, queries_alone, is_sampled = 1_000, 300, True

    def __init__(self, plan: "AttackPlan", index: int) -> None:
        super().__init__(plan, index)
        # If neither noise nor model is random, one vote tells all.
        self._noise, self._certain = plan.regions, _smoothed(plan)._certain
        self._samples, self.alpha = plan.samples, 0.0 if self._certain else plan.alpha
        self._streams = Streams(plan.seed, index).attacking
        self._certified = [] if plan.run is None else [plan.run[index].prediction]
        self._screenings = self._confirmations = 0
        self.erased = Smoothing(self._noise).free_axes()

    @classmethod
    def preview(cls, classifier: CertifiedClassifier, samples: int, alpha: float) -> None:
        def bound(samples: int, alpha: float) -> float:
            return sample_size.of_votes(samples, alpha / _CONFIRMATIONS)

        if not cast(Smoothed, classifier)._certain:
            sample_size.warn_unless_enough(samples, alpha, bound, "confirm any attack")

    def start(self, classifier: Classifier, pool: FlipPool, stop: Event) -> Scorer | None:
        self._classifier, self._layout = classifier, None if self.edits_nodes else pool.layout
        if self.objective:
            self._own = self._measure(self.graph, _PREDICTION, 0)
        self.prediction = self._certified[0] if self._certified else self._predict()
        if self.edits_nodes:
            return None
        count = LANES if self._certain else _SEARCH_VOTES
        sampler = self._noise._sampler(self.graph, count, pool.layout)
        common = sampler.draw(count, self._streams(_COMMON, 0, 0))
        random = np.random.default_rng(self._streams(_COMMON, 1, 0))
        asked = answering_at(classifier, self.node)
        return _CommonNoiseScorer(asked, pool, self.prediction, common, random)

    def lead(self, graph: Graph, node: int | None) -> float:
        return self._lead_in(self._votes(graph, node, 2 * _SEARCH_VOTES, _COMMON, 0))

    def confirm(self, graph: Graph, node: int | None) -> Confirmed | None:
        """A screening names the rival. Then fresh votes test that it beats the prediction."""
        prediction, few = self.prediction, min(self._samples, _SCREENING_VOTES)
        self._screenings += 1
        votes = self._votes(graph, node, few, _SCREENING, self._screenings)
        rival = max(votes, key=lambda k: 0 if k == prediction else votes[k], default=prediction)
        ahead, total = votes[rival] - votes[prediction], votes[rival] + votes[prediction]
        # Confirmations are few, so they are kept for rivals that lead by a standard deviation.
        if rival == prediction or ahead < total**0.5:
            return None
        self._confirmations += 1
        votes = self._votes(graph, node, self._samples, _CONFIRMATION, self._confirmations)
        wins, total = votes[rival], votes[rival] + votes[prediction]
        alpha = self.alpha / _CONFIRMATIONS
        beaten = wins > 0 if self._certain else rate_lower(wins, total, alpha) > 0.5
        return Confirmed(rival, dict(votes)) if beaten else None

    def estimate(self, graph: Graph) -> tuple[float, float]:
        median, guide = medians(self._values(graph, 2 * _SEARCH_VOTES, _COMMON, 0)[None])
        return float(median[0]), float(guide[0])

    def moved(self, graph: Graph) -> Measured | None:
        """Fresh samples must bound its median away from the clean graph's."""
        self._confirmations += 1
        found = self._measure(graph, _CONFIRMATION, self._confirmations)
        own, other = (*self._own.bounds, self.prediction), found.bounds or (found.value,)
        return found if min(other) > max(own) or max(other) < min(own) else None

    @property
    def exhausted(self) -> bool:
        return self._confirmations == _CONFIRMATIONS

    def _measure(self, graph: Graph, phase: int, attempt: int) -> Measured:
        """Three medians share alpha: the clean graph's, and that of a find on each side of it."""
        ordered = np.sort(self._values(graph, self._samples, phase, attempt)).tolist()
        count, alpha = len(ordered), self.alpha / (2 * _CONFIRMATIONS)
        median = ordered[median_rank(count) - 1]
        if self._certain:
            return Measured(median)
        rank = bisect_left(range(count + 1), True, key=lambda k: rate_lower(k, count, alpha) > 0.5)
        return Measured(median, (at_rank(ordered, count + 1 - rank), at_rank(ordered, rank)))

    def _values(self, graph: Graph, count: int, phase: int, attempt: int) -> Array:
        assert isinstance(self._classifier, ValueReader)
        with blaming_model():
            blocks = map(self._classifier.values, self._drawn(graph, count, phase, attempt))
            return np.concatenate(list(blocks))[:, 0].astype(float)

    def _drawn(self, graph: Graph, count: int, phase: int, attempt: int) -> Iterator[Samples]:
        count = 1 if self._certain else count
        sampler = self._noise._sampler(graph, count, self._layout)
        for block, first in enumerate(range(0, count, sampler.block_size)):
            stream = self._streams(phase, attempt, block)
            yield sampler.draw(min(sampler.block_size, count - first), stream)

    def _predict(self) -> Label:
        """As `Smoothed.predict` does."""
        if self.objective:
            return self._own.value
        votes = self._votes(self.graph, self.node, self._samples, _PREDICTION, 0)
        clear = votes and (self._certain or clear_winner([*votes.values()], self.alpha))
        return votes.most_common(1)[0][0] if clear else None

    def _votes(
        self, graph: Graph, node: int | None, count: int, phase: int, attempt: int
    ) -> Counter[Label]:
        classifier, votes = self._classifier, Counter[Label]()
        for samples in self._drawn(graph, count, phase, attempt):
            with blaming_model():
                if node is not None and isinstance(classifier, NodeClassifier):
                    for each in classifier.votes_on(samples, np.array([node])):
                        votes.update(*of_each_node(each))
                else:
                    votes.update(classifier.count(samples))
        del votes[None]  # Samples that dropped the node.
        return votes


def _smoothed(plan: "AttackPlan") -> Smoothed:
    assert isinstance(plan.classifier, Smoothed)
    return plan.classifier


class _CommonNoiseScorer(Scorer):
    """Scores all candidates on the same noisy copies, changed only at the flipped pairs."""

    def __init__(
        self,
        classifier: Classifier,
        pool: FlipPool,
        prediction: Label,
        common: Samples,
        random: np.random.Generator,
    ) -> None:
        super().__init__(classifier, pool, prediction)
        self._common, self._each = common, len(common)
        self._changes = coupled_changes(pool, common._tiles, random)
        entries = len(self._common._tiles.u) + 2 * (pool.most + self._graph.num_nodes) + 1
        if isinstance(self._common, FlippedFeatures):
            self._feature_changes = coupled_changes(pool, self._common._bits, random, features=True)
            entries += len(self._common._bits.u)
        self.block = max(1, min(LANES, _BLOCK_BYTES // (_ENTRY_BYTES * entries)))
        self._scale: float | None = None

    def _noisy(self, rows: Array) -> Samples:
        """For each candidate in turn, its version of the common noisy copies."""
        common, pool, bits = self._common, self._pool, None
        pairs = pool.only(rows, features=False)
        tiles = one_after_another(common._tiles, pool.keys, self._changes, self._shift, pairs)
        if isinstance(common, FlippedFeatures) and pool.cells:
            changes, flips = self._feature_changes, pool.only(rows, features=True)
            bits = one_after_another(common._bits, pool.keys, changes, pool.cells.shift, flips)
        refusal = common._features if isinstance(common._features, str) else None
        return self._samples(len(rows) * self._each, tiles, refusal, bits)

    def score(self, rows: Array) -> tuple[Array, Array]:
        if self._scale is None:
            clean = self._read(outputs_of(self._classifier, self._common))[0]
            self._scale = float(clean.std() or np.abs(clean).mean() or 1.0)
        margins, answers, labels = self._read(outputs_of(self._classifier, self._noisy(rows)))
        # A soft count of the votes, which moves even while all of them still agree.
        soft = np.arctan(2 * margins / self._scale).reshape(len(rows), -1).mean(axis=1)
        columns = len(labels) + 1
        cell = np.repeat(np.arange(len(rows)) * columns, self._each) + answers
        votes = np.bincount(cell, minlength=len(rows) * columns).reshape(len(rows), columns)
        lead = (votes[:, 0] - votes[:, 1:].max(axis=1)) / self._each
        best = np.lexsort([soft, lead])[:1]
        return soft, best[lead[best] < _SUSPICIOUS_LEAD]

    def estimates(self, rows: Array) -> tuple[Array, Array]:
        values = self._read(outputs_of(self._classifier, self._noisy(rows)))[0]
        return medians(values.reshape(len(rows), -1))


def coupled_changes(
    pool: FlipPool, noisy: Tiles, random: np.random.Generator, *, features: bool = False
) -> Array:
    """For each flip and tile, the lanes in which the flip changes the noisy copy. `noisy` are its
    edges, or with `features` its features; rows for flips of the other sort mean nothing.

    A flip moves the chance that its pair is an edge. Just enough lanes change, all in one
    direction, for the pair to follow its new law: no coupling has fewer.
    """
    at, deleted = region_of(pool.axes), deletes(pool.axes)
    regions = by_axes(pool.layout.regions, pool.cells.regions if pool.cells else ())
    add, keep = np.array([(add, 1 - delete) for _, add, delete in regions])[at].T
    shift = pool.cells.shift if features and pool.cells else pool.layout.shift
    before, after = np.where(deleted, keep, add), np.where(deleted, add, keep)
    rises = after > before
    chance = np.abs(after - before) / np.maximum(np.where(rises, 1 - before, before), 1e-300)
    changes = np.empty((len(pool), len(noisy.starts) - 1), np.uint64)
    for tile in range(changes.shape[1]):
        rows = slice(*noisy.starts[tile : tile + 2])
        keys = np.append(noisy.u[rows].astype(np.int64) << shift | noisy.v[rows], 2**62)
        at = np.searchsorted(keys, pool.keys)
        words = np.append(noisy.lanes[rows], np.uint64(0))[at] * (keys[at] == pool.keys)
        draws = random.random((len(pool), LANES), np.float32) < chance[:, None]
        drawn = np.packbits(draws, axis=1).view(np.uint64)[:, 0]
        changes[:, tile] = drawn & np.where(rises, ~words, words)
    return changes
