"""How far the model's float32 scores can lie from the network's, in any variant of a field."""

from typing import NamedTuple

import numpy as np

from graphcert._compiled import bare
from graphcert._methods.verification.local.forward import (
    Values,
    add_scaled,
    degree,
    fill,
    gcn_factor,
    loops_at,
    of_layer,
    own_factor,
)
from graphcert._methods.verification.local.state import Field
from graphcert._types import Array
from graphcert.models._circuits.balls import gamma
from graphcert.models._circuits.network import GCN, NONE, Network, Sizes

SIZE, ERROR = 0, 1


class Errors(NamedTuple):
    """For each slot, the most that its numbers can be in size, and then in error."""

    rows: Array
    messages: Array

    @classmethod
    def for_(cls, network: Network) -> "Errors":
        return cls(*(np.zeros((2, *network.base.shape)) for _ in range(2)))


class FarErrors(NamedTuple):
    """The same for the worst message of any node, and the most cells that one has, by layer."""

    messages: Array
    cells: Array


@bare
def _start(
    out: Array, fixed: Array, row: Array, matrix: Array, first: int, end: int, at: int
) -> None:
    fill(out, 0.0)
    add_scaled(out, 1.0, fixed)
    for read in range(first, end):
        add_scaled(out, row[read], matrix[read][at:])


@bare
def send_errors(network: Network, sizes: Sizes, field: Field, k: int, errors: Errors) -> None:
    layer = network.layers[k]
    for slot in range(field.within[layer.reach + 1] if layer.how != NONE else 0):
        for kind in range(2):
            out, row = of_layer(errors.messages[kind], slot, layer), errors.rows[kind, slot]
            fixed = of_layer(sizes.message[kind], field.nodes[slot], layer)
            _start(out, fixed, row, sizes.sent, layer.sent_first, layer.sent_end, layer.first)


@bare
def _after_relu(size: Array, error: Array, low: Array, high: Array, slope: float) -> None:
    for at in range(len(size)):
        least, most = low[at] - error[at], high[at] + error[at]
        size[at] = max(abs(max(least, slope * least)), abs(max(most, slope * most)))
        if most <= 0:
            error[at] *= slope
        size[at] += error[at]


@bare
def receive_errors(
    network: Network,
    sizes: Sizes,
    field: Field,
    k: int,
    errors: Errors,
    far: FarErrors,
    ends: tuple[Values, Values],
    still: int,
) -> None:
    """With `still` at 0 for the field as it is, and at 1 for all that can still be done to it.
    The rows lie between the `ends`."""
    layer = network.layers[k]
    for slot in range(field.within[layer.reach]):
        node, roundings = field.nodes[slot], float(layer.roundings)
        for kind in range(2):
            out, row = of_layer(errors.rows[kind], slot, layer), errors.rows[kind, slot]
            fixed, messages = of_layer(sizes.base[kind], node, layer), errors.messages[kind]
            _start(out, fixed, row, sizes.root, layer.root_first, layer.root_end, layer.first)
            if layer.how == NONE:
                continue
            loops, gains = loops_at(field, slot, layer), still * field.gains[slot]
            terms = degree(field, slot) + loops
            own = own_factor(layer.how, terms - still * field.losses[slot])
            add_scaled(out, own * loops, of_layer(messages, slot, layer))
            add_scaled(out, own * gains, of_layer(far.messages, kind, layer))
            cells = sizes.cells[node, k] + gains * far.cells[k]
            for arc in range(field.starts[slot], field.starts[slot + 1]):
                source, factor = field.sources[arc], own
                if layer.how == GCN:
                    factor *= gcn_factor(degree(field, source) - still * field.losses[source])
                add_scaled(out, factor, of_layer(messages, source, layer))
                cells += sizes.cells[field.nodes[source], k]
            roundings = layer.roundings + terms + gains + min(cells, layer.most_cells)
        size, error = (
            of_layer(errors.rows[SIZE], slot, layer),
            of_layer(errors.rows[ERROR], slot, layer),
        )
        add_scaled(error, gamma(roundings), size)
        low, high = of_layer(ends[0].rows, slot, layer), of_layer(ends[1].rows, slot, layer)
        _after_relu(size, error, low, high, layer.slope)


@bare
def find_slack(
    network: Network,
    sizes: Sizes,
    field: Field,
    errors: Errors,
    far: FarErrors,
    ends: tuple[Values, Values],
    still: int,
    own: int,
    slack: Array,
) -> None:
    """For each rival, the lead past which the model surely ranks the two as the network does."""
    for k in range(len(network.layers)):
        send_errors(network, sizes, field, k, errors)
        receive_errors(network, sizes, field, k, errors, far, ends, still)
    error = of_layer(errors.rows[ERROR], 0, network.layers[len(network.layers) - 1])
    for rival in range(len(slack)):
        total = error[own] + error[rival]
        slack[rival] = total if total < np.inf else np.inf
