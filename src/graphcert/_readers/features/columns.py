"""Features from the columns of a table, or from the attributes that a graph's file gave.

An empty cell, `NA` and the like are gaps. A gap is NaN among features, and None in an attribute. A
model of your own gets the gaps as they are.

The built-ins and the floor fill a gap with the column's mean in their training data, or with 0
among sparse features and flags. A column that had gaps in training also gives them a mark of where
the gaps are.

Every run says which node data its model and its floor take, and which they do not. The floor reads
no text but `label`.
"""

import os
import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError, choices
from graphcert._graphs.labels import known
from graphcert._graphs.nodes import is_sparse
from graphcert._readers.drafts import Draft
from graphcert._readers.features.lists import are_lists, is_list, read_lists
from graphcert._readers.features.rows import FeatureRows, narrowed
from graphcert._readers.reading import Reading
from graphcert._readers.tables.table import Table, folded
from graphcert._readers.tables.values import is_entry, is_missing, is_numeral
from graphcert._wording import option, quoted, some

_USUAL_NAME = re.compile(r"(node)?(feat|embed|vector|words).*|x|bow")


def chosen_columns(table: Table, free: Sequence[int], reserved: Collection[int]) -> list[int]:
    """Of the `free` columns: those that the user names, or else the one column of lists.

    No pattern takes a `reserved` one. If no name is here, the graphs' own files may have them."""
    reading = table.reading
    if reading.features is None:
        return _column_of_lists(table, [c for c in free if c not in reserved])
    matches = {name: _matching(table, name, free, reserved) for name in reading.feature_names}
    if not any(matches.values()):
        return []
    for name in (name for name, found in matches.items() if not found):
        raise _no_such_column(name, table.where, [table.name(c) for c in free])
    reading.used.add("features")
    return list(dict.fromkeys(c for found in matches.values() for c in found))


def _matching(table: Table, name: str, free: Sequence[int], reserved: Collection[int]) -> list[int]:
    if name in table.names or not re.search(r"[*?\[]", name):
        found = table.position(name, required=False)
        return [found] if found is not None and found in free else []
    alike = [c for c in free if fnmatchcase(table.name(c).casefold(), name.casefold())]
    left = {c for c in alike if c in reserved or is_text(table, c)}
    if left:
        table.reading.note(
            f"{some(table.name(c) for c in sorted(left))} did not become features, "
            "as text, labels or splits."
        )
    return [c for c in alike if c not in left]


