"""Balanced and per-class figures, and their baselines, against scikit-learn."""

import json
import math
import re

import pytest
from sklearn.metrics import balanced_accuracy_score, recall_score

from graphcert import Graph, GraphCertError, NodeRegion, Run, Verified, load_run, models
from tests.builders import communities
from tests.report.runs import voted
from tests.runs import certify, edit_header, in_full
from tests.skewed import skewed, small_forests  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore:The model never reacted")


def always_common(samples):
    return ["common"] * len(samples)


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize("budget", [0, 1, {"core": 3}, {"delete": 2}])
def test_the_figures_are_those_of_scikit_learn(budget):
    run = Run([*voted()[:20], *voted(labelled=False)[:3]])
    ys = [c.y for c in run[:20]]
    survivors = [c.prediction if c.certifies(budget) else "lost" for c in run[:20]]
    balanced = run.certified_accuracy(budget, balanced=True)
    assert balanced == pytest.approx(balanced_accuracy_score(ys, survivors))
    recalls = recall_score(ys, survivors, labels=["a", "b", "c"], average=None)
    assert run.certified_by_class(budget) == pytest.approx(dict(zip("abc", recalls, strict=True)))


def test_balanced_goes_with_the_other_options():
    run = voted()
    assert run.certified_accuracy(1, label="a", balanced=True) == run.certified_by_class(1)["a"]
    assert run.certified_accuracy(0, among="correct", balanced=True) == 1
    lost = Run(c for c in run if c.y != "a" or c.prediction != "a")
    assert math.isnan(lost.certified_accuracy(0, among="correct", balanced=True))
    with pytest.raises(GraphCertError, match="has a label"):
        voted(labelled=False).certified_by_class(1)


@pytest.mark.slow
def test_the_balanced_floor_is_stored_and_no_edge_blind_model_beats_it(tmp_path):
    train, test = skewed(120), skewed(60, seed=1)
    run = certify(tmp_path, model=always_common, graphs=test, baselines=train)
    assert set(run.baselines) == set(run.balanced_baselines) == {"majority", "edge_blind"}
    assert (run.baselines["majority"], run.balanced_baselines["majority"]) == (0.9, 0.5)
    for balanced in (False, True):
        answers = models.EdgeBlind().fit(train, balanced=balanced).predict(test)
        reached = balanced_accuracy_score([graph.y for graph in test], answers)
        assert reached <= run.balanced_baselines["edge_blind"] + 1e-12
    assert load_run(tmp_path).balanced_baselines == run.balanced_baselines
    assert run[:5].balanced_baselines == {}

    edit_header(tmp_path, other_baselines={"balanced_accuracy": {"majority": 2, "edge_blind": 0}})
    with pytest.raises(GraphCertError, match="damaged"):
        load_run(tmp_path)
    header = json.loads((tmp_path / "run.json").read_text())
    del header["other_baselines"]
    (tmp_path / "run.json").write_text(json.dumps(header))
    older = load_run(tmp_path)
    assert (older.baselines, older.balanced_baselines) == (run.baselines, {})
    assert "balanced" in str(older)


def test_the_table_leads_with_the_balanced_figure_past_80_percent():
    def shown(graphs):
        return in_full(certify(model=always_common, graphs=graphs, baselines=skewed(60)))

    text = shown(skewed(20))
    assert text.startswith("On average over the classes, 50% of these 20 graphs")
    assert " balanced floor share of graphs floor " in text
    assert re.search(r" smoothed accuracy 0\.500 [\d.]+ 0\.900 ", text)
    assert " majority class (any budget) 0.500 0.900 " in text
    assert "balanced" not in shown(skewed(20, one_in=5))


def test_attacks_on_nodes_move_the_balanced_floor_too():
    graphs = [
        Graph(3, [(0, 1)], node_labels=[0, 0, int(i % 6 == 0)], y=int(i % 6 == 0))
        for i in range(60)
    ]
    verified = Verified(models.EdgeBlind().fit(graphs), [NodeRegion("atoms", labels=[0, 1])])
    run = verified.certify(graphs[:12], budget={"atoms.label": 1}, baselines=graphs)
    assert run.balanced_baselines["edge_blind"] == 1
    assert run.balanced_baselines["edge_blind at atoms.label=1"] <= 0.5


def test_nodes_have_a_balanced_floor():
    graph = communities(90)
    rest = [node for node in range(30, 90) if node % 3 == 0 or node < 36]
    verified = Verified(models.EdgeBlind().fit_nodes(graph, range(30)))
    run = verified.certify_nodes(graph, rest, budget=1, baselines=range(30))
    assert run.balanced_baselines["majority"] == pytest.approx(1 / 3)
    assert run.balanced_baselines["edge_blind"] >= run.certified_accuracy(0, balanced=True) - 1e-12
