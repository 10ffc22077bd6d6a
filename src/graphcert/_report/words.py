"""Budgets and radii in words."""

import math
from collections.abc import Mapping

from graphcert._threats.threat import Threat


def capitalised(text: str) -> str:
    """It leaves AUC as it is."""
    return text[:1].upper() + text[1:]


def flips_text(flips: float) -> str:
    return "all" if flips == math.inf else f"{int(flips):,}"


def budget_words(budget: Mapping[str, float], threat: Threat) -> str:
    spent = [
        f"{'any number of' if n == math.inf else flips_text(n)} {threat.words(key, plural=n != 1)}"
        for key, n in budget.items()
        if n
    ]
    return " and ".join(filter(None, [", ".join(spent[:-1]), *spent[-1:]])) or "no flips"
