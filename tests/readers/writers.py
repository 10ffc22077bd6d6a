"""Data sets written in each format, by the format's usual library where it has one."""

import gzip
import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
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


def molecule_files(folder, smiles):
    chem = pytest.importorskip("rdkit.Chem")
    molecules = [chem.MolFromSmiles(text) for text in smiles]
    with chem.SDWriter(str(folder / "set.sdf")) as writer:
        for i, molecule in enumerate(molecules):
            molecule.SetProp("label", str(i % 2))
            writer.write(molecule)
    write(
        folder / "set.csv", "smiles,y\n" + "".join(f"{s},{i % 2}\n" for i, s in enumerate(smiles))
    )
    write(
        folder / "set.smi",
        "SMILES label\n" + "".join(f"{s} {i % 2}\n" for i, s in enumerate(smiles)),
    )
    return molecules, [folder / f"set.{suffix}" for suffix in ("sdf", "csv", "smi")]


def cell_array(items):
    cells = np.empty(len(items), object)
    for i, item in enumerate(items):
        cells[i] = item
    return cells


def kernel_structs(graphs, fields=("am", "al", "nl")):
    """As the graph-kernel code of Shervashidze and others keeps them."""
    structs = np.empty(len(graphs), [(field, object) for field in fields])
    for i, graph in enumerate(graphs):
        parts = {
            "am": scipy.sparse.csc_array(adjacency(graph) * 1.0),
            "al": cell_array([np.flatnonzero(row) + 1 for row in adjacency(graph)]),
            "nl": {"values": graph.node_labels[:, None]},
        }
        structs[i] = tuple(parts[field] for field in fields)
    return structs


def matlab(convert, **options):
    def writer(folder, graphs):
        variables = {"SET": convert(graphs), "lset": [g.y for g in graphs]}
        scipy.io.savemat(write(folder / "set.mat", b""), variables, **options)
        return folder / "set.mat", {}

    return writer


def workbook(folder, graphs):
    edge_table(folder, graphs)
    with pd.ExcelWriter(folder / "set.xlsx") as book:
        for name in ("edges", "nodes", "labels"):
            pd.read_csv(folder / f"{name}.csv").to_excel(book, sheet_name=name, index=False)
            (folder / f"{name}.csv").unlink()
    return folder / "set.xlsx", {}


def parquet_tables(folder, graphs):
    pytest.importorskip("pyarrow")
    for path in list(edge_table(folder, graphs)[0].glob("*.csv")):
        pd.read_csv(path).to_parquet(path.with_suffix(".parquet"))
        path.unlink()
    return folder, {}


def hub_rows(graphs):
    return [
        {"edge_index": np.argwhere(adjacency(g)).T.tolist(), "y": [g.y], "num_nodes": g.num_nodes}
        for g in graphs
    ]


def hub_lines(folder, graphs):
    return write(folder / "set.jsonl", lines([json.dumps(row)] for row in hub_rows(graphs))), {}


def hub_parquet(folder, graphs):
    pytest.importorskip("pyarrow")
    pd.DataFrame(hub_rows(graphs)).to_parquet(write(folder / "set.parquet", b""))
    return folder / "set.parquet", {}


def _edge_pairs(graph, path):
    labels = dict(enumerate(graph.node_labels.tolist()))
    write(path, json.dumps({"edges": graph.edges.tolist(), "labels": labels}))


def _dot(graph, path):
    write(path, nx.nx_pydot.to_pydot(graph.to_networkx()).to_string())


def _sif(graph, path):
    rows = enumerate(map(np.flatnonzero, adjacency(graph)))
    write(path, lines(([node, "pp", *row] if len(row) else [node] for node, row in rows), "\t"))


def _bare(graph):
    return graph.replace(node_labels=None, y=None).to_networkx()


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
    "mat": matlab(kernel_structs, do_compression=True),
    "mat lists": matlab(lambda graphs: kernel_structs(graphs, ("al", "nl"))),
    "mat cells": matlab(lambda graphs: cell_array([adjacency(g) for g in graphs])),
    "xlsx": workbook,
    "parquet": parquet_tables,
    "hub rows": hub_lines,
    "hub parquet": hub_parquet,
    "edge pairs": per_graph(".json", _edge_pairs),
    "dot": per_graph(".dot", _dot),
    "pajek": per_graph(".net", lambda g, path: nx.write_pajek(_bare(g), path)),
    "sif": per_graph(".sif", _sif),
    "adjlist": per_graph(".adjlist", lambda g, path: nx.write_adjlist(_bare(g), path)),
}
WITH_NODE_LABELS = {
    *("tu", "gin", "edges", "graphml", "gexf", "gml", "json"),
    *("mat", "mat lists", "xlsx", "parquet", "edge pairs", "dot"),
}
BINARY = {"npz", "npy", "scipy", "mat", "mat lists", "mat cells", "xlsx", "parquet", "hub parquet"}
UNDIRECTED_ONLY = {"tu", "graph6", "sparse6"}
