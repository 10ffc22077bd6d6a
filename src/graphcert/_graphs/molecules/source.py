"""The molecule that a graph was read from."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from graphcert._errors import import_extra
from graphcert._graphs.derived.marks import Derived

if TYPE_CHECKING:
    from graphcert._graphs.graph import Graph

_LONGEST_SMILES = 20_000


def molecule_text(graph: Graph) -> str | None:
    """A SMILES or a MOL block: the reader's, a label table's, or that of PyG data."""
    row = graph._row
    column = next((name for name in row.names if name.casefold() == "smiles"), "")
    text = row.molecule or row.cell(column) or graph.nodes._graph_attrs._values.get("smiles")
    return text if isinstance(text, str) and text else None


def is_molecule(graph: Graph) -> bool:
    """Whether that is known. OGB's sets may come without SMILES, but with elements and bonds."""
    return molecule_text(graph) is not None or (
        Derived.EDGE_DATA in graph._origin.derived and has_elements(graph)
    )


def has_elements(graph: Graph) -> bool:
    return graph.node_labels is not None and graph.node_labels.dtype.kind == "U"


def parsed(text: str) -> Any:
    """RDKit's molecule, with the atoms in the reader's order; None if RDKit rejects it."""
    chem = import_extra("rdkit.Chem", "chem")
    if "\n" in text:
        return chem.MolFromMolBlock(text, removeHs=False)
    # RDKit reads a SMILES up to a character that it does not know, and drops the rest.
    if len(text) > _LONGEST_SMILES or not re.fullmatch(r"[!-~]+( \|.*\|)?", text):
        return None
    settings = chem.SmilesParserParams()
    settings.parseName, settings.removeHs = False, False
    return chem.MolFromSmiles(text, settings)


def scaffold(text: str) -> str | None:
    """The Bemis-Murcko scaffold as a SMILES without stereochemistry. It is empty without a ring."""
    chem = import_extra("rdkit.Chem", "chem")
    murcko = import_extra("rdkit.Chem.Scaffolds.MurckoScaffold", "chem")
    with import_extra("rdkit.rdBase", "chem").BlockLogs():
        if (molecule := parsed(text)) is None:
            return None
        # Otherwise a hydrogen that is listed as an atom could tell two equal scaffolds apart.
        chem.RemoveStereochemistry(molecule)
        return str(murcko.MurckoScaffoldSmiles(mol=chem.RemoveAllHs(molecule)))
