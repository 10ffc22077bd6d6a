"""Classes of nodes, their splits, and sparse features."""

import numpy as np
import pytest
from scipy import sparse

from graphcert import Graph, GraphCertError, Noise, Region, pairs
from graphcert._results.fingerprints import data_fingerprint

CLASSES = ["a"] * 50 + ["b"] * 30 + [None] * 5 + ["c"] * 20
GRAPH = Graph(len(CLASSES), [(0, 1)], node_y=CLASSES)


def counts(nodes):
    return [GRAPH.node_y[nodes].tolist().count(label) for label in ("a", "b", "c", None)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"per_class": 4}, [[4, 4, 4, 0], [4, 4, 4, 0], [42, 22, 12, 0]]),
        ({"per_class": 4, "validation": 0}, [[4, 4, 4, 0], [0, 0, 0, 0], [46, 26, 16, 0]]),
        ({"test": 0.5, "validation": 0.2}, [[15, 9, 6, 0], [10, 6, 4, 0], [25, 15, 10, 0]]),
        ({}, [[35, 21, 14, 0], [5, 3, 2, 0], [10, 6, 4, 0]]),
    ],
)
def test_a_split_is_stratified_disjoint_and_seeded(options, expected):
    parts = GRAPH.split_nodes(**options, seed=1)
    assert list(map(counts, parts)) == expected
    assert len(set(np.concatenate(parts))) == 100
    assert np.array_equal(parts[0], GRAPH.split_nodes(**options, seed=1)[0])
    assert not np.array_equal(parts[0], GRAPH.split_nodes(**options, seed=2)[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GRAPH.split_nodes(per_class=15), "'c' has 20 nodes"),
        (lambda: GRAPH.split_nodes(per_class=1, test=0.1), "not both"),
        (lambda: Graph(2, []).split_nodes(), "have no classes"),
        (lambda: Graph(2, [], node_y=np.eye(2)), "one class for each node"),
        (lambda: Graph(2, [], node_splits={"train": [2]}), "outside the node positions"),
        (lambda: Graph(3, [], node_splits={"train": [1, 0, 1]}), "mask as booleans"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(GraphCertError, match=message):
        call()


def test_no_sample_and_no_rule_sees_the_classes():
    seen = []
    rule = pairs.anchored(lambda graph: seen.append(graph.node_y) or [(0, 1)])
    samples = Noise([Region("some", rule, delete=0.5)]).sample(GRAPH, 1)
    assert seen == [None]
    assert samples.nodes.keys() == ["id"]
    assert dict(samples.networkx()[0].nodes[0]) == {}


@pytest.mark.parametrize("classes", [[2, 0, 1], ["x", None, "y"]])
def test_classes_and_splits_survive_pyg_and_networkx(classes):
    pytest.importorskip("torch_geometric")
    graph = Graph(3, [(0, 1)], node_y=classes, node_splits={"train": [0], "test": [1, 2]})
    again = Graph.from_pyg(graph.to_pyg())
    assert again.node_y.tolist() == classes
    assert again.y is None
    assert {k: v.tolist() for k, v in again.node_splits.items()} == {"train": [0], "test": [1, 2]}
    assert Graph.from_networkx(graph.to_networkx()).node_y.tolist() == classes


def test_sparse_features_stay_sparse_and_are_the_same_in_any_layout():
    x = sparse.coo_array(([1.0, 2.0], ([0, 5], [9_999_999, 3])), shape=(6, 10**7))
    graph, other = (Graph(6, [(0, 1)], node_features=each) for each in (x.tocoo(), x.tocsr()))
    assert sparse.issparse(graph.replace(name="copy").node_features)
    assert graph == other != graph.replace(node_features=2 * x)
    assert data_fingerprint([graph]) == data_fingerprint([other])
    assert data_fingerprint([graph]) != data_fingerprint([graph.replace(node_y=range(6))])
