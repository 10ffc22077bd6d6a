"""The budgets to show: those that were asked, or else those that are worth it."""

import math
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._results.figures import NO_ATTACK, WIDTH, Figure
from graphcert._results.method import Method
from graphcert._results.results import Results
from graphcert._results.tally import Clock, Counts, OutOfTimeError, Tally
from graphcert._threats.budget import (
    Budget,
    Quotas,
    format_budget,
    limits_in,
    normalised,
    parse_budget,
    size_of,
)

if TYPE_CHECKING:
    from graphcert._results.certificate import Certificate
    from graphcert._results.evaluation import Evaluation

RADII = (1, 2, 3, 5, 10, 20, 50)
_MOST_KEYS, _FEWEST = 6, 4
# Noise that only deletes makes one addition cheaper than one deletion, but not a few.
_A_FEW = 3
# Processor seconds for single keys, and again for mixed budgets. Most runs need far less.
SECONDS = 2.0
_MOST_MIXED_KEYS = 4
# A coarse table first, so that one is there if the finer ones cost too much.
_CELLS = (16, 128, 640)


def distinct(budgets: Iterable[Budget]) -> list[Quotas]:
    return list({format_budget(budget): normalised(budget) for budget in budgets}.values())


def default_budgets(evaluation: "Evaluation") -> list[Quotas]:
    """Those that it shows by itself."""
    if evaluation._task.has_intervals:
        return _interval_budgets(evaluation)
    if len(evaluation.runs) == 1:
        return list(filter(evaluation._takes, _accuracy_budgets(evaluation.runs[0])))
    found = distinct(each for run in evaluation.runs for each in _accuracy_budgets(run))
    return _in_order(filter(evaluation._can_answer, found))


def usual_budgets(listed: Iterable["Evaluation"]) -> list[Quotas]:
    """No attack, then those that any of them was asked about, or shows by itself."""
    return _in_order(b for each in listed for b in (*asked_budgets(each), *default_budgets(each)))


def _in_order(budgets: Iterable[Quotas]) -> list[Quotas]:
    return distinct([NO_ATTACK, *_by_keys(budgets)])


def _by_keys(budgets: Iterable[Quotas]) -> list[Quotas]:
    """Those with the same keys together, the smallest first."""
    found = distinct(budgets)
    keys = list(dict.fromkeys(tuple(budget) for budget in found))
    return sorted(found, key=lambda budget: (keys.index(tuple(budget)), size_of(budget)))


def asked_budgets(evaluation: "Evaluation", given: Sequence[Budget] = ()) -> list[Quotas]:
    """The attacks that a reader names now, or else that its runs were made for, as far as they can
    answer those. The one to lead with comes first."""
    run = evaluation.runs[0]
    decided = [own for each in evaluation._folds if (own := each._method.budget_asked())]
    stopped = [own for each in evaluation._folds if (own := each.settings.until)]
    recorded = run.settings._budgets or _budgets_in(run.settings.command or "")
    for budgets in (given, [*recorded, *decided, *stopped]):
        known = filter(evaluation._can_answer, distinct(budgets))
        if attacks := [budget for budget in known if run._method.threat.reached(budget)]:
            return sorted(attacks, key=lambda budget: budget not in decided)
    return []


def _budgets_in(command: str) -> list[Quotas]:
    """A stored run keeps the budgets of a proof that answers all only in its command line."""
    found: list[Quotas] = []
    with suppress(ValueError):  # It is anyone's text.
        for flag, text in pairwise(shlex.split(command)):
            if flag in ("--budget", "--require"):
                with suppress(GraphCertError):
                    found.append(parse_budget(text.partition(":")[0]))
    return found


def suitable_budget(evaluation: "Evaluation") -> Quotas:
    """The one to open with if none was asked. It is no attack only if no other is known."""
    if evaluation.runs[0]._method.budget_asked() is not None:
        return NO_ATTACK
    return next(filter(evaluation._can_answer, _made_for(evaluation)), NO_ATTACK)


