"""Partitions against `predict` on every variant, and against the published formula."""

import json
import math
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from graphcert import Graph, GraphCertError, Partitioned, Region, load_run, models, pairs
from tests.builders import all_pairs, random_graph, sparse_or_dense
from tests.methods.brute import BUDGETS, erratic, regions, tiny_graph, variants

pytestmark = pytest.mark.filterwarnings("ignore:The model (never reacted|predicts)")
SPLIT, ERASED = {"delete": 0.5}, {"delete": 1}


def edge_sets(parts):
    return [set(graph.edges) for graph in parts.networkx()]


@pytest.mark.slow
@pytest.mark.parametrize("by", ["pairs", "nodes"])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("parts", "roles", "scores"),
    [
        (4, {"in_": SPLIT, "across": SPLIT}, True),
        (5, {"in_": ERASED, "across": SPLIT}, False),
        (6, {"across": SPLIT}, True),
    ],
)
def test_no_certificate_is_false(by, directed, parts, roles, scores):
    graphs = [tiny_graph(seed, 4 - directed, directed) for seed in range(6)]
    classifier = Partitioned(erratic(3, 0.4, scores), regions(**roles), parts=parts, by=by)
    run, certified = classifier.certify(graphs), 0
    assert [certificate.prediction for certificate in run] == classifier.predict(graphs)
    for graph, certificate in zip(graphs, run, strict=True):
        within = {v for b in BUDGETS if certificate.certifies(b) for v in variants(graph, b)}
        assert set(classifier.predict(list(within))) == {certificate.prediction}
        certified += len(within) - 1
    assert certified or by == "nodes"


