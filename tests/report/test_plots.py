import io
import subprocess
import sys
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.text import Text

from graphcert import Graph, GraphCertError, Noise, Region, Run, pairs, plots
from graphcert._report import charts
from graphcert._results.figures import ERROR
from tests.builders import random_graph
from tests.report.runs import MARKUP, NOISES, bounded, voted


@pytest.fixture
def ax():
    return Figure().add_subplot()


def texts(ax):
    """All text of the figure, once it has been drawn: bad mathtext fails only then."""
    ax.figure.savefig(io.BytesIO(), format="svg")
    return [text.get_text() for text in ax.figure.findobj(Text)]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def in_a_page():
    return Figure(figsize=(5, 3.8), layout="constrained").add_subplot()


def assert_legible(figure, shown):
    """Once the figure is drawn, these texts lie within it, and none covers another."""
    boxes = [Text.get_window_extent(text) for text in shown]
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def with_floor(run, **baselines):
    return Run(run, settings=replace(run.settings, baselines=baselines))


def test_curves_pass_through_certified_accuracy(ax):
    run, keys = voted(), ["core", "rest.delete"]
    assert plots.certified_accuracy(run, keys, ax=ax) is ax
    for key, line in zip(keys, ax.lines, strict=False):
        assert len(line.get_xydata()) > 2
        for flips, share in line.get_xydata():
            assert share == run.certified_accuracy({key: flips})
    assert [list(line.get_ydata()) for line in ax.lines[2:]] == [[0.625, 0.625]]
    words = ["flips in core", "deleted edges in rest", "floor (edge-blind model): 62.5%"]
    assert legend(ax) == words


def test_a_line_stays_on_the_proven_figure_at_every_radius(ax):
    run = bounded(Noise.uniform(delete=0.99), [0.6, 0.7, 0.9, 0.999])
    line = plots.certified_accuracy(run, "delete", ax=ax).lines[0]
    radii = range(int(line.get_xdata()[-1]) + 1)
    proven = [np.mean([c.radius("delete") >= n for c in run]) for n in radii]
    assert len(radii) > 2 * len(line.get_xdata())
    assert np.interp(radii, *line.get_data()).tolist() == proven


def test_a_figure_that_was_read_at_few_radii_is_drawn_at_its_bound_between_them(ax):
    line = charts.FigureCurve("a", np.array([0, 1, 5]), np.array([1.0, 2, 9]), np.full(3, np.nan))
    charts.figure_curves(ax, [line], ERROR, x="flips", anchored=False)
    assert np.interp(range(6), *ax.lines[0].get_data()).tolist() == [1, 2, 9, 9, 9, 9]


def test_any_number_of_flips_has_a_tick_of_its_own(ax):
    run = voted("erased and bare")
    plots.certified_accuracy(run, "gone", ax=ax)
    ((x, share),) = ax.collections[0].get_offsets()
    assert share == run.certified_accuracy({"gone": np.inf}) > 0
    assert (ax.get_xticks()[-1], ax.get_xticklabels()[-1].get_text()) == (x, "all")
    assert x > ax.lines[0].get_xdata()[-1]


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (with_floor(voted()), {"floor (edge-blind model): 62.5%": 0.625}),
        (with_floor(voted()[:9]), {"floor of b: 62.5%": 0.625}),
        (
            with_floor(voted(), majority=0.75, edge_blind=0.5),
            {"floor of a: 75.0%": 0.75, "floor of b: 62.5%": 0.625},
        ),
    ],
)
def test_compare_draws_each_floor_that_a_run_has(ax, other, expected):
    plots.compare({"a": other, "b": voted()}, "core", ax=ax)
    heights = [line.get_ydata()[0] for line in ax.lines[2:]]
    assert dict(zip(legend(ax)[2:], heights, strict=True)) == expected


def test_a_heatmap_outlines_the_budgets_that_reach_the_floor(ax):
    plots.heatmap(voted(), {"core": 3, "rest.delete": 5}, ax=ax)
    cells, outline = ax.collections
    sides = [side for side in outline.get_segments() if side[0, 0] == side[1, 0]]
    for (y, x), share in np.ndenumerate(cells.get_array()):
        crossed = sum(side[0, 0] < x and side[:, 1].mean() == y for side in sides)
        assert crossed % 2 == (share >= 0.625)
    assert sides
    assert ax.get_title("right") == "outlined: at least the floor of 62.5%"


