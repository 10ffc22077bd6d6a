"""MATLAB files, through SciPy: matrices, stacks and cell arrays of them, and struct arrays."""

import io
from collections import Counter
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._readers.drafts import Draft
from graphcert._readers.files import File, parsed_by_library
from graphcert._readers.formats import FORMATS, BinaryFormat
from graphcert._readers.limits import check_limit
from graphcert._readers.matrices.arrays import from_array
from graphcert._readers.matrices.matlab_check import checked
from graphcert._readers.matrices.matlab_structs import (
    from_matrix,
    from_structs,
    holds_structs,
    plain_cells,
)
from graphcert._readers.matrices.named import give_classes, matrix_names, unclear
from graphcert._readers.reading import Reading
from graphcert._readers.tables.table import folded
from graphcert._wording import option, some


def read_matlab(file: File) -> list[Draft]:
    from scipy.io import loadmat

    reading, where, content = file.reading, file.where, file.content()
    with parsed_by_library(where, "MATLAB data"):
        stored = loadmat(io.BytesIO(checked(content, where, reading)))
    arrays = _flattened({k: v for k, v in stored.items() if not k.startswith("__")})
    lists = [name for name, value in arrays.items() if _lists_graphs(value)]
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
    arrays = {name: plain_cells(value.T) for name, value in arrays.items()}
    give_classes(drafts, arrays, where, reading, f"l{folded(chosen[0])}")
    return drafts


def _flattened(variables: dict[str, Any]) -> dict[str, Any]:
    """The fields of a single struct are variables too, as SuiteSparse's `Problem.A` is."""
    found = []
    for name, value in variables.items():
        if not hasattr(value, "dtype"):
            continue
        if not value.dtype.names or value.size != 1 or holds_structs(value):
            found.append((name, name, value))
        else:
            fields = _flattened({field: value[field].item() for field in value.dtype.names})
            found += [(field, f"{name}.{field}", inner) for field, inner in fields.items()]
    uses = Counter(short for short, _, _ in found)
    return {short if uses[short] == 1 else long: value for short, long, value in found}


def _lists_graphs(value: Any) -> bool:
    if value.dtype != object:
        return holds_structs(value)
    shapes = (np.shape(cell) for cell in value.flat)
    return any(len(shape) == 2 and shape[0] == shape[1] > 1 for shape in shapes)


def _drafts(value: Any, where: str, reading: Reading) -> list[Draft]:
    if hasattr(value, "tocoo"):
        return [from_matrix(value, where, reading)]
    if not _lists_graphs(value):
        if value.dtype.names:
            raise GraphCertError(f"{where} has no field am or al. Keep each graph's matrix in am.")
        return from_array(value, where, reading, last=True)
    check_limit("graphs", value.size, where)
    items = np.ravel(value, "F")
    if value.dtype.names:
        return from_structs(items, where, reading)
    return [from_matrix(cell, f"{where}, cell {i}", reading) for i, cell in enumerate(items, 1)]


FORMATS.add("mat", BinaryFormat(read_matlab, (".mat",), rank=105, secondary=True))
