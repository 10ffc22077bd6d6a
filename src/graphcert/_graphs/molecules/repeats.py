"""Molecules that a data set has more than once, however they are spelt.

Stereoisomers count as one, since they are the same graph.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import factorize
from graphcert._graphs.molecules.canonical import chem, quietly
from graphcert._graphs.molecules.features import atoms_of
from graphcert._graphs.molecules.source import has_elements, parsed
from graphcert._types import Array

_ROUNDS = 5


def first_equals(graphs: Sequence[Graph]) -> Array:
    """For each graph, the position of the first that was read from the same molecule."""
    firsts = np.arange(len(graphs))
    rows = [row for row, graph in enumerate(graphs) if graph._row.molecule and graph.num_nodes]
    if len(rows) < 2:
        return firsts
    # RDKit is slow, so it is asked only about those that look alike.
    shapes = factorize(_shapes([graphs[row] for row in rows]))[0]
    seen: dict[tuple[int, str], int] = {}
    for at in np.flatnonzero(np.bincount(shapes)[shapes] > 1):
        row = rows[at]
        firsts[row] = seen.setdefault((shapes[at], flat_smiles(graphs[row]._row.molecule)), row)
    return firsts


def _shapes(graphs: Sequence[Graph]) -> Array:
    """A Weisfeiler-Leman hash of each, which does not depend on the order of its atoms."""
    sizes = np.array([graph.num_nodes for graph in graphs])
    starts = np.cumsum(sizes) - sizes
    edges = np.concatenate([g.edges + start for g, start in zip(graphs, starts, strict=True)])
    colours = np.ones(sizes.sum(), np.uint64)
    if all(map(has_elements, graphs)):
        elements = np.concatenate([graph.nodes["label"] for graph in graphs])
        colours += elements.astype("U2").view(np.uint64)
    orders = np.ones(edges.size, np.uint64)
    bonds = [graph.edge_features for graph in graphs if graph.edge_features is not None]
    if len(bonds) == len(graphs):
        orders += 2 * np.concatenate([each[:, 0] for each in bonds]).repeat(2).astype(np.uint64)
    for _ in range(_ROUNDS):
        around = colours * np.uint64(31)
        np.add.at(around, edges.ravel(), colours[edges[:, ::-1].ravel()] * orders)
        around *= np.uint64(0x9E3779B97F4A7C15)
        colours = around ^ (around >> np.uint64(29))
    return np.add.reduceat(colours, starts)


@lru_cache(maxsize=1 << 14)
def flat_smiles(text: str) -> str:
    """The canonical SMILES without stereochemistry, isotopes and atom maps."""
    with quietly():
        if (molecule := parsed(text)) is None:
            return text
        molecule = chem().RemoveHs(molecule)
        for atom in atoms_of(molecule):
            atom.SetAtomMapNum(0)
        return str(chem().MolToSmiles(molecule, isomericSmiles=False))
