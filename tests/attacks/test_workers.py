"""Attacks find the same wherever they run."""

import multiprocessing
import os
import threading
from concurrent.futures import ProcessPoolExecutor

import pytest

from graphcert import GraphCertError, Noise, Region, Smoothed, attack, pairs
from graphcert.models._model import Function
from tests.builders import random_graph

pytestmark = pytest.mark.slow

GRAPHS = [random_graph(7, 0.3 + i / 20, seed=i, y=i % 2) for i in range(6)]
NOISE = Noise([Region("low", pairs.where(lambda nodes, u, v: u < 3), flip=0.05), Region("rest")])


def is_dense(samples):
    return (samples.dense().sum(axis=(1, 2)) > 18).astype(int)


def found(model=is_dense, **where):
    options = {"seed": 0, "queries": 100, "samples": 500, **where}
    smoothed = attack(Smoothed(model, NOISE), GRAPHS, {"low": 3}, **options)
    base = attack(model, GRAPHS, {"low": 1}, noise=NOISE, **options)
    assert smoothed.broken and {"broken", "robust"} == {finding.status for finding in base}
    return [(f.status, f.added, f.deleted, f.votes, f.queries) for f in (*smoothed, *base)]


class Alone(Function):
    holds_the_gil = True


def test_on_dask_and_on_a_users_processes(client):
    assert found(executor=client) == found(workers=1)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        assert found(executor=processes) == found(workers=1)


def test_a_model_that_holds_the_gil_gets_processes(tmp_path):
    def logged(samples):
        (tmp_path / str(os.getpid())).touch()
        return is_dense(samples)

    assert found(Alone(logged), workers=2) == found(workers=1)
    assert len(list(tmp_path.iterdir())) > 1


def test_one_that_cannot_be_copied_stays_on_a_thread(client):
    lock = threading.Lock()
    model = Alone(lambda samples: lock and is_dense(samples))
    assert found(model, workers=2) == found(workers=1)
    with pytest.raises(GraphCertError, match="cannot be sent"):
        found(model, executor=client)


def test_so_does_one_whose_rules_cannot_be_copied():
    lock = threading.Lock()
    noise = Noise([Region("low", pairs.where(lambda nodes, u, v: (u < 3) | (not lock)))])
    findings = attack(Alone(is_dense), GRAPHS, {"low": 1}, noise=noise, workers=2)
    assert [f.status for f in findings] == [row[0] for row in found(workers=1)[len(GRAPHS) :]]
