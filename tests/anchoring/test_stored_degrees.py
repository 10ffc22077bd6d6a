"""A graph's degrees are found in any code, and the elements of a known molecule are not."""

import copy
from itertools import permutations

import numpy as np
import pytest

from graphcert import Dataset, Graph, GraphCertWarning, Verified, load, models
from graphcert._graphs.derived import comparison
from graphcert._graphs.derived.detect import examined

pytestmark = pytest.mark.filterwarnings("ignore:.*computed from the clean edges")

# Butanol with its hydrogens: four carbons, an oxygen, and ten hydrogens.
BONDS = [
    (0, 1),
    (1, 2),
    (2, 3),
    (3, 4),
    *zip([0, 0, 0, 1, 1, 2, 2, 3, 3, 4], range(5, 15), strict=True),
]
DEGREES = np.bincount(np.ravel(BONDS))
TREE = [(0, 1), (1, 2), (1, 3), (3, 4), (4, 5), (4, 6), (4, 7), (7, 8), (8, 9)]


def coded(carbon, oxygen, hydrogen):
    return np.repeat([carbon, oxygen, hydrogen], [4, 1, 10])


def found(*graphs):
    return "node_data" in examined(graphs)[0]._about().get("from_edges", "")


@pytest.fixture
def butanol(tmp_path):
    pytest.importorskip("rdkit")
    (tmp_path / "one.csv").write_text("smiles,y\nCCCCO,1\n")
    return load(tmp_path / "one.csv", hydrogens=True)[0]


def test_a_lone_trees_degrees_are_found_in_any_order():
    degrees = np.bincount(np.ravel(TREE))
    for codes in permutations(range(5), 4):
        code = np.array(codes)[degrees - 1]
        assert found(Graph(10, TREE, node_features=np.eye(5)[code]))
        assert found(Graph(10, TREE, node_labels=code))


def test_a_lone_trees_certificate_is_anchored():
    tree = Graph(10, TREE, node_features=np.eye(5)[[0, 0, 2, 1, 3]][np.bincount(np.ravel(TREE))])
    verified = Verified(lambda s: np.diff(s.offsets) > s.nodes.features[:, 0].sum())
    with pytest.warns(GraphCertWarning, match="each node's degree"):
        assert verified.certify(tree, budget=1, workers=1).anchored


@pytest.mark.parametrize("codes", [(0, 1, 3), (0, 2, 1), (6, 8, 1)])
def test_elements_that_keep_to_their_valence_are_spared_only_in_a_known_molecule(codes, butanol):
    for features in (coded(*codes), np.eye(9)[coded(*codes)]):
        assert found(Graph(15, BONDS, node_features=features))
        assert not found(butanol.replace(node_features=features))
        assert not found(butanol.replace(node_features=features, edge_features=None))


def test_pyg_data_with_a_smiles_is_a_known_molecule():
    pytest.importorskip("torch_geometric")
    data = Graph(15, BONDS, node_features=np.eye(4)[coded(0, 1, 3)]).to_pyg()
    assert found(Graph.from_pyg(data))
    data.smiles = "CCCCO"
    assert not found(Graph.from_pyg(data))
    data.x = data.x.new_tensor(np.eye(4)[DEGREES - 1])
    assert found(Graph.from_pyg(data))


def test_what_the_elements_do_not_explain_is_found_in_a_molecule(tmp_path):
    pytest.importorskip("rdkit")
    (tmp_path / "one.csv").write_text("smiles,y\nCC(C)CC(C)(C)CCC,1\n")
    (alkane,) = load(tmp_path / "one.csv")
    degrees = np.bincount(alkane.edges.ravel())
    assert found(alkane.replace(node_features=np.eye(5)[[3, 2, 0, 4, 1]][degrees]))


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
    assert found(Graph(15, BONDS, node_features=features))


def test_labels_of_a_tu_set_go_by_the_set_until_they_are_replaced(mutag):
    def shuffled(graph):
        degrees = np.bincount(graph.edges.ravel(), minlength=graph.num_nodes)
        return graph.replace(node_labels=np.array([3, 2, 0, 4, 1])[degrees])

    assert found(shuffled(mutag[0]))
    assert found(*map(shuffled, mutag))


def test_no_molecule_of_freesolv_passes_for_degrees(data):
    pytest.importorskip("rdkit")
    molecules = load(data / "FreeSolv.csv", hydrogens=True)
    elements = np.unique(np.concatenate([graph.node_labels for graph in molecules]))
    coded = [g.replace(node_features=g.node_labels[:, None] == elements) for g in molecules]
    assert not any(map(found, coded))


def test_what_was_found_in_a_graph_goes_with_it():
    for values in [DEGREES, np.ones(15)] * 3:
        graph = Graph(15, BONDS, node_features=values[:, None])
        assert found(graph) == found(graph) == (values is DEGREES)
        assert (key := id(graph)) in comparison._by_graph.by_id
        del graph
        assert key not in comparison._by_graph.by_id


def test_degrees_written_into_a_deep_copy_are_found():
    graph = copy.deepcopy(Graph(15, BONDS, node_features=np.ones((15, 1))))
    assert not found(graph)
    graph.node_features[:, 0] = DEGREES
    assert found(graph)


def test_training_finds_degrees_written_into_a_deep_copy():
    plain = [Graph(15, BONDS, node_features=np.ones((15, 1)), y=y) for y in (0, 1)]
    graphs = Dataset(map(copy.deepcopy, plain))
    assert not models.VertexHistogram().fit(graphs)._schema.derived
    for graph in graphs:
        graph.node_features[:, 0] = DEGREES
    with pytest.warns(GraphCertWarning, match="computed from the clean edges"):
        assert models.VertexHistogram().fit(graphs)._schema.derived
