"""The terms that `defend` compares, and the rule that picks a winner from them."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from graphcert import Verified
from graphcert._defending.choice import winner, winners
from graphcert._defending.scores import Scores, _placements
from graphcert._results.figures import ACCURACY, AUC, BALANCED, ERROR
from tests.builders import random_graph


def trial(certified, right):
    """Right on the first so many of 400 graphs."""
    flags = ([i < count for i in range(400)] for count in (right, certified))
    return Scores([0] * 400, *flags).terms(ACCURACY)


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ([(330, 335), (280, 390)], 1),  # Certified accuracy comes first.
        ([(330, 335), (328, 390)], 2),  # Where it ties, accuracy.
        ([(300, 360)], 1),
        ([(298, 360)], 0),  # No accuracy makes up for certifying less than the floor.
        ([(280, 400), (250, 260)], 0),
        ([(302, 303)], 0),  # Within the noise.
    ],
)
def test_the_rule_of_choice(others, expected):
    assert winner([trial(300, 300), *(trial(*each) for each in others)]) == expected


def test_targets_choose_by_themselves_within_one_proof():
    floor, good, better, bad = (trial(n, n) for n in (300, 330, 360, 200))
    by_target = [[floor, good, bad, better], [floor, bad, good, bad], [floor, bad, bad, bad]]
    assert winners(by_target, ["verified", "verified", "verified", "smoothed"]) == [1, 2, 0]
    assert winners(by_target, ["verified", "verified", "parts", "smoothed"]) == [3, 0, 0]
    assert winners(by_target, None) == [0, 0, 0]


def test_an_unbounded_error_loses():
    floor, wild = (Scores([1] * 50, [-1] * 50, own) for own in ([-1] * 50, [0] * 49 + [-np.inf]))
    assert winner([floor.terms(ERROR), wild.terms(ERROR)]) == 0


def edges(samples):
    return np.diff(samples.offsets) / 2


def more_than_six(samples):
    return (np.diff(samples.offsets) > 6).astype(int)


@pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")
@pytest.mark.parametrize("figure", [ACCURACY, BALANCED, AUC, ERROR], ids=lambda each: each.key)
def test_terms_sum_to_the_figure_of_the_run(figure):
    ys = [None if i == 7 else i / 3 if figure == ERROR else int(i % 3 == 0) for i in range(30)]
    graphs = [random_graph(6, 0.3 + 0.3 * (i % 3 == 0), seed=i, y=y) for i, y in enumerate(ys)]
    if figure in (AUC, ERROR):
        run = Verified(edges).certify_values(graphs, budget=1, workers=1)
    else:
        run = Verified(more_than_six).certify(graphs, budget=1, workers=1)
    terms = Scores.of(run, figure, 1).terms(figure)
    assert abs(terms.certified.sum()) == pytest.approx(figure.value(run, 1))
    assert abs(terms.clean.sum()) == pytest.approx(figure.value(run, 0))
    assert terms.clean.sum() > terms.certified.sum()


def test_the_standard_error_of_two_aucs_is_that_of_a_bootstrap():
    random, y = np.random.default_rng(0), np.arange(300) % 5 == 0
    first = y + random.normal(size=300)
    second = first + random.normal(size=300) / 2
    shares = (_placements(np.column_stack([s, s]), ~y, y) for s in (first, second))
    one, other = (Scores(y.tolist(), each, each).terms(AUC) for each in shares)

    def lead(rows):
        ranks = stats.rankdata([first[rows], second[rows]], axis=1)[:, y[rows]].mean(axis=1)
        return (ranks[0] - ranks[1]) / np.count_nonzero(~y[rows])

    found = one.lead(other)
    assert found.size == pytest.approx(roc_auc_score(y, first) - roc_auc_score(y, second))
    resampled = [lead(rows) for rows in random.integers(300, size=(400, 300))]
    assert found.error == pytest.approx(np.std(resampled), rel=0.15)
