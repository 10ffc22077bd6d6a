r"""The input of an anchored classifier: a changed graph's edges, and all else from its anchor.

Give an anchored classifier's `predict` the trusted graphs as `anchors`. Or give `trusted=True`,
which says that the input is the clean graph, and so its own anchor. Without either, `predict`
refuses, unless the classifier's schema settles all that the certificates rest on. A schema can
settle being directed, and having edge features.

```python
from pathlib import Path
from graphcert import Noise, Smoothed, load

Path("trusted.csv").write_text("a,b\nb,c\nc,a\nc,leaf\n")
Path("changed.csv").write_text("a,b\nb,c\nc,a\n")
trusted, changed = (load(name, header=False) for name in ("trusted.csv", "changed.csv"))
by_size = Smoothed(lambda samples: [samples.num_nodes] * len(samples), Noise.uniform(delete=1))

assert by_size.certify(trusted).anchored
assert by_size.predict(changed, anchors=trusted) == [4]  # The leaf is put back.
```

- Anchors go with graphs by name, or else in order. A single anchor serves all graphs.
- Nodes are matched by id, and those that lost their last edge are restored.
- A new node is refused. So is node data that differs, unless it is the kind that derives from the
  edges.
- An edge that both graphs have keeps the trusted features. An added edge keeps its own.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from graphcert._errors import GraphCertError, on_graph
from graphcert._graphs.derived.marks import ON_NODES, Derived
from graphcert._graphs.edges import both_ways
from graphcert._graphs.graph import Graph, equal
from graphcert._graphs.labels import key
from graphcert._graphs.molecules.source import has_elements
from graphcert._types import Array, Label
from graphcert._wording import counted, option, quoted, some

_SAME_GRAPH = "An anchor is the same graph before its edges were changed."

# The anchor with what it takes from a graph, whose nodes belong at these positions.
Merge = Callable[[Graph, Graph, Array], Graph]


def by_name(graphs: Sequence[Graph], anchors: Sequence[Graph]) -> list[Graph] | None:
    """Each graph's anchor, if names settle it. In a table of edges, flips can change the order of
    the graphs, and a graph vanishes with its last edge."""
    named = {anchor.name: anchor for anchor in anchors if anchor.name is not None}
    names = [graph.name for graph in graphs]
    if len(named) < len(anchors) or len(set(names)) < len(names) or not set(names) <= set(named):
        return None
    return [named[name] for name in names if name is not None]


def paired(
    graphs: Sequence[Graph], anchors: Sequence[Graph], merge: Merge | None = None
) -> list[tuple[Graph, Graph]]:
    """Each graph as the anchored classifier sees it, with its anchor."""
    trusted = by_name(graphs, anchors) or list(anchors) * (len(graphs) if len(anchors) == 1 else 1)
    if len(trusted) != len(graphs):
        given, needed = counted(len(trusted), "anchor"), counted(len(graphs), "graph")
        raise GraphCertError(f"Got {given} for {needed}. Give one each.")
    pairs = []
    for index, (graph, anchor) in enumerate(zip(graphs, trusted, strict=True)):
        try:
            pairs.append((_restored(graph, anchor, merge), anchor))
        except GraphCertError as error:
            raise GraphCertError(f"{on_graph(index, graph.name)}: {error}") from None
    return pairs


def _restored(graph: Graph, anchor: Graph, merge: Merge | None) -> Graph:
    derived = anchor._origin.derived | graph._origin.derived
    refuse_skipped_edges(graph._origin.skipped, anchor._matching_ids())
    places = _places(graph, anchor, derived)
    if merge is not None:
        anchor = merge(anchor, graph, places)
    if not derived & ON_NODES:
        _check_node_data(graph, anchor, places)
    elif derived & Derived.EDGE_DATA and has_elements(graph) and has_elements(anchor):
        _check_same("labels", graph.node_labels, anchor.node_labels, places)
    edges, rows = places[graph.edges], np.arange(len(graph.edges))
    if graph.directed != anchor.directed:
        if Derived.DIRECTION not in anchor._origin.derived or (graph.directed and graph.num_edges):
            raise GraphCertError(
                "It and its anchor differ in their nodes or directedness: one is directed. "
                f"{_SAME_GRAPH} Read both with the same directed= (--directed, --undirected)."
            )
        edges, rows = both_ways(edges, anchor.num_nodes)
    features = None if graph.edge_features is None else graph.edge_features[rows]
    if anchor.edge_features is None:
        features = None
    elif not len(edges):
        features = anchor.edge_features[:0]
    changed = anchor.replace(edges=edges, edge_features=features, y=graph.y, name=graph.name)
    return _with_trusted_features(changed, anchor)


def refuse_skipped_edges(skipped: Sequence[tuple[str, str]], nodes: Iterable[Label]) -> None:
    """Once the graph's nodes are known from elsewhere."""
    known = set(map(key, nodes)) if skipped else set()
    for ends in skipped:
        if known.issuperset(map(key, ends)):
            raise GraphCertError(
                f"The row {quoted(' '.join(ends))} was taken for a header, a title or a comment, "
                f"but it names two nodes. If it is an edge, give {option('header', False)} and "
                f"{option('comments', False)}, and put it last; if not, delete it or give "
                f"{option('header', True)}."
            )


