"""What is attacked on one graph: it scores candidates fast, and confirms a find the plain way."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from graphcert._attacks.pool import Pool
from graphcert._bounds.confidence import clear_winner, rate_lower
from graphcert._errors import MODEL_FAILURES, GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._noise.flipped_tiles import NO_FLIP, one_after_another, side_by_side
from graphcert._noise.sampler import Sampler
from graphcert._noise.samples import Samples, unperturbed
from graphcert._noise.tiles import LANES, Tiles
from graphcert._threats.pairs import axes
from graphcert._threats.pairs.changes import features_at
from graphcert._types import Array, Label
from graphcert.models._classifier import Classifier

_BLOCK_BYTES = 1 << 21
_MOST_PER_BLOCK = 1 << 12
_ENTRY_BYTES = 16

SEARCH_VOTES = 2 * LANES
_SCREENING_VOTES = 1_024
# The prediction's lead among the search's few votes, below which a candidate gets fresh ones.
_SUSPICIOUS_LEAD = 0.1
# Each confirmation on a graph gets an equal part of alpha.
_CONFIRMATIONS = 3
# A phase keys the random streams, so no two uses of them on a graph share any.
SEARCH, _COMMON, _PREDICTION, _SCREENING, _CONFIRMATION = range(5)

# From a phase, an attempt and a block.
Streams = Callable[[int, int, int], np.random.SeedSequence]


class Confirmed(NamedTuple):
    answer: Label
    votes: dict[Label, int]


@contextmanager
def _blaming_model() -> Iterator[None]:
    try:
        yield
    except GraphCertError:
        raise
    except MODEL_FAILURES as error:
        raise GraphCertError(
            f"The model raised {type(error).__name__}: {error}. It must answer on every graph "
            "within the budget."
        ) from error


class Target(ABC):
    # The answer on the clean graph; None for an abstention.
    prediction: Label
    # How many candidates to score at once.
    block: int
    # Whether no more finds could be confirmed.
    exhausted = False

    def __init__(self, classifier: Classifier, pool: Pool) -> None:
        self._classifier, self._pool = classifier, pool
        self._graph, self._shift = pool.graph, pool.layout.shift

    @abstractmethod
    def score(self, rows: Array) -> tuple[Array, Array]:
        """Each candidate's margin, and the positions of those worth confirming, the best first."""

    @abstractmethod
    def confirm(self, changed: Graph) -> Confirmed | None:
        """The other answer, if the graph really gets one."""

    def _samples(self, count: int, tiles: Tiles, refusal: str | None = None) -> Samples:
        features = refusal or features_at(self._graph, tiles.u, tiles.v)
        return Samples(self._graph.nodes, self._graph.directed, count, tiles, features)

    def _outputs(self, samples: Samples) -> list[Array]:
        with _blaming_model():
            return list(self._classifier.outputs(samples))

    def _count(self, samples: Samples) -> Counter[Label]:
        with _blaming_model():
            return self._classifier.count(samples)

    def _read(self, samples: Samples) -> tuple[Array, Array, list[Label]]:
        """Each sample's margin for the prediction, and its label's place in a list that starts
        with the prediction. Without scores a margin is 1 or -1."""
        margins, answers, places = [], [], {self.prediction: 0}
        for output in self._outputs(samples):
            codes, labels = self._classifier.decode(output)
            answers.append(np.array([places.setdefault(k, len(places)) for k in labels])[codes])
            if output.ndim == 1 or self.prediction not in labels:
                margins.append(np.where(answers[-1], -1.0, 1.0))
            else:
                scores, own = (
                    np.clip(output.T.astype(float), -1e30, 1e30),
                    labels.index(self.prediction),
                )
                margins.append(scores[own] - np.delete(scores, own, axis=0).max(axis=0))
        return np.concatenate(margins), np.concatenate(answers), list(places)