@pytest.mark.parametrize(
    "votes", [(7, 0, 0), (0, 7, 0), (0, 0, 8), (3, 3, 1), (1, 5, 3), (2, 2, 6)]
)
def test_the_radius_is_that_of_the_formula(votes):
    graph, parts = Graph(14, all_pairs(14)), sum(votes)
    subgraphs = edge_sets(Partitioned(len, parts=parts).subgraphs(graph))
    label = dict(zip(map(frozenset, subgraphs), np.repeat([0, 1, 2], votes), strict=True))

    def model(samples):
        return [label.get(frozenset(edges), 0) for edges in edge_sets(samples)]

    (certificate,) = Partitioned(model, parts=parts, classes=[0, 1, 2]).certify(graph)
    a = int(np.argmax(votes))
    radius = min((votes[a] - votes[b] - (b < a)) // 2 for b in range(3) if b != a)
    assert (certificate.prediction, certificate.radius()) == (a, radius)
    assert (certificate.method, certificate.p_lower, certificate.samples) == (
        "partition",
        None,
        parts,
    )
    assert certificate.check(radius + 1).verdict == "open"


def test_a_class_that_nobody_named_may_win_ties():
    def radius(**options):
        classifier = Partitioned(lambda samples: [1] * len(samples), parts=4, **options)
        return classifier.certify(random_graph(8))[0].radius()

    assert (radius(), radius(classes=[0, 1]), radius(classes=[1, 0])) == (1, 1, 2)


@pytest.mark.parametrize("parts", [1, 7, 64, 150])
@pytest.mark.parametrize("directed", [False, True])
def test_each_edge_is_in_one_part_and_self_loops_in_all(parts, directed):
    graph = tiny_graph(1, 12, directed)
    found = edge_sets(Partitioned(len, parts=parts).subgraphs(graph))
    expected = {(u, v): parts if u == v else 1 for u, v in graph.edges.tolist()}
    assert (len(found), Counter(edge for part in found for edge in part)) == (parts, expected)


def test_pairs_spread_evenly_and_saved_classifiers_keep_their_hash():
    parts = Partitioned(len).subgraphs(Graph(200, all_pairs(200)))
    assert stats.chisquare(np.diff(parts.offsets)).pvalue > 0.01
    named = Graph(4, all_pairs(4), node_ids=["C1", "C2", "7", "-1"])
    assert np.diff(Partitioned(len, parts=5).subgraphs(named).offsets).tolist() == [2, 2, 1, 0, 1]


@pytest.mark.parametrize("by", ["pairs", "nodes"])
def test_the_hash_reads_ids_alone(by):
    def parts(graph):
        found = Partitioned(len, parts=3, by=by).subgraphs(graph).networkx()
        return [{frozenset(map(int, edge)) for edge in part.edges} for part in found]

    graph = Graph(9, all_pairs(9), node_ids=range(10, 19))
    reversed_as_text = graph.replace(node_ids=[str(i) for i in range(18, 9, -1)])
    one_more = Graph(10, all_pairs(9), node_ids=range(10, 20))
    assert parts(graph) == parts(reversed_as_text) == parts(one_more)


def test_parts_by_nodes_are_induced_and_compacted():
    graph = random_graph(20, 0.5, node_ids=[f"n{i}" for i in range(20)])
    parts, whole = Partitioned(len, parts=4, by="nodes").subgraphs(graph), graph.to_networkx()
    assert sorted(node for part in parts.networkx() for node in part) == sorted(whole)
    for part in parts.networkx():
        assert set(map(frozenset, part.edges)) == set(map(frozenset, whole.subgraph(part).edges))
    unnamed = Partitioned(len, parts=4, by="nodes").subgraphs(random_graph(20))
    assert all(part.nodes.ids.tolist() == list(range(part.num_nodes)) for part in unnamed)
    with pytest.raises(GraphCertError, match="Loop over them"):
        parts.dense()


def test_a_part_without_nodes_casts_a_fixed_vote():
    def model(samples):
        assert samples.num_nodes
        return ["b"] * len(samples)

    classifier = Partitioned(model, parts=10, by="nodes", classes=["a", "b"])
    (certificate,) = classifier.certify(Graph(2, [(0, 1)]))
    assert certificate.samples == 10
    assert 3 <= certificate.votes["a"] <= 5


def test_erased_flips_are_free_and_trusted_ones_never_certified():
    graph = tiny_graph(1, 12)
    named = [Region("ones", pairs.within(label=1), delete=1), *regions(across=SPLIT)]
    (certificate,) = Partitioned(erratic(0, 0), named, parts=9).certify(graph)
    radii = [certificate.radius(key) for key in ("ones", "in", "across", "any")]
    assert radii == [math.inf, 0, 4, 0]
    with pytest.raises(GraphCertError, match="Every region is without noise"):
        Partitioned(len, regions())


def test_anchored_regions_come_from_the_anchor():
    named = [Region("bonds", pairs.existing_edges(), delete=0.5), Region("other", delete=1)]
    classifier = Partitioned(lambda samples: np.diff(samples.offsets) > 0, named, parts=3)
    empty, full = Graph(8, [(0, 1)]), Graph(8, all_pairs(8))
    (certificate,) = classifier.certify(empty)
    assert certificate.anchored
    assert certificate.certifies({"other": math.inf})
    assert classifier.predict(full, anchors=empty) == [certificate.prediction]
    with pytest.raises(GraphCertError, match="its regions"):
        classifier.predict(full)
    assert classifier.predict(full, trusted=True) != [certificate.prediction]


@pytest.mark.parametrize("by", ["pairs", "nodes"])
def test_fit_trains_on_parts(by):
    graphs = [random_graph(24, (0.1, 0.7)[i % 2], seed=i, y=i % 2, labels=0) for i in range(60)]
    classifier = Partitioned(models.WL(rounds=1), parts=5, by=by)
    assert classifier.fit(graphs[:40], seed=0) is classifier
    assert classifier.certify(graphs[40:]).certified_accuracy(1) >= 0.7
    assert classifier.model.noise is None
    with pytest.raises(GraphCertError, match="Train your own"):
        Partitioned(len).fit(graphs)


def test_a_stored_run_is_derived_again(tmp_path, cli, client):
    graphs = sparse_or_dense(20)
    classifier = Partitioned(models.WL(), parts=7).fit(graphs)
    run = classifier.certify(graphs, out=tmp_path, executor=client)
    radii = [certificate.radius() for certificate in classifier.certify(graphs, workers=1)]
    assert [c.radius() for c in run] == [c.radius() for c in load_run(tmp_path)] == radii
    assert "7 parts by pairs" in str(run) and "with certainty" in " ".join(str(run).split())
    assert cli("verify", tmp_path).status == 0
    path = tmp_path / "certificates.jsonl"
    first, *others = path.read_text().splitlines()
    line = json.loads(first)
    line["tally"][0][1] += 1
    path.write_text("\n".join([json.dumps(line), *others]))
    assert "8 votes of 7 parts" in cli("verify", tmp_path).out


@pytest.mark.parametrize("options", [{"parts": 0}, {"parts": 10**6}, {"by": "edges"}])
def test_bad_settings_are_refused(options):
    with pytest.raises(GraphCertError, match=next(iter(options))):
        Partitioned(len, **options)
