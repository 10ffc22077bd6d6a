"""Arrays by their usual names, in .npz and .mat alike."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from graphcert import GraphCertError, load
from tests.readers.writers import adjacency

EDGES = np.array([[0, 1], [1, 2], [1, 4]])
A = np.zeros((5, 5))
A[*EDGES.T] = A.T[*EDGES.T] = 1
X, Y = np.arange(10.0).reshape(5, 2) ** 2 % 7, np.array([0, 1, 2, 1, 0])
MASK = np.array([True, False, True, False, False])


@pytest.fixture(params=[".npz", ".mat"])
def saved(request, tmp_path):
    def save(arrays, **options):
        path = tmp_path / f"g{request.param}"
        np.savez(path, **arrays) if request.param == ".npz" else scipy.io.savemat(path, arrays)
        return load(path, **options)[0]

    return save


@pytest.mark.parametrize(
    "arrays",
    [
        {"A": A, "X": X, "Y": Y, "train_mask": MASK},
        {"W": A, "fts": X, "gnd": np.eye(3)[Y], "idx_train": [0, 2]},
        {"edge_index": np.argwhere(A).T, "x": X, "y": Y, "train_mask": np.c_[MASK, ~MASK]},
        {"edges": EDGES, "node_features": X, "node_labels": Y, "train_masks": [MASK, ~MASK]},
        {"edge_list": EDGES.T * 1.0, "feat": X, "class": Y[:, None], "train_idx": [[0, 2]]},
    ],
)
def test_usual_names(saved, arrays):
    graph = saved(arrays)
    assert np.array_equal(adjacency(graph), A) and not (graph.directed or graph.anchored)
    assert np.array_equal(graph.node_features, X) and np.array_equal(graph.node_y, Y)
    assert graph.node_splits["train"].tolist() == [0, 2]


def test_edges_alone_give_the_nodes_and_so_anchor(saved):
    graph = saved({"edges": EDGES})
    assert (graph.node_ids.tolist(), graph.anchored) == ([0, 1, 2, 4], True)
    graph = saved({"edges": EDGES, "num_nodes": 6})
    assert (graph.num_nodes, graph.anchored) == (6, False)


def test_weights_and_features_of_edges(saved):
    arrays = {"edges": EDGES, "y": Y, "edge_weight": [1, 0.2, 3], "edge_attr": [[7], [8], [9]]}
    graph = saved(arrays, threshold=0.5)
    assert (graph.edges.tolist(), graph.edge_features.tolist()) == ([[0, 1], [1, 4]], [[7], [9]])


def test_an_edge_index_one_way_is_directed(saved):
    assert saved({"edge_index": EDGES.T, "x": X}).directed


def test_a_single_label_is_that_of_the_graph(saved):
    graph = saved({"A": A, "x": X, "y": [3]})
    assert (graph.y, graph.node_y) == (3, None)


def test_only_matlab_counts_from_1(tmp_path):
    arrays = {"edges": EDGES + 1, "y": Y, "test_idx": [5, 2]}
    scipy.io.savemat(tmp_path / "g.mat", arrays)
    (graph,) = load(tmp_path / "g.mat")
    assert np.array_equal(graph.edges, EDGES) and graph.node_splits["test"].tolist() == [4, 1]
    np.savez(tmp_path / "g.npz", **arrays)
    with pytest.raises(GraphCertError, match="has the node 5"):
        load(tmp_path / "g.npz")


@pytest.mark.parametrize("threshold", [None, 1.5, -0.5])
@pytest.mark.parametrize("kind", [np.uint32, float])
def test_a_sparse_matrix_reads_as_the_dense_one(tmp_path, threshold, kind):
    entries = scipy.sparse.coo_array((np.ones(4, kind), ([0, 0, 1, 2], [1, 1, 2, 2])), (4, 4))
    scipy.io.mmwrite(tmp_path / "m.mtx", entries)
    options = {"threshold": threshold, "directed": True}
    for source in (tmp_path / "m.mtx", entries):
        assert np.array_equal(
            load(source, **options)[0].edges, load(entries.toarray(), **options)[0].edges
        )


@pytest.mark.parametrize("form", [np.array, scipy.sparse.coo_array])
def test_skew_symmetric_files(tmp_path, form):
    matrix = np.array([[0, 2, -1], [-2, 0, 3], [1, -3, 0.0]])
    scipy.io.mmwrite(tmp_path / "m.mtx", form(matrix), symmetry="skew-symmetric")
    assert load(tmp_path / "m.mtx", threshold=0)[0].edges.tolist() == [[0, 1], [1, 2], [2, 0]]


def test_ids_and_matlabs_positions_must_agree(tmp_path):
    scipy.io.savemat(tmp_path / "g.mat", {"edges": EDGES + 1, "node_ids": [5, 4, 3, 2, 1]})
    with pytest.raises(GraphCertError, match="ids, or their positions"):
        load(tmp_path / "g.mat")
    for ids in (np.arange(5) + 1, np.arange(5) * 10 + 7):
        scipy.io.savemat(tmp_path / "g.mat", {"edges": ids[EDGES], "node_ids": ids})
        assert np.array_equal(load(tmp_path / "g.mat")[0].edges, EDGES)


def test_rows_that_point_past_the_entries_are_refused(tmp_path):
    parts = {"data": [1.0], "indices": [0], "indptr": [0, 10**9, 1, 0]}
    np.savez(tmp_path / "m.npz", format="csr", shape=[3, 3], **parts)
    with pytest.raises(GraphCertError, match="out of order"):
        load(tmp_path / "m.npz")
