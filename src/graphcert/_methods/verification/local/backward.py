"""A lower bound on the target's margin that is linear in the flips, for a network of any depth.

One pass backward bounds the change of each row from what it is now. A ReLU is relaxed to a line.
Where nothing varies below it but the node's own arcs, it is relaxed to two lines that meet at the
row as it is, so that a node which no flip touches costs nothing.
"""

from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import bare
from graphcert._methods.verification.local.forward import (
    FarEnds,
    Intervals,
    Values,
    add_scaled,
    degree,
    fill,
    gcn_factor,
    loops_at,
    of_layer,
    own_factor,
)
from graphcert._methods.verification.local.state import Field, listed
from graphcert._types import Array
from graphcert.models._circuits.network import GCN, MEAN, NONE, Network

GROWS, SHRINKS = 0, 1


class Gradient(NamedTuple):
    """A change d of a slot's row changes the margin by at least min(up * d, down * d)."""

    up: Array
    down: Array
    messages: Array
    # For a mean: the ends of the mean of the messages that it has now.
    mean_low: Array
    mean_high: Array
    # For each slot, the least change for each unit by which GCN's factor grows, or shrinks.
    by_factor: Array
    # The least change by deleting each edge; and by an addition at each slot, through its factor.
    deleting: Array
    adding: Array
    scratch: Array

    @classmethod
    def for_(cls, network: Network, edges: int) -> "Gradient":
        nodes, width = shape = network.base.shape
        shapes: list[Any] = [*[shape] * 5, (nodes, 2), edges, nodes, (1, width)]
        return cls._make(map(np.zeros, shapes))


@bare
def _least_from(
    up: Array, down: Array, low: Array, high: Array, from_low: Array, from_high: Array
) -> float:
    """For the change from one interval to another."""
    total = 0.0
    for at in range(len(up)):
        one, other = low[at] - from_high[at], high[at] - from_low[at]
        total += min(min(up[at] * one, down[at] * one), min(up[at] * other, down[at] * other))
    return total


@bare
def _scaled(change: float, least: float, most: float) -> float:
    return change * (most if change < 0 else least)


@bare
def _relax(up: Array, down: Array, now: Array, low: Array, high: Array, layer: Any) -> float:
    """From coefficients after the ReLU, in `up`, to those before it. Returns the constant."""
    slope, constant = layer.slope, 0.0
    pinned = layer.root_end == 0 and layer.sent_end == 0
    for at in range(len(up)):
        weight, z = up[at], now[at]
        least, most = min(low[at], z), max(high[at], z)
        up[at] = down[at] = weight if z > 0 else weight * slope
        if weight >= 0 or slope == 1 or (least >= 0 and z > 0) or most <= 0:
            continue
        value = max(z, slope * z)
        if not pinned:
            chord = (most - slope * least) / (most - least)
            up[at] = down[at] = weight * chord
            constant += weight * (slope * least + chord * (z - least) - value)
        elif z > 0:
            down[at] = weight * (value - slope * least) / (z - least)
        else:
            up[at] = weight * (most - value) / (most - z)
    return constant


@bare
def _pull(out: Array, matrix: Array, first: int, end: int, column: int, given: Array) -> None:
    for read in range(first, end):
        weights, total = matrix[read][column:], 0.0
        for at in range(len(given)):
            total += weights[at] * given[at]
        out[read] += total


@bare
def _through_arcs(
    field: Field, slot: int, layer: Any, bounds: Intervals, gradient: Gradient, surely: int
) -> None:
    """On to the messages as they are weighed now, and to the flips that change those weights. The
    slot will gain `surely` arcs or more."""
    up, down = of_layer(gradient.up, slot, layer), of_layer(gradient.down, slot, layer)
    lows, highs, factors = bounds.low.messages, bounds.high.messages, bounds.factors
    first, end, loops = field.starts[slot], field.starts[slot + 1], loops_at(field, slot, layer)
    terms, gcn = end - first + loops, layer.how == GCN
    own = own_factor(layer.how, terms)
    mean_low, mean_high = (
        of_layer(gradient.mean_low, slot, layer),
        of_layer(gradient.mean_high, slot, layer),
    )
    fill(mean_low, 0.0)
    fill(mean_high, 0.0)
    for arc in range(first, end + (loops > 0)):
        source, times = (field.sources[arc], 1) if arc < end else (slot, loops)
        low, high = of_layer(lows, source, layer), of_layer(highs, source, layer)
        if layer.sent_end:
            factor = own * (gcn_factor(degree(field, source)) if gcn else times)
            add_scaled(of_layer(gradient.messages, source, layer), factor, up)
        if layer.how == MEAN:
            add_scaled(mean_low, own * times, low)
            add_scaled(mean_high, own * times, high)
        elif gcn:
            grows = _least_from(up, down, low, high, mean_low, mean_high)
            shrinks = _least_from(up, down, mean_low, mean_high, low, high)
            gradient.by_factor[source, GROWS] += own * grows
            gradient.by_factor[source, SHRINKS] += own * shrinks
            least, most = factors[source, 0], factors[source, 1]
            gradient.by_factor[slot, GROWS] += _scaled(grows, least, most)
            gradient.by_factor[slot, SHRINKS] += _scaled(shrinks, least, most)
    if not field.losses[slot]:
        return
    least = own_factor(layer.how, terms + field.gains[slot])
    most, total = own_factor(layer.how, terms - field.losses[slot] + surely), 0.0
    for arc in range(first, end):
        if field.undecided[arc]:
            source = field.sources[arc]
            low, high = of_layer(lows, source, layer), of_layer(highs, source, layer)
            change = _scaled(_least_from(up, down, mean_low, mean_high, low, high), least, most)
            change = _scaled(change, factors[source, 0], factors[source, 1]) if gcn else change
            gradient.deleting[field.edges[arc]] += change
            total += change
    if layer.how == MEAN and field.losses[slot] == terms:  # The mean of nothing is 0.
        nothing = gradient.scratch[0][: len(up)]
        fill(nothing, 0.0)
        excess = max(0.0, total - _least_from(up, down, nothing, nothing, mean_low, mean_high))
        for arc in range(first, end):
            gradient.deleting[field.edges[arc]] -= excess / terms


