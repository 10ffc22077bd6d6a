"""Graphlet and NSPD against counts made by networkx from the definitions."""

from collections import Counter
from itertools import combinations, combinations_with_replacement

import networkx as nx
import numpy as np
import pytest

from graphcert import Graph, GraphCertError, Noise, datasets, models
from graphcert._noise.samples import unperturbed
from tests.builders import random_graph
from tests.models.kernels import test_kernel_models
from tests.models.kernels.test_kernel_models import features, gram

KINDS = [models.Graphlet, models.NSPD]


class Shapes:
    """Numbers graphs by isomorphism."""

    def __init__(self):
        self.known = {}

    def __call__(self, graph):
        marks = sorted((str(graph.nodes[v].get("mark")), graph.degree(v)) for v in graph)
        alike = self.known.setdefault(key := str(marks), [])
        for index, other in enumerate(alike):
            if nx.is_isomorphic(graph, other, lambda a, b: a.get("mark") == b.get("mark")):
                return key, index
        alike.append(graph)
        return key, len(alike) - 1


def graphlets(graph, size, shape):
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    parts = (graph.subgraph(s).copy() for k in range(size) for s in combinations(graph, k + 1))
    return Counter(shape(part) for part in parts if nx.is_connected(part.to_undirected()))


def neighbourhood_pairs(graph, radius, distance, shape):
    apart = dict(nx.shortest_path_length(graph.to_undirected()))

    def ball(root, r):
        part = graph.subgraph(v for v, steps in apart[root].items() if steps <= r).copy()
        nx.set_node_attributes(part, {v: (v == root, part.nodes[v]["label"]) for v in part}, "mark")
        return shape(part)

    balls = {(v, r): ball(v, r) for v in graph for r in range(radius + 1)}
    return Counter(
        (r, apart[u][v], frozenset([balls[u, r], balls[v, r]]))
        for u, v in combinations_with_replacement(graph, 2)
        for r in range(radius + 1)
        if apart[u].get(v, np.inf) <= distance
    )


def blocks(directed, labels=2):
    for seed, (n, density) in enumerate([(0, 0), (1, 0), (4, 0), (7, 0.15), (7, 0.4), (6, 1)]):
        graph = random_graph(n, density, seed=seed, directed=directed, labels=labels)
        looped = graph.replace(edges=[*graph.edges, *[(2, 2)] * (n == 7)])
        yield unperturbed(graph)
        yield Noise.uniform(flip=0.1).sample(looped, 3, seed=seed)


def assert_same_counts(model, samples, count):
    ours = [found for block in samples for found in features(model, block)]
    theirs = [count(graph) for block in samples for graph in block.networkx()]
    assert [sorted(a.values()) for a in ours] == [sorted(b.values()) for b in theirs]
    assert gram(ours) == gram(theirs)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("size", [3, 4, 5])
def test_graphlets_equal_a_brute_force_count(size, directed):
    shape, samples = Shapes(), list(blocks(directed))
    assert_same_counts(models.Graphlet(size=size), samples, lambda g: graphlets(g, size, shape))


@pytest.mark.parametrize(("directed", "labels"), [(False, 1), (False, 2), (True, 1)])
@pytest.mark.parametrize(("radius", "distance"), [(0, 0), (1, 4), (3, 1)])
def test_nspd_equals_a_brute_force_count(radius, distance, directed, labels):
    model, shape = models.NSPD(radius=radius, distance=distance), Shapes()
    samples = list(blocks(directed, labels))
    assert_same_counts(model, samples, lambda g: neighbourhood_pairs(g, radius, distance, shape))


def test_nspd_can_label_nodes_by_their_degree_in_the_sample():
    def count(graph):
        for node, data in graph.nodes.items():
            data["label"] = data["label"], len(set(graph[node]) - {node})
        return neighbourhood_pairs(graph, 1, 2, shape)

    shape = Shapes()
    assert_same_counts(models.NSPD(radius=1, distance=2, degrees=True), list(blocks(False)), count)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_compiled_scores_are_the_features_times_the_weights(kind, directed):
    test_kernel_models.test_compiled_scores_are_the_features_times_the_weights(kind, directed)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_node_order_changes_no_feature_and_no_bit_of_a_score(kind, directed):
    graphs = [random_graph(8, 0.3, seed=i, y=i % 3, directed=directed) for i in range(12)]
    model, graph = kind().fit(graphs), graphs[1]
    for seed in range(10):
        order = np.random.default_rng(seed).permutation(8)
        moved = graph.replace(
            edges=order[graph.edges], node_labels=graph.node_labels[order.argsort()]
        )
        assert features(model, unperturbed(moved)) == features(model, unperturbed(graph))
        assert np.array_equal(model(unperturbed(moved)), model(unperturbed(graph)))


def test_a_long_cycle_needs_no_step_over_all_pairs():
    n = 200_000
    cycle = unperturbed(Graph(n, np.column_stack([np.arange(n), np.roll(np.arange(n), 1)])))
    assert models.Graphlet()._occurrences(cycle).times.tolist() == [n] * 4
    keys = models.NSPD(radius=1, distance=2)._occurrences(cycle).key
    assert np.unique(keys, return_counts=True)[1].tolist() == [n] * 6


@pytest.mark.parametrize("kind", KINDS)
def test_the_synthetic_task_is_learnt(kind):
    task = datasets.motifs(train=100, validation=0)
    assert kind().fit(task.train).predict(task.test) == [graph.y for graph in task.test]


def test_settings_out_of_reach_are_refused():
    for make in (lambda: models.Graphlet(size=6), lambda: models.NSPD(radius=99)):
        with pytest.raises(GraphCertError, match="got"):
            make()
