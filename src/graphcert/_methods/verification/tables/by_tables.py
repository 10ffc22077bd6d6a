"""The search by tables on one graph, from few deletions to many; and whether it pays."""

import math
from collections.abc import Callable
from contextlib import suppress
from threading import Event

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._methods.verification.evaluator import OTHER_ANSWER, Evaluator
from graphcert._methods.verification.tables.branching import Branching
from graphcert._methods.verification.tables.deletions import Deletions
from graphcert._methods.verification.tables.heads import AffineHead, head_of
from graphcert._methods.verification.tables.table import TREE, Fields, Table
from graphcert._results.proofs.verification.proof import Counterexample, Obstacle, SearchResult
from graphcert._threats.pairs.layout import PairIndex
from graphcert._types import Array
from graphcert.models._circuits.adjacency import Adjacency
from graphcert.models._circuits.circuit import Circuit
from graphcert.models._circuits.gates import Product
from graphcert.models._circuits.trees import TreeRows

# Every node has room for each edge, and every key for the largest degree.
_MOST_SLOTS, _MOST_DEGREE = 1 << 20, 32
# The numbers that a table may hold, and those of its trees.
_MOST_CELLS = 1 << 25
# In the time of one row: what batches take for each node of a variant, and for each level.
_NODE_COST, _LEVEL_COST = 0.3, 1 << 12
# Before a level with so many rows, a greedy attack is worth its time.
_LARGE_LEVEL = 1 << 14
# The model is asked about so many close calls in any case, and about no more than so many. In
# between, batches try so many variants in the time of one.
_FEW_CALLS, _MOST_CALLS, _CALL_COST = 12, 1 << 11, 1 << 7


class _Stopped(Exception):
    def __init__(self, obstacle: Obstacle) -> None:
        self.obstacle = obstacle


