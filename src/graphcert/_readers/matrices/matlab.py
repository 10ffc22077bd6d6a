"""MATLAB files.

Versions 5 to 7 are read, so save other files with `-v7`. A file may hold any of these:

- Dense or sparse matrices, or a stack or a cell array of them, with classes in `y` or `labels`.
- A struct array, as graph-kernel code keeps `MUTAG` beside `lmutag`. Each graph has a matrix `am`
  or lists of neighbours `al`, node labels in `nl.values`, and rows of two nodes and a label in
  `el.values`. Nodes count from 1.
- [One network as several arrays](#arrays-by-name).
"""

import io
import math
import struct
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.derived.marks import Derived
from graphcert._graphs.nodes import is_sparse
from graphcert._readers.drafts import Draft
from graphcert._readers.files import File, parsed_by_library
from graphcert._readers.formats import FORMATS, BinaryFormat
from graphcert._readers.graph_files.records import class_of, graph_data
from graphcert._readers.limits import FILE_BYTES, LIMITS, check_limit
from graphcert._readers.matrices.array_names import Arrays, edges_name
from graphcert._readers.matrices.arrays import (
    check_compressed,
    from_array,
    from_entries,
    from_sparse,
    give_classes,
    matrix_names,
    plain_labels,
    unclear,
)
from graphcert._readers.matrices.networks import read_network
from graphcert._readers.reading import Reading
from graphcert._readers.tables.table import folded
from graphcert._types import Array
from graphcert._wording import option, quoted, some


def read_arrays(file: File) -> Arrays:
    from scipy.io import loadmat

    with parsed_by_library(file.where, "MATLAB data"):
        stored = loadmat(io.BytesIO(checked(file.content(), file.where, file.reading)))
    arrays = _flattened({k: v for k, v in stored.items() if not k.startswith("__")})
    for name, value in arrays.items():
        if is_sparse(value):
            _check_sparse(value, f"{file.where}, array {name}")
    return arrays


def read_matlab(file: File) -> list[Draft]:
    reading, where, arrays = file.reading, file.where, read_arrays(file)
    lists = [name for name, value in arrays.items() if _lists_graphs(value)]
    if not lists:
        plain = {name: _plain_cells(value) for name, value in arrays.items()}
        if (edges := edges_name(plain, where, reading, least=2)) is not None:
            return [read_network(plain, edges, where, reading, from_one=True)]
    # To MATLAB every number is a square matrix.
    candidates = {name: a for name, a in arrays.items() if max(a.shape) > 1 or name in lists}
    if "matrix" in reading.columns or not lists:
        chosen = matrix_names(candidates, where, reading)
    elif len(chosen := lists) > 1:
        raise unclear(candidates, where)
    drafts = []
    for name in chosen:
        for draft in _drafts(arrays.pop(name), f"{where}, array {name}", reading):
            draft.name = name if len(chosen) > 1 else draft.name
            drafts.append(draft)
    if len(chosen) > 1:
        one = option("columns", {"matrix": "NAME"})
        reading.warn(f"Read each of {some(chosen)} as a graph. {one} takes one.")
    # MATLAB counts along columns. Graph-kernel code keeps the classes of MUTAG in lmutag.
    arrays = {name: _plain_cells(value.T) for name, value in arrays.items()}
    give_classes(drafts, arrays, where, reading, f"l{folded(chosen[0])}")
    return drafts


def _flattened(variables: dict[str, Any]) -> dict[str, Any]:
    """The fields of a single struct are variables too, as SuiteSparse's `Problem.A` is."""
    found = []
    for name, value in variables.items():
        if not hasattr(value, "dtype"):
            continue
        if not value.dtype.names or value.size != 1 or _holds_structs(value):
            found.append((name, name, value))
        else:
            fields = _flattened({field: value[field].item() for field in value.dtype.names})
            found += [(field, f"{name}.{field}", inner) for field, inner in fields.items()]
    uses = Counter(short for short, _, _ in found)
    return {short if uses[short] == 1 else long: value for short, long, value in found}


