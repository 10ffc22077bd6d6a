"""The vote of a graph's parts. A candidate changes only the parts that its flips go to."""

from collections import Counter
from collections.abc import Iterator
from threading import Event
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from graphcert._attacks.outputs import TwoClasses
from graphcert._attacks.pool import FlipPool
from graphcert._attacks.targets import (
    AttackTarget,
    Confirmed,
    Scorer,
    answering_at,
    medians,
    outputs_of,
    smallest_first,
)
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import ordered
from graphcert._methods.answers import blaming_model
from graphcert._methods.partition.partitioned import Partitioned
from graphcert._methods.partition.parts import node_hashes, node_parts, pair_parts, parts_of
from graphcert._methods.partition.subgraph_votes import (
    AskSubgraphValues,
    TargetParts,
    VoteCounter,
    votes_on,
)
from graphcert._noise.samples import Compacted, Samples, chunks
from graphcert._noise.tiles import NO_FLIP, side_by_side
from graphcert._results.method import Method
from graphcert._results.proofs.partition import Partition, winner
from graphcert._threats.pairs.extent import Extent, with_refills
from graphcert._threats.pairs.flips import features_at
from graphcert._threats.pairs.layout import PairIndex
from graphcert._threats.pairs.region import region_of
from graphcert._types import Array, Label
from graphcert.models._classifier import Classifier
from graphcert.models._model import may_read_edge_features
from graphcert.models._nodes.classifier import NodeClassifier

if TYPE_CHECKING:
    from graphcert._attacks.plan import AttackPlan

# Where a flip goes, if not to one part.
_NO_PART, _EVERY_PART = -1, -2
# Candidates to score at once, if blocks are exact and if each part is asked alone.
_BLOCK, _BLOCK_ALONE = 4_096, 64
_PARTS_PER_CALL = 256


class _Subgraph(NamedTuple):
    sample: Samples
    # The positions of its nodes in the graph.
    members: Array
    # By the flips that were made in it: its margin, and its label's place in `_labels`.
    seen: dict[tuple[int, ...], tuple[float, int]]
    classifier: Classifier


