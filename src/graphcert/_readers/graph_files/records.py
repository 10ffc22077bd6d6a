"""Graphs from formats that list nodes and edges with their data: GraphML, GEXF, GML and JSON."""

import math
import numbers
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from graphcert._errors import GraphCertError, choices
from graphcert._graphs.derived.marks import ATTRIBUTE, Derived, from_attributes
from graphcert._graphs.labels import plain
from graphcert._readers.drafts import NAME_WEIGHTS, Draft, strong_edges
from graphcert._readers.node_classes import written_classes
from graphcert._readers.reading import Reading
from graphcert._readers.tables.labelling import GraphSheet
from graphcert._readers.tables.table import Table
from graphcert._readers.tables.values import ErrorAt, as_float, booleans, identifiers, is_number
from graphcert._types import Array, Label
from graphcert._wording import option, quoted, refusal, some

CLASS_KEYS = ("y", "class", "label")
_NOT_COLUMNS = ("name", "anchored", ATTRIBUTE)


class Node(NamedTuple):
    id: Label
    data: dict[str, Any]
    line: int | None = None


class Edge(NamedTuple):
    source: Label
    target: Label
    data: dict[str, Any]
    line: int | None = None
    # None if it is as the graph declares.
    directed: bool | None = None


@dataclass
class Records:
    where: str
    directed: bool | None
    data: dict[str, Any] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    derived: Derived = Derived.NOTHING

    def draft(self, reading: Reading) -> Draft:
        position: dict[Label, int] = {}
        for node in self.nodes:
            if node.id is None or node.id in position:
                cause = "has no id" if node.id is None else f"repeats the id {quoted(node.id)}"
                raise refusal(self.where, node.line, f"a node {cause}. Give each its own.")
            position[node.id] = len(position)
        for edge in self.edges:
            for end in edge[:2]:
                if end not in position:
                    cause = f"an edge ends at {quoted(end)}, which is not among the nodes. Add it."
                    raise refusal(self.where, edge.line, cause)
        pairs = [(position[edge.source], position[edge.target]) for edge in self.edges]
        draft = Draft(len(position), np.array(pairs, np.int64).reshape(-1, 2), self.directed)
        draft.mark(from_attributes(self.data.get("anchored") in (True, "true"), self.data))
        draft.mark(self.derived)
        draft.edge_features = self._edge_features()
        if draft.edge_features is not None:
            draft.mark(Derived.EDGE_COLUMNS)
        rows = np.arange(len(pairs))[self._strong(reading, draft.edge_features is not None)]
        self._orient(draft, rows, reading)
        self._describe_nodes(draft, reading)
        draft.y = class_of(self.data, self.where, reading)
        draft.name = str(self.data.get("name") or "") or None
        draft.sheets = graph_data(self.data, self.where, reading)
        return draft

    def _edge_features(self) -> Array | None:
        """One odd edge, which an attacker could add, must not take away the features of all."""

        def error_at(row: int, cause: str) -> GraphCertError:
            source, target, _, line, _ = self.edges[row]
            edge = f"the edge from {quoted(source)} to {quoted(target)}"
            return refusal(self.where, line, f"{edge} {cause}")

        return feature_rows([e.data.get("edge_attr") for e in self.edges], "edge_attr", error_at)

    def _node_error(self, row: int, cause: str) -> GraphCertError:
        node = self.nodes[row]
        return refusal(self.where, node.line, f"node {quoted(node.id)} {cause}")

    def _strong(self, reading: Reading, has_features: bool) -> Array | slice:
        keys = dict.fromkeys(key for edge in self.edges for key in edge.data)
        usual = (key for name in ("weight", "value") for key in keys if key.lower() == name)
        weight = reading.columns.get("weight") or next(usual, None)
        reading.used.add("weight")
        if ignored := [k for k in keys if k != weight and not (k == "edge_attr" and has_features)]:
            reading.note(f"Ignored edge data: {some(ignored)}.")
        weights = np.array([_weight(edge.data.get(str(weight))) for edge in self.edges])
        if reading.threshold is not None and 0 < np.isnan(weights).sum() < len(weights):
            source, target, _, line, _ = self.edges[np.isnan(weights).argmax()]
            raise refusal(
                self.where,
                line,
                f"{option('threshold')} needs a weight on every edge, and the one from "
                f"{quoted(source)} to {quoted(target)} has no number. Give it one.",
            )
        return strong_edges(weights, len(weights), self.where, reading, NAME_WEIGHTS)

    def _orient(self, draft: Draft, rows: Array, reading: Reading) -> None:
        """Keep these rows. Among directed edges an undirected one goes both ways."""
        usual = reading.directed if self.directed is None else self.directed
        own = [usual if (kind := self.edges[row].directed) is None else kind for row in rows]
        kinds = set(own)
        back = rows[:0]
        if True in kinds and len(kinds) > 1:
            if reading.directed is None:
                raise GraphCertError(
                    f"{self.where} mixes directed and undirected edges. "
                    f"Give {option('directed', True)} or {option('directed', False)}."
                )
            back = rows[[not kind for kind in own]]
            draft.directed = True
        elif any(self.edges[row].directed is not None for row in rows):
            draft.directed = kinds.pop()
        if bool(draft.directed) != bool(self.directed):
            draft.mark(Derived.DIRECTION)
        draft.edges = np.concatenate([draft.edges[rows], draft.edges[back, ::-1]])
        if draft.edge_features is not None:
            draft.edge_features = draft.edge_features[np.concatenate([rows, back])]

    def _describe_nodes(self, draft: Draft, reading: Reading) -> None:
        ids = [node.id for node in self.nodes]
        ids = identifiers(ids) if all(isinstance(node, str) for node in ids) else ids
        draft.node_ids = None if ids == list(range(len(ids))) else ids
        keys = dict.fromkeys(key for node in self.nodes for key in node.data)
        attrs = {key: [node.data.get(key) for node in self.nodes] for key in keys}
        draft.node_features = feature_rows(attrs.get("x", []), "x", self._node_error)
        if draft.node_features is not None:
            del attrs["x"]
        elif any(isinstance(value, list) for value in attrs.get("x", ())):
            reading.warn("The nodes' x is no row of numbers, so it is an attribute, not features.")
        if "id" in attrs:
            attrs["id_attribute"] = attrs.pop("id")
        attrs = {key: booleans(list(map(hashable, values))) for key, values in attrs.items()}
        # That is how `to_networkx` names the classes, but it may also be a coordinate.
        if "node_y" in attrs and "node_x" not in attrs and not any(map(_fraction, attrs["node_y"])):
            reading.note("Took the nodes' classes from their attribute node_y.")
            draft.node_y = written_classes(attrs.pop("node_y"))
        label = (
            "label" if "label" in attrs else next((k for k in attrs if k.lower() == "label"), "")
        )
        draft.node_labels = list(map(trimmed, attrs.pop(label))) if label else None
        draft.node_attrs = attrs


