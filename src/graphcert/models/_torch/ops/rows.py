"""PyTorch's functions that treat each row by itself."""

import numbers
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from graphcert.models._torch.ops import traces
from graphcert.models._torch.steps import concatenate, linear
from graphcert.models._torch.trace import Known, Trace


def _forms(name: str) -> list[Any]:
    """A function as `torch`, `functional` and tensors have it, in place or not."""
    owners, names = (torch, functional, Tensor), (name, f"{name}_", f"__{name}__", f"__i{name}__")
    return [getattr(owner, each) for owner in owners for each in names if hasattr(owner, each)]


def _elementwise(
    function: Any, trace: Trace, x: Any, /, inplace: bool = False, approximate: str = "none"
) -> Known | None:
    return trace.rows(function, x) if approximate == "none" else None


def _arithmetic(function: Any, trace: Trace, x: Any, /, other: Any) -> Known | None:
    # A weight with rows of its own would tell the rows apart.
    fits = all(
        a.ndim < 2 if trace.is_weight(a) else isinstance(a, Tensor | numbers.Real)
        for a in (x, other)
    )
    return trace.mixed_rows(function, x, other) if fits else None


def _along_columns(
    function: Any, trace: Trace, x: Any, /, dim: Any, _stacklevel: int = 3, dtype: Any = None
) -> Known | None:
    return trace.rows(function, x, 1) if dim in (1, -1) and dtype is None else None


_ALIKE: list[tuple[Any, Any, tuple[str, ...]]] = [
    (_elementwise, torch, ("relu", "tanh", "sigmoid", "neg")),
    (_elementwise, functional, ("silu", "selu", "gelu")),
    (_arithmetic, torch, ("add", "sub", "mul", "div")),
    (_along_columns, torch, ("softmax", "log_softmax")),
]
for _reader, _owner, _names in _ALIKE:
    for _name in _names:
        traces(_name, "call", *_forms(_name))(partial(_reader, getattr(_owner, _name)))


@traces("elu", "call", *_forms("elu"))
def _elu(trace: Trace, x: Any, /, alpha: float = 1.0, inplace: bool = False) -> Known | None:
    return trace.rows(functional.elu, x, alpha)


@traces("leaky_relu", "call", *_forms("leaky_relu"))
def _leaky_relu(
    trace: Trace, x: Any, /, negative_slope: float = 0.01, inplace: bool = False
) -> Known | None:
    return trace.rows(functional.leaky_relu, x, negative_slope)


@traces("linear", "call", functional.linear)
def _linear(trace: Trace, x: Any, /, weight: Tensor, bias: Tensor | None = None) -> Known | None:
    fits = weight.ndim == 2 and (bias is None or bias.ndim == 1)
    return trace.rows(linear, x, weight, bias) if fits else None


@traces("cat", "call", torch.cat, torch.concat)
def _cat(trace: Trace, parts: Any, /, dim: int = 0) -> Known | None:
    fits = dim in (1, -1) and not any(map(trace.is_weight, parts))
    return trace.mixed_rows(concatenate, *parts) if fits else None


@traces("batch_norm", "call", functional.batch_norm)
def _batch_norm(
    trace: Trace, x: Any, mean: Any, var: Any, weight: Any, bias: Any, training: bool, **rest: Any
) -> Known | None:
    settings = (mean, var, weight, bias, training, rest["momentum"], rest["eps"])
    return None if training else trace.rows(functional.batch_norm, x, *settings)


@traces("layer_norm", "call", functional.layer_norm)
def _layer_norm(trace: Trace, x: Any, shape: Any, weight: Any, bias: Any, eps: Any) -> Known | None:
    fits = len(shape) == 1
    return trace.rows(functional.layer_norm, x, shape, weight, bias, eps) if fits else None
