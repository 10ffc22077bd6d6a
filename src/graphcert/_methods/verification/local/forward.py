"""A network's rows on a field: as they are, and as intervals over what an attack can still do."""

from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import bare, inlined
from graphcert._methods.verification.local.state import Field, listed
from graphcert._types import Array
from graphcert.models._circuits.network import GCN, MEAN, NONE, Network


class Values(NamedTuple):
    """For each slot: the rows before their ReLUs, and the messages."""

    rows: Array
    messages: Array

    @classmethod
    def for_(cls, network: Network) -> "Values":
        """A layer may read, with weights of 0, columns that were never written. So they must be
        finite."""
        return cls(np.zeros(network.base.shape), np.zeros(network.base.shape))


class Intervals(NamedTuple):
    low: Values
    high: Values
    # For each slot, the least and the most that GCN's factor can be.
    factors: Array
    # Room for a sum, and for the most harmful messages.
    scratch: Array

    @classmethod
    def for_(cls, network: Network, most_degree: int) -> "Intervals":
        nodes, width = network.base.shape
        ends = Values.for_(network), Values.for_(network)
        return cls(*ends, np.empty((nodes, 2)), np.empty((most_degree + 4, width)))


class FarEnds(NamedTuple):
    """What each node can send along an added arc, with its own factor. The last row holds all."""

    low: Array
    high: Array


@inlined
def of_layer(rows: Array, at: int, layer: Any) -> Array:
    return rows[at][layer.first : layer.end]  # type: ignore[no-any-return]


@bare
def degree(field: Field, slot: int) -> int:
    return int(field.starts[slot + 1] - field.starts[slot])


@bare
def loops_at(field: Field, slot: int, layer: Any) -> int:
    return int(layer.added_loops + layer.stored_loops * field.loops[slot])


@bare
def gcn_factor(arcs: int) -> float:
    return float(1 / np.sqrt(arcs + 1))


@bare
def own_factor(how: int, terms: int) -> float:
    """What a node multiplies the sum of so many messages by, those of its loops included."""
    if how == GCN:
        return float(1 / np.sqrt(terms))
    return 1 / terms if how == MEAN and terms else 1.0


@bare
def add_scaled(out: Array, factor: float, row: Array) -> None:
    for at in range(len(out)):
        out[at] += factor * row[at]


@bare
def copy(out: Array, row: Array) -> None:
    for at in range(len(out)):
        out[at] = row[at]


@bare
def fill(out: Array, value: float) -> None:
    for at in range(len(out)):
        out[at] = value


@bare
def _add_product(
    out: Array, row: Array, slopes: Array, matrix: Array, first: int, end: int, column: int
) -> None:
    for read in range(first, end):
        value = max(row[read], slopes[read] * row[read])
        if value:
            weights = matrix[read][column:]
            for at in range(len(out)):
                out[at] += value * weights[at]


@bare
def evaluate(network: Network, field: Field, values: Values) -> None:
    rows, messages, slopes = values.rows, values.messages, network.slopes
    for k in range(len(network.layers)):
        layer = network.layers[k]
        for slot in range(field.within[layer.reach + 1] if layer.how != NONE else 0):
            out = of_layer(messages, slot, layer)
            copy(out, of_layer(network.message, field.nodes[slot], layer))
            first, end = layer.sent_first, layer.sent_end
            _add_product(out, rows[slot], slopes, network.sent, first, end, layer.first)
        for slot in range(field.within[layer.reach]):
            out = of_layer(rows, slot, layer)
            copy(out, of_layer(network.base, field.nodes[slot], layer))
            first, end = layer.root_first, layer.root_end
            _add_product(out, rows[slot], slopes, network.root, first, end, layer.first)
            if layer.how == NONE:
                continue
            loops, gcn = loops_at(field, slot, layer), layer.how == GCN
            own = own_factor(layer.how, degree(field, slot) + loops)
            if loops:
                add_scaled(out, own * (own if gcn else loops), of_layer(messages, slot, layer))
            for arc in range(field.starts[slot], field.starts[slot + 1]):
                source = field.sources[arc]
                factor = own * gcn_factor(degree(field, source)) if gcn else own
                add_scaled(out, factor, of_layer(messages, source, layer))


@bare
def _add_interval_product(
    low: Array,
    high: Array,
    least: Array,
    most: Array,
    slopes: Array,
    matrix: Array,
    first: int,
    end: int,
    column: int,
) -> None:
    for read in range(first, end):
        one = max(least[read], slopes[read] * least[read])
        other = max(most[read], slopes[read] * most[read])
        if one or other:
            weights = matrix[read][column:]
            for at in range(len(low)):
                low[at] += min(one * weights[at], other * weights[at])
                high[at] += max(one * weights[at], other * weights[at])


