"""Small made-up files, after kinds that users bring, with the result that each must give."""

from pathlib import Path

import numpy as np
import pytest

from graphcert import GraphCertError, GraphCertWarning, load

CASES = Path(__file__).parent / "cases"


def read(name, **options):
    """Any warning that a test does not expect fails it."""
    if name in ("assay.tab", "tasks.csv"):
        pytest.importorskip("rdkit")
    return load(CASES / name, **options)


pytestmark = pytest.mark.filterwarnings("error::graphcert.GraphCertWarning")


def totals(data):
    return len(data), sum(g.num_nodes for g in data), sum(g.num_edges for g in data)


@pytest.mark.parametrize(
    ("name", "expected", "classes"),
    [
        ("class_on_first_row.csv", (3, 8, 6), ["toxic", "safe", "toxic"]),
        ("quoted_features.json", (2, 6, 4), [0, 1]),
        ("r_matrix.csv", (1, 3, 2), [None]),
        ("true_false.csv", (1, 3, 2), [None]),
        ("subjects.mat", (2, 6, 5), [None, None]),
        ("assay.tab", (3, 13, 11), [1, 0, 1]),
        ("binding.sif", (1, 5, 3), [None]),
        ("neighbours.adjlist", (1, 5, 6), [None]),
        ("club.net", (1, 4, 2), [None]),
        ("build.dot", (1, 5, 3), [None]),
        ("hub_rows.jsonl", (2, 6, 3), [1, 0]),
        ("edge_pairs.json", (1, 4, 3), [1]),
        ("papers", (1, 5, 3), [None]),
    ],
)
def test_totals_and_classes(name, expected, classes):
    data = read(name)
    assert (totals(data), [graph.y for graph in data]) == (expected, classes)
    assert data[0].directed == (name == "build.dot")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("mistyped_class.csv", {}, "line 5: graph g2 has 'saef'.*'safe'"),
        ("null_feature.json", {}, "graph 1: node 1 has null"),
        ("RESTART", {}, "node ids seem to start again in each graph"),
        ("TIMED", {}, "node labels change over time.*--columns node_label=2"),
        ("upper_triangles.csv", {"threshold": 0.5}, "format='triangles'"),
    ],
)
def test_refusals(name, options, message):
    with pytest.raises(GraphCertError, match=message):
        read(name, **options)


@pytest.mark.parametrize(
    ("name", "options", "message", "expected"),
    [
        ("thousands.csv", {}, "'1,200', '1200'", (1, 4, 3)),
        ("missing_region.tsv", {"threshold": 0.5}, "node 2 has no values, and so no", (1, 4, 2)),
    ],
)
def test_warnings(name, options, message, expected):
    with pytest.warns(GraphCertWarning, match=message):
        assert totals(read(name, **options)) == expected


def test_classes_lose_their_outer_spaces_and_keep_their_case():
    with pytest.warns(GraphCertWarning, match="'Active', 'active'"):
        assert read("class_case.json").classes == {"Active": 2, "active": 1, "inactive": 2}


def test_what_the_nodes_carry():
    assert read("quoted_features.json")[0].node_features.tolist() == [[1, 2], [3, 4.5], [5, 6]]
    assert read("hub_rows.jsonl")[1].node_features.tolist() == [[1, 0], [0, 1], [0, 1]]
    assert read("club.net")[0].node_ids.tolist() == ["Ann", "Bo Li", "Cy", "Di"]
    assert read("edge_pairs.json")[0].node_labels.tolist() == list("abab")
    timed = read("TIMED", columns={"node_label": 2})
    assert [graph.node_labels.tolist() for graph in timed] == [[0, 0, 1], [0, 0]]
    papers = read("papers")[0]
    assert papers.node_features.shape == (5, 3)
    assert papers.node_y.tolist() == ["Theory"] * 2 + ["Systems"] * 3


def test_targets():
    assert [graph.targets["attribute"] for graph in read("TARGETS")] == [-1.25, 0.5]
    tasks = read("tasks.csv", targets="*")
    assert {name: len(tasks.task(name)) for name in tasks.tasks} == {"liver": 3, "kidney": 3}


@pytest.mark.parametrize(
    ("name", "order"), [("lower.npy", "lower"), ("lower_with_diagonal.npy", "lower+diagonal")]
)
def test_triangles_of_nilearn(name, order):
    with pytest.raises(GraphCertError, match=r"--order lower.*nilearn"):
        read(name, threshold=0.5, format="triangles")
    data = read(name, threshold=0.5, format="triangles", order=order)
    assert totals(data) == (2, 8, 4)
    assert [graph.edges.tolist() for graph in data] == [[[0, 1], [0, 3]]] * 2


def test_triangles_in_numpys_order():
    data = read("upper_triangles.csv", threshold=0.5, format="triangles", order="upper")
    pairs = np.transpose(np.triu_indices(4, 1))
    rows = np.loadtxt(CASES / "upper_triangles.csv", delimiter=",")
    assert totals(data) == (3, 12, 9)
    assert [graph.edges.tolist() for graph in data] == [pairs[row > 0.5].tolist() for row in rows]
