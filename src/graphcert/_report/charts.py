"""Charts of certified figures and of intervals, drawn on the axes that they are given."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from graphcert._report import curves, style
from graphcert._report.budgets import climb
from graphcert._report.curves import LONGEST_LINEAR, Floor, Series
from graphcert._report.grids import DOWN, UNBOUNDED, UP, flips_text, real
from graphcert._report.notes import BASELINES, UNASKED
from graphcert._results.figures import ACCURACY, Figure, Spread
from graphcert._results.floor import edge_blind_at
from graphcert._results.results import Results
from graphcert._results.tally import Counts, Radii, Tally, up_to
from graphcert._text import one_line, percent
from graphcert._threats.budget import Budget
from graphcert._threats.threat import Threat
from graphcert._types import Array
from graphcert._wording import counted

if TYPE_CHECKING:
    from graphcert._results.certificate import Certificate
    from graphcert._results.evaluation import Evaluation

_MOST_TICKS = 12
_MOST_DEGREE_GROUPS = 6
_RADII = (1, 2, 3, 4, 5, 7, 10, 14, 20, 30, 50)
# More lines than this hide each other, and make the page heavy.
_MOST_DRAWN = 300
_OUTLINE: dict[str, Any] = {"color": style.COLOURS[4], "linewidth": 2.5, "zorder": 3}
_ENDLESS: dict[str, Any] = {"color": "#98a2b3", "linestyle": ":", "lw": 0.8, "zorder": 1}


class AccuracyCurve(NamedTuple):
    """The radii of the graphs that count, out of `total` graphs."""

    name: str
    radii: Array
    total: int
    # Whether some radii are only lower bounds.
    partial: bool
    # The largest radius at which the curve is known.
    tried: float
    # Whether it ends only because the run was asked about no more flips.
    cut: bool
    tally: Tally

    @classmethod
    def of(cls, name: str, radii: Radii, tally: Tally) -> "AccuracyCurve":
        low, cut = np.sort(radii.low[tally.counted]), radii.horizon < math.inf
        name = tally.marked(name, radii.key)
        return cls(name, low, tally.total, not radii.exact, radii.tried, cut, tally)

    def shares(self, flips: Array) -> Array:
        return np.asarray((len(self.radii) - np.searchsorted(self.radii, flips)) / self.total)

    def series(self, end: int) -> Series:
        finite, last = self.radii[np.isfinite(self.radii)], min(self.tried, end)
        corners = np.concatenate([np.arange(min(end, LONGEST_LINEAR)), finite, finite + 1, [last]])
        flips = np.unique(corners[corners <= last])
        endless = float(self.shares(np.array(math.inf))) if self.tried == math.inf else None
        return Series(self.name, flips, self.shares(flips), endless)

    def floor(self, baselines: Mapping[str, float], key: str, radii: Array) -> Floor | None:
        """Named after the baseline that sets it."""
        if "majority" not in baselines:
            return None
        threat, majority = self.tally.threat, baselines["majority"]
        # As in `Figure.edge_blind`. A run that lacks the key is drawn against flips anywhere.
        is_attacked = not self.tally.method.task.has_intervals
        key = key if key in threat.keys or "+" in key else "any"
        found = (edge_blind_at(baselines, threat, {key: int(n) * is_attacked}) for n in radii)
        blind = np.array([share or 0 for share in found])
        best = {"edge_blind" if share > majority else "majority" for share in blind}
        name = f"floor ({BASELINES[best.pop()]})" if len(best) == 1 else "floor"
        return Floor(name, radii, np.maximum(blind, majority))


def key_name(threat: Threat, key: str, *, alone: bool) -> str:
    return "certified" if alone else threat.words(key)


def steps_name(threat: Threat, keys: Sequence[str]) -> str:
    """What the axis of budgets counts."""
    return threat.words(keys[0]) if len(keys) == 1 else threat.noun


def measure(labelled: bool, noun: str = "graph") -> str:
    return "certified accuracy" if labelled else f"share of {noun}s certified"


def shared_baselines(runs: Iterable[Results]) -> list[dict[str, float]]:
    """Those of each run. A run without any takes those of another on the same graphs. Against
    attacks on nodes they depend on the regions, so these must be the same too."""
    listed = list(runs)

    def lends(other: Results, run: Results) -> bool:
        threat = run._method.threat
        is_moved = threat.changes_nodes(dict.fromkeys(threat.default_keys, 1))
        if is_moved and run._method.all_regions() != other._method.all_regions():
            return False
        return [(c.name, c.y) for c in run] == [(c.name, c.y) for c in other]

    having = [run for run in listed if ACCURACY.baselines(run)]
    sources = (
        run if ACCURACY.baselines(run) else next((o for o in having if lends(o, run)), run)
        for run in listed
    )
    return list(map(ACCURACY.baselines, sources))


def accuracy_curves(
    ax: Axes,
    lines: Sequence[AccuracyCurve],
    baselines: Mapping[str, float] | Sequence[Mapping[str, float]],
    threat: Threat,
    keys: Sequence[str],
    *,
    labelled: bool,
    anchored: bool,
    x: str,
    noun: str = "graph",
) -> None:
    """`baselines` are those of one run, whose `keys` the lines are of; or else those of each
    line's run, and there is one key."""
    finite = [line.radii[np.isfinite(line.radii)] for line in lines]
    end = max(4, 1 + int(max(radii.max(initial=0) for radii in finite)))
    if all(line.cut for line in lines):
        end = max(1, *(int(line.tried) for line in lines))
    radii = np.unique([*range(min(end, LONGEST_LINEAR)), end])
    if isinstance(baselines, Mapping):
        named = [(f"against {threat.words(k)}", lines[0].floor(baselines, k, radii)) for k in keys]
        floors = _distinct(named)
        if len(lines) < len(keys):  # One line stands for several keys.
            floors = [floor._replace(owner=None) for floor in floors]
    else:
        each = zip(lines, baselines, strict=True)
        floors = _distinct([(f"of {c.name}", c.floor(own, keys[0], radii)) for c, own in each])
    curves.draw(ax, [line.series(end) for line in lines], floors, percent, percent)
    share_axis(ax)
    style.label_axes(ax, x, measure(labelled, noun))
    partial = any(line.partial for line in lines)
    short = end > 1 and any(line.cut and line.tried < end for line in lines)
    style.mark(ax, anchored, {"lower bounds": partial, "verified runs end at their budget": short})


