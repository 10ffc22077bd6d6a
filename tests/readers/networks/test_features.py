"""`features=`: columns, lists in cells, and files."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from graphcert import GraphCertError, GraphCertWarning, load
from graphcert._graphs.derived.detect import examined
from graphcert._graphs.nodes import dense, is_sparse
from tests.readers.writers import lines, write

X = np.array([[0.5, 0, 1], [0, 0, 0], [-2, 1e-3, 0], [3, 7, 0.25]])
ONES = (X != 0) * 1
FRAME = pd.DataFrame(X, columns=["f2", "f10", "f1"])
INDICES = [np.flatnonzero(row).tolist() for row in X]
SHUFFLED = [2, 0, 3, 1]


@pytest.fixture
def edges(tmp_path):
    return write(tmp_path / "edges.csv", "source,target\n0,1\n1,3\n")


def by_id(graph):
    return dense(graph.node_features)[np.argsort(graph.node_ids)]


FILES = {
    "headed.csv": lambda path: FRAME.iloc[SHUFFLED].to_csv(path, index_label="id"),
    "index.csv": lambda path: FRAME.iloc[SHUFFLED].to_csv(path),
    "numbered.csv": lambda path: pd.DataFrame(X).to_csv(path),
    "no_ids.csv": lambda path: FRAME.to_csv(path, index=False),
    "bare.csv": lambda path: FRAME.iloc[SHUFFLED].to_csv(path, header=False),
    "savetxt.txt": lambda path: np.savetxt(path, X),
    "savetxt_ids.txt": lambda path: np.savetxt(path, np.c_[range(4), X][SHUFFLED]),
    "german.csv": lambda path: FRAME.to_csv(path, sep=";", decimal=",", index_label="ID"),
    "row_numbers.csv": lambda path: (
        FRAME.assign(user_id=range(4))
        .iloc[SHUFFLED, [3, 0, 1, 2]]
        .reset_index(drop=True)
        .to_csv(path)
    ),
    "reset.csv": lambda path: (
        FRAME.assign(id=range(4))
        .iloc[SHUFFLED]
        .reset_index(drop=True)
        .reset_index()
        .to_csv(path, index=False)
    ),
    "years.csv": lambda path: FRAME.to_csv(path, header=[2020, 2021, 2022], index_label="account"),
    "x.parquet": lambda path: FRAME.to_parquet(path),
    "x.xlsx": lambda path: FRAME.to_excel(path, index_label="id"),
    "x.npy": lambda path: np.save(path, X),
    "dense.npz": lambda path: np.savez(path, X),
    "ids.npz": lambda path: np.savez(path, feats=X[SHUFFLED], node_ids=SHUFFLED),
    "sparse.npz": lambda path: scipy.sparse.save_npz(path, scipy.sparse.csc_array(X)),
    "sparse.mtx": lambda path: scipy.io.mmwrite(path, scipy.sparse.coo_array(X)),
    "array.mtx": lambda path: scipy.io.mmwrite(path, X),
    "sparse.mat": lambda path: scipy.io.savemat(path, {"Attributes": scipy.sparse.csc_array(X)}),
    "x.json": lambda path: write(path, json.dumps({i: X[i].tolist() for i in SHUFFLED}, indent=1)),
}


@pytest.mark.parametrize("name", FILES)
def test_files(tmp_path, edges, name):
    FILES[name](path := tmp_path / name)
    (graph,) = load(edges, features=str(path))
    assert np.array_equal(by_id(graph), X)
    assert (graph.node_ids[graph.edges].tolist(), graph.anchored) == ([[0, 1], [1, 3]], False)
    assert is_sparse(graph.node_features) or "sparse" not in name
    assert np.array_equal(by_id(load(np.eye(4), features=path)[0]), X)


@pytest.mark.parametrize(
    "given",
    [X, scipy.sparse.coo_array(X), FRAME, pd.DataFrame(X).iloc[SHUFFLED], dict(enumerate(X))],
)
def test_objects(edges, given):
    assert np.array_equal(by_id(load(edges, features=given)[0]), X)


@pytest.mark.parametrize(
    ("features", "columns"),
    [
        ("f*", [0, 1, 2]),
        ("*", [0, 1, 2]),
        (["F1", "f2"], [2, 0]),
        ("f1?", [1]),
        ([3, "f1*"], [1, 2]),
    ],
)
def test_columns(edges, features, columns):
    table = FRAME.assign(fruit=list("abab"), y=[0, 1, 1, 0], train_mask=[1, 1, 0, 0])
    table = table.rename_axis("id").iloc[SHUFFLED]
    (graph,) = load(edges, nodes=table, features=features, node_y="y")
    assert np.array_equal(by_id(graph), X[:, columns])
    assert set(graph.node_attrs) == {"fruit", "train_mask", *FRAME.columns.delete(columns)}
    assert sorted(graph.node_ids[graph.node_splits["train"]]) == [0, 1]


def test_attributes_of_a_graph_file(tmp_path):
    source = nx.path_graph(4)
    nx.set_node_attributes(source, FRAME.to_dict("index"))
    del source.nodes[1]["f1"]
    nx.write_graphml(source, tmp_path / "g.graphml")
    expected = np.where(np.arange(12).reshape(4, 3) == 5, np.nan, X)
    for given in (source, tmp_path / "g.graphml"):
        (graph,) = load(given, features=list(FRAME))
        assert np.array_equal(graph.node_features, expected, equal_nan=True)
        assert not graph.node_attrs


def test_columns_of_many_graphs(tmp_path):
    edges = write(tmp_path / "e.csv", "graph_id,source,target\n1,a,b\n2,a,c\n")
    nodes = write(tmp_path / "n.csv", "graph_id,id,f\n2,c,4\n1,a,1\n2,a,3\n1,b,2\n")
    found = [g.node_features.ravel().tolist() for g in load(edges, nodes=nodes, features="f")]
    assert found == [[1, 2], [4, 3]]


@pytest.mark.parametrize(
    "spelt",
    [
        str,
        lambda row: str(np.array(row)),
        lambda row: ",".join(map(str, row)),
        lambda row: " ".join(map(str, row)),
        lambda row: "|".join(map(str, row)),
    ],
)
@pytest.mark.parametrize(("rows", "expected"), [(X.tolist(), X), (INDICES, ONES)])
def test_lists(edges, spelt, rows, expected):
    table = pd.DataFrame({"id": range(4), "features": list(map(spelt, rows))})
    (graph,) = load(edges, nodes=table)
    assert np.array_equal(by_id(graph), expected)
    assert is_sparse(graph.node_features) == (rows is INDICES)


def test_long_arrays_in_a_data_frame_keep_their_digits(edges):
    x = np.random.default_rng(0).normal(size=(4, 1_100))
    (graph,) = load(edges, nodes={"id": range(4), "embedding": list(x)})
    assert np.array_equal(graph.node_features, x)


def test_other_lists_stay_text_until_named(edges):
    nodes = {"id": range(4), "place": ["1.5, 2", "3, 4", "", "5, nan"]}
    data = load(edges, nodes=nodes)
    assert data[0].node_features is None and "--features place" in str(data.notes)
    data = load(edges, nodes=nodes, features="place")
    expected = [[1.5, 2], [3, 4], [np.nan, np.nan], [5, np.nan]]
    assert np.array_equal(data[0].node_features, expected, equal_nan=True)
    assert "3 gaps" in str(data.notes)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1 0 0", "0 0 1", "0 0", "0 0 0"], "line 4: this list has 2 numbers, and most have 3"),
        (["1 2", "3", "0.5 4 5", "6"], "line 4: 0.5 is no index"),
        (["[1, 0]", "[0, 0]", "[1,, 0]", "[0, 0]"], "line 4: .* is not a list of numbers"),
        (["[1, 0]", "[0, x]", "[1, 0]", "[0, 0]"], "line 3: .* is not a list of numbers"),
        (["[1, 0]", "[0, inf]", "[1, 0]", "[0, 0]"], "line 3: .* is not a list of numbers"),
        (["1 2", "3", "99999999", "6"], "limit of 10,000,000 feature columns"),
    ],
)
def test_bad_lists(edges, cells, cause):
    with pytest.raises(GraphCertError, match=cause):
        load(edges, nodes={"id": range(4), "x": cells})


def test_a_stray_word_is_refused_and_costs_no_column(tmp_path, edges):
    nodes = write(tmp_path / "n.csv", "id,f1,f2\n0,1,2\n1,3,oops\n2,5,6\n3,7,8\n")
    for options in ({"nodes": nodes, "features": "f*"}, {"features": nodes}):
        with pytest.raises(GraphCertError, match="line 3: 'oops' is not a number"):
            load(edges, **options)
    with pytest.raises(GraphCertError, match="'g\\*', which is no file, and no column"):
        load(edges, nodes=FRAME.rename_axis("id"), features=["f1", "g*"])


def test_classes_never_become_features(tmp_path, edges):
    path = tmp_path / "x.csv"
    FRAME.assign(target=[0, 1, 1, 0]).to_csv(path, index_label="id")
    (graph,) = load(edges, features=path, node_y="target")
    assert np.array_equal(graph.node_features, X) and graph.node_y.tolist() == [0, 1, 1, 0]
    with pytest.warns(GraphCertWarning, match="Left target"):
        (graph,) = load(edges, features=path, nodes={"id": range(4), "c": list("abba")}, node_y="c")
    assert np.array_equal(graph.node_features, X)
    with pytest.warns(GraphCertWarning, match="'code' tells each node's class"):
        load(
            edges,
            nodes={"id": range(4), "c": list("abba"), "code": [1, 2, 2, 1]},
            node_y="c",
            features="*",
        )


def test_rows_without_ids_follow_a_node_table(tmp_path):
    edges = write(tmp_path / "e.csv", "source,target\nann,bob\n")
    (graph,) = load(edges, nodes={"id": ["dee", "bob", "cy", "ann"]}, features=X)
    assert np.array_equal(graph.node_features, X) and graph.edges.tolist() == [[1, 3]]


def test_rows_count_from_1_if_the_last_has_an_edge(tmp_path):
    (graph,) = load(write(tmp_path / "e.csv", "source,target\n2,4\n"), features=X)
    assert graph.node_ids.tolist() == [1, 2, 3, 4] and np.array_equal(graph.node_features, X)


def test_no_row_is_dropped_or_added_silently(tmp_path, edges):
    with pytest.warns(GraphCertWarning, match="last 1 became nodes without edges"):
        load(edges, features=np.ones((5, 2)))
    with pytest.warns(GraphCertWarning, match="Left out 1 row.*: 2"):
        load(edges, nodes={"id": [0, 1, 3]}, features=FRAME.rename_axis("id"))
    with pytest.raises(GraphCertError, match="no row for the nodes '3'"):
        load(edges, features=FRAME.rename_axis("id")[:3])


@pytest.mark.parametrize(
    "names",
    [
        ("txs_edgelist.csv", "txs_classes.csv", "txs_features.csv"),
        ("edges.csv", "labels.csv", "features.csv"),
        ("Links.CSV", "accounts.csv", "Node-Features.CSV"),
    ],
)
def test_a_folder_of_three_files(tmp_path, names):
    texts = ("a,b\n10,11\n", "id,kind\n13,x\n10,y\n", lines(np.c_[range(10, 14), X].tolist()))
    for name, text in zip(names, texts, strict=True):
        write(tmp_path / name, text.replace("a,b", "from,to"))
    write(tmp_path / "README.txt", "Made up.")
    (graph,) = load(tmp_path, node_y="kind")
    assert graph.node_y.tolist() == ["y", None, None, "x"]
    assert np.array_equal(graph.node_features, X) and not graph.anchored


def test_splits_in_a_node_table(edges):
    (graph,) = load(edges, nodes={"id": range(4), "split": ["training", "val", "test", "train"]})
    found = {name: nodes.tolist() for name, nodes in graph.node_splits.items()}
    assert found == {"train": [0, 3], "valid": [1], "test": [2]}


@pytest.mark.parametrize("cell", ["(0.5)", "1 200", "7 8", "1,234.50"])
def test_an_odd_number_is_no_list(edges, cell):
    nodes = {"id": range(5), "f": [1, cell, 3, 4, 5]}
    with pytest.raises(GraphCertError, match=r"line 3.*(not a number|one number or several)"):
        load(edges, nodes=nodes, features="f")


def test_ids_in_another_column_are_no_feature(edges):
    with pytest.raises(GraphCertError, match="account numbers the rows"):
        load(edges, features=FRAME.assign(account=SHUFFLED))
    (graph,) = load(edges, features=FRAME.iloc[SHUFFLED].assign(id=SHUFFLED))
    assert np.array_equal(by_id(graph), X)


def test_a_column_of_classes_among_the_features_is_the_classes(edges):
    (graph,) = load(edges, features=FRAME.assign(id=range(4), label=[0, 1, 1, 0]))
    assert np.array_equal(graph.node_features, X) and graph.node_y.tolist() == [0, 1, 1, 0]


def test_a_mere_column_of_classes_goes_with_the_features(tmp_path, edges):
    np.save(tmp_path / "features.npy", X)
    write(tmp_path / "labels.txt", "1\n0\n0\n1\n")
    assert load(tmp_path)[0].node_y.tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize("names", [("knowledge", "classroom"), ("links_2020", "class_a")])
def test_folders_of_graphs_stay_so(tmp_path, names):
    for name in names:
        write(tmp_path / f"{name}.csv", "source,target\n0,1\n1,2\n2,3\n")
    assert len(load(tmp_path)) == 2


def test_lists_of_neighbours_show_the_edges():
    source = nx.path_graph(9)
    source.add_node(9)
    (graph,) = load(nx.to_numpy_array(source), features=nx.to_dict_of_lists(source))
    with pytest.warns(GraphCertWarning, match="computed from the clean edges"):
        assert graph.node_features.shape == (10, 9) and examined([graph])[0].anchored


def test_ids_are_not_guessed_among_several(tmp_path, edges):
    shuffled = FRAME.assign(account=range(4)).iloc[SHUFFLED].reset_index(drop=True)
    for table in (shuffled.iloc[::-1], shuffled.rename_axis("row_id"), shuffled.assign(label=1)):
        with pytest.raises(GraphCertError, match="account numbers the rows"):
            load(edges, features=table)
    (graph,) = load(edges, features=FRAME.assign(dept_id=7).iloc[SHUFFLED])
    assert np.array_equal(by_id(graph)[:, :3], X)
    with pytest.raises(GraphCertError, match="label beside the features, and no ids"):
        load(edges, features=FRAME.assign(label=[0, 1, 1, 0]))


@pytest.mark.parametrize("header", [["0"], ["1", "2", "3"], ["2020", "2021", "2022"]])
def test_numbers_as_headings_are_no_node(tmp_path, edges, header):
    table = pd.DataFrame(X[:, : len(header)], columns=header)
    table.to_csv(tmp_path / "x.csv", index=False)
    with pytest.raises(GraphCertError, match="may be a header or a node"):
        load(edges, features=tmp_path / "x.csv")
    table.iloc[::-1].to_parquet(tmp_path / "x.parquet")
    assert np.array_equal(by_id(load(edges, features=tmp_path / "x.parquet")[0]), table)


def test_parts_with_numbers_as_headings(tmp_path, edges):
    for part in (0, 1):
        rows = pd.DataFrame(X).rename_axis("id")[2 * part : 2 * part + 2]
        write(tmp_path / f"x/{part}.part", rows.to_csv())
        write(tmp_path / f"e/{part}.part", f"0,1\n{part + 2},{part + 3}\n")
    assert np.array_equal(load(edges, features=tmp_path / "x")[0].node_features, X)
    with pytest.raises(GraphCertError, match="may be a header"):
        load(tmp_path / "e")
    assert [load(tmp_path / "e", header=h)[0].num_edges for h in (True, False)] == [2, 3]
