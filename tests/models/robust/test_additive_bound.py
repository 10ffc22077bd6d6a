"""Models with arbitrary tables, against brute force."""

import itertools

import numpy as np
import pytest

from graphcert import Graph, Noise, models
from graphcert._noise.samples import unperturbed
from graphcert.models._robust import additive_shortcuts, knapsack
from graphcert.models._robust.additive_table import WeightTable
from graphcert.models._robust.for_budget import UNIT
from graphcert.models._vocabulary import label_key
from tests.builders import all_pairs, random_graph

both_kinds = pytest.mark.parametrize("directed", [False, True])


@pytest.fixture(scope="module")
def floor():
    return models.EdgeBlind().fit([random_graph(5, seed=i, y=i % 3) for i in range(3)])


def arbitrary(floor, seed, knots=(0, 1, 3)):
    """Small whole weights make ties. It knows two of the three labels, and few degrees."""
    random = np.random.default_rng(seed)
    model = models.Additive(pooling=("sum", "sqrt", "mean")[seed % 3])
    labels = np.sort(np.array([label_key(0), label_key(1)], np.uint64))
    weights = random.integers(-1, 2, (random.integers(1, 3), 3, len(knots), 3)).astype(float)
    bias, trust = random.integers(-4, 5, 3).astype(float), np.array([seed % 4 == 3], float)
    model._table = WeightTable(labels, np.array(knots), weights, bias, trust).checked(3)
    model.classes, model._floor = floor.classes, floor
    return model


def looped(n, seed, directed):
    graph = random_graph(n, 0.45, seed=seed, directed=directed)
    edges = [*graph.edges.tolist(), *([node, node] for node in range(0, n, 3))]
    return Graph(n, edges, directed=directed, node_labels=graph.node_labels)


def edge_set(graph):
    return set(map(tuple, graph.edges.tolist()))


def flipped(graph, pairs):
    edges = sorted(edge_set(graph) ^ set(pairs))
    return Graph(graph.num_nodes, edges, directed=graph.directed, node_labels=graph.node_labels)


def degrees(graph):
    matrix = unperturbed(graph).dense(int)[0] * (1 - np.eye(graph.num_nodes, dtype=int))
    return [matrix.sum(axis=1), matrix.sum(axis=0)][: 1 + graph.directed]


@pytest.mark.slow
@both_kinds
def test_scores_follow_their_formula_in_any_block(floor, directed):
    for seed in (0, 1, 2, 4, 5, 6):
        model, graph = arbitrary(floor, seed), looped(9, seed, directed)
        table, divisor = model._table, {"sum": 1, "sqrt": 3, "mean": 9}[model.pooling]
        keys = [label_key(label) for label in graph.node_labels.tolist()]
        rows = [[*table.labels.tolist(), key].index(key) for key in keys]
        samples = Noise.uniform(add=0.03, delete=0.3).sample(graph, 70, seed=seed)
        for matrix, scores in zip(samples.dense(int), model(samples), strict=True):
            np.fill_diagonal(matrix, 0)
            expected = divisor * table.bias
            for side, node, c in itertools.product(range(2), range(9), range(3)):
                weights = table.weights[side % len(table.weights), rows[node], :, c]
                degree = matrix.sum(axis=1 - side)[node]
                expected[c] += np.interp(degree, table.knots, weights) * len(table.weights) / 2
            assert scores.tolist() == (UNIT * expected).tolist()


@pytest.mark.slow
@both_kinds
def test_incremental_scores_equal_full_ones(floor, directed):
    for seed in range(8):
        model, graph = arbitrary(floor, seed), looped(7, seed, directed)
        pairs, random = all_pairs(7, directed), np.random.default_rng(seed)
        rows = np.array([random.permutation(len(pairs))[:6] for _ in range(20)])
        rows[random.random(rows.shape) < 0.3] = -1
        shortcuts = model.shortcuts(graph)
        found = shortcuts.scores_after(*np.array(pairs).T.copy(), rows)
        variants = [flipped(graph, [pairs[f] for f in row if f >= 0]) for row in rows]
        assert np.array_equal(found, [model(unperturbed(each))[0] for each in variants])
        assert np.array_equal(shortcuts.scores, model(unperturbed(graph))[0])


