"""The paper's base classifier: a histogram of the sample's degrees."""

import numpy as np

from graphcert._compiled import ONE, ZERO, count_bits, kernel, lowest_bit
from graphcert._noise.dropped_nodes import Joined
from graphcert._noise.samples import Samples
from graphcert._noise.tiles import LANES, Tiles
from graphcert._types import Array
from graphcert.models._kernels.kernel_model import KernelModel, Occurrences, joined_counts
from graphcert.models._vocabulary import mix, places


class VertexHistogram(KernelModel):
    """How many nodes have each degree in the sample, with a linear model on top.

    It is the paper's model for its synthetic task, and reads no node data. In a directed graph a
    degree counts the arcs in and out. A self loop counts twice.

    Args:
        task: `"class"`, or `"value"` for a regression.

    Attributes:
        classes: The labels of the score columns. It is `None` before training, and empty for a
            value or several targets.
        noise: The noise that it was trained with, or `None`.

    Raises:
        GraphCertError: If the task is unknown.
    """

    def __init__(self, *, task: str = "class") -> None:
        self._set_task(task)

    def _occurrences(self, samples: Samples) -> Occurrences:
        count, n = len(samples), samples.num_nodes
        ends = samples.edges + np.repeat(np.arange(count) * n, np.diff(samples.offsets))[:, None]
        degrees = np.bincount(ends.ravel(), minlength=count * n)
        return Occurrences(np.repeat(np.arange(count), n), _keys(degrees), np.ones(count * n))

    def _joined_occurrences(self, joined: Joined) -> Occurrences:
        degrees = np.bincount(joined.edges.ravel(), minlength=len(joined.members))
        return joined_counts(joined, _keys(degrees))

    def _add_weights(self, samples: Samples, scores: Array) -> None:
        degrees = np.arange(2 * samples.num_nodes + 1)
        by_degree = self._weights.take(places(self._table, _keys(degrees)), axis=1)
        _score(samples._tiles, samples.num_nodes, by_degree, scores)


@kernel
def _keys(degrees: Array) -> Array:
    keys = np.empty(len(degrees), np.uint64)
    for i in range(len(degrees)):
        keys[i] = mix(np.uint64(degrees[i] + 1))
    return keys


@kernel
def _score(tiles: Tiles, num_nodes: int, by_degree: Array, out: Array) -> None:
    count = out.shape[1]
    degrees = np.empty((num_nodes, LANES), np.uint32)
    present = np.empty(LANES, np.uint32)
    for tile in range(len(tiles.starts) - 1):
        degrees[:] = 0
        for entry in range(tiles.starts[tile], tiles.starts[tile + 1]):
            u, v, word = tiles.u[entry], tiles.v[entry], tiles.lanes[entry]
            if count_bits(word) > 4:
                for lane in range(LANES):
                    present[lane] = word >> np.uint64(lane) & ONE
                for lane in range(LANES):
                    degrees[u, lane] += present[lane]
                for lane in range(LANES):
                    degrees[v, lane] += present[lane]
                continue
            while word != ZERO:
                degrees[u, lowest_bit(word)] += 1
                degrees[v, lowest_bit(word)] += 1
                word &= word - ONE
        start, lanes = np.uint64(tile * LANES), np.uint64(min(LANES, count - tile * LANES))
        for label in range(len(out)):
            for node in range(num_nodes):
                for lane in range(lanes):
                    out[label, start + lane] += by_degree[label, degrees[node, lane]]