def _distinct(named: Sequence[tuple[str, Floor | None]]) -> list[Floor]:
    """Each curve has words for it, and may have a floor. A floor that is not that of all curves
    says whose it is."""
    alike: dict[bytes, list[tuple[int, str, Floor]]] = {}
    for place, (words, floor) in enumerate(named):
        if floor is not None and not np.isnan(floor.values).all():
            alike.setdefault(floor.values.round(12).tobytes(), []).append((place, words, floor))
    floors = []
    for (place, words, floor), *others in alike.values():
        if len(others) + 1 < len(named):
            whose = ", ".join([words, *(each.partition(" ")[2] for _, each, _ in others)])
            floor = floor._replace(name=f"floor {whose}", owner=None if others else place)
        floors.append(floor)
    return floors


def share_axis(ax: Axes) -> None:
    ax.set_ylim(0, 1.08)
    ax.set_yticks(np.linspace(0, 1, 6))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.grid(axis="y", color=style.FAINT)
    ax.set_axisbelow(True)


def heatmap(
    ax: Axes,
    table: Counts,
    total: int,
    threat: Threat,
    *,
    what: str,
    anchored: bool,
    floor: Callable[[Budget], float | None] = lambda _: None,
) -> None:
    """The table's first key runs along x and its second along y. `floor` gives it at a budget."""
    shares = table.counts.T / total if total else np.full(table.counts.T.shape, np.nan)
    if table.unasked is not None:
        shares = np.where(table.unasked.T, np.nan, shares)
        ax.set_facecolor("#d0d5dd")
    height, width = shares.shape
    mesh = ax.pcolormesh(
        np.arange(width + 1) - 0.5,
        np.arange(height + 1) - 0.5,
        shares,
        cmap="Blues",
        vmin=0,
        vmax=1,
        edgecolors="white" if shares.size <= 900 else "face",
        linewidth=0.6,
    )
    for axis, levels in zip((ax.xaxis, ax.yaxis), table.levels, strict=True):
        shown = range(0, len(levels), math.ceil(len(levels) / _MOST_TICKS))
        axis.set_ticks(shown, [flips_text(levels[i]) for i in shown])
    ax.tick_params(length=0)
    if max(len(flips_text(level)) for level in table.levels[0]) * min(width, _MOST_TICKS) > 40:
        ax.tick_params("x", labelrotation=45)
    if max(shares.shape) <= _MOST_TICKS:
        size = "medium" if width <= 6 else "small" if width <= 9 else "x-small"
        for (row, column), share in np.ndenumerate(shares):
            if not math.isnan(share):
                # 100 and 0 are kept for all and none.
                text = "<1" if 0 < share < 0.01 else f"{min(100 * share, 99 + (share == 1)):.0f}"
                colour = "white" if share > 0.55 else style.INK if share else style.GREY
                ax.text(column, row, text, ha="center", va="center", color=colour, size=size)
    bar = ax.figure.colorbar(mesh, ax=ax, format=PercentFormatter(1, decimals=0), label=what)
    bar.ax.spines[:].set_visible(False)
    style.label_axes(ax, *map(threat.words, table.keys))
    ax.spines[:].set_visible(False)
    # Of a mixed budget each part counts by itself.
    x, y = (
        np.array([floor({key: n}) for n in levels], float)
        for key, levels in zip(table.keys, table.levels, strict=True)
    )
    floors, remark = np.minimum.outer(y, x), ""
    if not np.isnan(floors).any():
        low, high = floors.min(), floors.max()
        name = f"the floor of {percent(low)}" + (f" to {percent(high)}" if high > low else "")
        reached = shares >= floors - 1e-12
        _outline(ax, reached)
        for level in {low, high}:
            bar.ax.axhline(level, **_OUTLINE)
        remark = f"outlined: at least {name}" if reached.any() else f"all below {name}"
    style.mark(ax, anchored, {f"grey: {UNASKED}": table.unasked is not None, remark: bool(remark)})


