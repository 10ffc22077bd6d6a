"""Small graphs and files for tests."""

import numpy as np
from scipy import sparse

from graphcert import Graph
from graphcert._noise import tiles as tiling
from graphcert._noise.samples import Samples
from graphcert._types import Array
from graphcert.models._floor import candidates
from graphcert.models._learning import random_forest


def shrink_forests(monkeypatch):
    monkeypatch.setattr(candidates, "_TREES", 10)
    monkeypatch.setattr(candidates, "_BOOSTING_ROUNDS", 20)
    monkeypatch.setattr(random_forest, "_TREES", 32)


def all_pairs(n, directed=False):
    return [(u, v) for u in range(n) for v in range(n) if u < v or (directed and u > v)]


def random_graph(n, density=0.3, *, seed=0, directed=False, labels=3, **options):
    random = np.random.default_rng(seed)
    edges = [pair for pair in all_pairs(n, directed) if random.random() < density]
    node_labels = random.integers(labels, size=n) if labels else None
    return Graph(n, edges, directed=directed, node_labels=node_labels, **options)


def sparse_or_dense(count=40, *, labels=("sparse", "dense"), directed=False):
    """Two classes that any model which reads edges can tell apart."""
    return [
        random_graph(9 + i % 3, (0.15, 0.7)[i % 2], seed=i, y=labels[i % 2], directed=directed)
        for i in range(count)
    ]


def write_tu(folder, graphs, name="TOY"):
    folder.mkdir(parents=True, exist_ok=True)
    parts = {"A": [], "graph_indicator": [], "graph_labels": [], "node_labels": []}
    for number, graph in enumerate(graphs, 1):
        first = len(parts["graph_indicator"]) + 1
        for u, v in (graph.edges + first).tolist():
            parts["A"] += [f"{u}, {v}", f"{v}, {u}"]
        parts["graph_indicator"] += [number] * graph.num_nodes
        parts["graph_labels"].append(graph.y)
        parts["node_labels"] += graph.node_labels.tolist()
    for part, rows in parts.items():
        (folder / f"{name}_{part}.txt").write_text("".join(f"{row}\n" for row in rows))
    return folder


def communities(n=120, *, seed=0, classes=("a", "b", "c"), width=12, directed=False, **options):
    """Neighbours mostly share their class, which binary features tell only roughly."""
    random, y = np.random.default_rng(seed), np.arange(n) % len(classes)
    chance = np.where(y[:, None] == y, 14, 1) / n
    edges = [pair for pair in all_pairs(n, directed) if random.random() < chance[pair]]
    x = random.random((n, width)) < np.where(
        np.arange(width) % len(classes) == y[:, None], 0.4, 0.1
    )
    about = {"node_features": x.astype(np.float32), "node_y": np.array(classes)[y]}
    return Graph(n, edges, directed=directed, **about | options)


def write_npz(path, graph):
    adjacency = sparse.csr_array((np.ones(len(graph.edges)), graph.edges.T), [graph.num_nodes] * 2)
    parts = {
        f"adj_{key}": getattr(adjacency, key) for key in ("data", "indices", "indptr", "shape")
    }
    np.savez(path, **parts, attr_matrix=graph.node_features, labels=graph.node_y)


def from_edge_lists(
    graph: Graph, edges: Array, offsets: Array, edge_features: Array | None = None
) -> Samples:
    """Given graphs on the nodes of `graph`. Undirected edges list their smaller end first."""
    tiles, rows = tiling.pack(edges, offsets, graph.num_nodes)
    features = None if edge_features is None else edge_features[rows]
    return Samples(graph.nodes, graph.directed, len(offsets) - 1, tiles, features)
