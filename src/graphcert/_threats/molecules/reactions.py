"""Users' reaction SMARTS, and what each states of its product."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from graphcert._errors import GraphCertError, import_extra
from graphcert._graphs.molecules.canonical import chem, quietly
from graphcert._graphs.molecules.features import atoms_of
from graphcert._threats.molecules.patterns import ALL, is_one_word

# As RDKit describes an atom's query. It adds 1,000 to the number of an aromatic element.
_ALIPHATIC = re.compile(r"(AtomType \d{1,3}|AtomIsAliphatic 1) = ")
_AROMATIC = re.compile(r"(AtomType \d{4}|AtomIsAromatic 1) = ")
_CHOICE = re.compile(r"AtomOr|(AtomHCount|AtomFormalCharge) -?\d+ != ")
_ONE_BOND = re.compile(r"(([-=#:/\\]|->|<-)(&!?@)?)?")
# RDKit's `molInversionFlag`, where both sides give an atom a handedness.
_INVERTS = {1: True, 2: False}

# The numbers of a bond's atoms; 0 for one that has none.
Ends = frozenset[int]


class Stated(NamedTuple):
    """By the numbers of the mapped atoms."""

    # What both sides write alike.
    same_atoms: set[int]
    same_bonds: set[Ends]
    # The product's bonds; the atoms whose hydrogens it counts; and whether an atom is aromatic.
    bonds: set[Ends]
    counted: set[int]
    aromatic: dict[int, bool]
    # Of the atoms with a handedness: whether it is inverted, or None if it is spelt out.
    inverts: dict[int, bool | None]
    # The double bonds whose geometry differs between the sides.
    geometry: set[Ends]


@lru_cache(maxsize=256)
def reaction(smarts: str) -> Any:
    reactions = import_extra("rdkit.Chem.rdChemReactions", "chem")
    refusal = GraphCertError(
        f"The rule {smarts!r} is no reaction SMARTS with one connected reactant and one product "
        'that share a mapped atom. Write one such as "[c:1][OH]>>[c:1]OC".'
    )
    with quietly():
        try:
            rule = reactions.ReactionFromSmarts(smarts if is_one_word(smarts) else "")
            rule.Initialize()
        except (ValueError, RuntimeError):
            raise refusal from None
        counts = rule.GetNumReactantTemplates(), rule.GetNumProductTemplates(), rule.Validate()[1]
    if counts != (1, 1, 0):
        raise refusal
    sides = rule.GetReactantTemplate(0), rule.GetProductTemplate(0)
    before, after = map(_mapped, sides)
    if not before.keys() & after.keys() or len(chem().GetMolFrags(sides[0])) > 1:
        raise refusal
    if any(atom.GetAtomicNum() == 1 for atom in atoms_of(sides[0])):
        raise GraphCertError(
            f"The rule {smarts!r} names a hydrogen as an atom, and molecules here have none to "
            'match it. Count them on their atom, as in "[cH:1]>>[c:1]F".'
        )
    if vague := _vague_parts(*sides):
        raise GraphCertError(
            f"The product of the rule {smarts!r} has {vague[0]!r}, which leaves open what to make. "
            "Name one element, count of hydrogens or bond, or write it just as the reactant does."
        )
    if _leaves_aromaticity_open(*sides):
        raise GraphCertError(
            f"The rule {smarts!r} leaves open whether a ring stays aromatic. In the product, write "
            "its atoms as c and n if it does, and as C and N if it does not."
        )
    if _has_loose_handedness(*sides):
        raise GraphCertError(
            f"In the rule {smarts!r} a stereocentre has several neighbours without a number, so it "
            "is not known which becomes which. Number them, as in [N:2][C@H:1]([C:3])[C:4]."
        )
    rule.GetSubstructParams().maxRecursiveMatches = ALL
    return rule


@lru_cache(maxsize=256)
def stated(smarts: str) -> Stated:
    sides = reaction(smarts).GetReactantTemplate(0), reaction(smarts).GetProductTemplate(0)
    before, after = map(_mapped, sides)
    same_atoms, same_bonds = _alike(*sides)
    return Stated(
        same_atoms,
        same_bonds,
        set(map(_ends, sides[1].GetBonds())),
        {n for n, a in after.items() if a.HasProp("_QueryHCount") and not _is_choice(a)},
        _aromatic(sides[1]),
        {
            n: _inverts(before[n], after[n])
            for n in before.keys() & after.keys()
            if before[n].GetChiralTag() or after[n].GetChiralTag()
        },
        {ends for ends, _, _ in _geometries(sides[0]) ^ _geometries(sides[1])},
    )


def _aromatic(side: Any) -> dict[int, bool]:
    """Whether an atom is, if its query says."""
    queries = {n: atom.DescribeQuery() for n, atom in _mapped(side).items() if not _is_choice(atom)}
    aliphatic = {n: False for n, query in queries.items() if _ALIPHATIC.search(query)}
    return aliphatic | {n: True for n, query in queries.items() if _AROMATIC.search(query)}


def _leaves_aromaticity_open(reactant: Any, product: Any) -> bool:
    """As [c:1][c:2]>>[#6:1][#6:2] does, in which no bond tells either."""
    was, said = _aromatic(reactant), _aromatic(product)
    aromatic = {
        _ends(bond)
        for bond in reactant.GetBonds()
        if bond.GetSmarts() == ":" or (not bond.GetSmarts() and all(map(was.get, _ends(bond))))
    }
    now = {_ends(b): b.GetSmarts() for b in product.GetBonds() if _ends(b) in aromatic}
    is_open = any(not text and ends.isdisjoint({0, *said}) for ends, text in now.items())
    return is_open and {"-", "="}.isdisjoint(now.values())


def _inverts(before: Any, after: Any) -> bool | None:
    """With under three neighbours, a tag can only tell whether the other side's is the same."""
    if min(before.GetDegree(), after.GetDegree()) > 2 or not after.HasProp("molInversionFlag"):
        return None
    return _INVERTS.get(after.GetIntProp("molInversionFlag"))


def _alike(reactant: Any, product: Any) -> tuple[set[int], set[Ends]]:
    before, after = _mapped(reactant), _mapped(product)
    atoms = {n for n in before.keys() & after.keys() if _repeats(before[n], after[n])}
    old, new = (
        {(_ends(b), b.GetSmarts()) for b in side.GetBonds()} for side in (reactant, product)
    )
    return atoms, {ends for ends, _ in old & new if 0 not in ends}


def _repeats(before: Any, after: Any) -> bool:
    """The whole atom, or its list of elements without the conditions, as [N,O] of [N,O;!H0]."""
    old, new = (atom.GetSmarts()[1:].rpartition(":")[0] for atom in (before, after))
    return old == new or ("," in new and {*old.partition(";")[0].split(",")} == {*new.split(",")})


def _geometries(side: Any) -> set[tuple[Ends, Any, frozenset[int]]]:
    def numbers(bond: Any) -> frozenset[int]:
        return frozenset(side.GetAtomWithIdx(a).GetAtomMapNum() for a in bond.GetStereoAtoms())

    return {(_ends(b), b.GetStereo(), numbers(b)) for b in side.GetBonds() if b.GetStereo()}


def _has_loose_handedness(reactant: Any, product: Any) -> bool:
    """RDKit then pairs the neighbours by their order in the molecule, and may invert a centre."""
    before, after = _mapped(reactant), _mapped(product)
    both = ((before[n], after[n]) for n in before.keys() & after.keys())
    return any(
        sum(not other.GetAtomMapNum() for other in atom.GetNeighbors()) > 1
        for pair in both
        if all(atom.GetChiralTag() for atom in pair)
        for atom in pair
    )


def _vague_parts(reactant: Any, product: Any) -> list[str]:
    same_atoms, same_bonds = _alike(reactant, product)
    known = {ends for ends in map(_ends, reactant.GetBonds()) if 0 not in ends}
    atoms = [a for a in atoms_of(product) if a.GetAtomMapNum() not in same_atoms and _is_choice(a)]
    bonds = [
        bond
        for bond in product.GetBonds()
        if _ends(bond) not in (known if bond.GetSmarts() == "~" else same_bonds)
        and not _ONE_BOND.fullmatch(bond.GetSmarts())
    ]
    return [part.GetSmarts() for part in (*atoms, *bonds)]


def _is_choice(atom: Any) -> bool:
    return bool(_CHOICE.search(atom.DescribeQuery()))


def _mapped(side: Any) -> dict[int, Any]:
    return {atom.GetAtomMapNum(): atom for atom in atoms_of(side) if atom.GetAtomMapNum()}


def _ends(bond: Any) -> Ends:
    return frozenset((bond.GetBeginAtom().GetAtomMapNum(), bond.GetEndAtom().GetAtomMapNum()))
