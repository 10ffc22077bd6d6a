"""PyG's global pooling, as functions and as aggregation modules."""

import inspect
from functools import partial
from typing import Any

from torch_geometric import nn

from graphcert.models._torch.batches import Pooling
from graphcert.models._torch.ops import traces
from graphcert.models._torch.steps import Pool
from graphcert.models._torch.trace import Known, Trace, Unsupported, check_unchanged

AGGREGATIONS: dict[type, Pooling] = {
    nn.SumAggregation: "sum",
    nn.MeanAggregation: "mean",
    nn.MaxAggregation: "max",
}


def _pool(how: Pooling, trace: Trace, x: Any, batch: Any, size: Any) -> Known:
    trace.expect(batch, "batch")
    if size is not None:
        trace.expect(size, "_num_graphs")
    return trace.add(Pool(trace.expect(x, "nodes"), how))


traces("global_add_pool", "frame", nn.global_add_pool)(partial(_pool, "sum"))
traces("global_mean_pool", "frame", nn.global_mean_pool)(partial(_pool, "mean"))
traces("global_max_pool", "frame", nn.global_max_pool)(partial(_pool, "max"))


@traces("Aggregation", "frame", inspect.unwrap(nn.Aggregation.__call__))
def _aggregation(
    trace: Trace, layer: Any, x: Any, index: Any, ptr: Any, dim_size: Any, dim: int
) -> Known:
    if type(layer) not in AGGREGATIONS or dim not in (0, -2) or ptr is not None:
        raise Unsupported(f"pooling by {type(layer).__name__}")
    check_unchanged(layer)
    return _pool(AGGREGATIONS[type(layer)], trace, x, index, dim_size)
