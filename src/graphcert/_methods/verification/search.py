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
from graphcert._methods.verification.attacker import Attacker
from graphcert._methods.verification.evaluator import (
    Evaluator,
    MovesInBatchesError,
    ReadFeaturesError,
)
from graphcert._methods.verification.node_edits import EditedVariants
from graphcert._methods.verification.tables.by_tables import ByTables
from graphcert._methods.verification.tables.deletions import Deletions
from graphcert._methods.verification.variants import Variants
from graphcert._results.proofs.verification.method import MOST_MIXES
from graphcert._results.proofs.verification.proof import Counterexample, SearchResult
from graphcert._threats.budget import NodeLimits, Sizes
from graphcert._threats.pairs.extent import Extent, FlipCounts, is_under, outermost, split_of
from graphcert._threats.pairs.layout import PairIndex
from graphcert._threats.pairs.region import deletes
from graphcert._threats.regions import RegionThreat
from graphcert._types import Array, Label
from graphcert.models._classifier import Classifier
from graphcert.models._model import Function, Shortcuts, may_read_edge_features

_MOST_GUESSES = 5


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
    # If the budget reaches nodes: the threat, and the graph's sizes on their axes.
    nodes: tuple[RegionThreat, Sizes] | None = None
    per_node: NodeLimits = NodeLimits()
    # The most time for one graph or node.
    seconds: float | None = None

    @property
    def moves(self) -> Sizes:
        """Their number on each axis of the nodes."""
        return self.nodes[0].node_attacks.move_counts(self.nodes[1]) if self.nodes else ()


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
        places = question.places
        self.evaluator = self.evaluator_kind(
            classifier, places.graph, stop, batched=question.batched, watch=watch
        )
        self._variants = Variants(
            places, question.allowances, values and values.rows, question.moves, question.per_node
        )
        self._edits = question.nodes and EditedVariants(
            question.nodes[0], self._variants, self.evaluator, stop
        )
        self.found = SearchOutcome(self.evaluator.prediction, read_edge_features=values is not None)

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
        deletions, reach = Deletions.of(attacker, total), cache(self._reach)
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

    def _reach(self) -> int:
        """The number of levels that fit the limit."""
        return sum(1 for _ in self._levels(SearchResult()))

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
        found.enumerated = outermost(kept)

    def _levels(self, found: SearchResult) -> Iterator[dict[FlipCounts, list[Mix]]]:
        """The mixes that no bound covers, by split, for as long as whole levels fit the limit."""
        mixes = self._variants.mixes
        left: float = self._question.limit
        for _, walked in groupby(enumerate(mixes), key=lambda each: sum(each[1])):
            level: dict[FlipCounts, list[Mix]] = {}
            for number, mix in walked:
                if not is_under(split := split_of(mixes, mix), found.bounded):
                    level.setdefault(split, []).append(mix)
                    left -= self._variants.count(mix, left)
                if left < 0 or number == MOST_MIXES:
                    # Only a walk among them counts those that respect limits for each node.
                    unlimited = self._question.per_node == NodeLimits()
                    found.obstacle, found.count = "limit", mixes.count() if unlimited else None
                    return
            yield level

    def _keeps_answer(self, split: FlipCounts, mixes: list[Mix]) -> bool:
        found, evaluator = self.found, self.evaluator
        evaluator.met_nan, size, before = False, evaluator.block_size(int(sum(split))), found.tried
        for mix in mixes:
            if self._edits and self._edits.are_in(mix):
                found.tried += int(self._variants.count(mix))
                found.breaks += filter(None, [broken := self._edits.first_counterexample(mix)])
                if broken or self._stop.is_set():
                    return False
                if self._edits.failed_on_empty:
                    found.obstacle, self._edits.failed_on_empty = "empty", False
                    return False
                continue
            for block in self._variants.blocks(mix, size):
                if self._stop.is_set():
                    return False
                found.tried += len(block.rows)
                if broken := evaluator.first_counterexample(self._variants, block):
                    found.breaks.append(broken)
                    return False
        # A split can be empty: in a complete graph, nothing is added without a deletion.
        unlisted = split[0] and found.tried > before and self._values and not self._values.complete
        if evaluator.met_nan or unlisted:
            found.obstacle = "nan" if evaluator.met_nan else "features"
        return not (evaluator.met_nan or unlisted)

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
