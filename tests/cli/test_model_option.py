import json
import sys

import pytest

from graphcert import (
    Dataset,
    GraphCertError,
    Noise,
    Smoothed,
    load,
    load_run,
    models,
)
from graphcert._cli.model import find_model
from graphcert.models import _saving
from tests.builders import sparse_or_dense, write_tu

GRAPHS = Dataset(sparse_or_dense(labels=(-1, 1)))
CODE = """
import numpy as np
from graphcert import Noise, Smoothed, models
print("chatter")

def scores(samples):
    density = np.diff(samples.offsets) / samples.num_nodes
    return np.column_stack([1.7 - density, 0 * density])

def factory(unused=1):
    return scores

class Scorer:
    def __call__(self, samples):
        return scores(samples)

class Needy(Scorer):
    def __init__(self, size): ...

def broken():
    return 1 / 0

whole = Smoothed(scores, Noise.uniform(flip=0.01), classes=[-1, 1])
untrained = models.WL(rounds=1)
"""


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    (tmp_path / "mine.py").write_text(CODE)
    return write_tu(tmp_path / "TOY", GRAPHS)


def accuracy(outcome):
    assert outcome.status == 0, outcome.err
    rows = json.loads(outcome.out)["predictions"]
    return sum(row["y"] == row["prediction"] for row in rows) / len(rows)


@pytest.mark.parametrize(
    "spec", ["mine.py:scores", "mine.py:factory", "mine.py:Scorer", "mine:scores"]
)
def test_python_code_is_a_model(cli, toy, spec):
    options = ("--model", spec, "--noise=flip=0.01", "--json")
    assert accuracy(cli("predict", toy, *options, "--classes=-1,1")) > 0.9
    assert accuracy(cli("predict", toy, *options, "--classes=1.0, -1")) < 0.1


def test_a_smoothed_model_brings_its_noise_and_runs_once(cli, toy):
    outcome = cli("predict", toy, "--model=mine.py:whole", "--json")
    assert accuracy(outcome) > 0.9
    assert "flip=0.01" in json.loads(outcome.out)["noise"]
    assert outcome.err.count("chatter") == 1


@pytest.mark.parametrize("spec", ["vertex-histogram", "mine.py:untrained"])
def test_an_untrained_built_in_is_trained_on_a_split(cli, toy, spec):
    done = cli("certify", toy, "--model", spec, "--noise=flip=0.01", "--samples=10", "--out=run")
    assert "on 32 graphs; 8 are held out" in done.err
    model, held = models.load("run/model.safetensors"), {c.name for c in load_run("run")}
    test = Dataset(graph for graph in load(toy) if graph.name in held)
    assert (len(test), model.classes, model.count_training_graphs(test)) == (8, (-1, 1), 0)


def test_a_saved_model_brings_its_noise_and_knows_its_training_graphs(cli, toy):
    Smoothed(models.WL().fit(load(toy)[:30]), Noise.uniform(delete=0.1)).save("model")
    command = ("certify", toy, "--model=model", "--samples=10", "--json")
    own, other = cli(*command), cli(*command, "--noise=delete=0.2")
    assert "30 of these 40 graphs" in own.err
    found = [json.loads(each.out) for each in (own, other)]
    assert [each["noise"][0]["delete"] for each in found] == [0.1, 0.2]
    assert (found[0]["graphs"], found[0]["baselines"]) == (40, {})


def test_text_labels_stay_text(toy):
    graphs = Dataset(sparse_or_dense(4, labels=("0", "1")))
    found = find_model("mine.py:scores")
    assert found.classes(graphs, "1,0") == ["1", "0"]
    with pytest.raises(GraphCertError, match="no graph has"):
        found.classes(graphs, "1,o")


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("WL", "not trained"),
        ("graphlets", "Did you mean 'Graphlet'"),
        ("mine.py", "mine.py:model"),
        ("gone.py:model", "Cannot read"),
        ("mine.py:score", "Did you mean 'scores'"),
        ("mine.py:Needy", "needs arguments"),
        ("mine.py:broken", "ZeroDivisionError"),
        ("mine.py:scores", "--classes"),
        ("no_such.module:model", "No module named"),
        ("TOY/TOY_A.txt", "graphcert model"),
    ],
)
def test_bad_models_exit_with_2(cli, toy, spec, cause):
    status, out, err = cli("predict", toy, "--model", spec)
    assert (status, out) == (2, "")
    assert cause in err


