"""The report of folds, alone or beside other runs: one HTML file that needs no network."""

from collections.abc import Sequence

from graphcert._report import comparing, over_folds, summary, verdicts
from graphcert._report.facts import facts_of
from graphcert._report.findings import Findings
from graphcert._report.grids import Block, Grid, turned
from graphcert._report.html import asset, render
from graphcert._report.over_folds import OverFolds
from graphcert._report.values.page import values_page
from graphcert._results.figures import ACCURACY, class_figures, figures_of
from graphcert._results.folds import Folds
from graphcert._threats.budget import Budget
from graphcert._version import __version__


class Entry:
    def __init__(self, name: str, folds: Folds, budgets: Sequence[Budget] | None) -> None:
        self.name, self.folds, self._figures = name, folds, figures_of(*folds.runs)
        self._budgets = budgets or comparing.usual_budgets([folds])
        self.facts = facts_of(*folds.runs)
        self.guarantees = over_folds.guarantees(folds)
        self.cautions = summary.dominance_in_words(*folds.runs) + over_folds.cautions(folds)
        self.cautions += verdicts.understated(folds.runs, self._budgets)
        self.alarms = [alarm for run in folds.runs for alarm in Findings(run).alarms()]
        self.command = folds.runs[0].settings.command

    def blocks(self) -> list[Block]:
        folds, lead, found = self.folds, self._figures[0], []
        if len(folds.runs) == 1:
            grid = comparing.comparison([(self.name, folds)], lead, self._budgets)
            found.append(turned(lead.name, grid))
        else:
            each = [OverFolds(folds, figure, self._budgets) for figure in self._figures]
            found += [Block(t.figure.name, [t.header, *t.rows()], t.remarks()) for t in each]
            found.append(turned("each fold", each[0].each_fold()))
        if ACCURACY in self._figures:
            found.append(turned("classes", self._classes()))
        return found

    def _classes(self) -> Grid:
        return [
            [ACCURACY.name, *map(comparing.budget_title, self._budgets)],
            *(
                [part.name, *(self.folds.reading(part, budget).value for budget in self._budgets)]
                for part in class_figures(*self.folds.runs)
            ),
        ]


def folds_page(listed: Sequence[tuple[str, Folds]], budgets: Sequence[Budget] | None = None) -> str:
    """`budgets` are for a single entry, which has them all."""
    if any(folds.has_values for _, folds in listed):
        return values_page(listed, budgets)
    compared = None
    if len(listed) > 1:
        figure = comparing.common_figure([folds for _, folds in listed])
        usual = comparing.usual_budgets(folds for _, folds in listed)
        compared = turned("the runs compared", comparing.comparison(listed, figure, usual))
    data = dict.fromkeys(folds.runs[0].settings.data for _, folds in listed)
    return render(
        "folds.html.j2",
        title=", ".join(filter(None, data)),
        entries=[Entry(name, folds, budgets) for name, folds in listed],
        compared=compared,
        interval=over_folds.INTERVAL_IN_WORDS,
        style=asset("report.css"),
        version=__version__,
    )
