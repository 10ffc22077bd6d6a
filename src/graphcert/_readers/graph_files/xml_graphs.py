"""GraphML and GEXF.

Every graph in the file is read, with any XML namespace or none. The node attribute `label` is the
node label. The graph attribute `y`, `class` or `label` is the class.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from defusedxml import DefusedXmlException, ElementTree

from graphcert._errors import GraphCertError
from graphcert._readers.drafts import Draft
from graphcert._readers.formats import FORMATS, TextFormat
from graphcert._readers.graph_files.records import Edge, Node, Records
from graphcert._readers.limits import check_limit
from graphcert._readers.reading import Reading
from graphcert._readers.tables.values import identifiers
from graphcert._wording import quoted, refusal

_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_DIRECTED = {**_TRUTH, "directed": True, "undirected": False, "mutual": False}


@dataclass(slots=True)
class _Element:
    tag: str
    attrs: dict[str, str]
    line: int
    children: list["_Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    def all(self, *path: str) -> list["_Element"]:
        found = [self]
        for tag in path:
            found = [child for parent in found for child in parent.children if child.tag == tag]
        return found

    def descendants(self) -> Iterator["_Element"]:
        for child in self.children:
            yield child
            yield from child.descendants()


class _Tree:
    """Builds elements that know their line, and have no namespace."""

    def __init__(self, where: str) -> None:
        self.where, self.open = where, [_Element("", {}, 0)]
        self.parser = ElementTree.XMLParser(target=self)

    def start(self, tag: str, attrs: dict[str, str]) -> None:
        check_limit("levels of nesting", len(self.open), self.where)
        element = _Element(
            tag.rpartition("}")[2].lower(), attrs, self.parser.parser.CurrentLineNumber
        )
        self.open[-1].children.append(element)
        self.open.append(element)

    def data(self, text: str) -> None:
        if self.open[-1].pieces or not text.isspace():
            self.open[-1].pieces.append(text)

    def end(self, _: str) -> None:
        self.open.pop()

    def close(self) -> _Element:
        return self.open[0].children[0]


def read_xml(text: str, where: str, reading: Reading) -> list[Draft]:
    parser = _Tree(where).parser
    try:
        parser.feed(text.lstrip())
        root = parser.close()
    except DefusedXmlException:
        raise GraphCertError(f"{where} declares XML entities. Save it without them.") from None
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise GraphCertError(f"{where} is not sound XML: {error}. Export it again.") from None
    if root.tag not in ("graphml", "gexf"):
        raise GraphCertError(f"{where} starts with <{root.tag}>. Export it as GraphML or GEXF.")
    read = _graphml if root.tag == "graphml" else _gexf
    return [read(root, graph, where, reading).draft(reading) for graph in root.all("graph")]


def _value(text: str, kind: str | None, where: str, line: int) -> Any:
    kind = (kind or "").lower()
    try:
        if kind in ("int", "integer", "long", "short", "byte"):
            return int(text.strip().removesuffix(".0")) if text else None
        if kind in ("float", "double"):
            if "0x" in text.lower():  # graph-tool writes them so, to lose no digit.
                return float.fromhex(text)
            return float(text) if text else None
        return _TRUTH[text.strip().lower()] if kind == "boolean" and text else text
    except (ValueError, KeyError, OverflowError):
        raise refusal(where, line, f"{quoted(text)} is not of type {kind}. Correct it.") from None


def _direction(element: _Element, attr: str, where: str) -> bool | None:
    text = element.attrs.get(attr)
    if text is not None and text.strip().lower() not in _DIRECTED:
        raise refusal(where, element.line, f"{attr} cannot be {quoted(text)}. Correct it.")
    return None if text is None else _DIRECTED[text.strip().lower()]


def _edge(element: _Element, data: dict[str, Any], directed: bool | None) -> Edge:
    ends = element.attrs.get("source"), element.attrs.get("target")
    return Edge(*ends, data, element.line, directed)


def _graphml(root: _Element, graph: _Element, where: str, reading: Reading) -> Records:
    keys = {key.attrs.get("id"): key.attrs for key in root.all("key")}
    defaults: dict[str, dict[str, Any]] = {"graph": {}, "node": {}, "edge": {}}

    def named(key: str | None, item: _Element) -> dict[str, Any]:
        about = keys.get(key, {})
        value = _value(item.text, about.get("attr.type"), where, item.line)
        return {about.get("attr.name", str(key)): value}

    for key in root.all("key"):
        for default in key.all("default"):
            for owner, values in defaults.items():
                if key.attrs.get("for", "all") in (owner, "all"):
                    values.update(named(key.attrs.get("id"), default))

    def data(element: _Element) -> dict[str, Any]:
        found = dict(defaults[element.tag])
        for item in element.all("data"):
            if not item.children:
                found.update(named(item.attrs.get("key"), item))
            # yEd keeps a node's label inside its drawing.
            elif shown := [e.text for e in item.descendants() if e.tag == "nodelabel" and e.text]:
                found.setdefault("label", shown[0])
        return found

    records = Records(where, _direction(graph, "edgedefault", where), data(graph))

    def add(part: _Element) -> None:
        usual = _direction(part, "edgedefault", where)
        for element in part.children:
            if element.tag == "hyperedge":
                raise refusal(where, element.line, "hyperedges are not read. Write them as edges.")
            if element.tag == "edge":
                own = _direction(element, "directed", where)
                records.edges.append(_edge(element, data(element), usual if own is None else own))
            elif element.tag == "node":
                records.nodes.append(Node(element.attrs.get("id"), data(element), element.line))
            for inner in element.all("graph"):
                reading.note("Flattened nested graphs. A group stays as a node of its own.")
                add(inner)

    add(graph)
    return records


def _gexf(_: _Element, graph: _Element, where: str, reading: Reading) -> Records:
    keys: dict[tuple[str, str | None], dict[str, str]] = {}
    defaults: dict[str, dict[str, Any]] = {"node": {}, "edge": {}}

    def named(owner: str, key: str | None, text: str, line: int) -> dict[str, Any]:
        about = keys.get((owner, key), {})
        return {about.get("title", str(key)): _value(text, about.get("type"), where, line)}

    for group in graph.all("attributes"):
        owner = group.attrs.get("class", "node")
        for key in group.all("attribute"):
            keys[owner, key.attrs.get("id")] = key.attrs
            for item in key.all("default"):
                values = named(owner, key.attrs.get("id"), item.text, item.line)
                defaults.setdefault(owner, {}).update(values)

    def data(element: _Element) -> dict[str, Any]:
        found: dict[str, Any] = {k: v for k, v in element.attrs.items() if k in ("label", "weight")}
        found.update(defaults[element.tag])
        for item in element.all("attvalues", "attvalue"):
            key = item.attrs.get("for", item.attrs.get("id"))
            found.update(named(element.tag, key, item.attrs.get("value", ""), item.line))
        found.pop("networkx_key", None)
        return found

    if graph.attrs.get("mode") == "dynamic":
        reading.warn(f"{where} is a dynamic graph. Its times are ignored, and all edges are kept.")
    # In what old versions of Gephi call mixed, an edge is undirected unless it says otherwise.
    is_mixed = graph.attrs.get("defaultedgetype", "").strip().lower() == "mixed"
    directed = not is_mixed and bool(_direction(graph, "defaultedgetype", where))
    records = Records(where, directed, {"name": graph.attrs.get("name")})
    for element in graph.descendants():
        if element.tag == "node":
            records.nodes.append(Node(element.attrs.get("id"), data(element), element.line))
        elif element.tag == "edge":
            records.edges.append(_edge(element, data(element), _direction(element, "type", where)))
    # Labels have no type in GEXF, so whole numbers are told by their spelling.
    labelled = [node.data for node in records.nodes if isinstance(node.data.get("label"), str)]
    for own, label in zip(labelled, identifiers([own["label"] for own in labelled]), strict=True):
        own["label"] = label
    if any("weight" in edge.data for edge in records.edges):
        for edge in records.edges:
            edge.data.setdefault("weight", 1)  # The format's default, which Gephi leaves out.
    return records


_SIGNATURE = r"\A\s*<(\?xml|graphml|gexf|!--|!doctype)"
FORMATS.add("graphml", TextFormat(read_xml, (".graphml",), _SIGNATURE, rank=30))
FORMATS.add("gexf", TextFormat(read_xml, (".gexf",), rank=40))
