"""The gates of one number of hops, evaluated on many rows at once. A subclass says whose rows."""

import weakref
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from graphcert._types import Array
from graphcert.models._circuits.adjacency import ADDED_LOOP, IN, OUT
from graphcert.models._circuits.balls import MOST_WHOLE, UNIT, Ball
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
from graphcert.models._circuits.reductions import reduced


class KeptRows:
    """A ball that grows by rows. It may have spare ones at its end."""

    def __init__(self, width: int) -> None:
        self.ball = Ball(np.empty((0, width)), np.empty((0, width)))

    def put(self, first: int, rows: Ball) -> None:
        old, rows, end = self.ball, rows.dense(), first + rows.mid.shape[0]
        if end > len(old.mid):
            new = Ball(*(np.empty((2 * end, old.mid.shape[1])) for _ in old))
            new.mid[:first], new.radius()[:first] = old.mid[:first], old.radius()[:first]
            old = self.ball = new
        old.mid[first:end], old.radius()[first:end] = rows.mid, rows.radius()


class Pass(ABC):
    def __init__(self, circuit: Circuit, hops: int, edge_features: Array | None) -> None:
        self.circuit, self.hops, self.edge_features = circuit, hops, edge_features
        self._values: dict[int, Ball] = {}
        self._arcs: dict[tuple[End, Arcs], ArcPass] = {}

    @abstractmethod
    def earlier(self, place: int) -> Ball:
        """Its rows of a gate of fewer hops."""

    @abstractmethod
    def arcs(self, side: int, kinds: Arcs) -> "ArcPass": ...

    def value(self, place: int) -> Ball:
        if place not in self._values:
            self._values[place] = self._computed(place)
        return self._values[place]

    def _computed(self, place: int) -> Ball:
        if self.circuit.hops(place) < self.hops:
            return self.earlier(place)
        if isinstance(gate := self.circuit.gates[place], RowGate):
            return gate.bound(*map(self.value, gate.inputs))
        assert isinstance(gate, Scatter | Aggregate)
        end: End = gate.end if isinstance(gate, Scatter) else "target"
        if (key := (end, gate.arcs)) not in self._arcs:
            self._arcs[key] = self.arcs(IN if end == "target" else OUT, gate.arcs)
        arcs = self._arcs[key]
        if isinstance(gate, Aggregate):
            weights = arcs.gcn_weights() if gate.how == "gcn" else None
            return reduced(*arcs.at_other_ends(gate.inputs[0]), arcs.starts, gate.how, weights)
        given = arcs.value(gate.inputs[0])
        found = reduced(given, np.arange(len(arcs.others)), arcs.starts, gate.how)
        is_exact = gate.whole and given.rad is None and (found.radius() < UNIT * MOST_WHOLE).all()
        return Ball(found.mid) if is_exact else found


class ArcPass(ABC):
    """The arcs on one side of a pass's rows: where each row's start, their other ends, and their
    rows of edge features."""

    def __init__(self, on_nodes: Pass, side: int, listed: tuple[Array, Array, Array]) -> None:
        # A cycle would keep every pass's rows until the next collection.
        self._on_nodes: Pass = weakref.proxy(on_nodes)
        self._end = "target" if side == IN else "source"
        self.starts, self.others, self._edges = listed
        self._values: dict[int, Ball] = {}

    @abstractmethod
    def at_other_ends(self, place: int) -> tuple[Ball, Array]:
        """A gate's rows, and the place among them of each other end."""

    @abstractmethod
    def in_degrees(self) -> Array:
        """Of the other ends, without self loops."""

    @cached_property
    def owners(self) -> Array:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def gcn_weights(self) -> Array:
        return np.asarray(1 / np.sqrt((self.in_degrees() + 1) * np.diff(self.starts)[self.owners]))

    def value(self, place: int) -> Ball:
        if place not in self._values:
            self._values[place] = self._computed(place)
        return self._values[place]

    def _computed(self, place: int) -> Ball:
        match gate := self._on_nodes.circuit.gates[place]:
            case Gather() if gate.end == self._end:
                return self._on_nodes.value(gate.inputs[0]).at(self.owners)
            case Gather():
                rows, places = self.at_other_ends(gate.inputs[0])
                return rows.at(places)
            case Constant():
                return Ball(np.tile(gate.row, (len(self.others), 1)))
            case EdgeData():  # An added loop gets zeros, which no result reads.
                features = self._on_nodes.edge_features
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
