"""The .npz files of gnn-benchmark and graph2gauss."""

import numpy as np
import pytest
import scipy.sparse

from graphcert import GraphCertError, GraphCertWarning, load
from tests.readers.writers import adjacency, csr_parts

RANDOM = np.random.default_rng(0)
ARCS = (RANDOM.random((9, 9)) < 0.3) * (1 - np.eye(9, dtype=np.float32))
WORDS = RANDOM.random((9, 5)) * (RANDOM.random((9, 5)) < 0.4)
CLASSES = np.arange(9) % 3


@pytest.fixture
def saved(tmp_path):
    def save(**changes):
        arrays = {**csr_parts("adj_", ARCS), "labels": CLASSES, **changes}
        np.savez(tmp_path / "g.npz", **{k: v for k, v in arrays.items() if v is not None})
        return tmp_path / "g.npz"

    return save


@pytest.mark.parametrize("joint", ["_", "_matrix."])
def test_both_spellings(tmp_path, joint):
    arrays = csr_parts(f"adj{joint}", ARCS) | csr_parts(f"attr{joint}", WORDS)
    np.savez(tmp_path / "g.npz", **arrays, labels=CLASSES)
    (graph,) = load(tmp_path / "g.npz")
    assert (graph.directed, graph.anchored, graph.y) == (True, True, None)
    assert np.array_equal(adjacency(graph), ARCS)
    assert np.array_equal(graph.node_features.toarray(), WORDS)
    assert np.array_equal(graph.node_y, CLASSES)
    assert graph.nodes.keys() == ["id"]


def test_direction(saved):
    for arcs, directed in ((ARCS, False), (np.maximum(ARCS, ARCS.T), None)):
        (graph,) = load(saved(**csr_parts("adj_", arcs)), directed=directed)
        assert (graph.directed, graph.anchored) == (False, False)
        assert np.array_equal(adjacency(graph), np.maximum(ARCS, ARCS.T))


def test_dense_features_and_names(saved):
    (graph,) = load(saved(attr_matrix=WORDS, node_names=[f"{i + 10}\n" for i in range(9)]))
    assert np.array_equal(graph.node_features, WORDS)
    assert graph.node_ids.tolist() == list(range(10, 19))
    assert "some repeat" in str(load(saved(node_names=["a"] * 9)).notes)


def test_forms_of_classes(saved):
    hot = np.eye(3)[CLASSES] * (np.arange(9) > 0)[:, None]
    numbers = np.r_[-1, CLASSES[1:]]
    for arrays in (
        {"labels": hot},
        {"labels": None, **csr_parts("labels_", hot)},
        {"labels": numbers},
        {"labels": np.r_[np.nan, CLASSES[1:]][:, None]},
    ):
        assert load(saved(**arrays))[0].node_y.tolist() == [None, *CLASSES[1:]]
    with pytest.warns(GraphCertWarning, match="not whole numbers"):
        load(saved(labels=CLASSES / 2))
    path = saved(topic=np.array([b"a", b"", b"b"] * 3))
    assert load(path, node_y="topic")[0].node_y.tolist() == ["a", None, "b"] * 3
    with pytest.raises(GraphCertError, match="Choose from: labels, topic"):
        load(path, node_y="theme")


class Trap:
    def __reduce__(self):
        return pytest.fail, ("A pickle was loaded.",)


def test_pickles_are_named_and_never_loaded(saved):
    trap = np.array(Trap())
    assert "Did not open the pickled arrays idx_to_node." in load(saved(idx_to_node=trap)).notes
    with pytest.warns(GraphCertWarning, match="labels is pickled"):
        assert load(saved(labels=trap))[0].node_y is None
    with pytest.warns(GraphCertWarning, match="attr_matrix is pickled"):
        assert load(saved(attr_matrix=trap))[0].node_features is None
    with pytest.raises(GraphCertError, match="adj_data is missing, pickled"):
        load(saved(adj_data=trap))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"adj_shape": None}, "adj_shape is missing"),
        ({"adj_shape": [10**12] * 2}, "limit"),
        ({"adj_shape": [9, 10]}, "square"),
        ({"adj_shape": [9]}, "not a sound"),
        ({"adj_indptr": np.zeros(10, int)}, "do not cover"),
        ({"adj_indices": np.full(np.count_nonzero(ARCS), 9)}, "not a sound"),
        ({"attr_matrix": WORDS[1:]}, "attr_matrix has the shape"),
        ({"labels": CLASSES[1:]}, "labels has the shape"),
        ({"labels": np.ones((9, 2))}, "several labels"),
    ],
)
def test_refusals(saved, changes, cause):
    with pytest.raises(GraphCertError, match=rf"g\.npz.*{cause}"):
        load(saved(**changes))


def test_cora_ml(data):
    with np.load(data / "cora_ml.npz") as arrays:
        classes = arrays["labels"]
        arcs, words = (
            scipy.sparse.csr_array(
                tuple(arrays[f"{name}.{part}"] for part in ("data", "indices", "indptr")),
                arrays[f"{name}.shape"],
            )
            for name in ("adj_matrix", "attr_matrix")
        )
    assert load(data / "cora_ml.npz")[0].num_edges == arcs.nnz
    (graph,) = load(data / "cora_ml.npz", directed=False)
    assert (graph.num_nodes, graph.num_edges, graph.anchored) == (2_995, 8_158, False)
    assert np.array_equal(graph.edges, np.argwhere(np.triu((arcs + arcs.T).toarray())))
    assert (graph.node_features != words).nnz == 0
    assert np.array_equal(graph.node_y, classes)
