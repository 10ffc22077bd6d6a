"""The sets of edges that a budget can delete. With a set, it can delete every part of it."""

from typing import NamedTuple

import numpy as np

from graphcert._compiled import kernel, uncounted
from graphcert._methods.verification.attacker import ANY, DELETE, Attacker
from graphcert._types import Array


class Deletions(NamedTuple):
    # Those that can go, as rows of `ends`, which are the graph's edges.
    edges: Array
    ends: Array
    # No set has more than `caps[row]` of the edges in `counted[row]`.
    counted: Array
    caps: Array
    per_node: int
    total: int

    @classmethod
    def of(cls, attacker: Attacker, total: int) -> "Deletions":
        counted, caps = attacker.counted[:, attacker.edge_axes], attacker.caps
        edges = np.flatnonzero((attacker.edge_axes >= 0) & ~counted[caps == 0].any(axis=0))
        per_node = int(min(attacker.limits[DELETE], attacker.limits[ANY]))
        total = min(
            total, int(np.bincount(attacker.ends[edges].ravel()).clip(0, per_node).sum()) // 2
        )
        binds = (caps > 0) & (caps < total)
        counted = np.ascontiguousarray(counted[binds])
        return cls(edges, attacker.ends, counted, caps[binds], per_node, total)

    def after(self, chosen: Array) -> Array:
        """The edges that can go as well."""
        return np.setdiff1d(self.edges[_fitting(self, chosen)], chosen, assume_unique=True)


@uncounted
def may_delete(deletions: Deletions, chosen: Array, size: int, edge: int) -> bool:
    """Beside the first `size` of `chosen`."""
    for row in range(len(deletions.caps)):
        spent = 0
        for at in range(size):
            spent += deletions.counted[row, chosen[at]]
        if spent + deletions.counted[row, edge] > deletions.caps[row]:
            return False
    for end in range(2 if size >= deletions.per_node else 0):
        node, spent = deletions.ends[edge, end], 0
        for at in range(size):
            spent += deletions.ends[chosen[at], 0] == node or deletions.ends[chosen[at], 1] == node
        if spent >= deletions.per_node:
            return False
    return True


@kernel
def _fitting(deletions: Deletions, chosen: Array) -> Array:
    found = np.empty(len(deletions.edges), np.bool_)
    for at in range(len(found)):
        found[at] = may_delete(deletions, chosen, len(chosen), deletions.edges[at])
    return found
