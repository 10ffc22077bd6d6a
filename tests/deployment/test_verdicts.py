"""`predict --budget`, against trying every flip."""

import json
import sys

import numpy as np
import pytest

from graphcert import Graph, Noise, Partitioned, Region, Smoothed, Verified, models, pairs
from tests.builders import all_pairs, communities, random_graph, write_npz

CODE = """
import numpy as np

def count(samples):
    return np.diff(samples.offsets) + 0.0

def capped(samples):
    return np.minimum(count(samples), 6)

def label(samples):
    return np.column_stack([0 * count(samples) + 4.5, count(samples)])

def several(samples):
    return np.column_stack([count(samples) - 4.5, 6.5 - count(samples)])

def length(smiles):
    return np.array([len(each) + 0.5 for each in smiles])
"""
SIZES = [1, 4, 5, 7, 9]
VERIFY = "--method", "verification", "--budget", 1


@pytest.fixture
def predict(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    (tmp_path / "own.py").write_text(CODE)
    stack = np.zeros((len(SIZES), 5, 5), int)
    for matrix, size in zip(stack, SIZES, strict=True):
        matrix[tuple(np.array(all_pairs(5)[:size]).T)] = 1
    np.save("graphs.npy", stack + stack.transpose(0, 2, 1))

    def run(*arguments, data="graphs.npy", as_json=True):
        outcome = cli("predict", data, *arguments, "--workers", 1, *["--json"] * as_json)
        assert outcome.status == 0, outcome.err
        return json.loads(outcome.out) if as_json else outcome

    return run


def crosses(size, threshold):
    return abs(size - threshold) < 1


def size_after(size, found):
    assert len(found["added"]) + len(found["deleted"]) == 1
    edges = all_pairs(5)[:size]
    assert all(tuple(pair) in edges for pair in found["deleted"])
    assert all(tuple(pair) not in edges for pair in found["added"])
    return size + len(found["added"]) - len(found["deleted"])


def test_classes_are_proven_or_broken_by_the_flips_that_are_named(predict):
    found = predict("--model", "own.py:label", *VERIFY)
    assert found["verdicts"] == {"proven": 3, "broken": 2, "open": 0}
    for size, row in zip(SIZES, found["predictions"], strict=True):
        assert row["prediction"] == (size > 4.5)
        assert row["verdict"] == ("broken" if crosses(size, 4.5) else "proven")
        if changes := row["counterexample"]:
            assert (size_after(size, changes) > 4.5) == changes["answer"] != row["prediction"]
    shown = predict("--model", "own.py:label", *VERIFY, as_json=False)
    assert "broken   add (" in shown.out
    assert "3 proven, 2 broken, 0 open" in shown.err
    cut = predict("--model", "own.py:label", *VERIFY, "--max-variants", 0)["predictions"]
    assert all(row["verdict"] == "open" and "limit" in row["reason"] for row in cut)


def test_a_value_gets_its_interval(predict):
    rows = predict("--model", "own.py:count", "--task", "value", *VERIFY)["predictions"]
    assert [(r["verdict"], r["interval"]) for r in rows] == [
        ("bounded", [n - 1, n + 1]) for n in SIZES
    ]
    fixed = predict("--model", "own.py:capped", "--task", "value", *VERIFY)
    assert fixed["verdicts"] == {"proven": 2, "bounded": 3, "broken": 0, "open": 0}


def test_what_the_proofs_assume_is_said(predict, tmp_path):
    np.save("large.npy", np.ones((1, 30, 30), int) - np.eye(30, dtype=int))
    how = "--model", "own.py:label", *VERIFY
    assert predict(*how, data="large.npy")["certainty"].startswith("If a batch moves no score")
    assert "If a batch moves no score" in predict(*how, data="large.npy", as_json=False).err


def test_each_target_gets_its_own_flips(predict, tmp_path):
    scope = {}
    exec(CODE, scope)
    known = [random_graph(5, seed=i, labels=0, targets={"a": i, "b": 1 - i}) for i in (0, 1)]
    (classifier := Verified(scope["several"])).certify_tasks(
        known, budget=1, threshold=0, workers=1
    )
    classifier.save("saved")
    how = "--model", "saved", "--code", "own.py:several", "--budget", 1
    for size, row in zip(SIZES, predict(*how)["predictions"], strict=True):
        for target, threshold in [("a", 4.5), ("b", 6.5)]:
            own = row["verdicts"][target]
            assert own["verdict"] == ("broken" if crosses(size, threshold) else "proven")
            if changes := own["counterexample"]:
                assert (size_after(size, changes) > threshold) != (size > threshold)
                assert changes["answer"] == 1 - row["predictions"][target]
    assert predict(*how, as_json=False).out.count("broken") == 3


def test_a_molecule_is_broken_by_an_edit(predict, tmp_path):
    pytest.importorskip("rdkit")
    (tmp_path / "m.csv").write_text("smiles\nC\nCCCCCC\nC(\nCCCCCCCCCCCC\n")
    how = "--model", "own.py:length", "--takes", "smiles", "--score-threshold", 7
    rows = predict(*how, "--budget", "edits=1", data="m.csv")["predictions"]
    assert [row["verdict"] for row in rows] == ["proven", "broken", None, "proven"]
    assert len(rows[1]["counterexample"]["smiles"]) >= 7
    assert "(rejected)" in predict(*how, "--budget", "edits=1", data="m.csv", as_json=False).out


def test_smoothing_draws_a_secret_seed_and_breaks_nothing(predict, monkeypatch):
    seeds, certifier = [], Smoothed._certifier
    monkeypatch.setattr(
        Smoothed, "_certifier", lambda *a, **k: seeds.append(k.get("seed")) or certifier(*a, **k)
    )
    how = "--model", "own.py:label", "--noise", "flip=0.1", "--samples", 2000, "--budget", 1
    first, _ = predict(*how), predict(*how)
    assert [row["verdict"] for row in first["predictions"]] == [
        "proven",
        *["open"] * 2,
        *["proven"] * 2,
    ]
    drawn = list(filter(None, seeds))
    assert len(set(drawn)) == 2
    assert min(drawn) > 2**64
    assert str(drawn[0]) not in json.dumps(first)


def test_the_guards_of_predict_stay(predict, cli, tmp_path):
    (tmp_path / "edges.csv").write_text("source,target\na,b\nb,c\n")
    how = "--model", "own.py:label", *VERIFY
    assert "This classifier is anchored" in cli("predict", "edges.csv", *how).err
    for vouched in (["--trusted"], ["--anchors", "edges.csv"]):
        (row,) = predict(*how, *vouched, data="edges.csv")["predictions"]
        assert (row["verdict"], row["anchored"]) == ("proven", True)
    Noise([Region("own", pairs.existing_edges(), delete=0.1)]).save("own.toml")
    refused = cli("predict", "graphs.npy", *how, "--regions", "own.toml", "--anchors", "graphs.npy")
    assert "--trusted" in refused.err
    assert "goes with --budget" in cli("predict", "graphs.npy", *how[:4], "--seconds", 1).err
    arcs = [random_graph(5, y=y, seed=y, labels=0, directed=True) for y in (0, 1)]
    Verified(models.VertexHistogram()).fit(arcs).save("m")
    refused = cli("predict", "graphs.npy", "--undirected", "--model", "m", "--budget", 1)
    assert "the classifier's are directed" in refused.err


@pytest.mark.parametrize("kind", [Verified, lambda model: Partitioned(model, parts=3)])
def test_a_model_of_nodes_answers_for_new_nodes_without_classes(predict, kind):
    today = communities(36)
    old = today.edges[(today.edges < 30).all(axis=1)]
    yesterday = Graph(30, old, node_features=today.node_features[:30], node_y=today.node_y[:30])
    classifier = kind(models.SGC()).fit_nodes(yesterday, range(30))
    options = {"budget": 1} if kind is Verified else {}
    classifier.certify_nodes(yesterday, [0], workers=1, **options)
    classifier.save("nodes")
    unlabelled = today.replace(node_y=None)
    run = classifier.certify_nodes(unlabelled, range(36), workers=1, **options)
    assert [c.prediction for c in run] == classifier.predict_nodes(unlabelled, range(36))
    assert "certified at" in str(run)

    write_npz("today.npz", today)
    np.savez("today.npz", **{k: v for k, v in np.load("today.npz").items() if k != "labels"})
    rows = predict("--undirected", "--model", "nodes", "--budget", 1, data="today.npz")[
        "predictions"
    ]
    expected = [(c.prediction, c.check(1).verdict) for c in run]
    assert [(row["prediction"], row["verdict"]) for row in rows] == expected
