"""Averages over the nodes whose data is most alike. They read no edge."""

import hashlib
import threading
from collections.abc import Iterable

import numpy as np
from cachetools import LRUCache, cached
from scipy import sparse

from graphcert._graphs.nodes import Features, Nodes, dense, is_sparse, sparse_parts
from graphcert._types import Array
from graphcert.models._nodes.encoding import NodeEncoding, unit_rows

# Neighbours are sought among so many nodes at most, so that the cost is not quadratic.
POOL, _QUERIES = 8_192, 128
# So many are listed at least. Which of several equals come first depends on it.
_LISTED = 20
_KEPT_BYTES = 1 << 26


class Alike:
    """`x` has the rows of the pool, which is spread evenly over all nodes, and of `nodes`."""

    def __init__(self, encoding: NodeEncoding, data: Nodes, nodes: Array) -> None:
        pool = np.arange(0, len(data), -(-len(data) // POOL))
        members = np.union1d(pool, nodes)
        self.x = encoding(data if len(members) == len(data) else data._taken(members))
        self._pool, self._own = np.searchsorted(members, pool), np.searchsorted(members, nodes)
        self._steps: dict[int, Features] = {}

    def of(self, rows: Features, neighbours: int, own: float) -> Features:
        """Rows like those of `x`, for the nodes: the share `own` of theirs, and the rest averaged
        as in two steps of a GCN."""
        if not neighbours:
            return rows[self._own]
        step = self._step(neighbours)
        averaged = step[self._own] @ (step @ rows)
        return own * rows[self._own] + (1 - own) * averaged if own else averaged

    def factors(self, neighbours: int, own: float) -> list[Features]:
        """Sparse matrices whose product is `of(x)`."""
        if not neighbours:
            return [self.x[self._own]]
        step = self._step(neighbours)
        itself = sparse.eye_array(step.shape[0], format="csr")[self._own]
        last = sparse.hstack([(1 - own) * step[self._own], own * sparse.eye_array(len(self._own))])
        first = sparse.vstack([step, itself], "csr")
        # The first step is taken only at the nodes that the last one reads.
        read = np.unique((last := last.tocsr()).indices)
        return [each.astype(np.float32) for each in (last[:, read], first[read], self.x)]

    def are_told_apart(self) -> bool:
        """If not, most nodes have a crowd that is equally alike, among which the order of the nodes
        would choose. That may follow their classes."""
        x = _directions(self.x)
        rows = np.arange(0, x.shape[0], -(-x.shape[0] // _QUERIES))
        cosines = np.sort(dense(x[rows] @ x[self._pool].T).astype(np.float32), axis=1)
        last = cosines[:, [-min(len(self._pool), _LISTED // 2)]]
        return bool(np.median((cosines == last).sum(axis=1)) < min(_LISTED, len(self._pool) / 2))

    def _step(self, neighbours: int) -> Features:
        if neighbours not in self._steps:
            nearest = _nearest(self.x, self._pool, max(neighbours, _LISTED) + 1)
            nearest, count = nearest[:, : neighbours + 1], len(nearest)
            cells = (
                np.ones(nearest.size),
                nearest.flatten(),
                nearest.shape[1] * np.arange(count + 1),
            )
            links = sparse.csr_array(cells, (count, count))
            # Links lead back from the pool alone, so that no score depends on the other targets.
            pooled = sparse.diags_array(np.isin(np.arange(count), self._pool) * 1.0)
            links = links.maximum((pooled @ links).T).tocsr()
            scale = sparse.diags_array(1 / np.sqrt(links.sum(axis=1)))
            self._steps[neighbours] = (scale @ links @ scale).tocsr().sorted_indices()
        return self._steps[neighbours]


def _directions(x: Features) -> Features:
    x = sparse.csr_array(x, dtype=np.float64)
    x = unit_rows(x, x.data)
    return x if x.nnz < 0.1 * x.shape[0] * x.shape[1] else x.toarray()


def digest_of(arrays: Iterable[Features]) -> bytes:
    digest = hashlib.sha256()
    for array in arrays:
        for part in sparse_parts(array) if is_sparse(array) else [np.asarray(array)]:
            digest.update(repr((part.dtype, part.shape)).encode() + part.tobytes())
    return digest.digest()


@cached(
    LRUCache(_KEPT_BYTES, lambda found: found.nbytes),
    key=lambda *given: digest_of(given),
    lock=threading.Lock(),
)
def _nearest(x: Features, pool: Array, count: int) -> Array:
    """For each row: itself, and then the pool's others by their cosine with it."""
    x, count, found = _directions(x), min(count, len(pool)) - 1, []
    others = x[pool].T.tocsr() if is_sparse(x) else x[pool].T
    for first in range(0, x.shape[0], _QUERIES):
        rows = np.arange(first, min(x.shape[0], first + _QUERIES))
        # Rounded, so that the last bits of a product of matrices break no tie.
        distance = -dense(x[rows] @ others).astype(np.float32)
        distance[rows[:, None] == pool] = np.inf
        near = np.argpartition(distance, count, axis=1)[:, :count]
        order = np.take_along_axis(distance, near, 1).argsort(axis=1, kind="stable")
        found.append(np.column_stack([rows, pool[np.take_along_axis(near, order, 1)]]))
    return np.concatenate(found)
