"""What all plots share. Series differ in shape as well as in colour."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from graphcert._text import one_line

# From Okabe and Ito's palette for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#806600")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "h")
INK, GREY, FAINT = "#1c2430", "#667085", "#e4e7ec"
# Users' text is never read as mathtext or TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def series(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def label_axes(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(one_line(x, 60), **LITERAL)
    ax.set_ylabel(one_line(y, 60), **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)


def mark(ax: Axes, anchored: bool, notes: Mapping[str, bool] = {}) -> None:
    """Say what must not be missed, in a corner that the user's own title leaves alone.

    `notes` has each remark with whether it applies.
    """
    said = ["anchored certificates"] if anchored else []
    if text := "; ".join(said + [note for note, applies in notes.items() if applies]):
        ax.set_title(text, loc="right", fontsize="small", color=GREY, **LITERAL)


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    """Below the axes, where it hides nothing."""
    if not entries:
        return
    names = [one_line(name, 50) for _, name in entries]
    box = ax.legend(
        [handle for handle, _ in entries],
        # The names come afterwards: one that starts with _ would be left out.
        ["-"] * len(entries),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=4.2 if ax.axison else 0,
        ncols=max(1, min(4, 60 // (max(map(len, names)) + 4))),
        frameon=False,
        fontsize="small",
        columnspacing=1.2,
    )
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, **LITERAL)
