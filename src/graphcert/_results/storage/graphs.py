"""A graph in strict JSON, so that a stored counterexample needs no data."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.derived import marks
from graphcert._graphs.graph import Graph, Row
from graphcert._graphs.molecules.source import molecule_text
from graphcert._graphs.nodes import Form, dense
from graphcert._results.storage.values import (
    MALFORMED,
    count_from,
    decoded,
    encoded,
    label_from,
    typed,
)
from graphcert._types import Array

# A run must stay small beside its data.
_MOST_VALUES = 50_000
# NumPy would take other text for the layout of a record, and parse it.
_PLAIN_TYPES = re.compile(r"str|bool|(u?int|float)\d+")
_ARRAYS = ("edges", "node_ids", "node_labels", "node_features", "edge_features", "node_y")


def encoded_graph(graph: Graph) -> dict[str, Any] | None:
    """None if it is large, or holds values that JSON cannot."""
    arrays = {name: array for name in _ARRAYS if (array := getattr(graph, name)) is not None}
    stored = (*arrays.values(), *graph.node_attrs.values())
    if sum(math.prod(array.shape) for array in stored) > _MOST_VALUES:
        return None
    if not graph.nodes._named:
        del arrays["node_ids"]
    try:
        record = {
            "num_nodes": graph.num_nodes,
            "directed": graph.directed,
            "y": encoded(graph.y),
            "name": graph.name,
            **{name: _encoded(dense(array)) for name, array in arrays.items()},
            "node_attrs": {name: _encoded(array) for name, array in graph.node_attrs.items()},
            "form": list(graph.nodes._form),
            "derived": marks.names(graph._origin.derived),
            **({"coded": True} if graph._origin.coded else {}),
        }
        # For pictures alone: it has the charges, which the graph lacks.
        if (molecule := molecule_text(graph)) and len(molecule) <= _MOST_VALUES:
            record["molecule"] = molecule
        # Arrays of objects can hold anything.
        if not any(each.dtype == object for each in stored):
            return record
        return record if graph_from(json.loads(json.dumps(record))) == graph else None
    except MALFORMED:
        return None


def graph_from(record: Mapping[str, Any]) -> Graph:
    # The id of each node counts as a value, even where it is left out.
    if (nodes := count_from(record["num_nodes"])) > _MOST_VALUES:
        raise ValueError(f"a graph of {nodes:,} nodes is too large to have been stored")
    graph = Graph(
        nodes,
        directed=typed(record, "directed", bool),
        y=label_from(record["y"]),
        name=typed(record, "name", str | None),
        node_attrs={name: _array_from(array) for name, array in record["node_attrs"].items()},
        **{name: _array_from(record[name]) for name in _ARRAYS if name in record},  # type: ignore[arg-type]
    )
    origin = marks.Origin(marks.named(record["derived"]), coded=record.get("coded") is True)
    row = Row(molecule=typed(record, "molecule", str) if "molecule" in record else None)
    return graph._in_form(Form(*record["form"]))._from(origin)._in_row(row)


def _encoded(array: Array) -> dict[str, Any]:
    if array.dtype.kind not in "biufUO":
        raise GraphCertError(f"JSON has no {array.dtype}.")
    values = array.ravel().tolist()
    kind = "str" if array.dtype.kind == "U" else array.dtype.name
    whole = array.dtype.kind in "biuU"
    return {"type": kind, "shape": array.shape, "values": values if whole else encoded(values)}


def _array_from(record: Mapping[str, Any]) -> Array:
    kind, values = typed(record, "type", str), typed(record, "values", list)
    if kind == "object":
        return np.fromiter(map(label_from, values), object).reshape(record["shape"])
    if not _PLAIN_TYPES.fullmatch(kind):
        raise ValueError(f"an array cannot be of {kind!r}")
    return np.array(decoded(values), kind).reshape(record["shape"])
