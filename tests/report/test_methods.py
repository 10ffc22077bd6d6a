"""What the table, the page, the plots and the notebook say of runs without noise."""

import csv
import math
import re
from itertools import product

import numpy as np
import pytest
from matplotlib.figure import Figure

from graphcert import Noise, Partitioned, Region, Run, Smoothed, Verified, models, pairs, plots
from graphcert._report.summary import Summary
from graphcert._results.evaluation import Evaluation
from tests.fixtures.write_v2 import graphs
from tests.report.runs import MARKUP, page, section_of
from tests.runs import in_full

TRAIN, TEST = graphs(40, 0), graphs(16, 20)
REGIONS = Noise([Region("core", pairs.within(label=0), delete=0.5), Region("other")])


def dense(samples):
    return np.where(np.diff(samples.offsets) > 8, "dense", "sparse")


def verified(budget, regions=None, test=TEST):
    return Verified(dense, regions).certify(test, budget=budget, baselines=TRAIN)


def partitioned(regions=None):
    return Partitioned(models.WL(rounds=1), regions, parts=5).fit(TRAIN).certify(TEST)


def axes():
    return Figure().add_subplot()


def prose(html):
    return re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", html, flags=re.S)


def test_the_table_stops_at_the_budget_that_was_asked():
    run = verified(2)
    assert re.findall(r"accuracy at (\S+)", str(run)) == ["any=1", "any=2"]
    assert re.search(r"at any=3 +not verified +[\d.]+\n", Summary(Evaluation([run]), [3]).text())
    assert "Counterexamples (3 of" in in_full(run)


@pytest.mark.slow
@pytest.mark.parametrize(
    "budget",
    [
        0,
        1,
        {"delete": 2},
        {"delete": math.inf},
        {"core": 1, "other.delete": 2},
        {"any": 1, "add": 1},
    ],
)
def test_the_page_offers_only_budgets_that_were_decided(budget):
    run = verified(budget, REGIONS, TEST[:8:2] if budget == {"delete": math.inf} else TEST)
    for table in section_of(run).tables:
        for cell in product(*(range(len(levels)) for levels in table.levels)):
            at = {key: lv[i] for key, lv, i in zip(table.keys, table.levels, cell, strict=True)}
            assert table.counts[cell] / len(run) == run.certified_accuracy(at)
            assert not any("not within" in (c.check(at).reason or "") for c in run)
    assert "Verdicts" in page([run])


def test_curves_end_at_the_budget_and_heat_maps_are_grey_beyond_it():
    run = verified(2)
    curve = plots.certified_accuracy(run, ax=axes()).lines[0]
    assert curve.get_xydata().tolist() == [[n, run.certified_accuracy(n)] for n in range(3)]
    cells = plots.heatmap(run, {"add": 3, "delete": 3}, ax=axes()).collections[0].get_array()
    assert cells.mask.tolist() == [[a + d > 2 for a in range(4)] for d in range(4)]
    assert "only any=2" in plots.front(run[0], ax=axes()).get_title("right")


def test_a_model_that_ignores_edges_has_no_last_budget():
    run = Verified(models.EdgeBlind().fit(TRAIN)).certify(TEST, budget=1)
    assert "accuracy at any=all" in str(run)
    assert "Only any=1" not in str(run) + page([run])


@pytest.mark.slow
def test_a_radius_is_exact_only_beside_a_counterexample(tmp_path):
    run = verified(2)
    frame = run.to_frame()
    true = [g.num_edges - 9 if g.num_edges > 8 else 8 - g.num_edges for g in TEST]
    assert frame["radius"].tolist() == [min(2, radius) for radius in true]
    assert frame["radius_exact"].tolist() == [radius < 2 for radius in true]
    assert (
        section_of(run).data()["columns"][-1]["atLeast"]
        == np.flatnonzero(np.array(true) > 1).tolist()
    )
    assert ["≥" in c._repr_html_() for c in run] == [radius > 1 for radius in true]
    run.save(tmp_path)
    with (tmp_path / "summary.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0])[1:] == list(frame)
    assert [row["verdict"] for row in rows] == [c.check(2).verdict for c in run]


@pytest.mark.parametrize("make", [lambda: verified(1), partitioned, lambda: partitioned(REGIONS)])
def test_no_view_speaks_of_smoothing(make):
    run = make()
    for text in (str(run), *map(prose, (page([run]), run._repr_html_(), run[0]._repr_html_()))):
        assert "With certainty" in text
        assert not re.search("noise|smooth|p_lower|probability|alpha|chance", text, re.I)
        assert run[0].method == "partition" or "vote" not in text.lower()


@pytest.mark.slow
def test_runs_of_all_methods_are_compared():
    smoothed = Smoothed(dense, Noise.uniform(add=0.1, delete=0.3)).certify(
        TEST, samples=200, seed=0
    )
    runs = [smoothed, verified(1), partitioned()]
    assert all(f">{run[0].method}</a>" in page(runs) for run in runs)
    *curves, floor = plots.compare(runs, "delete", ax=axes()).lines
    assert (len(curves), floor.get_ydata()[0]) == (3, max(runs[1].baselines.values()))
    assert "Against deleted edges" in page([verified({"delete": 1}), verified({"add": 1})])
    mixed = Run(run[0] for run in runs)
    assert {"p_lower", "verdict", "parts"} <= set(mixed.to_frame())
    assert "no single method" in mixed._repr_html_()


@pytest.mark.slow
def test_names_and_node_ids_stay_text():
    named = [g.replace(name=MARKUP, node_ids=[f"<u>{i}$" for i in range(7)]) for g in TEST]
    run = verified(1, test=named)
    assert "&lt;u&gt;" in page([run])
    assert "<u>" not in page([run]) + "".join(c._repr_html_() for c in run)
