"""Tables to paste, as CSV, Markdown or LaTeX. In each, users' text stays text."""

import csv
import io
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from graphcert._errors import GraphCertError, choices, warn
from graphcert._report import latex, notes
from graphcert._report.budgets import distinct, usual_budgets
from graphcert._report.grids import Amount, Cell, Grid, common_figure, comparison, inert, shown
from graphcert._results.evaluation import Evaluation, are_targets, checked_runs
from graphcert._results.figures import Spread
from graphcert._results.results import Results
from graphcert._results.storage.reading import load_folds
from graphcert._threats.budget import Budget, Quotas, format_budget

_SIDES = ("rows", "columns")
_MARKDOWN_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# With the marks of common extensions: maths, links made from bare addresses, mentions and emoji.
_MARKDOWN_MARKS = re.compile(r"[\\`*_\[\]|~^$#{}@:]|(?<=www)\.", re.IGNORECASE)


def table(
    runs: Any,
    format: str = "markdown",
    *,
    budgets: Iterable[Budget] | None = None,
    figure: str | None = None,
    by_class: bool = False,
    budgets_as: str = "rows",
) -> str:
    """A table to paste: the certified figure of some runs at each budget, beside its floor.

    Each floor is that of its budget's own attack, since attacks on features, nodes and molecules
    move the edge-blind model too. Values and scores are the exception: their floor stays its
    unattacked figure, which errs against the certificates. Entries with the same floor share it.

    Folds are shown as their mean and standard deviation, which CSV gives as two columns. Only CSV
    is not rounded. A cell is blank where a run was not verified that far, or has no such region.
    An anchored entry is marked, and the shared attack of a run of nodes gets a line of its own.

    Names are escaped, so that none becomes a formula, markup or a command.

    ```python
    from graphcert import Graph, Verified, table

    graphs = [Graph(4, [(0, 1), (1, 2), (2, 3)], y=1), Graph(4, [(0, 1)], y=1)]
    run = Verified(lambda samples: (samples.offsets[1:] > samples.offsets[:-1]) * 1).certify(
        graphs, budget={"delete": 2}
    )
    print(table({"has an edge": run}))
    ```

    Args:
        runs: One entry, a list of entries, or a dict that names them. An entry is a `Run`, an
            `Evaluation`, what `certify_tasks` returns, or the folder of any of those. Within a list
            or dict it may also be a list with a run for each fold. Without a dict, entries are
            named by the first of these that tells them apart: folder, data, proof, model and
            noise. Several tasks alone give each task and their mean, and beside others the mean.
        format: `"markdown"`, `"csv"`, or `"latex"` with the rules of the booktabs package.
        budgets: A list of budgets. By default they are no attack, those that the runs were asked
            about, and rising radii of their main keys.
        figure: `"accuracy"` or `"balanced_accuracy"` for classes, `"auc"` for scores, and
            `"error"` or `"width"` for values. By default it is the one that leads, which is the
            balanced accuracy if one class holds over 80% of an entry's graphs. Runs of classes
            without labels have `"certified"`.
        by_class: Also give the certified accuracy of each class.
        budgets_as: Whether the budgets are the `"rows"` or the `"columns"`.

    Returns:
        The table's text, which ends with a line break.

    Raises:
        GraphCertError: If an option is unknown, a folder holds no finished run, the entries have no
            figure in common, no entry has the regions of a budget, or `by_class` is asked of a
            figure that is no accuracy.

    Warns:
        GraphCertWarning: If a figure is lower than another run would prove, as after `until`; if a
            share comes to no flip on some graphs; or if a name in LaTeX needs more than pdflatex.
            Greek letters and signs such as `≤` do not. A comment above the table then names what
            is needed, such as `fontenc` for `ą`, or LuaLaTeX for Cyrillic.
    """
    for name, value, known in (("format", format, [*FORMATS]), ("budgets_as", budgets_as, _SIDES)):
        if value not in known:
            raise GraphCertError(f"A table's {name} cannot be {value!r}. {choices(value, known)}")
    if isinstance(budgets, str | Mapping) or not isinstance(budgets, Iterable | None):
        raise GraphCertError(f"budgets is a list of budgets, such as [0, 1, 2]; got {budgets!r}.")
    listed = entries(runs)
    chosen = common_figure([entry for _, entry in listed], figure)
    asked = usual_budgets(entry for _, entry in listed) if budgets is None else distinct(budgets)
    if not asked:
        raise GraphCertError("A table needs a budget at least. Give some, or leave budgets out.")
    (_, first), *others = listed
    if first.targets and not others:
        listed = [*first._having(chosen).items(), ("mean", first)]
    grid = comparison(listed, chosen, asked, by_class)
    for name, entry in listed[-1:] if first.targets and not others else listed:
        for text in notes.shares_in_words(entry, asked):
            warn(f"In {name}, {text}" if others else text)
    _warn_if_understated([run for _, entry in listed for run in entry._folds], asked)
    return FORMATS[format](list(zip(*grid, strict=True)) if budgets_as == "rows" else grid)


