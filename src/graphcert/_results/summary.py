"""A run in a few sentences and figures, for whatever shows it."""

import math

from graphcert._noise.budget import Budget
from graphcert._results.run import Run

_RADII = (1, 2, 3, 5, 10, 20, 50)
_MOST_KEYS = 6

ANCHORED = (
    "The certificates are anchored: they hold only for the classifier that keeps the regions and "
    "node data computed from each trusted graph, not for one that computes them from its input."
)


def guarantee(run: Run) -> str:
    alpha = run.settings.alpha
    chance = (
        "If its bounds hold" if alpha is None else f"With probability at least {1 - alpha:.15g}"
    )
    return (
        f"{chance} for each graph, the smoothed{' and anchored' * run.anchored} classifier keeps "
        "its answer under any edge flips within a certified budget, while the nodes, their order "
        "and data, self loops and directedness stay fixed."
    )


def is_labelled(run: Run) -> bool:
    return any(certificate.y is not None for certificate in run)


def certified_share(run: Run, budget: Budget) -> float:
    """Certified accuracy; without labels, the share of graphs that are certified."""
    if is_labelled(run):
        return run.certified_accuracy(budget)
    return sum(certificate.certifies(budget) for certificate in run) / len(run)


def useful_keys(run: Run) -> list[str]:
    """`any`, then the keys with the most room in these graphs."""
    regions = run.noise.regions
    keys = run.noise._axes.default_keys
    if len(regions) == 1 and not any(any(c._room.sizes[2:]) for c in run):
        return ["any", "add", "delete"] if len(keys) > 1 else ["any"]
    room = {key: sum(c._room.capacity(key) for c in run) for key in keys}
    largest = sorted(keys, key=lambda key: -room[key])[:_MOST_KEYS]
    directions = ["add", "delete"] if len(keys) > len(regions) else []
    return ["any", *directions, *(key for key in keys if key in largest and room[key])]


def useful_budgets(run: Run) -> list[dict[str, float]]:
    """For each useful key, rising radii until nothing is certified, or all that is."""
    if run.settings.until is not None:
        return [dict(run.settings.until)]
    budgets: list[dict[str, float]] = []
    for key in useful_keys(run):
        for radius in _RADII:
            share = certified_share(run, {key: radius})
            if share and share == certified_share(run, {key: math.inf}):
                budgets.append({key: math.inf})
                break
            if share or radius == 1:
                budgets.append({key: radius})
            if not share:
                break
    return budgets


def cautions(run: Run) -> list[str]:
    """What a reader must know before trusting or quoting the figures."""
    found = [ANCHORED] if run.anchored else []
    capped = sum(c.capped and c.radius("any") != math.inf for c in run)
    if capped:
        found.append(
            f"On {capped:,} of {len(run):,} graphs every vote agreed, so the number of samples, "
            "not the model, caps the radius. `graphcert plan` says how many samples a budget needs."
        )
    if run.settings.until is not None:
        found.append(
            "Graphs stopped early, once the budget of `until` was settled. Other budgets are "
            "valid too, but a full run would certify more."
        )
    if run.baselines and run.accuracy <= run.baselines["edge_blind"]:
        found.append(
            f"The smoothed accuracy ({run.accuracy:.3f}) is no better than the edge-blind model's "
            f"({run.baselines['edge_blind']:.3f}), which no edge flip can change. Try other noise."
        )
    return found
