"""Applying a user's reaction SMARTS to a molecule.

RDKit's products can lose hydrogens, aromatic bonds and geometry that the rule does not speak of.
A lost variant would make a proof false, so those are mended.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from graphcert._graphs.molecules.canonical import chem
from graphcert._graphs.molecules.features import atoms_of
from graphcert._threats.molecules import stereo
from graphcert._threats.molecules.patterns import ALL, reaction
from graphcert._threats.molecules.steps import Marks, Product, is_sanitised, recount_hydrogens

# RDKit's names for the place that an atom of a product had, and for its number in the rule.
_SOURCE, _NUMBER = "react_atom_idx", "old_mapno"
_ALIPHATIC = re.compile(r"(AtomType \d{1,3}|AtomIsAliphatic 1) = ")


class _Stated(NamedTuple):
    """What a rule says, by the numbers of its mapped atoms."""

    hydrogens: set[int]
    handedness: set[int]
    geometry: set[frozenset[int]]
    # The bonds that both sides write alike, between atoms that it does not call aliphatic.
    same_bonds: set[frozenset[int]]


def products(molecule: Any, rules: Sequence[str], marks: Marks) -> Iterator[Product]:
    """One for each match of each rule, if it is valid and respects the marks. A rule says what
    valence it wants, as for a sulphonamide, so RDKit alone judges that."""
    before = _described(molecule, range(molecule.GetNumAtoms()))
    for rule in rules:
        for (raw,) in reaction(rule).RunReactants((molecule,), maxProducts=ALL):
            if not (draft := _Draft(raw, molecule, _stated(rule))).mend():
                continue
            changed, losing = _changes(before, _described(draft.made, draft.sources))
            changed += [atom for atom in draft.turned if atom not in changed]
            if all(map(marks.is_free, changed)) and not any(marks.kept[a] for a in losing):
                new = [atom for atom in draft.sources if atom not in before]
                atoms = list(dict.fromkeys([*changed, *losing])) or [min(draft.numbers)]
                yield Product(
                    draft.made, draft.sources, [*atoms, *new], rule, before[atoms[0]][0][0]
                )


@lru_cache(maxsize=256)
def _stated(rule: str) -> _Stated:
    sides = reaction(rule).GetReactantTemplate(0), reaction(rule).GetProductTemplate(0)
    before, after = ({_ends(bond): bond for bond in side.GetBonds()} for side in sides)
    made = {atom.GetAtomMapNum(): atom for atom in atoms_of(sides[1])}
    return _Stated(
        {number for number, atom in made.items() if atom.HasProp("_QueryHCount")},
        {atom.GetAtomMapNum() for side in sides for atom in atoms_of(side) if atom.GetChiralTag()},
        {_ends(bond) for side in sides for bond in side.GetBonds() if bond.GetStereo()},
        {
            ends
            for ends in before.keys() & after.keys()
            if before[ends].GetSmarts() == after[ends].GetSmarts()
            and not any(_ALIPHATIC.search(made[number].DescribeQuery()) for number in ends)
        },
    )


def _ends(bond: Any) -> frozenset[int]:
    return frozenset((bond.GetBeginAtom().GetAtomMapNum(), bond.GetEndAtom().GetAtomMapNum()))


class _Draft:
    """A product as RDKit gives it, with the parts of a salt that it drops."""

    def __init__(self, raw: Any, molecule: Any, stated: _Stated) -> None:
        self._molecule, self._stated, self._count = molecule, stated, molecule.GetNumAtoms()
        atoms, new = atoms_of(raw), iter(range(self._count, self._count + raw.GetNumAtoms()))
        # The place that each atom had; new ones follow the last.
        self.sources = [a.GetIntProp(_SOURCE) if a.HasProp(_SOURCE) else next(new) for a in atoms]
        # By place: the numbers of the mapped atoms; and the atoms whose stereochemistry it changes.
        self.numbers = {
            source: atom.GetIntProp(_NUMBER)
            for source, atom in zip(self.sources, atoms, strict=True)
            if atom.HasProp(_NUMBER) and source < self._count
        }
        self.turned: list[int] = []
        places: list[tuple[int, ...]] = []
        parts = chem().GetMolFrags(molecule, asMols=True, fragsMolAtomMapping=places)
        for part, own in zip(parts, places, strict=True):
            if set(self.sources).isdisjoint(own):
                raw, self.sources = chem().CombineMols(raw, part), [*self.sources, *own]
        self.made = chem().RWMol(raw)

    def mend(self) -> bool:
        """Whether it is then valid."""
        self._restore_aromatic_bonds()
        recounted = self._recount()
        self._restore_stereochemistry()
        spare = chem().RWMol(self.made)
        if is_sanitised(self.made):
            return True
        # RDKit never gives an aromatic nitrogen a hydrogen by itself.
        for atom in map(spare.GetAtomWithIdx, recounted):
            is_bare = atom.GetIsAromatic() and atom.GetDegree() == 2
            atom.SetNumExplicitHs(int(is_bare and atom.GetSymbol() in ("N", "P")))
        self.made = spare
        return is_sanitised(spare)

    def _old_bonds(self) -> Iterator[tuple[Any, Any, frozenset[int | None]]]:
        """Each bond that was there: as it was, as it is, and its ends' numbers in the rule."""
        for bond in map(self.made.GetBondWithIdx, range(self.made.GetNumBonds())):
            ends = self.sources[bond.GetBeginAtomIdx()], self.sources[bond.GetEndAtomIdx()]
            if max(ends) < self._count and (old := self._molecule.GetBondBetweenAtoms(*ends)):
                yield old, bond, frozenset(map(self.numbers.get, ends))

    def _restore_aromatic_bonds(self) -> None:
        for old, bond, numbers in self._old_bonds():
            if numbers in self._stated.same_bonds and old.GetIsAromatic():
                bond.SetBondType(old.GetBondType())
                for each in (bond, bond.GetBeginAtom(), bond.GetEndAtom()):
                    each.SetIsAromatic(True)

    def _recount(self) -> list[int]:
        """The hydrogens of the atoms that change, unless the rule counts them. Returns those."""
        recounted, listed = [], []
        for source, number in self.numbers.items():
            atom = self.made.GetAtomWithIdx(self.sources.index(source))
            old = self._molecule.GetAtomWithIdx(source)
            is_stated = number in self._stated.hydrogens
            if _shape(atom) != _shape(old):
                plain = (a for a in atom.GetNeighbors() if a.GetAtomicNum() == 1)
                listed += [a.GetIdx() for a in plain if a.HasProp(_SOURCE) and not a.GetIsotope()]
                if not is_stated:
                    recount_hydrogens(atom)
                    recounted.append(source)
            elif not is_stated:
                atom.SetNumExplicitHs(old.GetNumExplicitHs())
                atom.SetNoImplicit(old.GetNoImplicit())
            elif own := sum(
                a.GetAtomicNum() == 1 and a.HasProp(_SOURCE) for a in atom.GetNeighbors()
            ):
                atom.SetNumExplicitHs(max(0, atom.GetNumExplicitHs() - own))
        for hydrogen in sorted(listed, reverse=True):
            self.made.RemoveAtom(hydrogen)
            del self.sources[hydrogen]
        return list(map(self.sources.index, recounted))

    def _restore_stereochemistry(self) -> None:
        made = self.made
        for source, atom in zip(self.sources, atoms_of(made), strict=True):
            if source < self._count:
                tag = stereo.carried_tag(self._molecule.GetAtomWithIdx(source), atom, self.sources)
                if self.numbers.get(source) not in self._stated.handedness:
                    atom.SetChiralTag(tag)
                elif atom.GetChiralTag() != tag:
                    self.turned.append(source)
        for old, bond, numbers in self._old_bonds():
            is_trans = stereo.carried_geometry(old, bond, self.sources)
            if numbers not in self._stated.geometry:
                stereo.set_geometry(bond, is_trans)
            elif stereo.geometry(bond) != is_trans:
                self.turned += [old.GetBeginAtomIdx(), old.GetEndAtomIdx()]
        # A SMILES is written from the directions of the single bonds.
        for bond in map(made.GetBondWithIdx, range(made.GetNumBonds())):
            bond.SetBondDir(chem().BondDir.NONE)
        made.UpdatePropertyCache(strict=False)
        chem().SetDoubleBondNeighborDirections(made)


def _shape(atom: Any) -> tuple[object, ...]:
    """All that its number of hydrogens follows from."""
    bonds = sorted(bond.GetBondType() for bond in atom.GetBonds())
    return atom.GetAtomicNum(), atom.GetFormalCharge(), bonds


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
