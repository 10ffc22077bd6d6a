"""JSON graphs with a plain list of edges, and perhaps labels or features by node."""

from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.derived.marks import Derived
from graphcert._graphs.labels import key
from graphcert._readers.drafts import Draft
from graphcert._readers.graph_files.records import CLASS_KEYS, Edge, Node, Records
from graphcert._readers.limits import check_limit
from graphcert._readers.reading import Reading
from graphcert._readers.tables.node_names import warn_of_alike_nodes
from graphcert._readers.tables.values import identifiers

# The node attribute that each of these keys fills.
BY_NODE = {"labels": "label", "node_labels": "label", "features": "x", "x": "x"}
_OF_GRAPH = ("edges", "links", "graph", *CLASS_KEYS, "target")


def from_edge_pairs(records: Records, links: list[Edge], reading: Reading) -> Draft:
    if any(end is None for link in links for end in link[:2]):
        raise GraphCertError(f"{records.where}: an edge ends at null. Give it two nodes.")
    nodes = _listed_nodes(records, reading)
    records.edges = [Edge(key(link.source), key(link.target), link.data) for link in links]
    ids = nodes or dict.fromkeys(end for edge in records.edges for end in edge[:2])
    order = identifiers(list(ids))
    warn_of_alike_nodes(order, reading)
    order = sorted(order) if order and isinstance(order[0], int) else order
    records.nodes = [Node(str(node), nodes.get(str(node), {})) for node in order]
    draft = records.draft(reading)
    count = records.data.get("num_nodes")
    if count is not None and not nodes:
        if not all(type(node) is int and 0 <= node < count for node in order):
            raise GraphCertError(f"{records.where}: its {count:,} nodes count from 0. Correct it.")
        draft.edges = np.array(order, np.int64)[draft.edges]
        draft.num_nodes, draft.node_ids = count, None
    elif not nodes:
        draft.node_ids, draft.from_edge_list = order, True
        draft.mark(Derived.NODES)
    draft.keys = () if draft.name is None else (draft.name,)
    return draft


def _listed_nodes(records: Records, reading: Reading) -> dict[str, dict[str, Any]]:
    """The data of each node that the file names apart from its edges."""
    nodes: dict[str, dict[str, Any]] = {}
    count = records.data.get("num_nodes", 0)
    if type(count) is not int or count < 0:
        raise GraphCertError(f"{records.where}: num_nodes must be a whole number. Correct it.")
    check_limit("nodes in one graph", count, records.where)
    for name, values in records.data.items():
        if name.lower() in BY_NODE and isinstance(values, list | dict):
            items = list(values.items() if isinstance(values, dict) else enumerate(values))
            rows = any(isinstance(value, list) for _, value in items)
            attribute = "label" if BY_NODE[name.lower()] == "label" else "x" if rows else name
            if any(attribute in data for data in nodes.values()):
                raise GraphCertError(f"{records.where} has {name} under two names. Keep one.")
            # Stored degrees are found only among numbers.
            if all(isinstance(value, str) for _, value in items):
                items = list(zip(dict(items), identifiers([v for _, v in items]), strict=True))
            for node, value in items:
                nodes.setdefault(key(node), {})[attribute] = value
        elif isinstance(values, list | dict) and name.lower() not in _OF_GRAPH:
            reading.note(f"Ignored the graph data {name}.")
    if count and nodes and count != len(nodes):
        raise GraphCertError(
            f"{records.where} has data for {len(nodes):,} of its {count:,} nodes. Give it for each."
        )
    return nodes