def is_text(table: Table, column: int) -> bool:
    """One stray word among numbers is to be refused, and must not cost the column."""
    given = [cell for cell in table.cells(column) if cell]
    sample = [cell for cell in given[:: len(given) // 200 + 1] if not is_missing(cell)]
    numbers = sum(is_entry(cell) or is_numeral(cell, table.decimal or ".") for cell in sample)
    return 2 * numbers < len(sample) and not are_lists(sample, table.decimal)


def _column_of_lists(table: Table, free: Sequence[int]) -> list[int]:
    sample = table.keep(range(0, len(table.rows), len(table.rows) // 200 + 1))
    found = [c for c in free if are_lists(sample.cells(c), table.decimal)]
    if len(found) == 1 and _USUAL_NAME.fullmatch(folded(table.name(found[0]))):
        table.reading.note(f"Took the node features from {table.name(found[0])}.")
        return found
    if found:
        table.reading.note(
            f"Kept the lists in {some(map(table.name, found))} as text. "
            f"{option('features', table.name(found[0]))} makes them the node features."
        )
    return []


def features_in(table: Table, columns: Sequence[int]) -> FeatureRows:
    from scipy.sparse import csr_array, hstack

    parts, names = [], list[str]()
    for column in columns:
        cells, name = table.cells(column), table.name(column)
        if not _holds_lists(table, cells, alone=len(columns) == 1):
            parts.append(FeatureRows(_numbers(table, column)))
            names.append(name)
            continue
        parts.append(part := read_lists(cells, table.decimal, table.error, table.reading))
        if len(columns) == 1:
            return part
        names += (
            [name] if part.open_ended else [f"{name}[{i}]" for i in range(part.values.shape[1])]
        )
    headings = tuple(names) if table.names else None
    if any(part.open_ended for part in parts[:-1]):
        raise GraphCertError(
            f"In {table.where}, a list of indices does not show where the next column's features "
            f"start. Name it last in {option('features')}, and no other such list."
        )
    if not is_sparse(parts[-1].values):
        return FeatureRows(np.hstack([part.values for part in parts]), headings)
    return FeatureRows(hstack([csr_array(p.values) for p in parts], "csr"), headings, True)


def _holds_lists(table: Table, cells: list[str], *, alone: bool) -> bool:
    if alone and table.reading.lists is not None:
        return True
    if are_lists(cells[:: len(cells) // 200 + 1], table.decimal):
        return True
    pair = next((i for i, cell in enumerate(cells) if "," in cell), None) if alone else None
    if pair is not None and table.decimal is None and is_list(cells[pair]):
        mark = "." if is_numeral(cells[pair], ".") and not is_entry(cells[pair]) else ","
        raise table.error(
            pair,
            f"{quoted(cells[pair])} may be one number or several. Give {option('decimal', mark)}, "
            f"{option('lists', 'values')} or {option('lists', 'indices')}.",
        )
    return False


def _numbers(table: Table, column: int) -> Any:
    values = table.numbers([column])
    if np.isinf(values).any():
        cause = f"{table.name(column)} is infinite. Write a number, or leave the cell empty."
        raise table.error(int(np.isinf(values).argmax()), cause)
    return narrowed(values)


def take_attributes(drafts: list[Draft], where: str, reading: Reading) -> None:
    """Obey `features=` for the attributes of the graphs' own files, as if they were a table."""
    drafts = [draft for draft in drafts if not draft.rejected]
    names = tuple(dict.fromkeys(name for draft in drafts for name in draft.node_attrs))
    rows = [row for draft in drafts for row in _as_cells(draft, names)]
    nodes = [(d, node) for d in drafts for node in range(d.num_nodes)]
    table = _Attributes(where, reading, rows, [], names=names)
    table.nodes = nodes
    reserved = [c for c, name in enumerate(names) if folded(name) in ("id", "label")]
    if not (columns := chosen_columns(table, range(len(names)), reserved)):
        others = [*names, *(["label"] if drafts and drafts[0].node_labels is not None else [])]
        raise _no_such_column(reading.feature_names[0], where, others)
    found, first = features_in(table, columns), 0
    for draft in drafts:
        found.give(draft, range(first, first := first + draft.num_nodes), reading)
        for column in columns:
            draft.node_attrs.pop(names[column], None)


class _Attributes(Table):
    """Its rows have no lines, so messages name the node."""

    nodes: list[tuple[Draft, int]]

    @property
    def decimal(self) -> str:
        return self.reading.decimal or "."

    def error(self, row: int, cause: str) -> GraphCertError:
        draft, node = self.nodes[row]
        name = node if draft.node_ids is None else known(draft.node_ids[node])
        graph = f", graph {draft.name}" if draft.name else ""
        return GraphCertError(f"{self.where}{graph}, node {quoted(name)}: {cause}")


def _as_cells(draft: Draft, names: Sequence[str]) -> list[tuple[str, ...]]:
    def spelt(value: Any) -> str:
        value = value.tolist() if hasattr(value, "tolist") else value
        return "" if value is None else str(value).strip()

    columns = [map(spelt, draft.node_attrs.get(name, [None] * draft.num_nodes)) for name in names]
    return list(zip(*columns, strict=True))


def _no_such_column(name: str, where: str, names: Sequence[str]) -> GraphCertError:
    others = choices(name, names) if names else f"Columns need a table, as {option('nodes')}."
    others += f" For the folder, write {name}/." if os.path.isdir(name) else ""  # noqa: PTH112
    return GraphCertError(
        f"{option('features')} names {name!r}, which is no file, and no column of numbers in "
        f"{where}. {others}"
    )
