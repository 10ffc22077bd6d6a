"""Random noise, budgets and graph sizes against the exact oracle."""

import math
from contextlib import contextmanager
from fractions import Fraction
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphcert import Noise, Region, pairs
from graphcert._bounds import atoms, decide, splits
from graphcert._bounds.confidence import Bounds
from graphcert._threats.threat import Capacity
from tests.bounds import oracle

pytestmark = pytest.mark.slow

chance = st.sampled_from([0, 1, 0.5, 0.1, 0.9, 1e-12, 1 - 2**-53]) | st.floats(1e-4, 1)
law = st.tuples(chance, chance) | chance.map(lambda p: (p, p)) | chance.map(lambda p: (p, 1 - p))
share = (
    st.sampled_from([0.0, 0.5, 1.0])
    | st.floats(1e-6, 1)
    | st.floats(0.5, 15).map(lambda digits: 1 - 10**-digits)
)


@st.composite
def problems(draw):
    regions = {name: draw(law) for name in "abc"[: draw(st.integers(1, 3))]}
    single = ["any", "add", "delete", *(n + d for n in regions for d in ("", ".add", ".delete"))]
    key = st.lists(st.sampled_from(single), min_size=1, max_size=2).map("+".join)
    flips = st.sampled_from([1, 2, 2, 3, 0, math.inf])
    budget = draw(st.dictionaries(key, flips, min_size=1, max_size=3))
    most = 6 // len(regions)
    sizes = [most - draw(st.integers(0, most)) for _ in range(2 * len(regions))]
    sizes += [draw(st.sampled_from([0, 0, 0, 1])), 0]
    noise = Noise(Region(n, pairs.within(id=n), add=a, delete=d) for n, (a, d) in regions.items())
    return Case(noise, {**regions, "no region": (0, 0)}, budget, tuple(sizes))


class Case:
    def __init__(self, noise, regions, budget, sizes):
        self.noise, self.regions, self.budget, self.sizes = noise, regions, budget, sizes
        self.problem = Capacity(noise._threat, sizes).problem(budget)

    def exact(self, p):
        attacks = oracle.attacks(self.regions, self.budget, self.sizes)
        return [oracle.worst_case(p, attack) for attack in attacks]

    def gap(self, p):
        return min(self.exact(p)) - Fraction(decide.worst_case_down(self.problem, p))

    def __repr__(self):
        return repr((self.regions, self.budget, self.sizes))


@settings(max_examples=300)
@given(problems(), share)
def test_never_unsafe_and_within_a_billionth(case, p):
    assert 0 <= case.gap(p) <= 1e-9
    best = 1 - min(case.exact(1 - Fraction(1 - p)))
    assert 0 <= Fraction(decide.best_case_up(case.problem, 1 - p)) - best <= 1e-9
    assert decide.tight(case.problem)


@given(problems())
def test_the_required_probability_is_never_too_low(case):
    required = decide.required_up(case.problem)
    if required == math.inf:
        assert min(case.exact(1)) <= 0.5 + 1e-9
    else:
        assert min(case.exact(required)) >= 0.5
        assert min(case.exact(required - 1e-9)) < 0.5


@given(problems(), share, st.floats(0, 1).map(lambda part: round(part, 3)))
def test_certified_exactly_when_every_attack_leaves_a_margin(case, p, part):
    bounds = Bounds(p, (1 - p) * part)
    rivals = case.exact(1 - Fraction(bounds.p_upper))
    margin = min(own + rival - 1 for own, rival in zip(case.exact(p), rivals, strict=True))
    assert margin > 0 if decide.certified(case.problem, bounds) else margin < 1e-9


@settings(max_examples=200)
@given(problems(), share, share)
def test_monotone_in_the_budget_and_in_p(case, p, other):
    low, high = (decide.worst_case_down(case.problem, each) for each in sorted([p, other]))
    assert low <= high
    for key, flips in case.budget.items():
        larger = Capacity(case.noise._threat, case.sizes).problem({**case.budget, key: flips + 1})
        # Where the true values are equal, only the rounding margins differ.
        assert decide.worst_case_down(larger, p) <= decide.worst_case_down(case.problem, p) + 1e-13


@contextmanager
def forced(module, **limits):
    decide.clear_tables()
    try:
        with patch.multiple(module, **limits):
            yield
    finally:
        decide.clear_tables()


@given(problems(), share, st.sampled_from([2.0**-10, 0.25]))
def test_the_grid_is_never_above_the_exact_value(case, p, step):
    with forced(atoms, MOST_ENUMERATED=0, GRID_STEP=step):
        assert 0 <= case.gap(p) <= 3 * step


@settings(max_examples=200)
@given(problems(), share)
def test_the_dominating_experiment_is_never_above_the_exact_value(case, p):
    with forced(splits, MOST_SPLITS=1):
        assert 0 <= case.gap(p) <= (1e-9 if decide.tight(case.problem) else 1)


def test_the_grid_loses_little_with_many_regions():
    noise = Noise(Region(f"r{i}", pairs.within(id=i), flip=0.4 + i / 100) for i in range(5))
    budget = {f"r{i}": 10 for i in range(5)}
    enumerated = noise.worst_case(0.999, budget)
    with forced(atoms, MOST_ENUMERATED=0):
        assert 0 < enumerated - noise.worst_case(0.999, budget) < 1e-5
