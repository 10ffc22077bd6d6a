"""Runs and certificates as a notebook shows them."""

from graphcert._errors import GraphCertError
from graphcert._report import summary
from graphcert._report.html import render
from graphcert._report.values import notebook as of_values
from graphcert._report.words import flips_text
from graphcert._results.budgets import useful_keys
from graphcert._results.figures import has_values
from graphcert._results.results import Results
from graphcert._results.tally import Clock, Tally
from graphcert._text import one_line, percent
from graphcert._threats.budget import format_budget

# Showing a value must not keep the notebook waiting.
_SECONDS = 0.5


def run_html(run: Results) -> str:
    from graphcert._report.section import Section

    title = f"Run of {len(run):,} {run._noun}{'s' * (len(run) != 1)}{', anchored' * run.anchored}"
    try:
        if has_values(run):
            return of_values.run_html(title, run)
        section = Section(title, run, _SECONDS)
    except GraphCertError as error:  # It is empty, or has several noises.
        return render("notebook.html.j2", title=title, rows=[], notes=[str(error)])
    rows = [(f"{bar.name} ({bar.detail})", percent(bar.share)) for bar in section.bars()]
    facts = [f"{name}: {fact}" for name, fact in run._method.facts(run).items()]
    notes = [
        *(facts[:1] if run._method.noise else facts),
        section.guarantee,
        *section.cautions(),
    ]
    notes = section.findings.alarms() + notes
    return render("notebook.html.j2", title=title, rows=rows, notes=notes)


def certificate_html(run: Results) -> str:
    (c,) = run
    title = "Certificate" + f" of {c.name}" * (c.name is not None) + ", anchored" * c.anchored
    if has_values(run):
        return of_values.certificate_html(title, run)
    rows = [("Prediction", "abstains" if c.prediction is None else str(c.prediction))]
    rows += [("Label", str(c.y))] * (c.y is not None)
    votes = sorted(c.votes.items(), key=lambda item: -item[1])
    rows += [(f"Votes for {one_line(label, 40)}", f"{count:,}") for label, count in votes[:5]]
    rows += [("p_lower", repr(c.p_lower)), ("p_upper", repr(c.p_upper))] * (c.p_lower is not None)
    tally = Tally(run)
    if (asked := c._method.budget_asked()) is not None:
        cells = c._proof.cells()
        rows.append((f"Verdict on {format_budget(asked)}", cells["verdict"]))
        if cells["flips"]:
            rows += [("Flips", cells["flips"]), ("Answer after them", str(cells["answer"]))]
    for key in useful_keys(run, tally) if c.prediction is not None else ():
        clock = Clock(_SECONDS)
        radii = tally.sharpen(tally.radii(key, clock), clock)
        exact = radii.exact and c._proof.is_last(key, radii.low[0])
        radius = "≥ " * (not exact) + flips_text(radii.low[0])
        rows.append((f"Certified {tally.threat.words(key)}", radius))
    notes = [summary.guarantee(run), *[summary.ANCHORED] * c.anchored]
    if c._method.noise is None:
        reason = None if asked is None else c.check(asked).reason
        notes += filter(None, [c._method.scope, reason])
    return render("notebook.html.j2", title=title, rows=rows, notes=notes)
