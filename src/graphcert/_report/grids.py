"""Figures as cells of a table, rounded so that no certificate looks better than it is."""

import math
import numbers
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from graphcert._errors import GraphCertError
from graphcert._results.description import AtRisk
from graphcert._results.figures import (
    ACCURACY,
    BALANCED,
    Figure,
    FigureAtBudget,
    Spread,
    class_figures,
    figure_called,
)
from graphcert._text import abridged, one_line, printable
from graphcert._threats.budget import (
    PER_NODE,
    Budget,
    NodeLimits,
    Quota,
    Quotas,
    format_budget,
    normalised,
)
from graphcert._threats.threat import Threat
from graphcert._wording import counted, listed

if TYPE_CHECKING:
    from graphcert._results.evaluation import Evaluation

UNBOUNDED = "unbounded"
DOWN, NEAREST, UP = -1, 0, 1
_MODES = {DOWN: ROUND_FLOOR, NEAREST: ROUND_HALF_EVEN, UP: ROUND_CEILING}
# Outside these powers of ten, a number has an exponent.
_PLAIN = range(-5, 9)
_NOTHING = "\N{EN DASH}"


class Amount(NamedTuple):
    """A figure of intervals. It may be large, tiny or unbounded, and has a way to be rounded."""

    spread: Spread
    towards: int
    share: bool


class TextTable(NamedTuple):
    """A table whose first row and column hold names."""

    title: str
    rows: Sequence[Sequence[str]]
    remarks: Sequence[str] = ()


# A name, a figure, or nothing.
Cell: TypeAlias = str | Spread | Amount | None
# The first row and the first column hold the names.
Grid: TypeAlias = Sequence[Sequence[Cell]]


# Numbers and budgets as text.


def real(
    value: float, towards: int = NEAREST, *, like: float | None = None, places: int = 3
) -> str:
    """With so many decimals, or so many digits if it is small; or to the same place as `like`."""
    if math.isinf(value):
        return UNBOUNDED
    # The last bits of a mean are noise, which must not turn 0.7 into 0.699.
    exact = Decimal(f"{value:.13g}")
    scale = Decimal(f"{like:.13g}") if like else exact
    power = scale.adjusted() if scale else 0
    last = min(-places, power + 1 - places) if power in _PLAIN else power - places
    kept = exact.scaleb(-last).to_integral_value(_MODES[towards])
    if power in _PLAIN:
        return f"{kept.scaleb(last):z.{-last}f}"
    return f"{kept.scaleb(last).normalize():ze}"


def end(value: float, towards: int) -> str:
    """Of an interval, whose low end goes down and whose high end goes up."""
    if math.isinf(value):
        return "-\N{INFINITY}" if value < 0 else "\N{INFINITY}"
    return real(value, towards)


def interval_text(ends: tuple[float, float]) -> str:
    return " to ".join(map(end, ends, (DOWN, UP)))


def rounded(value: float) -> str:
    """1.000 means every graph."""
    return f"{min(value, 0.999) if value < 1 else value:.3f}"


def rounded_percent(share: float, towards: int, places: int = 0) -> str:
    """With more places where it would read as 0% or 100%, and is not."""
    exact = Decimal(f"{100 * share:.13g}")
    kept = exact.quantize(Decimal(1).scaleb(-places), _MODES[towards])
    if kept in (0, 100) and kept != exact:
        return rounded_percent(share, towards, places + 1)
    return f"{kept:f}%"


def capitalised(text: str) -> str:
    """It leaves AUC as it is."""
    return text[:1].upper() + text[1:]


def flips_text(flips: float) -> str:
    return "all" if flips == math.inf else f"{int(flips):,}"


def budget_words(budget: Quotas, threat: Threat) -> str:
    spent = listed([_steps(key, n, threat) for key, n in threat.totals(budget).items() if n])
    limits = limits_words(budget, threat)
    return f"{spent}, with {limits}" if spent and limits else spent or "no flips"


def limits_words(budget: Quotas, threat: Threat) -> str:
    """Of its limits for each node; empty if it has none."""
    limits = NodeLimits.of(budget).as_keys().items()
    each = listed([_steps(PER_NODE[k], n, threat).removesuffix(" anywhere") for k, n in limits])
    return each and f"at most {each} at each node"


def _steps(key: str, quota: Quota, threat: Threat) -> str:
    if isinstance(quota, str):
        return f"{threat.words(key)} up to {quota} of the edges"
    count = "any number of" if quota == math.inf else flips_text(quota)
    return f"{count} {threat.words(key, plural=quota != 1)}"


def budget_title(budget: Budget) -> str:
    return format_budget(budget) if any(normalised(budget).values()) else "no attack"


def marked(name: str, anchored: bool) -> str:
    """A name for a legend. The warning comes first, where shortening cannot cut it off."""
    name = name.removesuffix(" (anchored)")
    return f"(anchored) {name}" if anchored else name


def inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula; after an apostrophe it is text."""
    if value is None or isinstance(value, numbers.Real):
        return value
    text = printable(value).replace("\n", "\\n")
    # Where the list separator is a semicolon, each one starts a cell.
    return ";".join(
        f"'{part}" if part.lstrip(' "').startswith(("=", "+", "-", "@")) else part
        for part in text.split(";")
    )


# Cells.


def against(figure: Figure) -> int:
    """The way to round that does not flatter it."""
    return DOWN if figure.higher_is_better else UP


def cell_of(
    evaluation: "Evaluation", figure: Figure, spread: Spread | None, *, floor: bool = False
) -> Cell:
    if spread is None or not evaluation._task.has_intervals:
        return spread
    return Amount(spread, NEAREST if floor else against(figure), share=figure.higher_is_better)


def shown(cell: Cell, plus_minus: str = "±", nothing: str = _NOTHING) -> str:
    if isinstance(cell, str):
        return one_line(cell)
    if isinstance(cell, Amount):
        mean, sd = cell.spread.mean, cell.spread.sd
        like = 1 if cell.share else mean
        text = nothing if math.isnan(mean) else real(mean, cell.towards, like=like)
        return text + ("" if math.isnan(sd) else f" {plus_minus} {real(sd, like=like)}")
    if cell is None or math.isnan(cell.mean):
        return nothing
    return rounded(cell.mean) + ("" if math.isnan(cell.sd) else f" {plus_minus} {cell.sd:.3f}")


def turned(title: str, grid: Grid) -> TextTable:
    """With a row for each of the grid's columns."""
    return TextTable(title, [list(map(shown, column)) for column in zip(*grid, strict=True)])


def signed(evaluation: "Evaluation", figure: Figure, difference: float, towards: int) -> str:
    if not math.isfinite(difference):
        return ""
    if not evaluation._task.has_intervals:
        return f"{difference:+z.3f}"
    text = real(difference, towards, like=1 if figure.higher_is_better else None)
    return text if text.startswith("-") else f"+{text}"


def risk_table(risks: Sequence[AtRisk], most: int, longest: int) -> TextTable:
    """The first few. An attack is cut to the `longest` number of characters."""
    rows = [["node", "class", "radius", "answer", "after", "attack"]]
    for each in risks[:most]:
        own, found = each.certificate, each.counterexample
        radius = "" if each.radius is None else f"{'' if each.is_exact else '≥ '}{each.radius:,}"
        cells = own.name, own.y, radius, own.prediction, found and found.answer
        attack = found.in_words() if found else f"none found: open ({each.obstacle})"
        texts = ("" if cell is None else abridged(cell) for cell in cells)
        rows.append([*texts, one_line(attack, longest)])
    return TextTable(f"nodes at risk ({len(rows) - 1:,} of {len(risks):,})", rows)


# Evaluations side by side.


def common_figure(entries: Sequence["Evaluation"], key: str | None = None) -> Figure:
    """The one that is asked for. By default the balanced one, if any entry leads with it."""
    own = [evaluation._figures for evaluation in entries]
    shared = [figure for figure in own[0] if all(figure in each for each in own)]
    if not shared:
        names = " and ".join(dict.fromkeys(each[0].name for each in own))
        raise GraphCertError(
            f"These runs have no figure in common: they give {names}. Make a table of each kind."
        )
    if key is not None:
        return figure_called(key, shared)
    return BALANCED if any(each[0] == BALANCED for each in own) else shared[0]


def comparison(
    entries: Sequence[tuple[str, "Evaluation"]],
    figure: Figure,
    budgets: Sequence[Budget],
    by_class: bool = False,
) -> Grid:
    """A column for each budget. Entries that have the same floor share its row."""
    if by_class and figure not in (ACCURACY, BALANCED):
        raise GraphCertError(f"The {figure.name} has no classes to show apart. Leave that out.")
    columns = [
        _readings([evaluation for _, evaluation in entries], figure, budget) for budget in budgets
    ]
    titles, corner = list(map(budget_title, budgets)), figure.name
    if any(evaluation._task.shares_graph for _, evaluation in entries):
        corner += ", for each node anew"
    attacks = [evaluation._shared for _, evaluation in entries] if figure != BALANCED else []
    for budget in {format_budget(each.budget): each.budget for each in attacks if each}.values():
        unasked = FigureAtBudget(budget, None, None)
        columns.append([each if each and each.budget == budget else unasked for each in attacks])
        titles.append(f"{format_budget(budget)}, shared by all nodes")
    floors = [[each.floor for each in own] for own in zip(*columns, strict=True)]
    shared = all(own == floors[0] for own in floors)
    rows: list[list[Cell]] = [[corner, *titles]]
    for place, (name, evaluation) in enumerate(entries):
        own = [column[place] for column in columns]
        title = marked(name, evaluation.anchored)
        if evaluation.targets:
            title += f" ({counted(evaluation._count(figure), 'task')})"
        rows.append([title, *(cell_of(evaluation, figure, each.value) for each in own)])
        # Targets do not share their classes.
        for part in class_figures(*evaluation.runs) if by_class and not evaluation.targets else ():
            anew = own[: len(budgets)]
            values = [each.value and evaluation._reading(part, each.budget).value for each in anew]
            values += [None] * (len(own) - len(anew))
            rows.append([f"{title}, {part.name}", *(cell_of(evaluation, part, v) for v in values)])
        if any(floors[place]) and (not shared or place == len(entries) - 1):
            cells = (cell_of(evaluation, figure, each, floor=True) for each in floors[place])
            rows.append(["floor" if shared else f"floor of {name}", *cells])
    return rows


def _readings(
    entries: Sequence["Evaluation"], figure: Figure, budget: Budget
) -> list[FigureAtBudget]:
    """A budget may name regions that only some of the entries have."""
    found, refusals = [], []
    for evaluation in entries:
        try:
            found.append(evaluation._reading(figure, budget))
        except GraphCertError as error:
            found.append(FigureAtBudget(normalised(budget), None, None))
            refusals.append(error)
    if len(refusals) == len(entries):
        raise refusals[0]
    return found
