import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from graphcert import GraphCertError, GraphCertWarning, load
from tests.builders import random_graph
from tests.readers.writers import adjacency, cell_array, kernel_structs, write

pytestmark = pytest.mark.filterwarnings("error::graphcert.GraphCertWarning")
GRAPHS = [random_graph(4, 0.6, seed=i, y=i % 2) for i in range(4)]
STACK = np.stack([adjacency(graph) for graph in GRAPHS], axis=2)


@pytest.fixture
def saved(tmp_path):
    def save(**variables):
        scipy.io.savemat(tmp_path / "data.mat", variables)
        return tmp_path / "data.mat"

    return save


@pytest.mark.parametrize(
    "classes",
    [["ill", "healthy"] * 2, cell_array(["ill", "healthy"] * 2)],
    ids=["padded rows", "cells"],
)
@pytest.mark.parametrize("stack", [STACK, STACK.T, STACK.astype(bool)])
def test_a_cube_with_classes_and_other_numbers(saved, stack, classes):
    data = load(saved(conn=stack, labels=classes, tr=2.0, study="x"))
    assert [graph.edges.tolist() for graph in data] == [graph.edges.tolist() for graph in GRAPHS]
    assert data.classes == {"ill": 2, "healthy": 2}


def test_directed_graphs_lie_along_the_last_axis(saved):
    stack = np.random.default_rng(0).integers(2, size=(4, 4, 4))
    assert np.array_equal(adjacency(load(saved(conn=stack), directed=True)[1]), stack[:, :, 1])


def test_cells_and_their_classes_go_by_column(saved):
    cells = cell_array([np.ones((n, n)) for n in (2, 3, 4, 5)]).reshape(2, 2)
    data = load(saved(G=cells, y=[[2, 3], [4, 5]]))
    assert [(graph.num_nodes, graph.y) for graph in data] == [(2, 2), (4, 4), (3, 3), (5, 5)]
    with pytest.warns(GraphCertWarning, match=r"each of s1\.A, s2\.A"):
        load(saved(s1={"A": np.eye(2) + 1}, s2={"A": np.ones((3, 3))}))


def test_a_sparse_matrix_in_a_struct(saved):
    problem = {"name": "toy", "A": scipy.sparse.csc_array(STACK[:, :, 0] * 1.0), "id": 7}
    assert load(saved(Problem=problem))[0].edges.tolist() == GRAPHS[0].edges.tolist()


def test_edge_labels_and_fields_of_structs(saved):
    structs = np.empty(1, [(field, object) for field in ("am", "el", "label", "mass")])
    rows = [[2, 1, 7], [2, 3, 8]]
    structs[0] = (np.eye(3, k=1) + np.eye(3, k=-1), {"values": rows}, "toxic", 1.5)
    [graph] = load(saved(graphs=structs))
    assert (graph.edge_features.tolist(), graph.y) == ([[7], [8]], "toxic")
    assert load(saved(graphs=structs), targets="mass")[0].y == 1.5
    structs["el"][0] = {"values": rows[:1]}
    with pytest.raises(GraphCertError, match=r"graph 1: el has no row for the edge \(2, 3\)"):
        load(saved(graphs=structs))


def test_what_is_wrong_names_its_graph(saved):
    structs = kernel_structs(GRAPHS)
    structs["al"][2] = cell_array([np.array([2]), np.array([1]), np.array([]), np.array([])])
    with pytest.raises(GraphCertError, match="graph 3: al and am differ"):
        load(saved(graphs=structs))
    assert load(saved(graphs=structs), threshold=0)[2].num_edges == GRAPHS[2].num_edges
    structs["nl"][1] = {"values": [1, 2]}
    with pytest.raises(GraphCertError, match="graph 2: nl must have a value"):
        load(saved(graphs=structs))
    with pytest.raises(GraphCertError, match="3 values in 'y' for 4 graphs"):
        load(saved(conn=STACK, y=[0, 1, 0]))
    with pytest.raises(GraphCertError, match="--columns matrix=NAME"):
        load(saved(rest=STACK, task=STACK))
    assert len(load(saved(rest=STACK, task=STACK[:, :, :2]), columns={"matrix": "task"})) == 2


def test_files_that_would_crash_scipy_or_fill_the_memory(saved):
    path = saved(graphs=cell_array([np.eye(3)]))
    whole = path.read_bytes()
    bomb = zlib.compress(struct.pack("<II", 14, 2**31 - 8) + bytes(10**6))
    for content, cause in [
        (whole.replace(struct.pack("<II", 9, 72), struct.pack("<II", 99, 72)), "not sound"),
        (
            whole.replace(
                struct.pack("<IIii", 5, 8, 1, 1), struct.pack("<IIii", 5, 8, 10**5, 10**5)
            ),
            "not sound",
        ),
        (whole[:128] + struct.pack("<II", 15, len(bomb)) + bomb, "limit"),
        (b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400), "version 7.3.*-v7"),
    ]:
        with pytest.raises(GraphCertError, match=cause):
            load(write(path, content))


def test_files_that_matlab_itself_wrote():
    """SciPy's tests bring them, from several versions and of both byte orders."""
    from graphcert._readers.matrices.matlab import checked
    from graphcert._readers.reading import Reading

    paths = sorted((Path(scipy.io.matlab.__file__).parent / "tests/data").glob("test*_[67].*.mat"))
    if not paths:
        pytest.skip("This SciPy came without its tests.")
    for path in (path for path in paths if "hdf5" not in path.name):
        reading = Reading()
        content = checked(path.read_bytes(), path.name, reading)
        if "object" in path.name or "func" in path.name:
            assert "holds a MATLAB object" in next(iter(reading.warnings))
        else:
            ours, theirs = (scipy.io.loadmat(each) for each in (io.BytesIO(content), path))
            assert repr(ours) == repr(theirs)
