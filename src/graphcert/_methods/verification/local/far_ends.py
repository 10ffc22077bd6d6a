"""What an added edge can bring: bounds on the messages of all nodes, under a whole budget."""

from typing import NamedTuple

import numpy as np

from graphcert._compiled import bare_kernel
from graphcert._methods.verification.attacker import Attacker
from graphcert._methods.verification.local.forward import (
    FarEnds,
    Intervals,
    find_factors,
    receive,
    send,
)
from graphcert._methods.verification.local.rounding import (
    Errors,
    FarErrors,
    receive_errors,
    send_errors,
)
from graphcert._methods.verification.local.state import Field
from graphcert._types import Array
from graphcert.models._circuits.adjacency import Adjacency
from graphcert.models._circuits.network import GCN, NONE, Network, Sizes

_find_factors, _send, _receive = bare_kernel(find_factors), bare_kernel(send), bare_kernel(receive)
_send_errors, _receive_errors = bare_kernel(send_errors), bare_kernel(receive_errors)


class Anywhere(NamedTuple):
    """They hold in every variant with at most so many additions and deletions."""

    ends: FarEnds
    errors: FarErrors
    # From which they come.
    field: Field | None = None
    intervals: Intervals | None = None

    @classmethod
    def unread(cls, network: Network) -> "Anywhere":
        """For a search without additions."""
        width = len(network.slopes)
        errors = FarErrors(np.zeros((2, width)), np.zeros(len(network.layers)))
        return cls(FarEnds(np.zeros((1, width)), np.zeros((1, width))), errors)

    @classmethod
    def of(
        cls,
        network: Network,
        sizes: Sizes,
        graph: Adjacency,
        attacker: Attacker,
        additions: int,
        deletions: int,
    ) -> "Anywhere":
        field = Field.whole(graph, attacker, network.depth, additions, deletions)
        own, errors = Intervals.for_(network, int(field.losses.max())), Errors.for_(network)
        ends, worst = _empty(network), cls.unread(network).errors
        worst.cells[:] = sizes.cells.max(axis=0)
        _find_factors(field, own.factors, 0)
        factors = own.factors.copy()
        if not graph.directed:  # A far end has gained an arc itself.
            factors[:, 1] = 1 / np.sqrt(np.diff(field.starts) - field.losses + 2)
        for k, layer in enumerate(network.layers):
            _send(network, field, k, own)
            _send_errors(network, sizes, field, k, errors)
            if layer["how"] != NONE:
                columns = _take_messages(ends, layer, own, factors)
                worst.messages[:, columns] = errors.messages[:, :, columns].max(axis=1)
            _receive(network, field, k, own, own, ends, -1)
            _receive_errors(network, sizes, field, k, errors, worst, own[:2], 1)
        return cls(ends, worst, field, own)

    def joined_to(self, network: Network, directed: bool, target: int, more: int) -> FarEnds:
        """Tighter ends for additions at the target, beside which there are `more` at most."""
        assert self.field is not None and self.intervals is not None
        field = self.field._replace(gains=self.field.gains.clip(0, more))
        own, ends = Intervals.for_(network, int(field.losses.max())), _empty(network)
        _find_factors(field, own.factors, int(not directed))
        last = np.flatnonzero(network.layers["how"] != NONE)[-1]
        for k, layer in enumerate(network.layers[: last + 1]):
            _send(network, field, k, own)
            if layer["how"] != NONE:
                _take_messages(ends, layer, own, own.factors)
            if k < last:
                joined = -1 if directed else target
                _receive(network, field, k, own, self.intervals, self.ends, joined)
        return ends


def _empty(network: Network) -> FarEnds:
    nodes, width = network.base.shape
    return FarEnds(np.zeros((nodes + 1, width)), np.zeros((nodes + 1, width)))


def _take_messages(ends: FarEnds, layer: np.void, own: Intervals, factors: Array) -> slice:
    columns = slice(layer["first"], layer["end"])
    low, high = own.low.messages[:, columns], own.high.messages[:, columns]
    if layer["how"] == GCN:
        least, most = factors[:, :1], factors[:, 1:]
        low, high = np.minimum(low * least, low * most), np.maximum(high * least, high * most)
    ends.low[:-1, columns], ends.high[:-1, columns] = low, high
    ends.low[-1, columns], ends.high[-1, columns] = low.min(axis=0), high.max(axis=0)
    return columns
