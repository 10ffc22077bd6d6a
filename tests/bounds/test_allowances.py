"""What budgets pay for, against SciPy's maximum flow on every count of flips."""

import math
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphcert._bounds.allowances import Mixes, lies_within, most_flips
from graphcert._bounds.splits import Allowance
from graphcert._threats.budget import pays_for
from graphcert._threats.pairs.extent import Extent

AXES = st.sets(st.integers(0, 3), min_size=1).map(lambda axes: tuple(sorted(axes)))
BUDGETS = st.lists(st.builds(Allowance, st.sampled_from([0, 1, 2, math.inf]), AXES), max_size=3)
SIZES = st.tuples(*[st.integers(0, 2)] * 4)


def spendings(budget, sizes):
    return [s for s in product(*(range(n + 1) for n in sizes)) if pays_for(budget, s)]


@pytest.mark.slow
@given(BUDGETS, BUDGETS, SIZES, AXES, st.lists(st.tuples(*[st.integers(0, 4)] * 2), max_size=3))
def test_flows_agree_with_enumeration(inner, outer, sizes, axes, corners):
    every = spendings(inner, sizes)
    assert most_flips(inner, sizes, axes) == max(sum(s[axis] for axis in axes) for s in every)
    assert lies_within(inner, outer, sizes) == all(pays_for(outer, s) for s in every)
    variants = sum(math.prod(map(math.comb, sizes, s)) for s in every)
    assert Mixes(inner, sizes, [0, 1, 0, 1]).count() == (variants - 1, True)
    under = (any(sum(s[::2]) <= a and sum(s[1::2]) <= d for a, d in corners) for s in every[1:])
    assert Extent.of(inner, sizes).lies_under(corners) == all(under)
