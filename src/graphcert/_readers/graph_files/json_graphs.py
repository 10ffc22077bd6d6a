"""JSON.

A file holds one graph, a list of graphs, or a graph on each line. A graph has one of these forms:

- **Node-link data**, as of networkx, with `links` or `edges`. A list `x` on each node gives node
  features, and a list `edge_attr` on each edge gives edge features. For nodes without an `id`,
  `columns={"node": NAME}` says what the links call them.
- **Plain JSON**, with pairs in `edges`, `labels` or `features` by node, and a class in `target`.
  The file may also be an object of such graphs, or of lists of pairs, by name.
- **A row of the Hugging Face hub's graph sets**, with `edge_index`, `node_feat`, `edge_attr`,
  `num_nodes` and `y`, as PyG means them. The direction is told as for matrices.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.derived.marks import Derived, from_attributes
from graphcert._graphs.labels import key
from graphcert._graphs.nodes import is_one_hot
from graphcert._readers.drafts import Draft, no_edges, strong_edges
from graphcert._readers.formats import FORMATS, TextFormat
from graphcert._readers.graph_files.records import (
    CLASS_KEYS,
    Edge,
    Node,
    Records,
    class_of,
    feature_rows,
    graph_data,
    hashable,
)
from graphcert._readers.limits import LIMITS, check_limit
from graphcert._readers.matrices.arrays import plain_labels
from graphcert._readers.reading import Reading
from graphcert._readers.tables.edge_lists import warn_of_alike_nodes
from graphcert._readers.tables.values import identifiers
from graphcert._types import Array, Label
from graphcert._wording import option, refusal, some

_PARTS = ("nodes", "links", "edges", "edge_index")
_STRUCTURE = (*_PARTS, "graph", "directed", "id", "source", "target")
_GAP = re.compile(r"\s*")


def read_json(text: str, where: str, reading: Reading) -> list[Draft]:
    graphs = [g for document in _documents(text, where) for g in _graphs(document, where, reading)]
    check_limit("graphs", len(graphs), where)
    return [
        _draft(graph, where if len(graphs) == 1 else f"{where}, graph {i}", reading)
        for i, graph in enumerate(graphs, 1)
    ]


def _graphs(document: Any, where: str, reading: Reading) -> list[Any]:
    """A document is a graph, a list of them, or an object of them by name, perhaps in `graphs`."""
    if _is_graph(document) or not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if isinstance(document.get("graphs"), list | dict):
        if rest := [k for k, v in document.items() if k != "graphs" and isinstance(v, list | dict)]:
            reading.warn(f"{where}: ignored {some(rest)}. Give each graph its own data and class.")
        return _graphs(document["graphs"], where, reading)
    pairs = (pair for part in document.values() if _is_pairs(part) for pair in part)
    # With their keys among their names, they may be one graph's neighbours and weights.
    neighbours = any(
        isinstance(u, str) and u in document and not isinstance(w, str) for u, w in pairs
    )
    if (
        document
        and not neighbours
        and all(_is_graph(part) or _is_pairs(part) for part in document.values())
    ):
        return [
            {"name": name, **(part if isinstance(part, dict) else {"edges": part})}
            for name, part in document.items()
        ]
    return [document]


def _is_graph(value: Any) -> bool:
    return isinstance(value, dict) and any(key in value for key in _PARTS)


def _is_pairs(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(e, list) and len(e) == 2 for e in value)


def _draft(graph: Any, where: str, reading: Reading) -> Draft:
    if isinstance(graph, dict) and "edge_index" in graph and not {"links", "edges"} & graph.keys():
        return from_hub_row(graph, where, reading)
    records, links = _without_nodes(graph, where)
    if "nodes" not in graph:
        return _from_edge_pairs(records, links, reading)
    _add_nodes(records, graph["nodes"], links, reading)
    if rest := [k for k, v in graph.items() if k not in _STRUCTURE and isinstance(v, list | dict)]:
        say = reading.warn if any(key.lower() in _BY_NODE for key in rest) else reading.note
        if rest := [key for key in rest if key.lower() not in (*CLASS_KEYS, "target")]:
            say(f"Ignored the graph data {some(rest)}. Data of nodes belongs into their objects.")
    return records.draft(reading)


def _documents(text: str, where: str) -> Iterator[Any]:
    def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = {key.lower() if key.lower() in _STRUCTURE else key: value for key, value in pairs}
        if len(found) < len(pairs):  # As with `id` beside `ID`: both are kept as they are.
            found = dict(pairs)
        if len(found) < len(pairs):
            raise refusal(where, None, "an object has the same key twice. Remove one.")
        return found

    decoder, at = json.JSONDecoder(object_pairs_hook=members), 0
    try:
        while (gap := _GAP.match(text, at)) and gap.end() < len(text):
            document, at = decoder.raw_decode(text, gap.end())
            check_limit("levels of nesting", _depth(document), where)
            yield document
    except RecursionError:
        check_limit("levels of nesting", LIMITS["levels of nesting"] + 1, where)
    except ValueError as error:
        cause = f"this is not sound JSON ({getattr(error, 'msg', error)}). Correct it."
        raise refusal(where, getattr(error, "lineno", None), cause) from None


def _depth(document: Any) -> int:
    depth, level = 0, [document]
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [v for item in level for v in (item.values() if isinstance(item, dict) else item)]
    return depth


def _without_nodes(graph: Any, where: str) -> tuple[Records, list[Edge]]:
    lists = [graph[k] for k in ("links", "edges") if k in graph] if isinstance(graph, dict) else []
    if (
        not lists
        or not all(isinstance(part, list) for part in [graph.get("nodes", []), *lists])
        or (len(lists) > 1 and all(lists) and lists[0] != lists[1])
    ):
        raise GraphCertError(
            f'{where} is not node-link JSON. It needs a list "links", "edges" or "edge_index", and '
            '"nodes" must be a list too.'
        )
    if graph.get("directed") not in (None, True, False):
        raise GraphCertError(f'{where}: "directed" must be true or false, without quotes.')
    about = graph.get("graph") if isinstance(graph.get("graph"), dict) else {}
    directed = None if graph.get("directed") is None else bool(graph["directed"])
    links = [_link(link, where) for link in max(lists, key=len)]
    data = {**graph, **about}
    if "target" in graph and not any(key.lower() in CLASS_KEYS for key in data):
        data["y"] = data.pop("target")
    return Records(where, directed, data), links


def _add_nodes(records: Records, listed: list[Any], links: list[Edge], reading: Reading) -> None:
    where = records.where
    nodes = [dict(node) if isinstance(node, dict) else {"id": node} for node in listed]
    ends = {end for link in links for end in link[:2]}
    by_position = all(type(end) is int and 0 <= end < len(nodes) for end in ends)
    key = "id" if any("id" in node for node in nodes) else None
    naming = next((k for k in ("name", "key", "label") if all(k in node for node in nodes)), "id")
    if key is None and "node" in reading.columns:
        reading.used.add("node")
        key = str(reading.columns["node"])
    elif key is None and not by_position:
        key = naming
        # Labels that also fit positions are taken for data, so other links would give other ids.
        records.derived = Derived.NODES if key == "label" else Derived.NOTHING
    elif key is None and nodes and naming in ("name", "key"):
        # Deleting links can leave only those that fit both readings.
        names = [hashable(node[naming]) for node in nodes]
        if len(set(names)) == len(names) and ends <= set(names) and names != [*range(len(names))]:
            raise GraphCertError(
                f'{where}: the nodes have no "id", and the links do not show whether "{naming}" '
                f'stands for it. Give each node an "id", or {option("columns", {"node": naming})}.'
            )
    ids = [hashable(node.pop(key, None)) if key else i for i, node in enumerate(nodes)]
    records.nodes = [Node(*node) for node in zip(ids, nodes, strict=True)]
    if by_position and all(isinstance(i, str) and not i.isdecimal() for i in ids):
        # Older writers give named nodes, and links by position.
        links = [Edge(ids[link.source], ids[link.target], link.data) for link in links]
    records.edges = links


def _link(link: Any, where: str) -> Edge:
    def end(value: Any) -> Label:
        return hashable(value.get("id") if isinstance(value, dict) else value)

    if isinstance(link, list) and len(link) in (2, 3):
        data = link[2] if len(link) == 3 and isinstance(link[2], dict) else None
        link = (data or {}) | dict(
            zip(("source", "target", "weight"), link[: 2 + (data is None)], strict=False)
        )
    for ends in (("source", "target"), ("from", "to")):
        if isinstance(link, dict) and all(key in link for key in ends):
            data = {key: value for key, value in link.items() if key not in (*ends, "key", "id")}
            return Edge(end(link[ends[0]]), end(link[ends[1]]), data)
    raise GraphCertError(f'{where}: a link lacks its "source" or "target". Add them.')


_SIGNATURE = r'\A\s*(\[\s*)?\{\s*"'
FORMATS.add("json", TextFormat(read_json, (".json", ".jsonl", ".ndjson"), _SIGNATURE, rank=60))


# The node attribute that each of these keys fills.
_BY_NODE = {"labels": "label", "node_labels": "label", "features": "x", "x": "x"}
_OF_GRAPH = ("edges", "links", "graph", *CLASS_KEYS, "target")


def _from_edge_pairs(records: Records, links: list[Edge], reading: Reading) -> Draft:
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
        if name.lower() in _BY_NODE and isinstance(values, list | dict):
            items = list(values.items() if isinstance(values, dict) else enumerate(values))
            rows = any(isinstance(value, list) for _, value in items)
            attribute = "label" if _BY_NODE[name.lower()] == "label" else "x" if rows else name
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


def from_hub_row(row: dict[str, Any], where: str, reading: Reading) -> Draft:
    rest = {key.lower(): value for key, value in row.items() if value is not None}
    edges = _edge_index(rest.pop("edge_index", None), where)
    x = _hub_features(rest, ("node_feat", "x"), "node", where)
    listed = "num_nodes" in rest or x is not None
    size = rest.pop("num_nodes", int(edges.max(initial=-1)) + 1 if x is None else len(x))
    [size] = identifiers([key(size)])
    if type(size) is not int or size < 0 or (x is not None and len(x) != size):
        cause = "num_nodes must be a whole number, and the features have a row for each node"
        raise GraphCertError(f"{where}: {cause}. Correct it.")
    check_limit("nodes in one graph", size, where)
    if (outside := edges[(edges < 0) | (edges >= size)]).size:
        raise GraphCertError(
            f"{where}: an edge ends at {outside[0]}, and its {size:,} nodes count from 0. "
            "Correct edge_index or num_nodes."
        )
    on_edges = _hub_features(rest, ("edge_attr", "edge_feat"), "edge", where)
    weights = _hub_features(rest, ("edge_weight",), "edge", where)
    if any(each is not None and len(each) != len(edges) for each in (on_edges, weights)):
        raise GraphCertError(f"{where} has {len(edges):,} edges. Give their data a row for each.")
    kept = strong_edges(
        None if weights is None else weights[:, 0] * 1.0, len(edges), where, reading
    )
    # As in PyG, a graph is undirected if each edge is listed both ways.
    draft = Draft(size, edges[kept], node_features=x, from_matrix=True)
    if x is not None and size and is_one_hot(x):
        draft.node_labels = x.argmax(axis=1)
    if on_edges is not None:
        draft.edge_features = on_edges[kept]
        draft.mark(Derived.EDGE_COLUMNS)
    if not listed:
        draft.mark(Derived.NODES)
    if isinstance(rest.get("directed"), bool):
        draft.directed, draft.from_matrix = rest.pop("directed"), False
    draft.mark(from_attributes(rest.get("anchored") in (True, "true"), rest))
    _describe_hub_graph(draft, rest, where, reading)
    return draft


def _edge_index(index: Any, where: str) -> Array:
    def error_at(_: int, cause: str) -> GraphCertError:
        return GraphCertError(f"{where}: a row {cause}")

    ends = feature_rows(index, "edge_index", error_at) if isinstance(index, list) else None
    if index == []:
        return no_edges()
    if (
        ends is None
        or len(ends) != 2
        or not ((np.abs(ends) < 2**53) & (ends == np.floor(ends + 0.0))).all()
    ):
        raise GraphCertError(
            f"{where}: edge_index must be two lists of node numbers, the sources and the targets."
        )
    return ends.T.astype(np.int64)


def _hub_features(
    rest: dict[str, Any], names: tuple[str, ...], noun: str, where: str
) -> Array | None:
    name = next((name for name in names if name in rest), "")
    values = rest.pop(name, [])

    def error_at(row: int, cause: str) -> GraphCertError:
        return GraphCertError(f"{where}: {noun} {row} {cause}")

    if values == []:
        return None
    listed = values if isinstance(values, list) else []
    rows = feature_rows([v if isinstance(v, list) else [v] for v in listed], name, error_at)
    if rows is None or not rows.shape[1]:
        raise GraphCertError(f"{where}: {name} must hold a row of numbers for each {noun}.")
    return rows


def _describe_hub_graph(draft: Draft, rest: dict[str, Any], where: str, reading: Reading) -> None:
    y = class_of(rest, where, reading)
    if isinstance(y, tuple) and all(isinstance(value, int | float | None) for value in y):
        draft.y = tuple(plain_labels(np.array(y, object)))
    else:
        draft.y = int(y) if isinstance(y, float) and y.is_integer() else y
    draft.name = str(rest["name"]) if "name" in rest else None
    draft.sheets = graph_data(rest, where, reading)
    if ignored := [k for k, v in rest.items() if isinstance(v, list | dict) and k != "y"]:
        reading.note(f"Ignored {some(ignored)}.")
