"""MATLAB struct arrays as graph-kernel code keeps them.

Each graph has a matrix `am` or lists of neighbours `al`, node labels in `nl.values`, and rows of
two nodes and a label in `el.values`. Nodes count from 1.
"""

from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.derived.marks import Derived
from graphcert._readers.drafts import Draft
from graphcert._readers.graph_files.records import class_of, graph_data
from graphcert._readers.matrices.arrays import from_array, from_entries, from_sparse, plain_labels
from graphcert._readers.reading import Reading
from graphcert._types import Array
from graphcert._wording import option, some

_MATRIX = ("am", "adj", "adjacency", "a")


def holds_structs(value: Any) -> bool:
    fields = {field.lower() for field in value.dtype.names or ()}
    return bool(fields & {"am", "al"}) or (value.size > 1 and not fields.isdisjoint(_MATRIX))


def plain_cells(value: Any) -> Any:
    """A cell array of single texts or numbers as an array of them."""
    if value.dtype != object or not all(
        _is_single(cell) or not np.size(cell) for cell in value.flat
    ):
        return value
    return np.array([cell.item() if _is_single(cell) else None for cell in value.flat], object)


def _is_single(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.size == 1 and value.dtype.kind in "biufU"


def from_matrix(value: Any, where: str, reading: Reading) -> Draft:
    if hasattr(value, "tocoo"):
        try:
            value.check_format(full_check=True)
            if (np.diff(value.indptr) < 0).any():
                raise ValueError("its columns are out of order")
        except ValueError as error:
            raise GraphCertError(f"{where} is damaged ({error}). Save it again.") from None
        return from_sparse(value, where, reading)
    if np.ndim(value) != 2:
        raise GraphCertError(f"{where} is no matrix. Give a square one.")
    return from_array(value, where, reading)[0]


def from_structs(items: Array, where: str, reading: Reading) -> list[Draft]:
    names = items.dtype.names or ()
    return [
        _graph({name.lower(): item[name] for name in names}, f"{where}, graph {i}", reading)
        for i, item in enumerate(items, 1)
    ]


def _graph(fields: dict[str, Any], where: str, reading: Reading) -> Draft:
    matrix = next((fields.pop(name) for name in _MATRIX if name in fields), None)
    lists = fields.pop("al", None)
    if lists is not None and (matrix is None or (np.size(lists) and 0 in np.shape(matrix))):
        draft = _from_lists(lists, where, reading)
    else:
        draft = from_matrix(matrix, where, reading)
        if lists is not None and np.size(lists) and reading.threshold is None:
            listed = _from_lists(lists, where, reading).edges
            if set(map(tuple, listed.tolist())) != set(map(tuple, draft.edges.tolist())):
                raise GraphCertError(
                    f"{where}: al and am differ. Remove one, or give {option('threshold', 0)} to "
                    "take the edges from am."
                )
    if (labels := _values(fields.pop("nl", None), reading)) is not None:
        _label_nodes(draft, labels, where)
    if (rows := _values(fields.pop("el", None), reading)) is not None and len(draft.edges):
        draft.edge_features = _edge_labels(draft.edges, rows, where)
        draft.mark(Derived.EDGE_COLUMNS)
    about = {key: plain_labels(v)[0] for key, v in fields.items() if _is_single(v)}
    draft.y, draft.sheets = class_of(about, where, reading), graph_data(about, where, reading)
    draft.name = str(about.get("name") or "") or None
    if ignored := [key for key, value in fields.items() if key not in about and np.size(value)]:
        reading.note(f"Ignored the fields {some(ignored)}.")
    return draft


def _from_lists(lists: Any, where: str, reading: Reading) -> Draft:
    listed = isinstance(lists, np.ndarray) and lists.dtype == object
    cells: list[Any] = list(lists.flat) if listed else [None]
    if not all(isinstance(cell, np.ndarray) and cell.dtype.kind in "iuf" for cell in cells):
        raise GraphCertError(f"{where}: al must be a cell array with each node's neighbours.")
    ends = np.concatenate([[], *(cell.ravel() for cell in cells)])
    if not np.isin(ends, np.arange(1, len(cells) + 1)).all():
        raise GraphCertError(f"{where}: the nodes in al count from 1 to {len(cells)}. Correct it.")
    starts = np.repeat(np.arange(len(cells)), [cell.size for cell in cells])
    edges = np.column_stack([starts, ends - 1]).astype(np.int64)
    return from_entries(len(cells), edges, np.ones(len(edges)), where, reading)


def _values(field: Any, reading: Reading) -> Any:
    """What a field holds, itself or in its `values`. None if it is empty."""
    if isinstance(field, np.ndarray) and field.size == 1 and "values" in (field.dtype.names or ()):
        if others := [name for name in field.dtype.names or () if name != "values"]:
            reading.note(f"Ignored the fields {some(others)} beside the values of labels.")
        field = field["values"].item()
    return plain_cells(field) if hasattr(field, "dtype") and 0 not in field.shape else None


def _label_nodes(draft: Draft, labels: Any, where: str) -> None:
    size, plain = draft.num_nodes, isinstance(labels, np.ndarray) and not labels.dtype.names
    if plain and labels.size == size and labels.dtype.kind != "c":
        draft.node_labels = plain_labels(labels)
    elif plain and labels.ndim == 2 and len(labels) == size and labels.dtype.kind in "biuf":
        draft.node_features = labels
    else:
        raise GraphCertError(f"{where}: nl must have a value or a row for each of {size} nodes.")


def _edge_labels(edges: Array, rows: Any, where: str) -> Array:
    plain = isinstance(rows, np.ndarray) and rows.dtype.kind in "iuf"
    if not plain or rows.ndim != 2 or rows.shape[1] < 3:
        raise GraphCertError(f"{where}: each row of el must be two nodes and a label. Correct it.")
    pairs = rows[:, :2].tolist()
    place = {(v, u): i for i, (u, v) in enumerate(pairs)}
    place |= {(u, v): i for i, (u, v) in enumerate(pairs)}
    try:
        return np.asarray(rows[[place[u, v] for u, v in (edges + 1).tolist()], 2:])
    except KeyError as edge:
        raise GraphCertError(f"{where}: el has no row for the edge {edge}. Add it.") from None
