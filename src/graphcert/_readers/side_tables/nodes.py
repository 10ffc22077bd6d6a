"""`nodes=`: a table of node data, for each graph or one for all.

`nodes=` names a table with a column of ids, and a column for each node attribute. The column
`label` holds the node labels. Without a column `graph_id` the table serves all graphs, as a brain
atlas does.

Nodes of the table that no edge mentions join an edge list's graph as isolated nodes, unless the
graphs have no node in common.

The nodes of a matrix go by a column that numbers them from 0 or 1, or else by the order of the
rows. They take the table's ids.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.derived.anchors import refuse_skipped_edges
from graphcert._graphs.derived.marks import Derived
from graphcert._graphs.labels import column, key
from graphcert._readers.drafts import Draft, no_edges
from graphcert._readers.features.columns import chosen_columns, features_in
from graphcert._readers.features.rows import FeatureRows
from graphcert._readers.reading import Reading
from graphcert._readers.side_tables.common import GraphIndex, as_file, positions, side_table
from graphcert._readers.side_tables.node_columns import (
    ALSO_DATA,
    ID_NAMES,
    OWNER_NAMES,
    class_column,
    class_columns,
    id_column,
    is_sure_id_column,
    numbers_the_rows,
    usual_class_column,
)
from graphcert._readers.side_tables.node_splits import split_columns, splits_in
from graphcert._readers.tables.cells import unclear_comment
from graphcert._readers.tables.labelling import labels_in, node_data_in
from graphcert._readers.tables.table import Table, folded
from graphcert._readers.tables.values import booleans, identifiers, lookalikes
from graphcert._types import Array
from graphcert._wording import quoted, some


def join_nodes(drafts: list[Draft], reading: Reading, featured: list[str] | None = None) -> None:
    """`featured` are the nodes that a file of features lists. Then the edges have no say."""
    source = reading.nodes
    if isinstance(source, Mapping):
        import pandas as pd

        try:
            source = pd.DataFrame(source)
        except ValueError as error:
            raise GraphCertError(f"nodes must map names to equal columns ({error}).") from None
    file = as_file(source, "nodes", reading)
    if file is None:
        raise GraphCertError(f"nodes must be a path, a data frame or a dict; got {quoted(source)}.")
    named = [{key(node) for node in d.node_ids} for d in drafts if d.node_ids is not None]
    known: set[str] = set(featured) if featured else set().union(*named)
    usual = (*ID_NAMES, *OWNER_NAMES, "label")
    if reading.node_y is not None and not str(reading.node_y).isdecimal():
        usual = (*usual, folded(reading.node_y))
    count = len(featured) if featured else drafts[0].num_nodes
    table = side_table(file, "nodes", usual, lambda cell: key(cell) in known, count)
    if featured and table.width == 1 and reading.nodes_hold_classes:
        table = _with_ids(table, featured)
    # Any other header was told from the data by the nodes that have edges.
    headed = not {*usual, *map(folded, reading.columns.values())}.isdisjoint(
        map(folded, table.names)
    )
    if table.width == 1 and table.first_comment and reading.comments is None:
        raise unclear_comment(table.where, *table.first_comment)
    if not table.names and table.width > 2:
        raise table.error(0, "a node table needs a header that names its columns. Add one.")
    if not table.names:
        one = table.width == 1 and not known.intersection(table.cells(0))
        table.names = ("label",) if one else ("id", "label")[: table.width]
    if reading.nodes_hold_classes and reading.node_y is None:
        reading.node_y = usual_class_column(table, known)
    if featured:
        table = _with_unlabelled(table, featured)
    whole, data = table, {}
    if (classes := class_column(table)) is not None:
        reading.node_y = _attribute(table, classes)
        data[reading.node_y] = column(booleans(labels_in(table, classes)))
        table = _without(table, classes)
    chosen_ids = folded(reading.columns.get("node", ""))
    owner = table.find("graph", [name for name in OWNER_NAMES if name != chosen_ids])
    ids = id_column(table, owner, known)
    also_data = ids is not None and folded(table.name(ids)) in ALSO_DATA
    free = [c for c in range(table.has_row_numbers, table.width) if c not in (owner, ids, classes)]
    reserved = [c for c in free if numbers_the_rows(table, c)]
    reserved += [*class_columns(table), *split_columns(table)]
    chosen = chosen_columns(table, free, reserved)
    features = features_in(table, chosen) if chosen else None
    for c in table.other_columns(owner, None if also_data else ids, *chosen):
        if (name := _attribute(table, c)) in data:
            raise GraphCertError(f"{table.where} has two columns named {name!r}. Rename one.")
        data[name] = column(values := node_data_in(table, c))
        if alike := lookalikes(values):
            reading.warn(f"These values of {name} look alike, but differ: {some(alike)}.")
    keys = None if ids is None else [key(cell) for cell in table.filled(ids)]
    join = _Join(whole, keys, data, features, splits_in(table))
    fixed = bool(featured) or (headed and is_sure_id_column(table, ids, owner))
    if owner is not None:
        groups = _rows_by_graph(table, owner, drafts)
        for draft, rows in zip(drafts, groups, strict=True):
            join.apply(draft, join.by_id(rows), add=True, fixed=fixed)
        return
    # Graphs with no node in common have their own nodes, and are not views of one set.
    separate = len(named) > 1 and sum(map(len, named)) == len(known)
    everything = join.by_id(list(range(len(table.rows))))
    fixed = fixed and not _could_come_apart(named, len(everything))
    for draft in drafts:
        join.apply(draft, everything, add=not separate, fixed=fixed)
    if separate and (spare := [node for node in everything if node not in known]):
        reading.warn(
            f"The nodes {some(spare)} of {table.where} are in no graph, and were left out. "
            "A graph column would place them."
        )


def _with_ids(table: Table, featured: list[str]) -> Table:
    """A mere column of classes goes with the rows of the features."""
    if len(table.rows) != len(featured):
        raise GraphCertError(
            f"{table.where} has {len(table.rows):,} classes for {len(featured):,} nodes. Put a "
            "column headed id before them."
        )
    table.reading.note(f"The rows of {table.where} were matched with those of the features.")
    rows = [(node, *row) for node, row in zip(featured, table.rows, strict=True)]
    return replace(table, rows=[*rows], names=("id", *(table.names or ["label"])))


def _with_unlabelled(table: Table, featured: list[str]) -> Table:
    """A table of classes alone may leave out the nodes that have none."""
    classes = class_column(table)
    others = table.other_columns(classes, *split_columns(table))
    if classes is None or len(others) != 1:
        return table
    row_of = {key(cell): row for row, cell in enumerate(table.cells(others[0]))}
    every = dict.fromkeys(featured)
    if len(row_of) < len(table.rows) or not row_of.keys() < every.keys():
        return table
    lacking = len(every) - len(row_of)
    nodes = "1 node has" if lacking == 1 else f"{lacking:,} nodes have"
    table.reading.note(f"{nodes} no row in {table.where}, and so no class.")
    blank = ("",) * others[0]
    rows = [table.rows[row_of[node]] if node in row_of else (*blank, node) for node in every]
    return replace(table, rows=rows, lines=[table.lines[row_of.get(node, 0)] for node in every])


def _attribute(table: Table, c: int) -> str:
    return {"label": "label", "id": "id_attribute"}.get(folded(table.name(c)), table.name(c))


def _without(table: Table, c: int) -> Table:
    """With that column blank: classes may be called `subject`, or be numbers like the ids."""
    rows = [(*row[:c], "", *row[c + 1 :]) for row in table.rows]
    return replace(table, rows=rows, names=(*table.names[:c], "-", *table.names[c + 1 :]))


def _could_come_apart(graphs: list[set[str]], nodes: int) -> bool:
    """Whether flips in one graph could leave no node in two, so that they count as separate."""
    if len(graphs) < 2:
        return False
    uses = Counter(node for graph in graphs for node in graph)
    total = uses.total()
    return any(
        sum(uses[node] > 1 for node in graph) == total - len(uses)
        and nodes - (total - len(graph)) >= 2
        for graph in graphs
    )


def _rows_by_graph(table: Table, owner: int, drafts: list[Draft]) -> list[list[int]]:
    """A graph without edges appears in no edge table, so it is added here."""
    groups = table.groups(owner)
    index, rows = GraphIndex(drafts), [list[int]() for _ in drafts]
    by_name = drafts[0].keys or any(map(index.find, groups))
    order = None if by_name else positions(list(groups), len(drafts))
    for i, (name, own) in enumerate(groups.items()):
        found = {order[i]} if order else index.find(name)
        if not found and by_name and drafts[0].from_edge_list:
            empty = Draft(0, no_edges(), name=name, node_ids=[], from_edge_list=True, keys=(name,))
            drafts.append(empty)
            rows.append(own)
            table.reading.note("Graphs that only the node table names were added, without edges.")
        elif len(found) != 1:
            raise table.error(own[0], f"{quoted(name)} fits {len(found)} graphs. Correct it.")
        else:
            rows[min(found)] += own
    return rows


def list_nodes(draft: Draft, nodes: list[str], *, fixed: bool) -> None:
    """Gives an edge list's graph these nodes, among which are all of its own.

    `fixed`: no change of the edges would have their list read in another way."""
    position = {node: i for i, node in enumerate(nodes)}
    draft.edges = np.array([position[key(node)] for node in draft.node_ids], np.int64)[draft.edges]
    origin = draft.origin
    refuse_skipped_edges(origin.skipped, nodes)
    draft.origin = origin.cleared(Derived.NODES) if fixed else origin.marked(Derived.NODE_DATA)
    draft.num_nodes, draft.node_ids = len(nodes), identifiers(nodes)


@dataclass
class _Join:
    table: Table
    ids: list[str] | None
    data: dict[str, Any]
    features: FeatureRows | None
    # A mask over the rows for each split.
    splits: dict[str, Array]

    def by_id(self, rows: list[int]) -> dict[str, int]:
        found: dict[str, int] = {}
        for i, row in enumerate(rows):
            node = str(i) if self.ids is None else self.ids[row]
            if self.table.rows[found.setdefault(node, row)] != self.table.rows[row]:
                raise self.table.error(row, f"the node {quoted(node)} has two rows. Keep one.")
        return found

    def apply(self, draft: Draft, rows: dict[str, int], *, add: bool, fixed: bool) -> None:
        if draft.rejected:
            return
        graph = f"graph {draft.name}" if draft.name else "the graph"
        draft.origin = draft.origin._replace(data=None)
        if draft.node_ids is None:
            nodes = self._in_order(draft, list(rows), graph)
        else:
            nodes = [key(node) for node in draft.node_ids]
            if missing := [quoted(node) for node in nodes if node not in rows]:
                raise GraphCertError(
                    f"{self.table.where} has no row for the nodes {some(missing)} of {graph}. "
                    "Add them."
                )
            if add and draft.from_edge_list:
                list_nodes(draft, nodes := list(rows), fixed=fixed)
            elif add and len(rows) > len(nodes):
                self.table.reading.note("Ignored rows for nodes that a graph does not have.")
        chosen = [rows[node] for node in nodes]
        if self.features is not None:
            self.features.give(draft, chosen, self.table.reading)
        draft.node_splits |= {name: mask[chosen] for name, mask in self.splits.items()}
        for name, values in self.data.items():
            if name == "label":
                draft.node_labels = values[chosen]
            else:
                draft.node_attrs[name] = values[chosen]

    def _in_order(self, draft: Draft, nodes: list[str], graph: str) -> list[str]:
        """Nodes without names take the table's: by their numbers, or else row by row."""
        if len(nodes) != draft.num_nodes:
            raise GraphCertError(
                f"{self.table.where} has {len(nodes):,} rows for the {draft.num_nodes:,} nodes of "
                f"{graph}. Give a row for each."
            )
        if positions(nodes, len(nodes)) is not None:
            nodes = sorted(nodes, key=int)
        else:
            self.table.reading.note("The node table's rows were matched with the nodes in order.")
        draft.node_ids = identifiers(nodes)
        return nodes
