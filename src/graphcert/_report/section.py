"""The report's part on one run of classes: headline figures, curves, and each graph's radii."""

import math
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from graphcert._report import charts, examples, notes
from graphcert._report.budgets import SECONDS, Survey, levels_within, worth_showing
from graphcert._report.findings import AttackResults
from graphcert._report.grids import TextTable, budget_words, flips_text, risk_table
from graphcert._report.html import Plot, figure
from graphcert._report.summary import Summary
from graphcert._results.figures import ACCURACY, BALANCED, NO_ATTACK, class_sizes
from graphcert._results.tally import Counts
from graphcert._text import abridged, percent
from graphcert._threats.budget import Budget, Quotas, format_budget, limits_in
from graphcert._types import Array
from graphcert._wording import counted

_HEADLINE_KEYS = 3
_UNSCORED = "graphs without a label or a node"
# A headline budget is one that this share of the correct predictions bears.
_TYPICAL = 0.8
# With more, the largest are shown.
_MOST_CLASSES = 50
_MOST_BUDGETS_BY_DEGREE = 3
_MOST_AT_RISK = 10


class Bar(NamedTuple):
    """A headline figure. Its kind is `accuracy`, `certified` or `baseline`."""

    kind: str
    name: str
    share: float
    detail: str = ""
    # That of its own attack, if it is certified and the run has one.
    floor: float | None = None


