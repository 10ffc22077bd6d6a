"""The reference values, and the counterexamples that shaped the method."""

import json
import math
from fractions import Fraction
from pathlib import Path

import mpmath
import pytest

from graphcert import Certificate, Graph, Noise, Region, Smoothed, pairs
from graphcert._bounds.confidence import Bounds, rate_upper
from graphcert._results.proofs.smoothing import Smoothing
from graphcert._results.proofs.smoothing.proof import VoteBounds
from graphcert._threats.threat import Capacity
from tests.bounds import oracle


def cases(name):
    return json.loads((Path(__file__).parents[1] / "reference" / f"{name}.json").read_text())


def noise_of(regions):
    return Noise(Region(pairs=pairs.within(id=i), **r) for i, r in enumerate(regions))


def test_worst_and_best_case():
    for case in cases("worst_case"):
        noise = noise_of(case["regions"])
        worst = noise.worst_case(case["p"], case["budget"])
        best = noise.best_case(case["q"], case["budget"])
        assert 0 <= case["worst_case_at_most"] - worst <= 1e-9, case
        assert 0 <= best - case["best_case_at_least"] <= 1e-9, case


@pytest.mark.parametrize("case", cases("confidence"))
def test_confidence_bounds(case):
    counts = {key: dict(enumerate(case[key])) for key in ("pilot", "votes")}
    certificate = Certificate.from_votes(Noise.uniform(flip=0.1), **counts, alpha=case["alpha"])
    assert 0 <= case["p_lower_at_most"] - certificate.p_lower <= 1e-9
    assert 0 <= certificate.p_upper - case["p_upper_at_least"] <= 1e-9
    assert (certificate.prediction is None) == case["abstains"]


@pytest.mark.parametrize("case", cases("fronts"))
def test_fronts(case):
    noise = noise_of(case["regions"])
    sizes = [0] * len(noise._threat.bernoulli)
    for key, size in zip(case["keys"], case["sizes"], strict=True):
        sizes[noise._threat.reach(key)[0]] = size
    capacity = Capacity(noise._threat, tuple(sizes))
    certificate = Certificate(
        Smoothing(noise), VoteBounds(capacity, Bounds(case["p"], 1 - case["p"]), 0)
    )
    assert [list(point.values()) for point in certificate.front(case["keys"])] == case["front"]


@pytest.mark.parametrize("alpha", [1e-12, 0.001, 0.4])
@pytest.mark.parametrize(
    ("count", "total"), [(0, 1), (3, 7), (63, 64), (1, 10**9), (500, 10**8), (700, 1500)]
)
def test_clopper_pearson_brackets_the_exact_tail(count, total, alpha):
    def tail(rate):
        rate = mpmath.mpf(rate)
        terms = (mpmath.binomial(total, k) * rate**k * (1 - rate) ** (total - k) for k in counts)
        return mpmath.fsum(terms)

    counts, upper = range(count + 1), rate_upper(count, total, alpha)
    with mpmath.workdps(50):
        assert tail(upper) <= alpha < tail(upper - min(1e-9, upper * 1e-5))


def test_additions_and_deletions_merge_by_agreement_not_by_edges():
    noise = Noise.uniform(add=0.002, delete=0.6)
    assert noise.worst_case(0.99, {"add": 2, "delete": 2}) == pytest.approx(0.353, abs=5e-4)


def test_allowances_are_not_filled_key_by_key():
    noise = Noise([Region("A", pairs.listed([(0, 1)]), flip=0.1), Region("B", flip=0.2)])
    certificate = Certificate.from_bounds(noise, p_lower=0.96, graph=Graph(4, []))
    check = certificate.check({"any": 1, "A": 1})
    assert certificate.certifies({"any": 1})
    assert not check
    assert (check.margin + 1) / 2 == pytest.approx(0.235)


