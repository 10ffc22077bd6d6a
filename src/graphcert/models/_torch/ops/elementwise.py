"""PyTorch's functions of single elements, on values that broadcast within their rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from graphcert.models._torch.ops import forms, traces
from graphcert.models._torch.steps import with_keywords
from graphcert.models._torch.trace import Known, Trace, leaves

_NAMES = """
    add radd sub rsub mul rmul div rdiv truediv rtruediv true_divide pow rpow neg abs sign
    reciprocal square sqrt rsqrt exp expm1 log log1p log2 log10 sin cos erf lerp addcmul addcdiv
    maximum minimum clamp clip clamp_min clamp_max floor ceil round masked_fill nan_to_num
    eq ne lt le gt ge isnan isinf isfinite and or invert logical_and logical_or logical_not
    tanh sigmoid logsigmoid hardsigmoid hardtanh hardswish softplus softsign tanhshrink
    relu6 leaky_relu elu celu selu gelu silu mish
"""


def _elementwise(
    function: Callable[..., Tensor], trace: Trace, /, *args: Any, **kwargs: Any
) -> Known | None:
    if kwargs.pop("inplace", False):
        return _in_place(function, trace, *args, **kwargs)
    tensors = [leaf for leaf in leaves((args, kwargs)) if isinstance(leaf, Tensor)]
    ndim = max(tensor.ndim for tensor in tensors)
    for tensor in tensors:
        # Rows must meet their own rows, and a weight with rows would tell them apart.
        is_first = tensor.ndim == ndim > 0
        if (is_first and len(tensor) != 1) if trace.is_constant(tensor) else not is_first:
            return None
    if not kwargs:
        return trace.mixed_rows(function, *args)
    return trace.mixed_rows(with_keywords, function, tuple(kwargs), *args, *kwargs.values())


def _in_place(
    function: Callable[..., Tensor], trace: Trace, x: Tensor, /, *args: Any, **kwargs: Any
) -> Known | None:
    """As the function that returns a new tensor, if that has the type that x keeps."""
    same = function(x, *args, **kwargs).dtype == x.dtype
    return _elementwise(function, trace, x, *args, **kwargs) if same else None


for _name in _NAMES.split():
    for _i, _form in enumerate(forms(_name)):
        traces(f"{_name} {_i}", "call", _form)(partial(_elementwise, _form))
    if _writing := forms(_name, in_place=True):
        _new = getattr(Tensor, _name, None) or getattr(functional, _name, None) or forms(_name)[0]
        traces(f"{_name} in place", "call", *_writing)(partial(_in_place, _new))


@traces("relu", "call", *forms("relu"), *forms("relu", in_place=True))
def _relu(trace: Trace, x: Tensor, /, inplace: bool = False) -> Known | None:
    """Always as the one function that the fused kernel looks for."""
    return trace.rows(torch.relu, x)


def _of_two(function: Any, trace: Trace, x: Tensor, /, other: Any) -> Known | None:
    return _elementwise(function, trace, x, other) if isinstance(other, Tensor) else None


traces("max of two", "call", *forms("max"))(partial(_of_two, torch.maximum))
traces("min of two", "call", *forms("min"))(partial(_of_two, torch.minimum))


@traces("where", "call", torch.where)
def _where(trace: Trace, condition: Tensor, /, input: Any, other: Any) -> Known | None:
    return _elementwise(torch.where, trace, condition, input, other)
