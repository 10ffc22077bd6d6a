"""Values, scores and tasks as text, frames, tables and plots."""

import csv
import io
import math
import re
import statistics
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.text import Text

from graphcert import GraphCertError, Noise, Region, Run, Smoothed, pairs, plots, table
from graphcert._report.derived import summary_csv
from graphcert._report.grids import DOWN, UP, real
from graphcert._results.evaluation import Evaluation
from tests.report.runs import MARKUP, page, voted
from tests.report.valued import (
    TARGETS,
    auc_by_hand,
    certified,
    edges,
    error_by_hand,
    graphs,
    tasks,
    three_scores,
    valued,
)

PROOFS = ("verification", "partition", "smoothing")
pytestmark = pytest.mark.filterwarnings("error:A plot is missing")


def row(text, name):
    return next(re.split(r"  +", line) for line in text.splitlines() if line.startswith(name))


def cells(text):
    return {name: rest for name, *rest in csv.reader(io.StringIO(text))}


@given(st.floats(-1e30, 1e30))
def test_rounding_goes_one_way_and_keeps_three_digits(value):
    low, high = (Fraction(real(value, way)) for way in (DOWN, UP))
    slack = abs(Fraction(value)) / 10**12
    assert low - slack <= value <= high + slack
    assert high - low <= abs(Fraction(value)) / 99


def test_rounding_ignores_the_last_bits_and_caps_nothing():
    assert [real(0.1 + 0.2, UP), real(0.7, DOWN), real(0.9991, UP)] == ["0.300", "0.700", "1.000"]
    assert [real(0.9999, DOWN, like=1), real(math.inf, UP)] == ["0.999", "unbounded"]


def test_a_run_of_values_prints_its_error_rounded_up_beside_the_floor():
    text = str(valued())
    for name, deletions in [("no attack", 0), ("delete=1", 1), ("delete=2", 2)]:
        _, error, floor, _, *remark = row(text, name)
        assert 0 <= float(error) - error_by_hand(deletions) < 0.001
        assert floor == "2.500"
        assert remark == ["worse than the floor"] * bool(error_by_hand(deletions) > 2.5)
    misses = [graph.y - len(graph.edges) for graph in graphs()]
    mae, rmse = map(float, re.search(r"MAE (\S+), RMSE (\S+)", text).groups())
    assert mae == pytest.approx(np.abs(misses).mean(), abs=0.001)
    assert rmse == pytest.approx(math.sqrt(np.square(misses).mean()), abs=0.001)
    assert row(text, "delete=1")[1] in valued()._repr_html_()


def test_the_guarantee_is_about_intervals_and_each_task():
    assert "0.99 for each graph, the smoothed model's value stays" in str(valued("smoothing"))
    assert "0.99 for each graph and task, the" in str(tasks("smoothing")["rare"])
    assert "With certainty, the partitioned model's score" in str(tasks("partition")["rare"])
    assert "keeps its answer" not in str(valued())


def test_too_few_samples_are_unbounded_everywhere():
    with pytest.warns(Warning, match="too few"):
        run = certified("smoothing", "values", edges, graphs(4), samples=5)
    assert row(str(run), "no attack")[1:] == ["unbounded", "unbounded"]
    assert run.to_frame()["high at any=0"].tolist() == [math.inf] * 4
    assert cells(table(run, "csv", budgets=[1]))["any=1"] == ["inf"]
    assert "unbounded" in table(run, "latex")
    assert "-∞ to ∞" in run[0]._repr_html_()
    assert not re.search("NaN|Infinity", page(run).partition("<footer>")[0].partition("<main>")[2])


def test_the_frame_has_each_graphs_interval():
    frame, sizes = valued().to_frame(), [len(graph.edges) for graph in graphs()]
    assert frame["low at delete=2"].tolist() == [max(0, n - 2) for n in sizes]
    assert frame["high at delete=2"].tolist() == frame["prediction"].tolist() == sizes
    assert frame["y"].dtype == frame["prediction"].dtype == float
    assert tasks()[MARKUP].to_frame()["score"].tolist() == [n - 8 for n in sizes]


def test_the_spreadsheet_of_tasks_keeps_names_as_text():
    rows = list(csv.DictReader(io.StringIO(summary_csv(Evaluation([tasks()])).decode())))
    assert [each["task"] for each in rows[::16]] == [MARKUP, "'=1+1\\x1b[2J", "rare"]
    assert [float(each["low at delete=1"]) for each in rows[16:32]] == [
        8 - len(graph.edges) for graph in graphs()
    ]


def test_a_table_of_tasks_has_each_and_the_mean_of_those_with_two_classes():
    text = table(tasks(), "csv", budgets=[{"delete": 1}], budgets_as="columns")
    found, each = cells(text), [auc_by_hand(name, 1) for name in TARGETS[:2]]
    assert float(found[MARKUP][0]) == pytest.approx(each[0])
    assert (found["rare"], found["floor of mean"]) == ([""], ["0.8"])
    assert float(found["mean (2 tasks)"][0]) == pytest.approx(statistics.mean(each))


