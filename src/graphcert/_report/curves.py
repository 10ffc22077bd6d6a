"""Figures by budget, beside their floors: as curves, or as bars where there are two budgets."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from graphcert._report import style
from graphcert._report.grids import UNBOUNDED, flips_text
from graphcert._report.notes import UNASKED
from graphcert._types import Array

# Past this radius the axis is logarithmic, so that small radii stay legible beside large ones.
LONGEST_LINEAR = 30
# More numbers than this would run into each other.
_MOST_NUMBERED = 6
_GROUP_WIDTH = 0.66
_DASHES = ((0, (4, 2)), (0, (4, 2, 1, 2)), (0, (1, 2)), (0, (8, 2)))

Entries = list[tuple[Artist, str]]
# Gives a figure as text.
Spell = Callable[[float], str]


class Series(NamedTuple):
    """A figure at rising radii, from 0. Between two of them, the larger one's figure holds."""

    name: str
    radii: Array
    values: Array
    # The figure against any number of steps, if that was decided.
    endless: float | None = None


class Floor(NamedTuple):
    """NaN where there is none."""

    name: str
    radii: Array
    values: Array
    # The place of the one series that it belongs to, whose colour it takes.
    owner: int | None = None


def draw(
    ax: Axes, series: Sequence[Series], floors: Sequence[Floor], spell: Spell, spell_floor: Spell
) -> None:
    """With the axis of budgets and the legend."""
    end = max(1, *(each.radii[-1] for each in series))
    if end == 1:
        entries = _bars(ax, series, spell) + _floor_marks(ax, floors, len(series), spell_floor)
    else:
        entries = _curves(ax, series, end) + floor_lines(ax, floors, spell_floor)
        flips_axis(ax, end)
        if len(series) == 1 and end < _MOST_NUMBERED:
            _number(ax, series[0], floors, spell)
        if any(each.endless for each in series):
            _endless_marks(ax, series, end)
    style.legend(ax, entries)


def flips_axis(ax: Axes, end: float) -> None:
    if end > LONGEST_LINEAR:
        ax.set_xscale("symlog", linthresh=2, linscale=0.6)
        steps = (1, 2, 5) if end < 1_000 else (1,)
        ticks = [step * 10**k for k in range(int(math.log10(end)) + 1) for step in steps]
        ax.set_xticks([0, *[tick for tick in ticks if tick <= end][:: 1 + (end > 1e6)]])
        ax.xaxis.set_minor_locator(NullLocator())
        ax.set_xlim(-0.15, end * 1.1)
    else:
        rounded = MaxNLocator(integer=True, steps=[1, 2, 5, 10]).tick_values(0, end)
        ax.set_xticks([tick for tick in rounded if 0 <= tick <= end])
        ax.set_xlim(-0.06 * end, 1.06 * end)
    ax.xaxis.set_major_formatter(FuncFormatter(lambda flips, _: f"{flips:,.0f}"))


def floor_lines(ax: Axes, floors: Sequence[Floor], spell: Spell) -> Entries:
    """A rule for a floor that no budget moves, and else a line through its figures."""
    entries: Entries = []
    for i, floor in enumerate(floors):
        look = _floor_look(floor, i)
        if (floor.values == floor.values[0]).all():
            line = ax.axhline(floor.values[0], **look)
        else:
            (line,) = ax.plot(*_corners(floor.radii, floor.values), **look)
        entries.append((line, _floor_name(floor, spell)))
    return entries


def _floor_look(floor: Floor, place: int) -> dict[str, Any]:
    colour = style.INK if floor.owner is None else style.series(floor.owner)["color"]
    return {"color": colour, "ls": _DASHES[place % len(_DASHES)], "lw": 1.3, "zorder": 1.8}


def _floor_name(floor: Floor, spell: Spell) -> str:
    is_level = (floor.values == floor.values[0]).all()
    return f"{floor.name}: {spell(floor.values[0])}" if is_level else floor.name


def _corners(radii: Array, values: Array) -> tuple[Array, Array]:
    """With a corner after each radius that has a gap behind it, so that the line stays on what is
    proven at every whole radius."""
    gaps = np.flatnonzero((np.diff(radii) > 1) & (values[1:] != values[:-1])) + 1
    return np.insert(radii, gaps, radii[gaps - 1] + 1), np.insert(values, gaps, values[gaps])


def _number(ax: Axes, series: Series, floors: Sequence[Floor], spell: Spell) -> None:
    """Above each point, or below it where a floor is in the way."""
    for radius, value in zip(series.radii, series.values, strict=True):
        near = (np.interp(radius, floor.radii, floor.values) for floor in floors)
        if math.isfinite(value):
            is_under = any(value < floor < 1.2 * value for floor in near) and value > 0.1
            _write(ax, spell(value), radius, value, -9 if is_under else 9)