def _outline(ax: Axes, cells: Array) -> None:
    padded, sides = np.pad(cells, 1), []
    for y, x in np.argwhere(padded[1:-1, 1:] != padded[1:-1, :-1]) - 0.5:
        sides.append([(x, y), (x, y + 1)])
    for y, x in np.argwhere(padded[1:, 1:-1] != padded[:-1, 1:-1]) - 0.5:
        sides.append([(x, y), (x + 1, y)])
    look = {"capstyle": "projecting", "clip_on": False, **_OUTLINE}
    ax.add_collection(LineCollection(sides, **look), autolim=False)


def front(
    ax: Axes,
    labels: Sequence[str],
    points: Sequence[Sequence[float]],
    *,
    anchored: bool,
    remark: str = "",
) -> None:
    """The corners of a front over two keys, and the budgets below them."""
    corners = np.array(sorted(map(tuple, points)), float).reshape(-1, 2)
    finite = np.where(np.isfinite(corners), corners, 0).max(axis=0, initial=0)
    ends = np.maximum(np.ceil(finite * 1.15), finite + 1).clip(2)
    for axis, end, endless in zip((ax.xaxis, ax.yaxis), ends, np.isinf(corners).T, strict=True):
        ticks = MaxNLocator(integer=True, steps=[1, 2, 5, 10]).tick_values(0, end)
        last = end * 0.93 if endless.any() else end
        shown = [t for t in ticks if 0 <= t <= last]
        labelled = {tick: flips_text(tick) for tick in shown}
        if endless.any():
            labelled[end] = "all"
        axis.set_ticks(list(labelled), list(labelled.values()))
    if len(corners):
        x, y = np.minimum(corners, ends).T
        outline = np.r_[0, x, x[-1]], np.r_[y[0], y, 0]
        colour = style.COLOURS[0]
        ax.fill_between(*outline, step="pre", color=colour, alpha=0.15, linewidth=0)
        ax.plot(*outline, drawstyle="steps-pre", color=colour, lw=2.5, zorder=3, clip_on=False)
        ax.plot(x, y, "o", color=colour, ms=8 if len(x) < 40 else 2, zorder=3, clip_on=False)
    else:
        middle = {"ha": "center", "transform": ax.transAxes}
        ax.text(0.5, 0.5, "abstains: nothing is certified", color=style.GREY, **middle)  # type: ignore[arg-type]
    ax.set(xlim=(0, ends[0]), ylim=(0, ends[1]))
    style.label_axes(ax, *labels)
    style.mark(ax, anchored, {remark: bool(remark)})


