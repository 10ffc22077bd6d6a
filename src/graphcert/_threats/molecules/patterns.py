"""Users' SMARTS of substructures."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from graphcert._errors import GraphCertError
from graphcert._graphs.molecules.canonical import chem, quietly, reduced

SCAFFOLD = "scaffold"
# RDKit stops at 1,000 matches unless it is told otherwise.
ALL = 0


@lru_cache(maxsize=256)
def substructure(smarts: str) -> Any:
    with quietly():
        # RDKit reads up to a space or a character that it does not know, and drops the rest.
        query = chem().MolFromSmarts(smarts, mergeHs=True) if is_one_word(smarts) else None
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
    places = range(molecule.GetNumAtoms())
    return set(reduced(chem().Mol(molecule), places, chem().MurckoDecompose)[1])


def is_one_word(smarts: str) -> bool:
    return all("!" <= character <= "~" for character in smarts)
