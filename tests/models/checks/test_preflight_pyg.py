"""Faults of PyG modules that no layer's type or setting shows, so that only behaviour can."""

import pytest
import torch
from torch_geometric import nn
from torch_geometric.transforms import OneHotDegree

from graphcert import GraphCertError, GraphCertWarning, Noise, Smoothed, models
from tests.builders import random_graph

pytestmark = pytest.mark.filterwarnings("error::graphcert.GraphCertWarning")

GRAPHS = [random_graph(9 + i % 3, seed=i) for i in range(6)]
NOISES = [Noise.uniform(flip=0.1), Noise.uniform(flip=0)]


class Net(torch.nn.Module):
    def __init__(self, width=3):
        super().__init__()
        torch.manual_seed(0)
        self.conv, self.head = nn.GraphConv(width, 8), torch.nn.Linear(8, 2)

    def forward(self, x, edge_index, batch):
        return self.head(nn.global_add_pool(self.embed(x, edge_index).relu(), batch))

    def embed(self, x, edge_index):
        return self.conv(x, edge_index)


class Standardises(Net):
    def embed(self, x, edge_index):
        x = self.conv(x, edge_index)
        return x - x.mean(dim=0)


class KeepsItsFirstGraph(Net):
    first = None

    def embed(self, x, edge_index):
        self.first = edge_index if self.first is None else self.first
        return self.conv(x, self.first[:, (self.first < len(x)).all(dim=0)])


class KeepsAnAverage(Net):
    average = 0.0

    def embed(self, x, edge_index):
        x = self.conv(x, edge_index)
        earlier, self.average = self.average, 0.5 * (self.average + x.mean().item())
        return x - earlier


class DropsOut(Net):
    def embed(self, x, edge_index):
        return torch.nn.functional.dropout(self.conv(x, edge_index))


class NeverPools(Net):
    def forward(self, x, edge_index, batch):
        return self.head(self.conv(x, edge_index))


class IgnoresEdges(Net):
    def embed(self, x, edge_index):
        return self.conv.lin_root(x)


def certify(module, noise=NOISES[0], graphs=GRAPHS, fast=True, **options):
    return Smoothed(models.PyG(module, fast=fast), noise, **options).certify(graphs, samples=20)


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        (Standardises, "other samples in the call"),
        (KeepsItsFirstGraph, "reads it in later ones"),
        (KeepsAnAverage, "reads it in later ones"),
        (DropsOut, "deterministic=False"),
        (NeverPools, "row"),
    ],
)
def test_unsound_modules_are_refused(kind, cause, noise, fast):
    with pytest.raises(GraphCertError, match=cause):
        certify(kind(), noise, fast=fast)


@pytest.mark.parametrize("noise", NOISES)
def test_untrained_and_declared_random_modules_pass(noise):
    assert len(certify(Net(), noise)) == len(certify(Net(), noise, fast=False)) == len(GRAPHS)
    assert certify(DropsOut(), noise, deterministic=False)[0].samples == 20


def test_a_module_that_ignores_edges_gets_a_warning():
    with pytest.warns(GraphCertWarning, match="never reacted"):
        certify(IgnoresEdges())


def test_one_hot_degrees_baked_into_x_get_a_warning():
    graphs = [OneHotDegree(10)(graph.to_pyg()) for graph in GRAPHS]
    with pytest.warns(GraphCertWarning, match="computed from the clean edges"):
        certify(Net(11), graphs=graphs)
