"""A molecule as chemists draw it, with its regions coloured and a counterexample marked.

It is drawn as it was before the attack, since what the attack leaves may be no molecule.
"""

from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import numpy as np
from matplotlib.colors import to_hex, to_rgb
from rdkit import Chem
from rdkit.Chem import rdDepictor
from rdkit.Chem.Draw import rdMolDraw2D

from graphcert._errors import GraphCertError
from graphcert._graphs.derived.marks import Derived
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import plain
from graphcert._graphs.molecules.features import BONDS, ELEMENTS
from graphcert._graphs.molecules.source import molecule_text, parsed
from graphcert._noise.noise import Noise
from graphcert._report import style
from graphcert._report.drawing import ADDED, DELETED, EDITS, NO_REGION, by_region
from graphcert._text import one_line
from graphcert._types import Array, Label

if TYPE_CHECKING:
    from graphcert._results.proofs.verification.proof import Counterexample

Pair = tuple[int, int]

_ATOMS = {
    "label": "swapped atom",
    "add": "added atom",
    "change": "replaced atom",
    "delete": "removed atom",
}
_TINT = 0.35
# RDKit's own fluorine, sulphur and chlorine are too pale on a tint.
_DARKER = {9: "#0e7490", 16: "#8a6d00", 17: "#15803d"}
_NUMBERS = {symbol: number for number, symbol in enumerate(ELEMENTS.tolist())}
WIDTH, HEIGHT = 480, 300
_FONT = "Liberation Sans, Arial, Helvetica, DejaVu Sans, sans-serif"
_LINE, _LETTER = 22, 7.2
_SIGNS = {
    "added": "M-4 0H4M0 -4V4",
    "deleted": "M-3 -3L3 3M-3 3L3 -3",
    "retyped": "M-4 -2H4M-4 2H4",
}
_COLOURS = {"added": ADDED, "deleted": DELETED, "retyped": style.INK}

Sample = Callable[[Array], object]


def molecule_svg(graph: Graph, found: "Counterexample", regions: Noise | None) -> bytes | None:
    """None for a graph that is not known to be a molecule."""
    if (molecule := structure(graph)) is None:
        return None
    bonds = _changed_bonds(graph, found)
    for edit in sorted((e for e in found.node_edits if e.kind == "add"), key=lambda e: e.node):
        labels = graph.node_labels
        copied = None if labels is None else plain(labels[edit.like or 0])
        add_atom(molecule, copied if edit.label is None else edit.label)
    # One bond places a new atom. More would close rings, and bend the molecule out of shape.
    for edit in found.node_edits:
        for other in edit.neighbours[:1] if edit.kind == "add" else ():
            if molecule.GetBondBetweenAtoms(edit.node, other) is None:
                molecule.AddBond(edit.node, other, Chem.BondType.SINGLE)

    tinted = _tinted_regions(graph, regions)
    canvas = _skeleton(molecule, {pair: tint for pairs, tint, _ in tinted for pair in pairs})
    for (u, v), (kind, name) in bonds.items():
        canvas.bond(kind, u, v, name, bent=molecule.GetBondBetweenAtoms(u, v) is None)
    for edit in found.node_edits:
        canvas.atom(edit.node, EDITS[edit.kind][1], _ATOMS[edit.kind])
    for node, text in _notes(graph, found).items():
        canvas.note(node, text)
    for _, tint, name in tinted:
        canvas.region(tint, f"region {name}")
    return canvas.svg()


def _changed_bonds(graph: Graph, found: "Counterexample") -> dict[Pair, tuple[str, str]]:
    """The kind of change to each pair, and its name in the legend."""
    edges = {(u, v) for u, v in graph.edges.tolist()}
    changes: dict[Pair, tuple[str, str]] = {}
    for (u, v), row in zip_longest(found.flips, found.features):
        pair = min(u, v), max(u, v)
        order = bond_type(row[0]) if row and has_bond_types(graph) else None
        if pair not in edges:
            changes[pair] = "added", f"added {order.lower()} bond" if order else "added bond"
        elif row:
            changes[pair] = "retyped", f"bond made {order.lower()}" if order else "changed bond"
        else:
            changes.setdefault(pair, ("deleted", "deleted bond"))
    for edit in found.node_edits:
        joins = {(min(edit.node, other), max(edit.node, other)) for other in edit.neighbours}
        lost = {pair for pair in edges - joins if edit.kind == "change" and edit.node in pair}
        changes |= dict.fromkeys(sorted(joins - edges), ("added", "added bond"))
        changes |= dict.fromkeys(sorted(lost), ("deleted", "deleted bond"))
    return changes


def _tinted_regions(graph: Graph, regions: Noise | None) -> list[tuple[list[Pair], str, str]]:
    """The bonds of each region, with a pale colour and its name."""
    if regions is None or [r.pairs.spelling() for r in regions._pairs] in ([], [{"rest": True}]):
        return []
    try:
        groups = by_region(graph, regions, graph.edges, None, [""] * len(regions._pairs))
    except GraphCertError:  # A stored run has only the name of a rule that is a function.
        return []
    return [
        ([(u, v) for u, v in pairs.tolist()], _pale(look["color"]), name)
        for pairs, look, name in groups
        if name != NO_REGION
    ]


