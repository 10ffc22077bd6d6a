import gzip

import numpy as np
import pytest

from graphcert import GraphCertError, GraphCertWarning, load
from tests.builders import random_graph
from tests.readers.writers import WRITERS, write


def test_a_split_file_with_only_a_comment_is_empty(tmp_path):
    source, _ = WRITERS["ogb"](tmp_path, [random_graph(5, 0.5, seed=i, y=i) for i in range(2)])
    next(tmp_path.rglob("train.csv.gz")).write_bytes(gzip.compress(b"# none\n"))
    data = load(source)
    assert len(data) == 2
    assert "train" not in data.splits


# A path of three nodes and a pair, under the names that OGB's DatasetSaver gives.
ARRAYS = {
    "edge_index": np.array([[0, 1, 1, 2, 0, 1], [1, 0, 2, 1, 1, 0]]),
    "num_nodes_list": np.array([3, 2]),
    "num_edges_list": np.array([4, 2]),
    "node_feat": np.float32([[0.5], [7], [2], [3], [9]]),
    "edge_feat": np.array([[1], [1], [2], [2], [3], [3]]),
}


@pytest.fixture
def packed(tmp_path):
    def make(labels=((1.0,), (np.nan,)), of="graph", **changes):
        (raw := tmp_path / "toy/raw").mkdir(parents=True, exist_ok=True)
        arrays = {key: each for key, each in (ARRAYS | changes).items() if each is not None}
        np.savez_compressed(raw / "data.npz", **arrays)
        np.savez_compressed(raw / f"{of}-label.npz", **{f"{of}_label": np.array(labels)})
        return raw.parent

    return make


def test_graphs_that_the_saver_packed(packed):
    data = load(packed(node_depth=np.arange(5), edge_time=np.arange(6)))
    assert [(g.edges.tolist(), g.directed, g.y) for g in data] == [
        ([[0, 1], [1, 2]], False, 1),
        ([[0, 1]], False, None),
    ]
    assert (data[0].edge_features.tolist(), data[1].node_features.tolist()) == (
        [[1], [2]],
        [[3], [9]],
    )
    assert any("node_depth" in note and "edge_time" in note for note in data.notes)
    assert load(packed([[0.5, 1], [2.5, 0]]), targets="*")[1].targets == {"y_0": 2.5, "y_1": 0}
    with pytest.raises(GraphCertError, match="Give its folder"):
        load(packed() / "raw/data.npz")


def test_nodes_that_the_saver_packed(packed):
    arcs = {"edge_index": np.array([[1, 2], [0, 4]]), "num_edges_list": [2], "edge_feat": None}
    labels = [[0], [1], [np.nan], [1], [0]]
    source = packed(labels, "node", num_nodes_list=[5], node_year=np.arange(5) + 2000, **arcs)
    (graph,) = load(source)
    assert (graph.directed, graph.edges.tolist()) == (True, [[1, 0], [2, 4]])
    assert (graph.node_y.tolist(), graph.nodes["node_year"][4]) == ([0, 1, None, 1, 0], 2004)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"node_feat": np.array([{}] * 5)}, "pickled"),
        ({"node_feat": np.zeros((5, 2, 2))}, "Save rows of numbers"),
        ({"node_feat": np.zeros(4)}, "has 4 rows"),
        ({"edge_index": ARRAYS["edge_index"] + 1}, "entry 2: this edge names a node"),
        ({"edge_index": ARRAYS["edge_index"] / 2}, "Save rows of integers"),
        ({"edge_index": np.zeros((3, 6), int)}, "an edge is two"),
        ({"edge_index": None}, "lacks raw/edge"),
    ],
)
def test_packed_arrays_that_do_not_fit(packed, changes, cause):
    with pytest.raises(GraphCertError, match=cause):
        load(packed(**changes))


def test_a_packed_heterogeneous_set_is_named(tmp_path):
    np.savez(tmp_path / "num_nodes_dict.npz", paper=[3])
    with pytest.raises(GraphCertError, match="heterogeneous"):
        load(tmp_path)


def test_another_file_of_that_name_is_no_ogb_set(tmp_path):
    np.savez(tmp_path / "data.npz", np.array([[0, 1], [1, 0]]))
    assert load(tmp_path)[0].edges.tolist() == [[0, 1]]


def test_a_pickled_split_is_not_loaded_and_its_remedy_works(packed):
    folder = packed() / "split/random"
    write(folder / "split_dict.pt", b"never opened")
    with pytest.warns(GraphCertWarning, match="split_dict.pt: a pickle.*savetxt"):
        assert not load(packed()).splits
    for name, rows in {"train": [1], "test": [0]}.items():
        np.savetxt(folder / f"{name}.csv", rows, "%d")
    assert [graph.num_nodes for graph in load(packed()).splits["train"]] == [2]


def test_further_files_of_a_set_of_graphs_get_a_note(tmp_path):
    source, _ = WRITERS["ogb"](tmp_path, [random_graph(5, 0.5, seed=i, y=i) for i in range(2)])
    raw = next(tmp_path.rglob("raw"))
    write(raw / "node_depth.csv.gz", gzip.compress(b"0\n" * 10))
    write(raw / "node_text.json", "[]")
    assert any("node_depth" in note and "node_text" in note for note in load(source).notes)
