"""One run's part of the report, as values that the template lays out."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from graphcert._report import charts, nodes, summary, verdicts
from graphcert._report.classes import Classes
from graphcert._report.drawing import draw
from graphcert._report.findings import Findings
from graphcert._report.html import Plot, figure
from graphcert._report.molecule import molecule_image
from graphcert._report.setup import Setup
from graphcert._report.survey import SECONDS, Survey, levels_within
from graphcert._report.words import budget_words, flips_text
from graphcert._results.figures import BALANCED, figures_of
from graphcert._results.results import Results
from graphcert._results.tally import Table
from graphcert._text import one_line, percent
from graphcert._threats.budget import normalised
from graphcert._threats.pairs.flips import any_outside

_HEADLINE_KEYS = 3
_UNSCORED = "graphs without a label or a node"
# A headline budget is one that this share of the correct predictions bears.
_TYPICAL = 0.8
# So many counterexamples are drawn, of graphs that are small enough to read.
_DRAWN, _MOST_DRAWN_NODES = 3, 60


class Bar(NamedTuple):
    """A headline figure. Its kind is `accuracy`, `certified` or `baseline`."""

    kind: str
    name: str
    share: float
    detail: str = ""


class Section(Setup):
    def __init__(self, name: str, run: Results, seconds: float = SECONDS) -> None:
        self.name, self.survey = name, Survey(run, seconds)
        super().__init__(run)
        self.tally = self.survey.tally
        self.threat = self.tally.threat
        self.measure = charts.measure(self.tally.labelled, self.noun)
        self.guarantee = summary.guarantee(run)
        self.floor = summary.floor_of(run)
        self.tables = self.survey.tables()
        self.findings, self._classes = Findings(run), Classes(run, self.tally)

    def cautions(self) -> list[str]:
        found = [
            f"{text} The plots count every {self.noun} alike."
            for text in summary.dominance_in_words(self.run)
        ]
        found += summary.cautions(self.run, self.survey.radii["any"])
        last = ({k: own[-1] for k, own in zip(t.keys, t.levels, strict=True)} for t in self.tables)
        floors = (summary.floor_of(self.run, budget) for budget in last)
        lowest = (table.counts.min() / self.tally.total for table in self.tables)
        below = any(share < floor for share, floor in zip(lowest, floors, strict=True))
        if (figure := figures_of(self.run)[0]) == BALANCED:
            below = any(bar.detail.endswith(summary.BELOW_FLOOR) for bar in self.bars())
        if below:
            found.append(summary.floor_in_words(self.run, figure))
        if self.tally.asked is not None:
            found.append(summary.horizon_in_words(self.tally.asked))
            parts = [{key: flips} for key, flips in self.tally.asked.items()]
            found += [verdicts.ENDED] * any(verdicts.ended_early(self.run, part) for part in parts)
        if self.tally.total < len(self.run):
            unlabelled = len(self.run) - self.tally.total
            which = "nodes without a class" if self.noun == "node" else _UNSCORED
            found.append(f"Accuracies leave out the {which}: {unlabelled:,}.")
        if self.survey.keys[1:] and self._has_bare_pairs():
            found.append(
                "Some pairs get no noise, and no flip of those is certified, so `any` stays at 0 "
                "on graphs that have them. Budgets that name regions leave them out."
            )
        if not self.survey.exact:
            found.append(
                "Some radii were too costly to settle for this page, and are shown as lower "
                "bounds (≥). `radius` and `certified_accuracy` in Python settle them."
            )
        return found + self.findings.cautions

    def _has_bare_pairs(self) -> bool:
        if self.method.noise is None:
            return False
        bare = [r for r in self.method.noise._pairs if r.add == r.delete == 0]
        outside = any_outside([c._room for c in self.run])
        return outside or any(self.tally.room(region.name).any() for region in bare)

    def bars(self) -> list[Bar]:
        """Where one class dominates, all are balanced."""
        run, tally, headlines = self.run, self.tally, self._headline_budgets()
        figure = figures_of(run)[0]
        clean, mark = int(tally.counted.sum()) / tally.total, ", balanced" * (figure == BALANCED)
        if figure == BALANCED:
            clean = float(self._classes.shares({}).mean())
            headlines = [(b, float(self._classes.shares(b).mean())) for b, _ in headlines]
        name = self.method.accuracy_name.capitalize() if tally.labelled else "Answered"
        abstentions = f"abstains on {run.abstentions:,} of {len(run):,}"
        if not (self.method.noise or run.abstentions):
            abstentions = "without any flip"
        bars = [Bar("accuracy", name, clean, abstentions)]
        for budget, share in headlines:
            below = f", {summary.BELOW_FLOOR}" * figure.is_worse(share, figure.floor(run, budget))
            against = f"against {budget_words(budget, self.threat)}{below}"
            bars.append(Bar("certified", "Certified", share, against))
        for key, share in sorted(figure.baselines(run).items()):
            if key in summary.BASELINES and math.isfinite(share):
                name = summary.BASELINES[key].capitalize()
                bars.append(
                    Bar("baseline", name, share, f"ignores edges: {summary.reach_of(run, key)}")
                )
        for spent, share in summary.attacked_floors(run, [b for b, _ in headlines], figure):
            against = f"against {budget_words(normalised(spent), self.threat)}"
            bars.append(Bar("baseline", "Edge-blind model", share, against))
        return [bar._replace(name=bar.name + mark) for bar in bars]

    def classes(self) -> list[list[str]]:
        return self._classes.rows([budget for budget, _ in self._headline_budgets()])

    def _headline_budgets(self) -> list[tuple[dict[str, float], float]]:
        """Flips anywhere, then the keys that bear more than that, then a mixed budget."""
        until = self.run.settings.until if self.tally.asked is None else self.tally.asked
        if until is not None:
            return [(dict(until), summary.certified_share(self.run, until))]
        typical = {}
        for table in self.tables:
            cell = self._typical(table)
            budget = {k: lv[i] for k, lv, i in zip(table.keys, table.levels, cell, strict=True)}
            typical[table.keys] = budget, int(table.counts[cell]) / self.tally.total
        anywhere, share = typical["any",]
        implied = anywhere["any"] if share else 0
        beyond = {
            keys: found
            for keys, found in typical.items()
            if found[1] and sum(found[0].values()) > implied
        }
        alone = [
            beyond[key,]
            for key in self.survey.radii
            if (key,) in beyond and key in self.survey.main
        ]
        mixed = [found for found in beyond.values() if sum(n > 0 for n in found[0].values()) > 1]
        first = [(anywhere, share)] if anywhere["any"] else []
        return first + alone[:_HEADLINE_KEYS] + mixed[:1]

    def _typical(self, table: Table) -> tuple[int, ...]:
        """The largest budget that most counted graphs bear; failing that, a single flip."""
        borne = table.counts >= max(1, _TYPICAL * table.counts.flat[0])
        size = np.prod(np.indices(table.counts.shape) + 0.1, axis=0) * borne
        cell = tuple(map(int, np.unravel_index(size.argmax(), size.shape)))
        return cell if any(cell) else (min(1, size.shape[0] - 1), *cell[1:])

    def _start(self, table: Table) -> tuple[int, ...]:
        if self.tally.asked is None:
            return self._typical(table)
        return tuple(len(levels) - 1 for levels in table.levels)

    def plots(self) -> list[Plot]:
        survey, tally, run = self.survey, self.tally, self.run
        lines = _merged([charts.Curve.of(key, survey.radii[key], tally) for key in survey.keys])
        about: dict[str, Any] = {"labelled": tally.labelled, "anchored": run.anchored}
        about |= {"noun": self.noun, "threat": self.threat, "keys": survey.keys}
        noun = self.threat.noun
        plots = [
            Plot(
                figure(lambda ax: charts.curves(ax, lines, run.baselines, x=noun, **about)),
                "One kind of flip",
                "Each curve spends all flips on one key, and none elsewhere.",
            )
        ]
        if survey.mixed:
            face, total = _face(survey.mixed[0]), tally.total
            heat: dict[str, Any] = {"what": self.measure, "anchored": run.anchored}
            plots.append(
                Plot(
                    figure(lambda ax: charts.heatmap(ax, face, total, self.threat, **heat)),
                    "Two kinds at once",
                    "The attacker spends both allowances. Blank cells are 0%.",
                )
            )
        if self.noun == "node":
            plots.append(nodes.by_degree(run, tally, [b for b, _ in self._headline_budgets()]))
        return plots

    def neighbourhoods(self) -> list[Plot]:
        return nodes.neighbourhoods(self.run)

    def verdicts(self) -> tuple[str, dict[str, int]] | None:
        """The budget that was asked, in words, and the graphs that have each verdict on it."""
        if (asked := self.method.budget_asked()) is None:
            return None
        return budget_words(asked, self.threat), verdicts.counts(self.run, asked)

    def counterexamples(self) -> list[Plot]:
        plots: list[Plot] = []
        for each in verdicts.broken(self.run):
            graph, found = each.proof.graph, each.proof.breaks[0]
            if len(plots) < _DRAWN and graph is not None and graph.num_nodes <= _MOST_DRAWN_NODES:
                graph = each.proof.shown_graph or graph
                added, deleted = found.by_ids(graph)
                # An edge that comes back with other features is drawn as deleted.
                added = [pair for pair in added if pair not in deleted]
                marks: dict[str, Any] = {"added": added, "deleted": deleted, "positions": None}
                marks["edits"] = found.edits
                image = molecule_image(graph, found, self.method.pair_regions(), each.title)
                image = image or figure(partial(draw, graph=graph, noise=None, **marks))
                caption = f"{one_line(found.in_words(graph), 80)}, and {each.change}."
                plots.append(Plot(image, f"{each.title[0].upper()}{each.title[1:]}:", caption))
        return plots

    def data(self) -> dict[str, Any]:
        """What the page's script reads. It looks figures up, and computes none."""
        counts = {count for table in self.tables for count in table.counts.ravel().tolist()}
        return {
            "total": self.tally.total,
            **({} if self.noun == "graph" else {"noun": self.noun}),
            "percent": {count: percent(count / self.tally.total) for count in sorted(counts)},
            "remarks": {
                count: summary.BELOW_FLOOR
                for count in sorted(counts)
                if count / self.tally.total < self.floor
            },
            "budgets": [
                {
                    "keys": table.keys,
                    "labels": [self.threat.words(key) for key in table.keys],
                    "levels": [[_level(flips) for flips in each] for each in table.levels],
                    "counts": table.counts.tolist(),
                    "start": self._start(table),
                    **self._own_floors(table),
                }
                for table in self.tables
            ],
            "columns": self._columns(),
        }

    def _own_floors(self, table: Table) -> dict[str, list[list[int]]]:
        """For each key and level, the least count that reaches its floor, if some are lower."""
        levels = zip(table.keys, table.levels, strict=True)
        floors = [[summary.floor_of(self.run, {key: n}) for n in own] for key, own in levels]
        least = [[math.ceil(round(each * self.tally.total, 6)) for each in own] for own in floors]
        return {"floors": least} if min(map(min, floors)) < self.floor else {}

    def _columns(self) -> list[dict[str, Any]]:
        run, answered = self.run, self.tally.answered
        columns: list[tuple[str, str, list[Any]]] = [
            ("#", "number", list(range(len(run)))),
            (self.noun.capitalize(), "text", [_text(c.name) for c in run]),
            ("Label", "text", [_text(c.y) for c in run]),
            ("Prediction", "text", [_text(c.prediction) for c in run]),
            ("Outcome", "outcome", [_outcome(c.prediction, c.y, c._right) for c in run]),
            ("Votes", "count", [c.samples or None for c in run]),
            # Rounded down, so that it stays a lower bound.
            ("p_lower", "bound", [c.p_lower and math.floor(c.p_lower * 1e6) / 1e6 for c in run]),
        ]
        if self.method.noise is None:
            cells = [c._proof.cells() for c in run]
            columns[5:] = [_column(key, [row[key] for row in cells]) for key in cells[0]]
        elif len({c.samples for c in run}) == 1:
            del columns[5]
        columns.insert(2, ("Degree", "count", [c._spot and c._spot.degree for c in run]))
        shown = [
            {"title": title, "kind": kind, "values": values}
            for title, kind, values in columns
            if any(value is not None for value in values)
        ]
        for key in self.survey.keys:
            low, high = self.survey.radii[key].low, self.survey.radii[key].high
            values = [_level(r) if a else None for r, a in zip(low.tolist(), answered, strict=True)]
            last = [c._proof.is_last(key, max(0, r)) for c, r in zip(run, low, strict=True)]
            unsettled = np.flatnonzero((low < high) | ~np.array(last)).tolist()
            shown.append({"title": key, "kind": "radius", "values": values, "atLeast": unsettled})
        return shown


