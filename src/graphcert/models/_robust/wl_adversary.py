"""The search for a graph's worst variant, from which WL learns. It proves nothing, and may miss."""

from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import bare, inlined, nested
from graphcert._graphs.graph import Graph
from graphcert._types import Array
from graphcert.models._robust.for_budget import Flips
from graphcert.models._robust.wl_colours import (
    Colouring,
    Recolourings,
    add_weights,
    coloured,
    moved,
    scores_after,
    scores_after_moves,
)
from graphcert.models._vocabulary import mix

_MOST_FLIPS = 16
# About how many colours one attack may update: enough for every flip of a molecule of 90 atoms.
_MOST_WORK = 100_000
_FEWEST_CANDIDATES = 16


class Adversary(NamedTuple):
    """It makes the worst single flip, again and again while the budget lasts."""

    additions: int
    deletions: int
    total: int
    # Before those, it does the same to nodes.
    swaps: int
    removals: int

    @classmethod
    def of(cls, flips: Flips, swaps: float = 0, removals: float = 0) -> "Adversary":
        return cls(*(int(min(count, _MOST_FLIPS)) for count in (*flips, swaps, removals)))

    def most_candidates(self, graph: Graph, rounds: int) -> int:
        """For each flip. Its work is estimated from how many more nodes each round reaches."""
        degrees, arcs = np.bincount(graph.edges.ravel()), graph.edges.size
        growth = max(1, int(degrees @ degrees) / max(1, arcs))
        work, visits = 4.0, 2.0  # Making a flip costs about as much as four colours.
        for _ in range(rounds):
            work, visits = work + visits, min(visits * growth, graph.num_nodes + arcs)
        return max(_FEWEST_CANDIDATES, _MOST_WORK // (int(work) * max(1, self.total)))


class WorstVariant(NamedTuple):
    """A variant's colours, and by how much its true class leads the strongest other."""

    colours: Array
    margin: float
    rival: int
    # How much of the lead over that rival the flips took.
    damage: float


@inlined
def attack(
    graph: Colouring,
    target: int,
    start: Array,
    weights: Array,
    adversary: Adversary,
    all_moves: Recolourings | None,
    span: tuple[int, int],
    most: int,
    seed: Any,
    recalled: Array,
    turn: int,
) -> WorstVariant:
    """The variant with the least margin that is found. `start` is what the weights add to, the
    graph's moves are a `span` of all, and a flip has at `most` so many candidates.

    With rows in `recalled`, the candidates for the first flip are dealt into so many shares. Only
    the one whose `turn` it is is searched, beside the pair that was last the worst of each other.
    """
    (additions, deletions, total, swaps, removals), directed = adversary, graph.directed
    clean = np.empty(len(start))
    for label in range(len(start)):
        clean[label] = start[label]
    add_weights(graph.colours, weights, clean)
    scores, shares = clean, len(recalled)
    margin, rival = _margin(scores, target)
    if all_moves is not None:  # Numba then compiles this only for those who need it.
        (nodes, keys, removes), (a, b) = all_moves, span
        moves = Recolourings(nodes[a:b], keys[a:b], removes[a:b])
        made, shares = np.empty(0, np.int64), 0
        for _ in range(swaps + removals):
            rows = _one_more(moves, made, swaps > 0, removals > 0)
            after = scores_after_moves(graph, weights, clean, moves, rows)
            worst = _worst(after, len(after), target, margin)
            if worst < 0:
                break
            made, scores = rows[worst], after[worst]
            margin, rival = _margin(scores, target)
            removals -= moves.removes[made[-1]]
            swaps -= not moves.removes[made[-1]]
        graph = moved(graph, moves, made) if len(made) else graph
    for step in range(total):
        seed = mix(seed + np.uint64(step + 1))
        u, v, count = _candidates(graph, additions > 0, deletions > 0, most, seed, shares)
        tried, searched = np.empty((count + shares, 1), np.int64), 0
        for candidate in range(turn if shares else 0, count, max(1, shares)):
            tried[searched, 0] = candidate
            searched += 1
        asked = searched
        for share in range(shares):
            u[count + share], v[count + share] = recalled[share, 0], recalled[share, 1]
            tried[asked, 0] = count + share
            asked += recalled[share, 0] != recalled[share, 1]
        after = scores_after(graph, weights, scores, u, v, tried[:asked])
        own = _worst(after, searched if shares else 0, target, np.inf)
        if own >= 0:
            recalled[turn, 0], recalled[turn, 1] = u[tried[own, 0]], v[tried[own, 0]]
        worst, shares = _worst(after, asked, target, margin), 0
        if worst < 0:
            break
        edges, scores = _flipped(graph.edges, u[tried[worst, 0]], v[tried[worst, 0]]), after[worst]
        additions -= len(edges) > len(graph.edges)
        deletions -= len(edges) < len(graph.edges)
        graph = coloured(edges, directed, graph.colours[0], len(graph.sums))
        margin, rival = _margin(scores, target)
    return WorstVariant(graph.colours, margin, rival, clean[target] - clean[rival] - margin)


@bare
def _worst(scores: Array, rows: int, target: int, margin: float) -> int:
    """Of the first so many rows, that with the least margin; -1 if none is below `margin`."""
    worst = -1
    for row in range(rows):
        lead = _margin(scores[row], target)[0]
        if lead < margin:
            worst, margin = row, lead
    return worst


@nested
def _one_more(moves: Recolourings, made: Array, swap: bool, remove: bool) -> Array:
    """The moves that are made, followed by each that may come next."""
    rows, count = np.empty((len(moves.nodes), len(made) + 1), np.int64), 0
    for move in range(len(moves.nodes)):
        allowed = remove if moves.removes[move] else swap
        for place, earlier in enumerate(made):
            rows[count, place] = earlier
            allowed &= moves.nodes[earlier] != moves.nodes[move]
        rows[count, -1] = move
        count += allowed
    return rows[:count]


@bare
def _margin(scores: Array, target: int) -> tuple[float, int]:
    rival = int(target == 0)
    for other in range(rival + 1, len(scores)):
        if other != target and scores[other] > scores[rival]:
            rival = other
    return scores[target] - scores[rival], rival


@nested
def _candidates(
    graph: Colouring, add: bool, delete: bool, most: int, seed: Any, spare: int
) -> tuple[Array, Array, int]:
    """The pairs that may be flipped; or, if they are more than `most`, random ones. So many are
    filled, and `spare` places follow."""
    edges, directed, n = graph.edges, graph.directed, graph.colours.shape[1]
    u, v, count = np.empty(most + spare + 1, np.int64), np.empty(most + spare + 1, np.int64), 0
    if n * (n - 1) // (1 if directed else 2) <= most:
        edge = 0
        for a in range(n):
            for b in range(0 if directed else a, n):
                present = edge < len(edges) and edges[edge, 0] == a and edges[edge, 1] == b
                edge += present
                u[count], v[count] = a, b
                count += a != b and (delete if present else add)
        return u, v, count
    # Edges are few among the pairs, so they get up to half of the places.
    deletions = min(len(edges), most // 2 if add else most) if delete else 0
    for place in range(most if add else deletions):
        seed = mix(seed + np.uint64(place + 1))
        draw = int(np.int64(seed >> np.uint64(1)))
        if place < deletions:
            edge = place if deletions == len(edges) else draw % len(edges)
            a, b, allowed = edges[edge, 0], edges[edge, 1], True
        else:
            a, b = draw % n, draw // n % n
            if a > b and not directed:
                a, b = b, a
            allowed = delete or not _find(edges, a, b)[1]
        u[count], v[count] = a, b
        count += a != b and allowed
    return u, v, count


@bare
def _find(edges: Array, u: int, v: int) -> tuple[int, bool]:
    """Where the pair belongs among the sorted edges, and whether it is there."""
    low, high = 0, len(edges)
    while low < high:
        middle = (low + high) // 2
        if edges[middle, 0] < u or (edges[middle, 0] == u and edges[middle, 1] < v):
            low = middle + 1
        else:
            high = middle
    return low, low < len(edges) and edges[low, 0] == u and edges[low, 1] == v


@nested
def _flipped(edges: Array, u: int, v: int) -> Array:
    at, present = _find(edges, u, v)
    flipped = np.empty((len(edges) + (-1 if present else 1), 2), np.int64)
    for edge in range(len(flipped)):
        old = edge if edge < at else edge + (1 if present else -1)
        new = edge == at and not present
        flipped[edge, 0], flipped[edge, 1] = (u, v) if new else (edges[old, 0], edges[old, 1])
    return flipped
