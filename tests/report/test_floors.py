"""A plot's floor meets the attack that its curve does."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from graphcert import Graph, NodeRegion, Region, Verified, models, plots
from graphcert._report import section
from tests.report.runs import section_of, voted
from tests.skewed import small_forests  # noqa: F401

# One node's label tells the class, so one swap defeats the edge-blind model.
GRAPHS = [Graph(3, [(0, 1), (1, 2)], node_labels=[i % 2, 2, 2], y=i % 2) for i in range(20)]


@pytest.fixture(scope="module")
def run():
    regions = [Region("all"), NodeRegion("atoms", labels=[0, 1, 2])]
    verified = Verified(models.VertexHistogram().fit(GRAPHS), regions)
    return verified.certify(GRAPHS, budget={"atoms.label": 1, "any": 1}, baselines=GRAPHS)


def floors(ax):
    """The height of each floor over the bars at 0, and over those at 1."""
    return [line.get_ydata()[[0, 3]].tolist() for line in ax.lines]


def test_a_run_at_one_step_has_bars_and_no_curve(run):
    ax = plots.compare({"all": run, "some": run[:5]}, "atoms.label", ax=Figure().subplots())
    expected = [
        each.certified_accuracy({"atoms.label": n}) for each in (run, run[:5]) for n in (0, 1)
    ]
    assert [bar.get_height() for bar in ax.patches] == expected
    assert len({bar.get_hatch() for bar in ax.patches}) == 2
    (floor,) = ax.lines
    run_and_rise = np.diff(floor.get_xydata(), axis=0)
    assert run_and_rise[np.isfinite(run_and_rise[:, 0]), 1].tolist() == [0, 0]


def test_beside_a_longer_curve_it_has_marks_alone(run):
    ax = plots.compare([run, voted()], ax=Figure().subplots())
    assert [line.get_linestyle() for line in ax.lines[:2]] == ["None", "-"]
    assert ax.lines[0].get_xdata().tolist() == [0, 1]


def test_plots_show_the_attacked_floor(run):
    attacked = [1, run.baselines["majority"]]
    assert run.baselines["edge_blind at atoms.label=1"] < attacked[1] < run.baselines["edge_blind"]
    for keys, expected in [
        (["atoms.label"], [attacked]),
        (["any"], [[1, 1]]),
        (["any", "atoms.label"], [[1, 1], attacked]),
    ]:
        assert floors(plots.certified_accuracy(run, keys, ax=Figure().subplots())) == expected
    assert floors(plots.compare([run, run], "atoms.label", ax=Figure().subplots())) == [attacked]


def test_so_does_the_report(run, monkeypatch):
    drawn = []
    monkeypatch.setattr(section, "figure", drawn.append)
    section_of(run).plots()
    drawn[0](ax := Figure().subplots())
    assert [1, run.baselines["majority"]] in floors(ax)