class BaseTarget(Target):
    """A deterministic model without smoothing."""

    def __init__(self, classifier: Classifier, pool: Pool) -> None:
        super().__init__(classifier, pool)
        self._edges = self._graph.edges[:, 0] << self._shift | self._graph.edges[:, 1]
        self.prediction = self._answer(self._graph)
        entries = len(self._edges) + LANES * pool.most + self._graph.num_nodes + 1
        tiles = max(1, _BLOCK_BYTES // (_ENTRY_BYTES * entries))
        self.block = min(_MOST_PER_BLOCK, LANES * tiles)

    def score(self, rows: Array) -> tuple[Array, Array]:
        tiles = side_by_side(self._edges, self._pool.keys, self._shift, rows)
        margins, answers, _ = self._read(self._samples(len(rows), tiles))
        hits = np.flatnonzero(answers)
        return margins, hits[np.lexsort([margins[hits], (rows[hits] != NO_FLIP).sum(axis=1)])]

    def confirm(self, changed: Graph) -> Confirmed | None:
        before, after = self._answer(self._graph), self._answer(changed)
        return Confirmed(after, {}) if before == self.prediction != after else None

    def _answer(self, graph: Graph) -> Label:
        return next(iter(self._count(unperturbed(graph))))


class Voting(NamedTuple):
    samples: int
    alpha: float
    # Whether neither noise nor model is random, so that one vote tells all.
    certain: bool
    streams: Streams


class SmoothedTarget(Target):
    """Scores all candidates on the same noisy copies, changed only at the flipped pairs.

    The regions stay those of the clean graph, which is the anchor.
    """

    def __init__(self, classifier: Classifier, pool: Pool, voting: Voting) -> None:
        super().__init__(classifier, pool)
        self._voting = voting
        self._screenings = self._confirmations = 0
        self._each = LANES if voting.certain else SEARCH_VOTES
        sampler = Sampler(pool.layout, self._graph, self._each)
        self._common = sampler.draw(self._each, voting.streams(_COMMON, 0, 0))
        random = np.random.default_rng(voting.streams(_COMMON, 1, 0))
        self._changes = coupled_changes(pool, self._common._tiles, random)
        entries = len(self._common._tiles.u) + 2 * (pool.most + self._graph.num_nodes) + 1
        self.block = max(1, min(LANES, _BLOCK_BYTES // (_ENTRY_BYTES * entries)))
        self._scale: float | None = None

    def predict(self) -> Label:
        """As `Smoothed.predict` does."""
        votes = self._votes(self._graph, self._voting.samples, _PREDICTION, 0)
        clear = self._voting.certain or clear_winner(list(votes.values()), self._voting.alpha)
        return votes.most_common(1)[0][0] if clear else None

    def noisy(self, rows: Array) -> Samples:
        """For each candidate in turn, its version of the common noisy copies."""
        common, keys = self._common, self._pool.keys
        tiles = one_after_another(common._tiles, keys, self._changes, self._shift, rows)
        refusal = common._features if isinstance(common._features, str) else None
        return self._samples(len(rows) * self._each, tiles, refusal)

    def score(self, rows: Array) -> tuple[Array, Array]:
        if self._scale is None:
            clean = self._read(self._common)[0]
            self._scale = float(clean.std() or np.abs(clean).mean() or 1.0)
        margins, answers, labels = self._read(self.noisy(rows))
        # A soft count of the votes, which moves even while all of them still agree.
        soft = np.arctan(2 * margins / self._scale).reshape(len(rows), -1).mean(axis=1)
        columns = len(labels) + 1
        cell = np.repeat(np.arange(len(rows)) * columns, self._each) + answers
        votes = np.bincount(cell, minlength=len(rows) * columns).reshape(len(rows), columns)
        lead = (votes[:, 0] - votes[:, 1:].max(axis=1)) / self._each
        best = np.lexsort([soft, lead])[:1]
        return soft, best[lead[best] < _SUSPICIOUS_LEAD]

    def confirm(self, changed: Graph) -> Confirmed | None:
        """A screening names the rival. Then fresh votes test that it beats the prediction."""
        samples, alpha, certain, _ = self._voting
        self._screenings += 1
        votes = self._votes(changed, min(samples, _SCREENING_VOTES), _SCREENING, self._screenings)
        rival = max(votes, key=lambda label: (label != self.prediction) * votes[label])
        ahead, total = votes[rival] - votes[self.prediction], votes[rival] + votes[self.prediction]
        # Confirmations are few, so they are kept for rivals that lead by a standard deviation.
        if rival == self.prediction or ahead < total**0.5:
            return None
        self._confirmations += 1
        self.exhausted = self._confirmations == _CONFIRMATIONS
        votes = self._votes(changed, samples, _CONFIRMATION, self._confirmations)
        wins, total = votes[rival], votes[rival] + votes[self.prediction]
        beaten = wins > 0 if certain else rate_lower(wins, total, alpha / _CONFIRMATIONS) > 0.5
        return Confirmed(rival, dict(votes)) if beaten else None

    def _votes(self, graph: Graph, count: int, phase: int, attempt: int) -> Counter[Label]:
        count = 1 if self._voting.certain else count
        sampler = Sampler(self._pool.layout, graph, count)
        votes: Counter[Label] = Counter()
        for block, first in enumerate(range(0, count, sampler.block_size)):
            stream = self._voting.streams(phase, attempt, block)
            samples = sampler.draw(min(sampler.block_size, count - first), stream)
            votes.update(self._count(samples))
        return votes


def coupled_changes(pool: Pool, noisy: Tiles, random: np.random.Generator) -> Array:
    """For each flip and tile, the lanes in which the flip changes the noisy copy.

    A flip moves the chance that its pair is an edge. Just enough lanes change, all one way, for
    the pair to follow its new law: no coupling has fewer.
    """
    regions, at, deletes = pool.layout.regions, axes.region_of(pool.axes), axes.deletes(pool.axes)
    add = np.array([region.add for region in regions] + [0.0])[at]
    keep = 1 - np.array([region.delete for region in regions] + [0.0])[at]
    before, after = np.where(deletes, keep, add), np.where(deletes, add, keep)
    rises = after > before
    chance = np.abs(after - before) / np.maximum(np.where(rises, 1 - before, before), 1e-300)
    changes = np.empty((len(pool), len(noisy.starts) - 1), np.uint64)
    for tile in range(changes.shape[1]):
        rows = slice(*noisy.starts[tile : tile + 2])
        keys = np.append(noisy.u[rows].astype(np.int64) << pool.layout.shift | noisy.v[rows], 2**62)
        at = np.searchsorted(keys, pool.keys)
        words = np.append(noisy.lanes[rows], np.uint64(0))[at] * (keys[at] == pool.keys)
        coins = random.random((len(pool), LANES), np.float32) < chance[:, None]
        tossed = np.packbits(coins, axis=1).view(np.uint64)[:, 0]
        changes[:, tile] = tossed & np.where(rises, ~words, words)
    return changes
