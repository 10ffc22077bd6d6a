"""Every graph on a few nodes, the smoothed classifier computed exactly, and every attack tried.

Nothing here uses graphcert's layout, sampler or splits: regions are written out pair by pair.
"""

import math
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product

import numpy as np
import pytest

from graphcert import Certificate, Graph, Noise, Region, pairs
from graphcert._bounds.atoms import NeymanPearsonCurve
from graphcert._bounds.decide import clear_tables
from tests.builders import all_pairs

pytestmark = pytest.mark.slow

# Room for the rounding of this file's own floating-point sums.
ROUNDING = 1e-12


@dataclass
class World:
    n: int
    noise: Noise
    # (u, v, the anchor's edges) -> the name of the pair's region, or None
    region_of: object
    budgets: list
    directed: bool = False

    def __post_init__(self):
        self.pairs = all_pairs(self.n, self.directed)
        self.bits = np.array(list(product([0, 1], repeat=len(self.pairs))))

    def edges(self, x):
        return [pair for pair, bit in zip(self.pairs, self.bits[x], strict=True) if bit]

    def regions(self, anchor):
        return tuple(self.region_of(u, v, self.edges(anchor)) for u, v in self.pairs)

    def law(self, anchor):
        """law[x, z] = P(noise(x) = z)"""
        chances = {r.name: (r.add, r.delete) for r in self.noise.regions} | {None: (0, 0)}
        return _law(tuple(chances[name] for name in self.regions(anchor)))

    def reachable(self, x, budget):
        """Which graphs the budget reaches from x, by Hall's condition on the flips."""
        words = [
            {"any", direction, name, f"{name}.{direction}"}
            for name, bit in zip(self.regions(x), self.bits[x], strict=True)
            for direction in ["delete" if bit else "add"]
        ]
        payers = [{key for key in budget if set(key.split("+")) & each} for each in words]
        flipped = self.bits != self.bits[x]
        within = np.ones(len(self.bits), bool)
        for keys in (set(c) for k in range(len(budget) + 1) for c in combinations(budget, k)):
            only_these = [payer <= keys for payer in payers]
            within &= flipped[:, only_these].sum(axis=1) <= sum(budget[key] for key in keys)
        return np.flatnonzero(within)

    def certificate(self, x, chances):
        top, second = np.sort(chances)[::-1][:2]
        return Certificate.from_bounds(
            self.noise,
            p_lower=max(0, top - ROUNDING),
            p_upper=min(1, second + ROUNDING),
            graph=Graph(self.n, self.edges(x), directed=self.directed),
        )


@cache
def _law(chances):
    law = np.ones((1, 1))
    for add, delete in chances:
        law = np.kron(law, [[1 - add, add], [delete, 1 - delete]])
    return law


def halves(u, v, edges):
    return "a" if max(u, v) < 3 else "b"


A = pairs.within(id=range(3))
MIXED = [
    *({"any": n} for n in (1, 2, 3)),
    *({"a": i, "b": j} for i, j in [(1, 0), (0, 1), (1, 1), (2, 1), (0, math.inf)]),
    {"add": 1},
    {"delete": 2},
    {"any": 1, "a": 1},
    {"a.add": 1, "b.delete": 1},
    {"a+b.add": 2, "delete": 1},
]
WORLDS = {
    "isotropic": World(
        4, Noise.uniform(flip=0.3), lambda *_: "all", [{"any": n} for n in (1, 2, 3)]
    ),
    "anisotropic": World(
        4, Noise([Region("a", A, flip=0.2), Region("b", flip=0.42)]), halves, MIXED
    ),
    "add and delete": World(
        5,
        Noise([Region("a", A, add=0.1, delete=0.6), Region("b", add=0.45, delete=0.3)]),
        halves,
        MIXED,
    ),
    "zeros and erasure": World(
        4, Noise([Region("a", A, delete=0.8), Region("b", add=0.3, delete=0.7)]), halves, MIXED
    ),
    "directed, with pairs in no region": World(
        3,
        Noise(
            [
                Region("a", pairs.between({"id": 0}, {"id": [1, 2]}), add=0.3, delete=0.5),
                Region("b", pairs.listed([(1, 0), (1, 2), (2, 1)]), flip=0.6),
            ]
        ),
        lambda u, v, _: "a" if u == 0 else None if (u, v) == (2, 0) else "b",
        MIXED,
        directed=True,
    ),
    "anchored": World(
        4,
        Noise([Region("a", pairs.existing_edges(), flip=0.25), Region("b", add=0.4, delete=0.2)]),
        lambda u, v, edges: "a" if (u, v) in edges else "b",
        MIXED,
    ),
}


def worst_classifiers(law, x, attacked, classes):
    """Class 0 takes the samples that favour x most, and class 1 those that favour the attack."""
    with np.errstate(divide="ignore", invalid="ignore"):
        order = np.argsort(np.nan_to_num(law[attacked] / law[x], nan=np.inf))
    under_x, under_attack = np.cumsum(law[x, order]), np.cumsum(law[attacked, order])
    for cut in range(max(0, np.searchsorted(under_attack, 0.5) - 1), -1, -len(order) // 8):
        if under_x[cut] > 0.3:
            labels = np.ones(len(order), int)
            labels[order[: cut + 1]] = 0
            labels[order[cut + 1 : cut + 1 + (classes - 2) * (len(order) - cut) // 3]] = 2
            yield labels


def search(world, classes):
    """How many certified attacks were tried, and how many of them changed the answer."""
    random = np.random.default_rng(classes)
    size, tried, broken = len(world.bits), 0, 0
    for x in random.permutation(size)[:12]:
        law = world.law(x)
        reach = [world.reachable(x, budget) for budget in world.budgets]
        classifiers = [
            np.where(random.random(size) < rare, random.integers(1, classes, size), 0)
            for rare in (0.02, 0.1, 0.3, 0.6)
        ]
        for graphs in reach:
            far = np.argmin(np.minimum(law[graphs], law[x]).sum(axis=1))
            classifiers += worst_classifiers(law, x, graphs[far], classes)
        for labels in classifiers:
            chances = law @ np.eye(classes)[labels]
            certificate, answer = world.certificate(x, chances[x]), chances[x].argmax()
            kept = chances[:, answer] > np.delete(chances, answer, axis=1).max(axis=1)
            for budget, graphs in zip(world.budgets, reach, strict=True):
                if certificate.certifies(budget):
                    tried += len(graphs) - 1
                    broken += np.count_nonzero(~kept[graphs])
    return tried, broken


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", WORLDS)
def test_no_certified_budget_changes_the_answer(name, classes):
    tried, broken = search(WORLDS[name], classes)
    assert tried > 100
    assert broken == 0


@pytest.mark.parametrize("classes", [2, 3])
def test_the_search_catches_a_bound_that_is_slightly_too_generous(classes, monkeypatch):
    honest = NeymanPearsonCurve.__init__

    def generous(self, atoms):
        honest(self, atoms._replace(log_ratio=atoms.log_ratio - 0.02))

    monkeypatch.setattr(NeymanPearsonCurve, "__init__", generous)
    clear_tables()
    try:
        assert search(WORLDS["add and delete"], classes)[1] > 0
    finally:
        clear_tables()
