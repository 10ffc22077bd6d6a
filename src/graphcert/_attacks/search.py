"""One graph's attack: propose candidates, score them, and confirm a find from scratch."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from threading import Event
from typing import TypeAlias

import numpy as np

from graphcert._attacks.heuristics import (
    Attempt,
    Batch,
    Heuristics,
    Proposals,
    Steps,
    every_candidate,
)
from graphcert._attacks.plan import AttackPlan
from graphcert._attacks.pool import FlipPool, fits
from graphcert._attacks.targets import LARGEST_SCORE, AttackTarget, Scorer
from graphcert._engine.jobs import Request
from graphcert._engine.streams import Streams
from graphcert._graphs.graph import Graph
from graphcert._results.attacks import Outcome
from graphcert._threats.budget import NodeLimits, pays_for
from graphcert._threats.features import Cells
from graphcert._threats.nodes.edits import edited
from graphcert._threats.pairs.extent import respects
from graphcert._threats.pairs.flips import are_edges, spending
from graphcert._threats.pairs.layout import Layout
from graphcert._threats.regions import RegionThreat
from graphcert._types import Array
from graphcert.models._classifier import Classifier

# Finds in one block that may fail their check, as near ties can, before the search moves on.
_MOST_CHECKS = 8

# Of a batch: block after block, the margins, and the candidates that are worth confirming.
ScoredBlocks: TypeAlias = Iterator[tuple[Array, list[Attempt]]]


class GraphAttack(Request[Outcome]):
    """The whole search, as it travels to a worker."""

    def __init__(self, plan: AttackPlan, index: int) -> None:
        self.target, self.variants = plan.target(plan, index), plan.queries
        self._threat, self._guided = plan.regions._threat, plan.guided
        self._allowances = self._threat.allowances(plan.budget, self.target.places.sizes)
        self._per_node = NodeLimits.of(plan.budget)
        self._output = plan.output
        self._seed = Streams(plan.seed, index).attacking(0, 0, 0)

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> Outcome:
        # What a search leaves in its target must not outlive it.
        target, classifier = copy.copy(self.target), self._output.read_by(classifier)
        outcome, asked = target.search_exactly(classifier, stop)
        if outcome is not None:
            return outcome
        outcome = self._search(target, classifier, self.variants - asked, stop)
        return outcome._replace(queries=asked + outcome.queries)

    def _search(
        self, target: AttackTarget, classifier: Classifier, queries: int, stop: Event
    ) -> Outcome:
        threat, graph, random = self._threat, target.graph, np.random.default_rng(self._seed)
        layout = target.places._layout or Layout(threat.regions, graph)
        cells = Cells(threat.features, graph.nodes) if threat.features else None
        pool = FlipPool(
            graph,
            layout,
            self._allowances,
            queries,
            random,
            target.erased,
            cells,
            target.node,
            self._per_node,
        )
        scorer = target.start(classifier, pool, stop)
        if target.prediction is None:
            return Outcome("abstained", None)
        method = "heuristic" if self._guided else "random"
        kind = _ValueLoop if target.objective else _AttackLoop
        loop, mixes = kind(target, pool, threat, stop, self._guided), pool.mixes()
        if scorer is None:
            steps = Steps(threat, pool, target.erased, target.node, random)
            propose = partial(steps.proposals, guided=self._guided)
            return loop.search(method, propose, queries, loop.one_by_one)
        score = partial(loop.in_blocks, scorer)
        if self._guided and pool.complete and fits(mixes, queries):
            return loop.exhaust(every_candidate(pool, mixes), score, scorer.provable)

        def heuristics(queries: int) -> Proposals[Array]:
            own = Heuristics(pool, queries, random)
            return own.guided() if self._guided else own.at_random()

        return loop.search(method, heuristics, queries, score)


@dataclass
class _AttackLoop:
    """It ends at the first candidate that gets another class."""

    target: AttackTarget
    pool: FlipPool
    threat: RegionThreat
    stop: Event
    guided: bool

    def search(
        self,
        method: str,
        propose: Callable[[int], Proposals[Batch]],
        queries: int,
        score: Callable[[Batch], ScoredBlocks],
    ) -> Outcome:
        return self._run(method, propose(queries), score)

    def exhaust(
        self, every: Proposals[Array], score: Callable[[Array], ScoredBlocks], provable: bool
    ) -> Outcome:
        return self._run("enumeration", every, score, provable)

    def _run(
        self,
        method: str,
        proposals: Proposals[Batch],
        score: Callable[[Batch], ScoredBlocks],
        provable: bool = False,
    ) -> Outcome:
        """With `provable`, the graph is robust if all the proposals keep its answer."""
        prediction, asked, batch = self.target.prediction, 0, next(proposals, None)
        while batch is not None:
            margins: list[Array] = []
            blocks, end = score(batch), asked + len(batch)
            while asked < end:
                if self.stop.is_set() or self.target.exhausted:
                    return Outcome("not found", prediction, method, asked)
                scored, suspects = next(blocks)
                margins.append(scored)
                asked += len(scored)
                for attempt in suspects:
                    if found := self._confirmed(attempt):
                        return found._replace(method=method, queries=asked)
                    # The model gave two answers for one graph, so nothing is proven of it.
                    provable = False
            try:
                batch = proposals.send(np.concatenate(margins))
            except StopIteration:
                break
        return Outcome("robust" if provable else "not found", prediction, method, asked)

    def in_blocks(self, scorer: Scorer, batch: Array) -> ScoredBlocks:
        for rows in _blocks(batch, scorer.block):
            margins, suspects = scorer.score(rows)
            yield margins, [Attempt(tuple(row)) for row in rows[suspects[:_MOST_CHECKS]].tolist()]

    def one_by_one(self, attempts: list[Attempt]) -> ScoredBlocks:
        """They differ in their nodes, so each is built and asked by itself."""
        leads = np.array([self.target.lead(*self._made(attempt)) for attempt in attempts])
        yield leads, [attempts[leads.argmin()]] if leads.min() <= 0 else []

    def _made(self, attempt: Attempt) -> tuple[Graph, int | None]:
        """The attacked graph, and the position in it of the node that is answered for."""
        graph, node = self.pool.applied(np.array(attempt.flips, np.int64)), self.target.node
        graph = edited(graph, attempt.edits)
        if node is None:
            return graph, None
        return graph, node - sum(e.kind == "delete" and e.node < node for e in attempt.edits)

    def _confirmed(self, attempt: Attempt) -> Outcome | None:
        """Build the graph afresh, and ask again."""
        found, confirmed = self._counted(attempt), self.target.confirm(*self._made(attempt))
        return confirmed and found._replace(answer=confirmed.answer, votes=confirmed.votes)

    def _counted(self, attempt: Attempt) -> Outcome:
        """Count the steps afresh against the budget."""
        pool, row = self.pool, np.array(attempt.flips, np.int64)
        pairs, cells = pool.pairs(row), pool.features(row)
        spent = spending(pool.layout, pool.graph, pairs)
        spent += pool.cells.spending(cells) if pool.cells else []
        spent += self.threat.node_attacks.spending(pool.graph, attempt.edits)
        if not pays_for(pool.allowances, spent):
            raise AssertionError(f"The search spent {spent}, which is past its budget.")
        if not respects(pool.per_node, pairs.tolist(), are_edges(pool.graph, pairs)):
            raise AssertionError(f"The flips {pairs.tolist()} are past the limits for each node.")
        flips, features = (tuple((u, v) for u, v in each.tolist()) for each in (pairs, cells))
        found = Outcome("broken", self.target.prediction, None, 0, flips, tuple(spent))
        return found._replace(cells=features, edits=attempt.edits)


@dataclass
class _ValueLoop(_AttackLoop):
    """No candidate ends it. It keeps the lowest and the highest, and confirms those two last."""

    # Whether the proposals are led down, or up.
    _side: int = -1
    # For each side: how far the best candidate lies towards it, by value and then by guide.
    _furthest: dict[int, tuple[tuple[float, float], Attempt]] = field(default_factory=dict)

    def search(
        self,
        method: str,
        propose: Callable[[int], Proposals[Batch]],
        queries: int,
        score: Callable[[Batch], ScoredBlocks],
    ) -> Outcome:
        """Each side has half of the queries, and the second also what the first has left."""
        down = self._run(method, propose(-(-queries // 2) if self.guided else queries), score)
        self._side, left = 1, queries - down.queries if self.guided else 0
        up = self._run(method, propose(left), score).queries if left > 0 else 0
        return self._worst(down._replace(queries=down.queries + up))

    def exhaust(
        self, every: Proposals[Array], score: Callable[[Array], ScoredBlocks], provable: bool
    ) -> Outcome:
        return self._worst(super().exhaust(every, score, provable))

    def in_blocks(self, scorer: Scorer, batch: Array) -> ScoredBlocks:
        for rows in _blocks(batch, scorer.block):
            margins = self._noted(*scorer.estimates(rows), partial(_attempt_at, rows))
            yield margins, []

    def one_by_one(self, attempts: list[Attempt]) -> ScoredBlocks:
        values, guides = np.array([self.target.estimate(self._made(a)[0]) for a in attempts]).T
        yield self._noted(values, guides, attempts.__getitem__), []

    def _noted(self, values: Array, guides: Array, attempt: Callable[[int], Attempt]) -> Array:
        """Returns their margins. NaN is no value, and so no counterexample."""
        known = np.flatnonzero(~np.isnan(values))
        # Of equal values an exact search keeps the first, which has the fewest steps.
        ties = guides if self.target.is_sampled else np.zeros(len(values))
        for side in (-1, 1) if len(known) else ():
            best = int(known[np.lexsort([-side * ties[known], -side * values[known]])[0]])
            reach = side * float(values[best]), side * float(ties[best])
            if side not in self._furthest or reach > self._furthest[side][0]:
                self._furthest[side] = reach, attempt(best)
        margins = np.nan_to_num(-self._side * guides, nan=LARGEST_SCORE)
        return np.asarray(margins.clip(-LARGEST_SCORE, LARGEST_SCORE))

    def _worst(self, unmoved: Outcome) -> Outcome:
        target, finds = self.target, []
        assert target.objective is not None
        for attempt in dict.fromkeys(attempt for _, attempt in self._furthest.values()):
            found = self._counted(attempt)
            if moved := target.moved(self._made(attempt)[0]):
                finds.append(found._replace(answer=moved.value, bounds=moved.bounds))
        # A move that was not confirmed means two values for one graph, so nothing is proven.
        if any(side * far[0] != target.prediction for side, (far, _) in self._furthest.items()):
            unmoved = unmoved._replace(status="not found")
        return target.objective.worst(unmoved, finds)


def _blocks(batch: Array, size: int) -> Iterator[Array]:
    return (np.ascontiguousarray(batch[at : at + size]) for at in range(0, len(batch), size))


def _attempt_at(rows: Array, row: int) -> Attempt:
    return Attempt(tuple(rows[row].tolist()))
