"""Faults of the machine exit with 2, name their cause, and cost nothing that is stored."""

import errno
import os
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from graphcert._errors import machine_fault
from tests.builders import sparse_or_dense, write_tu

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses the limits of Linux")

MODELS = """
import signal, numpy
from graphcert.models._model import Model

def greedy(samples):
    return numpy.zeros(2**37)

class Killed(Model):
    holds_the_gil = True

    def __call__(self, samples):
        return samples.offsets[1:] - samples.offsets[:-1] > 9

    def __reduce__(self):
        return signal.raise_signal, (signal.SIGKILL,)
"""


@pytest.fixture
def toy(tmp_path):
    return write_tu(tmp_path / "TOY", sparse_or_dense(10, labels=(0, 1)))


@contextmanager
def limited(kind, most):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (most, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


def test_a_model_that_does_not_fit_the_disk_leaves_the_old_one(cli, toy, tmp_path):
    command = ("train", toy, "--model=VertexHistogram", "--out", out := tmp_path / "kept" / "m")
    out.parent.mkdir()
    assert cli(*command).status == 0
    before = out.read_bytes()
    with limited(resource.RLIMIT_FSIZE, 100):
        done = cli(*command, "--force")
    assert (done.status, "File too large" in done.err) == (2, True)
    assert (out.read_bytes(), list(out.parent.iterdir())) == (before, [out])


@pytest.mark.slow
def test_a_report_that_does_not_fit_is_a_fault_though_the_run_is_kept(cli, toy, tmp_path):
    command = ("certify", toy, "--model=VertexHistogram", "--samples=64", "--out", tmp_path / "run")
    assert cli(*command).status == 0
    (tmp_path / "run/report.html").unlink()
    with limited(resource.RLIMIT_FSIZE, 10_000):
        done = cli(*command)
    assert (done.status, "File too large" in done.err) == (2, True)
    assert cli("verify", tmp_path / "run").status == 0


def test_a_folder_that_cannot_be_written(cli, toy):
    """Not even root may write in /proc."""
    for command in ("certify", "train"):
        done = cli(command, toy, "--model=VertexHistogram", "--out=/proc/graphcert")
        assert (done.status, "Cannot write /proc/graphcert" in done.err) == (2, True)


def test_a_lack_of_memory_is_not_blamed_on_the_model(cli, toy, tmp_path):
    (tmp_path / "own.py").write_text(MODELS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    with limited(resource.RLIMIT_AS, used + 2**33):
        done = cli("certify", toy, f"--model={tmp_path}/own.py:greedy")
    assert (done.status, "ran out of memory" in done.err) == (2, True)
    assert "must answer" not in done.err


def test_a_lack_of_memory_in_training_is_no_bug(cli, toy, tmp_path):
    pytest.importorskip("torch")
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    with limited(resource.RLIMIT_AS, used + 2**33):
        done = cli(
            "train", toy, "--model=GIN", "--set=hidden=100000000000", "--out", tmp_path / "m"
        )
    assert (done.status, "ran out of memory" in done.err) == (2, True)


@pytest.mark.slow
def test_a_worker_that_the_system_kills(cli, toy, tmp_path):
    (tmp_path / "own.py").write_text(MODELS)
    done = cli("predict", toy, f"--model={tmp_path}/own.py:Killed", "--workers=2", "--limit=1")
    assert (done.status, "SIGKILL" in done.err, "memory runs out" in done.err) == (2, True, True)


def test_only_the_machine_is_called_a_fault():
    for number in (errno.EACCES, errno.EROFS, errno.EDQUOT):
        cause = os.strerror(number)
        assert machine_fault(OSError(number, cause, "runs")).startswith(f"{cause}: runs.")
    assert machine_fault(FileNotFoundError(errno.ENOENT, "gone")) is None
    assert machine_fault(ValueError("out of memory")) is None
