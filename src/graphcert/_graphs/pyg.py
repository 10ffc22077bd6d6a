"""To and from PyTorch Geometric, which is imported only when it is needed."""

from __future__ import annotations

import copy
import numbers
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from graphcert._errors import GraphCertError, import_extra, warn
from graphcert._graphs.derived.detect import with_sure_marks
from graphcert._graphs.derived.marks import ATTRIBUTE, IDS, Derived, Origin, from_attributes
from graphcert._graphs.edges import as_arcs, distinct, symmetric
from graphcert._graphs.graph_attrs import GraphAttrs
from graphcert._graphs.labels import column, plain
from graphcert._graphs.nodes import Form, Nodes, dense, from_torch, is_one_hot
from graphcert._types import Array

if TYPE_CHECKING:
    from graphcert._graphs.graph import Graph

_ON_NODES = re.compile(r"pos|z|label|normal|n_id|.*(node|atom).*")
# PyG counts the nodes by an array with such a name, and else by the highest edge end.
_COUNTS_NODES = re.compile(r"x|feat|pos|batch|n_id|tf|adj|.*node.*")
# What a `Graph` holds in another way, and what a batch makes anew. A `label` is a target.
_NOT_GRAPH_ATTRS = {
    *("x", "y", "node_y", "label", "labels", "name", "anchored", ATTRIBUTE, IDS),
    *("edge_index", "edge_attr", "edge_weight", "adj_t", "num_nodes", "batch", "ptr"),
}
# Splits take the names that OGB gives them.
MASKS = {"train": "train_mask", "valid": "val_mask", "test": "test_mask"}


def is_pyg_data(value: object) -> bool:
    return any(kind.__module__ == "torch_geometric.data.data" for kind in type(value).__mro__)


def edge_list(data: Any) -> Array:
    index = getattr(data, "edge_index", None)
    if index is None and "adj_t" in data:
        return edge_list(_with_edge_index([data])[0])
    if index is None and "adj" in data:
        raise GraphCertError(
            "This graph has adj but no edge_index, so no noise would reach its edges. Give it with "
            "an edge_index, and move ToDense to models.PyG(module, transform=ToDense(n))."
        )
    return np.empty((0, 2), np.int64) if index is None else column(index).reshape(2, -1).T


def _with_edge_index(items: Sequence[Any]) -> list[Any]:
    """Undoes `ToSparseTensor`, which puts ones in the place of missing weights."""
    found, restored = list(items), []
    for position, data in enumerate(items):
        if data.edge_index is None and "adj_t" in data:
            found[position] = own = copy.copy(data)
            if not _is_sparse(matrix := own.pop("adj_t")):
                raise GraphCertError("This graph's adj_t is not sparse. Give it an edge_index.")
            index, weights = import_extra("torch_geometric.utils", "torch").to_edge_index(matrix)
            own.edge_index, own.edge_weight, own.num_nodes = index.flip(0), weights, matrix.size(0)
            restored.append(own)
    if all(bool((own.edge_weight == 1).all()) for own in restored):
        for own in restored:
            del own.edge_weight
    return found


def from_pyg(
    items: Sequence[Any], directed: bool | None, kind: type[Graph], *, examine: bool = True
) -> list[Graph]:
    """One graph may mislead by chance, so all decide together."""
    for data in items:
        if not is_pyg_data(data) or not hasattr(data, "edge_index"):
            raise GraphCertError(f"Expected a PyG Data object; got a {type(data).__name__}.")
    items, derived, inferred = _with_edge_index(items), Derived.NOTHING, directed is None
    if directed is None:
        directed = not all(symmetric(edge_list(data), data.num_nodes or 0) for data in items)
        if directed:
            derived = Derived.DIRECTION
            warn(
                "This PyG data is read as directed, because some edge is listed one way only. An "
                "attacker could make a graph symmetric, so its certificates are anchored. To avoid "
                "that, say which it is: Graph.from_pyg(data, directed=True)."
            )
    keys = _node_keys(items)
    graphs = [_read(data, directed, inferred, keys, derived, kind) for data in items]
    if all(map(_has_y_for_each_node, items)) and any(graph.num_nodes > 1 for graph in graphs):
        # Among graphs of one size, each y could also be a row of targets.
        keeps_y = len(graphs) > 1 and len({graph.num_nodes for graph in graphs}) == 1
        graphs = [
            graph.replace(y=graph.y if keeps_y else None, node_y=_node_classes(data.y))
            for graph, data in zip(graphs, items, strict=True)
        ]
    return with_sure_marks(graphs, Derived.DECLARED) if examine else graphs


