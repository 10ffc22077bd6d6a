"""A circuit's rows in many variants of one graph. Only those that a move reaches are computed
again, and each of them once."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphcert._compiled import kernel
from graphcert._types import Array
from graphcert.models._circuits.adjacency import (
    EITHER,
    IN,
    NO_MOVE,
    Adjacency,
    Walk,
    arcs_of,
    ends_of,
    forget,
    hops_to_walk,
    in_degrees,
    reaches,
    walk,
)
from graphcert.models._circuits.balls import Ball
from graphcert.models._circuits.circuit import Circuit
from graphcert.models._circuits.gates import Arcs
from graphcert.models._circuits.key_table import KeyTable, number_of
from graphcert.models._circuits.passes import ArcPass, KeptRows, Pass

# Of the widest value in one pass, and of all the rows that are kept.
_PASS_CELLS, _MOST_ARCS, _KEPT_CELLS = 1 << 19, 1 << 17, 1 << 24


class GraphRows(NamedTuple):
    """A circuit on one graph: all that no move changes. Threads share it."""

    circuit: Circuit
    graph: Adjacency
    # From `fixed_rows`. Those past the nodes' are the ones that moves may give them.
    fixed: Mapping[int, Ball]
    # With a row for each edge, if the circuit reads them.
    edge_features: Array | None = None


class _Kept:
    """The rows of one number of hops that later gates read, by node and the moves that reach it."""

    def __init__(self, gates: list[int], widths: list[int], nodes: int, moves: int) -> None:
        self.table, self.unmoved = KeyTable.empty(1 + moves), np.full(nodes, -1)
        self.rows = dict(zip(gates, map(KeptRows, widths), strict=True))
        self.row_cells = 2 * sum(widths) + moves + 3


class VariantRows:
    """For one thread. No variant has more than `most_moves`."""

    def __init__(self, shared: GraphRows, most_moves: int) -> None:
        self.shared, self.circuit, self._most_moves = shared, shared.circuit, most_moves
        self.room, self._kept = Walk.on(shared.graph), dict[int, _Kept]()
        self._degrees = np.diff(shared.graph.starts).max(axis=0) + most_moves + 2
        # The side on which a node receives.
        self.side = EITHER if self.circuit.merges_arcs and shared.graph.directed else IN

    @cached_property
    def clean_degrees(self) -> Array:
        return self.shared.graph.degrees(self.side)

    def of(self, gate: int, nodes: Array, variants: Array) -> Ball:
        """A gate's row at each of the nodes, in that node's variant."""
        parts, hops = [], self.circuit.hops(gate)
        if not hops:
            rows, places = self.kept_rows(gate, nodes, np.arange(len(nodes)), variants)
            return rows.at(places).dense()
        for part in self._passes(nodes, hops):
            if (
                sum(each.table.size[0] * each.row_cells for each in self._kept.values())
                > _KEPT_CELLS
            ):
                self._kept.clear()
            parts.append(_Pass(self, hops, nodes[part], variants[part]).value(gate).dense())
        return Ball.joined(parts)

    def kept_rows(
        self, gate: int, nodes: Array, owners: Array, variants: Array
    ) -> tuple[Ball, Array]:
        """The gate's rows, and the place among them of each node in its owner's variant."""
        places = self.places(self.circuit.hops(gate), nodes, owners, variants)
        return self.rows_so_far(gate), places

    def rows_so_far(self, gate: int) -> Ball:
        hops = self.circuit.hops(gate)
        return self._kept[hops].rows[gate].ball if hops else self.shared.fixed[gate]

    def places(self, hops: int, nodes: Array, owners: Array, variants: Array) -> Array:
        graph = self.shared.graph
        if not hops:
            return _data_rows(len(graph.loops), nodes, owners, variants)
        if hops not in self._kept:
            gates = [gate for gate in self.circuit.read_later if self.circuit.hops(gate) == hops]
            widths = [self.circuit.gates[gate].width for gate in gates]
            self._kept[hops] = _Kept(gates, widths, len(graph.loops), self._most_moves)
        kept = self._kept[hops]
        kept.table, first = kept.table.with_room(len(nodes)), int(kept.table.size[0])
        places = _numbers(graph, self.room, kept.table, kept.unmoved, hops, nodes, owners, variants)
        new = kept.table.listed()[first:]
        for part in self._passes(new[:, 0], hops):
            each = _Pass(self, hops, *map(np.ascontiguousarray, (new[part, 0], new[part, 1:])))
            for gate, rows in kept.rows.items():
                rows.put(first + part.start, each.value(gate))
        return places

    def _passes(self, nodes: Array, hops: int) -> Iterator[slice]:
        circuit, on_nodes, on_arcs = self.circuit, 1, _PASS_CELLS // _MOST_ARCS
        for place, gate in enumerate(circuit.gates):
            if circuit.on_arcs[place]:
                on_arcs = max(on_arcs, gate.width)
            elif circuit.hops(place) == hops:
                on_nodes = max(on_nodes, gate.width)
        cells = np.cumsum(np.maximum(self._degrees[nodes] * on_arcs, on_nodes)) // _PASS_CELLS
        firsts = np.flatnonzero(np.diff(cells, prepend=-1)).tolist()
        return map(slice, firsts, [*firsts[1:], len(nodes)])


class _Pass(Pass):
    """At some nodes that each have their variant."""

    def __init__(self, rows: VariantRows, hops: int, nodes: Array, variants: Array) -> None:
        super().__init__(rows.circuit, hops, rows.shared.edge_features)
        self.rows, self.nodes, self.variants = rows, nodes, variants
        self._places: dict[int, Array] = {}

    def earlier(self, place: int) -> Ball:
        if (hops := self.circuit.hops(place)) not in self._places:
            owners = np.arange(len(self.nodes))
            self._places[hops] = self.rows.places(hops, self.nodes, owners, self.variants)
        return self.rows.rows_so_far(place).at(self._places[hops])

    def arcs(self, side: int, kinds: Arcs) -> ArcPass:
        return _ArcPass(self, self.rows.side if side == IN else side, kinds)


class _ArcPass(ArcPass):
    def __init__(self, on_nodes: _Pass, side: int, kinds: Arcs) -> None:
        self._rows, self._variants = on_nodes.rows, on_nodes.variants
        given = self._rows.shared.graph, side, tuple(kinds), on_nodes.nodes, self._variants
        super().__init__(on_nodes, IN if side == EITHER else side, arcs_of(*given))  # type: ignore[arg-type]
        self._places: dict[int, Array] = {}

    def at_other_ends(self, place: int) -> tuple[Ball, Array]:
        if (hops := self._rows.circuit.hops(place)) not in self._places:
            self._places[hops] = self._rows.places(hops, self.others, self.owners, self._variants)
        return self._rows.rows_so_far(place), self._places[hops]

    def in_degrees(self) -> Array:
        given = self._rows.side, self._rows.clean_degrees, self.others, self.owners, self._variants
        return in_degrees(self._rows.shared.graph, self._rows.room, *given)


@kernel
def _data_rows(count: int, nodes: Array, owners: Array, variants: Array) -> Array:
    rows = nodes.copy()
    for at, node in enumerate(nodes):
        for column in range(variants.shape[1]):
            u, v = ends_of(variants[owners[at], column])
            if u == node and v > count:
                rows[at] = v - 1
    return rows


@kernel
def _numbers(
    graph: Adjacency,
    room: Walk,
    table: KeyTable,
    unmoved: Array,
    hops: int,
    nodes: Array,
    owners: Array,
    variants: Array,
) -> Array:
    """Of each node, with those moves of its owner's variant that reach its row."""
    numbers, key = np.empty(len(nodes), np.int64), np.empty(table.keys.shape[1], np.int64)
    moves, owner, far = variants[:0].reshape(-1), -1, 0
    for at, node in enumerate(nodes):
        if owners[at] != owner:
            owner, moves = owners[at], variants[owners[at]]
            far = hops_to_walk(graph, hops, moves)
        size = 1
        if far:
            walked = walk(graph, room, node, far, moves)
            for move in moves:
                if reaches(graph, room, hops, move):
                    key[size], size = move, size + 1
            forget(room, walked)
        else:
            for column in range(len(moves)):
                u, v = ends_of(moves[column])
                if v == node or (u == node and (graph.both_ways or not graph.directed)):
                    key[size], size = moves[column], size + 1
        if size == 1 and unmoved[node] >= 0:
            numbers[at] = unmoved[node]
            continue
        key[0], key[size:] = node, NO_MOVE
        numbers[at] = number_of(table, key)
        if size == 1:
            unmoved[node] = numbers[at]
    return numbers
