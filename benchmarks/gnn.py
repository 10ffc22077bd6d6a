"""Graph neural networks against the paper's pipeline: a dense draw and a `Data` per sample."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch_geometric import nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

from benchmarks.limits import product_rate
from benchmarks.measure import Row, certify_rate, rate, speed_row
from benchmarks.paper_pipeline import dense_draws
from graphcert import Dataset, Noise, Smoothed, load, models

LABELS, UNITS, BATCH = 7, 64, 50


class PaperGCN(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv, self.head = nn.GCNConv(LABELS, UNITS), torch.nn.Linear(UNITS, 2)

    def forward(self, x, edge_index, batch):
        return self.head(nn.global_max_pool(self.conv(x, edge_index).relu(), batch))


class DeepGIN(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers, self.head = nn.GIN(LABELS, UNITS, 3), torch.nn.Linear(UNITS, 2)

    def forward(self, x, edge_index, batch):
        return self.head(nn.global_add_pool(self.layers(x, edge_index), batch))


def pipeline_rate(module: torch.nn.Module, test: Dataset, noise: Noise) -> float:
    """Samples per second, over the test graphs in turn."""
    draws = [(dense_draws(g, noise), torch.tensor(g.node_features).float()) for g in test]
    module.eval()

    @torch.no_grad()
    def vote(count: int) -> None:
        for first in range(0, count, 4 * BATCH):
            turns = (draws[i % len(draws)] for i in range(first, min(count, first + 4 * BATCH)))
            data = [Data(x, torch.from_numpy(np.array(draw().nonzero()))) for draw, x in turns]
            for batch in DataLoader(data, batch_size=BATCH):
                module(batch.x, batch.edge_index, batch.batch).argmax(1)

    return rate(vote, start=4 * BATCH)


def rows(data: Path) -> Iterator[Row]:
    hot = np.eye(LABELS)
    labelled = load(data / "MUTAG")
    mutag = Dataset(g.replace(node_features=hot[g.node_labels], node_labels=None) for g in labelled)
    train, test = mutag.split()
    noise, products = Noise.uniform(add=0.2, delete=0.04), product_rate()
    nodes = np.mean([graph.num_nodes for graph in test])
    torch.manual_seed(0)

    def row(name: str, model: object, samples: int, pipeline: float, work: float, goal: str) -> Row:
        """`work` is the multiplications per node that no sample can share with another."""
        ours = certify_rate(Smoothed(model, noise, classes=[-1, 1]), test, samples)
        share = f"{ours * nodes * work / products:.1%} of the matrix-product rate"
        return speed_row(f"{name}, MUTAG, add=0.2,delete=0.04", ours, pipeline, goal, share)

    gcn, gin = PaperGCN(), DeepGIN()
    # A column for a label that the graph lacks is all zeros, and costs nothing.
    work = UNITS * np.mean([graph.node_features.any(axis=0).sum() for graph in test])
    pipeline = pipeline_rate(gcn, test, noise)
    built_in = models.GCN(epochs=20).fit(train, noise=noise)
    yield row("The paper's GCN, built in", built_in, 100_000, pipeline, work, ">= 100")
    yield row("The paper's GCN, a user's module", gcn, 100_000, pipeline, work, ">= 100")
    ordinary = models.PyG(gcn, fast=False)
    yield row("The paper's GCN, fast path off", ordinary, 10_000, pipeline, work, ">= 10")
    pipeline = pipeline_rate(gin, test, noise)
    found = row(
        "GIN (3 layers of 64), a user's module", gin, 5_000, pipeline, work + 5 * UNITS**2, ""
    )
    yield found._replace(limit=f"{found.limit} (target: 55%)")
