"""The rows of each `RowSpace` for some samples, and how the rows of one lead to another's."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from graphcert._types import Array
from graphcert.models._torch.batches import Graphs
from graphcert.models._torch.sharing.inputs import Distinct, TripleTable
from graphcert.models._torch.sharing.neighbourhoods import Incoming, Neighbourhoods
from graphcert.models._torch.sharing.plan import RowSpace
from graphcert.models._torch.steps import Domain, End

_Method = TypeVar("_Method", bound=Callable[..., Any])


def _remembered(method: _Method) -> _Method:
    """In the instance: `functools.cache` would keep every block alive."""

    @wraps(method)
    def remembering(self: "Spaces", *given: Any) -> Any:
        if (key := (method, *given)) not in self.memory:
            self.memory[key] = method(self, *given)
        return self.memory[key]

    return cast(_Method, remembering)


class _ArcRows(NamedTuple):
    """A space's keys; the row of each arc into a neighbourhood; and such an arc for each row."""

    table: TripleTable
    rows: Array
    examples: Array


class Spaces:
    def __init__(self, sorts: Distinct, neighbourhoods: Neighbourhoods, adds_loops: bool) -> None:
        self.sorts, self.neighbourhoods, self._adds_loops = sorts, neighbourhoods, adds_loops
        self.memory: dict[Any, Any] = {}

    def size(self, space: RowSpace) -> int:
        if space.rows == "arcs":
            return len(self._on_arcs(space).examples)
        return self.neighbourhoods.size(space.hops)

    @_remembered
    def coarser(self, fine: RowSpace, coarse: RowSpace) -> Array:
        """For each row of `fine`, the row of `coarse` that it determines."""
        if fine.rows == "nodes":
            return self.ancestors(fine.hops, coarse.hops)
        if fine.hops_at("target") == coarse.hops_at("target"):
            return np.take(self._on_arcs(coarse).rows, self._on_arcs(fine).examples)
        return self._on_arcs(coarse).table.find(*self._cut(self.keys(fine), fine, coarse))

    @_remembered
    def ancestors(self, hops: int, fewer: int) -> Array:
        if hops == fewer:
            return np.arange(self.neighbourhoods.size(hops), dtype=np.int32)
        return np.take(self.ancestors(hops - 1, fewer), self.neighbourhoods.parents[hops])

    @_remembered
    def keys(self, space: RowSpace) -> tuple[Array, ...]:
        """For each row of a space on arcs: its sort, its source's neighbourhood, its target's."""
        table = self._on_arcs(space).table
        return tuple(np.ascontiguousarray(table.keys[: table.used].T, np.int32))

    @_remembered
    def segments(self, space: RowSpace, end: End, domain: Domain) -> tuple[Array, Array]:
        """The rows of `space` that have each neighbourhood at that end, and where those start."""
        hops, found = space.hops_at(end), self._on_arcs(space)
        arc, other, own = self._incoming(hops) if end == "source" else self._real(hops)
        arc = np.take(self.sorts.reverse, arc) if end == "source" else arc
        counted = np.take(self.sorts.domain & domain.value > 0, arc)
        kept = slice(None) if counted.all() else counted
        if end == "source":
            keys = arc[kept], own[kept], other[kept]
            rows = found.table.find(*self._cut(keys, RowSpace("arcs", hops - 1, hops), space))
        else:
            rows = found.rows[kept]
        sizes = np.bincount(own[kept], minlength=self.neighbourhoods.size(hops))
        return rows, np.append(0, sizes.cumsum())

    @_remembered
    def as_graph(self, hops: int) -> Graphs:
        """The neighbourhoods as the nodes of a graph, for values that depend on one hop less.

        Any neighbourhood with the right parent then serves as an arc's source.
        """
        arc, other, own = self._incoming(hops)
        children = np.empty(self.neighbourhoods.size(hops - 1), np.int64)
        children[self.neighbourhoods.parents[hops]] = self.ancestors(hops, hops)
        domain, index = np.take(self.sorts.domain, arc), np.array([np.take(children, other), own])
        if not (real := domain & (Domain.EDGES | Domain.LOOPS).value > 0).all():
            domain, index = domain[real], index.compress(real, axis=1)
        return Graphs(index, np.empty(0, np.int64), domain == Domain.LOOPS.value)

    @_remembered
    def _incoming(self, hops: int) -> Incoming:
        return self.neighbourhoods.incoming(hops, self._adds_loops)

    @_remembered
    def _real(self, hops: int) -> Incoming:
        """Without the ways back along directed edges."""
        incoming = self._incoming(hops)
        if self.sorts.domain.all():
            return incoming
        real = np.take(self.sorts.domain > 0, incoming.arc)
        return Incoming(*(column[real] for column in incoming))

    @_remembered
    def _on_arcs(self, space: RowSpace) -> _ArcRows:
        """Every arc of every sample leads into some neighbourhood, so this misses no key."""
        hops = space.hops_at("target")
        keys = self._cut(self._real(hops), RowSpace("arcs", hops, hops - 1), space)
        table = TripleTable(len(keys[0]))
        rows = table.number(*keys)
        examples = np.empty(table.used, np.int64)
        examples[rows] = np.arange(len(rows))
        return _ArcRows(table, rows, examples)

    def _cut(self, keys: tuple[Array, ...], fine: RowSpace, coarse: RowSpace) -> tuple[Array, ...]:
        arc, source, target = keys
        if fine.source_hops != coarse.source_hops:
            source = np.take(self.ancestors(fine.source_hops, coarse.source_hops), source)
        if fine.hops != coarse.hops:
            target = np.take(self.ancestors(fine.hops, coarse.hops), target)
        return arc, source, target