class Section:
    def __init__(self, summary: Summary, seconds: float = SECONDS) -> None:
        self._summary, run = summary, summary.run
        self.run, self.noun, self.description = run, run._noun, run._description
        self.survey = Survey(run, seconds)
        self.tally, self.threat, self.tables = (
            self.survey.tally,
            run._method.threat,
            self.survey.tables(),
        )
        self.measure = charts.measure(self.tally.labelled, self.noun)
        self.attacks = AttackResults(run)
        self._class_sizes = class_sizes([run])
        place = {label: i for i, label in enumerate(self._class_sizes)}
        self._classes = np.array([place.get(certificate.y, -1) for certificate in run])

    def cautions(self) -> list[str]:
        found = [
            f"{text} The plots count every {self.noun} alike."
            for text in notes.dominance_in_words(self.run)
        ]
        found += notes.run_cautions(self.run, self.survey.radii["any"])
        found += notes.as_the_floor([self.run])
        figure = self._summary.leads[0]
        if any(self._is_below(bar.share, bar.floor) for bar in self.bars()):
            found.append(notes.floor_in_words(self.run, figure))
        if self.tally.asked is not None:
            found.append(notes.horizon_in_words(self.tally.asked))
            totals = self.threat.totals(self.tally.asked).items()
            found += self.description.understated([self.tally.narrowed({k: n}) for k, n in totals])
        for budget, _ in self._headlines:
            found += notes.share_in_words([self.run], budget, figure)
        if self.tally.total < len(self.run):
            unlabelled = len(self.run) - self.tally.total
            which = f"{self.noun}s without a class" if self.run._task.shares_graph else _UNSCORED
            found.append(f"Accuracies leave out the {which}: {unlabelled:,}.")
        if self.survey.keys[1:]:
            found += self.description.keys_cautions()
        if not self.survey.exact:
            found.append(
                "Some radii were too costly to settle for this page, and are shown as lower "
                "bounds (≥). `radius` and `certified_accuracy` in Python settle them."
            )
        return found + self.attacks.cautions

    def bars(self) -> list[Bar]:
        """Where one class dominates, all are balanced."""
        run, tally, headlines = self.run, self.tally, self._headlines
        figure = self._summary.leads[0]
        clean, mark = int(tally.counted.sum()) / tally.total, ""
        if figure == BALANCED:
            clean, mark = float(self._by_class({}).mean()), ", balanced"
            headlines = [(b, float(self._by_class(b).mean())) for b, _ in headlines]
        name = self.description.accuracy_name.capitalize() if tally.labelled else "Answered"
        abstentions = f"abstains on {run.abstentions:,} of {len(run):,}"
        if not (self.description.is_statistical or run.abstentions):
            abstentions = f"without any {self.threat.step}"
        bars = [Bar("accuracy", name, clean, abstentions)]
        for budget, share in headlines:
            against = f"against {budget_words(budget, self.threat)}{notes.anew(run)}"
            bars.append(self._certified("Certified", share, against, figure.floor(run, budget)))
        for key, share in sorted(figure.baselines(run).items()):
            if key in notes.BASELINES and math.isfinite(share):
                name = notes.BASELINES[key].capitalize()
                bars.append(Bar("baseline", name, share, f"against {notes.reach_of(run, key)}"))
        first, *others = (bar._replace(name=bar.name + mark) for bar in bars)
        return [first, *self._shared_bar(), *others]

    def _certified(self, name: str, share: float, against: str, floor: float | None) -> Bar:
        if self._is_below(share, floor):
            against += f", {notes.BELOW_FLOOR}"
        return Bar("certified", name, share, against, floor)

    def _is_below(self, share: float, floor: float | None) -> bool:
        return ACCURACY.is_worse(share, floor) and not self.run._is_floor

    def _shared_bar(self) -> list[Bar]:
        """It counts every node alike, even where the others are balanced."""
        if self.run._shared is None:
            return []
        budget, share = self.run._shared
        against = f"against {budget_words(budget, self.threat)}, shared by all {self.noun}s"
        return [self._certified("Certified, one attack", share, against, self._floor(budget))]

    def _floor(self, budget: Budget) -> float | None:
        return ACCURACY.floor(self.run, budget) if self.tally.labelled else None

    def bars_table(self) -> TextTable:
        """The bars, where none can be drawn."""
        bars = self.bars()
        rows = [["", f"share of {self.noun}s", "floor"]]
        for _, name, share, detail, floor in bars:
            rows.append(
                [f"{name} ({detail})", percent(share), "" if floor is None else percent(floor)]
            )
        has_floor = any(bar.floor is not None for bar in bars)
        return TextTable("", [row[: 2 + has_floor] for row in rows], [""] * len(bars))

    def at_risk(self) -> TextTable | None:
        risks = self.description.at_risk() if self.run._task.shares_graph else None
        return risk_table(risks, _MOST_AT_RISK, 200) if risks else None

    def classes(self) -> list[list[str]]:
        """A header, the classes, and then each mean with its floor. Nothing for a single class."""
        if len(self._class_sizes) < 2:
            return []
        run, sizes = self.run, list(self._class_sizes.values())
        budgets = [NO_ATTACK, *(budget for budget, _ in self._headlines)]
        shares = np.column_stack([self._by_class(budget) for budget in budgets])
        words = (f"Against {budget_words(budget, self.threat)}" for budget in budgets[1:])
        rows = [["Class", f"{run._noun.capitalize()}s", "No attack", *words]]
        largest = np.argsort(np.negative(sizes), kind="stable")[:_MOST_CLASSES]
        for i, label in enumerate(self._class_sizes):
            if i in largest:
                rows.append([str(label), f"{sizes[i]:,}", *map(percent, shares[i])])
        if left := len(sizes) - len(largest):
            rows.append([f"and {counted(left, 'smaller class')}", *[""] * (len(budgets) + 1)])
        means = (
            (BALANCED, "Balanced", "Balanced floor", shares.mean(axis=0)),
            (ACCURACY, f"All {run._noun}s", "Floor", np.average(shares, axis=0, weights=sizes)),
        )
        for each, name, floor_name, mean in means:
            rows.append([name, f"{sum(sizes):,}", *map(percent, mean)])
            if each.baselines(run):
                rows.append([floor_name, "", *(percent(each.floor(run, b) or 0) for b in budgets)])
        return rows

    def _by_class(self, budget: Quotas) -> Array:
        """Each class's certified accuracy."""
        hits = self.tally.certified(budget) if any(budget.values()) else self.tally.counted
        counts = np.bincount(self._classes[hits], minlength=len(self._class_sizes))
        return np.asarray(counts / list(self._class_sizes.values()))

    @cached_property
    def _headlines(self) -> Sequence[tuple[Quotas, float]]:
        """Those that were asked, and the typical ones of a run that answers all alike."""
        evaluation, asked = self._summary.evaluation, self._summary.asked
        if self.tally.asked is None and self.run.settings.until is None:
            shown, _ = worth_showing(evaluation, asked, self._typical_budgets())
            asked = [*asked, *(budget for budget in shown if budget not in asked)]
        return [(b, int(self.tally.certified(b).sum()) / self.tally.total) for b in asked]

    def _typical_budgets(self) -> list[Quotas]:
        """Flips anywhere, then the keys that bear more than that, then a mixed budget."""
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
        return [budget for budget, _ in first + alone[:_HEADLINE_KEYS] + mixed[:1]]

    def _typical(self, table: Counts) -> tuple[int, ...]:
        """The largest budget that most counted graphs bear; failing that, a single flip."""
        borne = table.counts >= max(1, _TYPICAL * table.counts.flat[0])
        size = np.prod(np.indices(table.counts.shape) + 0.1, axis=0) * borne
        cell = tuple(map(int, np.unravel_index(size.argmax(), size.shape)))
        return cell if any(cell) else (min(1, size.shape[0] - 1), *cell[1:])

    def _place_of_lead(self, table: Counts) -> tuple[int, ...] | None:
        """The cell of the budget that the page opens with, if the table has it."""
        lead, axes = (
            self.threat.totals(self._summary.asked[0]),
            dict(zip(table.keys, table.levels, strict=True)),
        )
        if not all(n in axes.get(key, ()) for key, n in lead.items()):
            return None
        return tuple(levels.index(lead.get(key, 0)) for key, levels in axes.items())

    def _start(self, table: Counts) -> tuple[int, ...]:
        if (cell := self._place_of_lead(table)) is not None:
            return cell
        if self.tally.asked is None:
            return self._typical(table)
        return tuple(len(levels) - 1 for levels in table.levels)

    def plots(self) -> list[Plot]:
        survey, tally, run = self.survey, self.tally, self.run
        # Such keys as `delete` and `all.delete` are two names of the same steps.
        first = {self.description.axes_of(key): key for key in reversed(survey.keys)}
        keys = [key for key in survey.keys if key in first.values()]
        names = {key: charts.key_name(self.threat, key, alone=len(keys) == 1) for key in keys}
        lines = _merged([charts.AccuracyCurve.of(names[k], survey.radii[k], tally) for k in names])
        about: dict[str, Any] = {"labelled": tally.labelled, "anchored": run.anchored}
        about |= {"noun": self.noun, "threat": self.threat, "keys": keys}
        noun = charts.steps_name(self.threat, keys) + notes.anew(run)
        plots = [
            Plot(
                figure(
                    lambda ax: charts.accuracy_curves(ax, lines, run.baselines, x=noun, **about)
                ),
                f"One kind of {self.threat.step}",
                f"The attacker spends all {self.threat.step}s on one kind.",
            )
        ]
        if survey.mixed:
            face, total = _face(survey.mixed[0]), tally.total
            heat: dict[str, Any] = {"anchored": run.anchored, "floor": self._floor}
            heat["what"] = tally.marked(self.measure, *face.keys)
            plots.append(
                Plot(
                    figure(lambda ax: charts.heatmap(ax, face, total, self.threat, **heat)),
                    "Two kinds at once",
                    "The attacker spends both allowances.",
                )
            )
        if run._task.shares_graph:
            plots.append(self._by_degree())
        return plots

    def _by_degree(self) -> Plot:
        run, tally = self.run, self.tally
        budgets = [budget for budget, _ in self._headlines[:_MOST_BUDGETS_BY_DEGREE]]
        named = {budget_words(budget, self.threat): budget for budget in budgets}
        # 0, 1, 2 to 3, 4 to 7, and so on.
        bins = np.frexp([certificate._place["degree"] for certificate in run])[1]
        among = np.array([c.y is not None or not tally.labelled for c in run])
        shown = {self.description.accuracy_name if tally.labelled else "answered": tally.counted}
        shown |= {f"certified against {name}": tally.certified(b) for name, b in named.items()}
        hits = {name: np.bincount(bins[among], flags[among]) for name, flags in shown.items()}
        floors = {f"floor against {name}": notes.floor_of(run, b) for name, b in named.items()}
        if len({*floors.values()}) < 2:
            floors = {"floor": notes.floor_of(run, budgets[0] if budgets else None)}
        sizes = np.bincount(bins[among])
        draw = partial(
            charts.by_degree, hits=hits, sizes=sizes, floors=floors, anchored=run.anchored
        )
        caption = "The nodes are grouped by their number of edges, in either direction."
        return Plot(figure(draw), "By degree", caption)

    def neighbourhoods(self) -> list[Plot]:
        return examples.neighbourhoods(self.run)

    def verdicts(self) -> tuple[str, dict[str, int], list[Plot]] | None:
        """The budget that was asked, the graphs that have each verdict on it, and some drawn."""
        asked = self.run._method.budget_asked()
        if asked is None or (counts := self.description.verdicts(asked)) is None:
            return None
        return budget_words(asked, self.threat), counts, examples.counterexamples(self.run)

    def data(self) -> dict[str, Any]:
        """For the page's script: the budget control, and the table of graphs."""
        counts = {count for table in self.tables for count in table.counts.ravel().tolist()}
        return {
            "total": self.tally.total,
            "noun": self.noun,
            "percent": {count: percent(count / self.tally.total) for count in sorted(counts)},
            "first": next((i for i, t in enumerate(self.tables) if self._place_of_lead(t)), 0),
            "budgets": [
                {
                    "keys": table.keys,
                    "labels": [
                        self.tally.marked(self.threat.words(key), key) for key in table.keys
                    ],
                    "levels": [[_level(flips) for flips in each] for each in table.levels],
                    "counts": table.counts.tolist(),
                    "limits": self._limits(table),
                    "start": self._start(table),
                    "floors": self._floors(table),
                }
                for table in self.tables
            ],
            "columns": self._columns(),
        }

    def _limits(self, table: Counts) -> list[str]:
        """Those for each node that its counts are under, as parts of a budget."""
        limits = limits_in(self.tally.narrowed(dict.fromkeys(table.keys, 1)))
        return [format_budget({key: most}) for key, most in limits.items()]

    def _floors(self, table: Counts) -> Any:
        """For each cell, the floor of its attack and the remark on it."""
        cells = np.empty(table.counts.shape, object)
        moving = [
            (i, key) for i, key in enumerate(table.keys) if self.threat.changes_nodes({key: 1})
        ]
        floor_at = cache(lambda *steps: self._floor(dict(steps)))
        for cell in np.ndindex(cells.shape):
            floor = floor_at(*((key, table.levels[i][cell[i]]) for i, key in moving))
            is_below = self._is_below(int(table.counts[cell]) / self.tally.total, floor)
            cells[cell] = [None if floor is None else percent(floor), notes.BELOW_FLOOR * is_below]
        return cells.tolist()

    def _columns(self) -> list[dict[str, Any]]:
        run, answered = self.run, self.tally.answered
        columns = [
            column("#", "number", range(len(run))),
            texts(self.noun.capitalize(), [c.name for c in run]),
            column("Degree", "count", [c._place.get("degree") for c in run]),
            texts("Label", [c.y for c in run]),
            texts("Prediction", [c.prediction for c in run]),
            column("Outcome", "outcome", [_outcome(c.prediction, c.y, c._right) for c in run]),
        ]
        for title, kind, own in self.description.page_columns():
            columns.append(texts(title, own) if kind == "text" else column(title, kind, own))
        shown = [each for each in columns if any(value is not None for value in each["values"])]
        for key in self.survey.keys:
            low, high = self.survey.radii[key].low, self.survey.radii[key].high
            values = [_level(r) if a else None for r, a in zip(low.tolist(), answered, strict=True)]
            limits = self.tally.limits
            last = [c._proof.is_last(key, max(0, r), limits) for c, r in zip(run, low, strict=True)]
            unsettled = np.flatnonzero((low < high) | ~np.array(last)).tolist()
            shown.append(
                column(self.tally.marked(key, key), "radius", values) | {"atLeast": unsettled}
            )
        return shown


