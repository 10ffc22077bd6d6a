"""Verification's verdicts on flips of features are those of brute force."""

import json
import math
import os

import numpy as np
import pytest
from scipy import sparse

import graphcert
from graphcert import FeatureRegion, Graph, GraphCertError, Verified, models
from graphcert._noise.samples import unperturbed
from graphcert._report import derived
from tests.methods.features import bits
from tests.methods.features.bits import QUIET, regions, tiny, variants

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")

SEEDS = range(*map(int, os.environ.get("GRAPHCERT_TEST_SEEDS", "0:1").split(":")))
ONE = [{"features": 1}, {"own.add": 1}, {"any+features+own": 1}]
MORE = [
    {"features.delete+own": 2},
    {"own": 1, "delete": 1},
    {"own.add": 1, "add": 1},
    {"own": 1, "nodes.delete+nodes.label": 1},
]
ALL_KINDS = {"own.delete": 1, "delete": 1, "nodes.label": 1}
BOTH = {"proven", "broken"}
SMALLER = [{key: 1} for key in ("own.add", "own.delete", "features", "add", "delete")]


@pytest.fixture
def pages(monkeypatch):
    """A report costs more than these searches, so only a test's last run gets its page."""
    asked, write = [], derived.write_report
    monkeypatch.setattr(derived, "write_report", lambda *given: asked.append(given))
    yield
    write(*asked[-1])


def agrees(certificate, budget, answers):
    """`answers` are those on the variants within a budget. Smaller budgets may stay open."""
    verdict = certificate.check(budget).verdict
    assert verdict == ("proven" if set(answers(budget)) == {certificate.prediction} else "broken")
    for other in SMALLER:
        if (own := certificate.check(other).verdict) != "open":
            assert (own == "proven") == (set(answers(other)) == {certificate.prediction})
    return verdict


def at(model, graph, node, known):
    """`known` keeps the answers at all nodes, by the attack."""

    def answers(budget):
        for made in bits.attacks(graph, budget, node):
            if (key := tuple(made)) not in known:
                each = bits.after(graph, made)
                (rows,) = model(unperturbed(each))
                labels = rows if rows.ndim == 1 else rows.argmax(axis=1)
                known[key] = dict(zip(each.node_ids, labels, strict=True))
            yield known[key][graph.node_ids[node]]

    return answers


def on(model, graph):
    return lambda budget: [model(unperturbed(each))[0] for each in variants(graph, budget)]


@pytest.mark.parametrize("seed", SEEDS)
def test_classes_of_graphs(seed, tmp_path, pages):
    seen = set()
    for number, budget in enumerate([*ONE, *MORE, ALL_KINDS]):
        graphs = [tiny(seed, 3 + bool(seed), directed=seed % 2, is_sparse=number % 2)]
        model = bits.of_graphs(seed + number, 0.7 / len(variants(graphs[0], budget)))
        classifier = Verified(model, regions(nodes=True))
        run = classifier.certify(graphs, budget=budget, out=tmp_path / str(number), **QUIET)
        for graph, stored in zip(graphs, graphcert.load_run(tmp_path / str(number)), strict=True):
            seen.add(agrees(stored, budget, on(model, graph)))
            if (changed := stored.check(budget).counterexample) is not None:
                assert model(unperturbed(changed)) != [stored.prediction]
    assert graphcert.verify(run.folder, data=graphs, model=model)
    assert seen == BOTH or seed


@pytest.mark.parametrize("seed", SEEDS)
def test_classes_of_nodes_by_a_function(seed):
    graph = tiny(seed, is_sparse=seed % 2)
    for number, budget in enumerate([ONE[2], MORE[1], MORE[3]]):
        model = bits.of_nodes(seed + number, 0.7 / len(variants(graph, budget)))
        classifier = Verified(model, regions(nodes=True))
        run, known = classifier.certify_nodes(graph, [1, 3], budget=budget, **QUIET), {}
        for node, certificate in zip([1, 3], run, strict=True):
            agrees(certificate, budget, at(model, graph, node, known))


