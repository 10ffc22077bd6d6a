"""Plots of runs, certificates and graphs.

Each function returns Matplotlib axes, so `ax.figure.savefig("plot.png")` saves the picture. Pass
`ax=` to draw on your own axes; pyplot is then never touched. The legend goes below the axes if the
figure has a layout, such as `layout="constrained"`, and inside them otherwise.

A plot of anchored certificates says so above its right corner, and leaves the title to you. The
floor is drawn for a run that has one, which is what `baselines=` of `certify` measures.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from graphcert._errors import GraphCertError, choices, whole_number
from graphcert._graphs.dataset import as_dataset
from graphcert._noise.noise import Noise, checked_noise
from graphcert._report import charts, style
from graphcert._report.budgets import levels_within, region_keys, useful_keys
from graphcert._report.grids import common_figure, marked
from graphcert._report.notes import anew
from graphcert._report.tables import names_of
from graphcert._results.certificate import Certificate
from graphcert._results.evaluation import Evaluation, are_targets, checked_runs
from graphcert._results.figures import ACCURACY
from graphcert._results.results import Results
from graphcert._results.run import Run
from graphcert._results.tally import Clock, Tally
from graphcert._threats.budget import format_budget
from graphcert._types import GraphLike

__all__ = ["certified_accuracy", "compare", "front", "graph", "heatmap"]

_MOST_CELLS = 40_000


def certified_accuracy(
    run: Run, keys: str | Iterable[str] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot a run's certified accuracy by the size of the attack, beside the floor.

    There is a curve for each key, on which the attacker spends all steps. Where any number of steps
    is certified, a mark at the tick "all" gives that figure. Past 30 steps the axis is logarithmic.
    The curve of a verified run ends at its budget, and a run that was verified at one step has bars
    in place of a curve.

    The floor is the better of the majority class and the edge-blind model, against the same attack
    as the curve. Flips of edges cannot move it. Attacks on nodes, features or molecules can, so
    keys may have different floors.

    Without labels, the plot shows the share of the graphs that are certified. A run from
    `certify_values` shows its certified error or AUC, with a cross on the frame where the error is
    unbounded. That figure is read at some sizes up to 50. Between two of them, the line stays at
    the larger one's figure, which is proven for both.

    ```python
    from graphcert import Certificate, Noise, Run, plots

    noise = Noise.uniform(add=0.05, delete=0.7)
    run = Run(Certificate.from_bounds(noise, p_lower=p) for p in (0.8, 0.95, 0.99, 0.999))
    plots.certified_accuracy(run, ["add", "delete"]).figure.savefig("accuracy.png")
    ```

    Args:
        run: From `certify`, `certify_nodes`, `certify_values` or `load_run`. Of several targets,
            give one, as `runs[name]`.
        keys: One key of a budget or several, such as `"delete"` or `["core", "other.add"]`. By
            default those that were verified; or else `any`, and up to six keys under which the
            graphs can take the most steps.
        ax: The Matplotlib axes to draw on. By default those of a new pyplot figure.

    Returns:
        The axes.

    Raises:
        GraphCertError: If `run` is not one `Run`, if a key is not one of the run's, or if only one
            class occurs, so that there is no AUC.
    """
    tally = _tally(run)
    shown = _listed(keys) or useful_keys(run, tally)
    for key in shown:
        tally.threat.reach(key)
    x, alone = charts.steps_name(tally.threat, shown), len(shown) == 1
    named = [(charts.key_name(tally.threat, key, alone=alone), key) for key in shown]
    if not run._task.has_accuracy:
        entry = Evaluation([run])
        return _figure_curves([(name, entry, key) for name, key in named], x, ax)
    lines = [_curve(name, tally, key) for name, key in named]
    ax = style.axes(ax)
    about: dict[str, Any] = {"labelled": tally.labelled, "anchored": run.anchored}
    about |= {"x": x + anew(run), "noun": run._noun}
    charts.accuracy_curves(ax, lines, ACCURACY.baselines(run), tally.threat, shown, **about)
    return ax


