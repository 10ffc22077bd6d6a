"""Intervals on tiny graphs, against every attack and the exact law of every sample."""

import math
from fractions import Fraction
from statistics import median_low

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import mean_absolute_error, roc_auc_score

from graphcert import (
    FeatureRegion,
    Graph,
    NodeRegion,
    Noise,
    Partitioned,
    Smoothed,
    Verified,
    models,
)
from graphcert._bounds.quantiles import levels_of, ranks_for
from tests.builders import random_graph
from tests.methods.brute import BUDGETS, hashed, patternless, regions, tiny_graph, variants
from tests.methods.exact import Bits
from tests.methods.node_attacks.world import Tiny, as_model, attacks, law

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")

# With 2 or 3 distinct outputs nearly every rank is a tie.
DISTINCT = [2, 3, 2**32]
UNBOUNDED = (-math.inf, math.inf)


@pytest.mark.slow
@pytest.mark.parametrize("distinct", DISTINCT)
@pytest.mark.parametrize("budget", BUDGETS, ids=str)
def test_verification_gives_the_least_and_the_greatest_value(budget, distinct):
    graph = tiny_graph(distinct % 7, directed=budget == 1).replace(y=None)
    verified = Verified(patternless(distinct), regions())
    (certificate,) = verified.certify_values(graph, budget=budget)
    for asked in BUDGETS:
        values = [hashed((each.edges.tolist(), 0), distinct) for each in variants(graph, asked)]
        low, high = certificate.interval(asked)
        assert low <= min(values) <= certificate.prediction <= max(values) <= high
        assert asked != budget or (low, high) == (min(values), max(values))


def test_variants_that_were_not_tried_leave_the_interval_unbounded():
    graph = random_graph(8, y=0.25)
    run = Verified(patternless(2**32)).certify_values(graph, budget=2, limit=100)
    assert (run[0].interval(2), run.certified_error(2)) == (UNBOUNDED, math.inf)


