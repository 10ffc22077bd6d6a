"""Modules that rank nodes, on graphs whose equal rows make ties."""

import numpy as np
import pytest
import torch
from torch_geometric import nn
from torch_geometric.data import Batch
from torch_geometric.nn.pool.select.topk import topk

from graphcert import GraphCertError, Smoothed, models
from tests.builders import random_graph
from tests.models.pytorch.modules import NOISE, Net, close, graph, own_scores, scores


def with_equal_rows(n, seed=0):
    return random_graph(n, seed=seed).replace(node_features=np.eye(3)[np.arange(n) % 3], y=0)


def pooling(layer=nn.TopKPooling, norm=None):
    def body(m, d):
        x, edge_index, _, batch, *_ = m.select(d.x, d.edge_index, batch=d.batch)
        hidden = m.conv(x, edge_index).relu()
        return m.head(m.pool(hidden if norm is None else m.norm(hidden), batch))

    return Net(body=body, select=layer(3), norm=norm)


def by_function():
    def body(m, d):
        kept = topk(d.x[:, 0], 0.3, d.batch)
        return m.head(m.pool(m.hidden(d)[kept], d.batch[kept]))

    return Net(body=body)


def sort_pooling():
    return Net(nn.GCNConv(3, 4), nn.SortAggregation(2))


@torch.no_grad()
def alone(module, samples):
    return torch.cat([module(Batch.from_data_list([data])) for data in samples.pyg()]).numpy()


@pytest.mark.parametrize(
    "build", [pooling, lambda: pooling(nn.SAGPooling), by_function, sort_pooling]
)
def test_each_sample_is_scored_alone_and_the_run_says_so(build):
    module, samples = build().eval(), NOISE.sample(with_equal_rows(12), 20, seed=0)
    # The probe has no ties, and must not be taken for a sign that no graph has.
    found = scores(models.PyG(module, batch_size=64), samples, [NOISE.sample(graph(), 4, seed=0)])
    assert close(found[0], alone(module, samples))
    run = Smoothed(module, NOISE).certify([with_equal_rows(12)], samples=20, seed=0)
    assert "one sample at a time" in run.settings.model


def test_a_batch_would_break_those_ties_otherwise():
    module, samples = pooling(), NOISE.sample(with_equal_rows(12), 20, seed=0)
    assert not close(own_scores(module, samples), alone(module, samples))


@pytest.mark.parametrize("norm", [lambda: nn.GraphNorm(8), nn.PairNorm])
def test_a_normalisation_that_mixes_samples_is_still_refused(norm):
    with pytest.raises(GraphCertError, match="statistics of the batch"):
        Smoothed(pooling(norm=norm()), NOISE).certify([with_equal_rows(12)], samples=20)
