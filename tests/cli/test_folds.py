"""--folds, --split, --groups and --balanced."""

import csv
import io
import json
import shutil
import statistics

import pytest

from graphcert import load, load_run, models
from tests.builders import sparse_or_dense, write_tu
from tests.runs import lines, write_lines
from tests.skewed import small_forests  # noqa: F401

GRAPHS = sparse_or_dense(36, labels=(0, 1))
SITES = [f"site{i // 12}" for i in range(36)]
QUICK = ("--seed=0", "--workers=1")
VERIFIED = ("--method=verification", "--model=Additive", *QUICK)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    """Short training, few candidates for `defend`, and no report of each run."""
    monkeypatch.setattr("graphcert.models._robust.additive_training._FEWEST_STEPS", 30)
    monkeypatch.setattr("graphcert._defending.candidates.Candidates._smoothing", lambda *_: ())
    monkeypatch.setattr("graphcert._defending.candidates.Candidates._partitions", lambda *_: ())
    monkeypatch.setattr("graphcert._report.derived.write_report", lambda *_: None)


def write(folder, ys=None):
    """An edge list, and a table of classes with a column of sites."""
    folder.mkdir(exist_ok=True)
    edges = [f"g{i},{u},{v}" for i, graph in enumerate(GRAPHS) for u, v in graph.edges]
    (folder / "edges.csv").write_text("\n".join(["graph,source,target", *edges]))
    rows = [f"g{i},{y},{SITES[i]}" for i, y in enumerate(ys or [graph.y for graph in GRAPHS])]
    (folder / "classes.csv").write_text("\n".join(["graph,label,site", *rows]))
    return folder / "edges.csv", "--labels", folder / "classes.csv"


@pytest.fixture
def data(tmp_path):
    return write(tmp_path / "data")


def names(folder):
    return {certificate.name for certificate in load_run(folder)}


def sites(folder):
    return {SITES[int(name[1:])] for name in names(folder)}


def test_folds_are_stored_summed_up_gated_and_resumed(cli, data, tmp_path, monkeypatch):
    out = tmp_path / "out"
    command = ("certify", *data, "--folds=3", "--samples=200", "--workers=1", "--out", out)
    first = cli(*command, "--seed=0", "--budget=delete=4")
    assert (first.status, first.err.count("Training WL")) == (0, 3), first.err
    runs = [load_run(out / f"fold-{i}") for i in (1, 2, 3)]
    assert sorted(c.name for run in runs for c in run) == sorted(f"g{i}" for i in range(36))
    each = [run.certified_accuracy({"delete": 4}) for run in runs]
    assert f"{statistics.mean(each):.3f} ± {statistics.stdev(each):.3f}" in first.out
    assert "Nadeau and Bengio" in first.out

    shutil.rmtree(out / "fold-3")
    write_lines(out / "fold-2", lines(out / "fold-2")[:5])
    assert "fold-3 is missing" in cli("report", out).err
    assert cli("verify", out).status == 1
    again = cli(*command, "--budget=delete=4")
    assert (again.out, again.err.count("Training WL")) == (first.out, 1)

    monkeypatch.setattr(models.WL, "fit", None)
    mean = statistics.mean(each)
    status, text, _ = cli(*command, f"--require=delete=4:{mean}", "--require=99:0.9", "--json")
    document = json.loads(text)
    assert (status, [each["met"] for each in document["requirements"]]) == (1, [True, False])
    found = document["figures"]["accuracy"]["delete=4"]
    floors = [max(run.baselines.values()) for run in runs]
    assert (found["value"]["folds"], found["floor"]["folds"]) == (each, floors)
    assert statistics.mean(found["interval"]) == pytest.approx(mean - statistics.mean(floors))

    for other in ("--folds=2", "--seed=1", "--samples=300", "--balanced", "--groups=site"):
        status, _, err = cli(*command, other)
        named = other.strip("-").split("=")[0] in err.partition("These differ")[2]
        assert (status, named, "Training" in err) == (2, True, False)
    assert "folds=3 (--folds 3)" in cli("certify", *data, "--out", out).err
    assert "already holds run.json" in cli(*command, "--out", out / "fold-1").err

    table = cli("report", out, out / "fold-1", "--table=csv", "--budget=delete=4").out
    (row,) = csv.DictReader(io.StringIO(table))
    assert (float(row["(anchored) out"]), float(row["(anchored) fold-1"])) == (
        pytest.approx(mean),
        each[0],
    )
    assert cli("report", out, "--table=latex", "--out", tmp_path / "t.tex").out == ""
    assert (tmp_path / "t.tex").read_text().startswith("\\begin{tabular}")
    own = out / "fold-1/summary.csv"
    assert cli("report", out, "--table=csv", "--out", own).status == 2
    assert "Give --table" in cli("report", out, "--by-class").err

    assert json.loads(cli("verify", out, "--json").out)["passed"]
    attack = cli(
        "attack",
        *data,
        "--run",
        out / "fold-2",
        "--queries=5",
        "--limit=1",
        "--samples=50",
        "--target=defended",
    )
    assert attack.status == 0, attack.err
    shutil.copytree(out / "fold-1", out / "fold-3", dirs_exist_ok=True)
    assert "fold-3 certifies the same graphs as fold-1" in cli("verify", out).out
    (out / "folds.json").write_text("{}")
    assert (cli("verify", out).status, "damaged" in cli("report", out).err) == (1, True)


def test_a_fold_without_a_class_is_pointed_out(cli, tmp_path):
    data = write(tmp_path / "data", [0] * 12 + [graph.y for graph in GRAPHS[12:]])
    done = cli("certify", *data, "--folds=3", "--groups=site", "--model=EdgeBlind", "--samples=10")
    assert "1 of the 3 folds lack a class" in done.err


