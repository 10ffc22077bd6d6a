"""Weisfeiler-Lehman subtree features (Shervashidze et al., 2011)."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from graphcert._compiled import inlined, kernel
from graphcert._errors import GraphCertError, whole_number
from graphcert._graphs.graph import Graph
from graphcert._noise.dropped_nodes import Joined
from graphcert._noise.noise import Noise, checked_seed
from graphcert._noise.samples import Samples, chunks
from graphcert._noise.tiles import LANES, Tiles
from graphcert._threats.budget import Budget, normalised
from graphcert._threats.nodes.region import NodeRegion
from graphcert._threats.pairs.region import Region
from graphcert._types import Array
from graphcert.models._kernels.kernel_model import (
    KernelModel,
    Occurrences,
    first_colours,
    joined_counts,
)
from graphcert.models._kernels.neighbours import Arcs, add_neighbours, make_arcs, sort_arcs
from graphcert.models._kernels.strips import STRIP
from graphcert.models._kernels.wl_flips import add_by_flips
from graphcert.models._kernels.wl_strips import add_by_strips
from graphcert.models._robust.for_budget import Edits, Flips, ForBudget, anywhere
from graphcert.models._robust.prior import Prior
from graphcert.models._robust.wl_colours import OUTGOING, OWN, coloured
from graphcert.models._robust.wl_head import Head, Incremental
from graphcert.models._shortcuts import Shortcuts
from graphcert.models._vocabulary import NodeData, Table, label_keys, mix, place, places

# From here on, waiting for the colours of a whole tile costs more than cutting it into strips.
_MANY_NODES = 1 << 12
_OF_THE_SVM = ("_keys", "_bias", "_forests", "_table", "_places", "_weights", "_pooling")
# Nothing can interrupt the compiled loop over them.
_MOST_ROUNDS = 10_000


class WL(KernelModel, ForBudget):
    """Counts of the nodes' colours over `rounds` refinements, with an SVM head.

    The first colours are the node labels; without labels all nodes start alike. In a directed
    graph a colour tells incoming from outgoing neighbours. Trained under heavy noise, the head
    also weighs the vote of a random forest.
    """

    _reads_labels = True
    # In place of the SVM, if it was trained for a budget.
    _head: Head | None = None

    def __init__(self, *, rounds: int = 3, task: str = "class") -> None:
        self._set_task(task)
        self.rounds = whole_number(rounds, "rounds")
        if self.rounds > _MOST_ROUNDS:
            raise GraphCertError(f"rounds may be {_MOST_ROUNDS:,} at most; got {rounds}.")

    def fit(
        self,
        graphs: Any,
        *,
        budget: Budget | None = None,
        regions: Noise | Iterable[Region | NodeRegion] | None = None,
        noise: Noise | None = None,
        balanced: bool = False,
        seed: int | None = 0,
    ) -> Self:
        """Train on labelled graphs, and with `noise` on noisy copies of them. Returns the model.

        With a `budget` of flips it is trained to be verified: its scores are those of `EdgeBlind`
        plus weights of the colours, which learn from each graph's worst variant. The worst single
        flip is found exactly, and further ones, up to 16, greedily. On a large graph (for one flip
        of a molecule, about 90 atoms) random pairs are tried instead of all. If the weights do not
        help on the training graphs, the model is the edge-blind one.

        `regions` are those that the budget names, as for `Verified`. Against swaps and removals of
        nodes, the worst is found in the same way, and the majority class takes the place of
        `EdgeBlind`, which they would move.

        With `balanced` each class counts alike, however few graphs it has. Without a budget it also
        learns a value (`task="value"`) or several targets, as the other built-ins do.
        """
        if budget is None and regions is not None:
            raise GraphCertError("regions name the parts of a budget. Give budget= too.")
        if budget is None:
            return super().fit(graphs, noise=noise, balanced=balanced, seed=seed)
        if noise is not None:
            raise GraphCertError(
                "WL is trained for a budget or under noise, not both. Give budget= to verify the "
                "model itself, or noise= to smooth it."
            )
        if regions is None:
            return self._fit_for(graphs, budget, seed, balanced)
        threat = (regions if isinstance(regions, Noise) else Noise(regions))._threat
        threat.check_budget(budget)
        flips = anywhere(normalised(budget), threat)
        if (edits := Edits.of(budget, threat)) is None:
            return self._fit_for(graphs, flips, seed, balanced)
        prior = Prior.without_floor(self._with_classes(graphs), balanced)
        with self._training():
            self._fit_against(prior, Flips.of(flips), checked_seed(seed), edits)
        self.remember(prior.graphs, prior.classes)
        return self

    def _node_data(self) -> NodeData:
        floor = self._head and self._head.floor
        return NodeData(True, floor._node_data().sources if floor else ())

    def _set_head(self, keys: Array, weights: Array, bias: Array) -> None:
        super()._set_head(keys, weights, bias)
        vars(self).pop("_head", None)

    def _fit_against(
        self, prior: Prior, flips: Flips, seed: int, edits: Edits | None = None
    ) -> None:
        head = Head.trained(prior, flips, edits, self.rounds, seed)
        for name in _OF_THE_SVM:
            vars(self).pop(name, None)
        self._head = head

    def _scores(self, samples: Samples) -> Array:
        return super()._scores(samples) if self._head is None else self._head.scores(samples)

    def scores_of_joined(self, joined: Joined) -> Array | None:
        return super().scores_of_joined(joined) if self._head is None else None

    def shortcuts(self, graph: Graph) -> Shortcuts | None:
        # The SVM's weights are floats, whose sum depends on its order.
        return None if self._head is None else Incremental(self._head, graph)

    def is_incremental(self) -> bool:
        return self._head is not None

    def reads_edges(self) -> bool:
        return self._head is None or self._head.reads_edges

    def _state(self) -> dict[str, Array]:
        return super()._state() if self._head is None else self._head.state()

    def _restore(self, state: dict[str, Array]) -> None:
        if "places" in state and self._columns is None:
            self._head = Head.restored(state, self, self.rounds)
        else:
            super()._restore(state)

    def _occurrences(self, samples: Samples) -> Occurrences:
        first = label_keys(samples.nodes)
        keys = _colours(samples._tiles, len(samples), samples.directed, first, self.rounds)
        row = np.tile(np.arange(len(samples)), (self.rounds + 1) * len(first))
        return Occurrences(row, keys.ravel(), np.ones(len(row)))

    def _joined_occurrences(self, joined: Joined) -> Occurrences:
        found = coloured(joined.edges, joined.masked.directed, first_colours(joined), self.rounds)
        return joined_counts(joined, found.colours)

    def _add_weights(self, samples: Samples, scores: Array) -> None:
        first = label_keys(samples.nodes)
        scores += self._weights[:, places(self._table, first)].sum(axis=1, keepdims=True)
        head = (self._table, self._weights)
        # All three ways add the same weights in the same order, so they agree to the last bit.
        if len(first) >= _MANY_NODES and len(samples) >= STRIP:
            for index, tile in enumerate(chunks(samples, LANES)):
                task = (tile._tiles, samples.directed, first, self.rounds, *head)
                lanes = slice(index * LANES, (index + 1) * LANES)
                out = scores[:, lanes].copy()  # Always contiguous, so that kernels compile once.
                if not add_by_flips(*task, out):
                    add_by_strips(*task, out)
                scores[:, lanes] = out
            return
        # NumPy asks for huge pages, which a large graph needs; Numba's allocator does not.
        values = np.empty((2 + samples.directed, len(first) * min(LANES, len(samples))), np.uint64)
        _score(samples._tiles, samples.directed, first, self.rounds, *head, values, scores)


@inlined
def _start(first: Array, width: int, colours: Array) -> None:
    for node in range(len(first)):
        for lane in range(width):
            colours[np.uint64(node * width + lane)] = first[node]


@kernel
def _refine(
    tiles: Tiles,
    arcs: Arcs,
    counts: Any,
    width: int,
    directed: bool,
    colours: Array,
    scratch: Array,
) -> None:
    """Replace each colour by a hash of itself and the multiset of its neighbours' colours."""
    sums, outgoing = scratch[0], scratch[1] if directed else colours
    for i in range(len(colours)):
        sums[i] = colours[i] * OWN
    if directed:
        for i in range(len(colours)):
            outgoing[i] = colours[i] * OUTGOING
    add_neighbours(tiles, arcs, counts, width, colours, outgoing, sums)
    for i in range(len(colours)):
        colours[i] = mix(sums[i])


