"""Decides a budget in exact arithmetic, by brute force. It is the check on `_bounds`, so it shares
no code with that, nor with the parsing of budget keys: keep this file free of graphcert imports."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate, combinations_with_replacement, product
from typing import NamedTuple, TypeAlias

_MOST_SPLITS = 3_000
# Outcomes times flips, since each flip makes every number longer.
_MOST_WORK = 100_000

# The chance of an edge in a sample, before and after the attacker flips that pair.
Bernoullis: TypeAlias = tuple[Fraction, Fraction]
Attack: TypeAlias = frozenset[tuple[Bernoullis, int]]


class TooCostlyError(Exception):
    pass


class RegionPart(NamedTuple):
    """The pairs of one graph in one region; or its features, whose ones count as edges."""

    name: str | None
    add: float
    delete: float
    non_edges: float
    edges: float
    of_pairs: bool = True


class NodePart(NamedTuple):
    """The nodes of one graph that a key attacks, and the chance that a sample shows one of them
    before the attack, and the node that takes its place after. An absent node has the chance 0."""

    key: str
    size: float
    before: Fraction
    after: Fraction


def holds(
    parts: Sequence[RegionPart],
    budget: Mapping[str, int],
    p_lower: float,
    p_upper: float,
    *,
    edge_features: bool = False,
    nodes: Sequence[NodePart] = (),
) -> bool:
    """Whether under every attack the worst case of p_lower exceeds the best case of p_upper."""
    attacks = set(_attacks(parts, nodes, budget, edge_features))
    work = sum(math.prod(n + 1 for _, n in each) * sum(n for _, n in each) for each in attacks)
    if work > _MOST_WORK:
        raise TooCostlyError
    own = Fraction(p_lower)
    rival = min(Fraction(p_upper), 1 - own)
    return all(_worst_case(each, own) > 1 - _worst_case(each, 1 - rival) for each in attacks)


def _attacks(
    parts: Sequence[RegionPart],
    nodes: Sequence[NodePart],
    budget: Mapping[str, int],
    edge_features: bool,
) -> Iterator[Attack]:
    """Every way to spend the allowances in full. Flips past a graph's capacity are lost."""
    # An erased region is drawn without a look at its edges.
    parts = [part for part in parts if part.add + part.delete != 1]
    capacity: dict[tuple[RegionPart | NodePart, str], float] = {
        (part, ""): part.size for part in nodes
    }
    for part in parts:
        capacity[part, "add"] = part.non_edges + (
            part.edges if edge_features and part.of_pairs else 0
        )
        capacity[part, "delete"] = part.edges
    reaches = [
        [axis for axis in capacity if capacity[axis] and _names(key, *axis)] for key in budget
    ]
    allowances = [
        (axes, int(min(flips, sum(capacity[axis] for axis in axes))))
        for axes, flips in zip(reaches, budget.values(), strict=True)
        if axes
    ]
    ways = math.prod(math.comb(flips + len(axes) - 1, flips) for axes, flips in allowances)
    if ways > _MOST_SPLITS or ways * sum(flips for _, flips in allowances) > _MOST_WORK:
        raise TooCostlyError
    for spendings in product(*(combinations_with_replacement(*each) for each in allowances)):
        spent = Counter(axis for spending in spendings for axis in spending)
        trials: Counter[Bernoullis] = Counter()
        for each in nodes:
            # The old node can only vanish from a sample, and the new one can only appear.
            attacked = int(min(spent[each, ""], each.size))
            trials[_either_side(each.before, Fraction(0))] += attacked * bool(each.before)
            trials[_either_side(Fraction(0), each.after)] += attacked * bool(each.after)
        for part in {part for part, _ in spent if isinstance(part, RegionPart)}:
            deleted = min(spent[part, "delete"], part.edges)
            # A deleted edge can come back with other features.
            freed = deleted if edge_features and part.of_pairs else 0
            added = min(spent[part, "add"], part.non_edges + freed)
            appears, stays = Fraction(part.add), 1 - Fraction(part.delete)
            trials[_either_side(appears, stays)] += int(added)
            trials[_either_side(stays, appears)] += int(deleted)
        yield frozenset((+trials).items())


def _names(key: str, part: RegionPart | NodePart, direction: str) -> bool:
    if isinstance(part, NodePart):
        return part.key in key.split("+")
    names = {"any", direction} if part.of_pairs else set()
    names |= {part.name, f"{part.name}.{direction}"} if part.name else set()
    return not names.isdisjoint(key.split("+"))


def _either_side(before: Fraction, after: Fraction) -> Bernoullis:
    """Counting absent edges in place of present ones is the same experiment."""
    return min((before, after), (1 - before, 1 - after))


def _worst_case(attack: Attack, p: Fraction) -> Fraction:
    """Neyman and Pearson: fill a set of mass p with the outcomes that the attack favours least."""
    whole, before, after = _cumulative_masses(attack)
    wanted = p * whole
    full = bisect_right(before, wanted) - 1
    if full == len(before) - 1:
        return Fraction(after[full], whole)
    share = (wanted - before[full]) / (before[full + 1] - before[full])
    return (after[full] + share * (after[full + 1] - after[full])) / whole


@lru_cache(maxsize=512)
def _cumulative_masses(attack: Attack) -> tuple[int, list[int], list[int]]:
    """A common denominator, and running sums of the masses before and after, by rising ratio."""
    whole, outcomes = 1, [(1, 1)]
    for (before, after), n in attack:
        unit = math.lcm(before.denominator, after.denominator)
        laws = [_binomial(int(chance * unit), unit, n) for chance in (before, after)]
        outcomes = [(p * a, q * b) for p, q in outcomes for a, b in zip(*laws, strict=True) if a]
        whole *= unit**n
    outcomes.sort(key=lambda masses: Fraction(masses[1], masses[0]))
    sums = [list(accumulate(masses, initial=0)) for masses in zip(*outcomes, strict=True)]
    return whole, sums[0], sums[1]


def _binomial(heads: int, sides: int, n: int) -> list[int]:
    return [math.comb(n, k) * heads**k * (sides - heads) ** (n - k) for k in range(n + 1)]
