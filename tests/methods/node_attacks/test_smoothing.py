from collections import Counter

import numpy as np
import pytest
from scipy import stats

import graphcert
from graphcert import FeatureRegion, Graph, NodeRegion, Noise, Region, Smoothed, models
from graphcert.models._classifier import Classifier
from tests.builders import communities, random_graph, sparse_or_dense
from tests.methods.node_attacks.world import CHEATS, Tiny, as_model, attacks, law

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")

DROP = 0.875
THEM = NodeRegion("them", {"trusted": False}, drop=DROP, labels=["C", "N"])
BUDGETS = [{"them": 1}, {"them.add": 1}, {"them.delete": 2}, {"them.label": 2}]


def rate(node):
    return 0 if node.trusted else DROP


def test_samples_follow_their_law_and_show_nothing_else():
    tiny = Tiny.random(5, 3, trusted=1)
    samples = Noise([Region("all", delete=0.25), THEM]).sample(tiny.graph(), 6_000, seed=0)
    seen = Counter()
    for one in samples:
        assert one.nodes.ids.tolist() == list(range(one.num_nodes))
        seen[tuple(one.nodes.labels.tolist()), tuple(map(tuple, one.edges.tolist()))] += 1
    exact = law(tiny, rate, 0.25)
    assert seen.keys() <= exact.keys()
    common = [each for each in exact if exact[each] > 0.002]
    counts = [[seen[each] for each in common], [6_000 * float(exact[each]) for each in common]]
    assert stats.chisquare(*([*each, 6_000 - sum(each)] for each in counts)).pvalue > 0.001


def test_not_even_the_width_of_text_shows_a_dropped_node():
    graph = Graph(2, [(0, 1)], node_labels=["C", "Cl"], node_attrs={"tag": ["a", 7]})
    (one,) = Noise([NodeRegion("long", {"label": "Cl"}, drop=1)]).sample(graph, 1)
    alone = Graph(1, [], node_labels=["C"], node_attrs={"tag": ["a"]}).nodes
    assert (one.nodes.labels.dtype, one.nodes["tag"].dtype) == (
        alone.labels.dtype,
        alone["tag"].dtype,
    )
    with pytest.raises(graphcert.GraphCertError, match="one at a time"):
        Noise([NodeRegion("all", drop=0.5)]).sample(graph, 3).dense()


def test_kept_edges_and_nodes_keep_their_own_data():
    graph = random_graph(9, 0.5, node_features=np.eye(9))
    graph = graph.replace(edge_features=graph.edges, node_attrs={"was": np.arange(9)})
    noise = Noise([Region("all", delete=0.2), FeatureRegion(delete=0.5), NodeRegion("n", drop=0.4)])
    ones = 0
    for one in noise.sample(graph, 130, seed=0):
        assert np.array_equal(one.nodes["was"][one.edges], one.edge_features)
        assert (one.nodes.features <= np.eye(9)[one.nodes["was"]]).all()
        ones += one.nodes.features.sum()
    assert ones == pytest.approx(130 * 9 * 0.6 * 0.5, rel=0.2)


def share_of_one(rule, tiny, rate=rate):
    ids = lambda labels: tuple(range(len(labels)))  # noqa: E731
    return sum(p for (x, e), p in law(tiny, rate).items() if (rule(x, e, ids(x)) if x else 1))


@pytest.mark.slow
@pytest.mark.parametrize("cheat", CHEATS)
@pytest.mark.parametrize(("n", "trusted", "ids"), [(4, 0, False), (5, 2, True), (6, 3, False)])
def test_no_attack_within_a_certified_budget_changes_the_answer(cheat, n, trusted, ids):
    rule, tiny = CHEATS[cheat], Tiny.random(n, n, trusted)
    smoothed = Smoothed(as_model(rule), Noise([THEM]), classes=[1, 0])
    (certificate,) = smoothed.certify(tiny.graph(ids), samples=1_500, alpha=0.001, seed=0)
    assert certificate.votes.get(1, 0) / 1_500 == pytest.approx(share_of_one(rule, tiny), abs=0.05)
    for budget in filter(certificate.certifies, BUDGETS):
        shares = {each: share_of_one(rule, each) for each in attacks(tiny, budget)}
        assert {int(share > 0.5) for share in shares.values()} == {certificate.prediction}
        worst = min(shares, key=lambda each: abs(shares[each] - 0.5))
        (again,) = smoothed.certify(worst.graph(ids), samples=400, seed=1)
        assert again.votes.get(1, 0) / 400 == pytest.approx(shares[worst], abs=0.1)
    assert certificate.p_lower < 0.8 or all(map(certificate.certifies, BUDGETS))


