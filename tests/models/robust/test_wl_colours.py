"""Incremental scores and the training adversary, against whole variants."""

import functools
import itertools
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

from graphcert import Dataset, Graph, Noise, models
from graphcert._noise.samples import unperturbed
from graphcert.models._robust import wl_adversary
from graphcert.models._robust.for_budget import Flips, Prior, floor_scores
from graphcert.models._robust.wl_adversary import Adversary, attack
from graphcert.models._robust.wl_colours import coloured
from graphcert.models._robust.wl_head import RobustHead
from graphcert.models._vocabulary import label_key, label_keys
from tests.builders import all_pairs, random_graph

WORD = 2**64


@pytest.fixture(scope="module")
def prior():
    return Prior.of(Dataset([random_graph(5 + i % 4, seed=i, y=i % 3) for i in range(9)]), 0)


def random_model(prior, rounds):
    """Every colour has a weight, so that none can be wrong unnoticed."""
    weights = np.random.default_rng(rounds).integers(-(2**20), 2**20, (2, 1 << 12), np.int32)
    weights = weights.astype(np.float32)
    model = models.WL(rounds=rounds)
    model.classes = prior.classes
    model._head = RobustHead(prior.floor, rounds, np.array([0, 5, -7], np.int32), weights, True)
    return model


def looped_graph(n, seed, directed, density=0.3):
    graph = random_graph(n, density, seed=seed, directed=directed, labels=seed % 3)
    return flipped(graph, [(node, node) for node in range(seed % 2, n, 3)])


def flipped(graph, pairs):
    return graph.replace(edges=sorted(set(map(tuple, graph.edges.tolist())) ^ set(pairs)))


def scores_of(model, graph):
    return model(unperturbed(graph))[0]


def plain_scores(head, graph):
    outgoing = 0xD1B54A32D192ED03 if graph.directed else 1
    labels = [None] * graph.num_nodes if graph.node_labels is None else graph.node_labels.tolist()
    colours = [label_key(label) for label in labels]
    counts = Counter(colours)
    for _ in range(head.rounds):
        sums = [colour * 0x9E3779B97F4A7C15 for colour in colours]
        for u, v in graph.edges.tolist():
            sums[v] += colours[u]
            sums[u] += colours[v] * outgoing
        words = [total % WORD for total in sums]
        words = [(word ^ word >> 29) * 0xBF58476D1CE4E5B9 % WORD for word in words]
        colours = [word ^ word >> 32 for word in words]
        counts.update(colours)
    own = [sum(n * int(row[c % len(row)]) for c, n in counts.items()) for row in head.weights]
    return floor_scores(head.floor, graph.nodes) + head.bias + [0, *own]


@pytest.mark.slow
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("rounds", [0, 1, 3])
def test_scores_are_those_of_plain_python(prior, rounds, directed):
    model = random_model(prior, rounds)
    for n in (0, 1, 2, 7, 12):
        graph = looped_graph(n, n, directed)
        samples = Noise.uniform(flip=0.2).sample(graph, 70, seed=n)
        variants = [graph.replace(edges=e) for e in np.split(samples.edges, samples.offsets[1:-1])]
        assert model(samples).dtype == np.int64
        assert np.array_equal(model(samples), [plain_scores(model._head, g) for g in variants])


@pytest.mark.slow
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("rounds", [0, 1, 2, 3, 5])
def test_incremental_scores_are_the_full_ones(prior, rounds, directed):
    model, random = random_model(prior, rounds), np.random.default_rng(0)
    for seed, (n, density) in enumerate(
        [(3, 0), (4, 1), (6, 0.3), (9, 0.2), (30, 0.7), (25, 0.05)]
    ):
        graph, pairs = looped_graph(n, seed, directed, density), all_pairs(n, directed)
        rows = np.array([random.choice(len(pairs), 3, replace=False) for _ in range(40)])
        rows[random.random(rows.shape) < 0.35] = -1
        shortcuts = model.shortcuts(graph)
        variants = [flipped(graph, [pairs[f] for f in row if f >= 0]) for row in rows]
        found = shortcuts.scores_after(*np.array(pairs).T.copy(), rows)
        assert np.array_equal(found, [scores_of(model, variant) for variant in variants])
        assert np.array_equal(shortcuts.scores, scores_of(model, graph))


@pytest.mark.parametrize("n", [0, 1])
def test_a_graph_without_pairs_has_shortcuts(prior, n):
    model, none, graph = random_model(prior, 3), np.empty(0, np.int64), Graph(n, [])
    for shape in ((0, 1), (2, 0), (2, 1)):
        found = model.shortcuts(graph).scores_after(none, none, np.full(shape, -1))
        assert found.tolist() == [scores_of(model, graph).tolist()] * shape[0]


