"""Runs and certificates as a notebook shows them."""

from graphcert._errors import GraphCertError
from graphcert._report import summary
from graphcert._report.html import render
from graphcert._report.words import flips_text
from graphcert._results.results import Results
from graphcert._results.tally import Clock, Tally
from graphcert._text import one_line, percent

# Showing a value must not keep the notebook waiting.
_SECONDS = 0.5


def run_html(run: Results) -> str:
    from graphcert._report.section import Section

    title = f"Run of {len(run):,} graph{'s' * (len(run) != 1)}{', anchored' * run.anchored}"
    try:
        section = Section(title, run, _SECONDS)
    except GraphCertError as error:  # It is empty, or has several noises.
        return render("notebook.html.j2", title=title, rows=[], notes=[str(error)])
    rows = [(f"{bar.name} ({bar.detail})", percent(bar.share)) for bar in section.bars()]
    notes = [
        ": ".join(next(iter(run._method.facts(run).items()))),
        section.guarantee,
        *section.cautions(),
    ]
    notes = section.findings.alarms() + notes
    return render("notebook.html.j2", title=title, rows=rows, notes=notes)


def certificate_html(run: Results) -> str:
    (c,) = run
    rows = [("Prediction", "abstains" if c.prediction is None else str(c.prediction))]
    rows += [("Label", str(c.y))] * (c.y is not None)
    votes = sorted(c.votes.items(), key=lambda item: -item[1])
    rows += [(f"Votes for {one_line(label, 40)}", f"{count:,}") for label, count in votes[:5]]
    rows += [("p_lower", repr(c.p_lower)), ("p_upper", repr(c.p_upper))] * (c.p_lower is not None)
    tally = Tally(run)
    for key in summary.useful_keys(run, tally) if c.prediction is not None else ():
        clock = Clock(_SECONDS)
        radii = tally.sharpen(tally.radii(key, clock), clock)
        radius = "≥ " * (not radii.exact) + flips_text(radii.low[0])
        rows.append((f"Certified {tally.threat.words(key)}", radius))
    title = "Certificate" + f" of {c.name}" * (c.name is not None) + ", anchored" * c.anchored
    notes = [summary.guarantee(run), *[summary.ANCHORED] * c.anchored]
    return render("notebook.html.j2", title=title, rows=rows, notes=notes)
