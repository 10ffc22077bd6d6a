"""A circuit's rows by unfolding tree. Nodes that see the same share a row, in whatever variant.

A tree of no hops is a node's data. The key of a deeper one has the node's own tree of one hop less,
the kind of its self loop, and its arcs on each side that it feels. An arc is its other end's tree
of one hop less, times 2^32, plus its edge's kind. Arcs are sorted, and end in `NO_ARC`s.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphcert._compiled import kernel, uncounted
from graphcert._graphs.graph import Graph
from graphcert._types import Array
from graphcert.models._circuits.adjacency import ADDED_LOOP, IN, OUT, Adjacency, ends_of
from graphcert.models._circuits.balls import Ball
from graphcert.models._circuits.circuit import Circuit
from graphcert.models._circuits.gates import Arcs
from graphcert.models._circuits.key_table import KeyTable, distinct, number_of
from graphcert.models._circuits.passes import ArcPass, KeptRows, Pass

NO_ARC = -1
# The columns of a key before its arcs.
OWN, LOOP, ARCS = range(3)
# Of the widest value in one pass, so that it stays in the cache; and the fewest rows of one.
_PASS_CELLS, _PASS_ROWS = 1 << 15, 1 << 8


class Ports(NamedTuple):
    """Each node's arcs in a row of one length: those that come in, and from `out` on those that
    leave it, if it feels them apart."""

    others: Array
    # Rows of the graph's `edges`.
    edges: Array
    out: int
    # Edges with the same features are of one kind. Without a self loop, a node's is `NO_ARC`.
    kinds: Array
    loops: Array

    @classmethod
    def of(cls, graph: Adjacency, kinds: Array) -> "Ports":
        starts = graph.starts[: 1 + graph.both_ways]
        widths = np.diff(starts).max(axis=1).tolist()
        arcs = []
        for own, width in zip(starts, widths, strict=True):
            places = own[:-1, None] + np.arange(width)
            arcs.append(np.where(places < own[1:, None], places, NO_ARC))
        at, given = np.hstack(arcs), (graph.others, graph.edges, kinds)
        others, edges, kinds = (np.append(each, NO_ARC) for each in given)
        return cls(others[at], edges[at], widths[IN], kinds, kinds[graph.loops])


@uncounted
def tree_of(
    table: KeyTable, ports: Ports, node: int, own: int, ends: Array, trees: Array, key: Array
) -> int:
    """`trees[own]` is the node's of one hop less, and `trees[ends[port]]` that of each other end,
    unless it is `NO_ARC`."""
    key[OWN], key[LOOP] = trees[own], ports.loops[node]
    for port in range(len(ends)):
        arc, first, at = NO_ARC, ARCS + (port >= ports.out) * ports.out, ARCS + port
        if ends[port] != NO_ARC:
            arc = trees[ends[port]] << 32 | ports.kinds[ports.edges[node, port]]
        while at > first and key[at - 1] < arc:
            key[at], at = key[at - 1], at - 1
        key[at] = arc
    return number_of(table, key)


class TreeRows:
    """For one graph and one thread. Trees are added to `tables`, by their hops from 1 on."""

    def __init__(self, circuit: Circuit, graph: Graph, adjacency: Adjacency) -> None:
        self.circuit, self.edge_features = circuit, None
        kinds = np.zeros(len(graph.edges), np.int64)
        if circuit.reads_edge_features and circuit.edge_data:
            self.edge_features, kinds = distinct(circuit.edge_data(graph))
        self.ports, self._both_ways = Ports.of(adjacency, kinds), adjacency.both_ways
        self._fixed = {at: ball.dense() for at, ball in circuit.fixed_rows(graph.nodes).items()}
        data = [part for ball in self._fixed.values() for part in ball if part is not None]
        numbers = distinct(np.hstack([np.zeros((graph.num_nodes, 1)), *data]))[1]
        # Each node's tree of no hops: the first node with its data.
        self.leaves = np.unique(numbers, return_index=True)[1][numbers]
        hops = range(1, circuit.depth + 1)
        self.tables = {each: KeyTable.empty(ARCS + self.ports.others.shape[1]) for each in hops}
        self._done = dict.fromkeys(hops, 0)
        self._kept = {
            gate: KeptRows(circuit.gates[gate].width)
            for gate in circuit.read_later
            if circuit.hops(gate)
        }
        gates, degree = zip(circuit.gates, circuit.on_arcs, strict=True), self.ports.out + 1
        widest = max(gate.width * (degree if on_arcs else 1) for gate, on_arcs in gates)
        self._pass_rows = max(_PASS_ROWS, _PASS_CELLS // widest)

    def with_room(self, hops: int, more: int) -> KeyTable:
        self.tables[hops] = self.tables[hops].with_room(more)
        return self.tables[hops]

    def unfolded(self, deleted: Array) -> list[Array]:
        """By hops, variant and node, the trees. A variant is a row of flags for the edges."""
        found = [np.tile(self.leaves, (len(deleted), 1))]
        for hops in self.tables:
            table = self.with_room(hops, found[0].size)
            found.append(_unfolded(table, self.ports, deleted, found[-1]))
        return found

    def passes(self) -> Iterator[tuple[int, Pass]]:
        """Over the trees that are new, each with its first. The deepest come last."""
        for hops, table in self.tables.items():
            gates = [gate for gate in self._kept if self.circuit.hops(gate) == hops]
            while (first := self._done[hops]) < table.size[0]:
                each = _Pass(self, hops, keys := table.listed()[first : first + self._pass_rows])
                for gate in gates:
                    self._kept[gate].put(first, each.value(gate))
                self._done[hops] += len(keys)
                yield first, each

    def cells(self) -> int:
        """Those that the trees so far take, once their rows are kept."""
        kept = ((self.circuit.hops(at), self.circuit.gates[at].width) for at in self._kept)
        return sum(2 * width * int(self.tables[hops].size[0]) for hops, width in kept)

    def kept_rows(self, gate: int, hops: int, trees: Array) -> tuple[Ball, Array]:
        """A gate's rows, and the place among them of each of these trees of so many hops."""
        own = self.circuit.hops(gate)
        return self._kept[gate].ball if own else self._fixed[gate], self.cut(trees, hops, own)

    def cut(self, trees: Array, hops: int, fewer: int) -> Array:
        for each in range(hops, fewer, -1):
            trees = self.tables[each].keys[trees, OWN]
        return trees

    def columns(self, side: int) -> slice:
        """Those of a key's arcs."""
        out = ARCS + self.ports.out
        return slice(out, None) if side == OUT and self._both_ways else slice(ARCS, out)


