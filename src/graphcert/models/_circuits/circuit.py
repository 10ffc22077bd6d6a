"""A model as a list of gates, and how far along the edges each of them reads."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
from scipy import sparse

from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import Features, Nodes
from graphcert._types import Array
from graphcert.models._circuits.balls import Ball
from graphcert.models._circuits.gates import (
    Affine,
    Aggregate,
    Constant,
    EdgeData,
    Gate,
    Gather,
    NodeData,
    Pool,
    RowGate,
    Scatter,
    Unbounded,
)

# The cells of node data that are read at once.
_MOST_CELLS = 1 << 22


class Circuit:
    """The last gate gives a node's or a graph's scores, of which the first that is greatest wins.

    `node_data` gives the rows of each `NodeData`, by its name. A row depends on its node alone.
    """

    def __init__(
        self,
        node_data: Callable[[Nodes], Mapping[str, Features]],
        edge_data: Callable[[Graph], Array] | None = None,
    ) -> None:
        self.node_data, self.edge_data = node_data, edge_data
        self.gates: list[Gate] = []
        self.on_arcs: list[bool] = []
        self.on_graph: list[bool] = []
        # Whether the model does all its arithmetic on rows of nodes. Where a row stands in its
        # matrix is then the same in every variant, and so is how it rounds.
        self.computes_on_nodes = True
        # Whether it reads a directed graph as an undirected one, in which no edge repeats.
        self.merges_arcs = False
        # For each gate, the hops that it reads from an arc's target and from its source, or twice
        # from its node: of the edges, and of the nodes' data.
        self._hops: list[tuple[float, float]] = []
        self._data_hops: list[tuple[float, float]] = []

    def add(self, gate: Gate) -> int:
        if isinstance(gate, Scatter | Aggregate):
            on_arcs = False
        elif isinstance(gate, Constant):
            on_arcs = gate.on_arcs
        else:
            on_arcs = isinstance(gate, Gather | EdgeData) or any(
                self.on_arcs[i] for i in gate.inputs
            )
        hops = _hops_of(gate, self._hops, 0)
        if isinstance(gate, Aggregate) and gate.how == "gcn":  # It reads its neighbours' degrees.
            hops = (max(2, hops[0]),) * 2
        self._hops.append(hops)
        self._data_hops.append(_hops_of(gate, self._data_hops, -math.inf))
        self.gates.append(gate)
        self.on_arcs.append(on_arcs)
        self.on_graph.append(isinstance(gate, Pool) or any(self.on_graph[x] for x in gate.inputs))
        return len(self.gates) - 1

    def linear(self, x: int, weight: Array, bias: Array | None = None) -> int:
        """`weight` has a row for each input."""
        bias = np.zeros(weight.shape[1]) if bias is None else bias.astype(float)
        matrix = np.ascontiguousarray(weight, float)
        return self.add(Affine((x,), len(bias), (matrix,), bias, abs(bias), 2))

    def sum(self, terms: list[tuple[float, int]], bias: Array | None = None) -> int:
        """Of gates of one width, each with a factor."""
        width = self.gates[terms[0][1]].width
        bias = np.zeros(width) if bias is None else bias.astype(float)
        matrices = tuple(sparse.eye_array(width, format="csr") * factor for factor, _ in terms)
        return self.add(Affine(tuple(x for _, x in terms), width, matrices, bias, abs(bias), 3))

    def hops(self, gate: int) -> int:
        """A node's row reads the arcs of the nodes that are fewer hops away than this."""
        return int(self._hops[gate][0])

    @property
    def depth(self) -> int:
        return self.hops(len(self.gates) - 1)

    @property
    def reads_outermost_data(self) -> bool:
        """If not, the farthest arcs only count towards degrees."""
        return self._data_hops[-1][0] >= self.depth or self.reads_edge_features

    @property
    def reads_edge_features(self) -> bool:
        return any(isinstance(gate, EdgeData) for gate in self.gates)

    @cached_property
    def both_ways(self) -> bool:
        """Whether a node of a directed graph also feels the arcs that leave it."""
        ends = (gate.end for gate in self.gates if isinstance(gate, Scatter))
        return self.merges_arcs or "source" in ends

    @cached_property
    def is_rigorous(self) -> bool:
        return not any(isinstance(gate, Unbounded) for gate in self.gates)

    @cached_property
    def head(self) -> list[int]:
        """The gates on the graph that its scores read, the pools included."""
        found = {len(self.gates) - 1}
        for place in reversed(range(len(self.gates))):
            found |= {*self.gates[place].inputs} if place in found else set()
        return [place for place in sorted(found) if self.on_graph[place]]

    @cached_property
    def read_later(self) -> list[int]:
        """The gates on nodes that one of more hops reads. Pools count as the deepest."""
        found, reads = set(), list[set[int]]()
        for place, gate in enumerate(self.gates):
            reads.append({y for x in gate.inputs for y in (reads[x] if self.on_arcs[x] else [x])})
            hops = self.depth if self.on_graph[place] else min(self.hops(place), self.depth)
            if not self.on_arcs[place]:
                found |= {x for x in reads[place] if self.hops(x) < hops and not self.on_graph[x]}
        return sorted(found)

    def is_fixed(self, gate: int) -> bool:
        """Whether it has rows for nodes, which no edge affects."""
        return not (self.on_arcs[gate] or self.on_graph[gate] or self.hops(gate))

    def fixed_rows(self, nodes: Nodes) -> dict[int, Ball]:
        """Those of the fixed gates that the others read, and of the last."""
        fixed = [place for place in range(len(self.gates)) if self.is_fixed(place)]
        others = (gate for place, gate in enumerate(self.gates) if not self.is_fixed(place))
        wanted = {len(self.gates) - 1, *(x for gate in others for x in gate.inputs)} & set(fixed)
        size = max(1, _MOST_CELLS // max([1, *(self.gates[place].width for place in fixed)]))
        parts: dict[int, list[Ball]] = {place: [] for place in wanted}
        for first in range(0, len(nodes), size):
            part = np.arange(first, min(len(nodes), first + size))
            some = nodes if len(part) == len(nodes) else nodes._taken(part)
            data, values = self.node_data(some), dict[int, Ball]()
            for place in fixed:
                match gate := self.gates[place]:
                    case NodeData():
                        values[place] = Ball.exactly(data[gate.name])
                    case Constant():
                        values[place] = Ball(np.tile(gate.row, (len(some), 1)))
                    case RowGate():
                        values[place] = gate.bound(*(values[x] for x in gate.inputs))
            for place in wanted:
                parts[place].append(values[place])
        return {place: Ball.joined(own) for place, own in parts.items()}


def _hops_of(gate: Gate, known: list[tuple[float, float]], none: float) -> tuple[float, float]:
    given = [known[x] for x in gate.inputs]
    match gate:
        case NodeData():
            return 0, 0
        case Gather():
            return (given[0][0], none) if gate.end == "target" else (none, given[0][0])
        case Aggregate():
            return (given[0][0] + 1,) * 2
        case Scatter():
            own, other = given[0] if gate.end == "target" else given[0][::-1]
            return (max(own, other + 1),) * 2
    return max((each[0] for each in given), default=none), max(
        (each[1] for each in given), default=none
    )
