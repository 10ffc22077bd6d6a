import math
import zlib
from itertools import combinations

import numpy as np
import pytest

from graphcert import Graph, GraphCertError, GraphCertWarning, Noise, Region, attack, models, pairs
from graphcert._attacks.targets import model as target
from graphcert._methods.verification import evaluator
from graphcert._methods.verification.evaluator import Evaluator
from tests.builders import all_pairs, random_graph, sparse_or_dense

pytestmark = pytest.mark.filterwarnings("ignore:The model never reacted")

NOISE = Noise(
    [
        Region("a", pairs.listed([(0, 1), (3, 2)]), flip=0.5),
        Region("b", pairs.touching(label=0), add=0.1, delete=0.2),
    ]
)
BUDGETS = [
    0,
    1,
    3,
    math.inf,
    {"add": 2},
    {"delete": math.inf},
    {"a": 1},
    {"a": math.inf, "b.add": 1},
    {"b.add": 1, "b.delete": 2},
    {"a+b.delete": 2},
    {"any": 1, "a": 1},
    {"any": 1, "add": 1, "b": 1},
    {"a+b.add": 1, "a+b.delete": 1, "a.add+b": 1},
]


def region_of(graph, pair):
    if pair in ((0, 1), (3, 2)) or (not graph.directed and pair == (2, 3)):
        return "a"
    return "b" if 0 in graph.node_labels[list(pair)] else None


def edge_set(edges):
    return frozenset(map(tuple, edges.tolist()))


def affordable(graph, flips, budget):
    """Hall's condition, from the words of the budget."""
    budget = budget if isinstance(budget, dict) else {"any": budget}

    def payers(pair):
        way, region = "delete" if pair in edge_set(graph.edges) else "add", region_of(graph, pair)
        names = {"any", way, region, f"{region}.{way}"}
        return {key for key in budget if names & set(key.split("+"))}

    needs = [payers(pair) for pair in flips]
    groups = [set(keys) for n in range(len(budget) + 1) for keys in combinations(budget, n)]
    return all(sum(p <= keys for p in needs) <= sum(budget[k] for k in keys) for keys in groups)


def within(graph, budget):
    every = all_pairs(graph.num_nodes, graph.directed)
    subsets = (flips for n in range(len(every) + 1) for flips in combinations(every, n))
    return {edge_set(graph.edges) ^ set(f) for f in subsets if affordable(graph, f, budget)}


def each(samples):
    return [edge_set(edges) for edges in np.split(samples.edges, samples.offsets[1:-1])]


def arbitrary(edges):
    return int(zlib.crc32(repr(sorted(edges)).encode()) % 11 == 0)


