"""A graph as a molecule that RDKit can draw. It is never sanitised, so any valence will do."""

from typing import Any

from rdkit import Chem

from graphcert._graphs.derived.marks import Derived
from graphcert._graphs.graph import Graph
from graphcert._graphs.molecules import molecule_text, parsed
from graphcert._readers.molecules.atoms import BONDS, ELEMENTS
from graphcert._types import Label

_NUMBERS = {symbol: number for number, symbol in enumerate(ELEMENTS.tolist())}


def structure(graph: Graph) -> Any:
    """Its atoms are the nodes, in order. None for a graph that is not known to be a molecule."""
    if graph.directed or graph.num_edges < len(graph.edges) or not graph.num_nodes:
        return None
    labels = [] if graph.node_labels is None else graph.node_labels.tolist()
    elements = labels if all(isinstance(x, str) and x in _NUMBERS for x in labels) else []
    molecule = Chem.RWMol()
    if (source := _source(graph, elements)) is not None:
        # A copy of the chemistry alone, without the labels and remarks that a file may add.
        for atom in source.GetAtoms():
            copy = molecule.GetAtomWithIdx(add_atom(molecule, atom.GetSymbol()))
            copy.SetFormalCharge(atom.GetFormalCharge())
            copy.SetNumExplicitHs(atom.GetTotalNumHs())
        for bond in source.GetBonds():
            molecule.AddBond(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), bond.GetBondType())
        return molecule
    if not elements or not has_bond_types(graph):
        return None
    assert graph.edge_features is not None
    for element in elements:
        add_atom(molecule, element)
    for (u, v), row in zip(graph.edges.tolist(), graph.edge_features.tolist(), strict=True):
        molecule.AddBond(u, v, Chem.BondType.names[bond_type(row[0]) or "SINGLE"])
    return molecule


def add_atom(molecule: Any, label: Label) -> int:
    """Without hydrogens, which cannot be told without charges. What is no element is a star."""
    atom = Chem.Atom(_NUMBERS.get(label, 0))
    atom.SetNoImplicit(True)
    return int(molecule.AddAtom(atom))


def has_bond_types(graph: Graph) -> bool:
    """Whether the first edge feature is a reader's code for the bond."""
    features = graph.edge_features
    marked = Derived.EDGE_DATA in graph._origin.derived
    return marked and features is not None and features.shape[1] in (1, 3)


def bond_type(code: float) -> str | None:
    return BONDS[int(code)] if code in range(len(BONDS)) else None


def _source(graph: Graph, elements: list[str]) -> Any:
    """The molecule that it was read from, which has the charges, unless it has changed since."""
    text = molecule_text(graph)
    if text is None or (read := parsed(text)) is None:
        return None
    for molecule in (Chem.RemoveHs(read), Chem.AddHs(read)):
        symbols = [atom.GetSymbol() for atom in molecule.GetAtoms()]
        bonds = [sorted((b.GetBeginAtomIdx(), b.GetEndAtomIdx())) for b in molecule.GetBonds()]
        same_atoms = symbols == elements if elements else len(symbols) == graph.num_nodes
        if same_atoms and sorted(bonds) == graph.edges.tolist():
            Chem.Kekulize(molecule, clearAromaticFlags=True)
            return molecule
    return None
