"""Tables to paste: a figure of one run or of several, at some budgets, with the floor."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from graphcert._errors import GraphCertError, choices, warn
from graphcert._report import summary, verdicts
from graphcert._report.grids import FORMATS, Cell, Grid
from graphcert._report.names import marked, named
from graphcert._results.budgets import interval_budgets
from graphcert._results.figures import (
    ACCURACY,
    BALANCED,
    NO_ATTACK,
    Figure,
    class_figures,
    figure_called,
    figures_of,
)
from graphcert._results.folds import Folds, Reading
from graphcert._results.folds_folder import load_folds
from graphcert._results.results import Results
from graphcert._threats.budget import Budget, format_budget, normalised

_SIDES = ("rows", "columns")


def table(
    runs: Any,
    format: str = "markdown",
    *,
    budgets: Iterable[Budget] | None = None,
    figure: str | None = None,
    by_class: bool = False,
    budgets_as: str = "rows",
) -> str:
    """Certified accuracy and its floor at each budget, as "markdown", "csv" or "latex".

    `runs` is one entry, a list of entries, or a dict that names them. An entry is a `Run`, or the
    folder of a run or of folds. Within a list or dict it may also be a list of runs, one for each
    fold. Folds are shown as their mean and standard deviation.

    `figure` is "accuracy" or "balanced_accuracy"; by default the latter where one class holds over
    80% of the graphs. `by_class` adds each class's own. `budgets_as` is "rows" or "columns". A cell
    is blank where a run says nothing of the budget.
    """
    for name, value, known in (("format", format, [*FORMATS]), ("budgets_as", budgets_as, _SIDES)):
        if value not in known:
            raise GraphCertError(f"A table's {name} cannot be {value!r}. {choices(value, known)}")
    if isinstance(budgets, str | Mapping) or not isinstance(budgets, Iterable | None):
        raise GraphCertError(f"budgets is a list of budgets, such as [0, 1, 2]; got {budgets!r}.")
    listed = entries(runs)
    shown = common_figure([entry for _, entry in listed], figure)
    asked = usual_budgets(entry for _, entry in listed) if budgets is None else distinct(budgets)
    if not asked:
        raise GraphCertError("A table needs a budget at least. Give some, or leave budgets out.")
    grid = comparison(listed, shown, asked, by_class)
    _warn_if_understated([run for _, entry in listed for run in entry.runs], asked)
    return FORMATS[format](list(zip(*grid, strict=True)) if budgets_as == "rows" else grid)


def _warn_if_understated(runs: Sequence[Results], budgets: Sequence[dict[str, float]]) -> None:
    """A table has no room for the notes that a run prints."""
    for text in verdicts.understated(runs, budgets):
        warn(text)
    attacks = [budget for budget in budgets if any(budget.values())]
    goals = distinct(run.settings.until for run in runs if run.settings.until is not None)
    if goal := next((each for each in goals if any(budget != each for budget in attacks)), None):
        warn(
            f"A run stopped each graph once {format_budget(goal)} was settled. Its figures at "
            "other budgets hold, but a full run would certify more."
        )


def entries(runs: Any) -> list[tuple[str, Folds]]:
    """Each with a name that tells it from the others."""
    if isinstance(runs, Mapping) and runs:
        return [(str(name), _entry(each)) for name, each in runs.items()]
    alone = isinstance(runs, Results | str | os.PathLike) or not isinstance(runs, Iterable)
    found = [_entry(each) for each in ([runs] if alone else runs)]
    names = named([entry.runs[0] for entry in found], [entry.folder for entry in found])
    return [(name, entry) for (name, _), entry in zip(names, found, strict=True)]


def _entry(given: Any) -> Folds:
    if isinstance(given, Folds):
        return given
    if isinstance(given, str | os.PathLike):
        return load_folds(given)
    runs = [run for _, run in named(given)]
    return Folds(runs, runs[0].folder if len(runs) == 1 else None)


def common_figure(listed: Sequence[Folds], key: str | None = None) -> Figure:
    """The one that is asked for. By default the balanced one, if any entry leads with it."""
    own = [figures_of(*entry.runs) for entry in listed]
    shared = [figure for figure in own[0] if all(figure in each for each in own)]
    if not shared:
        names = " and ".join(dict.fromkeys(each[0].name for each in own))
        raise GraphCertError(
            f"These runs have no figure in common: they give {names}. Make a table of each kind."
        )
    if key is not None:
        return figure_called(key, shared)
    return BALANCED if any(each[0] == BALANCED for each in own) else shared[0]


def usual_budgets(listed: Iterable[Folds]) -> list[dict[str, float]]:
    """No attack, then those that the entries show by themselves."""
    found = [budget for entry in listed for budget in _shown_by(entry)]
    keys = list(dict.fromkeys(tuple(budget) for budget in found))
    found.sort(key=lambda budget: (keys.index(tuple(budget)), sum(budget.values())))
    return distinct([NO_ATTACK, *found])


def _shown_by(entry: Folds) -> list[dict[str, float]]:
    """Folds that chose different proofs may not all have the same regions, or horizon."""
    if entry.has_values:
        return interval_budgets(entry)
    found = []
    for budget in distinct(each for run in entry.runs for each in summary.useful_budgets(run)):
        with suppress(GraphCertError):
            entry.check_budget(budget)
            found += [budget] * entry.knows(budget)
    return found


def distinct(budgets: Iterable[Budget]) -> list[dict[str, float]]:
    return list({format_budget(budget): normalised(budget) for budget in budgets}.values())


def budget_title(budget: Budget) -> str:
    return format_budget(budget) if any(normalised(budget).values()) else "no attack"


def comparison(
    listed: Sequence[tuple[str, Folds]],
    figure: Figure,
    budgets: Sequence[Budget],
    by_class: bool = False,
) -> Grid:
    """A column for each budget. Entries that have the same floor share its row."""
    if by_class and figure not in (ACCURACY, BALANCED):
        raise GraphCertError(f"The {figure.name} has no classes to show apart. Leave that out.")
    columns = [_readings([entry for _, entry in listed], figure, budget) for budget in budgets]
    floors = [[each.floor for each in own] for own in zip(*columns, strict=True)]
    shared = all(own == floors[0] for own in floors)
    rows: list[list[Cell]] = [[figure.name, *map(budget_title, budgets)]]
    for place, (name, entry) in enumerate(listed):
        own = [column[place] for column in columns]
        rows.append([marked(name, entry), *(each.value for each in own)])
        for part in class_figures(*entry.runs) if by_class else ():
            cells = (each.value and entry.reading(part, each.budget).value for each in own)
            rows.append([f"{marked(name, entry)}, {part.name}", *cells])
        if any(floors[place]) and (not shared or place == len(listed) - 1):
            rows.append(["floor" if shared else f"floor of {name}", *floors[place]])
    return rows


def _readings(listed: Sequence[Folds], figure: Figure, budget: Budget) -> list[Reading]:
    """A budget may name regions that only some of the entries have."""
    found, refusals = [], []
    for entry in listed:
        try:
            found.append(entry.reading(figure, budget))
        except GraphCertError as error:
            found.append(Reading(normalised(budget), None, None))
            refusals.append(error)
    if len(refusals) == len(listed):
        raise refusals[0]
    return found
