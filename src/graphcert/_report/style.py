"""What all plots share. Series differ in shape as well as in colour."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Patch
from matplotlib.transforms import blended_transform_factory

from graphcert._errors import GraphCertError
from graphcert._text import one_line

# From Okabe and Ito's palette for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#806600")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "h")
INK, GREY, FAINT = "#1c2430", "#667085", "#e4e7ec"
# Users' text is never read as mathtext or TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
# Behind text that a line may cross.
BACKING: dict[str, Any] = {"facecolor": "white", "linewidth": 0, "pad": 0.8, "alpha": 0.85}
_HATCHES = ("", "//", "..", "\\\\", "xx", "--")


def axes(ax: Axes | None) -> Axes:
    """The user's, or else those of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        return pyplot.figure(layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise GraphCertError(f"ax must be one Matplotlib Axes; got {type(ax).__name__}.")
    return ax


def series(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def bar(index: int) -> dict[str, Any]:
    look = {"facecolor": series(index)["color"], "edgecolor": "white", "linewidth": 0}
    return {**look, "hatch": _HATCHES[index % len(_HATCHES)]}


def bar_sample(index: int) -> Patch:
    return Patch(**bar(index))


def label_axes(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(one_line(x, 60), **LITERAL)
    ax.set_ylabel(one_line(y, 60), **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)


def mark(ax: Axes, anchored: bool, notes: Mapping[str, bool] = {}) -> None:
    """Say what must not be missed, in a corner that the user's own title leaves alone.

    `notes` has each remark with whether it applies.
    """
    said = ["anchored certificates"] if anchored else []
    said += [note for note, applies in notes.items() if applies]
    if text := ("; " if sum(map(len, said)) < 45 else "\n").join(said):
        ax.set_title(text, loc="right", fontsize="small", color=GREY, **LITERAL)


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]], *, across_figure: bool = False) -> None:
    """Below the axes, where it hides nothing; or inside, if no layout would make room below."""
    if not entries:
        return
    figure = ax.figure.figure
    points = 72 * figure.get_figwidth() * (0.9 if across_figure else ax.get_position().width)
    letters = max(24, int(points / (0.52 * FontProperties(size="small").get_size_in_points())))
    names = [textwrap.fill(one_line(name, 90), letters - 6) or " " for _, name in entries]
    lengths = [len(name) + 6 for name in names]
    fitting = letters // max(lengths)
    place: dict[str, Any] = {"loc": "best", "framealpha": 0.85, "edgecolor": "none"}
    if figure.get_layout_engine() or not ax.axison:
        x = figure.transFigure if across_figure else ax.transAxes
        place = {
            "loc": "upper center",
            "bbox_to_anchor": (0.5, 0),
            "bbox_transform": blended_transform_factory(x, ax.transAxes),
            "borderaxespad": 4.4 if ax.axison else 0,
            "ncols": len(names) if sum(lengths) <= letters else max(1, min(4, fitting)),
            "frameon": False,
        }
    box = ax.legend(
        [handle for handle, _ in entries],
        # The names come afterwards: one that starts with _ would be left out.
        ["-"] * len(entries),
        fontsize="small",
        columnspacing=1.2,
        **place,
    )
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, **LITERAL)
