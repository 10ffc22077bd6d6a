"""The attacker that WL is trained against. It proves nothing, so it may miss the worst variant."""

from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import inlined, kernel
from graphcert._types import Array
from graphcert.models._robust.for_budget import Flips
from graphcert.models._robust.wl_colours import Colouring, add_weights, coloured, scores_after
from graphcert.models._robust.wl_moves import Recolourings, moved, scores_after_moves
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


class Attack(NamedTuple):
    """A variant's colours, and by how much its true class leads the strongest other."""

    colours: Array
    margin: float
    rival: int
    # How much of the lead over that rival the flips took.
    damage: float


@kernel
def attack(
    graph: Colouring,
    target: int,
    start: Array,
    weights: Array,
    adversary: Adversary,
    moves: Recolourings,
    seed: Any,
) -> Attack:
    """The variant with the least margin that is found. `start` is what the weights add to."""
    (additions, deletions, total, swaps, removals), directed = adversary, graph.directed
    clean = start.copy()
    add_weights(graph.colours, weights, clean)
    scores = clean
    margin, rival = _margin(scores.reshape(1, -1), 0, target)
    made = np.empty(0, np.int64)
    for _ in range(swaps + removals):
        rows = _one_more(moves, made, swaps > 0, removals > 0)
        after = scores_after_moves(graph, weights, clean, moves, rows)
        worst, margin, rival = _worse(after, target, margin, rival)
        if worst < 0:
            break
        made, scores = rows[worst], after[worst]
        removals -= moves.removes[made[-1]]
        swaps -= not moves.removes[made[-1]]
    graph = moved(graph, moves, made) if len(made) else graph
    most = max(_FEWEST_CANDIDATES, _MOST_WORK // (_work_per_flip(graph) * max(1, total)))
    for step in range(total):
        seed = mix(seed + np.uint64(step + 1))
        u, v = _candidates(graph, additions > 0, deletions > 0, most, seed)
        after = scores_after(graph, weights, scores, u, v, np.arange(len(u)).reshape(len(u), 1))
        worst, margin, rival = _worse(after, target, margin, rival)
        if worst < 0:
            break
        edges = _flipped(graph.edges, u[worst], v[worst])
        additions -= len(edges) > len(graph.edges)
        deletions -= len(edges) < len(graph.edges)
        graph, scores = coloured(edges, directed, graph.colours[0], len(graph.sums)), after[worst]
    return Attack(graph.colours, margin, rival, clean[target] - clean[rival] - margin)


@kernel
def _worse(scores: Array, target: int, margin: float, rival: int) -> tuple[int, float, int]:
    """The row with the least margin, that margin and its rival; -1 if none is below `margin`."""
    worst = -1
    for row in range(len(scores)):
        lead, other = _margin(scores, row, target)
        if lead < margin:
            worst, margin, rival = row, lead, other
    return worst, margin, rival


@kernel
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


@inlined
def _margin(scores: Array, row: int, target: int) -> tuple[float, int]:
    rival = int(target == 0)
    for other in range(rival + 1, scores.shape[1]):
        if other != target and scores[row, other] > scores[row, rival]:
            rival = other
    return scores[row, target] - scores[row, rival], rival


@kernel
def _work_per_flip(graph: Colouring) -> int:
    """An estimate, from how many more nodes each round reaches."""
    rounds, n = graph.sums.shape
    degrees, arcs, squares = np.zeros(n, np.int64), 2 * len(graph.edges), 0
    for node in graph.edges.flat:
        squares += 2 * degrees[node] + 1
        degrees[node] += 1
    work, visits = 4.0, 2.0  # Making a flip costs about as much as four colours.
    for _ in range(rounds):
        work += visits
        visits = min(visits * max(1, squares / max(1, arcs)), n + arcs)
    return int(work)


@kernel
def _candidates(
    graph: Colouring, add: bool, delete: bool, most: int, seed: Any
) -> tuple[Array, Array]:
    """The pairs that may be flipped; or, if they are more than `most`, random ones."""
    edges, directed, n = graph.edges, graph.directed, graph.colours.shape[1]
    pairs = n * (n - 1) // (1 if directed else 2)
    if pairs <= most:
        return _all_pairs(edges, n, directed, add, delete)
    u, v, count = np.empty(most, np.int64), np.empty(most, np.int64), 0
    # Edges are few among the pairs, so they get up to half of the places.
    deletions = min(len(edges), most // 2 if add else most) if delete else 0
    for place in range(most if add else deletions):
        seed = mix(seed + np.uint64(place + 1))
        draw = np.int64(seed >> np.uint64(1))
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
    return u[:count], v[:count]


@kernel
def _all_pairs(
    edges: Array, n: int, directed: bool, add: bool, delete: bool
) -> tuple[Array, Array]:
    u, v, count, edge = np.empty(n * n, np.int64), np.empty(n * n, np.int64), 0, 0
    for a in range(n):
        for b in range(0 if directed else a, n):
            present = edge < len(edges) and edges[edge, 0] == a and edges[edge, 1] == b
            edge += present
            u[count], v[count] = a, b
            count += a != b and (delete if present else add)
    return u[:count], v[:count]


@kernel
def _find(edges: Array, u: int, v: int) -> tuple[int, bool]:
    """Where the pair belongs among the sorted edges, and whether it is there."""
    low, high = 0, len(edges)
    while low < high:
        middle = (low + high) // 2
        if (edges[middle, 0], edges[middle, 1]) < (u, v):
            low = middle + 1
        else:
            high = middle
    return low, low < len(edges) and edges[low, 0] == u and edges[low, 1] == v


@kernel
def _flipped(edges: Array, u: int, v: int) -> Array:
    at, present = _find(edges, u, v)
    flipped = np.empty((len(edges) + (-1 if present else 1), 2), np.int64)
    for edge in range(len(flipped)):
        old = edge if edge < at else edge + (1 if present else -1)
        new = edge == at and not present
        flipped[edge, 0], flipped[edge, 1] = (u, v) if new else (edges[old, 0], edges[old, 1])
    return flipped
