"""Rows of cells as CSV, Markdown or LaTeX. In each, users' text stays text."""

import csv
import io
import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from graphcert._report.columns import padded
from graphcert._report.rounding import DOWN, NEAREST, UP, real
from graphcert._report.spreadsheet import inert
from graphcert._results.figures import Figure
from graphcert._results.folds import Folds, Spread
from graphcert._text import one_line


class Amount(NamedTuple):
    """A figure of intervals. It may be large, tiny or unbounded, and has a way to be rounded."""

    spread: Spread
    towards: int
    share: bool


class Block(NamedTuple):
    """A table whose first row and column hold names."""

    title: str
    rows: Sequence[Sequence[str]]
    remarks: Sequence[str] = ()


# A name, a figure, or nothing.
Cell: TypeAlias = str | Spread | Amount | None
# The first row and the first column hold the names.
Grid: TypeAlias = Sequence[Sequence[Cell]]

_NOTHING = "\N{EN DASH}"
_MARKDOWN_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# With the marks of common extensions: maths, links made from bare addresses, mentions and emoji.
_MARKDOWN_MARKS = re.compile(r"[\\`*_\[\]|~^$#{}@:]|(?<=www)\.", re.IGNORECASE)
_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    # The rule or line break before a row would take these as its own arguments.
    **{mark: f"{{{mark}}}" for mark in "[]*"},
    # Some languages make this a command.
    '"': r"\texttt{\char34}",
}


def rounded(value: float) -> str:
    """1.000 means every graph."""
    return f"{min(value, 0.999) if value < 1 else value:.3f}"


def against(figure: Figure) -> int:
    """The way to round that does not flatter it."""
    return DOWN if figure.higher_is_better else UP


def cell_of(entry: Folds, figure: Figure, spread: Spread | None, *, floor: bool = False) -> Cell:
    if spread is None or not entry.has_values:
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


def turned(title: str, grid: Grid) -> Block:
    """With a row for each of the grid's columns."""
    return Block(title, [list(map(shown, column)) for column in zip(*grid, strict=True)])


def as_csv(grid: Grid) -> str:
    """Figures are plain numbers in full. A column that has spreads is followed by one for those."""

    def number(cell: Cell, part: str) -> object:
        value = getattr(cell, part, math.nan)
        return inert(cell) if isinstance(cell, str) else "" if math.isnan(value) else value

    columns = []
    for title, *given in zip(*grid, strict=True):
        cells = [cell.spread if isinstance(cell, Amount) else cell for cell in given]
        columns.append([inert(title), *(number(cell, "mean") for cell in cells)])
        if any(isinstance(cell, Spread) and len(cell.each) > 1 for cell in cells):
            columns.append([inert(f"{title} sd"), *(number(cell, "sd") for cell in cells)])
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
    return text.getvalue()


def as_markdown(grid: Grid) -> str:
    def escaped(cell: Cell) -> str:
        text = _MARKDOWN_MARKS.sub(r"\\\g<0>", shown(cell))
        return "".join(_MARKDOWN_ENTITIES.get(char, char) for char in text)

    top, *body = padded([list(map(escaped, row)) for row in grid], least=3)
    rule = ["-" * len(top[0]), *("-" * (len(cell) - 1) + ":" for cell in top[1:])]
    return "".join(f"| {' | '.join(row)} |\n" for row in [top, rule, *body])


def as_latex(grid: Grid) -> str:
    """A tabular, with the rules of the booktabs package."""

    def escaped(cell: Cell) -> str:
        if not isinstance(cell, str):
            return shown(cell, r"$\pm$", "--")
        # Two hyphens would become a dash.
        return re.sub("-(?=-)", "-{}", "".join(_LATEX.get(char, char) for char in shown(cell)))

    top, *body = (" & ".join(row) + r" \\" for row in padded([[*map(escaped, r)] for r in grid]))
    start = rf"\begin{{tabular}}{{l{'r' * (len(grid[0]) - 1)}}}"
    lines = [start, r"\toprule", top, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


FORMATS: dict[str, Callable[[Grid], str]] = {
    "csv": as_csv,
    "markdown": as_markdown,
    "latex": as_latex,
}
