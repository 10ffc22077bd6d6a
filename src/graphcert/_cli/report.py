"""graphcert report"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from graphcert._cli import options
from graphcert._cli.folder import check_outputs
from graphcert._cli.options import was_given
from graphcert._cli.output import note, say, write_results
from graphcert._errors import GraphCertError
from graphcert._files import write_atomically, writing
from graphcert._progress import step

if TYPE_CHECKING:
    from graphcert._threats.budget import Quotas

Runs = Annotated[
    list[Path],
    Argument(
        metavar="RUN...",
        help="The folders that --out wrote, each of a run, of several tasks or of folds.",
    ),
]
_OUT_HELP = (
    "The file to write. By default a page goes to RUN/report.html, or for several runs to "
    "comparison.html, and a table is printed."
)
Out = Annotated[Path | None, Option("--out", metavar="FILE", help=_OUT_HELP)]
_TABLE_HELP = "Give a table to paste in place of the page, as csv, markdown or latex."
Table = Annotated[str | None, Option("--table", metavar="FORMAT", help=_TABLE_HELP)]
_FIGURE_HELP = (
    "The table's figure: accuracy or balanced_accuracy for classes, auc for scores, and "
    "error or width for values. By default it is the one that leads."
)
Figure = Annotated[str | None, Option("--figure", metavar="FIGURE", help=_FIGURE_HELP)]
ByClass = Annotated[
    bool, Option("--by-class", help="Add the certified accuracy of each class to the table.")
]
BudgetsAs = Annotated[
    str,
    Option(
        "--budgets-as",
        metavar="SIDE",
        help="Whether the table's budgets are its rows or its columns.",
    ),
]

_OF_TABLES = ("figure", "by_class", "budgets_as")
_TABLE_SUFFIXES = (".csv", ".md", ".tex")


def report(
    context: Context,
    runs: Runs,
    out: Out = None,
    table: Table = None,
    budget: options.Budgets = None,
    figure: Figure = None,
    by_class: ByClass = False,
    budgets_as: BudgetsAs = "rows",
    force: options.Force = False,
) -> None:
    """Write the HTML report of stored runs, side by side if they are several, or a table to paste.

    The page is one file that needs no network, and that reads on a phone and in print. It opens
    with each run's result in one sentence, which is also printed. That sentence is about the run's
    shared attack if it has one, or else --budget, or else the budget of the command that made the
    run.

    For one run of classes, the page goes on with these parts:

    \b
    - Bars for accuracy, and for certified accuracy beside its floor. They
      show the budgets that were asked. If the run answers all budgets, they
      also show the largest that 80% of the correct predictions survive.
    - Notes to read before you quote a figure.
    - After verification, the verdicts and some counterexamples.
    - Plots by budget, the figures of each class, and a control to pick any
      budget. Its last line can be pasted after --budget.
    - After `attack --run`, the accuracy under attack. A broken certificate
      is announced at the top of the page.
    - Each graph's prediction and radii, to sort and filter, and the settings.

    Folds, several tasks and values have tables in place of the bars. Tasks share one page; for the
    graphs of one task, report its own folder, such as task-01. Of many regions, the page shows the
    six with the most room for flips. It searches for radii for a few seconds at most, and shows an
    unsettled one as a lower bound.

    With --table, it gives what `graphcert.table` does.
    """
    from graphcert._report import tables
    from graphcert._threats.budget import parse_budget

    budgets = [parse_budget(text) for text in budget] if budget else None
    if table is None:
        if given := next((name for name in _OF_TABLES if was_given(context, name)), None):
            raise GraphCertError(
                f"--{given.replace('_', '-')} shapes a table. Give --table, or leave it out."
            )
        _write_page(context, runs, out, budgets or [])
        return
    if out is not None:
        if out.suffix.lower() not in _TABLE_SUFFIXES:
            raise GraphCertError(
                "--out names the table to write, such as table.csv, table.md or table.tex; "
                f"got {out}."
            )
        check_outputs(context, [out])
    with step("Making the table"):
        text = tables.table(
            runs, table, budgets=budgets, figure=figure, by_class=by_class, budgets_as=budgets_as
        )
    if out is None:
        write_results(text)
    else:
        _write_table(text, out)


def _write_page(
    context: Context, runs: list[Path], out: Path | None, budgets: "Sequence[Quotas]" = ()
) -> None:
    from graphcert._report.page import write_report
    from graphcert._report.summary import Summary, wrapped
    from graphcert._report.tables import entries
    from graphcert._results.storage.manifests import REPORT
    from graphcert._threats.budget import format_budget

    if out and not out.is_dir() and out.suffix.lower() not in (".html", ".htm"):
        raise GraphCertError(f"--out names the page to write, such as report.html; got {out}.")
    with step("Making the report"):
        listed = entries(runs)
        for budget in budgets:
            if not any(evaluation._can_answer(budget) for _, evaluation in listed):
                listed[0][1]._check_budget(budget)
                raise GraphCertError(
                    f"{format_budget(budget)} was not verified, so the report has nothing on it. "
                    "Leave that --budget out, or certify with it."
                )
        shown = {name: Summary(each, [*filter(each._can_answer, budgets)]) for name, each in listed}
        out = out or (runs[0] if len(runs) == 1 else Path("comparison.html"))
        check_outputs(context, [out := out / REPORT if out.is_dir() else out])
        written = write_report(shown, out)
    for name, summary in shown.items():
        text = " ".join([*summary.alarms, str(summary.opening)])
        say("\n".join(wrapped(f"{name}: " * (len(shown) > 1) + text)) + "\n")
    say(f"Report: {written}")


def _write_table(text: str, out: Path) -> None:
    with writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, text.encode())
    note(f"Table: {out}")