class ByTables:
    """`reach` gives the most deletions whose variants all fit the limit."""

    def __init__(
        self,
        circuit: Circuit,
        evaluator: Evaluator,
        places: PairIndex,
        deletions: Deletions,
        limit: int,
        reach: Callable[[], int],
        stop: Event,
    ) -> None:
        self._evaluator, self._places, self._deletions = evaluator, places, deletions
        self._limit, self._reach, self._stop = limit, reach, stop
        graph = places.graph
        self._trees = TreeRows(circuit, graph, Adjacency.of(graph, circuit.both_ways))
        self._fields = Fields.up_to(self._trees.ports, deletions, circuit.depth)
        self._head = head_of(circuit, evaluator.own_column, graph.num_nodes)
        self._found, self._attacked = SearchResult(way="tables"), False

    @staticmethod
    def suits(circuit: Circuit, places: PairIndex) -> bool:
        graph = places.graph
        small = graph.num_nodes * len(graph.edges) <= _MOST_SLOTS
        small &= np.bincount(graph.edges.ravel()).max() <= _MOST_DEGREE
        return bool(small and circuit.head and circuit.depth and circuit.is_rigorous)

    def pays(self) -> bool:
        """Not if most sets of deletions reach most nodes, as in a dense graph. Bounds on attention
        or gates cost so much that only pruning makes up for them."""
        if not self._evaluator.takes_batches:
            return True
        gates = zip(self._trees.circuit.gates, self._trees.circuit.on_arcs, strict=True)
        weighs_arcs = any(on_arcs and isinstance(gate, Product) for gate, on_arcs in gates)
        if weighs_arcs and not isinstance(self._head, AffineHead):
            return False
        fields, edges = np.bincount(self._fields[-1].sizes()).tolist(), len(self._deletions.edges)
        rows = variants = levels = 0
        for size in range(1, self._deletions.total + 1):
            if variants + math.comb(edges, size) > self._limit and levels:
                break
            rows += sum(nodes * math.comb(slots, size) for slots, nodes in enumerate(fields))
            variants, levels = variants + math.comb(edges, size), size
        batches = _NODE_COST * variants * self._places.graph.num_nodes + _LEVEL_COST * levels
        return rows <= batches

    @np.errstate(all="ignore")
    def search(self) -> SearchResult | None:
        """None if it stops at a level that trying every variant gets past."""
        found, size = self._found, 1
        self._table = Table(self._trees, self._deletions, self._fields)
        self._branching = Branching(self._table, self._deletions, self._head)
        try:
            while size <= self._deletions.total and not self._is_broken(size):
                self._search(size)
                if not (self._is_broken(size) or found.obstacle):
                    found.enumerated = [(0, size)]
                size += 1
        except _Stopped as stopped:
            if stopped.obstacle != "seconds":
                if size <= self._reach():
                    return None
                self._attack_greedily()
            found.obstacle = None if self._is_broken(size) else stopped.obstacle
        return found

    def _is_broken(self, size: int) -> bool:
        return any(each.steps <= size for each in self._found.breaks)

    def _search(self, size: int) -> None:
        found, table = self._found, self._table
        if (more := table.most_new()) > _LARGE_LEVEL and size > 1:
            self._attack_greedily()
            if self._is_broken(size):
                return
        if not self._branching.prunes and size > self._reach():
            raise _Stopped("limit")
        if more > self._limit - found.tried or table.cells(more) > _MOST_CELLS:
            raise _Stopped("limit")
        table.extend()
        found.tried += table.ends[-1] - table.ends[-2]
        self._compute()
        if size == 1 and self._head.leads(table.top.about[None, TREE, : table.ends[0]])[1][0] < 0:
            raise GraphCertError(OTHER_ANSWER)
        close, singles = list[tuple[float, Array]](), np.zeros(len(self._deletions.ends))
        for edges, trees, branches in self._branching.blocks(size, self._limit - found.tried):
            self._spend(branches)
            if not len(edges):
                continue
            least, most = self._head.leads(trees)
            if most.min() < 0:
                self._breaks(edges[most.argmin()], surely=True)
                return
            singles[edges[:, 0]], unsure = most, ~(least > 0)
            if len(close) <= _MOST_CALLS:
                close += zip(most[unsure].tolist(), edges[unsure], strict=True)
        self._ask(size, [edges for _, edges in sorted(close, key=lambda each: each[0])])
        if size == 1:
            order = np.argsort(singles[self._deletions.edges], kind="stable")
            self._branching.put_in_order(self._deletions.edges[order])

    def _spend(self, tries: int) -> None:
        if self._stop.is_set():
            raise _Stopped("seconds")
        if self._found.tried + tries > self._limit:
            self._found.tried = self._limit
            raise _Stopped("limit")
        self._found.tried += tries

    def _compute(self) -> None:
        """The rows of the trees that are new."""
        trees, depth = self._trees, self._trees.circuit.depth
        if trees.cells() + self._head.cells * int(trees.tables[depth].size[0]) > _MOST_CELLS:
            raise _Stopped("limit")
        for first, rows in trees.passes():
            if rows.hops == depth:
                self._head.take(first, rows)
            self._spend(0)

    def _ask(self, size: int, close: list[Array]) -> None:
        """The model itself decides the variants within rounding of a tie."""
        most = _MOST_CALLS
        if len(close) > _FEW_CALLS and self._evaluator.takes_batches and size <= self._reach():
            variants = math.comb(len(self._deletions.edges), size)
            most = min(most, _FEW_CALLS + variants // _CALL_COST)
        for edges in close if len(close) <= most else close[:1]:
            self._spend(0)
            if self._breaks(edges, surely=False):
                return
        if len(close) > most:
            raise _Stopped("rounding")

    def _breaks(self, edges: Array, *, surely: bool) -> bool:
        places, evaluator = self._places, self._evaluator
        pairs = self._deletions.ends[np.sort(edges)]
        spent = places.spent(pairs[:, 0] << places.shift | pairs[:, 1], np.ones(len(pairs), bool))
        variant = Counterexample(tuple(map(tuple, pairs.tolist())), spent, None)
        answer = evaluator.answer(variant.applied_to(places.graph))
        if breaks := evaluator.differs(answer):
            self._found.breaks = [variant._replace(answer=answer.label)]
        elif surely:
            raise GraphCertError(OTHER_ANSWER)
        elif answer.label is None:
            self._found.obstacle = "nan"
        return breaks

    def _attack_greedily(self) -> None:
        """Once, and with half of what the limit leaves."""
        found, deletions, chosen = self._found, self._deletions, np.empty(0, np.int64)
        until = found.tried + (self._limit - found.tried) // 2
        steps, self._attacked = 0 if self._attacked else deletions.total, True
        with suppress(_Stopped):
            for _ in range(steps):
                if not 0 < len(edges := deletions.after(chosen)) <= until - found.tried:
                    return
                self._spend(len(edges))
                deleted = np.zeros((len(edges), len(deletions.ends)), bool)
                deleted[:, chosen] = deleted[np.arange(len(edges)), edges] = True
                trees = self._trees.unfolded(deleted)[-1]
                self._compute()
                most = self._head.leads(trees)[1]
                chosen = np.append(chosen, edges[most.argmin()])
                if most.min() < 0:
                    self._breaks(chosen, surely=True)
                    return
