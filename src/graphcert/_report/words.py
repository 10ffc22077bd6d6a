"""Budgets and radii in words."""

import math
from collections.abc import Mapping

_DIRECTIONS = {"add": "added edge", "delete": "deleted edge"}


def flips_text(flips: float) -> str:
    return "all" if flips == math.inf else f"{int(flips):,}"


def flips_label(key: str, *, plural: bool = True) -> str:
    """What a key counts."""
    s = "s" * plural
    region, dot, direction = key.rpartition(".")
    if key == "any":
        return f"flip{s} anywhere"
    if "+" in key or direction not in _DIRECTIONS:
        return f"flip{s} in {key}"
    return _DIRECTIONS[direction] + s + f" in {region}" * bool(dot)


def budget_words(budget: Mapping[str, float]) -> str:
    spent = [
        f"{'any number of' if n == math.inf else flips_text(n)} {flips_label(key, plural=n != 1)}"
        for key, n in budget.items()
        if n
    ]
    return " and ".join(filter(None, [", ".join(spent[:-1]), *spent[-1:]])) or "no flips"
