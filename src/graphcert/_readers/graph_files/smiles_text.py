"""What a cell's spelling tells without RDKit: a SMILES, its extension, or a reaction."""

import re
from collections.abc import Sequence

from graphcert._readers.tables.values import is_number

# ChemAxon's CXSMILES puts it after the SMILES and a space, between bars.
EXTENSION_START = r"(?:[$(^&]|[A-Za-z]+[0-9]*:|r\b)"
EXTENSION = rf'\|{EXTENSION_START}[^|"\n]*\|'
_ATOMS = r"(?:Cl|Br|[BCNOPSFIcnops0-9()=#/\\.%-]|\[[^\]]{1,12}\])"
SMILES = re.compile(rf"{_ATOMS}+(?: {EXTENSION})?")
_REACTION = re.compile(rf"{_ATOMS}+(?<!-)>{_ATOMS}*(?<!-)>{_ATOMS}+(?: {EXTENSION})?")
_EXTENDED = re.compile(rf'(?m)(?<![^\s,;])([^\s",;|]+) +({EXTENSION})(?![^\s,;])')


def with_extensions_quoted(text: str) -> str:
    """Then the bars, commas and semicolons of an extension are not taken for separators."""
    lines = text.split("\n")
    return "\n".join(_EXTENDED.sub(r'"\1 \2"', line) if " |" in line else line for line in lines)


def is_reaction(cell: str) -> bool:
    return ">" in cell and _REACTION.fullmatch(cell) is not None


def are_smiles(cells: Sequence[str]) -> bool:
    """Whether they seem to be molecules or reactions, whatever their heading."""
    spelt = [c for c in cells if (SMILES.fullmatch(c) and not is_number(c)) or is_reaction(c)]
    telling = any(re.search(r"[Cc][(=#]|CCC|ccc|>", cell) for cell in spelt)
    return telling and len(spelt) > 0.8 * len(cells)
