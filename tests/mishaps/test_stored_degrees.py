"""The elements of one molecule are not its degrees, and its degrees are still found."""

import numpy as np
import pytest

from graphcert import Graph, load
from graphcert._graphs.derived.degrees import stored_degrees

# Butanol with its hydrogens: four carbons, an oxygen, and ten hydrogens.
BONDS = [
    (0, 1),
    (1, 2),
    (2, 3),
    (3, 4),
    *zip([0, 0, 0, 1, 1, 2, 2, 3, 3, 4], range(5, 15), strict=True),
]
DEGREES = np.bincount(np.ravel(BONDS))


def coded(carbon, oxygen, hydrogen):
    return np.repeat([carbon, oxygen, hydrogen], [4, 1, 10])


def found(features, bonds=BONDS):
    return stored_degrees([Graph(len(features), bonds, node_features=features)]) is not None


@pytest.mark.parametrize("codes", [(0, 1, 3), (0, 2, 1), (6, 8, 1)])
def test_elements_that_keep_to_their_valence_are_not_degrees(codes):
    assert not found(coded(*codes))
    assert not found(np.eye(9)[coded(*codes)])


@pytest.mark.parametrize(
    "features",
    [
        DEGREES,
        DEGREES - 1,
        DEGREES**2,
        9 - DEGREES,
        1 / DEGREES,
        np.eye(5)[DEGREES],
        np.eye(5)[4 - DEGREES],
        np.eye(3)[coded(2, 1, 0)],
        np.eye(3)[coded(0, 1, 2)],
        np.hstack([np.eye(3)[coded(0, 2, 1)], np.eye(5)[DEGREES]]),
    ],
)
def test_degrees_of_one_molecule_are_found(features):
    assert found(features)


def test_degrees_in_shuffled_columns_are_found_where_valence_cannot_explain_them(mutag):
    def shuffled(graph):
        degrees = np.bincount(graph.edges.ravel(), minlength=graph.num_nodes)
        return Graph(len(degrees), graph.edges, node_features=np.eye(5)[[3, 2, 0, 4, 1]][degrees])

    assert stored_degrees([shuffled(mutag[0])])
    assert stored_degrees([shuffled(Graph(15, BONDS)), shuffled(Graph(14, BONDS[:-1]))])


def test_no_molecule_of_freesolv_passes_for_degrees(data):
    pytest.importorskip("rdkit")
    molecules = load(data / "FreeSolv.csv", hydrogens=True)
    elements = np.unique(np.concatenate([graph.node_labels for graph in molecules]))
    assert not any(found(g.node_labels[:, None] == elements, g.edges) for g in molecules)
