import math
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from scipy import stats

from graphcert import (
    Graph,
    GraphCertError,
    GraphCertWarning,
    Noise,
    Region,
    Smoothed,
    models,
    pairs,
)
from tests.builders import random_graph, sparse_or_dense

NOISE = Noise.uniform(flip=0.2)


def edges_mod_three(samples):
    return np.diff(samples.offsets) % 3


def constant(samples):
    return np.zeros(len(samples), int)


@pytest.mark.slow
def test_votes_do_not_depend_on_the_workers():
    graphs = sparse_or_dense(6)
    smoothed = Smoothed(models.WL().fit(graphs, noise=NOISE), NOISE)

    def votes(seed=1, **options):
        return [c.votes for c in smoothed.certify(graphs, samples=20_001, seed=seed, **options)]

    assert votes(workers=1) == votes(workers=4) != votes(seed=2)
    with ProcessPoolExecutor(2, get_context("spawn")) as processes:
        assert votes(executor=processes) == votes(workers=1)


def test_a_drawn_seed_is_recorded():
    smoothed, graph = Smoothed(edges_mod_three, NOISE), random_graph(8)
    first, second = (smoothed.certify(graph, samples=5000) for _ in range(2))
    assert first.seed != second.seed
    assert smoothed.certify(graph, samples=5000, seed=first.seed)[0].votes == first[0].votes


def test_votes_follow_the_known_probability():
    def has_edge(samples):
        return np.where(samples.dense()[:, 0, 1], "yes", "no")

    certificate = Smoothed(has_edge, NOISE).certify(Graph(3, [(0, 1)], y="yes"), seed=0)[0]
    assert (certificate.prediction, certificate.samples) == ("yes", 100_000)
    assert stats.binomtest(certificate.votes["yes"], 100_000, 0.8).pvalue > 1e-6
    assert 0.79 < certificate.p_lower < 0.8
    assert certificate.radius("any") == 0


def test_a_close_vote_abstains():
    run = Smoothed(edges_mod_three, NOISE).certify(random_graph(12, y=0), samples=1000, seed=0)
    assert (run[0].prediction, run[0].radius("any"), run[0].front()) == (None, None, [])
    assert not run[0].certifies(0)
    assert not run[0].grid({"any": 1}).any()
    assert (run.accuracy, run.abstentions) == (0, 1)


def test_noise_without_chance_needs_one_vote_unless_the_model_is_random():
    noise = Noise([Region("gone", pairs.within(id=range(4)), delete=1)])
    exact = Smoothed(constant, noise).certify(random_graph(6))[0]
    assert (exact.p_lower, exact.samples, exact.capped) == (1, 1, False)
    assert (exact.radius("gone"), exact.radius("any")) == (math.inf, 0)
    random = Smoothed(constant, noise, deterministic=False).certify(random_graph(6), samples=500)[0]
    assert (random.samples, random.capped) == (500, True)


def test_score_columns_take_the_names_of_classes():
    def scores(samples):
        return np.tile([0.1, 0.9], (len(samples), 1))

    graphs = [random_graph(3, y=-1), random_graph(3, y=1)]
    with pytest.raises(GraphCertError, match="classes="):
        Smoothed(scores, NOISE).certify(graphs, samples=100)
    run = Smoothed(scores, NOISE, classes=[1, -1]).certify(graphs, samples=100)
    assert [c.prediction for c in run] == [-1, -1]
    assert run.certified_accuracy(0) == 0.5
    assert run.certified_accuracy(0, among="correct") == run.certified_accuracy(0, label=-1) == 1


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (lambda s: np.zeros(len(s) + 1), "shape"),
        (lambda s: 0, "shape"),
        (lambda s: np.zeros((len(s), 2, 2)), "shape"),
        (lambda s: np.zeros((len(s), 1)), "column"),
        (lambda s: np.full((len(s), 2), [1, np.nan]), "NaN"),
        (lambda s: np.full(len(s), np.nan), "(?i)nan"),
        (lambda s: np.full(len(s), 0.3), "looks like a score"),
        (lambda s: [None] * len(s), "must vote"),
        (lambda s: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_an_answer_that_is_no_vote_is_refused(model, cause):
    with pytest.raises(GraphCertError, match=cause):
        Smoothed(model, NOISE).certify(random_graph(4), samples=100)


def test_a_region_that_matches_nothing_gets_a_warning():
    noise = Noise([Region("typo", pairs.within(label=10), flip=0.1), Region("other", flip=0.1)])
    with pytest.warns(GraphCertWarning, match="'typo'"):
        Smoothed(constant, noise).certify(random_graph(4), samples=100)


def test_blocks_for_a_function_are_sized_by_bytes():
    sizes = []

    def record(samples):
        sizes.append(len(samples))
        return constant(samples)

    Smoothed(record, Noise.uniform(delete=0.1)).certify(Graph(1000, [(0, 1)]), samples=300)
    assert max(sizes) * 4 * 1000**2 <= 2**24