@bare
def pull_back(
    network: Network,
    field: Field,
    values: Values,
    bounds: Intervals,
    gradient: Gradient,
    own: int,
    rival: int,
    at_target: int,
    until: int,
) -> float:
    """The margin is at least the result, plus each deletion's entry in `deleting`, plus what
    `add_gains` gives for both ends of each addition. The target will get exactly `at_target`.

    With `until` at a layer, it stops once that layer's ReLU is relaxed, and else it is -1.
    """
    last, slots = len(network.layers) - 1, listed(field)
    for k in range(last + 1):
        layer = network.layers[k]
        for slot in range(field.within[layer.reach] if until < 0 else 1):
            fill(of_layer(gradient.up, slot, layer), 0.0)
    for slot in range(slots if until < 0 else 0):
        fill(gradient.by_factor[slot], 0.0)
        for arc in range(field.starts[slot], field.starts[slot + 1]):
            if field.undecided[arc]:
                gradient.deleting[field.edges[arc]] = 0.0
    scores, weights = (
        of_layer(values.rows, 0, network.layers[last]),
        of_layer(gradient.up, 0, network.layers[last]),
    )
    weights[own], weights[rival], constant = 1.0, -1.0, scores[own] - scores[rival]
    for k in range(last, max(until, 0) - 1, -1):
        layer = network.layers[k]
        senders = field.within[layer.reach + 1] if layer.sent_end and k != until else 0
        for slot in range(senders):
            fill(of_layer(gradient.messages, slot, layer), 0.0)
        for slot in range(field.within[layer.reach]):
            up, now = of_layer(gradient.up, slot, layer), of_layer(values.rows, slot, layer)
            low, high = (
                of_layer(bounds.low.rows, slot, layer),
                of_layer(bounds.high.rows, slot, layer),
            )
            constant += _relax(up, of_layer(gradient.down, slot, layer), now, low, high, layer)
            _pull(
                gradient.up[slot], network.root, layer.root_first, layer.root_end, layer.first, up
            )
            if layer.how != NONE and k != until:
                _through_arcs(field, slot, layer, bounds, gradient, 0 if slot else at_target)
        for slot in range(senders):
            given = of_layer(gradient.messages, slot, layer)
            _pull(
                gradient.up[slot],
                network.sent,
                layer.sent_first,
                layer.sent_end,
                layer.first,
                given,
            )
    for slot in range(slots if until < 0 else 0):
        # GCN's factor is convex in the degree, so chords bound it.
        factor, losses = gcn_factor(degree(field, slot)), field.losses[slot]
        shrinks = factor - gcn_factor(degree(field, slot) + 1)
        gradient.adding[slot] = shrinks * min(0.0, gradient.by_factor[slot, SHRINKS])
        harm = gradient.by_factor[slot, GROWS]
        if losses and harm < 0:
            harm *= (gcn_factor(degree(field, slot) - losses) - factor) / losses
            for arc in range(field.starts[slot], field.starts[slot + 1]):
                if field.undecided[arc]:
                    gradient.deleting[field.edges[arc]] += harm
    return float(constant)


@bare
def add_gains(
    network: Network,
    field: Field,
    gradient: Gradient,
    far: FarEnds,
    slot: int,
    surely: int,
    may: Array,
    first: int,
    out: Array,
) -> None:
    """Add to `out` the least change by an arc into the slot, from each row of `far` that `may`
    marks. Both start at the row `first`. The slot will gain `surely` arcs or more, if any."""
    for at in range(len(out)):
        out[at] += gradient.adding[slot]
    for k in range(len(network.layers)):
        layer = network.layers[k]
        if layer.how == NONE or slot >= field.within[layer.reach]:
            continue
        terms = degree(field, slot) + loops_at(field, slot, layer)
        least = own_factor(layer.how, terms + field.gains[slot])
        most = own_factor(layer.how, terms - field.losses[slot] + max(1, surely))
        up, down = of_layer(gradient.up, slot, layer), of_layer(gradient.down, slot, layer)
        mean_low, mean_high = (
            of_layer(gradient.mean_low, slot, layer),
            of_layer(gradient.mean_high, slot, layer),
        )
        for at in range(len(out)):
            if may[at]:
                low, high = (
                    of_layer(far.low, first + at, layer),
                    of_layer(far.high, first + at, layer),
                )
                out[at] += _scaled(
                    _least_from(up, down, low, high, mean_low, mean_high), least, most
                )
