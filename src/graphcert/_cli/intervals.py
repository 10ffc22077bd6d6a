"""Values, scores or tasks as JSON. As everywhere, an infinity is "inf" or "-inf", and NaN null."""

from collections.abc import Sequence
from typing import Any

from graphcert._cli import folds
from graphcert._report.over_folds import OverFolds
from graphcert._report.values import notes
from graphcert._report.values.sheet import Sheet, labelled_count, lack
from graphcert._results.figures import NO_ATTACK, UNCERTIFIED, Figure, classes_of
from graphcert._results.folds import Folds, Spread
from graphcert._results.results import Results
from graphcert._results.tasks import Tasks
from graphcert._threats.budget import Budget, format_budget
from graphcert._threats.pairs.toml import spelling

_SETTINGS = ("model", "data", "samples", "alpha", "seed")


def document(sheet: Sheet) -> dict[str, Any]:
    entry, budgets, run = sheet.entry, sheet.budgets, sheet.entry.runs[0]
    method, known = run._method, [budget for budget in budgets if entry.knows(budget)]
    found = {
        "method": method.name,
        "task": "tasks" if isinstance(entry, Tasks) else method.task.name,
        **{key: getattr(run.settings, key) for key in _SETTINGS},
        "graphs": sum(map(len, entry.runs)),
        "noise": method.noise and [spelling(region) for region in method.noise.regions],
        **({} if method.noise else method.stored()),
        **({"budget": format_budget(asked)} if (asked := method.budget_asked()) else {}),
        "anchored": entry.anchored,
        **(folds.about(entry) if sheet.has_folds else {}),
        **_figures(entry, budgets),
        "unbounded": {format_budget(b): notes.unbounded_count(entry, b) for b in known},
        "guarantees": notes.guarantees(entry),
        "warnings": notes.cautions(sheet),
    }
    if not isinstance(entry, Tasks):
        return found | _runs(entry, budgets)
    found["tasks"] = {
        name: {
            **_figures(task, budgets),
            "remark": lack(task, entry.lead_of(name)) or None,
            **_runs(task, budgets),
        }
        for name, task in entry.each.items()
    }
    return found


def _figures(entry: Folds, budgets: Sequence[Budget]) -> dict[str, Any]:
    """Over folds, each number has its mean, deviation and the folds' own."""
    has_folds = len(entry.runs) > 1

    def number(spread: Spread | None) -> Any:
        return folds.numbers(spread) if has_folds else spread and spread.mean

    def readings(figure: Figure) -> dict[str, Any]:
        table = OverFolds(entry, figure, budgets)
        if has_folds:
            return folds.readings(table)
        return {
            format_budget(each.budget): {
                "value": number(each.value),
                "floor": number(each.floor),
                "below_floor": each.is_below_floor(figure),
            }
            for each in table.readings
        }

    plain = [figure for lead in entry.leads for figure in UNCERTIFIED.get(lead, ())]
    return {
        "uncertified": {f.name.lower(): number(entry.reading(f, NO_ATTACK).value) for f in plain},
        "figures": {figure.key: readings(figure) for figure in entry.figures},
    }


def _runs(task: Folds, budgets: Sequence[Budget]) -> dict[str, Any]:
    each = [_run(run, task.figures, budgets) for run in task.runs]
    own = {"runs": each} if len(each) > 1 else each[0]
    return {"classes": classes_of(task.runs[0]) or None, **own}


def _run(run: Results, figures: Sequence[Figure], budgets: Sequence[Budget]) -> dict[str, Any]:
    named = {format_budget(budget): budget for budget in budgets}
    return {
        "labelled": labelled_count(run),
        "baselines": {f.key: found for f in figures if (found := f.baselines(run))},
        "certificates": [
            {
                **{key: getattr(c, key) for key in ("name", "y", "prediction", "value")},
                "intervals": {name: c.interval(budget) for name, budget in named.items()},
            }
            for c in run
        ],
    }
