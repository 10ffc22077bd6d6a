"""The edge-blind model under edits. It reads how many atoms of each element there are."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.molecules.canonical import Canonical, read, required_molecule
from graphcert._graphs.molecules.features import elements_of
from graphcert._threats.molecules.variants import Editor
from graphcert._threats.regions import RegionThreat
from graphcert._types import Label
from graphcert.models._floor.edge_blind import EdgeBlind


def as_elements(graphs: Dataset) -> Dataset:
    """Any other data of a molecule's atoms comes from its bonds, or is lost in an edit."""

    def atoms(index: int, graph: Graph) -> Graph:
        elements = elements_of(read(required_molecule(graph, index).smiles))
        return Graph(len(elements), [], node_labels=elements, y=graph.y)

    return Dataset(map(atoms, range(len(graphs)), graphs))


class EditedFloor:
    """Only single edits are tried. For more, that figure stands in, which errs against us."""

    def __init__(self, threat: RegionThreat) -> None:
        self._threat, self._formulas = threat, lru_cache(None)(self._formulas_of)

    def radii(
        self, floor: EdgeBlind, graph: Graph, keys: Sequence[str]
    ) -> tuple[Label, list[float]]:
        """Its answer, and for each key 0 if an edit changes that."""
        axes, formulas = self._formulas(required_molecule(graph), graph.num_nodes)
        own, *others = floor.scores_of_counts(formulas).argmax(axis=1).tolist()
        broken = {axis for axis, other in zip(axes, others, strict=True) if other != own}
        radii = [math.inf if broken.isdisjoint(self._threat.reach(key)) else 0 for key in keys]
        return (floor.classes or ())[own], radii

    def _formulas_of(self, molecule: Canonical, nodes: int) -> tuple[list[int], list[Counter[str]]]:
        """The molecule's, and then those of its variants, each of which has an axis."""
        editor = Editor(self._threat.molecules, molecule, nodes)
        found = [(axis, formula) for axis in editor.axes for formula in editor.formulas(axis)]
        own = Counter(elements_of(read(molecule.smiles)).tolist())
        first = self._threat.molecule_edits.first
        return [first + axis for axis, _ in found], [own, *(formula for _, formula in found)]
