"""networkx makes nodes from edges, so a node without data may vanish with its last edge."""

import io
from itertools import permutations

import networkx as nx
import numpy as np
import pytest

from graphcert import Dataset, Graph, GraphCertError, Verified, load
from graphcert._threats.nodes.refusals import refuse_anchored_graphs

pytestmark = pytest.mark.filterwarnings("ignore:The model never reacted")

ROWS = ["a b", "b c", "c a", "c leaf"]


def by_size():
    return Verified(lambda samples: [samples.num_nodes] * len(samples))


def test_an_edge_list_is_anchored_and_its_leaf_is_put_back():
    trusted = nx.parse_edgelist(ROWS)
    (certificate,) = by_size().certify(trusted, budget=1, workers=1)
    assert certificate.anchored
    changed = [nx.parse_edgelist(rows) for rows in (ROWS[:-1], ROWS[1:], [])]
    assert by_size().predict(changed, anchors=trusted, workers=1) == [certificate.prediction] * 3


def test_a_refusal_names_the_remedy():
    with pytest.raises(GraphCertError, match=r"from_networkx\(graph, anchored=False\)"):
        refuse_anchored_graphs(Dataset([nx.parse_edgelist(ROWS)]))


@pytest.mark.parametrize(
    "read", [Graph.from_networkx, lambda g: Dataset([g])[0], lambda g: load(g)[0]]
)
def test_any_node_without_data_anchors(read):
    network = nx.parse_edgelist(ROWS)
    assert read(network).anchored
    network.add_node("isolated")
    assert read(network).anchored
    nx.set_node_attributes(network, dict.fromkeys(["a", "b", "c", "isolated"], "x"), "kind")
    assert read(network).anchored
    network.nodes["leaf"]["kind"] = "y"
    assert not read(network).anchored


def test_a_node_table_gives_data_to_the_nodes_that_the_edges_made():
    table = {"id": ["leaf", "c", "b", "a"], "age": [1, 2, 3, 4]}
    trusted, changed = (load(nx.parse_edgelist(rows), nodes=table) for rows in (ROWS, ROWS[:-1]))
    assert trusted[0].anchored
    assert by_size().predict(changed, anchors=trusted, workers=1) == [4]


def test_the_user_may_vouch_for_the_nodes_and_for_nothing_else():
    network = nx.parse_edgelist(ROWS)
    assert not Graph.from_networkx(network, anchored=False).anchored
    assert not Graph.from_networkx(
        Graph.from_networkx(network).to_networkx(), anchored=False
    ).anchored
    declared = Graph.from_networkx(network, anchored=True)
    assert declared._about()["from_edges"] == "nodes declared"
    assert Graph.from_networkx(declared.to_networkx(), anchored=False).anchored
    network.graph["anchored"] = False
    assert not load(network)[0].anchored


@pytest.mark.parametrize(
    "graph",
    [
        Graph(0, []),
        Graph(3, [(0, 1)]),
        Graph(3, [(0, 1)], anchored=True),
        Graph(3, [(0, 1)], node_ids=["c", "b", "a"], directed=True),
        Graph(3, [(0, 1)], node_labels=[1, 1, 2]),
        Graph.from_networkx(nx.parse_edgelist(ROWS)),
    ],
)
def test_a_round_trip_keeps_the_marks(graph):
    file = io.BytesIO()
    nx.write_graphml(graph.to_networkx(), file)
    for network in (graph.to_networkx(), nx.parse_graphml(file.getvalue())):
        assert Graph.from_networkx(network)._origin.derived == graph._origin.derived
    assert Graph.from_networkx(graph.to_networkx()) == graph


@pytest.mark.parametrize(
    ("name", "write"),
    [("g.graphml", nx.write_graphml), ("g.gml", nx.write_gml), ("g.g6", nx.write_graph6)],
)
def test_files_that_list_their_nodes_stay_unanchored(tmp_path, name, write):
    for network in (nx.path_graph(4), Graph(4, [(0, 1)]).to_networkx()):
        write(network, tmp_path / name)
        assert not load(tmp_path / name)[0].anchored


@pytest.mark.parametrize("with_data", [False, True])
def test_whole_numbers_are_matched_as_ids_in_any_order(with_data):
    def built(edges):
        network = nx.Graph(edges)
        nx.set_node_attributes(network, dict.fromkeys(range(3 * with_data), "x"), "kind")
        return network

    def edges_by_id(samples):
        ids = samples.nodes.ids
        return [
            str(sorted(np.sort(ids[np.argwhere(np.triu(a))]).tolist())) for a in samples.dense()
        ]

    verified, edges = Verified(edges_by_id), [(0, 1), (1, 2), (2, 3)]
    changed = [built(rows) for rows in permutations(edges[:2])]
    for rows in permutations(edges):
        answers = verified.predict(changed, anchors=built(rows), workers=1)
        assert answers == ["[[0, 1], [1, 2]]"] * 2
