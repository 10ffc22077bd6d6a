import math
from dataclasses import replace
from threading import Event

import numpy as np
import pytest

from graphcert import (
    Certificate,
    Graph,
    GraphCertError,
    GraphCertWarning,
    Noise,
    Region,
    Run,
    Smoothed,
    attack,
    models,
    pairs,
)
from graphcert._attacks.plan import make_plans
from graphcert._attacks.pool import FlipPool
from graphcert._attacks.targets import smoothed as targets
from graphcert._noise.samples import Samples
from graphcert._noise.tiles import one_after_another
from graphcert._threats.pairs.layout import Layout
from graphcert.models._classifier import Classifier
from tests.builders import all_pairs, random_graph, sparse_or_dense

pytestmark = pytest.mark.filterwarnings("ignore:The model never reacted")


def has_star(samples):
    """Class 1 when node 0 is joined to all four others."""
    return (samples.dense()[:, 0].sum(axis=1) == 4).astype(int)


def test_common_draws_follow_the_law_of_each_changed_graph():
    noise = Noise(
        [
            Region("a", pairs.touching(id=0), add=0.1, delete=0.3),
            Region("b", pairs.touching(id=1), add=0.8, delete=0.6),
        ]
    )
    graph = Graph(5, [(0, 1), (1, 2), (2, 3), (4, 4)])
    random, count = np.random.default_rng(0), 64 * 200
    pool = FlipPool(graph, Layout(noise.regions, graph), noise._threat.allowances(1), 99, random)
    common = noise.sample(graph, count, seed=0)
    changes = targets.coupled_changes(pool, common._tiles, random)
    rows = np.arange(len(pool))[:, None]
    tiles = one_after_another(common._tiles, pool.keys, changes, pool.layout.shift, rows)
    drawn = Samples(graph.nodes, False, count * len(rows), tiles, None).dense()
    for row, noisy in zip(rows, np.split(drawn, len(rows)), strict=True):
        ((u, v),) = pool.pairs(row).tolist()
        add, delete = {0: (0.1, 0.3), 1: (0.8, 0.6)}.get(u, (0, 0))
        chance = add if [u, v] in graph.edges.tolist() else 1 - delete
        assert noisy[:, u, v].mean() == pytest.approx(chance, abs=0.02)  # over 4 deviations
        moved = np.argwhere(np.triu((noisy != common.dense()).any(axis=0)))
        assert moved.tolist() == [[u, v]]


def test_a_smoothed_classifier_breaks_exactly_where_its_probabilities_cross():
    smoothed, empty = Smoothed(has_star, Noise.uniform(flip=0.1)), Graph(5, [], y=0)
    # Three spokes give the star 0.9³ x 0.1, and four 0.9⁴.
    assert attack(smoothed, empty, 3, seed=0)[0].status == "not found"
    found = attack(smoothed, empty, 4, seed=0)[0]
    assert (found.added, found.answer) == ([(0, 1), (0, 2), (0, 3), (0, 4)], 1)
    assert found.votes[1] / 10_000 == pytest.approx(0.9**4, abs=0.02)


@pytest.mark.slow
def test_repeated_confirmations_do_not_inflate_alpha():
    """The graph is an exact tie, and gets as many confirmations as it can."""
    noise, graph = Noise.uniform(flip=0.5), Graph(2, [])
    smoothed = Smoothed(lambda samples: np.diff(samples.offsets), noise)
    options = {"run": None, "noise": None, "classes": None, "queries": 1, "method": "auto"}
    (plan,) = make_plans(smoothed, graph, 1, samples=256, alpha=0.2, seed=0, **options)
    pool = FlipPool(graph, Layout(noise.regions, graph), [], 1, np.random.default_rng(0))

    def errs(seed):
        target = targets.SmoothedTarget(replace(plan, seed=seed), 0)
        target.start(Classifier(smoothed.model), pool, Event())
        target.prediction = 0
        while not target.exhausted:
            if target.confirm(graph, None):
                return True
        return False

    # Were the rate alpha, 42 or more of 150 would have a chance of about 1%. Three tests at
    # alpha each would give about 70.
    assert 0 < sum(map(errs, range(150))) < 42


def test_an_anchored_classifier_keeps_its_anchor():
    noise = Noise([Region("old", pairs.existing_edges(), flip=0.04), Region("new", flip=0.2)])
    smoothed = Smoothed(has_star, noise)
    graphs = [Graph(5, [(1, 2)], y=0)] * 3
    run = smoothed.certify(graphs, samples=100_000, seed=0)
    assert run.certified_accuracy({"new": 4}) == 1
    # With its anchor the star has 0.8⁴ < 1/2. Without, it would have 0.96⁴.
    findings = attack(smoothed, graphs, {"new": 4}, run=run)
    assert (findings.broken, findings.violations, findings.anchored) == (0, 0, True)


