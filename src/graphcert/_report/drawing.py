"""One graph, drawn with its regions and with an attack's flips."""

from collections.abc import Iterable, Mapping, Sequence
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
from graphcert._text import one_line
from graphcert._threats.nodes.edits import NodeEdit, edited
from graphcert._threats.pairs.layout import Layout
from graphcert._threats.pairs.region import describe
from graphcert._types import Array

# A layout costs the square of the nodes that it places.
MOST_NODES = 200
NO_REGION = "no noise"
_MOST_NAMED = 60
_MOST_ARROWS = 600
_DASHES = ("-", (0, (5, 1.5)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5)))
EDITS = {
    "label": ("swapped", "#fde68a"),
    "add": ("added node", "#bbf7d0"),
    "change": ("changed", "#bfdbfe"),
    "delete": ("removed", "#fecaca"),
}
_ADDED: dict[str, Any] = {"color": style.INK, "linewidth": 3.0, "linestyle": "-"}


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
    named = len(shown) <= _MOST_NAMED
    area = (230 if len(shown) <= 30 else 150) if named else 18
    arrows = graph.directed and len(edges) <= _MOST_ARROWS
    entries: list[tuple[Artist, str]] = []

    def lines(pairs: Array, look: dict[str, Any]) -> None:
        if not arrows:
            ax.add_collection(LineCollection(list(xy[slot[pairs]]), zorder=1, **look))
            return
        for start, end in xy[slot[pairs]]:
            gap = area**0.5 / 2
            head = {"arrowstyle": "-|>", "mutation_scale": 9, "shrinkA": gap, "shrinkB": gap}
            ax.add_patch(FancyArrowPatch(start, end, zorder=1, **head, **look))

    for pairs, look, name in by_region(graph, noise, edges, regions, roles):
        lines(pairs, look)
        if name:
            entries.append((Line2D([], [], **look), name))
    for pairs, marker, name in ((new, "P", "added"), (gone, "X", "deleted")):
        if len(pairs):
            if name == "added":
                lines(pairs, _ADDED)
            badge: Any = {"marker": marker, "ms": 11, "mfc": style.INK, "mec": "white", "ls": ""}
            entries.append((ax.plot(*xy[slot[pairs]].mean(axis=1).T, zorder=4, **badge)[0], name))
    # A self loop is a second ring around its node.
    for points, size in ((xy[slot[loops]], 2 * area), (xy, area)):
        ax.scatter(points[:, 0], points[:, 1], size, "white", edgecolors=style.GREY, zorder=2)
    if target is not None:
        x, y = xy[slot[target]]
        ax.scatter(x, y, 2 * area, "#fde68a", edgecolors=style.INK, zorder=2.5)
    for kind, (name, colour) in EDITS.items():
        if at := [slot[e.node] for e in edits if e.kind == kind and slot[e.node] >= 0]:
            ax.scatter(xy[at, 0], xy[at, 1], 3 * area, colour, edgecolors=style.INK, zorder=2.5)
            entries.append((Line2D([], [], ls="", marker="o", mfc=colour, mec=style.INK), name))
    names = graph.node_ids if graph.node_labels is None else graph.node_labels
    swaps = {
        e.node: f"→{one_line(e.label, 12)}"
        for e in edits
        if e.kind != "add" and e.label is not None
    }
    for (x, y), node in zip(xy, shown.tolist(), strict=True) if named else ():
        text = one_line(plain(names[node]), 12) + swaps.get(node, "")
        ax.text(x, y, text, ha="center", va="center_baseline", size="x-small", **style.LITERAL)
    ax.margins(0.06)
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
    groups: list[tuple[Array, dict[str, Any], str]] = []
    for i, index in enumerate(common):
        region = noise._pairs[index]
        look = {"color": style.COLOURS[i], "linewidth": 1.6, "linestyle": _DASHES[i % len(_DASHES)]}
        role = roles[index] if roles else describe(region, ", ")
        groups.append(
            (edges[found == index], look, f"{region.name} ({role})" if role else region.name)
        )
    outside = found == len(noise._pairs)
    groups.append(
        (edges[~outside & ~np.isin(found, common)], {**grey, "linestyle": ":"}, "other regions")
    )
    groups.append((edges[outside], grey, NO_REGION))
    return [group for group in groups if len(group[0])]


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
    return np.asarray(xy @ np.linalg.svd(xy, full_matrices=False)[2].T)


def _given(positions: Mapping[Any, Any], ids: list[Any]) -> Array:
    try:
        return np.array([positions[node] for node in ids], float).reshape(len(ids), 2)
    except (LookupError, TypeError, ValueError):
        raise GraphCertError("positions must map every node id to a point (x, y).") from None
