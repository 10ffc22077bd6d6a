"""Weisfeiler-Lehman subtree features (Shervashidze et al., 2011)."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from graphcert._compiled import ONE, ZERO, count_bits, inlined, kernel, lowest_bit, prefetch
from graphcert._errors import GraphCertError, whole_number
from graphcert._graphs.dataset import Dataset, as_dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.molecules.canonical import chem
from graphcert._graphs.molecules.features import bonds_of, elements_of
from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._noise.dropped_nodes import Joined
from graphcert._noise.noise import Noise, checked_seed
from graphcert._noise.samples import Samples, chunks
from graphcert._noise.tiles import LANES, Tiles
from graphcert._threats.budget import Budget, plain_counts
from graphcert._threats.molecules.threat import MoleculeEdits
from graphcert._threats.nodes.threat import NodeRegion
from graphcert._threats.pairs.region import Region
from graphcert._types import Array, GraphsLike
from graphcert.models._kernels.kernel_model import (
    Occurrences,
    first_colours,
    joined_counts,
)
from graphcert.models._kernels.wl_flips import add_by_flips
from graphcert.models._kernels.wl_strips import STRIP, add_by_strips
from graphcert.models._model import Shortcuts
from graphcert.models._robust.edit_table import Features, regions_to_train
from graphcert.models._robust.edit_training import ForEdits
from graphcert.models._robust.for_budget import TRAINING, Edits, Flips, ForBudget, Prior, anywhere
from graphcert.models._robust.wl_colours import OUTGOING, OWN, coloured
from graphcert.models._robust.wl_head import RobustHead, WLShortcuts
from graphcert.models._vocabulary import (
    CuckooTable,
    NodeData,
    label_key,
    label_keys,
    mix,
    place,
    places,
)

# From here on, waiting for the colours of a whole tile costs more than cutting it into strips.
_MANY_NODES = 1 << 12
_OF_THE_SVM = ("_keys", "_bias", "_forests", "_table", "_places", "_weights", "_pooling")
# Nothing can interrupt the compiled loop over them.
_MOST_ROUNDS = 10_000
# A pair that is an edge in more samples than this is cheaper as one masked vector operation.
_FEW_LANES = 6
# Past this many values, a neighbour's are out of the cache, and are fetched some edges ahead.
_CACHED_VALUES = 1 << 15
_AHEAD = 4


class WL(ForEdits, ForBudget):
    """Counts of the nodes' colours over `rounds` refinements, with an SVM head.

    The first colours are the node labels; without labels all nodes start alike. In a directed
    graph a colour tells incoming from outgoing neighbours. Trained under heavy noise, the head
    also weighs the vote of a random forest.
    """

    _reads_labels = _learns_columns = True
    # In place of the SVM, if it was trained for a budget.
    _head: RobustHead | None = None

    def __init__(self, *, rounds: int = 3, task: str = "class") -> None:
        self._set_task(task)
        self.rounds = whole_number(rounds, "rounds")
        if self.rounds > _MOST_ROUNDS:
            raise GraphCertError(f"rounds may be {_MOST_ROUNDS:,} at most; got {rounds}.")

    def fit(
        self,
        graphs: GraphsLike,
        *,
        budget: Budget | None = None,
        regions: Noise | Iterable[Region | NodeRegion | MoleculeEdits] | None = None,
        noise: Noise | None = None,
        balanced: bool = False,
        seed: int | None = 0,
    ) -> Self:
        """Train on labelled graphs, and with `noise` on noisy copies of them. Returns the model.

        With a `budget` of flips it is trained to be verified: its scores are those of `EdgeBlind`
        plus weights of the colours, which learn from each graph's worst variant. The worst single
        flip is found exactly, and further ones, up to 16, greedily. On a large graph (for one flip
        of a molecule, about 90 atoms) random pairs are tried instead of all. Held-out graphs
        choose the floor's weight, and a bonus for its class. If the weights do not help on the
        training graphs, the model is the edge-blind one.

        `regions` are those that the budget names, as for `Verified`. Against swaps and removals of
        nodes, the worst is found in the same way, and the majority class takes the place of
        `EdgeBlind`, which they would move. Against `MoleculeEdits` it learns as `Morgan` does.

        With `balanced` each class counts alike, however few graphs it has. It also learns a value
        (`task="value"`) or several targets. With a budget, each keeps the floor's own output unless
        the weights clearly improve its worst error, or worst AUC, on held-out graphs.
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
        named = regions if isinstance(regions, Noise | None) else Noise(regions)
        if of_molecules := regions_to_train(budget, named):
            given = as_dataset(graphs)
            return self._fit_against_edits(given, of_molecules, budget, balanced, seed)
        if named is None:
            return self._fit_for(graphs, budget, seed, balanced)
        threat = named._threat
        flips = anywhere(plain_counts(budget, TRAINING), threat)
        if (edits := Edits.of(budget, threat)) is None:
            return self._fit_for(graphs, flips, seed, balanced)
        seed = checked_seed(seed)
        prior = Prior.without_floor(as_dataset(graphs), seed, balanced, task=self.task)
        with self._training():
            self._fit_against(prior, Flips.of(flips), seed, edits)
        prior.finish(self)
        return self

    def _features(self, graphs: Dataset) -> Features:
        return partial(_colours_in, self.rounds, MoleculeForm.like(graphs[0]).hydrogens)

    def _node_data(self) -> NodeData:
        floor = self._head and self._head.floor
        return NodeData(True, floor._node_data().sources if floor else ())

    def _set_head(self, keys: Array, weights: Array, bias: Array) -> None:
        super()._set_head(keys, weights, bias)
        vars(self).pop("_head", None)

    def _fit_against(
        self, prior: Prior, flips: Flips, seed: int, edits: Edits | None = None
    ) -> None:
        head = RobustHead.trained(prior, flips, edits, self.rounds, seed)
        for name in _OF_THE_SVM:
            vars(self).pop(name, None)
        self._head = head

    def _scores(self, samples: Samples) -> Array:
        return super()._scores(samples) if self._head is None else self._head.scores(samples)

    def scores_of_joined(self, joined: Joined) -> Array | None:
        return super().scores_of_joined(joined) if self._head is None else None

    def shortcuts(self, graph: Graph) -> Shortcuts | None:
        # The SVM's weights are floats, whose sum depends on its order.
        return None if self._head is None else WLShortcuts(self._head, graph, self._in_units)

    def is_incremental(self) -> bool:
        return self._head is not None

    def reads_edges(self) -> bool:
        return self._head is None or self._head.reads_edges

    def _state(self) -> dict[str, Array]:
        return super()._state() if self._head is None else self._head.state()

    def _restore(self, state: dict[str, Array]) -> None:
        if "places" in state:
            self._head = RobustHead.restored(state, self, self.rounds)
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


