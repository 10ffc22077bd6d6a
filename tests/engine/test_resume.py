import json
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from graphcert import GraphCertError, Noise, Region, load_run, pairs
from tests.builders import sparse_or_dense, write_tu
from tests.runs import (
    certify,
    contents,
    edit_header,
    growing,
    is_dense,
    lines,
    no_report,  # noqa: F401
    tallies,
    write_lines,
)

pytestmark = pytest.mark.usefixtures("no_report")

# It stalls from a chosen graph on, while a file exists, so that a test can pick its moment.
STALLING_MODEL = """
import os, pathlib, threading, time
import numpy as np

def model(samples):
    voting = threading.current_thread().name.startswith("graphcert")  # Not in the preflight.
    if voting and samples.num_nodes >= int(os.environ.get("STALL_AT", 99)):
        gate = pathlib.Path(os.environ["GATE"])
        gate.with_suffix(".reached").touch()
        while gate.exists():
            time.sleep(0.02)
    return np.diff(samples.offsets) % 3 // 2
"""


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends signals")
def test_a_process_that_is_killed_again_and_again_ends_with_the_votes_of_an_unbroken_run(
    tmp_path, cli
):
    (tmp_path / "stalling.py").write_text(STALLING_MODEL)
    data, out, gate = write_tu(tmp_path / "TOY", growing(30)), tmp_path / "out", tmp_path / "gate"
    command = ["certify", data, f"--model={tmp_path}/stalling.py:model", "--samples=3000"]
    journal, held = out / "certificates.jsonl", [0]
    for nodes, workers, how in [(11, 1, signal.SIGKILL), (19, 2, signal.SIGINT), (29, 3, 9)]:
        gate.touch()
        process = subprocess.Popen(
            [sys.executable, "-m", "graphcert", *command, f"--out={out}", f"--workers={workers}"],
            env={**os.environ, "STALL_AT": str(nodes), "GATE": str(gate)},
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        try:
            deadline = time.monotonic() + 120
            while not gate.with_suffix(".reached").exists():
                assert process.poll() is None, process.stderr.read()
                assert time.monotonic() < deadline
                time.sleep(0.02)
            second = cli(*command, "--out", out)
            assert (second.status, "Another process" in second.err) == (2, True)
            process.send_signal(how)
            gate.unlink()
            said = process.communicate(timeout=60)[1]
        finally:
            process.kill()
        gate.with_suffix(".reached").unlink()
        assert process.returncode != 0
        assert "Traceback" not in said
        assert ("the same command resumes" in said) == (how == signal.SIGINT)
        held.append(len(lines(out)))
        assert held[-2] < held[-1] < 30
        journal.write_bytes(journal.read_bytes()[:-40])

    seed = json.loads((out / "run.json").read_text())["seed"]
    assert cli(*command, "--out", out, "--workers=4").status == 0
    assert cli(*command, "--out", tmp_path / "unbroken", "--seed", seed).status == 0
    assert journal.read_bytes() == (tmp_path / "unbroken/certificates.jsonl").read_bytes()
    assert len({tuple(line["votes"]) for line in lines(out)}) > 20


def test_a_full_disk_loses_nothing(tmp_path):
    resource = pytest.importorskip("resource")
    unbroken, limits = certify(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000, limits[1]))
    try:
        with pytest.raises(
            GraphCertError, match=r"Cannot write .* [1-7] of 8 graphs (is|are) kept"
        ):
            certify(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert tallies(certify(tmp_path)) == tallies(unbroken)


def fails_on_demand(samples):
    voting = threading.current_thread().name.startswith("graphcert")  # Not in the preflight.
    if voting and samples.num_nodes in json.loads(os.environ["FAIL_ON"]):
        raise MemoryError("out of memory")
    return is_dense(samples)


@pytest.mark.parametrize("workers", [1, 3])
def test_a_failure_names_the_graph_and_only_the_rest_is_done_again(tmp_path, monkeypatch, workers):
    monkeypatch.setenv("FAIL_ON", "[11]")
    with pytest.raises(GraphCertError, match=r"graph 5 \('g5'\).*MemoryError.*graphs are kept"):
        certify(tmp_path, model=fails_on_demand, workers=workers, seed=None)
    assert {line["index"] for line in lines(tmp_path)} >= set(range(5))
    monkeypatch.setenv("FAIL_ON", "[6, 7, 8, 9, 10]")
    run = certify(tmp_path, model=fails_on_demand, seed=None)
    assert tallies(run) == tallies(certify(seed=run.seed))


def test_a_start_that_stored_nothing_does_not_block_the_mended_model(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIL_ON", str(list(range(20))))
    with pytest.raises(GraphCertError, match="MemoryError"):
        certify(tmp_path, model=fails_on_demand)
    assert (tmp_path / "run.json").exists()
    assert tallies(certify(tmp_path)) == tallies(certify())


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"samples": 601}, r"samples \(stored: 600; now: 601\)"),
        ({"alpha": 0.02}, "alpha"),
        ({"seed": 2}, "seed"),
        ({"until": 1}, "until"),
        ({"deterministic": False}, "deterministic"),
        ({"noise": Noise.uniform(add=0.05, delete=0.3 + 1e-12)}, "the noise"),
        ({"graphs": growing()[::-1]}, "the data"),
        ({"graphs": growing(7)}, "the number of graphs"),
        ({"model": lambda samples: 1 - is_dense(samples)}, "the model"),
        ({"baselines": growing()}, "the training graphs"),
    ],
)
def test_another_run_is_refused_by_name(tmp_path, change, named):
    certify(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(GraphCertError, match=f"These differ: {named}"):
        certify(tmp_path, **change)
    assert contents(tmp_path) == before


def test_another_rule_function_or_sampler_is_refused(tmp_path):
    def noise(cut):
        return Noise([Region("a", pairs.where(lambda nodes, u, v: u < cut), flip=0.2)])

    certify(tmp_path, noise=noise(2))
    with pytest.raises(GraphCertError, match="functions that choose regions"):
        certify(tmp_path, noise=noise(3))
    edit_header(tmp_path, versions={"sampler": "0"})
    with pytest.raises(GraphCertError, match="sampler's version"):
        certify(tmp_path, noise=noise(2))


def test_a_finished_run_is_returned_untouched(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIL_ON", "[]")
    first = certify(tmp_path, model=fails_on_demand)
    written = {name: (tmp_path / name).stat().st_mtime_ns for name in contents(tmp_path)}
    monkeypatch.setenv("FAIL_ON", str(list(range(20))))
    assert tallies(certify(tmp_path, model=fails_on_demand, seed=None)) == tallies(first)
    assert {name: (tmp_path / name).stat().st_mtime_ns for name in written} == written


@pytest.mark.slow
def test_a_built_in_model_is_kept_and_not_trained_again(tmp_path, cli):
    data, out = write_tu(tmp_path / "TOY", sparse_or_dense(labels=(-1, 1))), tmp_path / "out"
    command = ("certify", data, "--samples=500", "--noise=flip=0.3", "--undirected", "--out", out)
    assert "Training" in cli(*command).err
    whole = contents(out)
    write_lines(out, lines(out)[2:5])
    status, _, err = cli(*command, "--workers=1")
    assert (status, "Training" in err, contents(out)) == (0, False, whole)
    for option, named in [("--model=VertexHistogram", "the model"), ("--seed=1", "seed")]:
        status, _, err = cli(*command, option)
        assert (status, f"These differ: {named}" in err) == (2, True)

    # Without the file, the recorded seed gives the same split and weights.
    (out / "model.safetensors").unlink()
    write_lines(out, lines(out)[:3])
    assert (cli(*command).status, contents(out)) == (0, whole)
    recorded = load_run(out).settings.command.split()
    assert cli(*recorded[1:], "--out", tmp_path / "repeated").status == 0
    assert contents(tmp_path / "repeated") == whole
