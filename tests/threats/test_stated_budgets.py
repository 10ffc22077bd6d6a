"""Shares of the edges and limits for each node, against brute force, in all three proofs."""

import json
import math
import time
from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import combinations

import numpy as np
import pytest

from graphcert import (
    Certificate,
    Graph,
    GraphCertError,
    GraphCertWarning,
    NodeRegion,
    Noise,
    Partitioned,
    Region,
    Smoothed,
    Verified,
    attack,
    evaluate,
    load_run,
    models,
    plots,
    table,
    tune,
)
from graphcert._threats.budget import format_budget, parse_budget
from tests.builders import all_pairs, communities, random_graph, sparse_or_dense, write_tu
from tests.methods.brute import affordable, erratic, keys_that_pay, patternless, regions, tiny_graph
from tests.runs import in_full, lines, write_lines

pytestmark = pytest.mark.filterwarnings("ignore:The model (never reacted|predicts)")

# Each beside its totals, where a limit implies them.
BUDGETS = [
    ({"any": 0}, None),
    ({"any": 1}, None),
    ({"any": 2}, None),
    ({"delete": 2}, None),
    ({"any": "50%"}, None),
    ({"add": "34%", "delete": 1}, None),
    ({"across": "100%", "any/node": 1}, None),
    ({"any": 3, "any/node": 1}, None),
    ({"any": 3, "any/node": 2}, None),
    ({"any": 3, "delete/node": 1}, None),
    ({"any": 3, "add/node": 1, "delete/node": 1}, None),
    ({"any": 2, "add/node": 0}, None),
    ({"delete": 3, "any/node": 1}, None),
    ({"in": 1, "across.add": 2, "add/node": 1}, None),
    ({"delete/node": 1}, {"delete": 9}),
    ({"any/node": 1}, {"any": 9}),
    ({"add": 1, "delete/node": 2}, {"add": 1, "delete": 9}),
    ({"any/node": 2, "add/node": 1}, {"any": 9}),
]
STAR = Graph(6, [(0, v) for v in range(1, 6)], y=0)


def path(edges, **options):
    return Graph(edges + 1, [(u, u + 1) for u in range(edges)], **{"y": 0, **options})


def edge_set(graph):
    return set(map(tuple, graph.edges.tolist()))


def keeps_limits(graph, flips, budget):
    edges = edge_set(graph)
    ends = Counter(
        (key, node)
        for pair in flips
        for node in pair
        for key in ("any/node", "delete/node" if pair in edges else "add/node")
    )
    return all(count <= budget.get(key, math.inf) for (key, _), count in ends.items())


@cache
def within(graph, index):
    budget, totals = BUDGETS[index]
    edges, every = edge_set(graph), all_pairs(graph.num_nodes, graph.directed)
    size = sum(u != v for u, v in edges)
    totals = totals or {
        key: math.floor(Fraction(n[:-1]) * size / 100) if isinstance(n, str) else n
        for key, n in budget.items()
        if "/" not in key
    }
    return [
        graph.replace(edges=sorted(edges ^ set(flips)))
        for count in range(min(len(every), sum(totals.values())) + 1)
        for flips in combinations(every, count)
        if keeps_limits(graph, flips, budget)
        and affordable([keys_that_pay(graph, pair, pair in edges) for pair in flips], totals)
    ]


def tiny_graphs(directed):
    graphs = [tiny_graph(seed, 3 if directed else 4 + seed % 2, directed) for seed in range(8)]
    return [graph for graph in graphs if sum(u != v for u, v in edge_set(graph)) >= 2][:5]


def answers(predict, graphs):
    every = {v: None for g in graphs for i in range(len(BUDGETS)) for v in within(g, i)}
    return dict(zip(every, predict(list(every)), strict=True))


def count_edges(most):
    return lambda samples: np.column_stack([[most + 0.5] * len(samples), np.diff(samples.offsets)])


def steady(samples):
    return np.zeros(len(samples), int)