def class_of(about: dict[str, Any], where: str, reading: Reading) -> Label:
    """Among a graph's attributes."""
    data = {key.lower(): value for key, value in about.items() if value != ""}
    if reading.label_column is None or reading.labels is not None:
        return trimmed(next((data[key] for key in CLASS_KEYS if key in data), None))
    reading.used.add("label_column")
    if (key := str(reading.label_column).lower()) not in data:
        raise GraphCertError(f"{where} has no graph data {key!r}. {choices(key, data)}")
    return trimmed(data[key])


def graph_data(
    data: dict[str, Any], where: str, reading: Reading
) -> tuple[tuple[GraphSheet, int], ...]:
    """A graph's attributes of one value, as a table of one row."""
    cells = {
        key: str(value).strip()
        for key, value in data.items()
        if isinstance(value, str | numbers.Real) and key not in _NOT_COLUMNS
    }
    if not cells:
        return ()
    table = Table(where, reading, [tuple(cells.values())], [], names=tuple(cells))
    return ((GraphSheet(table, [c for c, key in enumerate(cells) if key != "id"]), 0),)


def trimmed(value: Any) -> Label:
    """A label without outer spaces, as in a table."""
    label = hashable(value)
    return label.strip() or None if isinstance(label, str) else label


def hashable(value: Any) -> Label:
    """Lists become tuples, NaN becomes None, and what is nested more deeply becomes text."""
    if isinstance(value, float) and math.isnan(value):
        return None
    try:
        return plain(value)
    except GraphCertError:
        return str(value)


def _fraction(value: Any) -> bool:
    return isinstance(value, float) and not value.is_integer()


def _weight(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def feature_rows(values: Sequence[Any], name: str, error_at: ErrorAt) -> Array | None:
    """None if no value is a list with a number. Otherwise all must be, and numbers may be text."""
    try:
        array = np.array(values if values and isinstance(values[0], list) else None)
        if array.ndim == 2 and array.dtype.kind in "biuf":
            return array
    except ValueError:
        pass  # The rows differ, and the odd one is named below.
    lists = [value for value in values if isinstance(value, list)]
    if all(_feature(cell) is None for row in lists for cell in row):
        return None
    width = Counter(len(row) for row in lists if row).most_common(1)[0][0]
    rows = []
    for i, value in enumerate(values):
        if not isinstance(value, list) or len(value) != width:
            cause = f"has no {name} of {width} numbers, as others do. Give that to all or none."
            raise error_at(i, cause)
        rows.append(list(map(_feature, value)))
        if None in rows[-1]:
            odd = value[rows[-1].index(None)]
            shown = "null" if odd is None else quoted(odd)
            raise error_at(i, f"has {shown} in its {name}, which is not a number. Correct it.")
    return np.array(rows, float)


def _feature(cell: Any) -> float | None:
    if isinstance(cell, str):
        return as_float(cell) if is_number(cell.strip()) and "," not in cell else None
    if isinstance(cell, int) and cell.bit_length() > 1000:
        return math.inf
    return float(cell) if isinstance(cell, int | float) else None
