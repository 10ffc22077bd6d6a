"""Entries side by side: the figure and the budgets that they share, and their grid."""

from collections.abc import Iterable, Sequence

from graphcert._errors import GraphCertError
from graphcert._report import summary
from graphcert._report.grids import Cell, Grid, cell_of
from graphcert._report.names import marked
from graphcert._results.budgets import interval_budgets
from graphcert._results.figures import (
    ACCURACY,
    BALANCED,
    NO_ATTACK,
    Figure,
    class_figures,
    figure_called,
)
from graphcert._results.folds import Folds, Reading
from graphcert._results.tasks import Tasks
from graphcert._threats.budget import Budget, format_budget, normalised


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
