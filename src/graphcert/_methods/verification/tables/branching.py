"""The sets of so many deletions, depth first, without those that a bound from the table proves.

With an affine head, a variant's lead is at least a constant plus a term for each node's row. So
deleting an edge after d earlier ones changes it by no less than `harms[d, edge]`: the sum, over the
nodes, of the least change that the edge makes to any row of at most d earlier edges.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphcert._compiled import bare_kernel, kernel, uncounted
from graphcert._methods.verification.tables.deletions import Deletions, may_delete
from graphcert._methods.verification.tables.heads import AffineHead, Head
from graphcert._methods.verification.tables.table import NODE, TREE, Rows, Table
from graphcert._types import Array

# More than float64 loses in the sums here, as a share of the largest that their terms can make.
_SLACK = 1e-9
# A walk comes back after so many branches; and with so many variants, or their trees.
_BRANCHES, _FIRST_BLOCK, _BLOCK, _BLOCK_TREES = 1 << 14, 1 << 5, 1 << 10, 1 << 17


class Block(NamedTuple):
    """Variants that no bound proves: their edges, and their nodes' trees."""

    edges: Array
    trees: Array
    branches: int


class _Reach(NamedTuple):
    """The edge at a place in the `order` has a slot at `nodes[starts[place]:starts[place + 1]]`."""

    order: Array
    starts: Array
    nodes: Array
    slots: Array


class _Bound(NamedTuple):
    """Each has a last axis for the rivals."""

    # By row of the table.
    terms: Array
    # By the deletions so far and a place in the order: the least that this edge adds to the lead;
    # and the least that all the deletions to come add, if they are from that place on.
    harms: Array
    rest: Array


class _Path(NamedTuple):
    """By the deletions so far: the next one's place and edge, the nodes' rows, and the leads."""

    places: Array
    edges: Array
    rows: Array
    leads: Array


