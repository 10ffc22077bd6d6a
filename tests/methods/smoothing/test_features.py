"""Flips of binary node features, alone and with edge flips."""

import json
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse, stats

from graphcert import (
    Certificate,
    FeatureRegion,
    Graph,
    GraphCertError,
    GraphCertWarning,
    Noise,
    Partitioned,
    Region,
    Smoothed,
    attack,
    load_run,
    models,
    pairs,
    tune,
)
from graphcert._report.notes import floor_of
from tests.bounds import oracle
from tests.builders import random_graph
from tests.methods.exact import Bits
from tests.runs import in_full

JOINT = Noise([Region("edges", add=0.01, delete=0.6), FeatureRegion(add=0.01, delete=0.6)])
FEATURES = Noise([FeatureRegion(add=0.05, delete=0.4)])


def with_bits(n, width, *, seed=0, share=0.5, **options):
    x = np.random.default_rng(seed).random((n, width)) < share
    return random_graph(n, 0.4, seed=seed, labels=0, node_features=x.astype(float), **options)


def few_or_many(count):
    """The class shows in the share of ones."""
    return [with_bits(8, 6, seed=i, share=(0.1, 0.8)[i % 2], y=i % 2) for i in range(count)]


def ones(samples):
    return np.full(len(samples), samples.nodes.features.sum() > 14, int)


def test_the_joint_example_sorts_atoms_by_their_joint_ratio():
    budget = {"edges.add": 1, "features.add": 1, "features.delete": 1}
    flips = [(oracle.edge_chances(0.01, 0.6, way), 1) for way in ("add", "add", "delete")]
    assert float(oracle.worst_case(0.99, flips)) == pytest.approx(0.444, abs=5e-4)
    certificate = Certificate.from_bounds(JOINT, p_lower=0.99)
    assert not certificate.certifies(budget)
    assert JOINT.worst_case(0.99, budget) == pytest.approx(0.444, abs=5e-4)


@pytest.mark.parametrize("p", [0.7, 0.9, 0.99, 0.9995])
def test_grids_of_features_agree_with_exact_rationals(p):
    noise = Noise([FeatureRegion(add=0.01, delete=0.6)])
    grid = Certificate.from_bounds(noise, p_lower=p).grid({"features.add": 5, "features.delete": 9})
    chances = [oracle.edge_chances(0.01, 0.6, way) for way in ("add", "delete")]
    for counts in np.ndindex(grid.shape):
        exact = oracle.worst_case(p, list(zip(chances, counts, strict=True)))
        assert grid[counts] == (exact > Fraction(1, 2))


@pytest.mark.parametrize("seed", range(4))
def test_no_attack_on_edges_and_features_breaks_a_certificate(seed):
    graph = with_bits(4, 2, seed=seed)
    noise = Noise([Region("edges", add=0.1, delete=0.5), FeatureRegion(add=0.2, delete=0.4)])
    bits = Bits(graph, lambda u, v: ("edges", 0.1, 0.5), lambda v, c: ("features", 0.2, 0.4))
    # Far states get the other class, so the model is as fragile as its votes allow.
    table = (bits.distances() + np.random.default_rng(seed).random(1 << bits.size) > 8.5) * 1
    run = Smoothed(lambda s: table[bits.states(s)], noise).certify(graph, samples=1500, seed=seed)
    shares, certified = bits.smoothed(table), 0
    for budget, states in bits.attacks():
        if run[0].certifies(budget):
            certified += any(n and "features" in key for key, n in budget.items())
            assert (shares[states] < 0.5).all()
    assert certified > 2


@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
def test_each_feature_gets_the_coin_of_its_first_region(stored):
    x = np.array([[1, 0, 0.5, 1], [0, 1, 7, 0], [1, 1, 0, 0]])
    graph = Graph(3, [(0, 1)], node_features=stored(x), node_attrs={"ours": [True, False, False]})
    noise = Noise(
        [
            FeatureRegion("ours", columns=[0, 1], nodes={"ours": True}),
            FeatureRegion("words", add=0.2, delete=0.7, columns=range(2)),
            FeatureRegion("gone", add=0.3, delete=0.7, columns=[0, 3]),
        ]
    )
    drawn = [each.nodes.features for each in noise.sample(graph, 600, seed=1)]
    assert {type(each) for each in drawn} == {type(graph.node_features)}
    total = sum(drawn) @ np.eye(4)
    expected = np.array([[1, 0, 0.5, 0.3], [0.2, 0.3, 7, 0.3], [0.3, 0.3, 0, 0.3]])
    noisy = np.isin(expected, (0.2, 0.3))
    assert (total[~noisy] == 600 * expected[~noisy]).all()
    for count, chance in zip(total[noisy], expected[noisy], strict=True):
        assert stats.binomtest(int(count), 600, chance).pvalue > 1e-4
    assert noise._threat.sizes(graph)[2:] == (1, 1, 1, 3, 2, 1)


