"""An evaluation as plain data, which the terminal, the page, the notebook and JSON all show."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, groupby, islice
from typing import TYPE_CHECKING

from graphcert._report import notes
from graphcert._report.budgets import (
    asked_budgets,
    default_budgets,
    distinct,
    fewest,
    suitable_budget,
    worth_showing,
)
from graphcert._report.grids import (
    DOWN,
    UP,
    TextTable,
    against,
    budget_title,
    capitalised,
    cell_of,
    risk_table,
    rounded,
    shown,
    signed,
    turned,
)
from graphcert._report.opening import Opening, opening
from graphcert._results.figures import (
    ACCURACY,
    BALANCED,
    CERTIFIED,
    CONFIDENCE,
    NO_ATTACK,
    Figure,
    Spread,
    class_figures,
    class_sizes,
    labelled_count,
)
from graphcert._results.results import Results
from graphcert._results.storage.manifests import ATTACKS
from graphcert._text import aligned, one_line, percent
from graphcert._threats.budget import Budget, Quotas, format_budget
from graphcert._wording import counted

if TYPE_CHECKING:
    from graphcert._results.evaluation import Evaluation

_EXAMPLES, _AT_RISK = 3, 5
_COLUMNS = 96
# In one table of targets, so that it fits a terminal. Folds have wider cells.
_MOST_BUDGETS, _MOST_BUDGETS_OF_FOLDS = 6, 4


class Summary:
    """Its `opening`, its `facts`, its tables of figures beside their floors, the `legend` of those,
    its `guarantees` and its `cautions`. Each is worked out when it is first asked for.

    Without `budgets` it has those that are worth showing. It has the `extra` ones in any case.
    `balanced` leads with that accuracy even where no class dominates. A `brief` one is for `print`.
    """

    def __init__(
        self,
        evaluation: "Evaluation",
        budgets: Sequence[Budget] = (),
        *,
        extra: Sequence[Budget] = (),
        balanced: bool = False,
        brief: bool = False,
    ) -> None:
        self.evaluation, self.task, self._is_brief = evaluation, evaluation._task, brief
        self._given, self._extra = budgets, extra
        self.run: Results = evaluation.runs[0]
        self.has_folds = len(evaluation._folds) > 1
        self.figures = evaluation._figures
        # One run that counts its graphs is shown in more detail: with abstentions and baselines.
        counts = not self.task.has_intervals and self.figures[0] in (ACCURACY, BALANCED, CERTIFIED)
        self.is_detailed = counts and len(evaluation.runs) == 1
        if balanced and BALANCED in self.figures and not self.task.has_intervals:
            self.figures = list(dict.fromkeys([BALANCED, *self.figures]))
        self.leads = evaluation._leads if evaluation.targets else self.figures[:1]

    @cached_property
    def asked(self) -> list[Quotas]:
        """The attacks that somebody named, the leading one first; or else one that suits it."""
        named = [*self._given, *self._extra]
        return asked_budgets(self.evaluation, named) or [suitable_budget(self.evaluation)]

    @cached_property
    def opening(self) -> Opening:
        return opening(self.evaluation, self.leads, self.asked[0])

    @cached_property
    def alarms(self) -> list[str]:
        """Where a stored attack broke a certificate, and so contradicts the opening."""
        runs = [r for r in self.evaluation.runs if r.folder and (r.folder / ATTACKS).exists()]
        if not runs:
            return []
        from graphcert._report.findings import AttackResults  # It imports Matplotlib.

        return [f"A certificate was broken. {a}" for r in runs for a in AttackResults(r).alarms()]

    @cached_property
    def answered(self) -> list[Quotas]:
        """All the budgets that it has figures for, which programs read."""
        return distinct([*(self._given or default_budgets(self.evaluation)), *self._extra])

    @cached_property
    def budgets(self) -> list[Quotas]:
        """Those that people read."""
        shown = self._shown_and_hopeless[0]
        return self.from_no_attack(fewest(shown, self.asked) if self._is_brief else shown)

    @cached_property
    def _shown_and_hopeless(self) -> tuple[list[Quotas], list[Quotas]]:
        if self._given:
            return self.answered, []
        return worth_showing(self.evaluation, distinct([*self.asked, *self._extra]), self.answered)

    def from_no_attack(self, budgets: list[Quotas]) -> list[Quotas]:
        """Unless the accuracy has a row of its own."""
        return budgets if self.is_detailed else distinct([NO_ATTACK, *budgets])

    @cached_property
    def facts(self) -> dict[str, str]:
        """Folds may have chosen different models and proofs."""
        folds, by_method = self.evaluation._folds, dict[str, list[Results]]()
        for run in folds:
            by_method.setdefault(str(run._method), []).append(run)
        found = {"Model": Counter(run.settings.model for run in folds if run.settings.model)}
        for same in by_method.values():
            pooled = Results(chain(*same), settings=same[0].settings)
            for name, fact in same[0]._method.description(pooled).facts().items():
                if fact:
                    found.setdefault(name, Counter())[fact] += len(same)
        return {"Data": self._data()} | {
            name: "; ".join(
                fact if count == len(folds) else f"{fact} ({count} of {len(folds)} folds)"
                for fact, count in counts.most_common()
            )
            for name, counts in found.items()
            if counts
        }

    def _data(self) -> str:
        folds, targets = self.evaluation._folds, self.evaluation.targets
        text = counted(sum(map(len, folds)), self.task.noun)
        if self.run.settings.data:
            text += f" of {self.run.settings.data}"
        if self.has_folds:
            text += f", in {len(folds)} folds"
        if targets:
            text += f", with {counted(len(targets), 'task')}"
        elif self.task.target is not None:
            text += f", with the target {one_line(self.task.target, 60)}"
        return text

    @cached_property
    def uncertified(self) -> dict[str, str]:
        """The figures of the predictions themselves, by name."""
        figures = (figure for lead in self.leads for figure in lead.uncertified)
        return {
            figure.name: _value(self.evaluation, figure, NO_ATTACK)
            for figure in filter(self.evaluation._has, figures)
        }

    @cached_property
    def legend(self) -> list[str]:
        """How to read the tables. A brief one has only what they would mislead without."""
        evaluation = self.evaluation
        if self._is_brief:
            rows = (row[1:] for table in self.by_target() for row in table.rows[1:])
            found = [notes.STARRED] * any(notes.STAR in cell for row in rows for cell in row)
        else:
            found = self._explanations()
        if not (self._is_brief and evaluation._is_floor):
            found += notes.as_the_floor(evaluation.runs)
        found += notes.hopeless_in_words(self._shown_and_hopeless[1])
        found += notes.shares_in_words(evaluation, self.budgets)
        return found + notes.understated(evaluation._folds, self.budgets)

    def _explanations(self) -> list[str]:
        evaluation, lead = self.evaluation, self.leads[0]
        if self.task.has_intervals:
            found = notes.interval_legend(evaluation, self.budgets)
        else:
            found = notes.dominance_in_words(*evaluation.runs)
        if self.is_detailed and any(self._is_below(lead, budget) for budget in self.budgets):
            found.append(notes.floor_in_words(self.run, lead))
        if self.has_folds:
            found.append(notes.OVER_FOLDS)
        # Folds may have set out to decide different budgets.
        asked = evaluation._tallies[0].asked
        if asked is not None and all(tally.asked == asked for tally in evaluation._tallies):
            found.append(notes.horizon_in_words(asked))
        return found

    @cached_property
    def guarantees(self) -> list[str]:
        return notes.guarantees(self.evaluation)

    @property
    def conditions(self) -> list[str]:
        """In full, for a reader who unfolds them."""
        legends = (run._method.threat.legend for run in self.evaluation._folds)
        return list(dict.fromkeys([*self.guarantees, *notes.scopes(self.evaluation), *legends]))

    @cached_property
    def cautions(self) -> list[str]:
        return notes.cautions(self.evaluation, self.budgets)

    def text(self, account: str = "", remarks: Sequence[str] = ()) -> str:
        """For a terminal. A command's `account` of its work follows the opening, and its `remarks`
        the legend. Commands print the cautions apart, so only a brief text has them."""
        of_targets, tables = bool(self.evaluation.targets), [*map(_lines, self.by_target())]
        for table in self.by_budget():
            title = [f"{capitalised(table.title)}:"] if of_targets else []
            tables.append(title + _lines(table))
        if self.uncertified and not of_targets:
            listed = ", ".join(f"{name} {value}" for name, value in self.uncertified.items())
            tables.append([f"Uncertified, on the graphs as they are: {listed}"])
        if self._is_brief:
            main = {run._description.main_fact for run in self.evaluation._folds}
            facts = [f"{name}: {fact}" for name, fact in self.facts.items() if name in main]
            cautions = (f"Note: {text}" for text in self.cautions)
            body = [*tables, wrapped(*facts, *self.legend, *cautions, self._last_words())]
        else:
            width = max(8, 2 + max(map(len, self.facts)))
            facts = [f"{name + ':':{width}}{fact}" for name, fact in self.facts.items()]
            body = [account.splitlines() + facts, *tables, wrapped(*self.legend, *remarks)]
            body += [self._broken(), self._breaking(), wrapped(self._last_words())]
        first = wrapped(*self.opening.claims, *self.opening.provisos)
        paragraphs = filter(None, [wrapped(*self.alarms), first, *body])
        return "\n\n".join("\n".join(map(one_line, lines)) for lines in paragraphs)

    def _last_words(self) -> str:
        """The conditions, without the `scopes`, which the opening has."""
        scopes = notes.scopes(self.evaluation)
        return "Conditions: " + " ".join(text for text in self.guarantees if text not in scopes)

    def _broken(self) -> list[str]:
        if not (self.is_detailed and self.task.shares_graph):
            return self._counterexamples()
        if not (risks := self.run._description.at_risk()):
            return []
        title, (header, *rows), _ = risk_table(risks, _AT_RISK, 80)
        lines = aligned(header, rows, left={0, 1, 3, 4, 5})
        return [f"{capitalised(title)}, the most fragile first:", *lines]

    def _breaking(self) -> list[str]:
        if (table := self.breaking_edits(_AT_RISK)) is None:
            return []
        return [f"{capitalised(table.title)}:", *_lines(table)]

    @cached_property
    def edit_counts(self) -> list[tuple[str, int]]:
        """Each kind of edit of a molecule, by the number of answers that it breaks."""
        found = (twins for run in self.evaluation.runs for twins in run._description.twins())
        counts = Counter(kind for twins in found for kind in twins.molecule.kinds)
        return sorted(counts.items(), key=lambda item: (-item[1], item[0]))

    def breaking_edits(self, most: int) -> TextTable | None:
        if not self.edit_counts:
            return None
        noun = "answers" if self.evaluation.targets else "molecules"
        total = sum(map(len, self.evaluation.runs))
        rows = [[k, f"{count:,}", percent(count / total)] for k, count in self.edit_counts[:most]]
        what = (
            "break most answers" if self.task.has_accuracy else "most often move a value furthest"
        )
        title = f"the edits that {what} ({len(rows)} of {counted(len(self.edit_counts), 'kind')})"
        return TextTable(title, [["edit", noun, "share"], *rows], [""] * len(rows))

    def _counterexamples(self) -> list[str]:
        broken = self.run._description.broken() if self.is_detailed else ()
        lines = [
            f"  {each.title}: {one_line(each.flips, 120)}, and {each.change}"
            for each in islice(broken, _EXAMPLES)
        ]
        if not lines:
            return []
        verdicts = self.run._description.verdicts(self.run._method.budget_asked() or {}) or {}
        return [f"Counterexamples ({len(lines)} of {verdicts['broken']:,}):", *lines]

    # The tables.

    def by_budget(self) -> list[TextTable]:
        """A row for each budget. Of several targets, the figures are their means."""
        if self.is_detailed:
            return [self._in_detail()]
        if self.has_folds:
            return [*map(self._over_folds, self._main_figures()), *self._shared_over_folds()]
        return [self._side_by_side(group.figures) for group in self.evaluation._groups]

    def details(self) -> list[TextTable]:
        """What only the page has room for: the other figures, each class, and each fold."""
        found = []
        if self.has_folds:
            main = self._main_figures()
            found += [self._over_folds(figure) for figure in self.figures if figure not in main]
            found += map(self._each_fold, self.leads)
        return found + self.by_class()

    def _main_figures(self) -> list[Figure]:
        """Over folds each takes a table, so the two accuracies are not both there by default."""
        spare = ACCURACY if self.task.has_intervals else BALANCED
        return [figure for figure in self.figures if figure != spare or figure in self.leads]

    def _title(self, figure: Figure) -> str:
        if not self.evaluation.targets:
            return figure.name
        return f"{figure.name}, mean of {counted(self.evaluation._count(figure), 'task')}"

    def _is_below(self, figure: Figure, budget: Budget) -> bool:
        return self.evaluation._reading(figure, budget).is_below_floor(figure)

    def _remarks(self, figure: Figure, remark: str = "{}") -> list[str]:
        text = remark.format(notes.short_of_floor(figure))
        return [text if self._is_below(figure, budget) else "" for budget in self.budgets]

    def _has_floor(self, figure: Figure) -> bool:
        return any(self.evaluation._reading(figure, budget).floor for budget in self.budgets)

    def _in_detail(self) -> TextTable:
        """The accuracy and what is certified at each budget, beside the floor; and its parts."""
        run, lead = self.run, self.leads[0]
        plain = ACCURACY if lead == BALANCED else lead
        titles = {BALANCED: "balanced"} if lead == BALANCED else {}
        titles[plain] = f"share of {run._noun}s"
        measure = _measure(plain)
        named = {f"{measure} at {format_budget(budget)}": budget for budget in self.budgets}
        header, columns = ["anchored" if run.anchored else ""], []
        for figure, title in titles.items():
            header.append(title)
            columns.append(shares := self._shares(figure, named))
            if self._has_floor(figure):
                header.append("floor")
                columns.append(self._floors(figure, named))
        rows = [[name, *(column.get(name, "") for column in columns)] for name in shares]
        remarks = dict(zip(named, self._remarks(lead), strict=True))
        for name, budget in named.items():
            verdicts = run._description.verdicts(budget) if self.evaluation._knows(budget) else None
            if verdicts and verdicts["open"]:
                remarks[name] = f"{remarks[name]}  ({verdicts['open']:,} open)".lstrip()
            if not self._is_brief and (idle := sum(run._without_flips(budget))):
                remarks[name] = f"{remarks[name]}  ({idle:,} without a flip)".lstrip()
        if (shared := self.evaluation._shared) and shared.is_below_floor(ACCURACY):
            remarks[_shared_title(measure, shared.budget)] = notes.BELOW_FLOOR
        return TextTable(lead.name, [header, *rows], [remarks.get(row[0], "") for row in rows])

    def _shares(self, figure: Figure, named: dict[str, Quotas]) -> dict[str, str]:
        run, description, cells = self.run, self.run._description, dict[str, str]()
        if figure in (ACCURACY, BALANCED):
            cells[description.accuracy_name] = rounded(notes.clean_share(run, figure))
        expected = description.is_statistical and not self._is_brief
        if figure != BALANCED and (expected or run.abstentions):
            cells["abstentions"] = rounded(run.abstentions / len(run))
        cells |= {name: _value(self.evaluation, figure, budget) for name, budget in named.items()}
        if (shared := self.evaluation._shared) and figure != BALANCED:
            cells[_shared_title(_measure(figure), shared.budget)] = rounded(shared.mean)
        if self._is_brief:
            return cells
        for key, share in figure.baselines(run).items():
            if key in notes.BASELINES:
                cells[f"{notes.BASELINES[key]} ({notes.reach_of(run, key)})"] = rounded(share)
        for budget, share in notes.attacked_floors(run, named.values(), figure):
            cells[f"{notes.BASELINES['edge_blind']} at {format_budget(budget)}"] = rounded(share)
        return cells

    def _floors(self, figure: Figure, named: dict[str, Quotas]) -> dict[str, str]:
        named = {self.run._description.accuracy_name: NO_ATTACK} | named
        cells = {name: _floor(self.evaluation, figure, budget) for name, budget in named.items()}
        if shared := self.evaluation._shared:
            cells[_shared_title(_measure(ACCURACY), shared.budget)] = shown(shared.floor)
        return cells if figure != BALANCED else {name: cells[name] for name in named}

    def _side_by_side(self, figures: Sequence[Figure]) -> TextTable:
        """Of one fold: each figure, and its floor."""
        evaluation, budgets, lead = self.evaluation, self.budgets, figures[0]
        columns = [["anchored" if evaluation.anchored else "budget", *map(budget_title, budgets)]]
        floored = list(filter(self._has_floor, figures))
        for figure in figures:
            columns.append([figure.name, *(_value(evaluation, figure, b) for b in budgets)])
            if figure in floored:
                columns.append(["floor", *(_floor(evaluation, figure, b) for b in budgets)])
        # Beside several floors, the remark says which it means.
        remarks = self._remarks(lead, f"{lead.short_name} {{}}" if len(floored) > 1 else "{}")
        return TextTable(self._title(lead), list(zip(*columns, strict=True)), remarks)

    def _over_folds(self, figure: Figure) -> TextTable:
        evaluation = self.evaluation
        header = [self._marked(figure), f"mean of {len(evaluation._folds)} folds"]
        rows = [[*header, "floor", "difference", f"{CONFIDENCE:.0%} interval"]]
        for budget in self.budgets:
            reading = evaluation._reading(figure, budget)
            gain, ends = reading.difference, zip(reading.interval or (), (DOWN, UP), strict=False)
            rows.append(
                [
                    budget_title(budget),
                    _value(evaluation, figure, budget),
                    _floor(evaluation, figure, budget),
                    signed(evaluation, figure, gain.mean, against(figure)) if gain else "",
                    " to ".join(signed(evaluation, figure, *end) for end in ends),
                ]
            )
        if not self._has_floor(figure):
            rows = [row[: len(header)] for row in rows]
        return TextTable(self._title(figure), rows, self._remarks(figure))

    def _shared_over_folds(self) -> list[TextTable]:
        if (shared := self.evaluation._shared) is None:
            return []
        header = ["shared by all nodes", f"mean of {len(self.evaluation._folds)} folds", "floor"]
        row = [format_budget(shared.budget), shown(shared.value), shown(shared.floor)]
        remark = notes.BELOW_FLOOR if shared.is_below_floor(ACCURACY) else ""
        return [TextTable(f"{notes.SHARED} budget", [header, row], [remark])]

    def _marked(self, figure: Figure) -> str:
        return f"anchored {figure.name}" if self.evaluation.anchored else figure.name

    def _each_fold(self, figure: Figure) -> TextTable:
        evaluation = self.evaluation
        values = [evaluation._reading(figure, budget).value for budget in self.budgets]
        folds = (
            [
                f"fold {i + 1}",
                *(cell_of(evaluation, figure, v and Spread(v.each[i : i + 1])) for v in values),
            ]
            for i in range(len(evaluation._folds))
        )
        header = [figure.name, *map(budget_title, self.budgets)]
        return turned(f"{figure.name} in each fold", [header, *folds])

    def by_class(self) -> list[TextTable]:
        evaluation, runs = self.evaluation, self.evaluation.runs
        if evaluation.targets or BALANCED not in self.figures:
            return []
        columns = [["budget", *map(budget_title, self.budgets)]]
        for figure, size in zip(class_figures(*runs), class_sizes(runs).values(), strict=True):
            title = f"{figure.name} ({counted(size, self.task.noun)})"
            columns.append([title, *(_value(evaluation, figure, b) for b in self.budgets)])
        return [turned(f"{ACCURACY.name} of each class", columns)]

    def by_target(self) -> list[TextTable]:
        """A row for each of several targets, and their mean. One table's budgets share a floor."""
        most, found = _MOST_BUDGETS_OF_FOLDS if self.has_folds else _MOST_BUDGETS, []
        for lead in self.leads if self.evaluation.targets else ():
            targets = self.evaluation._having(lead).values()
            floors = [(b, [_floor(target, lead, b) for target in targets]) for b in self.budgets]
            groups = [[b for b, _ in same] for _, same in groupby(floors, lambda each: each[1])]
            parts = [same[i : i + most] for same in groups for i in range(0, len(same), most)]
            found += [self._of_targets(lead, part, first=part is parts[0]) for part in parts]
        return found

    def _of_targets(self, lead: Figure, budgets: Sequence[Budget], first: bool) -> TextTable:
        """The first table also says what each target is like."""
        named = self.evaluation._having(lead)
        targets, every = list(named.values()), [*named.values(), self.evaluation]
        columns = [[self._marked(lead), *(one_line(name, 40) for name in named), "mean"]]
        if first and lead.uncertified:
            known = (sum(map(labelled_count, target.runs)) for target in targets)
            columns.append(["graphs", *(f"{count:,}" for count in known), ""])
            for figure in lead.uncertified:
                cells = (_value(each, figure, NO_ATTACK) for each in every)
                columns.append([f"uncertified {figure.name}", *cells])
        for budget in budgets:
            columns.append([budget_title(budget), *(_starred(e, lead, budget) for e in every)])
        if any(target._reading(lead, budgets[0]).floor for target in targets):
            columns.append(["floor", *(_floor(each, lead, budgets[0]) for each in every)])
        title = f"{lead.name} of each task" if first else f"{lead.name} of each task, continued"
        remarks = [*(notes.why_missing(target, lead) for target in targets), ""]
        return TextTable(title, list(zip(*columns, strict=True)), remarks)