def _lists_graphs(value: Any) -> bool:
    if value.dtype != object:
        return _holds_structs(value)
    shapes = (np.shape(cell) for cell in value.flat)
    return any(len(shape) == 2 and shape[0] == shape[1] > 1 for shape in shapes)


def _drafts(value: Any, where: str, reading: Reading) -> list[Draft]:
    if hasattr(value, "tocoo"):
        return [_from_matrix(value, where, reading)]
    if not _lists_graphs(value):
        if value.dtype.names:
            raise GraphCertError(f"{where} has no field am or al. Keep each graph's matrix in am.")
        return from_array(value, where, reading, last=True)
    check_limit("graphs", value.size, where)
    items = np.ravel(value, "F")
    if value.dtype.names:
        return _from_structs(items, where, reading)
    return [_from_matrix(cell, f"{where}, cell {i}", reading) for i, cell in enumerate(items, 1)]


FORMATS.add("mat", BinaryFormat(read_matlab, (".mat",), rank=105, secondary=True))


_MATRIX_FIELDS = ("am", "adj", "adjacency", "a")


def _holds_structs(value: Any) -> bool:
    fields = {field.lower() for field in value.dtype.names or ()}
    return bool(fields & {"am", "al"}) or (value.size > 1 and not fields.isdisjoint(_MATRIX_FIELDS))


def _plain_cells(value: Any) -> Any:
    """A cell array of single texts or numbers as an array of them."""
    if value.dtype != object or not all(
        _is_single(cell) or not np.size(cell) for cell in value.flat
    ):
        return value
    return np.array([cell.item() if _is_single(cell) else None for cell in value.flat], object)