def test_a_block_shows_no_features_and_the_bare_keys_mean_pairs():
    samples = JOINT.sample(graph := with_bits(5, 3), 4, seed=0)
    with pytest.raises(GraphCertError, match="one at a time"):
        samples.nodes.features  # noqa: B018
    assert [data.x.tolist() for data in samples.pyg()] == [
        each.nodes.features.tolist() for each in samples
    ]
    certificate = Certificate.from_bounds(FEATURES, p_lower=0.999, graph=graph)
    assert certificate.radius("any") == 0 < certificate.radius("features")


@pytest.mark.parametrize(
    ("graph", "noise", "message"),
    [
        (Graph(2, [], node_features=[[0.5], [1]]), FEATURES, "node 0 has 0.5.*Make them binary"),
        (Graph(2, []), FEATURES, "a graph has none"),
        (with_bits(3, 2), Noise([FeatureRegion(flip=0.1, columns=[2])]), "names column 2"),
        (
            Graph(4, [], node_features=np.eye(2)[[0, 1, 1, 0]], node_labels=list("abba")),
            FEATURES,
            "labels repeat features.*node_labels=None",
        ),
        (
            with_bits(3, 2),
            Noise(
                [
                    Region("alike", pairs.where(lambda nodes, u, v: nodes.features[u, 0] > 0)),
                    FeatureRegion(flip=0.1),
                ]
            ),
            "pair rule reads the node features.*node attribute",
        ),
    ],
)
def test_what_would_give_a_false_certificate_is_refused(graph, noise, message):
    with pytest.raises(GraphCertError, match=message):
        Smoothed(ones, noise).certify(graph, samples=10)


def test_a_partition_by_pairs_refuses_features():
    with pytest.raises(GraphCertError, match="one flipped feature can change every vote"):
        Partitioned(ones, FEATURES)


def test_a_file_holds_regions_of_features_in_version_2(tmp_path):
    words = FeatureRegion("words", add=0.01, delete=0.6, columns=range(3, 9), nodes={"bot": True})
    noise = Noise([Region("all", delete=0.3), words, FeatureRegion(flip=0.1, columns=[0, 2])])
    noise.save(path := tmp_path / "noise.toml")
    assert Noise.load(path) == noise
    assert path.read_text().startswith("version = 2")
    path.write_text('[[region]]\nname = "features"\nflip = 0.1\n')
    with pytest.raises(GraphCertError, match='add kind = "features"'):
        Noise.load(path)


@pytest.mark.filterwarnings("ignore:The model never reacted")
def test_an_anchored_prediction_sees_the_flipped_features():
    trusted = with_bits(8, 6, share=0.05, anchored=True)
    changed = trusted.replace(node_features=np.ones((8, 6)))
    named = Noise([FeatureRegion(add=0.05, delete=0.4, columns=range(6))])
    found = Smoothed(ones, named).predict([trusted, changed], anchors=trusted, samples=50)
    assert found == [0, 1]
    part = Noise([FeatureRegion(flip=0.01, columns=[0])])
    assert Smoothed(ones, part).predict(changed, anchors=trusted, samples=50) == [0]


def test_a_module_gets_each_samples_own_features():
    torch, nn = pytest.importorskip("torch"), pytest.importorskip("torch_geometric.nn")

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = nn.GCNConv(6, 2)

        def forward(self, x, edge_index, batch):
            return nn.global_add_pool(self.conv(x, edge_index), batch)

    torch.manual_seed(0)
    net, samples = Net(), JOINT.sample(with_bits(8, 6), 70, seed=0)
    own = [net(d.x.float(), d.edge_index, torch.zeros(8, dtype=int))[0] for d in samples.pyg()]
    assert models.PyG(net)(samples) == pytest.approx(torch.stack(own).detach().numpy(), abs=1e-5)
    assert Smoothed(net, JOINT).certify(with_bits(8, 6), samples=200, seed=0)[0].samples == 200