class Branching:
    def __init__(self, table: Table, deletions: Deletions, head: Head) -> None:
        self._table, self._deletions = table, deletions
        self._head = head if isinstance(head, AffineHead) else None
        # By node, slot and rival, over the rows that `_harms` has covered.
        self._least: Array | None = None
        self._harms: list[Array] = []
        self.put_in_order(deletions.edges)

    @property
    def prunes(self) -> bool:
        return self._head is not None

    def put_in_order(self, edges: Array) -> None:
        self._table.ranks[edges] = np.arange(len(edges))
        slots = self._table.top.fields.slots.T[edges]
        places, nodes = np.nonzero(slots >= 0)
        starts = np.searchsorted(places, np.arange(len(edges) + 1))
        self._reach = _Reach(edges, starts, nodes.copy(), slots[places, nodes])

    def blocks(self, size: int, most: int) -> Iterator[Block]:
        """The table must have the sets of that size. It ends early after `most` branches, with a
        block that has one too many."""
        (bound, leads), nodes = self._bound(size), self._table.ends[0]
        rows = np.tile(np.arange(nodes, dtype=np.int32), (size + 1, 1))
        places, chosen = np.zeros((2, size), np.int64)
        path = _Path(places, chosen, rows, np.tile(leads, (size + 1, 1)))
        depth, largest = 0, max(1, min(_BLOCK, _BLOCK_TREES // nodes))
        room = largest if size == 1 or not self.prunes else _FIRST_BLOCK
        while depth >= 0 and most >= 0:
            edges, trees = np.empty((room, size), np.int64), np.empty((room, nodes), np.int64)
            given = self._table.top, self._deletions, self._reach, bound, path
            depth, count, branches = _walk(*given, depth, min(most + 1, _BRANCHES), edges, trees)
            yield Block(edges[:count], trees[:count], branches)
            most, room = most - branches, min(largest, 4 * room)

    def _bound(self, size: int) -> tuple[_Bound, Array]:
        """And the leads on the graph itself."""
        table, head, order = self._table, self._head, self._reach.order
        top, nodes = table.top, table.ends[0]
        # Every single deletion is tried, since its harm decides the order.
        if head is not None and size > 1:
            trees = top.about[TREE, : table.ends[size]]
            shares, used = head.shares.ball, int(trees.max()) + 1
            terms = (shares.mid[:used] - shares.radius()[:used]).take(trees, axis=0)
            # A row of which nothing is known leaves no bound.
            if np.isfinite(largest := nodes * abs(terms).max() + abs(head.bias.mid).max()):
                leads = head.bias.mid - head.bias.radius() + terms[:nodes].sum(axis=0)
                harms = self._harms_up_to(size, terms).take(order, axis=1)
                return _Bound(terms, harms, _rest(harms)), leads - _SLACK * size * largest
        harms = np.zeros((size, len(order), 1))
        return _Bound(np.zeros((table.ends[size], 1)), harms, _rest(harms)), np.array([-1.0])

    def _harms_up_to(self, size: int, terms: Array) -> Array:
        top, ends = self._table.top, [0, *self._table.ends]
        if self._least is None:
            self._least = np.full((*top.fields.edges.shape, terms.shape[1]), np.inf)
        for depth in range(len(self._harms), size):
            self._harms.append(np.zeros((len(self._deletions.ends), terms.shape[1])))
            _find_harms(top, terms, ends[depth], ends[depth + 1], self._least, self._harms[-1])
        return np.array(self._harms)


@bare_kernel
def _find_harms(rows: Rows, terms: Array, first: int, end: int, least: Array, out: Array) -> None:
    for row in range(first, end):
        node = rows.about[NODE, row]
        for slot in range(rows.after.shape[1]):
            new = rows.after[row, slot]
            for rival in range(terms.shape[1] if new >= 0 else 0):
                change = terms[new, rival] - terms[row, rival]
                least[node, slot, rival] = min(least[node, slot, rival], change)
    for node in range(len(least)):
        for slot in range(least.shape[1]):
            edge = rows.fields.edges[node, slot]
            for rival in range(terms.shape[1] if edge >= 0 else 0):
                out[edge, rival] += least[node, slot, rival]


@kernel
def _rest(harms: Array) -> Array:
    """Infinite where too few edges are left."""
    size, edges, rivals = harms.shape
    rest = np.zeros((size + 1, edges + 1, rivals))
    for depth in range(size - 1, -1, -1):
        for rival in range(rivals):
            rest[depth, edges, rival] = np.inf
            for place in range(edges - 1, -1, -1):
                taken = harms[depth, place, rival] + rest[depth + 1, place + 1, rival]
                rest[depth, place, rival] = min(rest[depth, place + 1, rival], taken)
    return rest


@uncounted
def _is_proven(bound: _Bound, path: _Path, depth: int, place: int, deleted: bool) -> bool:
    """For all that goes on from that place; or only for all that deletes its edge."""
    proven = True
    for rival in range(path.leads.shape[1]):
        change = bound.rest[depth, place, rival]
        if deleted:
            change = bound.harms[depth, place, rival] + bound.rest[depth + 1, place + 1, rival]
        proven &= path.leads[depth, rival] + change > 0
    return proven


@bare_kernel
def _walk(
    rows: Rows,
    deletions: Deletions,
    reach: _Reach,
    bound: _Bound,
    path: _Path,
    depth: int,
    most: int,
    edges: Array,
    trees: Array,
) -> tuple[int, int, int]:
    """Returns the depth to go on from, or -1; and the variants and branches that it came to.
    The table bounds a last deletion exactly, so that is a branch only if it stays unproven."""
    size, count, branches = len(path.places), 0, 0
    while depth >= 0 and count < len(edges) and branches < most:
        place = path.places[depth]
        if _is_proven(bound, path, depth, place, False):
            depth -= 1
            continue
        edge = path.edges[depth] = reach.order[place]
        path.places[depth] += 1
        if _is_proven(bound, path, depth, place, True):
            continue
        if not may_delete(deletions, path.edges, depth, edge):
            continue
        first, end = reach.starts[place], reach.starts[place + 1]
        for rival in range(path.leads.shape[1]):
            lead = path.leads[depth, rival]
            for at in range(first, end):
                old = path.rows[depth, reach.nodes[at]]
                new = rows.after[old, reach.slots[at]]
                lead += bound.terms[new, rival] - bound.terms[old, rival]
            path.leads[depth + 1, rival] = lead
        if depth + 1 == size and _is_proven(bound, path, size, place + 1, False):
            continue
        branches += 1
        for node in range(path.rows.shape[1]):
            path.rows[depth + 1, node] = path.rows[depth, node]
        for at in range(first, end):
            node = reach.nodes[at]
            path.rows[depth + 1, node] = rows.after[path.rows[depth, node], reach.slots[at]]
        if depth + 1 < size:
            depth += 1
            path.places[depth] = place + 1
            continue
        for at in range(size):
            edges[count, at] = path.edges[at]
        for node in range(trees.shape[1]):
            trees[count, node] = rows.about[TREE, path.rows[size, node]]
        count += 1
    return depth, count, branches