def _colours_in(rounds: int, hydrogens: bool, molecules: list[Any]) -> Occurrences:
    keys = []
    for molecule in map(chem().AddHs, molecules) if hydrogens else molecules:
        first = np.array(list(map(label_key, elements_of(molecule).tolist())), np.uint64)
        edges = np.ascontiguousarray(bonds_of(molecule)[:, :2])
        keys.append(coloured(edges, False, first, rounds).colours.ravel())
    row = np.arange(len(keys)).repeat([len(each) for each in keys])
    return Occurrences(row, np.concatenate(keys), np.ones(len(row)))


class TileArcs(NamedTuple):
    """Scratch space for one tile's edges. Node u of lane i has its value at `u * width + i`."""

    common: Array  # entries that many lanes have
    rare: Array  # (k, 2) positions of the edges that few lanes have


@kernel
def _make_arcs(tiles: Tiles) -> TileArcs:
    most = 0
    for tile in range(len(tiles.starts) - 1):
        most = max(most, tiles.starts[tile + 1] - tiles.starts[tile])
    return TileArcs(np.empty(most, np.uint32), np.empty((most * _FEW_LANES, 2), np.uint64))


@inlined
def _sort_arcs(tiles: Tiles, tile: int, width: int, arcs: TileArcs) -> tuple[int, int]:
    """Fill `arcs` from one tile; returns how many are common and how many rare."""
    common, rare = 0, 0
    for entry in range(tiles.starts[tile], tiles.starts[tile + 1]):
        word = tiles.lanes[entry]
        if count_bits(word) > _FEW_LANES:
            arcs.common[common] = entry
            common += 1
            continue
        u, v = tiles.u[entry] * width, tiles.v[entry] * width
        while word != ZERO:
            arcs.rare[rare, 0], arcs.rare[rare, 1] = u + lowest_bit(word), v + lowest_bit(word)
            rare += 1
            word &= word - ONE
    return common, rare


