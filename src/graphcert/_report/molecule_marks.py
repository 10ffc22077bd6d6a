"""Marks and a legend, as SVG on top of RDKit's. Users' text goes in as text nodes alone."""

from collections.abc import Callable
from functools import partial
from xml.etree import ElementTree

import numpy as np

from graphcert._report import style
from graphcert._text import one_line
from graphcert._types import Array

WIDTH, HEIGHT = 480, 300
ADDED, DELETED = "#067647", "#b42318"
_FONT = "Liberation Sans, Arial, Helvetica, DejaVu Sans, sans-serif"
_LINE, _LETTER = 22, 7.2
_SIGNS = {
    "added": "M-4 0H4M0 -4V4",
    "deleted": "M-3 -3L3 3M-3 3L3 -3",
    "retyped": "M-4 -2H4M-4 2H4",
}
_COLOURS = {"added": ADDED, "deleted": DELETED, "retyped": style.INK}

Sample = Callable[[Array], object]


class Canvas:
    def __init__(self, svg: str, atoms: Array) -> None:
        """`atoms` has the place of each."""
        self._root, self._atoms = ElementTree.fromstring(svg), atoms
        self._taken = list(atoms)
        for element in self._root.iter():
            element.tag = element.tag.rpartition("}")[2]
        self._root.attrib = {"xmlns": "http://www.w3.org/2000/svg", "font-family": _FONT}
        self._legend: dict[str, Sample] = {}

    def bond(self, kind: str, u: int, v: int, name: str, *, bent: bool) -> None:
        """A new bond is `bent`, so that it is not taken for the bonds that it passes."""
        start, end = self._atoms[u], self._atoms[v]
        middle = (start + end) / 2
        if bent:
            aside = np.outer([0.15, -0.15, 0.3, -0.3], (end - start)[::-1] * [-1, 1])
            control = 2 * self._clearest(middle + aside) - middle
            first, last = (_towards(point, control, 8) for point in (start, end))
            curve = "M{:.1f} {:.1f}Q{:.1f} {:.1f} {:.1f} {:.1f}".format(*first, *control, *last)
            self._add("path", d=curve, fill="none", stroke=ADDED, stroke_width=2.5)
            middle = (first + 2 * control + last) / 4
        self._taken.append(middle)
        self._badge(kind, middle)
        self._legend[name] = partial(self._badge, kind)

    def atom(self, node: int, colour: str, name: str) -> None:
        def disc(at: Array, radius: int = 7) -> ElementTree.Element:
            look = {"fill": colour, "stroke": style.INK, "stroke_width": 1}
            return self._add("circle", cx=at[0], cy=at[1], r=radius, **look)

        # Under the molecule, so that the atom's symbol stays legible.
        self._root.remove(under := disc(self._atoms[node], 15))
        self._root.insert(0, under)
        self._legend[name] = disc

    def region(self, colour: str, name: str) -> None:
        def stroke(at: Array) -> None:
            self._add("rect", x=at[0] - 8, y=at[1] - 4, width=16, height=8, rx=4, fill=colour)

        self._legend[name] = stroke

    def note(self, node: int, text: str) -> None:
        turns, half = np.pi * np.arange(-4, 12) / 8, len(text) * _LETTER / 2
        around = np.column_stack([(19 + half) * np.cos(turns), 22 * np.sin(turns)])
        self._taken.append(at := self._clearest(self._atoms[node] + around, but=node))
        halo = {"stroke": "white", "stroke_width": 3, "paint_order": "stroke"}
        x = min(max(at[0], half), WIDTH - half)
        self._text(np.array([x, at[1]]), text, text_anchor="middle", font_weight="bold", **halo)

    def svg(self) -> bytes:
        x, y = 0.0, HEIGHT + _LINE / 2
        for name, sample in self._legend.items():
            text = one_line(name, 50)
            width = 40 + _LETTER * len(text)
            if x and x + width > WIDTH:
                x, y = 0, y + _LINE
            sample(np.array([x + 12, y]))
            self._text(np.array([x + 26, y]), text)
            x += width
        height = round(y + _LINE / 2)
        self._root.attrib.update(
            width=str(WIDTH), height=str(height), viewBox=f"0 0 {WIDTH} {height}"
        )
        self._root.insert(0, ElementTree.Element("rect", width="100%", height="100%", fill="white"))
        return bytes(ElementTree.tostring(self._root, "utf-8"))

    def _clearest(self, places: Array, but: int | None = None) -> Array:
        """The one that is furthest from the atoms, the marks and the border."""
        room = np.minimum(places, [WIDTH, HEIGHT] - places).min(axis=1) * 3
        for other in (at for i, at in enumerate(self._taken) if i != but):
            room = np.minimum(room, np.linalg.norm(places - other, axis=1))
        return np.asarray(places[room.argmax()])

    def _badge(self, kind: str, at: Array) -> None:
        self._add("circle", cx=at[0], cy=at[1], r=7.5, fill=_COLOURS[kind], stroke="white")
        place = f"translate({at[0]:.1f} {at[1]:.1f})"
        self._add("path", d=_SIGNS[kind], transform=place, stroke="white", stroke_width=2)

    def _text(self, at: Array, text: str, **look: object) -> None:
        element = self._add("text", x=at[0], y=at[1] + 4.5, font_size=13, fill=style.INK, **look)
        element.text = text

    def _add(self, tag: str, **attributes: object) -> ElementTree.Element:
        spelt = {
            key.replace("_", "-"): f"{value:.1f}" if isinstance(value, float) else str(value)
            for key, value in attributes.items()
        }
        return ElementTree.SubElement(self._root, tag, spelt)


def _towards(point: Array, goal: Array, distance: float) -> Array:
    return np.asarray(point + (goal - point) * distance / max(np.hypot(*(goal - point)), distance))
