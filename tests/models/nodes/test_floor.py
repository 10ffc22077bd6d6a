"""The floor for nodes, and the prior that shares it."""

import numpy as np
import pytest
from scipy import sparse

from graphcert import Graph, GraphCertError, NodeRegion, Noise, models
from graphcert._graphs.node_set import NodeSet
from graphcert._noise.samples import unperturbed
from graphcert.models._nodes import alike, floor, ridge
from graphcert.models._nodes.layers import Rows
from graphcert.models._nodes.prior import NodePrior
from graphcert.models._nodes.training_data import TrainingNodes


def topics(n=240, words=300):
    """Counts of words, of which each class prefers a third."""
    random, y = np.random.default_rng(0), np.arange(n) % 3
    x = random.poisson(np.where(np.arange(words) % 3 == y[:, None], 0.07, 0.025))
    return Graph(n, [(0, 1)], node_features=sparse.csr_array(x.astype(np.float32)), node_y=y)


GRAPH = topics()
TRAIN, TEST = NodeSet.of(GRAPH, range(90), range(150, 240)), np.arange(90, 240)


def test_every_fold_and_penalty_gets_the_solution_of_least_squares(monkeypatch):
    monkeypatch.setattr(ridge, "_TOLERANCE", 1e-4)
    monkeypatch.setattr(ridge, "_CLASSES", 2)
    random, y, fold = np.random.default_rng(0), np.arange(24) % 3, np.arange(24) // 6
    factors = [sparse.csr_array(random.random(s, np.float32) ** 9) for s in ((24, 30), (30, 50))]
    rows = (factors[0] @ factors[1]).toarray().astype(float)
    fits = ridge.ridge_layers(Rows(factors), y, fold)
    for penalty, fit in zip(ridge._PENALTIES[::-1] * rows.var(axis=0).sum(), fits, strict=True):
        for number, (weight, bias) in enumerate([fit.layer, *fit.folds], -1):
            x, wanted = rows[fold != number], np.eye(3)[y[fold != number]]
            centred = x - x.mean(axis=0)
            best = np.linalg.solve(centred.T @ centred + penalty * np.eye(50), centred.T @ wanted)
            scores = (rows - x.mean(axis=0)) @ best + wanted.mean(axis=0)
            assert np.allclose(rows @ weight + bias, scores, atol=2e-3)
            assert np.allclose(fit.held_out[fold == number], scores[fold == number], atol=2e-3)


@pytest.mark.parametrize("balanced", [False, True])
def test_the_prior_has_the_floor_and_its_beliefs(balanced):
    prior = NodePrior.of(nodes := TRAIN[np.arange(90) % 6 > 0], 0, balanced)
    model = models.EdgeBlind().fit(nodes, balanced=balanced)
    assert prior.floor.content_digest() == model.content_digest()
    beliefs = prior.head.beliefs(GRAPH.nodes)
    assert np.array_equal(beliefs.argmax(axis=1), model(unperturbed(GRAPH))[0].argmax(axis=1))
    right = beliefs[TEST].argmax(axis=1) == GRAPH.node_y[TEST]
    assert right.mean() > 0.7
    assert beliefs[TEST].max(axis=1).mean() == pytest.approx(right.mean(), abs=0.12)


def test_a_fold_is_scored_by_a_floor_that_never_saw_its_classes():
    prior, groups = NodePrior.of(TRAIN, 0, groups=np.arange(90) // 6), []
    for part, held in prior.folds():
        beliefs = part.head.beliefs(GRAPH.nodes._taken(np.arange(150)))[held.nodes]
        assert np.allclose(beliefs, prior.held_out[held.nodes], atol=1e-4)
        assert not part.floor.count_training_graphs(held)
        groups += set(held.nodes // 6)
    assert sorted(groups) == list(range(15))
    assert np.mean(prior.held_out.argmax(axis=1) == prior.targets) < 0.97
    with pytest.raises(GraphCertError, match="too few groups"):
        NodePrior.of(TRAIN, 0, groups=np.zeros(90, int))


def test_each_candidate_is_stored_whole_and_no_row_depends_on_the_others(monkeypatch):
    found = floor.candidates(TrainingNodes(TRAIN, None, 0))
    monkeypatch.setattr(alike, "POOL", 64)
    assert any(each.head.own and len(each.head.encoding.rarity) for each in found)
    for head, *_ in found:
        loaded, some = floor.EdgeBlindHead.from_state(head.state(), 3), np.array([201, 5, 8])
        every = head.scores_of(GRAPH.nodes, np.arange(240))
        assert np.array_equal(loaded.scores_of(GRAPH.nodes, some), every[some])


def test_only_the_same_training_data_shares_the_work(monkeypatch):
    asked = []
    monkeypatch.setattr(floor, "_trained", lambda *given: asked.append(floor._key(*given)))

    def key(nodes=range(30), hidden=range(40, 240), noise=None, fold=None, **changes):
        train = NodeSet.of(GRAPH.replace(**changes), nodes, hidden)
        floor.candidates(TrainingNodes(train, noise, 0), fold)
        return asked[-1]

    x, age = GRAPH.node_features.toarray(), np.arange(240)
    x[35, 0] += 1
    same = key(), key(edges=[(2, 3)]), key(noise=Noise.uniform(delete=0.5))
    assert len(set(same)) == 1
    others = [
        key(node_features=sparse.csr_array(x)),
        key(node_features=sparse.hstack([GRAPH.node_features, sparse.csr_array((240, 1))], "csr")),
        key(node_features=None),
        key(node_y=np.roll(GRAPH.node_y, 1)),
        *(key(node_labels=age % count) for count in (1, 2, 3)),
        *(key(node_attrs=each) for each in ({"age": age}, {"age": -age}, {"size": age})),
        key(range(3, 33)),
        key(hidden=range(41, 240)),
        key(fold=np.arange(30) // 6),
        key(noise=Noise([NodeRegion("nodes", drop=0.5)])),
    ]
    assert len({same[0], *others}) == 1 + len(others)


def test_the_floor_is_trained_once_and_no_caller_can_change_what_is_kept(monkeypatch):
    model = models.EdgeBlind().fit(TRAIN)
    digest, prior = model.content_digest(), NodePrior.of(TRAIN, 0)
    monkeypatch.setattr(floor, "_encodings", None)  # Training again would fail.
    for each in floor.candidates(TrainingNodes(TRAIN, None, 0)):
        for head in (each.head, *each.folds, model._node_head):
            for array in (*head.layers[0], head.encoding.words, each.held_out):
                array[...] = 0
    assert models.EdgeBlind().fit(TRAIN).content_digest() == digest
    assert np.array_equal(NodePrior.of(TRAIN, 0).held_out, prior.held_out)


@pytest.mark.parametrize("data", [{}, {"node_labels": np.arange(60) % 2}])
def test_the_order_of_nodes_that_are_all_alike_is_not_read(data):
    graph = Graph(60, [], node_y=np.arange(60) // 30, **data)
    found = floor.candidates(TrainingNodes(NodeSet.of(graph, range(60)), None, 0))
    assert not any(each.head.neighbours for each in found)
