"""One run's part of the report, as values that the template lays out."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._noise import toml
from graphcert._noise.budget import format_budget
from graphcert._noise.region import describe
from graphcert._report import charts
from graphcert._report.html import figure
from graphcert._report.survey import SECONDS, Survey, levels_within
from graphcert._report.words import budget_words, flips_label, flips_text
from graphcert._results import summary
from graphcert._results.run import Run
from graphcert._results.tally import Table
from graphcert._text import one_line, percent

_HEADLINE_KEYS = 3
# Below this share of the graphs that count, a budget is no headline.
_TYPICAL = 0.5


class Bar(NamedTuple):
    """A headline figure. Its kind is `accuracy`, `certified` or `baseline`."""

    kind: str
    name: str
    share: float
    detail: str = ""


class Plot(NamedTuple):
    image: str | None
    title: str
    caption: str


class Section:
    def __init__(self, name: str, run: Run, seconds: float = SECONDS) -> None:
        self.name, self.run, self.survey = name, run, Survey(run, seconds)
        self.tally = self.survey.tally
        self.measure = charts.measure(self.tally.labelled)
        self.guarantee = summary.guarantee(run)
        self.tables = self.survey.tables()

    def cautions(self) -> list[str]:
        found = summary.cautions(self.run, self.survey.radii["any"])
        if self.tally.total < len(self.run):
            unlabelled = len(self.run) - self.tally.total
            found.append(f"Accuracies leave out the graphs without a label: {unlabelled:,}.")
        if not self.survey.exact:
            found.append(
                "Some radii were too costly to settle for this page, and are shown as lower "
                "bounds (≥). `radius` and `certified_accuracy` in Python settle them."
            )
        return found

    def bars(self) -> list[Bar]:
        run, tally = self.run, self.tally
        name = "Smoothed accuracy" if tally.labelled else "Answered"
        abstentions = f"abstains on {run.abstentions:,} of {len(run):,}"
        bars = [Bar("accuracy", name, int(tally.counted.sum()) / tally.total, abstentions)]
        for budget, share in self._headline_budgets():
            bars.append(Bar("certified", "Certified", share, f"against {budget_words(budget)}"))
        for key, share in sorted(run.baselines.items()):
            if key in summary.BASELINES and math.isfinite(share):
                name = summary.BASELINES[key].capitalize()
                bars.append(Bar("baseline", name, share, "ignores edges, so no flip changes it"))
        return bars

    def _headline_budgets(self) -> list[tuple[dict[str, float], float]]:
        if (until := self.run.settings.until) is not None:
            return [(dict(until), summary.certified_share(self.run, until))]
        found: list[tuple[dict[str, float], float]] = []
        for table in sorted(self.tables, key=lambda table: len(table.keys)):
            cell = self._typical(table)
            budget = {k: lv[i] for k, lv, i in zip(table.keys, table.levels, cell, strict=True)}
            count, mixed = int(table.counts[cell]), np.count_nonzero(cell) > 1
            wanted = mixed if len(cell) > 1 else any(cell) and len(found) <= _HEADLINE_KEYS
            if wanted and (count or table.keys == ("any",)):
                found.append((budget, count / self.tally.total))
        return found

    def _typical(self, table: Table) -> tuple[int, ...]:
        """The largest budget that most counted graphs bear; failing that, a single flip."""
        borne = table.counts >= max(1, _TYPICAL * table.counts.flat[0])
        size = np.prod(np.indices(table.counts.shape) + 0.1, axis=0) * borne
        cell = tuple(map(int, np.unravel_index(size.argmax(), size.shape)))
        return cell if any(cell) else (min(1, size.shape[0] - 1), *cell[1:])

    def plots(self) -> list[Plot]:
        survey, tally, run = self.survey, self.tally, self.run
        lines = [charts.Curve.of(key, survey.radii[key], tally) for key in survey.keys]
        about: dict[str, Any] = {"labelled": tally.labelled, "anchored": run.anchored}
        plots = [
            Plot(
                figure(lambda ax: charts.curves(ax, lines, run.baselines, **about)),
                "One kind of flip",
                "Each curve spends every flip on one key, and leaves the other pairs alone.",
            )
        ]
        if survey.mixed:
            face, total = _face(survey.mixed), tally.total
            heat: dict[str, Any] = {"what": self.measure, "anchored": run.anchored}
            plots.append(
                Plot(
                    figure(lambda ax: charts.heatmap(ax, face, total, **heat)),
                    "Two kinds at once",
                    "The attacker spends both allowances. A blank cell certifies nothing.",
                )
            )
        return plots

    def data(self) -> dict[str, Any]:
        """What the page's script reads. It looks figures up, and computes none."""
        counts = {count for table in self.tables for count in table.counts.ravel().tolist()}
        return {
            "total": self.tally.total,
            "percent": {count: percent(count / self.tally.total) for count in sorted(counts)},
            "budgets": [
                {
                    "keys": table.keys,
                    "labels": [flips_label(key) for key in table.keys],
                    "levels": [[_level(flips) for flips in each] for each in table.levels],
                    "counts": table.counts.tolist(),
                    "start": self._typical(table),
                }
                for table in self.tables
            ],
            "columns": self._columns(),
        }

    def _columns(self) -> list[dict[str, Any]]:
        run, answered = self.run, self.tally.answered
        columns: list[tuple[str, str, list[Any]]] = [
            ("#", "number", list(range(len(run)))),
            ("Graph", "text", [_text(c.name) for c in run]),
            ("Label", "text", [_text(c.y) for c in run]),
            ("Prediction", "text", [_text(c.prediction) for c in run]),
            ("Outcome", "outcome", [_outcome(c.prediction, c.y) for c in run]),
            ("Votes", "count", [c.samples or None for c in run]),
            # Rounded down, so that it stays a lower bound.
            ("p_lower", "bound", [math.floor(c.p_lower * 1e6) / 1e6 for c in run]),
        ]
        if len({c.samples for c in run}) == 1:
            del columns[5]
        shown = [
            {"title": title, "kind": kind, "values": values}
            for title, kind, values in columns
            if any(value is not None for value in values)
        ]
        for key in self.survey.keys:
            low, high = self.survey.radii[key].low, self.survey.radii[key].high
            values = [_level(r) if a else None for r, a in zip(low.tolist(), answered, strict=True)]
            unsettled = np.flatnonzero(low < high).tolist()
            shown.append({"title": key, "kind": "radius", "values": values, "atLeast": unsettled})
        return shown

    def settings(self) -> list[tuple[str, str]]:
        run, settings = self.run, self.run.settings
        until = None if settings.until is None else format_budget(settings.until)
        rows = {
            "Data": settings.data,
            "Graphs": f"{len(run):,}",
            "Model": settings.model,
            "Samples": settings.samples and f"{'up to ' * bool(until)}{settings.samples:,} a graph",
            "Alpha": summary.alpha_of(run),
            "Seed": settings.seed,
            "Until": until,
            "Anchored": "yes" if run.anchored else "no",
        }
        return [(name, str(value)) for name, value in rows.items() if value is not None]

    def regions(self) -> list[tuple[str, str, str]]:
        return [
            (r.name, one_line(repr(r.pairs), 90), describe(r, ", ") + " (erased)" * r.erased)
            for r in self.run.noise.regions
        ]

    def noise_file(self) -> str | None:
        with suppress(GraphCertError):  # A Python function has no spelling there.
            return toml.dumps(self.run.noise.regions)
        return None


def _face(table: Table) -> Table:
    """The first two keys of a table, with the others at zero, at a size that can be labelled."""
    counts = table.counts.reshape(*table.counts.shape[:2], -1)[:, :, 0]
    levels = levels_within(dict(zip(table.keys[:2], table.levels, strict=False)), 144, 12)
    kept = [np.searchsorted(table.levels[i], each) for i, each in enumerate(levels.values())]
    return Table(table.keys[:2], tuple(map(tuple, levels.values())), counts[np.ix_(*kept)])


def _level(flips: float) -> int | str:
    return flips_text(flips) if flips == math.inf else int(flips)


def _text(value: object) -> str | None:
    return None if value is None else one_line(value, 200)


def _outcome(prediction: object, y: object) -> str:
    if prediction is None:
        return "abstains"
    return "answers" if y is None else "correct" if prediction == y else "wrong"
