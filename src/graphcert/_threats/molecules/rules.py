"""Applying a user's reaction SMARTS to a molecule."""

from collections.abc import Iterator, Sequence
from typing import Any

from graphcert._graphs.molecules.canonical import chem
from graphcert._graphs.molecules.features import atoms_of
from graphcert._threats.molecules.patterns import ALL, reaction
from graphcert._threats.molecules.steps import Marks, Product, is_sanitised

# RDKit's name for the place that an atom of a product had.
_SOURCE = "react_atom_idx"


def products(molecule: Any, rules: Sequence[str], marks: Marks) -> Iterator[Product]:
    """One for each match of each rule, if it is valid and respects the marks. A rule says what
    valence it wants, as for a sulphonamide, so RDKit alone judges that."""
    before = _described(molecule, range(molecule.GetNumAtoms()))
    for rule in rules:
        for (made,) in reaction(rule).RunReactants((molecule,), maxProducts=ALL):
            made, sources = _with_other_parts(made, molecule)
            made.UpdatePropertyCache(strict=False)
            changed, losing = _changes(before, _described(made, sources))
            is_allowed = all(map(marks.is_free, changed)) and not any(marks.kept[a] for a in losing)
            if is_allowed and is_sanitised(made):
                new = [atom for atom in sources if atom not in before]
                matched = (a.GetIntProp(_SOURCE) for a in atoms_of(made) if a.HasProp("old_mapno"))
                atoms = [*changed, *losing] or [next(matched)]
                yield Product(made, sources, [*atoms, *new], rule, before[atoms[0]][0][0])


def _with_other_parts(product: Any, molecule: Any) -> tuple[Any, list[int]]:
    """RDKit drops the parts of a salt that a rule does not match. With the place that each atom
    had; new ones follow the last."""
    new = iter(range(count := molecule.GetNumAtoms(), count + product.GetNumAtoms()))
    sources = [
        a.GetIntProp(_SOURCE) if a.HasProp(_SOURCE) else next(new) for a in atoms_of(product)
    ]
    places: list[tuple[int, ...]] = []
    parts = chem().GetMolFrags(molecule, asMols=True, fragsMolAtomMapping=places)
    for part, atoms in zip(parts, places, strict=True):
        if set(sources).isdisjoint(atoms):
            product, sources = chem().CombineMols(product, part), [*sources, *atoms]
    return product, sources


_Atoms = dict[int, tuple[tuple[Any, ...], dict[int, Any]]]


def _described(molecule: Any, places: Sequence[int]) -> _Atoms:
    """By place: what each atom is, and the type of its bond to each neighbour."""
    return {
        place: (
            (atom.GetSymbol(), atom.GetFormalCharge(), atom.GetIsotope(), atom.GetTotalNumHs()),
            {places[b.GetOtherAtomIdx(atom.GetIdx())]: b.GetBondType() for b in atom.GetBonds()},
        )
        for place, atom in zip(places, atoms_of(molecule), strict=True)
    }


def _changes(before: _Atoms, after: _Atoms) -> tuple[list[int], list[int]]:
    """The atoms that change, go or get a new bond; and those that only lose a neighbour."""
    changed, losing = list[int](), list[int]()
    for place, (atom, bonds) in before.items():
        if after.get(place) != (atom, bonds):
            now, left = after.get(place, ((), {}))
            only_loses = now[:3] == atom[:3] and left.items() < bonds.items()
            (losing if only_loses else changed).append(place)
    return changed, losing
