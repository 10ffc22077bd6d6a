"""Runs a model of a few hops on just the rows that its targets need."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from graphcert._graphs.nodes import Nodes
from graphcert._noise.flipped_features import FlippedFeatures
from graphcert._noise.samples import Samples, chunks
from graphcert._noise.tiles import LANES, Tiles
from graphcert._types import Array
from graphcert.models._nodes.receptive_field import NeededRows, ReceptiveField, receptive_field

Value = TypeVar("Value")

# About the size of the widest value, and of the nodes' data that is read at once.
_VALUE_BYTES = 1 << 24
_DATA_BYTES = 1 << 25
# A guess at a node's flipped features in one sample.
_OWN_DATA_BYTES = 256


class NodeDataCache(Generic[Value]):
    """The last value that was made from some node data. A copy starts empty."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last: tuple[list[Any], bytes, Value] | None = None

    def get(self, nodes: Nodes, make: Callable[[], Value], detail: bytes = b"") -> Value:
        arrays = [nodes.features, nodes.labels, nodes._attrs, nodes._ids if nodes._named else None]
        with self._lock:
            last = self._last
            if last is None or last[1] != detail or [*map(id, last[0])] != [*map(id, arrays)]:
                last = self._last = arrays, detail, make()
            return last[2]

    def __reduce__(self) -> tuple[Any, ...]:
        return NodeDataCache, ()


class Local(ABC):
    """A function of each node's neighbourhood of `depth` hops, and of nothing else."""

    depth: int
    # Whether a node of a directed graph also feels the arcs that leave it.
    both_ways = False
    # Whether it reads a directed graph as the undirected one: an arc and its reverse count once.
    merges_arcs = False

    def __init__(self) -> None:
        self._first: NodeDataCache[list[Array]] = NodeDataCache()

    @abstractmethod
    def first_rows(self, nodes: Nodes) -> list[Array]:
        """The values that no edge affects, each with a row per node."""

    @abstractmethod
    def last_rows(self, needed: NeededRows, first: Sequence[Array], tile: Samples) -> Array:
        """The scores, in rows at the level `depth`."""

    @abstractmethod
    def widest(self, needed: NeededRows) -> int:
        """About how many bytes the largest value will take."""

    def local_rows(self, samples: Samples, targets: Array) -> Array:
        """Of shape (samples, targets, classes)."""
        found = []
        for tile in chunks(samples, LANES):
            merges = self.merges_arcs and tile.directed
            field = receptive_field(
                _merged(tile._tiles) if merges else tile._tiles,
                tile.num_nodes,
                targets,
                directed=tile.directed and not merges,
                depth=self.depth,
                both_ways=self.both_ways,
                data_varies=isinstance(tile, FlippedFeatures),
            )
            found.append(self._scores(tile, field, range(len(targets)), range(len(tile))))
        return found[0] if len(found) == 1 else np.concatenate(found)

    def _scores(self, tile: Samples, field: ReceptiveField, targets: range, lanes: range) -> Array:
        needed = NeededRows(field, targets, lanes, isinstance(tile, FlippedFeatures))
        parts = -(-max(self.widest(needed), _OWN_DATA_BYTES * needed.sizes[0]) // _VALUE_BYTES)
        # Samples share little beyond the first one's rows, while targets share their neighbours.
        if parts > 1 and len(lanes) > 1:
            each = [self._scores(tile, field, targets, part) for part in _cut(lanes, parts)]
            return np.concatenate(each)
        if parts > 16 and len(targets) > 1:
            each = [self._scores(tile, field, part, lanes) for part in _cut(targets, 2)]
            return np.concatenate(each, axis=1)
        scores = self.last_rows(needed, self._first_rows(tile, needed), tile)
        return np.take(scores, needed.of_targets(self.depth), axis=0)

    def _first_rows(self, tile: Samples, needed: NeededRows) -> list[Array]:
        if isinstance(tile, FlippedFeatures):
            return self._by_parts(tile._nodes_in(needed.field.nodes, needed.kept(0)))
        return self._first.get(tile.nodes, lambda: self._by_parts(tile.nodes))

    def most_nodes(self, nodes: Nodes) -> int:
        """How many of them `first_rows` may get at once."""
        width = 1 if nodes.features is None else nodes.features.shape[1]
        return max(1, _DATA_BYTES // (4 * max(64, width)))

    def _by_parts(self, nodes: Nodes) -> list[Array]:
        if len(nodes) <= (size := self.most_nodes(nodes)):
            return self.first_rows(nodes)
        found: list[Array] = []
        for start in range(0, len(nodes), size):
            values = self.first_rows(nodes._taken(np.arange(start, min(len(nodes), start + size))))
            found = found or [np.empty((len(nodes), *a.shape[1:]), a.dtype) for a in values]
            for whole, part in zip(found, values, strict=True):
                whole[start : start + size] = part
        return found


def _merged(tile: Tiles) -> Tiles:
    """Sorted, so that not even the order of a sum depends on the direction of an arc."""
    keys = np.minimum(tile.u, tile.v).astype(np.int64) << 32 | np.maximum(tile.u, tile.v)
    keys = keys[order := np.argsort(keys)]
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    u, v = (keys[firsts] >> 32).astype(np.uint32), keys[firsts].astype(np.uint32)
    return Tiles(np.array([0, len(u)]), u, v, np.bitwise_or.reduceat(tile.lanes[order], firsts))


def _cut(whole: range, parts: int) -> list[range]:
    size = -(-len(whole) // parts)
    return [whole[start : start + size] for start in range(0, len(whole), size)]
