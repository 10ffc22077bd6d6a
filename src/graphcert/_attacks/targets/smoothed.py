"""A smoothed classifier: few shared votes rank the candidates, and many fresh ones confirm."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphcert._attacks.pool import Pool
from graphcert._attacks.targets.target import Confirmed, Target, outputs_of
from graphcert._bounds.confidence import clear_winner, rate_lower
from graphcert._graphs.graph import Graph
from graphcert._methods.answers import blaming_model
from graphcert._methods.smoothing import enough
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._noise.flipped_features import FlippedFeatures
from graphcert._noise.flipped_tiles import one_after_another
from graphcert._noise.noise import Noise
from graphcert._noise.samples import Samples
from graphcert._noise.tiles import LANES, Tiles
from graphcert._threats.pairs import axes
from graphcert._threats.pairs.layout import Layout
from graphcert._threats.pairs.region import by_axes
from graphcert._types import Array, Label
from graphcert.models._classifier import Classifier
from graphcert.models._nodes.classifier import NodeClassifier, of_each_node

_BLOCK_BYTES, _ENTRY_BYTES = 1 << 21, 16

SEARCH_VOTES = 2 * LANES
_SCREENING_VOTES = 1_024
# The prediction's lead among the search's few votes, below which a candidate gets fresh ones.
_SUSPICIOUS_LEAD = 0.1
# Each confirmation on a graph gets an equal part of alpha.
_CONFIRMATIONS = 3
# A phase keys the random streams, so no two uses of them on a graph share any.
SEARCH, COMMON, _PREDICTION, _SCREENING, _CONFIRMATION = range(5)

# From a phase, an attempt and a block.
Streams = Callable[[int, int, int], np.random.SeedSequence]


class Voting(NamedTuple):
    samples: int
    alpha: float
    # Whether neither noise nor model is random, so that one vote tells all.
    certain: bool
    streams: Streams
    noise: Noise


def warn_unless_enough_to_confirm(victim: Smoothed, samples: int, alpha: float) -> None:
    def bound(samples: int, alpha: float) -> float:
        return enough.of_votes(samples, alpha / _CONFIRMATIONS)

    if not victim._certain:
        enough.warn_unless_enough(samples, alpha, bound, "confirm any attack")


class FreshVotes:
    """The regions are those of `layout`, or else each graph's own. With a `node`, the classifier
    is one of nodes, and answers there."""

    def __init__(self, classifier: Classifier, voting: Voting, layout: Layout | None) -> None:
        self._classifier, self._voting, self._layout = classifier, voting, layout
        self._screenings = self._confirmations = 0

    @property
    def exhausted(self) -> bool:
        return self._confirmations == _CONFIRMATIONS

    def predict(self, graph: Graph, node: int | None = None) -> Label:
        """As `Smoothed.predict` does."""
        votes = self.votes(graph, node, self._voting.samples, _PREDICTION, 0)
        clear = votes and (
            self._voting.certain or clear_winner([*votes.values()], self._voting.alpha)
        )
        return votes.most_common(1)[0][0] if clear else None

    def confirm(self, changed: Graph, node: int | None, prediction: Label) -> Confirmed | None:
        """A screening names the rival. Then fresh votes test that it beats the prediction."""
        samples, alpha, certain, *_ = self._voting
        self._screenings += 1
        few = min(samples, _SCREENING_VOTES)
        votes = self.votes(changed, node, few, _SCREENING, self._screenings)
        rival = max(votes, key=lambda k: (k != prediction) * votes[k], default=prediction)
        ahead, total = votes[rival] - votes[prediction], votes[rival] + votes[prediction]
        # Confirmations are few, so they are kept for rivals that lead by a standard deviation.
        if rival == prediction or ahead < total**0.5:
            return None
        self._confirmations += 1
        votes = self.votes(changed, node, samples, _CONFIRMATION, self._confirmations)
        wins, total = votes[rival], votes[rival] + votes[prediction]
        beaten = wins > 0 if certain else rate_lower(wins, total, alpha / _CONFIRMATIONS) > 0.5
        return Confirmed(rival, dict(votes)) if beaten else None

    def votes(
        self, graph: Graph, node: int | None, count: int, phase: int, attempt: int
    ) -> Counter[Label]:
        count, classifier = 1 if self._voting.certain else count, self._classifier
        sampler = self._voting.noise._sampler(graph, count, self._layout)
        votes: Counter[Label] = Counter()
        for block, first in enumerate(range(0, count, sampler.block_size)):
            stream = self._voting.streams(phase, attempt, block)
            samples = sampler.draw(min(sampler.block_size, count - first), stream)
            with blaming_model():
                if node is not None and isinstance(classifier, NodeClassifier):
                    for each in classifier.votes_on(samples, np.array([node])):
                        votes.update(*of_each_node(each))
                else:
                    votes.update(classifier.count(samples))
        del votes[None]  # Samples that dropped the node.
        return votes


class SmoothedTarget(Target):
    """Scores all candidates on the same noisy copies, changed only at the flipped pairs.

    The regions stay those of the clean graph, which is the anchor.
    """

    def __init__(self, classifier: Classifier, pool: Pool, voting: Voting) -> None:
        super().__init__(classifier, pool)
        self.fresh = FreshVotes(classifier, voting, pool.layout)
        self._each = LANES if voting.certain else SEARCH_VOTES
        sampler = voting.noise._sampler(self._graph, self._each, pool.layout)
        self._common = sampler.draw(self._each, voting.streams(COMMON, 0, 0))
        random = np.random.default_rng(voting.streams(COMMON, 1, 0))
        self._changes = coupled_changes(pool, self._common._tiles, random)
        entries = len(self._common._tiles.u) + 2 * (pool.most + self._graph.num_nodes) + 1
        if isinstance(self._common, FlippedFeatures):
            self._feature_changes = coupled_changes(pool, self._common._bits, random, features=True)
            entries += len(self._common._bits.u)
        self.block = max(1, min(LANES, _BLOCK_BYTES // (_ENTRY_BYTES * entries)))
        self._scale: float | None = None

    def noisy(self, rows: Array) -> Samples:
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
        margins, answers, labels = self._read(outputs_of(self._classifier, self.noisy(rows)))
        # A soft count of the votes, which moves even while all of them still agree.
        soft = np.arctan(2 * margins / self._scale).reshape(len(rows), -1).mean(axis=1)
        columns = len(labels) + 1
        cell = np.repeat(np.arange(len(rows)) * columns, self._each) + answers
        votes = np.bincount(cell, minlength=len(rows) * columns).reshape(len(rows), columns)
        lead = (votes[:, 0] - votes[:, 1:].max(axis=1)) / self._each
        best = np.lexsort([soft, lead])[:1]
        return soft, best[lead[best] < _SUSPICIOUS_LEAD]

    def confirm(self, changed: Graph) -> Confirmed | None:
        confirmed = self.fresh.confirm(changed, None, self.prediction)
        self.exhausted = self.fresh.exhausted
        return confirmed


def coupled_changes(
    pool: Pool, noisy: Tiles, random: np.random.Generator, *, features: bool = False
) -> Array:
    """For each flip and tile, the lanes in which the flip changes the noisy copy. `noisy` are its
    edges, or with `features` its features; rows for flips of the other sort mean nothing.

    A flip moves the chance that its pair is an edge. Just enough lanes change, all one way, for
    the pair to follow its new law: no coupling has fewer.
    """
    at, deletes = axes.region_of(pool.axes), axes.deletes(pool.axes)
    regions = by_axes(pool.layout.regions, pool.cells.regions if pool.cells else ())
    add, keep = np.array([(add, 1 - delete) for _, add, delete in regions])[at].T
    shift = pool.cells.shift if features and pool.cells else pool.layout.shift
    before, after = np.where(deletes, keep, add), np.where(deletes, add, keep)
    rises = after > before
    chance = np.abs(after - before) / np.maximum(np.where(rises, 1 - before, before), 1e-300)
    changes = np.empty((len(pool), len(noisy.starts) - 1), np.uint64)
    for tile in range(changes.shape[1]):
        rows = slice(*noisy.starts[tile : tile + 2])
        keys = np.append(noisy.u[rows].astype(np.int64) << shift | noisy.v[rows], 2**62)
        at = np.searchsorted(keys, pool.keys)
        words = np.append(noisy.lanes[rows], np.uint64(0))[at] * (keys[at] == pool.keys)
        coins = random.random((len(pool), LANES), np.float32) < chance[:, None]
        tossed = np.packbits(coins, axis=1).view(np.uint64)[:, 0]
        changes[:, tile] = tossed & np.where(rises, ~words, words)
    return changes
