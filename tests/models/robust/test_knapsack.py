import itertools

import numpy as np
import pytest

from graphcert.models._robust.knapsack import Limits, least_change, priced_bound


def problem(seed, groups, most_alike, reach):
    random = np.random.default_rng(seed)
    changes = random.integers(-9, 6, (groups, 2 * reach + 1))
    changes[:, reach] = 0
    limits = Limits(*random.integers(0, [reach + 1] * 2 + [2 * reach + 1] * 2).tolist())
    return changes, random.integers(1, most_alike + 1, groups), limits


def by_spending(changes, counts, limits):
    """Every move of every node, with nothing pruned."""
    least, stay = {(0, 0): 0}, changes.shape[1] // 2
    for row in np.repeat(changes, counts, axis=0):
        before, moves = list(least.items()), range(-limits.down, limits.up + 1)
        for ((rises, falls), total), move in itertools.product(before, moves):
            spent = (rises + max(move, 0), falls + max(-move, 0))
            if spent[0] <= limits.rises and spent[1] <= limits.falls:
                least[spent] = min(least.get(spent, np.inf), total + row[stay + move])
    return min(least.values())


@pytest.mark.parametrize(("groups", "most_alike", "reach"), [(2, 2, 3), (4, 9, 2), (12, 2, 3)])
def test_the_least_change_is_exact_and_its_moves_reach_it(groups, most_alike, reach):
    for seed in range(100):
        changes, counts, limits = problem(seed, groups, most_alike, reach)
        change, moves = least_change(changes, counts, limits)
        group, distance = moves.T
        assert change == by_spending(changes, counts, limits)
        assert change == changes[group, reach + distance].sum()
        assert (np.bincount(group, minlength=groups) <= counts).all()
        assert ((-limits.down <= distance) & (distance <= limits.up)).all()
        assert distance[distance > 0].sum() <= limits.rises
        assert -distance[distance < 0].sum() <= limits.falls


def test_the_priced_bound_lies_between_each_nodes_worst_and_the_exact_one():
    for seed in range(200):
        changes, counts, limits = problem(seed, 5, 6, 4)
        bound = priced_bound(changes, counts, limits)
        assert counts @ changes.min(axis=1) <= bound <= least_change(changes, counts, limits)[0]


def test_a_problem_that_would_take_long_gets_a_useful_bound_and_no_moves():
    changes = -1000 * np.abs(np.arange(-500, 501))[None]
    limits = Limits(500, 500, 1000, 1000)
    change, moves = least_change(changes, np.array([5000]), limits)
    assert change == -1000 * (limits.rises + limits.falls)
    assert not len(moves)
