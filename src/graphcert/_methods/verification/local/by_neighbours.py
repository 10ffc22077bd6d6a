"""The exact worst case of `Neighbours`, in whole numbers.

Only flips at a node move its scores. Once the number of flips of each kind is fixed, so is its
degree, and the worst against one rival class are the flips of each kind that favour it most.
"""

from collections.abc import Iterator
from functools import cache
from threading import Event, Lock
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from graphcert._bounds.allowances import hall_conditions
from graphcert._errors import GraphCertError
from graphcert._methods.verification.attacker import ENDLESS
from graphcert._methods.verification.evaluator import OTHER_ANSWER
from graphcert._methods.verification.search import Deadline, SearchOutcome, SearchProblem
from graphcert._noise.samples import one_sample
from graphcert._results.proofs.verification.proof import Counterexample
from graphcert._threats.pairs.extent import Extent, add_delete_mixes, outermost
from graphcert._threats.pairs.region import axis_of, deletes
from graphcert._types import Array, Label
from graphcert.models._model import Model
from graphcert.models._nodes.classifier import NodeClassifier
from graphcert.models._nodes.neighbours_head import NeighboursHead, ends_of

# So many flips are decided at once, and then twice as many, until some break the answer.
_FIRST_FLIPS = 16
# The worst additions of any node are first sought among so many, for each pair of classes.
_RANKED = 1 << 10
_KEPT_BYTES = 1 << 27


class _Mixes(NamedTuple):
    """From few flips to many: how many there are of each kind, and how many add and delete."""

    counts: Array
    added: Array
    deleted: Array


