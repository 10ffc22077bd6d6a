"""What a report shows of nodes alone: accuracy by degree, and some neighbourhoods."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from graphcert._graphs.graph import Graph
from graphcert._report import charts, style, summary
from graphcert._report.drawing import draw
from graphcert._report.html import Plot, figure
from graphcert._report.words import budget_words
from graphcert._results.results import Results
from graphcert._results.tally import Tally
from graphcert._text import one_line
from graphcert._types import Array

if TYPE_CHECKING:
    from graphcert._results.certificate import Certificate

_MOST_BUDGETS, _MOST_DRAWN = 3, 3


def by_degree(run: Results, tally: Tally, budgets: list[dict[str, float]]) -> Plot:
    degrees = np.array([certificate._spot.degree for certificate in run if certificate._spot])
    # 0, 1, 2 to 3, 4 to 7, and so on.
    bins, among = (
        np.frexp(degrees)[1],
        np.array([c.y is not None or not tally.labelled for c in run]),
    )
    counted = {run._method.accuracy_name if tally.labelled else "answered": tally.counted}
    for budget in budgets[:_MOST_BUDGETS]:
        counted[f"certified against {budget_words(budget, tally.threat)}"] = tally.certified(budget)
    hits = {name: np.bincount(bins[among], flags[among]) for name, flags in counted.items()}
    floors = {
        f"floor against {budget_words(budget, tally.threat)}": summary.floor_of(run, budget)
        for budget in budgets[:_MOST_BUDGETS]
    }
    if len({*floors.values()}) < 2:
        floors = {"floor": summary.floor_of(run, budgets[0] if budgets else None)}
    sizes = np.bincount(bins[among])
    image = figure(partial(_draw, hits=hits, sizes=sizes, floors=floors, run=run))
    caption = "Along the axis are degrees, in either direction, each above its number of nodes."
    return Plot(image, "By degree", caption)


def _draw(
    ax: Axes, *, hits: Mapping[str, Array], sizes: Array, floors: Mapping[str, float], run: Results
) -> None:
    used = np.flatnonzero(sizes)
    entries: list[tuple[Artist, str]] = []
    for i, (name, counts) in enumerate(hits.items()):
        look = {"linewidth": max(1.2, 2.6 - 0.5 * i), "clip_on": False, **style.series(i)}
        entries.append((ax.plot(counts[used] / sizes[used], **look)[0], name))
    for (name, floor), dashes in zip(floors.items(), ("--", ":", "-."), strict=False):
        if floor:
            rule = ax.axhline(floor, color=style.GREY, ls=dashes, lw=1.2)
            entries.append((rule, f"{name}, on all nodes"))
    names = [str(k) if k < 2 else f"{1 << k - 1}+" for k in used.tolist()]
    ticks = [f"{name}\n{size:,}" for name, size in zip(names, sizes[used], strict=True)]
    ax.set_xticks(range(len(used)), ticks)
    charts.share_axis(ax)
    style.label_axes(ax, "", "share of nodes")
    style.legend(ax, entries)
    style.mark(ax, run.anchored)


def neighbourhoods(run: Results) -> list[Plot]:
    sketched = [c for c in run if c._spot and c._spot.sketch][:_MOST_DRAWN]
    return list(map(_neighbourhood, sketched))


def _neighbourhood(certificate: "Certificate") -> Plot:
    spot, method = certificate._spot, certificate._method
    assert spot is not None and spot.sketch is not None
    ids, edges, directed = spot.sketch
    rows = np.array(edges, np.int64).reshape(-1, 3)
    graph = Graph(
        len(ids), rows[:, :2], directed=directed, node_labels=ids, edge_features=rows[:, 2]
    )
    assert graph.edge_features is not None
    marks: dict[str, Any] = {
        "regions": graph.edge_features[:, 0],
        "target": 0,
        "roles": method.region_roles(),
    }
    noise = None if method.name == "verification" else method.pair_regions()
    image = figure(lambda ax: draw(ax, graph, noise, (), (), None, **marks))
    answer = certificate.prediction
    said = "it gets no answer" if answer is None else f"its answer is {one_line(answer, 30)}"
    truth = "" if certificate.y is None else f", and its class {one_line(certificate.y, 30)}"
    title = f"Node {one_line(certificate.name, 30)}:"
    return Plot(image, title, f"its degree is {spot.degree:,}; {said}{truth}.")