@pytest.mark.slow
def test_a_built_in_learns_under_the_noise_and_its_run_is_stored(tmp_path, cli):
    pytest.importorskip("torch")
    train, test = few_or_many(40)[:32], few_or_many(40)[32:]
    model = models.GCN(epochs=15, learning_rate=0.02, pooling="mean").fit(
        train, noise=JOINT, seed=0
    )
    samples = JOINT.sample(test[0], 5, seed=0)
    assert model(samples) == pytest.approx(np.concatenate([model(s) for s in samples]), abs=1e-4)
    run = Smoothed(model, JOINT).certify(test, samples=2000, seed=0, baselines=train, out=tmp_path)
    assert run.certified_accuracy({"features.delete": 1}) >= 0.75
    assert json.loads((tmp_path / "run.json").read_text())["format_version"] == 3
    assert [c.front() for c in load_run(tmp_path)] == [c.front() for c in run]
    assert Smoothed.load(tmp_path / "model.safetensors").noise == JOINT
    assert cli("verify", tmp_path).status == 0
    # An edge-blind model is no floor where features flip.
    assert floor_of(run, {"any": 1}) == 1 > floor_of(run, {"any": 1, "features": 1}) == 0.5
    assert "edge-blind model (any edge flips)" in in_full(run)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The model never reacted")
def test_an_attack_switches_features_outside_the_certificate(tmp_path):
    graph = with_bits(8, 6, share=0.1, y=0)
    smoothed, budget = Smoothed(ones, FEATURES), {"features.add": 30}
    run = smoothed.certify(graph, samples=300, seed=0, out=tmp_path)
    for _ in range(2):  # The second reads what the first has stored.
        (found,) = attack(smoothed, graph, budget, run=run, queries=4, samples=200)
        assert (found.status, found.violation, found.added) == ("broken", False, [])
        assert found.counterexample.node_features.sum() == graph.node_features.sum() + len(
            found.switched
        )
    (found,) = attack(ones, graph, budget, run=run, queries=20)
    assert found.counterexample.node_features.sum() > 14
    assert attack(ones, graph, {"features.add": 1}, noise=FEATURES)[0].status == "robust"


@pytest.mark.filterwarnings("ignore:The model never reacted")
def test_tuning_searches_the_coins_of_features():
    pytest.importorskip("optuna")
    options = {"regions": [FeatureRegion()], "trials": 2, "samples": 200}
    tuned = tune(few_or_many(4), ones, budget={"features.delete": 1}, **options)
    assert 0 < tuned.noise.regions[0].delete < 1
    assert "not robust to flips of features" in str(tuned)


def test_the_command_line_takes_features_in_a_line_of_noise(cli):
    noise, budget = "delete=0.5,features.add=0.01,features.delete=0.6", "features.add=1"
    (plan,) = json.loads(cli("plan", "--noise", noise, "--budget", budget, "--json").out)["plans"]
    assert plan["required_probability"] == JOINT.required_probability({"features.add": 1})


def test_a_one_hot_x_gives_no_labels_that_a_flip_could_unmake():
    hot = Graph(3, [(0, 1)], node_features=np.eye(3)).to_pyg()
    nearly = Graph(3, [(0, 1)], node_features=np.eye(3) + np.eye(3, k=2)).to_pyg()
    has_labels = Smoothed(lambda s: np.full(len(s), "label" in s.nodes), FEATURES)
    with pytest.warns(GraphCertWarning, match="get no labels"):
        assert [c.prediction for c in has_labels.certify([hot, nearly], samples=50)] == [False] * 2
    assert has_labels.predict([hot, nearly]) == [False] * 2
    assert FEATURES.sample(hot, 1).nodes.labels is None


def test_features_that_come_from_the_edges_or_are_copied_are_refused():
    graph = with_bits(12, 4)
    with pytest.raises(GraphCertError, match="no budget counts"):
        Smoothed(ones, FEATURES).certify(graph.replace(anchored=True))
    with pytest.raises(GraphCertError, match="no budget counts"):
        Smoothed(ones, FEATURES).predict(graph, anchors=graph.replace(anchored=True))
    with pytest.raises(GraphCertError, match="'raw' repeats"):
        Smoothed(ones, FEATURES).certify(graph.replace(node_attrs={"raw": graph.node_features / 2}))
