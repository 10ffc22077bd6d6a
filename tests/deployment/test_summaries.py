"""What a summary says of a run for some keys alone, and of the floor itself."""

import csv
import math
from types import SimpleNamespace

import numpy as np
import pytest

from graphcert import (
    Dataset,
    NodeRegion,
    Noise,
    Region,
    Smoothed,
    Verified,
    evaluate,
    load_run,
    models,
    pairs,
)
from graphcert._report.document import document
from graphcert._report.notes import as_the_floor
from graphcert._report.summary import Summary
from graphcert._results.evaluation import Evaluation
from graphcert._results.floor import with_baselines
from graphcert.models._floor.edge_blind import constant
from tests.builders import random_graph, sparse_or_dense
from tests.runs import flat, in_full

GRAPHS = [random_graph(4, 0.5, seed=i, y=i % 2) for i in range(4)]
CORE = pairs.listed([(0, 1)])


def has_core(samples):
    return samples.dense()[:, 0, 1].astype(int)


@pytest.mark.parametrize("smoothed", [False, True])
def test_the_radius_is_that_of_the_budgets_own_keys(smoothed, tmp_path):
    regions = [Region("core", CORE), Region("rest", delete=1)]
    every = {"rest": math.inf}
    if smoothed:
        run = Smoothed(has_core, Noise(regions)).certify(GRAPHS, until=every, out=tmp_path)
    else:
        run = Verified(has_core, regions).certify(GRAPHS, budget=every, out=tmp_path)
    assert {c.radius() for c in run} == {0}
    with (tmp_path / "summary.csv").open() as file:
        stored = list(csv.DictReader(file))
    in_json = document(Summary(Evaluation([run])))["certificates"]
    for rows in (run.to_frame().to_dict("records"), stored, in_json):
        assert {(float(row["radius"]), row["radius_of"]) for row in rows} == {(math.inf, "rest")}


def test_the_radius_of_any_flips_needs_no_other_column():
    run = Verified(has_core).certify(GRAPHS, budget={"add": 1, "delete": 1})
    assert "radius_of" not in run.to_frame()


@pytest.mark.parametrize("folds", [None, 2])
def test_the_floor_is_named_once_and_is_never_below_itself(folds, tmp_path):
    done = evaluate(
        Verified(models.EdgeBlind()), sparse_or_dense(20), budget=1, folds=folds, seed=0
    )
    for run in done.runs:
        assert run.accuracy < 1
        better = {"accuracy": {"majority": 0.5, "edge_blind": 1.0}}
        run.settings = with_baselines(run.settings, better)
    again = Evaluation(done.runs)
    again.report(page := tmp_path / "page.html")
    summary = Summary(again)
    for text, times in ((flat(again), 0), (in_full(again), 1), (page.read_text(), 1)):
        assert (text.count("this model ignores the edges"), text.count("is the floor")) == (
            1,
            times,
        )
        assert "below the floor" not in text
    found = document(summary)
    assert found["is_floor"]
    readings = found["figures"]["accuracy"].values() if folds else [found]
    assert not any(each["below_floor"] for each in readings)


def test_an_edge_blind_model_that_an_attack_moves_is_still_below_the_floor():
    graphs = [
        random_graph(2, 0, y=y, labels=0).replace(node_labels=np.array([y, 2])) for y in [0, 1] * 8
    ]
    classifier = Verified(models.EdgeBlind().fit(graphs), [NodeRegion("nodes", labels=[0, 1, 2])])
    run = classifier.certify(graphs[:2], budget={"nodes.label": 1}, baselines=graphs, workers=1)
    assert "below the floor" in str(run)
    assert "is the floor" not in in_full(run)


def test_a_name_does_not_make_a_model_the_floor(tmp_path, monkeypatch):
    class EdgeBlind(models.WL):
        pass

    monkeypatch.setattr("graphcert._report.derived.write_derived", lambda _: None)
    graphs = sparse_or_dense(12)
    for model, is_floor in ((EdgeBlind().fit(graphs), False), (constant(Dataset(graphs)), True)):
        smoothed = Smoothed(model, Noise.uniform(flip=0.5))
        run = smoothed.certify(graphs[:1], until=1, samples=64, seed=0, workers=1)
        run.save(folder := tmp_path / str(is_floor))
        assert run.settings.model.startswith("EdgeBlind(")
        assert run.settings._floor_model == load_run(folder).settings._floor_model == is_floor
        assert is_floor or not run._is_floor


def test_a_target_that_is_the_floor_in_some_folds_is_named_with_those():
    def run(target, is_floor):
        about = SimpleNamespace(baselines={}, other_baselines={})
        task = SimpleNamespace(target=target)
        return SimpleNamespace(_task=task, _is_floor=is_floor, _ignores_edges=False, settings=about)

    runs = [run("a", True), run("b", True), run("a", True), run("b", False)]
    assert "for a, b (1 of 2 folds)," in as_the_floor(runs)[0]


def test_a_smoothed_constant_is_the_floor():
    graphs = [*GRAPHS, GRAPHS[0]]
    classifier = Smoothed(constant(Dataset(graphs)), Noise([NodeRegion("nodes", drop=1)]))
    assert "ignores the edges" in str(classifier.certify(graphs, until={"nodes": 1}, workers=1))