def loses_two_at_a_node(samples):
    """Of `STAR`, whose edges all meet."""
    return (np.diff(samples.offsets) <= 3).astype(int)


# Verification.


@pytest.mark.slow
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("built_in", [False, True])
def test_verdicts_are_those_of_brute_force(directed, built_in, tmp_path, monkeypatch):
    monkeypatch.setattr("graphcert._report.derived._write_missing", lambda *_: None)
    graphs, model = tiny_graphs(directed), erratic(2, 0.05)
    if built_in:
        train = [tiny_graph(seed, 4, directed) for seed in range(60)]
        train = [g.replace(y=min(2, 3 * g.num_edges // g.num_pairs)) for g in train]
        model = models.Additive().fit(train, budget=0)
    verified, seen = Verified(model, regions()), set()
    labels = answers(verified.predict, graphs)
    for number, (asked, _) in enumerate(BUDGETS):
        run = verified.certify(graphs, budget=asked, workers=1, out=tmp_path / str(number))
        for graph, certificate, stored in zip(graphs, run, load_run(run.folder), strict=True):
            for index, (budget, _) in enumerate(BUDGETS):
                check, group = certificate.check(budget), within(graph, index)
                right = "proven" if all(labels[v] == labels[graph] for v in group) else "broken"
                assert check.verdict in ([right] if budget is asked else [right, "open"])
                assert stored.check(budget).verdict == check.verdict
                if check.verdict == "broken":
                    assert check.counterexample in group
                    assert labels[check.counterexample] != labels[graph]
                elif budget is asked and not built_in:
                    assert certificate._proof.tried == len(group) - 1
                seen.add((check.verdict, budget is asked and "any/node" in asked))
    assert ("proven", True) in seen
    assert built_in or ("broken", True) in seen


@pytest.mark.slow
def test_intervals_are_those_of_brute_force():
    graphs, verified = tiny_graphs(False), Verified(patternless(1000), regions())
    values = answers(verified.predict_values, graphs)
    for asked, _ in BUDGETS:
        run = verified.certify_values(graphs, budget=asked, workers=1)
        for graph, certificate in zip(graphs, run, strict=True):
            for index, (budget, _) in enumerate(BUDGETS):
                found = [values[variant] for variant in within(graph, index)]
                low, high = certificate.interval(budget)
                assert low <= min(found)
                assert high >= max(found)
                assert budget is not asked or (low, high) == (min(found), max(found))


@pytest.mark.slow
def test_a_proof_under_limits_answers_no_looser_budget(tmp_path):
    limits, out = {"delete/node": 1}, tmp_path / "run"
    run = Verified(loses_two_at_a_node).certify([STAR], budget={"delete": 3, **limits}, out=out)
    (certificate,) = run
    assert certificate.certifies({"delete": 3, "any/node": 1})
    # One deletion keeps to the limit by itself.
    assert (certificate.radius("delete"), certificate.front("delete")) == (1, [{"delete": 1}])
    assert certificate.radius("delete", limits=limits) == math.inf
    assert certificate.radius("add", limits=limits) == 0
    for looser in ({"delete": 2}, {"delete": 2, "delete/node": 2}, {"delete": 2, "add/node": 0}):
        assert "not within the budget" in certificate.check(looser).reason
        with pytest.raises(GraphCertError, match="knows nothing of"):
            run.certified_accuracy(looser)
    assert "certified accuracy at delete=2,delete/node=1" in str(run)
    assert "more flips at one node than delete/node=1" in in_full(run)
    assert run.to_frame()["radius_in_budget"][0] == 3
    page = (out / "report.html").read_text()
    assert "3 deleted edges, with at most 1 deleted edge at each node" in page
    legend = plots.certified_accuracy(run, "delete").get_legend().get_texts()
    assert [text.get_text() for text in legend] == ["certified (delete/node=1)"]


def test_a_counterexample_breaks_only_the_limits_that_it_respects():
    (certificate,) = Verified(loses_two_at_a_node).certify([STAR], budget={"delete": 2})
    assert certificate.check({"delete": 2, "delete/node": 2}).verdict == "broken"
    assert certificate.check({"delete": 2, "delete/node": 1}).verdict == "open"


@pytest.mark.slow
def test_a_stored_counterexample_past_the_limits_is_refused(tmp_path):
    budget = {"delete": 2, "delete/node": 1}
    Verified(lambda s: (np.diff(s.offsets) <= 2).astype(int)).certify(
        [path(4)], budget=budget, out=tmp_path
    )
    (line,) = lines(tmp_path)
    line["breaks"][0]["flips"] = [[0, 1], [1, 2]]
    write_lines(tmp_path, [line])
    with pytest.raises(GraphCertError, match="outside the budget"):
        load_run(tmp_path)


@pytest.mark.slow
def test_the_limit_on_variants_counts_only_those_within_the_limits():
    # A path of 12 edges has 376 matchings with an edge, and 2,509 sets of up to six edges.
    budget, verified = {"delete/node": 1}, Verified(count_edges(20))
    assert verified.certify([path(12)], budget=budget, limit=376)[0].certifies(budget)
    with pytest.warns(GraphCertWarning, match="Raise limit"):
        (certificate,) = verified.certify([path(12)], budget=budget, limit=375)
    assert certificate.radius("delete", limits=budget) == 5


@pytest.mark.slow
def test_limits_go_with_removed_nodes_and_edge_features():
    budget = {"delete": 2, "delete/node": 1, "n.delete": 1}
    verified = Verified(count_edges(9), [Region("all"), NodeRegion("n")])
    assert verified.certify([STAR], budget=budget)[0]._proof.tried == 5 + 6 + 5 * 6

    def reads_features(samples):
        sums = [each.sum() for each in np.split(samples.edge_features, samples.offsets[1:-1])]
        return (np.array(sums) > 5).astype(int)

    # To give the edge another feature takes two flips at both ends.
    graph = Graph(2, [(0, 1)], edge_features=[[1.0]])
    for most, verdict in ((1, "proven"), (2, "broken")):
        budget = {"any/node": most}
        run = Verified(reads_features).certify([graph], budget=budget, edge_values=[[1], [9]])
        assert run[0].check(budget).verdict == verdict


@pytest.mark.slow
def test_nodes_take_shares_and_limits():
    graph, budget = communities(24), {"delete": "5%", "delete/node": 1}
    verified = Verified(models.SGC()).fit_nodes(graph, range(12))
    flips = graph.num_edges // 20
    run = verified.certify_nodes(graph, range(12, 18), budget=budget)
    plain = verified.certify_nodes(graph, range(12, 18), budget={**budget, "delete": flips})
    assert flips > 0
    assert [c.check(budget).verdict for c in run] == [c.check(budget).verdict for c in plain]
    assert "delete=5%,delete/node=1" in str(run)


@pytest.mark.slow
def test_a_search_that_runs_out_of_time_is_open(tmp_path):
    def slow(samples):
        time.sleep(0.002)
        return steady(samples)

    verified, options = Verified(slow), {"budget": 3, "batched": False, "out": tmp_path}
    with pytest.warns(GraphCertWarning, match="ran out of time"):
        verified.certify([path(12)], seconds=0.05, **options)
    (certificate,) = load_run(tmp_path)
    assert "Raise seconds" in certificate.check(3).reason
    assert certificate.radius() == 0
    assert json.loads((tmp_path / "run.json").read_text())["seconds"] == 0.05
    with pytest.raises(GraphCertError, match="seconds allowed"):
        verified.certify([path(12)], seconds=9, **options)


@pytest.mark.parametrize("seconds", [0, -1, math.nan, "1", True])
def test_seconds_are_a_positive_number(seconds):
    with pytest.raises(GraphCertError, match="seconds must be"):
        Verified(steady).certify([STAR], budget=1, seconds=seconds)


# Shares.


@pytest.mark.parametrize(
    ("share", "edges", "flips"), [("29%", 100, 29), ("0.1%", 1000, 1), ("0.1%", 999, 0)]
)
def test_a_share_is_rounded_down_exactly(share, edges, flips):
    looped = path(edges).replace(edges=[*path(edges).edges.tolist(), (0, 0)])
    certificate = Certificate.from_bounds(Noise.uniform(flip=0.45), p_lower=0.99, graph=looped)
    assert certificate.check({"add": share}) == certificate.check({"add": flips})
    assert certificate.check({"add": share}) != certificate.check({"add": flips + 1})


def test_budgets_are_spelled_one_way():
    assert parse_budget("01.50 %") == {"any": "1.5%"}
    assert format_budget(parse_budget("add=100%,add/node=2,in=0.0%")) == "add=100%,add/node=2,in=0"


@pytest.mark.parametrize("budget", ["1", "-1%", "1e2%", "%", {"add/node": "1%"}, {"in/node": 1}])
def test_malformed_budgets_are_refused(budget):
    with pytest.raises(GraphCertError):
        Verified(steady).certify([STAR], budget=budget)


def test_what_takes_no_share_or_limit_says_so():
    graphs = sparse_or_dense(12)
    refusals = {
        "no graph here": lambda: Noise.uniform(flip=0.1).required_samples("1%"),
        "other steps": lambda: Verified(steady, [NodeRegion("n")]).certify(
            graphs, budget={"n.delete": "1%"}
        ),
        "Training for a budget takes": lambda: models.WL().fit(graphs, budget="1%"),
        "tune takes": lambda: tune(graphs, budget={"robust": "1%"}),
        "limits each node": lambda: Certificate.from_bounds(
            Noise.uniform(flip=0.1), p_lower=0.9
        ).radius("add/node"),
    }
    for words, call in refusals.items():
        with pytest.raises(GraphCertError, match=words):
            call()


def test_a_share_of_no_flip_on_any_graph_is_refused():
    noise, graphs = Noise.uniform(flip=0.1), [path(3), path(9)]
    run = Partitioned(steady, parts=3).certify(graphs)
    for call in (
        lambda: Verified(steady).certify(graphs, budget="10%"),
        lambda: Smoothed(steady, noise).certify(graphs, until="10%"),
        lambda: evaluate(Partitioned(steady, parts=3), graphs, budget="10%"),
        lambda: attack(steady, graphs, "10%"),
        lambda: run.certified_accuracy("10%"),
        lambda: table(run, budgets=["10%"]),
    ):
        with pytest.raises(GraphCertError, match="comes to no flip on any"):
            call()


@pytest.mark.slow
def test_graphs_without_a_flip_are_counted_apart(tmp_path):
    graphs, budget = [path(3), path(10), path(20)], {"delete": "10%"}
    verified = Verified(lambda s: np.isin(np.diff(s.offsets), [2, 18]).astype(int))
    run = verified.certify(graphs, budget=budget, out=tmp_path)
    assert [c.radius("delete") for c in run] == [0, 1, 1]
    assert "(1 proven, 1 broken, 0 open, 1 without a flip)" in str(run)
    words = "On the other 2 the certified accuracy is 0.500"
    assert words in str(run)
    assert words in (tmp_path / "report.html").read_text()
    with pytest.warns(GraphCertWarning, match=words):
        table(run)
    with pytest.raises(GraphCertError, match="knows nothing of delete=1"):
        run.certified_accuracy({"delete": 1})
    assert attack(verified, graphs, budget, run=run).without_flips == 1
    write_lines(tmp_path, lines(tmp_path)[:1])
    assert str(verified.certify(graphs, budget=budget, out=tmp_path)) == str(run)


# Smoothing and partitions prove the total.


@pytest.mark.slow
def test_smoothing_and_partitions_prove_the_totals(tmp_path):
    graphs = [random_graph(n, 0.5, seed=n, y=0) for n in range(5, 15)]
    smoothed, options = Smoothed(steady, Noise.uniform(flip=0.2)), {"samples": 2000, "seed": 0}
    for run in (smoothed.certify(graphs, **options), Partitioned(steady, parts=9).certify(graphs)):
        seen = set()
        for stated, flips in (
            ("20%", lambda g: g.num_edges // 5),
            ({"any/node": 1}, lambda g: g.num_nodes // 2),
            ({"any": 5, "any/node": 1}, lambda g: min(5, g.num_nodes // 2)),
        ):
            expected = [c.certifies(flips(g)) for c, g in zip(run, graphs, strict=True)]
            assert [c.certifies(stated) for c in run] == expected
            assert run.certified_accuracy(stated) == np.mean(expected)
            seen |= set(expected)
        assert seen == {False, True}
    smoothed.certify(graphs, until="20%", out=tmp_path, **options)
    assert load_run(tmp_path).settings.until == {"any": "20%"}
    assert "flips anywhere up to 20% of the edges" in (tmp_path / "report.html").read_text()


# Attacks.


@pytest.mark.slow
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("partitioned", [False, True])
def test_attacks_find_what_brute_force_finds(directed, partitioned):
    graphs, model = tiny_graphs(directed), erratic(2, 0.2 if partitioned else 0.05)
    split = regions(in_={"delete": 0.5}, across={"delete": 0.5})
    classifier = Partitioned(model, split, parts=2) if partitioned else Verified(model, regions())
    labels = answers(classifier.predict, graphs)
    for index, (budget, _) in enumerate(BUDGETS):
        for options in ({}, {"queries": 12}, {"queries": 12, "method": "random"}):
            findings = attack(classifier, graphs, budget, seed=0, workers=1, **options)
            for graph, finding in zip(graphs, findings, strict=True):
                group = within(graph, index)
                right = "robust" if all(labels[v] == labels[graph] for v in group) else "broken"
                assert finding.status in ([right, "not found"] if options else [right])
                assert finding.status != "broken" or finding.counterexample in group


@pytest.mark.slow
def test_an_attack_on_nodes_respects_the_limits_too():
    verified = Verified(loses_two_at_a_node, [Region("all"), NodeRegion("n")])
    for most, status in ((1, "not found"), (2, "broken")):
        budget = {"delete": 3, "delete/node": most, "n.add": 1}
        assert attack(verified, [STAR], budget, queries=200, seed=0)[0].status == status


@pytest.mark.slow
def test_a_find_past_a_run_s_limits_breaks_no_certificate(tmp_path):
    from graphcert._report.findings import brackets

    verified, limited = Verified(loses_two_at_a_node), {"delete": 2, "delete/node": 1}
    run = verified.certify([STAR], budget=limited, out=tmp_path)
    found = attack(verified, [STAR], {"delete": 2}, run=run)
    assert (found.broken, found.violations) == (1, 0)
    for budget in (limited, {"delete": "20%"}):
        attack(verified, [STAR], budget, run=run)
    assert [(b.certified, b.attacked) for b in brackets(run)] == [(None, 0), (1, 1), (1, 1)]


@pytest.mark.slow
def test_the_command_line_takes_them(cli, tmp_path):
    data, out = write_tu(tmp_path, sparse_or_dense(30, labels=(0, 1))), tmp_path / "run"
    budget = "delete=15%,delete/node=1"
    command = ("certify", data, "--method", "verification", "--budget", budget, "--seed", 0)
    done = cli(*command, "--seconds", 60, "--require", f"{budget}:0", "--out", out, "--json")
    assert done.status == 0, done.err
    assert list(json.loads(done.out)["without_flips"]) == [budget]
    assert cli("verify", out).status == 0
    assert budget in cli("attack", data, "--run", out).out
    assert "comes to no flip" in cli(*command[:4], "--budget", "0.1%").err
    assert "no graph here" in cli("plan", "--noise", "flip=0.1", "--budget", "1%").err
