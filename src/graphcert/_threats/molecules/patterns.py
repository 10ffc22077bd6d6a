"""Users' SMARTS: substructures, and the reactions of rules."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from graphcert._errors import GraphCertError, import_extra
from graphcert._graphs.molecules.canonical import chem, quietly
from graphcert._graphs.molecules.features import atoms_of

SCAFFOLD = "scaffold"
_PLACE = "graphcert.place"
# RDKit stops at 1,000 matches unless it is told otherwise.
ALL = 0


@lru_cache(maxsize=256)
def substructure(smarts: str) -> Any:
    with quietly():
        # RDKit reads up to a space or a character that it does not know, and drops the rest.
        query = chem().MolFromSmarts(smarts, mergeHs=True) if _is_one_word(smarts) else None
    if query is None or not query.GetNumAtoms():
        raise GraphCertError(
            f'{smarts!r} is no SMARTS that RDKit reads. Write one such as "C(=O)N", a list of '
            f'them, or "{SCAFFOLD}".'
        )
    return query


def matched(molecule: Any, patterns: Iterable[str]) -> set[int]:
    """The atoms in any match of any of them."""
    found: set[int] = set()
    for pattern in patterns:
        if pattern == SCAFFOLD:
            found |= _scaffold(molecule)
        else:
            options = chem().SubstructMatchParameters()
            options.useChirality, options.maxMatches, options.maxRecursiveMatches = True, ALL, ALL
            found.update(*molecule.GetSubstructMatches(substructure(pattern), options))
    return found


def _scaffold(molecule: Any) -> set[int]:
    """Bemis and Murcko's: the rings, what links them, and the atoms doubly bonded to those."""
    numbered = chem().Mol(molecule)
    for atom in atoms_of(numbered):
        atom.SetIntProp(_PLACE, atom.GetIdx())
    return {atom.GetIntProp(_PLACE) for atom in atoms_of(chem().MurckoDecompose(numbered))}


@lru_cache(maxsize=256)
def reaction(smarts: str) -> Any:
    reactions = import_extra("rdkit.Chem.rdChemReactions", "chem")
    refusal = GraphCertError(
        f"The rule {smarts!r} is no reaction SMARTS with one connected reactant and one product "
        'that share a mapped atom. Write one such as "[c:1][OH]>>[c:1]OC".'
    )
    with quietly():
        try:
            rule = reactions.ReactionFromSmarts(smarts if _is_one_word(smarts) else "")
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
    rule.GetSubstructParams().maxRecursiveMatches = ALL
    return rule


def _is_one_word(smarts: str) -> bool:
    return all("!" <= character <= "~" for character in smarts)
