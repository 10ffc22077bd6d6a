"""A run's baselines. Against attacks on nodes, the edge-blind model's depends on the budget."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from graphcert._errors import probability
from graphcert._results.settings import Settings
from graphcert._threats.budget import Budget
from graphcert._threats.threat import Scale, Threat
from graphcert.models._floor.scoring import ACCURACY, AUC, BALANCED, ByFigure

_UNATTACKED = ("majority", "edge_blind")
_ATTACKED = re.compile(r"edge_blind at (.+)=([1-9]\d{0,18})")


def attacked_key(key: str, count: int) -> str:
    return f"edge_blind at {key}={count}"


def check_keys(baselines: Mapping[str, float]) -> None:
    others = {name for name in baselines if not _ATTACKED.fullmatch(name)}
    if baselines and others != set(_UNATTACKED):
        raise ValueError("its baselines are not majority and edge_blind")


def with_baselines(settings: Settings, *found: ByFigure) -> Settings:
    joined: ByFigure = {}
    for figure, scores in (item for each in found for item in each.items()):
        joined[figure] = joined.get(figure, {}) | scores
    return replace(settings, baselines=joined.pop(ACCURACY, {}), other_baselines=joined)


def baselines_of(settings: Settings, figure: str) -> dict[str, float]:
    """Empty where none were measured."""
    return dict(
        settings.baselines if figure == ACCURACY else settings.other_baselines.get(figure, {})
    )


def read_other_baselines(stored: Any) -> ByFigure:
    """From run.json, which is anyone's."""
    found: ByFigure = {}
    for figure, scores in stored.items():
        check_keys(scores)
        if figure in (BALANCED, AUC):
            scores = {name: probability(share, name) for name, share in scores.items()}
        if not all(
            type(score) in (int, float) and math.isfinite(score) for score in scores.values()
        ):
            raise ValueError(f"its baselines of {figure} are not numbers")
        found[figure] = scores
    return found


def edge_blind_at(baselines: Mapping[str, float], threat: Threat, budget: Budget) -> float | None:
    """None where nothing is known to survive. Of a mixed budget each part counts by itself, which
    errs against the certificates."""
    share = baselines.get("edge_blind")
    steps = [(m[1], int(m[2]), baselines[m[0]]) for m in map(_ATTACKED.fullmatch, baselines) if m]
    for keys, count in threat.counts(budget, Scale(0)).items():  # No share is of nodes.
        for key in map(str.strip, keys.split("+")):
            if share is not None and threat.changes_nodes({key: count}):
                found = [each for name, least, each in steps if name == key and least <= count]
                share = min(share, *found) if found else None
    return share
