"""The candidates of a tuning, as a plot."""

from collections.abc import Mapping, Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from graphcert._report import style
from graphcert._results.figures import ACCURACY
from graphcert._tuning.goals import Goal
from graphcert._tuning.validation import Trial


def draw_trials(
    ax: Axes,
    trials: Sequence[Trial],
    best: Trial,
    goal: Goal,
    baselines: Mapping[str, float],
    attacks_nodes: bool,
) -> None:
    entries: list[tuple[Artist, str]] = []
    complete = [trial for trial in trials if trial.state == "complete"]
    for name, shown, marker, area in (
        ("candidates", complete, "o", 40),
        ("chosen", [best], "*", 220),
    ):
        x, y = [t.validation_score for t in shown], [t.validation_accuracy for t in shown]
        colour = style.COLOURS[len(entries)]
        entries.append((ax.scatter(x, y, area, colour, marker=marker, zorder=3), name))
    if baselines:
        blind = baselines["edge_blind"]
        rule = ax.axhline(blind, color=style.GREY, ls=":", lw=1.3)
        entries.append((rule, f"edge-blind model, no attack: {goal.show_figure(blind)}"))
    if baselines and goal.kind != "score":
        name, floor = "floor", (max if goal.figure.higher_is_better else min)(baselines.values())
        if attacks_nodes:  # Tuning does not measure the edge-blind model under such an attack.
            name, floor = "constant answer", baselines["majority"]
        rule = ax.axvline(floor, color=style.INK, ls="--", lw=1.3)
        entries.append((rule, f"{name}: {goal.show_figure(floor)}"))
    for axis in (ax.xaxis, ax.yaxis) if goal.figure == ACCURACY else ():
        axis.set_major_formatter(PercentFormatter(1))
    if goal.kind == "score":
        ax.xaxis.set(major_locator=MaxNLocator(integer=True), major_formatter="{x:,.0f}")
    ax.margins(0.1)
    style.label_axes(ax, "", f"smoothed {goal.uncertified_name}")
    ax.set_xlabel(str(goal), wrap=True, **style.LITERAL)
    style.legend(ax, entries)
