"""One graph."""

import copy
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from graphcert._errors import GraphCertError, choices, whole_number
from graphcert._graphs import node_classes
from graphcert._graphs.derived.marks import (
    ALWAYS,
    ATTRIBUTE,
    IDS,
    ON_EDGES,
    Derived,
    Origin,
    as_attributes,
)
from graphcert._graphs.graph_attrs import GraphAttrs
from graphcert._graphs.labels import column, known, plain
from graphcert._graphs.molecules.canonical import molecule_of
from graphcert._graphs.nodes import (
    Features,
    Form,
    Nodes,
    as_csr,
    frozen,
    is_sparse,
    matrix,
    sparse_parts,
)
from graphcert._graphs.pyg import from_pyg, to_pyg, with_node_classes
from graphcert._graphs.targets import checked_targets, row_targets
from graphcert._types import Array, Label
from graphcert._wording import counted


class Row(NamedTuple):
    """What a graph's files say about it, kept for splitting and drawing.

    A SMILES gives away every edge, and a column may tell the class. So this stays on the `Graph`,
    and never on its `Nodes`, which models and rules see. It is no part of equality or of a
    fingerprint.
    """

    names: tuple[str, ...] = ()
    cells: tuple[str, ...] = ()
    # The SMILES or the MOL block that it was read from.
    molecule: str | None = None
    # Among the data rows of its table, from 0.
    number: int | None = None

    def cell(self, name: str) -> str:
        return self.cells[self.names.index(name)] if name in self.names else ""


# The sampler packs a pair and one of 64 samples into a signed 64-bit integer.
MOST_NODES = 100_000_000

_ARGUMENTS = (
    "num_nodes",
    "edges",
    "directed",
    "y",
    "name",
    "node_ids",
    "node_labels",
    "node_features",
    "node_attrs",
    "edge_features",
    "node_y",
    "node_splits",
    "targets",
)