def _is_single(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.size == 1 and value.dtype.kind in "biufU"


def _check_sparse(value: Any, where: str) -> None:
    try:
        check_compressed(value)
    except ValueError as error:
        raise GraphCertError(f"{where} is damaged ({error}). Save it again.") from None


def _from_matrix(value: Any, where: str, reading: Reading) -> Draft:
    if is_sparse(value):
        _check_sparse(value, where)
        return from_sparse(value, where, reading)
    if np.ndim(value) != 2:
        raise GraphCertError(f"{where} is no matrix. Give a square one.")
    return from_array(value, where, reading)[0]


def _from_structs(items: Array, where: str, reading: Reading) -> list[Draft]:
    names = items.dtype.names or ()
    return [
        _graph({name.lower(): item[name] for name in names}, f"{where}, graph {i}", reading)
        for i, item in enumerate(items, 1)
    ]


def _graph(fields: dict[str, Any], where: str, reading: Reading) -> Draft:
    matrix = next((fields.pop(name) for name in _MATRIX_FIELDS if name in fields), None)
    lists = fields.pop("al", None)
    if lists is not None and (matrix is None or (np.size(lists) and 0 in np.shape(matrix))):
        draft = _from_lists(lists, where, reading)
    else:
        draft = _from_matrix(matrix, where, reading)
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
    return _plain_cells(field) if hasattr(field, "dtype") and 0 not in field.shape else None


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


_HEADER = 128
_ARRAY, _COMPRESSED = 14, 15
_PLAIN_TYPES = (1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18)
_CELL, _STRUCT, _CHAR, _SPARSE, _LAST_NUMERIC = 1, 2, 4, 5, 15
_COMPLEX = 0x800


class _ObjectError(Exception):
    """A table, a string, a graph or a function, which only MATLAB can read."""


def checked(content: bytes, where: str, reading: Reading) -> bytes:
    """The file unpacked, and without the variables that hold objects.

    SciPy's compiled reader trusts the types and sizes that a file declares: it allocates whatever
    is asked for, and an unknown type crashes Python.
    """
    order = {b"IM": "<", b"MI": ">"}.get(content[126:_HEADER])
    if order is None or 0 in content[:4] or content[124:126] not in (b"\0\1", b"\1\0"):
        cause = "in version 7.3" if b"7.3" in content[:20] else "no MATLAB file of version 5 to 7"
        raise GraphCertError(f"{where} is {cause}. In MATLAB, save it with the option '-v7'.")
    checker, kept, size = _MatChecker(order, where), [content[:_HEADER]], 0
    for kind, body in checker.elements(memoryview(content)[_HEADER:]):
        if kind == _COMPRESSED:
            body = memoryview(_inflated(body, size, where))
            [(kind, body)] = checker.elements(body)
        size += len(body)
        try:
            checker.matrix(kind, body, 1)
        except _ObjectError:
            if name := checker.name(body):
                reading.warn(f"{where}: skipped {quoted(name)}, which holds a MATLAB object.")
        else:
            if checker.name(body):
                kept += [struct.pack(f"{order}II", _ARRAY, len(body)), bytes(body)]
    return b"".join(kept)


def _inflated(packed: memoryview, before: int, where: str) -> bytes:
    """The first bytes say how long it is, so a bomb is refused unopened."""
    head = zlib.decompressobj().decompress(packed, 8)
    size = min(int.from_bytes(head[4:], order) for order in ("little", "big"))
    check_limit(FILE_BYTES, before + size, where)
    content = zlib.decompressobj().decompress(packed, LIMITS[FILE_BYTES] + 1)
    check_limit(FILE_BYTES, before + len(content), where)
    return content


class _MatChecker:
    def __init__(self, order: str, where: str) -> None:
        self.order, self.where = order, where

    def elements(self, data: memoryview) -> Iterator[tuple[int, memoryview]]:
        at = 0
        while at < len(data):
            kind, size = struct.unpack_from(f"{self.order}II", data, at)
            small = kind >> 16
            start, size = (at + 4, small) if small else (at + 8, size)
            if start + size > len(data) or small > 4 or (small and kind & 0xFFFF == _ARRAY):
                raise ValueError("it ends too early")
            yield kind & 0xFFFF, data[start : start + size]
            padding = 0 if kind == _COMPRESSED else -size % 8
            at += 8 if small else 8 + size + padding

    def name(self, body: memoryview) -> str:
        """The first element of text."""
        texts = (bytes(part) for kind, part in self.elements(body) if kind == 1)
        return next(texts, b"").decode("latin-1")

    def whole(self, part: tuple[int, memoryview]) -> tuple[int, ...]:
        if part[0] not in (5, 6):
            raise ValueError("a size is not a whole number")
        return struct.unpack(f"{self.order}{len(part[1]) // 4}I", part[1])

    def matrix(self, kind: int, body: memoryview, depth: int) -> None:
        check_limit("levels of nesting", depth, self.where)
        if kind != _ARRAY or len(body) % 8:
            raise ValueError("an array is missing")
        if not body:
            return
        parts = list(self.elements(body))
        flags, _ = self.whole(parts[0])
        group = flags & 0xFF
        if not _CELL <= group <= _LAST_NUMERIC or group == 3:
            raise _ObjectError
        shape, rest = self.whole(parts[1]), parts[3:]
        count = math.prod(shape)
        check_limit("nodes in one graph" if group == _SPARSE else "cells", max(shape), self.where)
        if group == _STRUCT:
            count *= len(rest[1][1]) // self.whole(rest[0])[0]
            sound, rest = count > 0 or math.prod(shape) <= 1, rest[2:]
        elif group != _CELL:
            wanted = (3 if group == _SPARSE else 1) + (flags & _COMPLEX and group != _CHAR)
            sound = len(rest) == wanted and all(kind in _PLAIN_TYPES for kind, _ in rest)
            sound = sound and (group == _SPARSE or count <= max(len(rest[0][1]), 1))
            count, rest = 0, []
        else:
            sound = True
        if not sound or len(rest) != count or len(shape) < 2:
            raise ValueError("an array does not hold what it declares")
        for inner in rest:
            self.matrix(*inner, depth + 1)
