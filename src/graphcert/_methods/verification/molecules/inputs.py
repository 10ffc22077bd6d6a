"""What a model of graphs may read, if each variant's graph is made afresh."""

import numpy as np

from graphcert._errors import GraphCertError, on_graph
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.molecules.canonical import required_molecule
from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._graphs.nodes import dense
from graphcert._graphs.schema import fields
from graphcert.models._model import Model

_ATOM_COLUMNS, _CHIRAL_TAG = 9, 1


def refuse_data_beside_molecules(graphs: Dataset, form: MoleculeForm, model: Model) -> None:
    """The model would be certified on other data than it is used with."""
    for index, graph in enumerate(graphs):
        afresh = form.graph(required_molecule(graph, index).smiles)
        own, theirs = (_rows_by_field(each) for each in (graph, afresh))
        for name in sorted(own.keys() | theirs.keys()):
            if own.get(name) != theirs.get(name) and model.reads(name):
                raise GraphCertError(
                    f"{on_graph(index, graph.name)}: {model!r} may read {fields.in_words(name)}, "
                    "and that is not what load makes of this molecule, so an edited one cannot get "
                    "its own. Give what computes it: models.PyG(module, featurize=) (--featurize), "
                    "or models.Molecular. Or load all the molecules alike, and add no data."
                )


def _rows_by_field(graph: Graph) -> dict[str, list[str]]:
    """In any order of the atoms, on which a chiral tag depends too."""
    found = {}
    for name, values in fields.arrays_of(graph):
        if name == fields.FEATURES and values.shape[1] == _ATOM_COLUMNS:
            values = np.delete(dense(values), _CHIRAL_TAG, axis=1)
        found[name] = sorted(map(repr, dense(values).tolist()))
    return found
