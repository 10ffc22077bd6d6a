"""Message passing: taking `edge_index` apart, turning it round and dropping or adding self loops;
gathering rows along an index, and scattering them back to nodes or to graphs."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch_geometric import utils

from graphcert.models._torch.ops import forms, traces
from graphcert.models._torch.ops.views import is_all, sizes_of
from graphcert.models._torch.reductions import Reduction
from graphcert.models._torch.steps import (
    LEAST_TOTAL,
    Domain,
    Filled,
    FromGraph,
    Gather,
    Readout,
    Rows,
    Scatter,
    Value,
    WithLoops,
    accumulated,
    reshaped,
)
from graphcert.models._torch.trace import Known, Trace

_LOOPS = Domain.LOOPS | Domain.ADDED


def _narrowed(known: Known, mask: Known) -> Known | None:
    """A value's other rows stay where they are, and are no longer read."""
    if mask.kind != "mask" or mask.domain != known.domain or not mask.domain & mask.kept:
        return None
    return known._replace(domain=mask.domain & mask.kept)


@traces("some arcs", "call", Tensor.__getitem__)
def _some_arcs(trace: Trace, x: Tensor, key: Any, /) -> Known | None:
    known, key = trace.known(x), key if isinstance(key, tuple) else (key,)
    if known.kind == "indices" and len(key) == 2 and is_all(key[0]):
        return _narrowed(known, trace.known(key[1]))
    if known.kind in ("value", "index") and key and all(map(is_all, key[1:])):
        return _narrowed(known, trace.known(key[0]))
    return None


@traces("one end", "call", Tensor.__getitem__)
def _one_end(trace: Trace, x: Tensor, key: Any, /) -> Known | None:
    known, key = trace.known(x), key if isinstance(key, tuple) else (key,)
    if known.kind != "indices" or not key or not all(map(is_all, key[1:2])):
        return None
    if type(key[0]) is int and all(part is None for part in key[2:]):
        return known._replace(kind="index", leads=(known.leads[key[0]],))
    if len(key) < 3 and isinstance(key[0], list) and {*map(type, key[0])} == {int}:
        return known._replace(leads=tuple(known.leads[i] for i in key[0]))
    return None


@traces("both ends", "call", *forms("unbind"))
def _both_ends(trace: Trace, x: Tensor, /, dim: Any = 0) -> list[Known] | None:
    known = trace.known(x)
    if known.kind != "indices" or type(dim) is not int or dim:
        return None
    return [known._replace(kind="index", leads=(lead,)) for lead in known.leads]


@traces("flip", "call", *forms("flip"))
def _flip(trace: Trace, x: Tensor, /, dims: Any) -> Known | None:
    known = trace.known(x)
    fits = known.kind == "indices" and trace.is_constant(dims) and sizes_of((dims,)) == (0,)
    return known._replace(leads=known.leads[::-1]) if fits else None


@traces("stack of indices", "call", torch.stack)
def _stack(trace: Trace, parts: Any, /, dim: Any = 0) -> Known | None:
    known = [trace.known(part) for part in parts]
    alike = {each[:2] for each in known} == {("index", known[0].domain)}
    if not alike or type(dim) is not int or dim or parts[0].ndim != 1:
        return None
    return Known("indices", known[0].domain, leads=tuple(each.leads[0] for each in known))


def _as_row(expected: Any, trace: Trace, x: Tensor, /, *given: Any) -> Known | None:
    known = trace.known(x)
    fits = known.kind == "index" and x.ndim == 1 and trace.is_constant(given)
    return known._replace(kind="indices") if fits and sizes_of(given) == expected else None


traces("index as a row", "call", *forms("view", "reshape"))(partial(_as_row, (1, -1)))
traces("index unsqueezed", "call", *forms("unsqueeze"))(partial(_as_row, (0,)))


@traces("index twice", "call", Tensor.repeat)
def _twice(trace: Trace, x: Tensor, /, *times: Any) -> Known | None:
    known = trace.known(x)
    fits = known.kind == "indices" or (known.kind == "index" and x.ndim == 1)
    if not (fits and trace.is_constant(times) and sizes_of(times) == (2, 1)):
        return None
    return known._replace(kind="indices", leads=known.leads * 2)


def _mask(kept: Domain, trace: Trace, one: Tensor, other: Any, /) -> Known | None:
    first, second = trace.known(one), trace.known(other)
    if first.kind != "index" or first[:2] != second[:2] or one.ndim != 1 or other.ndim != 1:
        return None
    ends = {*first.leads, *second.leads} == {"source", "target"}
    return Known("mask", first.domain, kept=kept) if ends else None


