from dataclasses import replace

import numpy as np
import pytest

from graphcert import Graph, GraphCertError, Noise, Run, Smoothed, load, models
from graphcert._noise.samples import unperturbed
from graphcert._report.page import write_report
from graphcert._report.summary import Summary
from graphcert._results.evaluation import Evaluation
from graphcert.models._floor.baselines import baselines_by_figure
from graphcert.models._floor.candidates import as_arrays, candidates
from graphcert.models._floor.node_summary import NodeSummary
from graphcert.models._learning.forest import evaluate
from tests.runs import flat


def spread_tells(count=30, where="node_features"):
    """Both classes have features of mean 0, and random edges."""
    random = np.random.default_rng(0)
    for i in range(count):
        half = random.uniform(1, 2, 4) * (1, 4)[i % 2]
        values = np.concatenate([half, -half])
        data = {where: {"charge": values} if where == "node_attrs" else values}
        yield Graph(8, [(0, 1 + random.integers(7))], y="ab"[i % 2], **data)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("which", range(4))
def test_every_candidate_answers_from_its_arrays_as_it_does_itself(which, classes):
    random = np.random.default_rng(0)
    rows = random.integers(9, size=(160, 4)).astype(np.float32)
    targets = (rows[:, 0] + rows[:, 1] * (rows[:, 2] > 4)).astype(int) * classes // 17
    fitted = candidates(targets[:80], 0)[which].fit(rows[:80], targets[:80])
    linear, forest = as_arrays(fitted)
    scores = rows @ linear[:, :-1].T + linear[:, -1] + evaluate(forest.checked(classes), rows).T
    chances = scores if which in (1, 2) else np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
    assert np.allclose(chances, fitted.predict_proba(rows), atol=1e-4)


def test_the_summary_is_counts_and_the_usual_statistics():
    x = np.random.default_rng(0).normal(size=(6, 2))
    nodes = Graph(6, [], node_labels=list("CCCCHH"), node_features=x).nodes
    row = NodeSummary.of([nodes])(nodes)
    expected = [x.mean(0), x.std(0), *np.quantile(x, [0, 0.25, 0.5, 0.75, 1], axis=0)]
    assert (row[0], sorted(row[1:3])) == (6, [2, 4])
    assert np.allclose(row[3:], np.ravel(expected), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("where", ["node_features", "node_attrs"])
def test_it_learns_what_means_hide_and_no_flip_changes_it(where, tmp_path):
    graphs = list(spread_tells(where=where))
    models.EdgeBlind().fit(graphs[:20], budget=3, seed=1).save(tmp_path / "floor")
    model = models.load(tmp_path / "floor")
    assert model.predict(graphs[20:]) == [graph.y for graph in graphs[20:]]
    changed = graphs[20].replace(edges=[(2, 3), (4, 5)])
    assert np.array_equal(model(unperturbed(changed)), model(unperturbed(graphs[20])))
    run = Smoothed(model, Noise.uniform(delete=1)).certify(graphs[20:], baselines=graphs[:20])
    assert run.certified_accuracy(np.inf) == run.baselines["edge_blind"] == 1
    with pytest.raises(GraphCertError, match=r"it has none for .*node"):
        model.predict(Graph(3, []))


def test_the_order_of_the_nodes_changes_no_bit_of_the_summary():
    # The mean of centred features is all rounding.
    features = np.random.default_rng(0).normal(size=(50, 4))
    features -= features.mean(axis=0)
    forth, back = (Graph(50, [], node_features=x).nodes for x in (features, features[::-1]))
    summary = NodeSummary.of([forth])
    assert np.array_equal(summary(forth), summary(back))


@pytest.mark.parametrize(("name", "least"), [("Letter-high.zip", 0.66), ("ENZYMES.zip", 0.67)])
def test_the_floor_on_real_data(data, name, least):
    train, test = load(data / name).split(test=0.2, seed=0)
    assert baselines_by_figure(train, test)["accuracy"]["edge_blind"] >= least


def test_the_table_and_the_report_say_what_is_below_the_floor(tmp_path):
    graphs = [Graph(4, [(0, 1)], y=0)] * 2
    model = Smoothed(lambda s: np.diff(s.offsets) > 5, Noise.uniform(add=0, delete=0.3))
    run = model.certify(graphs, samples=200, seed=0)
    run = Run(run, settings=replace(run.settings, baselines={"majority": 0.5, "edge_blind": 0.75}))
    summary = Summary(Evaluation([run]), [1])
    rows = {line.split("  ")[0]: line for line in summary.text().splitlines()}
    assert rows["certified accuracy at any=1"].endswith("0.000  0.750  below the floor")
    assert "is the better defence" in flat(summary.text())
    assert "below" not in rows["smoothed accuracy"]
    write_report(summary, tmp_path / "page.html")
    assert "against 1 flip anywhere, below the floor" in (tmp_path / "page.html").read_text("utf-8")
