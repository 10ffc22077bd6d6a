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

    keys: tuple[Array, ...]
    rows: Array
    examples: Array


class Spaces:
    def __init__(self, sorts: Distinct, neighbourhoods: Neighbourhoods) -> None:
        self.sorts, self.neighbourhoods = sorts, neighbourhoods
        self.memory: dict[Any, Any] = {}

    def size(self, space: RowSpace) -> int:
        if space.rows == "arcs":
            return len(self._on_arcs(space).examples)
        return self.neighbourhoods.size(space.hops)

    @_remembered
    def coarser(self, fine: RowSpace, coarse: RowSpace) -> Array:
        """For each row of `fine`, a row of `coarse` that it determines."""
        if fine.rows == "nodes":
            return self.ancestors(fine.hops, coarse.hops)
        if fine.hops_at("target") == coarse.hops_at("target"):
            return np.take(self._on_arcs(coarse).rows, self._on_arcs(fine).examples)
        return self._find(self.keys(fine), fine, coarse)

    @_remembered
    def ends(self, space: RowSpace, end: End, hops: int) -> Array:
        """For each row of a space on arcs, the neighbourhood of so many hops at that end."""
        own = space.hops if end == "target" else space.source_hops
        found = self.keys(space)[1 + (end == "target")]
        return found if own == hops else np.take(self.ancestors(own, hops), found)

    @_remembered
    def ancestors(self, hops: int, fewer: int) -> Array:
        if hops == fewer:
            return np.arange(self.neighbourhoods.size(hops), dtype=np.int32)
        return np.take(self.ancestors(hops - 1, fewer), self.neighbourhoods.parents[hops])

    def keys(self, space: RowSpace) -> tuple[Array, ...]:
        """For each row of a space on arcs: its sort, its source's neighbourhood, its target's."""
        return self._on_arcs(space).keys

    @_remembered
    def segments(self, space: RowSpace, end: End, domain: Domain) -> tuple[Array, Array]:
        """The rows of `space` that have each neighbourhood at that end, and where those start."""
        hops = space.hops_at(end)
        arc, other, own = (
            self.neighbourhoods.incoming[hops] if end == "source" else self._real(hops)
        )
        arc = np.take(self.sorts.reverse, arc) if end == "source" else arc
        counted = np.take(self.sorts.domain & domain.value > 0, arc)
        kept = slice(None) if counted.all() else counted
        if end == "source":
            keys = arc[kept], own[kept], other[kept]
            rows = self._find(keys, RowSpace("arcs", hops - 1, hops), space)
        else:
            rows = self._on_arcs(space).rows[kept]
        sizes = np.bincount(own[kept], minlength=self.neighbourhoods.size(hops))
        return rows, np.append(0, sizes.cumsum())

    @_remembered
    def as_graph(self, hops: int, fewer: int) -> Graphs:
        """The neighbourhoods as the nodes of a graph, for values that depend on `fewer` hops.

        Any neighbourhood with the right parent then serves as an arc's source.
        """
        arc, other, own = self.neighbourhoods.incoming[hops]
        children = np.empty(self.neighbourhoods.size(hops - 1), np.int64)
        children[self.neighbourhoods.parents[hops]] = self.ancestors(hops, hops)
        domain, index = np.take(self.sorts.domain, arc), np.array([np.take(children, other), own])
        if not (real := domain & (Domain.EDGES | Domain.LOOPS).value > 0).all():
            domain, index = domain[real], index.compress(real, axis=1)
        loops = domain == Domain.LOOPS.value
        return Graphs(index, np.empty(0, np.int64), loops, self.ancestors(hops, fewer))

    @_remembered
    def _real(self, hops: int) -> Incoming:
        """Without the ways back along directed edges."""
        incoming = self.neighbourhoods.incoming[hops]
        if self.sorts.domain.all():
            return incoming
        real = np.take(self.sorts.domain > 0, incoming.arc)
        return Incoming(*(column[real] for column in incoming))

    @_remembered
    def _on_arcs(self, space: RowSpace) -> _ArcRows:
        """Every arc of every sample leads into some neighbourhood, so this misses no key."""
        hops = space.hops_at("target")
        keys = self._cut(self._real(hops), RowSpace("arcs", hops, hops - 1), space)
        if space.hops == hops:  # Only twin arcs into one neighbourhood could share a row.
            each = np.arange(len(keys[0]), dtype=np.int32)
            return _ArcRows(keys, each, each)
        _, rows, examples = _numbered(keys)
        return _ArcRows(tuple(np.take(column, examples) for column in keys), rows, examples)

    def _find(self, keys: tuple[Array, ...], fine: RowSpace, coarse: RowSpace) -> Array:
        table, _, examples = self._table(coarse)
        return np.take(examples, table.find(*self._cut(keys, fine, coarse)))

    @_remembered
    def _table(self, space: RowSpace) -> tuple[TripleTable, Array, Array]:
        return _numbered(self.keys(space))

    def _cut(self, keys: tuple[Array, ...], fine: RowSpace, coarse: RowSpace) -> tuple[Array, ...]:
        arc, source, target = keys
        if fine.source_hops != coarse.source_hops:
            source = np.take(self.ancestors(fine.source_hops, coarse.source_hops), source)
        if fine.hops != coarse.hops:
            target = np.take(self.ancestors(fine.hops, coarse.hops), target)
        return arc, source, target


def _numbered(keys: tuple[Array, ...]) -> tuple[TripleTable, Array, Array]:
    """With each key's number, and a key for each number."""
    table = TripleTable(len(keys[0]))
    numbers = table.number(*keys)
    examples = np.empty(table.used, np.int32)
    examples[numbers] = np.arange(len(numbers), dtype=np.int32)
    return table, numbers, examples
