"""One spelling for each molecule, so that no answer depends on how it was written."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from graphcert._errors import GraphCertError, import_extra, on_graph
from graphcert._graphs.derived.marks import Derived
from graphcert._graphs.molecules.features import atoms_of, bonds_of, elements_of
from graphcert._graphs.molecules.source import has_elements, molecule_text, parsed
from graphcert._types import Array

if TYPE_CHECKING:
    from graphcert._graphs.graph import Graph

_PLACE = "graphcert.place"
# RDKit's spelling settles after one round or two.
_MOST_ROUNDS = 20
_NO_MOLECULE = (
    "It has no SMILES, and edits and models of molecules need one. Load molecules from SMILES, "
    "from an SDF file, or from an OGB set with its mapping/mol.csv.gz."
)
_CHANGED = (
    "Its atoms or bonds are not those of the SMILES that came with it, or RDKit cannot read that "
    "back. Load the molecule from its own SMILES or SDF record, and leave the graph as it is."
)


class Canonical(NamedTuple):
    smiles: str
    # For each atom of the SMILES, its number: in a graph, the position of its node.
    atoms: tuple[int, ...]


@cache
def chem() -> Any:
    return import_extra("rdkit.Chem", "chem")


def quietly() -> AbstractContextManager[object]:
    """RDKit prints why it rejects a molecule."""
    return cast("AbstractContextManager[object]", chem().rdBase.BlockLogs())


def read(smiles: str) -> Any:
    """The molecule of a SMILES that RDKit wrote."""
    with quietly():
        if (molecule := chem().MolFromSmiles(smiles)) is None:
            raise GraphCertError(f"RDKit cannot read {smiles!r}. Use the RDKit that wrote it.")
    return molecule


def spelt(molecule: Any, numbers: Sequence[int]) -> Canonical:
    """As RDKit first writes it. `numbers` are those of its atoms."""
    smiles = chem().MolToSmiles(molecule)
    order = molecule.GetProp("_smilesAtomOutputOrder").strip("[,]").split(",")
    return Canonical(smiles, tuple([numbers[int(atom)] for atom in order]))


def settled(first: Canonical, *, is_sure: bool = False) -> tuple[Canonical, Any] | None:
    """The spelling that reading and writing again comes back to, and the molecule read from it.
    None if RDKit cannot read what it wrote. `is_sure` says that the first spelling is the one."""
    seen: dict[str, tuple[Canonical, Any]] = {}
    while first.smiles not in seen:
        molecule = chem().MolFromSmiles(first.smiles)
        if molecule is None or len(seen) == _MOST_ROUNDS:
            return None
        if molecule.GetNumAtoms() < len(first.atoms):  # A hydrogen no longer fixes any geometry.
            _, left = reduced(parsed(first.smiles), first.atoms, chem().RemoveHs)
            first = first._replace(atoms=left)
        seen[first.smiles] = first, molecule
        if is_sure or chem().MolToSmiles(molecule) == first.smiles:
            break
        first = spelt(molecule, first.atoms)
    # A few molecules go round in a circle of spellings.
    spellings = list(seen)
    return seen[min(spellings[spellings.index(first.smiles) :])]


def molecule_of(graph: Graph) -> Canonical | None:
    """None for a graph that is no molecule, or no longer the one that it was read from."""
    if (text := molecule_text(graph)) is None or graph.directed:
        return None
    source = _read(text, False)
    if source and graph.num_nodes != len(source.elements):
        source = _read(text, True)
    if source is None:
        return None
    types = None
    if has_elements(graph):
        same_atoms = np.array_equal(graph.nodes["label"], source.elements)
        # Only the readers' bond types have known codes.
        types = graph.edge_features if Derived.EDGE_DATA in graph._origin.derived else None
    else:
        same_atoms = graph.num_nodes == len(source.elements) and not graph._origin.relabelled
    same_bonds = np.array_equal(graph.edges, source.bonds[:, :2]) and (
        types is None or np.array_equal(types[:, :1], source.bonds[:, 2:])
    )
    return source.canonical if same_atoms and same_bonds else None


def required_molecule(graph: Graph, index: int = 0) -> Canonical:
    """`index` is the graph's, for the refusal."""
    if (found := molecule_of(graph)) is None:
        cause = _NO_MOLECULE if molecule_text(graph) is None else _CHANGED
        raise GraphCertError(f"{on_graph(index, graph.name)}: {cause}")
    return found


def smiles_of(graphs: Sequence[Graph]) -> list[str]:
    return [required_molecule(graph, index).smiles for index, graph in enumerate(graphs)]


class _Read(NamedTuple):
    canonical: Canonical
    # As a graph has them.
    elements: Array
    bonds: Array


@lru_cache(maxsize=1 << 14)
def _read(text: str, with_hydrogens: bool) -> _Read | None:
    with quietly():
        if (listed := parsed(text)) is None or not listed.GetNumAtoms():
            return None
        heavy, places = reduced(listed, range(listed.GetNumAtoms()), chem().RemoveHs)
        nodes = chem().AddHs(listed) if with_hydrogens else heavy
        elements, bonds = elements_of(nodes), bonds_of(nodes)
        for atom in atoms_of(heavy):
            atom.SetAtomMapNum(0)
        found = settled(spelt(heavy, places if with_hydrogens else range(len(places))))
    bonds[:, :2].sort(axis=1)
    return found and _Read(found[0], elements, bonds[np.lexsort(bonds.T[1::-1])])


def reduced(
    molecule: Any, numbers: Sequence[int], reduce: Callable[[Any], Any]
) -> tuple[Any, tuple[int, ...]]:
    """What one of RDKit's functions leaves of it, and the numbers of those atoms."""
    for atom, number in zip(atoms_of(molecule), numbers, strict=True):
        atom.SetIntProp(_PLACE, number)
    left = reduce(molecule)
    return left, tuple(atom.GetIntProp(_PLACE) for atom in atoms_of(left))
