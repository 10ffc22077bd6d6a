"""PyTorch's functions that mix the elements of a row, and treat each row by itself."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from graphcert.models._torch.ops import forms, traces
from graphcert.models._torch.steps import linear, with_keywords
from graphcert.models._torch.trace import Known, Trace

# Functions along dimensions, by the position of `dim` among the arguments after the tensor.
_ALONG = {
    0: "sum mean prod max min amax amin std var logsumexp cumsum softmax log_softmax glu unbind",
    1: "norm normalize chunk split repeat_interleave",
}
_REDUCTIONS = forms("sum", "mean", "prod", "max", "min", "amax", "amin", "std", "var", "logsumexp")


def are_columns(dims: Any, ndim: int) -> bool:
    """Whether that names dimensions, and not the first."""
    dims = dims if isinstance(dims, list | tuple) else [dims]
    return bool(dims) and all(type(dim) is int and dim % ndim for dim in dims)


def _along(
    function: Any, position: int, trace: Trace, x: Tensor, /, *args: Any, **kwargs: Any
) -> Known | list[Known] | None:
    known, dim = trace.known(x), args[position] if position < len(args) else kwargs.get("dim")
    if not trace.is_constant(args, kwargs):
        return None
    if known.kind == "stack" and function in _REDUCTIONS:
        if (*args, *kwargs.values()) != (0,) or type(dim) is not int:
            return None
        known, result = known._replace(kind="value"), function(x, 0)
        args, kwargs = (1,), {}
    elif known.kind == "value" and are_columns(dim, x.ndim):
        result = function(x, *args, **kwargs)
    else:
        return None
    call = (function, tuple(kwargs), known, *args, *kwargs.values())
    if isinstance(result, Tensor):
        return trace.mixed_rows(with_keywords, *call)
    parts = (trace.mixed_rows(_part, i, *call) for i in range(len(result)))
    return [part for part in parts if part]


def _part(position: int, *call: Any) -> Any:
    return with_keywords(*call)[position]


for _position, _names in _ALONG.items():
    for _i, _form in enumerate(forms(*_names.split())):
        traces(f"along {_position} {_i}", "call", _form)(partial(_along, _form, _position))
traces("vector_norm", "call", torch.linalg.vector_norm)(
    partial(_along, torch.linalg.vector_norm, 1)
)


def _joined(join: Callable[..., Tensor], dim: int, *parts: Tensor) -> Tensor:
    return join(parts, dim)


@traces("cat", "call", *forms("cat", "concat", "concatenate"))
def _cat(trace: Trace, parts: Any, /, dim: int = 0) -> Known | None:
    fits = are_columns(dim, parts[0].ndim) and not any(map(trace.is_constant, parts))
    return trace.mixed_rows(_joined, torch.cat, dim, *parts) if fits else None


@traces("stack", "call", torch.stack)
def _stack(trace: Trace, parts: Any, /, dim: int = 0) -> Known | None:
    if type(dim) is not int or any(map(trace.is_constant, parts)):
        return None
    dim %= parts[0].ndim + 1
    known = trace.mixed_rows(_joined, torch.stack, dim or 1, *parts)
    return known if dim or not known else known._replace(kind="stack")


@traces("linear", "call", functional.linear)
def _linear(trace: Trace, x: Any, /, weight: Tensor, bias: Tensor | None = None) -> Known | None:
    fits = x.ndim > 1 and weight.ndim == 2 and (bias is None or bias.ndim == 1)
    return trace.rows(linear, x, weight, bias) if fits else None


@traces("matmul", "call", *forms("matmul", "mm", "bmm"))
def _matmul(trace: Trace, x: Tensor, other: Tensor, /) -> Known | None:
    if trace.is_constant(other):
        fits = x.ndim >= 2 >= other.ndim
    else:  # A matrix in each row.
        fits = other.ndim > 2 and (x.ndim <= 2 if trace.is_constant(x) else x.ndim == other.ndim)
    return trace.mixed_rows(torch.matmul, x, other) if fits else None


@traces("embedding", "call", functional.embedding)
def _embedding(
    trace: Trace, x: Any, weight: Any, /, max_norm: Any = None, **for_training: Any
) -> Known | None:
    return trace.rows(functional.embedding, x, weight) if max_norm is None else None


@traces("one_hot", "call", functional.one_hot)
def _one_hot(trace: Trace, x: Any, /, num_classes: Any) -> Known | None:
    """Without a number of classes, the batch would decide it."""
    fits = type(num_classes) is int and num_classes > 0
    return trace.rows(_one_hot_rows, x, num_classes) if fits else None


def _one_hot_rows(x: Tensor, classes: int) -> Tensor:
    return functional.one_hot(x, classes)


@traces("gru_cell", "call", torch.gru_cell)
def _gru_cell(trace: Trace, x: Any, hidden: Any, /, *weights: Any) -> Known | None:
    fits = trace.is_constant(weights) and not (trace.is_constant(x) or trace.is_constant(hidden))
    return trace.mixed_rows(torch.gru_cell, x, hidden, *weights) if fits else None


@traces("prelu", "call", *forms("prelu"))
def _prelu(trace: Trace, x: Any, /, weight: Any) -> Known | None:
    return trace.rows(torch.prelu, x, weight)


@traces("batch_norm", "call", functional.batch_norm)
def _batch_norm(
    trace: Trace, x: Any, mean: Any, var: Any, weight: Any, bias: Any, training: bool, **rest: Any
) -> Known | None:
    settings = (mean, var, weight, bias, training, rest["momentum"], rest["eps"])
    return None if training else trace.rows(functional.batch_norm, x, *settings)


@traces("layer_norm", "call", functional.layer_norm)
def _layer_norm(trace: Trace, x: Any, shape: Any, weight: Any, bias: Any, eps: Any) -> Known | None:
    fits = len(shape) < x.ndim
    return trace.rows(functional.layer_norm, x, shape, weight, bias, eps) if fits else None


@traces("rms_norm", "call", functional.rms_norm)
def _rms_norm(trace: Trace, x: Any, shape: Any, weight: Any, eps: Any) -> Known | None:
    return trace.rows(functional.rms_norm, x, shape, weight, eps) if len(shape) < x.ndim else None
