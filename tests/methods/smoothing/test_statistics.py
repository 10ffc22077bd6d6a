"""The real voting procedures, fed with votes of known probabilities."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

from graphcert import Graph, GraphCertError, Noise, Smoothed
from graphcert._bounds import confidence
from graphcert._methods.smoothing import procedures

ALPHA, TRIALS, SAMPLES = 0.1, 1_500, 20_000
NOISE = Noise.uniform(delete=0.6)
# One deletion needs a share above 0.7 of two classes; both cases lie right on their threshold.
GOAL = NOISE._problem({"delete": 1})
CHANCES = {2: [0.7, 0.3], 6: [0.65, 0.25, 0.025, 0.025, 0.025, 0.025]}


def finish(poll, chances, random):
    try:
        request = next(poll)
        while True:
            counts = random.multinomial(request.votes, chances).tolist()
            request = poll.send(Counter({label: n for label, n in enumerate(counts) if n}))
    except StopIteration as stop:
        return stop.value


def too_often(errors):
    return stats.binomtest(errors, TRIALS, ALPHA, alternative="greater").pvalue < 0.001


def wrong_bounds(make_poll, chances):
    random, wrong = np.random.default_rng(0), 0
    for _ in range(TRIALS):
        evidence = finish(make_poll(), chances, random)
        p_lower, p_upper = evidence.bounds()
        rival = np.delete(chances, evidence.leader).max()
        wrong += bool(p_lower > chances[evidence.leader] or p_upper < rival)
    return wrong


@pytest.mark.slow
@pytest.mark.parametrize("chances", [*CHANCES.values(), [0.5, 0.5], [1 / 6] * 6])
def test_bounds_are_wrong_no_more_often_than_alpha(chances):
    assert not too_often(wrong_bounds(lambda: procedures.fixed(SAMPLES, ALPHA), chances))
    assert not too_often(wrong_bounds(lambda: procedures.sequential(SAMPLES, ALPHA, GOAL), chances))


@pytest.mark.slow
@pytest.mark.parametrize("classes", CHANCES)
def test_the_same_check_catches_peeking_without_correction(classes, monkeypatch):
    peeks = np.geomspace(16, SAMPLES, 30).astype(int).tolist()
    monkeypatch.setattr(confidence, "look_schedule", lambda _, alpha: dict.fromkeys(peeks, alpha))
    assert too_often(
        wrong_bounds(lambda: procedures.sequential(SAMPLES, ALPHA, GOAL), CHANCES[classes])
    )


def test_a_prediction_is_wrong_no_more_often_than_alpha():
    random = np.random.default_rng(0)
    labels = [
        finish(procedures.prediction(500, ALPHA, False), [0.5, 0.5], random) for _ in range(TRIALS)
    ]
    assert not too_often(TRIALS - labels.count(None))


def has_first_edge(samples):
    return samples.dense()[:, 0, 1].astype(int)


def test_until_stops_once_the_budget_is_settled():
    graphs = [Graph(2, []), Graph(2, [(0, 1)])]
    smoothed = Smoothed(has_first_edge, Noise.uniform(delete=0.8))
    safe = smoothed.certify(graphs[0], until={"add": 1, "delete": 1}, seed=0)[0]
    assert (safe.samples, safe.certifies({"add": 1}), safe.capped) == (64, True, False)
    smoothed = Smoothed(has_first_edge, Noise.uniform(flip=0.2))
    hopeless = smoothed.certify(graphs[1], until=1, seed=0)[0]
    assert hopeless.samples < 2_000
    assert not hopeless.certifies(1)


def test_predict_answers_or_abstains():
    graphs = [Graph(2, []), Graph(2, [(0, 1)])]
    assert Smoothed(has_first_edge, Noise.uniform(flip=0.2)).predict(graphs, seed=0) == [0, 1]
    tied = Smoothed(has_first_edge, Noise.uniform(flip=0.5))
    assert tied.predict(graphs, alpha=1e-6, seed=0) == [None] * 2
    with pytest.raises(GraphCertError, match="differ in their nodes"):
        Smoothed(has_first_edge, NOISE).predict(graphs, anchors=Graph(3, []))
