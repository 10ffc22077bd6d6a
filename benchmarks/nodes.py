"""Nodes: a user's GCN against a plain loop, and on a graph of a million nodes."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch_geometric.nn import GCNConv

from benchmarks.measure import Row, in_turns, speed_row
from graphcert import Graph, Noise, Smoothed, load

ADD, DELETE = 0.0001, 0.4
HIDDEN, SAMPLES, LOOPED = 16, 30_000, 500


class GCN(torch.nn.Module):
    def __init__(self, features: int, classes: int, hidden: int = HIDDEN) -> None:
        super().__init__()
        self.first, self.second = GCNConv(features, hidden), GCNConv(hidden, classes)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        scores: Tensor = self.second(self.first(x, edge_index).relu(), edge_index)
        return scores


def plain_loop(module: torch.nn.Module, graph: Graph, x: Tensor, count: int) -> None:
    """It draws as few numbers as a sample has edges, and lets PyTorch use every core."""
    random, n = np.random.default_rng(0), graph.num_nodes
    votes = torch.zeros(n, 7)
    with torch.inference_mode():
        for _ in range(count):
            kept = graph.edges[random.random(len(graph.edges)) >= DELETE]
            new = random.integers(n, size=(random.binomial(graph.num_pairs, ADD), 2))
            index = torch.from_numpy(np.concatenate([kept, new]).T)
            votes[torch.arange(n), module(x, torch.cat([index, index.flip(0)], 1)).argmax(1)] += 1


def against_a_loop(cora: Graph, hidden: int) -> Row:
    x = cora.to_pyg().x.to_dense()
    module, test = GCN(x.shape[1], 7, hidden).eval(), cora.split_nodes(per_class=20)[2]
    smoothed = Smoothed(module, Noise.uniform(add=ADD, delete=DELETE))
    smoothed.certify_nodes(cora, test, samples=64)
    ours, theirs = in_turns(
        lambda: smoothed.certify_nodes(cora, test, samples=SAMPLES),
        lambda: plain_loop(module, cora, x, LOOPED),
    )
    name = f"GCN of width {hidden}, Cora-ML, add={ADD},delete={DELETE} / a plain loop"
    return speed_row(name, SAMPLES / ours, LOOPED / theirs, ">= 20")


def large(nodes: int) -> None:
    """Prints the seconds that certifying takes, and the process's peak memory in MB."""
    random = np.random.default_rng(0)
    ends = np.sort(random.integers(nodes, size=(5 * nodes + 1_000, 2)), axis=1)
    keys = np.unique(ends[ends[:, 0] != ends[:, 1]] @ (nodes, 1))[: 5 * nodes]
    x = random.standard_normal((nodes, 32), np.float32)
    graph = Graph(nodes, np.column_stack(np.divmod(keys, nodes)), node_features=x)
    del ends, keys, x
    smoothed = Smoothed(GCN(32, 7), Noise.uniform(delete=DELETE))
    smoothed.certify_nodes(Graph(3, [(0, 1)], node_features=np.eye(3, 32)), [0], samples=64)
    targets, started = random.choice(nodes, 1_000, replace=False), time.perf_counter()
    smoothed.certify_nodes(graph, targets, samples=1_000, seed=0)
    status = Path("/proc/self/status").read_text()
    print(time.perf_counter() - started, int(status.split("VmHWM:")[1].split()[0]) / 1024)


def rows(data: Path) -> Iterator[Row]:
    torch.manual_seed(0)
    cora = load(data / "cora_ml.npz", directed=False)[0]
    yield from (against_a_loop(cora, hidden) for hidden in (HIDDEN, 64))
    command = [sys.executable, "-W", "ignore", "-m", __name__]
    (many, most), (few, less) = (
        map(float, subprocess.check_output([*command, str(nodes)]).split())
        for nodes in (1_000_000, 100_000)
    )
    name = "GCN, 1,000 targets and samples, 1,000,000 / 100,000 nodes:"
    yield Row(f"{name} time", f"{many:.1f} s", f"{few:.1f} s", many / few, "<= 12")
    yield Row(f"{name} peak memory", f"{most:,.0f} MB", f"{less:,.0f} MB", most / less, "<= 12")


if __name__ == "__main__":
    large(int(sys.argv[1]))
