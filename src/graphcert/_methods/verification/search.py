"""One graph's exact search: from few flips to many, until some break it or there are too many."""

import math
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from threading import Event
from typing import NamedTuple, Self

import numpy as np

from graphcert._bounds.allowances import Mix, most_flips
from graphcert._bounds.fronts import largest
from graphcert._bounds.splits import Allowance
from graphcert._graphs.edges import Neighbours
from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import is_sparse
from graphcert._methods.verification.attacker import Attacker
from graphcert._methods.verification.evaluator import (
    Evaluator,
    MovesInBatchesError,
    ReadFeaturesError,
)
from graphcert._methods.verification.feature_flips import SwitchedVariants
from graphcert._methods.verification.node_edits import EditedVariants
from graphcert._methods.verification.tables.by_tables import ByTables
from graphcert._methods.verification.tables.deletions import Deletions
from graphcert._methods.verification.variants import Variants
from graphcert._results.proofs.verification.method import MOST_MIXES
from graphcert._results.proofs.verification.proof import Counterexample, Obstacle, SearchResult
from graphcert._threats.budget import NodeLimits, Sizes
from graphcert._threats.pairs.extent import (
    Extent,
    FlipCounts,
    is_under,
    outermost,
    split_of,
    with_refills,
)
from graphcert._threats.pairs.layout import PairIndex
from graphcert._threats.pairs.region import deletes
from graphcert._threats.regions import RegionThreat
from graphcert._types import Array, Label
from graphcert.models._classifier import Classifier
from graphcert.models._model import Function, Shortcuts, is_trusted, may_read_edge_features
from graphcert.models._nodes.classifier import AtNode, at_node

_MOST_GUESSES = 5
# For a node, a variant with other features counts once for so many entries of its graph.
_ENTRIES = 1 << 10


class EdgeValues(NamedTuple):
    """The features to try on added edges, and whether an attacker has no others."""

    rows: Array
    complete: bool


class SearchProblem(NamedTuple):
    places: PairIndex
    # Whole numbers or infinities, worked out for this graph.
    allowances: Sequence[Allowance]
    limit: int
    batched: bool | None
    # None if the graph has no edge features, or the model reads none.
    edge_values: EdgeValues | None
    # If the budget reaches features or nodes: the threat, and the sizes on all axes of those.
    nodes: tuple[RegionThreat, Sizes] | None = None
    per_node: NodeLimits = NodeLimits()
    # The most time for one graph or node.
    seconds: float | None = None

    @property
    def moves(self) -> Sizes:
        """Their number on each axis of the features and nodes."""
        if self.nodes is None:
            return ()
        threat, sizes = self.nodes
        features = len(threat.feature_flips.axes)
        return sizes[:features] + threat.node_attacks.move_counts(sizes[features:])

    @property
    def flips_features(self) -> bool:
        return self.nodes is not None and self._pays_for(self.nodes[0].feature_flips.axes)

    def extent(self, values: EdgeValues | None) -> Extent:
        """With `values`, an edge can come back with other features."""
        sizes = self.places.sizes if values is None else with_refills(self.places.sizes)
        return Extent.of(self.allowances, sizes + (self.nodes[1] if self.nodes else ()))

    def without_features(self) -> "SearchProblem":
        """The rest of the budget."""
        if self.nodes is None:
            return self
        threat = self.nodes[0]
        allowances = [
            Allowance(flips, tuple(axis for axis in axes if axis not in threat.feature_flips.axes))
            for flips, axes in self.allowances
        ]
        nodes = self.nodes if self._pays_for(threat.node_attacks.axes) else None
        return self._replace(allowances=[each for each in allowances if each.axes], nodes=nodes)

    def _pays_for(self, axes: range) -> bool:
        return any(flips and axis in axes for flips, own in self.allowances for axis in own)


@dataclass(eq=False)
class SearchOutcome(SearchResult):
    """With the answer on the graph itself, and what the model read."""

    prediction: Label
    read_edge_features: bool = False
    read_graph_attrs: bool = False
    # The fields of the graph, if it has counterexamples.
    read: Collection[str] = ()


class Deadline(Event):
    """Set once `stop` is, or the time is up, and from then on."""

    def __init__(self, stop: Event, seconds: float | None) -> None:
        super().__init__()
        self._stop, self._end = stop, time.monotonic() + (math.inf if seconds is None else seconds)

    def is_set(self) -> bool:
        return self._stop.is_set() or time.monotonic() >= self._end