@kernel
def _colours(tiles: Tiles, count: int, directed: bool, first: Array, rounds: int) -> Array:
    """The colour of every (round, node, sample)."""
    width, arcs = min(LANES, count), make_arcs(tiles)
    colours = np.empty(len(first) * width, np.uint64)
    scratch = np.empty((1 + directed, len(colours)), np.uint64)
    out = np.empty((rounds + 1, len(first), count), np.uint64)
    for tile in range(len(tiles.starts) - 1):
        counts = sort_arcs(tiles, tile, width, arcs)
        _start(first, width, colours)
        for done in range(rounds + 1):
            if done:
                _refine(tiles, arcs, counts, width, directed, colours, scratch)
            for node in range(len(first)):
                for lane in range(min(width, count - tile * LANES)):
                    out[done, node, tile * LANES + lane] = colours[node * width + lane]
    return out


@kernel
def _score(
    tiles: Tiles,
    directed: bool,
    first: Array,
    rounds: int,
    table: Table,
    weights: Array,
    values: Array,
    out: Array,
) -> None:
    count = out.shape[1]
    width, arcs = min(LANES, count), make_arcs(tiles)
    colours, scratch = values[0], values[1:]
    found = np.empty(LANES, np.uint32)
    for tile in range(len(tiles.starts) - 1):
        counts = sort_arcs(tiles, tile, width, arcs)
        _start(first, width, colours)
        start, lanes = np.uint64(tile * LANES), np.uint64(min(width, count - tile * LANES))
        for _ in range(rounds):
            _refine(tiles, arcs, counts, width, directed, colours, scratch)
            for node in range(len(first)):
                at = np.uint64(node * width)
                for lane in range(lanes):
                    found[lane] = place(table, colours[at + lane])
                for label in range(len(out)):
                    for lane in range(lanes):
                        out[label, start + lane] += weights[label, found[lane]]