def test_regions_from_the_edges_hold_only_for_the_anchored_classifier():
    """The model answers 1 only when four given non-edges are all present."""
    noise = Noise([Region("old", pairs.existing_edges(), flip=0.04), Region("new", flip=0.2)])
    smoothed = Smoothed(lambda s: s.dense()[:, 0, 1:].all(axis=1).astype(int), noise)
    clean, attacked = Graph(5, [(1, 2)]), Graph(5, [(1, 2), (0, 1), (0, 2), (0, 3), (0, 4)])
    assert noise.worst_case(0.9984, {"new": 4}) == pytest.approx(0.590, abs=5e-4)
    assert smoothed.certify(clean, samples=1000)[0].anchored
    assert smoothed.predict(attacked, anchors=clean, samples=5000, seed=0) == [0]
    assert smoothed.predict(attacked, trusted=True, seed=0) == [1]


def test_best_case_is_a_maximum():
    assert Noise.uniform(flip=0.2).best_case(0.1, 1) == pytest.approx(0.4)


def test_a_tie_is_not_certified():
    noise = Noise.uniform(delete=0.5)
    assert noise.required_probability({"add": 1}) == math.inf
    assert not Certificate.from_bounds(noise, p_lower=1).certifies({"add": 1})
    assert not Certificate.from_bounds(noise, p_lower=0.75).certifies({"delete": 1})
    assert Certificate.from_bounds(noise, p_lower=0.75 + 1e-12).certifies({"delete": 1})


def mpmath_worst_case(p, axes):
    """As the oracle, at 60 digits, where rationals would be too slow."""
    atoms = [(1, 1)]
    for chances, n in axes:
        a, b = (mpmath.mpf(c.numerator) / c.denominator for c in chances)
        ways = [mpmath.mpf(math.comb(n, k)) for k in range(n + 1)]
        axis = [[w * c**k * (1 - c) ** (n - k) for c in (a, b)] for k, w in enumerate(ways)]
        atoms = [(p0 * p1, q0 * q1) for p0, q0 in atoms for p1, q1 in axis]
    left, total = mpmath.mpf(p), 0
    for mass, other in sorted(atoms, key=lambda atom: float(mpmath.log(atom[1] / atom[0]))):
        taken = min(mass, left)
        left, total = left - taken, total + taken * other / mass
    return total


@pytest.mark.slow
@pytest.mark.parametrize(
    "regions",
    [
        [(0.49, 0.49, "add", 3000)],
        [(0.001, 0.998, "delete", 4000)],
        [(0.01, 0.01, "add", 2000)],
        [(0.45, 0.45, "add", 45), (0.4, 0.55, "delete", 45), (0.47, 0.47, "add", 46)],
    ],
    ids=["3000 flips", "4000 deletions", "masses that underflow", "100,000 atoms"],
)
def test_large_radii_stay_safe_and_close(regions):
    noise = noise_of({"name": f"r{i}", "add": r[0], "delete": r[1]} for i, r in enumerate(regions))
    budget = {f"r{i}.{r[2]}": r[3] for i, r in enumerate(regions)}
    with mpmath.workdps(60):
        exact = mpmath_worst_case(0.9999, [(oracle.edge_chances(*r[:3]), r[3]) for r in regions])
        assert 0 <= exact - noise.worst_case(0.9999, budget) <= 1e-9
    assert noise.worst_case(1, budget) == 1


def test_required_samples_is_the_least_that_certifies():
    noise, budget = Noise.uniform(add=0.01, delete=0.6), {"add": 1, "delete": 5}
    needed = noise.required_samples(budget, alpha=0.01)
    for count in (needed - 1, needed):
        certificate = Certificate.from_votes(noise, pilot={0: 1}, votes={0: count}, alpha=0.01)
        assert certificate.certifies(budget) == (count == needed)
    required = Fraction(noise.required_probability(budget))
    assert required ** (needed - 1) > Fraction(0.01) > required**needed
