"""Numbers of rows, and tensors that are made from them. Python never gets one as a number.

Only where PyG's aggregation modules pool, and are left to count the graphs, they compute
`int(batch.max()) + 1`: a plain number, which `forward` then gets back as a count.
"""

import inspect
import operator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch_geometric import nn

from graphcert.models._torch.ops import forms, traces
from graphcert.models._torch.ops.views import sizes_of
from graphcert.models._torch.steps import Domain, Filled
from graphcert.models._torch.trace import BATCH, Known, Told, Trace

_ROWS_AT = {"value": 0, "index": 0, "mask": 0, "indices": 1, "stack": 1}


def called_from(function: Any) -> Any:
    """The frame of that function, if it made the call that is being read."""
    frame, code = inspect.currentframe(), inspect.unwrap(function).__code__
    while frame is not None and frame.f_code.co_name != "__torch_function__":
        frame = frame.f_back
    caller = frame and frame.f_back
    return caller if caller and caller.f_code is code else None


def _shape(trace: Trace, x: Tensor) -> tuple[Any, ...] | None:
    known = trace.known(x)
    if (at := _ROWS_AT.get(known.kind)) is None:
        return None
    return (*x.shape[:at], trace.count(known.domain, x.shape[at]), *x.shape[at + 1 :])


@traces("size", "call", Tensor.size, Tensor.shape.__get__)  # type: ignore[attr-defined]
def _size(trace: Trace, x: Tensor, /, dim: Any = None) -> Told | None:
    shape = _shape(trace, x) if trace.is_constant(dim) else None
    return None if shape is None else Told(shape if dim is None else shape[dim])


@traces("numel", "call", *forms("numel"))
def _numel(trace: Trace, x: Tensor, /) -> Told | None:
    return _size(trace, x, 0) if x.ndim == 1 else None


def _compared(compare: Any, trace: Trace, count: Tensor, other: Any, /) -> Told | None:
    """Only where the answer is the same for every batch."""
    known = trace.known(count)
    if known.kind != "count":
        return None
    if trace.known(other) == known:
        return Told(compare(1, 1))
    never_empty = not known.domain.is_arcs or Domain.ADDED in known.domain
    # Without any arcs, GAT skips steps that would give no rows either.
    if type(other) is int and not other and (never_empty or called_from(nn.GATConv.edge_update)):
        return Told(compare(1, 0))
    return None


for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    traces(f"{_name} of counts", "call", *forms(_name))(
        partial(_compared, getattr(operator, _name))
    )


@traces("a sum of one count", "call", *forms("add", "radd"))
def _plus_nothing(trace: Trace, count: Tensor, other: Any, /) -> Told | None:
    """As in `data.num_nodes`."""
    fits = trace.known(count).kind == "count" and type(other) is int and not other
    return Told(count) if fits else None


@traces("arange", "call", torch.arange)
def _arange(trace: Trace, *bounds: Any, dtype: Any = None, device: Any = None) -> Known | None:
    *start, end = bounds
    fits = trace.is_constant(start) and start in ([], [0]) and dtype in (None, torch.long)
    return Known("index", leads=("itself",)) if fits and trace.counts(end, Domain.NODES) else None


def _filled(trace: Trace, shape: tuple[Any, ...], make: Any) -> Known | None:
    """`make` gives a tensor of any shape, with the same in every row."""
    count, *rest = shape
    known = trace.known(count)
    if known.kind != "count" or not trace.is_constant(rest):
        return None
    return trace.add(Filled(make((1, *rest))[0].clone(), known.domain), known.domain)


def _zeros(function: Any, trace: Trace, /, *shape: Any, size: Any = None, **options: Any) -> Any:
    return _filled(trace, sizes_of(shape or (size,)), partial(function, **options))


def _new_zeros(name: str, trace: Trace, x: Tensor, /, *shape: Any, **options: Any) -> Any:
    if shape and trace.is_constant(shape):
        return trace.known(None)
    return _zeros(getattr(x, name), trace, *shape, **options)


def _zeros_like(function: Any, trace: Trace, x: Tensor, /, *fill: Any, **options: Any) -> Any:
    shape = _shape(trace, x) if trace.is_constant(fill, options) else None
    return shape and _filled(trace, shape, lambda one: function(x.new_empty(one), *fill, **options))


def _full(function: Any, trace: Trace, /, size: Any, fill_value: Any, **options: Any) -> Any:
    make = partial(function, fill_value=fill_value, **options)
    return _filled(trace, tuple(size), make) if trace.is_constant(fill_value) else None


for _name in ("zeros", "ones"):
    traces(_name, "call", getattr(torch, _name))(partial(_zeros, getattr(torch, _name)))
    traces(f"new_{_name}", "call", *forms(f"new_{_name}"))(partial(_new_zeros, f"new_{_name}"))
for _form in forms("zeros_like", "ones_like", "full_like"):
    traces(_form.__name__, "call", _form)(partial(_zeros_like, _form))
traces("full", "call", torch.full)(partial(_full, torch.full))


@traces("new_full", "call", Tensor.new_full)
def _new_full(trace: Trace, x: Tensor, /, size: Any, fill_value: Any, **options: Any) -> Any:
    return _full(x.new_full, trace, size, fill_value, **options)


@traces("a weight for each row", "call", Tensor.expand)
def _expand(trace: Trace, weight: Tensor, /, *shape: Any) -> Known | None:
    fits = trace.is_constant(weight) and (weight.ndim < len(sizes_of(shape)) or len(weight) == 1)
    return _filled(trace, sizes_of(shape), weight.expand) if fits else None


_AGGREGATIONS = [
    kind
    for kind in vars(nn.aggr).values()
    if inspect.isclass(kind) and issubclass(kind, nn.Aggregation)
]


@traces("the last graph", "call", Tensor.max)
def _last_graph(trace: Trace, index: Tensor, /) -> Told | None:
    frame = called_from(nn.Aggregation.__call__) if trace.known(index) == BATCH else None
    layer = frame and frame.f_locals["self"]
    if type(layer) not in _AGGREGATIONS or "forward" not in vars(layer):
        return None
    trace.counted_graphs = True
    return Told(int(index.max()))


@traces("aggregations", "layer", *_AGGREGATIONS)
def _aggregate(trace: Trace, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
    if trace.counted_graphs:
        kwargs["dim_size"] = trace.count(Domain.GRAPHS, kwargs["dim_size"])
        trace.counted_graphs = False
    with trace.watching(True):
        return type(layer).forward(layer, *args, **kwargs)