def _made_for(evaluation: "Evaluation") -> Iterator[Quotas]:
    """What the noise or the regions suit, the best first: all steps in the erased regions, and
    some under the key that is easiest to certify."""
    run, tally = evaluation.runs[0], evaluation._tallies[0]
    description, threat, free = run._description, tally.threat, set(tally.method.free_axes())
    axes = description.axes_of

    def cost(key: str) -> tuple[float, float, bool]:
        few, one = (round(description.cost(key, steps), 9) for steps in (_A_FEW, 1))
        return few, one, not threat.changes_nodes({key: 1})

    erased = [key for key in threat.default_keys if axes(key) and axes(key) <= free]
    on_nodes = [key for key in erased if threat.changes_nodes({key: 1})]
    if pairs := "+".join(key for key in erased if key not in on_nodes):
        erased = ["any" if axes("any") <= free else pairs, *on_nodes]
    endless: Quotas = dict.fromkeys(erased, math.inf)
    costs = {key: cost(key) for key in useful_keys(run, tally) if not axes(key) <= free}
    if hopeful := [key for key in costs if costs[key][1] < math.inf]:
        key = min(hopeful, key=costs.__getitem__)
        if evaluation._can_answer(one := {**endless, key: 1}) and not (
            endless and _is_void(evaluation, one)
        ):
            yield {**endless, key: _without_loss(evaluation, key)}
    yield from filter(None, [endless, {threat.main_key: 1}])


def _without_loss(evaluation: "Evaluation", key: str) -> float:
    """The largest round radius that certifies all that one step does."""
    reached: float = 1
    for radius in () if evaluation._task.has_intervals else (*RADII[1:], math.inf):
        if not evaluation._can_answer({key: radius}):
            break
        counts = [t.table({key: [reached, radius]}, Clock()).counts for t in evaluation._tallies]
        if any(before != after for before, after in counts) or not np.any(counts):
            break
        reached = radius
    return reached


def worth_showing(
    evaluation: "Evaluation", asked: Sequence[Quotas], others: Iterable[Quotas]
) -> tuple[list[Quotas], list[Quotas]]:
    """Those that were asked, and the others that differ in more than the name of their key. Apart
    from them come the others that the noise or the regions rule out."""
    description = evaluation.runs[0]._description
    shown: dict[object, Quotas] = {}
    hopeless: dict[object, Quotas] = {}
    for budget in [*asked, *others]:
        if len(budget) != 1 or limits_in(budget):
            shown[format_budget(budget)] = budget
            continue
        ((key, quota),) = budget.items()
        alike = quota, description.axes_of(key)
        is_open = budget in asked or alike in shown or description.cost(key, 1) < math.inf
        (shown if is_open or not _is_void(evaluation, budget) else hopeless).setdefault(
            alike, budget
        )
    return _by_keys([*asked, *shown.values()]), list(hopeless.values())


def fewest(budgets: Sequence[Quotas], asked: Sequence[Quotas]) -> list[Quotas]:
    """Those that were asked, and a few more: every key's first radius before any key's second."""
    keys = [tuple(budget) for budget in budgets]
    ranked = sorted(
        range(len(keys)), key=lambda i: (budgets[i] not in asked, keys[:i].count(keys[i]))
    )
    return [budgets[i] for i in sorted(ranked[: max(_FEWEST, len(asked))])]


def own_radii(run: Results) -> Iterator[dict[str, Any]]:
    """For each certificate, the cells that replace its radius for `any` if the run is about other
    steps. That one would read 0, however much of the budget is proven."""
    methods = {id(certificate._method): certificate._method for certificate in run}
    keys = {place: _own_key(method, run.settings.until) for place, method in methods.items()}
    for certificate in run:
        own = keys[id(certificate._method)]
        yield _radius_cells(certificate, *own) if own else {}


def _radius_cells(certificate: "Certificate", key: str, limits: dict[str, float]) -> dict[str, Any]:
    radius, method = certificate.radius(key, limits=limits), certificate._method
    cells = {"radius": radius, "radius_of": f"{key} ({format_budget(limits)})" if limits else key}
    if method.budget_asked() and not method.task.has_intervals:
        is_last = radius is not None and certificate._proof.is_last(key, radius, limits)
        return cells | {"radius_exact": is_last}
    return cells


def _own_key(method: Method, until: Quotas | None) -> tuple[str, dict[str, float]] | None:
    """The budget's keys joined, and its limits for each node. A run without a budget is about the
    keys under which a step can be proven."""
    threat, budget = method.threat, method.budget_asked() or until or {}
    keys = [key for key, quota in threat.totals(budget).items() if quota]
    if not budget and method.is_hopeless(threat.main_key):
        keys = [key for key in threat.default_keys if not method.is_hopeless(key)]
    if not keys or threat.of_molecules or not method.task.has_accuracy:
        return None
    key = "+".join(dict.fromkeys(part.strip() for key in keys for part in key.split("+")))
    limits = limits_in(threat.narrowed({key: 1}, limits_in(budget)))
    if set(threat.reach(key)) == set(threat.reach("any")):
        return ("any", limits) if limits else None
    return key, limits