def _merged(lines: list[charts.AccuracyCurve]) -> list[charts.AccuracyCurve]:
    """Curves that coincide would hide each other, so they become one that has all their names."""
    alike: dict[bytes, list[charts.AccuracyCurve]] = {}
    for line in lines:
        alike.setdefault(line.radii.tobytes(), []).append(line)
    return [
        same[0]._replace(name=", ".join(c.name for c in same), partial=any(c.partial for c in same))
        for same in alike.values()
    ]


def _face(table: Counts) -> Counts:
    """The first two keys, with any others at zero, and few enough cells to label each."""
    levels = levels_within(dict(zip(table.keys[:2], table.levels, strict=False)), 100, 10)
    kept = [np.searchsorted(table.levels[i], levels.get(k, [0])) for i, k in enumerate(table.keys)]
    counts = table.counts[np.ix_(*kept)].reshape([len(each) for each in levels.values()])
    return Counts(tuple(levels), tuple(map(tuple, levels.values())), counts)


def column(title: str, kind: str, values: Iterable[object]) -> dict[str, Any]:
    """Of the table of graphs, as the page's script reads it."""
    return {"title": title, "kind": kind, "values": list(values)}


def texts(title: str, values: Iterable[object]) -> dict[str, Any]:
    return column(title, "text", (None if v is None else abridged(v, 200) for v in values))


def _level(flips: float) -> int | str:
    return flips_text(flips) if flips == math.inf else int(flips)


def _outcome(prediction: object, y: object, right: bool) -> str:
    if prediction is None:
        return "abstains"
    return "answers" if y is None else "correct" if right else "wrong"
