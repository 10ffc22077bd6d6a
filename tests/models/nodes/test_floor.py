"""The floor for nodes, and the prior that shares it."""

import numpy as np
import pytest
from scipy import sparse

from graphcert import Graph, GraphCertError, models
from graphcert._graphs.node_set import NodeSet
from graphcert._noise.samples import unperturbed
from graphcert.models._nodes import alike, floor, ridge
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
    random, y, fold = np.random.default_rng(0), np.arange(24) % 3, np.arange(24) // 6
    factors = [sparse.csr_array(random.random(s, np.float32) ** 9) for s in ((24, 30), (30, 50))]
    rows = (factors[0] @ factors[1]).toarray().astype(float)
    fits = ridge.ridge_layers(factors, y, fold)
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


def test_only_the_same_training_data_shares_the_work():
    def trained(graph, nodes=range(30)):
        return floor.candidates(TrainingNodes(NodeSet.of(graph, nodes, range(40, 240)), None, 0))

    first, x = trained(GRAPH), GRAPH.node_features.toarray()
    assert trained(GRAPH.replace(edges=[(2, 3)])) is first
    x[35, 0] += 1
    for change in (
        {"node_features": sparse.csr_array(x)},
        {"node_y": np.roll(GRAPH.node_y, 1)},
        {"node_attrs": {"age": np.arange(240)}},
    ):
        assert trained(GRAPH.replace(**change)) is not first
    assert trained(GRAPH, range(3, 33)) is not first


@pytest.mark.parametrize("data", [{}, {"node_labels": np.arange(60) % 2}])
def test_the_order_of_nodes_that_are_all_alike_is_not_read(data):
    graph = Graph(60, [], node_y=np.arange(60) // 30, **data)
    found = floor.candidates(TrainingNodes(NodeSet.of(graph, range(60)), None, 0))
    assert not any(each.head.neighbours for each in found)