def _measure(figure: Figure) -> str:
    return "certified" if figure == CERTIFIED else figure.name


def _shared_title(measure: str, budget: Budget) -> str:
    return f"{measure} at {format_budget(budget)}, {notes.SHARED}"


def _value(evaluation: "Evaluation", figure: Figure, budget: Budget) -> str:
    value = evaluation._reading(figure, budget).value
    return notes.UNASKED if value is None else shown(cell_of(evaluation, figure, value))


def _starred(evaluation: "Evaluation", figure: Figure, budget: Budget) -> str:
    below = evaluation._reading(figure, budget).is_below_floor(figure)
    return (notes.STAR if below else "") + _value(evaluation, figure, budget)


def _floor(evaluation: "Evaluation", figure: Figure, budget: Budget) -> str:
    return shown(cell_of(evaluation, figure, evaluation._reading(figure, budget).floor, floor=True))


def wrapped(*texts: str) -> list[str]:
    """Each starts a line. Words stay whole, so that budgets and flags can be copied."""
    wrapper = textwrap.TextWrapper(_COLUMNS, break_long_words=False, break_on_hyphens=False)
    return [line for text in texts for line in wrapper.wrap(one_line(text))]


def _lines(table: TextTable) -> list[str]:
    header, *rows = table.rows
    lines = zip(aligned(header, rows), ["", "", *table.remarks], strict=True)
    return [f"{line}  {remark}".rstrip() for line, remark in lines]
