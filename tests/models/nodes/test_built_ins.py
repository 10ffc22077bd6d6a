"""SGC, GCN and EdgeBlind on nodes."""

import numpy as np
import pytest
from scipy import sparse

from graphcert import FeatureRegion, GraphCertError, Noise, Region, Smoothed, Verified, load, models
from graphcert._noise.samples import chunks, unperturbed
from graphcert.models._nodes import local
from tests.builders import communities

GRAPH = communities(150)
TRAIN, _, TEST = GRAPH.split_nodes(per_class=15, seed=0)
NOISE = Noise([Region("edges", add=0.01, delete=0.3), FeatureRegion(add=0.02, delete=0.2)])
KINDS = {
    "SGC": models.SGC,
    "GCN": lambda: models.GCN(epochs=20, learning_rate=0.02),
    "EdgeBlind": models.EdgeBlind,
}


def accuracy(model, graph=GRAPH):
    return np.mean(Verified(model).predict_nodes(graph, TEST) == graph.node_y[TEST])


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("noise", [None, NOISE])
def test_it_learns_and_is_saved_whole(kind, noise, tmp_path):
    model = KINDS[kind]().fit_nodes(GRAPH, TRAIN, hidden=TEST, noise=noise)
    assert accuracy(model) > (0.5 if kind == "EdgeBlind" else 0.75)
    model.save(tmp_path / "model")
    loaded = models.load(tmp_path / "model")
    assert (loaded.noise, loaded.classes) == (noise, ("a", "b", "c"))
    assert np.array_equal(loaded(unperturbed(GRAPH)), model(unperturbed(GRAPH)))
    run = Smoothed(loaded, NOISE).certify_nodes(GRAPH, TEST, samples=100, seed=0)
    assert run.accuracy > 0.4


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_of_hidden_nodes_or_of_other_classes_reaches_it(kind):
    x, y = GRAPH.node_features.copy(), np.roll(GRAPH.node_y, 1)
    x[TEST], y[TRAIN] = 1 - x[TEST], GRAPH.node_y[TRAIN]
    edges = GRAPH.edges[~np.isin(GRAPH.edges, TEST).any(axis=1)]
    first, second = (
        KINDS[kind]().fit_nodes(graph, TRAIN, hidden=TEST, noise=Noise.uniform(delete=0.3))
        for graph in (GRAPH, GRAPH.replace(edges=edges, node_features=x, node_y=y))
    )
    assert first.content_digest() == second.content_digest()


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("noise", [Noise.uniform(add=0.0002, delete=0.01), NOISE])
@pytest.mark.parametrize("room", [1 << 23, 1 << 7])
def test_sgc_gives_the_scores_of_dense_matrices(directed, noise, room, monkeypatch):
    monkeypatch.setattr(local, "_VALUE_BYTES", room)
    graph = communities(40, directed=directed)
    graph = graph.replace(edges=[*graph.edges, (3, 3)])
    model = models.SGC(hops=3).fit_nodes(graph, range(40))
    head, samples, nodes = model._node_head, noise.sample(graph, 70, seed=0), np.array([7, 3, 30])
    found = head.fresh().rows(samples, nodes)
    for scores, one in zip(found, chunks(samples, 1), strict=True):
        one = next(iter(one)) if noise is NOISE else one
        loops = np.maximum.reduce([arcs := one.dense()[0], arcs.T, np.eye(40)])
        step = loops / np.sqrt(np.outer(loops.sum(axis=1), loops.sum(axis=1)))
        weight, bias = head.layers[0]
        dense = np.linalg.matrix_power(step, 3) @ (head.encoding(one.nodes) @ weight) + bias
        assert np.allclose(scores, dense[nodes], atol=1e-4)
        assert noise is NOISE or np.array_equal(scores, model(one)[0, nodes])


def test_sparse_features_give_what_dense_ones_do():
    thin = GRAPH.replace(node_features=sparse.csr_array(GRAPH.node_features))
    first, second = (models.SGC().fit_nodes(g, TRAIN)(unperturbed(g)) for g in (GRAPH, thin))
    assert np.allclose(first, second, atol=1e-4)


def test_nodes_without_features_are_read_by_labels_and_attributes():
    x = GRAPH.node_features
    bare = GRAPH.replace(
        node_features=None, node_labels=x[:, 0::3].sum(1), node_attrs={"b": x[:, 1::3]}
    )
    assert accuracy(models.SGC().fit_nodes(bare, TRAIN), bare) > 0.75
    with pytest.raises(GraphCertError, match="it has none for node_labels"):
        accuracy(models.SGC().fit_nodes(bare, TRAIN))


def test_edge_blind_is_proven_against_any_flips():
    run = Verified(models.EdgeBlind().fit_nodes(GRAPH, TRAIN)).certify_nodes(GRAPH, TEST, budget=9)
    assert run.certified_accuracy(np.inf) == run.accuracy


@pytest.mark.parametrize(
    ("graph", "hidden", "message"),
    [
        (GRAPH.replace(node_y=None), None, "have no classes"),
        (
            GRAPH.replace(node_y=[None, *GRAPH.node_y[1:]]),
            None,
            "1 of the 30 nodes to train on has ",
        ),
        (GRAPH.replace(node_y=[0] * 150), None, "two classes"),
        (GRAPH.replace(node_y=np.linspace(0, 1, 150)), None, "real values"),
        (GRAPH, [29, 30], "1 of the nodes to train on is also hidden"),
    ],
)
def test_training_refuses_what_it_cannot_learn_from(graph, hidden, message):
    with pytest.raises(GraphCertError, match=message):
        models.SGC().fit_nodes(graph, range(30), hidden=hidden)


def test_sgc_on_cora_is_as_accurate_as_published(data):
    cora = load(data / "cora_ml.npz", directed=False)[0]
    train, _, test = cora.split_nodes(per_class=20, seed=0)
    labels = Verified(models.SGC().fit_nodes(cora, train, hidden=test)).predict_nodes(cora, test)
    assert np.mean(labels == cora.node_y[test]) > 0.78
