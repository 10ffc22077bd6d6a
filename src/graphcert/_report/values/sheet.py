"""The tables of values, scores or tasks, for whatever shows them."""

from collections.abc import Sequence
from itertools import groupby

from graphcert._report import summary
from graphcert._report.comparing import budget_title, distinct
from graphcert._report.facts import facts_of
from graphcert._report.grids import Block, cell_of, shown
from graphcert._report.over_folds import OverFolds
from graphcert._results.budgets import interval_budgets
from graphcert._results.figures import ACCURACY, NO_ATTACK, UNCERTIFIED, Figure, target_of
from graphcert._results.folds import Folds
from graphcert._results.results import Results
from graphcert._results.tasks import Tasks
from graphcert._text import one_line
from graphcert._threats.budget import Budget

# Before a task's figure that does not reach its floor.
STAR = "*"
# In one table of tasks, so that it fits a terminal. Folds have wider cells.
_MOST_BUDGETS, _MOST_BUDGETS_OF_FOLDS = 6, 4


class Sheet:
    """Its budgets start with no attack."""

    def __init__(self, entry: Folds, budgets: Sequence[Budget] | None = None) -> None:
        self.entry, self.has_folds = entry, len(entry.runs) > 1
        self.budgets = distinct([NO_ATTACK, *(budgets or interval_budgets(entry))])

    def facts(self) -> dict[str, str]:
        found, entry = facts_of(*self.entry.runs), self.entry
        if isinstance(entry, Tasks):
            found["Data"] += f", with {len(entry.each):,} task{'s' * (len(entry.each) > 1)}"
        elif (target := target_of(entry.runs[0])) is not None:
            found["Data"] += f", with the target {one_line(target, 60)}"
        return found

    def by_budget(self) -> list[Block]:
        """A row for each budget. Of tasks, the figures are their means."""
        entry, found = self.entry, []
        for lead in entry.leads:
            title, figures = lead.name + self._over_tasks(lead), self._beside(lead)
            if not self.has_folds:
                found.append(self._of_one_run(title, figures))
                continue
            for figure in figures:
                table = OverFolds(entry, figure, self.budgets)
                rows = [table.header, *table.rows()]
                if not any(reading.floor for reading in table.readings):
                    rows = [row[:2] for row in rows]
                found.append(Block(figure.name + self._over_tasks(figure), rows, table.remarks()))
        return found

    def _beside(self, lead: Figure) -> list[Figure]:
        """The lead, and the others of its kind. Over folds each takes a table, so fewer do."""
        entry = self.entry
        own = entry.figures_with(lead) if isinstance(entry, Tasks) else entry.figures
        return [figure for figure in own if figure != ACCURACY or not self.has_folds]

    def _over_tasks(self, figure: Figure) -> str:
        if not isinstance(self.entry, Tasks):
            return ""
        count = self.entry.count(figure)
        return f", mean of {count:,} task{'s' * (count != 1)}"

    def _of_one_run(self, title: str, figures: Sequence[Figure]) -> Block:
        entry, columns = self.entry, []
        for figure in figures:
            columns.append([figure.name, *(value_cell(entry, figure, b) for b in self.budgets)])
            if any(entry.reading(figure, budget).floor for budget in self.budgets):
                columns.append(["floor", *(floor_cell(entry, figure, b) for b in self.budgets)])
        names = ["anchored" if entry.anchored else "budget", *map(budget_title, self.budgets)]
        lead = figures[0]
        below = (entry.reading(lead, budget).is_below_floor(lead) for budget in self.budgets)
        # Beside several floors, the remark says which it means.
        which = f"{_short(lead)} " * (sum(column[0] == "floor" for column in columns) > 1)
        remarks = [(which + summary.short_of_floor(lead)) * each for each in below]
        return Block(title, list(zip(names, *columns, strict=True)), remarks)

    def by_task(self) -> list[Block]:
        """A row for each task, and their mean. The budgets of one table share their floor."""
        if not isinstance(entry := self.entry, Tasks):
            return []
        most, found = _MOST_BUDGETS_OF_FOLDS if self.has_folds else _MOST_BUDGETS, []
        for lead in entry.leads:
            listed = [*entry.having(lead).items(), ("mean", entry)]

            def floors(budget: Budget, lead: Figure = lead) -> list[str]:
                return [floor_cell(task, lead, budget) for task in entry.having(lead).values()]

            groups = [list(same) for _, same in groupby(self.budgets, floors)]
            parts = [same[i : i + most] for same in groups for i in range(0, len(same), most)]
            found += [_of_tasks(listed, lead, part, part is parts[0]) for part in parts]
        return found

    def uncertified(self) -> list[tuple[str, str]]:
        """The figures of the predictions themselves, by name."""
        figures = (figure for lead in self.entry.leads for figure in UNCERTIFIED.get(lead, ()))
        return [
            (f.name, value_cell(self.entry, f, NO_ATTACK)) for f in figures if self.entry.has(f)
        ]


def _of_tasks(
    listed: Sequence[tuple[str, Folds]], lead: Figure, budgets: Sequence[Budget], first: bool
) -> Block:
    """The last of those listed is the mean. The first table also says what each task is like."""
    *tasks, mean = (task for _, task in listed)
    columns = [["anchored " * mean.anchored + lead.name, *(one_line(n, 40) for n, _ in listed)]]
    if first and lead in UNCERTIFIED:
        known = (sum(map(labelled_count, task.runs)) for task in tasks)
        columns.append(["graphs", *(f"{count:,}" for count in known), ""])
        for figure in UNCERTIFIED[lead]:
            cells = (value_cell(task, figure, NO_ATTACK) for _, task in listed)
            columns.append([f"uncertified {figure.name}", *cells])
    for budget in budgets:
        starred = [
            STAR * task.reading(lead, budget).is_below_floor(lead) + value_cell(task, lead, budget)
            for _, task in listed
        ]
        columns.append([budget_title(budget), *starred])
    if any(task.reading(lead, budgets[0]).floor for task in tasks):
        columns.append(["floor", *(floor_cell(task, lead, budgets[0]) for _, task in listed)])
    title = f"{lead.name} of each task" + ", continued" * (not first)
    remarks = [*(lack(task, lead) for task in tasks), ""]
    return Block(title, list(zip(*columns, strict=True)), remarks)


def value_cell(entry: Folds, figure: Figure, budget: Budget) -> str:
    value = entry.reading(figure, budget).value
    return summary.UNASKED if value is None else shown(cell_of(entry, figure, value))


def floor_cell(entry: Folds, figure: Figure, budget: Budget) -> str:
    return shown(cell_of(entry, figure, entry.reading(figure, budget).floor, floor=True))


def labelled_count(run: Results) -> int:
    return sum(certificate.y is not None for certificate in run)


def _short(figure: Figure) -> str:
    return figure.name.removeprefix("certified ")


def lack(task: Folds, figure: Figure) -> str:
    """Why a task has no figure, or not in every fold; empty if it has."""
    value = task.reading(figure, NO_ATTACK).value
    if value is None or not (missing := len(value.each) - len(value.known)):
        return ""
    empty = sum(not labelled_count(run) for run in task.runs)
    causes = ["one class"] * (missing > empty) + ["no known target"] * bool(empty)
    where = f" in {missing} of {len(task.runs)} folds" * (len(task.runs) > 1)
    return f"no {_short(figure)}{where}: {' or '.join(causes)}"
