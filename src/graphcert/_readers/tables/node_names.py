"""The nodes of a table that names them only in its edges."""

import re
from collections.abc import Callable, Iterable

import numpy as np

from graphcert._graphs.labels import key
from graphcert._readers.reading import Reading
from graphcert._readers.tables.comments import unclear_comment
from graphcert._readers.tables.table import Table
from graphcert._readers.tables.values import identifiers, is_missing, is_number, lookalikes
from graphcert._types import Array, Label
from graphcert._wording import quoted, some

_MARKED = re.compile("[#%]|//")


def numbered_nodes(
    table: Table, cells: list[str], row_of: Callable[[int], int]
) -> tuple[list[Label], Array]:
    """The ids, numbers in order and names as they come, and each cell's position among them."""
    names = list(dict.fromkeys(cells))
    text = [name for name in names if not is_number(name)]
    if text and len(text) * 2 < len(names):
        row = row_of(cells.index(text[0]))
        cause = f"the node {quoted(text[0])} stands among numbers"
        if any(is_missing(name) or re.match(r"#[A-Z]|[0-9]+\s", name) for name in text):
            raise table.error(row, f"{cause}. Correct or delete that row.")
        if table.reading.comments is None and (marked := [*filter(_MARKED.match, text)]):
            row = row_of(cells.index(marked[0]))
            raise unclear_comment(table.where, table.lines[row], " ".join(table.rows[row]))
        table.reading.warn(f"{table.where}, line {table.lines[row]}: {cause}, so all ids are text.")
    ids = identifiers([key(name) for name in names])
    if isinstance(ids[0], str):
        ordered: list[Label] = list(names)
        code = dict(zip(names, range(len(names)), strict=True))
        warn_of_alike_nodes(names, table.reading)
    else:
        ordered = sorted(set(ids))
        position = {node: i for i, node in enumerate(ordered)}
        code = {name: position[node] for name, node in zip(names, ids, strict=True)}
    return ordered, np.fromiter(map(code.__getitem__, cells), np.int64, len(cells))


def warn_of_alike_nodes(ids: Iterable[Label], reading: Reading) -> None:
    if alike := lookalikes(ids):
        reading.warn(f"These names look alike, but are different nodes: {some(alike)}.")
