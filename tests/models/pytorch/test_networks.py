import numpy as np
import pytest
import torch
from torch_geometric import nn

from graphcert import Graph, GraphCertError, Noise, Smoothed, models
from graphcert._graphs.dataset import Dataset
from graphcert.models._torch import training
from graphcert.models._torch.batches import Graphs
from tests.builders import sparse_or_dense
from tests.models.pytorch.modules import NOISE, Net, close, graph, own_scores, scores

LIGHT = Noise.uniform(flip=0.05)
QUICK = {"epochs": 25, "learning_rate": 0.02, "batch_size": 16, "pooling": "sum"}


@pytest.mark.parametrize(("kind", "directed"), [("GCN", False), ("GIN", False), ("GIN", True)])
def test_networks_learn_and_survive_saving(kind, directed, tmp_path):
    graphs = sparse_or_dense(100, directed=directed)
    model = getattr(models, kind)(layers=2, **QUICK).fit(graphs[:70], noise=LIGHT)
    run = Smoothed(model, LIGHT).certify(graphs[70:], samples=100, seed=0)
    assert run.accuracy >= (0.9 if kind == "GIN" else 0.7)
    model.save(tmp_path / "model")
    again = Smoothed.load(tmp_path / "model").certify(graphs[70:], samples=100, seed=0)
    assert [c.votes for c in again] == [c.votes for c in run]


def test_a_network_fills_gaps_and_learns_from_where_they_are(tmp_path):
    def gapped(seed):
        x = np.column_stack([np.full(9, 0.1), np.full(9, np.nan), graph(seed=seed).node_features])
        x[:4, 2] = np.nan if seed % 2 else x[:4, 2]
        x[0, 0] = np.nan
        return graph(seed=seed, y=seed % 2).replace(node_features=x)

    model = models.GCN(hidden=8, **QUICK).fit([gapped(seed) for seed in range(16)])
    model.save(tmp_path / "model")
    for seed in (20, 21):
        x = gapped(seed).node_features.copy()
        x[0, 4] = np.nan  # Where training saw none.
        samples = LIGHT.sample(gapped(seed).replace(node_features=x), 2, seed=0)
        assert (model(samples).argmax(1) == seed % 2).all()
        assert np.array_equal(models.load(tmp_path / "model")(samples), model(samples))


def test_the_default_gcn_is_the_papers():
    graphs = [graph(seed=i, y=i % 2) for i in range(6)]
    model, module = models.GCN(epochs=2).fit(graphs), Net(nn.GCNConv(3, 64))
    module.head = torch.nn.Linear(64, 2)
    names = ["conv.lin.weight", "conv.bias", "head.weight", "head.bias"]
    module.load_state_dict(dict(zip(names, sum(model._weights, ()), strict=True)))
    standard = graphs[0].replace(node_features=model._encoding(graphs[0].nodes))
    expected = own_scores(module, NOISE.sample(standard, 70, seed=0))
    assert close(model(NOISE.sample(graphs[0], 70, seed=0)), expected)


@pytest.mark.parametrize("how", ["sum", "mean", "gcn"])
def test_the_gradient_of_aggregation_is_that_of_the_dense_product(how):
    edges = graph(directed=True, loops=True).edges
    graphs = Graphs(np.ascontiguousarray(edges.T), np.array([9]))
    x, direction = torch.rand(9, 4, requires_grad=True), torch.rand(9, 4)
    graphs.aggregate(x, how, 0.5).backward(direction)
    assert torch.allclose(x.grad, graphs.aggregate(torch.eye(9), how, 0.5).T @ direction)


def test_the_seed_alone_decides_the_weights_and_global_generators_are_left_alone():
    def fitted(seed):
        return (
            models.GIN(epochs=2).fit(sparse_or_dense(20), noise=LIGHT, seed=seed).content_digest()
        )

    before = torch.get_rng_state()
    first = fitted(0)
    assert torch.equal(before, torch.get_rng_state())
    torch.manual_seed(5)
    with torch.no_grad():
        assert first == fitted(0) != fitted(1)


def test_the_consistency_loss_brings_the_answers_for_copies_together():
    graphs, heavy = sparse_or_dense(40), Noise.uniform(flip=0.35)

    def spread(consistency):
        model = models.GIN(consistency=consistency, validation=0, **QUICK).fit(graphs, noise=heavy)
        return np.mean([np.diff(model(heavy.sample(g, 64, seed=0))).std() for g in graphs])

    assert spread(10) < spread(0) / 2


def test_every_epoch_has_fresh_noise():
    graphs = Dataset([graph(12), graph(12)])
    epochs = training._noisy_graphs(training.Encoding.of(graphs), graphs, NOISE, 0)
    assert len({edges.tobytes() for _ in range(40) for _, edges in next(epochs)}) == 80


def test_training_stops_early_and_keeps_the_best_epoch(monkeypatch):
    def fitted(epochs):
        losses = iter([3, 1, 2, 2, 2])
        monkeypatch.setattr(training, "_held_out_loss", lambda *_: next(losses))
        return models.GCN(epochs=epochs, patience=3).fit(sparse_or_dense(20))._state()["weight.0"]

    assert np.array_equal(fitted(500), fitted(2))
    assert not np.array_equal(fitted(2), fitted(1))


def test_nodes_without_labels_or_with_new_ones_and_empty_graphs_get_answers():
    bare = [g.replace(node_labels=None) for g in sparse_or_dense(40)]
    model = models.GIN(**QUICK).fit(bare)
    assert np.mean([a == g.y for a, g in zip(model.predict(bare), bare, strict=True)]) > 0.9
    assert set(model.predict([Graph(0, []), Graph(1, [])])) <= {"sparse", "dense"}
    labelled = models.GIN(**QUICK).fit([g.replace(node_labels=["old"] * g.num_nodes) for g in bare])
    assert labelled.predict(bare[0].replace(node_labels=["new"] * 9))[0] in ("sparse", "dense")


def test_bad_settings_and_features_are_refused():
    for settings in [{"pooling": "add"}, {"layers": 0}, {"learning_rate": 0}, {"validation": 2}]:
        with pytest.raises(GraphCertError, match=next(iter(settings))):
            models.GCN(**settings)
    with pytest.raises(GraphCertError, match="not trained"):
        Smoothed(models.GCN(), LIGHT).certify(graph())
    model = models.GCN(epochs=1).fit([graph(y=0), graph(y=1)])
    with pytest.raises(GraphCertError, match=r"rows of 4 numbers.* rows of 3 numbers"):
        model.predict(graph(columns=4))
    with pytest.raises(GraphCertError, match="differ in their number"):
        model.fit([graph(y=0), graph(y=1, columns=4)])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("kind", ["GCN", "GIN"])
def test_cuda_agrees(kind):
    graphs = sparse_or_dense(20)
    model, samples = getattr(models, kind)(epochs=2).fit(graphs), NOISE.sample(graphs[0], 200)
    assert close(scores(model, samples, device="cuda")[0], model(samples))
