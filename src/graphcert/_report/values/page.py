"""The report of values, scores or tasks, and of their folds: one file that needs no network."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from graphcert._errors import GraphCertError
from graphcert._report import comparing
from graphcert._report.grids import Block, cell_of, shown, turned
from graphcert._report.html import Plot, asset, figure, render, scripted
from graphcert._report.over_folds import OverFolds
from graphcert._report.setup import Setup
from graphcert._report.values import charts, graphs, notes
from graphcert._report.values.sheet import Sheet, lack
from graphcert._report.words import budget_words, capitalised
from graphcert._results.budgets import useful_keys
from graphcert._results.figures import (
    ACCURACY,
    BALANCED,
    class_figures,
    class_sizes,
    classes_of,
    is_labelled,
)
from graphcert._results.folds import Folds
from graphcert._results.results import Results
from graphcert._results.tally import Tally
from graphcert._results.tasks import Tasks
from graphcert._threats.budget import Budget
from graphcert._version import __version__

# A plot takes a while to draw, and some data sets have hundreds of tasks.
_MOST_PLOTTED_TASKS = 30


class Part(NamedTuple):
    """One task, by itself."""

    name: str
    remark: str
    blocks: list[Block]
    plots: list[Plot]


class Entry:
    def __init__(self, name: str, entry: Folds, budgets: Sequence[Budget] | None) -> None:
        self.name, self.entry, self.sheet = name, entry, Sheet(entry, budgets)
        self.of_tasks, self.setup = isinstance(entry, Tasks), _setup(entry)
        self.guarantees, self.legend = notes.guarantees(entry), notes.legend(self.sheet)
        self.cautions = notes.cautions(self.sheet)
        # The intervals that are drawn are those of the first attack that leaves any bounded.
        total, known = sum(map(len, entry.runs)), filter(entry.knows, self.sheet.budgets[1:])
        bounded = (b for b in known if notes.unbounded_count(entry, b) < total)
        self._drawn = next(bounded, self.sheet.budgets[0])

    def plots(self) -> list[Plot]:
        entry, run = self.entry, self.entry.runs[0]
        found = [] if self.of_tasks else [self._intervals(entry)]
        for lead in filter(entry.has, entry.leads):
            keys = [key for key in useful_keys(run, Tally(run)) if entry.can_answer({key: 0})]
            lines = [charts.Curve.of(key, entry, lead, key) for key in keys]
            about: dict[str, Any] = {"x": run._method.threat.noun, "anchored": entry.anchored}
            over = ["tasks"] * self.of_tasks + ["folds"] * self.sheet.has_folds
            caption = "Each curve spends all flips on one key, and none elsewhere."
            caption += f" It is the mean over the {' and '.join(over)}." * bool(over)
            image = figure(partial(charts.curves, lines=lines, figure=lead, **about))
            found.append(Plot(image, f"{capitalised(lead.name)} by budget", caption))
        return found

    def _intervals(self, task: Folds) -> Plot:
        run = task.runs[0]
        caption = f"Against {budget_words(dict(self._drawn), run._method.threat)}. "
        if not any(map(is_labelled, task.runs)):
            title = "Intervals"
        elif classes_of(run):
            title = "Intervals by class"
            caption += "A pair counts if the second class's interval lies above the first's."
        else:
            title = "Intervals against the truth"
            caption += "A graph's error is the distance from the line to the far end."
        caption += " All folds are drawn together." * self.sheet.has_folds
        return Plot(
            figure(partial(charts.intervals, entry=task, budget=self._drawn)), title, caption
        )

    def details(self) -> list[Block]:
        found = [] if self.of_tasks else _classes(self.entry, self.sheet.budgets)
        for lead in self.entry.leads if self.sheet.has_folds else ():
            grid = OverFolds(self.entry, lead, self.sheet.budgets).each_fold()
            found.append(turned(f"{lead.name} in each fold", grid))
        return found

    def parts(self) -> list[Part]:
        if not isinstance(entry := self.entry, Tasks):
            return []
        budgets, found = self.sheet.budgets, []
        for place, (name, task) in enumerate(entry.each.items()):
            blocks = Sheet(task, budgets).by_budget() + _classes(task, budgets)
            plots = [self._intervals(task)] if place < _MOST_PLOTTED_TASKS else []
            found.append(Part(name, lack(task, entry.lead_of(name)), blocks, plots))
        return found

    def data(self) -> dict[str, Any] | None:
        """For the table of graphs, which only a single run has."""
        if self.of_tasks or self.sheet.has_folds:
            return None
        return {"columns": graphs.columns(self.entry.runs[0], self.sheet.budgets)}


def _setup(entry: Folds) -> Setup:
    """Tasks share the digest of their model, and not those of their data."""
    run = entry.runs[0]
    if isinstance(entry, Tasks):
        shared = {key: v for key, v in run.settings.fingerprints.items() if key == "model"}
        run = Results(run, settings=replace(run.settings, fingerprints=shared))
    return Setup(run)


def _classes(task: Folds, budgets: Sequence[Budget]) -> list[Block]:
    if BALANCED not in task.figures:
        return []
    parts, sizes = class_figures(*task.runs), class_sizes(task.runs).values()
    rows = [["budget", *(f"{p.name} ({n:,} graphs)" for p, n in zip(parts, sizes, strict=True))]]
    for budget in budgets:
        cells = (shown(cell_of(task, p, task.reading(p, budget).value)) for p in parts)
        rows.append([comparing.budget_title(budget), *cells])
    return [Block(f"{ACCURACY.name} of each class", rows)]


def values_page(
    listed: Sequence[tuple[str, Folds]], budgets: Sequence[Budget] | None = None
) -> str:
    """`budgets` are for a single entry, which has them all."""
    every, compared = [entry for _, entry in listed], None
    if not all(entry.has_values for entry in every):
        raise GraphCertError(
            "Some of these runs certify classes, and others bound values or scores. Make a report "
            "of each kind."
        )
    if len(listed) > 1:
        grid = comparing.comparison(
            listed, comparing.common_figure(every), comparing.usual_budgets(every)
        )
        compared = turned("the runs compared", grid)
    data = dict.fromkeys(entry.runs[0].settings.data for entry in every)
    return render(
        "values.html.j2",
        title=", ".join(filter(None, data)),
        entries=[Entry(name, entry, budgets) for name, entry in listed],
        compared=compared,
        style=asset("report.css"),
        version=__version__,
        **scripted(),
    )
