"""Swapping, attaching and detaching an atom, and changing a bond, on RDKit's molecules."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import Any, NamedTuple, cast

from graphcert._errors import GraphCertError
from graphcert._graphs.molecules.canonical import chem
from graphcert._graphs.molecules.features import atoms_of

_ORDERS = {1: "single", 2: "double", 3: "triple"}
_MOST_FORMS = 20_000
# A mass that no hydrogen has.
_SHIELD = 99
# From an edit's atom, its `label` and what `was` there: whether it is worth making.
IsWanted = Callable[[int, str | None, str], bool]


class Marks(NamedTuple):
    """For each atom."""

    kept: Sequence[bool]
    outside: Sequence[bool]

    def is_free(self, atom: int) -> bool:
        return not (self.kept[atom] or self.outside[atom])


class Product(NamedTuple):
    """A sanitised molecule, which the next product may change. Atoms go by their places in the
    edited one, and new ones follow."""

    molecule: Any
    # The place that each of its atoms had.
    sources: Sequence[int]
    # The rest is as in `MoleculeEdit`.
    changed: Sequence[int]
    label: str | None
    was: str
    # Whether its rings are surely as they were.
    same_rings: bool = False


class _Step(NamedTuple):
    # Edits a copy of a Kekulé form.
    make: Callable[[Any], None]
    # The atoms whose hydrogens are computed again. The first is the one that the edit is at.
    atoms: tuple[int, ...]
    label: str | None
    was: str
    # An atom that `make` turns into a hydrogen, which then goes.
    leaving: int | None = None


@cache
def _usual_valence(element: str) -> int:
    """The lowest; -1 for an element that has none."""
    return int(chem().GetPeriodicTable().GetDefaultValence(element))


@cache
def _number(element: str) -> int:
    return int(chem().GetPeriodicTable().GetAtomicNumber(element))


def is_sanitised(molecule: Any) -> bool:
    try:
        chem().SanitizeMol(molecule)
    except (ValueError, RuntimeError):
        return False
    return True


class Structure:
    """A molecule, with all that decides which edits it allows."""

    def __init__(self, molecule: Any) -> None:
        self.molecule, self._kekule = molecule, chem().RWMol(molecule)
        chem().Kekulize(self._kekule, clearAromaticFlags=True)
        atoms = atoms_of(molecule)
        self._elements = [atom.GetSymbol() for atom in atoms]
        self._neutral = [not atom.GetFormalCharge() for atom in atoms]
        # A plain hydrogen is an atom only where it fixes a double bond's geometry.
        plain = [
            e == "H" and not a.GetIsotope() for e, a in zip(self._elements, atoms, strict=True)
        ]
        self._listed: list[list[int]] = [[] for _ in atoms]
        # For each atom: its other neighbours, with the bond to each.
        self._bonds: list[dict[int, Any]] = [{} for _ in atoms]
        for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
            ends = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()
            for own, other in (ends, ends[::-1]):
                if plain[other]:
                    self._listed[own].append(other)
                else:
                    self._bonds[own][other] = bond
        self._heavy = len(atoms) - sum(plain)
        pairs = zip(atoms, self._listed, strict=True)
        self._hydrogens = [atom.GetTotalNumHs() + len(listed) for atom, listed in pairs]
        # Without the hydrogens. It is the same in every Kekulé form.
        self._valences = [
            atom.GetTotalValence() - count
            for atom, count in zip(atoms_of(self._kekule), self._hydrogens, strict=True)
        ]

    def products(
        self, kind: str, elements: Sequence[str], marks: Marks, is_wanted: IsWanted | None
    ) -> Iterator[Product]:
        steps = {
            "swap": self._swaps,
            "attach": self._attachments,
            "detach": self._detachments,
            "bond": self._bond_changes,
        }[kind]
        for atom in filter(marks.is_free, range(len(self._elements))):
            same_rings, first = self._leaves_rings(kind, atom), None
            for step in steps(atom, elements, marks):
                if is_wanted is not None and not is_wanted(atom, step.label, step.was):
                    continue
                if not same_rings:
                    yield from self._in_each_form(step)
                elif first is not None:
                    yield _with_element(first, cast(str, step.label))
                elif made := self._made(self._kekule, step, kind == "attach"):
                    yield (first := made._replace(same_rings=True))

    def _leaves_rings(self, kind: str, atom: int) -> bool:
        """Whether the edit makes no ring aromatic or not, whatever the element. One Kekulé form
        then serves, and is sanitised once."""
        bonds = self._bonds[atom]
        if kind != "swap":
            return kind == "attach"
        # RDKit writes the bonds of phosphorus and the halogens by their neighbours' elements.
        if any(self._elements[other] not in ("C", "N", "O", "S") for other in bonds):
            return False
        # A planar element would clear a stereocentre for those that come after it.
        near = (atom, *(other for other in bonds if self._elements[other] != "C"))
        if any(self.molecule.GetAtomWithIdx(each).GetChiralTag() for each in near):
            return False
        in_ring = [other for other, bond in bonds.items() if bond.IsInRing()]
        if not in_ring:
            is_saturated = self._valences[atom] == len(bonds)
            return is_saturated or not any(
                self.molecule.GetAtomWithIdx(o).IsInRing() for o in bonds
            )
        # Any ring through it then has a saturated carbon.
        return len(in_ring) == 2 and any(
            self._elements[o] == "C" and len(self._bonds[o]) + self._hydrogens[o] == 4
            for o in in_ring
        )

    def _bears(self, atom: int, more: int, element: str | None = None) -> bool:
        """Whether it may be changed to have so many `more` bonds, as that element."""
        usual = _usual_valence(element or self._elements[atom])
        return self._neutral[atom] and self._valences[atom] + more <= usual

    def _order(self, atom: int, other: int) -> int:
        """0 for a bond that is neither single, double nor triple."""
        name = self._bonds[atom][other].GetBondType().name.lower()
        return next((order for order, known in _ORDERS.items() if known == name), 0)

    def _swaps(self, atom: int, elements: Sequence[str], marks: Marks) -> Iterator[_Step]:
        own = self._elements[atom]
        for element in elements if own in elements else ():
            if element != own and self._bears(atom, 0, element):
                yield _Step(partial(_become, atom, element), (atom,), element, own)

    def _attachments(self, atom: int, elements: Sequence[str], marks: Marks) -> Iterator[_Step]:
        if self._hydrogens[atom] and self._bears(atom, 1):
            for element in elements:
                make = partial(_attach, atom, element)
                if self._listed[atom]:
                    make = partial(_become, self._listed[atom][0], element)
                yield _Step(make, (atom,), element, self._elements[atom])

    def _detachments(self, atom: int, elements: Sequence[str], marks: Marks) -> Iterator[_Step]:
        own = self._elements[atom]
        if own in elements and self._neutral[atom] and len(self._bonds[atom]) == 1:
            (other,) = self._bonds[atom]
            order = self._order(atom, other)
            if order and self._heavy > 2 and not marks.kept[other] and self._bears(other, -order):
                yield _Step(partial(_detach, atom, other), (atom, other), None, own, atom)

    def _bond_changes(self, atom: int, elements: Sequence[str], marks: Marks) -> Iterator[_Step]:
        for other, bond in self._bonds[atom].items():
            if other < atom or not marks.is_free(other) or bond.IsInRing():
                continue
            order = self._order(atom, other)
            for more in (-1, 1) if order else ():
                if order + more in _ORDERS and self._bears(atom, more) and self._bears(other, more):
                    name = _ORDERS[order + more]
                    make = partial(_reorder, atom, other, name)
                    yield _Step(make, (atom, other), name, _ORDERS[order])

    def _in_each_form(self, step: _Step) -> Iterator[Product]:
        """While the rings stay aromatic, all Kekulé forms give the same molecule."""
        if first := self._made(self._kekule, step):
            yield first
        near = (each for atom in step.atoms for each in (atom, *self._bonds[atom]))
        rings = {self._rings[atom] for atom in near if atom in self._rings}
        bonds = sorted(bond for each in rings for bond in each)
        if first and len(first.sources) == len(self._elements):
            after = map(first.molecule.GetBondWithIdx, bonds)
            bonds = [] if all(bond.GetIsAromatic() for bond in after) else bonds
        for form in self._forms(bonds) if bonds else ():
            if product := self._made(form, step):
                yield product

    def _made(self, form: Any, step: _Step, attaches: bool = False) -> Product | None:
        molecule, count = chem().RWMol(form, True), len(self._elements)
        step.make(molecule)
        sources: Sequence[int] = range(molecule.GetNumAtoms())
        gone = [] if attaches else [each for atom in step.atoms for each in self._listed[atom]]
        for hydrogen in sorted(gone, reverse=True):
            molecule.RemoveAtom(hydrogen)
        if gone or step.leaving is not None:
            sources = [atom for atom in sources if atom not in gone]
        if step.leaving is not None:
            molecule = _without(molecule, sources.index(step.leaving))
            sources = [atom for atom in sources if atom != step.leaving]
        for atom in step.atoms:
            if atom != step.leaving:
                recount_hydrogens(molecule.GetAtomWithIdx(sources.index(atom)))
        if attaches and (listed := self._listed[step.atoms[0]]):
            sources = [count if atom == listed[0] else atom for atom in sources]
        changed = (*step.atoms, count) if attaches else step.atoms
        is_valid = is_sanitised(molecule)
        return Product(molecule, sources, changed, step.label, step.was) if is_valid else None

    @cached_property
    def is_cage(self) -> bool:
        """Whether an atom lies in three rings."""
        rings = self.molecule.GetRingInfo()
        return any(rings.NumAtomRings(atom) > 2 for atom in range(len(self._elements)))

    @cached_property
    def _rings(self) -> dict[int, frozenset[int]]:
        """For each aromatic atom, the bonds of the aromatic rings that are fused with its own."""
        found: dict[int, frozenset[int]] = {}
        for start in (atom for atom in range(len(self._bonds)) if atom not in found):
            atoms, bonds = [start], set()
            for atom in atoms:
                for other, bond in self._bonds[atom].items():
                    if bond.GetIsAromatic():
                        atoms += [] if other in atoms else [other]
                        bonds.add(bond.GetIdx())
            found |= dict.fromkeys(atoms if bonds else (), frozenset(bonds))
        return found

    def _forms(self, aromatic: Sequence[int]) -> Iterator[Any]:
        """The other ways to place the double bonds among these."""
        types, bonds = chem().BondType, [self._kekule.GetBondWithIdx(bond) for bond in aromatic]
        # A triple bond, as in benzyne, stays where it is.
        bonds = [bond for bond in bonds if bond.GetBondType() in (types.SINGLE, types.DOUBLE)]
        ends = {bond.GetIdx(): {bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()} for bond in bonds}
        own = {bond.GetIdx() for bond in bonds if bond.GetBondType() == types.DOUBLE}
        atoms = frozenset(atom for bond in own for atom in ends[bond])
        for count, doubles in enumerate(_matchings(atoms, ends)):
            if count == _MOST_FORMS:
                raise GraphCertError(
                    f"Its fused rings have over {_MOST_FORMS:,} Kekulé forms, which are too many "
                    'to edit. Leave it out, or keep its rings with keep="a".'
                )
            if doubles != own:
                form = chem().RWMol(self._kekule, True)
                for bond in doubles ^ own:
                    order = types.DOUBLE if bond in doubles else types.SINGLE
                    form.GetBondWithIdx(bond).SetBondType(order)
                yield form


def _with_element(first: Product, element: str) -> Product:
    """The same edit with another element."""
    place = first.sources.index(first.changed[-1])
    _become(place, element, first.molecule)
    first.molecule.GetAtomWithIdx(place).UpdatePropertyCache()
    return first._replace(label=element)


def _matchings(atoms: frozenset[int], ends: dict[int, set[int]]) -> Iterator[set[int]]:
    """Each set of bonds in which every one of the atoms has exactly one."""
    if not atoms:
        yield set()
        return
    first = min(atoms)
    for bond, both in ends.items():
        if first in both and both <= atoms:
            yield from ({bond, *rest} for rest in _matchings(atoms - both, ends))


def recount_hydrogens(atom: Any) -> None:
    atom.SetNumExplicitHs(0)
    atom.SetNoImplicit(False)
    atom.SetNumRadicalElectrons(0)


def _become(place: int, element: str, molecule: Any) -> None:
    atom = molecule.GetAtomWithIdx(place)
    atom.SetAtomicNum(_number(element))
    atom.SetIsotope(0)
    recount_hydrogens(atom)


def _attach(place: int, element: str, molecule: Any) -> None:
    """As its last bond it takes the hydrogen's place at a stereocentre."""
    molecule.AddBond(place, molecule.AddAtom(chem().Atom(element)), chem().BondType.SINGLE)


