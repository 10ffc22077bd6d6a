"""The PyG layers and PyTorch functions that the fast path knows, and their meaning as steps."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module, functional
from torch_geometric import nn

from graphcert.models._torch.batches import Aggregation, Pooling
from graphcert.models._torch.program import Convolve, Value


class Unsupported(BaseException):
    """Why the fast path cannot run. Not an Exception, so that no module's handler swallows it."""


CONVOLUTIONS = (nn.GCNConv, nn.GINConv, nn.SAGEConv, nn.GraphConv)
_AGGREGATIONS: dict[type, Pooling] = {
    nn.SumAggregation: "sum",
    nn.MeanAggregation: "mean",
    nn.MaxAggregation: "max",
}
_POOLING_FUNCTIONS: dict[Any, Pooling] = {
    nn.global_add_pool.__code__: "sum",
    nn.global_mean_pool.__code__: "mean",
    nn.global_max_pool.__code__: "max",
}
POOLING_CODE = {*_POOLING_FUNCTIONS, inspect.unwrap(nn.Aggregation.__call__).__code__}


def _forms(name: str) -> list[Any]:
    """A function as `torch`, `functional` and tensors have it, in place or not."""
    owners, names = (torch, functional, Tensor), (name, f"{name}_", f"__{name}__", f"__i{name}__")
    return [getattr(owner, each) for owner in owners for each in names if hasattr(owner, each)]


# Each form of an elementwise function: its plain form, and the options after the tensor.
ELEMENTWISE: dict[Any, tuple[Callable[..., Tensor], dict[str, Any]]] = {
    form: (function, options)
    for name, function, options in [
        ("relu", torch.relu, {}),
        ("tanh", torch.tanh, {}),
        ("sigmoid", torch.sigmoid, {}),
        ("neg", torch.neg, {}),
        ("silu", functional.silu, {}),
        ("selu", functional.selu, {}),
        ("gelu", functional.gelu, {}),
        ("elu", functional.elu, {"alpha": 1.0}),
        ("leaky_relu", functional.leaky_relu, {"negative_slope": 0.01}),
    ]
    for form in _forms(name)
}
ARITHMETIC: dict[Any, Callable[..., Tensor]] = {
    form: getattr(torch, name) for name in ("add", "sub", "mul", "div") for form in _forms(name)
}
ALONG_COLUMNS: dict[Any, Callable[..., Tensor]] = {
    form: getattr(torch, name) for name in ("softmax", "log_softmax") for form in _forms(name)
}


def unknown_convolution(module: Module) -> str | None:
    others = (a for a in module.modules() if isinstance(a, nn.MessagePassing))
    return next((type(a).__name__ for a in others if type(a) not in CONVOLUTIONS), None)


def convolution(layer: Any, x: Value) -> Convolve:
    """What the layer does; for GINConv, what it does before its `nn`."""
    name, how = type(layer).__name__, _AGGREGATIONS.get(type(layer.aggr_module))
    if how is None or how == "max":
        raise Unsupported(f"{name} with aggr={layer.aggr!r}")
    if layer.flow != "source_to_target" or layer.node_dim not in (0, -2) or layer.explain:
        raise Unsupported(f"{name} with another flow or node_dim, or explain")
    aggregation: Aggregation = how
    _check_unchanged(layer, allowed=("_forward_hooks", "_forward_pre_hooks"))
    _check_unchanged(layer.aggr_module)
    if isinstance(layer, nn.GINConv):
        return Convolve(x, aggregation, own=1 + float(layer.eps))
    if isinstance(layer, nn.GCNConv):
        usual = layer.add_self_loops and not layer.improved and how == "sum"
        if layer.cached or (layer.normalize and not usual):
            raise Unsupported("GCNConv with another normalisation")
        aggregation = "gcn" if layer.normalize else aggregation
        return Convolve(x, aggregation, _linear(layer.lin, bias=False)[0], layer.bias)
    if isinstance(layer, nn.GraphConv):
        neighbours, root = layer.lin_rel, layer.lin_root
    elif layer.project or layer.normalize:
        raise Unsupported("SAGEConv with project or normalize")
    else:
        neighbours, root = layer.lin_l, layer.lin_r if layer.root_weight else None
    root_weight = None if root is None else _linear(root, bias=False)[0]
    return Convolve(x, aggregation, *_linear(neighbours, bias=True), root_weight)


def pooling(frame: Any) -> tuple[Pooling, Any, Any, Any]:
    """From the frame of a call that has just begun: how it pools, and its x, batch and size."""
    given = frame.f_locals
    if frame.f_code in _POOLING_FUNCTIONS:
        return _POOLING_FUNCTIONS[frame.f_code], given["x"], given["batch"], given["size"]
    layer = given["self"]
    if type(layer) not in _AGGREGATIONS or given["dim"] not in (0, -2) or given["ptr"] is not None:
        raise Unsupported(f"pooling by {type(layer).__name__}")
    _check_unchanged(layer)
    return _AGGREGATIONS[type(layer)], given["x"], given["index"], given["dim_size"]


def _linear(layer: Any, *, bias: bool) -> tuple[Tensor, Tensor | None]:
    if type(layer) is not nn.Linear or (layer.bias is not None and not bias):
        raise Unsupported(f"a {type(layer).__name__} inside a convolution")
    _check_unchanged(layer)
    return layer.weight, layer.bias


def _check_unchanged(layer: Module, allowed: tuple[str, ...] = ()) -> None:
    """No hook inside the layer, and no method replaced on this one instance."""
    for key, value in vars(layer).items():
        hooked = key.endswith("_hooks") and "forward" in key and value and key not in allowed
        replaced = callable(getattr(type(layer), key, None)) and not isinstance(value, StandIn)
        if hooked or replaced:
            raise Unsupported(f"a {type(layer).__name__} with hooks or replaced methods")


class StandIn:
    """Takes the place of a known layer's `forward` while a module is traced."""

    def __init__(self, layer: Module, record: Callable[..., Tensor]) -> None:
        self._layer, self._record = layer, record

    def __call__(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._record(self._layer, *args, **kwargs)
