"""The report: one HTML file that needs no network."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._files import write_atomically, writing
from graphcert._report import charts, notes
from graphcert._report.budgets import SECONDS, useful_keys, usual_budgets
from graphcert._report.findings import AttackResults
from graphcert._report.gallery import Gallery, gallery_of
from graphcert._report.grids import (
    NEAREST,
    TextTable,
    budget_title,
    budget_words,
    capitalised,
    common_figure,
    comparison,
    end,
    interval_text,
    marked,
    turned,
)
from graphcert._report.html import Plot, asset, figure, render, scripted
from graphcert._report.section import Section, column, texts
from graphcert._report.summary import Summary
from graphcert._results.figures import is_labelled
from graphcert._results.tally import Clock
from graphcert._text import one_line
from graphcert._threats import toml
from graphcert._threats.budget import Quotas
from graphcert._types import PathLike
from graphcert._version import __version__

if TYPE_CHECKING:
    from graphcert._results.evaluation import Evaluation

Shown: TypeAlias = "Evaluation | Summary | Mapping[str, Evaluation | Summary]"

_COMPARED_KEYS = 4
# A plot takes a while to draw, and some data sets have hundreds of targets.
_MOST_PLOTTED_TARGETS = 30


def write_report(shown: Shown, path: PathLike) -> Path:
    """Write the page of one evaluation, or of several side by side under their names."""
    text, target = page(shown), Path(path)
    if target.is_dir():
        target /= "report.html"
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(target, text.encode())
    return target


def page(shown: Shown) -> str:
    named = shown.items() if isinstance(shown, Mapping) else [("", shown)]
    summaries = {name: each if isinstance(each, Summary) else Summary(each) for name, each in named}
    if len(kinds := {summary.task.has_intervals for summary in summaries.values()}) > 1:
        raise GraphCertError(
            "Some of these runs certify classes, and others bound values or scores. Make a report "
            "of each kind."
        )
    articles = [Article(name, summary) for name, summary in summaries.items()]
    data = dict.fromkeys(summary.run.settings.data for summary in summaries.values())
    return render(
        "report.html.j2",
        subject="intervals" if kinds.pop() else "robustness",
        title=", ".join(filter(None, data)),
        articles=articles,
        **_compared(articles),
        style=asset("report.css"),
        version=__version__,
        **scripted(),
    )


class TargetPart(NamedTuple):
    """One of several targets, by itself."""

    name: str
    remark: str
    tables: list[TextTable]
    plots: list[Plot]


class Article:
    """One evaluation's part of the page: its summary, with what only a page can show."""

    def __init__(self, name: str, summary: Summary) -> None:
        self.name, self.summary, self.evaluation = name, summary, summary.evaluation
        self.run, self.noun = summary.run, summary.task.noun
        self.description = self.run._description
        self.section = Section(summary) if summary.is_detailed else None

    def attacked(self) -> list[AttackResults]:
        if self.section:
            return [self.section.attacks]
        return [AttackResults(run) for run in self.evaluation.runs]

    def plots(self) -> list[Plot]:
        if not self.summary.task.has_intervals:
            return []
        evaluation, run = self.evaluation, self.run
        found = [] if evaluation.targets else [self._intervals(evaluation)]
        threat = run._method.threat
        caption = f"The attacker spends all {threat.step}s on one kind."
        means = {"tasks": bool(evaluation.targets), "folds": self.summary.has_folds}
        if over := " and ".join(name for name, several in means.items() if several):
            caption += f" The figure is the mean over the {over}."
        keys = useful_keys(run, evaluation._tallies[0])
        keys = [key for key in keys if evaluation._can_answer({key: 0})]
        about: dict[str, Any] = {
            "x": charts.steps_name(threat, keys),
            "anchored": evaluation.anchored,
        }
        names = {key: charts.key_name(threat, key, alone=len(keys) == 1) for key in keys}
        for lead in filter(evaluation._has, evaluation._leads):
            lines = [charts.FigureCurve.of(names[key], evaluation, lead, key) for key in keys]
            image = figure(partial(charts.figure_curves, lines=lines, figure=lead, **about))
            found.append(Plot(image, f"{capitalised(lead.name)} by budget", caption))
        return found

    @cached_property
    def _drawn_budget(self) -> Quotas:
        """The leading attack, or else the first that leaves any interval bounded."""
        evaluation, (no_attack, *others) = self.evaluation, self.summary.budgets
        attacks = [self.summary.asked[0], *others]
        total, known = sum(map(len, evaluation._folds)), filter(evaluation._knows, attacks)
        return next((b for b in known if notes.unbounded_count(evaluation, b) < total), no_attack)

    def _intervals(self, target: "Evaluation") -> Plot:
        caption = f"Against {budget_words(self._drawn_budget, self.run._method.threat)}. "
        if not any(map(is_labelled, target.runs)):
            title = "Intervals"
        elif target._task.classes:
            title = "Intervals by class"
            caption += "A pair counts if the second class's interval lies above the first's."
        else:
            title = "Intervals against the truth"
            caption += "A graph's error is the distance from the line to the far end."
        if self.summary.has_folds:
            caption += " All folds are drawn together."
        image = figure(partial(charts.intervals, evaluation=target, budget=self._drawn_budget))
        return Plot(image, title, caption)

    def targets(self) -> list[TargetPart]:
        evaluation, found = self.evaluation, []
        leads = {name: lead for lead in evaluation._leads for name in evaluation._having(lead)}
        for place, (name, target) in enumerate(evaluation.targets.items()):
            own = Summary(target, self.summary.budgets)
            plots = [self._intervals(target)] if place < _MOST_PLOTTED_TARGETS else []
            remark = notes.why_missing(target, leads[name])
            found.append(TargetPart(name, remark, own.by_budget() + own.by_class(), plots))
        return found

    def gallery(self) -> Gallery | None:
        return gallery_of(self.evaluation)

    def data(self) -> dict[str, Any] | None:
        """What the page's script reads, of a single run. It looks figures up, and computes none."""
        if self.section:
            return self.section.data()
        if len(self.evaluation.runs) > 1 or not self.summary.task.has_intervals:
            return None
        run, task = self.run, self.summary.task
        # The filter looks at columns of text, so there is always one.
        columns = [column("#", "number", range(len(run))), texts("Graph", [c.name for c in run])]
        if is_labelled(run):
            ys = [c.y for c in run]
            columns.append(texts("Label", ys) if task.classes else _numbers("Truth", ys))
        if task.has_accuracy:
            answers = ["abstains" if c.prediction is None else c.prediction for c in run]
            columns.append(texts("Prediction", answers))
        columns.append(_numbers("Score" if task.classes else "Value", [c.value for c in run]))
        for budget in self.summary.budgets:
            ends = [certificate.interval(budget) for certificate in run]
            widths = [0 if low == high else high - low for low, high in ends]
            columns.append(_ranked(budget_title(budget), widths, list(map(interval_text, ends))))
        return {"columns": columns}

    def settings(self) -> dict[str, str]:
        run, settings = self.run, self.run.settings
        digests = settings.fingerprints
        if self.evaluation.targets:  # They share the digest of their model, and not of their data.
            digests = {key: digest for key, digest in digests.items() if key == "model"}
        rows = {
            "Data": settings.data,
            f"{self.noun.capitalize()}s": f"{len(run):,}",
            "Model": settings.model,
            **self.description.settings(),
            "Anchored": "yes" if run.anchored else "no",
            "Random model": "yes" if settings.deterministic is False else None,
            "Versions": ", ".join(f"{k} {v}" for k, v in settings.versions.items()) or None,
            **{f"Digest of {key}": one_line(digest, 17) for key, digest in digests.items()},
        }
        return {name: str(value) for name, value in rows.items() if value is not None}

    def regions(self) -> list[tuple[str, str, str]]:
        """Each one's name and rule, and its noise or role, if it has one."""
        listed = self.description.regions()
        return [(region.name, one_line(region._place(), 90), role) for region, role in listed]

    def regions_file(self) -> str | None:
        regions = [region for region, _ in self.description.regions()]
        try:
            return toml.dumps(regions) if regions else None
        except GraphCertError:  # A Python function has no spelling there.
            return None


