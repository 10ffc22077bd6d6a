"""Networks as people publish them: made-up cases of each kind, and the real files."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from sklearn.linear_model import LogisticRegression

from graphcert import GraphCertError, Verified, load, models
from graphcert._graphs.node_set import NodeSet
from graphcert._graphs.nodes import dense
from graphcert.models._nodes.floor import baselines_by_figure
from tests.readers.writers import write

CASES = Path(__file__).parent / "cases"
RING = [[0, 1], [0, 4], [1, 2], [2, 3], [3, 4]]


def with_nodes(table, **options):
    (graph,) = load(CASES / "edges.csv", nodes=CASES / table, **options)
    assert (graph.num_nodes, graph.num_edges, graph.anchored) == (60, 207, False)
    return graph


def floor(graph, train, test):
    verified = Verified(models.EdgeBlind().fit_nodes(graph, train))
    run = verified.certify_nodes(graph, test, budget=1, baselines=train)
    return run.accuracy, run.baselines["edge_blind"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "column"),
    [("nodes_full.csv", "team"), ("nodes_gap.csv", "team"), ("list_nodes.txt", "label")],
)
def test_the_floor_reads_the_column(table, column):
    graph = with_nodes(table, node_y=column)
    train, _, test = graph.split_nodes(test=0.5, validation=0)
    assert min(floor(graph, train, test)) > 0.95


def test_a_list_in_a_cell():
    graph = with_nodes("list_nodes.txt", node_y="label")
    rows = [line.split("\t")[1] for line in (CASES / "list_nodes.txt").read_text().splitlines()]
    assert graph.node_features.tolist() == [json.loads(f"[{row}]") for row in rows[1:]]
    assert graph.nodes.keys() == ["id"]


def test_marks_of_unknown_classes():
    marked = with_nodes("classes_unknown.csv", node_y="class").node_y.tolist()
    assert set(marked) == {1, 2, None}
    with pytest.raises(GraphCertError, match=r"--unknown -1"):
        with_nodes("classes_minus_one.csv", node_y="class")
    assert with_nodes("classes_minus_one.csv", node_y="class", unknown=-1).node_y.tolist() == marked
    assert set(with_nodes("classes_minus_one.csv", node_y="class", unknown="").node_y) == {-1, 1, 2}


@pytest.mark.parametrize(
    ("cells", "unknown", "classes"),
    [
        ("-1 1 -1", None, [-1, 1, -1]),
        ("a Unlabeled b", None, ["a", None, "b"]),
        ("a unknown b", "", ["a", "unknown", "b"]),
        ("0 tbd -99.0", ["TBD", -99], [0, None, None]),
    ],
)
def test_marks_among_nodes_and_graphs(tmp_path, cells, unknown, classes):
    rows = "".join(f"{i},{cell}\n" for i, cell in enumerate(cells.split()))
    table = write(tmp_path / "t.csv", f"id,class\n{rows}")
    (graph,) = load(np.ones((3, 3)), nodes=table, node_y="class", unknown=unknown)
    assert graph.node_y.tolist() == classes
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("graphcert._readers.loading.warn", lambda _: None)
        graphs = load(np.ones((3, 2, 2)), labels=table, unknown=unknown)
    assert [graph.y for graph in graphs] == classes


@pytest.mark.parametrize(
    ("name", "options", "features", "classes"),
    [
        ("edge_array.npz", {}, np.eye(5, 3), [0, 1, 0, 1, 1]),
        ("network.mat", {}, np.eye(5, 3), [1, 2, 1, 2, 2]),
        ("edge_index.mat", {}, np.eye(5, 3), [0, 1, 0, 1, 1]),
        ("node_array.mat", {"node_y": "group"}, None, [0, 1, 0, 1, 1]),
        (
            "musae",
            {},
            [[0, 0, 1, 0], [1, 0, 0, 1], [0] * 4, [0, 1, 1, 0], [0, 1, 0, 0]],
            [0, 1, 0, 1, 1],
        ),
    ],
)
def test_a_ring_with_its_data(name, options, features, classes):
    (graph,) = load(CASES / name, **options)
    assert (graph.edges.tolist(), graph.directed, graph.anchored) == (RING, False, False)
    assert graph.node_y.tolist() == classes
    assert (
        graph.node_features is None
        if features is None
        else np.array_equal(dense(graph.node_features), features)
    )


def test_several_splits():
    splits = load(CASES / "edge_array.npz")[0].node_splits
    assert list(splits) == ["train", "train_1", "valid", "valid_1", "test", "test_1"]
    assert (splits["train"].tolist(), splits["train_1"].tolist()) == ([0, 1], [2, 3])


def test_features_by_id():
    (graph,) = load(CASES / "tx.csv", features=CASES / "tx_features.csv")
    assert (graph.node_ids.tolist(), graph.edges.tolist()) == ([901, 77, 3050], [[0, 1], [1, 2]])
    assert graph.node_features.tolist() == [[-0.1, 0.4], [0.3, -1.2], [0.8, 0.1]]
    assert not graph.anchored


PAPERS = (
    "NODE\tpaper\ncat=1,2:label\tnumeric:w-rat:0.0\tnumeric:w-use:0.0\tstring:summary\n"
    "33\tlabel=2\tw-use=0.5\tsummary=w-use\n11\tlabel=1\tw-rat=0.25\tw-use=1\tsummary=w-rat,w-use\n"
    "22\tlabel=1\tsummary=\n44\tlabel=2\tw-rat=2\tsummary=w-rat\n"
)


def test_pubmed_files(tmp_path):
    cites = CASES / "Toy.DIRECTED.cites.tab"
    (graph,) = load(cites, directed=True)
    assert (graph.node_ids.tolist(), graph.edges.tolist()) == ([11, 22, 33], [[0, 1], [1, 2]])
    write(tmp_path / cites.name, cites.read_bytes())
    with pytest.raises(GraphCertError, match="Give its folder"):
        load(write(tmp_path / "Toy.NODE.paper.tab", PAPERS))
    (graph,) = load(tmp_path)
    assert (graph.node_ids.tolist(), graph.edges.tolist()) == ([33, 11, 22, 44], [[0, 2], [1, 2]])
    assert (graph.node_y.tolist(), graph.anchored) == ([2, 1, 1, 2], False)
    assert graph.node_features.toarray().tolist() == [[0, 0.5], [0.25, 1], [0, 0], [2, 0]]


def test_planetoid_is_named(tmp_path):
    for part in ("x", "graph", "test.index"):
        write(tmp_path / f"ind.cora.{part}", b"\x80\x02")
    for source in (tmp_path, tmp_path / "ind.cora.x"):
        with pytest.raises(GraphCertError, match=r"pickles.*datasets\.Planetoid"):
            load(source)


@pytest.mark.parametrize(
    ("name", "options", "totals"),
    [
        ("facebook.zip", [], (22_470, 170_823, [4_714], 4)),
        ("BlogCatalog.mat", [], (5_196, 171_743, [8_189], 6)),
        ("chameleon_filtered.npz", [], (890, 8_854, [2_325], 5)),
        ("texas", [], (183, 279, [1_703], 5)),
        ("polblogs.npz", ["--undirected"], (1_490, 16_715, [], 2)),
        ("Pubmed-Diabetes.DIRECTED.cites.tab", [], (19_717, 44_324, [], 0)),
    ],
)
def test_real_networks(data, cli, name, options, totals):
    for option in options:
        assert option in cli("inspect", data / name).err
    found = json.loads(cli("inspect", data / name, *options, "--json").out)
    counts = found["nodes"], found["edges"], found["node_features"], len(found["node_classes"])
    assert counts == totals


def test_real_features_are_those_that_libraries_read(data):
    with zipfile.ZipFile(data / "facebook.zip") as archive:
        lists = json.loads(archive.read("facebook.json"))
    (graph,) = load(data / "facebook.zip")
    assert graph.node_features.tolil().rows.tolist() == [
        sorted(set(lists[str(i)])) for i in graph.node_ids
    ]
    stored, (graph,) = scipy.io.loadmat(data / "BlogCatalog.mat"), load(data / "BlogCatalog.mat")
    assert (graph.node_features != stored["Attributes"]).nnz == 0
    assert np.array_equal(graph.node_y, stored["Label"].ravel())


def test_the_floor_of_texas(data):
    (graph,) = load(data / "texas")
    x, y, (train, _, test) = graph.node_features, graph.node_y, graph.split_nodes(seed=0)
    theirs = LogisticRegression(max_iter=1_000).fit(x[train], y[train]).score(x[test], y[test])
    ours = baselines_by_figure(NodeSet(graph, train), NodeSet(graph, test))["accuracy"]
    assert ours["edge_blind"] > theirs - 0.03
