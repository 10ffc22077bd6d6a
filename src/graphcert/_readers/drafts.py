"""Graphs as readers find them, and the one step that makes a data set of them.

**Direction.** A file that declares its direction is believed. Edge lists, citations, and TU and OGB
sets are undirected. Matrices are directed if any of them is not symmetric, and their certificates
are then [anchored][derived-data] unless you give `directed=True`. `directed=False` joins two nodes
that have an entry either way.

**Repeats** of an edge become one edge. **Self loops** are kept, but are neither counted nor
perturbed.

**Weights** are ignored unless you give a `threshold`. So every row of an edge list is an edge, and
so is every entry of a matrix but 0. A matrix with negative weights needs a threshold. So does a
matrix or an edge list with a weight for every pair.

**Nodes that come from the edges** anchor the certificates, unless a node table lists the nodes.
That holds for edge lists, adjacency lists and SIF, and for DOT and JSON files that name a node only
in an edge.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.derived.detect import with_statistics_marked
from graphcert._graphs.derived.marks import Derived, Origin, Vocabulary
from graphcert._graphs.edges import both_ways, distinct, symmetric
from graphcert._graphs.graph import Graph, Row
from graphcert._graphs.graph_attrs import GraphAttrs
from graphcert._graphs.labels import known
from graphcert._graphs.nodes import Form
from graphcert._graphs.targets import ONE_HOT_ROWS, are_one_hot
from graphcert._readers.limits import check_limit
from graphcert._readers.reading import Reading, abridged
from graphcert._readers.repeats import note_repeats
from graphcert._readers.tables.labelling import (
    ERROR_VALUES,
    GraphSheet,
    error_value_cause,
    joined,
    splits_in,
)
from graphcert._readers.tables.values import checked_classes, is_gap, lookalikes
from graphcert._types import Array, Label
from graphcert._wording import counted, option, quoted, some


@dataclass
class Draft:
    """The arguments of `Graph`, with edges that may still repeat."""

    num_nodes: int
    edges: Array
    # As the file declares it. None if the format cannot say.
    directed: bool | None = None
    y: Label = None
    name: str | None = None
    node_ids: Any = None
    node_labels: Any = None
    node_features: Any = None
    node_attrs: dict[str, Any] = field(default_factory=dict)
    edge_features: Any = None
    node_y: Any = None
    node_splits: dict[str, Any] = field(default_factory=dict)
    origin: Origin = field(default_factory=Origin)
    form: Form = field(default_factory=Form)
    graph_attrs: GraphAttrs | None = None
    targets: dict[str, Label] = field(default_factory=dict)
    row: Row = field(default_factory=Row)
    # Its rows in tables with a row for each graph. Of two columns with one name the first counts.
    sheets: tuple[tuple[GraphSheet, int], ...] = ()

    # The edges are a matrix's entries, so symmetry decides the direction.
    from_matrix: bool = False
    # The file names only the nodes that have edges, so a node table may add others.
    from_edge_list: bool = False
    # The names by which tables must refer to it. Without any, they may go by position.
    keys: tuple[str, ...] = ()
    split: str | None = None
    # A molecule that could not be read keeps its place until the tables are joined.
    rejected: bool = False

    def mark(self, derived: Derived) -> None:
        self.origin = self.origin.marked(derived)

    def with_vocabulary(self, vocabulary: Vocabulary) -> "Draft":
        self.origin = self.origin._replace(vocabulary=vocabulary)
        return self


def from_ends(ends: Any) -> Draft:
    """From the ids of each edge's two ends in turn. Its nodes come from its edges, in order."""
    ids, edges = np.unique(ends, return_inverse=True)
    draft = Draft(len(ids), edges.reshape(-1, 2), node_ids=ids.tolist(), from_edge_list=True)
    draft.mark(Derived.NODES)
    return draft


def no_edges() -> Array:
    return np.empty((0, 2), np.int64)


NAME_WEIGHTS = f"name the weights with {option('columns', {'weight': 'NAME'})}"