def _has_y_for_each_node(data: Any) -> bool:
    return getattr(data.y, "shape", None) in ((data.num_nodes,), (data.num_nodes, 1))


def _node_classes(y: Any) -> Array:
    """Beside classes that count from 0, -1 stands for an unknown one."""
    classes = column(y).ravel()
    marks_unknown = classes.dtype.kind in "if" and -1 in classes and 0 in classes
    return np.where(classes == -1, np.nan, classes) if marks_unknown else classes


def _node_splits(data: Any, count: int) -> dict[str, Array]:
    """A mask with a column for each of several splits gives `train`, `train_1` and so on."""
    masks = {name: column(data[key]) for name, key in MASKS.items() if key in data}
    return {
        f"{name}_{i}" if i else name: each != 0
        for name, mask in masks.items()
        if count and mask.shape[:1] == (count,) and np.isin(mask, (0, 1)).all()
        for i, each in enumerate(mask.reshape(count, -1).T)
    }


def with_node_classes(data: Any, node_y: Array | None, splits: Mapping[str, Array]) -> Any:
    """Classes that PyG's `y` cannot hold go by the name `node_y`."""
    torch = import_extra("torch", "torch")
    if node_y is not None:
        fits = node_y.dtype.kind in "iu" and len(node_y) > 1 and node_y.min() >= 0
        if fits and data.y is None:
            data.y = torch.tensor(node_y.astype(np.int64))
        else:
            data.node_y = node_y.tolist()
    for name, key in MASKS.items():
        if name in splits and key not in data:
            data[key] = torch.tensor(np.isin(np.arange(data.num_nodes), splits[name]))
    return data


def _node_keys(items: Sequence[Any]) -> set[str]:
    """PyG tells node attributes by their length, so with as many arcs as nodes it cannot."""
    likely, certain = set(), set()
    others = {"x", "y", "node_y", "batch", "anchored", ATTRIBUTE, IDS}
    for data in items:
        for key, value in data.to_dict().items():
            if key in others:
                continue
            if "edge" in key or _is_sparse(value) or not data.is_node_attr(key):
                others.add(key)
            elif data.num_nodes != data.num_edges or _ON_NODES.fullmatch(key):
                certain.add(key)
            else:
                likely.add(key)
    for key in sorted(likely - certain - others):
        warn(
            f"{key!r} is read as a node attribute, but with as many arcs as nodes it may belong to "
            "the edges, and no noise would hide it. If so, delete it or move it into edge_attr; "
            "if not, put 'node' in its name."
        )
    return (likely | certain) - others


def _is_sparse(value: Any) -> bool:
    return "sparse" in f"{getattr(value, 'layout', '')}{type(value)}"