@both_kinds
def test_the_bound_equals_brute_force_on_its_relaxation(floor, directed):
    n, ends = 5, 1 if directed else 2
    for seed in range(12):
        model, graph = arbitrary(floor, seed, (0, 1, 2, 3 + seed % 3)), looped(n, seed, directed)
        shortcuts, (start, rows, values) = (
            model.shortcuts(graph),
            model._terms(graph.nodes, directed),
        )
        answer, reached = shortcuts.scores.argmax(), np.indices([n] * n).reshape(n, -1).T
        for additions, deletions in itertools.product([0, 1, 2, 3, 10**12], repeat=2):
            margins = start[answer] - start
            for table, now in zip(values, degrees(graph), strict=True):
                up, down = (reached - now).clip(0), (now - reached).clip(0)
                allowed = (up.max(axis=1) <= additions) & (up.sum(axis=1) <= ends * additions)
                allowed &= (down.max(axis=1) <= deletions) & (down.sum(axis=1) <= ends * deletions)
                sums = table[rows, reached[allowed].clip(0, table.shape[1] - 1)].sum(axis=1)
                margins = margins + (sums[:, [answer]] - sums).min(axis=0)
            rivals = [c for c in range(3) if c != answer]
            bounds = [shortcuts.least_margin(c, additions, deletions) for c in rivals]
            assert bounds == margins[rivals].tolist()
            assert shortcuts.survives(additions, deletions) == (min(bounds) > 0)


@pytest.mark.slow
@both_kinds
def test_what_survives_keeps_its_answer_on_every_variant(floor, directed, monkeypatch):
    n, proven, broken = 4 - directed, 0, 0
    pairs = all_pairs(n, directed)
    subsets = [set(itertools.compress(pairs, bits)) for bits in np.ndindex(*[2] * len(pairs))]
    for seed in range(24):
        model, graph = arbitrary(floor, seed), looped(n, seed, directed)
        answers = model.predict([flipped(graph, each) for each in subsets])
        edges, shortcuts = edge_set(graph), model.shortcuts(graph)
        changed = [each for each, y in zip(subsets, answers, strict=True) if y != answers[0]]
        for additions, deletions in itertools.product([0, 1, 2, 6], repeat=2):
            breaks = any(
                len(s - edges) <= additions and len(s & edges) <= deletions for s in changed
            )
            proven, broken = proven + shortcuts.survives(additions, deletions), broken + breaks
            assert not (breaks and shortcuts.survives(additions, deletions))
            for module, limit in ((knapsack, "_MOST_STEPS"), (additive_shortcuts, "_MOST_CELLS")):
                with monkeypatch.context() as relaxed:
                    relaxed.setattr(module, limit, -1)
                    assert not (breaks and shortcuts.survives(additions, deletions))
    assert min(proven, broken) > 50


@both_kinds
def test_worst_flips_are_within_the_budget_and_mostly_break_what_is_open(floor, directed):
    unproven = broken = 0
    for seed, (additions, deletions) in itertools.product(range(20), [(1, 0), (0, 2), (3, 2)]):
        model, graph = arbitrary(floor, seed), looped(8, seed, directed)
        shortcuts, edges, variants = model.shortcuts(graph), edge_set(graph), [graph]
        for flips in shortcuts.worst_flips(additions, deletions):
            pairs = set(map(tuple, flips.tolist()))
            assert len(pairs) == len(flips)
            assert pairs <= set(all_pairs(8, directed))
            assert len(pairs - edges) <= additions
            assert len(pairs & edges) <= deletions
            variants.append(flipped(graph, pairs))
        unproven += not shortcuts.survives(additions, deletions)
        broken += len(set(model.predict(variants))) > 1
    assert broken > unproven / 2 > 2


@both_kinds
@pytest.mark.parametrize("n", [0, 1])
def test_a_graph_without_pairs_survives_everything(floor, directed, n):
    model, graph = arbitrary(floor, 3), looped(n, 0, directed)
    shortcuts = model.shortcuts(graph)
    assert np.array_equal(shortcuts.scores, model(unperturbed(graph))[0])
    assert shortcuts.survives(10**15, 10**15)
    assert not list(shortcuts.worst_flips(3, 3))


def test_a_tie_goes_to_the_first_class_and_is_not_proven(floor):
    model, graph = arbitrary(floor, 0), looped(4, 0, False)
    model._table = WeightTable.blank(3)._replace(trust=np.zeros(1), bias=np.array([0.0, 1, 1]))
    assert model.predict(graph) == [1]
    assert not model.shortcuts(graph).survives(0, 0)


@both_kinds
def test_the_greatest_weights_give_scores_that_floats_hold(floor, directed):
    model, n = arbitrary(floor, 2), 3000
    model._table = model._table._replace(weights=1e12 * model._table.weights).checked(3)
    graph = Graph(n, [(0, v) for v in range(1, n)], directed=directed)
    shortcuts = model.shortcuts(graph)
    assert np.abs(shortcuts.scores).max() < 2**53
    for rival in range(3):
        bounds = [shortcuts.least_margin(rival, k, k) for k in (0, 5, n * n)]
        assert 2**54 > bounds[0] >= bounds[1] >= bounds[2] > -(2**54)
