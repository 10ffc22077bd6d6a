import json

import pytest

from graphcert import load_run
from tests.builders import random_graph, sparse_or_dense, write_tu


@pytest.fixture
def command(tmp_path):
    data = write_tu(tmp_path / "TOY", sparse_or_dense(labels=(-1, 1)))
    return "certify", data, "--samples=500", "--seed=0"


@pytest.mark.slow
def test_the_gate_opens_at_the_accuracy_reached_and_no_higher(cli, command, tmp_path):
    command = (*command, "--out", tmp_path / "out")
    status, out, _ = cli(*command, "--require=0:50%", "--require=any=99:0.5")
    assert (status, out.count("Requirement met"), out.count("Requirement FAILED")) == (1, 1, 1)
    assert (tmp_path / "out/report.html").read_text().lower().startswith("<!doctype html")
    reached = load_run(tmp_path / "out").certified_accuracy({"delete": 4})
    assert 0 < reached < 1
    for accuracy, met in [(reached, True), (reached + 1e-6, False)]:
        status, out, _ = cli(*command, f"--require=delete=4:{accuracy}", "--json")
        assert (status, json.loads(out)["requirements"][0]["met"]) == (0 if met else 1, met)


@pytest.mark.parametrize("text", ["3", "0.8", ":0.8", "3:80", "3:nan", "3:1/0", "x:0.5", "b=1:0.5"])
def test_a_bad_requirement_is_refused_before_training(cli, command, text):
    status, out, err = cli(*command, "--require", text)
    assert (status, out, "Training" in err) == (2, "", False)


def test_the_gate_needs_labels(cli, tmp_path):
    (tmp_path / "edges.csv").write_text("source,target\n0,1\n1,2\n")
    status, _, err = cli("certify", tmp_path / "edges.csv", "--require=1:0.5")
    assert (status, "have no labels" in err) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("one_in", "options"), [(10, ()), (10, ("--folds=2",)), (4, ("--balanced",))]
)
def test_the_gate_is_on_the_figure_that_leads(cli, tmp_path, one_in, options):
    """All graphs are alike, so one class is always right and the other never."""
    graphs = [random_graph(4, 0.5, y=int(i % one_in == 0)) for i in range(60)]
    command = ("certify", write_tu(tmp_path / "TOY", graphs), "--model=EdgeBlind", *options)
    command += ("--samples=64", "--seed=0", "--require=0:0.6", "--require=0:0.5")
    status, out, _ = cli(*command)
    assert (status, out.count("balanced certified accuracy at any=0 is 0.5,")) == (1, 2)
    failed, met = json.loads(cli(*command, "--json").out)["requirements"]
    assert (failed["met"], met["met"], met["figure"]) == (False, True, "balanced_accuracy")
    assert met["certified_balanced_accuracy"] == 0.5 != met["certified_accuracy"]
