"""Neighbours: its proofs against brute force, and its training."""

import math
import os
import tracemalloc
from functools import cache
from itertools import combinations

import numpy as np
import pytest

from graphcert import (
    FeatureRegion,
    Graph,
    GraphCertError,
    NodeRegion,
    Noise,
    Partitioned,
    Region,
    Smoothed,
    Verified,
    load_defence,
    models,
    verify,
)
from graphcert._graphs.node_set import NodeSet
from graphcert._methods.verification.local import by_neighbours
from graphcert._noise.samples import unperturbed
from graphcert.models._nodes.encoding import NodeEncoding
from graphcert.models._nodes.floor import EdgeBlindHead
from graphcert.models._nodes.neighbours_head import NeighboursHead, Rule, Terms
from tests.builders import all_pairs, communities, write_npz
from tests.methods import brute

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SEEDS = range(*map(int, os.environ.get("GRAPHCERT_TEST_SEEDS", "0:4").split(":")))
BUDGETS = [
    *brute.BUDGETS,
    "40%",
    {"any": 3, "add/node": 1},
    {"add": 2, "delete": 2, "any/node": 2},
    {"across": 3, "delete/node": 1},
]
GRAPH = communities(240)
TRAIN, _, TEST = GRAPH.split_nodes(per_class=30, validation=0, seed=0)


@cache
def trained():
    return models.Neighbours().fit_nodes(GRAPH, TRAIN, budget=1)


def by_hand(seed, n, directed):
    """A tiny graph whose features are the floor's scores, and a model with a random rule."""
    random = np.random.default_rng(seed)
    graph = brute.tiny_graph(seed, n, directed)
    graph = graph.replace(y=None, node_features=random.normal(size=(n, 3)), node_y=np.arange(n) % 3)
    floor = EdgeBlindHead(NodeEncoding.of(graph.nodes), [(np.eye(3), np.zeros(3))], 0)
    rule = Rule(0.3, 0.8, 2, seed % 3 > 0, np.full(3, 0.3), random.uniform(-1, 1, (2, 3, 3)))
    head, nodes = NeighboursHead(floor, rule, None), NodeSet(graph, np.arange(n))
    return graph, models.Neighbours().with_head(head, nodes, (0, 1, 2))


def heard(graph, edges, messages):
    """For each node, the sum of its messages and their number."""
    n, arcs = graph.num_nodes, np.zeros((graph.num_nodes,) * 2, int)
    for u, v in edges:
        arcs[u, v] = u != v
    both = np.hstack([arcs.T, arcs]) if graph.directed else arcs + arcs.T
    return both @ messages[: n + n * graph.directed], both.sum(axis=1)


def whole_scores(graph, flips, terms):
    sums, degrees = heard(graph, set(map(tuple, graph.edges.tolist())) ^ set(flips), terms.messages)
    roots = [math.isqrt((degree * terms.damped + 1) << 16) for degree in degrees.tolist()]
    return terms.own * np.array(roots)[:, None] + sums