def _curves(ax: Axes, series: Sequence[Series], end: float) -> Entries:
    entries: Entries = []
    for i, (name, radii, values, _) in enumerate(series):
        x, y = _corners(radii, values)
        marked = np.flatnonzero(np.isin(x, radii))
        if len(marked) > LONGEST_LINEAR:
            near = np.searchsorted(x[marked], np.geomspace(1, end + 1, 14).round() - 1)
            marked = marked[np.unique(near[near < len(marked)])]
        is_curve = np.isfinite(values).sum() > 2
        (line,) = ax.plot(
            x,
            np.where(np.isinf(y), np.nan, y),
            linestyle="-" if is_curve else "",
            markevery=marked.tolist(),
            # Earlier lines are wider, and so stay visible under later ones.
            linewidth=max(1.2, 2.6 - 0.5 * i),
            markersize=max(4, 8 - 1.5 * i) if is_curve else max(6, 9 - i),
            clip_on=False,
            **style.series(i),
        )
        entries.append((line, name))
    # No height stands for an unbounded figure, so its mark sits on the frame.
    unbounded = [(i, each.radii[np.isinf(each.values)][:1]) for i, each in enumerate(series)]
    for i, radius in (each for each in unbounded if len(each[1])):
        look: dict[str, Any] = {"color": style.series(i)["color"], "ms": max(4, 11 - 2 * i)}
        ax.plot(radius, [1], "x", transform=ax.get_xaxis_transform(), clip_on=False, **look)
    if any(len(radius) for _, radius in unbounded):
        entries.append((Line2D([], [], ls="", marker="x", color=style.GREY), UNBOUNDED))
    return entries


def _endless_marks(ax: Axes, series: Sequence[Series], end: float) -> None:
    """Apart from the curves, at a tick of their own."""
    at, edge = (end**1.17, end**1.25) if end > LONGEST_LINEAR else (1.2 * end, 1.28 * end)
    for i, each in enumerate(series):
        if each.endless is not None:
            size = max(4, 8 - 1.5 * i) ** 2
            ax.scatter([at], [each.endless], size, zorder=2, clip_on=False, **style.series(i))
    ticks = list(ax.get_xticks())
    ax.set_xticks([*ticks, at], list(map(flips_text, [*ticks, math.inf])))
    ax.set_xlim(right=edge)


def _places(count: int) -> Array:
    """The middle of each bar of a group."""
    return (np.arange(count) - (count - 1) / 2) * _bar_width(count)


def _bar_width(count: int) -> float:
    return _GROUP_WIDTH / max(count, 1.6)


def _bars(ax: Axes, series: Sequence[Series], spell: Spell) -> Entries:
    entries: Entries = []
    count = len(series)
    for i, (each, place) in enumerate(zip(series, _places(count), strict=True)):
        known = np.isfinite(each.values)
        x, width = each.radii + place, 0.92 * _bar_width(count)
        ax.bar(x[known], each.values[known], width, **style.bar(i))
        entries.append((style.bar_sample(i), each.name))
        for at, value in zip(x, each.values, strict=True):
            if not math.isnan(value):
                # At its foot, where it is not taken for the figure of a floor.
                text = UNBOUNDED if math.isinf(value) else spell(value)
                _write(ax, text, at, 0, 8, upright=count > 3 or math.isinf(value))
        if len(each.radii) == 1:
            _write(ax, UNASKED, 1 + place, 0, 8, upright=True)
    ax.set_xticks([0, 1], ["0 (no attack)", "1"])
    ax.set_xlim(-0.55, 1.55)
    return entries


def _floor_marks(ax: Axes, floors: Sequence[Floor], bars: int, spell: Spell) -> Entries:
    """A dash across each group of bars, or across the one bar that the floor belongs to."""
    entries: Entries = []
    for i, floor in enumerate(floors):
        is_own = floor.owner is not None and len(floors) > 1
        middle = _places(bars)[floor.owner] if is_own else 0
        reach = 0.6 * _bar_width(bars) if is_own else 0.45
        x = np.add.outer(floor.radii[:2] + middle, [-reach, reach, np.nan])
        # In ink, as a bar's own colour would not show on it.
        look = _floor_look(floor._replace(owner=None), i)
        (line,) = ax.plot(x.ravel(), floor.values[:2].repeat(3), **look)
        name = _floor_name(floor, spell)
        if name == floor.name and np.isfinite(floor.values[:2]).all():
            name += f": {spell(floor.values[1])} under attack"
        entries.append((line, name))
    return entries


def _write(ax: Axes, text: str, x: float, y: float, above: float, *, upright: bool = False) -> None:
    ax.annotate(
        text,
        (x, y),
        (0, above),
        textcoords="offset points",
        ha="center",
        va="bottom" if above > 0 else "top",
        size="small",
        color=style.INK,
        rotation=90 * upright,
        bbox={**style.BACKING, "pad": 2, "alpha": 1},
    )