def _pale(colour: str) -> str:
    red, green, blue = (1 - _TINT * (1 - part) for part in to_rgb(colour))
    return to_hex((red, green, blue))


def _skeleton(molecule: Any, tints: dict[Pair, str]) -> "Canvas":
    molecule.UpdatePropertyCache(strict=False)
    Chem.GetSymmSSSR(molecule)
    Chem.SetHybridization(molecule)
    rdDepictor.Compute2DCoords(molecule)
    drawer = rdMolDraw2D.MolDraw2DSVG(WIDTH, HEIGHT)
    options: Any = drawer.drawOptions()
    options.prepareMolsBeforeDrawing = options.clearBackground = False
    options.padding, options.fixedBondLength, options.maxFontSize = 0.1, 40, 18
    darken_elements(options)
    colours = {molecule.GetBondBetweenAtoms(*p).GetIdx(): to_rgb(t) for p, t in tints.items()}
    drawer.DrawMolecule(
        molecule, highlightAtoms=[], highlightBonds=list(colours), highlightBondColors=colours
    )
    drawer.FinishDrawing()
    points = map(drawer.GetDrawCoords, range(molecule.GetNumAtoms()))
    return Canvas(drawer.GetDrawingText(), np.array([(point.x, point.y) for point in points]))


def darken_elements(options: Any) -> None:
    options.updateAtomPalette({number: to_rgb(colour) for number, colour in _DARKER.items()})


def _notes(graph: Graph, found: "Counterexample") -> dict[int, str]:
    """The ids by which the caption names atoms, and what they are swapped for."""
    named = [node for pair in found.flips for node in pair]
    named += [node for edit in found.node_edits for node in (edit.node, *edit.neighbours)]
    notes = {n: one_line(plain(graph.node_ids[n]), 12) for n in named if n < graph.num_nodes}
    for edit in found.node_edits:
        if edit.kind != "add" and edit.label is not None:
            notes[edit.node] += f" → {one_line(edit.label, 12)}"
    return notes


def structure(graph: Graph) -> Any:
    """Its atoms are the nodes, in order. It is never sanitised, so any valence will do."""
    if graph.directed or graph.num_edges < len(graph.edges) or not graph.num_nodes:
        return None
    labels = [] if graph.node_labels is None else graph.node_labels.tolist()
    elements = labels if all(isinstance(x, str) and x in _NUMBERS for x in labels) else []
    molecule = Chem.RWMol()
    if (source := _source(graph, elements)) is not None:
        # A copy of the chemistry alone, without the labels and remarks that a file may add.
        for atom in source.GetAtoms():
            copy = molecule.GetAtomWithIdx(add_atom(molecule, atom.GetSymbol()))
            copy.SetFormalCharge(atom.GetFormalCharge())
            copy.SetNumExplicitHs(atom.GetTotalNumHs())
        for bond in source.GetBonds():
            molecule.AddBond(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), bond.GetBondType())
        return molecule
    if not elements or not has_bond_types(graph):
        return None
    assert graph.edge_features is not None
    for element in elements:
        add_atom(molecule, element)
    for (u, v), row in zip(graph.edges.tolist(), graph.edge_features.tolist(), strict=True):
        molecule.AddBond(u, v, Chem.BondType.names[bond_type(row[0]) or "SINGLE"])
    return molecule


def add_atom(molecule: Any, label: Label) -> int:
    """Without hydrogens, which cannot be told without charges. What is no element is a star."""
    atom = Chem.Atom(_NUMBERS.get(label, 0))
    atom.SetNoImplicit(True)
    return int(molecule.AddAtom(atom))


def has_bond_types(graph: Graph) -> bool:
    """Whether the first edge feature is a reader's code for the bond."""
    features = graph.edge_features
    marked = Derived.EDGE_DATA in graph._origin.derived
    return marked and features is not None and features.shape[1] in (1, 3)


def bond_type(code: float) -> str | None:
    return BONDS[int(code)] if code in range(len(BONDS)) else None


def _source(graph: Graph, elements: list[str]) -> Any:
    """The molecule that it was read from, which has the charges, unless it has changed since."""
    text = molecule_text(graph)
    if text is None or (read := parsed(text)) is None:
        return None
    for molecule in (Chem.RemoveHs(read), Chem.AddHs(read)):
        symbols = [atom.GetSymbol() for atom in molecule.GetAtoms()]
        bonds = [sorted((b.GetBeginAtomIdx(), b.GetEndAtomIdx())) for b in molecule.GetBonds()]
        same_atoms = symbols == elements if elements else len(symbols) == graph.num_nodes
        if same_atoms and sorted(bonds) == graph.edges.tolist():
            Chem.Kekulize(molecule, clearAromaticFlags=True)
            return molecule
    return None


class Canvas:
    """Marks and a legend, as SVG on top of RDKit's. Users' text goes in as text nodes alone."""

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
        gap = np.minimum(places, [WIDTH, HEIGHT] - places).min(axis=1) * 3
        for other in (at for i, at in enumerate(self._taken) if i != but):
            gap = np.minimum(gap, np.linalg.norm(places - other, axis=1))
        return np.asarray(places[gap.argmax()])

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
