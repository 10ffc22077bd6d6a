import random

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch_geometric import nn

from graphcert import Smoothed, models
from graphcert.models._torch import batches, fused
from tests.models.pytorch.modules import (
    DELETING,
    NOISE,
    Net,
    close,
    graph,
    own_scores,
    scores,
    scrambled,
)

LAYERS = {
    "gcn": lambda k: nn.GCNConv(k, 8),
    "gcn, not normalised": lambda k: nn.GCNConv(k, 8, normalize=False, bias=False),
    "gin": lambda k: nn.GINConv(nn.MLP([k, 8, 8]), eps=0.3, train_eps=True),
    "sage": lambda k: nn.SAGEConv(k, 8),
    "sage, no root": lambda k: nn.SAGEConv(k, 8, aggr="sum", root_weight=False),
    "graph": lambda k: nn.GraphConv(k, 8),
}
POOLS = [nn.global_add_pool, nn.global_mean_pool, nn.global_max_pool]


def agrees_on_unlike_graphs(module, columns=3, call=None):
    probes = [DELETING.sample(graph(columns=columns), 4, seed=0)]
    with models.PyG(scrambled(module)).prepared_to_vote(probes, None) as running:
        assert "fast path)" in repr(running)
        for n, directed in [(1, False), (7, False), (12, True)]:
            unlike = graph(n, seed=n, columns=columns, directed=directed, loops=True)
            samples = NOISE.sample(unlike, 70, seed=1)
            expected = own_scores(module, samples, call)
            ways = [running(samples), *running.fast.by_each_runner(samples)]
            assert all(close(way, expected) for way in ways)


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize(("pool", "columns"), list(zip(POOLS, [3, 9, 20], strict=True)))
def test_one_layer_agrees_with_pyg(layer, pool, columns):
    agrees_on_unlike_graphs(Net(LAYERS[layer](columns), pool), columns)


@pytest.mark.parametrize("pool", [*POOLS, nn.MeanAggregation(), nn.MaxAggregation()])
@pytest.mark.parametrize("relu", [functional.relu, lambda x: x])
def test_the_fused_kernel_agrees_over_several_passes(pool, relu, monkeypatch):
    calls, kernel = [], fused.pooled_convolution
    monkeypatch.setattr(fused, "pooled_convolution", lambda *a: calls.append(1) or kernel(*a))
    module = Net(pool=pool, body=lambda m, d: m.read(relu(m.conv(d.x, d.edge_index)), d))
    samples = NOISE.sample(graph(5), 330, seed=0)
    assert close(scores(models.PyG(scrambled(module)), samples)[0], own_scores(module, samples))
    assert calls


def test_a_deep_module_with_skips_and_norms_agrees():
    def body(m, data):
        data = data.to(m.head.weight.device)
        first = m.embed(data.x.float())
        x = functional.elu(m.norm(m.second(first, data.edge_index)), 0.5)
        x += first
        y = m.layer_norm(m.third(x, data.edge_index)) * m.gain / 2
        y = functional.dropout(functional.leaky_relu(y, 0.2, True), 0.5, training=m.training)
        pooled = [nn.global_add_pool(x.relu(), data.batch, data.num_graphs), m.pool(y, data.batch)]
        return m.out(torch.cat([*pooled, m.pool(first, data.batch)], dim=-1)).log_softmax(-1)

    parts = {
        "embed": torch.nn.Linear(3, 8),
        "second": nn.GCNConv(8, 8),
        "third": nn.SAGEConv(8, 8),
        "norm": nn.BatchNorm(8),
        "layer_norm": torch.nn.LayerNorm(8),
        "gain": torch.nn.Parameter(torch.rand(8)),
        "out": torch.nn.Linear(24, 3),
    }
    agrees_on_unlike_graphs(Net(body=body, **parts))


def test_pygs_own_stacks_agree():
    stack = nn.GIN(3, 8, 3, norm="batch_norm", jk="cat", dropout=0.5)
    agrees_on_unlike_graphs(Net(stack))
    steps = [
        (nn.GCNConv(3, 8), "x, edge_index -> x"),
        torch.nn.ReLU(inplace=True),
        (nn.global_mean_pool, "x, batch -> x"),
        torch.nn.Linear(8, 2),
    ]
    module = nn.Sequential("x, edge_index, batch", steps)
    agrees_on_unlike_graphs(module, call=lambda b: module(b.x, b.edge_index, b.batch))


def plain(m, data):
    return m.read(m.hidden(data), data)


def counting(m, data):
    m.calls += 1
    return plain(m, data) * (1 if m.calls < 1_000 else -1)


class Changed(nn.GCNConv):
    def message(self, x_j, edge_weight):
        return (edge_weight.view(-1, 1) * x_j).clamp(max=0.3)


