"""A run in a few sentences and figures, for whatever shows it."""

import math
from collections.abc import Iterable
from functools import reduce
from operator import or_

import numpy as np

from graphcert._graphs.derived import marks
from graphcert._results.budgets import RADII, useful_keys, within_asked
from graphcert._results.figures import (
    ACCURACY,
    BALANCED,
    CERTIFIED,
    Figure,
    classes_of,
    dominant_class,
    figures_of,
    has_values,
    is_labelled,
    target_of,
)
from graphcert._results.results import Results
from graphcert._results.tally import Clock, Radii, Tally
from graphcert._text import one_line, percent
from graphcert._threats.budget import Budget, format_budget
from graphcert.models._floor.scoring import balanced_share

BASELINES = {"majority": "majority class", "edge_blind": "edge-blind model"}

ANCHORED = (
    "The certificates are anchored: they hold only for the classifier that keeps what derives from "
    "each trusted graph's edges, as predict(changed, anchors=trusted) does, and not for one that "
    "derives it from its input."
)
_EACH_NODE = " The attacker may spend the whole budget against each node anew."
BELOW_FLOOR = "below the floor"
# For a figure of which less is better.
WORSE_THAN_FLOOR = "worse than the floor"
UNASKED = "not verified"


def guarantee(run: Results) -> str:
    method = run._method
    if has_values(run):
        return _guarantee_of_intervals(run)
    return (
        f"{method.certainty(run)}, the {method.adjective}{' and anchored' * run.anchored} "
        f"classifier keeps its answer under {method.threat.promise}."
        + _EACH_NODE
        * (run._noun == "node")
    )


def _guarantee_of_intervals(run: Results) -> str:
    method = run._method
    each = " and task" * bool(method.noise and target_of(run) is not None)
    return (
        f"{method.certainty(run)}{each}, the {method.adjective}{' and anchored' * run.anchored} "
        f"model's {'score' if classes_of(run) else 'value'} stays within a budget's interval under "
        f"{method.threat.promise.replace('a certified budget', 'that budget')}."
    )


def certified_share(run: Results, budget: Budget) -> float:
    """Certified accuracy; without labels, the share of graphs that are certified."""
    return (ACCURACY if is_labelled(run) else CERTIFIED).value(run, budget)


def share_if_known(run: Results, budget: Budget) -> float | None:
    """None where the run says nothing of the budget."""
    return certified_share(run, budget) if all(c._proof.was_asked(budget) for c in run) else None


def floor_of(run: Results, budget: Budget | None = None, figure: Figure = ACCURACY) -> float:
    """The best certified accuracy of a baseline, by default against edge flips; 0 where none was
    measured."""
    return (figure.floor(run, budget or {}) or 0) if is_labelled(run) else 0


def short_of_floor(figure: Figure) -> str:
    return BELOW_FLOOR if figure.higher_is_better else WORSE_THAN_FLOOR


def dominance_in_words(*runs: Results) -> list[str]:
    """Why the balanced figure leads, if one class is the reason."""
    if (found := dominant_class(runs)) is None:
        return []
    return [
        f"Class {one_line(found[0], 40)} holds {percent(found[1])} of the {runs[0]._noun}s, so the "
        "balanced figures lead: each is the mean over the classes."
    ]


def attacked_floors(
    run: Results, budgets: Iterable[Budget], figure: Figure
) -> list[tuple[Budget, float]]:
    """The edge-blind model's figure at those of the budgets that attack nodes."""
    found = ((b, figure.edge_blind(run, b)) for b in budgets if run._method.threat.edits(b))
    return [(budget, share) for budget, share in found if share is not None]


def reach_of(run: Results, baseline: str) -> str:
    """The budgets that a baseline withstands."""
    return "any edge flips" if baseline == "edge_blind" and _attacks_nodes(run) else "any budget"


def _attacks_nodes(run: Results) -> bool:
    threat = run._method.threat
    return threat.changes_nodes(dict.fromkeys(threat.default_keys, 1))


def floor_in_words(run: Results, figure: Figure = ACCURACY) -> str:
    floor = f"{floor_of(run, figure=figure):.3f}"
    if run._method.ignores_edges(run):
        return (
            f"This model ignores the edges too. The floor ({floor}) is the best of "
            f"several such models, picked on these very {run._noun}s."
        )
    if run._method.threat.edits(dict.fromkeys(run._method.threat.default_keys, 1)):
        return (
            "Attacks on nodes move a model that ignores the edges too. Against them the floor is "
            "the better of the majority class, and that model under the same attack and proof."
        )
    if _attacks_nodes(run):
        return (
            f"The floor is {floor} against edge flips, which do not move a model that "
            "ignores the edges. Other flips do, so against those it is the majority class."
        )
    return (
        f"Where {figure.name} is {BELOW_FLOOR} ({floor}), a model that ignores "
        "the edges is the better defence: no flip changes its answers."
    )


def useful_budgets(run: Results) -> list[dict[str, float]]:
    """For each useful key, rising radii until nothing is certified, or all that is."""
    if run.settings.until is not None:
        return [dict(run.settings.until)]
    budgets: list[dict[str, float]] = []
    tally = Tally(run)
    if tally.asked is not None:
        return within_asked(tally.asked)
    for key in useful_keys(run, tally):
        for radius in RADII:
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


def cautions(run: Results, any_radii: Radii | None = None) -> list[str]:
    """What a reader must know before trusting or quoting the figures."""
    found = [_anchored(run)] if run.anchored else []
    found += (method := run._method).cautions(run, any_radii)
    if method.ignores_edges(run):
        return [*found, "The model ignores the edges, so any number of flips is proven."]
    if has_values(run):
        return found
    figure = next((each for each in figures_of(run) if "edge_blind" in each.baselines(run)), None)
    if figure is not None and figure in (ACCURACY, BALANCED) and not _attacks_nodes(run):
        clean, edge_blind = clean_share(run, figure), figure.baselines(run)["edge_blind"]
        if not figure.is_worse(edge_blind, clean):
            found.append(
                f"The {'balanced ' * (figure == BALANCED)}{method.accuracy_name} ({clean:.3f}) is "
                f"no better than the edge-blind model's ({edge_blind:.3f}), which no edge flip can "
                f"change. {method.remedy}"
            )
    return found


def clean_share(run: Results, figure: Figure) -> float:
    """Accuracy, or balanced accuracy, without an attack."""
    if figure == ACCURACY:
        return run.accuracy
    labelled = [certificate for certificate in run if certificate.y is not None]
    hits = np.array([certificate._right for certificate in labelled])
    return float(balanced_share([certificate.y for certificate in labelled], hits))


def horizon_in_words(asked: Budget) -> str:
    return f"Only {format_budget(asked)} was verified: the run says nothing of larger budgets."


def _anchored(run: Results) -> str:
    derived = reduce(or_, (certificate._derived for certificate in run))
    parts = ["regions"] * run._method.threat.anchored + marks.in_words(derived)
    return f"{ANCHORED} Here that is: {'; '.join(parts)}." if parts else ANCHORED
