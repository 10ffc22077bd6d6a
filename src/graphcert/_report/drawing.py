"""One graph, drawn with its regions and with an attack's flips."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order

from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import plain
from graphcert._noise.noise import Noise
from graphcert._report import style
from graphcert._report.names import Name, Names
from graphcert._text import abridged
from graphcert._threats.nodes.edits import NodeEdit, edited
from graphcert._threats.pairs.layout import Layout
from graphcert._threats.pairs.region import Region, describe
from graphcert._types import Array

# A layout costs the square of the nodes that it places.
MOST_NODES = 200
NO_REGION = "no noise"
_MOST_NAMED = 60
_MOST_ARROWS = 600
# Longer names stand beside their nodes.
_LONGEST_INSIDE = 2
_LONGEST_NAME = 16
_DASHED = (0, (4, 2.5))
# Regions differ in width as well as in colour.
_WIDTHS = (1.9, 1.0, 2.9)
_BENDS = np.array([0.2, -0.2, 0.35, -0.35, 0.55, -0.55])
_BADGE = 12
ADDED, DELETED = "#067647", "#b42318"
EDITS = {
    "label": ("swapped", "#fde68a"),
    "add": ("added node", "#bbf7d0"),
    "change": ("changed", "#bfdbfe"),
    "delete": ("removed", "#fecaca"),
}
_FLIPS: dict[str, tuple[str, dict[str, Any]]] = {
    "added": ("P", {"color": ADDED, "linewidth": 3.0, "linestyle": "-"}),
    "deleted": ("X", {"color": DELETED, "linewidth": 3.0, "linestyle": (0, (1, 1))}),
}


def draw(
    ax: Axes,
    graph: Graph,
    noise: Noise | None,
    added: Iterable[Any],
    deleted: Iterable[Any],
    positions: Mapping[Any, Any] | None,
    *,
    regions: Array | None = None,
    roles: Sequence[str] | None = None,
    target: int | None = None,
    edits: Sequence[NodeEdit] = (),
) -> None:
    """`regions` has each edge's, for a small graph without loops that is part of another. `roles`
    are said of the regions in place of their noise. The node at `target` is filled in, and so are
    those that `edits` attack."""
    new, gone = _flips(graph, added, present=False), _flips(graph, deleted, present=True)
    graph, joins = _with_new_nodes(graph, edits)
    new, attacked = np.concatenate([new, joins]), np.array([e.node for e in edits], np.int64)
    shown = _part(graph, np.concatenate([new.ravel(), gone.ravel(), attacked]))
    slot = np.full(graph.num_nodes, -1)
    slot[shown] = np.arange(len(shown))
    edges, new, gone = (e[(slot[e] >= 0).all(axis=1)] for e in (graph.edges, new, gone))
    loops, edges = edges[edges[:, 0] == edges[:, 1], 0], edges[edges[:, 0] != edges[:, 1]]
    ids = [plain(node) for node in graph.node_ids[shown]]
    placed = np.concatenate([edges, new]) if len(joins) else edges
    xy = _layout(len(shown), slot[placed]) if positions is None else _given(positions, ids)
    involved = {*new.ravel().tolist(), *gone.ravel().tolist(), *attacked.tolist()}
    inside, beside = _names(graph, shown, involved, edits)
    area = (230 if len(shown) <= 30 else 130) if inside else 60 if len(shown) <= _MOST_NAMED else 18
    areas = np.full(len(shown), float(area))
    arrows = graph.directed and len(edges) <= _MOST_ARROWS
    entries: list[tuple[Artist, str]] = []

    def patches(pairs: Array, look: dict[str, Any], bend: float = 0) -> None:
        ends: dict[str, Any] = {
            "shrinkA": area**0.5 / 2,
            "shrinkB": area**0.5 / 2,
            "mutation_scale": 9,
        }
        look = {**look, "arrowstyle": "-|>" if arrows else "-"}
        look["connectionstyle"] = f"arc3,rad={bend}"
        for start, end in xy[slot[pairs]]:
            ax.add_patch(FancyArrowPatch(start, end, zorder=1, **ends, **look))

    weights = [graph.num_nodes, 1]
    stays = ~np.isin(edges @ weights, (gone if graph.directed else np.sort(gone)) @ weights)
    found = None if regions is None else regions[stays]
    for pairs, look, name in by_region(graph, noise, edges[stays], found, roles):
        look["linewidth"] *= 1 if len(edges) <= 60 else 0.6
        if arrows:
            patches(pairs, look)
        else:
            ax.add_collection(LineCollection(list(xy[slot[pairs]]), zorder=1, **look))
        if name:
            entries.append((Line2D([], [], **look), name))
    badges = [np.empty((0, 2))]
    for pairs, (name, (marker, look)) in zip((new, gone), _FLIPS.items(), strict=True):
        if len(pairs):
            for pair in pairs:
                bend = _clearest_bend(xy, slot[pair]) if name == "added" else 0
                patches(pair[None], look, bend)
                badges.append(_arc(xy[slot[pair[0]]], xy[slot[pair[1]]], bend, np.array([0.5])))
            badge: Any = {"marker": marker, "ms": _BADGE, "mfc": look["color"]}
            ax.plot(*np.concatenate(badges[-len(pairs) :]).T, ls="", mec="white", zorder=4, **badge)
            entries.append((Line2D([], [], mew=0, **look, **badge), name))
    # A self loop is a second ring around its node.
    for points, size in ((xy[slot[loops]], 2 * area), (xy, area)):
        ax.scatter(points[:, 0], points[:, 1], size, "white", edgecolors=style.GREY, zorder=2)
    filled = [([] if target is None else [target], "this node", "#fde68a")]
    filled += [([e.node for e in edits if e.kind == kind], *look) for kind, look in EDITS.items()]
    for nodes, name, colour in filled:
        if at := [slot[node] for node in nodes if slot[node] >= 0]:
            areas[at] = area + 130
            ax.scatter(xy[at, 0], xy[at, 1], areas[at], colour, edgecolors=style.INK, zorder=2.5)
            sample = Line2D([], [], ls="", marker="o", ms=9, mfc=colour, mec=style.INK)
            entries.append((sample, name))
    radii, away = areas**0.5 / 2, _away(xy, slot[np.concatenate([edges, new])])
    names = [Name(text, xy[slot[node]], 0, away[slot[node]]) for node, text in inside.items()]
    for node, text in beside.items():
        at = slot[node]
        names.append(Name(text, xy[at], radii[at], away[at], node in {*involved, target}))
    marks = np.concatenate([xy, *badges])
    Names(ax, names, marks, np.append(radii, [_BADGE / 2] * (len(marks) - len(xy))))
    ax.margins(*((0.14, 0.09) if beside else (0.06, 0.06)))
    ax.set_aspect("equal", "datalim")
    ax.set_axis_off()
    style.legend(ax, entries)
    style.mark(
        ax,
        graph.anchored or bool(noise and noise.anchored),
        {
            f"{len(shown):,} of {graph.num_nodes:,} nodes": len(shown) < graph.num_nodes,
            "directions not shown": graph.directed and not arrows,
        },
    )


def _names(
    graph: Graph, shown: Array, involved: Container[int], edits: Sequence[NodeEdit]
) -> tuple[dict[int, str], dict[int, str]]:
    """What is written inside nodes, and what beside them, the most needed first.

    Nodes show their labels, or else their ids. Those of an attack also show the ids by which its
    words name them.
    """
    labels = graph.node_ids if graph.node_labels is None else graph.node_labels
    listed = sorted(shown.tolist(), key=lambda node: node not in involved)
    texts = {node: abridged(plain(labels[node]), _LONGEST_NAME) for node in listed}
    is_few = len(shown) <= _MOST_NAMED
    fit = is_few and all(len(text) <= _LONGEST_INSIDE for text in texts.values())
    done = {edit.node: edit for edit in edits}
    beside = {}
    for node, text in texts.items():
        own = text if not fit and (is_few or node in involved) else ""
        if edit := done.get(node):
            # In words, since the kinds of edit differ in colour alone.
            is_swap = edit.kind != "add" and edit.label is not None
            what = f"→ {abridged(edit.label, _LONGEST_NAME)}" if is_swap else EDITS[edit.kind][0]
            own = f"{text if is_swap else own} {what}".strip()
        if node in involved and graph.node_labels is not None:
            name = f"node {abridged(plain(graph.node_ids[node]), _LONGEST_NAME)}"
            own = f"{name}: {own}" if own else name
        beside[node] = own
    inside = texts if fit else {}
    return {n: t for n, t in inside.items() if t}, {n: t for n, t in beside.items() if t}


def _arc(start: Array, end: Array, bend: float, shares: Array) -> Array:
    """The points at these shares of the way along Matplotlib's `arc3`."""
    aside = bend * (end - start)[::-1] * [1, -1]
    return np.asarray(
        start + np.outer(shares, end - start) + np.outer(2 * shares * (1 - shares), aside)
    )