@bare
def find_factors(field: Field, factors: Array, more: int) -> None:
    """Each slot surely gets `more` arcs besides."""
    for slot in range(listed(field)):
        arcs = degree(field, slot) + more
        factors[slot, 0] = gcn_factor(arcs + field.gains[slot])
        factors[slot, 1] = gcn_factor(arcs - field.losses[slot])


@bare
def send(network: Network, field: Field, k: int, own: Intervals) -> None:
    layer = network.layers[k]
    for slot in range(field.within[layer.reach + 1] if layer.how != NONE else 0):
        low, high = (
            of_layer(own.low.messages, slot, layer),
            of_layer(own.high.messages, slot, layer),
        )
        copy(low, of_layer(network.message, field.nodes[slot], layer))
        copy(high, low)
        ends = own.low.rows[slot], own.high.rows[slot]
        reads = layer.sent_first, layer.sent_end, layer.first
        _add_interval_product(low, high, *ends, network.slopes, network.sent, *reads)


@bare
def keep_least(kept: Array, count: int, row: Array) -> None:
    """Merge a row into the `count` least of each column, which are sorted. It spoils the row."""
    for place in range(count):
        known = kept[place]
        for at in range(len(row)):
            known[at], row[at] = min(known[at], row[at]), max(known[at], row[at])


@bare
def _add_most(
    out: Array,
    sign: float,
    field: Field,
    slot: int,
    layer: Any,
    own: Array,
    others: Array,
    own_factors: Array,
    factors: Array,
    far: Array,
    joined: int,
    scratch: Array,
) -> None:
    """Add the greatest aggregate; or with a sign of -1, the least. `own`, `others` and `far` are
    that end of the messages."""
    width, gcn, losses, gains = len(out), layer.how == GCN, field.losses[slot], field.gains[slot]
    total, row, most, lost = scratch[0][:width], scratch[1][:width], scratch[2][:width], scratch[3:]
    fill(total, 0.0)
    for place in range(losses):
        fill(lost[place][:width], np.inf)
    first, end, terms = field.starts[slot], field.starts[slot + 1], 0
    for arc in range(first, end + 2):
        times, source, rows, scales = 1, joined, others, factors
        if arc < end:
            source = field.sources[arc]
        elif arc == end:
            times, source, rows, scales = loops_at(field, slot, layer), slot, own, own_factors
        if source < 0 or not times:
            continue
        message, terms = of_layer(rows, source, layer), terms + times
        least, greatest = (scales[source, 0], scales[source, 1]) if gcn else (1.0, 1.0)
        for at in range(width):
            row[at] = max(sign * least * message[at], sign * greatest * message[at])
            total[at] += times * row[at]
        if arc < end and field.undecided[arc]:
            keep_least(lost, losses, row)
    fill(most, -np.inf)
    for count in range(losses + 1):
        if count:
            add_scaled(total, -1.0, lost[count - 1])
        left = terms - count
        alone, with_all = own_factor(layer.how, left), own_factor(layer.how, left + gains)
        for at in range(width):
            kept = total[at] if left else 0.0
            gained = kept + gains * sign * far[at] if gains else kept
            most[at] = max(most[at], alone * kept, with_all * gained)
            if gcn:  # Its factor and its sum can peak at different numbers of additions.
                most[at] = max(most[at], alone * max(kept, gained), with_all * max(kept, gained))
    add_scaled(out, sign, most)


@bare
def receive(
    network: Network,
    field: Field,
    k: int,
    own: Intervals,
    others: Intervals,
    far: FarEnds,
    joined: int,
) -> None:
    """A slot's neighbours send the messages of `others`. So does the slot `joined`, unless -1."""
    layer, every = network.layers[k], len(far.low) - 1
    for slot in range(field.within[layer.reach]):
        low, high = of_layer(own.low.rows, slot, layer), of_layer(own.high.rows, slot, layer)
        copy(low, of_layer(network.base, field.nodes[slot], layer))
        copy(high, low)
        ends = own.low.rows[slot], own.high.rows[slot]
        reads = layer.root_first, layer.root_end, layer.first
        _add_interval_product(low, high, *ends, network.slopes, network.root, *reads)
        for upper in range(0 if layer.how == NONE else 2):
            _add_most(
                high if upper else low,
                1.0 if upper else -1.0,
                field,
                slot,
                layer,
                own.high.messages if upper else own.low.messages,
                others.high.messages if upper else others.low.messages,
                own.factors,
                others.factors,
                of_layer(far.high if upper else far.low, every, layer),
                joined,
                own.scratch,
            )


@bare
def find_intervals(network: Network, field: Field, own: Intervals, far: FarEnds) -> None:
    find_factors(field, own.factors, 0)
    for k in range(len(network.layers)):
        send(network, field, k, own)
        receive(network, field, k, own, own, far, -1)
