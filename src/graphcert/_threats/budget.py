"""Budgets: how many flips an attacker may spend under each key."""

import math
import numbers
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple, TypeAlias

import numpy as np

from graphcert._bounds.splits import Allowance
from graphcert._errors import GraphCertError, whole_number

Budget: TypeAlias = Mapping[str, float] | float
# For each axis, how many steps a graph allows.
Sizes: TypeAlias = tuple[float, ...]


class NodeLimits(NamedTuple):
    """No node is an end of more than so many such flips. Both ends of an arc count too."""

    add: float = math.inf
    delete: float = math.inf
    any: float = math.inf


def normalised(budget: Budget) -> dict[str, float]:
    """A budget as a dict of whole numbers and infinities."""
    if isinstance(budget, dict | Mapping):
        return {key: _flips(count, key) for key, count in budget.items()}
    if isinstance(budget, numbers.Real):
        return {"any": _flips(budget, "any")}
    raise GraphCertError(
        f'A budget is a number, or a dict such as {{"delete": 2}}; got {budget!r}.'
    )


def _flips(count: float, key: str) -> float:
    if (type(count) is int and 0 <= count < 2**62) or (
        isinstance(count, float) and count == math.inf
    ):
        return count
    whole = whole_number(count, f"The budget for {key!r}")
    return whole if whole < 2**62 else math.inf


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


def parse_budget(text: str) -> dict[str, float]:
    """`3`, or `skeleton=3,other.delete=1`; `all` or `inf` stands for every flip."""
    budget: dict[str, float] = {}
    for item in text.split(","):
        key, equals, count = (part.strip() for part in item.rpartition("="))
        key = key if equals else "any"
        if key in budget or not (count.isdecimal() or count.lower() in ("all", "inf")):
            raise GraphCertError(
                f"{text!r} is not a budget. Write 3, or skeleton=3,other.delete=1, or random=all, "
                "with each key once."
            )
        # By itself, int refuses a text of thousands of digits.
        budget[key] = _flips(int(Decimal(count)), key) if count.isdecimal() else math.inf
    return budget


def format_budget(budget: Budget) -> str:
    """The text that `parse_budget` reads back."""
    counts = normalised(budget) or {"any": 0}
    return ",".join(f"{key}={'all' if n == math.inf else n}" for key, n in counts.items())