def small_graphs():
    looped = random_graph(4, 0.5, seed=3)
    return [
        random_graph(1),
        random_graph(2, 1.0),
        random_graph(3, 0.5, seed=1, directed=True),
        looped.replace(edges=[*looped.edges.tolist(), (1, 1)]),
        random_graph(4, 0.0, seed=2),
        random_graph(5, 0.4, seed=2),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("budget", BUDGETS, ids=str)
def test_the_exact_search_agrees_with_plain_enumeration(budget):
    for graph in small_graphs():
        expected, clean = within(graph, budget), edge_set(graph.edges)
        found = attack(lambda s: [0] * len(s), graph, budget, noise=NOISE)[0]
        assert (found.status, found.queries) == ("robust", len(expected) - 1)

        found = attack(lambda s: list(map(arbitrary, each(s))), graph, budget, noise=NOISE)[0]
        breaking = {edges for edges in expected if arbitrary(edges) != arbitrary(clean)}
        assert found.status == ("broken" if breaking else "robust")
        if breaking:
            changed = edge_set(found.counterexample.edges)
            assert changed in breaking
            assert len(changed ^ clean) == min(len(edges ^ clean) for edges in breaking)
            assert (set(found.added), set(found.deleted)) == (changed - clean, clean - changed)


@pytest.mark.slow
@pytest.mark.parametrize("budget", BUDGETS, ids=str)
@pytest.mark.parametrize(("method", "queries"), [("auto", 2_000), ("auto", 30), ("random", 30)])
def test_searches_try_only_graphs_within_the_budget_and_each_once(budget, method, queries):
    graph, tried = random_graph(5, 0.4, seed=2), []

    def scores(samples):
        return [[9, zlib.crc32(repr(sorted(e)).encode()) % 97 / 97] for e in each(samples)]

    def recording(ask):
        return lambda asker, samples: tried.extend(each(samples)) or ask(asker, samples)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(target, "outputs_of", recording(target.outputs_of))
        patch.setattr(Evaluator, "_scores", recording(Evaluator._scores))
        patch.setattr(evaluator, "_SPOT_CHECKS", 0)  # They ask about a few variants again.
        found = attack(scores, graph, budget, noise=NOISE, queries=queries, method=method, seed=0)[
            0
        ]
    expected = within(graph, budget) - {edge_set(graph.edges)}
    assert len(set(tried)) == len(tried) == found.queries <= queries
    assert set(tried) <= expected
    assert len(tried) >= 0.9 * min(queries, len(expected))
    assert (found.status == "robust") == (method == "auto" and len(expected) <= queries)


@pytest.mark.slow
def test_a_large_graph_is_attacked_without_listing_its_pairs():
    n = 100_000
    path = Graph(n, np.column_stack([np.arange(n - 1), np.arange(1, n)]))

    def count(samples):
        return np.diff(samples.offsets) >= n + 2

    found = attack(count, path, {"add": 3}, queries=8, method="random", seed=0)[0]
    assert (found.status, len(found.added), found.deleted) == ("broken", 3, [])


def test_a_large_budget_is_reached_with_few_queries():
    def scores(samples):
        hub = samples.dense()[:, 0].sum(axis=1)
        return np.column_stack([np.full(len(hub), 24.5), hub])

    found = attack(scores, Graph(30, []), 25, queries=900, seed=0)[0]
    assert found.status == "broken"
    assert {u for u, _ in found.added} == {0}


def test_flips_come_in_the_users_ids():
    graph = Graph(3, [(0, 1)], node_ids=["x", "y", "z"], y="yes")

    def model(samples):
        return ["no" if edges == {(1, 2)} else "yes" for edges in each(samples)]

    findings = attack(model, graph, 2)
    assert (findings[0].added, findings[0].deleted) == ([("y", "z")], [("x", "y")])
    assert (findings.accuracy, findings.attacked_accuracy, findings.broken) == (1, 0, 1)
    assert findings.to_frame().loc[0, "answer"] == "no"


def test_robust_is_not_said_where_an_attacker_could_choose_edge_features():
    graph = Graph(3, [(0, 1), (0, 2), (1, 2)], edge_features=[1.0, 2.0, 3.0])

    def heavy(samples):
        total = np.append(0, np.cumsum(samples.edge_features[:, 0]))
        return (np.diff(total[samples.offsets]) > 100).astype(int)

    assert attack(heavy, graph, {"delete": 2})[0].status == "robust"
    assert attack(heavy, graph, 1)[0].status == "robust"
    # Deleting an edge and adding it again could make it heavy.
    with pytest.warns(GraphCertWarning, match="not called robust"):
        assert attack(heavy, graph, 2)[0].status == "not found"
    open_graph = Graph(3, [(0, 1)], edge_features=[60.0])
    found = attack(heavy, open_graph, {"add": 1})[0]
    assert found.counterexample.edge_features.tolist() == [[60.0], [60.0]]


@pytest.mark.parametrize("scores", [False, True])
def test_the_truth_about_a_variant_is_the_answer_on_it_alone(scores):
    graph = random_graph(5, 0.5)

    def depends_on_its_block(samples):
        labels = [int(len(samples) in (graph.num_edges, 3))] * len(samples)
        return np.eye(2)[labels] if scores else labels

    assert attack(depends_on_its_block, graph, 1)[0].status == "robust"
    assert attack(depends_on_its_block, graph, 1, queries=3, seed=0)[0].status == "not found"


@pytest.mark.filterwarnings("ignore:On 1 graph no set")
@pytest.mark.parametrize("queries", [1_000, 600])
def test_nan_is_neither_an_answer_nor_robust(queries):
    def model(samples):
        return [[1, math.nan if edges == {(0, 1)} else 0] for edges in each(samples)]

    found = attack(model, Graph(40, []), 1, queries=queries, seed=0)[0]
    assert (found.status, found.queries) == ("not found", min(queries, 780))
    assert attack(model, Graph(40, [(0, 1)]), 1, queries=queries)[0].status == "abstained"


def test_findings_depend_on_the_seed_and_not_on_the_workers():
    graphs = sparse_or_dense(12)
    model = models.WL(rounds=1).fit(graphs)
    one, two = (attack(model, graphs, 12, queries=300, seed=1, workers=n) for n in (1, 3))
    assert list(one) == list(two)
    assert one.broken
    for finding in one:
        if finding.status == "broken":
            assert model.predict(finding.counterexample) == [finding.answer] != [finding.prediction]


def test_the_heuristics_break_what_enumeration_breaks_on_mutag(mutag):
    train, test = mutag.split(seed=7)
    model = models.WL().fit(train)
    exact = attack(model, test, 2)
    assert {finding.status for finding in exact} <= {"broken", "robust"}
    guided, random = (
        sum(attack(model, g, 2, queries=2 * g.num_pairs, method=m, seed=0).broken for g in test)
        for m in ("auto", "random")
    )
    assert random < guided
    assert 0.95 * exact.broken <= guided <= exact.broken


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": {"ring": 1}}, "not a region"),
        ({"budget": -1}, "whole number"),
        ({"queries": 0}, "queries"),
        ({"method": "beam"}, "Choose from"),
        ({"alpha": 1}, "alpha"),
        ({"graphs": []}, "no graphs"),
        ({"run": "folder"}, "load_run"),
        ({"model": lambda samples: 1 / 0}, "ZeroDivisionError"),
    ],
)
def test_bad_input_is_explained(options, message):
    arguments = {"model": lambda s: [0] * len(s), "graphs": random_graph(4), "budget": 1}
    with pytest.raises(GraphCertError, match=message):
        attack(**arguments | options)