def _merged(lines: list[charts.Curve]) -> list[charts.Curve]:
    """Curves that coincide would hide each other, so they become one that has all their names."""
    alike: dict[bytes, list[charts.Curve]] = {}
    for line in lines:
        alike.setdefault(line.radii.tobytes(), []).append(line)
    return [
        same[0]._replace(name=", ".join(c.name for c in same), partial=any(c.partial for c in same))
        for same in alike.values()
    ]


def _face(table: Table) -> Table:
    """The first two keys, with any others at zero, and few enough cells to label each."""
    levels = levels_within(dict(zip(table.keys[:2], table.levels, strict=False)), 100, 10)
    kept = [np.searchsorted(table.levels[i], levels.get(k, [0])) for i, k in enumerate(table.keys)]
    counts = table.counts[np.ix_(*kept)].reshape([len(each) for each in levels.values()])
    return Table(tuple(levels), tuple(map(tuple, levels.values())), counts)


def _column(key: str, values: list[Any]) -> tuple[str, str, list[Any]]:
    if key != "answer" and all(type(value) is int for value in values):
        return key.capitalize(), "count", values
    return key.capitalize(), "text", list(map(_text, values))


def _level(flips: float) -> int | str:
    return flips_text(flips) if flips == math.inf else int(flips)


def _text(value: object) -> str | None:
    return None if value is None else one_line(value, 200)


def _outcome(prediction: object, y: object, right: bool) -> str:
    if prediction is None:
        return "abstains"
    return "answers" if y is None else "correct" if right else "wrong"