def test_unsound_certificates_are_broken_loudly():
    """The votes come from weak noise, and are credited to strong noise."""
    smoothed = Smoothed(has_star, Noise.uniform(flip=0.1))
    graphs = [Graph(5, [(0, 1), (0, 2), (0, 3)], y=0)] * 10
    weak = Smoothed(has_star, Noise.uniform(flip=0.001)).certify(graphs, samples=5_000, seed=0)
    forged = Run(
        Certificate.from_votes(smoothed.noise, pilot={0: 9}, votes=c.votes, alpha=0.01, graph=g)
        for c, g in zip(weak, graphs, strict=True)
    )
    assert forged.certified_accuracy(1) == 1
    with pytest.warns(GraphCertWarning, match="10 of 10 .* allow for 0.2 .* too many for chance"):
        findings = attack(smoothed, graphs, 1, run=forged, seed=0)
    assert (findings.violations, findings.allowed_violations) == (10, pytest.approx(0.2))

    honest = attack(smoothed, graphs, 1, run=smoothed.certify(graphs, samples=5_000, seed=0))
    assert (honest.broken, honest.violations) == (10, 0)


def test_a_model_that_is_not_the_same_on_every_call_is_caught():
    """It remembers the graph while it is certified, and only later looks at its samples."""
    remembers = [True]
    smoothed = Smoothed(lambda s: has_star(s) * (not remembers), Noise.uniform(flip=0.1))
    graphs = [Graph(5, [(0, 1), (0, 2)], y=0)] * 4
    run = smoothed.certify(graphs, samples=5_000, seed=0)
    remembers.clear()
    with pytest.warns(GraphCertWarning, match="CERTIFICATES BROKEN"):
        # The budget is past the certified radius, but the flips that are found are within it.
        assert attack(smoothed, graphs, 6, run=run).violations == 4
    assert not run[0].certifies(6)


def test_sound_certificates_hold_at_their_radius_and_fall_beyond_it():
    graphs = sparse_or_dense(20)
    noise = Noise.uniform(flip=0.2)
    smoothed = Smoothed(models.VertexHistogram().fit(graphs, noise=noise), noise)
    run = smoothed.certify(graphs, samples=2_000, alpha=0.001, seed=0)
    assert run.certified_accuracy(2) > 0.5
    near = attack(smoothed, graphs, 2, run=run, queries=200, alpha=0.001)
    assert near.violations == 0
    assert near.attacked_accuracy >= run.certified_accuracy(2)
    far = attack(smoothed, graphs, math.inf, run=run, queries=200, alpha=0.001)
    assert (far.violations, far.attacked_accuracy) == (0, 0)


def test_abstentions_and_erased_regions_cost_no_queries():
    def first_pair(samples):
        return samples.dense()[:, 0, 1].astype(int)

    tie = attack(Smoothed(first_pair, Noise.uniform(flip=0.5)), Graph(3, []), 1, seed=0)[0]
    blind = attack(Smoothed(first_pair, Noise.uniform(delete=1)), Graph(3, []), 1, seed=0)[0]
    assert [(f.status, f.queries) for f in (tie, blind)] == [("abstained", 0), ("not found", 0)]


def test_edge_features_follow_the_rules_of_certify():
    graph = Graph(4, all_pairs(4), edge_features=[5.0, 0, 0, 0, 0, 0])

    def marked(samples):
        total = np.append(0, np.cumsum(samples.edge_features[:, 0]))
        return (np.diff(total[samples.offsets]) > 0).astype(int)

    found = attack(Smoothed(marked, Noise.uniform(delete=0.2)), graph, 1, seed=0)[0]
    assert found.deleted == [(0, 1)]
    with pytest.raises(GraphCertError, match="reads edge features"):
        attack(Smoothed(marked, Noise.uniform(flip=0.2)), graph, 1)


def test_a_run_about_something_else_is_refused():
    graphs = [random_graph(5, seed=seed) for seed in range(3)]
    smoothed = Smoothed(has_star, Noise.uniform(flip=0.1))
    run = smoothed.certify(graphs, samples=100)
    with pytest.raises(GraphCertError, match="not the graphs of the run"):
        attack(smoothed, [random_graph(6)], 1, run=run)
    with pytest.raises(GraphCertError, match="other noise"):
        attack(Smoothed(has_star, Noise.uniform(flip=0.2)), graphs, 1, run=run)
    with pytest.raises(GraphCertError, match="its own noise"):
        attack(smoothed, graphs, 1, noise=smoothed.noise)
