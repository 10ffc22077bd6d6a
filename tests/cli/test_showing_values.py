"""What certify, report and verify show of values and of tasks, and what --require gates."""

import csv
import io
import json
import shutil
import statistics

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from graphcert import load_run, load_tasks, models
from tests.builders import sparse_or_dense
from tests.runs import lines, write_lines

GRAPHS = sparse_or_dense(40, labels=(0, 1))
PARTS = ("--method=partition", "--parts=5", "--seed=0", "--workers=1")


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    """No plots, which the report's own tests look at."""
    monkeypatch.setattr("graphcert._report.page.figure", lambda _: None)


@pytest.fixture
def data(tmp_path):
    """`dense` has gaps, and only one graph is `rare`."""
    edges = [f"g{i},{u},{v}" for i, graph in enumerate(GRAPHS) for u, v in graph.edges]
    (tmp_path / "edges.csv").write_text("\n".join(["graph,source,target", *edges]))
    rows = [
        f"g{i},{g.y * 10 + i % 4 / 2},{'' if i % 7 == 0 else g.y},{int(i % 3 == 0)},{int(i == 5)}"
        for i, g in enumerate(GRAPHS)
    ]
    (tmp_path / "ys.csv").write_text("\n".join(["graph,size,dense,third,rare", *rows]))
    return "certify", tmp_path / "edges.csv", "--labels", tmp_path / "ys.csv", *PARTS


def strictly(text):
    return json.loads(text, parse_constant=pytest.fail)


def worst_auc(run, budget):
    known = [c for c in run if c.y is not None]
    if len({c.y for c in known}) < 2:
        return None
    return roc_auc_score([c.y for c in known], [c.interval(budget)[1 - c.y] for c in known])


def test_values_are_printed_gated_tabulated_and_verified(cli, data, tmp_path):
    out = tmp_path / "out"
    command = (*data, "--targets=size", "--task=value", "--out", out)
    status, text, err = cli(*command, "--budget=1", "--require=3:1e9", "--json")
    found, run = strictly(text), load_run(out)
    assert (status, "is unbounded, and must be at most 1e+09" in err) == (1, True), err
    error = np.mean([max(abs(end - c.y) for end in c.interval(1)) for c in run])
    floor = min(found["baselines"]["error"].values())
    assert found["figures"]["error"]["any=1"] == {
        "value": pytest.approx(error),
        "floor": floor,
        "below_floor": error > floor,
    }
    assert (found["figures"]["error"]["any=3"]["value"], found["unbounded"]["any=3"]) == ("inf", 8)
    assert found["certificates"][0]["intervals"]["any=3"] == ["-inf", "inf"]
    misses = [c.prediction - c.y for c in run]
    assert found["uncertified"]["rmse"] == pytest.approx(np.sqrt(np.square(misses).mean()))
    for most, met in [(error + 1e-6, True), (error - 1e-6, False)]:
        status, text, _ = cli(*command, f"--require=1:{most}")
        assert (status, "Requirement met: certified error at any=1" in text) == (1 - met, met)
    table = cli("report", out, "--table=csv", "--budget=1").out
    assert list(map(float, table.split()[-1].split(",")[1:])) == pytest.approx([error, floor])
    assert "Certified intervals" in (out / "report.html").read_text()
    assert cli("verify", out).status == 0
    (out / "model.safetensors").unlink()
    models.WL(rounds=2).fit(GRAPHS).save(out / "model.safetensors")
    assert "another model" in cli("verify", out).out


@pytest.mark.parametrize(
    ("targets", "text", "why"),
    [
        (("--targets=size", "--task=value"), "1:80%", "in the target's unit"),
        (("--targets=dense,third",), "1:2.5", "from 0 to 1"),
        (("--targets=dense,size",), "1:0.5", "targets of one kind"),
    ],
)
def test_a_requirement_of_the_wrong_kind_is_refused_before_training(cli, data, targets, text, why):
    status, _, err = cli(*data, *targets, "--require", text)
    assert (status, why in err, "Training" in err) == (2, True, False)