class _Pass(Pass):
    def __init__(self, rows: TreeRows, hops: int, keys: Array) -> None:
        super().__init__(rows.circuit, hops, rows.edge_features)
        self._rows, self._keys = rows, keys

    def earlier(self, place: int) -> Ball:
        rows, places = self._rows.kept_rows(place, self.hops - 1, self._keys[:, OWN])
        return rows.at(places)

    def arcs(self, side: int, kinds: Arcs) -> ArcPass:
        first, end, _ = self._rows.columns(side).indices(self._keys.shape[1])
        return _ArcPass(self._rows, self, side, _arcs_of(self._keys, first, end, *kinds))


class _ArcPass(ArcPass):
    def __init__(
        self, rows: TreeRows, on_nodes: Pass, side: int, listed: tuple[Array, Array, Array]
    ) -> None:
        super().__init__(on_nodes, side, listed)
        self._rows, self._hops = rows, on_nodes.hops - 1

    def at_other_ends(self, place: int) -> tuple[Ball, Array]:
        return self._rows.kept_rows(place, self._hops, self.others)

    def in_degrees(self) -> Array:
        arcs = self._rows.tables[self._hops].keys[self.others, self._rows.columns(IN)]
        return np.asarray((arcs != NO_ARC).sum(axis=1))


@kernel
def _unfolded(table: KeyTable, ports: Ports, deleted: Array, below: Array) -> Array:
    found, key = np.empty(below.shape, np.int64), np.empty(table.keys.shape[1], np.int64)
    ends = np.empty(ports.others.shape[1], np.int64)
    for row in range(len(below)):
        for node in range(below.shape[1]):
            for port in range(len(ends)):
                gone = deleted[row, ports.edges[node, port]]
                ends[port] = NO_ARC if gone else ports.others[node, port]
            found[row, node] = tree_of(table, ports, node, node, ends, below[row], key)
    return found


@kernel
def _arcs_of(
    keys: Array, first: int, end: int, with_edges: bool, stored_loops: bool, added_loops: bool
) -> tuple[Array, Array, Array]:
    starts, size = np.zeros(len(keys) + 1, np.int64), 0
    others = np.empty(len(keys) * (end - first + 2), np.int64)
    edges = np.empty(len(others), np.int64)
    for row in range(len(keys)):
        for column in range(first, end if with_edges else first):
            if keys[row, column] != NO_ARC:
                others[size], edges[size] = ends_of(keys[row, column])
                size += 1
        if stored_loops and keys[row, LOOP] != NO_ARC:
            others[size], edges[size], size = keys[row, OWN], keys[row, LOOP], size + 1
        if added_loops:
            others[size], edges[size], size = keys[row, OWN], ADDED_LOOP, size + 1
        starts[row + 1] = size
    return starts, others[:size], edges[:size]
