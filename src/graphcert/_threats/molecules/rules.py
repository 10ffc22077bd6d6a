"""Applying a user's reaction SMARTS to a molecule."""

from collections.abc import Iterator, Sequence
from typing import Any

from graphcert._graphs.molecules.features import atoms_of
from graphcert._threats.molecules.mending import mended
from graphcert._threats.molecules.patterns import ALL
from graphcert._threats.molecules.reactions import reaction, stated
from graphcert._threats.molecules.steps import Marks, Product


def products(molecule: Any, rules: Sequence[str], marks: Marks) -> Iterator[Product]:
    """Of each match of each rule, if they are valid and respect the marks. A rule says what
    valence it wants, as for a sulphonamide, so RDKit alone judges that."""
    before = _described(molecule, range(molecule.GetNumAtoms()))
    for rule in rules:
        raws = reaction(rule).RunReactants((molecule,), maxProducts=ALL)
        for draft, made in (
            each for (raw,) in raws for each in mended(raw, molecule, stated(rule))
        ):
            changed, losing = _changes(before, _described(made, draft.sources))
            changed += draft.turned
            if all(map(marks.is_free, changed)) and not any(marks.kept[a] for a in losing):
                new = [atom for atom in draft.sources if atom not in before]
                atoms = list(dict.fromkeys([*changed, *losing])) or [min(draft.numbers)]
                yield Product(made, draft.sources, [*atoms, *new], rule, before[atoms[0]][0][0])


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
