"""A graph convolution of fixed node features, a ReLU and pooling, for many samples at a time.

It reads the tiles as they are, and no sample's hidden layer is ever written to memory. Samples are
the last axis of every array, so each inner loop is a vector operation.
"""

from typing import Any

import numpy as np

from graphcert._compiled import inlined, kernel
from graphcert._noise.samples import Samples
from graphcert._noise.tiles import LANES, Tiles
from graphcert._types import Array

# The inner loop takes this many input columns at once.
_GROUP = 4
# Past these, matrix products win, or the sums leave the cache.
_MOST_COLUMNS = 16
_MOST_SUMS = 1 << 13
# Samples in one pass: enough to pay for starting a vector loop.
_PASS = 4 * LANES


def fits(x: Array) -> bool:
    columns = int(x.any(axis=0).sum())
    small = columns <= _MOST_COLUMNS and 0 < len(x) * max(columns, _GROUP) <= _MOST_SUMS
    return bool(small and np.isfinite(x).all())


def pooled_convolution(
    samples: Samples, x: Array, weight: Array, base: Array, how: str, relu: bool, pooling: str
) -> Array:
    """pool(relu(aggregate(x) @ weight.T + base)), where `base` has a row per node."""
    # One-hot features leave most columns empty in any one graph.
    used = np.flatnonzero(x.any(axis=0))
    width = max(1, -(-len(used) // _GROUP)) * _GROUP
    inputs, weights = (np.zeros((len(a), width), np.float32) for a in (x, weight))
    inputs[:, : len(used)], weights[:, : len(used)] = x[:, used], weight[:, used]
    out = np.empty((len(weight), -(-len(samples) // LANES) * LANES), np.float32)
    layer = (weights, np.ascontiguousarray(base), np.float32(0 if relu else -np.inf))
    kind = (samples.directed, how == "gcn", how == "mean")
    _run(samples._tiles, kind, inputs, layer, pooling == "max", out)
    if pooling == "mean":
        out /= len(x)
    return out[:, : len(samples)].T


@kernel
def _run(tiles: Tiles, kind: Any, x: Array, layer: Any, highest: bool, out: Array) -> None:
    sums = np.empty((len(x), x.shape[1], _PASS), np.float32)
    for first in range(0, out.shape[1], _PASS):
        lanes = min(_PASS, out.shape[1] - first)
        sums.fill(0)
        for at in range(0, lanes, LANES):
            _aggregate(
                tiles, (first + at) // LANES, kind, x, sums, np.uint64(at), min(LANES, lanes)
            )
        _transform_and_pool(sums, lanes, layer, highest, out, np.uint64(first))


@kernel
def _aggregate(
    tiles: Tiles, tile: int, kind: Any, x: Array, sums: Array, at: Any, width: int
) -> None:
    """Put the aggregate of x over each node's in-neighbours in `sums[node, column, at + lane]`.

    `width` is always 64. Were it a constant, the loops would be unrolled and not vectorised.
    """
    directed, gcn, mean = kind
    lanes, one = np.uint64(width), np.float32(1)
    present = np.empty(LANES, np.float32)
    degree = np.full((len(x), LANES), gcn, np.float32)
    for entry in range(tiles.starts[tile], tiles.starts[tile + 1] if gcn or mean else 0):
        u, v = tiles.u[entry], tiles.v[entry]
        _unpack(tiles.lanes[entry], lanes, present)
        if mean or u != v:
            for lane in range(lanes):
                degree[v, lane] += present[lane]
        if not directed and u != v:
            for lane in range(lanes):
                degree[u, lane] += present[lane]
    sending = one / np.sqrt(degree) if gcn else np.ones_like(degree)
    receiving = one / np.maximum(degree, one) if mean else sending
    present.fill(1)
    for node in range(len(x) if gcn else 0):
        _send(x, node, node, present, sending, sums, at, lanes)
    for entry in range(tiles.starts[tile], tiles.starts[tile + 1]):
        u, v = tiles.u[entry], tiles.v[entry]
        _unpack(tiles.lanes[entry], lanes, present)
        if not gcn or u != v:
            _send(x, u, v, present, sending, sums, at, lanes)
        if not directed and u != v:
            _send(x, v, u, present, sending, sums, at, lanes)
    for node in range(len(x)):
        for column in range(x.shape[1]):
            for lane in range(lanes):
                sums[node, column, at + lane] *= receiving[node, lane]


@inlined
def _unpack(word: Any, lanes: Any, present: Array) -> None:
    for lane in range(lanes):
        present[lane] = np.int32(word >> lane & np.uint64(1))


@inlined
def _send(
    x: Array, u: int, v: int, present: Array, scale: Array, sums: Array, at: Any, lanes: Any
) -> None:
    for column in range(x.shape[1]):
        value = x[u, column]
        if value != 0:
            for lane in range(lanes):
                sums[v, column, at + lane] += value * present[lane] * scale[u, lane]


@kernel
def _transform_and_pool(
    sums: Array, lanes: int, layer: Any, highest: bool, out: Array, at: Any
) -> None:
    weights, base, floor = layer
    pooled, rest = np.empty(lanes, np.float32), np.zeros(lanes, np.float32)
    for unit in range(len(weights)):
        pooled.fill(floor if highest else 0)
        for node in range(len(sums)):
            for first in range(_GROUP, weights.shape[1], _GROUP):
                w = _group(weights, unit, first)
                for lane in range(lanes):
                    earlier = rest[lane] if first > _GROUP else np.float32(0)
                    rest[lane] = earlier + _dot(w, sums, node, first, lane)
            w, bias = _group(weights, unit, 0), base[node, unit]
            if highest:
                for lane in range(lanes):
                    value = _dot(w, sums, node, 0, lane) + (bias + rest[lane])
                    # Without the sum this becomes a conditional store, which is not vectorised.
                    pooled[lane] = max(pooled[lane], value) + np.float32(0)
            else:
                for lane in range(lanes):
                    value = _dot(w, sums, node, 0, lane) + (bias + rest[lane])
                    pooled[lane] += value if value > floor else floor
        for lane in range(lanes):
            out[unit, at + np.uint64(lane)] = pooled[lane]


@inlined
def _group(weights: Array, unit: int, first: int) -> Any:
    left = (weights[unit, first], weights[unit, first + 1])
    return left, (weights[unit, first + 2], weights[unit, first + 3])


@inlined
def _dot(w: Any, sums: Array, node: int, first: int, lane: int) -> Any:
    left = w[0][0] * sums[node, first, lane] + w[0][1] * sums[node, first + 1, lane]
    right = w[1][0] * sums[node, first + 2, lane] + w[1][1] * sums[node, first + 3, lane]
    return left + right
