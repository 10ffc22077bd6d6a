"""Many graphs as one, with the two operations that depend on it: aggregation and pooling."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from graphcert._compiled import ONE, ZERO, kernel, lowest_bit
from graphcert._noise.samples import Samples
from graphcert._noise.tiles import LANES, Tiles
from graphcert._types import Array
from graphcert.models._torch.reductions import reduced, taken

# "gcn" gives each node exactly one self loop, and divides by the roots of both ends' in-degrees.
Aggregation = Literal["sum", "mean", "gcn"]
Pooling = Literal["sum", "mean", "max"]


def arcs(samples: Samples) -> tuple[Array, Array]:
    """PyG's sorted `edge_index` for all samples, and the tile entry behind each of its columns."""
    return _arcs(samples._tiles, len(samples), samples.num_nodes, samples.directed)


class Graphs:
    """Graphs of any sizes. A value on nodes has a row for each node of each graph in turn."""

    def __init__(
        self, edge_index: Array, sizes: Array, loops: Array | None = None, rows: Array | None = None
    ) -> None:
        """`loops` says which arcs are self loops, if a node can stand for both ends of another.
        `rows` has each node's row in what is aggregated, if nodes share them."""
        self.edge_index, self.sizes, self._loops, self._rows = edge_index, sizes, loops, rows
        self._weights: dict[tuple[Aggregation, float], tuple[Array, Array]] = {}
        self._lists: dict[tuple[Aggregation, float], tuple[Array, Array, Array]] = {}

    def for_each(self, x: Tensor) -> Tensor:
        """A value that no edge affects, with a row for every node."""
        return x

    def own_rows(self, x: Tensor) -> Tensor:
        return x if self._rows is None else taken(x, self._rows)

    def aggregate(self, x: Tensor, how: Aggregation, own: float) -> Tensor:
        """For each node, its in-neighbours' rows combined, plus `own` times its own."""
        index, key = self.edge_index, (how, own)
        nodes = x.shape[0] if self._rows is None else len(self._rows)
        if key not in self._weights:
            loops = index[0] == index[1] if self._loops is None else self._loops
            self._weights[key] = _weigh(index, loops, nodes, how == "gcn", how == "mean", own)
        if x.device.type != "cpu":
            return spread_on_device(x, *index, *self._weights[key])
        if not torch.is_inference_mode_enabled():
            spread: Callable[..., Tensor] = _Aggregate.apply
            return spread(self.own_rows(x), *index, *self._weights[key])
        if key not in self._lists:
            rows = np.arange(nodes, dtype=np.int32) if self._rows is None else self._rows
            self._lists[key] = _by_target(index, rows, *self._weights[key])
        rows, starts, weights = self._lists[key]
        return reduced(x, rows, starts, "sum", torch.from_numpy(weights))

    def pool(self, x: Tensor, how: Pooling) -> Tensor:
        sizes = torch.from_numpy(self.sizes).to(x.device)
        graph, out = torch.repeat_interleave(sizes), x.new_zeros(len(sizes), x.shape[1])
        if how == "max":
            return out.scatter_reduce(0, graph[:, None].expand_as(x), x, "amax", include_self=False)
        out = out.index_add(0, graph, x)
        return out if how == "sum" else out / sizes.clamp(min=1)[:, None]


# For steps that read no edge.
NO_GRAPHS = Graphs(np.empty((2, 0), np.int64), np.empty(0, np.int64))


class Copies(Graphs):
    """Samples of one graph. What no edge affects is computed for one of them."""

    def __init__(self, samples: Samples) -> None:
        super().__init__(np.empty((2, 0), np.int64), np.empty(0, np.int64))
        self.samples, self._listed = samples, False

    def for_each(self, x: Tensor) -> Tensor:
        return x.repeat(len(self.samples), *[1] * (x.ndim - 1))

    def aggregate(self, x: Tensor, how: Aggregation, own: float) -> Tensor:
        if not self._listed:  # The fused kernel reads the tiles, and needs no list.
            self.edge_index, self._listed = arcs(self.samples)[0], True
        return super().aggregate(x, how, own)

    def pool(self, x: Tensor, how: Pooling) -> Tensor:
        stacked = x.reshape(len(self.samples), self.samples.num_nodes, x.shape[1])
        if how == "sum" or not self.samples.num_nodes:
            return stacked.sum(1)
        return stacked.mean(1) if how == "mean" else stacked.amax(1)


class UnlikeCopies(Copies):
    """Samples that each have features of their own."""

    def for_each(self, x: Tensor) -> Tensor:
        return x


