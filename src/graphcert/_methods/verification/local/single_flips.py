"""One flipped feature anywhere in a target's field.

A node's flips give it many rows of data. One ball holds them all, and if the target keeps its
answer for that ball, none of them needs to be tried.
"""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from threading import Event
from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphcert._graphs.edges import Neighbours
from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import Nodes, is_sparse
from graphcert._methods.verification.evaluator import slack_of
from graphcert._results.proofs.verification.proof import Obstacle
from graphcert._threats.features import Cells, are_ones
from graphcert._types import Array
from graphcert.models._circuits.balls import Ball, leads
from graphcert.models._circuits.circuit import Circuit
from graphcert.models._circuits.variant_rows import GraphRows, VariantRows

# At once: variants, and cells of their rows. In all: cells of the nodes' rows.
_BLOCK, _BLOCK_CELLS, _MOST_CELLS = 1 << 12, 1 << 22, 1 << 25
# A variant counts once for so many columns of a row. Wider rows are the features themselves, of
# which a ball says nothing.
_NARROW, _WIDE = 64, 512
# For the rounding of a ball's own centre and radius.
_MARGIN = 1e-12

Rows = Mapping[int, Ball]


class Question(NamedTuple):
    node: int
    # The column of its answer.
    own: int
    # Those of the features' axes on which to flip, counted from their first.
    axes: tuple[int, ...]
    limit: int
    stop: Event
    # For a cell whose flip comes within rounding of a tie: whether it changes the answer, or why
    # that is unknown.
    breaks: Callable[[Array], bool | Obstacle]


class Verdict(NamedTuple):
    """Proven, unless it has a cell whose flip changes the answer, or an obstacle."""

    tried: int
    cell: Array | None = None
    obstacle: Obstacle | None = None