class Graph:
    """An immutable graph, with the data of its nodes and edges.

    Each argument is also a read-only attribute, and `replace` changes them in a copy. Models and
    pair rules see the nodes' ids, labels, features and attributes. They never see `y`, `node_y` or
    `targets`.

    ```python
    from graphcert import Graph

    graph = Graph(3, [(1, 0), (1, 2)], y="alcohol", node_labels=["C", "C", "O"])

    assert graph.edges.tolist() == [[0, 1], [1, 2]]
    assert graph.replace(edges=[(0, 1)]).num_edges == 1
    ```

    Args:
        num_nodes: The number of nodes, at most 100,000,000.
        edges: Each edge once, as a pair of node positions. The edges are kept sorted, with the
            smaller end first unless the graph is directed. Self loops may be among them: models
            see those, and neither noise nor an attacker touches them.
        directed: Whether pairs are ordered. Reversing an arc is then two flips.
        y: The graph's class or real value. None and NaN mean that it is unknown.
        name: What results call the graph. Anchors are matched with graphs by it.
        node_ids: A distinct id for each node. By default the ids are the positions.
        node_labels: A label for each node, such as its element.
        node_features: A row of numbers for each node, which is the `x` of a GNN. A SciPy sparse
            matrix stays sparse.
        node_attrs: Further node data by name, each with a value for each node.
        edge_features: A row of numbers for each of `edges`. The rows are sorted with the edges.
        anchored: True declares that the nodes, their order or their data were computed from these
            edges, as degrees and node2vec embeddings are. Certificates of the graph are then
            [anchored][derived-data]. Readers set it too, as for an edge list without a node table.
        node_y: The class of each node, with None or NaN where it is unknown.
        node_splits: Sets of nodes by name, such as `"train"`, each as positions or as a mask. The
            attribute holds positions.
        targets: Classes or real values by the name of their task, with None or NaN where one is
            unknown.

    Attributes:
        nodes: All the node data, as models and rules get it.

    Raises:
        GraphCertError: `edges` is not of shape (m, 2), lists an edge twice, or names a position
            that no node has; some data does not have a row for each node or edge; features are
            not numbers; or ids repeat.
    """

    num_nodes: int
    edges: Array
    directed: bool
    y: Label
    name: str | None
    nodes: Nodes
    edge_features: Array | None
    anchored: bool
    node_y: Array | None
    node_splits: Mapping[str, Array]
    _origin: Origin
    _targets: Mapping[str, Label] | None = None
    _row = Row()

    def __init__(
        self,
        num_nodes: int,
        edges: Any,
        *,
        directed: bool = False,
        y: Label = None,
        name: str | None = None,
        node_ids: Any = None,
        node_labels: Any = None,
        node_features: Any = None,
        node_attrs: Mapping[str, Any] | None = None,
        edge_features: Any = None,
        anchored: bool = False,
        node_y: Any = None,
        node_splits: Mapping[str, Any] | None = None,
        targets: Mapping[str, Label] | None = None,
    ) -> None:
        count = whole_number(num_nodes, "num_nodes")
        if count > MOST_NODES:
            raise GraphCertError(f"A graph may have {MOST_NODES:,} nodes; this has {count:,}.")
        edges, order = _canonical(edges, count, directed)
        if edge_features is not None:
            edge_features = frozen(matrix(edge_features, len(edges), "edge")[order])
        self.__dict__.update(
            num_nodes=count,
            edges=edges,
            directed=bool(directed),
            y=known(y),
            name=None if name is None else str(name),
            nodes=Nodes(count, node_ids, node_labels, node_features, node_attrs),
            edge_features=edge_features,
            anchored=bool(anchored),
            node_y=None if node_y is None else node_classes.checked_classes(node_y, count),
            node_splits=node_classes.checked_splits(node_splits, count),
            _origin=Origin(Derived.DECLARED if anchored else Derived.NOTHING),
            _targets=None if targets is None else checked_targets(targets),
        )

    @property
    def targets(self) -> Mapping[str, Label]:
        """The graph's classes or real values, by the name of their task.

        If none were given, a `y` that is a row of numbers gives the targets `y_0`, `y_1` and so on.
        """
        return MappingProxyType(self._targets or row_targets(self.y))

    @property
    def node_ids(self) -> Array:
        return self.nodes.ids

    @property
    def node_labels(self) -> Array | None:
        return self.nodes.labels

    @property
    def node_features(self) -> Features | None:
        return self.nodes.features

    @property
    def node_attrs(self) -> Mapping[str, Array]:
        return self.nodes.attrs

    @property
    def num_edges(self) -> int:
        """The number of edges, without self loops."""
        return int(np.count_nonzero(self.edges[:, 0] != self.edges[:, 1]))

    @property
    def num_pairs(self) -> int:
        """The number of node pairs that an attacker could flip."""
        return self.num_nodes * (self.num_nodes - 1) // (1 if self.directed else 2)

    @property
    def smiles(self) -> str | None:
        """RDKit's canonical SMILES of the molecule that the graph was read from.

        It is None for a graph that is no molecule, or whose atoms or bonds were changed since.
        """
        found = molecule_of(self)
        return None if found is None else found.smiles

    def split_nodes(
        self,
        *,
        per_class: int | None = None,
        test: float | None = None,
        validation: float | None = None,
        seed: int = 0,
    ) -> tuple[Array, Array, Array]:
        """Draw training, validation and test nodes, stratified by `node_y`.

        Nodes without a class are in no part.

        Args:
            per_class: Train on this many nodes of each class, and test on all that validation
                leaves. By default the parts are shares.
            test: The share of the nodes to test on, by default 0.2. Training takes all that
                validation leaves.
            validation: A share of the nodes, or a whole number of nodes for each class. By default
                it is `per_class` if that is given, and otherwise 0.1.
            seed: The same seed gives the same split.

        Returns:
            The positions of the training, validation and test nodes, each shuffled.

        Raises:
            GraphCertError: The nodes have no classes; both `per_class` and `test` are given; a
                class has too few nodes; or no node is left to test on.
        """
        return node_classes.split(self.node_y, per_class, test, validation, seed)

    def replace(self, **changes: Any) -> "Graph":
        """Make a copy with some of the constructor's arguments changed.

        The copy keeps the marks of [what derives from the edges][derived-data]. With
        `anchored=False` you give your word in place of a reader's, and they are cleared.

        Args:
            **changes: Arguments of `Graph`. If the graph has edge features, new `edges` need new
                `edge_features`, or `edge_features=None`.

        Returns:
            The changed copy.

        Raises:
            GraphCertError: A name is no argument of `Graph`, new edges come without their
                features, or `Graph` refuses the result.
        """
        names = (*_ARGUMENTS, "anchored")
        for key in changes.keys() - names:
            raise GraphCertError(f"A graph has no {key!r}. {choices(key, names)}")
        if "edges" in changes and "edge_features" not in changes and self.edge_features is not None:
            raise GraphCertError(
                "New edges would not match the old edge features. "
                "Pass edge_features= as well, or edge_features=None to drop them."
            )
        current = {key: getattr(self, key) for key in _ARGUMENTS} | {"targets": self._targets}
        counted = np.array_equal(self.node_ids, np.arange(self.num_nodes))
        if not self.nodes._named or (
            counted and changes.get("num_nodes", self.num_nodes) != self.num_nodes
        ):
            current["node_ids"] = None
        changed = Graph(**{**current, **changes})
        origin = self._origin.marked(changed._origin.derived)
        if not changes.get("anchored", True):
            origin = origin.cleared(ALWAYS)
        if "directed" in changes:
            origin = origin.cleared(Derived.DIRECTION)
        if not changes.keys().isdisjoint(("num_nodes", "node_ids")):
            origin = origin._replace(ids=None, keyed=False)
        if "node_labels" in changes:
            origin = origin._replace(coded=False, columns=None, relabelled=True)
        if "node_features" in changes:
            origin = origin._replace(feature_names=None, open_ended=False)
        if changed.edge_features is None:
            origin = origin.cleared(ON_EDGES | Derived.EDGE_COLUMNS)
        if changes.keys() - {"y", "name", "anchored", "node_y", "node_splits", "targets"}:
            origin = origin._replace(data=None)
        changed._in_form(self.nodes._form, self.nodes._graph_attrs)
        return changed._from(origin)._in_row(self._row)

    def _with_y(self, y: Label, name: str | None) -> "Graph":
        """A quick `replace`, for one of its targets. `name` is for a graph that has none."""
        changed = copy.copy(self)
        name = name if self.name is None else self.name
        changed.__dict__.update(y=y, name=name, _targets=self._targets or row_targets(self.y))
        return changed

    def _with_edges(self, edges: Array, features: Array | None) -> "Graph":
        """A quick `replace`, for edges that are distinct, sorted and the right way round."""
        changed = copy.copy(self)._from(self._origin._replace(data=None))
        features = None if features is None else frozen(features)
        changed.__dict__.update(edges=frozen(edges), edge_features=features)
        return changed

    def _with_nodes(self, nodes: Nodes) -> "Graph":
        """A quick `replace`, for other data on the same nodes."""
        changed = copy.copy(self)._from(self._origin._replace(data=None))
        changed.__dict__.update(nodes=nodes)
        return changed

    def _induced(self, members: Array) -> "Graph":
        """The subgraph on these sorted nodes."""
        number = np.full(self.num_nodes, -1)
        number[members] = np.arange(len(members))
        edges, nodes = number[self.edges], self.nodes._taken(members)
        del nodes._ids_in_whole  # It is a graph of its own.
        if self.nodes._named:
            nodes._ids, nodes._named = frozen(self.node_ids[members]), True
        kept = (edges >= 0).all(axis=1)
        features = None if self.edge_features is None else self.edge_features[kept]
        part = self._with_edges(edges[kept], features)
        part.__dict__.update(
            num_nodes=len(members),
            nodes=nodes,
            node_y=None if self.node_y is None else frozen(self.node_y[members]),
            node_splits=node_classes.checked_splits(
                {key: number[at][number[at] >= 0] for key, at in self.node_splits.items()},
                len(members),
            ),
        )
        return part._from(part._origin._replace(ids=None, keyed=False))

    def _without_classes(self) -> "Graph":
        changed = self._with_nodes(self.nodes)
        changed.__dict__.update(y=None, node_y=None, _targets=None, _row=Row())
        return changed

    def _in_form(self, form: Form, graph_attrs: GraphAttrs | None = None) -> "Graph":
        """For a graph that has just been made."""
        self.nodes._form = form
        if graph_attrs:
            self.nodes._graph_attrs = graph_attrs
        return self

    def _from(self, origin: Origin) -> "Graph":
        """For a graph that has just been made."""
        self.__dict__.update(_origin=origin, anchored=bool(origin.derived & ALWAYS))
        return self

    def _in_row(self, row: Row) -> "Graph":
        """For a graph that has just been made."""
        self.__dict__.update(_row=row)
        return self

    def _marked(self, derived: Derived) -> "Graph":
        return copy.copy(self)._from(self._origin.marked(derived))

    @classmethod
    def from_networkx(
        cls, graph: Any, *, y: Label = None, name: str | None = None, anchored: bool | None = None
    ) -> "Graph":
        """Convert a networkx graph.

        Nodes keep their order and ids. Their attributes `label`, `x` and `node_y` become the
        labels, features and classes, and the others become `node_attrs`. The edges' `edge_attr`
        becomes the edge features. Parallel edges become one, with the features of the first.

        Args:
            graph: A networkx graph, directed or not.
            y: The class. By default it is the graph attribute `y` or `label`.
            name: By default the networkx graph's name.
            anchored: networkx makes a node without data for each new end of an edge. So by default
                a graph that has such a node is [anchored][derived-data]. False is your word that
                the nodes and their order do not come from the edges, and so is
                `graph.graph["anchored"] = False`. True is as for `Graph`.

        Returns:
            The graph.

        Raises:
            GraphCertError: `graph` is no networkx graph, or only some nodes have `x`, or only some
                edges have `edge_attr`.
        """
        from graphcert._graphs.networkx import from_networkx

        arguments, derived = from_networkx(graph, y, name, anchored)
        return cls(**arguments)._from(Origin(derived, keyed=True))

    def to_networkx(self) -> Any:
        """Convert to networkx, with the attributes that `from_networkx` reads.

        Returns:
            A `networkx.Graph` or `DiGraph` whose nodes are the ids. Its graph attributes hold `y`,
            `name`, and the marks of what derives from the edges.
        """
        from graphcert._graphs.networkx import marked_unanchored, to_networkx

        edges = (self.edges, self.directed, self.edge_features)
        return marked_unanchored(to_networkx(self.nodes, *edges, self._about(), self.node_y))

    @classmethod
    def from_pyg(cls, data: Any, *, directed: bool | None = None) -> "Graph":
        """Convert a PyTorch Geometric `Data` object.

        - `x` becomes the node features. A one-hot `x` also gives node labels, unless the data has
          a `label` for each node. Other data with a row for each node becomes `node_attrs`.
        - `edge_attr`, or else `edge_weight`, becomes the edge features. An edge that is repeated
          keeps its first features.
        - A `y` with an entry for each node becomes `node_y`. There -1 is unknown, among classes
          that count from 0.
        - `train_mask`, `val_mask` and `test_mask` become the splits `train`, `valid` and `test`.

        Args:
            data: One graph, with an `edge_index` or a sparse `adj_t`.
            directed: By default the graph is undirected if every edge is listed both ways. If one
                is not, the graph is directed and [anchored][derived-data], since an attacker could
                make its edges symmetric. Give True to avoid that.

        Returns:
            The graph.

        Raises:
            GraphCertError: `data` is no `Data` object, has only a dense adjacency matrix, or does
                not have a row of edge features for each arc.

        Warns:
            GraphCertWarning: The graph was found to be directed; some data seems to derive from
                the edges, or may belong to either nodes or edges; or edge features were dropped.
        """
        return from_pyg([data], directed, cls)[0]

    def to_pyg(self) -> Any:
        """Convert to PyTorch Geometric.

        Returns:
            A `Data` object, which lists each undirected edge both ways. It has the features as `x`,
            the node labels as `label`, and the marks of what derives from the edges. The classes of
            the nodes are its `y` if all are whole numbers from 0 on, and else a list `node_y`.

        Raises:
            GraphCertError: The `torch` extra is not installed.
        """
        about = {**self._about(), IDS: self._matching_ids()} if self.anchored else self._about()
        data = to_pyg(self.nodes, self.edges, self.directed, self.edge_features, about)
        return with_node_classes(data, self.node_y, self.node_splits)

    def _matching_ids(self) -> list[Label]:
        """What its nodes are matched with those of an anchor by."""
        return list(map(plain, self._origin.ids or self.node_ids.tolist()))

    def _about(self) -> dict[str, Any]:
        about = {"y": self.y, "name": self.name, **as_attributes(self._origin.derived)}
        return {key: value for key, value in about.items() if value is not None}

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A Graph is immutable. Use graph.replace({name}=...).")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Graph):
            return NotImplemented
        # What a reader marked says where a graph came from, not what it is.
        if Derived.DECLARED in self._origin.derived ^ other._origin.derived:
            return False
        return all(equal(getattr(self, key), getattr(other, key)) for key in _ARGUMENTS)

    def __hash__(self) -> int:
        return hash((self.num_nodes, self.edges.tobytes()))

    def __repr__(self) -> str:
        about = {**({"directed": True} if self.directed else {}), **self._about()}
        about.pop(ATTRIBUTE, None)
        extras = "".join(f", {key}={value!r}" for key, value in about.items())
        nodes, edges = counted(self.num_nodes, "node"), counted(self.num_edges, "edge")
        return f"Graph({nodes}, {edges}{extras})"


