"""An evaluation's figures are the means of its runs' own."""

import json
from dataclasses import dataclass, replace
from statistics import mean

import pytest

from graphcert import Certificate, GraphCertError, Run, table
from graphcert._report.document import document
from graphcert._report.summary import Summary
from graphcert._results.evaluation import Evaluation
from graphcert._results.figures import FIGURES, Figure
from graphcert._tasks.graph_class import GraphClass
from graphcert._text import aligned
from tests.report.runs import BASELINES, MARKUP, voted
from tests.report.valued import (
    FLOORS,
    TARGETS,
    auc_by_hand,
    certified,
    error_by_hand,
    graphs,
    tasks,
    three_scores,
    valued,
)

DELETE = {"delete": 1}


def thirds():
    """Each has one class."""
    return [Run(voted()[i::3], settings=voted().settings) for i in range(3)]


def test_one_run_is_one_fold_of_one_target():
    run = voted()
    one = Evaluation([[run]])
    assert (one.runs, one.targets, one.folder) == ((run,), {}, None)
    assert (one.accuracy, one.baselines, str(one)) == (run.accuracy, BASELINES, str(run))
    assert one.certified_by_class(1) == run.certified_by_class(1)
    assert table(one) == table(run)


def test_folds_give_their_mean_and_leave_out_those_that_lack_a_class():
    runs = thirds()
    folds = Evaluation(runs)
    assert folds.certified_accuracy(2) == pytest.approx(mean(r.certified_accuracy(2) for r in runs))
    having = [run for run in runs if any(c.y == "b" for c in run)]
    assert len(having) < len(runs)
    assert folds.certified_accuracy(2, label="b") == pytest.approx(
        mean(run.certified_accuracy(2, label="b") for run in having)
    )
    assert repr(folds) == f"Evaluation(24 graphs, 3 folds, accuracy={folds.accuracy:.3f})"
    assert f"{folds.accuracy:.3f} ±" in str(folds)


def test_targets_give_the_mean_of_those_that_have_the_figure():
    both = Evaluation([tasks(), list(tasks(first=16).values())])
    assert (len(both.runs), tuple(both.targets)) == (6, TARGETS)
    each = [auc_by_hand(name, 1, first) for name in TARGETS[:2] for first in (0, 16)]
    assert both.certified_auc(DELETE) == pytest.approx(mean(each))
    assert both.targets[MARKUP].certified_auc(DELETE) == pytest.approx(mean(each[:2]))
    mixed = [g.replace(targets={**g.targets, "rare": g.y}) for g in graphs()]
    runs = certified("verification", "tasks", three_scores, mixed, threshold=0)
    assert Evaluation([runs]).certified_error(DELETE) == runs["rare"].certified_error(DELETE)


def test_values_have_the_floor_of_their_error():
    folds = Evaluation([valued(), valued(first=16)])
    assert valued().baselines == folds.baselines == FLOORS["error"]
    expected = mean(error_by_hand(1, first) for first in (0, 16))
    assert folds.certified_error(DELETE) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda: Evaluation([]), "one or more Runs"),
        (lambda: Evaluation([Run([])]), "one or more Runs"),
        (lambda: Evaluation(voted()), "one or more Runs"),
        (lambda: Evaluation([[voted(), voted()]]), "A fold has one run"),
        (lambda: Evaluation([voted(), valued()]), "different targets"),
        (lambda: Evaluation([valued()]).accuracy, "has no accuracy"),
        (lambda: Evaluation([valued()]).certified_error({"delete": 3}), "knows nothing"),
        (lambda: Evaluation([voted(labelled=False)]).accuracy, "has a label"),
        (lambda: Evaluation(thirds()).certified_accuracy(1, label="d"), "has the label 'd'"),
        (lambda: Evaluation([tasks()]).certified_by_class(0), "do not share"),
    ],
)
def test_what_has_no_answer_is_refused(ask, cause):
    with pytest.raises(GraphCertError, match=cause):
        ask()


@dataclass(frozen=True)
class Answered(GraphClass):
    """Judged by a figure of its own."""

    name, noun = "answered", "case"

    def figures(self, ys):
        return ["answers"]


@pytest.mark.parametrize("folds", [1, 2])
def test_a_new_task_with_a_new_figure_gets_every_view(folds, monkeypatch, tmp_path):
    monkeypatch.setitem(FIGURES, "answers", Figure("answers", "answers kept", lambda *_: 0.125))
    method = replace(voted()._method, task=Answered())
    run = Run(Certificate(method, c._proof, y=c.y) for c in voted()[:6])
    evaluation = Evaluation([run] * folds)
    assert f"{6 * folds} cases" in str(evaluation)
    evaluation.report(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    as_json = json.dumps(document(Summary(evaluation, [1])))
    assert all("0.125" in view for view in (str(evaluation), table(evaluation), page, as_json))


def test_a_terminal_table_is_plain_whatever_the_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "10")
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert aligned(["name", "n"], [["[red]:smile:\x1b", 1], ["日本", "1" * 90]]) == [
        "name" + " " * 103 + "n",
        "-" * 16 + "  " + "-" * 90,
        "[red]:smile:\\x1b  " + " " * 89 + "1",
        "日本" + " " * 14 + "1" * 90,
    ]