class SingleFlips:
    """For one graph. Threads share it."""

    def __init__(self, rows: GraphRows, graph: Graph, cells: Cells) -> None:
        self._rows, self._circuit, self._graph, self._cells = rows, rows.circuit, graph, cells
        self._near = Neighbours(graph.num_nodes, graph.edges)
        self._bare = graph.nodes._with_features(None)
        self._width = sum(ball.mid.shape[1] for ball in rows.fixed.values())
        self._block = max(1, min(_BLOCK, _BLOCK_CELLS // max(self._width, cells.width)))
        self._hulls: dict[tuple[int, tuple[int, ...]], Rows | None] = {}
        self._of_thread = threading.local()

    @staticmethod
    def suits(circuit: Circuit, graph: Graph) -> bool:
        """Whether the rows that no edge affects can be held as dense ones."""
        gates = list(enumerate(circuit.gates))
        read = {x for place, gate in gates if not circuit.is_fixed(place) for x in gate.inputs}
        width = sum(circuit.gates[place].width for place in read if circuit.is_fixed(place))
        return graph.num_nodes * width <= _MOST_CELLS

    def search(self, asked: Question) -> Verdict:
        tried, cost, obstacle = 0, 1 + self._width // _NARROW, None
        for node in self._suspects(asked):
            tried += 1
            cells = np.empty((0, 2), np.int64) if node is None else self._of(node, asked.axes)
            if tried + cost * len(cells) > asked.limit:
                return Verdict(min(tried, asked.limit), obstacle="limit")
            for block in self._blocks(cells):
                if asked.stop.is_set():
                    break
                tried += cost * len(block)
                least, most = self._leads(asked, block[:, 0], self._rows_after(block))
                unsure = np.flatnonzero(~(least > 0))
                for row in unsure[np.argsort(most[unsure], kind="stable")].tolist():
                    if (breaks := bool(most[row] < 0) or asked.breaks(block[row])) is True:
                        return Verdict(tried, block[row])
                    obstacle = breaks or obstacle
            if asked.stop.is_set():
                break
        return Verdict(tried, obstacle="seconds" if asked.stop.is_set() else obstacle)

    def _suspects(self, asked: Question) -> Iterator[int | None]:
        """Each node of the field, or None in its place if its ball is safe. The near ones come
        first, since a counterexample among them spares the balls of the others."""
        circuit, found = self._circuit, np.array([asked.node])
        # An operation without a bound takes no notice of a ball's radius.
        has_balls = circuit.is_rigorous and self._width <= _WIDE
        ring, hops = found, circuit.depth - (not circuit.reads_outermost_data)
        for _ in range(max(0, hops) + 1):
            for nodes in self._blocks(ring):
                yield from self._by_harm(asked, nodes) if has_balls else nodes.tolist()
            ring = np.setdiff1d(self._near.of(ring), found)
            found = np.append(found, ring)

    def _by_harm(self, asked: Question, nodes: Array) -> list[int | None]:
        hulls = {}
        for node in nodes.tolist():
            if asked.stop.is_set():
                return []
            if (hull := self._hull(node, asked.axes)) is not None:
                hulls[node] = hull
        if not hulls:
            return []
        rows = {
            gate: Ball.joined([each[gate] for each in hulls.values()]) for gate in self._rows.fixed
        }
        least, _ = self._leads(asked, nodes := np.array(list(hulls)), rows)
        return [None if least[at] > 0 else int(nodes[at]) for at in least.argsort(kind="stable")]

    def _hull(self, node: int, axes: tuple[int, ...]) -> Rows | None:
        """None if it has nothing to flip."""
        if (node, axes) not in self._hulls:
            blocks = [self._rows_after(block) for block in self._blocks(self._of(node, axes))]
            self._hulls[node, axes] = (
                {gate: _around([rows[gate] for rows in blocks]) for gate in self._rows.fixed}
                if blocks
                else None
            )
        return self._hulls[node, axes]

    def _of(self, node: int, axes: tuple[int, ...]) -> Array:
        columns = np.flatnonzero(np.isin(self._cells.axes_at(node), axes))
        return np.column_stack([np.full(len(columns), node), columns])

    def _blocks(self, items: Array) -> Iterator[Array]:
        return (items[first : first + self._block] for first in range(0, len(items), self._block))

    def _rows_after(self, cells: Array) -> Rows:
        """The fixed gates' rows of one node, after each of these flips by itself."""
        rows = self._circuit.fixed_rows(_after_each(self._bare, self._graph, cells))
        return {gate: ball.dense() for gate, ball in rows.items()}

    def _leads(self, asked: Question, nodes: Array, rows: Rows) -> tuple[Array, Array]:
        """The ends of the answer's lead, in each variant that gives one of the nodes its row."""
        fixed, count = self._room(), len(nodes)
        first = len(next(iter(fixed.values())).mid) - self._block
        for gate, ball in fixed.items():
            ball.mid[first : first + count] = rows[gate].mid
            ball.radius()[first : first + count] = rows[gate].radius()
        moves = (nodes << 32 | first + 1 + np.arange(count))[:, None]
        # It remembers rows by their moves, which now mean others.
        variants = VariantRows(self._rows._replace(fixed=fixed), 1)
        scores = variants.of(len(self._circuit.gates) - 1, np.full(count, asked.node), moves)
        slack = 0 if self._circuit.is_rigorous else slack_of(scores.mid)[:, None]
        return leads(scores.mid, scores.radius() + slack, np.full(count, asked.own))

    def _room(self) -> Rows:
        """The nodes' rows, and after them a block for this thread to overwrite."""
        if not hasattr(self._of_thread, "rows"):
            self._of_thread.rows = {
                gate: Ball(*(np.pad(part, ((0, self._block), (0, 0))) for part in parts))
                for gate, ball in self._rows.fixed.items()
                for parts in [(ball.dense().mid, ball.dense().radius())]
            }
        return self._of_thread.rows  # type: ignore[no-any-return]


def _after_each(bare: Nodes, graph: Graph, cells: Array) -> Nodes:
    """For each cell a copy of its node, with that feature flipped."""
    features, count = graph.node_features, len(cells)
    assert features is not None
    rows, ones = features[cells[:, 0]], are_ones(features, cells)
    if is_sparse(features):
        signs = np.where(ones, -1, 1).astype(np.int8)
        flips = sparse.csr_array((signs, cells[:, 1], np.arange(count + 1)), rows.shape)
        rows = (rows + flips).astype(features.dtype, copy=False)
    else:
        rows[np.arange(count), cells[:, 1]] = ~ones
    return bare._taken(cells[:, 0])._with_features(rows)


def _around(balls: Sequence[Ball]) -> Ball:
    """One row that holds all theirs. NaN spreads."""
    low = np.min([(ball.mid - ball.radius()).min(axis=0) for ball in balls], axis=0)
    high = np.max([(ball.mid + ball.radius()).max(axis=0) for ball in balls], axis=0)
    radius = (high - low) / 2 + _MARGIN * (abs(low) + abs(high))
    return Ball(((low + high) / 2)[None], radius[None])
