"""A molecule with its atoms shaded by harm, and its edited twins in the same pose."""

from collections.abc import Mapping, Sequence
from typing import Any

from rdkit.Chem import rdDepictor
from rdkit.Chem.Draw import rdMolDraw2D

from graphcert._graphs.molecules.canonical import quietly, read
from graphcert._report.molecule import HEIGHT, WIDTH, darken_elements
from graphcert._results.proofs.molecules.proof import Attacked, edits_of, smiles_after
from graphcert._results.proofs.verification.proof import Counterexample

Colour = tuple[float, ...]
# Orange and blue, which every eye tells apart.
_WORST, _CHANGED = (0.98, 0.6, 0.2), (0.55, 0.8, 0.98)


def twin_svgs(molecule: Attacked, edited: Sequence[Counterexample]) -> list[str]:
    with quietly():
        parent, place = read(molecule.smiles), {n: i for i, n in enumerate(molecule.atoms)}
        rdDepictor.Compute2DCoords(parent)
        twins = [_twin(parent, place, found) for found in edited]
        # The numbers by which the captions name atoms.
        named = {atom for found in edited for edit in edits_of(found) for atom in edit.site}
        for atom in named & place.keys():
            parent.GetAtomWithIdx(place[atom]).SetProp("atomNote", str(atom))
        return [_svg(parent, _shades(molecule.harm)), *twins]


def _shades(harm: Sequence[float | None]) -> dict[int, Colour]:
    harmed = {atom: min(each, 1e300) for atom, each in enumerate(harm) if each and each > 0}
    most = max(harmed.values(), default=1)
    return {a: tuple(1 - each / most * (1 - c) for c in _WORST) for a, each in harmed.items()}


def _twin(parent: Any, place: Mapping[int, int], found: Counterexample) -> str:
    twin = read(smiles_after(found))
    shared = [(place[atom], own) for own, atom in enumerate(found.atoms) if atom in place]
    rdDepictor.GenerateDepictionMatching2DStructure(twin, parent, shared)
    changed = set[int]()
    for edit in edits_of(found):
        changed.update(edit.others if edit.kind == "attach" else (edit.node, *edit.others))
    return _svg(twin, {own: _CHANGED for own, atom in enumerate(found.atoms) if atom in changed})


def _svg(molecule: Any, colours: Mapping[int, Colour]) -> str:
    drawer = rdMolDraw2D.MolDraw2DSVG(WIDTH, HEIGHT, -1, -1, True)
    options: Any = drawer.drawOptions()
    options.fixedBondLength, options.annotationFontScale = 36, 0.8
    options.atomHighlightsAreCircles, options.highlightRadius = True, 0.5
    darken_elements(options)
    drawer.DrawMolecule(
        molecule, highlightAtoms=list(colours), highlightAtomColors=colours, highlightBonds=[]
    )
    drawer.FinishDrawing()
    return str(drawer.GetDrawingText())
