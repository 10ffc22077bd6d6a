"""PyG's aggregation modules as pooling, where PyG is left to count the graphs.

It computes `int(batch.max()) + 1`, a plain number, which `forward` then gets back as a count.
"""

import inspect
from typing import Any

from torch import Tensor
from torch_geometric import nn

from graphcert.models._torch.arc_steps import Domain
from graphcert.models._torch.ops import traces
from graphcert.models._torch.ops.sizes import called_from
from graphcert.models._torch.trace import BATCH, Told, Trace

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
