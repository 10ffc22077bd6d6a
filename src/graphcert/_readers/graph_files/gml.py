"""GML.

Graphs and attributes are read as from GraphML. Unlike in networkx, edges and labels may repeat.
"""

import html
import re
from typing import Any, NamedTuple

from graphcert._readers.drafts import Draft
from graphcert._readers.formats import FORMATS, TextFormat
from graphcert._readers.graph_files.records import Edge, Node, Records, hashable
from graphcert._readers.limits import check_limit
from graphcert._readers.reading import Reading
from graphcert._wording import quoted, refusal

_TOKEN = re.compile(r'"[^"]*"|#.*|[\[\]]|[^\s\[\]"]+|"|\n')
_KEY = re.compile(r"[^\W\d][\w.-]*")
_STRUCTURE = ("graph", "node", "edge", "id", "source", "target", "directed", "label")


class _Item(NamedTuple):
    key: str
    value: Any  # A list of items, if it stood in brackets.
    line: int


def read_gml(text: str, where: str, reading: Reading) -> list[Draft]:
    drafts = []
    for graph in _parse(text, where):
        if graph.key != "graph" or not isinstance(graph.value, list):
            continue
        data = _data(graph.value)
        if data.get("directed", 0) not in (0, 1):
            raise refusal(where, graph.line, "directed must be 0 or 1.")
        records = Records(where, bool(data.get("directed")), data)
        for item in graph.value:
            if item.key not in ("node", "edge"):
                continue
            own = _data(item.value) if isinstance(item.value, list) else {}
            parts = item.value if isinstance(item.value, list) else ()
            for key in (part.key for part in parts if isinstance(part.value, list)):
                if "graphics" not in key.lower():
                    reading.note(f"Ignored the nested {item.key} data {quoted(key)}.")
            if item.key == "node":
                records.nodes.append(Node(hashable(own.pop("id", None)), own, item.line))
            else:
                source, target = (hashable(own.pop(end, None)) for end in ("source", "target"))
                own.pop("id", None)
                records.edges.append(Edge(source, target, own, item.line))
        drafts.append(records.draft(reading))
    return drafts


def _data(items: list[_Item]) -> dict[str, Any]:
    """Plain values by key. A key that repeats makes a list, and drawings are left out."""
    found: dict[str, list[Any]] = {}
    for key, value, _ in items:
        if not isinstance(value, list):
            found.setdefault(key, []).append(value)
    return {
        key: values[0] if len(values) == 1 else [v for v in values if v != "_networkx_list_start"]
        for key, values in found.items()
    }


def _parse(text: str, where: str) -> list[_Item]:
    levels: list[list[_Item]] = [[]]
    key, line = None, 1
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token[0] in "\n#":
            pass
        elif key is None and token == "]" and len(levels) > 1:
            levels.pop()
        elif key is None and _KEY.fullmatch(token):
            key = token.lower() if token.lower() in _STRUCTURE else token
        elif key is None or token in ("]", '"'):
            raise refusal(where, line, f"{quoted(token)} is out of place in GML. Correct it.")
        else:
            value = [] if token == "[" else _value(token)
            levels[-1].append(_Item(key, value, line))
            key = None
            if token == "[":
                levels.append(value)
                check_limit("levels of nesting", len(levels), where)
        line += token.count("\n")
    if key is not None or len(levels) > 1:
        raise refusal(where, line, "the file ends too early. Get a whole copy.")
    return levels[0]


def _value(token: str) -> Any:
    if token[0] == '"':
        return re.sub(r"&#?\w{1,8};", lambda entity: html.unescape(entity[0]), token[1:-1])
    for kind in (int, float):
        try:
            return kind(token)
        except ValueError:
            continue
    return token


FORMATS.add("gml", TextFormat(read_gml, (".gml",), r"^\s*graph\s*\[", rank=50))
