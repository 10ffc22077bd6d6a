"""A certificate as a notebook shows it."""

from typing import TYPE_CHECKING

from graphcert._report import notes
from graphcert._report.budgets import useful_keys
from graphcert._report.grids import budget_title, flips_text, interval_text
from graphcert._report.html import render
from graphcert._report.notebook import SECONDS, TEMPLATE
from graphcert._report.summary import Summary
from graphcert._results.evaluation import Evaluation
from graphcert._results.results import Results
from graphcert._results.tally import Clock, Tally
from graphcert._text import one_line

if TYPE_CHECKING:
    from graphcert._results.certificate import Certificate

_MOST_VOTES = 5


def certificate_html(certificate: "Certificate") -> str:
    run, rows = Results([certificate]), dict[str, str]()
    task, prediction = run._task, certificate.prediction
    title = "Certificate" if certificate.name is None else f"Certificate of {certificate.name}"
    said = [notes.guarantee(run), run._description.scope]
    if certificate.anchored:
        title += ", anchored"
        said.append(notes.ANCHORED)
    if task.has_accuracy:
        rows["Prediction"] = "abstains" if prediction is None else str(prediction)
    if task.has_intervals:
        rows["Score" if task.classes else "Value"] = f"{certificate.value:.6g}"
    if certificate.y is not None:
        rows["Label" if task.has_accuracy or task.classes else "Truth"] = str(certificate.y)
    if task.has_intervals:
        for budget in Summary(Evaluation([run])).budgets:
            rows[f"Interval at {budget_title(budget)}"] = interval_text(
                certificate.interval(budget)
            )
    else:
        rows |= _evidence_and_radii(run)
        if (asked := run._method.budget_asked()) is not None:
            said.append(certificate.check(asked).reason or "")
    return render(TEMPLATE, title=title, rows=rows.items(), notes=filter(None, said))


def _evidence_and_radii(run: Results) -> dict[str, str]:
    (certificate,), tally = run, Tally(run)
    votes = sorted(certificate.votes.items(), key=lambda item: -item[1])[:_MOST_VOTES]
    rows = {f"Votes for {one_line(label, 40)}": f"{count:,}" for label, count in votes}
    rows |= run._description.certificate_facts(certificate)
    for key in useful_keys(run, tally) if certificate.prediction is not None else ():
        clock = Clock(SECONDS)
        radii = tally.sharpen(tally.radii(key, clock), clock)
        exact = radii.exact and certificate._proof.is_last(key, radii.low[0], tally.limits)
        radius = flips_text(radii.low[0])
        name = tally.marked(f"Certified {tally.threat.words(key)}", key)
        rows[name] = radius if exact else f"≥ {radius}"
    return rows
