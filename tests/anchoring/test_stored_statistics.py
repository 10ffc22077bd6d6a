"""Statistics of the edges are found as people store them, and ordinary data is left alone."""

import warnings
from functools import cache, partial

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from graphcert import Graph, GraphCertWarning, Verified, load, models
from graphcert._graphs.derived import statistics
from graphcert._graphs.derived.detect import examined


def undirected(function):
    return lambda network: function(network.to_undirected())


def over_neighbours(function):
    return lambda g: {u: function([len(g[v]) for v in g[u]] or [0]) for u in g}


STATISTICS = {
    "degree": lambda g: dict(g.degree),
    "triangles": undirected(nx.triangles),
    "clustering": nx.clustering,
    "cores": nx.core_number,
    "components": undirected(lambda g: {u: len(c) for c in nx.connected_components(g) for u in c}),
    "mean neighbour": nx.average_neighbor_degree,
    "least neighbour": over_neighbours(min),
    "greatest neighbour": over_neighbours(max),
    "sum of neighbours": over_neighbours(sum),
    "pagerank": nx.pagerank,
    "pagerank 0.9": partial(nx.pagerank, alpha=0.9, max_iter=500),
    "eigenvector": partial(nx.eigenvector_centrality, max_iter=5_000),
    "katz": nx.katz_centrality,
    "closeness": nx.closeness_centrality,
    "closeness in component": partial(nx.closeness_centrality, wf_improved=False),
    "harmonic": nx.harmonic_centrality,
    "eccentricity": lambda g: {u: max(nx.shortest_path_length(g, u).values()) for u in g},
    "betweenness": nx.betweenness_centrality,
}
FIRST = ["clustering", "triangles", "cores", "betweenness", "pagerank"]
# Of one graph's values, and those of all graphs.
FORMS = {
    "as computed": lambda own, _: own,
    "single precision": lambda own, _: own.astype(np.float32),
    "rounded": lambda own, _: own.round(3),
    "standardised": lambda own, _: ((own - own.mean()) / (own.std() or 1)).astype(np.float32),
    "standardised over the set": lambda own, every: ((own - every.mean()) / every.std()).round(4),
    "min-max": lambda own, _: ((own - own.min()) / (np.ptp(own) or 1)).round(4),
    "negated": lambda own, _: -own,
    "log1p": lambda own, _: np.log1p(own),
    "log": lambda own, _: np.log(own, where=own > 0, out=np.full(len(own), -np.inf)),
}


@cache
def networks(kind):
    if kind == "large":
        parts = [nx.powerlaw_cluster_graph(300, m, 0.3, seed=m) for m in (1, 2)]
        return [nx.disjoint_union_all([*parts, nx.path_graph(9), nx.complete_graph(5)])]
    if kind == "large and directed":
        parts = [nx.gnm_random_graph(n, m, 0, directed=True) for n, m in ((140, 420), (20, 40))]
        return [nx.disjoint_union_all([*parts, nx.complete_graph(4, nx.DiGraph)])]
    return [nx.gnm_random_graph(16, 24, seed, directed=kind == "directed") for seed in range(12)]


def values_of(name, network):
    values = STATISTICS[name](network)
    return np.array([values[node] for node in network], float)


def graph_of(network, **data):
    return Graph(len(network), list(network.edges), directed=network.is_directed(), **data)


def found(graphs):
    with warnings.catch_warnings(action="ignore"):
        marks = {graph.anchored for graph in examined(list(graphs))}
    assert len(marks) == 1
    return marks.pop()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["small", "directed", "large", "large and directed"])
@pytest.mark.parametrize("name", STATISTICS)
def test_a_statistic_is_found_among_other_columns_in_every_form(name, kind):
    random, values = np.random.default_rng(0), [values_of(name, g) for g in networks(kind)]
    forms = FORMS if name in FIRST or "large" not in kind else ["rounded", "standardised"]
    for form in forms:
        stored = [FORMS[form](own, np.concatenate(values)) for own in values]
        tables = [np.insert(random.normal(size=(len(own), 5)), 2, own, axis=1) for own in stored]
        graphs = [graph_of(g, node_features=x) for g, x in zip(networks(kind), tables, strict=True)]
        assert found(graphs), form