class FigureCurve(NamedTuple):
    """A figure and its floor at rising radii. NaN where there is none."""

    name: str
    radii: Array
    values: Array
    floors: Array

    @classmethod
    def of(cls, name: str, evaluation: "Evaluation", figure: Figure, key: str) -> "FigureCurve":
        evaluation._check_budget({key: 1})
        ladder = up_to(_RADII, (tally := evaluation._tallies[0]).horizon(key))
        radii = [0, *climb(evaluation, key, ladder)]
        readings = [evaluation._reading(figure, tally.narrowed({key: radius})) for radius in radii]
        means = [[(each or Spread(())).mean for each in (r.value, r.floor)] for r in readings]
        return cls(tally.marked(name, key), np.array(radii), *np.array(means).T)


def figure_curves(
    ax: Axes, lines: Sequence[FigureCurve], figure: Figure, *, x: str, anchored: bool
) -> None:
    # A curve that ends early has the floor of the longer ones, if it agrees as far as it goes.
    longest = sorted(lines, key=lambda line: -len(line.radii))

    def floor(line: FigureCurve) -> Floor:
        agree = (c for c in longest if np.array_equal(c.floors[: len(line.floors)], line.floors))
        whole = next(agree, line)
        return Floor("floor", whole.radii, whole.floors)

    floors = _distinct([(f"of {line.name}", floor(line)) for line in lines])
    series = [Series(line.name, line.radii, line.values) for line in lines]
    towards = DOWN if figure.higher_is_better else UP
    curves.draw(ax, series, floors, lambda value: real(value, towards), real)
    ax.set_ylim(0, 1.08 if figure.higher_is_better else ax.get_ylim()[1] * 1.1)
    ax.grid(axis="y", color=style.FAINT)
    ax.set_axisbelow(True)
    style.label_axes(ax, x, figure.name + ("" if figure.higher_is_better else " (lower is better)"))
    style.mark(ax, anchored)


def under_attack(
    ax: Axes,
    *,
    shares: Mapping[str, Mapping[float, float]],
    floors: Mapping[float, float | None],
    x: str,
    anchored: bool,
) -> None:
    """Marks at the radii that were attacked, which `floors` lists, and nothing between them.

    `shares` has the certified ones, then those under attack, then any others. A band joins the
    first two.
    """
    entries: list[tuple[Artist, str]] = []
    for i, (name, own) in enumerate(shares.items()):
        if own:
            look = {"ls": "", "ms": 9 - 1.5 * i, "clip_on": False, **style.series(i)}
            entries.append((ax.plot(list(own), list(own.values()), **look)[0], name))
    below, above, *_ = shares.values()
    for radius in (r for r in below if below[r] < above.get(r, 0)):
        ax.vlines(radius, below[radius], above[radius], style.COLOURS[0], lw=9, alpha=0.2)
    if known := {radius: floor for radius, floor in floors.items() if floor is not None}:
        floor = Floor("floor", np.array(list(known)), np.array(list(known.values())))
        entries += curves.floor_lines(ax, [floor], percent)
    curves.flips_axis(ax, max(floors))
    share_axis(ax)
    style.label_axes(ax, x, "accuracy")
    style.legend(ax, entries)
    style.mark(ax, anchored)


