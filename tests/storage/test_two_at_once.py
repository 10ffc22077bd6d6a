"""Real processes that want one folder. Each waits at a gate, so the order is always the same."""

import os
import subprocess
import sys

import pytest

from graphcert import GraphCertError, Noise, Smoothed, tune
from tests.builders import sparse_or_dense, write_tu
from tests.runs import contents, is_dense
from tests.skewed import small_forests  # noqa: F401

pytestmark = pytest.mark.slow

GRAPHS = sparse_or_dense(16, labels=(0, 1))
PATIENCE = 300

GATED = """
import os, sys
from graphcert import models
from graphcert.models._floor import candidates

def gate():
    if os.environ.pop("GATED", None):
        print("waiting", flush=True)
        sys.stdin.read()

def useless(samples):
    gate()
    return [0] * len(samples)

if "GATED" in os.environ:
    candidates._TREES, fit = 5, models.VertexHistogram.fit
    models.VertexHistogram.fit = lambda *args, **options: gate() or fit(*args, **options)
untrained = models.VertexHistogram()
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Runs a command until it waits at the gate, or ends. Gives a call that lets it finish."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    write_tu(tmp_path / "TOY", GRAPHS)
    (tmp_path / "own.py").write_text(GATED)
    started = []

    def run(command):
        program = subprocess.Popen(
            [sys.executable, "-m", "graphcert", *command.split()],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            env={**os.environ, "GATED": "yes"},
        )
        started.append(program)
        any(line == "waiting\n" for line in program.stderr)

        def finish():
            program.communicate(timeout=PATIENCE)
            return program.returncode

        return finish

    yield run
    for program in started:
        with program:
            program.kill()


def test_of_two_defends_the_loser_leaves_the_winners_model(start, cli):
    first = start("defend TOY --model own.py:useless --seed 1 --workers 1 --out out")
    second = cli("defend", "TOY", "--model=Additive", "--seed=2", "--out=out")
    statuses, checked = (first(), second.status), cli("verify", "out")
    assert checked.status == 0, checked.out
    assert (statuses, "Another process" in second.err) == ((0, 2), True)


def test_of_two_equal_folds_the_loser_leaves_the_winners_seed(start, cli):
    command = "certify TOY --folds 2 --model own.py:untrained --samples 64 --workers 1 --out out"
    first, second = start(command), start(command)
    statuses, checked = (first(), second()), cli("verify", "out")
    assert checked.status == 0, checked.out
    assert statuses == (0, 2)
    again = cli(*command.split())
    assert (again.status, "Training" in again.err) == (0, False)


def test_a_folder_is_locked_before_its_first_file(start, cli, tmp_path):
    pytest.importorskip("optuna")
    tuned = tune(GRAPHS, is_dense, regions=Noise.uniform(), budget=1, trials=1, samples=200)
    smoothed = Smoothed(lambda samples: [[0.0, 0.0]] * len(samples), Noise.uniform(delete=0.1))
    tasks = [graph.replace(y=None, targets={"a": 0.5, "b": 1.5}) for graph in GRAPHS]
    start("tune TOY --model own.py:useless --out out")
    for command in ("certify TOY", "certify TOY --folds 2", "defend TOY", "tune TOY", "demo"):
        done = cli(*command.split(), "--out=out")
        assert (done.status, "Another process" in done.err) == (2, True), command
    for call in (
        lambda: tuned.save("out"),
        lambda: tuned.smoothed.certify(GRAPHS, samples=64, out="out"),
        lambda: smoothed.certify_tasks(tasks, samples=64, out="out"),
    ):
        with pytest.raises(GraphCertError, match="Another process"):
            call()
    assert contents(tmp_path / "out") == {}
