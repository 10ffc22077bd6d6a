"""The real program, with a model that prints, a machine that fails, and a user who interrupts."""

import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import redirect_stdout, suppress

import pytest

from graphcert import load_run
from tests.builders import write_tu
from tests.runs import growing

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="uses devices and limits of Linux"),
]

PROGRAM = [sys.executable, "-m", "graphcert"]
PATIENCE = 120

NOISY = """
import atexit, ctypes, os, subprocess, sys
from graphcert.models._model import Model

def shout(when):
    print(when, "print")
    print(when, "original", file=sys.__stdout__)
    os.write(1, f"{when} descriptor\\n".encode())
    ctypes.CDLL(None).puts(f"{when} C".encode())
    subprocess.run(["echo", when, "child"])

shout("import")
atexit.register(print, "at exit")
PARENT, said = os.getpid(), set()

class Noisy(Model):
    holds_the_gil = True

    def __call__(self, samples):
        if (when := "preflight" if os.getpid() == PARENT else "worker") not in said:
            said.add(when)
            shout(when)
        return samples.offsets[1:] - samples.offsets[:-1] > 9

model = Noisy()
"""

STUCK = """
import hashlib, os
from threading import current_thread, main_thread

def model(samples):
    if samples.num_nodes == 14 and "STUCK" in os.environ and current_thread() != main_thread():
        print("stuck", flush=True)
        hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)  # Many minutes in one call of C.
    return samples.offsets[1:] - samples.offsets[:-1] > 9
"""


def certifying(folder, code, *options):
    (folder / "own.py").write_text(code)
    data = write_tu(folder / "TOY", growing(9))
    return ["certify", str(data), f"--model={folder}/own.py:model", "--samples=64", *options]


def test_nothing_that_a_model_prints_reaches_the_json(tmp_path):
    command = certifying(tmp_path, NOISY, "--workers=2", "--limit=2", "--json")
    done = subprocess.run([*PROGRAM, *command], capture_output=True, text=True, timeout=PATIENCE)
    assert json.loads(done.stdout)["graphs"] == 2
    for when in ("import", "preflight", "worker"):
        for way in ("print", "original", "descriptor", "child"):
            assert f"{when} {way}" in done.stderr
    assert {"import C", "at exit"} <= {*done.stderr.splitlines()}


def full_disk():
    return os.open("/dev/full", os.O_WRONLY), "No space left"


def closed_pipe():
    unread, pipe = os.pipe()
    os.close(unread)
    return pipe, "Broken pipe"


@pytest.mark.parametrize("fault", [full_disk, closed_pipe])
def test_help_that_cannot_be_written_is_no_bug_and_no_failed_check(fault):
    output, cause = fault()
    done = subprocess.run([*PROGRAM, "--help"], stdout=output, stderr=subprocess.PIPE, text=True)
    os.close(output)
    assert (done.returncode, cause in done.stderr, done.stderr.count("\n")) == (2, True, 1)


@pytest.mark.parametrize("fault", [full_disk, closed_pipe])
def test_nor_are_results(fault, cli):
    output, cause = fault()
    with suppress(OSError), os.fdopen(output, "w") as stream, redirect_stdout(stream):
        done = cli("plan", "--noise=flip=0.1", "--json")
    assert (done.status, f"standard output: {cause}" in done.err) == (2, True)


def test_the_status_survives_a_full_standard_error():
    with open("/dev/full", "w") as full:  # noqa: PTH123
        assert subprocess.run([*PROGRAM, "--version"], stdout=full, stderr=full).returncode == 2


def read_until(terminal, words):
    shown, deadline = b"", time.monotonic() + PATIENCE
    while words not in shown and time.monotonic() < deadline:
        shown += os.read(terminal, 4096) if select.select([terminal], [], [], 1)[0] else b""
    return shown


def test_ctrl_c_ends_compiled_code_and_the_run_resumes(tmp_path, cli):
    command = certifying(tmp_path, STUCK, "--workers=1", f"--out={tmp_path}/run")
    terminal, own = os.openpty()
    with subprocess.Popen(
        [*PROGRAM, *command],
        stdout=own,
        stderr=own,
        env={**os.environ, "STUCK": "", "TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as program:
        try:
            assert b"Checking the model" in read_until(terminal, b"stuck")
            program.send_signal(signal.SIGINT)
            assert b"\x1b[?25hInterrupted" in read_until(terminal, b"resumes")
            assert program.wait(PATIENCE) == 130
        finally:
            program.kill()
            os.close(own)
            os.close(terminal)
    resumed = cli(*command)
    assert (resumed.status, "of 9 graphs already" in resumed.err) == (0, True)
    assert len(load_run(tmp_path / "run")) == 9


# NumPy calls this for each of the booster's buffers, and makes a ValueError of what it raises.
IN_BOOSTING = """
import signal, sys
from graphcert._cli import main
from graphcert.models._floor import candidates
try:
    from numpy._core import _internal
except ImportError:
    from numpy.core import _internal

def parse(spec, parse=_internal._dtype_from_pep3118):
    if "sum_gradients" in spec:
        print("interrupted", file=sys.__stdout__, flush=True)
        signal.raise_signal(signal.SIGINT)
    return parse(spec)

signal.signal(signal.SIGINT, signal.default_int_handler)
_internal._dtype_from_pep3118, candidates._TREES = parse, 2
main()
"""

CONVERTS = """
import signal

def model(samples):
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        pass
    raise RuntimeError("release unlocked lock")
"""


def test_ctrl_c_in_boosting_is_no_bug(tmp_path):
    data = write_tu(tmp_path / "TOY", growing(20))
    command = ["certify", data, "--model=EdgeBlind", "--samples=64", f"--out={tmp_path}/run"]
    done = subprocess.run([sys.executable, "-c", IN_BOOSTING, *command], capture_output=True)
    if done.returncode == 0 and b"interrupted" not in done.stdout + done.stderr:
        pytest.skip("this scikit-learn's booster does not have NumPy parse its buffers")
    assert (done.returncode, b"resumes" in done.stderr) == (130, True), done.stderr.decode()


def test_nor_is_it_a_fault_of_the_model(tmp_path):
    done = subprocess.run(
        [*PROGRAM, *certifying(tmp_path, CONVERTS)],
        capture_output=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (done.returncode, b"Error" in done.stderr) == (130, False)