def test_a_sample_without_nodes_votes_for_the_first_class():
    """Skipping those would make this model unanimous."""
    noise, graph = Noise([NodeRegion("all", drop=0.9)]), Tiny.random(4, 0).graph()
    model = as_model(lambda *_: "yes")
    (certificate,) = Smoothed(model, noise, classes=["no", "yes"]).certify(graph, samples=2_000)
    assert certificate.samples == 2_000
    assert certificate.votes["no"] / 2_000 == pytest.approx(0.9**4, abs=0.05)


BUILT_INS = {
    "WL": models.WL,
    "VertexHistogram": models.VertexHistogram,
    "Graphlet": models.Graphlet,
    "NSPD": models.NSPD,
    "EdgeBlind": models.EdgeBlind,
    "GCN": lambda: models.GCN(epochs=3),
    "GIN": lambda: models.GIN(epochs=3),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILT_INS)
@pytest.mark.parametrize("directed", [False, True])
def test_built_ins_score_joined_samples_as_they_score_each_alone(name, directed):
    random, noise = np.random.default_rng(0), Noise([NodeRegion("all", drop=0.7)])
    graphs = [
        g.replace(node_features=random.random((g.num_nodes, 2)))
        for g in sparse_or_dense(6 if name == "EdgeBlind" else 24, directed=directed)
    ]
    if name == "EdgeBlind" and directed:
        noise = Noise([Region("all"), NodeRegion("nodes", {"label": 0}, drop=1)])
    model = BUILT_INS[name]().fit(graphs, noise=noise)
    samples = noise.sample(graphs[1].replace(edges=[*graphs[1].edges, (2, 2)]), 150, seed=0)
    alone = np.concatenate([model(one) for one in samples])
    assert np.allclose(model.scores_of_joined(samples.joined()), alone, atol=1e-4)


def test_a_forest_of_labels_reads_the_kept_nodes_alone():
    graphs = sparse_or_dense(24)
    model = models.WL().fit(graphs, noise=Noise.uniform(delete=0.8))
    samples = Noise([NodeRegion("all", drop=0.5)]).sample(graphs[0], 70, seed=0)
    alone = np.concatenate([model(one) for one in samples])
    assert model._forests
    assert np.allclose(model.scores_of_joined(samples.joined()), alone, atol=1e-4)


def test_training_under_dropping_certifies_added_nodes():
    graphs = [random_graph(24, (0.05, 0.9)[i % 2], seed=i, y=i % 2) for i in range(60)]
    noise = Noise([NodeRegion("nodes", drop=0.8)])
    smoothed = Smoothed(models.WL(rounds=1).fit(graphs[:40], noise=noise), noise)
    run = smoothed.certify(graphs[40:], samples=2_000, seed=0)
    assert run.certified_accuracy({"nodes.add": 1}) == 1
    assert run.certified_accuracy({"nodes.add": 4}) == 0


def network(layer):
    import torch
    from torch_geometric import nn

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.out = getattr(nn, layer)(3, 8), torch.nn.Linear(8, 2)

        def forward(self, x, edge_index, batch):
            return self.out(nn.global_mean_pool(self.conv(x, edge_index).relu(), batch))

    torch.manual_seed(0)
    return Net()