def region_keys(run: Results, tally: Tally) -> list[str]:
    """Keys that share no flip, and so make a mixed budget, by falling capacity."""
    own = run._description.shown_keys()
    if own is None and (split := tally.threat.sole_split([c._capacity for c in run])):
        return split
    keys = tally.threat.default_keys if own is None else own
    capacity = {key: tally.capacities(key).sum() for key in keys}
    # Some keys certify nothing, however much capacity they have.
    hopeless = {key: tally.method.is_hopeless(key) for key in capacity if capacity[key]}
    return sorted(hopeless, key=lambda key: (hopeless[key], -capacity[key]))


def useful_keys(run: Results, tally: Tally) -> list[str]:
    """`any` and the other broad keys, then the keys with the most capacity in these graphs."""
    largest = region_keys(run, tally)[:_MOST_KEYS]
    if (own := run._description.shown_keys()) is not None:
        keys = dict.fromkeys(["any", *(key for key in own if key in largest)])
        return [key for key in keys if tally.horizon(key)] or ["any"]
    return [*tally.threat.broad_keys, *(key for key in tally.threat.default_keys if key in largest)]


def _within_asked(asked: Quotas, tally: Tally) -> list[Quotas]:
    """The budget that was verified, after smaller ones if it has a single total."""
    totals, smaller = tally.threat.totals(asked), list[Quotas]()
    for key, quota in totals.items() if len(totals) == 1 else ():
        most = tally.horizon(key) + 1 if isinstance(quota, str) else quota
        most = min(most, tally.most_asked(key)) if tally.limits else most
        smaller += [tally.narrowed({key: n}) for n in RADII if n < most]
    return [*smaller, dict(asked)]


def _accuracy_budgets(run: Results) -> list[Quotas]:
    """For each useful key, rising radii until nothing is certified, or all that is."""
    if run.settings.until is not None:
        return [dict(run.settings.until)]
    budgets: list[Quotas] = []
    tally = Tally(run)
    if tally.asked is not None:
        return _within_asked(tally.asked, tally)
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


def _interval_budgets(evaluation: "Evaluation") -> list[Quotas]:
    """For values, scores and tasks: each useful key's rising radii, while they promise anything."""
    run, tally = evaluation.runs[0], evaluation._tallies[0]
    if tally.asked is not None:
        return list(filter(evaluation._can_answer, _within_asked(tally.asked, tally)))
    found: list[Quotas] = []
    for key in useful_keys(run, tally):
        own = [{key: radius} for radius in climb(evaluation, key, RADII)]
        if len(own) > 1 and _is_void(evaluation, own[-1]):
            own.pop()
        elif (
            own and own[-1] == {key: RADII[-1]} and evaluation._can_answer(every := {key: math.inf})
        ):
            own += [every] if _promises(evaluation, every) else []
        # Of budgets that have the same intervals, the largest says it all.
        kept = own[-1:]
        for budget in own[-2::-1]:
            if not _are_alike(evaluation, budget, kept[-1]):
                kept.append(budget)
        found += reversed(kept)
    return found


def climb(evaluation: "Evaluation", key: str, radii: Sequence[float]) -> list[float]:
    """The radii that it was asked about, up to the first that promises nothing."""
    reached = []
    for radius in radii:
        if not evaluation._can_answer(budget := evaluation._tallies[0].narrowed({key: radius})):
            break
        reached.append(radius)
        if not _promises(evaluation, budget):
            break
    return reached


def _standing(evaluation: "Evaluation", budget: Budget) -> dict[Figure, float]:
    """The leading figures. Where the targets give none, such as an AUC, the width stands in."""
    found = {lead: evaluation._reading(lead, budget).mean for lead in evaluation._leads}
    known = {lead: mean for lead, mean in found.items() if not math.isnan(mean)}
    return known or {WIDTH: WIDTH.value(evaluation.runs[0], budget)}


def _promises(evaluation: "Evaluation", budget: Budget) -> bool:
    return any(f.is_worse(f.worthless, value) for f, value in _standing(evaluation, budget).items())


def _is_void(evaluation: "Evaluation", budget: Budget) -> bool:
    return all(
        value == math.inf or (f.higher_is_better and not value)
        for f, value in _standing(evaluation, budget).items()
    )


