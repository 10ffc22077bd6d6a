"""JSON: one graph, a list of them, or one per line; above all node-link data, as of networkx."""

import json
import re
from collections.abc import Iterator
from typing import Any

from graphcert._errors import GraphCertError
from graphcert._graphs.derived.marks import Derived
from graphcert._readers.drafts import Draft
from graphcert._readers.formats import FORMATS, TextFormat
from graphcert._readers.graph_files.edge_pairs import BY_NODE, from_edge_pairs
from graphcert._readers.graph_files.hub_rows import from_hub_row
from graphcert._readers.graph_files.records import CLASS_KEYS, Edge, Node, Records, hashable
from graphcert._readers.limits import LIMITS, check_limit
from graphcert._readers.reading import Reading
from graphcert._types import Label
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
        return from_edge_pairs(records, links, reading)
    _add_nodes(records, graph["nodes"], links, reading)
    if rest := [k for k, v in graph.items() if k not in _STRUCTURE and isinstance(v, list | dict)]:
        say = reading.warn if any(key.lower() in BY_NODE for key in rest) else reading.note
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


_SIGN = r'\A\s*(\[\s*)?\{\s*"'
FORMATS.add("json", TextFormat(read_json, (".json", ".jsonl", ".ndjson"), _SIGN, rank=60))
