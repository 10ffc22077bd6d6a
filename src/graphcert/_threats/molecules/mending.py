"""RDKit's product of a rule, with all that the rule does not state as it was.

RDKit can lose or garble hydrogens, bonds and stereochemistry there. A variant that went missing
would make a proof false.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

from graphcert._graphs.molecules.canonical import chem
from graphcert._graphs.molecules.features import atoms_of
from graphcert._threats.molecules import stereo
from graphcert._threats.molecules.patterns import substructure
from graphcert._threats.molecules.reactions import Stated
from graphcert._threats.molecules.steps import is_sanitised, recount_hydrogens

# RDKit's names for the place that an atom of a product had, and for its number in the rule.
_SOURCE, _NUMBER = "react_atom_idx", "old_mapno"
_MOST_MOVED_HYDROGENS = 4


def mended(raw: Any, molecule: Any, stated: Stated) -> list[tuple["Draft", Any]]:
    """The valid readings of one product, each with its sanitised molecule."""
    saturated = Draft(raw, molecule, stated, saturates=True)
    found = _valid(saturated)
    if not saturated.leaving:
        return found
    # C, or a single bond, may also stand for a Kekulé form of a ring that stays aromatic.
    others = _valid(Draft(raw, molecule, stated, saturates=False))
    return found + [(own, made) for own, made in others if not found or own.stays_aromatic(made)]


def _valid(draft: "Draft") -> list[tuple["Draft", Any]]:
    """With the fewest hydrogens moved."""
    each = ([(draft, made) for made in draft.valid(n)] for n in range(_MOST_MOVED_HYDROGENS + 1))
    return next(filter(None, each), [])


class Draft:
    """With `saturates`, the atoms that are `leaving` keep no aromatic bond."""

    def __init__(self, raw: Any, molecule: Any, stated: Stated, *, saturates: bool) -> None:
        self._molecule, self._stated, self._count = molecule, stated, molecule.GetNumAtoms()
        atoms, new = atoms_of(raw), iter(range(self._count, self._count + raw.GetNumAtoms()))
        # The place that each atom had; new ones follow the last.
        self.sources = [a.GetIntProp(_SOURCE) if a.HasProp(_SOURCE) else next(new) for a in atoms]
        # By place: the numbers of the mapped atoms.
        self.numbers = {
            source: atom.GetIntProp(_NUMBER)
            for source, atom in zip(self.sources, atoms, strict=True)
            if atom.HasProp(_NUMBER) and source < self._count
        }
        # The atoms whose stereochemistry the rule changes.
        self.turned: list[int] = []
        self._made = chem().RWMol(self._with_other_parts(raw))
        self._restore_atoms()
        # By their numbers: aromatic atoms that the rule calls aliphatic, or takes such a bond from.
        self.leaving = self._leaving()
        self._restore_bonds(saturates)
        self._recount()
        self._made.UpdatePropertyCache(strict=False)
        self._restore_handedness()
        self._restore_geometry()

    def valid(self, count: int) -> Iterator[Any]:
        """Where so many ring nitrogens gain or lose a hydrogen, which RDKit never computes."""
        free = [
            atom.GetIdx()
            for number, _, atom in self._mapped()
            if number not in self._stated.counted
            and atom.GetSymbol() in ("N", "P")
            and (atom.GetDegree(), atom.GetFormalCharge()) == (2, 0)
            and any(bond.GetIsAromatic() for bond in atom.GetBonds())
        ]
        for places in combinations(free, count):
            made = chem().RWMol(self._made)
            for atom in map(made.GetAtomWithIdx, places):
                atom.SetNumExplicitHs(int(not atom.GetNumExplicitHs()))
            if is_sanitised(made) and not made.HasSubstructMatch(substructure("*:!@*")):
                yield made

    def stays_aromatic(self, made: Any) -> bool:
        places = (atom.GetIdx() for number, _, atom in self._mapped() if number in self.leaving)
        return all(made.GetAtomWithIdx(place).GetIsAromatic() for place in places)

    def _with_other_parts(self, raw: Any) -> Any:
        """RDKit drops the parts of a salt that a rule does not match."""
        places: list[tuple[int, ...]] = []
        parts = chem().GetMolFrags(self._molecule, asMols=True, fragsMolAtomMapping=places)
        for part, own in zip(parts, places, strict=True):
            if set(self.sources).isdisjoint(own):
                raw, self.sources = chem().CombineMols(raw, part), [*self.sources, *own]
        return raw

    def _mapped(self) -> Iterator[tuple[int, Any, Any]]:
        """Each mapped atom: its number in the rule, as it was, and as it is."""
        for source, number in self.numbers.items():
            atom = self._made.GetAtomWithIdx(self.sources.index(source))
            yield number, self._molecule.GetAtomWithIdx(source), atom

    def _old_bonds(self) -> Iterator[tuple[frozenset[int], Any, Any]]:
        """The same for each bond that was there. An end outside the rule has the number -1."""
        for bond in map(self._made.GetBondWithIdx, range(self._made.GetNumBonds())):
            ends = self.sources[bond.GetBeginAtomIdx()], self.sources[bond.GetEndAtomIdx()]
            if max(ends) < self._count and (old := self._molecule.GetBondBetweenAtoms(*ends)):
                yield frozenset(self.numbers.get(end, -1) for end in ends), old, bond

    def _restore_atoms(self) -> None:
        for number, old, atom in self._mapped():
            if number in self._stated.same_atoms:
                atom.SetAtomicNum(old.GetAtomicNum())
                atom.SetFormalCharge(old.GetFormalCharge())
                atom.SetIsotope(old.GetIsotope())
                atom.SetIsAromatic(old.GetIsAromatic())

    def _leaving(self) -> set[int]:
        found = {
            n for n, old, _ in self._mapped() if old.GetIsAromatic() and n in self._stated.aromatic
        }
        for (first, old, atom), (second, other, end) in combinations(self._mapped(), 2):
            was = self._molecule.GetBondBetweenAtoms(old.GetIdx(), other.GetIdx())
            if was and was.GetIsAromatic() and {first, second} not in self._stated.same_bonds:
                now = self._made.GetBondBetweenAtoms(atom.GetIdx(), end.GetIdx())
                found |= set() if now and now.GetIsAromatic() else {first, second}
        return {number for number in found if not self._stated.aromatic.get(number)}

    def _restore_bonds(self, saturates: bool) -> None:
        # The atoms that become aromatic, or aliphatic.
        turning = set()
        for number, old, atom in self._mapped():
            is_called = self._stated.aromatic.get(number) == (not old.GetIsAromatic())
            if is_called or (saturates and number in self.leaving):
                turning.add(number)
                atom.SetIsAromatic(not old.GetIsAromatic())
        for numbers, old, bond in self._old_bonds():
            if turning.isdisjoint(numbers):
                if numbers in self._stated.same_bonds:
                    bond.SetBondType(old.GetBondType())
                    bond.SetIsAromatic(old.GetIsAromatic())
                    for end in (bond.GetBeginAtom(), bond.GetEndAtom()):
                        end.SetIsAromatic(end.GetIsAromatic() or old.GetIsAromatic())
            elif saturates and old.GetIsAromatic() and numbers not in self._stated.bonds:
                bond.SetBondType(chem().BondType.SINGLE)
                bond.SetIsAromatic(False)

    def _recount(self) -> None:
        """The hydrogens of the atoms that change, unless the rule counts them."""
        gone = []
        for number, old, atom in self._mapped():
            is_stated = number in self._stated.counted - self._stated.same_atoms
            # A plain hydrogen is an atom only where it fixes a double bond's geometry.
            listed = [a.GetIdx() for a in stereo.plain_hydrogens(atom) if a.HasProp(_SOURCE)]
            if _shape(atom) != _shape(old):
                gone += listed
                if not is_stated:
                    recount_hydrogens(atom)
            elif is_stated:
                atom.SetNumExplicitHs(max(0, atom.GetNumExplicitHs() - len(listed)))
            else:
                atom.SetNumExplicitHs(old.GetNumExplicitHs())
                atom.SetNoImplicit(old.GetNoImplicit())
        for source, atom in zip(self.sources, atoms_of(self._made), strict=True):
            is_bystander = source < self._count and source not in self.numbers
            if (
                is_bystander
                and atom.GetDegree() < self._molecule.GetAtomWithIdx(source).GetDegree()
            ):
                recount_hydrogens(atom)
        for hydrogen in sorted(set(gone), reverse=True):
            self._made.RemoveAtom(hydrogen)
            self.numbers.pop(self.sources.pop(hydrogen), None)

    def _restore_handedness(self) -> None:
        for source, atom in zip(self.sources, atoms_of(self._made), strict=True):
            if source >= self._count:
                continue
            tag = stereo.carried_tag(self._molecule.GetAtomWithIdx(source), atom, self.sources)
            inverts = self._stated.inverts.get(self.numbers.get(source, 0), False)
            if inverts is not None:
                atom.SetChiralTag(tag)
            if inverts:
                atom.InvertChirality()
            if atom.GetChiralTag() != tag:
                self.turned.append(source)

    def _restore_geometry(self) -> None:
        for numbers, old, bond in self._old_bonds():
            is_trans = stereo.carried_geometry(old, bond, self.sources)
            if numbers not in self._stated.geometry:
                stereo.set_geometry(bond, is_trans)
            elif stereo.geometry(bond) != is_trans:
                self.turned += [old.GetBeginAtomIdx(), old.GetEndAtomIdx()]
        # A SMILES is written from the directions of the single bonds.
        for bond in map(self._made.GetBondWithIdx, range(self._made.GetNumBonds())):
            bond.SetBondDir(chem().BondDir.NONE)
        chem().SetDoubleBondNeighborDirections(self._made)


def _shape(atom: Any) -> tuple[object, ...]:
    """All that its number of hydrogens follows from."""
    bonds = sorted(bond.GetBondType() for bond in atom.GetBonds())
    return atom.GetAtomicNum(), atom.GetFormalCharge(), bonds
