"""Molecules as a user's function makes them from their SMILES."""

from collections.abc import Callable
from typing import Any

from graphcert._errors import MODEL_FAILURES, GraphCertError, import_extra, on_graph
from graphcert._graphs import pyg
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.molecules import has_elements, molecule_text, parsed


def featurized(graphs: Dataset, featurize: Callable[[str], Any]) -> Dataset:
    made = []
    for index, graph in enumerate(graphs):
        try:
            made.append(featurize(smiles := _smiles(graph)))
        except GraphCertError as error:
            raise GraphCertError(f"{on_graph(index, graph.name)}: {error}") from None
        except MODEL_FAILURES as error:
            raise GraphCertError(
                f"{on_graph(index, graph.name)}: featurize raised {error!r} on {smiles!r}."
            ) from error
    return Dataset(pyg.from_pyg(made, None, Graph, examine=False), name=graphs.name)


def _smiles(graph: Graph) -> str:
    chem, text = import_extra("rdkit.Chem", "chem"), molecule_text(graph)
    if text is None or (listed := parsed(text)) is None:
        raise GraphCertError("featurize needs its SMILES. Load it from SMILES or SDF.")
    molecule = chem.RemoveHs(listed)
    atoms = [atom.GetSymbol() for atom in molecule.GetAtoms()]
    bonds = sorted(sorted((b.GetBeginAtomIdx(), b.GetEndAtomIdx())) for b in molecule.GetBonds())
    if (
        graph.num_nodes != len(atoms)
        or graph.edges.tolist() != bonds
        or (has_elements(graph) and graph.nodes["label"].tolist() != atoms)
    ):
        raise GraphCertError(
            "Its atoms or bonds are not those of the molecule that it was read from, which is all "
            "that featurize sees. Load the changed molecule's own SMILES, without hydrogens=True."
        )
    return str(chem.MolToSmiles(molecule)) if "\n" in text else text