def _detach(place: int, other: int, molecule: Any) -> None:
    _become(place, "H", molecule)
    bond = molecule.GetBondBetweenAtoms(place, other)
    bond.SetBondType(chem().BondType.SINGLE)
    bond.SetStereo(chem().BondStereo.STEREONONE)


def _without(molecule: Any, hydrogen: int) -> Any:
    """RDKit keeps the geometry around a hydrogen that it removes, and not around any other atom."""
    molecule.UpdatePropertyCache(strict=False)
    # Isotopes shield the other hydrogens.
    others = [a for a in atoms_of(molecule) if a.GetAtomicNum() == 1 and not a.GetIsotope()]
    for atom in others:
        atom.SetIsotope(0 if atom.GetIdx() == hydrogen else _SHIELD)
    options = chem().RemoveHsParameters()
    options.removeDefiningBondStereo = True
    left = chem().RemoveHs(molecule, options, sanitize=False)
    for atom in atoms_of(left) if len(others) > 1 else ():
        if atom.GetAtomicNum() == 1 and atom.GetIsotope() == _SHIELD:
            atom.SetIsotope(0)
    return left


def _reorder(place: int, other: int, order: str, molecule: Any) -> None:
    bond = molecule.GetBondBetweenAtoms(place, other)
    bond.SetBondType(chem().BondType.names[order.upper()])
    bond.SetStereo(chem().BondStereo.STEREONONE)
    bond.SetBondDir(chem().BondDir.NONE)
