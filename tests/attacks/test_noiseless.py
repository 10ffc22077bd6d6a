"""Attacks on verified and partitioned classifiers, against `predict` on every variant."""

import json
import os
import re

import numpy as np
import pytest

from graphcert import (
    Graph,
    GraphCertError,
    GraphCertWarning,
    Noise,
    Partitioned,
    Region,
    Smoothed,
    Verified,
    attack,
    load,
    load_defence,
    load_run,
    models,
    pairs,
)
from graphcert._report.findings import brackets
from tests.builders import random_graph, sparse_or_dense, write_tu
from tests.methods.brute import BUDGETS, erratic, regions, tiny_graph, variants

pytestmark = pytest.mark.filterwarnings("ignore:The model (never reacted|predicts)")
SPLIT, ERASED = {"delete": 0.5}, {"delete": 1}
BOTH_SPLIT = regions(in_=SPLIT, across=SPLIT)


@pytest.fixture(autouse=True)
def reports(monkeypatch):
    """Pages take seconds to draw, so one test alone undoes this."""
    monkeypatch.setattr("graphcert.Run.report", lambda _, path: path.write_text(""))
    return monkeypatch


def trained(model):
    return model.fit([tiny_graph(seed) for seed in range(30)])


CLASSIFIERS = {
    "verified": lambda: Verified(erratic(1), regions()),
    "pairs": lambda: Partitioned(erratic(3, 0.4), BOTH_SPLIT, parts=4),
    "labels": lambda: Partitioned(
        erratic(4, 0.5, False), regions(in_=ERASED, across=SPLIT), parts=3
    ),
    "trusted": lambda: Partitioned(erratic(5, 0.4), regions(across=SPLIT), parts=5),
    "nodes": lambda: Partitioned(erratic(6, 0.5), BOTH_SPLIT, parts=2, by="nodes"),
    "empty parts": lambda: Partitioned(
        erratic(3, 0.7), regions(), parts=4, by="nodes", classes=[2, 0, 1]
    ),
    "built-in": lambda: Partitioned(trained(models.WL(rounds=1)), BOTH_SPLIT, parts=3),
    "built-in by nodes": lambda: Partitioned(
        trained(models.WL(rounds=1)), regions(), parts=2, by="nodes"
    ),
}


def flips_between(graph, changed):
    return len(set(map(tuple, graph.edges.tolist())) ^ set(map(tuple, changed.edges.tolist())))


@pytest.mark.slow
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_the_exact_search_agrees_with_predict_on_every_variant(name):
    classifier, statuses = CLASSIFIERS[name](), set()
    directed = name in ("labels", "verified")
    graphs = [tiny_graph(seed, 4 - directed, directed) for seed in range(4)]
    every = list({variant for graph in graphs for variant in variants(graph, 6)})
    answers = dict(zip(every, classifier.predict(every, workers=1), strict=True))
    for budget in BUDGETS:
        verified = {"budget": budget} if name == "verified" else {}
        run = classifier.certify(graphs, workers=1, **verified)
        findings = attack(classifier, graphs, budget, run=run, workers=1)
        assert (findings.violations, findings.allowed_violations) == (0, 0)
        for graph, finding in zip(graphs, findings, strict=True):
            breaking = [v for v in variants(graph, budget) if answers[v] != answers[graph]]
            assert finding.prediction == answers[graph]
            assert finding.status == ("broken" if breaking else "robust")
            statuses.add(finding.status)
            if breaking:
                changed = finding.counterexample
                assert changed in breaking
                assert finding.answer == answers[changed]
                fewest = min(flips_between(graph, variant) for variant in breaking)
                assert len(finding.added + finding.deleted) == fewest
    assert statuses == {"broken", "robust"}


def has_edge(samples):
    edges = np.diff(samples.offsets)
    return np.column_stack([np.full(len(edges), 0.5), edges])


def test_a_guided_search_turns_one_part_with_each_flip():
    classifier, empty = Partitioned(has_edge, parts=15), Graph(30, [], y=0)
    assert classifier.certify(empty)[0].radius() == 7
    assert attack(classifier, empty, 7, queries=1_000, seed=0)[0].status == "not found"
    found = attack(classifier, empty, 8, queries=1_000, seed=0)[0]
    assert (found.method, len(found.added), found.votes) == ("heuristic", 8, {0: 7, 1: 8})


