"""Long steps show on a terminal, and a `defend` that is stopped resumes."""

import signal

import pytest

from graphcert import Noise, Smoothed, load_run, models
from graphcert._results.storage.writing import Store
from tests.builders import sparse_or_dense, write_tu

GRAPHS = sparse_or_dense(12, labels=(0, 1))


@pytest.fixture
def terminal(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    return lambda: capsys.readouterr().err


def test_training_the_preflight_and_the_floor_show_unless_progress_is_off(terminal):
    smoothed = Smoothed(models.VertexHistogram().fit(GRAPHS), Noise.uniform(delete=0.3))
    assert "Training VertexHistogram" in terminal()
    smoothed.certify(GRAPHS, samples=64, baselines=GRAPHS)
    shown = terminal()
    assert all(step in shown for step in ("Checking the model", "edge-blind floor", "Certifying"))
    smoothed.certify(GRAPHS, samples=64, baselines=GRAPHS, progress=False)
    assert not terminal()


def test_nothing_shows_without_a_terminal(capsys):
    models.VertexHistogram().fit(GRAPHS)
    assert capsys.readouterr() == ("", "")


@pytest.mark.slow
def test_a_defend_that_is_stopped_resumes_and_takes_no_other_settings(cli, tmp_path, monkeypatch):
    data, out, add = write_tu(tmp_path / "TOY", GRAPHS), tmp_path / "out", Store.add
    command = ("defend", data, "--model=VertexHistogram", "--seconds=0.001", "--out", out)

    def add_then_interrupt(*arguments):
        add(*arguments)
        signal.default_int_handler(signal.SIGINT, None)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "add", add_then_interrupt)
        stopped = cli(*command)
    assert (stopped.status, "the same command resumes" in stopped.err) == (130, True)
    other = cli(*command, "--budget=2")
    assert (other.status, "These differ: --budget" in other.err) == (2, True)
    resumed = cli(*command)
    assert (resumed.status, "Choosing" in resumed.err) == (0, False)
    assert len(load_run(out)) > 1
    assert cli(*command).out == resumed.out
