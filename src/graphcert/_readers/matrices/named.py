"""Which of a file's named arrays hold the graphs, and which their classes."""

from typing import Any

from graphcert._errors import GraphCertError, choices
from graphcert._readers.drafts import Draft
from graphcert._readers.matrices.arrays import holds_graphs, plain_labels
from graphcert._readers.reading import Reading
from graphcert._readers.tables.labelling import LABEL_NAMES
from graphcert._readers.tables.table import folded
from graphcert._wording import option, some

_MATRIX_NAMES = ("a", "adj", "adjs", "adjacency", "adjacencies", "matrices", "connectomes")


def matrix_names(arrays: dict[str, Any], where: str, reading: Reading) -> list[str]:
    if "matrix" in reading.columns:
        reading.used.add("matrix")
        if (name := str(reading.columns["matrix"])) not in arrays:
            raise GraphCertError(f"{where} has no array {name!r}. {choices(name, arrays)}")
        return [name]
    square = [k for k, a in arrays.items() if holds_graphs(a, reading)]
    square = [name for name in square if folded(name) not in LABEL_NAMES]
    stacks = [name for name in square if arrays[name].ndim == 3]
    named = [name for name in stacks or square if folded(name) in _MATRIX_NAMES]
    # Beside b and c, `a` is just the first graph.
    found = named if named and (stacks or "b" not in map(folded, square)) else stacks or square
    if not found or (stacks and len(found) > 1):
        raise unclear(arrays, where)
    return found


def unclear(arrays: dict[str, Any], where: str) -> GraphCertError:
    shapes = some(f"{name} {array.shape}" for name, array in arrays.items())
    return GraphCertError(
        f"{where} must hold one stack, or square matrices; it has {shapes or 'nothing'}. "
        f"Choose with {option('columns', {'matrix': 'NAME'})}."
    )


def give_classes(
    drafts: list[Draft], arrays: dict[str, Any], where: str, reading: Reading, *usual: str
) -> None:
    """From the arrays that are left. `usual` are further names that the classes may have."""
    label = next((name for name in arrays if folded(name) in (*LABEL_NAMES, *usual)), None)
    if reading.labels is None and reading.label_column is not None:
        reading.used.add("label_column")
        if (label := str(reading.label_column)) not in arrays:
            raise GraphCertError(f"{where} has no array {label!r}. {choices(label, arrays)}")
    if reading.labels is None and label is not None:
        values = arrays.pop(label)
        if hasattr(values, "tocoo") or values.size != len(drafts):
            raise GraphCertError(
                f"{where} has {values.size} values in {label!r} for {len(drafts)} graphs. "
                f"Give a label per graph there, or with {option('labels')}."
            )
        for draft, y in zip(drafts, plain_labels(values), strict=True):
            draft.y = y
    if arrays:
        reading.note(f"Ignored the arrays {some(arrays)}.")
