"""PyTorch's functions that leave the values as they are, and so add no step."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from graphcert.models._torch.ops import traces
from graphcert.models._torch.trace import Known, Trace


@traces("dropout", "call", functional.dropout, functional.alpha_dropout)
def _dropout(trace: Trace, x: Tensor, /, p: float, training: bool, inplace: bool) -> Known | None:
    return None if training and p else trace.known(x)


@traces("clone", "call", torch.clone, Tensor.clone)
def _clone(trace: Trace, x: Tensor, /, memory_format: Any = None) -> Known:
    return trace.known(x)


@traces("squeeze", "call", torch.squeeze, Tensor.squeeze)
def _squeeze(trace: Trace, x: Tensor, /, *args: Any, **kwargs: Any) -> Known | None:
    return _column(trace, x, x.squeeze(*args, **kwargs).ndim == 1)


@traces("flatten", "call", torch.flatten, Tensor.flatten)
def _flatten(trace: Trace, x: Tensor, /, *args: Any, **kwargs: Any) -> Known | None:
    return _column(trace, x, x.flatten(*args, **kwargs).ndim == 1)


@traces("reshape", "call", torch.reshape, Tensor.reshape, Tensor.view)
def _reshape(trace: Trace, x: Tensor, /, *shape: Any) -> Known | None:
    return _column(trace, x, shape in ((-1,), ((-1,),)))


def _column(trace: Trace, x: Tensor, flat: bool) -> Known | None:
    """One score for each graph may become a vector, if that is `flat` for any number of graphs."""
    kind, value = trace.known(x)
    return Known("column", value) if flat and kind == "graphs" and x.shape[1] == 1 else None
