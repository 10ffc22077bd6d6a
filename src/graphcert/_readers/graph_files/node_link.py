"""Node-link JSON, as networkx and D3 write it: one graph, a list of them, or one per line."""

import json
import re
from collections.abc import Iterator
from typing import Any

from graphcert._errors import GraphCertError
from graphcert._readers.drafts import Draft
from graphcert._readers.formats import FORMATS, TextFormat
from graphcert._readers.graph_files.records import Edge, Node, Records, hashable
from graphcert._readers.limits import LIMITS, check_limit
from graphcert._readers.reading import Reading
from graphcert._types import Label
from graphcert._wording import refusal

_STRUCTURE = ("nodes", "links", "edges", "graph", "directed", "id", "source", "target")
_GAP = re.compile(r"\s*")


def read_json(text: str, where: str, reading: Reading) -> list[Draft]:
    graphs = []
    for document in _documents(text, where):
        if isinstance(document, dict) and "nodes" not in document:
            document = document.get("graphs", document)
        graphs += document if isinstance(document, list) else [document]
    return [
        _records(graph, where if len(graphs) == 1 else f"{where}, graph {i}", reading).draft(
            reading
        )
        for i, graph in enumerate(graphs, 1)
    ]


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


def _records(graph: Any, where: str, reading: Reading) -> Records:
    lists = [graph[k] for k in ("links", "edges") if k in graph] if isinstance(graph, dict) else []
    if (
        not lists
        or not all(isinstance(part, list) for part in [graph.get("nodes"), *lists])
        or (len(lists) > 1 and all(lists) and lists[0] != lists[1])
    ):
        raise GraphCertError(
            f'{where} is not node-link JSON. It needs lists "nodes", and "links" or "edges".'
        )
    if graph.get("directed") not in (None, True, False):
        raise GraphCertError(f'{where}: "directed" must be true or false, without quotes.')
    about = graph.get("graph") if isinstance(graph.get("graph"), dict) else {}
    directed = None if graph.get("directed") is None else bool(graph["directed"])
    records = Records(where, directed, {**graph, **about})
    nodes = [dict(node) if isinstance(node, dict) else {"id": node} for node in graph["nodes"]]
    links = [_link(link, where) for link in max(lists, key=len)]
    ends = {end for link in links for end in link[:2]}
    by_position = all(type(end) is int and 0 <= end < len(nodes) for end in ends)
    key = "id" if any("id" in node for node in nodes) else None
    naming = next((k for k in ("name", "key", "label") if all(k in node for node in nodes)), "id")
    if key is None and not by_position:
        key = naming
    elif key is None and nodes and naming != "id":
        # Deleting links can leave only those that fit both readings.
        names = [hashable(node[naming]) for node in nodes]
        if len(set(names)) == len(names) and ends <= set(names) and names != [*range(len(names))]:
            reading.warn(
                f'{where}: the nodes have no "id", and the links do not show whether "{naming}" '
                'stands for it. Nodes were taken by position. Give each node an "id".'
            )
    ids = [hashable(node.pop(key, None)) if key else i for i, node in enumerate(nodes)]
    records.nodes = [Node(*node) for node in zip(ids, nodes, strict=True)]
    if by_position and all(isinstance(i, str) and not i.isdecimal() for i in ids):
        # Older writers give named nodes, and links by position.
        links = [Edge(ids[link.source], ids[link.target], link.data) for link in links]
    records.edges = links
    return records


def _link(link: Any, where: str) -> Edge:
    def end(value: Any) -> Label:
        return hashable(value.get("id") if isinstance(value, dict) else value)

    if isinstance(link, list) and len(link) in (2, 3):
        link = dict(zip(("source", "target", "weight"), link, strict=False))
    for ends in (("source", "target"), ("from", "to")):
        if isinstance(link, dict) and all(key in link for key in ends):
            data = {key: value for key, value in link.items() if key not in (*ends, "key", "id")}
            return Edge(end(link[ends[0]]), end(link[ends[1]]), data)
    raise GraphCertError(f'{where}: a link lacks its "source" or "target". Add them.')


_SIGN = r'\A\s*(\[\s*)?\{\s*"'
FORMATS.add("json", TextFormat(read_json, (".json", ".jsonl", ".ndjson"), _SIGN, rank=6))
