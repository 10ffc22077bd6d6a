"""A run or an evaluation as a notebook shows it."""

from typing import TYPE_CHECKING

from graphcert._report.html import render
from graphcert._report.summary import Summary

if TYPE_CHECKING:
    from graphcert._results.evaluation import Evaluation

# Showing a value must not keep the notebook waiting.
SECONDS = 0.5
TEMPLATE = "notebook.html.j2"


def evaluation_html(evaluation: "Evaluation") -> str:
    summary = Summary(evaluation)
    if summary.is_detailed:
        from graphcert._report.section import Section

        section = Section(summary, SECONDS)
        tables, said = [section.bars_table()], section.cautions()
    else:
        tables, said = summary.by_target() + summary.by_budget(), summary.legend + summary.cautions
    facts = [f"{name}: {fact}" for name, fact in summary.facts.items()]
    return render(
        TEMPLATE,
        alarms=summary.alarms,
        title=" ".join(summary.opening.claims),
        provisos=summary.opening.provisos,
        tables=tables,
        rows=[(f"Uncertified {name}", value) for name, value in summary.uncertified.items()],
        notes=said,
        conditions=summary.conditions + facts,
    )
