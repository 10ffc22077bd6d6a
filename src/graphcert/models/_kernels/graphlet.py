"""Graphlet counts (Shervashidze et al., 2009), by Wernicke's enumeration (2006).

A subgraph's code holds, for its second node, third node and so on, that node's links to the nodes
before it. A link is one bit, or in a directed graph one bit for each direction.
"""

from functools import cache
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import ONE, ZERO, inlined, kernel
from graphcert._errors import GraphCertError, whole_number
from graphcert._noise.dropped_nodes import Joined
from graphcert._noise.samples import Samples, chunks
from graphcert._noise.tiles import Tiles
from graphcert._types import Array
from graphcert.models._kernels.adjacency import NeighbourLists, fill_adjacency, make_adjacency
from graphcert.models._kernels.kernel_model import KernelModel, Occurrences
from graphcert.models._vocabulary import mix, places

_LARGEST = 5
_MOST_COUNTS = 1 << 20


class Graphlet(KernelModel):
    """Counts of the small connected induced subgraphs, with a linear model on top.

    Graphlets (Shervashidze et al., 2009) have no node labels and no self loops. In a directed graph
    they are weakly connected, and are told apart by the directions of their arcs.

    Every subgraph is counted, so the model draws no random numbers. Its cost grows as the degrees
    to the power `size - 1`. On dense graphs, or graphs with hubs, lower `size` or use `WL`.

    Args:
        size: The most nodes in a subgraph: 3, 4 or 5.
        task: `"class"`, or `"value"` for a regression.

    Attributes:
        classes: The labels of the score columns. It is `None` before training, and empty for a
            value or several targets.
        noise: The noise that it was trained with, or `None`.

    Raises:
        GraphCertError: If an argument is out of range.
    """

    def __init__(self, *, size: int = 4, task: str = "class") -> None:
        self._set_task(task)
        self.size = whole_number(size, "size", 3)
        if self.size > _LARGEST:
            raise GraphCertError(f"size must be 3, 4 or {_LARGEST}; got {size!r}.")

    def _occurrences(self, samples: Samples) -> Occurrences:
        return self._listed(self._counts(samples), samples.directed)

    def _joined_occurrences(self, joined: Joined) -> Occurrences:
        # A dropped node has no edges, so it is in no graphlet but that of one node.
        counts = self._counts(joined.masked)
        counts[:, _shapes(self.size, joined.masked.directed).of_code[0]] = joined.sizes
        return self._listed(counts, joined.masked.directed)

    def _listed(self, counts: Array, directed: bool) -> Occurrences:
        row, shape = np.nonzero(counts)
        return Occurrences(row, _shapes(self.size, directed).keys[shape], counts[row, shape])

    def _add_weights(self, samples: Samples, scores: Array) -> None:
        keys, first = _shapes(self.size, samples.directed).keys, 0
        by_shape = self._weights.take(places(self._table, keys), axis=1)
        for chunk in chunks(samples, _MOST_COUNTS // len(keys)):
            _score(self._counts(chunk), by_shape, first, scores)
            first += len(chunk)

    def _counts(self, samples: Samples) -> Array:
        shapes = _shapes(self.size, samples.directed)
        counts = np.zeros((len(samples), len(shapes.keys)), np.int64)
        graphs = (samples._tiles, samples.num_nodes, samples.directed)
        _count(*graphs, self.size, shapes.of_code, counts)
        return counts


class _Shapes(NamedTuple):
    """The graphs on `size` nodes up to isomorphism. A smaller graphlet has isolated nodes added."""

    of_code: Array
    keys: Array


@cache
def _shapes(size: int, directed: bool) -> _Shapes:
    arcs = [arc for v in range(size) for u in range(v) for arc in [(u, v), (v, u)][: 1 + directed]]
    source, target = np.array(arcs).T
    bit = np.zeros((size, size), np.int64)
    bit[target, source] = 1 << np.arange(len(arcs))
    bit[source, target] = 1 << np.arange(len(arcs))
    orders = np.array(list(permutations(range(size))))
    moved = bit[orders[:, source], orders[:, target]]
    of_code = np.full(1 << len(arcs), 2**16 - 1, np.uint16)
    least: list[int] = []
    for code in range(len(of_code)):
        if of_code[code] == 2**16 - 1:
            of_code[moved @ (code >> np.arange(len(arcs)) & 1)] = len(least)
            least.append(2 * code + directed + 1)
    return _Shapes(of_code, _scrambled(np.array(least, np.uint64)))


@kernel
def _scrambled(words: Array) -> Array:
    return np.array([mix(mix(word)) for word in words])


@kernel
def _count(
    tiles: Tiles, num_nodes: int, directed: bool, size: int, shape_of: Array, counts: Array
) -> None:
    adjacency = make_adjacency(tiles, num_nodes)
    links, frontier = np.zeros(num_nodes, np.uint32), np.empty(num_nodes + 1, np.uint32)
    stack = np.empty((size, 3), np.uint64)
    for sample in range(len(counts)):
        fill_adjacency(tiles, sample, directed, adjacency)
        _enumerate(adjacency, 1 + directed, shape_of, links, frontier, stack, counts[sample])


@kernel
def _enumerate(
    adjacency: NeighbourLists,
    width: int,
    shape_of: Array,
    links: Array,
    frontier: Array,
    stack: Array,
    counts: Array,
) -> None:
    """Meet each connected set of nodes once, growing it from its lowest node.

    `links[v]` holds v's links to the nodes of the set, `width` bits for each. The nodes that may
    join next are `frontier[at:end]`; a node that has had its turn is not offered again.
    """
    starts, others, incoming = adjacency.starts, adjacency.others, adjacency.incoming
    for root in range(np.uint64(len(links))):
        frontier[0] = root
        level, at, end, code = 0, ZERO, ONE, ZERO
        while level or at < end:
            if at == end:
                level -= 1
                at, end, code = stack[level, 0], stack[level, 1], stack[level, 2]
                _unlink(starts, others, frontier[at - ONE], width * level, links)
                continue
            node, at, wider = frontier[at], at + ONE, end
            grown = code | np.uint64(links[node]) << np.uint64(width * level * (level - 1) // 2)
            counts[shape_of[grown]] += 1
            for arc in range(starts[node], starts[node + ONE]):
                other = frontier[wider] = others[arc]
                wider += np.uint64((links[other] == 0) & (other > root))
                links[other] |= 1 << width * level + incoming[arc]
            if level + 2 < len(stack):
                stack[level, 0], stack[level, 1], stack[level, 2] = at, end, code
                level, end, code = level + 1, wider, grown
                continue
            shift = np.uint64(width * level * (level + 1) // 2)
            for last in range(at, wider):
                counts[shape_of[grown | np.uint64(links[frontier[last]]) << shift]] += 1
            _unlink(starts, others, node, width * level, links)


@inlined
def _unlink(starts: Array, others: Array, node: Any, bits_kept: int, links: Array) -> None:
    for arc in range(starts[node], starts[node + ONE]):
        links[others[arc]] &= (1 << bits_kept) - 1


@kernel
def _score(counts: Array, by_shape: Array, first: int, out: Array) -> None:
    for label in range(len(out)):
        for sample in range(len(counts)):
            total = 0.0
            for shape in range(counts.shape[1]):
                total += counts[sample, shape] * by_shape[label, shape]
            out[label, first + sample] += total
