"""Plots of runs, certificates and graphs.

Each function draws on the Matplotlib axes `ax` and returns them. Without `ax` it makes a new pyplot
figure; with it, pyplot is never touched.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from graphcert._errors import GraphCertError, choices, whole_number
from graphcert._graphs.dataset import as_dataset
from graphcert._noise.noise import Noise, checked_noise
from graphcert._report import charts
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
    """Certified accuracy by radius, with a curve for each key spent alone, and the baselines.

    By default the keys are `any` and those with the most capacity. Without labels, it shows the
    share of graphs that are certified. The curves of a verified run end at its budget. A run from
    `certify_values` has no accuracy, and shows its certified error or AUC, with the floor.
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
    ax = _axes(ax)
    about: dict[str, Any] = {"labelled": tally.labelled, "anchored": run.anchored}
    about |= {"x": x + anew(run), "noun": run._noun}
    charts.accuracy_curves(ax, lines, ACCURACY.baselines(run), tally.threat, shown, **about)
    return ax


def compare(
    runs: Iterable[Run] | Mapping[str, Run], key: str = "any", *, ax: Axes | None = None
) -> Axes:
    """Certified accuracy by radius for one key, with a curve for each run. A dict names them.

    Runs from `certify_values` show their certified error or AUC.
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
    ax = _axes(ax)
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
    """Certified accuracy at budgets over two keys, the first along x.

    A dict such as `{"add": 5, "delete": 9}` shows every count up to those limits. Otherwise the
    counts run as far as anything is certified, in growing steps. `among` is as in
    `Run.certified_accuracy`.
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
    ax, what = _axes(ax), tally.marked(what, *pair) + anew(run)
    about: dict[str, Any] = {"what": what, "anchored": run.anchored}
    if among == "all" and tally.labelled:
        about["floor"] = partial(ACCURACY.floor, run)
    charts.heatmap(ax, table, total, tally.threat, **about)
    return ax


def front(
    certificate: Certificate, keys: Iterable[str] | None = None, *, ax: Axes | None = None
) -> Axes:
    """The budgets over two keys that are certified for one graph, the first key along x."""
    if not isinstance(certificate, Certificate):
        raise GraphCertError(f"front takes one Certificate, such as run[0]; got {certificate!r}.")
    run = Run([certificate])
    _refuse_values("front", run, "certificate.interval(budget)")
    pair = _two_keys(keys, run, tally := Tally(run))
    points = [list(budget.values()) for budget in certificate.front(pair)]
    ax = _axes(ax)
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
    """A graph with its edges coloured by region. Nodes show their labels, or else their ids.

    `added` and `deleted` mark an attack's flips, as pairs of node ids, and `edits` those of a
    `Finding` or a `Check` on its nodes. `positions` maps node ids to points. Of a graph with over
    200 nodes, it draws the 200 nearest to the attack, or to the node of highest degree.
    """
    from graphcert._report.drawing import draw

    graphs = as_dataset(graph)
    if len(graphs) != 1:
        raise GraphCertError(f"plots.graph draws one graph; got {len(graphs)}.")
    noise = None if noise is None else checked_noise(noise)
    ax = _axes(ax)
    draw(ax, graphs[0], noise, added, deleted, positions, edits=edits)
    return ax


def _named(runs: Any) -> list[tuple[str, Results]]:
    if isinstance(runs, Mapping):
        return list(zip(map(str, runs), checked_runs(runs.values()), strict=True))
    alone = isinstance(runs, Results) or not isinstance(runs, Iterable)
    listed = checked_runs([runs] if alone else runs)
    names = names_of([Evaluation([run], run.folder) for run in listed])
    return list(zip(names, listed, strict=True))


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        return pyplot.figure(layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise GraphCertError(f"ax must be one Matplotlib Axes; got {type(ax).__name__}.")
    return ax


def _figure_curves(listed: Sequence[tuple[str, Evaluation, str]], x: str, ax: Axes | None) -> Axes:
    """Each has a name, and the key to spend."""
    entries = [entry for _, entry, _ in listed]
    figure = common_figure(entries)
    if not any(entry._has(figure) for entry in entries):
        raise GraphCertError(f"Only one class occurs, so there is no {figure.name} to plot.")
    lines = [charts.FigureCurve.of(name, entry, figure, key) for name, entry, key in listed]
    ax = _axes(ax)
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
