import json

import pytest

from graphcert import GraphCertError, Noise, Smoothed, Verified, attack, load_run, models
from graphcert._report.findings import brackets
from graphcert.models._digest import as_earlier_releases
from tests.builders import sparse_or_dense, write_tu

NOISE = Noise.uniform(flip=0.2)


@pytest.fixture(autouse=True)
def reports(monkeypatch):
    """Pages take seconds to draw, so one test alone undoes this."""
    monkeypatch.setattr("graphcert.Run.report", lambda _, path: path.write_text(""))
    return monkeypatch


@pytest.fixture
def stored(tmp_path):
    graphs = sparse_or_dense(12)
    smoothed = Smoothed(models.VertexHistogram().fit(graphs, noise=NOISE), NOISE)
    return smoothed, graphs, smoothed.certify(graphs, samples=1_000, seed=0, out=tmp_path)


def test_an_interrupted_attack_resumes_to_the_same_findings(stored, tmp_path):
    smoothed, graphs, run = stored
    whole = attack(smoothed, graphs, 20, run=run, queries=200, workers=1)
    assert whole.broken
    path = tmp_path / "attacks.jsonl"
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(lines[:5]) + lines[5][:30])
    assert list(attack(smoothed, graphs, 20, run=load_run(tmp_path), queries=200)) == list(whole)
    assert sorted(path.read_text().splitlines(keepends=True)) == sorted(lines)


def test_brackets_enclose_the_truth_at_each_budget(stored, tmp_path):
    smoothed, graphs, run = stored
    assert brackets(load_run(tmp_path)) == []
    far = attack(smoothed, graphs, 20, run=run, queries=200)
    near = attack(smoothed, graphs[:6], 1, run=run, queries=200)
    base = attack(models.VertexHistogram().fit(graphs), graphs, 1, run=run)
    first, second = brackets(load_run(tmp_path))
    assert first[:3] == ({"any": 1}, 6, run[:6].certified_accuracy(1))
    assert first[3:5] == (near.attacked_accuracy, base[:6].attacked_accuracy)
    assert first[5:] == (0, pytest.approx(near.allowed_violations))
    assert (second.attacked, second.undefended) == (far.attacked_accuracy, None)
    assert second.certified <= second.attacked < first.certified <= first.attacked


def test_another_model_and_damaged_findings_are_refused(stored, tmp_path):
    smoothed, graphs, run = stored
    with pytest.raises(GraphCertError, match="another model"):
        attack(Smoothed(models.WL().fit(graphs), NOISE), graphs, 1, run=run)
    attack(smoothed, graphs[:2], 1, run=run)
    path = tmp_path / "attacks.jsonl"
    text = path.read_text()
    for old, new, message in [
        ('"format_version": 2', '"format_version": 3', "newer graphcert"),
        ('"status": "', '"status": "half ', "Line 2 .* damaged"),
        ('"index": 1', '"index": 99', "another run"),
    ]:
        path.write_text(text.replace(old, new))
        with pytest.raises(GraphCertError, match=message):
            brackets(load_run(tmp_path))


@pytest.mark.slow
def test_the_command_attacks_a_stored_run_and_updates_its_report(cli, tmp_path, reports):
    data, out = write_tu(tmp_path / "TOY", sparse_or_dense(labels=(-1, 1))), tmp_path / "run"
    options = ("--noise", "flip=0.2", "--model", "VertexHistogram", "--samples", 500)
    assert cli("certify", data, *options, "--out", out).status == 0
    command = ("attack", data, "--run", out, "--budget", 1, "--budget", 30, "--queries", 100)
    document = json.loads(cli(*command, "--json").out)
    near, far = document["budgets"]
    assert near["certified"] <= near["smoothed"]["attacked_accuracy"]
    assert far["base"]["broken"] == len([f for f in far["base"]["findings"] if f["answer"]]) > 0
    assert [b.graphs for b in brackets(load_run(out))] == [document["graphs"]] * 2

    before = (out / "attacks.jsonl").read_text()
    reports.undo()
    again = cli(*command)
    assert again.status == 0
    assert "Counterexamples for the base model" in again.out
    assert (out / "attacks.jsonl").read_text() == before
    assert "under attack" in (out / "report.html").read_text().lower()

    other = write_tu(tmp_path / "OTHER", sparse_or_dense(30, labels=(-1, 1)))
    refused = cli("attack", other, "--run", out)
    assert refused.status == 2
    assert "not the graphs of the run" in refused.err


def test_the_command_needs_no_run(cli, tmp_path):
    data = write_tu(tmp_path / "TOY", sparse_or_dense(labels=(0, 1)))
    outcome = cli("attack", data, "--target", "base", "--budget", "delete=1", "--json")
    (result,) = json.loads(outcome.out)["budgets"]
    assert result["base"]["broken"] + result["base"]["robust"] == 8
    assert cli("attack", data, "--queries", 20, "--limit", 2).status == 0
    for bad in (("--budget", "ring=1"), ("--target", "all"), ("--run", tmp_path)):
        assert cli("attack", data, *bad).status == 2


def test_an_attack_that_an_earlier_release_stored_is_not_made_again(tmp_path):
    noise, graphs = Noise.uniform(flip=0.1), sparse_or_dense(3)

    def model(samples):
        return (samples.offsets[1:] - samples.offsets[:-1] > 10 * len(noise.regions)).astype(int)

    with as_earlier_releases():
        run = Verified(model).certify(graphs, budget=1, out=tmp_path, workers=1)
        attack(Verified(model), graphs, 1, run=run, seed=0, workers=1)
    stored = (tmp_path / "attacks.jsonl").read_text()
    attack(Verified(model), graphs, 1, run=run, seed=0, workers=1)
    assert (tmp_path / "attacks.jsonl").read_text() == stored