def test_train_then_predict(cli, toy):
    command = ("train", toy, "--out=m", "--noise=flip=0.02", "--seed=0")
    result = json.loads(cli(*command, "--set=rounds=1", "--json").out)
    assert (result["training_graphs"], result["test_graphs"], models.load("m").rounds) == (32, 8, 1)
    assert accuracy(cli("predict", toy, "--model=m", "--json")) > 0.8
    lines = cli("predict", toy, "--model=m", "--limit=3", "--samples=1").out.splitlines()
    assert [line.split()[-1] for line in lines[2:]] == ["(abstains)"] * 3
    assert "0 are held out" in cli(*command, "--test=0", "--force").err


def test_predict_takes_regions_from_the_anchors(cli, toy, tmp_path):
    (tmp_path / "n.toml").write_text(
        '[[region]]\nname = "e"\nexisting_edges = true\ndelete = 1.0\n'
    )
    empty = write_tu(tmp_path / "EMPTY", [g.replace(edges=[(0, 1)]) for g in GRAPHS])
    command = ("predict", toy, "--model=mine.py:whole", "--noise=n.toml", "--json")
    refused = cli(*command)
    assert refused.status == 2 and "--trusted" in refused.err
    assert accuracy(cli(*command, "--trusted")) == 0.5
    assert accuracy(cli(*command, "--anchors", empty)) > 0.9


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--set=round=1", "Did you mean 'rounds'"),
        ("--set=rounds", "NAME=VALUE"),
        ("--set=rounds=many", "whole number"),
        ("--model=svm", "no built-in"),
        ("--test=1", "below 1"),
        ("--out=no/such/folder", "Cannot write"),
        ("--device=cuda", "CPU alone"),
    ],
)
def test_bad_training_options_exit_with_2(cli, toy, option, cause):
    status, out, err = cli("train", toy, "--out=m", option)
    assert (status, out) == (2, "")
    assert cause in err


QUICK = ("--noise=flip=0.01", "--samples=50", "--limit=2", "--seed=0", "--workers=1")


@pytest.mark.slow
def test_each_command_runs_the_users_code_once(cli, toy):
    commands = [
        ("certify", "--out=run"),
        ("certify", "--out=run"),
        ("attack", "--queries=5"),
        ("attack", "--queries=5", "--run=run"),
    ]
    for name, *options in commands:
        outcome = cli(name, toy, "--model=mine.py:whole", *QUICK, *options)
        assert (outcome.status, outcome.err.count("chatter")) == (0, 1), outcome.err


def test_a_saved_model_is_read_once(cli, toy, monkeypatch):
    assert cli("certify", toy, *QUICK, "--out=run").status == 0
    reads, unpack, path = [], _saving.unpack, "run/model.safetensors"
    monkeypatch.setattr(_saving, "unpack", lambda file: reads.append(file) or unpack(file))
    for name, *options in [("certify",), ("predict",), ("attack", "--queries=5")]:
        assert cli(name, toy, "--model", path, *QUICK, *options).status == 0
    Smoothed.load(path)
    assert reads == [path] * 4


@pytest.mark.parametrize("command", [("certify",), ("attack",), ("tune", "--out=tuned")])
def test_an_untrained_built_in_takes_no_classes(cli, toy, command):
    status, _, err = cli(*command, toy, "--model=wl", "--classes=-1,1")
    assert status == 2
    assert "wl learns its classes from the data" in err