def compare(
    runs: Iterable[Run] | Mapping[str, Run], key: str = "any", *, ax: Axes | None = None
) -> Axes:
    """Plot the certified accuracy of several runs under one key, beside the floor.

    Each run is drawn as by `certified_accuracy`, whatever its proof. If all were verified at one
    step, they have bars. Beside longer curves, such a run has two marks and no line.

    The floor is drawn if any run has one. A floor that does not hold for all the runs, as when they
    are on different graphs, is named after the runs that it belongs to.

    ```python
    from graphcert import Certificate, Noise, Run, plots

    runs = {
        f"delete={p}": Run([Certificate.from_bounds(Noise.uniform(delete=p), p_lower=0.95)])
        for p in (0.7, 0.9)
    }
    plots.compare(runs, "delete").figure.savefig("runs.png")
    ```

    Args:
        runs: A dict from names to runs, such as the runs of several targets. The runs of a list
            are named after their folders or their settings.
        key: The key on which the attacker spends all steps, such as `"delete"`, `"edits"` or the
            name of a region. By default flips anywhere, of which a run on edits of molecules
            knows nothing.
        ax: The Matplotlib axes to draw on. By default those of a new pyplot figure.

    Returns:
        The axes.

    Raises:
        GraphCertError: If there is no run, if a run lacks the key, if only some runs have labels,
            or if the runs have no figure in common, as with an error and an accuracy.
    """
    listed = _named(runs)
    tallies = [Tally(run) for _, run in listed]
    if not all(tally.method.task.has_accuracy for tally in tallies):
        each = [(marked(name, run.anchored), Evaluation([run]), key) for name, run in listed]
        return _figure_curves(each, tallies[0].threat.words(key), ax)
    if len({tally.labelled for tally in tallies}) > 1:
        raise GraphCertError("Only some of these runs have labels. Compare those that do.")
    lines = [
        _curve(marked(name, run.anchored), tally, key)
        for (name, run), tally in zip(listed, tallies, strict=True)
    ]
    ax = style.axes(ax)
    charts.accuracy_curves(
        ax,
        lines,
        charts.shared_baselines(run for _, run in listed),
        tallies[0].threat,
        [key],
        labelled=tallies[0].labelled,
        anchored=all(run.anchored for _, run in listed),
        x=tallies[0].threat.words(key) + max(anew(run) for _, run in listed),
        noun=listed[0][1]._noun,
    )
    return ax


