"""All that a compiled search reads and writes, apart from its stack."""

from typing import NamedTuple

import numpy as np

from graphcert._methods.verification.attacker import Attacker
from graphcert._methods.verification.local.backward import Gradient
from graphcert._methods.verification.local.forward import Intervals, Values
from graphcert._methods.verification.local.knapsack import Knapsack, has_two_layers
from graphcert._methods.verification.local.rounding import Errors
from graphcert._methods.verification.local.state import MOST_ADDED, Field, State
from graphcert._types import Array
from graphcert.models._circuits.adjacency import IN, Adjacency
from graphcert.models._circuits.network import Network, Sizes


class Workspace(NamedTuple):
    """For one thread. Its arrays have room for the whole graph, and only a field's is touched."""

    network: Network
    sizes: Sizes
    graph: Adjacency
    attacker: Attacker
    state: State
    field: Field
    values: Values
    intervals: Intervals
    errors: Errors
    gradient: Gradient
    sack: Knapsack
    two_layers: bool
    # For each node as the far end of an addition: whether it may be, and the least change.
    may: Array
    changes: Array
    # Room for two lists of numbers.
    lists: tuple[Array, Array]

    @classmethod
    def of(
        cls, network: Network, sizes: Sizes, graph: Adjacency, attacker: Attacker
    ) -> "Workspace":
        field, n = Field.on(graph, network.depth), len(graph.loops)
        most_degree, arcs = int(np.diff(graph.starts[IN]).max()) + MOST_ADDED, len(field.edges)
        return cls(
            *(network, sizes, graph, attacker, State.of(attacker), field),
            Values.for_(network),
            Intervals.for_(network, most_degree),
            Errors.for_(network),
            Gradient.for_(network, len(attacker.ends)),
            Knapsack.for_(network, most_degree, arcs),
            bool(has_two_layers(network)),
            np.empty(n, bool),
            np.empty(n),
            (np.empty(most := n + arcs + attacker.counted.shape[1]), np.empty(most)),
        )
