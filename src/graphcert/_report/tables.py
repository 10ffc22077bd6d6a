"""Tables to paste: a figure of one run or of several, at some budgets, with the floor."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from graphcert._errors import GraphCertError, choices, warn
from graphcert._report import verdicts
from graphcert._report.comparing import common_figure, comparison, distinct, usual_budgets
from graphcert._report.grids import FORMATS
from graphcert._report.names import named
from graphcert._results.evaluation import Evaluation
from graphcert._results.figures import (
    classes_of,
    has_values,
    target_of,
)
from graphcert._results.folds import Folds
from graphcert._results.folds_folder import load_folds
from graphcert._results.results import Results
from graphcert._results.tasks import Tasks, are_tasks
from graphcert._threats.budget import Budget, format_budget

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
    if isinstance(given, Evaluation):
        return given._old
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