def test_other_data_does_not_resume(cli, data, tmp_path):
    command = ("certify", *data, "--folds=2", "--model=EdgeBlind", "--samples=10", *QUICK)
    assert cli(*command, "--out", tmp_path / "out").status == 0
    write(tmp_path / "data", [1 - graph.y for graph in GRAPHS])
    assert "the data, or its groups" in cli(*command, "--out", tmp_path / "out").err


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", [("certify", *VERIFIED), ("defend", "--model=Additive", "--balanced", *QUICK)]
)
def test_nothing_is_chosen_on_a_test_fold(command, cli, tmp_path, monkeypatch):
    """With a site for each fold, new classes at one site leave that fold's graphs as they are."""

    def fold_of_first_site(name, ys):
        out = tmp_path / f"{name}-out"
        options = ("--folds=3", "--groups=site", "--out", out)
        status, _, err = cli(command[0], *write(tmp_path / name, ys), *command[1:], *options)
        assert status == 0, err
        found = {frozenset(sites(fold)): fold for fold in out.glob("fold-*")}
        assert sorted(map(len, found)) == [1, 1, 1]
        return found[frozenset(["site0"])]

    ys = [graph.y for graph in GRAPHS]
    folds = fold_of_first_site("a", ys), fold_of_first_site("b", [1 - y for y in ys[:12]] + ys[12:])
    before, after = map(load_run, folds)
    assert before.accuracy == pytest.approx(1 - after.accuracy)
    assert before.accuracy > 0.9
    answers = [{c.name: (c.prediction, c.certifies(1)) for c in run} for run in (before, after)]
    assert answers[0] == answers[1]
    # A defence's file holds the figures of all its candidates.
    assert len({(fold / "model.safetensors").read_bytes() for fold in folds}) == 1


def test_defend_does_not_choose_twice(cli, data, tmp_path, monkeypatch):
    out = tmp_path / "out"
    command = ("defend", *data, "--folds=2", "--model=EdgeBlind", "--workers=1", "--out", out)
    first = cli(*command, "--json")
    assert first.status == 0, first.err
    assert len(json.loads(first.out)["defences"]) == 2
    write_lines(out / "fold-2", lines(out / "fold-2")[:5])
    monkeypatch.setattr("graphcert._defending.api.defend", None)
    assert cli(*command, "--json").out == first.out
    assert "mean of 2 folds" in cli(*command).out
    assert "--budget (stored: any=1; now: any=2)" in cli(*command, "--budget=2").err
    assert cli("verify", out).status == 0


def test_a_trained_model_meets_the_split_by_groups_that_it_was_trained_with(cli, data, tmp_path):
    model, out = tmp_path / "wl.safetensors", tmp_path / "out"
    trained = cli("train", *data, "--groups=site", "--seed=3", "--balanced", "--out", model)
    assert "balanced," in trained.out
    command = ("certify", *data, "--model", model, "--method=partition", "--groups=site")
    assert "Give the seed= (--seed) of that split" in cli(*command).err
    status, _, err = cli(*command, "--seed=3", "--out", out)
    assert (status, "training graphs" in err, len(sites(out))) == (0, False, 1)
    for name in ("certify", "defend"):
        assert (
            "comes trained"
            in cli(name, *data, "--model", model, "--folds=2", "--out", tmp_path / name).err
        )
    assert "(--balanced) changes" in cli("certify", *data, "--model", model, "--balanced").err


@pytest.mark.slow
def test_split_takes_the_files_own(cli, tmp_path):
    for name, graphs in (("train", GRAPHS[:24]), ("val", GRAPHS[24:28]), ("test", GRAPHS[28:])):
        for i, graph in enumerate(graphs):
            (folder := tmp_path / "data" / name / f"class{graph.y}").mkdir(
                parents=True, exist_ok=True
            )
            rows = "".join(f"{u},{v}\n" for u, v in graph.edges)
            (folder / f"{name}{i}.csv").write_text(f"source,target\n{rows}")
    model, splits = tmp_path / "wl.safetensors", load(tmp_path / "data").splits
    assert cli("train", tmp_path / "data", "--split=test", "--out", model).status == 0
    for split, part in splits.items():
        options = ("--model", model, "--samples=10", "--json", "--split", split)
        status, out, _ = cli("certify", tmp_path / "data", *options)
        assert status == 2 * (split == "train")
        if not status:
            document = json.loads(out)
            assert [c["name"] for c in document["certificates"]] == [graph.name for graph in part]
            assert document["balanced"]["baselines"]["majority"] == 0.5
    assert "Did you mean 'test'" in cli("certify", tmp_path / "data", "--split=tset").err


def test_a_run_resumes_only_as_balanced_as_it_began(cli, data, tmp_path):
    command = ("certify", *data, "--samples=10", "--out", tmp_path / "out")
    assert "balanced  floor  share of graphs" in cli(*command, "--balanced").out
    assert "trained with balanced=" in cli(*command).err
    assert cli(*command, "--balanced").status == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--folds=1"], "--folds"),
        (["--folds=99"], "too few for 99 folds"),
        (["--folds=2", "--split=test"], "Give one of them"),
        (["--split=test"], "No split came with this data"),
        (["--groups=scaffold"], "needs the molecule"),
        (["--folds=2", "--task=node", "--per-class=2"], "makes one split"),
    ],
)
def test_a_bad_split_is_refused_before_training(options, cause, cli, tmp_path):
    status, out, err = cli("certify", write_tu(tmp_path / "TOY", GRAPHS), *options)
    assert (status, out, cause in err, "Training" in err) == (2, "", True, False)