def _places(graph: Graph, anchor: Graph, derived: Derived) -> Array:
    """The position of each of the graph's nodes in the anchor."""
    ids, trusted = (each._matching_ids() for each in (graph, anchor))
    if ids == trusted:
        return np.arange(len(ids))
    differ = "It and its anchor differ in their nodes"
    # Ids that count from 0 may be mere positions, unless they are the ends of listed edges.
    ours, theirs = (each == list(range(len(each))) for each in (ids, trusted))
    if Derived.NODES not in graph._origin.derived:
        if ours and theirs and Derived.NODES not in derived:
            counts = f"it has {len(ids):,}, and the anchor {len(trusted):,}"
            raise GraphCertError(f"{differ}: {counts}. {_SAME_GRAPH}")
        # The last node without data may have left a networkx graph, and its mark with it.
        by_id = graph._origin.keyed and Derived.NODES in derived
        if ours != theirs and not by_id and (ours or not anchor.anchored):
            raise GraphCertError(f"{differ}: only one has ids. Read both in the same way.")
    place: dict[Label, int] = {node: i for i, node in enumerate(trusted)}
    if not any(isinstance(node, str) for node in ids):
        # With its last name gone, an edge list's other ids are read as numbers.
        spelt = Counter(map(key, trusted))
        place = {key(node): i for node, i in place.items() if spelt[key(node)] == 1}
        ids = list(map(key, ids))
    if new := [quoted(node) for node in ids if node not in place]:
        raise GraphCertError(
            f"{differ}: the anchor has no node {some(new)}. No certificate covers new nodes. "
            f"{_SAME_GRAPH}"
        )
    return np.array([place[node] for node in ids], np.int64)


def _check_node_data(graph: Graph, anchor: Graph, places: Array) -> None:
    ours, theirs = (
        {
            "labels": each.node_labels,
            "features": each.node_features,
            **{f"attribute {name!r}": values for name, values in each.node_attrs.items()},
        }
        for each in (graph, anchor)
    )
    for name in {**ours, **theirs}:
        # An edge list on its own says nothing about the data of its nodes.
        if ours.get(name) is not None or Derived.NODES not in graph._origin.derived:
            _check_same(name, ours.get(name), theirs.get(name), places)


def _check_same(name: str, ours: Array | None, theirs: Array | None, places: Array) -> None:
    theirs = None if theirs is None else theirs[places]
    if ours is not None and theirs is not None and ours.dtype.kind == theirs.dtype.kind == "f":
        # PyG data is in single precision.
        coarser = min(ours.dtype, theirs.dtype, key=lambda kind: kind.itemsize)
        ours, theirs = ours.astype(coarser), theirs.astype(coarser)
    if not equal(ours, theirs):
        raise GraphCertError(
            f"It and its anchor differ in their node {name}, and no certificate covers that. "
            f"{_SAME_GRAPH} If that data is computed from the edges, declare the anchor with "
            "anchored=True, and certify it so."
        )


def _with_trusted_features(graph: Graph, anchor: Graph) -> Graph:
    """Edges that the anchor has too get its features, whether or not those were seen to derive
    from other edges. Added ones keep their own."""
    ours, theirs = graph.edge_features, anchor.edge_features
    if ours is None or theirs is None:
        return graph
    if ours.shape[1] != theirs.shape[1]:
        raise GraphCertError(f"It and its anchor differ in their edge features. {_SAME_GRAPH}")
    now, before = (each.edges @ [anchor.num_nodes, 1] for each in (graph, anchor))
    _, kept, trusted = np.intersect1d(now, before, assume_unique=True, return_indices=True)
    features = ours.astype(theirs.dtype)
    features[kept] = theirs[trusted]
    return graph.replace(edge_features=features)