def test_threads_share_a_model(prior):
    model, (u, v) = random_model(prior, 3), np.array(all_pairs(40)).T.copy()
    graphs = [random_graph(40, 0.1, seed=seed) for seed in range(16)]

    def every_flip(graph):
        return model.shortcuts(graph).scores_after(u, v, np.arange(len(u)).reshape(-1, 1))

    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(every_flip, graphs)), list(map(every_flip, graphs)))


@functools.cache
def compiled(function):
    """Only kernels call it."""
    return numba.njit(function)


def attacked(model, graph, target, budget, recalled=None, turn=0):
    head = model._head
    start = (floor_scores(head.floor, graph.nodes) + head.bias).astype(float)
    colouring = coloured(graph.edges.copy(), graph.directed, label_keys(graph.nodes), head.rounds)
    recalled = np.zeros((0, 2), np.int64) if recalled is None else recalled
    arguments = (head.weights, Adversary.of(Flips.of(budget)), None, (0, 0), 100, np.uint64(1))
    return compiled(attack.py_func)(colouring, target, start, *arguments, recalled, turn)


def margins(model, graph, target, additions, deletions, total):
    """Of every variant within those numbers."""
    edges, found = set(map(tuple, graph.edges.tolist())), []
    for count in range(total + 1):
        for pairs in itertools.combinations(all_pairs(graph.num_nodes, graph.directed), count):
            if count - additions <= len(edges.intersection(pairs)) <= deletions:
                scores = scores_of(model, flipped(graph, pairs))
                found.append(scores[target] - np.delete(scores, target).max())
    return found


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("budget", [0, 1, {"add": 1}, {"delete": 1}])
def test_the_adversary_finds_the_worst_flip(prior, budget, directed):
    model = random_model(prior, 2)
    for n in range(8):
        graph, target = looped_graph(n, n, directed), n % 3
        colours, margin, rival, damage = attacked(model, graph, target, budget)
        assert margin == min(margins(model, graph, target, *Flips.of(budget)))
        scores = floor_scores(prior.floor, graph.nodes) + model._head.bias
        scores[1:] += model._head.weights[:, colours.ravel() % (1 << 12)].sum(axis=1, dtype=int)
        assert scores[target] - scores[rival] == margin
        clean = scores_of(model, graph)
        assert clean[target] - clean[rival] == margin + damage


@pytest.mark.parametrize("budget", [1, {"add": 1}, {"delete": 1}])
def test_once_it_has_searched_each_share_it_recalls_the_worst_flip(prior, budget):
    model, missed = random_model(prior, 2), 0
    for n in range(8):
        graph, recalled = looped_graph(n, n, n % 2 == 1), np.zeros((3, 2), np.int64)
        found = [attacked(model, graph, 1, budget, recalled, turn % 3).margin for turn in range(6)]
        every = margins(model, graph, 1, *Flips.of(budget))
        assert set(found) <= set(every)
        assert set(found[2:]) == {min(every)}
        missed += found[0] > min(every)
    assert missed


@pytest.mark.parametrize("budget", [2, {"add": 1, "delete": 1}, {"delete": 2}, {"add": 2}])
def test_greedy_flips_stay_within_the_budget(prior, budget):
    model = random_model(prior, 2)
    for seed in range(6):
        graph, flips = looped_graph(5, seed, False, 0.5), Flips.of(budget)
        margin = attacked(model, graph, 1, budget).margin
        assert margin in margins(model, graph, 1, *flips)
        assert margin <= min(margins(model, graph, 1, flips.additions, flips.deletions, 1))


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("add", "delete"), [(True, True), (True, False), (False, True)])
def test_on_a_large_graph_it_tries_some_of_the_allowed_pairs(add, delete, directed):
    graph = looped_graph(40, 0, directed)
    colouring = coloured(graph.edges.copy(), directed, label_keys(graph.nodes), 1)
    u, v, count = compiled(wl_adversary._candidates)(colouring, add, delete, 100, np.uint64(0), 0)
    tried, edges = (
        set(zip(u[:count], v[:count], strict=True)),
        set(map(tuple, graph.edges.tolist())),
    )
    assert 40 < len(tried) <= 100
    assert tried <= set(all_pairs(40, directed))
    assert (bool(tried - edges), bool(tried & edges)) == (add, delete)
