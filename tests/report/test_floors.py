"""A plot's floor meets the attack that its curve does."""

import pytest
from matplotlib.figure import Figure

from graphcert import Graph, NodeRegion, Region, Verified, models, plots
from graphcert._report import section
from tests.skewed import small_forests  # noqa: F401

# One node's label tells the class, so one swap defeats the edge-blind model.
GRAPHS = [Graph(3, [(0, 1), (1, 2)], node_labels=[i % 2, 2, 2], y=i % 2) for i in range(20)]


@pytest.fixture(scope="module")
def run():
    regions = [Region("all"), NodeRegion("atoms", labels=[0, 1, 2])]
    verified = Verified(models.VertexHistogram().fit(GRAPHS), regions)
    return verified.certify(GRAPHS, budget={"atoms.label": 1, "any": 1}, baselines=GRAPHS)


def floors(ax):
    names = [text.get_text() for text in (ax.get_legend() or ax.figure.legends[0]).get_texts()]
    lines = zip(names, ax.lines, strict=True)
    return [list(line.get_ydata()) for name, line in lines if "edge-blind" in name]


def test_plots_show_the_attacked_floor(run):
    attacked = [1, run.baselines["edge_blind at atoms.label=1"]]
    assert attacked[1] < run.baselines["edge_blind"] == 1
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
    section.Section(run).plots()
    drawn[0](ax := Figure().subplots())
    assert [1, run.baselines["edge_blind at atoms.label=1"]] in floors(ax)