def equal(a: Any, b: Any) -> bool:
    if isinstance(a, Mapping):
        return a.keys() == b.keys() and all(equal(a[key], b[key]) for key in a)
    if is_sparse(a) or is_sparse(b):
        if a is None or b is None:
            return False
        return all(map(equal, sparse_parts(as_csr(a)), sparse_parts(as_csr(b))))
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return np.array_equal(a, b, equal_nan=a.dtype.kind == b.dtype.kind == "f")
    return not isinstance(a, np.ndarray) and not isinstance(b, np.ndarray) and bool(a == b)


def _canonical(edges: Any, num_nodes: int, directed: bool) -> tuple[Array, Array]:
    """The edges checked and sorted, and the order that sorts them."""
    try:
        array = column(edges) if hasattr(edges, "__array__") else np.array(list(edges))
    except (TypeError, ValueError):
        array = np.array([None])
    if array.size == 0:
        array = np.empty((0, 2), np.int64)
    whole = array.dtype.kind in "iu" or (array.dtype.kind == "f" and (array % 1 == 0).all())
    if not whole or array.ndim != 2 or array.shape[1] != 2:
        raise GraphCertError(
            f"edges must be an (m, 2) array of node positions; got {array.dtype} of shape "
            f"{array.shape}. Transpose an edge_index, and put names in node_ids=."
        )
    if len(array) and not 0 <= array.min() <= array.max() < num_nodes:
        wrong = array[((array < 0) | (array >= num_nodes)).any(axis=1)][0].tolist()
        raise GraphCertError(f"Edge {wrong} is outside the node positions 0 to {num_nodes - 1}.")
    array = array.astype(np.int64, copy=False)
    if not directed:
        array = np.sort(array, axis=1)
    keys = array[:, 0] * num_nodes + array[:, 1]
    order = np.argsort(keys, kind="stable")
    repeats = order[1:][np.diff(keys[order]) == 0]
    if len(repeats):
        raise GraphCertError(
            f"Edge {array[repeats[0]].tolist()} is listed twice. Give each edge once"
            f"{'' if directed else ', or pass directed=True if its direction matters'}."
        )
    return frozen(array[order]), order
