"""PyG's convolutions that are linear in their neighbours' rows, which dense kernels can run."""

from typing import Any

from torch import Tensor
from torch_geometric import nn

from graphcert.models._torch.batches import Aggregation
from graphcert.models._torch.ops import traces
from graphcert.models._torch.steps import Convolve, Value
from graphcert.models._torch.trace import EDGE_INDEX, Declined, Trace, check_unchanged

_AGGREGATIONS: dict[type, Aggregation] = {nn.SumAggregation: "sum", nn.MeanAggregation: "mean"}


@traces("GCNConv", "layer", nn.GCNConv)
def _gcn(trace: Trace, layer: Any, x: Any, edge_index: Any, edge_weight: Any = None) -> Tensor:
    value, how = _messages(trace, layer, x, edge_index, edge_weight)
    usual = layer.add_self_loops and not layer.improved and how == "sum"
    if layer.cached or (layer.normalize and not usual):
        raise Declined("GCNConv with another normalisation")
    weight = _weight(layer.lin)
    step = Convolve(value, "gcn" if layer.normalize else how, weight, layer.bias, weight_first=True)
    return trace.stand_in(trace.add(step), x, len(x), len(weight))


@traces("GINConv", "layer", nn.GINConv)
def _gin(trace: Trace, layer: Any, x: Any, edge_index: Any, size: Any = None) -> Any:
    step = Convolve(*_messages(trace, layer, x, edge_index, size), own=1 + float(layer.eps))
    gathered = trace.stand_in(trace.add(step), x, *x.shape)
    with trace.watching(True):
        return layer.nn(gathered)


@traces("SAGEConv", "layer", nn.SAGEConv)
def _sage(trace: Trace, layer: Any, x: Any, edge_index: Any, size: Any = None) -> Tensor:
    value, how = _messages(trace, layer, x, edge_index, size)
    if layer.project or layer.normalize:
        raise Declined("SAGEConv with project or normalize")
    root = _weight(layer.lin_r) if layer.root_weight else None
    step = Convolve(value, how, weight := _weight(layer.lin_l, bias=True), layer.lin_l.bias, root)
    return trace.stand_in(trace.add(step), x, len(x), len(weight))


@traces("GraphConv", "layer", nn.GraphConv)
def _graph(
    trace: Trace, layer: Any, x: Any, edge_index: Any, edge_weight: Any = None, size: Any = None
) -> Tensor:
    value, how = _messages(trace, layer, x, edge_index, edge_weight, size)
    root, weight = _weight(layer.lin_root), _weight(layer.lin_rel, bias=True)
    step = Convolve(value, how, weight, layer.lin_rel.bias, root)
    return trace.stand_in(trace.add(step), x, len(x), len(weight))


def _messages(
    trace: Trace, layer: Any, x: Any, edge_index: Any, *absent: Any
) -> tuple[Value, Aggregation]:
    """What the layer sends along the samples' edges, and how it combines that."""
    # Hooks around `forward` are traced like any other code.
    check_unchanged(layer, allowed=("forward", "_forward_hooks", "_forward_pre_hooks"))
    if trace.known(edge_index) != EDGE_INDEX or any(argument is not None for argument in absent):
        raise Declined("other edges, or edge weights")
    value, how = trace.on_nodes(x), _AGGREGATIONS.get(type(layer.aggr_module))
    if how is None:
        raise Declined(f"{type(layer).__name__} with aggr={layer.aggr!r}")
    if layer.flow != "source_to_target" or layer.node_dim not in (0, -2) or layer.explain:
        raise Declined(f"{type(layer).__name__} with another flow or node_dim, or explain")
    check_unchanged(layer.aggr_module, allowed=("forward",))
    return value, how


def _weight(layer: Any, *, bias: bool = False) -> Tensor:
    if type(layer) is not nn.Linear or (layer.bias is not None and not bias):
        raise Declined(f"a {type(layer).__name__} inside a convolution")
    check_unchanged(layer)
    weight: Tensor = layer.weight
    return weight
