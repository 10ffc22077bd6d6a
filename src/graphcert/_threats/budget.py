"""Budgets: how many flips an attacker may spend under each key, and at each node."""

import math
import numbers
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from graphcert._bounds.splits import Allowance
from graphcert._errors import GraphCertError, whole_number

# A number of flips, or a share of each graph's edges, such as "1%".
Quota: TypeAlias = float | str
Quotas: TypeAlias = Mapping[str, Quota]
Budget: TypeAlias = Quotas | Quota
# For each axis, how many steps a graph allows.
Sizes: TypeAlias = tuple[float, ...]

# The keys that limit each node, and the key of the flips that each is about.
PER_NODE = {"add/node": "add", "delete/node": "delete", "any/node": "any"}
_SHARE = re.compile(r"\s*([0-9]{1,6}|[0-9]{0,6}\.[0-9]{1,12})\s*%\s*")


class NodeLimits(NamedTuple):
    """No node is an end of more than so many such flips. Both ends of an arc count too."""

    add: float = math.inf
    delete: float = math.inf
    any: float = math.inf

    @classmethod
    def of(cls, budget: Budget) -> Self:
        limits = limits_in(budget)
        return cls(*(limits.get(key, math.inf) for key in PER_NODE))

    def as_keys(self) -> dict[str, float]:
        return {key: most for key, most in zip(PER_NODE, self, strict=True) if most < math.inf}

    def tightened(
        self, add: float = math.inf, delete: float = math.inf, total: float = math.inf
    ) -> "NodeLimits":
        """With all that they imply, for attacks that also keep to these."""
        total = min(self.any, total)
        add, delete = min(self.add, add, total), min(self.delete, delete, total)
        return NodeLimits(add, delete, min(total, add + delete))

    def lie_within(self, other: "NodeLimits") -> bool:
        return all(own <= theirs for own, theirs in zip(self, other, strict=True))

    def can_bind(self, additions: float, deletions: float) -> bool:
        """Whether so many flips could break them."""
        return not NodeLimits(additions, deletions, additions + deletions).lie_within(self)


def normalised(budget: Budget) -> dict[str, Quota]:
    """A budget as a dict of whole numbers, infinities, and shares in their shortest spelling."""
    if isinstance(budget, dict | Mapping):
        return {key: _quota(quota, key) for key, quota in budget.items()}
    if isinstance(budget, numbers.Real) or (isinstance(budget, str) and "=" not in budget):
        return {"any": _quota(budget, "any")}
    raise GraphCertError(
        'A budget is a number, a share such as "1%", or a dict such as {"delete": 2}; got '
        f"{budget!r}."
    )


def _quota(quota: Quota, key: str) -> Quota:
    if not isinstance(quota, str) or key in PER_NODE:
        return _flips(quota, key)
    if not (share := _SHARE.fullmatch(quota)):
        raise GraphCertError(
            f'The budget for {key!r} must be a whole number, or a share of the edges such as "1%" '
            f'or "0.25%"; got {quota!r}.'
        )
    return f"{percent.normalize():f}%" if (percent := Decimal(share[1])) else 0


def _flips(count: Quota, key: str) -> float:
    if (type(count) is int and 0 <= count < 2**62) or (
        isinstance(count, float) and count == math.inf
    ):
        return count
    whole = whole_number(count, f"The budget for {key!r}")
    return whole if whole < 2**62 else math.inf


def flips_among(quota: Quota, edges: float) -> float:
    """What it comes to on a graph with so many edges. A share is rounded down, exactly."""
    if not isinstance(quota, str):
        return quota
    if edges == math.inf:
        raise GraphCertError(
            f"{quota} is a share of a graph's edges, and there is no graph here. Give a number of "
            "flips."
        )
    above, below = Decimal(quota[:-1]).as_integer_ratio()
    return above * int(edges) // (100 * below)


def limits_in(budget: Budget) -> dict[str, float]:
    """Its keys that limit each node."""
    if not isinstance(budget, dict | Mapping):
        return {}
    return {key: _flips(budget[key], key) for key in PER_NODE if key in budget}


def has_share(budget: Budget) -> bool:
    return any(isinstance(quota, str) for quota in normalised(budget).values())


def is_plain(budget: Budget) -> bool:
    """Whether it is the same numbers of flips on every graph."""
    return not (has_share(budget) or limits_in(budget))


def plain_counts(budget: Budget, user: str) -> dict[str, float]:
    """For a `user` that has no use for shares and limits."""
    if not is_plain(budget):
        raise GraphCertError(
            f"{user} takes numbers of flips, and neither a share of the edges nor a limit for each "
            f"node; got {format_budget(budget)}. Give the number that it comes to on a typical "
            "graph, and certify with the budget itself afterwards."
        )
    return {key: _flips(count, key) for key, count in normalised(budget).items()}


def size_of(budget: Quotas) -> tuple[float, float]:
    """To sort budgets that have the same keys: numbers come before shares."""
    shares = sum(float(quota[:-1]) for quota in budget.values() if isinstance(quota, str))
    return shares, sum(quota for quota in budget.values() if not isinstance(quota, str))


def pays_for(allowances: Sequence[Allowance], spent: Sequence[int]) -> bool:
    """Whether flips, counted by axis, are within the budget. It shares no code with the search."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_flow

    source, sink, first, total = 0, 1, 2 + len(spent), sum(spent)
    capacity = np.zeros((first + len(allowances),) * 2, np.int32)
    capacity[source, 2:first] = spent
    for place, (flips, axes) in enumerate(allowances, first):
        capacity[[2 + axis for axis in axes], place] = total
        capacity[place, sink] = min(flips, total)
    return bool(maximum_flow(csr_array(capacity), source, sink).flow_value == total)


def parse_budget(text: str) -> dict[str, Quota]:
    """`3`, `1%`, or `skeleton=3,other.delete=1`; `all` or `inf` stands for every flip."""
    budget: dict[str, Quota] = {}
    for item in text.split(","):
        key, equals, count = (part.strip() for part in item.rpartition("="))
        key = key if equals else "any"
        endless = count.lower() in ("all", "inf")
        if key in budget or not (count.isdecimal() or endless or _SHARE.fullmatch(count)):
            raise GraphCertError(
                f"{text!r} is not a budget. Write 3, or 1%, or skeleton=3,other.delete=1, or "
                "random=all, or add=1%,add/node=2, with each key once."
            )
        # By itself, int refuses a text of thousands of digits.
        quota = int(Decimal(count)) if count.isdecimal() else math.inf if endless else count
        budget[key] = _quota(quota, key)
    return budget


def format_budget(budget: Budget) -> str:
    """The text that `parse_budget` reads back."""
    counts = normalised(budget) or {"any": 0}
    return ",".join(f"{key}={'all' if n == math.inf else n}" for key, n in counts.items())
