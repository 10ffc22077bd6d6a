"""Gaps in numeric node data, and a run's word on which data was read."""

import html
import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from graphcert import (
    Dataset,
    Graph,
    GraphCertError,
    GraphCertWarning,
    NodeRegion,
    Noise,
    Verified,
    load,
    load_run,
    models,
)
from graphcert._graphs.derived.detect import with_statistics_marked
from graphcert._graphs.nodes import Nodes, dense
from graphcert.models._floor.node_summary import NodeSummary
from graphcert.models._nodes.encoding import NodeEncoding
from tests.builders import random_graph

NAN = np.nan


def test_they_get_the_mean_of_training_and_a_mark():
    train = Nodes(4, attrs={"a": [1, None, 3, 8], "b": [0.0, 2.0, 0.0, 2.0], "c": list("wxyz")})
    encoding = NodeEncoding.of(train)
    later = Nodes(3, attrs={"a": [None, 4, 4], "b": [1, 1, NAN]})
    assert dense(encoding(later))[:, 1:].tolist() == [
        [0, 0, 1],
        [0, 0, 0],
        [0, 0, 0],
    ]  # After a label.
    assert dense(encoding(Nodes(1, attrs={"a": [None], "b": [2]})))[:, 1:].tolist() == [[0, 1, 1]]
    with pytest.raises(GraphCertError, match="infinity"):
        encoding(Nodes(1, attrs={"a": [np.inf], "b": [2]}))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_among_words(form):
    x = np.eye(3, 9)
    x[1, 4] = NAN
    nodes = Nodes(3, features=form(x))
    assert np.array_equal(dense(NodeEncoding.of(nodes)(nodes)), np.c_[np.eye(3, 9), [0, 1, 0]])


def test_the_floor_of_graphs_fills_them_from_training_alone():
    graphs = [Nodes(2, attrs={"a": values}) for values in ([2, None], [4, 6], [None, 100])]
    summary = NodeSummary.of([*graphs, Nodes(2)], train=2)
    mean, share = np.array([summary(nodes)[[2, -1]] for nodes in (*graphs, Nodes(2))]).T
    assert (mean.tolist(), share.tolist()) == ([3, 5, 52, 4], [0.5, 0, 0.5, 1])


def with_gaps_in_class_1():
    x = [np.where(np.arange(6) < 3 * (i % 2), NAN, 1.5) for i in range(24)]
    return Dataset(
        random_graph(6, 0.4, seed=i, y=i % 2).replace(node_features=x[i]) for i in range(24)
    )


def accounts(count=60):
    """Whether the income is known tells the class."""
    y, random = np.arange(count) % 2, np.random.default_rng(0)
    x = np.where(y[:, None] & [1, 0], NAN, random.normal(size=(count, 2)))
    ring = [(i, (i + 2) % count) for i in range(count)]
    attrs = {"name": [f"n{i}" for i in range(count)], "age": random.permutation(count)}
    return Graph(count, ring, node_features=x, node_y=y, node_attrs=attrs)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SGC", "EdgeBlind", "GCN"])
def test_models_of_nodes_learn_from_the_mark_and_are_saved(name, tmp_path):
    name != "GCN" or pytest.importorskip("torch")
    graph, (train, test) = accounts(), np.split(np.arange(60), 2)
    model = getattr(models, name)().fit_nodes(graph, train)
    model.save(tmp_path / "m")
    for each in (model, models.load(tmp_path / "m")):
        assert Verified(each).predict_nodes(graph, test) == graph.node_y[test].tolist()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["EdgeBlind", "GIN"])
def test_models_of_graphs_learn_from_the_mark_and_are_saved(name, tmp_path):
    name != "GIN" or pytest.importorskip("torch")
    graphs = with_gaps_in_class_1()
    model = getattr(models, name)().fit(graphs[:16], noise=Noise([NodeRegion("n", drop=0.1)]))
    model.save(tmp_path / "m")
    for each in (model, models.load(tmp_path / "m")):
        assert Verified(each).predict(graphs[16:]) == [0, 1] * 4


@pytest.mark.slow
def test_a_run_says_what_was_read(tmp_path):
    graph = accounts()
    verified = Verified(models.SGC().fit_nodes(graph, range(30)))
    verified.certify_nodes(
        graph, range(30, 34), budget={"delete": 1}, baselines=range(30), out=tmp_path
    )
    assert load_run(tmp_path).settings.node_data.floor == ("node_features", "node_attrs.age")
    said = (
        "Node data given to the model: the features, and not 'name' and 'age'. To the floor: "
        "the features and 'age', and not 'name'."
    )
    assert said in html.unescape((tmp_path / "report.html").read_text())


@pytest.mark.parametrize("as_features", [False, True])
@pytest.mark.parametrize("statistic", ["degree", "pagerank"])
def test_gaps_do_not_hide_a_statistic_of_the_edges(statistic, as_features):
    source = nx.barabasi_albert_graph(80, 2, seed=0)
    values = dict(source.degree if statistic == "degree" else nx.pagerank(source))
    column = np.log([NAN if node % 7 == 0 else values[node] for node in source])
    data = (
        {"node_features": column}
        if as_features
        else {"node_attrs": {"a": [None if v != v else v for v in column]}}
    )
    with pytest.warns(GraphCertWarning, match="computed from the clean edges"):
        assert with_statistics_marked([Graph(80, list(source.edges), **data)])[0].anchored


@pytest.mark.slow
def test_later_columns_go_by_their_headings():
    graph = accounts()
    table = {
        "id": range(60),
        "y": graph.node_y,
        "a": graph.node_features[:, 0],
        "b": graph.node_features[:, 1],
        "c": range(60),
    }

    def read(*names):
        return load(graph.replace(node_attrs=None), nodes=table, node_y="y", features=names)[0]

    verified = Verified(models.SGC().fit_nodes(read("a", "b"), range(30)))
    assert verified.predict_nodes(read("b", "a"), range(60)) == graph.node_y.tolist()
    table |= {"A": table["b"], "w": ["0 0 1.5"] * 60}
    other = Verified(models.SGC().fit_nodes(read("a", "A", "w"), range(30)))
    assert other.predict_nodes(read("w", "A", "a"), range(60)) == graph.node_y.tolist()
    with pytest.raises(GraphCertError, match="lack b and also have c"):
        verified.predict_nodes(read("a", "c"), range(60))


@pytest.mark.slow
def test_later_lists_of_indices_may_lack_the_last_columns():
    def read(last):
        lists = {node: [node % 2, *range(9, last * (node == 0))] for node in range(20)}
        return load(Graph(20, [], node_y=np.arange(20) % 2), features=lists, lists="indices")[0]

    verified = Verified(models.SGC().fit_nodes(read(12), range(20)))
    assert verified.predict_nodes(read(0), range(20)) == [0, 1] * 10
    with pytest.raises(GraphCertError, match="rows of 13"):
        verified.predict_nodes(read(13), range(20))


def test_stored_fixtures_open():
    folder = Path(__file__).parents[1] / "fixtures/v3-gaps"
    expected = json.loads((folder / "expected.json").read_text())
    assert load_run(folder / "nodes").settings.node_data.model == ("node_features",)
    stored = Verified(models.load(folder / "nodes/model.safetensors"))
    assert stored.predict_nodes(accounts(), range(30, 36)) == expected["nodes"]
    floor = models.load(folder / "EdgeBlind.safetensors")
    assert floor.predict(with_gaps_in_class_1()[16:]) == expected["graphs"]
