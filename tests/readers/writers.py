"""Data sets written in each format, by the format's usual library where it has one."""

import gzip
import json

import networkx as nx
import numpy as np
import scipy.io
import scipy.sparse

from tests.builders import write_tu


def adjacency(graph):
    matrix = np.zeros((graph.num_nodes,) * 2, int)
    matrix[tuple(graph.edges.T)] = 1
    return matrix if graph.directed else matrix | matrix.T


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def ogb(folder, graphs):
    parts = {
        "raw/edge": [edge for g in graphs for edge in g.edges.tolist()],
        "raw/num-node-list": [[g.num_nodes] for g in graphs],
        "raw/num-edge-list": [[len(g.edges)] for g in graphs],
        "raw/graph-label": [[g.y] for g in graphs],
        "split/random/train": [[i] for i in range(1, len(graphs))],
        "split/random/test": [[0]],
    }
    for name, rows in parts.items():
        write(folder / f"{name}.csv.gz", gzip.compress(lines(rows).encode(), mtime=0))
    return folder, {}


def gin(folder, graphs):
    rows = [[len(graphs)]]
    for graph in graphs:
        rows.append([graph.num_nodes, graph.y])
        for tag, row in zip(graph.node_labels, adjacency(graph), strict=True):
            rows.append([tag, row.sum(), *np.flatnonzero(row)])
    return write(folder / "set.txt", lines(rows, " ")), {}


def csr_parts(prefix, matrix):
    rows = scipy.sparse.csr_array(matrix)
    return {prefix + part: getattr(rows, part) for part in ("data", "indices", "indptr", "shape")}


def edge_table(folder, graphs):
    edges = [(i, u, v) for i, g in enumerate(graphs) for u, v in g.edges.tolist()]
    nodes = [(i, *node) for i, g in enumerate(graphs) for node in enumerate(g.node_labels)]
    write(folder / "nodes.csv", lines([("graph_id", "id", "label"), *nodes]))
    write(folder / "labels.csv", lines([("graph_id", "y"), *enumerate(g.y for g in graphs)]))
    write(folder / "edges.csv", lines([("graph_id", "source", "target"), *edges]))
    return folder, {}


def npz(folder, graphs):
    np.savez(folder / "set.npz", *map(adjacency, graphs), y=[g.y for g in graphs])
    return folder / "set.npz", {}


def graph6(encode):
    def writer(folder, graphs):
        content = b"".join(encode(graph.to_networkx()) for graph in graphs)
        return write(folder / "set.g6", content), {"labels": [g.y for g in graphs]}

    return writer


def per_graph(suffix, save, **options):
    def writer(folder, graphs):
        for i, graph in enumerate(graphs):
            save(graph, folder / f"g{i}{suffix}")
        rows = [(f"g{i}{suffix}", graph.y) for i, graph in enumerate(graphs)]
        write(folder / "labels.csv", lines([("file", "label"), *rows[::-1]]))
        return folder, options

    return writer


def _gml(graph, path):
    """networkx would overwrite the labels with the ids."""
    source = graph.to_networkx()
    nx.write_gml(source, path)
    text = path.read_text()
    for node, label in source.nodes(data="label"):
        text = text.replace(f'label "{node}"', f"label {label}")
    write(path, text)


def _market(convert):
    return lambda graph, path: scipy.io.mmwrite(path, convert(adjacency(graph)))


WRITERS = {
    "tu": lambda folder, graphs: (write_tu(folder, graphs), {}),
    "ogb": ogb,
    "gin": gin,
    "edges": edge_table,
    "npz": npz,
    "graph6": graph6(nx.to_graph6_bytes),
    "sparse6": graph6(nx.to_sparse6_bytes),
    "graphml": per_graph(".graphml", lambda g, path: nx.write_graphml(g.to_networkx(), path)),
    "gexf": per_graph(".gexf", lambda g, path: nx.write_gexf(g.to_networkx(), path)),
    "gml": per_graph(".gml", _gml),
    "json": per_graph(
        ".json", lambda g, p: write(p, json.dumps(nx.node_link_data(g.to_networkx())))
    ),
    "mtx": per_graph(".mtx", _market(scipy.sparse.coo_array)),
    "mtx array": per_graph(".mtx", _market(np.asarray)),
    "matrix": per_graph(".txt", lambda g, path: np.savetxt(path, adjacency(g)), format="matrix"),
    "npy": per_graph(".npy", lambda g, path: np.save(path, adjacency(g))),
    "scipy": per_graph(
        ".npz", lambda g, path: scipy.sparse.save_npz(path, scipy.sparse.csr_array(adjacency(g)))
    ),
}
WITH_NODE_LABELS = {"tu", "gin", "edges", "graphml", "gexf", "gml", "json"}
UNDIRECTED_ONLY = {"tu", "graph6", "sparse6"}