def strong_edges(
    weights: Array | None,
    count: int,
    where: str,
    reading: Reading,
    remedy: str = "give each edge a number in edge_weight",
) -> Array | slice:
    """The rows of an edge list that stay. `weights` has NaN where an edge has none.

    `remedy` says how the format takes weights; by default as PyG's arrays do."""
    if reading.threshold is None:
        if weights is not None and (weights[~np.isnan(weights)] != 1).any():
            reading.note(f"Ignored the edge weights; {option('threshold')} drops weak edges.")
        if weights is not None and (weights == 0).any():
            reading.warn(f"Edges of weight 0 were kept. {option('threshold', 0)} drops them.")
        return slice(None)
    if not count:
        return slice(None)
    if weights is None or np.isnan(weights).any():
        raise GraphCertError(
            f"{option('threshold')} needs a weight on every edge, and {where} lacks some or all. "
            f"Leave it out, or {remedy}."
        )
    reading.used.add("threshold")
    reading.totals["weak"] += int((weights <= reading.threshold).sum())
    return np.flatnonzero(weights > reading.threshold)


def finish(drafts: list[Draft], name: str | None, where: str, reading: Reading) -> Dataset:
    if all(draft.row.number is None for draft in drafts):
        for number, draft in enumerate(drafts):
            draft.row = draft.row._replace(number=number)
    rejected = tuple((row, draft.name) for row, draft in enumerate(drafts) if draft.rejected)
    drafts = [draft for draft in drafts if not draft.rejected]
    if not drafts:
        reasons = "".join(f" {line}" for line in abridged(reading.warnings))
        raise GraphCertError(f"{where} holds no graphs.{reasons} Check that it is the right file.")
    rows = sum(len(draft.edges) for draft in drafts)
    check_limit("edges", rows, where)
    check_limit("nodes in one graph", max(draft.num_nodes for draft in drafts), where)
    if reading.threshold is not None and rows and "threshold" not in reading.used:
        raise GraphCertError(f"{where} has no weights for {option('threshold')}. Leave it out.")
    classes = of_graphs([draft.y for draft in drafts], "the classes", drafts, where)
    for draft, y in zip(drafts, classes, strict=True):
        draft.y = y
    directed = _direction(drafts, where, reading)
    graphs = [_graph(draft, directed, where) for draft in drafts]
    if graphs[0]._origin.vocabulary.node_labels:  # A few of its graphs would not show that.
        graphs = with_statistics_marked(graphs, reading.warn)
    _report(drafts, graphs, reading)
    _take_splits(drafts, where, reading)
    note_repeats(graphs, [draft.split for draft in drafts], reading)
    splits: dict[str, list[int]] = {}
    for row, draft in enumerate(drafts):
        if draft.split is not None:
            splits.setdefault(draft.split, []).append(row)
    notes = [*abridged(reading.warnings), *abridged(reading.notes)]
    dataset = Dataset(graphs, name=name, splits=splits, notes=notes)
    dataset._rejected = rejected
    return dataset


def _take_splits(drafts: list[Draft], where: str, reading: Reading) -> None:
    """A column says more than the name of a file, which may hold both train and valid."""
    names = splits_in([d.sheets for d in drafts], [d.split for d in drafts], where, reading)
    if names is None:
        return
    for draft, name in zip(drafts, names, strict=True):
        if draft.split is not None and name != draft.split:
            reading.warn(
                f"In {where}, a column of splits differs from the files or folders, and takes "
                "their place. Delete it to keep theirs."
            )
        draft.split = name


def of_graphs(values: list[Label], what: str, drafts: list[Draft], where: str) -> list[Label]:
    """A class or a target for each graph, checked across all their files."""

    def error_at(at: int, cause: str) -> GraphCertError:
        return GraphCertError(f"{where}, graph {drafts[at].name or f'#{at}'}: {cause}")

    if not any(isinstance(value, str) for value in values):
        return values
    return checked_classes(list(map(known, values)), what, error_at)


def _direction(drafts: list[Draft], where: str, reading: Reading) -> bool:
    if reading.directed is not None:
        if not reading.directed and any(draft.directed for draft in drafts):
            reading.note("Ignored the directions of the edges.")
        for draft in drafts:
            draft.origin = draft.origin.cleared(Derived.DIRECTION)
        return bool(reading.directed)
    declared = {draft.directed for draft in drafts} - {None}
    matrices = [draft for draft in drafts if draft.from_matrix]
    if not all(symmetric(draft.edges, draft.num_nodes) for draft in matrices):
        declared.add(True)
        for draft in drafts:
            draft.mark(Derived.DIRECTION)
        steps = np.concatenate([draft.edges[:, 1] - draft.edges[:, 0] for draft in matrices])
        triangular = (steps >= 0).all() or (steps <= 0).all()
        (reading.warn if triangular else reading.note)(
            f"A matrix is {'triangular' if triangular else 'not symmetric'}, so the data is read "
            f"as directed. {option('directed', False)} joins nodes with an entry either way."
        )
    if len(declared) > 1:
        raise GraphCertError(
            f"{where} mixes directed and undirected graphs. "
            f"Give {option('directed', True)} or {option('directed', False)}."
        )
    return True in declared


