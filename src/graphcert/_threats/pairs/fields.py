"""For many targets of a local model: where a flip must lie to matter to each."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphcert._compiled import kernel
from graphcert._graphs.graph import Graph
from graphcert._types import Array

# Of all fields together: the arcs that are followed to find them, and the entries that are kept.
_MOST_STEPS, _MOST_ENTRIES = 400_000_000, 10_000_000
_LEAST_STEPS_EACH = 2_000


class _Arcs(NamedTuple):
    """Node v reads `others[starts[v]:starts[v + 1]]`, along the edges with those `numbers`."""

    starts: Array
    others: Array
    numbers: Array


class Fields(NamedTuple):
    """An answer reads the arcs into the nodes that are fewer than `hops` away, and no others.

    Each method gives a row for each target but those whose fields are too large to list, and which
    targets those rows are. A target with the cost c can break only if its row, weighted by an
    attack, sums to c or more.
    """

    graph: Graph
    hops: int
    # Whether the arcs out of a node count too, as they do in an undirected graph.
    both_ways: bool

    def of_deletions(
        self, targets: Array, costs: Array, deletable: Array
    ) -> tuple[sparse.csc_array, Array]:
        """A column for each edge but the self loops. Deletions only shrink a field."""
        return self._listed(targets, costs, deletable, len(deletable), False)

    def of_ends(self, targets: Array, costs: Array) -> tuple[sparse.csc_array, Array]:
        """A column for each node, weighted by the flips that it feels.

        An edge that is added at the rim of a field leaves the field as it is, and so counts as one
        flip. Further in, it brings nodes whose own edges matter, and so counts as the whole cost.
        """
        return self._listed(targets, costs, np.empty(0, bool), self.graph.num_nodes, True)

    def _listed(
        self, targets: Array, costs: Array, deletable: Array, width: int, of_nodes: bool
    ) -> tuple[sparse.csc_array, Array]:
        steps = max(_LEAST_STEPS_EACH, _MOST_STEPS // max(1, len(targets)))
        asked = self._arcs(), self.hops, of_nodes, deletable, steps
        sizes = _walk(*asked, targets, costs, np.empty(0, np.int32), np.empty(0))
        # The largest fields for their cost go first: an attack would break those anyway.
        ranked = np.argsort(sizes / costs, kind="stable")
        ranked = ranked[sizes[ranked] >= 0]
        kept = np.sort(ranked[sizes[ranked].cumsum() <= _MOST_ENTRIES])
        starts = np.append(0, sizes[kept].cumsum()).astype(np.int32)
        columns, entries = np.empty(starts[-1], np.int32), np.empty(starts[-1])
        _walk(*asked, targets[kept], costs[kept], columns, entries)
        return sparse.csr_array((entries, columns, starts), (len(kept), width)).tocsc(), kept

    def _arcs(self) -> _Arcs:
        edges = self.graph.edges
        tails, heads = edges[edges[:, 0] != edges[:, 1]].T
        numbers = np.arange(len(tails))
        if self.both_ways:
            tails, heads = np.append(tails, heads), np.append(heads, tails)
            numbers = np.tile(numbers, 2)
        order = np.argsort(heads, kind="stable")
        starts = np.append(0, np.bincount(heads, minlength=self.graph.num_nodes).cumsum())
        return _Arcs(starts, tails[order], numbers[order])


@kernel
def _walk(
    arcs: _Arcs,
    hops: int,
    of_nodes: bool,
    deletable: Array,
    most_steps: int,
    targets: Array,
    costs: Array,
    columns: Array,
    entries: Array,
) -> Array:
    """The size of each field, or -1 past `most_steps`. It lists them too, if it is given room."""
    count, sizes, at = len(arcs.starts) - 1, np.zeros(len(targets), np.int64), 0
    # For each node and edge: the last target that met it.
    node_met, edge_met = np.full(count, -1), np.full(len(deletable), -1)
    queue, distances = np.empty(count, np.int64), np.empty(count, np.int64)
    for row in range(len(targets) if hops else 0):
        queue[0], distances[0], node_met[targets[row]] = targets[row], 0, row
        first, done, found, steps = at, 0, 1, 0
        while done < found and steps <= most_steps:
            node, distance = queue[done], distances[done]
            done, is_inner = done + 1, distance < hops - 1
            if of_nodes:
                if len(columns):
                    columns[at], entries[at] = node, costs[row] if is_inner else 1
                at += 1
                if not is_inner:
                    continue
            steps += arcs.starts[node + 1] - arcs.starts[node]
            for arc in range(arcs.starts[node], arcs.starts[node + 1]):
                other, edge = arcs.others[arc], arcs.numbers[arc]
                if is_inner and node_met[other] != row:
                    queue[found], distances[found], node_met[other] = other, distance + 1, row
                    found += 1
                if not of_nodes and deletable[edge] and edge_met[edge] != row:
                    if len(columns):
                        columns[at], entries[at] = edge, 1
                    edge_met[edge], at = row, at + 1
        sizes[row] = at - first if done == found else -1
    return sizes
