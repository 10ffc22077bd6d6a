"""No input and no stored run is written over, and any other file only with --force."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from graphcert import GraphCertError, Noise, Smoothed, load_defence, load_run, models, tune
from graphcert._results.storage.manifests import DefenceManifest
from tests.builders import sparse_or_dense, write_tu
from tests.runs import contents
from tests.skewed import small_forests  # noqa: F401

GRAPHS = sparse_or_dense(16, labels=(0, 1))
NOISE = Noise.uniform(delete=0.3)
MINE = "<!doctype html><title>My graphcert report</title>"

TRAIN = "train TOY --model VertexHistogram"
CERTIFY = "certify TOY --model VertexHistogram --samples 64"
DEFEND = "defend TOY --model VertexHistogram --seconds 0.001"
TASKS = "certify tasks.csv --targets a,b --model EdgeBlind --samples 64"
TUNE = "tune TOY --model VertexHistogram --regions uniform --budget 1 --trials 1 --samples 200"
SWEEP = "tune TOY --model VertexHistogram --sweep labels --trials 6"


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    write_tu(folder / "TOY", GRAPHS)
    model = models.VertexHistogram().fit(GRAPHS)
    Smoothed(model, NOISE).certify(GRAPHS, samples=64, out=folder / "run")
    NOISE.save(folder / "noise.toml")
    rows = [f"{g},{u},{u + 1},{g % 2},{g % 3 % 2}\n" for g in range(12) for u in range(2 + g % 2)]
    (folder / "tasks.csv").write_text("graph,source,target,a,b\n" + "".join(rows))
    (folder / "labels.csv").write_text("label\n" + "0\n1\n" * 8)
    (folder / "net.cites").write_text("a b\n")
    (folder / "net.content").write_text("a 1 x\nb 0 y\n")
    return folder


@pytest.fixture
def do(prepared, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "here"))
    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.setenv("HOME", str(Path.cwd()))
    return lambda command: cli(*command.split())


def everything():
    return {path: path.read_bytes() for path in Path().rglob("[!.]*") if path.is_file()}


def refused(do, command, words):
    """Before the long work, and with no file changed."""
    before, done = everything(), do(command)
    assert (done.status, everything() == before) == (2, True), done.err
    assert words in done.err
    assert not any(work in done.err for work in ("Training", "Choosing", "Tuning on"))


@pytest.mark.slow
@pytest.mark.parametrize("force", ["", "--force"])
@pytest.mark.parametrize(
    "command",
    [
        "train tasks.csv --targets a --out tasks.csv",
        "train ~/tasks.csv --targets a --out TOY/../tasks.csv",
        "train net.cites --task node --out net.content",
        f"{TRAIN} --out TOY/TOY_A.txt",
        f"{TRAIN} --out soft",
        f"{TRAIN} --out hard",
        f"{TRAIN} --labels labels.csv --out labels.csv",
        f"{TRAIN} --nodes labels.csv --out labels.csv",
        f"{TRAIN} --noise noise.toml --out noise.toml",
        "train TOY --budget 1 --regions noise.toml --out noise.toml",
        "tune TOY --regions noise.toml --budget 1 --out .",
        "defend TOY --model own/model.safetensors --out own",
        "certify own/summary.csv --targets a --out own",
    ],
)
def test_an_input_is_never_replaced(do, command, force):
    Path("soft").symlink_to("TOY/TOY_A.txt")
    Path("hard").hardlink_to("TOY/TOY_A.txt")
    Path("own").mkdir()
    if "summary.csv" in command:
        shutil.copy("tasks.csv", "own/summary.csv")
    models.VertexHistogram().fit(sparse_or_dense(4, labels=(0, 1), directed=True)).save(
        "own/model.safetensors"
    )
    refused(do, f"{command} {force}", "is an input")


@pytest.mark.parametrize("force", ["", "--force"])
@pytest.mark.parametrize(
    "command",
    [
        *(f"{TRAIN} --out run/{name}" for name in ("model.safetensors", "run.json")),
        *(f"{TRAIN} --out run/{name}" for name in ("certificates.jsonl", "attacks.jsonl")),
        f"{TRAIN} --out link.html",
        "report run --out link.html",
        "report run --table csv --out run/summary.csv",
        f"{TUNE} --out run",
        f"{DEFEND} --out run",
        f"{CERTIFY} --folds 2 --out run",
    ],
)
def test_a_runs_record_is_never_replaced(do, command, force):
    Path("link.html").symlink_to("run/certificates.jsonl")
    refused(
        do,
        f"{command} {force}",
        "run.json" if "--folds" in command or "defend" in command else "stored run",
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "name"),
    [
        (f"{TRAIN} --out out/m", "m"),
        ("report run --out out/page.html", "page.html"),
        ("report run --out out", "report.html"),
        ("report run --table csv --out out/t.csv", "t.csv"),
        (f"{CERTIFY} --out out", "summary.csv"),
        (f"{CERTIFY} --folds 2 --out out", "report.html"),
        (f"{TASKS} --out out", "summary.csv"),
        (f"{DEFEND} --out out", "model.safetensors"),
        (f"{TUNE} --out out", "tuning.png"),
        (f"{SWEEP} --out out", "label-0-1.toml"),
    ],
)
def test_another_file_needs_force(do, command, name):
    if command.startswith(TUNE):
        pytest.importorskip("optuna")
    (mine := Path("out", name)).parent.mkdir()
    mine.write_text(MINE)
    refused(do, command, "--force")
    done = do(f"{command} --force")
    assert (done.status, mine.read_bytes() == MINE.encode()) == (0, False), done.err
    if command.startswith(("certify", "defend")):
        assert not any(b"--force" in content for content in everything().values())
        before = everything()
        assert [do(command).status, do(f"{command} --force").status] == [0, 0]
        assert everything() == before


@pytest.mark.slow
def test_force_replaces_a_stray_model_unless_it_is_the_input(do):
    Path("out").mkdir()
    assert do(f"{TRAIN} --out out/model.safetensors").status == 0
    before = Path("out/model.safetensors").read_bytes()
    done = do("certify TOY --model out/model.safetensors --noise flip=0.1 --out out --force")
    assert (done.status, Path("out/model.safetensors").read_bytes()) == (2, before)
    assert do("certify TOY --model EdgeBlind --samples 64 --out out --force").status == 0
    assert do("verify out").status == 0


@pytest.mark.slow
def test_only_our_own_reports_are_replaced_unasked(do):
    assert [do(f"report run{out}").status for out in ("", *[" --out report.html"] * 2)] == [0] * 3
    assert do(f"{CERTIFY} --out .").status == 0
    Path("run/report.html").write_text(MINE)
    refused(do, "report run", "--force")
    Path("site").mkdir()
    Path("site/report.html").write_text(MINE)
    refused(do, "demo --out site", "--force")


def test_an_attack_leaves_a_page_that_is_not_its_report(do):
    assert do(f"{CERTIFY} --out out").status == 0
    Path("out/report.html").write_text(MINE)
    done = do("attack TOY --run out --queries 2 --samples 64 --target defended")
    assert (done.status, Path("out/report.html").read_text()) == (2, MINE)
    assert Path("out/attacks.jsonl").stat().st_size


def test_a_run_inside_its_data_resumes(do):
    assert [do(f"{CERTIFY} --out TOY/run").status for _ in range(2)] == [0, 0]


def test_the_library_takes_no_file_of_the_users_for_a_runs(do):
    smoothed = Smoothed(lambda samples: [[0.0, 0.0]] * len(samples), NOISE)
    tasks = [graph.replace(y=None, targets={"a": 0.5, "b": 1.5}) for graph in GRAPHS]
    for name, call in [
        ("summary.csv", smoothed.certify_tasks),
        ("probes.json", smoothed.certify),
        ("attacks.jsonl", smoothed.certify),
    ]:
        (folder := Path(name).with_suffix("")).mkdir()
        (folder / name).write_text(MINE)
        with pytest.raises(GraphCertError, match=name):
            call(tasks, samples=64, out=folder)
        assert contents(folder) == {name: MINE.encode()}


@pytest.mark.slow
def test_the_library_replaces_files_but_no_runs_record(do):
    pytest.importorskip("optuna")
    run, other, before = load_run("run"), models.EdgeBlind().fit(GRAPHS), contents(Path("run"))
    Path("run.json").write_text("{}")  # Another program's.
    for save in (other.save, Smoothed(other, NOISE).save, NOISE.save, run.report):
        for name in ("model.safetensors", "run.json", "certificates.jsonl"):
            with pytest.raises(GraphCertError, match="stored run"):
                save(f"run/{name}")
        save("model.safetensors")
    tuned = tune(GRAPHS, other, regions=NOISE, budget=1, trials=1, samples=200)
    with pytest.raises(GraphCertError, match="stored run"):
        tuned.save("run")
    assert contents(Path("run")) == before

    for _ in range(2):  # A script that is run again saves the same bytes.
        tuned.save("tuned")
        tuned.smoothed.certify(GRAPHS, samples=64, out="tuned")


def test_a_finished_defend_prints_again_and_mends_its_report(do):
    first, before = do(f"{DEFEND} --out out"), contents(Path("out"))
    Path("out/report.html").unlink()
    again = do(f"{DEFEND} --out out")
    assert (again.status, again.out, "Choosing" in again.err) == (0, first.out, False)
    assert contents(Path("out")).keys() == before.keys()
    refused(do, f"{DEFEND} --out out --budget 2 --force", "These differ: --budget")


def test_a_defend_that_an_earlier_release_left_unfinished_resumes(do):
    assert do(f"{DEFEND} --out out").status == 0
    now = json.loads(Path("out/defence.json").read_text())
    old = {**now["settings"], "--seed": now["seed"], "the graphs": now["data"]}
    Path("out/defence.json").rename("out/.unfinished.json").write_text(json.dumps(old))
    Path("out/certificates.jsonl").write_text("")
    assert do(f"{DEFEND} --out out").status == 0
    assert load_defence("out/model.safetensors").budget == {"any": 1}


def test_a_defence_with_its_settings_side_by_side_keeps_its_models_fingerprint(tmp_path):
    old = {"--seed": 0, "--budget": "any=1", "the graphs": [], "the model's code or weights": "ab"}
    (tmp_path / "defence.json").write_text(json.dumps(old))
    stored = DefenceManifest.read(tmp_path)
    assert DefenceManifest(0, [], "ab", {"--budget": "any=1"}).differences(stored) == []
    assert DefenceManifest(0, [], "cd", {"--budget": "any=1"}).differences(stored)


@pytest.mark.slow
def test_a_defend_of_the_users_model_resumes_only_with_that_model(do):
    code = "def model(samples):\n    return samples.offsets[1:] - samples.offsets[:-1] > {}\n"
    command = "defend TOY --model own.py:model --workers 1 --out out"
    Path("own.py").write_text(code.format(15))
    first, again = do(command), do(command)
    assert (first.status, again.status, again.out) == (0, 0, first.out)
    Path("own.py").write_text(code.format(16))
    refused(do, command, "the model's code")
