"""Runs and certificates of values as a notebook shows them."""

from graphcert._report import summary
from graphcert._report.comparing import budget_title
from graphcert._report.html import render
from graphcert._report.rounding import DOWN, UP, end
from graphcert._report.values import notes
from graphcert._report.values.sheet import Sheet
from graphcert._results.figures import classes_of
from graphcert._results.folds import Folds
from graphcert._results.results import Results


def run_html(title: str, run: Results) -> str:
    sheet = Sheet(Folds([run]))
    (block,) = sheet.by_budget()
    said = [f"{name}: {fact}" for name, fact in run._method.facts(run).items()]
    said += [*notes.legend(sheet), *notes.guarantees(sheet.entry), *notes.cautions(sheet)]
    rows = [(f"Uncertified {name}", value) for name, value in sheet.uncertified()]
    return render("notebook.html.j2", title=title, block=block, rows=rows, notes=said)


def certificate_html(title: str, run: Results) -> str:
    (c,) = run
    rows = [("Score" if classes_of(run) else "Value", f"{c.value:.6g}")]
    if c._method.task.has_accuracy:
        rows.insert(0, ("Prediction", "abstains" if c.prediction is None else str(c.prediction)))
    rows += [("Label" if classes_of(run) else "Truth", str(c.y))] * (c.y is not None)
    for budget in Sheet(Folds([run])).budgets:
        ends = " to ".join(map(end, c.interval(budget), (DOWN, UP)))
        rows.append((f"Interval at {budget_title(budget)}", ends))
    said = [summary.guarantee(run), *[summary.ANCHORED] * c.anchored, c._method.scope]
    return render("notebook.html.j2", title=title, rows=rows, notes=said)