def test_a_part_is_asked_once_about_each_change():
    asked = []

    def model(samples):
        asked.append(len(samples))
        return [0] * len(samples)

    classifier, graph = Partitioned(model, parts=30), Graph(12, [])
    attack(classifier, graph, 0)
    checks, asked[:] = sum(asked), []
    found = attack(classifier, graph, 2)[0]
    assert (found.status, found.queries) == ("robust", 66 + 2_145)
    assert sum(asked) - checks < 250


def test_partitions_keep_the_regions_of_the_clean_graph():
    """Without the anchor, an added edge would be trusted, and go to every part."""
    anchored = [Region("old", pairs.existing_edges()), Region("new", delete=0.5)]
    findings = attack(Partitioned(has_edge, anchored, parts=3), Graph(4, []), 2)
    assert (len(findings[0].added), findings[0].votes) == (2, {0: 1, 1: 2})
    assert findings.anchored


@pytest.mark.slow
@pytest.mark.parametrize("kind", [models.WL, models.Additive])
def test_incremental_scores_find_what_plain_ones_find(kind):
    graphs = sparse_or_dense(12)
    model = kind().fit(graphs, budget=1)
    fast = attack(model, graphs, 15, queries=200, seed=0)
    plain = attack(lambda s: model(s), graphs, 15, queries=200, seed=0, classes=model.classes)
    assert fast.broken
    assert [(f.added, f.deleted) for f in fast] == [(f.added, f.deleted) for f in plain]
    # Only a bound can cover so many variants.
    assert any(f.status == "robust" for f in fast) == (kind is models.Additive)


def has_second_kind(samples):
    total = np.append(0, np.cumsum(samples.edge_features[:, 1]))
    return (np.diff(total[samples.offsets]) > 0).astype(int)


def test_a_counterexample_keeps_the_features_that_the_attacker_chose(tmp_path):
    graphs = [Graph(n, [(0, 1)], edge_features=[[1.0, 0.0]]) for n in (2, 3)]
    run = Verified(has_second_kind).certify(graphs, budget=2, edge_values=np.eye(2), out=tmp_path)
    swapped, grown = findings = attack(has_second_kind, graphs, 2, run=run)
    assert (swapped.added, swapped.deleted) == ([(0, 1)], [(0, 1)])
    assert (len(grown.added), grown.deleted) == (1, [])
    again = attack(has_second_kind, graphs, 2, run=load_run(tmp_path))
    assert list(again) == list(findings)
    assert again[0].counterexample.edge_features.tolist() == [[0, 1]]
    assert Verified(has_second_kind).predict([f.counterexample for f in again]) == [1, 1]
    assert attack(has_second_kind, graphs, {"delete": 1})[0].status == "robust"


@pytest.mark.filterwarnings("ignore:On 1 graph no set")
def test_features_that_are_too_many_or_unknown_prove_nothing():
    graph = Graph(3, [(0, 1)], edge_features=[[1.0, 0.0]])
    found = attack(has_second_kind, graph, 1, queries=3)[0]
    assert (found.status, found.method, found.queries) == ("not found", "enumeration", 3)
    partitioned = Partitioned(has_second_kind, parts=3)
    assert attack(partitioned, graph, 1)[0].status == "not found"
    assert attack(partitioned, graph, {"delete": 1})[0].status == "robust"


@pytest.mark.filterwarnings("ignore:edge_values lacks")
def test_features_that_the_run_ruled_out_are_no_violation():
    def has_two_heavy(samples):
        total = np.append(0, np.cumsum(samples.edge_features[:, 0]))
        return (np.diff(total[samples.offsets]) > 15).astype(int)

    graph = Graph(3, [(0, 1)], edge_features=[10.0])
    run = Verified(has_two_heavy).certify(graph, budget=1, edge_values=[[1.0]])
    assert attack(has_two_heavy, graph, 1, run=run)[0].status == "robust"
    found = attack(has_two_heavy, graph, 1, run=run, method="random")[0]
    assert (found.status, found.violation) == ("broken", False)


def cheating(samples):
    """Reacts to the pair (2, 3), which is in no region, but only when it is told to."""
    return samples.dense()[:, 2, 3].astype(int) * int(os.environ["REACT"])