def _clearest_bend(xy: Array, ends: Array) -> float:
    """A new edge is bent away from other nodes, so that it is not taken for their edges."""
    others, shares = np.delete(xy, ends, axis=0), np.linspace(0.1, 0.9, 17)
    arcs = np.array([_arc(xy[ends[0]], xy[ends[1]], bend, shares) for bend in _BENDS])
    room = np.linalg.norm(arcs[:, :, None] - others, axis=3).min(axis=(1, 2), initial=np.inf)
    return float(_BENDS[room.clip(max=0.05 * np.ptp(xy, axis=0).max()).argmax()])


def _away(xy: Array, edges: Array) -> Array:
    """For each node, the direction opposite to its edges; upwards where they balance."""
    away = np.tile([0, 0.1], (len(xy), 1))
    along = xy[edges[:, 1]] - xy[edges[:, 0]]
    along = along / np.linalg.norm(along, axis=1, keepdims=True).clip(1e-12)
    np.add.at(away, edges[:, 0], -along)
    np.add.at(away, edges[:, 1], along)
    return away


def _with_new_nodes(graph: Graph, edits: Sequence[NodeEdit]) -> tuple[Graph, Array]:
    """With the added nodes, still without edges; and the edges of added and changed ones."""
    joins = [(edit.node, other) for edit in edits for other in edit.neighbours]
    bare = [edit._replace(neighbours=()) for edit in edits if edit.kind == "add"]
    return edited(graph, bare), np.array(joins, np.int64).reshape(-1, 2)