def search(classifier: Classifier, question: SearchProblem, stop: Event) -> SearchOutcome:
    return Search.made(classifier, question, stop).found


class Search:
    evaluator_kind = Evaluator

    @classmethod
    def made(cls, classifier: Classifier, question: SearchProblem, stop: Event) -> Self:
        stop = stop if question.seconds is None else Deadline(stop, question.seconds)
        try:
            return cls._made(classifier, question, stop)
        except MovesInBatchesError:
            if question.batched is not None or classifier.model.batching() != "unknown":
                raise
        return cls._made(classifier, question._replace(batched=False), stop)

    @classmethod
    def _made(cls, classifier: Classifier, question: SearchProblem, stop: Event) -> Self:
        model, values = classifier.model, question.edge_values
        if values is None or not may_read_edge_features(model):
            return cls(classifier, question, None, stop)._run()
        # A function that looks at no variant's features gives the same answers whatever they are.
        if type(model.unwrapped()) is Function:
            with suppress(ReadFeaturesError):
                return cls(classifier, question, None, stop, watch=True)._run()
        return cls(classifier, question, values, stop)._run()

    def __init__(
        self,
        classifier: Classifier,
        question: SearchProblem,
        values: EdgeValues | None,
        stop: Event,
        *,
        watch: bool = False,
    ) -> None:
        self._question, self._values, self._stop = question, values, stop
        places, moves, model = question.places, question.moves, classifier.model
        # The threat, if the budget reaches features or nodes.
        self._edits = question.nodes and question.nodes[0]
        self._switched: SwitchedVariants | None = None
        # What a variant with other features counts as, and whether some are out of its reach.
        self._cost, self._is_local = 1, False
        if self._edits and question.flips_features:
            field = None
            if isinstance(model, AtNode):
                # The answers that nodes share are told apart by their edges alone.
                classifier = at_node(model._answers.classifier, model.node)
                field, self._cost = _field(model, question, values), _cost(places.graph)
            self._switched = SwitchedVariants(self._edits, places.graph, field)
            near = self._switched.sizes + moves[len(self._switched.sizes) :]
            moves, self._is_local = near, near != moves
        self.evaluator = self.evaluator_kind(
            classifier, places.graph, stop, batched=question.batched, watch=watch
        )
        self._variants = Variants(
            places, question.allowances, values and values.rows, moves, question.per_node
        )
        self.found = SearchOutcome(self.evaluator.prediction, read_edge_features=values is not None)
        self._failed_on_empty = False

    def _run(self) -> Self:
        found, evaluator = self.found, self.evaluator
        if not (evaluator.reads_edges or self._edits):
            found.bounded, found.way = [(math.inf, math.inf)], "bounds"
        elif found.prediction is None:
            found.obstacle = "nan"
        elif self._edits or evaluator.shortcuts is None or not evaluator.has_bound:
            if not self._search_tables():
                self._enumerate()
        else:
            extent = Extent.of(self._question.allowances, self._question.places.sizes)
            found.bounded = bounded_splits(evaluator.shortcuts, extent)
            if extent.lies_under(found.bounded):
                found.way = "bounds"
            else:
                self._enumerate()
            if found.obstacle == "limit":
                found.obstacle, found.breaks = "bound", self._guessed(extent)
        found.tolerance = evaluator.tolerance if evaluator.trusted_batches else None
        if found.breaks:
            found.read = evaluator.fields_read(found.breaks, edge_features=found.read_edge_features)
        found.read_graph_attrs = evaluator.nodes._graph_attrs.was_read
        return self

    def _search_tables(self) -> bool:
        """False if the variants are left to be tried."""
        question, mixes, places = self._question, self._variants.mixes, self._question.places
        only_deletes = mixes.kinds and all(deletes(axes[0]) for axes in mixes.kinds)
        circuit = self.evaluator.circuit() if only_deletes and not self._edits else None
        if circuit is None or not ByTables.suits(circuit, places):
            return False
        total = Extent.of(question.allowances, places.sizes).total
        attacker = Attacker.of(places, question.allowances, len(places.sizes), question.per_node)
        deletions = Deletions.of(attacker, total)
        reach = cache(lambda: self.levels_and_obstacle()[0])
        if not deletions.total:
            return False
        tables = ByTables(
            circuit, self.evaluator, places, deletions, question.limit, reach, self._stop
        )
        if not tables.pays() or (found := tables.search()) is None:
            return False
        if found.enumerated == [(0, deletions.total)]:  # The limits for each node allow no more.
            found.enumerated = [(0, total)]
        vars(self.found).update(vars(found))
        return True

    def levels_and_obstacle(self) -> tuple[int, Obstacle | None]:
        """The number of levels that fit the limit, and what keeps out any others."""
        found = SearchResult()
        return sum(1 for _ in self._levels(found)), found.obstacle

    def _enumerate(self) -> None:
        """A level is all variants with one number of flips. Each of its splits gets a verdict."""
        found = self.found
        kept: list[FlipCounts] = []
        failed: list[FlipCounts] = []
        for level in self._levels(found):
            for split in sorted(level):
                # A search that was stopped may have passed variants by.
                if not self._keeps_answer(split, level[split]) or self._stop.is_set():
                    failed.append(split)
                elif not (failed and any(is_under(other, [split]) for other in failed)):
                    kept.append(split)
            if found.breaks:
                break
            if failed and self._stop.is_set():
                found.obstacle = "seconds"
                break
        if self._is_local:
            found.way = "local enumeration"
            # Any further variants differ from one of these only out of the model's reach.
            kept += [] if failed or found.obstacle else [self._question.extent(self._values)[:2]]
        found.enumerated = outermost(kept)

    def _levels(self, found: SearchResult) -> Iterator[dict[FlipCounts, list[Mix]]]:
        """The mixes that no bound covers, by split, for as long as whole levels fit the limit."""
        mixes = self._variants.mixes
        left: float = self._question.limit
        surcharge = 0.0
        for total, walked in groupby(enumerate(mixes), key=lambda each: sum(each[1])):
            level: dict[FlipCounts, list[Mix]] = {}
            if self._is_local:  # A split may have all its variants out of reach.
                most = self._question.extent(self._values)
                splits = ((additions, total - additions) for additions in range(total + 1))
                level = {split: [] for split in splits if is_under(split, [most[:2]])}
            for number, mix in walked:
                if not is_under(split := split_of(mixes, mix), found.bounded):
                    level.setdefault(split, []).append(mix)
                    left -= (count := self._variants.count(mix, left))
                    if self._cost > 1 and self._flips_features(mix):
                        surcharge += count * (self._cost - 1)
                if left < 0 or number == MOST_MIXES:
                    # Only a walk among them counts those that respect limits for each node.
                    unlimited = self._question.per_node == NodeLimits()
                    found.obstacle, found.count = "limit", mixes.count() if unlimited else None
                    return
            if surcharge > left:
                found.obstacle = "size"
                return
            yield level

    def _flips_features(self, mix: Mix) -> bool:
        return bool(self._switched and self._switched.are_in(mix, self._variants.mixes.kinds))

    def _keeps_answer(self, split: FlipCounts, mixes: list[Mix]) -> bool:
        found, evaluator = self.found, self.evaluator
        evaluator.met_nan, before = False, found.tried
        for mix in mixes:
            found.tried += int(self._variants.count(mix)) if self._is_on_nodes(mix) else 0
            if self._switched and self._flips_features(mix):
                given = self._variants, evaluator, self._first_counterexample, self._stop
                broken = self._switched.first_counterexample(mix, *given)
            else:
                broken = self._first_counterexample(self._variants, evaluator, mix)
            found.breaks += filter(None, [broken])
            if broken or self._stop.is_set():
                return False
            if self._failed_on_empty:
                found.obstacle, self._failed_on_empty = "empty", False
                return False
        # A split can be empty: in a complete graph, nothing is added without a deletion.
        unlisted = any(map(self._adds_edges, mixes)) and found.tried > before
        unlisted &= bool(self._values and not self._values.complete)
        if evaluator.met_nan or unlisted:
            found.obstacle = "nan" if evaluator.met_nan else "features"
        return not (evaluator.met_nan or unlisted)

    def _adds_edges(self, mix: Mix) -> bool:
        kinds, pairs = self._variants.mixes.kinds, range(0, len(self._question.places.sizes), 2)
        return any(n and axes[0] in pairs for n, axes in zip(mix, kinds, strict=True))

    def _is_on_nodes(self, mix: Mix) -> bool:
        kinds, pairs = self._variants.mixes.kinds, len(self._question.places.sizes)
        return any(n and axes[0] >= pairs for n, axes in zip(mix, kinds, strict=True))

    def _first_counterexample(
        self, variants: Variants, evaluator: Evaluator, mix: Mix
    ) -> Counterexample | None:
        """Of a mix that flips no features. The variants may be those of a graph with others."""
        if self._edits and self._is_on_nodes(mix):
            edits = EditedVariants(self._edits, variants, evaluator, self._stop)
            broken = edits.first_counterexample(mix)
            self._failed_on_empty |= edits.failed_on_empty
            return broken
        is_own = evaluator is self.evaluator
        if not (is_own or evaluator.reads_edges):
            return None
        for block in variants.blocks(mix, evaluator.block_size(sum(mix))):
            if self._stop.is_set():
                break
            self.found.tried += len(block.rows) if is_own else 0
            if broken := evaluator.first_counterexample(variants, block):
                return broken
        return None

    def _guessed(self, extent: Extent) -> list[Counterexample]:
        """Where the bound fails, its minimiser may be a real attack."""
        shortcuts, places = self.evaluator.shortcuts, self._question.places
        assert shortcuts is not None
        splits = np.linspace(extent.total - extent.deletions, extent.additions, _MOST_GUESSES)
        for additions in np.unique(splits.round().astype(int)).tolist():
            if is_under(split := (additions, extent.total - additions), self.found.bounded):
                continue
            for pairs in shortcuts.worst_flips(*split):
                pairs = pairs if places.graph.directed else np.sort(pairs, axis=1)
                keys = np.unique((pairs[:, 0] << places.shift | pairs[:, 1])[np.ptp(pairs, 1) > 0])
                spent = places.spent(keys)
                if 0 < len(keys) == most_flips(self._question.allowances, spent, range(len(spent))):
                    flips = tuple(zip(*(end.tolist() for end in places.ends(keys)), strict=True))
                    guess = Counterexample(flips, spent, None)
                    allowed = guess.respects(self._question.per_node, places.graph)
                    if allowed and (broken := self.evaluator.confirmed(guess)):
                        return [broken]
        return []


