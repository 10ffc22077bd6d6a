"""Ten times the file, in each of the formats that `loading` does not cover."""

import json
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import scipy.io

from benchmarks.measure import Row, in_turns
from benchmarks.scaling import peak_bytes
from graphcert import load

_NODES, _EDGES = 30, 60
Graphs = list[nx.Graph]


def _matrices(graphs: Graphs) -> np.ndarray:
    return np.array([nx.to_numpy_array(graph) for graph in graphs])


def _edge_table(graphs: Graphs) -> pd.DataFrame:
    rows = [(i, u, v, i % 2) for i, graph in enumerate(graphs) for u, v in graph.edges]
    return pd.DataFrame(rows, columns=["graph_id", "source", "target", "label"])


def _hub_rows(graphs: Graphs) -> pd.DataFrame:
    arcs = [np.argwhere(matrix).T.tolist() for matrix in _matrices(graphs)]
    return pd.DataFrame([{"edge_index": a, "node_feat": [[1, 2]] * _NODES, "y": [1]} for a in arcs])


def _structs(graphs: Graphs, path: Path) -> None:
    items = [(matrix, {"values": np.ones(_NODES)}) for matrix in _matrices(graphs)]
    scipy.io.savemat(path, {"graphs": np.array(items, [("am", object), ("nl", object)])})


def _triangles(graphs: Graphs, path: Path) -> None:
    np.savetxt(path, _matrices(graphs)[:, *np.triu_indices(_NODES, 1)], "%d", ",")


def _molecules(graphs: Graphs, path: Path) -> None:
    drugs = pd.DataFrame({"Drug": "CC(=O)Oc1ccccc1C(=O)O", "Y": np.arange(len(graphs)) % 2})
    drugs.to_csv(path, sep="\t", index_label="Drug_ID")


def _joined(write: Callable[[nx.Graph, Path], Any]) -> Callable[[Graphs, Path], Any]:
    """Ids have six digits, or else longer ones would make the large file twelve times the small."""
    return lambda graphs, path: write(
        nx.convert_node_labels_to_integers(nx.disjoint_union_all(graphs), 100_000), path
    )


def _pairs(graph: nx.Graph, path: Path) -> None:
    path.write_text(json.dumps({"edges": list(graph.edges), "labels": dict.fromkeys(graph, "C")}))


def _sif(graph: nx.Graph, path: Path) -> None:
    path.write_text("".join(f"P{u}\tpp\tP{v}\n" for u, v in graph.edges))


# The name, the file, the graphs in the small one, and its writer.
_FORMATS: list[tuple[str, str, int, Callable[[Graphs, Path], Any]]] = [
    ("MATLAB stack", "s.mat", 300, lambda g, path: scipy.io.savemat(path, {"a": _matrices(g).T})),
    ("MATLAB structs", "t.mat", 300, _structs),
    ("Pajek", "g.net", 200, _joined(nx.write_pajek)),
    ("DOT", "g.dot", 3, _joined(nx.nx_pydot.write_dot)),
    ("SIF", "g.sif", 200, _joined(_sif)),
    ("Adjacency list", "g.adjlist", 200, _joined(nx.write_adjlist)),
    (".xlsx", "e.xlsx", 40, lambda graphs, path: _edge_table(graphs).to_excel(path, index=False)),
    (".tab", "m.tab", 300, _molecules),
    ("Triangles", "triangles.csv", 200, _triangles),
    ("Parquet table", "e.parquet", 200, lambda graphs, path: _edge_table(graphs).to_parquet(path)),
    ("Hub rows, Parquet", "h.parquet", 200, lambda g, path: _hub_rows(g).to_parquet(path)),
    (
        "Hub rows, JSON",
        "h.jsonl",
        200,
        lambda graphs, path: _hub_rows(graphs).to_json(path, orient="records", lines=True),
    ),
    ("JSON pairs", "g.json", 100, _joined(_pairs)),
]


def _megabytes(work: Callable[[], object]) -> float:
    import pyarrow as pa

    usual = pa.default_memory_pool()
    pa.set_memory_pool(pool := pa.proxy_memory_pool(usual))
    try:
        return (peak_bytes(work) + pool.max_memory()) / 1e6
    finally:
        pa.set_memory_pool(usual)


def tenfold_file(name: str, *works: Callable[[], object]) -> Row:
    short, long = in_turns(*works, turns=5)
    less, more = map(_megabytes, works)
    return Row(
        f"10 x the file, {name}: the worse of time and memory",
        f"{long:.3g} s, {more:.3g} MB",
        f"{short:.3g} s, {less:.3g} MB",
        max(long / short, more / less),
        "<= 12",
    )


def rows(_: Path) -> Iterator[Row]:
    most = 10 * max(count for _, _, count, _ in _FORMATS)
    graphs = [nx.gnm_random_graph(_NODES, _EDGES, seed) for seed in range(most)]
    with tempfile.TemporaryDirectory() as scratch:
        for name, file, count, write in _FORMATS:
            works = []
            for size in (count, 10 * count):
                write(graphs[:size], path := Path(scratch, f"{size}{file}"))
                options = {"format": "triangles", "order": "upper"} if "tri" in file else {}
                works.append(partial(load, path, **options))
            yield tenfold_file(name, *works)
