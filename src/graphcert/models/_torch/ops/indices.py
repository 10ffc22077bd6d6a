"""What modules do to `edge_index`: take it apart, turn it round, and drop or add self loops."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from graphcert.models._torch.arc_steps import Domain, Gather, WithLoops
from graphcert.models._torch.ops import forms, traces
from graphcert.models._torch.ops.views import is_all, sizes_of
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