def _graph(draft: Draft, directed: bool, where: str) -> Graph:
    for node in ERROR_VALUES.intersection(_text_ids(draft)):
        raise GraphCertError(f"{where}: the node {error_value_cause(node)}")
    both = directed and draft.directed is False
    rows = distinct(draft.edges, draft.num_nodes, directed and not both)
    edges = draft.edges[rows]
    if both:
        edges, origins = both_ways(edges, draft.num_nodes)
        rows = rows[origins]
    origin = draft.origin if directed == draft.directed else draft.origin._replace(data=None)
    try:
        graph = Graph(
            draft.num_nodes,
            edges,
            directed=directed,
            y=draft.y,
            name=draft.name,
            node_ids=draft.node_ids,
            node_labels=draft.node_labels,
            node_features=draft.node_features,
            node_attrs=draft.node_attrs,
            edge_features=None if draft.edge_features is None else draft.edge_features[rows],
            node_y=draft.node_y,
            node_splits=draft.node_splits,
            targets=draft.targets or None,
        )
    except GraphCertError as error:
        raise GraphCertError(f"{where}, graph {draft.name or '?'}: {error}") from None
    graph._in_form(draft.form, draft.graph_attrs)
    return graph._from(origin)._in_row(joined(draft.sheets, draft.row))


def _text_ids(draft: Draft) -> list[str]:
    ids = draft.node_ids
    if ids is None or (isinstance(ids, np.ndarray) and ids.dtype.kind not in "UO"):
        return []
    return [node for node in ids if isinstance(node, str)]


def _report(drafts: list[Draft], graphs: list[Graph], reading: Reading) -> None:
    listed = [(len(d.edges), len(g.edges)) for d, g in zip(drafts, graphs, strict=True)
              if not d.from_matrix]  # fmt: skip
    rows, edges = sum(pair[0] for pair in listed), sum(pair[1] for pair in listed)
    if edges < rows:
        reading.note(
            f"Merged {rows:,} edge rows into {counted(edges, 'edge')}: repeats, or both directions."
        )
    if loops := sum(len(graph.edges) - graph.num_edges for graph in graphs):
        reading.note(
            f"Kept {counted(loops, 'self loop')}. Loops are not counted as edges or perturbed."
        )
    if weak := reading.totals["weak"]:
        entries = "1 entry" if weak == 1 else f"{weak:,} entries"
        reading.note(f"Dropped {entries} with a weight of {reading.threshold} or less.")
    if hydrogens := reading.totals["hydrogens"]:
        reading.note(
            f"Left out {counted(hydrogens, 'hydrogen')}; {option('hydrogens', True)} has them all."
        )
    unlabelled = [graph.name or f"#{i}" for i, graph in enumerate(graphs) if graph.y is None]
    if 0 < len(unlabelled) < len(graphs):
        verb = "has" if len(unlabelled) == 1 else "have"
        reading.warn(f"{len(unlabelled):,} of the graphs {verb} no label: {some(unlabelled)}.")
    if are_one_hot([graph.y for graph in graphs]):
        reading.warn(ONE_HOT_ROWS)
    if alike := lookalikes(graph.y for graph in graphs):
        reading.warn(f"These labels look alike, but are different classes: {some(alike)}.")
    if blanks := {quoted(g.y) for g in graphs if isinstance(g.y, str) and is_gap(g.y)}:
        reading.warn(f"Read {some(sorted(blanks))} as a class. Leave an unknown class empty.")
    for what in ("features", "labels"):
        has = {i: getattr(g.nodes, what) is not None for i, g in enumerate(graphs) if g.num_nodes}
        if 0 < len(bare := [graphs[i].name or f"#{i}" for i in has if not has[i]]) < len(has):
            verb = "has" if len(bare) == 1 else "have"
            reading.warn(f"{len(bare):,} of the graphs {verb} no node {what}: {some(bare)}.")
    if len(graphs) > 1 and not any(len(graph.edges) for graph in graphs):
        reading.warn("No graph has any edge.")
