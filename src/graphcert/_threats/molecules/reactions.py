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

Ends = frozenset[int | None]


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
    before, after = ({atom.GetAtomMapNum() for atom in atoms_of(side)} - {0} for side in sides)
    if not before & after or len(chem().GetMolFrags(sides[0])) > 1:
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
    rule.GetSubstructParams().maxRecursiveMatches = ALL
    return rule


@lru_cache(maxsize=256)
def stated(smarts: str) -> Stated:
    sides = reaction(smarts).GetReactantTemplate(0), reaction(smarts).GetProductTemplate(0)
    before, after = map(_mapped, sides)
    same_atoms, same_bonds = _alike(*sides)
    queries = {n: atom.DescribeQuery() for n, atom in after.items() if n not in same_atoms}
    return Stated(
        same_atoms,
        same_bonds,
        set(map(_ends, sides[1].GetBonds())),
        {n for n, a in after.items() if a.HasProp("_QueryHCount") and not _is_choice(a)},
        {n: False for n, query in queries.items() if _ALIPHATIC.search(query)}
        | {n: True for n, query in queries.items() if _AROMATIC.search(query)},
        {
            n: _inverts(before[n], after[n])
            for n in before.keys() & after.keys()
            if before[n].GetChiralTag() or after[n].GetChiralTag()
        },
        {_ends(bond) for side in sides for bond in side.GetBonds() if bond.GetStereo()},
    )


def _inverts(before: Any, after: Any) -> bool | None:
    """With under three neighbours, a tag can only tell whether the other side's is the same."""
    if min(before.GetDegree(), after.GetDegree()) > 2 or not after.HasProp("molInversionFlag"):
        return None
    return _INVERTS.get(after.GetIntProp("molInversionFlag"))


def _alike(reactant: Any, product: Any) -> tuple[set[int], set[Ends]]:
    atoms, bonds = zip(
        *(
            (
                {(number, atom.GetSmarts()) for number, atom in _mapped(side).items()},
                {(_ends(bond), bond.GetSmarts()) for bond in side.GetBonds()},
            )
            for side in (reactant, product)
        ),
        strict=True,
    )
    same_bonds = {ends for ends, _ in bonds[0] & bonds[1] if 0 not in ends}
    return {number for number, _ in atoms[0] & atoms[1]}, same_bonds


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
