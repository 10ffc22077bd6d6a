"""Where nodes have no data, SGC and GCN read the classes of the training nodes."""

import copy

import numpy as np
import pytest

from graphcert import (
    Graph,
    GraphCertError,
    NodeRegion,
    Noise,
    Partitioned,
    Region,
    Smoothed,
    Verified,
    models,
)
from graphcert._noise.samples import unperturbed
from graphcert._threats.pairs.flips import flipped
from graphcert.models._nodes.known import KnownClasses
from graphcert.models._nodes.sgc import _averaging, _Copy, _without_own
from tests.builders import communities

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")]

GRAPH = communities(120, node_features=None)
NAMED = GRAPH.replace(node_ids=[f"n{i}" for i in range(120)])
TRAIN, TEST = np.arange(60), np.arange(60, 120)


def answers(model, graph):
    return np.array(model.classes)[model(unperturbed(graph))[0].argmax(axis=1)]


@pytest.mark.parametrize("make", [models.SGC, lambda: models.GCN(epochs=15, learning_rate=0.02)])
@pytest.mark.parametrize("balanced", [False, True])
def test_it_learns_and_finds_its_nodes_in_another_graph(make, balanced, tmp_path):
    train = TRAIN[TRAIN % 6 > 0]
    make().fit_nodes(NAMED, train, hidden=TEST, balanced=balanced).save(tmp_path / "model")
    found = answers(model := models.load(tmp_path / "model"), NAMED)
    assert np.mean(found[TEST] == GRAPH.node_y[TEST]) > 0.8
    # In reverse, after a new node that is joined to another new one.
    later = Graph(122, [(0, 1), *(121 - NAMED.edges)], node_ids=["x", "y", *NAMED.node_ids[::-1]])
    assert answers(model, later)[:1:-1].tolist() == found.tolist()
    with pytest.raises(GraphCertError, match="node_ids"):
        Verified(model).predict_nodes(GRAPH, TEST)


def test_no_row_in_training_depends_on_its_own_class():
    copy = _Copy.of(None, _averaging(120, GRAPH.edges), 2, TRAIN)
    x = np.eye(3)[np.arange(120) % 3]
    rows = _without_own(copy, TRAIN, x)
    x[7] = x[8]
    changed = (_without_own(copy, TRAIN, x) != rows).any(axis=1)
    assert changed.any() and not changed[7]


def test_ids_are_found_whatever_the_others_are():
    known = KnownClasses.of(GRAPH.nodes, np.array([5, 2]), np.array([1, 0]))
    mixed = Graph(6, [], node_ids=["5", 2, 5.0, -2, "05", "2.0"])
    assert known(mixed.nodes).tolist() == [1, 0, 1, -1, -1, 0]
    assert known(GRAPH.nodes._taken(np.array([9, 5, 2]))._taken(np.array([1]))).tolist() == [1]
    assert known(GRAPH.nodes._alone(np.arange(7))._taken(np.arange(6))).max() == -1
    with pytest.raises(ValueError, match="of no class"):
        KnownClasses.stored(known.state(), 1)


def test_flips_get_the_verdicts_of_its_own_predictions():
    graph = communities(12, node_features=None)
    graph = graph.replace(edges=graph.edges[::2])
    model = models.SGC().fit_nodes(graph, range(6))
    run = Verified(model).certify_nodes(graph, range(12), budget=1, workers=1)
    every = np.argwhere(np.triu(np.ones((12, 12)), 1))
    same = np.array([answers(model, flipped(graph, pair[None])) for pair in every])
    same = (same == answers(model, graph)).all(axis=0)
    assert [c.certifies(1) for c in run] == same.tolist()
    assert 0 < same.sum() < 12


def test_attacks_on_nodes_need_ids_that_last():
    regions, budget = [Region("all"), NodeRegion("nodes")], {"nodes.delete": 1}
    dropping = Noise([NodeRegion("nodes", drop=0.5)])
    model = models.SGC().fit_nodes(GRAPH, TRAIN)
    with pytest.raises(GraphCertError, match="knows its training nodes by their ids"):
        Verified(model, regions).certify_nodes(GRAPH, TEST, budget=budget, workers=1)
    with pytest.raises(GraphCertError, match="knows its training nodes by their ids"):
        Smoothed(model, dropping).certify_nodes(GRAPH, TEST, samples=10, workers=1)
    assert not models.SGC().fit_nodes(GRAPH, TRAIN, noise=dropping).reads("node_ids")

    graph = NAMED._induced(np.arange(30))
    model = models.SGC().fit_nodes(graph, range(15))
    run = Verified(model, regions).certify_nodes(graph, range(30), budget=budget, workers=1)
    clean, same = answers(model, graph), np.ones(30, bool)
    for gone in range(30):
        kept = np.delete(np.arange(30), gone)
        same[kept] &= answers(model, graph._induced(kept)) == clean[kept]
    assert [c.certifies(budget) for c in run] == same.tolist()
    assert 0 < same.sum() < 30


def test_parts_keep_known_classes_even_if_a_new_node_turns_all_ids_into_text():
    graph = GRAPH.replace(node_ids=np.arange(120) + 100)
    vote = Partitioned(models.SGC(), [NodeRegion("nodes")], parts=3, by="nodes")
    run = vote.fit_nodes(graph, range(90)).certify_nodes(graph, range(90, 120), workers=1)
    assert run.accuracy > 0.7
    attacked = Graph(121, graph.edges, node_ids=[*map(str, graph.node_ids), "spam"])
    assert vote.predict_nodes(attacked, range(90, 120)) == [c.prediction for c in run]


@pytest.mark.parametrize("make", [models.SGC, models.Neighbours])
def test_a_copy_of_the_graph_gets_the_same_answers_whatever_its_ids_are(make):
    rows = GRAPH.replace(node_ids=np.column_stack([np.arange(120), np.zeros(120, int)]))
    model = make().fit_nodes(rows, TRAIN)
    tuples = GRAPH.replace(node_ids=[(np.int64(i), "0") for i in range(120)])
    assert model.reads("node_ids")
    assert answers(model, rows).tolist() == answers(model, tuples).tolist()

    objects = GRAPH.replace(node_ids=[object() for _ in range(120)])
    model = make().fit_nodes(objects, TRAIN)
    assert answers(model, objects).tolist() == answers(model, copy.deepcopy(objects)).tolist()


def test_verified_removals_show_a_users_model_no_ids_but_a_built_in_inside_it():
    """Without the last node, a reader takes the other ids for numbers."""
    graph = GRAPH._induced(np.arange(15)).replace(node_ids=[*map(str, range(100, 114)), "x"])
    attacked = graph._induced(np.arange(14)).replace(node_ids=range(100, 114))
    regions, budget = [Region("all"), NodeRegion("nodes")], {"nodes.delete": 1}
    inner = models.SGC().fit_nodes(graph, range(9))

    def by_type(samples):
        return np.full((len(samples), samples.num_nodes), int(samples.nodes.ids.dtype.kind == "U"))

    verified = Verified(by_type, regions, classes=[0, 1])
    (certificate,) = verified.certify_nodes(graph, [0], budget=budget, workers=1)
    assert certificate.certifies(budget)
    assert verified.predict_nodes(attacked, [0]) == [certificate.prediction]

    outer = Verified(lambda samples: inner(samples), regions, classes=inner.classes)
    assert outer.predict_nodes(graph, range(15)) == answers(inner, graph).tolist()
