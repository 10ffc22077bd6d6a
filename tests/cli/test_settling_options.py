"""The options with which the command line settles what is not certain."""

import json

import numpy as np
import pytest

from graphcert import load, load_run
from tests.builders import random_graph, write_tu

MODELS = """
import numpy as np, torch

class Clamped(torch.nn.Module):
    def forward(self, x, edge_index):
        return (torch.ones(1, 1) * edge_index.size(1) / 2 - 9.5).sigmoid().clamp(0.01, 0.99)

def module():
    return Clamped()

def chances(samples):
    return np.column_stack([1 / (1 + np.exp(9.5 - np.diff(samples.offsets)))] * 2)

def labels(samples):
    return (np.diff(samples.offsets) > 9) * 1
"""
GRAPHS = [random_graph(8, 0.15 + 0.5 * (i % 2), seed=i, y=i % 2) for i in range(12)]
EXPECTED = [int(graph.num_edges > 9) for graph in GRAPHS]


@pytest.fixture
def toy(tmp_path, monkeypatch):
    pytest.importorskip("torch_geometric")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scored.py").write_text(MODELS)
    return write_tu(tmp_path / "TOY", GRAPHS)


@pytest.mark.slow
def test_a_modules_threshold(cli, toy):
    for command in ("certify", "predict"):
        words = (command, toy, "--model=scored.py:module", "--method=verification", "--json")
        refused = cli(*words)
        assert refused.status == 2 and "--score-threshold" in refused.err
        assert (done := cli(*words, "--score-threshold=0.5")).status == 0
    assert [row["prediction"] for row in json.loads(done.out)["predictions"]] == EXPECTED
    assert "Leave it out" in cli("certify", toy, "--score-threshold=0.5").err


@pytest.mark.slow
def test_the_threshold_of_tasks_goes_with_the_runs_model(cli, toy, tmp_path):
    rows = (f"{g.name},{g.y},{1 - g.y}\n" for g in load(toy))
    (tmp_path / "t.csv").write_text("name,a,b\n" + "".join(rows))
    data = (toy, "--labels=t.csv", "--targets=a,b")
    own = ("certify", *data, "--method=verification", "--model=scored.py:chances")
    assert "--score-threshold" in cli(*own).err
    assert cli(*own, "--score-threshold=0.5").status == 0
    assert (
        cli("certify", *data, "--method=verification", "--score-threshold=99", "--out=run").status
        == 0
    )
    answers = json.loads(cli("predict", *data, "--model=run/model.safetensors", "--json").out)
    assert {row["predictions"]["a"] for row in answers["predictions"]} == {0}


def test_batches_on_the_users_word(cli, toy):
    words = ("certify", toy, "--method=verification", "--model=scored.py:labels")
    assert cli(*words, "--batched", "--out=run").status == 0
    assert any("on the user's word" in str(certificate) for certificate in load_run("run"))
    assert "not both" in cli(*words, "--batched", "--unbatched").err


def test_a_runs_model_refuses_what_its_certificates_do_not_cover(cli, toy, tmp_path):
    assert cli("certify", toy, "--samples=200", "--out=run").status == 0
    refused = cli("predict", toy, "--directed", "--model=run/model.safetensors")
    assert refused.status == 2 and "--undirected" in refused.err


def test_a_tu_set_is_examined_as_a_whole(tmp_path):
    code = np.array([3, 0, 5, 1, 7, 2, 6, 4])
    graphs = [
        g.replace(node_labels=code[np.bincount(g.edges.ravel(), minlength=8)]) for g in GRAPHS
    ]
    with pytest.warns(UserWarning, match="degree"):
        assert load(write_tu(tmp_path / "DEGREES", graphs))[0].anchored


def test_resuming_spares_a_users_page(cli, toy, tmp_path):
    words = ("certify", toy, "--samples=200", "--out=run")
    assert cli(*words).status == 0
    lines = tmp_path / "run/certificates.jsonl"
    lines.write_text(lines.read_text().splitlines(True)[0])
    (tmp_path / "run/report.html").write_text("mine")
    assert (cli(*words).status, (tmp_path / "run/report.html").read_text()) == (2, "mine")


@pytest.mark.slow
def test_finished_folds_spare_a_users_page(cli, toy, tmp_path):
    words = ("certify", toy, "--samples=200", "--folds=2", "--out=run")
    assert cli(*words).status == 0
    (tmp_path / "run/report.html").write_text("mine")
    assert "did not write" in cli(*words).err
    assert (tmp_path / "run/report.html").read_text() == "mine"


def test_a_first_row_that_starts_like_a_comment_is_not_dropped(cli, tmp_path):
    (tmp_path / "e.tsv").write_text("# b\t2\n1\t3\n2\t3\n1\t2\n")
    assert "may be a comment" in cli("inspect", tmp_path / "e.tsv").err
    assert load(tmp_path / "e.tsv", comments=False, header=False)[0].num_edges == 4
