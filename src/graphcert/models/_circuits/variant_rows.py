"""A circuit's rows in many variants of one graph. Only those that a move reaches are computed
again, and each of them once."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from graphcert._compiled import kernel
from graphcert._types import Array
from graphcert.models._circuits.adjacency import (
    ADDED_LOOP,
    IN,
    NO_MOVE,
    OUT,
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
from graphcert.models._circuits.gates import (
    Aggregate,
    Arcs,
    Constant,
    EdgeData,
    End,
    Gather,
    RowGate,
    Scatter,
    WithLoops,
)
from graphcert.models._circuits.key_table import KeyTable, number_of
from graphcert.models._circuits.reductions import reduced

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
        self.balls = {
            gate: Ball(np.empty((0, width)), np.empty((0, width)))
            for gate, width in zip(gates, widths, strict=True)
        }
        self.row_cells = 2 * sum(widths) + moves + 3

    def put(self, first: int, gate: int, rows: Ball) -> None:
        old, rows, end = self.balls[gate], rows.dense(), first + rows.mid.shape[0]
        if end > len(old.mid):
            new = Ball(*(np.empty((2 * end, old.mid.shape[1])) for _ in old))
            new.mid[:first], new.radius()[:first] = old.mid[:first], old.radius()[:first]
            old = self.balls[gate] = new
        old.mid[first:end], old.radius()[first:end] = rows.mid, rows.radius()


class VariantRows:
    """For one thread. No variant has more than `most_moves`."""

    def __init__(self, shared: GraphRows, most_moves: int) -> None:
        self.shared, self.circuit, self._most_moves = shared, shared.circuit, most_moves
        self.room, self._kept = Walk.on(shared.graph), dict[int, _Kept]()
        self._read_later = _read_later(self.circuit)
        self._degrees = np.diff(shared.graph.starts).max(axis=0) + most_moves + 2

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
        return self._kept[hops].balls[gate] if hops else self.shared.fixed[gate]

    def places(self, hops: int, nodes: Array, owners: Array, variants: Array) -> Array:
        graph = self.shared.graph
        if not hops:
            return _data_rows(len(graph.loops), nodes, owners, variants)
        if hops not in self._kept:
            gates = [gate for gate in self._read_later if self.circuit.hops(gate) == hops]
            widths = [self.circuit.gates[gate].width for gate in gates]
            self._kept[hops] = _Kept(gates, widths, len(graph.loops), self._most_moves)
        kept = self._kept[hops]
        kept.table, first = kept.table.with_room(len(nodes)), int(kept.table.size[0])
        places = _numbers(graph, self.room, kept.table, kept.unmoved, hops, nodes, owners, variants)
        new = kept.table.listed()[first:]
        for part in self._passes(new[:, 0], hops):
            each = _Pass(self, hops, *map(np.ascontiguousarray, (new[part, 0], new[part, 1:])))
            for gate in kept.balls:
                kept.put(first + part.start, gate, each.value(gate))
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


def _read_later(circuit: Circuit) -> list[int]:
    """The gates on nodes that one of more hops reads."""
    found, reads = set(), list[set[int]]()
    for place, gate in enumerate(circuit.gates):
        reads.append({y for x in gate.inputs for y in (reads[x] if circuit.on_arcs[x] else [x])})
        if not circuit.on_arcs[place]:
            found |= {x for x in reads[place] if circuit.hops(x) < circuit.hops(place)}
    return sorted(found)


class _Pass:
    """The rows of one number of hops, at some nodes that each have their variant."""

    def __init__(self, rows: VariantRows, hops: int, nodes: Array, variants: Array) -> None:
        self.rows, self.hops, self.nodes, self.variants = rows, hops, nodes, variants
        self._values: dict[int, Ball] = {}
        self._places: dict[int, Array] = {}
        self._arcs: dict[tuple[End, Arcs], _ArcPass] = {}

    def value(self, place: int) -> Ball:
        if place not in self._values:
            self._values[place] = self._computed(place)
        return self._values[place]

    def _computed(self, place: int) -> Ball:
        rows, gate = self.rows, self.rows.circuit.gates[place]
        if (hops := rows.circuit.hops(place)) < self.hops:
            if hops not in self._places:
                owners = np.arange(len(self.nodes))
                self._places[hops] = rows.places(hops, self.nodes, owners, self.variants)
            return rows.rows_so_far(place).at(self._places[hops])
        if isinstance(gate, RowGate):
            return gate.bound(*map(self.value, gate.inputs))
        assert isinstance(gate, Scatter | Aggregate)
        key = gate.end if isinstance(gate, Scatter) else "target", gate.arcs
        arcs = self._arcs[key] = self._arcs.get(key) or _ArcPass(self, *key)
        if isinstance(gate, Aggregate):
            weights = arcs.gcn_weights() if gate.how == "gcn" else None
            return reduced(*arcs.at_other_ends(gate.inputs[0]), arcs.starts, gate.how, weights)
        given = arcs.value(gate.inputs[0])
        found = reduced(given, np.arange(len(arcs.others)), arcs.starts, gate.how)
        return Ball(found.mid) if gate.whole and given.rad is None else found


class _ArcPass:
    """The arcs that have a pass's nodes at that `end`."""

    def __init__(self, on_nodes: _Pass, end: End, arcs: Arcs) -> None:
        self._on_nodes, self._rows, self._end = on_nodes, on_nodes.rows, end
        side, graph = IN if end == "target" else OUT, self._rows.shared.graph
        listed = arcs_of(graph, side, tuple(arcs), on_nodes.nodes, on_nodes.variants)  # type: ignore[arg-type]
        self.starts, self.others, self._edges = listed
        self._owners = np.repeat(np.arange(len(on_nodes.nodes)), np.diff(self.starts))
        self._values: dict[int, Ball] = {}
        self._places: dict[int, Array] = {}

    def at_other_ends(self, place: int) -> tuple[Ball, Array]:
        if (hops := self._rows.circuit.hops(place)) not in self._places:
            variants = self._on_nodes.variants
            self._places[hops] = self._rows.places(hops, self.others, self._owners, variants)
        return self._rows.rows_so_far(place), self._places[hops]

    def gcn_weights(self) -> Array:
        given = self.others, self._owners, self._on_nodes.variants
        degrees = in_degrees(self._rows.shared.graph, self._rows.room, *given) + 1
        return np.asarray(1 / np.sqrt(degrees * np.diff(self.starts)[self._owners]))

    def value(self, place: int) -> Ball:
        if place not in self._values:
            self._values[place] = self._computed(place)
        return self._values[place]

    def _computed(self, place: int) -> Ball:
        match gate := self._rows.circuit.gates[place]:
            case Gather() if gate.end == self._end:
                return self._on_nodes.value(gate.inputs[0]).at(self._owners)
            case Gather():
                rows, places = self.at_other_ends(gate.inputs[0])
                return rows.at(places)
            case Constant():
                return Ball(np.tile(gate.row, (len(self.others), 1)))
            case EdgeData():  # An added loop gets zeros, which no result reads.
                features = self._rows.shared.edge_features
                assert features is not None
                found = np.zeros((len(self._edges), gate.width))
                found[self._edges >= 0] = features[self._edges[self._edges >= 0]]
                return Ball(found)
            case WithLoops():
                arcs, loops = (self.value(x).dense() for x in gate.inputs)
                added = (self._edges == ADDED_LOOP)[:, None]
                mid = np.where(added, loops.mid, arcs.mid)
                if arcs.rad is None and loops.rad is None:
                    return Ball(mid)
                return Ball(mid, np.where(added, loops.radius(), arcs.radius()))
        assert isinstance(gate, RowGate)
        return gate.bound(*map(self.value, gate.inputs))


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
