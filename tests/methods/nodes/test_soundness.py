"""Certificates of nodes against every attack on tiny graphs."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from graphcert import (
    FeatureRegion,
    Graph,
    Noise,
    Partitioned,
    Region,
    Smoothed,
    Verified,
    attack,
    models,
    pairs,
)
from graphcert._threats.pairs.flips import flipped
from tests.builders import all_pairs, communities, random_graph
from tests.methods.exact import Bits

pytestmark = pytest.mark.slow

EDGES, FEATURES = ("edges", 0.1, 0.5), ("features", 0.2, 0.4)


def with_bits(n, width, seed):
    x = np.random.default_rng(seed).random((n, width)) < 0.5
    return random_graph(n, 0.4, seed=seed, labels=0, node_features=x.astype(float))


@pytest.mark.parametrize(
    ("n", "width", "edges", "features"),
    [(7, 1, EDGES, None), (4, 2, None, FEATURES), (4, 2, EDGES, FEATURES), (5, 1, EDGES, FEATURES)],
)
def test_no_attack_breaks_a_smoothed_certificate(n, width, edges, features):
    graph, targets = with_bits(n, width, n), [0, n - 1]
    regions = [Region("edges", add=0.1, delete=0.5) if edges else Region("edges")]
    noise = Noise(regions + [FeatureRegion(add=0.2, delete=0.4)] * bool(features))
    bits = Bits(graph, lambda *_: edges or ("edges", 0, 0), features and (lambda *_: features))
    # Far states get the other class, so each node is as fragile as its votes allow.
    far = bits.distances() + np.random.default_rng(n).random(1 << bits.size)
    typical = bits.smoothed(far[:, None])[bits.distances() == 0].item()
    table = np.column_stack([far > typical + 2.5, far < typical + 4]).astype(np.int8)

    def model(samples):
        return table[bits.states(samples)][:, [0] * (n - 1) + [1]]

    run = Smoothed(model, noise).certify_nodes(graph, targets, samples=1500, seed=0)
    chances, certified = bits.smoothed(table), 0
    assert [c.prediction for c in run] == [0, 1]
    for budget, states in bits.attacks():
        for column, certificate in enumerate(run):
            if certificate.certifies(budget):
                certified += any(budget.values())
                assert ((chances[states, column] > 0.5) == certificate.prediction).all()
    assert certified >= 2


@pytest.mark.parametrize("until", [None, {"delete": 1}])
def test_each_node_errs_no_more_often_than_alpha(until):
    """Node 0 votes by one law, node 2 by two, and node 1 by the same law as node 0."""
    graph, alpha, runs = Graph(4, [(0, 1), (2, 3), (0, 2)]), 0.2, 150
    truth = np.array([0.8, 0.8, 0.96])
    smoothed = Smoothed(
        lambda s: (s.dense()[:, [0, 0, 2, 3]][..., [0, 1, 3]].sum(2) > 0) * 1, NOISE
    )
    errors = np.zeros(3)
    for seed in range(runs):
        run = smoothed.certify_nodes(
            graph, [0, 1, 2], samples=300, alpha=alpha, seed=seed, until=until, workers=1
        )
        errors += [c.p_lower > p for c, p in zip(run, truth, strict=True)]
    assert errors.max() <= stats.binom.ppf(0.999, runs, alpha)
    assert until or errors.min() >= 2


NOISE = Noise.uniform(delete=0.2)


def by_neighbours(samples):
    """Each node counts the labels around it."""
    adjacency = samples.dense() + np.eye(samples.num_nodes)
    return adjacency @ np.eye(3)[samples.nodes["label"]] @ [[1, 0], [0, 1.1], [0.1, 0.5]]


def cheating(samples):
    """It reads the number of nodes and of edges, and so all of its part."""
    total = samples.dense().sum(axis=(1, 2)) + samples.num_nodes
    return np.tile(total[:, None] % 7 == 4, samples.num_nodes) * 1


def variants(graph, most):
    every = all_pairs(graph.num_nodes, graph.directed)
    for count in range(1, most + 1):
        for flips in combinations(every, count):
            yield count, flipped(graph, np.array(flips))


def sgc(directed=False):
    graph = communities(60).replace(directed=directed)
    return models.SGC().fit_nodes(
        graph.replace(
            node_features=None, node_labels=graph.node_features[:, :2].sum(1).astype(int)
        ),
        range(60),
    )


@pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")
@pytest.mark.parametrize("by", ["pairs", "nodes"])
@pytest.mark.parametrize("make", [lambda: by_neighbours, lambda: cheating, sgc])
def test_no_attack_breaks_a_partition(by, make):
    graph = random_graph(5, 0.6, seed=1)
    classifier, nodes = Partitioned(make(), parts=5, by=by), range(5)
    run = classifier.certify_nodes(graph, nodes, workers=1)
    radii, labels = [c.radius() for c in run], [c.prediction for c in run]
    assert max(radii) >= 1
    assert classifier.predict_nodes(graph, nodes) == labels
    for flips, changed in variants(graph, 2):
        now = classifier.predict_nodes(changed, nodes, workers=1)
        assert all(a == b for a, b, r in zip(labels, now, radii, strict=True) if r >= flips)


@pytest.mark.parametrize("directed", [False, True])
def test_a_local_model_votes_on_a_nodes_surroundings_as_on_its_whole_parts(directed):
    graph = communities(60, directed=directed)
    model = models.SGC(hops=3).fit_nodes(graph, range(30))
    local, whole = (
        Partitioned(each, parts=2, by="nodes", classes=model.classes).certify_nodes(
            graph, range(60)
        )
        for each in (model, lambda samples: model(samples))
    )
    assert [c.votes for c in local] == [c.votes for c in whole]
    assert len({tuple(c.votes.items()) for c in local}) > 3


@pytest.mark.parametrize("make", [lambda: by_neighbours, sgc])
@pytest.mark.parametrize("directed", [False, True])
def test_verification_and_the_attack_agree_with_trying_every_variant(make, directed):
    graph, model = random_graph(5 if directed else 7, 0.5, seed=4, directed=directed), make()
    model = sgc(directed) if make is sgc else model
    verified, nodes = Verified(model), range(graph.num_nodes)
    run = verified.certify_nodes(graph, nodes, budget=2)
    clean = np.array(verified.predict_nodes(graph, nodes))
    fewest = np.full(len(nodes), 3)
    for flips, changed in variants(graph, 2):
        scores = model(Noise.uniform().sample(changed, 1))[0]
        moved = np.array(verified.classes or [0, 1])[scores.argmax(axis=1)] != clean
        fewest[moved] = np.minimum(fewest[moved], flips)
    assert [c.prediction for c in run] == clean.tolist()
    assert [c.certifies(2) for c in run] == (fewest > 2).tolist()
    assert [c.certifies(1) for c in run] == (fewest > 1).tolist()
    assert len(set(fewest)) > 1
    findings = attack(verified, graph, 2, run=run)
    assert [f.status for f in findings] == ["robust" if n > 2 else "broken" for n in fewest]
    for node, finding in enumerate(findings):
        if finding.counterexample:
            assert verified.predict_nodes(finding.counterexample, [node]) == [finding.answer]


@pytest.mark.parametrize("by", ["pairs", "nodes"])
def test_the_attack_on_a_partition_is_exact(by):
    graph = random_graph(6, 0.6, seed=2)
    classifier = Partitioned(by_neighbours, parts=2, by=by)
    run = classifier.certify_nodes(graph, range(6))
    clean = np.array([c.prediction for c in run])
    answers = [classifier.predict_nodes(g, range(6), workers=1) for _, g in variants(graph, 1)]
    fragile = (np.array(answers) != clean).any(axis=0)
    findings = attack(classifier, graph, 1, run=run)
    assert [f.status for f in findings] == ["broken" if each else "robust" for each in fragile]
    assert fragile.any()
    assert not findings.violations


def test_an_erased_region_hides_every_flip_that_touches_strangers():
    graph = communities(node_attrs={"trusted": np.arange(120) % 7 > 0})
    noise = Noise([Region("strangers", pairs.touching(trusted=False), delete=1), Region("other")])
    smoothed = Smoothed(models.SGC().fit_nodes(graph, range(30), noise=noise), noise)
    run = smoothed.certify_nodes(graph, range(30, 120))
    assert all(c.certifies({"strangers": np.inf}) and not c.certifies(1) for c in run)
    spam = [(u, v) for u, v in all_pairs(120) if u % 7 == 0 and (u + v) % 2]
    labels = smoothed.predict_nodes(flipped(graph, np.array(spam)), range(30, 120))
    assert labels == [c.prediction for c in run]
