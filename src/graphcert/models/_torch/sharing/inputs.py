"""The distinct nodes and arcs of a block of samples, as far as a program can tell them apart."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graphcert._compiled import kernel
from graphcert._noise.samples import Samples
from graphcert._noise.tiles import Tiles
from graphcert._types import Array
from graphcert.models._torch.arc_steps import Domain
from graphcert.models._torch.sharing.table import Table, number_of

# The arc that stands for every added loop.
ADDED_LOOP = 0


class Given(NamedTuple):
    """What a program reads: data for one sample's nodes, and perhaps the features of any arcs,
    from the samples, an `edge_index` and a tile entry for each of its columns."""

    on_nodes: Mapping[str, Tensor]
    on_arcs: Callable[[Samples, Array, Array], Tensor] | None = None


class Distinct:
    """Nodes with the same data are one sort of node, and `on_nodes` has a row for each sort.

    Arcs are one sort if they and the arcs back have the same features and `domain`. That is a
    `Domain`'s value, or 0 for the way back along a directed edge.
    """

    def __init__(self, given: Given, samples: Samples) -> None:
        n, tiles = samples.num_nodes, samples._tiles
        nodes, self.sort_of_node = _distinct_rows([a.numpy() for a in given.on_nodes.values()], n)
        self.node_sorts = len(nodes)
        self.on_nodes = {key: a[torch.from_numpy(nodes)] for key, a in given.on_nodes.items()}

        stored = samples._features if given.on_arcs else None
        stored = _bytes([stored] if isinstance(stored, np.ndarray) else [], len(tiles.u))
        table = Table(len(tiles.u))
        pair_of_entry, entries = _pairs(tiles, stored, table.slots, table.keys)
        u, v = tiles.u[entries].astype(np.int64), tiles.v[entries].astype(np.int64)
        # The added loop, each pair forth, and each pair back. A self loop is its own way back.
        pairs, forth = np.arange(len(u)), np.where(u == v, Domain.LOOPS.value, Domain.EDGES.value)
        has_back = (u == v) | (not samples.directed)
        domain = np.concatenate([[Domain.ADDED.value], forth, forth * has_back])
        back = np.concatenate([[0], 1 + len(u) + pairs, 1 + pairs])
        columns, features = [domain], None
        if given.on_arcs:
            features = _features(given, samples, (u, v, entries), has_back)
            columns.append(features.numpy())
        arcs, sort = _distinct_rows([*columns, *(a[back] for a in columns)], len(domain))
        self.domain, self.reverse = domain[arcs].astype(np.uint8), sort[back[arcs]].astype(np.int32)
        self.on_arcs = None if features is None else features[torch.from_numpy(arcs)]
        self.sort_of_entry = sort[1 + pair_of_entry]


def _features(given: Given, samples: Samples, pairs: Sequence[Array], has_back: Array) -> Tensor:
    """An arc that the samples lack gets those of another, which no result reads."""
    assert given.on_arcs is not None
    (u, v, entries), forth = pairs, np.arange(len(has_back))
    index = np.array([np.append(u, v[has_back]), np.append(v, u[has_back])])
    found = given.on_arcs(samples, index, np.append(entries, entries[has_back]))
    if not len(found):
        return found.new_zeros(1, *found.shape[1:])
    back = np.where(has_back, len(u) + has_back.cumsum() - 1, forth)
    return found[torch.from_numpy(np.concatenate([[0], forth, back]))]


def _bytes(arrays: Sequence[Array], rows: int) -> Array:
    flat = [np.ascontiguousarray(a).reshape(rows, -1).view(np.uint8) for a in arrays if rows]
    return np.hstack([np.zeros((rows, 1), np.uint8), *flat])


def _distinct_rows(arrays: Sequence[Array], rows: int) -> tuple[Array, Array]:
    """The first row of each sort, in order, and each row's sort. Bits are compared."""
    joined = _bytes(arrays, rows)
    whole = joined.view(f"V{joined.shape[1]}")[:, 0]
    _, first, sort = np.unique(whole, return_index=True, return_inverse=True)
    return np.sort(first), np.argsort(np.argsort(first)).astype(np.uint32)[sort]


@kernel
def _pairs(tiles: Tiles, features: Array, slots: Array, keys: Array) -> tuple[Array, Array]:
    """Each entry's pair, and each pair's first entry. Other features make it another pair."""
    pairs, first = np.empty(len(tiles.u), np.int64), np.empty(len(tiles.u), np.int64)
    used = 0
    for entry in range(len(tiles.u)):
        version, same = 0, False
        while not same:
            pair = number_of(slots, keys, used, tiles.u[entry], tiles.v[entry], version)
            if pair == used:
                first[pair], used = entry, used + 1
            version, same = version + 1, True
            for byte in range(features.shape[1]):
                same &= features[entry, byte] == features[first[pair], byte]
        pairs[entry] = pair
    return pairs, first[:used]
