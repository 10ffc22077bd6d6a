"""WL, trained for a budget on values and on several targets."""

import numpy as np
import pytest

from graphcert import Dataset, Graph, GraphCertError, NodeRegion, Verified, models
from graphcert._noise.samples import unperturbed
from graphcert.models._floor import candidates, edge_blind
from graphcert.models._robust.for_budget import Flips, Prior
from tests.builders import all_pairs

pytestmark = pytest.mark.slow
NODES = [NodeRegion("atoms", labels=["a", "b"])]


def rings_and_cliques(task, count=90):
    """Only the edges tell the target "dense", and only the node count "large"."""
    random, graphs = np.random.default_rng(0), []
    for i in range(count):
        n, dense = 8 + i % 3, i % 2
        edges = all_pairs(n) if dense else [(k, (k + 1) % n) for k in range(n)]
        targets = {"dense": dense if i % 7 else None, "large": int(n > 8)}
        if task == "value":
            targets = {"dense": targets["dense"] and 50.0 + random.normal(), "large": 3.0 * n}
        graphs.append(Graph(n, edges, node_labels=["a"] * n, targets=targets))
    return Dataset(graphs)


@pytest.fixture(autouse=True)
def linear_alone(monkeypatch):
    every = candidates.candidates
    monkeypatch.setattr(candidates, "candidates", lambda *given: every(*given)[:1])


def outputs(model, graphs):
    return np.vstack([model(unperturbed(graph)) for graph in graphs])


def flips_of(graph):
    edges = set(map(tuple, graph.edges.tolist()))
    return [graph.replace(edges=sorted(edges ^ {pair})) for pair in all_pairs(graph.num_nodes)]


def swaps_of(graph):
    for node in range(graph.num_nodes):
        yield graph.replace(node_labels=["ab"[k == node] for k in range(graph.num_nodes)])


def removals_of(graph):
    for node in range(graph.num_nodes):
        kept = [(u - (u > node), v - (v > node)) for u, v in graph.edges if node not in (u, v)]
        yield Graph(graph.num_nodes - 1, kept, node_labels=["a"] * (graph.num_nodes - 1))


def assert_exact(classifier, graphs, budget, variants_of):
    runs = classifier.certify_tasks(graphs, budget=budget, workers=1)
    for i, graph in enumerate(graphs):
        found = outputs(classifier.model, [graph, *variants_of(graph)])
        for column, run in zip(found.T, runs.values(), strict=True):
            assert run[i].interval(budget) == (column.min(), column.max())
    return runs


@pytest.mark.parametrize("task", ["value", "class"])
def test_a_target_gains_from_the_edges_or_is_the_floors(task, tmp_path):
    graphs = rings_and_cliques(task)
    models.WL(rounds=1, task=task).fit(graphs, budget=1).save(tmp_path / "model")
    model, floor = models.load(tmp_path / "model"), models.EdgeBlind(task=task).fit(graphs)
    assert np.array_equal(outputs(model, graphs)[:, 1], outputs(floor, graphs)[:, 1])
    run = assert_exact(Verified(model), graphs[1:5], 1, flips_of)["dense"]
    assert run.certified_error(1) < 15 if task == "value" else run.certified_auc(1) == 1
    # Edits of nodes move the floor's term too.
    assert_exact(Verified(model, NODES), graphs[1:3], {"atoms.label": 1}, swaps_of)


@pytest.mark.parametrize("task", ["value", "class"])
def test_against_edits_of_nodes_it_has_no_floor(task, tmp_path):
    graphs, budget = rings_and_cliques(task), {"atoms.delete": 1}
    models.WL(rounds=1, task=task).fit(graphs, budget=budget, regions=NODES).save(tmp_path / "m")
    classifier = Verified(models.load(tmp_path / "m"), NODES)
    run = assert_exact(classifier, graphs[1:5], budget, removals_of)["dense"]
    assert run.certified_error(budget) < 20 if task == "value" else run.certified_auc(budget) == 1


def test_where_no_target_gains_it_reads_no_edges():
    graphs = Dataset(g.replace(y=g.num_nodes, targets={}) for g in rings_and_cliques("value", 20))
    prior = Prior.of(graphs, 0, task="value")
    model = models.WL(task="value").fit_on(prior, Flips.of(1), 0)
    assert not model.reads_edges()
    assert model.predict(graphs) == prior.floor.predict(graphs)
    with pytest.raises(GraphCertError, match="task='value'"):
        models.WL().fit_on(prior, Flips.of(1), 0)


@pytest.mark.parametrize("task", ["value", "class"])
def test_a_constant_is_the_median_or_the_majority(task, tmp_path):
    graphs = rings_and_cliques(task, 21)
    edge_blind.constant(graphs, task).save(tmp_path / "model")
    known = {
        k: [g.targets[k] for g in graphs if g.targets.get(k) is not None] for k in graphs.tasks
    }
    (answer,) = models.load(tmp_path / "model").predict(graphs[:1])
    assert answer["large"] == pytest.approx(np.median(known["large"]))
