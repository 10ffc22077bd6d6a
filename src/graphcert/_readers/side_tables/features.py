"""Gives the nodes their data: a node table, and features by id or by position.

The rows of a file of features go by id if a column is headed `id` or the like. They also do if the
first column has whole numbers or names that all differ. Such a file lists the nodes, as a node
table does. A file that also has classes or splits needs ids.

Without ids, row 0 is the node 0, or the node 1 if an edge shows that the nodes count from 1. Nodes
with other ids go in the order of their node table or graph file. The file is refused if two orders
fit, or if it has an empty row that may be a node.

Deploy with ids, since deleting the first node's edges can leave the order in doubt.
"""

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.labels import key
from graphcert._graphs.nodes import dense, gaps_in
from graphcert._readers.drafts import Draft
from graphcert._readers.features.files import read_features
from graphcert._readers.features.rows import FeatureRows
from graphcert._readers.reading import Reading
from graphcert._readers.side_tables.common import positions
from graphcert._readers.side_tables.nodes import join_nodes, list_nodes
from graphcert._readers.tables.values import identifiers, is_number
from graphcert._wording import counted, option, quoted, some

_ADD_IDS = "Save the features as a table whose first column is headed id."


def join_node_data(drafts: list[Draft], reading: Reading) -> None:
    if (found := read_features(reading)) is None:
        if reading.nodes is not None:
            join_nodes(drafts, reading)
        return
    rows, where = found
    if len(drafts) > 1:
        raise GraphCertError(
            f"{where} can hold the features of one graph, and there are {len(drafts):,}. Give a "
            f"table with a graph column as {option('nodes')}, and name its columns as features."
        )
    (draft,) = drafts
    if rows.doubt and draft.from_edge_list and reading.nodes is None:
        raise rows.doubt
    numbers = None if rows.ids else _numbers_of_rows(draft, rows.values.shape[0], where, reading)
    if reading.nodes is not None:
        join_nodes(drafts, reading, None if rows.doubt else rows.ids or numbers)
    if numbers and reading.nodes is not None and draft.num_nodes != len(numbers):
        raise rows.doubt or GraphCertError(
            f"{where} has {counted(len(numbers), 'row')} for {counted(draft.num_nodes, 'node')}. "
            "Give a row for each."
        )
    if numbers and reading.nodes is not None and list(map(key, draft.node_ids)) != numbers:
        raise GraphCertError(
            f"The rows of {where} may go by the nodes' numbers, or by the node table's order, "
            f"which is another. If by the numbers, sort that table by id. Or else: {_ADD_IDS}"
        )
    ids = rows.ids or numbers
    places = (
        _in_order(draft, rows, where, reading)
        if ids is None
        else _by_id(draft, ids, rows, where, reading)
    )
    rows.give(draft, places, reading)


def note_gaps(drafts: list[Draft], reading: Reading) -> None:
    if gaps := sum(gaps_in(d.node_features) for d in drafts if d.node_features is not None):
        reading.note(
            f"The node features have {counted(gaps, 'gap')}. Built-in models and the floor fill "
            "them, and your own model gets NaN."
        )


def _numbers_of_rows(draft: Draft, count: int, where: str, reading: Reading) -> list[str] | None:
    """The id of each row, if the nodes' ids are numbers that count them."""
    if draft.node_ids is None or not draft.from_edge_list or isinstance(draft.node_ids[0], str):
        return None
    least, most = min(draft.node_ids), max(draft.node_ids)
    if least < 0 or most > count - (least == 0):
        return None
    if least and most < count:
        if reading.nodes is not None:
            return None
        raise GraphCertError(
            f"The rows of {where} may be the nodes from 0 or from 1, since no edge has the node 0 "
            f"or {count}. {_ADD_IDS}"
        )
    if most < count - 1 and reading.nodes is None:
        reading.warn(
            f"The edges name nodes up to {most}, and {where} has {count:,} rows. The last "
            f"{count - 1 - most:,} became nodes without edges."
        )
    first = int(most == count)
    reading.note(f"The rows of {where} are the nodes {first} to {first + count - 1}.")
    return [str(first + row) for row in range(count)]


def _in_order(draft: Draft, rows: FeatureRows, where: str, reading: Reading) -> range:
    count = rows.values.shape[0]
    if draft.from_edge_list and reading.nodes is None:
        raise GraphCertError(
            f"{where} has {count:,} rows without ids, and the nodes, such as "
            f"{some(map(quoted, draft.node_ids[-3:]))}, are not their numbers. {_ADD_IDS} Or list "
            f"the nodes in the same order with {option('nodes')}."
        )
    if count != draft.num_nodes:
        raise GraphCertError(
            f"{where} has {counted(count, 'row')} for {counted(draft.num_nodes, 'node')}. "
            "Give a row for each."
        )
    if draft.node_ids is not None:
        if positions(list(draft.node_ids), count) not in (None, list(range(count))):
            raise GraphCertError(
                f"The rows of {where} may go by the nodes' numbers, or by their order, which is "
                f"another. {_ADD_IDS}"
            )
        reading.note(f"The rows of {where} were matched with the nodes in order.")
    return range(count)


def _by_id(
    draft: Draft, ids: list[str], rows: FeatureRows, where: str, reading: Reading
) -> list[int]:
    row_of: dict[str, int] = {}
    for row, node in enumerate(ids):
        if (first := row_of.setdefault(node, row)) != row and not _same(rows, first, row):
            raise GraphCertError(
                f"{where} has two rows for the node {quoted(node)}. Keep one. If its first column "
                "is a feature, put a column headed id before it."
            )
    if draft.node_ids is None:
        numbered = positions(list(row_of), draft.num_nodes) is not None
        if rows.guessed and numbered and ids != sorted(ids, key=int):
            raise GraphCertError(
                f"In {where}, {rows.guessed} may be a feature, or the nodes' numbers. Head it id, "
                "or put a column headed id before it."
            )
        if not numbered and (len(row_of) != draft.num_nodes or is_number(ids[0])):
            raise GraphCertError(
                f"The ids in {where}, such as {some(ids, 3)}, do not number the graph's "
                f"{draft.num_nodes:,} nodes. Give a first column id that counts them from 0 or 1."
            )
        if not numbered:
            reading.note(f"The rows of {where} were matched with the nodes in order.")
        draft.node_ids = identifiers(sorted(row_of, key=int) if numbered else list(row_of))
    nodes = [key(node) for node in draft.node_ids]
    if missing := [quoted(node) for node in nodes if node not in row_of]:
        raise GraphCertError(
            f"{where} has no row for the nodes {some(missing)}. Add them. If its first column is "
            "a feature, put a column headed id before it."
        )
    if draft.from_edge_list and reading.nodes is None:
        numbered = positions(list(row_of), len(row_of)) is not None
        list_nodes(
            draft, nodes := sorted(row_of, key=int) if numbered else list(row_of), fixed=True
        )
    elif spare := row_of.keys() - set(nodes):
        reading.warn(
            f"Left out {counted(len(spare), 'row')} of {where}, for nodes that "
            f"{'the graph' if reading.nodes is None else 'the node table'} lacks: "
            f"{some(node for node in row_of if node in spare)}."
        )
    return [row_of[node] for node in nodes]


def _same(rows: FeatureRows, first: int, second: int) -> bool:
    one, other = dense(rows.values[[first, second]])
    return np.array_equal(one, other, equal_nan=True)
