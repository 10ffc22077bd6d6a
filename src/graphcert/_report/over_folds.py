"""The summary over folds, for whatever shows it."""

import math
import re
from collections.abc import Sequence

from graphcert._report import summary, verdicts
from graphcert._report.columns import aligned
from graphcert._report.grids import shown
from graphcert._report.tables import budget_title
from graphcert._report.terminal import settings_lines
from graphcert._results.figures import BALANCED, Figure, class_sizes, figures_of
from graphcert._results.folds import CONFIDENCE, Folds, Reading
from graphcert._text import one_line
from graphcert._threats.budget import Budget


class OverFolds:
    """One figure at some budgets."""

    def __init__(self, folds: Folds, figure: Figure, budgets: Sequence[Budget]) -> None:
        self.figure = figure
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
                summary.UNASKED if each.value is None else shown(each.value),
                shown(each.floor),
                _signed(gain.mean) if (gain := each.difference) else "",
                " to ".join(map(_signed, each.interval or ())),
            ]
            for each in self.readings
        ]

    def remarks(self) -> list[str]:
        return [summary.BELOW_FLOOR * self.is_below_floor(each) for each in self.readings]

    def is_below_floor(self, reading: Reading) -> bool:
        value, floor = reading.value, reading.floor
        return bool(value and floor and self.figure.is_worse(value.mean, floor.mean))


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
    if BALANCED not in figures_of(*folds.runs):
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


def _signed(value: float) -> str:
    return "" if math.isnan(value) else f"{value:+z.3f}"
