import shutil

import pytest

from graphcert import Graph, GraphCertError, load
from tests.builders import write_tu

GRAPHS = [
    Graph(4, [(0, 1), (1, 2)], y=-1, node_labels=[0, 7, 7, 2], name="TOY-1"),
    Graph(2, [(0, 1)], y=1, node_labels=[0, 0], name="TOY-2"),
    Graph(1, [], y=1, node_labels=[9], name="TOY-3"),
]


def test_labels_isolated_nodes_and_a_trailing_edgeless_graph_survive(tmp_path):
    folder = write_tu(tmp_path / "outer/TOY", GRAPHS)
    edges = folder / "TOY_A.txt"
    edges.write_text(edges.read_text() + edges.read_text().replace(", ", ","))
    assert list(load(folder)) == GRAPHS
    assert list(load(shutil.make_archive(tmp_path / "toy", "zip", tmp_path / "outer"))) == GRAPHS


def test_several_label_columns(tmp_path):
    (write_tu(tmp_path, GRAPHS) / "TOY_node_labels.txt").write_text("1, 5\n" * 7)
    graph = load(tmp_path)[1]
    assert (graph.node_labels.tolist(), graph.node_attrs["label_1"].tolist()) == ([1, 1], [5, 5])


@pytest.mark.parametrize(
    ("part", "text", "cause"),
    [
        ("A", "1, 2\n1, x\n", "TOY_A.txt, line 2"),
        ("A", "1, 2\n1, 5\n", "line 2.*two different graphs"),
        ("A", "0, 1\n", "line 1.*numbered from 1"),
        ("node_labels", "1\n", "1 rows"),
    ],
)
def test_a_broken_file_is_named(tmp_path, part, text, cause):
    (write_tu(tmp_path, GRAPHS) / f"TOY_{part}.txt").write_text(text)
    with pytest.raises(GraphCertError, match=cause):
        load(tmp_path)
