"""PyTorch's functions that copy, convert or rearrange the elements of each row."""

import math
import operator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from graphcert.models._torch.ops import forms, traces
from graphcert.models._torch.ops.rows import are_columns
from graphcert.models._torch.steps import reshaped
from graphcert.models._torch.trace import Known, Trace


@traces("dropout", "call", functional.dropout, functional.alpha_dropout)
def _dropout(trace: Trace, x: Tensor, /, p: float, training: bool, inplace: bool) -> Known | None:
    return None if training and p else trace.known(x)


def _converted(function: Any, trace: Trace, x: Tensor, /, *args: Any, **kwargs: Any) -> Any:
    known, result = trace.known(x), function(x, *args, **kwargs)
    if not isinstance(result, Tensor) or result.device != x.device:
        return None
    unchanged = result.dtype == x.dtype or trace.is_constant(x)
    return known if unchanged else trace.rows(Tensor.to, x, result.dtype)


_CONVERSIONS = "clone detach contiguous to type type_as float double long int bool"
for _i, _form in enumerate(forms(*_CONVERSIONS.split())):
    if not _form.__name__.startswith("__"):  # Those hand Python a number.
        traces(f"conversion {_i}", "call", _form)(partial(_converted, _form))


def is_all(key: Any) -> bool:
    return isinstance(key, slice) and key == slice(None)


def sizes_of(shape: tuple[Any, ...]) -> tuple[Any, ...]:
    """A shape, whether it came as one argument or as several."""
    return tuple(shape[0]) if len(shape) == 1 and isinstance(shape[0], list | tuple) else shape


def _keeps_rows(trace: Trace, x: Tensor, shape: tuple[Any, ...]) -> bool:
    """Whether that shape starts with x's number of rows, whatever that number is."""
    first, *rest = shape
    follows = first == -1 if type(first) is int else trace.counts(first, trace.known(x).domain)
    return follows and trace.is_constant(rest)


def _in_shape(trace: Trace, x: Tensor, result: Tensor) -> Known | None:
    """The elements keep their order, so each row keeps its own if it keeps their number."""
    known, shape = trace.known(x), tuple(result.shape[1:])
    if len(x) < 2 or len(result) != len(x) or math.prod(shape) != math.prod(x.shape[1:]):
        return None
    if known.kind == "index" or (known.kind == "value" and result.shape == x.shape):
        return known
    return trace.rows(reshaped, x, shape)


@traces("reshape", "call", *forms("reshape", "view"))
def _reshape(trace: Trace, x: Tensor, /, *shape: Any) -> Known | None:
    shape = sizes_of(shape)
    return _in_shape(trace, x, x.reshape(shape)) if _keeps_rows(trace, x, shape) else None


@traces("reshape_as", "call", *forms("reshape_as", "view_as"))
def _reshape_as(trace: Trace, x: Tensor, other: Tensor, /) -> Known | None:
    return _reshape(trace, x, *_shape_of(trace, other))


@traces("squeeze", "call", *forms("squeeze"))
def _squeeze(trace: Trace, x: Tensor, /, dim: Any = None) -> Known | None:
    if dim is None:
        return _in_shape(trace, x, x.squeeze())
    return _in_shape(trace, x, x.squeeze(dim)) if are_columns(dim, x.ndim) else None


@traces("unsqueeze", "call", *forms("unsqueeze"))
def _unsqueeze(trace: Trace, x: Tensor, /, dim: Any) -> Known | None:
    return _in_shape(trace, x, x.unsqueeze(dim)) if are_columns(dim, x.ndim + 1) else None


@traces("flatten", "call", *forms("flatten"))
def _flatten(trace: Trace, x: Tensor, /, start_dim: Any = 0, end_dim: Any = -1) -> Known | None:
    fits = trace.is_constant(start_dim, end_dim)
    return _in_shape(trace, x, x.flatten(start_dim, end_dim)) if fits else None


@traces("unflatten", "call", *forms("unflatten"))
def _unflatten(trace: Trace, x: Tensor, /, dim: Any, sizes: Any) -> Known | None:
    fits = are_columns(dim, x.ndim) and trace.is_constant(sizes)
    return _in_shape(trace, x, x.unflatten(dim, sizes)) if fits else None


@traces("transpose", "call", *forms("transpose"))
def _transpose(trace: Trace, x: Tensor, /, dim0: Any, dim1: Any) -> Known | None:
    return trace.rows(torch.transpose, x, dim0, dim1) if are_columns((dim0, dim1), x.ndim) else None


@traces("permute", "call", *forms("permute"))
def _permute(trace: Trace, x: Tensor, /, *dims: Any) -> Known | None:
    dims = sizes_of(dims)
    return trace.rows(torch.permute, x, dims) if are_columns(dims[1:], x.ndim) else None


@traces("expand", "call", Tensor.expand)
def _expand(trace: Trace, x: Tensor, /, *shape: Any) -> Known | None:
    known, shape = trace.known(x), sizes_of(shape)
    if len(shape) != x.ndim or not _keeps_rows(trace, x, shape):
        return None
    return known if known.kind == "index" else trace.rows(Tensor.expand, x, (-1, *shape[1:]))


@traces("expand_as", "call", Tensor.expand_as)
def _expand_as(trace: Trace, x: Tensor, other: Tensor, /) -> Known | None:
    return _expand(trace, x, *_shape_of(trace, other))


@traces("repeat", "call", Tensor.repeat)
def _repeat(trace: Trace, x: Tensor, /, *times: Any) -> Known | None:
    known, times = trace.known(x), sizes_of(times)
    if not trace.is_constant(times) or len(times) != x.ndim or times[0] != 1:
        return None
    return known if known.kind == "index" else trace.rows(Tensor.repeat, x, times)


@traces("columns", "call", Tensor.__getitem__)
def _columns(trace: Trace, x: Tensor, key: Any, /) -> Known | None:
    known, key = trace.known(x), key if isinstance(key, tuple) else (key,)
    if not key or not trace.is_constant(key):
        return None
    first, *rest = key
    # Two lists, or a list and a number, can move their dimension to the front.
    listed = [part for part in rest if not (part is None or isinstance(part, slice))]
    if not all(type(part) is int for part in listed) and (len(listed) > 1 or first is ...):
        return None
    spans_rows = first is ... and sum(part is not None for part in rest) < x.ndim
    if not (spans_rows or is_all(first)):
        return None
    return known if known.kind == "index" else trace.rows(operator.getitem, x, key)


@traces("look up", "call", Tensor.__getitem__)
def _look_up(trace: Trace, table: Tensor, key: Any, /) -> Known | None:
    fits = trace.is_constant(table) and isinstance(key, Tensor) and key.dtype == torch.long
    return trace.mixed_rows(operator.getitem, table, key) if fits else None


def _shape_of(trace: Trace, other: Tensor) -> tuple[Any, ...]:
    known = trace.known(other)
    has_rows = known.kind in ("value", "index")
    return (trace.count(known.domain, len(other)) if has_rows else None, *other.shape[1:])