def heatmap(
    run: Run,
    keys: Iterable[str] | Mapping[str, int] | None = None,
    *,
    among: str = "all",
    ax: Axes | None = None,
) -> Axes:
    """Plot a run's certified accuracy when the attacker spends steps under two keys at once.

    Up to 12 by 12 cells each show their percentage. The cells that reach the floor are outlined,
    and the colour bar marks the floor. Budgets beyond that of a verified run are grey. Without
    labels, the plot shows the share of the graphs that are certified.

    Args:
        run: A run that has classes, which the scores of two classes have too.
        keys: Two keys, the first along x. With a list, the counts run as far as anything is
            certified, in growing steps. A dict of limits, such as `{"add": 5, "delete": 9}`, shows
            every count up to those. By default the two keys under which the graphs can take the
            most steps, or else `add` and `delete`.
        among: `"all"` gives shares of all labelled graphs. `"correct"` gives shares of those that
            are classified correctly, and draws no floor.
        ax: The Matplotlib axes to draw on. By default those of a new pyplot figure.

    Returns:
        The axes.

    Raises:
        GraphCertError: If the run is of real values, if `keys` are not two different keys of the
            run, if the limits make over 40,000 cells, or if `among="correct"` finds no label.
    """
    if among not in ("all", "correct"):
        raise GraphCertError(f"among cannot be {among!r}. {choices(among, ['all', 'correct'])}")
    tally = _tally(run)
    _refuse_values("heatmap", run, "run.certified_error or run.certified_auc, at any budget")
    if among == "correct" and not tally.labelled:
        raise GraphCertError('No graph of this run has a label y. Leave out among="correct".')
    pair = _two_keys(keys, run, tally)
    if isinstance(keys, Mapping):
        sides = [whole_number(keys[key], f"The limit of {key!r}") + 1 for key in pair]
        if sides[0] * sides[1] > _MOST_CELLS:
            raise GraphCertError(
                f"A heat map of {sides[0]:,} by {sides[1]:,} cells is too large. Lower the limits, "
                f"or pass the keys alone, {pair}, for steps that grow."
            )
        levels: dict[str, Any] = {key: range(side) for key, side in zip(pair, sides, strict=True)}
    else:
        levels = levels_within({key: tally.radii(key, Clock()).counts for key in pair}, 144, 12)
    table = tally.table(levels, Clock())
    total = tally.total if among == "all" else int(tally.counted.sum())
    what = charts.measure(tally.labelled) if among == "all" else "certified, of the correct"
    ax, what = style.axes(ax), tally.marked(what, *pair) + anew(run)
    about: dict[str, Any] = {"what": what, "anchored": run.anchored}
    if among == "all" and tally.labelled:
        about["floor"] = partial(ACCURACY.floor, run)
    charts.heatmap(ax, table, total, tally.threat, **about)
    return ax


