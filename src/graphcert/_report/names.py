"""The names of nodes, placed so that none covers another."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection

from graphcert._report import style
from graphcert._types import Array

_TURNS = np.pi * np.arange(16) / 8
_AROUND = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)])
# In points, from a node's rim. A name at the second distance gets a line to its node.
_GAPS = (2, 14)
_LEADER: dict[str, Any] = {"color": style.INK, "linewidth": 0.6}


class Name(NamedTuple):
    text: str
    at: Array
    # Of its node, in points; 0 puts the name inside.
    radius: float
    # The direction in which the fewest edges leave.
    away: Array
    is_bold: bool = False


class Names(Artist):
    """Places them in the order given, and hides those that find no room.

    It works at each drawing, since only then is the size of the axes known.
    """

    zorder = 4.5

    def __init__(self, ax: Axes, names: Sequence[Name], marks: Array, radii: Array) -> None:
        """Names keep off the discs of these radii at `marks`, where they can."""
        super().__init__()
        self._ax, self._names, self._marks, self._radii = ax, names, marks, radii
        self._texts = [
            ax.annotate(
                name.text,
                tuple(name.at),
                (0, 0),
                textcoords="offset points",
                ha="center",
                va="center" if name.radius else "center_baseline",
                size="small" if name.radius else "x-small",
                weight="bold" if name.is_bold else "normal",
                bbox=style.BACKING if name.radius else None,
                zorder=5,
                in_layout=False,
                **style.LITERAL,
            )
            for name in names
        ]
        self.set_in_layout(False)
        ax.add_artist(self)

    def draw(self, renderer: RendererBase) -> None:
        point, to_pixels = float(np.asarray(renderer.points_to_pixels(1))), self._ax.transData
        discs = to_pixels.transform(self._marks), np.outer(self._radii * point, [0.85, 0.85])
        taken, leaders = (np.empty((0, 2)), np.empty((0, 2))), []
        low, high = self._ax.bbox.get_points()
        for name, text in zip(self._names, self._texts, strict=True):
            text.set(visible=True)
            half = np.array(text.get_window_extent(renderer).size) / 2 + point * bool(name.radius)
            node, places = to_pixels.transform(name.at), _offsets(name, half / point)
            middles = node + places * point
            is_free = ~_overlaps(middles, half, *taken).any(axis=1)
            if name.radius:
                is_free &= ((middles - half >= low) & (middles + half <= high)).all(axis=1)
            if not is_free.any():
                text.set(visible=False)
                continue
            best = np.where(is_free, _overlaps(middles, half, *discs).sum(axis=1), np.inf).argmin()
            text.set_position(places[best])
            taken = np.vstack([taken[0], middles[best]]), np.vstack([taken[1], half])
            if best >= len(_AROUND):
                end = node.clip(middles[best] - half, middles[best] + half)
                rim = node + (end - node) * name.radius * point / np.hypot(*(end - node))
                leaders.append(to_pixels.inverted().transform([rim, end]))
        LineCollection(leaders, transform=to_pixels, figure=self.figure, **_LEADER).draw(renderer)


def _offsets(name: Name, half: Array) -> Array:
    """Where the middle of a name may go, in points from its node, the best place first."""
    if not name.radius:
        return np.zeros((1, 2))
    around = _AROUND[np.argsort(-_AROUND @ name.away, kind="stable")]
    corner = np.clip(1.5 * around, -1, 1) * half
    return np.concatenate([around * (name.radius + gap) + corner for gap in _GAPS])


def _overlaps(middles: Array, half: Array, others: Array, halves: Array) -> Array:
    """Of each box with each other box."""
    return np.asarray((np.abs(middles[:, None] - others) < half + halves).all(axis=2))