def intervals(ax: Axes, evaluation: "Evaluation", budget: Budget) -> None:
    """Values against their truths; scores, and values without truths, in rising order."""
    every = [certificate for run in evaluation.runs for certificate in run]
    known, classes = [c for c in every if c.y is not None], evaluation._task.classes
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
            ax, f"rank by {what}{' in its class' if known else ''}", f"interval of the {what}"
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
        ax, evaluation.anchored, {f"{drawn:,} of {total:,} graphs, evenly spaced": drawn < total}
    )


def _spaced(ranked: Sequence["Certificate"], most: int) -> list["Certificate"]:
    places = np.linspace(0, len(ranked) - 1, min(most, len(ranked))).round().astype(int)
    return [ranked[place] for place in places]


def _span(numbers: Array) -> tuple[float, float]:
    low, high = (float(numbers.min()), float(numbers.max())) if len(numbers) else (0, 0)
    margin = 0.05 * (high - low or abs(high) or 1)
    return low - margin, high + margin


def by_degree(
    ax: Axes,
    *,
    hits: Mapping[str, Array],
    sizes: Array,
    floors: Mapping[str, float],
    anchored: bool,
) -> None:
    """`sizes` counts the nodes of degree 0, 1, 2 to 3 and so on, and `hits` some of them."""
    groups = _degree_groups(sizes)
    totals, height = np.array([sizes[group].sum() for group in groups]), 0.8 / len(hits)
    entries: list[tuple[Artist, str]] = []
    for i, (name, counts) in enumerate(hits.items()):
        shares = np.array([counts[group].sum() for group in groups]) / totals
        rows = np.arange(len(groups)) + (i - (len(hits) - 1) / 2) * height
        ax.barh(rows, shares, height, **style.bar(i))
        entries.append((style.bar_sample(i), name))
    for (name, floor), dashes in zip(floors.items(), ("--", ":", "-."), strict=False):
        if floor:
            rule = ax.axvline(floor, color=style.INK, ls=dashes, lw=1.3)
            entries.append((rule, f"{name}, on all nodes: {percent(floor)}"))
    ticks = []
    for group, total in zip(groups, totals.tolist(), strict=True):
        least, most = (1 << group[0]) // 2, (1 << group[-1]) - 1
        span = f"{least:,}" if least == most else f"{least:,} to {most:,}"
        ticks.append(f"{span} ({counted(total, 'node')})")
    ax.set_yticks(range(len(groups)), ticks)
    ax.set(xlim=(0, 1), ylim=(len(groups) - 0.5, -0.5), xticks=[0, 0.5, 1], axisbelow=True)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.grid(axis="x", color=style.FAINT)
    ax.tick_params("y", length=0)
    style.label_axes(ax, "share of these nodes", "degree")
    style.legend(ax, entries, across_figure=True)
    style.mark(ax, anchored)


def _degree_groups(sizes: Array) -> list[list[int]]:
    """The bins that hold a node. Of too many, the smallest neighbours are joined."""
    groups = [[k] for k in np.flatnonzero(sizes).tolist()]
    while len(groups) > _MOST_DEGREE_GROUPS:
        at = min(range(len(groups) - 1), key=lambda i: sizes[groups[i] + groups[i + 1]].sum())
        groups[at : at + 2] = [groups[at] + groups[at + 1]]
    return groups
