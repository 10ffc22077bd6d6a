"""Which columns of a node table hold the ids, and which the classes."""

import re

from graphcert._errors import GraphCertError
from graphcert._graphs.labels import key
from graphcert._readers.side_tables.labels import FILE_NAMES
from graphcert._readers.side_tables.node_splits import split_columns
from graphcert._readers.tables.edge_lists import GRAPH_NAMES
from graphcert._readers.tables.table import Table, folded
from graphcert._readers.tables.values import is_number
from graphcert._wording import option, some

ALSO_DATA = ("nodename", "name", "roi")
ID_NAMES = ("id", "nodeid", "node", "index", "idx", "roiid", "vertex", *ALSO_DATA)
# As pandas heads the numbers of its rows.
ROW_NUMBERS = ("", "unnamed0", "index", "level0")
# Not `y`, which may be a coordinate.
_CLASS_NAMES = ("label", "labels", "class", "classlabel", "target")
# Brain atlases have a column `network`, which is data.
OWNER_NAMES = (*(name for name in GRAPH_NAMES if "network" not in name), *FILE_NAMES)


def is_id_heading(name: str) -> bool:
    """Such as `node`, `user_id` and `txId`, but not `paid`."""
    ending = re.search(r"([\W_]|^)(?i:id)$|[a-z]I[dD]$|(?i:(user|account|tx|paper)id)$", name)
    return folded(name) in ID_NAMES or ending is not None


def numbers_the_rows(table: Table, column: int) -> bool:
    """pandas adds such a column each time that a table is read and saved."""
    name = folded(table.names[column]) if table.names else "-"
    return name.startswith("unnamed0") or (column < 2 and name in ROW_NUMBERS)


def class_columns(table: Table) -> list[int]:
    """Those whose headings say so, and which are therefore no features."""
    names = {*_CLASS_NAMES, folded(table.reading.node_y or "label")}
    return [c for c, name in enumerate(table.names) if folded(name) in names]


def usual_class_column(table: Table, known: set[str]) -> str | None:
    """The only one beside the ids, or the only one with a usual name."""
    others = table.other_columns(id_column(table, None, known), *split_columns(table))
    named = [c for c in others if folded(table.name(c)) in (*_CLASS_NAMES, "y")]
    found = named or (others if len(others) == 1 else [])
    if len(found) != 1:
        table.reading.note(f"{option('node_y')} names the column of the nodes' classes.")
        return None
    table.reading.note(f"Took the nodes' classes from {table.name(found[0])}.")
    return table.name(found[0])


def class_column(table: Table) -> int | None:
    """None also if the name is not here, since the graphs' own files may have it."""
    reading = table.reading
    if reading.node_y is None or "node_y" in reading.used:
        return None
    classes = table.position(reading.node_y, required=False)
    if classes is not None and classes in (
        table.find("node", ("id", "nodeid")),
        table.find("graph"),
    ):
        raise GraphCertError(
            f"In {table.where}, {table.name(classes)} holds ids. Give {option('node_y')} the "
            "column of the nodes' classes."
        )
    return classes


def id_column(table: Table, owner: int | None, known: set[str]) -> int | None:
    usual = table.find("node", ID_NAMES)
    if "node" in table.reading.columns:
        return usual
    if not known:
        unnamed = not table.names[0] and not all(map(is_number, table.cells(0)))
        usual = 0 if usual is None and unnamed else usual
        if usual is not None and owner is None and folded(table.name(usual)) in ALSO_DATA:
            return usual if len(set(table.cells(usual))) == len(table.rows) else None
        return usual
    if usual not in (None, owner) and not known.isdisjoint(map(key, table.cells(usual or 0))):
        return usual
    shared = {
        c: len(known.intersection(map(key, table.cells(c))))
        for c in range(table.width)
        if c != owner
    }
    best = max(shared, key=shared.__getitem__, default=None)
    if best is None or not shared[best]:
        raise GraphCertError(
            f"No column of {table.where} holds the nodes' ids, such as {some(sorted(known), 3)}. "
            f"Add one, or name it with {option('columns', {'node': 'NAME'})}."
        )
    own = list(map(key, table.cells(best)))
    for c in shared if best == 0 and table.has_row_numbers else ():
        other = list(map(key, table.cells(c))) if shared[c] == shared[best] else own
        if other != own and len(set(other)) == len(other):
            if is_id_heading(table.name(c)):
                return c
            raise GraphCertError(
                f"In {table.where}, the nodes' ids may be the numbers of the rows, or "
                f"{table.name(c)}. Give {option('columns', {'node': table.name(c)})}, or "
                f"{option('columns', {'node': 1})}."
            )
    return best


def is_sure_id_column(table: Table, ids: int | None, owner: int | None) -> bool:
    """Whether it would be chosen whichever nodes have edges."""
    if ids is None or ids == table.find("node", ID_NAMES):
        return True
    own = set(map(key, table.cells(ids)))
    others = set(range(table.width)) - {ids, owner}
    return all(own.isdisjoint(map(key, table.cells(c))) for c in others)
