"""Graphs and matrices that are already in memory.

`load` takes networkx graphs, PyG data, NumPy and SciPy matrices, and data frames. They may come
alone, in a list, or in a dict by name. [`Graph.from_networkx`][graphcert.Graph.from_networkx] and
[`Graph.from_pyg`][graphcert.Graph.from_pyg] say what is read.

Planetoid's files are pickles, which are never loaded. If you trust them, let PyG read them, as in
`load(Planetoid(root, "Cora"))`.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs import pyg
from graphcert._graphs.dataset import Dataset, is_networkx
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import column
from graphcert._readers.drafts import Draft
from graphcert._readers.formats import read_file
from graphcert._readers.graph_files.records import Edge, Node, Records
from graphcert._readers.matrices.arrays import from_array, from_sparse
from graphcert._readers.reading import Reading
from graphcert._readers.side_tables.common import as_file
from graphcert._wording import quoted


def read_objects(source: Any, reading: Reading) -> list[Draft]:
    if isinstance(source, Mapping) and not pyg.is_pyg_data(source):
        drafts = read_objects(list(source.values()), reading)
        if len(drafts) != len(source):
            raise GraphCertError("A dict must map each name to one graph or matrix.")
        for draft, name in zip(drafts, source, strict=True):
            draft.name, draft.keys = str(name), (str(name),)
        return drafts
    items = [source] if _is_graph(source) or _is_matrix(source) else _items(source)
    if items and all(map(pyg.is_pyg_data, items)):
        listed = sum(len(pyg.edge_list(item)) for item in items)
        graphs = Dataset(source if items[0] is source else items)
        if listed > sum(len(g.edges) + g.num_edges * (not g.directed) for g in graphs):
            reading.note("Merged repeated edges.")
        return list(map(_from_graph, graphs))
    return [d for i, item in enumerate(items) for d in _drafts(item, f"Item {i}", reading)]


def _items(source: Any) -> list[Any]:
    if isinstance(source, bytes) or not (
        isinstance(source, Iterable) or hasattr(source, "__getitem__")
    ):
        raise _unreadable(source)
    return list(source)


def _is_graph(value: Any) -> bool:
    return isinstance(value, Graph) or is_networkx(value) or pyg.is_pyg_data(value)


def _is_matrix(value: Any) -> bool:
    if isinstance(value, list | tuple):
        row = value[0] if value else None
        return isinstance(row, list | tuple) and bool(row) and isinstance(row[0], int | float)
    if isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1:
        return False
    return hasattr(value, "tocoo") or hasattr(value, "__array__")


def _drafts(item: Any, where: str, reading: Reading) -> list[Draft]:
    if is_networkx(item):
        return [_from_networkx(item, where, reading)]
    if _is_graph(item):
        return list(map(_from_graph, Dataset(item)))
    if not _is_matrix(item):
        raise _unreadable(item)
    if hasattr(item, "tocoo"):
        return [from_sparse(item, where, reading)]
    if hasattr(item, "columns") and (file := as_file(item, "graphs", reading)):
        if list(item.columns) != list(item.index):
            return read_file(file)
        drafts = from_array(item.to_numpy(), where, reading)
        ids = list(item.index)
        drafts[0].node_ids = None if ids == list(range(len(ids))) else ids
        return drafts
    try:
        array = column(item) if hasattr(item, "__array__") else np.array(item)
    except ValueError:
        raise GraphCertError(f"{where} has rows of different lengths. Make it square.") from None
    return from_array(array, where, reading)


def _from_networkx(source: Any, where: str, reading: Reading) -> Draft:
    """Nodes as `Graph.from_networkx` reads them, and edges with their weights and repeats."""
    graph = Graph.from_networkx(source)
    draft = _from_graph(graph)
    records = Records(where, graph.directed, {str(k): v for k, v in source.graph.items()})
    records.nodes = [Node(node, {}) for node in source]
    for u, v, data in source.edges(data=True):
        own = {str(key): value for key, value in data.items()}
        if graph.edge_features is not None:
            own["edge_attr"] = np.ravel(own["edge_attr"]).tolist()
        records.edges.append(Edge(u, v, own))
    listed = records.draft(reading)
    draft.edges, draft.edge_features, draft.y = listed.edges, listed.edge_features, listed.y
    draft.sheets = listed.sheets
    return draft


def _from_graph(graph: Graph) -> Draft:
    return Draft(
        graph.num_nodes,
        graph.edges,
        graph.directed,
        graph.y,
        graph.name,
        graph.node_ids if graph.nodes._named else None,
        graph.node_labels,
        graph.node_features,
        dict(graph.node_attrs),
        graph.edge_features,
        graph.node_y,
        dict(graph.node_splits),
        graph._origin,
        graph.nodes._form,
        graph.nodes._graph_attrs,
        dict(graph._targets or {}),
        graph._row,
    )


def _unreadable(value: Any) -> GraphCertError:
    return GraphCertError(
        f"load cannot read {quoted(value)}. Give one path, the name of a TU data set, networkx "
        "graphs, PyG data, or NumPy or SciPy matrices."
    )
