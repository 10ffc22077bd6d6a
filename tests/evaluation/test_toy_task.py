"""A new task, in this file alone, gets all three proofs, folds, resuming, tables, a report and
`verify`.

Graphs have grades, and an answer is right if it is within so many grades of the truth.
"""

import json
from dataclasses import dataclass
from statistics import fmean, median_low, mode

import pytest

from graphcert import (
    Dataset,
    GraphCertError,
    Noise,
    Partitioned,
    Smoothed,
    Verified,
    evaluate,
    load_run,
    models,
    table,
    verify,
)
from graphcert._tasks.graph_class import GraphClass
from tests.builders import random_graph
from tests.runs import lines, write_lines


@dataclass(frozen=True)
class Grade(GraphClass):
    within: int = 1

    name = "grade"

    def settings(self):
        return {"within": self.within}

    def is_right(self, prediction, y):
        return None not in (prediction, y) and abs(prediction - y) <= self.within

    def baselines(self, train, test):
        grades = [graph.y for graph in train]
        guesses = {"majority": mode(grades), "edge_blind": median_low(grades)}
        scores = {k: fmean(self.is_right(y, graph.y) for graph in test) for k, y in guesses.items()}
        return {"accuracy": scores}


# The grade follows the density so loosely that a model often misses it by one.
GRAPHS = Dataset(
    random_graph(7, 0.15 + 0.15 * (i % 5), seed=i, labels=2, y=i % 5).replace(name=f"g{i}")
    for i in range(40)
)
PROOFS = {
    "smoothing": (lambda model: Smoothed(model, Noise.uniform(delete=0.3)), {"samples": 300}),
    "verification": (Verified, {}),
    "partition": (lambda model: Partitioned(model, parts=3), {}),
}
BUDGET = {"delete": 1}


def evaluated(proof, task, out=None):
    wrap, options = PROOFS[proof]
    options = {"budget": BUDGET, "folds": 2, "seed": 0, "workers": 1, **options}
    return evaluate(wrap(models.WL(rounds=1)), GRAPHS, task=task, out=out, **options)


@pytest.fixture(scope="module", params=PROOFS)
def stored(request, tmp_path_factory):
    out = tmp_path_factory.mktemp("grades")
    return request.param, evaluated(request.param, Grade(), out), out


@pytest.mark.slow
def test_each_fold_is_scored_by_the_task(stored):
    _, result, _ = stored
    assert sorted(c.name for run in result.runs for c in run) == sorted(g.name for g in GRAPHS)
    near = [
        [c for c in run if c.prediction is not None and abs(c.prediction - c.y) <= 1]
        for run in result.runs
    ]
    assert any(c.prediction != c.y for own in near for c in own)
    assert result.accuracy == pytest.approx(sum(map(len, near)) / 40)
    certified = sum(c.certifies(BUDGET) for own in near for c in own)
    assert result.certified_accuracy(BUDGET) == pytest.approx(certified / 40)
    # The middle grade is within one of three grades in five.
    assert result.baselines["edge_blind"] == pytest.approx(0.6)


@pytest.mark.slow
def test_the_table_and_the_report_show_those_figures(stored):
    _, result, out = stored
    for text in (str(result), table({"grades": result}), (out / "report.html").read_text("utf-8")):
        assert f"{result.accuracy:.3f}" in text
        assert "0.600" in text


def test_it_resumes_and_refuses_another_task(stored):
    proof, result, out = stored
    whole = lines(out / "fold-2")
    write_lines(out / "fold-2", whole[:7])
    assert evaluated(proof, Grade(), out).accuracy == result.accuracy
    assert lines(out / "fold-2") == whole
    assert load_run(out / "fold-2").accuracy == result.runs[1].accuracy
    assert json.loads((out / "fold-2/run.json").read_text())["about"] == {"within": 1}
    with pytest.raises(GraphCertError, match=r"the within \(stored: 1; now: 2\)"):
        evaluated(proof, Grade(2), out)
    with pytest.raises(GraphCertError, match=r"the task \(stored: grade; now: class\)"):
        evaluated(proof, "class", out)


def test_verify_derives_it_again(stored):
    _, _, out = stored
    assert verify(out, data=GRAPHS)
    whole = lines(out / "fold-1")
    write_lines(out / "fold-1", whole[1:])
    assert verify(out).problems == ["fold-1 failed"]
    write_lines(out / "fold-1", whole)