def hooked():
    layer = nn.GraphConv(3, 8)
    layer.register_aggregate_forward_hook(lambda layer, given, out: out.clamp(max=0.3))
    return Net(layer)


@pytest.mark.parametrize(
    "make",
    [lambda: Net(Changed(3, 8)), hooked, lambda: Net(nn.GCNConv(3, 8, flow="target_to_source"))],
)
def test_a_changed_layer_is_not_taken_for_pygs_own(make):
    agrees_on_unlike_graphs(make())


# Each equals a plain GCN or the like on the probes, so only its make-up can give it away.
DISGUISED = {
    "size of x": lambda: Net(body=lambda m, d: plain(m, d) * (1 if len(d.x) < 9e9 else -1)),
    "num_nodes": lambda: Net(body=lambda m, d: plain(m, d) * (1 if d.num_nodes != 1 else -1)),
    "num_graphs": lambda: Net(body=lambda m, d: plain(m, d) * (1 if d.num_graphs < 999 else -1)),
    "num_edges": lambda: Net(body=lambda m, d: plain(m, d) * (1 if d.num_edges < 9e9 else -1)),
    "a value": lambda: Net(body=lambda m, d: plain(m, d) * (1 if d.x.max() < 50 else -1)),
    "batch mates": lambda: Net(body=lambda m, d: plain(m, d) + 0 * plain(m, d).softmax(0)),
    "earlier calls": lambda: Net(body=counting, calls=0),
    "python's random": lambda: Net(body=lambda m, d: plain(m, d) * (random.random() < 2)),
    "its own generator": lambda: Net(
        body=lambda m, d: plain(m, d) * (m.random.random() < 2), random=np.random.default_rng(0)
    ),
    "dropout": lambda: Net(body=lambda m, d: functional.dropout(plain(m, d), 1e-12)),
}


@pytest.mark.parametrize("kind", DISGUISED)
def test_what_the_probes_cannot_show_takes_the_ordinary_path(kind):
    module, samples = DISGUISED[kind](), NOISE.sample(graph(), 8, seed=0)
    found, path = scores(models.PyG(module, batch_size=8), samples)
    assert "ordinary path: " in path
    assert close(found, own_scores(module, samples))


def test_a_wrong_fast_path_is_caught_on_real_samples(monkeypatch):
    kernel = fused.pooled_convolution
    monkeypatch.setattr(fused, "pooled_convolution", lambda *a: 1.01 * kernel(*a))
    assert "scores differ" in scores(models.PyG(Net()), NOISE.sample(graph(), 8, seed=0))[1]


def test_votes_do_not_depend_on_the_path_the_batch_size_or_the_workers():
    module, graphs = Net(), [graph(seed=3), graph(seed=4)]
    with torch.no_grad():  # So that both classes get votes.
        samples = NOISE.sample(graphs[0], 99, seed=0)
        module.head.bias -= torch.tensor(own_scores(module, samples).mean(axis=0))
    settings = [({}, 1), ({}, 2), ({"fast": False}, 2), ({"fast": False, "batch_size": 37}, 1)]
    runs = [
        Smoothed(models.PyG(module, **options), NOISE).certify(
            graphs, samples=600, seed=0, workers=workers
        )
        for options, workers in settings
    ]
    assert min(runs[0][0].votes.values()) > 50
    assert all([c.votes for c in run] == [c.votes for c in runs[0]] for run in runs)
    assert runs[0].settings.model == "PyG(Net, fast path)"
    assert runs[2].settings.model == "PyG(Net, ordinary path)"


def test_the_aggregation_for_devices_equals_the_compiled_one(monkeypatch):
    monkeypatch.setattr(batches._Aggregate, "apply", batches.spread_on_device)
    agrees_on_unlike_graphs(Net(nn.GCN(3, 8, 2)))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("fast", [True, False])
def test_cuda_agrees_and_gives_the_module_back(fast):
    module, samples = Net(nn.GIN(3, 8, 2, norm="batch_norm")), NOISE.sample(graph(), 200, seed=0)
    found, path = scores(models.PyG(module, fast=fast), samples, device="cuda")
    assert ("fast path" in path) == fast
    assert {tensor.device.type for tensor in module.state_dict().values()} == {"cpu"}
    assert close(found, own_scores(module, samples))


def test_a_cast_after_a_layer_in_double_precision_is_not_dropped():
    def body(net, data):
        return net.head(net.pool(net.conv(data.x * net.wide, data.edge_index).float(), data.batch))

    module = Net(nn.GINConv(torch.nn.Identity()), body=body)
    module.register_buffer("wide", torch.ones(8, dtype=torch.float64))
    samples = NOISE.sample(graph(columns=8), 5, seed=0)
    assert close(scores(models.PyG(module), samples)[0], own_scores(module, samples))