def test_beside_others_tasks_and_their_folds_give_the_mean():
    entries = {"one": tasks(), "folds": [tasks(), tasks(first=16)]}
    found = cells(table(entries, "csv", budgets=[{"delete": 2}], budgets_as="columns"))
    means = [statistics.mean(auc_by_hand(n, 2, first) for n in TARGETS[:2]) for first in (0, 16)]
    assert float(found["one (2 tasks)"][0]) == pytest.approx(means[0])
    assert list(map(float, found["folds (2 tasks)"])) == pytest.approx(
        [statistics.mean(means), statistics.stdev(means)]
    )


def test_runs_that_do_not_go_together_are_refused():
    with pytest.raises(GraphCertError, match="no figure in common"):
        table([valued(), tasks()])
    with pytest.raises(GraphCertError, match="not the folds of one entry"):
        table([list(tasks().values())])
    with pytest.raises(GraphCertError, match="different tasks"):
        table([[tasks(), {"rare": tasks()["rare"]}]])
    with pytest.raises(GraphCertError, match="a report of each kind"):
        page([valued(), voted()])


def odd_runs():
    unknown = [graph.replace(y=None) for graph in graphs(4)]
    two = [graph.replace(y=f"<b>{i % 2}") for i, graph in enumerate(graphs(6))]
    anchored = Noise([Region("edges", pairs.existing_edges(), delete=0.8)])
    yield "interval width", certified("partition", "values", edges, unknown)
    yield (
        "Uncertified, on the graphs as they are: AUC",
        certified("partition", "values", edges, two),
    )
    yield "no AUC: one class", tasks("smoothing")["rare"]
    yield (
        "certificates are anchored",
        Smoothed(edges, anchored).certify_values(graphs(3), samples=200, seed=0, workers=1),
    )


@pytest.mark.slow
def test_odd_runs_say_what_they_lack():
    for expected, run in odd_runs():
        assert expected in str(run)
        assert "nan" not in (str(run) + run._repr_html_() + run[0]._repr_html_()).lower()
        assert "<b>0" not in page(run)
        assert len(run.to_frame()) == len(run)
    assert str(valued()[:0]) == repr(Run([]))


@pytest.mark.slow
def test_tasks_of_two_kinds_have_a_mean_each():
    mixed = [g.replace(targets={**g.targets, "rare": g.y}) for g in graphs()]
    runs = certified("verification", "tasks", three_scores, mixed, threshold=0)
    found = cells(table(runs, "csv", figure="error", budgets=[0], budgets_as="columns"))
    error = np.mean([abs(graph.y - len(graph.edges) + 20) for graph in mixed])
    assert float(found["mean (1 task)"][0]) == pytest.approx(error)
    assert all(f"Certified {name} of each task" in page(runs) for name in ("AUC", "error"))


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_the_curve_of_values_is_their_error_with_the_floor(ax):
    curve, floor = plots.certified_accuracy(valued(), "delete", ax=ax).lines
    assert curve.get_xdata().tolist() == [0, 1, 2]
    assert curve.get_ydata() == pytest.approx([error_by_hand(n) for n in range(3)])
    assert list(floor.get_ydata()) == [2.5, 2.5]
    assert all(0 <= float(text.get_text()) - text.xy[1] < 0.001 for text in ax.texts)
    assert len(ax.texts) == 3
    assert ax.get_ylabel() == "certified error (lower is better)"


def test_an_unbounded_error_is_marked_and_given_no_height(ax):
    plots.compare({MARKUP: valued("partition"), "other": valued("smoothing")}, ax=ax)
    # Of seven parts, four changed ones move the median anywhere.
    assert np.isnan(ax.lines[0].get_ydata()).tolist() == [False] * 4 + [True]
    ax.figure.savefig(io.BytesIO(), format="svg")
    assert "unbounded" in [text.get_text() for text in ax.figure.findobj(Text)]


@pytest.mark.parametrize("proof", PROOFS)
def test_every_plot_takes_a_task_of_classes_and_some_refuse_values(proof, ax):
    run = tasks(proof)[MARKUP]
    line = plots.certified_accuracy(run, "delete", ax=ax).lines[0]
    assert line.get_ydata()[1] == run.certified_accuracy({"delete": 1})
    plots.compare(tasks(proof), "delete", ax=ax)
    plots.heatmap(run, {"add": 1, "delete": 1}, ax=ax)
    plots.front(run[0], ax=ax)
    for plot, given_ in [(plots.heatmap, valued(proof)), (plots.front, valued(proof)[0])]:
        with pytest.raises(GraphCertError, match="gives intervals"):
            plot(given_, ax=ax)
    with pytest.raises(GraphCertError, match="several tasks"):
        plots.certified_accuracy(tasks(proof), ax=ax)