def test_a_find_in_no_region_violates_a_certificate_for_any_flip(monkeypatch, tmp_path):
    graph, verified = Graph(4, [], node_labels=[0, 0, 1, 1], y=0), Verified(cheating, regions())
    monkeypatch.setenv("REACT", "0")
    run = verified.certify(graph, budget=1, out=tmp_path)
    monkeypatch.setenv("REACT", "1")
    with pytest.warns(GraphCertWarning, match="BROKEN.*cannot be chance") as caught:
        findings = attack(cheating, graph, 2, run=run)
    assert (findings.violations, findings.allowed_violations) == (1, 0)
    assert not any("alpha" in str(warning.message) for warning in caught)
    assert brackets(run)[0][2:] == (None, 0, None, 1, 0)


def test_a_run_about_another_classifier_is_refused():
    graphs = sparse_or_dense(8)
    model, other = models.VertexHistogram().fit(graphs), models.WL().fit(graphs)
    parts, verified = (
        Partitioned(model, parts=3).certify(graphs),
        Verified(model).certify(graphs, budget=1),
    )
    for classifier, run, message in [
        (Partitioned(model, parts=4), parts, "another classifier"),
        (Partitioned(model, parts=3, by="nodes"), parts, "another classifier"),
        (Verified(model), parts, "a partitioned one"),
        (Smoothed(model, Noise.uniform(flip=0)), verified, "a verified one"),
        (Partitioned(model, Noise.uniform(delete=1), parts=3), parts, "other noise or regions"),
        (Verified(model, regions()), verified, "other noise or regions"),
        (Partitioned(other, parts=3), parts, "another model"),
        (other, verified, "another model"),
    ]:
        with pytest.raises(GraphCertError, match=message):
            attack(classifier, graphs, 1, run=run)
    with pytest.raises(GraphCertError, match="its own regions"):
        attack(Verified(model), graphs, 1, classes=[0, 1])
    graph = random_graph(4)
    run = Verified(has_edge, classes=["a", "b"]).certify(graph, budget=1)
    with pytest.raises(GraphCertError, match="but the run certified"):
        attack(has_edge, graph, 1, run=run, classes=["b", "a"])


def test_attacks_on_a_classifier_and_its_base_model_are_stored_apart(tmp_path):
    graphs = sparse_or_dense(8)
    classifier = Partitioned(models.VertexHistogram(), parts=3).fit(graphs)
    run = classifier.certify(graphs, out=tmp_path)
    defended = attack(load_defence(tmp_path / "model.safetensors"), graphs, 1, run=run)
    base = attack(classifier.model, graphs, 1, run=run)
    lines = [json.loads(line) for line in (tmp_path / "attacks.jsonl").read_text().splitlines()]
    assert {line["format_version"] for line in lines} == {2}
    assert [line.get("classifier") for line in lines if "index" not in line] == ["partition", None]
    (bracket,) = brackets(load_run(tmp_path))
    assert bracket[3:] == (defended.attacked_accuracy, base.attacked_accuracy, 0, 0)
    assert list(attack(classifier, graphs, 1, run=load_run(tmp_path))) == list(defended)


@pytest.mark.parametrize("adjective", ["verified", "partitioned"])
def test_the_command_takes_a_run_or_a_file_of_any_method(adjective, cli, tmp_path, reports):
    data, out = write_tu(tmp_path / "TOY", sparse_or_dense(8, labels=(0, 1))), tmp_path / "run"
    graphs = load(data)
    model = models.VertexHistogram().fit(graphs)
    if adjective == "verified":
        Verified(model).certify(graphs, budget={"delete": 2}, out=out)
    else:
        Partitioned(model, parts=3).certify(graphs, out=out)
    reports.undo()
    status, table, _ = cli("attack", data, "--run", out)
    assert status == 0
    assert re.search(("delete=2" if adjective == "verified" else "any=1") + f" +{adjective}", table)
    assert (" base " in table) == (adjective == "partitioned")
    section = (out / "report.html").read_text("utf-8").split("Under attack<")[1]
    section = section.split("</section>")[0].lower()
    assert f"{adjective}, under attack" in section
    assert not re.search("smooth|alpha|noise", table.lower() + section)

    saved = ("attack", data, "--model", out / "model.safetensors")
    document = json.loads(cli(*saved, "--target", "defended", "--json").out)
    assert set(document["budgets"][0]) == {"budget", "certified", adjective}
    for bad in (("--target", "smoothed"), ("--noise", "flip=0.1")):
        assert cli(*saved, *bad).status == 2
