"""Modules that rank nodes, as `TopKPooling` does. A sort over a whole batch breaks ties, and
rounding makes them, in ways that depend on the other graphs."""

from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_RANKING = ("sort", "argsort", "topk")


class SettledTies(TorchFunctionMode):
    """Of numbers that are nearly equal, the earlier ranks first. This is for checks, never for
    votes: what still differs between two ways to score a graph is no matter of ties."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not _ranks(func, args, kwargs):
            return func(*args, **kwargs)
        if func.__name__ == "topk":
            return torch.return_types.topk(_top(*args, **kwargs))
        values, order = _sorted(*args, **kwargs)
        return order if func.__name__ == "argsort" else torch.return_types.sort((values, order))


def _ranks(func: Any, args: Any, kwargs: Any) -> bool:
    if getattr(func, "__name__", "") not in _RANKING:
        return False
    values = args[0] if args else kwargs.get("input")
    return isinstance(values, Tensor) and values.is_floating_point()


def _sorted(
    input: Tensor, dim: int = -1, descending: bool = False, **_: Any
) -> tuple[Tensor, Tensor]:
    order = input.bfloat16().argsort(dim=dim, descending=descending, stable=True)
    return input.gather(dim, order), order


def _top(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, *_: Any, **__: Any
) -> tuple[Tensor, Tensor]:
    values, order = _sorted(input, dim, largest)
    return values.narrow(dim, 0, k), order.narrow(dim, 0, k)