def _numbers(title: str, values: Sequence[float | None]) -> dict[str, Any]:
    return _ranked(title, values, ["" if v is None else end(float(v), NEAREST) for v in values])


def _ranked(title: str, keys: Sequence[float | None], shown: list[str]) -> dict[str, Any]:
    """JSON has no infinity, so the script sorts by ranks. Unknown ones come last."""
    ranks = np.unique(np.array(keys, float), return_inverse=True)[1]
    return column(title, "real", ranks.tolist()) | {"texts": shown}


def _compared(articles: Sequence[Article]) -> dict[str, Any]:
    """Single runs of classes are compared in plots, and all others in a table."""
    sections = {article.name: article.section for article in articles if article.section}
    if len(articles) == 1:
        return {"compared_plots": [], "compared_table": None}
    if len(sections) == len(articles):
        return {"compared_plots": _compared_curves(sections), "compared_table": None}
    every = [article.evaluation for article in articles]
    listed = [(article.name, article.evaluation) for article in articles]
    grid = comparison(listed, common_figure(every), usual_budgets(every))
    return {"compared_plots": [], "compared_table": turned("the runs compared", grid)}


def _compared_curves(sections: Mapping[str, Section]) -> list[Plot]:
    """A plot for each main key. Accuracies are not set against the shares of unlabelled runs."""
    labelled = any(section.tally.labelled for section in sections.values())
    alike = {
        section: name for name, section in sections.items() if section.tally.labelled == labelled
    }
    uses = Counter(key for section in alike for key in section.survey.keys)
    keys = [key for key, _ in uses.most_common(_COMPARED_KEYS)]
    if len(keys) > 1 and not any((s.survey.radii["any"].low > 0).any() for s in alike):
        keys = [key for key in keys if key != "any"]
    radii = {section: dict(section.survey.radii) for section in alike}
    for section, known in radii.items():
        # A run that picks its own keys shows few, and others cost it little to add.
        for key in keys if section.description.shown_keys() is not None else ():
            if key in section.threat.keys and key not in known:
                clock = Clock(SECONDS / len(keys))
                known[key] = section.tally.sharpen(section.tally.radii(key, clock), clock)

    def curve(section: Section, key: str) -> charts.AccuracyCurve:
        name = marked(alike[section], section.run.anchored)
        if key not in radii[section]:  # What is certified anywhere is certified under every key.
            name, key = f"* {name}", "any"
        return charts.AccuracyCurve.of(name, radii[section][key], section.tally)

    def plot(key: str) -> Plot:
        threat = next(section for section in alike if key in section.survey.keys).threat
        # Flips of edges stand in for no attack on nodes or features.
        drawn = [s for s in alike if key in radii[s] or not threat.changes_nodes({key: 1})]
        draw = partial(
            charts.accuracy_curves,
            lines=[curve(section, key) for section in drawn],
            baselines=charts.shared_baselines(section.run for section in drawn),
            threat=threat,
            keys=[key],
            labelled=labelled,
            anchored=all(section.run.anchored for section in drawn),
            x=threat.words(key),
        )
        caption = "Each colour is one run."
        if not all(key in radii[section] for section in drawn):
            caption = "* marks a run whose figures are for flips anywhere."
        return Plot(figure(draw), f"Against {threat.words(key)}", caption)

    return [plot(key) for key in keys]
