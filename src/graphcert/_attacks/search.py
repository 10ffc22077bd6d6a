"""One graph's attack: propose candidates, score them, and confirm a find from scratch."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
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
from graphcert._attacks.targets import AttackTarget, Scorer
from graphcert._engine.jobs import Request
from graphcert._engine.streams import Streams
from graphcert._graphs.graph import Graph
from graphcert._results.attacks import Outcome
from graphcert._threats.budget import NodeLimits, pays_for
from graphcert._threats.features import Cells, switched
from graphcert._threats.nodes.edits import edited
from graphcert._threats.pairs.extent import respects
from graphcert._threats.pairs.flips import are_edges, flipped, spending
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
        self._seed = Streams(plan.seed, index).attacking(0, 0, 0)

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> Outcome:
        # What a search leaves in its target must not outlive it.
        target = copy.copy(self.target)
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
        search = _AttackLoop(target, pool, threat, stop)
        method = "heuristic" if self._guided else "random"
        if scorer is None:
            steps = Steps(threat, pool, target.erased, target.node, random)
            return search.run(method, steps.proposals(queries, self._guided), search.one_by_one)
        score, mixes = partial(search.in_blocks, scorer), pool.mixes()
        if self._guided and pool.complete and fits(mixes, queries):
            return search.run("enumeration", every_candidate(pool, mixes), score, scorer.provable)
        heuristics = Heuristics(pool, queries, random)
        proposals = heuristics.guided() if self._guided else heuristics.at_random()
        return search.run(method, proposals, score)


@dataclass(frozen=True)
class _AttackLoop:
    target: AttackTarget
    pool: FlipPool
    threat: RegionThreat
    stop: Event

    def run(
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
        for first in range(0, len(batch), scorer.block):
            rows = np.ascontiguousarray(batch[first : first + scorer.block])
            margins, suspects = scorer.score(rows)
            yield margins, [Attempt(tuple(row)) for row in rows[suspects[:_MOST_CHECKS]].tolist()]

    def one_by_one(self, attempts: list[Attempt]) -> ScoredBlocks:
        """They differ in their nodes, so each is built and asked by itself."""
        leads = np.array([self.target.lead(*self._made(attempt)) for attempt in attempts])
        yield leads, [attempts[leads.argmin()]] if leads.min() <= 0 else []

    def _made(self, attempt: Attempt) -> tuple[Graph, int | None]:
        """The attacked graph, and the position in it of the node that is answered for."""
        pool, row, node = self.pool, np.array(attempt.flips, np.int64), self.target.node
        graph = flipped(pool.graph, pool.pairs(row)) if len(row) else pool.graph
        graph = edited(switched(graph, pool.features(row)), attempt.edits)
        if node is None:
            return graph, None
        return graph, node - sum(e.kind == "delete" and e.node < node for e in attempt.edits)

    def _confirmed(self, attempt: Attempt) -> Outcome | None:
        """Count the steps afresh against the budget, build the graph afresh, and ask again."""
        pool, row = self.pool, np.array(attempt.flips, np.int64)
        pairs, cells = pool.pairs(row), pool.features(row)
        spent = spending(pool.layout, pool.graph, pairs)
        spent += pool.cells.spending(cells) if pool.cells else []
        spent += self.threat.node_attacks.spending(pool.graph, attempt.edits)
        if not pays_for(pool.allowances, spent):
            raise AssertionError(f"The search spent {spent}, which is past its budget.")
        if not respects(pool.per_node, pairs.tolist(), are_edges(pool.graph, pairs)):
            raise AssertionError(f"The flips {pairs.tolist()} are past the limits for each node.")
        if (confirmed := self.target.confirm(*self._made(attempt))) is None:
            return None
        flips, features = (tuple((u, v) for u, v in each.tolist()) for each in (pairs, cells))
        found = Outcome("broken", self.target.prediction, None, 0, flips, tuple(spent), *confirmed)
        return found._replace(cells=features, edits=attempt.edits)
