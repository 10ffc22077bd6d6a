"""The programme of a shared attack, against every attack and against its plain solution."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

from graphcert._bounds import shared
from graphcert._bounds.shared import Programme, most_broken


def programme(seed, rows, columns, total, each):
    random = np.random.default_rng(seed)
    costs = random.integers(1, 5, rows)
    inner = random.random((rows, columns)) < 0.2 * (each > 1)
    fields = (random.random((rows, columns)) < 2.5 / columns**0.8) * np.where(
        inner, costs[:, None], 1
    )
    return Programme(sparse.csc_array(fields.astype(float)), costs, total, each)


def best_attack(own):
    fields, places = own.fields.toarray(), own.fields.shape[1]
    attacks = combinations_with_replacement(range(places), own.total)
    spent = np.array([np.bincount(attack, minlength=places) for attack in attacks]).clip(
        max=own.each
    )
    return (spent @ fields.T >= own.costs).sum(axis=1).max()


def optimum(own):
    rows, places = own.fields.shape
    limits = np.block(
        [[np.diag(own.costs), -own.fields.toarray()], [np.zeros(rows), np.ones(places)]]
    )
    bounds = [(0, 1)] * rows + [(0, own.each)] * places
    return -linprog([-1] * rows + [0] * places, limits, [0] * rows + [own.total], bounds=bounds).fun


@pytest.mark.parametrize("seed", range(12))
def test_no_prices_give_less_than_the_best_attack(seed):
    own = programme(seed, 12, 7, total=1 + seed % 4, each=1 + seed % 3)
    odd = [np.full(12, value) for value in (0, 1, -5, np.inf, np.nan)]
    prices = [*odd, *np.random.default_rng(seed).normal(0.5, 1, (50, 12))]
    least = min(most_broken(own), *(shared._bound(own, each) for each in prices))
    assert least >= best_attack(own)


@pytest.mark.parametrize("seed", range(4))
def test_the_bound_is_the_optimum_rounded_down(seed):
    own = programme(seed, 150, 300, total=5 + 9 * seed, each=1 + seed % 2)
    assert most_broken(own) == int(optimum(own) + 1e-7)


def test_a_programme_too_large_for_the_solver_still_gets_a_close_bound(monkeypatch):
    own = programme(0, 150, 300, total=20, each=1)
    monkeypatch.setattr(shared, "_SOLVED_ENTRIES", 0)
    assert 0 <= most_broken(own) - int(optimum(own)) <= 2
