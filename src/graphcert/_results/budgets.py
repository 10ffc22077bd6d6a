"""The keys and budgets that are worth showing, where a reader names none."""

import math
from collections.abc import Mapping, Sequence

from graphcert._results.figures import AUC, CERTIFIED, ERROR, WIDTH, Figure
from graphcert._results.folds import Folds, Spread
from graphcert._results.results import Results
from graphcert._results.tally import Tally
from graphcert._results.tasks import tasks_of
from graphcert._threats.budget import Budget

RADII = (1, 2, 3, 5, 10, 20, 50)
_MOST_KEYS = 6
# At or past these, a figure promises nothing. A coin has an AUC of a half.
_WORTHLESS = {AUC: 0.5, CERTIFIED: 0, ERROR: math.inf, WIDTH: math.inf}


def region_keys(run: Results, tally: Tally) -> list[str]:
    """Keys that share no flip, and so make a mixed budget; those with the most room come first."""
    own = tally.method.shown_keys(run)
    if own is None and (split := tally.threat.sole_split([c._room for c in run])):
        return split
    keys = tally.threat.default_keys if own is None else own
    room = {key: tally.room(key).sum() for key in keys}
    # Some keys certify nothing, however much room they have.
    hopeless = {key: tally.method.is_hopeless(key) for key in room if room[key]}
    return sorted(hopeless, key=lambda key: (hopeless[key], -room[key]))


def useful_keys(run: Results, tally: Tally) -> list[str]:
    """`any` and the other broad keys, then the keys with the most room in these graphs."""
    largest = region_keys(run, tally)[:_MOST_KEYS]
    if (own := tally.method.shown_keys(run)) is not None:
        keys = dict.fromkeys(["any", *(key for key in own if key in largest)])
        return [key for key in keys if tally.horizon(key)] or ["any"]
    return [*tally.threat.broad_keys, *(key for key in tally.threat.default_keys if key in largest)]


def within_asked(asked: Mapping[str, float]) -> list[dict[str, float]]:
    """The budget that was verified, after smaller ones if it has a single key."""
    smaller = [{key: n} for key, flips in asked.items() for n in RADII if n < flips]
    return [*(smaller if len(asked) == 1 else ()), dict(asked)]


def interval_budgets(entry: Folds) -> list[dict[str, float]]:
    """For values, scores and tasks: each useful key's rising radii, while they promise anything."""
    tally = Tally(run := entry.runs[0])
    if tally.asked is not None:
        return [budget for budget in within_asked(tally.asked) if entry.can_answer(budget)]
    found: list[dict[str, float]] = []
    for key in useful_keys(run, tally):
        own = [{key: radius} for radius in climb(entry, key, RADII)]
        if len(own) > 1 and _is_void(entry, own[-1]):
            own.pop()
        elif own and own[-1] == {key: RADII[-1]} and entry.can_answer({key: math.inf}):
            own += [{key: math.inf}] * _promises(entry, {key: math.inf})
        # Of budgets that have the same intervals, the largest says it all.
        kept = own[-1:]
        for budget in own[-2::-1]:
            kept += [budget] * (not _are_alike(entry, budget, kept[-1]))
        found += reversed(kept)
    return found


def climb(entry: Folds, key: str, radii: Sequence[float]) -> list[float]:
    """The radii that it was asked about, up to the first that promises nothing."""
    reached = []
    for radius in radii:
        if not entry.can_answer({key: radius}):
            break
        reached.append(radius)
        if not _promises(entry, {key: radius}):
            break
    return reached


def _standing(entry: Folds, budget: Budget) -> dict[Figure, float]:
    """The leading figures. Where the targets give none, such as an AUC, the width stands in."""
    found = {lead: entry.reading(lead, budget).value or Spread(()) for lead in entry.leads}
    known = {lead: spread.mean for lead, spread in found.items() if spread.known}
    return known or {WIDTH: WIDTH.value(entry.runs[0], budget)}


def _promises(entry: Folds, budget: Budget) -> bool:
    return any(f.is_worse(_WORTHLESS[f], value) for f, value in _standing(entry, budget).items())


def _is_void(entry: Folds, budget: Budget) -> bool:
    return all(
        value == math.inf or (f.higher_is_better and not value)
        for f, value in _standing(entry, budget).items()
    )


def _are_alike(entry: Folds, one: Budget, other: Budget) -> bool:
    runs = (run for task in tasks_of(entry) for run in task.runs)
    return all(c.interval(one) == c.interval(other) for run in runs for c in run)
