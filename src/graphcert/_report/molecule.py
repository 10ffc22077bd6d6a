"""A molecule as chemists draw it, with its regions coloured and a counterexample marked.

It is drawn as it was before the attack, since what the attack leaves may be no molecule.
"""

import base64
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import to_hex, to_rgb

from graphcert._errors import GraphCertError, warn
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import plain
from graphcert._noise.noise import Noise
from graphcert._report.drawing import EDITS, NO_REGION, by_region
from graphcert._report.molecule_marks import HEIGHT, WIDTH, Canvas
from graphcert._text import one_line

if TYPE_CHECKING:
    from graphcert._results.proofs.verification.proof import Break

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


def molecule_image(
    graph: Graph, found: "Break", regions: Noise | None, title: str = "a molecule"
) -> str | None:
    """The address of an SVG image. None without RDKit, or for a graph that is no molecule."""
    try:
        from rdkit import rdBase
        from rdkit.Chem.Draw import rdMolDraw2D  # noqa: F401 (it needs libraries of the system)

        from graphcert._report.molecule_structure import structure
    except ImportError:
        return None
    try:
        with rdBase.BlockLogs():
            molecule = structure(graph)
            svg = None if molecule is None else _drawn(molecule, graph, found, regions)
    except Exception as error:  # One picture must not cost the page.
        warn(f"The report draws {title} as a plain graph, since RDKit failed on it: {error!r}")
        return None
    return None if svg is None else "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def _drawn(molecule: Any, graph: Graph, found: "Break", regions: Noise | None) -> bytes:
    from rdkit import Chem

    from graphcert._report.molecule_structure import add_atom

    bonds = _changed_bonds(graph, found)
    for edit in sorted((e for e in found.edits if e.kind == "add"), key=lambda e: e.node):
        labels = graph.node_labels
        copied = None if labels is None else plain(labels[edit.like or 0])
        add_atom(molecule, copied if edit.label is None else edit.label)
    # One bond places a new atom. More would close rings, and bend the molecule out of shape.
    for edit in found.edits:
        for other in edit.neighbours[:1] if edit.kind == "add" else ():
            if molecule.GetBondBetweenAtoms(edit.node, other) is None:
                molecule.AddBond(edit.node, other, Chem.BondType.SINGLE)

    tinted = _tinted_regions(graph, regions)
    canvas = _skeleton(molecule, {pair: tint for pairs, tint, _ in tinted for pair in pairs})
    for (u, v), (kind, name) in bonds.items():
        canvas.bond(kind, u, v, name, bent=molecule.GetBondBetweenAtoms(u, v) is None)
    for edit in found.edits:
        canvas.atom(edit.node, EDITS[edit.kind][1], _ATOMS[edit.kind])
    for node, text in _notes(graph, found).items():
        canvas.note(node, text)
    for _, tint, name in tinted:
        canvas.region(tint, f"region {name}")
    return canvas.svg()


def _changed_bonds(graph: Graph, found: "Break") -> dict[Pair, tuple[str, str]]:
    """The kind of change to each pair, and its name in the legend."""
    from graphcert._report.molecule_structure import bond_type, has_bond_types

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
    for edit in found.edits:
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


def _skeleton(molecule: Any, tints: dict[Pair, str]) -> Canvas:
    from rdkit import Chem
    from rdkit.Chem import rdDepictor
    from rdkit.Chem.Draw import rdMolDraw2D

    molecule.UpdatePropertyCache(strict=False)
    Chem.GetSymmSSSR(molecule)
    Chem.SetHybridization(molecule)
    rdDepictor.Compute2DCoords(molecule)
    drawer = rdMolDraw2D.MolDraw2DSVG(WIDTH, HEIGHT)
    options: Any = drawer.drawOptions()
    options.prepareMolsBeforeDrawing = options.clearBackground = False
    options.padding, options.fixedBondLength, options.maxFontSize = 0.1, 40, 18
    options.updateAtomPalette({number: to_rgb(colour) for number, colour in _DARKER.items()})
    colours = {molecule.GetBondBetweenAtoms(*p).GetIdx(): to_rgb(t) for p, t in tints.items()}
    drawer.DrawMolecule(
        molecule, highlightAtoms=[], highlightBonds=list(colours), highlightBondColors=colours
    )
    drawer.FinishDrawing()
    points = map(drawer.GetDrawCoords, range(molecule.GetNumAtoms()))
    return Canvas(drawer.GetDrawingText(), np.array([(point.x, point.y) for point in points]))


def _notes(graph: Graph, found: "Break") -> dict[int, str]:
    """The ids by which the caption names atoms, and what they are swapped for."""
    named = [node for pair in found.flips for node in pair]
    named += [node for edit in found.edits for node in (edit.node, *edit.neighbours)]
    notes = {n: one_line(plain(graph.node_ids[n]), 12) for n in named if n < graph.num_nodes}
    for edit in found.edits:
        if edit.kind != "add" and edit.label is not None:
            notes[edit.node] += f" → {one_line(edit.label, 12)}"
    return notes