def spread_on_device(x: Tensor, *arrays: Array) -> Tensor:
    source, target, weight, own = (torch.from_numpy(a).to(x.device) for a in arrays)
    return (x * own[:, None]).index_add_(0, target, x[source].mul_(weight[:, None]))


def _spread_on_cpu(x: Tensor, *arrays: Array) -> Tensor:
    out = torch.empty(x.shape, dtype=x.dtype)
    _spread(x.detach().contiguous().numpy(), out.numpy(), *arrays)
    return out


class _Aggregate(torch.autograd.Function):
    """`_spread`, whose gradient is the same along the reversed arcs."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, *arrays: Array) -> Tensor:
        ctx.arrays = arrays
        return _spread_on_cpu(x, *arrays)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        source, target, weight, own = ctx.arrays
        return _spread_on_cpu(gradient, target, source, weight, own), None, None, None, None


@kernel
def _spread(x: Array, out: Array, source: Array, target: Array, weight: Array, own: Array) -> None:
    for node in range(len(x)):
        factor = own[node]
        for column in range(x.shape[1]):
            out[node, column] = factor * x[node, column]
    for arc in range(len(source)):
        u, v, factor = np.uint64(source[arc]), np.uint64(target[arc]), weight[arc]
        for column in range(x.shape[1]):
            out[v, column] += factor * x[u, column]


@kernel
def _by_target(index: Array, rows: Array, weight: Array, own: Array) -> tuple[Array, Array, Array]:
    """The rows that each node sums, its own first; where those start; and their weights."""
    starts, total = np.zeros(len(own) + 2, np.int64), len(own) + len(weight)
    listed, weights = np.empty(total, np.int32), np.empty(total, np.float32)
    for arc in range(len(weight)):
        starts[np.uint64(index[1, arc] + 2)] += 1
    for node in range(len(own)):
        at = starts[node + 1]
        listed[at], weights[at] = rows[node], own[node]
        starts[node + 1], starts[node + 2] = at + 1, at + 1 + starts[node + 2]
    for arc in range(len(weight)):
        after = np.uint64(index[1, arc] + 1)
        at = np.uint64(starts[after])
        listed[at], weights[at] = rows[np.uint64(index[0, arc])], weight[arc]
        starts[after] += 1
    return listed, starts[:-1], weights


@kernel
def _weigh(
    index: Array, loops: Array, nodes: int, gcn: bool, mean: bool, own: float
) -> tuple[Array, Array]:
    """The weight of each arc, and of each node for itself."""
    weight, itself = np.ones(index.shape[1], np.float32), np.full(nodes, own, np.float32)
    if not (gcn or mean):
        return weight, itself
    degree = np.full(nodes, gcn, np.float32)
    for arc in range(len(weight)):
        weight[arc] = mean or not loops[arc]
        degree[index[1, arc]] += weight[arc]
    scale = np.float32(1) / (np.sqrt(degree) if gcn else degree)
    for arc in range(len(weight)):
        weight[arc] *= scale[index[1, arc]] * (scale[index[0, arc]] if gcn else np.float32(1))
    return weight, itself + scale * scale if gcn else itself


@kernel
def _arcs(tiles: Tiles, count: int, n: int, directed: bool) -> tuple[Array, Array]:
    """A counting sort by source. Tiles are sorted, so each source's targets come in order."""
    cursor = np.zeros(count * n + 1, np.uint64)
    for tile in range(len(tiles.starts) - 1):
        for entry in range(tiles.starts[tile], tiles.starts[tile + 1]):
            u, v, word = tiles.u[entry], tiles.v[entry], tiles.lanes[entry]
            mirrored = np.uint64(not directed and u != v)
            while word != ZERO:
                first = np.uint64((tile * LANES + lowest_bit(word)) * n + 1)
                cursor[first + u] += ONE
                cursor[first + v] += mirrored
                word &= word - ONE
    cursor = np.cumsum(cursor)
    total = np.int64(cursor[-1])
    index, entries = np.empty((2, total), np.int64), np.empty(total, np.uint32)
    for tile in range(len(tiles.starts) - 1):
        for entry in range(tiles.starts[tile], tiles.starts[tile + 1]):
            u, v, word = tiles.u[entry], tiles.v[entry], tiles.lanes[entry]
            while word != ZERO:
                first = np.uint64((tile * LANES + lowest_bit(word)) * n)
                at = cursor[first + u]
                index[0, at], index[1, at], entries[at] = first + u, first + v, entry
                cursor[first + u] = at + ONE
                if not directed and u != v:
                    at = cursor[first + v]
                    index[0, at], index[1, at], entries[at] = first + v, first + u, entry
                    cursor[first + v] = at + ONE
                word &= word - ONE
    return index, entries