def front(
    certificate: Certificate, keys: Iterable[str] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot the budgets over two keys that are certified for one graph or node.

    The dots are the largest ones, as `Certificate.front` gives them. Every budget in the shaded
    area, or on its border, is certified too. A tick "all" stands for any number of steps.

    Args:
        certificate: One that has a class, such as `run[0]`.
        keys: Two keys, the first along x. The default is as for `heatmap`.
        ax: The Matplotlib axes to draw on. By default those of a new pyplot figure.

    Returns:
        The axes.

    Raises:
        GraphCertError: If `certificate` is not one `Certificate`, if it is of a real value, or if
            `keys` are not two different keys of its regions.
    """
    if not isinstance(certificate, Certificate):
        raise GraphCertError(f"front takes one Certificate, such as run[0]; got {certificate!r}.")
    run = Run([certificate])
    _refuse_values("front", run, "certificate.interval(budget)")
    pair = _two_keys(keys, run, tally := Tally(run))
    points = [list(budget.values()) for budget in certificate.front(pair)]
    ax = style.axes(ax)
    labels = list(map(run._method.threat.words, pair))
    remark = "" if tally.asked is None else f"only {format_budget(tally.asked)} was verified"
    charts.front(ax, labels, points, anchored=certificate.anchored, remark=remark)
    return ax


def graph(
    graph: GraphLike,
    noise: Noise | None = None,
    *,
    added: Iterable[tuple[Any, Any]] = (),
    deleted: Iterable[tuple[Any, Any]] = (),
    edits: Sequence[Any] = (),
    positions: Mapping[Any, tuple[float, float]] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a graph, with its edges by region and with the steps of an attack.

    The edges of an erased region are dashed, and all others are solid. An attack's added edges are
    thick arcs with a plus, and its deleted edges are dotted lines with a cross. A self loop is a
    second ring around its node.

    Nodes show their labels, or else their ids, and those of an attack always show their ids. Long
    names stand beside their nodes, and are shortened in the middle. A name is left out where it
    would cover another, so use a larger figure to see more.

    With over 60 nodes, only those of an attack are named. Of a graph with over 200 nodes, the 200
    nearest to the attack are drawn, or else those nearest to the node of highest degree. Directed
    edges have arrows, unless there are over 600.

    ```python
    from graphcert import Graph, Noise, Region, pairs, plots

    graph = Graph(4, [(0, 1), (1, 2), (2, 3)], node_labels=["C", "C", "N", "O"])
    noise = Noise([Region("carbon", pairs.within(label="C"), delete=1), Region("other")])
    plots.graph(graph, noise, added=[(0, 3)], deleted=[(1, 2)]).figure.savefig("graph.png")
    ```

    Args:
        graph: One graph, as it was before the attack.
        noise: Its regions colour the edges. By default all edges are grey.
        added: The added edges as pairs of node ids, such as `finding.added`.
        deleted: The deleted edges, likewise.
        edits: The edits of nodes, such as the `edits` of a `Finding` or a `Check`.
        positions: A point `(x, y)` for each node id. By default a layout is computed.
        ax: The Matplotlib axes to draw on. By default those of a new pyplot figure.

    Returns:
        The axes.

    Raises:
        GraphCertError: If `graph` is not one graph, if a pair names no node, if an added edge
            exists or a deleted one does not, or if `positions` lacks a node.
    """
    from graphcert._report.drawing import draw

    graphs = as_dataset(graph)
    if len(graphs) != 1:
        raise GraphCertError(f"plots.graph draws one graph; got {len(graphs)}.")
    noise = None if noise is None else checked_noise(noise)
    ax = style.axes(ax)
    draw(ax, graphs[0], noise, added, deleted, positions, edits=edits)
    return ax


def _named(runs: Any) -> list[tuple[str, Results]]:
    if isinstance(runs, Mapping):
        return list(zip(map(str, runs), checked_runs(runs.values()), strict=True))
    alone = isinstance(runs, Results) or not isinstance(runs, Iterable)
    listed = checked_runs([runs] if alone else runs)
    names = names_of([Evaluation([run], run.folder) for run in listed])
    return list(zip(names, listed, strict=True))


def _figure_curves(listed: Sequence[tuple[str, Evaluation, str]], x: str, ax: Axes | None) -> Axes:
    """Each has a name, and the key to spend."""
    entries = [entry for _, entry, _ in listed]
    figure = common_figure(entries)
    if not any(entry._has(figure) for entry in entries):
        raise GraphCertError(f"Only one class occurs, so there is no {figure.name} to plot.")
    lines = [charts.FigureCurve.of(name, entry, figure, key) for name, entry, key in listed]
    ax = style.axes(ax)
    charts.figure_curves(ax, lines, figure, x=x, anchored=all(each.anchored for each in entries))
    return ax


def _refuse_values(plot: str, run: Run, instead: str) -> None:
    if not run._task.has_accuracy:
        raise GraphCertError(
            f"plots.{plot} shows where a class is certified, and certify_values gives intervals. "
            f"Use plots.certified_accuracy for their figure by radius, or {instead}."
        )


def _tally(run: Run) -> Tally:
    if are_targets(run):
        raise GraphCertError(
            "These are several tasks. Give one, such as runs[name], or all to plots.compare."
        )
    if not isinstance(run, Run):
        raise GraphCertError(f"Expected a Run, from certify or load_run; got {type(run).__name__}.")
    return Tally(run)


def _curve(name: str, tally: Tally, key: str) -> charts.AccuracyCurve:
    return charts.AccuracyCurve.of(name, tally.sharpen(tally.radii(key, Clock()), Clock()), tally)


def _listed(keys: Any) -> list[str]:
    if keys is None:
        return []
    return list(keys) if isinstance(keys, Iterable) and not isinstance(keys, str) else [keys]


def _two_keys(keys: Any, run: Run, tally: Tally) -> list[str]:
    pair = _listed(keys)
    if keys is None:
        pair = region_keys(run, tally)[:2]
        pair = pair if len(pair) == 2 else ["add", "delete"]
    for key in pair:
        tally.threat.reach(key)
    if len(pair) != 2 or pair[0] == pair[1]:
        raise GraphCertError(f'This plot takes two keys, such as ["add", "delete"]; got {pair}.')
    return pair