class ByNeighbours:
    """For one graph and budget. Threads share it. A flip at a node is its message's row."""

    @staticmethod
    def suits(model: Model, problem: SearchProblem) -> bool:
        return type(model) is NeighboursHead and problem.nodes is None

    def __init__(self, classifier: NodeClassifier, problem: SearchProblem) -> None:
        head, places = classifier.model, problem.places
        assert isinstance(head, NeighboursHead)
        self._classifier, self._problem, self._graph = classifier, problem, places.graph
        graph, self._classes = places.graph, list(classifier.classes or ())
        self._terms = head.terms(graph.nodes, graph.directed)
        nodes, rows, _ = ends_of(
            graph.edges[:, 0], graph.edges[:, 1], graph.num_nodes, graph.directed
        )
        self._rows = rows[np.argsort(nodes, kind="stable")]
        self._starts = np.append(0, np.bincount(nodes, minlength=graph.num_nodes).cumsum())
        self._extent = Extent.of(problem.allowances, places.sizes)
        # A far end has no flip that the node lacks, so the node's own limits are all that bind.
        limits = problem.per_node.tightened(*self._extent)
        self._most = Extent(*map(int, limits))
        kinds = add_delete_mixes(problem.allowances, places.sizes).kinds
        self._deletes = np.array([deletes(axes[0]) for axes in kinds], bool)
        self._kind_of = np.full(len(places.sizes), -1, np.int16)
        for kind, axes in enumerate(kinds):
            self._kind_of[axes] = kind
        conditions: list[tuple[Any, float]] = [
            ([axes[0] in own for axes in kinds], min(flips, ENDLESS))
            for flips, own in hall_conditions(problem.allowances, len(places.sizes))
        ]
        conditions += [(~self._deletes, limits.add), (self._deletes, limits.delete)]
        self._counted = np.array([counted for counted, _ in conditions], np.int64)
        self._caps = np.array([cap for _, cap in conditions], np.int64)
        self._ranked = cache(self._rank)
        kept = LRUCache[Any, Any](_KEPT_BYTES, lambda mixes: sum(a.nbytes for a in mixes or ()))
        self._mixes = cached(kept, lock=Lock())(self._list_mixes)

    def decide(self, nodes: Array, stop: Event, enough: Event) -> list[SearchOutcome]:
        """The first of the nodes, and more of them until `enough` is set."""
        found = []
        for node in nodes.tolist():
            found.append(self._decide(node, Deadline(stop, self._problem.seconds)))
            if enough.is_set():
                break
        # The first answer is checked too, against a fault here.
        if self._answer(int(nodes[0]), self._neighbours(int(nodes[0]))) != found[0].prediction:
            raise GraphCertError(OTHER_ANSWER)
        return found

    def _decide(self, node: int, stop: Event) -> SearchOutcome:
        terms, near = self._terms, self._neighbours(node)
        own, sums = terms.own[node], terms.messages[near].sum(axis=0)
        answer = int((own * terms.divisor(np.array(len(near))) + sums).argmax())
        outcome = SearchOutcome(self._classes[answer], way="bounds")
        # A tie goes to the first class.
        own, sums = own[answer] - own, sums[answer] - sums - (np.arange(len(own)) < answer)
        kinds, rivals = self._kinds(node, near), np.arange(len(own))[:, None]
        sizes = [int(np.count_nonzero(kinds == kind)) for kind in range(len(self._deletes))]
        for flips, mixes, is_all in self._levels(sizes):
            degrees = len(near) + mixes.added - mixes.deleted
            margins, worst = own[:, None] * terms.divisor(degrees) + sums[:, None], []
            for kind, counts in enumerate(mixes.counts):
                worst.append(rows := self._worst(answer, near, kinds, kind, int(counts.max())))
                leads = terms.messages[rows, answer] - terms.messages[rows, rivals]
                gains = np.zeros((len(own), rows.shape[1] + 1), np.int64)
                np.cumsum(-leads if self._deletes[kind] else leads, axis=1, out=gains[:, 1:])
                margins += gains[:, counts]
            broken = np.flatnonzero(margins.min(axis=0) < 0)
            outcome.tried = margins.shape[1] - 1
            outcome.enumerated = self._proven(mixes, broken, None if is_all else flips)
            for at in _smallest(mixes, broken):
                rival, counts = margins[:, at].argmin(), mixes.counts[:, at]
                made = [rows[rival, :count] for rows, count in zip(worst, counts, strict=True)]
                outcome.breaks.append(self._confirmed(node, near, np.concatenate(made), outcome))
            if outcome.breaks or is_all:
                return outcome
            if stop.is_set():
                outcome.obstacle = "seconds"
                return outcome
        outcome.obstacle = "limit"
        return outcome

    def _neighbours(self, node: int) -> Array:
        return self._rows[self._starts[node] : self._starts[node + 1]]

    def _pairs(self, node: int, rows: Array) -> tuple[Array, Array]:
        out, other = np.divmod(rows, self._graph.num_nodes)
        is_first = out > 0 if self._graph.directed else node < other
        return np.where(is_first, node, other), np.where(is_first, other, node)

    def _kinds(self, node: int, near: Array) -> Array:
        """Of every flip at the node; -1 where the budget pays for none."""
        places, count = self._problem.places, len(self._terms.messages)
        if places._layout is None:
            kinds = np.full(count, self._kind_of[axis_of(0, False)])
            kinds[near] = self._kind_of[axis_of(0, True)]
        else:
            (u, v), is_edge = self._pairs(node, np.arange(count)), np.zeros(count, bool)
            is_edge[near] = True
            kinds = self._kind_of[axis_of(places.region_of(u << places.shift | v), is_edge)]
        kinds[node :: self._graph.num_nodes] = -1
        return kinds

    def _levels(self, sizes: list[int]) -> Iterator[tuple[int, _Mixes, bool]]:
        """All mixes of up to more and more flips while they fit the limit, and whether the node
        has no others."""
        most, done = min(self._most.total, sum(sizes)), -1
        flips = min(most, _FIRST_FLIPS)
        while flips > done:
            mixes = self._mixes(tuple(min(size, flips) for size in sizes), flips)
            if mixes is None:
                most = flips - 1
                flips = (done + flips) // 2
                continue
            is_last = flips == min(self._most.total, sum(sizes))
            yield flips, mixes, is_last or mixes.added[-1] + mixes.deleted[-1] < flips
            done, flips = flips, min(most, 2 * flips or 1)

    def _list_mixes(self, sizes: tuple[int, ...], flips: int) -> _Mixes | None:
        """The first has no flip. None if the others are more than the limit."""
        counts = np.zeros((len(sizes), 1), np.int64)
        for kind, size in enumerate(sizes):
            left = (self._caps[:, None] - self._counted @ counts)[self._counted[:, kind] > 0]
            choices = 1 + np.minimum(left.min(axis=0, initial=size), flips - counts.sum(axis=0))
            if choices.sum() > self._problem.limit + 1:
                return None
            counts = counts.repeat(choices, axis=1)
            counts[kind] = np.arange(choices.sum()) - (choices.cumsum() - choices).repeat(choices)
        counts = counts[:, np.argsort(counts.sum(axis=0), kind="stable")]
        return _Mixes(counts, counts[~self._deletes].sum(axis=0), counts[self._deletes].sum(axis=0))

    def _rank(self, answer: int) -> Array:
        """For each rival, the rows that favour it most."""
        messages = self._terms.messages.T
        return _least(messages[answer] - messages, _RANKED).astype(np.int32)

    def _worst(self, answer: int, near: Array, kinds: Array, kind: int, count: int) -> Array:
        """For each rival, so many flips of one kind, from the one that favours it most."""
        if self._deletes[kind]:
            rows, sign = near[kinds[near] == kind], -1
        else:
            ranked = self._ranked(answer)[:, : 4 * (count + len(near) + 2)]
            places = (fits := kinds[ranked] == kind).cumsum(axis=1)
            if places[:, -1].min() >= count:
                return np.asarray(ranked[fits & (places <= count)], np.int64).reshape(
                    len(ranked), count
                )
            rows, sign = np.flatnonzero(kinds == kind), 1
        messages = self._terms.messages[rows].T
        return np.asarray(rows[_least(sign * (messages[answer] - messages), count)])

    def _proven(self, mixes: _Mixes, broken: Array, flips: int | None) -> list[tuple[float, float]]:
        """The largest splits with no broken one under them. Unless all mixes were tried, they have
        so many `flips` at most."""
        extent = self._extent
        last = int(mixes.added.max()) if flips is None else min(flips, extent.additions)
        additions, deletions = np.arange(last + 1), np.full(last + 1, extent.deletions)
        if flips is None:
            additions[-1] = extent.additions  # The others lie elsewhere.
        else:
            deletions = np.minimum(deletions, flips - additions)
        np.minimum.at(deletions, mixes.added[broken], mixes.deleted[broken] - 1)
        splits = zip(additions.tolist(), np.minimum.accumulate(deletions).tolist(), strict=True)
        return [split for split in outermost(splits) if split[1] >= 0 and any(split)]

    def _answer(self, node: int, near: Array) -> Label:
        """The model's, if the node has these neighbours. It reads no other edge."""
        graph, (u, v) = self._graph, self._pairs(node, near)
        edges = np.column_stack([u, v])[np.lexsort((v, u))]
        sample = one_sample(graph.nodes, graph.directed, edges, None)
        return self._classifier.answers(sample, np.array([node]))[0]

    def _confirmed(self, node: int, near: Array, rows: Array, of: SearchOutcome) -> Counterexample:
        answer = self._answer(node, np.setxor1d(near, rows, assume_unique=True))
        if answer == of.prediction:
            raise GraphCertError(OTHER_ANSWER)
        places, (u, v) = self._problem.places, self._pairs(node, rows)
        spent = places.spent(u << places.shift | v, np.isin(rows, near))
        return Counterexample(
            tuple(sorted(zip(u.tolist(), v.tolist(), strict=True))), spent, answer
        )


def _least(values: Array, count: int) -> Array:
    """Where each row's least so many lie, in order. Of equals, on any machine, the first."""
    if count >= values.shape[1] or values.shape[1] < _RANKED:
        return np.argsort(values, axis=1, kind="stable")[:, :count]
    found = []
    for row, last in zip(values, np.partition(values, count, axis=1)[:, count], strict=True):
        places = np.flatnonzero(row <= last)
        found.append(places[np.argsort(row[places], kind="stable")[:count]])
    return np.array(found)


def _smallest(mixes: _Mixes, broken: Array) -> list[int]:
    """Those of the fewest flips, of the fewest additions, and of the fewest deletions."""
    if not len(broken):
        return []
    # The first of equals has the fewest flips.
    ends = (broken[each[broken].argmin()] for each in (mixes.added, mixes.deleted))
    return sorted({broken[0], *ends})
