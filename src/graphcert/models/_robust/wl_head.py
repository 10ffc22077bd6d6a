"""The scores of a WL that was trained for a budget: whole numbers, so that every path agrees."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphcert._compiled import ONE, kernel
from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import Nodes
from graphcert._graphs.union import DisjointUnion
from graphcert._noise.samples import Samples
from graphcert._noise.tiles import LANES, Tiles
from graphcert._threats.nodes.edits import edited
from graphcert._threats.nodes.moves import Moves
from graphcert._types import Array
from graphcert.models._builtin import BuiltIn
from graphcert.models._floor.edge_blind import EdgeBlind
from graphcert.models._model import Shortcuts
from graphcert.models._robust.for_budget import (
    UNIT,
    Edits,
    Flips,
    Prior,
    floor_scores,
    floor_state,
    restored_floor,
)
from graphcert.models._robust.jump import Jump
from graphcert.models._robust.wl_colours import (
    Recolourings,
    add_weights,
    coloured,
    scores_after,
    scores_after_moves,
)
from graphcert.models._robust.wl_columns import trained_columns
from graphcert.models._robust.wl_training import Trainer, trained_classes
from graphcert.models._vocabulary import label_keys

# Within these limits a difference of two weights is exact as a float32, and even the scores of the
# largest `Graph` are below 2^53, and so exact as float64.
_MOST_ROUNDS, _LARGEST_WEIGHT = 63, 16 * UNIT
_MOST_SLOTS, _MOST_WEIGHTS = 1 << 20, 1 << 23


class RobustHead(NamedTuple):
    """The floor's scores, plus a bias, plus a weight for the colour of each node in each round.

    The last two make the `sums`. For values or several targets those have a first column of zeros,
    as if of one more class, and are added to the floor's scores once they are complete.
    """

    # None if it was trained against attacks on nodes, which move a floor too.
    floor: EdgeBlind | None
    rounds: int
    bias: Array
    weights: Array  # whole numbers as float32, as the kernels of training take them
    reads_edges: bool
    jump: Jump = Jump()
    by_column: bool = False

    @classmethod
    def trained(
        cls, prior: Prior, flips: Flips, edits: Edits | None, rounds: int, seed: int
    ) -> "RobustHead":
        if rounds > _MOST_ROUNDS:
            raise GraphCertError(
                f"WL is trained for a budget with at most {_MOST_ROUNDS} rounds; got {rounds}."
            )
        by_column = prior.by_column is not None
        width, jump = prior.held_out.shape[1] + by_column, Jump()
        bias, weights = np.zeros(width), np.zeros(shape := _shape(width), np.float32)
        trainer = Trainer(prior.graphs, flips, edits, rounds, shape[1], seed)
        if by_column:
            for column, learnt in enumerate(trained_columns(prior, trainer)):
                if learnt is not None:
                    bias[column + 1], weights[column] = learnt.bias[1], learnt.weights[0]
        elif found := trained_classes(prior, trainer):
            (bias, weights), jump = found
        if (floor := None if prior.floor.classes is None else prior.floor) is None:
            bias[by_column:] += prior.held_out[0]
        bias, weights = _whole(bias), _whole(weights).astype(np.float32)
        return cls(floor, rounds, bias, weights, bool(rounds and weights.any()), jump, by_column)

    @classmethod
    def restored(cls, state: dict[str, Array], model: BuiltIn, rounds: int) -> "RobustHead":
        bias, places, values = state["bias"], state["places"], state["weights"]
        by_column = model._columns is not None
        classes = model._outputs() + by_column
        weights = np.zeros(_shape(classes), np.float32)
        if not (
            bias.dtype == places.dtype == values.dtype == np.int32
            and bias.shape == (classes,)
            and places.shape == values.shape == (values.size,)
            and ((places >= 0) & (places < weights.size)).all()
            and (places[1:] > places[:-1]).all()
        ):
            raise ValueError("its weights do not fit its features and classes")
        largest = np.abs(np.append(bias, values).astype(np.int64)).max()
        if rounds > _MOST_ROUNDS or largest > _LARGEST_WEIGHT:
            raise ValueError("its scores could be too large to be exact")
        weights.put(places, values)
        floor = None if "no_floor" in state else restored_floor(state, model)
        reads_edges = bool(rounds and values.any())
        return cls(floor, rounds, bias, weights, reads_edges, Jump.restored(state), by_column)

    def state(self) -> dict[str, Array]:
        places = np.flatnonzero(self.weights).astype(np.int32)
        weights = self.weights.take(places).astype(np.int32)
        own = {"bias": self.bias, "places": places, "weights": weights} | self.jump.state()
        return own | (floor_state(self.floor) if self.floor else {"no_floor": np.ones(1, bool)})

    def of_floor(self, nodes: Nodes) -> Array:
        """Its term of the scores."""
        if self.floor is None:
            return np.zeros(len(self.bias) - self.by_column, np.int64)
        if self.by_column:
            return self.floor.scores_of(nodes)
        return self.jump.whole(floor_scores(self.floor, nodes))

    def total(self, floor: Array, sums: Array) -> Array:
        return np.asarray(
            floor + (sums[..., 1:] / UNIT if self.by_column else sums.astype(np.int64))
        )

    def scores(self, samples: Samples) -> Array:
        sums = np.tile(self.bias.astype(float), (len(samples), 1))
        first = label_keys(samples.nodes)
        _score(samples._tiles, samples.directed, first, self.rounds, self.weights, sums)
        return self.total(self.of_floor(samples.nodes), sums)


class WLShortcuts(Shortcuts):
    def __init__(self, head: RobustHead, graph: Graph, in_units: Callable[[Array], Array]) -> None:
        # A writable copy, like all other edges that the kernels get: they are compiled once.
        edges, first = graph.edges.copy(), label_keys(graph.nodes)
        self._graph = coloured(edges, graph.directed, first, head.rounds)
        self._head, self._clean, self._in_units = head, graph, in_units
        self._floor, self._sums = head.of_floor(graph.nodes), head.bias.astype(float)
        add_weights(self._graph.colours, head.weights, self._sums)
        self.scores = self._output(self._floor, self._sums)

    def scores_after(self, u: Array, v: Array, rows: Array) -> Array:
        sums = scores_after(self._graph, self._head.weights, self._sums, u, v, rows)
        return self._output(self._floor, sums)

    def scores_after_moves(self, moves: Moves, rows: Array) -> Array:
        head, floor = self._head, self._floor
        sums = scores_after_moves(
            self._graph, head.weights, self._sums, Recolourings.of(moves), rows
        )
        if head.floor and len(rows):
            some, same = moves.unlike(self._clean, rows)
            variants = (edited(self._clean, moves.edits(row)) for row in some)
            floor = np.array([head.of_floor(each.nodes) for each in variants])[same]
        return self._output(floor, sums)

    def _output(self, floor: Array, sums: Array) -> Array:
        return self._in_units(self._head.total(floor, sums))


class UnionScores:
    """As `WLShortcuts`, for the classes of each part of a union. No colour reads another part, so a
    step changes the union's sums as it changes those of its own part."""

    def __init__(self, head: RobustHead, union: DisjointUnion) -> None:
        graph, self._weights, self._owners = union.graph, head.weights, union.owners
        first = label_keys(graph.nodes)
        self._graph = coloured(graph.edges.copy(), graph.directed, first, head.rounds)
        sums, self._zeros = (
            np.tile(head.bias.astype(float), (len(union.parts), 1)),
            np.zeros(len(head.bias)),
        )
        slots = (self._graph.colours & np.uint64(head.weights.shape[1] - 1)).view(np.int64)
        for row, own in enumerate(head.weights, 1):
            by_node = own[slots].sum(axis=0, dtype=float)
            sums[:, row] += np.bincount(union.owners, by_node, len(sums))
        floors = [head.of_floor(part.nodes) for part in union.parts] if head.floor else 0
        self.scores = head.total(np.array(floors), sums)

    def after_flips(self, u: Array, v: Array) -> Array:
        """For each, the scores of its part after it alone."""
        rows = np.arange(len(u)).reshape(-1, 1)
        return self._added(u, scores_after(self._graph, self._weights, self._zeros, u, v, rows))

    def after_moves(self, moves: Moves) -> Array:
        """The same, for a head without a floor."""
        given = Recolourings.of(moves), np.arange(len(moves.nodes)).reshape(-1, 1)
        return self._added(
            moves.nodes, scores_after_moves(self._graph, self._weights, self._zeros, *given)
        )

    def _added(self, nodes: Array, changes: Array) -> Array:
        return np.asarray(self.scores.take(self._owners[nodes], axis=0) + changes.astype(np.int64))


def _shape(classes: int) -> tuple[int, int]:
    """Of the weights. Files depend on it. With many classes, more colours share a weight."""
    capacity = max(1, _MOST_WEIGHTS // (classes - 1))
    return classes - 1, min(_MOST_SLOTS, 1 << (capacity.bit_length() - 1))


def _whole(values: Array) -> Array:
    return np.asarray(np.rint(values * UNIT).clip(-_LARGEST_WEIGHT, _LARGEST_WEIGHT), np.int32)


@kernel
def _score(
    tiles: Tiles, directed: bool, first: Array, rounds: int, weights: Array, scores: Array
) -> None:
    for sample in range(len(scores)):
        tile, lane = sample // LANES, np.uint64(sample % LANES)
        start, end = tiles.starts[tile], tiles.starts[tile + 1]
        edges, count = np.empty((end - start, 2), np.int64), 0
        for entry in range(start, end):
            edges[count, 0], edges[count, 1] = tiles.u[entry], tiles.v[entry]
            count += tiles.lanes[entry] >> lane & ONE == ONE
        colours = coloured(edges[:count], directed, first, rounds).colours
        add_weights(colours, weights, scores[sample])
