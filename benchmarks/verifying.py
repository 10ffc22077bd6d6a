"""Verifying nodes: against the module's own forward, on ten times the graph, and in memory."""

import json
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import Module, functional
from torch_geometric import nn

from benchmarks.measure import Row, in_turns, seconds
from graphcert import Graph, Run, Verified, load

LAYERS: dict[str, Callable[[int, int], Module]] = {
    "GCN": nn.GCNConv,
    "SAGE, sum": partial(nn.SAGEConv, aggr="sum"),
    "SAGE, mean": partial(nn.SAGEConv, aggr="mean"),
    "SAGE, max": partial(nn.SAGEConv, aggr="max"),
    "GAT": nn.GATConv,
}
HIDDEN, EPOCHS, TEN = 32, 60, {"delete": 10}


class GNN(Module):
    def __init__(self, kind: str, features: int, classes: int, layers: int = 2) -> None:
        super().__init__()
        widths = [features, *[HIDDEN] * (layers - 1), classes]
        self.layers = torch.nn.ModuleList(map(LAYERS[kind], widths, widths[1:]))

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        for layer in self.layers[:-1]:
            x = functional.dropout(layer(x, edge_index).relu(), 0.5, self.training)
        scores: Tensor = self.layers[-1](x, edge_index)
        return scores


def split(graph: Graph) -> list[np.ndarray]:
    """A tenth of the nodes to train on, and the others."""
    nodes = np.random.default_rng(0).permutation(graph.num_nodes)
    return np.split(nodes, [graph.num_nodes // 10])


def inputs(graph: Graph) -> tuple[Tensor, Tensor]:
    data = graph.to_pyg()
    return data.x.to_dense(), data.edge_index


def trained(graph: Graph, kind: str, layers: int = 2) -> GNN:
    torch.manual_seed(0)
    (x, index), y, train = inputs(graph), torch.tensor(graph.node_y.astype(int)), split(graph)[0]
    module = GNN(kind, x.shape[1], int(y.max()) + 1, layers)
    optimiser = torch.optim.Adam(
        module.parameters(), 0.01 if layers == 2 else 0.003, weight_decay=5e-4
    )
    for _ in range(EPOCHS):
        optimiser.zero_grad()
        functional.cross_entropy(module(x, index)[train], y[train]).backward()
        optimiser.step()
    return module.eval()


def on_all_nodes(module: Module, graph: Graph, budget: dict[str, int]) -> Run:
    return Verified(module).certify_nodes(graph, np.arange(graph.num_nodes), budget=budget)


def verdicts(run: Run) -> Counter[str]:
    return Counter(run.to_frame()["verdict"])


def copies(graph: Graph, count: int) -> Graph:
    edges = np.concatenate([graph.edges + i * graph.num_nodes for i in range(count)])
    x = sparse.vstack([graph.node_features] * count, "csr")
    return Graph(count * graph.num_nodes, edges, node_features=x)


def facebook(data: Path) -> Graph:
    with zipfile.ZipFile(data / "facebook.zip") as files:
        edges = pd.read_csv(files.open("facebook_edges.csv")).to_numpy()
        kinds = pd.read_csv(files.open("facebook_target.csv"), index_col="id")["page_type"]
        words = json.load(files.open("facebook.json"))
    cells = np.array([(int(node), word) for node, own in words.items() for word in set(own)]).T
    x = sparse.csr_array((np.ones(cells.shape[1], np.float32), tuple(cells)))
    y = pd.factorize(kinds.sort_index())[0]
    return Graph(len(y), np.unique(np.sort(edges), axis=0), node_features=x, node_y=y)


def on_facebook(data: Path, weights: Path) -> None:
    """Prints the seconds, the open nodes and the process's peak memory in MB."""
    graph = facebook(data)
    module = GNN("GCN", graph.node_features.shape[1], 4).eval()
    module.load_state_dict(torch.load(weights))
    started = time.perf_counter()
    run = on_all_nodes(module, graph, {"delete": 2})
    taken, status = time.perf_counter() - started, Path("/proc/self/status").read_text()
    print(taken, verdicts(run)["open"], int(status.split("VmHWM:")[1].split()[0]) / 1024)


def rows(data: Path) -> Iterator[Row]:
    cora = load(data / "cora_ml.npz", directed=False)[0]
    modules = {kind: trained(cora, kind) for kind in ("GCN", "SAGE, sum", "SAGE, mean")}
    gcn, given = modules["GCN"], inputs(cora)
    on_all_nodes(gcn, cora, {"delete": 1})
    with torch.inference_mode():
        forward = seconds(lambda: gcn(*given), 100)
    for kind, module in modules.items():
        ours = seconds(partial(on_all_nodes, module, cora, TEN))
        name = f"Verifying {kind}, Cora-ML, ten deletions / one forward of the GCN"
        yield Row(name, f"{ours:.2f} s", f"{forward * 1e3:.1f} ms", ours / forward, "<= 1000")
    large = copies(cora, 10)
    many, few = in_turns(
        *(partial(on_all_nodes, gcn, each, TEN) for each in (large, cora)), turns=2
    )
    many, few = 1e3 * many / large.num_nodes, 1e3 * few / cora.num_nodes
    name = "Verifying GCN, 10 x the graph: time for each node"
    yield Row(name, f"{many:.2f} ms", f"{few:.2f} ms", many / few, "<= 1.5")
    with tempfile.TemporaryDirectory() as folder:
        torch.save(trained(facebook(data), "GCN").state_dict(), weights := Path(folder, "gcn.pt"))
        command = [sys.executable, "-W", "ignore", "-m", __name__, str(data), str(weights)]
        taken, left, peak = map(float, subprocess.check_output(command).split())
    name = f"Verifying GCN, Facebook, two deletions ({taken:.0f} s, {left:.0f} open): peak memory"
    yield Row(name, f"{peak:,.0f} MB", "2,048 MB", peak / 2048, "<= 1")


if __name__ == "__main__":
    on_facebook(*map(Path, sys.argv[1:]))
