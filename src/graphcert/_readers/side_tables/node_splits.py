"""The splits in a node table: a column that names each node's, or a mask for each.

A node table gives `graph.node_splits` by a column such as `split`, or by masks such as
`train_mask`.
"""

import numpy as np

from graphcert._readers.matrices.array_names import split_named
from graphcert._readers.splits import holds_splits, split_names
from graphcert._readers.tables.table import Table, folded
from graphcert._readers.tables.values import TRUTH
from graphcert._types import Array

_FLAGS = {**TRUTH, "0": 0, "1": 1, "0.0": 0, "1.0": 1, "": 0}


def _masks(table: Table) -> dict[int, Array]:
    named = (c for c, name in enumerate(table.names) if split_named(name))
    flags = {c: [_FLAGS.get(cell.lower()) for cell in table.cells(c)] for c in named}
    return {c: np.array(own, bool) for c, own in flags.items() if None not in own}


def _listing(table: Table) -> list[int]:
    classes = folded(table.reading.node_y or "")
    others = (c for c, name in enumerate(table.names) if not classes or folded(name) != classes)
    return [column for column in others if holds_splits(table, column)]


def split_columns(table: Table) -> list[int]:
    return [*_listing(table), *_masks(table)]


def splits_in(table: Table) -> dict[str, Array]:
    """A mask over the rows for each split."""
    columns = {table.name(c): table.cells(c) for c in _listing(table)}
    names = split_names(columns, "nodes", table.where, table.reading) or []
    found = {name: np.array(names, object) == name for name in dict.fromkeys(names) if name}
    for column, mask in _masks(table).items():
        name = str(split_named(table.name(column)))
        if not np.array_equal(found.setdefault(name, mask), mask):
            raise table.error(
                int((found[name] != mask).argmax()),
                f"two columns differ on whether this node is in {name}. Keep one of them.",
            )
    return found
