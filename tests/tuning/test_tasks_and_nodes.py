"""Tuning for values, several targets and attacks on nodes: its figure is that of a run."""

import json

import numpy as np
import pytest
from scipy import stats

from graphcert import GraphCertError, NodeRegion, Noise, Region, Smoothed, models, sweep, tune
from graphcert._engine.streams import validation_seed
from tests.builders import communities, random_graph, write_tu

pytest.importorskip("optuna")
pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")

QUIET = {"workers": 1, "progress": False}
QUICK = {"trials": 3, "samples": 300, **QUIET}
PLAIN = [random_graph(10, (0.1, 0.9)[i % 2], seed=i) for i in range(8)]
VALUES = [graph.replace(y=graph.num_edges + 0.5) for graph in PLAIN]


def edges(samples):
    return np.diff(samples.offsets) * 1.5


def again(tuned, method, **options):
    """Certify the choice as tuning did."""
    certify = getattr(Smoothed(tuned.model, tuned.noise), method)
    return certify(tuned._validation, samples=300, seed=validation_seed(0, 0), **options, **QUIET)


@pytest.mark.parametrize("goal", ["accuracy", "area"])
def test_values_are_tuned_for_the_least_certified_error(goal):
    options = {"regions": Noise.uniform(), "budget": {"delete": 2}, "task": "value", "goal": goal}
    tuned = tune(VALUES, edges, **options, **QUICK)
    run, steps = again(tuned, "certify_values"), (2,) if goal == "accuracy" else (1, 2)
    errors = [run.certified_error({"delete": step}) for step in steps]
    assert tuned.validation_score == pytest.approx(np.mean(errors))
    scores = [trial.validation_score for trial in tuned.trials if trial.state == "complete"]
    assert tuned.validation_score == min(scores) < max(scores)
    assert "certified error" in str(tuned) and "smoothed MAE" in str(tuned)


def test_several_targets_are_tuned_for_their_mean_auc():
    def scores(samples):
        return np.column_stack([edges(samples), -edges(samples), edges(samples)])

    rows = [(i % 2, None if i == 3 else int(i in (0, 2, 4)), i + 0.5) for i in range(8)]
    graphs = [graph.replace(y=row) for graph, row in zip(PLAIN, rows, strict=True)]
    tuned = tune(graphs, scores, regions=Noise.uniform(), budget={"delete": 1}, **QUICK)
    *ranked, _ = again(tuned, "certify_tasks", threshold=5).values()
    aucs = [run.certified_auc({"delete": 1}) for run in ranked]
    assert tuned.validation_score == pytest.approx(np.mean(aucs)) and aucs[0] > 0.5
    assert tuned.smoothed._schema is None  # Tuning chose no threshold for it.


@pytest.mark.parametrize("key", ["nodes", "nodes.add", "nodes.delete"])
def test_the_rate_of_dropping_nodes_is_tuned(key):
    def commonest(samples):
        return np.full(len(samples), int(samples.nodes.labels.mean() > 0.5))

    graphs = [
        random_graph(12, 0.1, seed=i, y=i % 2).replace(node_labels=np.arange(12) < 1 + i % 2 * 10)
        for i in range(2)
    ]
    graphs = [graph.replace(node_labels=graph.node_labels.astype(int)) for graph in graphs]
    options = {**QUICK, "trials": 2, "flip_only": key == "nodes.add"}
    tuned = tune(graphs, commonest, regions=[NodeRegion("nodes")], budget={key: 1}, **options)
    assert 0 < tuned.noise.regions[0].drop < 1 and "100% of the nodes" in str(tuned)
    assert tuned.validation_score == again(tuned, "certify").certified_accuracy({key: 1}) > 0


@pytest.mark.slow
def test_built_ins_are_trained_for_each_rate():
    regions, budget = [Region("edges"), NodeRegion("nodes")], {"nodes.delete": 1}
    options = {"regions": regions, "budget": budget, **QUICK, "trials": 1}
    tuned = tune(VALUES * 2, models.VertexHistogram(), task="value", **options)
    assert tuned.model.task == "value" and np.isfinite(tuned.validation_score)
    assert "best constant" in str(tuned)
    tuned = tune(communities(45), nodes=range(45), **options)
    assert tuned.noise._drops and tuned.validation_score > 0


@pytest.mark.slow
def test_the_command_proposes_regions_for_values(cli, tmp_path):
    graphs = [random_graph(8, seed=i, y=i + 0.5) for i in range(30)]
    words = ["--task", "value", "--trials", 1, "--samples", 300, "--seed", 0, "--json"]
    result = cli("tune", write_tu(tmp_path / "TOY", graphs), *words, "--out", tmp_path / "out")
    about = json.loads(result.out)
    assert about["figure"] == "error" and about["validation_score"] > 0 and about["test"]


def test_what_counts_right_answers_is_refused_for_values():
    with pytest.raises(GraphCertError, match="'score' counts right answers"):
        tune(VALUES, edges, task="value", goal="score")


def test_a_sweep_has_the_error_and_the_auc_of_graphs_without_the_edges():
    def auc(scores):
        return (
            np.mean([np.sign(a - b) + 1 for a in scores[[0, 1, 5]] for b in scores[[2, 4, 6, 7]]])
            / 2
        )

    graphs = [graph.replace(node_labels=np.arange(10) % 2) for graph in VALUES]
    whole, ys = 1.5 * np.array([g.num_edges for g in graphs]), np.array([g.y for g in graphs])
    rows = [(None if i == 3 else int(i in (0, 1, 5)), y) for i, y in enumerate(ys)]
    several = [graph.replace(y=row) for graph, row in zip(graphs, rows, strict=True)]
    errors = sweep(graphs, edges, task="value", **QUIET)
    aucs = sweep(several, lambda samples: np.column_stack([edges(samples)] * 2), **QUIET)
    assert "MAE with all" in str(errors) and "AUC with all" in str(aucs) and len(aucs) == 3
    for part in errors:
        ends = sum(map(int, part.description.split()[1::2]))
        left = 1.5 * np.array([((g.edges % 2).sum(axis=1) != ends).sum() for g in graphs])
        lost = abs(left - ys) - abs(whole - ys)
        assert part[3:] == pytest.approx((abs(left - ys).mean(), lost.mean(), stats.sem(lost)))
        (other,) = (each for each in aucs if each.description == part.description)
        assert other[3:5] == pytest.approx((auc(left), auc(whole) - auc(left)))