@inlined
def _add_neighbours(
    tiles: Tiles,
    arcs: TileArcs,
    counts: tuple[int, int],
    width: int,
    from_source: Array,
    from_target: Array,
    sums: Array,
) -> None:
    """For each edge (u, v), add `from_source[u]` to `sums[v]` and `from_target[v]` to `sums[u]`."""
    lanes = np.uint64(min(width, LANES))
    large = len(sums) > _CACHED_VALUES
    for index in range(counts[0]):
        if large and index + _AHEAD < counts[0]:
            ahead = tiles.v[arcs.common[index + _AHEAD]] * lanes
            for line in range(0, width, 8):
                prefetch(sums, ahead + np.uint64(line))
                prefetch(from_target, ahead + np.uint64(line))
        entry = arcs.common[index]
        u, v, word = tiles.u[entry] * lanes, tiles.v[entry] * lanes, tiles.lanes[entry]
        for lane in range(lanes):
            sums[v + lane] += from_source[u + lane] & (ZERO - (word >> lane & ONE))
        for lane in range(lanes):
            sums[u + lane] += from_target[v + lane] & (ZERO - (word >> lane & ONE))
    for index in range(counts[1]):
        if large and index + 8 * _AHEAD < counts[1]:
            prefetch(sums, arcs.rare[index + 8 * _AHEAD, 1])
            prefetch(from_target, arcs.rare[index + 8 * _AHEAD, 1])
        u, v = arcs.rare[index, 0], arcs.rare[index, 1]
        sums[v] += from_source[u]
        sums[u] += from_target[v]


@inlined
def _start(first: Array, width: int, colours: Array) -> None:
    for node in range(len(first)):
        for lane in range(width):
            colours[np.uint64(node * width + lane)] = first[node]


@kernel
def _refine(
    tiles: Tiles,
    arcs: TileArcs,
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
    _add_neighbours(tiles, arcs, counts, width, colours, outgoing, sums)
    for i in range(len(colours)):
        colours[i] = mix(sums[i])


@kernel
def _colours(tiles: Tiles, count: int, directed: bool, first: Array, rounds: int) -> Array:
    """The colour of every (round, node, sample)."""
    width, arcs = min(LANES, count), _make_arcs(tiles)
    colours = np.empty(len(first) * width, np.uint64)
    scratch = np.empty((1 + directed, len(colours)), np.uint64)
    out = np.empty((rounds + 1, len(first), count), np.uint64)
    for tile in range(len(tiles.starts) - 1):
        counts = _sort_arcs(tiles, tile, width, arcs)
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
    table: CuckooTable,
    weights: Array,
    values: Array,
    out: Array,
) -> None:
    count = out.shape[1]
    width, arcs = min(LANES, count), _make_arcs(tiles)
    colours, scratch = values[0], values[1:]
    found = np.empty(LANES, np.uint32)
    for tile in range(len(tiles.starts) - 1):
        counts = _sort_arcs(tiles, tile, width, arcs)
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