class PartitionedTarget(AttackTarget):
    queries_in_blocks, queries_alone = 10_000, 300

    def __init__(self, plan: "AttackPlan", index: int) -> None:
        super().__init__(plan, index)
        self._method = _partition(plan)
        self.erased = self._method.free_axes()

    @classmethod
    def has_settings_of(cls, plan: "AttackPlan", method: Method) -> bool:
        own, theirs = _partition(plan).stored(), method.stored()
        return all(own[key] == theirs[key] for key in own if key != "regions")

    @classmethod
    def default_queries(cls, plan: "AttackPlan") -> int:
        in_blocks = not plan.regions._threat.changes_nodes(plan.budget)
        return cls.queries_in_blocks if in_blocks else cls.queries_alone

    def start(self, classifier: Classifier, pool: FlipPool, stop: Event) -> Scorer | None:
        self._classifier, self._stop = classifier, stop
        if self.objective:
            self.prediction = self.estimate(self.graph)[0]
            clean: dict[Label, int] | Array = self._values(classifier, self.graph)
        else:
            self.prediction = winner(clean := self._tally(self.graph, self.node))
        if self.edits_nodes:
            return None
        asked = answering_at(classifier, self.node)
        scorer: Scorer
        if pool.on_features.any():
            scorer = _WholeScorer(asked, pool, self)
        else:
            scorer = _PartScorer(asked, pool, self.prediction, clean, *self._split(pool))
        scorer.provable = not self._attacker_picks_features(pool)
        return scorer

    def lead(self, graph: Graph, node: int | None) -> float:
        return self._lead_in(self._tally(graph, node))

    def confirm(self, graph: Graph, node: int | None) -> Confirmed | None:
        """As `Partitioned.predict` does."""
        answer = winner(tally := self._tally(graph, node))
        votes = {label: count for label, count in tally.items() if count}
        return None if answer in (None, self.prediction) else Confirmed(answer, votes)

    def estimate(self, graph: Graph) -> tuple[float, float]:
        median, guide = medians(self._values(self._classifier, graph)[None])
        return float(median[0]), float(guide[0])

    def _values(self, reader: Classifier, graph: Graph) -> Array:
        asked = AskSubgraphValues(self._method, self._places(graph))
        return np.asarray(asked.ask(reader, range(1), self._stop)[0][:, 0], float)

    def _places(self, graph: Graph) -> PairIndex:
        anchor = None if self.edits_nodes else self.graph
        return PairIndex(self._method.regions._pairs, graph, anchor)

    def _attacker_picks_features(self, pool: FlipPool) -> bool:
        if self.graph.edge_features is None or not may_read_edge_features(self._classifier.model):
            return False
        on_pairs = pool.sizes[: len(self.places.sizes)]
        sizes = tuple(0 if axis in self.erased else size for axis, size in enumerate(on_pairs))
        sizes = with_refills(sizes) + (0,) * (len(pool.sizes) - len(sizes))
        return Extent.of(pool.allowances, sizes).additions > 0

    def _tally(self, graph: Graph, node: int | None) -> dict[Label, int]:
        if isinstance(self._classifier, TwoClasses):
            return self._classifier.tally(self._values(self._classifier.reader, graph))
        method, places = self._method, self._places(graph)
        if node is None or method.by == "pairs":
            return votes_on(answering_at(self._classifier, node), parts_of(method, places)).tally
        assert isinstance(self._classifier, NodeClassifier)
        count = VoteCounter(self._classifier)
        with blaming_model():
            return count.in_order(count.by_nodes(TargetParts(method, places), node))

    def _split(self, pool: FlipPool) -> tuple[list[_Subgraph], Array]:
        """The clean graph's parts, and where each of the pool's flips goes."""
        method, graph, (u, v) = self._method, self.graph, pool.layout.ends(pool.keys)
        if self.node is not None and method.by == "nodes":
            return self._split_around(self.node, u, v)
        parts, asked = parts_of(method, self.places), answering_at(self._classifier, self.node)
        if isinstance(parts, Compacted):
            homes = node_parts(method, graph)
            found = [
                _Subgraph(part, np.flatnonzero(homes == number), {}, asked)
                for number, part in enumerate(parts)
            ]
            return found, np.where(homes[u] == homes[v], homes[u], _NO_PART)
        split = np.array(method.copies)[region_of(pool.axes)] == 1
        hashes = node_hashes(graph, method.salt)
        hashed = pair_parts(hashes[u], hashes[v], graph.directed, method.parts)
        everyone = np.arange(graph.num_nodes)
        found = [_Subgraph(part, everyone, {}, asked) for part in chunks(parts, 1)]
        return found, np.where(split, hashed, _EVERY_PART)

    def _split_around(self, node: int, u: Array, v: Array) -> tuple[list[_Subgraph], Array]:
        """Under a partition by nodes, the one that is answered for is in every part."""
        parts, found = TargetParts(self._method, self.places), []
        for number in range(self._method.parts):
            sample, members = parts.holding(np.flatnonzero(parts.home == number), node, number)
            asked = answering_at(self._classifier, int(np.searchsorted(members, node)))
            found.append(_Subgraph(sample, members, {}, asked))
        first, second = parts.home[np.where(u == node, v, u)], parts.home[np.where(v == node, u, v)]
        return found, np.where(first == second, first, _NO_PART)


def _partition(plan: "AttackPlan") -> Partition:
    assert isinstance(plan.classifier, Partitioned)
    return plan.classifier._method


class _WholeScorer(Scorer):
    """Flipped features change the nodes of the parts, so each candidate is split anew."""

    block = _BLOCK_ALONE

    def __init__(self, classifier: Classifier, pool: FlipPool, target: PartitionedTarget) -> None:
        super().__init__(classifier, pool, target.prediction)
        self._target = target

    def score(self, rows: Array) -> tuple[Array, Array]:
        target = self._target
        tallies = [target._tally(self._pool.applied(row), target.node) for row in rows]
        leads = np.array([target._lead_in(tally) for tally in tallies], float)
        lost = np.array([winner(tally) != self.prediction for tally in tallies])
        return leads, smallest_first(rows, leads, lost)

    def estimates(self, rows: Array) -> tuple[Array, Array]:
        found = np.array([self._target.estimate(self._pool.applied(row)) for row in rows])
        return found[:, 0], found[:, 1]