def by_region(
    graph: Graph,
    noise: Noise | None,
    edges: Array,
    found: Array | None,
    roles: Sequence[str] | None,
) -> list[tuple[Array, dict[str, Any], str]]:
    """The edges of each region, with a look and a name. Rare regions share one."""
    grey = {"color": "#98a2b3", "linewidth": 1.2}
    if noise is None:
        return [(edges, grey, "")]
    if found is None:
        layout = Layout(noise._pairs, graph)
        found = layout.region_of(layout.keys(edges))
    counts = np.bincount(found, minlength=len(noise._pairs) + 1)[:-1]
    common = np.sort(np.argsort(-counts, kind="stable")[: len(style.COLOURS)])
    is_erased = np.array([region.erased for region in noise._pairs] + [False])
    groups: list[tuple[Array, dict[str, Any], str]] = []
    for i, index in enumerate(common):
        region = noise._pairs[index]
        role = roles[index] if roles else _role(region)
        look = {"color": style.COLOURS[i], "linewidth": _WIDTHS[i % len(_WIDTHS)]}
        look["linestyle"] = _DASHED if is_erased[index] else "-"
        groups.append(
            (edges[found == index], look, f"{region.name} ({role})" if role else region.name)
        )
    outside = found == len(noise._pairs)
    rare, faint = ~outside & ~np.isin(found, common), {"color": style.INK, "linewidth": 0.7}
    groups += [
        (edges[rare & ~is_erased[found]], faint, "other regions"),
        (edges[rare & is_erased[found]], {**faint, "linestyle": _DASHED}, "other regions (erased)"),
        (edges[outside], grey, NO_REGION),
    ]
    return [group for group in groups if len(group[0])]


