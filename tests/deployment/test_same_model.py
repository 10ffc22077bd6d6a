"""The model that votes is the one that was checked, stored and deployed."""

import importlib
import multiprocessing
import os
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from graphcert import (
    GraphCertError,
    GraphCertWarning,
    Noise,
    Region,
    Smoothed,
    attack,
    load,
    load_run,
    models,
    pairs,
)
from tests.builders import sparse_or_dense
from tests.runs import NOISE, certify, contents, growing, lines, no_report, tallies, write_lines  # noqa: F401

pytestmark = pytest.mark.usefixtures("no_report")

WITH_A_GLOBAL = """
import numpy as np

LEAST = 10

def labels(samples):
    return np.diff(samples.offsets) > LEAST

def scores(samples):
    return np.column_stack([np.full(len(samples), LEAST), np.diff(samples.offsets)])
"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    (tmp_path / "with_a_global.py").write_text(WITH_A_GLOBAL)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("with_a_global")
    del sys.modules["with_a_global"]


@pytest.mark.slow
def test_a_process_that_imports_another_model_casts_no_vote(module):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        for model in (module.labels, module.scores):
            module.LEAST = 10
            assert tallies(certify(model=model, executor=processes)) == tallies(
                certify(model=model)
            )
            module.LEAST = 11
            with pytest.raises(GraphCertError, match=r"worker holds another model.*globals"):
                certify(model=model, executor=processes)


@pytest.mark.slow
def test_a_dask_worker_that_joins_later_is_checked_too(module, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    died, here = tmp_path / "died", multiprocessing.current_process().pid

    def model(samples):
        """The first worker is sound. It dies while it votes, and Dask starts another."""
        worker = multiprocessing.current_process()
        if worker.pid != here and len(samples) > 64 and not died.exists():
            died.touch()
            os.kill(worker.pid, 9)
        return module.labels(samples)

    def set_global():
        importlib.import_module("with_a_global").LEAST = 20

    with (
        distributed.LocalCluster(n_workers=1, scheduler_kwargs=scheduler, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        set_global()
        client.run(set_global)
        with pytest.raises(GraphCertError, match="worker holds another model"):
            certify(model=model, executor=client)
    assert died.exists()


@pytest.mark.parametrize("finished", [True, False])
@pytest.mark.parametrize("as_scores", [True, False])
def test_a_model_that_reads_a_changed_file_does_not_resume(tmp_path, finished, as_scores):
    setting, out = tmp_path / "least.txt", tmp_path / "run"

    def model(samples):
        excess = np.diff(samples.offsets) - float(setting.read_text())
        return np.column_stack([np.zeros(len(samples)), excess]) if as_scores else excess > 0

    setting.write_text("10.5")
    first = certify(out, model=model)
    write_lines(out, lines(out)[: None if finished else 3])
    before = contents(out)
    setting.write_text("12.5")
    with pytest.raises(GraphCertError, match="These differ: the model's answers"):
        certify(out, model=model)
    assert contents(out) == before
    setting.write_text("10.500001")  # Rounding.
    assert tallies(certify(out, model=model)) == tallies(first)


def test_a_run_without_probes_resumes_with_a_warning_and_damaged_ones_are_named(tmp_path):
    first = certify(tmp_path)
    (tmp_path / "probes.json").write_text('[{"graph": 1}]')
    with pytest.raises(GraphCertError, match=r"probes.json is damaged"):
        certify(tmp_path)
    (tmp_path / "probes.json").unlink()
    write_lines(tmp_path, lines(tmp_path)[:3])
    with pytest.warns(GraphCertWarning, match="no answers to compare"):
        assert tallies(certify(tmp_path)) == tallies(first)


def test_a_random_model_resumes_without_probes(tmp_path):
    def law(samples):
        return np.random.default_rng().integers(2, size=len(samples))

    certify(tmp_path, model=law, deterministic=False)
    write_lines(tmp_path, lines(tmp_path)[:3])
    assert len(certify(tmp_path, model=law, deterministic=False)) == 8


EARLIER = Path(__file__).parents[1] / "fixtures/v1/unmarked"


def as_stored_earlier():
    """An edge table, a NaN label and stored degrees, of which a8d721a marked none."""
    graphs = list(load(EARLIER / "edges.csv"))
    graphs[0] = graphs[0].replace(y=float("nan"))
    return [g.replace(node_attrs={"ties": np.bincount(g.edges.ravel())}) for g in graphs]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*computed from the clean edges")
@pytest.mark.parametrize("kept", [2, None])
def test_a_run_of_a8d721a_resumes_with_the_marks_it_lacked_and_can_be_attacked(tmp_path, kept):
    out = shutil.copytree(EARLIER / "run", tmp_path / "run")
    graphs, smoothed = as_stored_earlier(), Smoothed.load(out / "model.safetensors")
    earlier = load_run(out)
    assert not earlier.anchored
    assert len(attack(smoothed, graphs, 1, run=earlier, queries=5, samples=200)) == len(graphs)
    assert len(attack(smoothed, graphs[:3], 2, run=earlier, queries=5, samples=200)) == 3
    write_lines(out, lines(out)[:kept])
    resumed = smoothed.certify(graphs, samples=500, out=out)
    assert [c.votes for c in resumed] == [c.votes for c in earlier]
    assert all(c.anchored for c in (*resumed, *load_run(out)))


def test_a_subclass_of_a_built_in_is_checked_like_any_model():
    class Centred(models.WL):
        def __call__(self, samples):
            scores = super().__call__(samples)
            return scores - scores.mean(axis=0)

    class Renamed(models.WL):
        pass

    graphs = sparse_or_dense(10)
    with pytest.raises(GraphCertError, match="other samples in the call"):
        certify(model=Centred().fit(graphs), graphs=graphs)
    featured = [graph.replace(edge_features=np.ones(graph.num_edges)) for graph in graphs]
    run = certify(
        model=Renamed().fit(featured), graphs=featured[:1], noise=Noise.uniform(delete=0.5)
    )
    assert run[0]._capacity.edge_features


@pytest.fixture(scope="module")
def trained():
    return models.WL().fit(sparse_or_dense(10, labels=(0, 1)), noise=Noise.uniform(flip=0.01))


def test_a_saved_model_with_other_noise_does_not_become_the_runs(trained, tmp_path):
    path = tmp_path / "model.safetensors"
    trained.save(path)
    before = path.read_bytes()
    for store in (lambda: certify(tmp_path, model=trained), lambda: certify().save(tmp_path)):
        with pytest.raises(GraphCertError, match=r"holds other noise.*Move that file"):
            store()
    assert (path.read_bytes(), (tmp_path / "run.json").exists()) == (before, False)
    Smoothed(trained, NOISE).save(path)
    assert certify(tmp_path, model=trained).noise == Smoothed.load(path).noise
    path.write_bytes(before)
    with pytest.raises(GraphCertError, match="no certificate covers"):
        Smoothed.load(path)


def test_a_runs_model_does_not_fall_back_on_its_training_noise(trained, tmp_path):
    noise = Noise([Region("a", pairs.where(lambda nodes, u, v: u < 2), flip=0.2)])
    certify(tmp_path / "run", model=trained, noise=noise)
    deployed = shutil.copy(tmp_path / "run/model.safetensors", tmp_path / "deployed")
    with pytest.raises(GraphCertError, match="holds no noise"):
        Smoothed.load(deployed)
    assert len(certify(tmp_path / "run", model=models.load(deployed), noise=noise)) == 8
