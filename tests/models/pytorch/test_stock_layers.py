"""PyG's layers give their own scores on graphs unlike the probe, or name why they fall back."""

import pytest
import torch
from torch_geometric import nn

from graphcert import models
from tests.models.pytorch.modules import DELETING, Net, own_scores, scores, scrambled, vouched
from tests.models.pytorch.test_sharing import EDGES, MOLECULE, near, twins

# It has no self loop, and its samples have no isolated node.
COMPLETE = twins(7, [(u, v) for u in range(7) for v in range(u)])
PROBE = DELETING.sample(COMPLETE, 8, seed=0)
GRAPHS = [MOLECULE, twins(9, EDGES, directed=True), twins(1, [(0, 0)]), twins(3, [])]


def mlp(inputs, outputs=8):
    return nn.MLP([inputs, 8, outputs], norm=None)


def plain(conv, x, d):
    return conv(x, d.edge_index)


def featured(conv, x, d):
    return conv(x, d.edge_index, d.edge_attr)


def weighted(conv, x, d):
    return conv(x, d.edge_index, d.edge_attr[:, 0].abs())


def typed(conv, x, d):
    return conv(x, d.edge_index, (d.edge_attr[:, 0] > 0).long())


def with_first(conv, x, d):
    return conv(x, x, d.edge_index)


def placed(conv, x, d):
    return conv(x, d.x, d.edge_index)


FAST = {
    "AGNN": (nn.AGNNConv, plain),
    "APPNP": (lambda: nn.APPNP(3, 0.1), plain),
    "AntiSymmetric": (lambda: nn.AntiSymmetricConv(8), plain),
    "CG": (lambda: nn.CGConv(8, 2, batch_norm=True), featured),
    "DirGNN": (lambda: nn.DirGNNConv(nn.GCNConv(8, 8)), plain),
    "EG": (lambda: nn.EGConv(8, 8, ["symnorm", "max"], 2), plain),
    "Edge": (lambda: nn.EdgeConv(mlp(16)), plain),
    "FA": (lambda: nn.FAConv(8), with_first),
    "FeaSt": (lambda: nn.FeaStConv(8, 8, 2), plain),
    "FiLM": (lambda: nn.FiLMConv(8, 8), plain),
    "GAT": (lambda: nn.GATConv(8, 4, 2, edge_dim=2, flow="target_to_source"), featured),
    "GATv2": (lambda: nn.GATv2Conv(8, 4, 2, edge_dim=2, fill_value="min"), featured),
    "GCN": (lambda: nn.GCNConv(8, 8, improved=True), weighted),
    "GEN": (lambda: nn.GENConv(8, 8, edge_dim=2, msg_norm=True), featured),
    "GMM": (lambda: nn.GMMConv(8, 8, 2, 3), featured),
    "GatedGraph": (lambda: nn.GatedGraphConv(8, 2), plain),
    "General": (lambda: nn.GeneralConv(8, 8, 2, attention=True, directed_msg=False), featured),
    "LE": (lambda: nn.LEConv(8, 8), weighted),
    "LG": (nn.LGConv, plain),
    "MixHop": (lambda: nn.MixHopConv(8, 4, [0, 2]), plain),
    "NN": (lambda: nn.NNConv(8, 8, mlp(2, 64)), featured),
    "PDN": (lambda: nn.PDNConv(8, 8, 2, 4), featured),
    "PointNet": (lambda: nn.PointNetConv(mlp(11)), placed),
    "PointTransformer": (lambda: nn.PointTransformerConv(8, 8), placed),
    "ResGatedGraph": (lambda: nn.ResGatedGraphConv(8, 8, edge_dim=2), featured),
    "SG": (lambda: nn.SGConv(8, 8, 2), plain),
    "SSG": (lambda: nn.SSGConv(8, 8, 0.2, 2), weighted),
    "Simple": (lambda: nn.SimpleConv("mean", "self_loop"), weighted),
    "SuperGAT": (lambda: nn.SuperGATConv(8, 8), plain),
    "TAG": (lambda: nn.TAGConv(8, 8), weighted),
    "Transformer": (lambda: nn.TransformerConv(8, 4, 2, beta=True, edge_dim=2), featured),
    "WLContinuous": (nn.WLConvContinuous, weighted),
}
ORDINARY = {
    "ARMA": (lambda: nn.ARMAConv(8, 8), plain, "unsqueeze"),
    "Cheb": (lambda: nn.ChebConv(8, 8, 3), plain, "max"),
    "ClusterGCN": (lambda: nn.ClusterGCNConv(8, 8), plain, "add_"),
    "GCN2": (lambda: nn.GCN2Conv(8, 0.1), with_first, "__getitem__"),
    "Hypergraph": (lambda: nn.HypergraphConv(8, 8), plain, "numel"),
    "MF": (lambda: nn.MFConv(8, 8), plain, "new_empty"),
    "RGAT": (lambda: nn.RGATConv(8, 8, 2), typed, "index_select"),
    "RGCN": (lambda: nn.RGCNConv(8, 8, 2), typed, "scatter"),
}


def twice(make, call):
    def body(m, data):
        return m.read(call(m.conv, call(m.conv, m.embed(data.x), data).tanh(), data), data)

    return scrambled(Net(make(), nn.global_add_pool, body=body, embed=torch.nn.Linear(3, 8)))


@pytest.mark.parametrize("name", FAST)
def test_a_stock_layer_gives_its_own_scores(name):
    module = twice(*FAST[name])
    with models.PyG(module, batch_size=8).prepared_to_vote([PROBE], None) as running:
        assert "fast path)" in repr(running)
        for graph in GRAPHS:
            samples = DELETING.sample(graph, 12, seed=1)
            ways, expected = list(running.fast.by_each_runner(samples)), own_scores(module, samples)
            assert ways and all(near(way, expected) for way in ways)


@pytest.mark.parametrize("name", ORDINARY)
def test_a_stock_layer_that_falls_back_names_the_call(name):
    make, call, cause = ORDINARY[name]
    path = scores(vouched(models.PyG(twice(make, call), batch_size=8), COMPLETE), PROBE)[1]
    assert f"ordinary path: it calls {cause})" in path