traces("is a loop", "call", *forms("eq"))(partial(_mask, _LOOPS))
traces("is no loop", "call", *forms("ne"))(partial(_mask, Domain.EDGES))


@traces("other arcs", "call", *forms("invert", "logical_not"))
def _other_arcs(trace: Trace, mask: Tensor, /) -> Known | None:
    known = trace.known(mask)
    other = _LOOPS if known.kept == Domain.EDGES else Domain.EDGES
    return known._replace(kept=other) if known.kind == "mask" else None


@traces("added loops", "call", *forms("cat", "concat", "concatenate"))
def _with_loops(trace: Trace, parts: Any, /, dim: Any = 0) -> Known | None:
    """Rows for arcs, then one for each node."""
    if len(parts) != 2 or type(dim) is not int or parts[0].dtype != parts[1].dtype:
        return None
    arcs, loops = map(trace.known, parts)
    if not arcs.domain.is_arcs or Domain.ADDED in arcs.domain or loops.domain != Domain.NODES:
        return None
    if arcs.kind != loops.kind or dim % parts[0].ndim != (arcs.kind == "indices"):
        return None
    domain = arcs.domain | Domain.ADDED
    if arcs.kind == "value":
        on_arcs = trace.add(Gather(loops.value, "target"), domain)
        return trace.add(WithLoops(arcs.value, on_arcs.value), domain)
    return arcs._replace(domain=domain) if set(loops.leads) == {"itself"} else None


_REDUCTIONS: dict[str, Reduction] = {"sum": "sum", "add": "sum", "mean": "mean"}
_REDUCTIONS |= {"max": "max", "amax": "max", "min": "min", "amin": "min"}


def _on_rows(dim: Any, x: Tensor) -> bool:
    return type(dim) is int and dim in (0, -x.ndim)


def _ends_in(index: Known) -> Domain:
    return Domain.GRAPHS if index.leads == ("graph",) else Domain.NODES


def _gathered(trace: Trace, x: Known, index: Known) -> Known | None:
    if x[:2] != ("value", _ends_in(index)) or index.kind != "index":
        return None
    match index.leads[0]:
        case "itself":
            return x
        case "graph":
            return trace.add(FromGraph(x.value))
        case end:
            return trace.add(Gather(x.value, end), index.domain)


@traces("index_select", "call", *forms("index_select"))
def _index_select(trace: Trace, x: Tensor, /, dim: Any, index: Tensor) -> Known | None:
    fits = _on_rows(dim, x) and isinstance(index, Tensor) and index.ndim == 1
    return _gathered(trace, trace.known(x), trace.known(index)) if fits else None


@traces("rows at an index", "call", Tensor.__getitem__)
def _rows_at(trace: Trace, x: Tensor, key: Any, /) -> Known | None:
    index, *rest = key if isinstance(key, tuple) and key else (key,)
    return _index_select(trace, x, 0, index) if all(map(is_all, rest)) else None


def _scattered(trace: Trace, x: Known, row: Tensor, index: Known, how: Reduction) -> Known | None:
    """`row` has the shape and the type of one of x's."""
    if x[:2] != ("value", index.domain) or index.kind != "index" or index.leads == ("itself",):
        return None
    if not (row.is_floating_point() or (row.dtype == torch.long and how == "sum")):
        return None
    if (end := index.leads[0]) in ("source", "target"):
        return trace.add(Scatter(x.value, end, x.domain, how))

    def each(domain: Domain, function: Any, value: Value, *settings: Any) -> Value:
        return trace.add(Rows(function, (value, *settings)), domain).value

    # Pooling takes a matrix, and knows no minimum.
    value, flat = x.value, row.ndim == 1
    value = value if flat else each(x.domain, reshaped, value, (math.prod(row.shape),))
    if how == "min":
        value = trace.add(Readout(each(x.domain, torch.neg, value), "max")).value
        value = each(Domain.GRAPHS, torch.neg, value)
    else:
        value = trace.add(Readout(value, how)).value
    value = value if flat else each(Domain.GRAPHS, reshaped, value, tuple(row.shape))
    return Known("value", Domain.GRAPHS, value)


def _row(x: Tensor) -> Tensor:
    return x.new_ones(x.shape[1:])


def _covers(trace: Trace, size: Any, index: Known) -> bool:
    """Whether there is a row for all that the index could reach. The last node may have no arc."""
    return index.leads == ("graph",) if size is None else trace.counts(size, _ends_in(index))


