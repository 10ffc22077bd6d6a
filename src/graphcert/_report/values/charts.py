"""Charts of intervals and of their figures, drawn on the axes that they are given."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from graphcert._report import style
from graphcert._report.charts import flips_axis
from graphcert._report.rounding import UNBOUNDED
from graphcert._results.budgets import climb
from graphcert._results.certificate import Certificate
from graphcert._results.figures import Figure, classes_of
from graphcert._results.folds import Folds, Spread
from graphcert._results.tally import Tally
from graphcert._text import one_line
from graphcert._threats.budget import Budget
from graphcert._types import Array

_RADII = (1, 2, 3, 4, 5, 7, 10, 14, 20, 30, 50)
# More lines than this hide each other, and make the page heavy.
_MOST_DRAWN = 300
_ENDLESS: dict[str, Any] = {"color": "#98a2b3", "linestyle": ":", "lw": 0.8, "zorder": 1}


class Curve(NamedTuple):
    """A figure and its floor at rising radii. NaN where there is none."""

    name: str
    radii: Array
    values: Array
    floors: Array

    @classmethod
    def of(cls, name: str, entry: Folds, figure: Figure, key: str) -> "Curve":
        entry.check_budget({key: 1})
        horizon = Tally(entry.runs[0]).horizon(key)
        ladder = [n for n in _RADII if n < horizon] + [horizon] * (0 < horizon <= _RADII[-1])
        radii = [0, *climb(entry, key, ladder)]
        readings = [entry.reading(figure, {key: radius}) for radius in radii]
        means = [[(each or Spread(())).mean for each in (r.value, r.floor)] for r in readings]
        return cls(name, np.array(radii), *np.array(means).T)


def curves(ax: Axes, lines: Sequence[Curve], figure: Figure, *, x: str, anchored: bool) -> None:
    entries: list[tuple[Artist, str]] = []
    for i, line in enumerate(lines):
        (drawn,) = ax.plot(
            line.radii,
            np.where(np.isinf(line.values), np.nan, line.values),
            # Between two radii, the larger one's figure is the one that is proven.
            drawstyle="steps-pre",
            linewidth=max(1.2, 2.6 - 0.5 * i),
            markersize=max(3.5, 6.5 - i),
            clip_on=False,
            **style.series(i),
        )
        entries.append((drawn, line.name))
    # No height stands for an unbounded figure, so its mark sits on the frame.
    endless = [(i, line.radii[np.isinf(line.values)][:1]) for i, line in enumerate(lines)]
    for i, radius in (each for each in endless if len(each[1])):
        look: dict[str, Any] = {
            "color": style.series(i)["color"],
            "ms": max(4, 11 - 2 * i),
            "clip_on": False,
        }
        ax.plot(radius, [1], "x", transform=ax.get_xaxis_transform(), **look)
    if any(len(radius) for _, radius in endless):
        entries.append((Line2D([], [], ls="", marker="x", color=style.GREY), UNBOUNDED))
    entries += _floors(ax, lines)
    flips_axis(ax, max(1, *(line.radii[-1] for line in lines)))
    ax.set_ylim(0, 1.03 if figure.higher_is_better else ax.get_ylim()[1] * 1.1)
    ax.grid(axis="y", color=style.FAINT)
    ax.set_axisbelow(True)
    style.label_axes(ax, x, figure.name + " (lower is better)" * (not figure.higher_is_better))
    style.legend(ax, entries)
    style.mark(ax, anchored)


def _floors(ax: Axes, lines: Sequence[Curve]) -> list[tuple[Artist, str]]:
    """One rule if all curves have one floor throughout; else a dashed line in each one's colour."""
    floors = np.concatenate([line.floors for line in lines])
    if np.isnan(floors).all():
        return []
    if (floors == floors[0]).all():
        return [(ax.axhline(floors[0], color=style.GREY, ls="--", lw=1.2, zorder=1.8), "floor")]
    for i, line in enumerate(lines):
        colour = style.series(i)["color"]
        ax.plot(line.radii, line.floors, drawstyle="steps-pre", color=colour, ls="--", lw=1)
    return [(Line2D([], [], color=style.GREY, ls="--", lw=1), "its floor")]


def intervals(ax: Axes, entry: Folds, budget: Budget) -> None:
    """Values against their truths; scores, and values without truths, in rising order."""
    every = [certificate for run in entry.runs for certificate in run]
    known, classes = [c for c in every if c.y is not None], classes_of(entry.runs[0])
    entries: list[tuple[Artist, str]] = []
    if known and not classes:
        chosen = _spaced(sorted(known, key=lambda c: c.y), _MOST_DRAWN)
        groups = [("value and interval", np.array([c.y for c in chosen], float), chosen)]
        first, last = groups[0][1][[0, -1]]
        (line,) = ax.plot([first, last], [first, last], color=style.INK, lw=1, zorder=3)
        entries.append((line, "truth"))
        style.label_axes(ax, "true value", "certified interval")
    else:
        named = {f"class {one_line(y, 30)}": [c for c in known if c.y == y] for y in classes}
        groups = []
        # Each class spans the whole width, so that a rare one is as easy to see.
        for name, own in (named if known else {"value and interval": every}).items():
            chosen = _spaced(sorted(own, key=lambda c: c.value), _MOST_DRAWN // 2)
            groups += [(name, (np.arange(len(chosen)) + 0.5) / len(chosen), chosen)] if own else []
        ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        ax.set_xlim(0, 1)
        what = "score" if classes else "value"
        style.label_axes(
            ax, f"rank by {what}{' in its class' * bool(known)}", f"interval of the {what}"
        )
    ends = [np.array([c.interval(budget) for c in chosen]) for *_, chosen in groups]
    values = [np.array([c.value for c in chosen]) for *_, chosen in groups]
    seen = np.concatenate(
        [*(each.ravel() for each in ends), *values, *(each.get_ydata() for each in ax.lines)]
    )
    low, high = _span(seen[np.isfinite(seen)])
    for i, ((name, xs, _), both, middles) in enumerate(zip(groups, ends, values, strict=True)):
        colour, bounded = style.series(i)["color"], np.isfinite(both).all(axis=1)
        ax.vlines(xs[bounded], *both[bounded].T, color=colour, alpha=0.45, lw=1.2)
        # An interval without an end runs into the frame.
        ax.vlines(xs[~bounded], *both[~bounded].clip(low, high).T, **_ENDLESS)
        (dots,) = ax.plot(xs, middles, ls="", ms=2.5, **style.series(i))
        entries.append((dots, name))
    if not all(np.isfinite(both).all() for both in ends):
        entries.append((Line2D([], [], **_ENDLESS), UNBOUNDED))
    ax.set_ylim(low, high)
    style.legend(ax, entries)
    drawn, total = sum(map(len, values)), len(known or every)
    style.mark(
        ax, entry.anchored, f"{drawn:,} of {total:,} graphs, evenly spaced" * (drawn < total)
    )


def _spaced(ranked: Sequence[Certificate], most: int) -> list[Certificate]:
    places = np.linspace(0, len(ranked) - 1, min(most, len(ranked))).round().astype(int)
    return [ranked[place] for place in places]


def _span(numbers: Array) -> tuple[float, float]:
    low, high = (float(numbers.min()), float(numbers.max())) if len(numbers) else (0, 0)
    margin = 0.05 * (high - low or abs(high) or 1)
    return low - margin, high + margin
