"""A run's baselines. Against attacks on nodes, the edge-blind model's depends on the budget."""

import re
from collections.abc import Mapping

from graphcert._threats.budget import Budget, normalised
from graphcert._threats.threat import Threat

_UNATTACKED = ("majority", "edge_blind")
_ATTACKED = re.compile(r"edge_blind at (.+)=([1-9]\d*)")


def attacked_key(key: str, count: int) -> str:
    return f"edge_blind at {key}={count}"


def check_keys(baselines: Mapping[str, float]) -> None:
    others = {name for name in baselines if not _ATTACKED.fullmatch(name)}
    if baselines and others != set(_UNATTACKED):
        raise ValueError("its baselines are not majority and edge_blind")


def edge_blind_at(baselines: Mapping[str, float], threat: Threat, budget: Budget) -> float | None:
    """None where nothing is known to survive. Of a mixed budget each part counts by itself, which
    errs against the certificates."""
    share = baselines.get("edge_blind")
    steps = [(m[1], int(m[2]), baselines[m[0]]) for m in map(_ATTACKED.fullmatch, baselines) if m]
    for keys, count in normalised(budget).items():
        for key in map(str.strip, keys.split("+")):
            if share is not None and threat.changes_nodes({key: count}):
                found = [each for name, least, each in steps if name == key and least <= count]
                share = min(share, *found) if found else None
    return share