def test_attacks_are_marked_only_where_they_were_made(ax):
    shares = {"certified": {1: 0.5, 4: 0.25}, "attacked": {1: 0.75, 4: 0.25}, "undefended": {}}
    charts.under_attack(ax, shares=shares, floors={1: 0.6, 4: 0.6}, x="flips", anchored=False)
    assert [line.get_linestyle() for line in ax.lines[:2]] == ["None", "None"]
    assert [c.get_segments()[0].tolist() for c in ax.collections] == [[[1, 0.5], [1, 0.75]]]
    assert legend(ax) == ["certified", "attacked", "floor: 60.0%"]


def test_the_plot_by_degree_is_legible_whatever_the_degrees():
    sizes, ax = np.array([1, 90_000, 50_000, 20_000, 9_000, *[3] * 10]), in_a_page()
    hits = {"accuracy": sizes, "certified against any number of flips in strangers": 0 * sizes}
    charts.by_degree(ax, hits=hits, sizes=sizes, floors={"floor": 0.5}, anchored=False)
    ax.figure.draw_without_rendering()
    ticks = ax.get_yticklabels()
    assert_legible(ax.figure, [*ticks, *ax.get_xticklabels(), *ax.get_legend().get_texts()])
    assert [ticks[i].get_text() for i in (0, 2, -1)] == [
        "0 (1 node)",
        "2 to 3 (50,000 nodes)",
        "16 to 16,383 (30 nodes)",
    ]
    assert [bar.get_width() for bar in ax.patches] == [1] * 6 + [0] * 6


def test_a_legend_is_not_cut_off_in_a_figure_without_a_layout(ax):
    plots.certified_accuracy(voted(), "core", ax=ax).figure.draw_without_rendering()
    assert_legible(ax.figure, ax.get_legend().get_texts())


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
    low, bare = (np.array(c.get_segments()).tolist() for c in ax.findobj(LineCollection))
    assert (low, bare) == ([[[0, 0], [2, 0]]], [[[2, 2], [0, 2]]])
    assert {"low (flip=0.1)", "no noise", "added", "deleted", "node w"} <= set(texts(ax))
    added, deleted = ax.patches
    assert added.get_linestyle() == "-" != deleted.get_linestyle()
    assert [line.get_marker() for line in ax.lines] == ["P", "X"]
    for edge, badge in zip(ax.patches, ax.lines, strict=True):
        start, control, end = edge.get_path().vertices
        assert badge.get_xydata()[0] == pytest.approx((start + 2 * control + end) / 4, abs=0.03)
    assert ax.lines[1].get_xydata().tolist() == [[2, 1]]
    assert ax.lines[0].get_ydata() == [1]


@pytest.mark.parametrize("erasure", [{"delete": 1}, {"flip": 0.5}])
def test_kept_edges_are_solid_and_erased_ones_dashed(ax, erasure):
    regions = [Region("gone", pairs.within(id=[0, 1]), **erasure), Region("other")]
    plots.graph(Graph(3, [(0, 1), (1, 2)]), Noise(regions), ax=ax)
    assert legend(ax) == ["gone (erased)", "other (kept)"]
    assert [bool(c.get_linestyle()[0][1]) for c in ax.findobj(LineCollection)] == [True, False]


@pytest.mark.parametrize(("count", "prefix"), [(40, ""), (20, "https://example.org/user/")])
def test_the_names_around_a_hub_do_not_overlap(count, prefix):
    ids = [f"{prefix}{i}" for i in range(count)]
    ax = plots.graph(Graph(count, [(0, i) for i in range(1, count)], node_ids=ids), ax=in_a_page())
    ax.figure.draw_without_rendering()
    assert_legible(ax.figure, ax.texts)
    assert len({text.get_text() for text in ax.texts if text.get_visible()}) == count


def test_names_without_room_give_way_to_those_of_an_attack(ax):
    ids = [f"account {i}" for i in range(20)]
    at = {node: (min(i, 1), 0) for i, node in enumerate(ids)}
    plots.graph(Graph(20, [], node_ids=ids), added=[(ids[0], ids[19])], positions=at, ax=ax)
    ax.figure.draw_without_rendering()
    assert_legible(ax.figure, shown := [text for text in ax.texts if text.get_visible()])
    assert {ids[0], ids[19]} < {text.get_text() for text in shown} < set(ids)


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
    assert {"200 of 200,000 nodes", "added", "150000"} <= set(texts(ax))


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
