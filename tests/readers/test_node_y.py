"""`node_y=`: a column or an attribute becomes the nodes' classes."""

import json

import networkx as nx
import numpy as np
import pytest

from graphcert import Graph, GraphCertError, GraphCertWarning, load
from tests.builders import random_graph, write_tu
from tests.readers.writers import write

SAVERS = {
    ".graphml": nx.write_graphml,
    ".gexf": nx.write_gexf,
    ".gml": nx.write_gml,
    ".json": lambda graph, path: write(path, json.dumps(nx.node_link_data(graph))),
}


@pytest.fixture
def with_table(tmp_path):
    edges = write(tmp_path / "e.csv", "source,target\n1,2\n2,3\n")
    return lambda text, node_y: load(edges, nodes=write(tmp_path / "n.csv", text), node_y=node_y)[0]


@pytest.mark.parametrize("name", ["topic", "label", "subject", "name", "Graph"])
def test_a_column_of_any_name_is_only_the_classes(with_table, name):
    graph = with_table(f"id,{name},age\n3,a,30\n1,,10\n2,b,20\n4,a,40\n", name.upper())
    assert graph.node_ids.tolist() == [3, 1, 2, 4]
    assert graph.node_y.tolist() == ["a", None, "b", "a"]
    assert (graph.nodes.keys(), graph.node_features, graph.anchored) == (["id", "age"], None, False)


def test_classes_that_look_like_ids(with_table):
    graph = with_table("group,paper\n2,1\n3,2\n1,3\n", "group")
    assert (graph.node_ids.tolist(), graph.node_y.tolist()) == ([1, 2, 3], [2, 3, 1])


def test_by_number_and_without_a_header(with_table):
    assert with_table("id,a,b\n1,x,0\n2,y,\n3,z,1\n", 3).node_y.tolist() == [0, None, 1]
    assert with_table("1,x\n2,y\n3,x\n", "2").node_y.tolist() == ["x", "y", "x"]
    assert with_table("id,topic\n1,\n2,\n3,\n", "topic").node_y.tolist() == [None] * 3


@pytest.mark.parametrize(
    ("node_y", "cause"),
    [
        ("topik", "Did you mean 'topic'. Choose from: topic, age"),
        ("id", "id holds ids"),
        ([0, 1, 0], r"graph\.replace"),
    ],
)
def test_refusals(with_table, node_y, cause):
    with pytest.raises(GraphCertError, match=cause):
        with_table("id,topic,age\n1,a,1\n2,b,2\n3,a,3\n", node_y)


def test_a_graph_without_node_data_is_told_of_node_tables():
    with pytest.raises(GraphCertError, match="--nodes"):
        load(np.ones((2, 2)), node_y="topic")
    with pytest.raises(GraphCertError, match="--node-y"):
        Graph(2, []).split_nodes()


@pytest.mark.parametrize(
    ("table", "doubt"),
    [
        ("id,topic,code\n1,a,0\n2,b,1\n3,a,0\n4,b,1\n", "'code' tells each node's class"),
        ("id,topic\n1,a\n2,A\n3,a\n", "look alike"),
        ("id,topic\n1,a\n2,NA\n3,a\n", "Leave an unknown class empty"),
    ],
)
def test_doubts(with_table, table, doubt):
    with pytest.warns(GraphCertWarning, match=doubt):
        with_table(table, "topic")


@pytest.mark.parametrize("suffix", [*SAVERS, None])
def test_an_attribute_moves(tmp_path, suffix):
    source = club = nx.karate_club_graph()
    del club.nodes[3]["club"]
    club.nodes[4]["club"] = ""
    if suffix:
        SAVERS[suffix](club, source := tmp_path / f"g{suffix}")
    (graph,) = load(source, node_y="club")
    assert graph.node_y.tolist() == [y or None for _, y in club.nodes(data="club")]
    assert "club" not in graph.nodes
    assert load(source)[0].node_y is None


@pytest.mark.parametrize("suffix", SAVERS)
def test_saved_classes_come_back_as_classes(tmp_path, suffix):
    path = tmp_path / f"g{suffix}"
    SAVERS[suffix](Graph(3, [(0, 1)], node_y=[2, 0, 2]).to_networkx(), path)
    for options in ({}, {"node_y": "node_y"}):
        (graph,) = load(path, **options)
        assert (graph.node_y.tolist(), dict(graph.node_attrs)) == ([2, 0, 2], {})
    placed = Graph(2, [(0, 1)], node_attrs={"node_x": [1, 2], "node_y": [3, 4]})
    SAVERS[suffix](placed.to_networkx(), path)
    assert load(path)[0].nodes["node_y"].tolist() == [3, 4]


def test_node_labels_move_in_every_graph(tmp_path):
    labels = np.arange(5) % 2
    graphs = [random_graph(5, 0.5, seed=i, y=i).replace(node_labels=labels) for i in range(2)]
    for graph in load(write_tu(tmp_path, graphs), node_y="label"):
        assert np.array_equal(graph.node_y, labels)
        assert graph.node_labels is None


def test_one_hot_features_go_with_their_labels():
    source = Graph(3, [(0, 1)], node_labels=[1, 0, 1], node_features=np.eye(2)[[1, 0, 1]])
    (graph,) = load(source, node_y="label")
    assert (graph.node_y.tolist(), graph.node_features) == ([1, 0, 1], None)
