from fractions import Fraction
from itertools import product

import pytest

from graphcert import Certificate, NodeRegion, Noise, Region, pairs
from tests.methods.node_attacks.world import Tiny, attacks, law, least_share

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")

CLOSED_FORMS = {
    "them": lambda p, kept: max(0, p - 1 + kept),
    "them.label": lambda p, kept: max(0, p - 1 + kept),
    "them.add": lambda p, kept: p * kept,
    "them.delete": lambda p, kept: kept and max(0, p - 1 + kept) / kept,
}


@pytest.mark.parametrize("key", CLOSED_FORMS)
@pytest.mark.parametrize("drop", [0, 0.25, 0.5, 0.8, 0.97, 1])
def test_the_closed_forms_hold_against_exact_rationals(key, drop):
    noise = Noise([NodeRegion("them", drop=drop, labels=["C", "N"])])
    for p, count in product([0.3, 0.6, 0.9, 0.999, 1], [1, 2, 5, 40]):
        exact = CLOSED_FORMS[key](Fraction(p), Fraction(drop) ** count)
        assert exact - Fraction(1, 10**9) <= noise.worst_case(p, {key: count}) <= exact
        best = 1 - CLOSED_FORMS[key](Fraction(p), Fraction(drop) ** count)
        assert noise.best_case(1 - p, {key: count}) == pytest.approx(float(best), abs=1e-9)


def outcomes(kind, drop, other):
    return {
        "them": [(drop, drop), (1 - drop, 0), (0, 1 - drop)],
        "them.add": [(1, drop), (0, 1 - drop)],
        "them.delete": [(drop, 1), (1 - drop, 0)],
        "add": [(other[0], 1 - other[1]), (1 - other[0], other[1])],
        "delete": [(1 - other[1], other[0]), (other[1], 1 - other[0])],
    }[kind]


@pytest.mark.parametrize(
    "budget",
    [
        {"them": 1, "add": 1},
        {"them.add": 2, "them.delete": 1, "delete": 2},
        {"them+them.add+them.delete": 2, "add+delete": 1},
        {"them.add+delete": 3},
        {"them.delete+add": 2, "them.add+them.delete": 2},
    ],
)
def test_mixed_budgets_are_the_worst_of_all_their_splits(budget):
    drop, other = Fraction(15, 16), (Fraction(1, 8), Fraction(3, 4))
    noise = Noise([Region("all", add=0.125, delete=0.75), NodeRegion("them", drop=15 / 16)])
    steps = [key.split("+") for key, count in budget.items() for _ in range(count)]
    for p in (0.9, 0.99, 0.9999):
        shares = []
        for kinds in product(*steps):
            before, after = {}, {}
            for name, each in enumerate(product(*(outcomes(k, drop, other) for k in kinds))):
                before[name] = after[name] = Fraction(1)
                for first, second in each:
                    before[name], after[name] = before[name] * first, after[name] * second
            shares.append(least_share({k: v for k, v in before.items() if v}, after, p))
        assert min(shares) - Fraction(1, 10**9) <= noise.worst_case(p, budget) <= min(shares)


def by_label(node):
    return 0.875 if node.label == "C" else 0.75


@pytest.mark.parametrize(
    "budget",
    [
        {"them": 1},
        {"them.add": 1},
        {"them.delete": 2},
        {"them.label": 2},
        {"them.delete": 1, "any": 1},
        {"them.add": 1, "them.delete": 1},
    ],
)
def test_no_classifier_loses_more_to_any_attack_than_the_bound_allows(budget):
    """Against the best classifier that the attacker could hope for, on the samples' true laws."""
    tiny, delete = Tiny.random(3, 1, trusted=1), 0.75 * ("any" in budget)
    them = NodeRegion("them", {"trusted": False}, drop=0.875, labels=["C", "N"])
    noise = Noise([Region("all", delete=delete), them])

    def rate(node):
        return 0 if node.trusted else 0.875

    before = law(tiny, rate, delete)
    for p in (0.8, 0.99):
        least = min(least_share(before, law(a, rate, delete), p) for a in attacks(tiny, budget))
        assert 0 < noise.worst_case(p, budget) <= least


def test_a_node_picks_the_lowest_rate_that_a_label_reaches():
    carbons = NodeRegion("carbons", {"label": "C"}, drop=0.875)
    noise = Noise([carbons, NodeRegion("rest", drop=0.75)])
    assert noise.worst_case(1, {"carbons.add": 1}) == pytest.approx(0.75)
    assert noise.worst_case(0.9, {"carbons": 1}) == pytest.approx((0.9 - 0.125) * 0.75 / 0.875)
    assert noise.worst_case(0.9, {"carbons.delete": 1}) == pytest.approx((0.9 - 0.125) / 0.875)
    tiny = Tiny.random(3, 0)
    before = law(tiny, by_label)
    least = min(least_share(before, law(a, by_label), 0.95) for a in attacks(tiny, {"them": 1}))
    assert noise.worst_case(0.95, {"carbons+rest": 1}) <= least

    for key in ("carbons", "carbons.add"):
        assert Noise([carbons]).worst_case(1, {key: 1}) == 0
    strangers = NodeRegion("strangers", {"trusted": False}, drop=1)
    assert Noise([strangers, carbons]).worst_case(1, {"strangers": 9}) == 1
    assert Noise([carbons, strangers]).worst_case(1, {"strangers": 1}) == pytest.approx(0.875)


def test_added_nodes_have_no_limit_while_the_others_have():
    noise = Noise([NodeRegion("them", {"trusted": False}, drop=0.9)])
    certificate = Certificate.from_bounds(noise, p_lower=0.99, graph=Tiny.random(4, 0, 2).graph())
    assert certificate.radius("them") == certificate.radius("them.delete") == float("inf")
    assert certificate.radius("them.add") == 6
    assert certificate.radius("any") == 0


def test_exact_arithmetic_agrees_with_each_certificate():
    regions = [Region("cc", pairs.within(label="C"), flip=0.3), Region("other", delete=1)]
    them = NodeRegion("them", {"label": "C"}, drop=0.9375, labels=["C", "N"])
    noise = Noise([*regions, them, NodeRegion("rest", drop=0.875)])
    keys = ["them", "them.add", "them.delete", "them.label+rest", "cc"]
    for p_lower in (0.7, 0.9, 0.99):
        certificate = Certificate.from_bounds(
            noise, p_lower=p_lower, graph=Tiny.random(6, 2).graph()
        )
        for counts in product(range(3), repeat=len(keys)):
            budget = dict(zip(keys, counts, strict=True))
            if sum(counts) <= 3:
                assert certificate._proof.recheck(budget)[0] == certificate.certifies(budget)