def _role(region: Region) -> str:
    if region.erased:
        return "erased"
    return describe(region, ", ") if region.add or region.delete else "kept"


def _flips(graph: Graph, pairs: Iterable[Any], *, present: bool) -> Array:
    """Pairs of node ids as positions, checked against the graph."""
    argument = "deleted" if present else "added"
    try:
        listed = [(plain(u), plain(v)) for u, v in pairs]
    except (TypeError, ValueError):
        raise GraphCertError(f"{argument} takes pairs of node ids, such as [(0, 3)].") from None
    if not listed:
        return np.empty((0, 2), np.int64)
    position = {plain(node): i for i, node in enumerate(graph.node_ids.tolist())}
    for node in (node for pair in listed for node in pair if node not in position):
        raise GraphCertError(f"{argument} names {node!r}, which is not a node id of this graph.")
    found = np.array([(position[u], position[v]) for u, v in listed])
    weights = [graph.num_nodes, 1]
    exists = np.isin((found if graph.directed else np.sort(found)) @ weights, graph.edges @ weights)
    for wrong in np.flatnonzero(exists != present):
        raise GraphCertError(
            f"{listed[wrong]} cannot be {argument}: it is {'not' if present else 'already'} an "
            "edge. Pass the graph as it was before the flips."
        )
    return found


def _part(graph: Graph, flipped: Array) -> Array:
    """The nodes to draw: on a large graph, those nearest to the flips or to the busiest node."""
    n = graph.num_nodes
    if n <= MOST_NODES:
        return np.arange(n)
    degrees = np.bincount(graph.edges.ravel(), minlength=n)
    seeds = np.unique(flipped) if len(flipped) else [degrees.argmax()]
    # An extra node, joined to the seeds, starts the search from all of them at once.
    ends = np.concatenate([graph.edges, np.column_stack([np.full(len(seeds), n), seeds])])
    adjacency = coo_array((np.ones(len(ends)), tuple(ends.T)), shape=(n + 1, n + 1)).tocsr()
    order = breadth_first_order(adjacency, n, directed=False, return_predecessors=False)
    return np.sort(order[1 : MOST_NODES + 1])


def _layout(count: int, edges: Array) -> Array:
    drawn = nx.empty_graph(count)
    drawn.add_edges_from(edges.tolist())
    if count < 2:
        return np.zeros((count, 2))
    lengths = dict(nx.shortest_path_length(drawn))
    # Parts that no path joins lie a little further apart than any two nodes of one part.
    apart = 1 + max(max(row.values()) for row in lengths.values())
    distances = {u: {v: lengths[u].get(v, apart) for v in drawn} for u in drawn}
    placed = nx.kamada_kawai_layout(drawn, dist=distances)
    xy = np.array([placed[node] for node in range(count)])
    # The long side lies flat, as axes are wider than tall.
    return _spread(xy @ np.linalg.svd(xy, full_matrices=False)[2].T)


def _spread(xy: Array) -> Array:
    """Nodes that would cover each other are pushed apart, as around a hub."""
    width, height = np.ptp(xy, axis=0)
    least = max(width / 1.4, height) * min(0.11, 0.65 / len(xy) ** 0.5)
    # Two nodes at one point have no direction in which to part.
    xy = xy + np.random.default_rng(0).normal(0, least / 1000, xy.shape)
    for _ in range(40):
        apart = xy[:, None] - xy
        distance = np.linalg.norm(apart, axis=2, keepdims=True).clip(1e-12)
        xy = xy + 0.4 * (apart / distance * (least - distance).clip(0)).sum(axis=1)
    return xy


def _given(positions: Mapping[Any, Any], ids: list[Any]) -> Array:
    try:
        return np.array([positions[node] for node in ids], float).reshape(len(ids), 2)
    except (LookupError, TypeError, ValueError):
        raise GraphCertError("positions must map every node id to a point (x, y).") from None
