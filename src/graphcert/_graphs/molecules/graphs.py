"""The graph of a molecule, with all its data computed afresh."""

from typing import Any, NamedTuple, Self

from graphcert._graphs.derived.marks import Derived, Origin
from graphcert._graphs.graph import Graph, Row
from graphcert._graphs.molecules.canonical import chem, read
from graphcert._graphs.molecules.features import (
    OGB_BOND_COLUMNS,
    atom_attrs,
    atom_features,
    bonds_of,
    elements_of,
)
from graphcert._graphs.schema import Schema
from graphcert._graphs.schema.fields import EDGE_FEATURES, FEATURES


class MoleculeForm(NamedTuple):
    """The ways in which `load` makes a graph of a molecule."""

    hydrogens: bool = False
    bond_derived: bool = False
    # Whether a bond has all of OGB's columns, and not its type alone.
    ogb_bonds: bool = False

    @classmethod
    def of(cls, schema: Schema) -> Self:
        return cls(
            Derived.NODES in schema.derived,
            FEATURES in schema.types,
            any(each.shape == (OGB_BOND_COLUMNS,) for each in schema.types_of(EDGE_FEATURES)),
        )

    @classmethod
    def like(cls, graph: Graph) -> Self:
        bonds = graph.edge_features
        return cls(
            Derived.NODES in graph._origin.derived,
            graph.node_features is not None,
            bonds is not None and bonds.shape[1] == OGB_BOND_COLUMNS,
        )

    def graph(self, smiles: str, *, like: Graph | None = None) -> Graph:
        """With the name and the answers of the graph that it is `like`."""
        about = {} if like is None else {"y": like.y, "name": like.name, "targets": like._targets}
        return self.graph_of(read(smiles), **about)._in_row(Row(molecule=smiles))

    def graph_of(self, molecule: Any, **about: Any) -> Graph:
        molecule = chem().AddHs(molecule) if self.hydrogens else molecule
        labels, bonds = elements_of(molecule), bonds_of(molecule, in_full=self.ogb_bonds)
        derived = Derived.EDGE_DATA | Derived.NODES if self.hydrogens else Derived.EDGE_DATA
        if self.bond_derived:
            features, derived = atom_features(molecule), derived | Derived.DECLARED
            about |= {"node_features": features, "node_attrs": atom_attrs(features)}
        made = Graph(
            len(labels), bonds[:, :2], node_labels=labels, edge_features=bonds[:, 2:], **about
        )
        return made._from(Origin(derived))
