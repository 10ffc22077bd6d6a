import math
from itertools import product

import numpy as np
import pytest

from graphcert import Certificate, Graph, GraphCertError, Noise, Region, Run, Smoothed, pairs
from graphcert._bounds import fronts
from tests.builders import random_graph

NOISE = Noise(
    [
        Region("a", pairs.within(label=0), flip=0.3),
        Region("gone", pairs.within(label=1), delete=1),
        Region("b", add=0.1, delete=0.7),
    ]
)
GRAPH = random_graph(9, seed=4)


def bounded(noise, p_lower, graph=None):
    return Certificate.from_bounds(noise, p_lower=p_lower, graph=graph)


@pytest.mark.parametrize("bounds", [(0.9, None), (0.995, None), (0.8, 0.03), (1, 0)])
@pytest.mark.parametrize(
    "limits", [{"a": 4, "b.add": 5, "b.delete": 9}, {"any": 4, "gone": 2, "a+b.add": 40}]
)
def test_grid_front_and_radius_agree_with_certifies(bounds, limits):
    certificate = Certificate.from_bounds(NOISE, p_lower=bounds[0], p_upper=bounds[1], graph=GRAPH)
    grid, front = certificate.grid(limits), certificate.front(limits)
    held = {key: certificate._capacity.most_steps(key) for key in limits}
    assert grid.shape == tuple(limit + 1 for limit in limits.values())
    for point in product(*map(range, grid.shape)):
        budget = dict(zip(limits, point, strict=True))
        below = any(all(min(budget[k], held[k]) <= top[k] for k in limits) for top in front)
        assert grid[point] == below == certificate.certifies(budget)
    for top, key in product(front, limits):
        assert top[key] == held[key] or not certificate.certifies({**top, key: top[key] + 1})
    for key in limits:
        radius = certificate.radius(key)
        assert certificate.certifies({key: radius})
        assert radius == math.inf or not certificate.certifies({key: radius + 1})


def test_budgets_stop_at_what_the_graph_holds():
    noise, graph = Noise.uniform(delete=0.8), Graph(3, [(0, 1), (1, 2)])
    assert bounded(noise, 0.9, graph).radius("delete") == math.inf
    assert bounded(noise, 0.9, graph).front() == [{"all.add": 1, "all.delete": 2}]
    assert bounded(noise, 0.9).radius("delete") == 7
    assert not bounded(noise, 0.9).certifies({"delete": math.inf})


def test_pairs_in_no_region_are_assumed_unless_a_region_takes_the_rest():
    inner = Region("inner", pairs.within(id=range(3)), flip=0.4)
    assert Noise([inner]).required_probability(1) == math.inf
    assert Noise([inner, Region("outer", flip=0.4)]).required_probability(1) < 1
    assert bounded(Noise([inner]), 1, Graph(3, [])).radius() == math.inf
    assert bounded(Noise([inner]), 1, Graph(4, [])).radius() == 0


def test_radii_in_the_thousands_and_without_end():
    assert 5_000 < bounded(Noise.uniform(flip=0.49), 0.9999).radius() < 10_000
    assert bounded(Noise.uniform(flip=0.5), 0.51).front() == [{"all": math.inf}]


def test_a_deleted_edge_can_come_back_with_other_features():
    noise, complete = Noise.uniform(delete=0.6), Graph(2, [(0, 1)])
    both = {"add": 2, "delete": 1}
    assert bounded(noise, 0.8, complete).certifies(both)
    featured = bounded(noise, 0.8, complete.replace(edge_features=[1]))
    assert not featured.certifies(both)
    assert featured.certifies({"add": 2})


@pytest.mark.slow
def test_55_regions_are_ordinary():
    random = np.random.default_rng(0)
    add, delete = random.uniform(0.01, 0.1, (10, 10)), random.uniform(0.25, 0.4, (10, 10))
    noise = Noise.blocks("label", range(10), add=add + add.T, delete=delete + delete.T)
    smoothed = Smoothed(lambda samples: np.zeros(len(samples)), noise)
    certificate = smoothed.certify(random_graph(60, 0.1, labels=10), samples=10_000)[0]
    assert certificate.check(1).tight
    assert certificate.check(certificate.radius()).certified
    assert not certificate.check({region.name: 1 for region in noise.regions}).tight
    with pytest.raises(GraphCertError, match="fewer keys"):
        certificate.front()
    with pytest.raises(GraphCertError, match="fewer keys"):
        certificate.grid({region.name: 1 for region in noise.regions})
    assert certificate.front(["0-1.delete", "0-2.add"])


def test_a_run_as_a_table():
    votes = [({1: 1000}, 1), ({1: 500, -1: 500}, -1)]
    run = Run(
        Certificate.from_votes(NOISE, pilot={1: 9}, votes=v, alpha=0.01, y=y) for v, y in votes
    )
    frame = run.to_frame()
    assert frame["prediction"].tolist() == [1, None]
    assert frame["capped"].tolist() == [True, False]
    assert (run.accuracy, run[:1].accuracy) == (0.5, 1)


def test_a_loose_bound_does_not_hide_that_every_flip_is_certified():
    single = [
        Region(f"r{i}", pairs.listed([(0, i + 1)]), add=0.01 + 0.055 * i, delete=0.89 - 0.055 * i)
        for i in range(16)
    ]
    certificate = bounded(Noise([*single, Region("other", flip=0.5)]), 0.96, Graph(17, []))
    assert certificate.radius() == math.inf
    assert not certificate.check(9).tight
    assert certificate.certifies(9)


def test_the_front_search_ends_even_if_looser_bounds_leave_holes():
    found = fronts.front(lambda p: p[0] + 2 * p[1] <= 10 and p not in {(3, 3), (4, 2)}, [20, 20])
    assert {(0, 5), (10, 0)} <= set(found)
    assert all(a + 2 * b <= 10 for a, b in found)