class _PartScorer(Scorer):
    def __init__(
        self,
        classifier: Classifier,
        pool: FlipPool,
        prediction: Label,
        clean: dict[Label, int] | Array,
        parts: list[_Subgraph],
        goes_to: Array,
    ) -> None:
        """`clean` is the tally of the clean graph's parts, or else each one's value."""
        super().__init__(classifier, pool, prediction)
        self._parts, self._exact = parts, classifier.model.batching() == "exact"
        self.block = _BLOCK if self._exact else _BLOCK_ALONE
        tally = clean if isinstance(clean, dict) else {}
        self._values: Array = np.empty(0) if isinstance(clean, dict) else clean
        self._votes = Counter(tally)
        self._labels = {label: place for place, label in enumerate(tally)}
        # The last entry is that of NO_FLIP.
        self._goes_to = np.append(goes_to, _NO_PART)
        self._clean = {
            number: self._answers(self._parts[number], [()])[0] for number in self._among(goes_to)
        }
        self._scale = float(np.mean([abs(m) for m, _ in self._clean.values()] or [0])) or 1.0

    def score(self, rows: Array) -> tuple[Array, Array]:
        """The margin is the lead in votes. The parts' own margins order equal leads."""
        rows, soft, moves = np.sort(rows, axis=1), np.zeros(len(rows)), []
        for number, touched, margins, places in self._changes(rows):
            margin, place = self._clean[number]
            soft[touched] += np.arctan(margins / self._scale) - np.arctan(margin / self._scale)
            moves.append((touched, place, places.astype(np.int64)))
        tallies = np.tile([self._votes[label] for label in self._labels], (len(rows), 1))
        for touched, before, after in moves:
            tallies[touched, before] -= 1
            tallies[touched, after] += 1
        own = self._labels[self.prediction]
        lead = tallies[:, own] - np.delete(tallies, own, axis=1).max(axis=1, initial=0)
        lost = lead < 0
        for tie in np.flatnonzero(lead == 0).tolist():
            lost[tie] = self._winner(tallies[tie]) != self.prediction
        margins = lead + soft / (2 * np.pi * len(self._parts))
        return margins, smallest_first(rows, margins, lost)

    def estimates(self, rows: Array) -> tuple[Array, Array]:
        values = np.tile(self._values, (len(rows), 1))
        for number, touched, own, _ in self._changes(np.sort(rows, axis=1)):
            values[touched, number] = own
        return medians(values)

    def _changes(self, rows: Array) -> Iterator[tuple[int, Array, Array, Array]]:
        """For each part that is reached: its number, the candidates that do, and its `_answers`."""
        goes_to = self._goes_to[rows]
        for number in self._among(goes_to):
            inside = (goes_to == number) | (goes_to == _EVERY_PART)
            touched = np.flatnonzero(inside.any(axis=1))
            flips, ends = rows[inside].tolist(), np.cumsum(inside[touched].sum(axis=1)).tolist()
            changes = [tuple(flips[a:b]) for a, b in zip([0, *ends], ends, strict=False)]
            margins, places = np.array(self._answers(self._parts[number], changes)).T
            yield number, touched, margins, places

    def _among(self, goes_to: Array) -> list[int]:
        """The parts that these flips reach."""
        if (goes_to == _EVERY_PART).any():
            return list(range(len(self._parts)))
        return list(np.unique(goes_to[goes_to != _NO_PART]).tolist())

    def _answers(self, part: _Subgraph, changes: list[tuple[int, ...]]) -> list[tuple[float, int]]:
        """Most candidates share a part's change with others, so the model sees each just once."""
        new = [change for change in dict.fromkeys(changes) if change not in part.seen]
        size = _PARTS_PER_CALL if self._exact else 1
        model = part.classifier if self._exact else part.classifier.by_itself()
        for first in range(0, len(new), size):
            asked = new[first : first + size]
            margins, codes, labels = self._read(outputs_of(model, self._changed(part, asked)))
            places = [self._labels.setdefault(label, len(self._labels)) for label in labels]
            answers = zip(margins.tolist(), np.take(places, codes).tolist(), strict=True)
            part.seen.update(zip(asked, answers, strict=True))
        return [part.seen[change] for change in changes]

    def _changed(self, part: _Subgraph, changes: list[tuple[int, ...]]) -> Samples:
        flips = np.array([flip for change in changes for flip in change], np.int64)
        u, v = np.searchsorted(part.members, self._pool.layout.ends(self._pool.keys[flips]))
        sizes = np.array([len(change) for change in changes])
        rows = np.full((len(changes), sizes.max()), NO_FLIP, np.int64)
        rows[np.arange(sizes.max()) < sizes[:, None]] = np.arange(len(flips))
        edges, shift = part.sample.edges.astype(np.int64), self._shift
        tiles = side_by_side(edges[:, 0] << shift | edges[:, 1], u << shift | v, shift, rows)
        features = features_at(self._graph, part.members[tiles.u], part.members[tiles.v])
        return Samples(part.sample.nodes, self._graph.directed, len(changes), tiles, features)

    def _winner(self, counts: Array) -> Label:
        votes = {label: n for label, n in zip(self._labels, counts.tolist(), strict=True) if n}
        return winner({c: votes.get(c, 0) for c in self._classifier.classes or ordered(votes)})
