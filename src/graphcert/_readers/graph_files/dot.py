"""Graphviz's DOT, through pydot. No Graphviz program is run."""

import re
from collections.abc import Mapping
from typing import Any

from graphcert._errors import GraphCertError
from graphcert._graphs.derived.marks import Derived
from graphcert._readers.collector import collector
from graphcert._readers.drafts import Draft
from graphcert._readers.files import parsed_by_library
from graphcert._readers.formats import FORMATS, TextFormat
from graphcert._readers.graph_files.records import Edge, Node, Records
from graphcert._readers.limits import check_limit
from graphcert._readers.reading import Reading
from graphcert._readers.tables.values import identifiers, is_missing, is_number, typed
from graphcert._types import Label
from graphcert._wording import quoted, refusal, some

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_WORD = re.compile(rf"{_QUOTED}|//[^\n]*|#[^\n]*|/\*.*?(?:\*/|\Z)|[\w.]+|[{{}}]", re.S)
_NODE_NAME = re.compile(rf"{_QUOTED}|<.*>|[^:]*", re.S)
_SIGN = r"^\s*(strict\s+)?(di)?graph\b[^\[\n]*\n?\s*\{"
# A layout follows from the edges, and would show them to a model.
_LAYOUT = ("pos", "width", "height", "rects", "xlp", "lp", "_draw_", "_ldraw_", "vertices")

Data = dict[str, Any]


def read_dot(text: str, where: str, reading: Reading) -> list[Draft]:
    _check_work(text, where)
    # Each rule that pydot tries in vain leaves a cycle behind: 300 kB for an edge.
    with parsed_by_library(where, "DOT"), collector(running=True):
        from pydot.dot_parser import GraphParser
        from pyparsing import ParseBaseException

        try:
            # pydot's own function prints its errors, and ignores whatever follows a graph.
            graphs = list(GraphParser.parser.parse_string(text, parse_all=True))
        except ParseBaseException as error:
            cause = (
                f"{quoted(error.line.strip())} is not DOT. Correct it; a title needs // in front."
            )
            raise refusal(where, error.lineno, cause) from None
    return [_Walk(graph.obj_dict, where).draft(reading) for graph in graphs]


def _check_work(text: str, where: str) -> None:
    """pydot reads what is in a subgraph twice."""
    depth = work = 0
    for match in _WORD.finditer(text):
        depth = max(depth + {"{": 1, "}": -1}.get(match[0], 0), 0)
        check_limit("words of DOT", work := work + 2 ** max(depth - 1, 0), where)


def _text(word: Any) -> str:
    text = "true" if word is None else str(word)
    return text[1:-1].replace('\\"', '"') if text.startswith('"') else text


def _data(attributes: Mapping[str, Any]) -> Data:
    return {_text(key): _text(value) for key, value in attributes.items()}


def _typed(cells: list[str], where: str) -> list[Label]:
    """DOT has no types, so numbers are told by their spelling."""
    if any("," in cell or not (is_number(cell) or is_missing(cell)) for cell in cells):
        return [cell or None for cell in cells]
    return typed(cells, None, lambda _, cause: GraphCertError(f"{where}: {cause}"))


class _Walk:
    """Over the statements in their order, with the defaults that hold at each."""

    def __init__(self, graph: Mapping[str, Any], where: str) -> None:
        self.records = Records(where, graph["type"] == "digraph", _data(graph["attributes"]))
        self.name = _text(graph["name"])
        self.nodes: dict[str, Data] = {}
        self.declared: dict[str, None] = {}
        self.block(graph, {"node": {}, "edge": {}, "graph": self.records.data})

    def block(self, graph: Mapping[str, Any], defaults: dict[str, Data]) -> list[str]:
        """The nodes that it names."""
        statements = [
            (each["sequence"], kind, each)
            for kind in ("nodes", "edges", "subgraphs")
            for namesakes in graph[kind].values()
            for each in namesakes
        ]
        named: list[str] = []
        for _, kind, each in sorted(statements, key=lambda statement: statement[0]):
            data = _data(each["attributes"])
            if kind == "subgraphs":
                named += self.end(each, defaults)
            elif kind == "edges":
                declared = self.declared
                self.declared = {}  # In a -> {b c}, b and c are there for the edges' sake.
                sources, targets = (self.end(point, defaults) for point in each["points"])
                self.declared = declared
                edges = self.records.edges
                check_limit(
                    "words of DOT", len(edges) + len(sources) * len(targets), self.records.where
                )
                edges += [Edge(u, v, defaults["edge"] | data) for u in sources for v in targets]
                named += sources + targets
            elif each["name"].lower() in defaults:
                defaults[each["name"].lower()].update(data)
            else:
                named += self.end(each["name"], defaults)
                self.nodes[named[-1]].update(data)
                self.declared[named[-1]] = None
        return list(dict.fromkeys(named))

    def end(self, point: Any, defaults: dict[str, Data]) -> list[str]:
        if not isinstance(point, str):
            return self.block(point, {kind: dict(data) for kind, data in defaults.items()})
        name = _text(_NODE_NAME.findall(point)[0])  # Without its port.
        self.nodes.setdefault(name, dict(defaults["node"]))
        return [name]

    def draft(self, reading: Reading) -> Draft:
        records = self.records
        names = list({**self.declared, **self.nodes})
        keys = dict.fromkeys(key for data in self.nodes.values() for key in data)
        if layout := [key for key in keys if key in _LAYOUT]:
            reading.note(f"Ignored the nodes' layout: {some(layout)}.")
        cells = {key: [self.nodes[name].get(key, "") for name in names] for key in keys}
        # Graphviz writes \N for a label that is the node's name.
        cells["label"] = ["" if cell == r"\N" else cell for cell in cells.get("label", ())]
        columns = {
            k: _typed(v, records.where) for k, v in cells.items() if any(v) and k not in layout
        }
        records.nodes = [
            Node(name, {key: values[i] for key, values in columns.items()})
            for i, name in enumerate(names)
        ]
        # A graph's label is the caption of its drawing.
        about = {"caption" if key == "label" else key: v for key, v in records.data.items()}
        records.data = {key: _typed([v], records.where)[0] for key, v in about.items()}
        records.data.setdefault("name", self.name)
        draft = records.draft(reading)
        if len(self.declared) < len(names):
            draft.mark(Derived.NODES)
            draft.node_ids = identifiers(names)
            draft.from_edge_list = not columns
        return draft


FORMATS.add("dot", TextFormat(read_dot, (".dot", ".gv"), _SIGN, rank=45, secondary=True))
