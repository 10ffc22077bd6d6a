"""Charts of certified figures and of intervals, drawn on the axes that they are given."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator, PercentFormatter

from graphcert._report import style
from graphcert._report.budgets import climb
from graphcert._report.grids import UNBOUNDED, flips_text
from graphcert._report.notes import BASELINES, UNASKED
from graphcert._results.figures import ACCURACY, Figure, Spread
from graphcert._results.floor import edge_blind_at
from graphcert._results.results import Results
from graphcert._results.tally import Counts, Radii, Tally, up_to
from graphcert._text import one_line
from graphcert._threats.budget import Budget
from graphcert._threats.threat import Threat
from graphcert._types import Array

if TYPE_CHECKING:
    from graphcert._results.certificate import Certificate
    from graphcert._results.evaluation import Evaluation

# Past this radius the axis is logarithmic, so that small radii stay legible beside large ones.
_LONGEST_LINEAR = 30
_MOST_TICKS = 12
_RULE: dict[str, Any] = {"color": style.GREY, "lw": 1.2, "zorder": 1.8}
_RADII = (1, 2, 3, 4, 5, 7, 10, 14, 20, 30, 50)
# More lines than this hide each other, and make the page heavy.
_MOST_DRAWN = 300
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
    cut: bool = False

    @classmethod
    def of(cls, name: str, radii: Radii, tally: Tally) -> "AccuracyCurve":
        counted = np.sort(radii.low[tally.counted])
        cut = radii.horizon < math.inf
        return cls(
            tally.marked(name, radii.key), counted, tally.total, not radii.exact, radii.tried, cut
        )

    def shares(self, flips: Array) -> Array:
        return np.asarray((len(self.radii) - np.searchsorted(self.radii, flips)) / self.total)


def measure(labelled: bool, noun: str = "graph") -> str:
    return "certified accuracy" if labelled else f"share of {noun}s certified"


def shared_baselines(runs: Iterable[Results]) -> dict[str, float]:
    """The baselines on which all the runs agree; others would describe only some of them."""
    first, *others = map(ACCURACY.baselines, runs)
    if all(other == first for other in others):
        return dict(first)
    # The figures under attack are the steps of one curve, so they are shared whole or not at all.
    unattacked = (key for key in ("majority", "edge_blind") if key in first)
    return {key: first[key] for key in unattacked if all(o.get(key) == first[key] for o in others)}


def accuracy_curves(
    ax: Axes,
    lines: Sequence[AccuracyCurve],
    baselines: Mapping[str, float],
    threat: Threat,
    keys: Sequence[str],
    *,
    labelled: bool,
    anchored: bool,
    x: str,
    noun: str = "graph",
) -> None:
    finite = [line.radii[np.isfinite(line.radii)] for line in lines]
    end = max(4, 1 + int(max(radii.max(initial=0) for radii in finite)))
    if all(line.cut for line in lines):
        end = max(1, *(int(line.tried) for line in lines))
    entries: list[tuple[Artist, str]] = []
    for i, (line, radii) in enumerate(zip(lines, finite, strict=True)):
        corners = np.concatenate([np.arange(min(end, _LONGEST_LINEAR)), radii, radii + 1, [end]])
        flips = np.unique(corners[corners <= min(line.tried, end)])
        # A curve ends where it reaches zero.
        flips = flips[: np.count_nonzero(line.shares(flips)) + 1]
        marked = np.searchsorted(flips, np.geomspace(1, end + 1, 14).round() - 1)
        (drawn,) = ax.plot(
            flips,
            line.shares(flips),
            # Between two whole radii, the larger one's figure is the one that is proven.
            drawstyle="steps-pre",
            markevery=None
            if end <= _LONGEST_LINEAR
            else np.unique(marked[marked < len(flips)]).tolist(),
            # Earlier lines are wider, and so stay visible under later ones.
            linewidth=max(1.2, 2.6 - 0.5 * i),
            markersize=max(3.5, 6.5 - i),
            clip_on=False,
            **style.series(i),
        )
        entries.append((drawn, line.name))
    if "edge_blind" in baselines:
        entries += _edge_blind(ax, baselines, threat, keys, end)
    if "majority" in baselines:
        entries.append((ax.axhline(baselines["majority"], ls=":", **_RULE), BASELINES["majority"]))
    flips_axis(ax, end)
    share_axis(ax)
    style.label_axes(ax, x, measure(labelled, noun))
    style.legend(ax, entries)
    partial, cut = any(line.partial for line in lines), any(line.cut for line in lines)
    style.mark(ax, anchored, {"lower bounds": partial, "verified curves end at their budget": cut})


def _edge_blind(
    ax: Axes, baselines: Mapping[str, float], threat: Threat, keys: Sequence[str], end: int
) -> list[tuple[Artist, str]]:
    """A rule for the keys that cannot move that model, and a curve for each key that attacks it.
    Where it was not measured under the attack, nothing is known to survive, and none is drawn."""
    name, entries = BASELINES["edge_blind"], list[tuple[Artist, str]]()
    attacks = [key for key in keys if threat.changes_nodes({key: 1})]
    if len(attacks) < len(keys):
        rule = ax.axhline(baselines["edge_blind"], ls="--", **_RULE)
        entries.append((rule, f"{name}, under edge flips" if attacks else name))
    flips = sorted({*range(min(end, _LONGEST_LINEAR)), end})
    for key in attacks:
        shares = np.array([edge_blind_at(baselines, threat, {key: n}) for n in flips], float)
        if not np.isnan(shares[1:]).all():
            dashes = (0, (4, 2, *(1, 2) * len(entries)))
            (drawn,) = ax.plot(flips, shares, drawstyle="steps-pre", ls=dashes, **_RULE)
            entries.append((drawn, f"{name}, under {key}"))
    return entries


def flips_axis(ax: Axes, end: float) -> None:
    if end > _LONGEST_LINEAR:
        ax.set_xscale("symlog", linthresh=2, linscale=0.6)
        steps = (1, 2, 5) if end < 1_000 else (1,)
        ticks = [step * 10**k for k in range(int(math.log10(end)) + 1) for step in steps]
        ax.set_xticks([0, *[tick for tick in ticks if tick <= end][:: 1 + (end > 1e6)]])
        ax.xaxis.set_minor_locator(NullLocator())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda flips, _: f"{flips:,.0f}"))
    ax.set_xlim(0, end)


def share_axis(ax: Axes) -> None:
    ax.set_ylim(0, 1.03)
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.grid(axis="y", color=style.FAINT)
    ax.set_axisbelow(True)


def heatmap(
    ax: Axes, table: Counts, total: int, threat: Threat, *, what: str, anchored: bool
) -> None:
    """The table's first key runs along x and its second along y."""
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
        size = "small" if width <= 8 else "x-small"
        for (row, column), share in np.ndenumerate(np.nan_to_num(shares)):
            if share:
                # 100 and a blank are kept for all and none.
                text = "<1" if share < 0.01 else f"{min(100 * share, 99 + (share == 1)):.0f}"
                colour = "white" if share > 0.55 else style.INK
                ax.text(column, row, text, ha="center", va="center", color=colour, size=size)
    bar = ax.figure.colorbar(mesh, ax=ax, format=PercentFormatter(1, decimals=0), label=what)
    bar.ax.spines[:].set_visible(False)
    style.label_axes(ax, *map(threat.words, table.keys))
    ax.spines[:].set_visible(False)
    style.mark(ax, anchored, {f"grey: {UNASKED}": table.unasked is not None})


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
    style.label_axes(ax, x, figure.name + ("" if figure.higher_is_better else " (lower is better)"))
    style.legend(ax, entries)
    style.mark(ax, anchored)


def _floors(ax: Axes, lines: Sequence[FigureCurve]) -> list[tuple[Artist, str]]:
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
    used = np.flatnonzero(sizes)
    entries: list[tuple[Artist, str]] = []
    for i, (name, counts) in enumerate(hits.items()):
        look = {"linewidth": max(1.2, 2.6 - 0.5 * i), "clip_on": False, **style.series(i)}
        entries.append((ax.plot(counts[used] / sizes[used], **look)[0], name))
    for (name, floor), dashes in zip(floors.items(), ("--", ":", "-."), strict=False):
        if floor:
            rule = ax.axhline(floor, color=style.GREY, ls=dashes, lw=1.2)
            entries.append((rule, f"{name}, on all nodes"))
    names = [str(k) if k < 2 else f"{1 << k - 1}+" for k in used.tolist()]
    ticks = [f"{name}\n{size:,}" for name, size in zip(names, sizes[used], strict=True)]
    ax.set_xticks(range(len(used)), ticks)
    share_axis(ax)
    style.label_axes(ax, "", "share of nodes")
    style.legend(ax, entries)
    style.mark(ax, anchored)
