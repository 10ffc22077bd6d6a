import multiprocessing
import os
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from graphcert import GraphCertError
from graphcert.models._model import Model
from tests.runs import certify, growing, is_dense, tallies


def unshareable(log=None, fatal=False):
    """The class is local, so it travels by value, as one from a notebook does."""

    class Unshareable(Model):
        holds_the_gil = True
        busy = False

        def __call__(self, samples):
            assert not self.busy, "two threads share the model"
            self.busy = True
            time.sleep(0.001)
            self.busy = False
            return is_dense(samples)

        def __reduce__(self):
            return arrive, (type(self),)

    def arrive(kind):
        if fatal:
            os._exit(1)
        with log.open("a") as file:
            print(os.getpid(), file=file)
        return kind()

    return Unshareable()


@pytest.mark.slow
def test_a_model_that_holds_the_gil_goes_to_each_process_once(tmp_path):
    log = tmp_path / "arrivals"
    assert tallies(certify(model=unshareable(log), workers=2)) == tallies(certify())
    arrivals = log.read_text().split()
    assert 1 <= len(arrivals) == len(set(arrivals)) <= 2
    assert str(os.getpid()) not in arrivals


@pytest.mark.slow
def test_a_worker_process_that_dies_is_reported():
    with pytest.raises(GraphCertError, match=r"On graph \d.*workers were lost"):
        certify(model=unshareable(fatal=True), workers=2)


def test_a_users_threads_take_turns_with_such_a_model():
    with ThreadPoolExecutor(4) as threads:
        run = certify(model=unshareable(), executor=threads, workers=4)
    assert tallies(run) == tallies(certify())
    with pytest.raises(GraphCertError, match="after shutdown"):
        certify(executor=threads)


@pytest.mark.slow
def test_a_users_processes_get_even_a_lambda_but_no_random_model():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        run = certify(model=lambda samples: is_dense(samples), executor=processes)
        assert tallies(run) == tallies(certify())
        with pytest.raises(GraphCertError, match="replay the same random numbers"):
            certify(executor=processes, deterministic=False)
        lock = threading.Lock()
        with pytest.raises(GraphCertError, match="cannot be sent"):
            certify(model=lambda samples: lock and is_dense(samples), executor=processes)


def test_a_random_model_is_never_copied():
    with pytest.raises(GraphCertError, match="replay the same random numbers"):
        certify(model=unshareable(), deterministic=False, workers=2)
    assert len(certify(model=unshareable(fatal=True), deterministic=False)) == 8


def test_blas_is_limited_while_threads_vote_and_restored_afterwards():
    def blas_threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    def model(samples):
        seen.append(blas_threads())
        return is_dense(samples)

    certify(graphs=growing(1))  # Loads whichever libraries voting needs.
    seen = []
    with threadpool_limits(2, "blas"):
        if blas_threads() != {2}:
            pytest.skip("this BLAS has no threads")
        certify(model=model, graphs=growing(1), samples=64, workers=2 * os.cpu_count())
        assert (seen[-1], blas_threads()) == ({1}, {2})
