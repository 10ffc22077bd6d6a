"""A named set of node pairs, with its noise; the axes of such regions; and which stay empty.

Each region has an axis for added edges, then one for deleted. Pairs in no region come last, as one
more region. The functions on axes take numbers or arrays.
"""

import math
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from graphcert._bounds.atoms import BernoulliPair
from graphcert._errors import GraphCertError, probability
from graphcert._threats.budget import Sizes
from graphcert._threats.pairs.rules import Between, Listing, NodeTest, Rest, Rule, Same, is_among
from graphcert._types import Array, Label


def axis_of(region: Any, deletes: Any) -> Any:
    return 2 * region + deletes


def region_of(axis: Any) -> Any:
    return axis // 2


def deletes(axis: Any) -> Any:
    return axis % 2 == 1


def by_region(sizes: Sizes) -> list[tuple[float, float]]:
    """The non-edges and the edges of each region."""
    return list(zip(sizes[::2], sizes[1::2], strict=True))


_RESERVED = ("any", "add", "delete", "features")


class Noisy:
    """Bits, such as pairs, with a chance of flipping for those that are 0, and one for the 1s."""

    name: str
    add: float
    delete: float

    @property
    def flip(self) -> float | None:
        """The probability of both `add` and `delete`, or None if they differ."""
        return self.add if self.add == self.delete else None

    @property
    def erased(self) -> bool:
        """Whether `add + delete` is 1. Samples then show nothing of what the region held."""
        return self.add + self.delete == 1

    def _chances(self) -> dict[str, float]:
        """The keywords that make this region's noise."""
        if self.flip is not None:
            return {"flip": self.flip}
        return {"add": self.add, "delete": self.delete}


def checked_name(name: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[\w-]+", name):
        raise GraphCertError(f"{name!r} cannot name a region. Use letters, digits, _ and -.")
    if name in _RESERVED:
        raise GraphCertError(f"{name!r} is reserved for budgets. Give the region another name.")
    return name


def unused_name(regions: Sequence[Noisy]) -> str:
    """For one more region, which takes the rest."""
    name, taken = "rest", {region.name for region in regions}
    while name in taken:
        name += "_"
    return name


def checked_chances(
    name: str, flip: float | None, add: float | None, delete: float | None
) -> dict[str, float]:
    if flip is not None:
        if add is not None or delete is not None:
            raise GraphCertError(f"Region {name!r}: give flip alone, or add and delete.")
        add = delete = probability(flip, f"flip in region {name!r}")
    return {
        "add": probability(0 if add is None else add, f"add in region {name!r}"),
        "delete": probability(0 if delete is None else delete, f"delete in region {name!r}"),
    }


@dataclass(frozen=True, init=False, repr=False)
class Region(Noisy):
    """A named set of node pairs in which an attacker may add or delete edges, with its noise.

    A pair belongs to the first region that matches it. A pair in no region gets no noise, so
    smoothing certifies no flip of it. In a budget, the key `NAME` counts all flips in the region,
    and `NAME.add` and `NAME.delete` count one direction. `Verified` needs no probabilities.

    | setting | in that region | smoothing certifies |
    |---|---|---|
    | None | Edges stay as they are | Nothing |
    | `flip=0.05` | Each pair flips, so large graphs get dense samples | A few flips |
    | `delete=0.8` | Edges vanish, and none appear | Deletions, and fewer additions |
    | `add=0.002, delete=0.6` | Samples stay sparse | Both, in different numbers |
    | `delete=1` | The region is erased | Any number of flips |

    `flip=0.5` erases a region too, but fills it with random edges. If all probabilities are 0 or 1,
    nothing is random, and one vote gives an exact certificate.

    ```python
    from graphcert import Noise, Region, pairs

    noise = Noise([Region("ring", pairs.within(label="C"), delete=1), Region("other", delete=0.5)])

    assert noise.regions[0].erased
    ```

    Args:
        name: Its key in budgets. It has letters, digits, `_` and `-`, and is not `any`, `add`,
            `delete` or `features`.
        pairs: A rule from `graphcert.pairs`. By default, all pairs that no earlier region took.
        flip: Sets both `add` and `delete`.
        add: The probability that an absent edge appears in a sample. By default 0.
        delete: The probability that an edge vanishes. By default 0.

    Raises:
        GraphCertError: The name is not allowed, `pairs` is no rule, a probability is not from 0 to
            1, or `flip` comes with `add` or `delete`.
    """

    name: str
    pairs: Rule
    add: float
    delete: float

    def __init__(
        self,
        name: str,
        pairs: Rule = Rest(),  # noqa: B008 (rules are immutable)
        *,
        flip: float | None = None,
        add: float | None = None,
        delete: float | None = None,
    ) -> None:
        checked_name(name)
        if not isinstance(pairs, Rule):
            raise GraphCertError(
                f"Region {name!r} needs a rule from graphcert.pairs, such as "
                f'pairs.within(label="C"); got {pairs!r}. Probabilities go by keyword: flip=0.1.'
            )
        self.__dict__.update(name=name, pairs=pairs, **checked_chances(name, flip, add, delete))

    def _with(self, **chances: float) -> "Region":
        return Region(self.name, self.pairs, **chances)

    def _place(self) -> str:
        return repr(self.pairs)

    @property
    def anchored(self) -> bool:
        """Whether the rule reads a trusted graph's edges."""
        return any(isinstance(rule, Listing) and rule.anchored for rule in self.pairs.leaves())

    def __repr__(self) -> str:
        return f"Region({self.name!r}, {self.pairs!r}, {describe(self, ', ')})"


def describe(region: Noisy, separator: str = ",") -> str:
    return separator.join(f"{key}={value:.6g}" for key, value in region._chances().items())


def bernoulli_of(region: Noisy) -> tuple[BernoulliPair | None, BernoulliPair | None]:
    """The Bernoulli parameters of an addition and a deletion; None where flips leave no trace."""
    if region.erased:
        return None, None
    return BernoulliPair(region.add, region.delete), BernoulliPair(region.delete, region.add)


def keys_of(regions: Sequence[Noisy], first: int) -> tuple[dict[str, tuple[int, ...]], list[str]]:
    """The budget keys of regions whose axes start at `first`, and the default ones among them."""
    keys: dict[str, tuple[int, ...]] = {}
    default: list[str] = []
    for index, region in enumerate(regions):
        add, delete = first + axis_of(index, False), first + axis_of(index, True)
        directions = {f"{region.name}.add": (add,), f"{region.name}.delete": (delete,)}
        keys |= {region.name: (add, delete), **directions}
        default += [region.name] if region.flip is not None or region.erased else directions
    return keys, default


def by_axes(
    pairs: Sequence[Noisy], features: Sequence[Noisy]
) -> list[tuple[str | None, float, float]]:
    """Each region's name and chances, in the order of the axes. The pairs in none have no name."""
    first, last = ([(r.name, r.add, r.delete) for r in each] for each in (pairs, features))
    return [*first, (None, 0.0, 0.0), *last]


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