def attacks(graph, budget):
    edges = {(u, v) for u, v in graph.edges.tolist() if u != v}
    if not isinstance(budget, dict):
        budget = {"any": len(edges) * 2 // 5 if budget == "40%" else budget}
    totals = {key: n for key, n in budget.items() if "/" not in key}
    every, found = all_pairs(graph.num_nodes, graph.directed), []
    for count in range(int(min(len(every), sum(totals.values()), 5)) + 1):
        for flips in combinations(every, count):
            kinds = {"any": flips, "add": set(flips) - edges, "delete": set(flips) & edges}
            if all(
                np.bincount(np.array([*own], int).ravel(), minlength=1).max()
                <= budget.get(f"{kind}/node", 9)
                for kind, own in kinds.items()
            ) and brute.affordable(
                [brute.keys_that_pay(graph, p, p in edges) for p in flips], totals
            ):
                found.append(flips)
    return found


def near_ties(graph, within, random, damped):
    """Terms with which each node's worst margin within these attacks is 0, or one step from it."""
    messages = 256 * random.integers(-3, 4, (graph.num_nodes * (1 + graph.directed), 3))
    terms = Terms(np.zeros((graph.num_nodes, 3), int), messages, damped)
    answers, each = random.integers(3, size=graph.num_nodes), np.arange(graph.num_nodes)
    unit = terms._replace(own=terms.own + 1, messages=0 * messages)
    scores = np.array(
        [whole_scores(graph, f, terms) / whole_scores(graph, f, unit) for f in within]
    )
    needed = np.ceil((scores - scores[:, each, answers, None]).max(axis=(0, 2))).astype(int)
    terms.own[each, answers] = needed + random.integers(-1, 2, graph.num_nodes)
    return terms


@pytest.mark.parametrize("directed", [False, True])
def test_its_scores_are_those_of_the_formula(directed):
    graph, model = by_hand(1, 7, directed)
    head, samples = model._node_head, Noise.uniform(add=0.2, delete=0.3).sample(graph, 70, seed=0)
    beliefs, nodes = head.floor.beliefs(graph.nodes), np.array([5, 0, 5, 2])
    sent = beliefs**2 / (beliefs**2).sum(axis=1, keepdims=True) - 0.3
    own = 0.3 * np.log(beliefs) + 0.8 * np.eye(3)[beliefs.argmax(axis=1)]
    each = np.split(samples.edges, samples.offsets[1:-1])
    for edges, scores in zip(each, head.rows(samples, nodes), strict=True):
        sums, degrees = heard(graph, edges, np.vstack(sent @ head.rule.links))
        assert np.allclose(scores, (own + sums / np.sqrt(degrees + 1)[:, None])[nodes], atol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_its_proofs_are_exact_at_ties(seed, monkeypatch):
    monkeypatch.setattr(by_neighbours, "_FIRST_FLIPS", [1, 16][seed // 2 % 2])
    monkeypatch.setattr(by_neighbours, "_RANKED", [2, 1024][seed % 4 in (1, 2)])
    graph, model = by_hand(seed, 5 - seed % 2, directed=seed % 2 == 1)
    random, nodes = np.random.default_rng(seed), np.arange(graph.num_nodes)
    within = [attacks(graph, budget) for budget in BUDGETS]
    for budget, own in zip(BUDGETS, within, strict=True):
        if budget == "40%" and len(own) == 1:
            continue
        terms = near_ties(graph, own, random, seed % 3 > 0)
        monkeypatch.setattr(NeighboursHead, "_terms", lambda *_, terms=terms: terms)
        answer = cache(lambda flips, terms=terms: whole_scores(graph, flips, terms).argmax(axis=1))
        clean = answer(())
        verified = Verified(model, brute.regions())
        run = verified.certify_nodes(
            graph.replace(node_y=clean), nodes, budget=budget, shared=budget, workers=1
        )
        kept = np.array([answer(flips) == clean for flips in own])
        assert [c.prediction for c in run] == clean.tolist()
        assert [c._proof.verdict(budget) for c in run] == np.where(
            kept.all(axis=0), "proven", "broken"
        ).tolist()
        assert run.shared_accuracy <= kept.mean(axis=1).min() + 1e-12
        for node, certificate in enumerate(run):
            sizes = [len(flips) for flips, same in zip(own, kept[:, node], strict=True) if not same]
            for found in certificate._proof.breaks:
                assert found.flips in own and answer(found.flips)[node] == found.answer
            assert not sizes or certificate._proof.radius_in_budget == min(sizes) - 1
        for other, theirs in zip(BUDGETS, within, strict=True):
            verdicts = np.array([c._proof.verdict(other) for c in run])
            if (verdicts != "open").any():
                holds = np.all([answer(flips) == clean for flips in theirs], axis=0)
                assert holds[verdicts == "proven"].all() and not holds[verdicts == "broken"].any()


def test_past_the_limit_a_node_is_open_and_its_radius_is_still_true():
    verified, nodes = Verified(trained()), TEST[:40]
    whole, cut = (
        verified.certify_nodes(GRAPH, nodes, budget=math.inf, limit=limit).to_frame()
        for limit in (10**6, 10)
    )
    assert set(whole["verdict"]) == {"broken"} and set(cut["obstacle"].dropna()) == {"limit"}
    assert cut["radius_in_budget"].tolist() == whole["radius_in_budget"].clip(upper=3).tolist()


def test_a_hub_needs_no_room_for_each_pair_of_its_neighbours(monkeypatch):
    x, n = np.zeros((6_000, 3)), 6_000
    x[0, 0] = x[1:, 1] = 1
    edges = np.column_stack([np.zeros(n - 1, int), np.arange(1, n)])
    graph = Graph(n, edges, node_features=x, node_y=np.arange(n) % 3)
    encoding = NodeEncoding.of(graph.nodes)._replace(mean=np.zeros(3), scale=np.ones(3))
    floor = EdgeBlindHead(encoding, [(np.eye(3), np.zeros(3))], 0)
    head = NeighboursHead(floor, Rule(0, 1, 9, False, np.zeros(3), np.array([np.eye(3)] * 2)), None)
    verified = Verified(
        models.Neighbours().with_head(head, NodeSet(graph, np.arange(3)), (0, 1, 2))
    )
    confirmed, peaks = by_neighbours.ByNeighbours._confirmed, []

    def measured(*given):
        tracemalloc.start()
        try:
            return confirmed(*given)
        finally:
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()

    monkeypatch.setattr(by_neighbours.ByNeighbours, "_confirmed", measured)
    (found,) = verified.certify_nodes(graph, [0], budget={"delete": n}, workers=1)
    assert found._proof.radius_in_budget == n - 3 and max(peaks) < n**2 / 4


def test_it_beats_the_floor_and_runs_from_a_file(tmp_path):
    verified = Verified(trained())
    run = verified.certify_nodes(
        GRAPH, TEST, budget=3, shared=3, baselines=TRAIN, out=tmp_path / "run"
    )
    assert run.certified_accuracy(1) > run.baselines["edge_blind"] + 0.03
    assert run.shared_accuracy >= run.accuracy - 6 / len(TEST) - 1e-9
    assert verify(tmp_path / "run", data=GRAPH, model=trained())
    verified.save(tmp_path / "file")
    loaded = load_defence(tmp_path / "file")
    assert loaded.predict_nodes(GRAPH, TEST) == [c.prediction for c in run]
    grown = Graph(
        241,
        [*GRAPH.edges, *((u, 240) for u in range(1, 60, 3))],
        node_features=np.vstack([GRAPH.node_features, GRAPH.node_features[1]]),
    )
    assert loaded.predict_nodes(grown, [240]) == ["b"]


def test_hidden_nodes_count_by_their_number_alone():
    x, y = GRAPH.node_features.copy(), np.roll(GRAPH.node_y, 1)
    x[TEST], y[TRAIN] = 1 - x[TEST], GRAPH.node_y[TRAIN]
    edges = GRAPH.edges[~np.isin(GRAPH.edges, TEST).any(axis=1)]
    first, second = (
        models.Neighbours().fit_nodes(graph, TRAIN[:70], hidden=TEST, budget="0.1%")
        for graph in (GRAPH, GRAPH.replace(edges=edges, node_features=x, node_y=y))
    )
    assert first.reads_edges() and first.content_digest() == second.content_digest()
    right, kept = first.estimate(NodeSet(GRAPH, TRAIN[70:], hidden=TEST), 1, None)
    assert right.shape == (20,) and (kept <= right).all() and 0.5 < kept.mean() < right.mean()


def test_its_estimate_is_near_the_proof():
    held = NodeSet(GRAPH, TEST)
    run = Verified(trained()).certify_nodes(GRAPH, TEST, budget=4, shared=4)
    right, kept = trained().estimate(held, 2, None)
    assert np.allclose(
        [right.mean(), kept.mean()], [run.accuracy, run.certified_accuracy(2)], atol=0.02
    )
    assert abs(trained().estimate(held, None, 4)[1].mean() - run.shared_accuracy) < 0.02


def test_where_nothing_gains_it_is_the_floor(tmp_path):
    models.Neighbours().fit_nodes(GRAPH, TRAIN, budget=math.inf).save(tmp_path / "model")
    model, floor = models.load(tmp_path / "model"), models.EdgeBlind().fit_nodes(GRAPH, TRAIN)
    assert not model.reads_edges()
    assert np.array_equal(model(unperturbed(GRAPH)), floor(unperturbed(GRAPH)))


def test_without_features_it_learns_which_known_classes_link(tmp_path):
    random, y = np.random.default_rng(0), np.arange(150) % 3
    edges = np.argwhere(random.random((150, 150)) < 0.2 * ((y[:, None] + 1) % 3 == y))
    graph = Graph(150, edges, directed=True, node_y=y)
    train, _, test = graph.split_nodes(test=0.5, validation=0)
    models.Neighbours().fit_nodes(graph, train, hidden=test, budget=1).save(tmp_path / "model")
    run = Verified(models.load(tmp_path / "model")).certify_nodes(graph, test, budget=1)
    assert run.certified_accuracy(1) > 0.85


def test_other_threats_and_proofs_take_it_as_any_function():
    graph, model = by_hand(2, 5, False)
    graph = graph.replace(node_features=(graph.node_features > 0) * 1.0)
    model = model.with_head(model._node_head, NodeSet(graph, np.arange(5)), (0, 1, 2))
    noise = Noise([Region("all", delete=0.3), FeatureRegion(add=0.1, delete=0.2)])
    drops = Noise([Region("all"), NodeRegion("nodes", drop=0.4)])

    def outcomes(own):
        cases = [
            (Verified(own, drops, classes=[0, 1, 2]), {"budget": {"nodes.delete": 1}}),
            (Smoothed(own, noise, classes=[0, 1, 2]), {"samples": 100, "seed": 0}),
            (Smoothed(own, drops, classes=[0, 1, 2]), {"samples": 100, "seed": 0}),
            (Partitioned(own, parts=3, by="nodes", classes=[0, 1, 2]), {}),
        ]
        frames = (c.certify_nodes(graph, range(5), **o).to_frame() for c, o in cases)
        return [f.drop(columns=["way", "tried"], errors="ignore").to_csv() for f in frames]

    assert outcomes(model) == outcomes(lambda samples: model(samples))


def test_a_subclass_gets_no_shortcut():
    graph, model = by_hand(1, 4, False)
    own = type("Own", (models.Neighbours,), {})()
    vars(own).update(vars(model))
    runs = [Verified(each).certify_nodes(graph, range(4), budget=1) for each in (model, own)]
    assert [set(run.to_frame()["way"]) for run in runs] == [{"bounds"}, {"enumeration"}]


def test_refusals_name_the_remedy():
    with pytest.raises(GraphCertError, match=r"Verified\(Neighbours\(\)\)"):
        Smoothed(models.Neighbours(), Noise.uniform(delete=0.5)).fit_nodes(GRAPH, TRAIN)
    with pytest.raises(GraphCertError, match="model of nodes"):
        models.Neighbours().fit([brute.tiny_graph(seed) for seed in range(4)])
    state = trained()._node_head.state()
    with pytest.raises(ValueError, match="out of range"):
        NeighboursHead.from_state(state | {"rule.links": state["rule.links"] * 1e9}, 3)


@pytest.mark.slow
def test_the_commands_train_and_verify_it(cli, tmp_path):
    write_npz(data := tmp_path / "graph.npz", GRAPH.replace(node_y=np.arange(240) % 3))
    asked = data, "--undirected", "--task", "node", "--model", "Neighbours", "--budget", "1"
    assert "to be verified at any=1" in cli("train", *asked, "--out", tmp_path / "model").out
    assert models.load(tmp_path / "model").reads_edges()
    assert "verification" in cli("certify", *asked).out.lower()
    shared = *asked[:-2], "--shared", "1%", "--out", tmp_path / "shared"
    assert "one attack of any=1% on all nodes" in cli("train", *shared).out