@traces("scatter", "frame", utils.scatter)
def _scatter(trace: Trace, x: Any, index: Any, dim: Any, size: Any, reduce: str) -> Known | None:
    at = trace.known(index)
    if not (_on_rows(dim, x) and _covers(trace, size, at) and reduce in _REDUCTIONS):
        return None
    return _scattered(trace, trace.known(x), _row(x), at, _REDUCTIONS[reduce])


def _degrees(trace: Trace, index: Known, one: Tensor) -> Known | None:
    return _scattered(trace, trace.add(Filled(one, index.domain), index.domain), one, index, "sum")


@traces("degree", "frame", utils.degree)
def _degree(trace: Trace, index: Any, size: Any, dtype: Any) -> Known | None:
    at = trace.known(index)
    return _degrees(trace, at, torch.ones((), dtype=dtype)) if _covers(trace, size, at) else None


@traces("softmax over an index", "frame", utils.softmax)
def _softmax(trace: Trace, x: Any, index: Any, ptr: Any, size: Any, dim: Any) -> Known | None:
    """In PyG's own steps. The size makes no difference to it."""
    at, row = trace.known(index), _row(x)
    if ptr is not None or not _on_rows(dim, x):
        return None
    if not (largest := _scattered(trace, trace.known(x), row, at, "max")):
        return None
    powers = trace.mixed_rows(_exp_of_difference, x, _gathered(trace, largest, at))
    total = powers and _scattered(trace, powers, row, at, "sum")
    return total and trace.mixed_rows(_share, powers, _gathered(trace, total, at))


def _exp_of_difference(x: Tensor, largest: Tensor) -> Tensor:
    return (x - largest).exp_()


def _share(x: Tensor, total: Tensor) -> Tensor:
    return x / (total + LEAST_TOTAL)


def _into(
    trace: Trace, out: Tensor, index: Tensor, x: Any, how: Reduction, with_own: bool
) -> Known | None:
    """Scatters into a tensor, whose rows stay as they are where nothing arrives."""
    at = trace.known(index)
    if not isinstance(x, Tensor) or out.shape[1:] != x.shape[1:] or out.dtype != x.dtype:
        return None
    if trace.known(out)[:2] != ("value", _ends_in(at)) or (with_own and how == "mean"):
        return None
    if not (arrived := _scattered(trace, trace.known(x), _row(x), at, how)):
        return None
    if with_own and how == "sum":
        return trace.mixed_rows(accumulated, out, arrived)
    if with_own:
        arrived = trace.mixed_rows(torch.maximum if how == "max" else torch.minimum, out, arrived)
    return trace.mixed_rows(
        _where_any, _degrees(trace, at, torch.ones([1] * (x.ndim - 1))), arrived, out
    )


def _where_any(degrees: Tensor, arrived: Tensor, out: Tensor) -> Tensor:
    return torch.where(degrees > 0, arrived, out)


@traces("index_add", "call", *forms("index_add"), *forms("index_add", in_place=True))
def _index_add(trace: Trace, out: Tensor, /, dim: Any, index: Tensor, source: Any) -> Known | None:
    return _into(trace, out, index, source, "sum", True) if _on_rows(dim, out) else None


@traces("scatter_reduce", "call", *forms("scatter_reduce"), *forms("scatter_reduce", in_place=True))
def _scatter_reduce(
    trace: Trace,
    out: Tensor,
    /,
    dim: Any,
    index: Tensor,
    src: Tensor,
    reduce: str,
    include_self: bool = True,
) -> Known | None:
    if not (_on_rows(dim, out) and index.shape == src.shape and reduce in _REDUCTIONS):
        return None
    return _into(trace, out, index, src, _REDUCTIONS[reduce], include_self)


@traces("scatter_add", "call", *forms("scatter_add"), *forms("scatter_add", in_place=True))
def _scatter_add(trace: Trace, out: Tensor, /, dim: Any, index: Tensor, src: Any) -> Known | None:
    return _scatter_reduce(trace, out, dim, index, src, "sum")


@traces("rows of loops", "call", Tensor.__setitem__)
def _set_rows(trace: Trace, out: Tensor, index: Any, x: Any, /) -> Known | None:
    """A node has one self loop at most, so no row is written twice."""
    fits = trace.known(index)[:2] == ("index", Domain.LOOPS) and index.ndim == 1
    return _into(trace, out, index, x, "sum", False) if fits else None
