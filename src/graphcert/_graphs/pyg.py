"""To and from PyTorch Geometric, which is imported only when it is needed."""

import numbers
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError, import_extra
from graphcert._graphs.edges import both_ways, distinct, symmetric
from graphcert._graphs.labels import column, plain
from graphcert._graphs.nodes import Nodes
from graphcert._types import Array


def is_pyg_data(value: object) -> bool:
    return any(kind.__module__ == "torch_geometric.data.data" for kind in type(value).__mro__)


def edge_list(data: Any) -> Array:
    index = getattr(data, "edge_index", None)
    if index is None and "adj_t" in data:
        raise GraphCertError("This graph has adj_t but no edge_index. Drop ToSparseTensor.")
    return np.empty((0, 2), np.int64) if index is None else column(index).reshape(2, -1).T


def is_directed(data: Any) -> bool:
    return not symmetric(edge_list(data), data.num_nodes or 0)


def from_pyg(data: Any, directed: bool | None) -> dict[str, Any]:
    """The arguments of `Graph`. A repeated edge keeps its first features; none are summed."""
    if not is_pyg_data(data) or not hasattr(data, "edge_index"):
        raise GraphCertError(f"Expected a PyG Data object; got a {type(data).__name__}.")
    count = data.num_nodes or 0
    directed = is_directed(data) if directed is None else directed
    edges = edge_list(data)
    rows = distinct(edges, count, directed)
    x = None if data.x is None else column(data.x)
    one_hot = x is not None and x.ndim == 2 and np.isin(x, (0, 1)).all() and (x.sum(1) == 1).all()
    attrs = {
        key: column(value)
        for key, value in data.to_dict().items()
        if key not in ("x", "y", "batch") and "edge" not in key and data.is_node_attr(key)
    }
    labels = attrs.pop("label", x.argmax(axis=1) if x is not None and one_hot and count else None)
    y = plain(data.y)
    return {
        "num_nodes": count,
        "edges": edges[rows],
        "directed": directed,
        "y": int(y) if isinstance(y, float) and y.is_integer() else y,
        "name": getattr(data, "name", None),
        "node_labels": labels,
        "node_features": x,
        "node_attrs": attrs,
        "edge_features": None if data.edge_attr is None else column(data.edge_attr)[rows],
        "anchored": getattr(data, "anchored", None) is True,
    }


def to_pyg(
    nodes: Nodes, edges: Array, directed: bool, edge_features: Array | None, about: dict[str, Any]
) -> Any:
    torch = import_extra("torch", "torch")
    data = import_extra("torch_geometric.data", "torch").Data(num_nodes=len(nodes))

    def tensor(values: Array) -> Any:
        if values.dtype.kind not in "biuf":
            return values.tolist()
        return torch.tensor(values, dtype=torch.float32 if values.dtype.kind == "f" else None)

    arcs, rows = (edges, np.arange(len(edges))) if directed else both_ways(edges, len(nodes))
    data.edge_index = tensor(np.ascontiguousarray(arcs.T))
    if edge_features is not None:
        data.edge_attr = tensor(edge_features[rows])
    for key, values in {**nodes.attrs, "x": nodes.features, "label": nodes.labels}.items():
        if values is not None:
            data[key] = tensor(values)
    for key, value in about.items():
        is_number = key == "y" and isinstance(value, numbers.Real)
        data[key] = torch.tensor([value]) if is_number else value
    return data
