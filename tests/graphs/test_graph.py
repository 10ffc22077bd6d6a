import pickle
from collections import Counter

import networkx as nx
import numpy as np
import pytest

from graphcert import Dataset, Graph, GraphCertError


def test_edges_are_sorted_with_their_features_and_nothing_can_change():
    source = np.array([[2, 1], [0, 0], [1, 0]])
    graph = Graph(3, source, edge_features=[21, 0, 10], y=np.int64(-1), node_labels=["C", 1, "H"])
    source[:] = 0
    assert graph.edges.tolist() == [[0, 0], [0, 1], [1, 2]]
    assert graph.edge_features.tolist() == [[0], [10], [21]]
    assert (graph.num_edges, type(graph.y), graph.node_labels.tolist()) == (2, int, ["C", 1, "H"])
    assert graph.replace(y="toxic").replace(y=-1) == pickle.loads(pickle.dumps(graph)) == graph
    with pytest.raises(AttributeError, match="replace"):
        graph.y = 1
    with pytest.raises(ValueError, match="read-only"):
        graph.edges[0, 0] = 1


@pytest.mark.parametrize(
    ("edges", "options", "cause"),
    [
        ([(0, 3)], {}, "outside"),
        ([(0, 1), (1, 0)], {}, "listed twice"),
        ([[0, 1, 2], [1, 2, 0]], {}, "Transpose"),
        ([(0.5, 1)], {}, "node positions"),
        ([], {"node_labels": [1]}, "1 value for 3 nodes"),
        ([], {"node_ids": "aab"}, "repeat"),
        ([(0, 1)], {"edge_features": [1, 2]}, "a row for each"),
    ],
)
def test_bad_graphs_are_refused(edges, options, cause):
    with pytest.raises(GraphCertError, match=cause):
        Graph(3, edges, **options)


@pytest.mark.parametrize("directed", [False, True])
def test_round_trips_keep_everything(directed):
    graph = Graph(
        4,
        [(1, 0), (1, 1), (1, 2)],
        directed=directed,
        y=-1,
        name="g",
        node_labels=[5, 5, 7, 9],
        node_features=np.eye(4) / 2,
        node_attrs={"mass": [1.0, 2.0, 3.0, 4.0]},
        edge_features=[[1.0], [2.0], [3.0]],
        anchored=True,
    )
    assert Graph.from_pyg(graph.to_pyg()) == graph
    named = graph.replace(node_ids=["d", (1, 2), "b", 0])
    assert Graph.from_networkx(named.to_networkx()) == named


def test_parallel_edges_merge_and_a_data_set_has_one_direction():
    assert Dataset(nx.MultiGraph([("b", "a"), ("a", "b")]))[0].edges.tolist() == [[0, 1]]
    with pytest.raises(GraphCertError, match="mix directed"):
        Dataset([nx.Graph(), nx.DiGraph()])
    arcs = [Graph(2, edges, directed=True) for edges in ([(0, 1)], [(0, 1), (1, 0)])]
    assert list(Dataset([graph.to_pyg() for graph in arcs])) == arcs


def test_splits_are_stratified_disjoint_and_repeatable():
    dataset = Dataset(Graph(1, [], y="rare" if i % 5 == 0 else -1, name=i) for i in range(200))
    parts = dataset.split(test=0.2, validation=0.1, seed=3)
    assert [part.classes for part in parts] == [{-1: 16 * k, "rare": 4 * k} for k in (7, 1, 2)]
    assert len({graph.name for part in parts for graph in part}) == 200
    assert list(parts[2]) == list(dataset.split(test=0.2, validation=0.1, seed=3)[2])
    assert list(parts[2]) != list(dataset.split(test=0.2, validation=0.1, seed=4)[2])
    assert [g.name for g in dataset[np.array([3, -1])]] == ["3", "199"]
    _, test = dataset.split(test=0.25, groups=np.arange(200) // 4)
    assert set(Counter(int(graph.name) // 4 for graph in test).values()) == {4}
    assert abs(len(test) - 50) <= 4
    with pytest.raises(GraphCertError, match="too few"):
        dataset[:1].split()
