"""Regions that no pair of any graph can be in, since earlier regions take all that they match."""

import math
from collections.abc import Hashable, Iterator, Sequence
from itertools import product

import numpy as np

from graphcert._threats.pairs.region import Region
from graphcert._threats.pairs.rules import Between, Listing, NodeTest, Rest, Same, is_among
from graphcert._types import Array, Label

_MOST_CASES = 1 << 16
_MOST_VALUES = 256


def unreachable(regions: Sequence[Region]) -> list[str]:
    """Their names. Where the rules have too many cases, only those behind a region for the rest."""
    leaves = [rule for region in regions for rule in region.pairs.leaves()]
    tests = [t for r in leaves if isinstance(r, Between) for t in (r.first, r.second) if t]
    facts = list(dict.fromkeys(_fact(r) for r in leaves if isinstance(r, Same | Listing)))
    values = _telling_values(tests)
    if math.prod(map(len, values.values())) ** 2 << len(facts) > _MOST_CASES:
        takes_rest = [isinstance(region.pairs, Rest) for region in regions] + [True]
        return [region.name for region in regions[takes_rest.index(True) + 1 :]]
    reached = set()
    for directed in (False, True):
        cases = _Cases(values, facts, directed)
        left = cases.all()
        for region in regions:
            if (taken := left & region.pairs.holds(cases)).any():
                reached.add(region.name)
                left &= ~taken
    return [region.name for region in regions if region.name not in reached]


def _fact(rule: Same | Listing) -> Hashable:
    """Two functions may have one name."""
    return id(rule) if "function" in rule.spelling() else rule


def _telling_values(tests: Sequence[NodeTest]) -> dict[str, list[Label]]:
    """For each attribute, a value of every kind that the tests can tell apart."""
    found: dict[str, set[Label]] = {}
    conditions = dict.fromkeys(condition for test in tests for condition in test.conditions)
    for key, values in conditions:
        found.setdefault(key, {object()}).update(_around(values))
    for key, near in found.items():
        sets = [values for k, values in conditions if k == key]
        if len(near) * len(sets) <= _MOST_VALUES**2:
            found[key] = set({tuple(is_among(x, each) for each in sets): x for x in near}.values())
    return {key: list(values) for key, values in found.items()}


def _around(values: frozenset[Label] | range) -> Iterator[Label]:
    """With a number come its neighbours, which a range may hold."""
    for value in (values.start, values.stop) if isinstance(values, range) else values:
        yield value
        if isinstance(value, int | float) and abs(value) < math.inf:
            yield from (int(value) - 1, int(value) + 1)


class _Cases:
    """Every two kinds of node, with every way in which the other facts about a pair could fall."""

    def __init__(
        self, values: dict[str, list[Label]], facts: Sequence[Hashable], directed: bool
    ) -> None:
        self.directed, self._facts = directed, facts
        self._nodes = [dict(zip(values, row, strict=True)) for row in product(*values.values())]
        shape = (len(self._nodes), len(self._nodes), 1 << len(facts))
        self._u, self._v, self._truths = np.indices(shape).reshape(3, -1)

    def ends(self, test: NodeTest) -> tuple[Array, Array]:
        mask = np.array(
            [all(is_among(n[key], v) for key, v in test.conditions) for n in self._nodes]
        )
        return mask[self._u], mask[self._v]

    def same(self, attr: str) -> Array:
        return self.listed(Same(attr))

    def listed(self, rule: Same | Listing) -> Array:
        return np.asarray(self._truths >> self._facts.index(_fact(rule)) & 1, bool)

    def all(self) -> Array:
        return np.ones(len(self._u), bool)