@pytest.mark.parametrize("kind", [models.WL, models.VertexHistogram, models.Graphlet, models.GIN])
def test_a_built_ins_shortcuts_give_the_range_of_its_own_values(kind):
    train = [random_graph(6, 0.4, seed=i) for i in range(30)]
    train = [graph.replace(y=len(graph.edges) + 0.01 * i) for i, graph in enumerate(train)]
    model = kind(task="value", **{"epochs": 3} if kind is models.GIN else {}).fit(train)
    graph = random_graph(5, 0.4, seed=77, labels=2)
    values = model.predict(list(variants(graph, 2)))
    (certificate,) = Verified(model).certify_values(graph, budget=2)
    assert min(values) < max(values)
    assert certificate.interval(2) == pytest.approx((min(values), max(values)), abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("distinct", DISTINCT)
@pytest.mark.parametrize(("parts", "by"), [(3, "pairs"), (4, "pairs"), (6, "pairs"), (5, "nodes")])
def test_a_partitions_median_stays_in_its_interval(parts, by, distinct):
    def model(samples):  # Tells the parts apart even where they have no edge.
        each = np.split(samples.edges, samples.offsets[1:-1])
        return [hashed((e.tolist(), samples.num_nodes), distinct) for e in each]

    graph, vote = tiny_graph(parts, n=5).replace(y=None), Partitioned(model, parts=parts, by=by)
    (certificate,) = vote.certify_values(graph)
    for budget in [0, 1, 2, {"add": 1, "delete": 1}]:
        low, high = certificate.interval(budget)
        graphs = list(variants(graph, budget))
        medians = vote.predict_values(graphs)
        assert low <= min(medians) <= max(medians) <= high
        if by == "pairs":
            assert medians == [median_low(model(vote.subgraphs(each))) for each in graphs]
    assert np.isfinite(certificate.interval(1)).all()
    assert certificate.interval(parts) == UNBOUNDED or by == "nodes"


def exact_medians(bits, table):
    levels = np.unique(table)
    below = bits.smoothed(table[:, None] <= levels)
    return levels[np.argmax(below >= 0.5 - 1e-12, axis=1)]


TABLES = {
    # Neyman and Pearson's worst case: the value rises, or falls, with every flip.
    "rising": lambda bits: bits.distances() * 1.0,
    "falling": lambda bits: -bits.distances() * 1.0,
    "two values": lambda bits: (bits.distances() > bits.size // 2) * 1.0,
    "patternless": lambda bits: np.random.default_rng(0).normal(size=1 << bits.size),
}


@pytest.mark.slow
@pytest.mark.parametrize("features", [False, True])
@pytest.mark.parametrize("name", TABLES)
def test_the_median_over_the_noise_stays_in_its_interval(name, features):
    rates = {"in": (0.3, 0.4), "across": (0.1, 0.7)}
    graph = Graph(3, [(0, 1), (1, 2)], node_labels=[0, 0, 1], node_features=[[1.0], [0], [1]])
    graph = graph if features else Graph(4, [(0, 1), (1, 2), (0, 3)], node_labels=[0, 0, 0, 1])

    def region_of(u, v):
        region = "across" if graph.node_labels[[u, v]].any() else "in"
        return region, *rates[region]

    bits = Bits(graph, region_of, (lambda *_: ("x", 0.3, 0.35)) if features else None)
    noisy = regions(in_={"add": 0.3, "delete": 0.4}, across={"add": 0.1, "delete": 0.7})
    noise = Noise(noisy + [FeatureRegion("x", add=0.3, delete=0.35)] * features)
    table = TABLES[name](bits)
    smoothed = Smoothed(lambda samples: table[bits.states(samples)], noise)
    (certificate,) = smoothed.certify_values(graph, samples=6_000, alpha=0.001, seed=0)
    medians, bounded = exact_medians(bits, table), 0
    for budget, states in bits.attacks():
        low, high = certificate.interval(budget)
        assert low <= medians[states].min() <= medians[states].max() <= high
        bounded += math.isfinite(high - low)
    assert bounded > 10


def test_the_interval_is_nearly_as_narrow_as_the_worst_case_allows():
    """Under delete=0.6 a deletion needs 0.7 and an addition 5/6. The output is nearly uniform."""
    graph = Graph(17, [(0, v) for v in range(1, 17)])
    uniform = Smoothed(
        lambda s: [hashed(row.tobytes(), 2**32) / 2**32 for row in s.dense()],
        Noise.uniform(delete=0.6),
    )
    (certificate,) = uniform.certify_values(graph, samples=20_000, seed=0)
    assert certificate.interval({"delete": 1}) == pytest.approx((0.28, 0.72), abs=0.025)
    assert certificate.interval({"add": 1}) == pytest.approx((0.15, 0.85), abs=0.016)
    assert certificate.interval({"add": 2}) == UNBOUNDED


def test_too_few_samples_give_no_interval_rather_than_their_extremes():
    smoothed = Smoothed(patternless(2**32), Noise.uniform(flip=0.3))
    (certificate,) = smoothed.certify_values(random_graph(12), samples=100, seed=0)
    assert np.isfinite(certificate.interval(0)).all()
    assert certificate.interval(12) == UNBOUNDED


THEM = NodeRegion("them", {"trusted": False}, drop=0.875, labels=["C", "N"])
NODE_BUDGETS = [{"them.label": 1}, {"them.delete": 2}, {"them.add": 1}, {"them": 1}]


def by_content(distinct):
    return lambda labels, edges, ids=None: hashed((labels, edges), distinct)


@pytest.mark.slow
@pytest.mark.parametrize("distinct", DISTINCT)
def test_intervals_hold_against_attacks_on_nodes(distinct):
    rule, tiny = by_content(distinct), Tiny.random(4, 4, trusted=1)
    model, graph = as_model(rule), tiny.graph()

    def median_of(each):
        chances = law(each, lambda node: 0 if node.trusted else THEM.drop)
        total, outputs = Fraction(0), sorted((rule(*key), p) for key, p in chances.items())
        return next(value for value, p in outputs if 2 * (total := total + p) >= 1)

    vote = Partitioned(model, [THEM], parts=7, by="nodes")
    (voted,) = vote.certify_values(graph)
    (smoothed,) = Smoothed(model, Noise([THEM])).certify_values(graph, samples=3_000, seed=0)
    for budget in NODE_BUDGETS:
        attacked = list(attacks(tiny, budget))
        medians = vote.predict_values([each.graph() for each in attacked])
        for certificate, values in ((voted, medians), (smoothed, list(map(median_of, attacked)))):
            low, high = certificate.interval(budget)
            assert -math.inf < low <= min(values) <= max(values) <= high < math.inf
        if budget in NODE_BUDGETS[:2]:
            (verified,) = Verified(model, [THEM]).certify_values(graph, budget=budget)
            values = [rule(tuple(n.label for n in t.nodes), tuple(t.pairs())) for t in attacked]
            assert verified.interval(budget) == (min(values), max(values))


@pytest.mark.parametrize("samples", [30, 1_000])
def test_some_level_is_wrong_no_more_often_than_alpha(samples):
    """A continuous output is the worst case, and its ranks are those of uniform numbers."""
    alpha, trials = 0.1, 4_000
    ranks = np.array(ranks_for(samples, alpha))
    drawn = np.sort(np.random.default_rng(0).random((trials, samples)), axis=1)

    def is_too_often(levels):
        wrong = (drawn[:, ranks - 1] < levels) | (1 - drawn[:, samples - ranks] < levels)
        return stats.binomtest(wrong.any(axis=1).sum(), trials, alpha, "greater").pvalue < 0.001

    assert not is_too_often(levels_of(tuple(ranks.tolist()), samples, alpha))
    assert is_too_often(stats.beta.ppf(alpha, ranks, samples + 1 - ranks))  # With no correction.


@pytest.mark.slow
@pytest.mark.parametrize("repeats", [False, True])
def test_whole_runs_miss_the_true_median_no_more_often_than_alpha(repeats):
    """Each graph draws its own samples, so 400 copies are 400 trials."""
    graph, alpha = Graph(4, [(0, 1), (1, 2), (0, 3)]), 0.3
    bits = Bits(graph, lambda u, v: ("all", 0.3, 0.3))
    table = bits.distances() + np.random.default_rng(0).random(64) * (not repeats)
    smoothed = Smoothed(lambda s: table[bits.states(s)], Noise.uniform(flip=0.3))
    run = smoothed.certify_values([graph] * 400, samples=60, alpha=alpha, seed=0)
    medians = exact_medians(bits, table)
    truths = {flips: medians[bits.distances() <= flips] for flips in (0, 1)}

    def misses(certificate, flips):
        low, high = certificate.interval(flips)
        return not low <= truths[flips].min() <= truths[flips].max() <= high

    wrong = sum(misses(c, 0) or misses(c, 1) for c in run)
    assert len({c.interval(1) for c in run}) > 1
    assert stats.binomtest(wrong, len(run), alpha, "greater").pvalue > 0.001


CLEAN = {
    "smoothing": lambda model: (Smoothed(model, Noise.uniform(flip=0)), {"seed": 0}),
    "verification": lambda model: (Verified(model), {"budget": 0}),
    "partition": lambda model: (Partitioned(model, parts=1), {}),
}


@pytest.mark.parametrize("distinct", DISTINCT)
@pytest.mark.parametrize("proof", CLEAN)
def test_without_attack_or_noise_the_figures_are_scikit_learns(proof, distinct):
    graphs = [random_graph(7, seed=i) for i in range(60)]
    scores = np.array([hashed((graph.edges.tolist(), 0), distinct) for graph in graphs])
    classifier, options = CLEAN[proof](patternless(distinct))
    ys = [None if i % 7 == 0 else i % 3 // 2 for i in range(60)]
    known = [i for i, y in enumerate(ys) if y is not None]

    def run_with(ys):
        labelled = [graph.replace(y=y) for graph, y in zip(graphs, ys, strict=True)]
        return classifier.certify_values(labelled, **options)

    expected = roc_auc_score([ys[i] for i in known], scores[known])
    assert run_with(ys).certified_auc(0) == pytest.approx(expected, abs=1e-15)
    values = np.linspace(-1, 1, 60)
    assert run_with(values).certified_error(0) == pytest.approx(mean_absolute_error(values, scores))


def test_certified_figures_are_those_of_the_worst_attack_on_every_graph():
    graphs = [random_graph(5, (0.3, 0.6)[i % 2], seed=i, y=i % 2) for i in range(24)]
    run = Verified(lambda s: np.diff(s.offsets) * 1.0).certify_values(graphs, budget=1)
    ys, edges = np.array([[g.y, len(g.edges)] for g in graphs]).T
    worst = np.where(ys, edges - 1, edges + 1).clip(0, 10)
    assert run.certified_auc(1) == pytest.approx(roc_auc_score(ys, worst))
    assert 0 < run.certified_auc(1) < run.certified_auc(0)
    assert run[0].interval(2) == (-math.inf, math.inf)