@pytest.mark.parametrize("seed", SEEDS)
def test_values_have_the_ends_of_brute_force(seed, tmp_path, pages):
    graph = tiny(seed, 3 + bool(seed), y=0.5)
    classifier = Verified(bits.of_values(seed), regions(nodes=True))
    for number, budget in enumerate([ONE[0], MORE[1], ALL_KINDS]):
        classifier.certify_values(graph, budget=budget, out=tmp_path / str(number), **QUIET)
        values = on(bits.of_values(seed), graph)(budget)
        (stored,) = graphcert.load_run(tmp_path / str(number))
        assert stored.interval(budget) == (min(values), max(values))


def of_nodes(classifier, ask, graph, budgets):
    """The verdicts and ways that it met."""
    seen, known = set(), {}
    for budget in budgets:
        run = classifier.certify_nodes(graph, range(graph.num_nodes), budget=budget, **QUIET)
        for node, certificate in enumerate(run):
            verdict = agrees(certificate, budget, at(ask, graph, node, known))
            seen.add((verdict, certificate._proof.way))
    return seen


def network(seed):
    options = {"is_sparse": seed % 3 == 1, "directed": seed % 4 == 3}
    return tiny(seed, n := 5 + bool(seed), density=0.25, node_y=np.arange(n) % 2, **options)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_a_built_in_of_nodes_is_decided_on_its_field(seed):
    graph = network(seed)
    many = [ONE[2], {"own": 2}, MORE[1], {"own+nodes.delete": 1}, *(ONE + MORE if seed else ())]
    for model, budgets in ((models.SGC(1 + seed % 2), many), (models.EdgeBlind(), many[:2])):
        classifier = Verified(model, regions(nodes=True)).fit_nodes(graph, range(5))
        seen = of_nodes(classifier, model, graph, budgets)
        assert seed or budgets is not many or {verdict for verdict, _ in seen} == BOTH
        assert budgets is not many or {way for _, way in seen} == {"local enumeration"}


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_modules_of_nodes_and_of_graphs(seed):
    torch, nn = pytest.importorskip("torch"), pytest.importorskip("torch_geometric.nn")
    torch.manual_seed(seed)
    layer = [nn.GCNConv, nn.SAGEConv, nn.GATConv][seed % 3]

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = layer(3, 4), layer(4, 2)

        def forward(self, x, edge_index):
            return self.second(self.first(x, edge_index).relu(), edge_index)

    class Pooled(Net):
        def forward(self, x, edge_index, batch):
            return nn.global_add_pool(super().forward(x, edge_index), batch)

    def scores(sample):
        (data,) = sample.pyg()
        return Net.forward(module, data.x, data.edge_index).detach().numpy()[None]

    # The bias puts a tie among the nodes, and then near the graph.
    graph, module = network(seed), Net().eval()
    bias = next(each for name, each in module.second.named_parameters() if "bias" in name).data
    bias[0] += np.diff(scores(unperturbed(graph))).mean()
    seen = of_nodes(
        Verified(module, regions()), scores, graph, [ONE[0], *(ONE + MORE[:2] if seed else ())]
    )
    assert {way for _, way in seen} == {"local enumeration"}
    module.__class__, bias[0] = Pooled, bias[0] + 0.02
    for budget in ({"own": 2}, *(ONE + MORE[:2] if seed else ())):
        (certificate,) = Verified(module, regions()).certify(graph, budget=budget, **QUIET)
        agrees(certificate, budget, on(lambda one: scores(one).sum(axis=1).argmax(axis=1), graph))


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_the_bound_on_a_node_s_flips_proves_nothing_that_one_barely_breaks(seed):
    """The target's own features are fixed, so that the worst flip is at another node."""
    graph = tiny(seed, 7, 9, density=0.3, node_y=np.arange(7) % 2, is_sparse=seed % 2)
    model = (models.GCN if seed % 3 == 2 else models.SGC)().fit_nodes(graph, range(7))
    classifier = Verified(model, [FeatureRegion(columns=range(8), nodes={"trusted": False})])
    flips = ([("cell", node, column)] for node in range(1, 7) for column in range(8))
    leads = [np.diff(model(unperturbed(bits.after(graph, each)))[0, 0])[0] for each in [[], *flips]]
    bias = model._node_head.layers[-1][1]
    first = bias[0]
    for edge, side in ((min(leads), -1), (max(leads), 1)):
        for gap, verdict in ((1e-3, "proven"), (-1e-3, "broken")):
            bias[0] = first + edge + side * gap
            (certificate,) = classifier.certify_nodes(graph, [0], budget=ONE[0], **QUIET)
            assert certificate.check(ONE[0]).verdict == verdict or abs(edge - leads[0]) < 2e-3