def _are_alike(evaluation: "Evaluation", one: Budget, other: Budget) -> bool:
    return all(c.interval(one) == c.interval(other) for run in evaluation.runs for c in run)


class Survey:
    """All that the report says about one run's budgets, worked out in a bounded time."""

    def __init__(self, run: Results, seconds: float = SECONDS) -> None:
        self.tally = Tally(run)
        self.keys = useful_keys(run, self.tally)
        self.main = region_keys(run, self.tally)[:_MOST_MIXED_KEYS]
        keys = list(dict.fromkeys(["any", *self.keys, *self.main]))
        clock = Clock(seconds)
        # A key may take more than its even share, since most leave theirs unused. All that is left
        # goes to `any`, which is the dearest and the most asked for.
        others = {
            key: self.tally.radii(key, clock.part(2 / (len(keys) - i + 3)))
            for i, key in enumerate(keys[1:])
        }
        self.radii = {"any": self.tally.radii("any", clock), **others}
        # The two keys with the most levels come first, in finer steps than all together can have.
        groups = [sorted(self.main, key=lambda key: -len(self.radii[key].counts))[:2]]
        if len(self.main) > 2:
            groups.append(self.main)
        broad = [key for key in self.tally.threat.broad_keys[1:] if key not in self.main]
        if broad and run._description.shown_keys() is None:
            groups.append(broad)
        clock = Clock(seconds)
        tables = (self._mixed(keys, clock.part(0.6)) for keys in groups)
        self.mixed = list({table.keys: table for table in tables if table}.values())
        clock = Clock(seconds / 2)
        for i, key in enumerate(self.keys):
            self.tally.sharpen(self.radii[key], clock.part(1 / (len(self.keys) - i)))

    @property
    def exact(self) -> bool:
        return all(self.radii[key].exact for key in self.keys)

    def tables(self) -> list[Counts]:
        """The budgets that a reader can pick from: mixed ones, then each key alone."""
        singles = [
            Counts((key,), (tuple(radii.counts),), np.array(list(radii.counts.values())))
            for key, radii in self.radii.items()
            if len(radii.counts) > 1 or key == self.keys[0]
        ]
        return self.mixed + singles

    def _mixed(self, keys: Sequence[str], clock: Clock) -> Counts | None:
        main = [self.radii[key] for key in keys if len(self.radii[key].counts) > 1]
        # Beyond the two that a heat map needs, keys that certify nothing would only add zeros.
        main = sorted(main, key=lambda radii: not (radii.low[self.tally.counted] > 0).any())
        main = main[:2] + [r for r in main[2:] if (r.low[self.tally.counted] > 0).any()]
        main.sort(key=lambda radii: list(self.radii).index(radii.key))
        # Keys that were asked about together go no further together than they were asked.
        asked = self.tally.least_asked()
        levels = {r.key: [n for n in r.counts if n <= asked.get(r.key, math.inf)] for r in main}
        table = None
        with suppress(OutOfTimeError):
            for cells in _CELLS if len(main) > 1 else ():
                table = self.tally.table(levels_within(levels, cells), clock)
        return table


def levels_within(
    levels: Mapping[str, Collection[float]], cells: int, side: int = 1 << 30
) -> dict[str, list[float]]:
    """Each key's levels, thinned to `side` at most, and to `cells` combinations."""
    sizes = [min(side, len(each)) for each in levels.values()]
    while math.prod(sizes) > cells and max(sizes) > 2:
        sizes[sizes.index(max(sizes))] -= 1
    return {key: _thinned(list(levels[key]), n) for key, n in zip(levels, sizes, strict=True)}


def _thinned(levels: Sequence[float], most: int) -> list[float]:
    """No more than `most` of the levels: the ends, one flip if there is room, and round numbers."""
    if len(levels) <= most:
        return list(levels)
    if most == 2:
        return list(levels[:2])
    kept = list(levels)

    def gap(i: int) -> float:
        """The hole that dropping a level leaves; holes at round numbers seem larger."""
        roundness = {"1": 1.5, "2": 1.2, "5": 1.3}.get(str(kept[i]).rstrip("0"), 1.0)
        return roundness * math.log((kept[i + 1] + 2) / (kept[i - 1] + 2))

    while len(kept) > most:
        del kept[min(range(2, len(kept) - 1), key=gap)]
    return kept
