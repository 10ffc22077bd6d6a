"""Charts of certified accuracy, drawn on the axes that they are given."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator, PercentFormatter

from graphcert._report import style
from graphcert._report.summary import BASELINES, UNASKED
from graphcert._report.words import flips_text
from graphcert._results.floor import edge_blind_at
from graphcert._results.tally import Radii, Table, Tally
from graphcert._threats.threat import Threat
from graphcert._types import Array

# Past this radius the axis is logarithmic, so that small radii stay legible beside large ones.
_LONGEST_LINEAR = 30
_MOST_TICKS = 12
_RULE: dict[str, Any] = {"color": style.GREY, "lw": 1.2, "zorder": 1.8}


class Curve(NamedTuple):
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
    def of(cls, name: str, radii: Radii, tally: Tally) -> "Curve":
        counted = np.sort(radii.low[tally.counted])
        cut = radii.horizon < math.inf
        return cls(name, counted, tally.total, not radii.exact, radii.tried, cut)

    def shares(self, flips: Array) -> Array:
        return np.asarray((len(self.radii) - np.searchsorted(self.radii, flips)) / self.total)


def measure(labelled: bool, noun: str = "graph") -> str:
    return "certified accuracy" if labelled else f"share of {noun}s certified"


def curves(
    ax: Axes,
    lines: Sequence[Curve],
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
    style.mark(ax, anchored, "lower bounds" * partial, "verified curves end at their budget" * cut)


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
    ax: Axes, table: Table, total: int, threat: Threat, *, what: str, anchored: bool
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
    style.mark(ax, anchored, f"grey: {UNASKED}" * (table.unasked is not None))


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
        axis.set_ticks(
            shown + [end] * bool(endless.any()),
            [*map(flips_text, shown)] + ["all"] * bool(endless.any()),
        )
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
    style.mark(ax, anchored, remark)
