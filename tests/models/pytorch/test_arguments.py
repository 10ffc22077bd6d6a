import pytest
import torch

from graphcert import GraphCertError, Smoothed, models
from tests.models.pytorch.modules import DELETING, NOISE, Net, close, graph, own_scores, scores


class Renamed(Net):
    def forward(self, h, edges, w=None, graph_of=None):
        return self.head(self.pool(self.conv(h, edges, w).relu(), graph_of))


class Starred(Renamed):
    def forward(self, *args, **kwargs):
        return super().forward(*args, **kwargs)


NAMES = {"h": "x", "edges": "edge_index", "graph_of": "batch"}


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize(
    ("kind", "arguments"),
    [(Renamed, NAMES), (Starred, NAMES), (Starred, ["x", "edge_index", None, "batch"])],
)
def test_names_and_positions_are_mapped(kind, arguments, fast):
    module, samples = kind(), NOISE.sample(graph(directed=True), 20, seed=0)
    expected = own_scores(module, samples, lambda d: module(d.x, d.edge_index, None, d.batch))
    found, path = scores(models.PyG(module, arguments=arguments, fast=fast, batch_size=8), samples)
    assert close(found, expected)
    assert ("fast path)" in path) == fast


def test_mapped_weights_are_edge_features():
    data, module = graph().to_pyg(), Renamed()
    data.edge_weight = 1 + data.edge_index.sum(0) / 10
    model = models.PyG(module, arguments={**NAMES, "w": "edge_weight"})
    samples = DELETING.sample(data, 9, seed=0)
    own = own_scores(module, samples, lambda d: module(d.x, d.edge_index, d.edge_weight, d.batch))
    assert close(model(samples), own) and model._reads_edge_features
    with pytest.raises(GraphCertError, match="which edges are original"):
        Smoothed(model, NOISE).certify([data], samples=10)


@pytest.mark.parametrize("kind", [Renamed, Starred])
def test_a_refusal_names_the_option(kind):
    with pytest.raises(GraphCertError, match="arguments="):
        Smoothed(kind(), NOISE).certify([graph()], samples=10)


@pytest.mark.parametrize(
    "arguments",
    [
        "x",
        [],
        [1],
        {"x": "h"},
        ["x", "y"],
        ["x", "normal adj"],
        ["x", "single sparse adj"],
        ["x", "adj gcn"],
        {"edges": "gcn"},
        ["edge_index"],
        ["x", "edge_index", None, "batch", "ptr"],
        ["adj", "gcn adj"],
    ],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(GraphCertError, match="arguments"):
        models.PyG(Renamed(), arguments=arguments)


def test_the_fingerprint_follows_the_arguments():
    module = Starred()
    given = [None, NAMES, {**NAMES, "h": "pos"}, ["x", "adj"], ["x", "gcn adj"], ["adj", "x"]]
    assert len({models.PyG(module, arguments=a).content_digest() for a in given}) == len(given)


def test_losses_may_follow_the_scores():
    plain, samples = Net(), NOISE.sample(graph(), 9, seed=0)
    module = Net(plain.conv, head=plain.head, body=lambda m, d: (plain(d), torch.tensor(1.0), 0))
    assert close(models.PyG(module)(samples), own_scores(plain, samples))
