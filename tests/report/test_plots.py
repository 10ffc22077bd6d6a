import io
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.text import Text

from graphcert import Graph, GraphCertError, Noise, Region, pairs, plots
from tests.builders import random_graph
from tests.report.runs import MARKUP, NOISES, bounded, voted


@pytest.fixture
def ax():
    return Figure().add_subplot()


def texts(ax):
    """All text of the figure, once it has been drawn: bad mathtext fails only then."""
    ax.figure.savefig(io.BytesIO(), format="svg")
    return [text.get_text() for text in ax.figure.findobj(Text)]


def test_curves_pass_through_certified_accuracy(ax):
    run, keys = voted(), ["core", "rest.delete"]
    assert plots.certified_accuracy(run, keys, ax=ax) is ax
    for key, line in zip(keys, ax.lines, strict=False):
        assert len(line.get_xydata()) > 2
        for flips, share in line.get_xydata():
            assert share == run.certified_accuracy({key: flips})
    assert [line.get_ydata()[0] for line in ax.lines[2:]] == [0.625, 0.5]
    assert {"edge-blind model", "majority class", *keys} <= set(texts(ax))


@pytest.mark.parametrize("among", ["all", "correct"])
def test_heatmap_holds_certified_accuracy(ax, among):
    run = voted()
    plots.heatmap(run, {"core": 3, "rest.delete": 5}, among=among, ax=ax)
    assert ax.collections[0].get_array().tolist() == [
        [run.certified_accuracy({"core": x, "rest.delete": y}, among=among) for x in range(4)]
        for y in range(6)
    ]


def test_front_marks_the_certificates_corners(ax):
    certificate = bounded(NOISES["sparse"], [0.9999])[0]
    plots.front(certificate, ax=ax)
    corners = [[point["add"], point["delete"]] for point in certificate.front(["add", "delete"])]
    assert ax.lines[-1].get_xydata().tolist() == corners
    assert len(corners) > 1


def test_fronts_that_are_empty_or_endless(ax):
    abstains, endless = bounded(Noise.uniform(flip=0.5), [0.4, 0.9])
    assert "abstains: nothing is certified" in texts(plots.front(abstains, ax=ax))
    assert "all" in texts(plots.front(endless, ax=Figure().add_subplot()))


def test_names_stay_text(ax):
    names = [r"$\frac{$", "_hidden"]
    plots.compare(dict(zip(names, [voted(), voted("sparse")], strict=True)), ax=ax)
    assert set(names) <= set(texts(ax))
    drawn = plots.graph(Graph(2, [(0, 1)], node_ids=[r"$\frac{$", "\x1b"]), ax=Figure().gca())
    assert {r"$\frac{$", r"\x1b"} <= set(texts(drawn))


@pytest.mark.parametrize("noise", ["anchored", "regions"])
def test_every_plot_says_whether_it_is_anchored(noise):
    run = voted(noise)
    for plot, *arguments in [
        (plots.certified_accuracy, run),
        (plots.heatmap, run),
        (plots.front, run[4]),
        (plots.compare, [run, voted("sparse")]),
        (plots.graph, random_graph(6), run.noise),
    ]:
        ax = plot(*arguments, ax=Figure().add_subplot())
        assert any("anchored" in text.get_text() for text in ax.findobj(Text)) == run.anchored


def test_a_graph_is_drawn_by_region_with_flips_in_node_ids(ax):
    graph = Graph(
        4, [(0, 1), (1, 2), (2, 3), (3, 3)], node_ids=list("wxyz"), node_labels=[0, 0, 1, 1]
    )
    noise = Noise([Region("low", pairs.within(label=0), flip=0.1)])
    positions = {"w": (0, 0), "x": (2, 0), "y": (2, 2), "z": (0, 2)}
    plots.graph(graph, noise, added=[("z", "w")], deleted=[("y", "x")], positions=positions, ax=ax)
    low, bare, added = (np.array(c.get_segments()).tolist() for c in ax.findobj(LineCollection))
    assert low == [[[0, 0], [2, 0]]]
    assert bare == [[[2, 0], [2, 2]], [[2, 2], [0, 2]]]
    assert added == [[[0, 2], [0, 0]]]
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[0, 1]], [[2, 1]]]
    assert {"low (flip=0.1)", "no noise", "added", "deleted"} <= set(texts(ax))


@pytest.mark.parametrize(
    "graph", [Graph(0, []), Graph(1, [(0, 0)]), Graph(5, []), random_graph(6, directed=True)]
)
def test_odd_graphs_can_be_drawn(ax, graph):
    texts(plots.graph(graph, NOISES["sparse"], ax=ax))
    assert len(ax.collections[-1].get_offsets()) == graph.num_nodes
    assert len(ax.patches) == graph.num_edges


@pytest.mark.slow
def test_a_large_graph_is_drawn_around_its_flips(ax):
    path = Graph(200_000, np.column_stack([np.arange(199_999), np.arange(1, 200_000)]))
    plots.graph(path, NOISES["sparse"], added=[(7, 150_000)], ax=ax)
    assert {"200 of 200,000 nodes", "added"} <= set(texts(ax))


@pytest.mark.parametrize(
    ("plot", "cause"),
    [
        (lambda ax: plots.certified_accuracy(voted(), "cor", ax=ax), "Did you mean 'core'"),
        (lambda ax: plots.certified_accuracy(voted()[0], ax=ax), "Expected a Run"),
        (lambda ax: plots.heatmap(voted(), "core", ax=ax), "two keys"),
        (lambda ax: plots.heatmap(voted(), {"add": 999, "delete": 999}, ax=ax), "too large"),
        (lambda ax: plots.compare([], ax=ax), "one or more Runs"),
        (lambda ax: plots.compare([voted(), voted(labelled=False)], ax=ax), "have labels"),
        (lambda ax: plots.front(voted(), ax=ax), "one Certificate"),
        (lambda ax: plots.front(voted()[0], ax=[ax]), "Matplotlib Axes"),
        (lambda ax: plots.graph(Graph(2, []), added=[(0, MARKUP)], ax=ax), "not a node id"),
        (lambda ax: plots.graph(Graph(2, []), deleted=[(0, 1)], ax=ax), "not an edge"),
        (lambda ax: plots.graph(Graph(2, []), positions={0: (0, 0)}, ax=ax), "every node id"),
    ],
)
def test_bad_input_is_named(ax, plot, cause):
    with pytest.raises(GraphCertError, match=cause):
        plot(ax)


@pytest.mark.slow
def test_pyplot_is_imported_only_without_axes():
    program = """
import sys
from matplotlib.figure import Figure
from graphcert import Certificate, Graph, Noise, Run, plots
from tests.report.runs import page
run = Run([Certificate.from_bounds(Noise.uniform(flip=0.3), p_lower=0.99)])
page(run)
plots.heatmap(run, ax=Figure().add_subplot())
plots.graph(Graph(3, [(0, 1)]), ax=Figure().add_subplot())
assert "matplotlib.pyplot" not in sys.modules
assert plots.front(run[0]).figure.number == 1
"""
    subprocess.run([sys.executable, "-c", program], check=True)