def test_tasks_are_gated_on_their_mean_and_tampering_is_caught(cli, data, tmp_path):
    out = tmp_path / "out"
    command = (*data, "--targets=dense,third,rare", "--out", out)
    status, text, err = cli(*command)
    assert (status, "no AUC: one class" in text, "Warning" in err) == (0, True, False), err
    runs = load_tasks(out)
    mean = statistics.mean(worst_auc(runs[name], 1) for name in ("dense", "third"))
    for least, met in [(mean, True), (mean + 1e-6, False)]:
        status, text, err = cli(*command, f"--require=1:{least}", "--json")
        assert (status, "over 2 tasks, the mean certified AUC" in err) == (1 - met, True)
    found = strictly(text)
    assert found["figures"]["auc"]["any=1"]["value"] == pytest.approx(mean)
    assert found["tasks"]["rare"]["figures"]["auc"]["any=1"]["value"] is None
    assert [path.parent for path in out.rglob("report.html")] == [out]
    assert len((out / "summary.csv").read_text().splitlines()) == 1 + 3 * found["graphs"]
    assert cli("report", out, "--table=csv", "--out", out / "summary.csv").status == 2
    assert cli("report", out / "task-2").status == cli("report", out).status == 0
    assert "Passed: all 3 tasks" in cli("verify", out).out

    def problems(change):
        change(copy := shutil.copytree(out, tmp_path / f"copy{len([*tmp_path.iterdir()])}"))
        status, text, _ = cli("verify", copy, "--json")
        assert status == 1
        return " ".join(strictly(text)["problems"])

    def move_a_value(copy):
        first, *rest = lines(copy / "task-2")
        write_lines(copy / "task-2", [{**first, "value": first["value"] + 1}, *rest])

    def repeat_a_task(copy):
        shutil.copytree(copy / "task-1", copy / "task-2", dirs_exist_ok=True)

    other = models.WL(rounds=2).fit(GRAPHS)
    assert problems(move_a_value) == "task-2 failed"
    assert "task-2 is not about the target 'third'" in problems(repeat_a_task)
    assert "task-3 is missing" in problems(lambda copy: shutil.rmtree(copy / "task-3"))
    other.save(stray := tmp_path / "model.safetensors")
    assert "another model" in problems(lambda copy: shutil.copy(stray, copy))
    assert "damaged" in problems(lambda copy: (copy / "tasks.json").write_text("{"))


def test_folds_of_tasks_leave_out_the_folds_in_which_a_task_has_one_class(cli, data, tmp_path):
    out = tmp_path / "out"
    command = (*data, "--targets=dense,rare", "--folds=2", "--budget=1", "--out", out)
    status, text, err = cli(*command, "--require=1:0")
    assert (status, "no AUC in 1 of 2 folds: one class" in text) == (0, True), err
    assert "Requirement met: over 2 tasks and 2 folds, the mean certified AUC" in text
    folds = [load_tasks(out / f"fold-{i}") for i in (1, 2)]
    each = [[worst_auc(run, 1) for run in fold.values()] for fold in folds]
    means = [statistics.mean(auc for auc in own if auc is not None) for own in each]
    found = strictly(cli(*command, "--json").out)
    assert found["figures"]["auc"]["any=1"]["value"]["folds"] == pytest.approx(means)
    assert found["tasks"]["rare"]["figures"]["auc"]["any=1"]["floor"]["folds"].count(None) == 1
    table = cli("report", out, "--table=csv", "--budget=1").out
    (row,) = csv.DictReader(io.StringIO(table))
    assert float(row["(anchored) mean (2 tasks) sd"]) == pytest.approx(statistics.stdev(means))
    assert "Certified AUC in each fold" in (out / "report.html").read_text()
    assert "Passed: all 2 folds" in cli("verify", out).out

    shutil.copytree(out / "fold-1/task-2", out / "fold-2/task-2", dirs_exist_ok=True)
    status, text, _ = cli("verify", out)
    assert (status, "task-2 has another model" in text, "fold-2 failed" in text) == (1, True, True)
    assert cli("report", out).status == 2
    shutil.copytree(out / "fold-1", out / "fold-2", dirs_exist_ok=True)
    assert "fold-2 certifies the same graphs as fold-1" in cli("verify", out).out
