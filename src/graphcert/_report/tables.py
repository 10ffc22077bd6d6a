"""Tables to paste: a figure of one run or of several, at some budgets, with the floor."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from graphcert._errors import GraphCertError, choices, warn
from graphcert._report import summary, verdicts
from graphcert._report.grids import FORMATS, Cell, Grid, cell_of
from graphcert._report.names import marked, named
from graphcert._results.budgets import interval_budgets
from graphcert._results.figures import (
    ACCURACY,
    BALANCED,
    NO_ATTACK,
    Figure,
    class_figures,
    classes_of,
    figure_called,
    has_values,
    target_of,
)
from graphcert._results.folds import Folds, Reading
from graphcert._results.folds_folder import load_folds
from graphcert._results.results import Results
from graphcert._results.tasks import Tasks, are_tasks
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

    Runs of values give their "error" or "width", and runs of scores their "auc". What
    `certify_tasks` returns is an entry too, as is its folder: alone it gives each task and their
    mean, and beside others the mean.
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
    (_, first), *others = listed
    if isinstance(first, Tasks) and not others:
        listed = [*first.having(shown).items(), ("mean", first)]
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
    if are_tasks(runs):
        runs = [runs]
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
    folds = given if isinstance(given, list | tuple) else [given]
    if folds and all(map(are_tasks, folds)):
        if any(list(fold) != list(folds[0]) for fold in folds):
            raise GraphCertError("These folds have different tasks. Give each the same targets.")
        return Tasks(folds)
    runs = [run for _, run in named(given)]
    if any(map(has_values, runs)) and any(_kind(run) != _kind(runs[0]) for run in runs):
        raise GraphCertError(
            "These runs are about different targets, so they are not the folds of one entry. Give "
            "each as an entry of its own, or the dict of certify_tasks as it is."
        )
    return Folds(runs, runs[0].folder if len(runs) == 1 else None)


def _kind(run: Results) -> tuple[str, str | None, bool]:
    return run._method.task.name, target_of(run), bool(classes_of(run))


def common_figure(listed: Sequence[Folds], key: str | None = None) -> Figure:
    """The one that is asked for. By default the balanced one, if any entry leads with it."""
    own = [entry.figures for entry in listed]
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
    if entry.has_values:
        return interval_budgets(entry)
    found = distinct(each for run in entry.runs for each in summary.useful_budgets(run))
    return list(filter(entry.can_answer, found))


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
        title = marked(name, entry)
        if isinstance(entry, Tasks):
            title += f" ({entry.count(figure):,} task{'s' * (entry.count(figure) != 1)})"
        rows.append([title, *(cell_of(entry, figure, each.value) for each in own)])
        # Tasks do not share their classes.
        for part in class_figures(*entry.runs) if by_class and not isinstance(entry, Tasks) else ():
            values = (each.value and entry.reading(part, each.budget).value for each in own)
            rows.append([f"{title}, {part.name}", *(cell_of(entry, part, v) for v in values)])
        if any(floors[place]) and (not shared or place == len(listed) - 1):
            cells = (cell_of(entry, figure, each, floor=True) for each in floors[place])
            rows.append(["floor" if shared else f"floor of {name}", *cells])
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
