"""Runs of nodes: workers, storage, resuming, and what is refused."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import networkx as nx
import numpy as np
import pytest

from graphcert import (
    Graph,
    GraphCertError,
    GraphCertWarning,
    Noise,
    Partitioned,
    Smoothed,
    Verified,
    attack,
    load_run,
    models,
    tune,
)
from tests.builders import communities, sparse_or_dense
from tests.runs import flat, in_full

GRAPH = communities(node_ids=[f"n{i}" for i in range(120)], name="town")
TRAIN, VALIDATION, TEST = GRAPH.split_nodes(per_class=10, seed=0)
NOISE = Noise.uniform(add=0.002, delete=0.5)

STALLING = """
import os, time
from pathlib import Path
import numpy as np

def model(samples):
    if gate := os.environ.get("STALL_ONCE_THERE_IS"):
        time.sleep(0.1)
        while Path(gate).exists():
            time.sleep(0.05)
    degrees = samples.dense().sum(axis=2)
    return np.array(["a", "b", "c"])[(degrees > 2) * 1 + (degrees > 4)]
"""


@pytest.fixture(scope="module")
def smoothed():
    return Smoothed(models.SGC().fit_nodes(GRAPH, TRAIN, hidden=TEST, noise=NOISE), NOISE)


def votes(run):
    return [c.votes for c in run]


def test_a_run_names_its_nodes_and_stands_beside_its_floor(smoothed):
    run = smoothed.certify_nodes(GRAPH, TEST, samples=500, seed=0, baselines=TRAIN)
    assert [(c.name, c.y) for c in run] == [(f"n{i}", GRAPH.node_y[i]) for i in TEST]
    assert run.accuracy > run.baselines["edge_blind"] > run.baselines["majority"] == 1 / 3
    frame, degrees = run.to_frame(), GRAPH.to_networkx().degree
    assert frame["position"].tolist() == TEST.tolist()
    assert frame["degree"].tolist() == [degrees[c.name] for c in run]
    assert "60 nodes of town" in in_full(run)
    assert "against each node anew" in flat(run)


def test_votes_depend_neither_on_workers_nor_on_the_other_targets(smoothed, client):
    options = {"samples": 3000, "seed": 1}
    alone = votes(smoothed.certify_nodes(GRAPH, TEST, workers=1, **options))
    assert votes(smoothed.certify_nodes(GRAPH, TEST, workers=3, **options)) == alone
    assert votes(smoothed.certify_nodes(GRAPH, TEST, executor=client, **options)) == alone
    assert votes(smoothed.certify_nodes(GRAPH, TEST[5:7], **options)) == alone[5:7]


@pytest.mark.slow
def test_other_processes_give_the_same_proofs_without_noise(smoothed):
    def proofs(**options):
        runs = (
            Partitioned(smoothed.model, parts=3, by="nodes").certify_nodes(GRAPH, TEST, **options),
            Verified(smoothed.model).certify_nodes(
                GRAPH, TEST[:6], budget={"delete": 1}, **options
            ),
        )
        return [run.to_frame().to_csv() for run in runs]

    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert proofs(executor=pool) == proofs()


def test_each_node_stops_early_by_itself(smoothed):
    goal = {"delete": 2}
    run = smoothed.certify_nodes(GRAPH, TEST, samples=20_000, seed=0, until=goal)
    full = smoothed.certify_nodes(GRAPH, TEST, samples=20_000, seed=0)
    assert len({c.samples for c in run}) > 2
    assert sum(c.samples for c in run) < 0.3 * sum(c.samples for c in full)
    assert run.certified_accuracy(goal) == pytest.approx(full.certified_accuracy(goal), abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["smoothing", "partition", "verification"])
def test_a_stored_run_opens_verifies_and_resumes(method, smoothed, tmp_path, cli):
    classifier, options = {
        "smoothing": (smoothed, {"samples": 500, "until": {"delete": 1}}),
        "partition": (Partitioned(models.SGC(), parts=3).fit_nodes(GRAPH, TRAIN), {}),
        "verification": (Verified(smoothed.model), {"budget": {"delete": 1}}),
    }[method]
    run = classifier.certify_nodes(GRAPH, TEST, out=tmp_path, baselines=TRAIN, **options)
    header, journal = (
        json.loads((tmp_path / "run.json").read_text()),
        tmp_path / "certificates.jsonl",
    )
    assert (header["format_version"], header["task"]) == (3, "node")
    loaded = load_run(tmp_path)
    assert [(c.name, c.radius("delete")) for c in loaded] == [
        (c.name, c.radius("delete")) for c in run
    ]
    assert cli("verify", tmp_path).status == 0
    whole = journal.read_bytes()
    journal.write_bytes(b"".join(whole.splitlines(keepends=True)[::2]))
    classifier.certify_nodes(GRAPH, TEST, out=tmp_path, baselines=TRAIN, **options)
    assert journal.read_bytes() == whole
    with pytest.raises(GraphCertError, match="the nodes to certify"):
        classifier.certify_nodes(GRAPH, TEST[::-1], out=tmp_path, baselines=TRAIN, **options)


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_votes(tmp_path, cli):
    (tmp_path / "stalling.py").write_text(STALLING)
    nx.write_graphml(GRAPH.replace(node_features=None).to_networkx(), tmp_path / "town.graphml")
    out, model = tmp_path / "out", f"--model={tmp_path}/stalling.py:model"
    command = ["certify", tmp_path / "town.graphml", "--task=node", model, "--samples=20000"]
    process = subprocess.Popen(
        [sys.executable, "-m", "graphcert", *command, f"--out={out}", "--workers=2"],
        env={**os.environ, "STALL_ONCE_THERE_IS": str(out / "votes.json")},
    )
    try:
        deadline = time.monotonic() + 120
        while not (out / "votes.json").exists():
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.02)
        process.send_signal(signal.SIGKILL)
    finally:
        process.kill()
        process.wait()
    kept = json.loads((out / "votes.json").read_text())
    assert 0 < sum(counts[0] for phase in kept for _, counts in phase["votes"]) < 20_000
    assert "another run" in cli(*command, "--out", out, "--alpha=0.1").err

    kept[-1]["votes"][0][1][0] += 1
    whole = (out / "votes.json").read_bytes()
    (out / "votes.json").write_text(json.dumps(kept))
    assert "votes.json is damaged" in cli(*command, "--out", out).err
    (out / "votes.json").write_bytes(whole)

    seed = json.loads((out / "run.json").read_text())["seed"]
    assert cli(*command, "--out", out).status == 0
    assert cli(*command, "--out", tmp_path / "unbroken", "--seed", seed).status == 0
    assert votes(load_run(out)) == votes(load_run(tmp_path / "unbroken"))
    assert not (out / "votes.json").exists()


@pytest.mark.slow
def test_a_failure_keeps_the_votes_so_far(tmp_path, monkeypatch):
    def model(samples):
        os.environ["SEEN"] = str(seen := int(os.environ["SEEN"]) + len(samples))
        if seen > 7_000:
            raise ValueError("out of luck")
        return (samples.dense().sum(axis=2) > 3) * 1

    def certify():
        monkeypatch.setenv("SEEN", "0")
        smoothed, graph = Smoothed(model, NOISE), GRAPH.replace(node_y=None)
        return smoothed.certify_nodes(graph, TEST, samples=8_000, workers=1, out=tmp_path)

    monkeypatch.setattr("graphcert._results.fingerprints.model_fingerprint", lambda *_: "same")
    with pytest.raises(GraphCertError, match="out of luck"):
        certify()
    assert {c.samples for c in certify()} == {8_000}


@pytest.mark.parametrize(
    "shape",
    [
        lambda scores: scores,
        lambda scores: scores.reshape(-1, 2),
        lambda scores: list(scores),
        lambda scores: scores.argmax(axis=2),
        lambda scores: scores.argmax(axis=2).ravel(),
        lambda scores: scores.argmax(axis=2).tolist(),
    ],
)
def test_a_function_gives_scores_or_labels_in_any_usual_shape(shape):
    def scores(samples):
        degrees = samples.dense().sum(axis=2)
        return np.stack([degrees, np.full_like(degrees, 5.5)], axis=2)

    graph = GRAPH.replace(node_y=None)
    degrees = np.bincount(graph.edges.ravel(), minlength=120)
    labels = Verified(lambda s: shape(scores(s))).predict_nodes(graph, TEST)
    assert labels == (degrees[TEST] < 5.5).tolist()


def test_models_of_graphs_and_of_nodes_are_not_mixed_up(smoothed):
    with pytest.raises(GraphCertError, match=r"trained on nodes\. Use certify_nodes"):
        smoothed.certify(GRAPH)
    with pytest.raises(GraphCertError, match="SGC is a model of nodes"):
        models.SGC().fit(sparse_or_dense())
    with pytest.raises(GraphCertError, match="WL is a model of whole graphs"):
        Smoothed(models.WL().fit(sparse_or_dense()), NOISE).certify_nodes(GRAPH, TEST)
    with pytest.raises(GraphCertError, match="Call fit_nodes first"):
        Smoothed(models.SGC(), NOISE).certify_nodes(GRAPH, TEST)
    with pytest.raises(GraphCertError, match="whole graphs goes to certify"):
        Smoothed(lambda s: np.zeros(len(s), int), NOISE).certify_nodes(GRAPH, TEST)


@pytest.mark.parametrize(
    ("graph", "nodes", "message"),
    [
        (GRAPH, [], "holds no node"),
        (GRAPH, [1, 1], "twice"),
        (GRAPH, ["n1"], "np.isin"),
        (GRAPH, "test", "no split of nodes named 'test'"),
        ([GRAPH, GRAPH], [0], "within one graph"),
    ],
)
def test_bad_nodes_are_refused(graph, nodes, message, smoothed):
    with pytest.raises(GraphCertError, match=message):
        smoothed.certify_nodes(graph, nodes)


def test_a_model_that_mixes_samples_is_refused():
    def mixing(samples):
        degrees = samples.dense().sum(axis=2)
        return np.stack([degrees, np.broadcast_to(degrees.mean(axis=0), degrees.shape)], axis=2)

    with pytest.raises(GraphCertError, match="other samples in the call"):
        Smoothed(mixing, NOISE).certify_nodes(GRAPH.replace(node_y=None), TEST)


def test_samples_show_no_classes_and_a_copy_of_them_is_pointed_out():
    def peeking(samples):
        assert samples.nodes.keys() == ["id", "topic"]
        return np.tile(samples.nodes["topic"], (len(samples), 1))

    with pytest.warns(GraphCertWarning) as said:
        Smoothed(peeking, NOISE).certify_nodes(
            GRAPH.replace(node_attrs={"topic": GRAPH.node_y}), TEST, samples=10
        )
    assert any("'topic' gives their classes away" in str(each.message) for each in said)


def test_with_anchors_nodes_are_positions_in_the_anchor():
    trusted = Graph(3, [(0, 1), (1, 2)], node_ids=["x", "y", "z"], anchored=True)
    changed = Graph(3, [(0, 1), (0, 2)], node_ids=["z", "x", "y"])
    degrees = Verified(lambda s: s.dense().sum(axis=2).astype(int))
    assert degrees.predict_nodes(changed, [0, 2], anchors=trusted) == [1, 2]


def test_the_attack_on_a_large_graph_looks_near_its_target():
    graph = communities(600)
    model = models.SGC().fit_nodes(graph, range(60))
    findings = attack(model, graph, 6, nodes=range(100, 108), queries=400, seed=0)
    assert findings.broken >= 5
    assert repr(findings).startswith("Findings(8 nodes")
    assert [f.graph.y for f in findings] == graph.node_y[100:108].tolist()


@pytest.mark.slow
def test_the_attack_on_a_smoothed_run_is_stored_beside_it(smoothed, tmp_path):
    run = smoothed.certify_nodes(GRAPH, TEST[:4], samples=500, out=tmp_path)
    findings = attack(smoothed, GRAPH, 12, run=run, queries=100, samples=1000)
    assert findings.broken
    assert not findings.violations
    assert "Under attack" in (tmp_path / "report.html").read_text()
    with pytest.raises(GraphCertError, match="not the nodes of the run"):
        attack(smoothed, GRAPH, 1, run=run, nodes=TEST[1:3])


@pytest.mark.slow
def test_tuning_trains_without_the_hidden_nodes():
    scrambled = GRAPH.node_features.copy()
    scrambled[TEST] = 0
    options = {"nodes": TRAIN, "validation": VALIDATION, "hidden": TEST, "samples": 2000}
    tuned = tune(GRAPH, budget={"delete": 2}, trials=3, **options)
    assert tuned.validation_score > 0.5
    assert "30 validation nodes" in str(tuned)
    both = np.append(TRAIN, tuned._validation.nodes)
    blind = GRAPH.replace(node_features=scrambled)
    again = models.SGC().fit_nodes(blind, both, hidden=TEST, noise=tuned.noise)
    assert again.content_digest() == tuned.model.content_digest()


def test_the_checks_watch_a_lone_target():
    def tossing(samples):
        answers = np.zeros((len(samples), samples.num_nodes), int)
        answers[:, 5] = random.random() < 0.5
        return answers

    random = np.random.default_rng(0)
    with pytest.raises(GraphCertError, match="could be false"):
        Smoothed(tossing, NOISE).certify_nodes(GRAPH.replace(node_y=None), [5], samples=100)
