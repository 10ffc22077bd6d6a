"""An attacked node must not change how the other nodes are read."""

import networkx as nx
import numpy as np
import pytest

from graphcert import (
    Graph,
    GraphCertError,
    NodeRegion,
    Noise,
    Partitioned,
    Region,
    Smoothed,
    Verified,
    load,
    pairs,
)

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")
NOISE, REMOVAL = Noise([NodeRegion("n", drop=0.8)]), {"n.delete": 1}


def constant(samples):
    return [0] * len(samples)


def classifiers(noise=NOISE):
    return Smoothed(constant, noise), Partitioned(constant, noise, parts=5, by="nodes")


def from_table(folder, rows):
    (folder / "nodes.csv").write_text("id,label\n" + "\n".join(rows))
    (folder / "edges.csv").write_text("source,target\n1,2\n")
    return load(folder / "edges.csv", nodes=folder / "nodes.csv", header=True, directed=False)


@pytest.mark.parametrize("row", ["3,x", "3,6.5", "3,007"])
def test_a_row_that_retypes_the_labels_gets_no_answer(row, tmp_path):
    for classifier in classifiers():
        assert classifier.predict(from_table(tmp_path, ["1,7", "2,7"])) == [0]
        for ask in (classifier.predict, classifier.certify):
            with pytest.raises(GraphCertError, match=r"labels .* mix"):
                ask(from_table(tmp_path, ["1,7", "2,7", row]))
    with pytest.raises(GraphCertError, match="mix"):
        Verified(constant, NOISE).certify(from_table(tmp_path, ["1,7", "2,7", row]), budget=REMOVAL)


def test_a_row_that_retypes_the_ids_matters_where_a_rule_reads_them(tmp_path):
    graphs = from_table(tmp_path, ["1,C", "2,C", "bob,C"])
    assert [each.predict(graphs) for each in classifiers()] == [[0], [0]]
    for classifier in classifiers(Noise([NodeRegion("staff", {"id": [1, 2]}), *NOISE.regions])):
        with pytest.raises(GraphCertError, match=r"ids .* mix"):
            classifier.predict(graphs)


def test_a_new_node_without_features_does_not_take_those_of_the_others():
    graph = nx.path_graph("abc")
    nx.set_node_attributes(graph, {node: [1.0, 2.0] for node in graph}, "x")
    graph.add_node("z")
    with pytest.raises(GraphCertError, match="'z' has no row of features"):
        Smoothed(constant, NOISE).predict(graph)


def test_a_huge_id_does_not_round_the_others():
    ids = [10**18 + 1, 10**18 + 2, 2**63]
    assert Graph(3, [], node_ids=ids).node_ids.tolist() == ids


def test_an_attribute_called_id_is_refused():
    graph = nx.path_graph(4)
    nx.set_node_attributes(graph, {node: 100 + node for node in graph}, "id")
    for each in (graph, graph.subgraph([1, 2, 3])):
        with pytest.raises(GraphCertError, match="Rename it"):
            Smoothed(constant, NOISE).predict(each)


def test_a_verified_model_cannot_tell_which_id_was_removed():
    verified = Verified(lambda samples: [int(0 in each) for each in samples.networkx()], NOISE)
    graph = nx.complete_graph(5)
    graph.graph["anchored"] = False
    (certificate,) = verified.certify(graph, budget=REMOVAL)
    assert certificate.certifies(REMOVAL)
    assert verified.predict(graph.subgraph([1, 2, 3, 4])) == [certificate.prediction]


def test_removals_that_could_make_x_one_hot_are_refused():
    graph = Graph(4, [], node_features=[[1, 0], [0, 1], [0, 0], [0, 0]])
    assert Verified(constant, NOISE).certify(graph, budget=REMOVAL)[0].certifies(REMOVAL)
    with pytest.raises(GraphCertError, match="one-hot"):
        Verified(constant, NOISE).certify(graph, budget={"n.delete": 2})


def test_verified_removals_take_no_anchored_region():
    regions = [Region("old", pairs.existing_edges()), NodeRegion("n")]
    with pytest.raises(GraphCertError, match="anchored region"):
        Verified(constant, regions).certify(Graph(3, [(0, 1)]), budget=REMOVAL)


def test_features_that_replaced_a_one_hot_x_do_not_follow_a_swap():
    data = Graph(3, [(0, 1)], node_features=np.eye(2)[[0, 0, 0]]).to_pyg()
    graph = Graph.from_pyg(data).replace(node_features=np.array([[5.0, 1], [7, 2], [9, 0]]))

    def model(samples):
        return [int(samples.nodes.features[:, 0] @ samples.nodes.labels > 3)] * len(samples)

    verified = Verified(model, [NodeRegion("n", labels=[0, 1])])
    assert verified.certify(graph, budget={"n.label": 1})[0].check({"n.label": 1}).edits


def test_the_promise_names_what_an_attacked_node_must_not_set():
    noise = Noise([NodeRegion("vip", {"trusted": True}), *NOISE.regions])
    graph = Graph(3, [], node_attrs={"trusted": [True, False, False]}, y=0)
    text = " ".join(str(Smoothed(constant, noise).certify(graph, samples=200)).split())
    assert "every node's id" in text
    assert "attributes that choose its region" in text


def test_empty_samples_vote_for_no_class_that_does_not_exist():
    smoothed = Smoothed(lambda samples: ["safe"] * len(samples), NOISE)
    with pytest.raises(GraphCertError, match="classes="):
        smoothed.predict(Graph(3, []))


def test_a_budget_past_the_pairs_of_a_tiny_graph_is_shown():
    verified = Verified(constant, [NodeRegion("n", labels=["C", "N"])])
    graph = Graph(2, [(0, 1)], node_labels=["C", "N"], y=0)
    assert "1 proven" in str(verified.certify(graph, budget={"n.label+any": 2}))
