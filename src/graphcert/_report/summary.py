"""A run in a few sentences and figures, for whatever shows it."""

import math
from functools import reduce
from operator import or_

import numpy as np

from graphcert._graphs.derived import marks
from graphcert._results.run import Run
from graphcert._results.tally import Clock, Radii, Tally
from graphcert._threats.budget import Budget

_RADII = (1, 2, 3, 5, 10, 20, 50)
_MOST_KEYS = 6

BASELINES = {"majority": "majority class", "edge_blind": "edge-blind model"}

ANCHORED = (
    "The certificates are anchored: they hold only for the classifier that keeps what derives from "
    "each trusted graph's edges, as predict(changed, anchors=trusted) does, and not for one that "
    "derives it from its input."
)
BELOW_FLOOR = "below the floor"


def alpha_of(run: Run) -> float | None:
    """The largest chance that one of the certificates is false; None if one came without votes."""
    if run.settings.alpha is not None:
        return run.settings.alpha
    alphas = [c._evidence.alpha for c in run if c._evidence]
    return max(alphas) if alphas and len(alphas) == len(run) else None


def guarantee(run: Run) -> str:
    alpha = alpha_of(run)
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


def floor_of(run: Run) -> float:
    """The best accuracy of a model that ignores the edges; 0 where none was measured."""
    return max(filter(math.isfinite, run.baselines.values()), default=0) if is_labelled(run) else 0


def floor_in_words(run: Run) -> str:
    return (
        f"Where certified accuracy is {BELOW_FLOOR} ({floor_of(run):.3f}), a model that ignores "
        "the edges is the better defence: no flip changes its answers."
    )


def region_keys(run: Run, tally: Tally) -> list[str]:
    """Keys that share no flip, and so make a mixed budget; those with the most room come first."""
    noise = run.noise
    keys = noise._axes.default_keys
    if len(noise.regions) == 1 and not any(any(c._room.sizes[2:]) for c in run):
        return ["add", "delete"]
    room = {key: tally.room(key).sum() for key in keys}
    # Without noise a key certifies nothing, however much room it has.
    hopeless = {key: noise.required_probability({key: 1}) == math.inf for key in keys if room[key]}
    return sorted(hopeless, key=lambda key: (hopeless[key], -room[key]))


def useful_keys(run: Run, tally: Tally | None = None) -> list[str]:
    """`any`, then the keys with the most room in these graphs."""
    noise, largest = run.noise, region_keys(run, tally or Tally(run))[:_MOST_KEYS]
    keys = noise._axes.default_keys
    directions = ["add", "delete"] if len(keys) > len(noise.regions) else []
    return ["any", *directions, *(key for key in keys if key in largest)]


def useful_budgets(run: Run) -> list[dict[str, float]]:
    """For each useful key, rising radii until nothing is certified, or all that is."""
    if run.settings.until is not None:
        return [dict(run.settings.until)]
    budgets: list[dict[str, float]] = []
    tally = Tally(run)
    for key in useful_keys(run, tally):
        for radius in _RADII:
            count = tally.table({key: [radius]}, Clock()).counts[0]
            # A table skips the graphs that fail at a lower level, for which `all` may be costly.
            if count and count == tally.table({key: [radius, math.inf]}, Clock()).counts[1]:
                budgets.append({key: math.inf})
                break
            if count or radius == 1:
                budgets.append({key: radius})
            if not count:
                break
    return budgets


def cautions(run: Run, any_radii: Radii | None = None) -> list[str]:
    """What a reader must know before trusting or quoting the figures."""
    found = [_anchored(run)] if run.anchored else []
    if run.abstentions == len(run):
        found.append(
            "The classifier abstained on every graph, so nothing is certified. Use weaker noise, "
            "a model that was trained on this noise, or more samples."
        )
    if capped := _capped(run, any_radii):
        found.append(
            f"On {capped:,} of {len(run):,} graphs every vote agreed, so the number of samples, "
            "not the model, caps the radius. `graphcert plan` says how many samples a budget needs."
        )
    if run.settings.until is not None:
        found.append(
            "Graphs stopped early, once the budget of `until` was settled. Other budgets are "
            "valid too, but a full run would certify more."
        )
    edge_blind = run.baselines.get("edge_blind")
    if edge_blind is not None and is_labelled(run) and run.accuracy <= edge_blind:
        found.append(
            f"The smoothed accuracy ({run.accuracy:.3f}) is no better than the edge-blind model's "
            f"({edge_blind:.3f}), which no edge flip can change. Try other noise."
        )
    return found


def _anchored(run: Run) -> str:
    derived = reduce(or_, (certificate._derived for certificate in run))
    parts = ["regions"] * any(c.noise.anchored for c in run) + marks.in_words(derived)
    return f"{ANCHORED} Here that is: {'; '.join(parts)}." if parts else ANCHORED


def _capped(run: Run, any_radii: Radii | None) -> int:
    """The graphs with unanimous votes on which more of them could certify more."""
    capped = np.array([c.capped for c in run])
    # Where every region is erased or left alone, a flip is free or hopeless at any vote share.
    if not capped.any() or all(r.erased or r.add == r.delete == 0 for r in run.noise.regions):
        return 0
    radii = any_radii or Tally(run).radii("any", Clock(1.0))
    return int(np.count_nonzero(capped & np.isfinite(radii.low)))
