"""Graphs that are verified together, against the search of each alone and against `predict`."""

import copy

import numpy as np
import pytest

from graphcert import Dataset, Graph, GraphCertError, NodeRegion, Verified, models
from graphcert._methods.verification import single_steps
from graphcert._methods.verification.verifying import Verifying
from graphcert.models._floor.edge_blind import constant
from graphcert.models._robust.wl_head import RobustHead
from tests.builders import all_pairs, random_graph

pytestmark = pytest.mark.slow

ANY = [NodeRegion("n", labels=[0, 1, 2])]
SOME = [NodeRegion("n", {"label": [0, 1]}, labels=[0, 2]), NodeRegion("rest", labels=[1, 2])]


def tying_model():
    """Few and small weights, so that some graphs are broken, some proven, and many tie."""
    weights = np.random.default_rng(0).choice([-1, 0, 1], (2, 1 << 20), p=[0.1, 0.8, 0.1])
    model = models.WL(rounds=2)
    model.classes = ("a", "b", "c")
    model._head = RobustHead(None, 2, np.array([0, 3, -1], np.int32), weights.astype("f4"), True)
    return model


MODEL = tying_model()


def with_floor():
    """It favours the first class on large graphs, and the last on small ones."""
    floor, model = constant(Dataset([Graph(1, [], y=y) for y in "abc"])), copy.copy(MODEL)
    floor._linear[0], floor._linear[2] = (0.3, -1.2), (-0.3, 1.2)
    model._head = MODEL._head._replace(floor=floor, weights=MODEL._head.weights * 2**13)
    return model


def mixed_graphs(directed=False):
    """With self loops, none or all edges, and labels of two types."""
    graphs = []
    for seed in range(40):
        graph = random_graph(seed % 8, seed % 5 / 4, seed=seed, directed=directed, name=str(seed))
        loops = [(node, node) for node in range(seed % 3, graph.num_nodes, 3)]
        labels = graph.node_labels.astype(float if seed > 30 else int)
        graphs.append(graph.replace(edges=[*graph.edges.tolist(), *loops], node_labels=labels))
    return graphs


def described(run):
    return [(c.prediction, c._capacity, c._proof.stored([]), repr(c)) for c in run]


@pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")
@pytest.mark.parametrize(
    ("regions", "budget", "directed", "limit"),
    [
        (None, 1, False, 100),
        (None, 1, True, 25),
        (None, {"add": 1, "delete": 0}, False, 100),
        (None, {"delete": 1}, True, 100),
        (ANY, {"n.label": 1}, False, 100),
        (ANY, {"n.delete": 1}, True, 100),
        (SOME, {"n.label+rest.delete+add": 1}, False, 100),
    ],
)
def test_it_gives_the_proofs_of_the_search(regions, budget, directed, limit, monkeypatch):
    verified, graphs, searched = Verified(MODEL, regions), mixed_graphs(directed), []
    prove = Verifying.prove
    monkeypatch.setattr(Verifying, "prove", lambda *each: searched.append(1) or prove(*each))
    run = verified.certify(graphs, budget=budget, limit=limit)
    proven = sum(c.certifies(budget) and g.num_nodes > 0 for c, g in zip(run, graphs, strict=True))
    assert 5 < proven == len(graphs) - len(searched) < 35
    monkeypatch.setattr(single_steps, "_MOST_STEPS", 30)
    assert described(verified.certify(graphs, budget=budget, limit=limit)) == described(run)
    monkeypatch.setattr(Verifying, "prove_together", lambda *_: ())
    assert described(verified.certify(graphs, budget=budget, limit=limit)) == described(run)


def test_what_it_proves_survives_every_flip():
    model = with_floor()
    graphs = [random_graph(3 + seed % 4, seed=seed, labels=0) for seed in range(12)]
    survive = []
    for graph in graphs:
        edges = set(map(tuple, graph.edges.tolist()))
        variants = [graph.replace(edges=edges ^ {pair}) for pair in all_pairs(graph.num_nodes)]
        survive.append(len(set(model.predict([graph, *variants]))) == 1)
    assert [c.certifies(1) for c in Verified(model).certify(graphs, budget=1)] == survive
    assert 0 < sum(survive) < len(graphs)


def test_a_failure_names_its_graph_and_the_run_resumes(tmp_path, monkeypatch):
    model = with_floor()
    graphs = [random_graph(n, seed=n, name=f"of {n}") for n in range(2, 8)]
    whole, of_floor = Verified(model).certify(graphs, budget=1), RobustHead.of_floor

    def failing(head, nodes):
        if len(nodes) == 7:
            raise GraphCertError("No score.")
        return of_floor(head, nodes)

    with monkeypatch.context() as patch:
        patch.setattr(RobustHead, "of_floor", failing)
        with pytest.raises(GraphCertError, match=r"'of 7'.*No score\. 5 of 6 graphs are kept"):
            Verified(model).certify(graphs, budget=1, out=tmp_path)
    monkeypatch.setattr("graphcert._report.derived.write_derived", lambda _: None)
    resumed = Verified(model).certify(graphs, budget=1, out=tmp_path)
    assert [c._proof.stored([]) for c in resumed] == [c._proof.stored([]) for c in whole]