@pytest.mark.parametrize("kind", ["small", "directed", "large and directed"])
@pytest.mark.parametrize(
    ("name", "ours", "direction"),
    [
        ("clustering", "clustering coefficient", "total"),
        ("cores", "core number", "total"),
        ("triangles", "number of triangles", "undirected"),
        ("components", "component size", "undirected"),
        ("mean neighbour", "mean neighbour degree", "out"),
        ("pagerank", "PageRank", "out"),
        ("katz", "Katz centrality", "out"),
        ("closeness", "closeness", "in"),
        ("harmonic", "harmonic centrality", "in"),
        ("eccentricity", "eccentricity", "out"),
        ("betweenness", "betweenness", "out"),
    ],
)
def test_the_values_are_those_of_networkx(name, ours, direction, kind):
    network = networks(kind)[0]
    counting = statistics.Counting(direction, 0)
    view = statistics.View(graph_of(network), np.arange(len(network)), counting)
    values = next(each for each in statistics.STATISTICS if each.name == ours).of(view)
    known = ~np.isnan(values)
    assert known.mean() > 0.3
    assert np.allclose(values[known], values_of(name, network)[known], 1e-6, 2e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", FIRST)
def test_certificates_are_anchored_and_hold_with_their_anchors(name):
    def built(network):
        return graph_of(network, node_features=values_of(name, network), y=len(network[0]) % 2)

    verified = Verified(models.EdgeBlind().fit(list(map(built, networks("small")))))
    network = networks("small")[0]
    with pytest.warns(GraphCertWarning, match="marked as anchored"):
        (certificate,) = verified.certify(built(network), budget=1, workers=1)
    assert certificate.anchored
    assert certificate.certifies(1)
    changed = [built(nx.restricted_view(network, [], [edge])) for edge in network.edges]
    with pytest.warns(GraphCertWarning, match="marked as anchored"):
        answers = verified.predict(changed, anchors=built(network), workers=1)
    assert set(answers) == {certificate.prediction}


@pytest.mark.parametrize(
    "stored",
    [
        lambda cores: {"node_labels": cores.astype(int)},
        lambda cores: {"node_labels": cores.astype(int).astype(str)},
        lambda cores: {"node_labels": np.array([5, 0, 9, 2])[cores.astype(int)]},
        lambda cores: {"node_features": np.eye(4)[[2, 0, 3, 1]][cores.astype(int)]},
        lambda cores: {"node_features": sparse.csr_array(np.pad(cores[:, None], ((0, 0), (9, 9))))},
        lambda cores: {"node_attrs": {"age": np.arange(16), "shell": cores}},
        lambda cores: {"node_attrs": {"shell": [core or None for core in cores]}},
        lambda cores: {"node_attrs": {"shell": [[1.5, core] for core in cores]}},
    ],
)
def test_a_statistic_is_found_in_any_kind_of_node_data(stored):
    assert found(graph_of(g, **stored(values_of("cores", g))) for g in networks("small"))


@pytest.mark.parametrize("name", ["degree", "pagerank", "clustering"])
def test_self_loops_may_have_been_counted(name):
    looped = [
        nx.Graph([*g.edges, (0, 0), (3, 3), *zip(g, g[5], strict=False)]) for g in networks("small")
    ]
    looped = list(map(nx.convert_node_labels_to_integers, looped))
    assert found(graph_of(g, node_features=np.sqrt(values_of(name, g))) for g in looped)


def test_a_statistic_that_is_zero_in_most_graphs_is_found():
    many = [nx.random_labeled_tree(20, seed=seed) for seed in range(200)]
    for network in (many[1], many[3], many[5]):
        nx.add_cycle(network, [0, 1, 2])
    random = np.random.default_rng(0)
    tables = [np.c_[np.eye(3)[random.integers(0, 3, 20)], values_of("clustering", g)] for g in many]
    assert found(graph_of(g, node_features=x) for g, x in zip(many, tables, strict=True))


def test_one_graph_that_fails_does_not_hide_the_others():
    values = [values_of("betweenness", g) for g in networks("small")]
    values[0] = values[0][::-1]
    assert found(
        graph_of(g, node_features=x) for g, x in zip(networks("small"), values, strict=True)
    )


@pytest.mark.parametrize("name", ["clustering", "cores", "pagerank"])
def test_one_column_among_the_words_of_cora_is_found(data, name):
    (cora,) = load(data / "cora_ml.npz", directed=False)
    column = values_of(name, cora.replace(node_features=None).to_networkx()).round(4)
    assert found([cora.replace(node_features=sparse.hstack([column[:, None], cora.node_features]))])


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("graphs", "nodes"), [(1, 10), (1, 40), (1, 600), (3, 8), (40, 12)])
def test_random_features_are_left_alone(graphs, nodes, directed):
    random = np.random.default_rng(nodes)
    kinds = [
        lambda: random.normal(size=(nodes, 8)),
        lambda: random.random((nodes, 8)).round(1),
        lambda: random.poisson(0.3, (nodes, 8)),
        lambda: random.random((nodes, 8)) < 0.3,
        lambda: np.eye(4)[random.integers(0, 4, nodes)],
        lambda: np.eye(nodes),
        lambda: np.arange(nodes),
        lambda: np.full(nodes, random.random()),
    ]
    for seed, kind in enumerate(kinds):
        some = [nx.gnm_random_graph(nodes, 2 * nodes, seed + i, directed) for i in range(graphs)]
        assert not found(graph_of(g, node_features=kind()) for g in some)


