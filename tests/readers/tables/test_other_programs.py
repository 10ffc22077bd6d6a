"""Tables as R, MATLAB, pandas and spreadsheets write them."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy.spatial.distance import squareform

from graphcert import GraphCertError, GraphCertWarning, load
from tests.readers.writers import lines, write

pytestmark = pytest.mark.filterwarnings("error::graphcert.GraphCertWarning")

NAMES = ["left insula", "2nd", "c-d", "e", "f", "g"]


def path_matrix(size):
    return np.eye(size, k=1, dtype=int) + np.eye(size, k=-1, dtype=int)


def as_r(rows, beside, above, mark, corner):
    """`write.csv` leaves a corner, and `write.table` a header that is one short."""
    header = [f'"{name}"' for name in [""] * corner + list(above)]
    return lines([header, *([f'"{a}"', *row] for a, row in zip(beside, rows, strict=False))], mark)


@pytest.mark.parametrize("size", [3, 6])
@pytest.mark.parametrize(("mark", "corner"), [(",", 1), (";", 1), (",", 0), (" ", 0), ("\t", 0)])
@pytest.mark.parametrize("words", [("0", "1"), ("FALSE", "TRUE")])
def test_matrices_of_r(tmp_path, size, mark, corner, words):
    rows, numbers = np.array(words)[path_matrix(size)], range(1, size + 1)
    mangled = ["left.insula", "X2nd", "c.d", "e", "f", "g"]
    for beside, above, ids in [
        (numbers, [f"V{i}" for i in numbers], range(size)),
        (numbers, [f"X{i}" for i in numbers], numbers),
        (numbers, NAMES[:size], NAMES[:size]),
        (NAMES, [f"V{i}" for i in numbers], NAMES[:size]),
        (NAMES, mangled[:size], NAMES[:size]),
    ]:
        [graph] = load(write(tmp_path / "m.txt", as_r(rows, beside, above, mark, corner)))
        assert graph.edges.tolist() == [[i, i + 1] for i in range(size - 1)]
        assert graph.node_ids.tolist() == list(ids)


@pytest.mark.parametrize(("mark", "corner"), [(",", 1), (",", 0), (" ", 0), ("\t", 0)])
def test_edges_labels_and_nodes_of_r(tmp_path, mark, corner):
    def saved(name, *parts):
        return write(tmp_path / name, as_r(*parts, mark, corner))

    rows = [("g", "a", "b"), ("g", "b", "c"), ("h", "a", "c")]
    data = load(
        saved("e.txt", rows, [3, 7, 8], ["graph", "from", "to"]),
        labels=saved("y.txt", [["ill"], ["well"]], "hg", ["label"]),
        nodes=saved("n.txt", [["x", 1], ["y", 2], ["x", 3]], "abc", ["label", "size"]),
    )
    assert [(g.y, g.edges.tolist()) for g in data] == [
        ("well", [[0, 1], [1, 2]]),
        ("ill", [[0, 2]]),
    ]
    assert data[1].node_labels.tolist() == list("xyx")


@pytest.mark.parametrize("kind", [int, bool])
@pytest.mark.parametrize("axes", [{}, {"index": NAMES}, {"columns": NAMES}])
def test_matrices_of_pandas(tmp_path, kind, axes):
    pd.DataFrame(path_matrix(6).astype(kind), **axes).to_csv(tmp_path / "m.csv")
    [graph] = load(tmp_path / "m.csv")
    assert (graph.num_edges, graph.node_ids.tolist()) == (5, NAMES if axes else list(range(6)))


@pytest.mark.parametrize("threshold", [0.1, -0.1])
@pytest.mark.parametrize("node", [0, 2, 4])
def test_a_region_without_values_has_no_edges(tmp_path, connectomes, node, threshold):
    matrix = connectomes[0].copy()
    matrix[node] = matrix[:, node] = np.nan
    pd.DataFrame(matrix, NAMES[:5], NAMES[:5]).to_csv(tmp_path / "named.csv")
    np.savetxt(tmp_path / "bare.txt", matrix)
    for source, name in [(matrix, node), ("bare.txt", node), ("named.csv", NAMES[node])]:
        source = tmp_path / source if isinstance(source, str) else source
        with pytest.warns(GraphCertWarning, match=f"node {name} has no values"):
            [graph] = load(source, threshold=threshold)
        assert graph.edges.tolist() == np.argwhere(np.triu(matrix > threshold, 1)).tolist()
    with pytest.raises(GraphCertError, match="a weight for every pair"):
        load(np.abs(matrix))


def test_a_matrix_of_which_a_spreadsheet_shows_one_half(tmp_path):
    for text in (",a,b,c\na,1,,\nb,0.9,1,\nc,0.1,0.7,1\n", ",a,b,c\na,,.9,.1\nb,,,.7\nc,,,\n"):
        [graph] = load(write(tmp_path / "m.csv", text), threshold=0.5)
        assert (graph.edges.tolist(), graph.directed) == ([[0, 1], [1, 2]], False)


def test_triangles_from_anywhere(tmp_path, connectomes):
    rows = np.array([squareform(matrix, checks=False) for matrix in connectomes])
    frame = pd.DataFrame(rows)
    np.save(tmp_path / "t.npy", rows)
    scipy.io.savemat(tmp_path / "t.mat", {"rows": rows, "tr": 2.0})
    frame.to_csv(tmp_path / "counted.csv")
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    write(tmp_path / "titled.txt", "Results of the study\n" + lines(rows, " "))
    named = frame.add_prefix("pair ").assign(subject=list("abc"), label=["ill", "well", "ill"])
    named.to_csv(tmp_path / "named.csv", sep=";", decimal=",", index=False)
    expected = [graph.edges.tolist() for graph in load(connectomes, threshold=0.1)]
    for source in [rows, *tmp_path.iterdir()]:
        data = load(source, format="triangles", order="upper", threshold=0.1)
        assert [graph.edges.tolist() for graph in data] == expected, source
    data = load(tmp_path / "named.csv", format="triangles", order="upper", threshold=0.1)
    assert [(g.name, g.y) for g in data] == [("a", "ill"), ("b", "well"), ("c", "ill")]
    with pytest.raises(GraphCertError, match=r"give format='triangles'.*--order"):
        load(rows)
    with pytest.raises(GraphCertError, match="has 9 values"):
        load(rows[:, 1:], format="triangles")
    with pytest.warns(GraphCertWarning, match=r"--order upper\+diagonal"):
        ones = connectomes[:, *np.triu_indices(5)].round(9)
        load(ones, format="triangles", order="upper", threshold=0.1)


@pytest.mark.parametrize(
    ("order", "pairs"),
    [
        ("upper", np.triu_indices(5, 1)),
        ("lower", np.tril_indices(5, -1)),
        ("upper+diagonal", np.triu_indices(5)),
        ("Lower+Diagonal", np.tril_indices(5)),
    ],
)
def test_the_order_of_triangles_is_named(tmp_path, cli, connectomes, order, pairs):
    rows, expected = connectomes[:, *pairs], list(load(connectomes, threshold=0.1))
    path = write(tmp_path / "t.csv", lines(rows))
    for source in (rows, path):
        assert list(load(source, format="triangles", order=order, threshold=0.1)) == expected
        with pytest.raises(GraphCertError, match="does not show the order"):
            load(source, format="triangles", threshold=0.1)
    shown = cli("inspect", path, "--format=triangles", "--order", order, "--threshold=0.1")
    assert "3 graphs, 15 nodes" in shown.out


def test_an_order_that_is_unknown_or_does_not_apply_is_refused():
    with pytest.raises(GraphCertError, match=r"no order 'uper'.*upper"):
        load(np.ones(3), format="triangles", order="uper")
    with pytest.raises(GraphCertError, match=r"--order.*does not apply"):
        load(np.eye(3), order="upper")
