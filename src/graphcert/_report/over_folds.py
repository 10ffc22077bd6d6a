"""The summary over folds, for whatever shows it."""

import math
import re
from collections.abc import Sequence

from graphcert._report import summary, verdicts
from graphcert._report.comparing import budget_title
from graphcert._report.facts import settings_lines
from graphcert._report.grids import Cell, Grid, against, cell_of, shown
from graphcert._report.rounding import DOWN, UP, real
from graphcert._results.figures import BALANCED, Figure, class_sizes
from graphcert._results.folds import CONFIDENCE, Folds, Spread
from graphcert._text import aligned, one_line
from graphcert._threats.budget import Budget


class OverFolds:
    """One figure at some budgets."""

    def __init__(self, folds: Folds, figure: Figure, budgets: Sequence[Budget]) -> None:
        self.figure, self._folds = figure, folds
        self.readings = [folds.reading(figure, budget) for budget in budgets]
        self.header = [
            "anchored " * folds.anchored + figure.name,
            f"mean of {len(folds.runs)} folds",
            *("floor", "difference", f"{CONFIDENCE:.0%} interval"),
        ]

    def rows(self) -> list[list[str]]:
        return [
            [
                budget_title(each.budget),
                summary.UNASKED if each.value is None else shown(self._cell(each.value)),
                shown(cell_of(self._folds, self.figure, each.floor, floor=True)),
                self._signed(gain.mean, against(self.figure)) if (gain := each.difference) else "",
                " to ".join(map(self._signed, each.interval or (), (DOWN, UP))),
            ]
            for each in self.readings
        ]

    def remarks(self) -> list[str]:
        remark = summary.short_of_floor(self.figure)
        return [remark * each.is_below_floor(self.figure) for each in self.readings]

    def each_fold(self) -> Grid:
        """A row for each."""
        values = [reading.value for reading in self.readings]
        return [
            [self.figure.name, *(budget_title(reading.budget) for reading in self.readings)],
            *(
                [f"fold {i + 1}", *(v and self._cell(Spread(v.each[i : i + 1])) for v in values)]
                for i in range(len(self._folds.runs))
            ),
        ]

    def _cell(self, spread: Spread) -> Cell:
        return cell_of(self._folds, self.figure, spread)

    def _signed(self, value: float, towards: int) -> str:
        if not math.isfinite(value):
            return ""
        if not self._folds.has_values:
            return f"{value:+z.3f}"
        text = real(value, towards, like=1 if self.figure.higher_is_better else None)
        return text if text.startswith("-") else f"+{text}"


INTERVAL_IN_WORDS = (
    "± is the standard deviation over the folds. The difference from the floor is paired by fold. "
    "Folds share training data, so its interval is the corrected t interval of Nadeau and Bengio."
)


def guarantees(folds: Folds) -> list[str]:
    """Folds may have chosen different proofs."""
    return _gathered(folds, [[summary.guarantee(run)] for run in folds.runs])


def cautions(folds: Folds) -> list[str]:
    return _gathered(folds, [summary.cautions(run) for run in folds.runs]) + _lacking(folds)


def _lacking(folds: Folds) -> list[str]:
    if folds.has_values or BALANCED not in folds.figures:
        return []
    every = len(class_sizes(folds.runs))
    count = sum(len(class_sizes([run])) < every for run in folds.runs)
    return [
        f"The test graphs of {count} of the {len(folds.runs)} folds lack a class, so their "
        "balanced figures are means over the others. Fewer folds would have more of each class."
    ] * bool(count)


def _gathered(folds: Folds, said: Sequence[Sequence[str]]) -> list[str]:
    """Each sentence once, with its folds unless it holds for all. Of those that differ in their
    numbers alone, the first stands for the others."""
    alike: dict[str, list[tuple[int, str]]] = {}
    for number, own in enumerate(said, 1):
        for text in own:
            alike.setdefault(re.sub(r"\d[\d.,]*", "", text), []).append((number, text))
    found = []
    for (first, text), *others in alike.values():
        if len(others) + 1 == len(folds.runs) and all(other == text for _, other in others):
            found.append(text)
        else:
            rest = ", ".join(str(number) for number, _ in others)
            found.append(f"Fold {first}{f' (and likewise {rest})' * bool(rest)}: {text}")
    return found


def folds_text(folds: Folds, figures: Sequence[Figure], budgets: Sequence[Budget]) -> str:
    lines = settings_lines(*folds.runs)
    for figure in figures:
        table = OverFolds(folds, figure, budgets)
        own = zip(aligned(table.header, table.rows()), ["", "", *table.remarks()], strict=True)
        lines += ["", *(f"{line}  {remark}".rstrip() for line, remark in own)]
    lines += ["", *summary.dominance_in_words(*folds.runs), INTERVAL_IN_WORDS]
    lines += verdicts.understated(folds.runs, budgets)
    return "\n".join(map(one_line, [*lines, "", *guarantees(folds)]))