def test_data_that_only_goes_with_the_edges_is_left_alone(monkeypatch):
    for directed in (nx.Graph, nx.DiGraph):
        times = np.random.default_rng(0).random(40).cumsum()
        assert not found([graph_of(nx.path_graph(40, directed), node_features=times)])
    egos = [nx.compose(g, nx.star_graph(15)) for g in networks("small")]
    assert not found(graph_of(g, node_features=np.arange(16) == 0) for g in egos)
    # Nor does it cost a search from every node.
    monkeypatch.delattr(statistics.ShortestPaths, "betweenness")
    (network,) = networks("large")
    followers = np.random.default_rng(0).poisson(20 * values_of("degree", network))
    assert not found([graph_of(network, node_features=followers)])


def test_self_loops_alone_make_no_column_an_encoding():
    features = np.random.default_rng(0).random(8)
    assert not found([Graph(8, [(node, node) for node in range(8)], node_features=features)])


def test_labels_and_flags_cost_no_search(monkeypatch):
    monkeypatch.delattr(statistics, "ShortestPaths")
    codes = np.random.default_rng(0).integers(0, 4, (12, 16))
    assert not found(
        graph_of(g, node_labels=code, node_features=np.eye(4)[code], node_attrs={"odd": code % 2})
        for g, code in zip(networks("small"), codes, strict=True)
    )


def test_beyond_the_limits_only_degrees_are_found(monkeypatch):
    monkeypatch.setattr(statistics, "_MOST_EDGES", 100)
    (network,) = networks("large and directed")
    assert found([graph_of(network, node_features=values_of("degree", network))])
    assert not found([graph_of(network, node_features=values_of("pagerank", network))])


def test_paths_that_are_too_long_are_given_up():
    features = np.random.default_rng(0).random(5_000)
    assert not found([graph_of(nx.path_graph(5_000), node_features=features)])


@pytest.mark.parametrize(
    "name", ["MUTAG", "Mutagenicity.zip", "PROTEINS.zip", "ENZYMES.zip", "Letter-high.zip"]
)
def test_real_sets_and_their_lone_graphs_are_left_alone(data, name):
    graphs = load(data / name)
    assert not found(graphs)
    assert not any(found([graph]) for graph in graphs[:: len(graphs) // 100])


def test_the_words_of_cora_are_left_alone(data):
    assert not found(load(data / "cora_ml.npz", directed=False))
