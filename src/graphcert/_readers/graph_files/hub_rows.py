"""The rows of the Hugging Face hub's graph sets, which spell out PyG's `Data`."""

from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.derived.marks import Derived, from_attributes
from graphcert._graphs.labels import key
from graphcert._graphs.nodes import is_one_hot
from graphcert._readers.drafts import Draft, no_edges, strong_edges
from graphcert._readers.graph_files.features import feature_rows
from graphcert._readers.graph_files.records import class_of, graph_data
from graphcert._readers.limits import check_limit
from graphcert._readers.matrices.arrays import plain_labels
from graphcert._readers.reading import Reading
from graphcert._readers.tables.values import identifiers
from graphcert._types import Array
from graphcert._wording import some


def from_hub_row(row: dict[str, Any], where: str, reading: Reading) -> Draft:
    rest = {key.lower(): value for key, value in row.items() if value is not None}
    edges = _edges(rest.pop("edge_index", None), where)
    x = _features(rest, ("node_feat", "x"), "node", where)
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
    on_edges = _features(rest, ("edge_attr", "edge_feat"), "edge", where)
    weights = _features(rest, ("edge_weight",), "edge", where)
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
    _describe(draft, rest, where, reading)
    return draft


def _edges(index: Any, where: str) -> Array:
    def blame(_: int, cause: str) -> GraphCertError:
        return GraphCertError(f"{where}: a row {cause}")

    ends = feature_rows(index, "edge_index", blame) if isinstance(index, list) else None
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


def _features(rest: dict[str, Any], names: tuple[str, ...], noun: str, where: str) -> Array | None:
    name = next((name for name in names if name in rest), "")
    values = rest.pop(name, [])

    def blame(row: int, cause: str) -> GraphCertError:
        return GraphCertError(f"{where}: {noun} {row} {cause}")

    if values == []:
        return None
    listed = values if isinstance(values, list) else []
    rows = feature_rows([v if isinstance(v, list) else [v] for v in listed], name, blame)
    if rows is None or not rows.shape[1]:
        raise GraphCertError(f"{where}: {name} must hold a row of numbers for each {noun}.")
    return rows


def _describe(draft: Draft, rest: dict[str, Any], where: str, reading: Reading) -> None:
    y = class_of(rest, where, reading)
    if isinstance(y, tuple) and all(isinstance(value, int | float | None) for value in y):
        draft.y = tuple(plain_labels(np.array(y, object)))
    else:
        draft.y = int(y) if isinstance(y, float) and y.is_integer() else y
    draft.name = str(rest["name"]) if "name" in rest else None
    draft.sheets = graph_data(rest, where, reading)
    if ignored := [k for k, v in rest.items() if isinstance(v, list | dict) and k != "y"]:
        reading.note(f"Ignored {some(ignored)}.")
