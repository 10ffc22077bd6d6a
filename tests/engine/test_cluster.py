import json
import os
import socket
import threading
import time
import warnings

import numpy as np
import pytest

from graphcert import GraphCertError, GraphCertWarning
from graphcert._engine import cluster
from tests.builders import sparse_or_dense, write_tu
from tests.runs import certify, growing, is_dense, tallies

distributed = pytest.importorskip("distributed")


def test_a_cluster_gives_the_votes_of_threads_though_a_worker_is_killed(client, tmp_path):
    here, victim, log = os.getpid(), tmp_path / "victim", tmp_path / "arrivals"

    def arrive():
        with log.open("a") as file:
            print(os.getpid(), file=file)
        return Model()

    class Model:
        def __call__(self, samples):
            if samples.num_nodes == 12 and os.getpid() != here and not victim.exists():
                victim.write_text(str(os.getpid()))
                os.kill(os.getpid(), 9)
            return np.diff(samples.offsets) % 3 // 2

        def __reduce__(self):
            return arrive, ()

    options = {"model": Model(), "graphs": growing(12), "samples": 2_000}
    before = set(client.run(os.getpid).values())
    assert tallies(certify(executor=client, **options)) == tallies(certify(**options))
    assert int(victim.read_text()) in before
    arrivals = log.read_text().split()
    assert len(arrivals) == len(set(arrivals)) >= 2
    plugins = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.worker_plugins))
    assert not [name for name in plugins if "graphcert" in name]


def test_tasks_in_flight_are_bounded_and_only_counts_return(client, monkeypatch):
    futures, most, submit = [], [], client.submit

    def watched(*arguments, **options):
        futures.append(submit(*arguments, **options))
        most.append(sum(not future.done() for future in futures))
        return futures[-1]

    monkeypatch.setattr(client, "submit", watched)
    options = {"model": lambda s: np.diff(s.offsets) % 2, "graphs": growing(12), "until": 1}
    assert tallies(certify(executor=client, **options)) == tallies(certify(**options))
    assert max(most) <= 4 < len(futures)
    assert all(set(votes) <= {0, 1} for (votes, _), _ in client.gather(futures))


def test_failures_and_models_that_cannot_be_copied_are_explained(client):
    here = os.getpid()
    with pytest.raises(GraphCertError, match=r"On graph 0 \('g0'\).*ZeroDivisionError"):
        certify(
            model=lambda samples: is_dense(samples) if os.getpid() == here else 1 / 0,
            graphs=growing(1),
            executor=client,
        )
    with pytest.raises(GraphCertError, match="replay the same random numbers"):
        certify(executor=client, deterministic=False)
    lock = threading.Lock()
    with pytest.raises(GraphCertError, match="cannot be sent"):
        certify(model=lambda samples: lock and is_dense(samples), executor=client)


def test_the_command_line_takes_a_schedulers_address(client, cli, tmp_path):
    data = write_tu(tmp_path / "TOY", sparse_or_dense(labels=(-1, 1)))
    command = ("certify", data, "--samples=500", "--seed=0", "--noise=flip=0.3", "--json")
    remote = cli(*command, "--scheduler", client.scheduler.address)
    assert json.loads(remote.out) == json.loads(cli(*command).out)


@pytest.mark.slow
def test_a_scheduler_that_does_not_answer_is_bad_input(cli, tmp_path):
    import dask

    data = write_tu(tmp_path / "TOY", growing())
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        status, _, err = cli("certify", data, "--scheduler", address)
    assert (status, "No Dask scheduler answers" in err, "Training" in err) == (2, True, False)


PATIENCE = "distributed.scheduler.no-workers-timeout"


@pytest.fixture
def small(monkeypatch):
    """A real cluster whose one worker lives in this process, and so comes and goes quickly."""
    monkeypatch.setattr(cluster, "_RECOUNT_SECONDS", 0.02)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=1, processes=False, protocol="tcp", scheduler_kwargs=scheduler, **options
        ) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


def lose_the_worker(client, monkeypatch, after):
    submit, sent = client.submit, []

    def counted(*arguments, **options):
        if len(sent) == after:
            client.cluster.scale(0)
            while client.nthreads():
                time.sleep(0.01)
        sent.append(None)
        return submit(*arguments, **options)

    monkeypatch.setattr(client, "submit", counted)


@pytest.mark.slow
def test_a_run_without_workers_says_so_gives_up_and_resumes(small, monkeypatch, tmp_path):
    import dask

    options = {"graphs": growing(12), "executor": small, "out": tmp_path / "run"}
    lose_the_worker(small, monkeypatch, after=10)
    with dask.config.set({PATIENCE: "200ms"}):
        with (
            pytest.warns(GraphCertWarning, match="No Dask worker is left. Waiting for 0.2 s"),
            pytest.raises(
                GraphCertError, match=r"no worker for 0.2 s.* of 12 graphs (is|are) kept"
            ),
        ):
            certify(**options)
        with (
            pytest.warns(GraphCertWarning, match="no workers yet"),
            pytest.raises(GraphCertError, match="no worker for"),
        ):
            certify(**options)
    small.cluster.scale(1)
    small.wait_for_workers(1)
    assert tallies(certify(**options)) == tallies(certify(graphs=growing(12)))


@pytest.mark.slow
def test_a_run_goes_on_when_a_worker_comes_in_time(small, monkeypatch):
    heard = []

    def answer(message, *_):
        if "No Dask worker is left. Waiting for 10 minutes" in str(message):
            heard.append(small.cluster.scale(1))

    lose_the_worker(small, monkeypatch, after=3)
    with warnings.catch_warnings(action="always"):
        warnings.showwarning = answer
        run = certify(graphs=growing(6), executor=small)
    assert (len(heard), tallies(run)) == (1, tallies(certify(graphs=growing(6))))
