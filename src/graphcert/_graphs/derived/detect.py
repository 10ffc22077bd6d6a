"""Finds stored data that shows the clean edges.

Before graphs are certified, their node data is searched for their edges. What is found gives a
warning, and anchors the certificates. Finding nothing proves nothing, since any numbers could be a
function of the edges. Declare other such data, like node2vec embeddings, with `anchored=True`.

The search knows the adjacency matrix, random-walk and Laplacian encodings, and the atom features of
OGB and `from_smiles`. The costlier tests look at up to 32 graphs of a data set, and judge all by
them.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from graphcert._errors import warn
from graphcert._graphs.derived import transforms
from graphcert._graphs.derived.comparison import stored_statistic
from graphcert._graphs.derived.marks import ALWAYS, ON_EDGES, ON_NODES, Derived
from graphcert._graphs.edges import as_arcs
from graphcert._graphs.nodes import Features, is_one_hot, is_sparse, widened
from graphcert._types import Array

if TYPE_CHECKING:
    from graphcert._graphs.graph import Graph

_FROM_EDGES = re.compile(r"adj(?!ust).*|(.*_)?pe")
# The costlier tests look at this many graphs, and judge all by them.
_MOST_GRAPHS = 32
_ENCODINGS = (
    (
        transforms.has_atom_features,
        Derived.NODE_DATA | Derived.EDGE_DATA,
        "Atom features, such as degrees, hydrogens and ring flags, are",
    ),
    (transforms.has_propagated_features, Derived.NODE_DATA, "The attribute x1, as of SIGN, looks"),
    (
        transforms.has_positional_encoding,
        Derived.NODE_DATA,
        "A positional encoding on the nodes is",
    ),
)


def examined(graphs: Sequence[Graph]) -> list[Graph]:
    """The graphs, with marks for all that is found. Every certified graph passes through here."""
    return with_statistics_marked(with_sure_marks(graphs, Derived.NODE_DATA))


def with_statistics_marked(
    graphs: Sequence[Graph], tell: Callable[[str], None] = warn
) -> list[Graph]:
    left = _unmarked(graphs, ON_NODES)
    if found := stored_statistic(_few(left), left):
        _warn(f"The {found[0]} give each node's {found[1]}, so they look", tell)
        return [graph._marked(Derived.NODE_DATA) for graph in graphs]
    return list(graphs)


def with_sure_marks(graphs: Sequence[Graph], adjacency: Derived) -> list[Graph]:
    """The tests that a single graph seldom passes by chance. `adjacency` is the mark for node data
    that is named or laid out like the adjacency matrix."""
    graphs = _with_adjacency_marked(graphs, adjacency)
    for test, marks, cause in _ENCODINGS:
        if any(map(test, _spread(graphs, ON_NODES))):
            _warn(cause)
            graphs = [graph._marked(marks) for graph in graphs]
    if any(map(transforms.shows_degrees, _spread(graphs, Derived.WEIGHTS))):
        _warn("The edge weights are normalised, as by GCNNorm, so they are")
        return [graph._marked(Derived.WEIGHTS) for graph in graphs]
    rest = _spread(graphs, ON_EDGES)
    if any(map(_has_bonds, rest)) or transforms.are_scaled_by_largest(rest):
        return [graph._marked(Derived.EDGE_DATA) for graph in graphs]
    return graphs


def seen_by_model(graph: Graph, edge_features: bool, graph_attrs: bool) -> Derived:
    """The marks that anchor a classifier which does or does not read these two."""
    if seen := graph._origin.derived:  # Operators on flags are slow.
        seen &= ALWAYS | ON_EDGES if edge_features else ALWAYS
    return seen | Derived.GRAPH_DATA if graph_attrs else seen


def _warn(cause: str, tell: Callable[[str], None] = warn) -> None:
    tell(
        f"{cause} computed from the clean edges. No noise hides that, and an attacker's flips "
        "would change it, so these graphs are marked as anchored. Leave it out, and compute it on "
        "each sample (for PyG, with transform=); or declare the graphs with anchored=True."
    )


def _spread(graphs: Sequence[Graph], marks: Derived) -> list[Graph]:
    return _few(_unmarked(graphs, marks))


def _unmarked(graphs: Sequence[Graph], marks: Derived) -> list[Graph]:
    """The graphs that have edges, and none of these marks yet."""
    bits = marks.value  # Operators on flags are slow.
    return [g for g in graphs if len(g.edges) and not g._origin.derived._value_ & bits]


def _few(graphs: list[Graph]) -> list[Graph]:
    return graphs[:: len(graphs) // _MOST_GRAPHS + 1]


def _with_adjacency_marked(graphs: Sequence[Graph], mark: Derived) -> list[Graph]:
    found = {
        key
        for graph in graphs
        if not (graph._origin.derived and graph._origin.derived & ON_NODES)
        for key, values in _node_data(graph)
        if _FROM_EDGES.fullmatch(key) or _is_adjacency(values, graph)
    }
    if not found:
        return list(graphs)
    _warn(f"The node data in {sorted(found)} looks")
    return [g._marked(mark) if found & dict(_node_data(g)).keys() else g for g in graphs]


def _node_data(graph: Graph) -> Iterator[tuple[str, Array]]:
    if (x := graph.node_features) is not None:
        if graph._origin.open_ended and is_sparse(x) and x.shape[1] < graph.num_nodes:
            x = widened(x, graph.num_nodes)  # Lists of neighbours may not name the last nodes.
        yield "x", x
    yield from graph.node_attrs.items()


def _is_adjacency(values: Array, graph: Graph) -> bool:
    count = graph.num_nodes
    if values.shape != (count, count) or values.dtype.kind not in "biuf":
        return False
    if is_sparse(values):
        return _has_the_edges(values, graph)
    adjacent = np.zeros((count, count), bool)
    adjacent[graph.edges[:, 0], graph.edges[:, 1]] = True
    adjacent = adjacent if graph.directed else adjacent | adjacent.T
    pairs = ~np.eye(count, dtype=bool)
    # Any dense table matches a complete graph, and a one-hot code may match a matching.
    if adjacent[pairs].all() or not adjacent[pairs].any() or is_one_hot(values):
        return False
    return any(np.array_equal(values[pairs] != 0, a[pairs]) for a in (adjacent, adjacent.T))


def _has_the_edges(values: Features, graph: Graph) -> bool:
    """`_is_adjacency` for a sparse matrix."""
    n, (rows, columns) = graph.num_nodes, values.nonzero()
    arcs = as_arcs(graph.edges, n, graph.directed)[0]
    own = np.column_stack([rows, columns])[rows != columns] @ (n, 1)
    arcs = arcs[arcs[:, 0] != arcs[:, 1]]
    return bool(len(own)) and any(np.array_equal(own, np.sort(arcs @ w)) for w in ((n, 1), (1, n)))


def _has_bonds(graph: Graph) -> bool:
    return graph.edge_features is not None and "smiles" in graph.nodes._graph_attrs
