"""What a model of graphs may read of molecules, and whether the regions' patterns fit them."""

from collections.abc import Iterator

import numpy as np

from graphcert._errors import GraphCertError, on_graph
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.molecules.canonical import read, required_molecule
from graphcert._graphs.molecules.features import OGB_ATOM_COLUMNS
from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._graphs.nodes import dense
from graphcert._graphs.schema import fields
from graphcert._threats.molecules.patterns import SCAFFOLD, matched
from graphcert._threats.molecules.reactions import reaction
from graphcert._threats.molecules.threat import MoleculeEdits
from graphcert._threats.molecules.variants import Editor
from graphcert.models._model import Model

_CHIRAL_TAG = 1
_UNMATCHED = (
    "matches none of these molecules. Patterns meet aromatic rings as aromatic: write "
    '"c1ccccc1" for benzene.'
)
_FRUITLESS = (
    "matches, but makes no other valid molecule that keep and within allow. A mapped atom keeps "
    'its charge unless the product has one, as in "[O+0:1]". An atom without a number is a new '
    "one, so its neighbours get new bonds."
)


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
        if name == fields.FEATURES and values.shape[1] == OGB_ATOM_COLUMNS:
            values = np.delete(dense(values), _CHIRAL_TAG, axis=1)
        found[name] = sorted(map(repr, dense(values).tolist()))
    return found


def idle_patterns(region: MoleculeEdits, graphs: Dataset) -> Iterator[str]:
    """In words, those that do nothing to any molecule. They are most often misspelt."""
    molecules = [(required_molecule(graph), graph.num_nodes) for graph in graphs]
    for key in ("keep", "within"):
        for pattern in (each for each in getattr(region, key) if each != SCAFFOLD):
            if not any(matched(read(own.smiles), [pattern]) for own, _ in molecules):
                yield f"{key}={pattern!r} {_UNMATCHED}"
    for rule in region.rules:
        alone = MoleculeEdits(kinds=[], keep=region.keep, within=region.within or None, rules=rule)
        if not any(any(Editor([alone], *each).single_edits()) for each in molecules):
            fits = any(reaction(rule).IsMoleculeReactant(read(own.smiles)) for own, _ in molecules)
            yield f"the rule {rule!r} {_FRUITLESS if fits else _UNMATCHED}"