@pytest.mark.parametrize("layer", ["GCNConv", "GATConv"])
def test_a_traced_module_gets_batches_and_answers_as_on_each_alone(layer):
    graph, module = random_graph(8, 0.5), models.PyG(network(layer), node_labels=range(3))
    samples = Noise([NodeRegion("all", drop=0.75)]).sample(graph, 100, seed=0)
    with module.prepared_to_vote([Noise.uniform(delete=0.3).sample(graph, 8)], None) as running:
        alone = np.concatenate([running(one) for one in samples if one.num_nodes])
        assert len(alone) < 100
        assert np.allclose(running.scores_of_joined(samples.joined()), alone, atol=1e-5)
        votes = Classifier(running).count(samples)
    assert votes[1] == (alone.argmax(axis=1) == 1).sum()
    assert votes.total() == 100


def test_a_module_is_fine_tuned_under_dropping():
    graphs = [
        random_graph(5, 0.5, y=i % 2, seed=i).replace(node_labels=[i % 2] * 5) for i in range(16)
    ]
    noise = Noise([NodeRegion("nodes", drop=0.7)])
    module = models.fine_tune(network("GCNConv"), graphs, noise, epochs=12, learning_rate=0.05)
    assert Smoothed(module, noise).certify(graphs, samples=500, seed=0).accuracy == 1


def degree_parity(samples):
    """A model of nodes that also reads their number."""
    return (samples.dense().sum(axis=2).astype(int) + (samples.num_nodes > 2) < 2).astype(int)


@pytest.mark.slow
@pytest.mark.parametrize("until", [None, {"them.add": 1}])
def test_a_target_counts_only_the_samples_that_keep_it(until, tmp_path):
    tiny = Tiny.random(4, 1, trusted=1)
    smoothed = Smoothed(degree_parity, Noise([THEM]), classes=[0, 1])
    options = {"samples": 4_000, "seed": 0, "until": until, "out": tmp_path}
    run = smoothed.certify_nodes(tiny.graph(), [0, 1, 2], **options)
    assert [c.votes for c in graphcert.load_run(tmp_path)] == [c.votes for c in run]

    def share(attacked, target):
        each = law(attacked, rate, target=target).items()
        return sum(p for (x, e, at), p in each if sum(at in pair for pair in e) + (len(x) > 2) < 2)

    for node, certificate in zip(tiny.nodes, run, strict=False):
        if until is None:
            assert certificate.samples == pytest.approx(4_000 * (1 - rate(node)), rel=0.15)
            own = certificate.votes[1] / certificate.samples
            assert own == pytest.approx(share(tiny, node.id), abs=0.05)
        for budget in filter(certificate.certifies, BUDGETS):
            found = attacks(tiny, budget, spared=[node.id])
            assert {int(share(a, node.id) > 0.5) for a in found} == {certificate.prediction}
    assert all(certificate.certifies({"them.add": 1}) for certificate in run)


@pytest.mark.slow
@pytest.mark.parametrize("drop", [0.9999999, 1])
def test_a_target_that_is_never_kept_abstains(drop, tmp_path):
    noise, graph = Noise([THEM._with(delete=drop)]), Tiny.random(4, 1, trusted=2).graph()
    smoothed = Smoothed(degree_parity, noise, classes=[0, 1])
    smoothed.certify_nodes(graph, [0, 3], samples=200, seed=0, out=tmp_path)
    assert [c.prediction for c in graphcert.load_run(tmp_path)] == [1, None]
    assert smoothed.predict_nodes(graph, [0, 3], samples=200) == [1, None]


def test_a_local_model_votes_on_masked_samples_as_on_compacted_ones():
    graph, noise = communities(45), Noise([NodeRegion("nodes", drop=0.5)])
    model = models.SGC().fit_nodes(graph, np.arange(15), noise=noise)
    runs = [
        Smoothed(each, noise, classes=model.classes).certify_nodes(
            graph, [20, 44, 31], samples=200, seed=0
        )
        for each in (model, lambda samples: model(samples))
    ]
    assert [c.votes for c in runs[0]] == [c.votes for c in runs[1]]