def _field(model: AtNode, question: SearchProblem, values: EdgeValues | None) -> Array | None:
    """The nodes whose features can reach the answer in any variant, if that is known."""
    graph, whole = question.places.graph, model.unwrapped()
    reach = whole.reach() if is_trusted(whole) else None
    if reach is None or (reach and question._replace(nodes=None).extent(values).additions):
        return None
    return Neighbours(graph.num_nodes, graph.edges).near(np.array([model.node]), reach)


def _cost(graph: Graph) -> int:
    features = graph.node_features
    assert features is not None
    cells = features.nnz if is_sparse(features) else features.size // 16
    return int(1 + (graph.num_nodes + len(graph.edges) + cells) // _ENTRIES)


# Past this many additions, one bound stands for several splits, at a little loss.
_FINE, _COARSE_STEP = 32, 1.05


def bounded_splits(shortcuts: Shortcuts, extent: Extent) -> list[FlipCounts]:
    """Walks down the staircase from no additions to most."""
    if extent.total > _FINE and shortcuts.survives(extent.additions, extent.deletions):
        return [(extent.additions, extent.deletions)]
    found: list[FlipCounts] = []
    fewest, deletions = 0, extent.deletions
    while fewest <= extent.additions:
        most = fewest if fewest < _FINE else min(extent.additions, math.ceil(fewest * _COARSE_STEP))
        deletions = _most_deletions(shortcuts, most, min(deletions, extent.total - fewest))
        if deletions < 0:
            break
        found.append((most, deletions))
        fewest = most + 1
    return [split for split in outermost(found) if any(split)]


def _most_deletions(shortcuts: Shortcuts, additions: int, cap: int) -> int:
    """-1 if not even none will do."""

    def survives(deletions: float) -> bool:
        return not (additions or deletions) or shortcuts.survives(additions, int(deletions))

    if survives(cap):
        return cap
    return int(largest(survives, 0, cap - 1)) if cap and survives(0) else -1
