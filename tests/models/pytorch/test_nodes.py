"""Modules that return a row for each node."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric import nn
from torch_geometric.data import Data

from graphcert import FeatureRegion, GraphCertError, Noise, Region, Smoothed, Verified, models
from graphcert._noise.samples import chunks
from graphcert.models._checks import preflight as checks
from tests.builders import communities, random_graph
from tests.models.pytorch.modules import vouched
from tests.models.pytorch.random_modules import JUMPS, LAYERS, ROWS, Assembled, Part

GRAPH = communities(60, classes=(0, 1, 2))
NOISE = Noise.uniform(add=0.005, delete=0.4)


class Unpooled(Assembled):
    def __init__(self, blocks, jump):
        super().__init__(blocks, jump, "sum")
        self.readout = Part(lambda m, x, d: x)


class Net(torch.nn.Module):
    def __init__(self, **options):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.second = nn.GCNConv(12, 8, **options), nn.GCNConv(8, 3, **options)

    def forward(self, x, edge_index):
        x = torch.nn.functional.dropout(self.first(x, edge_index).relu(), training=self.training)
        return self.second(x, edge_index).log_softmax(dim=1)


class Centred(Net):
    def forward(self, x, edge_index):
        return super().forward(x - x.mean(0), edge_index)


class Learnt(Net):
    """It knows the nodes of one graph by their positions."""

    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(60, 12)

    def forward(self, x, edge_index):
        return super().forward(self.table.weight, edge_index)


class Dense(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.DenseGCNConv(12, 3)

    def forward(self, x, adj):
        return self.conv(x, adj)


def with_everything(directed):
    graph, random = random_graph(14, 0.15, directed=directed, labels=0), np.random.default_rng(0)
    edges = [*graph.edges, (2, 2), (5, 5)]
    return graph.replace(
        edges=edges,
        node_features=random.normal(size=(14, 3)),
        node_attrs={"kind": random.integers(2, size=14)},
        edge_features=random.normal(size=(len(edges), 2)),
    )


def check_rows(blocks, jump, directed, delete):
    torch.manual_seed(0)
    samples = Noise.uniform(delete=delete).sample(with_everything(directed), 70, seed=0)
    model = vouched(models.PyG(Unpooled(blocks, jump)), with_everything(directed)).for_nodes()
    nodes = np.array([9, 2, 4])
    with model.prepared_to_vote([next(chunks(samples, 4))], None) as running:
        assert repr(running).endswith("fast path)")
        own = running.by_itself().rows(samples, nodes)
        assert np.allclose(running.local.rows(samples, nodes), own, 1e-3, 1e-4)


@pytest.mark.parametrize("layer", LAYERS)
def test_each_layer_gives_the_modules_own_rows(layer):
    check_rows([(layer, "relu", True)] * 2, "last", directed=True, delete=0.1)


@settings(max_examples=20)
@given(
    st.lists(
        st.tuples(st.sampled_from(list(LAYERS)), st.sampled_from(list(ROWS)), st.booleans()),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from(list(JUMPS)),
    st.booleans(),
    st.sampled_from([0.02, 0.5]),
)
def test_random_modules_give_their_own_rows(blocks, jump, directed, delete):
    check_rows(blocks, jump, directed, delete)


def certified(model, noise=NOISE, graph=GRAPH):
    return Smoothed(model, noise).certify_nodes(graph, range(0, 60, 3), samples=130, seed=0)


@pytest.mark.parametrize("features", [[], [FeatureRegion(add=0.05, delete=0.3, columns=range(6))]])
def test_the_fast_path_casts_the_modules_votes(features):
    noise = Noise([Region("all", add=0.005, delete=0.4), *features])
    fast, own = (certified(models.PyG(Net(), fast=fast), noise) for fast in (True, False))
    assert (fast.settings.model, own.settings.model) == (
        "PyG(Net, fast path)",
        "PyG(Net, ordinary path)",
    )
    assert [c.votes for c in fast] == [c.votes for c in own]


@pytest.mark.parametrize("kind", [Centred, Learnt, Dense])
def test_any_other_module_runs_itself_on_the_whole_graph(kind, monkeypatch):
    monkeypatch.setattr(checks, "_LARGE", 10)
    monkeypatch.setattr(checks, "_PIECE", 40)
    module, data = kind().eval(), GRAPH.to_pyg()
    assert "ordinary path" in certified(module).settings.model
    edges = (
        torch.tensor(Noise.uniform().sample(GRAPH, 1).dense()) if kind is Dense else data.edge_index
    )
    own = module(data.x, edges).reshape(60, 3).argmax(dim=1).tolist()
    assert Verified(module).predict_nodes(GRAPH, range(60)) == own


def test_on_a_large_graph_a_local_module_is_checked_on_a_piece(monkeypatch):
    sizes = []

    class Watched(Net):
        def forward(self, x, edge_index):
            sizes.append(x.__len__() if type(x) is torch.Tensor and not sizes else sizes[0])
            return super().forward(x, edge_index)

    usual = certified(Net())
    monkeypatch.setattr(checks, "_LARGE", 10)
    monkeypatch.setattr(checks, "_PIECE", 40)
    assert [c.votes for c in certified(Watched())] == [c.votes for c in usual]
    assert sizes[0] == 40


def test_a_subclass_of_data_is_checked_whole_however_large(monkeypatch):
    class Scaled(Data):
        @property
        def scale(self):
            return -1

    class Reading(Net):
        def forward(self, data):
            return super().forward(data.x, data.edge_index) * getattr(data, "scale", 1)

    monkeypatch.setattr(checks, "_LARGE", 10)
    monkeypatch.setattr(checks, "_PIECE", 40)
    data = GRAPH.to_pyg()
    with pytest.raises(GraphCertError, match="PyG's own Batch"):
        Verified(Reading()).certify_nodes(Scaled(data.x, data.edge_index), [0], budget=0)


def test_pyg_data_with_masks_works_as_it_is():
    data = GRAPH.to_pyg()
    data.train_mask, data.test_mask = torch.arange(60) < 30, torch.arange(60) >= 30
    run = Smoothed(Net(), NOISE).certify_nodes(data, data.test_mask, samples=64, baselines="train")
    assert [c.y for c in run] == GRAPH.node_y[30:].tolist()
    assert run.baselines["edge_blind"] > 0.4


def test_a_module_that_caches_or_pools_is_refused():
    class Pooled(Net):
        def forward(self, x, edge_index):
            return super().forward(x, edge_index).mean(0, keepdim=True)

    with pytest.raises(GraphCertError, match="cached=True"):
        certified(Net(cached=True))
    with pytest.raises(GraphCertError, match="not a row per node"):
        certified(Pooled())


def test_repeated_edges_are_noticed_on_a_large_graph_too(monkeypatch):
    monkeypatch.setattr(checks, "_LARGE", 10)
    data = GRAPH.to_pyg()
    data.edge_index = torch.cat([data.edge_index, data.edge_index[:, :40]], dim=1)
    with pytest.raises(GraphCertError, match="Repeated edges"):
        certified(Net(), graph=data)
