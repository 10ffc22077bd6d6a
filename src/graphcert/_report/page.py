"""The report: one HTML file that needs no network."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from graphcert._files import write_atomically, writing
from graphcert._report import charts
from graphcert._report.html import Plot, asset, figure, render, scripted
from graphcert._report.names import Runs, marked, named, shared_baselines
from graphcert._report.section import Section
from graphcert._report.survey import SECONDS
from graphcert._report.values.page import values_page
from graphcert._results.figures import has_values
from graphcert._results.folds import Folds
from graphcert._results.tally import Clock
from graphcert._results.tasks import Tasks, are_tasks
from graphcert._types import PathLike
from graphcert._version import __version__

_COMPARED_KEYS = 4


def write_report(runs: Runs, path: PathLike) -> Path:
    """Write the page for one run, or for several side by side. A dict gives their names."""
    return write_page(page(runs), path)


def write_page(text: str, path: PathLike) -> Path:
    target = Path(path)
    if target.is_dir():
        target /= "report.html"
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(target, text.encode())
    return target


def page(runs: Runs) -> str:
    listed = named(runs)
    if are_tasks(runs):
        return values_page([("tasks", Tasks([dict(listed)]))])
    if any(has_values(run) for _, run in listed):
        return values_page([(name, Folds([run])) for name, run in listed])
    sections = [Section(name, run) for name, run in listed]
    data = dict.fromkeys(section.run.settings.data for section in sections)
    return render(
        "report.html.j2",
        title=", ".join(filter(None, data)),
        sections=sections,
        comparisons=_comparisons(sections) if len(sections) > 1 else [],
        style=asset("report.css"),
        scopes=dict.fromkeys(section.method.scope for section in sections),
        version=__version__,
        **scripted(),
    )


def _comparisons(sections: Sequence[Section]) -> list[Plot]:
    """A plot for each main key. Accuracies are not set against the shares of unlabelled runs."""
    labelled = any(section.tally.labelled for section in sections)
    alike = [section for section in sections if section.tally.labelled == labelled]
    uses = Counter(key for section in alike for key in section.survey.keys)
    keys = [key for key, _ in uses.most_common(_COMPARED_KEYS)]
    if len(keys) > 1 and not any((s.survey.radii["any"].low > 0).any() for s in alike):
        keys = [key for key in keys if key != "any"]
    radii = {section: dict(section.survey.radii) for section in alike}
    for section, known in radii.items():
        # Without noise a run shows few keys of its own, and others cost little to add.
        for key in keys if section.method.noise is None else ():
            if key in section.threat.keys and key not in known:
                clock = Clock(SECONDS / len(keys))
                known[key] = section.tally.sharpen(section.tally.radii(key, clock), clock)

    def curve(section: Section, key: str) -> charts.Curve:
        # What is certified anywhere is certified under every key.
        known = key if key in radii[section] else "any"
        name = "* " * (known != key) + marked(section.name, section.run)
        return charts.Curve.of(name, radii[section][known], section.tally)

    def plot(key: str) -> Plot:
        lines = [curve(section, key) for section in alike]
        threat = next(s for s in alike if key in s.survey.keys).tally.threat
        label = threat.words(key)
        image = figure(
            lambda ax: charts.curves(
                ax,
                lines,
                shared_baselines(section.run for section in alike),
                threat,
                [key],
                labelled=labelled,
                anchored=all(section.run.anchored for section in alike),
                x=label,
            )
        )
        caption = "Each curve is one run."
        if not all(key in known for known in radii.values()):
            caption = "* marks a curve for flips anywhere."
        return Plot(image, f"Against {label}", caption)

    return [plot(key) for key in keys]
