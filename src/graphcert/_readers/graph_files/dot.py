"""DOT.

Attributes are read as from GraphML, but a graph's `label` is a caption. The layout is left out and
the nodes are sorted, since their places and order show the edges. A node with statements of its own
has the defaults that hold there.

No Graphviz program is run. DOT is slow to read, so export a large graph as an edge list. Towards
[the limit](#limits), a word counts twice for each subgraph around it, and edges count too.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from graphcert._errors import GraphCertError
from graphcert._graphs.derived.marks import Derived
from graphcert._readers.drafts import Draft
from graphcert._readers.files import collector, parsed_by_library
from graphcert._readers.formats import FORMATS, TextFormat
from graphcert._readers.graph_files.records import Edge, Node, Records
from graphcert._readers.limits import check_limit
from graphcert._readers.reading import Reading
from graphcert._readers.tables.values import identifiers, is_missing, is_number, typed
from graphcert._types import Label
from graphcert._wording import quoted, refusal, some

_QUOTED = r'"(?:[^"\\]|\\.)*"'
# pydot takes these keys for its own arguments, and knows no negative ids.
_NEEDS_QUOTES = r"(?:name|src|dst|obj_dict|self)(?=\s*=)|(?<![-\w])-[0-9.]+"
_DEEPEST = 8
_WORD = re.compile(
    rf"{_QUOTED}?|//[^\n]*|#[^\n]*|/\*.*?(?:\*/|\Z)|(?P<bare>{_NEEDS_QUOTES})|[\w.]+|[{{}}]", re.S
)
_NODE_NAME = re.compile(rf"{_QUOTED}|<.*>|[^:]*", re.S)
_SIGNATURE = r"^\s*(strict\s+)?(di)?graph\b[^\[\n]*\n?\s*\{"
# A layout follows from the edges, and would show them to a model.
_LAYOUT = ("pos", "width", "height", "rects", "xlp", "lp", "_draw_", "_ldraw_", "vertices")

Data = dict[str, Any]
Nested = dict[str, Data]


def read_dot(text: str, where: str, reading: Reading) -> list[Draft]:
    _check_work(text, where)
    text = _WORD.sub(lambda word: f'"{word[0]}"' if word["bare"] else word[0], text)
    # Each rule that pydot tries in vain leaves a cycle behind: 300 kB for an edge.
    with parsed_by_library(where, "DOT"), collector(running=True):
        from pydot.dot_parser import GraphParser
        from pyparsing import ParseBaseException

        try:
            # pydot's own function prints its errors, and ignores whatever follows a graph.
            graphs = list(GraphParser.parser.parse_string(text, parse_all=True))
        except ParseBaseException as error:
            cause = f"{quoted(error.line.strip())} is not read as DOT. Correct it"
            raise refusal(where, error.lineno, f"{cause}; a title needs // in front.") from None
    return [_DotWalker(graph.obj_dict, where, reading).draft() for graph in graphs]


def _check_work(text: str, where: str) -> None:
    """pydot reads what is in a subgraph twice."""
    depth = work = 0
    for match in _WORD.finditer(text):
        depth = max(depth + {"{": 1, "}": -1}.get(match[0], 0), 0)
        if depth > _DEEPEST:
            raise GraphCertError(f"{where} is past the limit of {_DEEPEST} levels. Flatten it.")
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


@dataclass
class _Scope:
    """A graph or a subgraph. One that is named again goes on with all that it had."""

    # Those that it sets itself.
    defaults: Nested = field(default_factory=lambda: {"node": {}, "edge": {}, "graph": {}})
    nodes: dict[str, None] = field(default_factory=dict)
    subgraphs: dict[str, "_Scope"] = field(default_factory=dict)


class _DotWalker:
    """Over the statements in their order, with the defaults that hold at each.

    No edge may change what a model sees of the nodes. So they are sorted, since Graphviz writes
    each before its first edge, and a node with statements of its own takes its data from those.
    """

    def __init__(self, graph: Mapping[str, Any], where: str, reading: Reading) -> None:
        self.records = Records(where, graph["type"] == "digraph", _data(graph["attributes"]))
        self.name, self.reading, self.size = _text(graph["name"]), reading, 0
        self.declared: dict[str, Data] = {}
        self.in_edges: dict[str, Data] = {}
        whole = _Scope()
        self.block(graph, whole, whole.defaults, self.declared)
        self.records.data.update(whole.defaults["graph"])

    def grow(self, size: int) -> None:
        """Defaults and subgraphs multiply what was written."""
        self.size += size
        check_limit("words of DOT", self.size // 4, self.records.where)

    def block(self, graph: Mapping[str, Any], scope: _Scope, outer: Nested, nodes: Nested) -> None:
        defaults = {kind: outer[kind] | own for kind, own in scope.defaults.items()}
        statements = [
            (each["sequence"], kind, each)
            for kind in ("nodes", "edges", "subgraphs")
            for namesakes in graph[kind].values()
            for each in namesakes
        ]
        for _, kind, each in sorted(statements, key=lambda statement: statement[0]):
            data = _data(each["attributes"])
            if kind == "subgraphs":
                self.reading.note("Kept the nodes and edges of subgraphs, but not their grouping.")
                self.end(each, scope, defaults, nodes)
            elif kind == "edges":
                sources, targets = (
                    self.end(end, scope, defaults, self.in_edges) for end in each["points"]
                )
                data = defaults["edge"] | data
                self.grow(len(sources) * len(targets) * (4 + len(data)))
                self.records.edges += [Edge(u, v, data) for u in sources for v in targets]
            elif (owner := each["name"].lower()) in defaults:
                defaults[owner].update(data)
                scope.defaults[owner].update(data)
            else:
                (name,) = self.end(each["name"], scope, defaults, nodes)
                nodes[name].update(data)

    def end(self, point: Any, scope: _Scope, defaults: Nested, nodes: Nested) -> Collection[str]:
        """The nodes that a name or a subgraph stands for."""
        if isinstance(point, str):
            name = _text(_NODE_NAME.findall(point)[0])  # Without its port.
            nodes.setdefault(name, dict(defaults["node"]))
            named = {name: None}
        else:
            inner = _Scope()
            if point["name"]:
                inner = scope.subgraphs.setdefault(_text(point["name"]), inner)
            self.block(point, inner, defaults, nodes)
            self.grow(len(named := inner.nodes) + sum(map(len, inner.defaults.values())))
        self.grow(sum(map(len, defaults.values())))
        scope.nodes |= named
        return named

    def columns(self, nodes: list[Data]) -> dict[str, list[Label]]:
        keys = sorted({key for data in nodes for key in data})
        if layout := [key for key in keys if key in _LAYOUT]:
            self.reading.note(f"Ignored the nodes' layout: {some(layout)}.")
        self.grow(len(keys) * len(nodes))
        cells = {key: [data.get(key, "") for data in nodes] for key in keys if key not in layout}
        # Graphviz writes \N for a label that is the node's name.
        cells["label"] = ["" if cell == r"\N" else cell for cell in cells.get("label", ())]
        return {key: _typed(own, self.records.where) for key, own in cells.items() if any(own)}

    def draft(self) -> Draft:
        records, nodes = self.records, self.in_edges | self.declared
        if any(not data.keys() <= nodes[name].keys() for name, data in self.in_edges.items()):
            self.reading.warn(f"{records.where}: ignored data that only edges give to their ends.")
        ids = sorted(identifiers(list(nodes)))
        columns = self.columns([nodes[str(node)] for node in ids])
        records.nodes = [
            Node(str(node), {key: values[i] for key, values in columns.items()})
            for i, node in enumerate(ids)
        ]
        # A graph's label is the caption of its drawing.
        about = {"caption" if key == "label" else key: v for key, v in records.data.items()}
        records.data = {key: _typed([v], records.where)[0] for key, v in about.items()}
        records.data.setdefault("name", self.name)
        draft = records.draft(self.reading)
        draft.node_ids, draft.from_edge_list = ids, not columns
        if len(self.declared) < len(nodes):
            draft.mark(Derived.NODES | Derived.NODE_DATA if columns else Derived.NODES)
        return draft


FORMATS.add("dot", TextFormat(read_dot, (".dot", ".gv"), _SIGNATURE, rank=45, secondary=True))