def _read(
    data: Any, directed: bool, inferred: bool, keys: set[str], derived: Derived, kind: type[Graph]
) -> Graph:
    """A repeated edge keeps its first features; none are summed."""
    count, edges = data.num_nodes or 0, edge_list(data)
    rows = distinct(edges, count, directed)
    x = None if data.x is None else from_torch(data.x) if _is_sparse(data.x) else column(data.x)
    attrs = {key: column(value) for key, value in data.to_dict().items() if key in keys}
    hot = x.argmax(axis=1) if isinstance(x, np.ndarray) and count and is_one_hot(x) else None
    coded = hot is not None and "label" not in attrs
    labels = attrs.pop("label", hot)
    features, vector = _edge_features(data)
    if features is not None and len(features) != len(edges):
        raise GraphCertError(
            f"This graph has {len(edges)} arcs, and {len(features)} rows of "
            f"{vector or 'edge_attr'}. Give one for each column of edge_index."
        )
    if features is not None and not directed:
        _warn_of_two_directions(edges, count, features)
    y = plain(data.y)
    graph = kind(
        count,
        edges[rows],
        directed=directed,
        y=int(y) if isinstance(y, float) and y.is_integer() else y,
        name=getattr(data, "name", None),
        node_labels=labels,
        node_features=x,
        node_attrs=attrs,
        edge_features=None if features is None else features[rows],
        node_y=getattr(data, "node_y", None),
        node_splits=_node_splits(data, count),
    )
    # Collation makes a tensor of the flag.
    derived |= from_attributes(plain(getattr(data, "anchored", None)) == 1, data)
    arrays = (key for key, value in data.to_dict().items() if hasattr(value, "shape"))
    if "num_nodes" not in data and not any(map(_COUNTS_NODES.fullmatch, arrays)):
        derived |= Derived.NODES
    own = copy.copy(data).apply(lambda tensor: tensor.detach().to("cpu", copy=True))
    # Whoever has one-way arcs read as undirected does not mean the module to see them as they are.
    meant = directed or inferred or symmetric(edges, count)
    graph._in_form(Form(x is not None and x.ndim == 1, vector), _graph_attrs(own, keys))
    ids = tuple(data[IDS]) if IDS in data and len(data[IDS]) == count else None
    return graph._from(Origin(derived, ids=ids, data=own if meant else None, coded=coded))


def _graph_attrs(data: Any, on_nodes: set[str]) -> GraphAttrs:
    """Not the data of the clean edges, which would fit no sample."""
    return GraphAttrs(
        {
            key: value
            for key, value in data.to_dict().items()
            if key not in on_nodes
            and key not in _NOT_GRAPH_ATTRS
            and not (_is_sparse(value) or ("edge" in key and data.is_edge_attr(key)))
        }
    )


def _edge_features(data: Any) -> tuple[Array | None, str | None]:
    """The features, and their name if they are a vector."""
    weights = getattr(data, "edge_weight", None)
    if data.edge_attr is None:
        return (None, None) if weights is None else (column(weights), "edge_weight")
    if weights is not None:
        warn(
            "This PyG data has both edge_attr and edge_weight, and edge_weight is dropped: a "
            "module that reads it would be certified without weights. Make it a column of "
            "edge_attr, or delete edge_attr."
        )
    features = column(data.edge_attr)
    return features, "edge_attr" if features.ndim == 1 else None


def _warn_of_two_directions(edges: Array, count: int, features: Array) -> None:
    arcs = distinct(edges, count, True)
    ends = np.sort(edges[arcs], axis=1)
    _, first, edge = np.unique(ends @ [count, 1], return_index=True, return_inverse=True)
    own = features[arcs]
    if own.dtype.kind in "biuf" and not np.allclose(own, own[first][edge], equal_nan=True):
        warn(
            "The two directions of an undirected edge have different features, and both get those "
            "of the first. Compute them with models.PyG(module, edge_features=function) or "
            "transform=, or read the graphs with Graph.from_pyg(data, directed=True)."
        )


def to_pyg(
    nodes: Nodes, edges: Array, directed: bool, edge_features: Array | None, about: dict[str, Any]
) -> Any:
    torch = import_extra("torch", "torch")
    data = import_extra("torch_geometric.data", "torch").Data(num_nodes=len(nodes))

    def tensor(values: Array) -> Any:
        if values.dtype.kind not in "biuf":
            return values.tolist()
        is_real = values.dtype.kind == "f"
        return torch.tensor(values, dtype=torch.get_default_dtype() if is_real else None)

    arcs, rows = as_arcs(edges, len(nodes), directed)
    data.edge_index = tensor(np.ascontiguousarray(arcs.T))
    if edge_features is not None:
        key, features = nodes._form.on_edges(edge_features[rows])
        data[key] = tensor(features)
    x = None if nodes.features is None else nodes._form.x(dense(nodes.features))
    for key, values in {**nodes.attrs, "x": x, "label": nodes.labels}.items():
        if values is not None:
            data[key] = tensor(values)
    for key in nodes._graph_attrs.names():
        data[key] = nodes._graph_attrs.read(key)
    for key, value in about.items():
        is_number = key == "y" and isinstance(value, numbers.Real)
        data[key] = torch.tensor([value]) if is_number else value
    return data