def test_a_built_in_that_reads_no_features_needs_no_search(tmp_path):
    graphs = [tiny(seed, 5, y=seed % 2) for seed in range(8)]
    classifier = Verified(models.WL(rounds=1), regions()).fit(graphs)
    budget = {"features": 3, "delete": 1}
    classifier.certify(graphs[:4], budget=budget, out=tmp_path / "run", **QUIET)
    plain = Verified(classifier.model).certify(graphs[:4], budget={"delete": 1}, **QUIET)
    for stored, other in zip(graphcert.load_run(tmp_path / "run"), plain, strict=True):
        assert stored.check(budget).verdict == other.check({"delete": 1}).verdict
        assert (stored._proof.tried, stored.radius("own")) == (other._proof.tried, math.inf)
    assert graphcert.verify(tmp_path / "run")


def test_past_the_limit_it_is_open():
    graph, budget = tiny(0), {"features+own": 2}
    classifier = Verified(bits.of_graphs(0, 0), regions())
    (certificate,) = classifier.certify(graph, budget=budget, limit=35, **QUIET)
    assert "has 36 variants" in certificate.check(budget).reason
    assert certificate.certifies({"own": 1}) and not certificate.certifies({"own": 2})


def test_a_large_graph_is_left_open_at_once_if_the_model_must_see_it_all():
    graph = Graph(3_000, [(0, 1)], node_features=sparse.eye_array(3_000, 200, format="csr"))

    def model(samples):
        return np.zeros((len(samples), samples.num_nodes), int)

    run = Verified(model, [FeatureRegion()]).certify_nodes(graph, [0], budget=ONE[0], **QUIET)
    assert (run[0]._proof.tried, run[0]._proof.obstacle) == (0, "size")


def test_a_counterexample_is_shown_and_a_forged_one_is_refused(tmp_path):
    graph = Graph(2, [(0, 1)], node_ids=["a", "b"], node_features=np.array([[0, 0], [0, 1.0]]))
    model = bits.one_by_one(lambda one: int(one.nodes.features.sum() > 0))
    run = Verified(model, [FeatureRegion()]).certify(graph, budget=ONE[0], out=tmp_path, **QUIET)
    assert run[0].check(ONE[0]).switched == ((1, 1, False),)
    assert "switch off feature 1 of node b" in (tmp_path / "summary.csv").read_text()
    line = json.loads((path := tmp_path / "certificates.jsonl").read_text())
    method, capacity = run._method, run[0]._capacity
    for forged in ([[1, 1, True]], [[0, 1, False]], [[1, 2, False]], [], [[1, 1, 0]]):
        line["breaks"][0]["switched"] = forged
        with pytest.raises((ValueError, GraphCertError), match=r"counterexample|flipped feature"):
            method.proof_from(line, capacity, (), run.settings)
    assert graphcert.verify(path.parent, data=graph, model=model)