def _warn_if_understated(runs: Sequence[Results], budgets: Sequence[Quotas]) -> None:
    """A table has no room for the notes that a run prints."""
    for text in notes.understated(runs, budgets):
        warn(text)
    attacks = [budget for budget in budgets if any(budget.values())]
    goals = distinct(run.settings.until for run in runs if run.settings.until is not None)
    if goal := next((each for each in goals if any(budget != each for budget in attacks)), None):
        warn(
            f"A run stopped each graph once {format_budget(goal)} was settled. Its figures at "
            "other budgets hold, but a full run would certify more."
        )


def entries(runs: Any) -> list[tuple[str, Evaluation]]:
    """What `table` takes, each with a name that tells it from the others."""
    if are_targets(runs):
        runs = [runs]
    if isinstance(runs, Mapping) and runs:
        return [(str(name), _entry(each)) for name, each in runs.items()]
    alone = isinstance(runs, Results | str | os.PathLike) or not isinstance(runs, Iterable)
    found = [_entry(each) for each in ([runs] if alone else runs)]
    return list(zip(names_of(found), found, strict=True))


def _entry(given: Any) -> Evaluation:
    if isinstance(given, Evaluation):
        return given
    if isinstance(given, str | os.PathLike):
        return load_folds(given)
    folds = given if isinstance(given, list | tuple) else [given]
    if all(map(are_targets, folds)):
        return Evaluation(folds)
    if isinstance(given, Iterable) and not isinstance(given, Results):
        folds = list(given.values() if isinstance(given, Mapping) else given)
    runs = checked_runs(folds)
    return Evaluation(runs, runs[0].folder if len(runs) == 1 else None)


def names_of(listed: Sequence[Evaluation]) -> list[str]:
    """The first of their traits that differs among them all."""
    runs = checked_runs(evaluation.runs[0] for evaluation in listed)
    folders = [evaluation.folder for evaluation in listed]
    for names in (
        [folder and folder.name for folder in folders],
        [folder and str(folder) for folder in folders],
        [run.settings.data for run in runs],
        [run._method.name for run in runs] if len(runs) > 1 else [None],
        [run.settings.model for run in runs],
        [str(run._method) for run in runs],
    ):
        if all(names) and len(set(names)) == len(runs):
            return list(map(str, names))
    return [f"run {number}" for number in range(1, len(runs) + 1)]


def as_csv(grid: Grid) -> str:
    """Figures are plain numbers in full. A column that has spreads is followed by one for those."""

    def number(cell: Cell, part: str) -> object:
        value = getattr(cell, part, math.nan)
        return inert(cell) if isinstance(cell, str) else "" if math.isnan(value) else value

    columns = []
    for title, *given in zip(*grid, strict=True):
        cells = [cell.spread if isinstance(cell, Amount) else cell for cell in given]
        columns.append([inert(title), *(number(cell, "mean") for cell in cells)])
        if any(isinstance(cell, Spread) and len(cell.each) > 1 for cell in cells):
            columns.append([inert(f"{title} sd"), *(number(cell, "sd") for cell in cells)])
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
    return text.getvalue()


def as_markdown(grid: Grid) -> str:
    def escaped(cell: Cell) -> str:
        text = _MARKDOWN_MARKS.sub(r"\\\g<0>", shown(cell))
        return "".join(_MARKDOWN_ENTITIES.get(char, char) for char in text)

    top, *body = _padded([list(map(escaped, row)) for row in grid], least=3)
    rule = ["-" * len(top[0]), *("-" * (len(cell) - 1) + ":" for cell in top[1:])]
    return "".join(f"| {' | '.join(row)} |\n" for row in [top, rule, *body])


def as_latex(grid: Grid) -> str:
    """A tabular, with the rules of the booktabs package."""

    def escaped(cell: Cell) -> str:
        return latex.escaped(shown(cell)) if isinstance(cell, str) else shown(cell, r"$\pm$", "--")

    top, *body = (" & ".join(row) + r" \\" for row in _padded([[*map(escaped, r)] for r in grid]))
    start = rf"\begin{{tabular}}{{l{'r' * (len(grid[0]) - 1)}}}"
    lines = [start, r"\toprule", top, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    if needs := latex.needs("".join(lines)):
        warn(needs)
        lines.insert(0, f"% {needs}")
    return "\n".join(lines) + "\n"


def _padded(rows: Sequence[Sequence[str]], least: int = 0) -> list[list[str]]:
    widths = [max(least, *map(len, column)) for column in zip(*rows, strict=True)]
    return [
        [(cell.ljust if i == 0 else cell.rjust)(widths[i]) for i, cell in enumerate(row)]
        for row in rows
    ]


FORMATS: dict[str, Callable[[Grid], str]] = {
    "csv": as_csv,
    "markdown": as_markdown,
    "latex": as_latex,
}
