"""Weisfeiler-Lehman subtree features (Shervashidze et al., 2011)."""

from typing import Any

import numpy as np

from graphcert._compiled import inlined, kernel
from graphcert._errors import whole_number
from graphcert._noise.samples import Samples
from graphcert._noise.tiles import LANES, Tiles
from graphcert._types import Array
from graphcert.models._kernels.kernel_model import KernelModel, Occurrences
from graphcert.models._kernels.neighbours import Arcs, add_neighbours, make_arcs, sort_arcs
from graphcert.models._vocabulary import Table, label_keys, mix, place, places

_OWN, _OUTGOING = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD1B54A32D192ED03)


class WL(KernelModel):
    """Counts of the nodes' colours over `rounds` refinements, with an SVM head.

    The first colours are the node labels; without labels all nodes start alike. In a directed
    graph a colour tells incoming from outgoing neighbours. Trained under heavy noise, the head
    also weighs the vote of a random forest.
    """

    _reads_labels = True

    def __init__(self, *, rounds: int = 3) -> None:
        self.rounds = whole_number(rounds, "rounds")

    def _occurrences(self, samples: Samples) -> Occurrences:
        first = label_keys(samples.nodes)
        keys = _colours(samples._tiles, len(samples), samples.directed, first, self.rounds)
        row = np.tile(np.arange(len(samples)), (self.rounds + 1) * len(first))
        return Occurrences(row, keys.ravel(), np.ones(len(row)))

    def _add_weights(self, samples: Samples, scores: Array) -> None:
        first = label_keys(samples.nodes)
        scores += self._weights[:, places(self._table, first)].sum(axis=1, keepdims=True)
        head = (self._table, self._weights)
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
        sums[i] = colours[i] * _OWN
    if directed:
        for i in range(len(colours)):
            outgoing[i] = colours[i] * _OUTGOING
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
