"""The distinct nodes and arcs of a block of samples, as far as a program can tell them apart."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from graphcert._compiled import ONE, kernel, lowest_bit, uncounted
from graphcert._noise.samples import Samples
from graphcert._noise.tiles import Tiles
from graphcert._types import Array
from graphcert.models._torch.steps import Domain

_Key = int | np.uint32
ODD = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_HALF = np.uint64(32)


class TripleTable:
    """Numbers triples of integers. Keys are compared whole, so that no two ever share a number.

    Number i stands for `keys[i]`. A slot is two words: the key's first and second part; and
    its third, with one more than its number. That word is 0 in a free slot."""

    def __init__(self, capacity: int) -> None:
        self.used = 0
        self.slots = np.zeros(2 << (2 * capacity).bit_length(), np.uint64)
        self.keys = np.empty((len(self.slots) // 4, 3), np.uint32)

    def number(self, first: Array, second: Array, third: Array) -> Array:
        assert self.used + len(first) <= len(self.keys)
        numbers, self.used = _number(self.slots, self.keys, self.used, first, second, third)
        return numbers

    def find(self, first: Array, second: Array, third: Array) -> Array:
        """The numbers of keys that are all known."""
        numbers = _find(self.slots, first, second, third)
        assert numbers.min(initial=0) >= 0
        return numbers

    def grown(self) -> "TripleTable":
        larger = TripleTable(2 * len(self.keys) - 1)
        larger.used, larger.keys[: self.used] = self.used, self.keys[: self.used]
        _move(self.slots, larger.slots)
        return larger


@uncounted
def _joined(high: _Key, low: _Key) -> np.uint64:
    return np.uint64(high) << _HALF | np.uint64(low)


@uncounted
def _slot(slots: Array, pair: np.uint64, third: np.uint64) -> np.uint64:
    """Where the slot starts that holds the key, or else the free one that would."""
    size = np.uint64(len(slots))
    at = (pair + third * ODD[1]) * ODD[0] >> np.uint64(65 - lowest_bit(size)) << ONE
    while (slots[at] ^ pair) | (slots[at + ONE] >> _HALF ^ third):
        if not slots[at + ONE]:
            break
        at = (at + ONE + ONE) & (size - ONE)
    return at


@uncounted
def number_of(
    slots: Array, keys: Array, used: int, first: _Key, second: _Key, third: _Key
) -> tuple[Any, int]:
    """Also how many numbers are used then. A new key gets the next."""
    pair = _joined(first, second)
    at = _slot(slots, pair, np.uint64(third))
    if not slots[at + ONE]:
        slots[at], slots[at + ONE] = pair, _joined(third, used + 1)
        keys[used, 0], keys[used, 1], keys[used, 2] = first, second, third
        used += 1
    return np.int64(np.uint32(slots[at + ONE])) - 1, used


@kernel
def _number(
    slots: Array, keys: Array, used: int, first: Array, second: Array, third: Array
) -> tuple[Array, int]:
    numbers = np.empty(len(first), np.int32)
    for i in range(len(first)):
        numbers[i], used = number_of(slots, keys, used, first[i], second[i], third[i])
    return numbers, used


@kernel
def _find(slots: Array, first: Array, second: Array, third: Array) -> Array:
    numbers = np.empty(len(first), np.int32)
    for i in range(len(first)):
        at = _slot(slots, _joined(first[i], second[i]), np.uint64(third[i]))
        numbers[i] = np.int64(np.uint32(slots[at + ONE])) - 1
    return numbers


@kernel
def _move(slots: Array, larger: Array) -> None:
    for old in range(0, len(slots), 2):
        if slots[old + 1]:
            at = _slot(larger, slots[old], slots[old + 1] >> _HALF)
            larger[at], larger[at + ONE] = slots[old], slots[old + 1]


# The arc that stands for every added loop.
ADDED_LOOP = 0


class Given(NamedTuple):
    """What a program reads: data for one sample's nodes, and perhaps the features of any arcs,
    from the samples, an `edge_index` and a tile entry for each of its columns."""

    on_nodes: Mapping[str, Tensor]
    on_arcs: Callable[[Samples, Array, Array], Tensor] | None = None


class Support:
    """What a block's samples are made of: their nodes' data, and each pair `u`, `v` that some have.

    `domain` and `on_arcs` have a row for the added loop, each pair forth, and each pair back. The
    first is a `Domain`'s value, or 0 for the way back along a directed edge.
    """

    def __init__(self, given: Given, samples: Samples) -> None:
        self.nodes, self.on_nodes, tiles = samples.num_nodes, given.on_nodes, samples._tiles
        stored = samples._features if given.on_arcs else None
        stored = _bytes([stored] if isinstance(stored, np.ndarray) else [], len(tiles.u))
        table = TripleTable(len(tiles.u) if stored.shape[1] else min(len(tiles.u), self.nodes**2))
        pair_of_entry, entries = _pairs(tiles, stored, table.slots, table.keys)
        # Sorted, so that blocks with the same pairs have the same key.
        order = np.lexsort((tiles.v[entries], tiles.u[entries]))
        entries, self.pair_of_entry = entries[order], np.take(np.argsort(order), pair_of_entry)
        self.u, self.v = u, v = tiles.u[entries], tiles.v[entries]
        # A self loop is its own way back.
        forth = np.where(u == v, Domain.LOOPS.value, Domain.EDGES.value)
        has_back = (u == v) | (not samples.directed)
        self.domain = np.concatenate([[Domain.ADDED.value], forth, forth * has_back]).astype(
            np.uint8
        )
        pairs = (u.astype(np.int64), v.astype(np.int64), entries)
        self.on_arcs = _features(given, samples, pairs, has_back) if given.on_arcs else None

    def key(self) -> Hashable:
        """All of it, but for which samples have which pairs."""
        data = (*self.on_nodes.values(), *([] if self.on_arcs is None else [self.on_arcs]))
        arrays = (self.u, self.v, self.domain, *map(Tensor.numpy, data))
        return self.nodes, *((a.dtype, a.shape, a.tobytes()) for a in arrays)


class Distinct:
    """Nodes with the same data are one sort of node, and `on_nodes` has a row for each sort.

    Arcs are one sort if they and the arcs back have the same features and `domain`.
    """

    def __init__(self, support: Support) -> None:
        on_nodes, domain, features = support.on_nodes, support.domain, support.on_arcs
        data = [a.numpy() for a in on_nodes.values()]
        nodes, self.sort_of_node = _distinct_rows(data, support.nodes)
        self.node_sorts = len(nodes)
        self.on_nodes = {key: a[torch.from_numpy(nodes)] for key, a in on_nodes.items()}

        forth = 1 + np.arange(len(support.u))
        back = np.concatenate([[0], forth + len(forth), forth])
        columns = [domain] if features is None else [domain, features.numpy()]
        arcs, sort = _distinct_rows([*columns, *(a[back] for a in columns)], len(domain))
        self.domain, self.reverse = domain[arcs], sort[back[arcs]].astype(np.int32)
        self.on_arcs = None if features is None else features[torch.from_numpy(arcs)]
        self.sort_of_pair = sort[forth]


def _features(given: Given, samples: Samples, pairs: Sequence[Array], has_back: Array) -> Tensor:
    """An arc that the samples lack gets those of another, which no result reads."""
    assert given.on_arcs is not None
    (u, v, entries), forth = pairs, np.arange(len(has_back))
    index = np.array([np.append(u, v[has_back]), np.append(v, u[has_back])])
    found = given.on_arcs(samples, index, np.append(entries, entries[has_back]))
    if not len(found):
        return found.new_zeros(1, *found.shape[1:])
    back = np.where(has_back, len(u) + has_back.cumsum() - 1, forth)
    return torch.from_numpy(found.numpy()[np.concatenate([[0], forth, back])])


def _bytes(arrays: Sequence[Array], rows: int) -> Array:
    flat = [np.ascontiguousarray(a).reshape(rows, -1).view(np.uint8) for a in arrays if rows]
    if len(flat) == 1 and flat[0].flags.writeable:  # Else a kernel would be compiled again.
        return flat[0]
    return np.hstack([np.zeros((rows, 0), np.uint8), *flat])


def _distinct_rows(arrays: Sequence[Array], rows: int) -> tuple[Array, Array]:
    """The first row of each sort, in order, and each row's sort. Bits are compared."""
    joined = _bytes(arrays, rows)
    if (size := joined.shape[1]) <= 8:  # As numbers they sort much faster.
        whole = joined.astype(np.uint64) @ (ONE << 8 * np.arange(size, dtype=np.uint64))
    else:
        whole = joined.view(f"V{size}")[:, 0]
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
            first[used] = entry
            pair, used = number_of(slots, keys, used, tiles.u[entry], tiles.v[entry], version)
            version, same = version + 1, True
            for byte in range(features.shape[1]):
                same &= features[entry, byte] == features[first[pair], byte]
        pairs[entry] = pair
    return pairs, first[:used]
