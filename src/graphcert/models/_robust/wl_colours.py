"""WL colours of one graph, and what flips, swaps and removals change in the sum of their weights.

A colour is a hash of a sum that is linear, modulo 2^64, in the colours of the round before. So a
changed colour is passed on as a difference, and only the nodes near a flip are visited. A node
whose colour is always 0 is not there.

Weights have a row for each class but the first, whose sum is 0, and a power of two of columns. They
are float32 and scores float64, even as whole numbers, so that each kernel compiles once.
"""

from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import ONE, ZERO, inlined, kernel, prefetch
from graphcert._threats.nodes.moves import REMOVAL, Moves
from graphcert._types import Array
from graphcert.models._vocabulary import label_key, mix

# What a colour is multiplied by in its own node's sum, and in that of a node that points to it.
OWN, OUTGOING = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD1B54A32D192ED03)
_WAITING, _ZERO_32 = 1024, np.float32(0)


class Colouring(NamedTuple):
    edges: Array  # sorted, as in a `Graph`
    directed: bool
    colours: Array  # for each round and node
    sums: Array  # for each round but the last: what the next round's colours are hashes of


class Readers(NamedTuple):
    """Node x's colour is in the sum of node `arcs[i] // 2`, for each i in
    `starts[x]:starts[x + 1]`. Its edges (x, ...) are those in `rows[x]:rows[x + 1]`."""

    starts: Array
    arcs: Array  # odd where that node has a directed edge to x
    rows: Array


class Propagation(NamedTuple):
    """Scratch space for one variant: `add_flip` for each flip; in each round `spread`, and
    `recolour` every node reached; then `reset`. They count the `arcs` and the nodes `reached`."""

    # A flip adds `times[i]` the colour of `source[i]` to the sum of `target[i]`, for two arcs i.
    source: Array
    target: Array
    times: Array
    # By node: the change of its sum, that of its colour, and whether it is listed in `reached`.
    sum_change: Array
    colour_change: Array
    listed: Array
    reached: Array


@kernel
def coloured(edges: Array, directed: bool, first: Array, rounds: int) -> Colouring:
    backwards = OUTGOING if directed else ONE
    colours = np.empty((rounds + 1, len(first)), np.uint64)
    sums = np.empty((rounds, len(first)), np.uint64)
    for node in range(len(first)):
        colours[0, node] = first[node]
    for t in range(rounds):
        for node in range(len(first)):
            sums[t, node] = colours[t, node] * OWN
        for edge in range(len(edges)):
            u, v = edges[edge, 0], edges[edge, 1]
            sums[t, v] += colours[t, u]
            sums[t, u] += colours[t, v] * backwards
        for node in range(len(first)):
            colours[t + 1, node] = mix(sums[t, node])
    return Colouring(edges, directed, colours, sums)


@kernel
def add_weights(colours: Array, weights: Array, scores: Array) -> None:
    mask = np.uint64(weights.shape[1] - 1)
    for row in range(len(weights)):
        for colour in colours.flat:
            scores[row + 1] += weights[row, colour & mask]


@kernel
def scores_after(
    graph: Colouring, weights: Array, scores: Array, u: Array, v: Array, rows: Array
) -> Array:
    """As `Shortcuts.scores_after`, from the `scores` of the graph as it is."""
    edges, colours = graph.edges, graph.colours
    readers, scratch = readers_of(graph), make_propagation(graph, rows.shape[1])
    edge_rows, reached = readers.rows, scratch.reached
    rounds, n = graph.sums.shape
    mask = np.uint64(weights.shape[1] - 1)
    out = np.empty((len(rows), len(scores)))

    # The slots of the new and the old colours wait here, while their weights reach the cache.
    gained = np.empty(_WAITING + rounds * n, np.uint64)
    lost, ends = np.empty(len(gained), np.uint64), np.empty(len(rows), np.uint64)
    done, changes = 0, ZERO

    for variant in range(len(rows)):
        arcs = count = ZERO
        for place in range(rows.shape[1]):
            flip = rows[variant, place]
            if flip >= 0:
                a, b = np.uint64(u[flip]), np.uint64(v[flip])
                present = _has(edges, edge_rows[a], edge_rows[a + ONE], v[flip])
                arcs, count = add_flip(scratch, graph.directed, a, b, present, arcs, count)
        for t in range(rounds):
            count = spread(scratch, readers, colours, t, arcs, count)
            for i in range(count):
                new, old = recolour(scratch, graph, t, reached[i])
                gained[changes], lost[changes] = new & mask, old & mask
                prefetch(weights, new & mask)
                changes += ONE
        reset(scratch, count)

        ends[variant] = changes
        if changes >= _WAITING or variant + 1 == len(rows):
            _add_up(weights, scores, gained, lost, ends, done, variant + 1, out, _ZERO_32)
            done, changes = variant + 1, ZERO
    return out


@inlined
def make_propagation(graph: Colouring, most_flips: int) -> Propagation:
    n = graph.colours.shape[1]
    arcs, word = 2 * most_flips, np.uint64
    return Propagation(
        np.empty(arcs, word),
        np.empty(arcs, word),
        np.empty(arcs, word),
        np.zeros(n, word),
        np.zeros(n, word),
        np.zeros(n, word),
        np.empty(n + 1, word),
    )


@inlined
def add_flip(
    scratch: Propagation, directed: bool, u: Any, v: Any, present: bool, arcs: Any, count: Any
) -> tuple[Any, Any]:
    source, target, times, _, _, listed, reached = scratch
    sign, backwards = ZERO - ONE if present else ONE, OUTGOING if directed else ONE
    source[arcs], target[arcs], times[arcs] = u, v, sign
    source[arcs + ONE], target[arcs + ONE], times[arcs + ONE] = v, u, sign * backwards
    return arcs + np.uint64(2), _reach(u, listed, reached, _reach(v, listed, reached, count))


@inlined
def spread(
    scratch: Propagation, readers: Readers, colours: Array, t: int, arcs: Any, count: Any
) -> Any:
    """Pass the flips, and the changes of round t's colours, on to the sums that they are in."""
    source, target, times, sum_change, colour_change, _, _ = scratch
    count = pass_on(scratch, readers, count if t else ZERO, count)
    for arc in range(arcs):
        x = source[arc]
        sum_change[target[arc]] += (colours[t, x] + colour_change[x]) * times[arc]
    return count


@inlined
def pass_on(scratch: Propagation, readers: Readers, changed: Any, count: Any) -> Any:
    """The changes of the first so many nodes that are reached."""
    _, _, _, sum_change, colour_change, listed, reached = scratch
    starts, arcs, _ = readers
    for i in range(changed):
        x = reached[i]
        change = colour_change[x]
        sum_change[x] += change * OWN
        for arc in range(starts[x], starts[x + ONE]):
            node = arcs[arc] >> ONE
            count = _reach(node, listed, reached, count)
            sum_change[node] += change * OUTGOING if arcs[arc] & ONE else change
    return count


@inlined
def recolour(scratch: Propagation, graph: Colouring, t: int, x: Any) -> tuple[Any, Any]:
    """The new and the old colour of node x in round t + 1."""
    new, old = mix(graph.sums[t, x] + scratch.sum_change[x]), graph.colours[t + 1, x]
    scratch.sum_change[x], scratch.colour_change[x] = ZERO, new - old
    return new, old


@inlined
def reset(scratch: Propagation, count: Any) -> None:
    for i in range(count):
        scratch.colour_change[scratch.reached[i]] = scratch.listed[scratch.reached[i]] = ZERO


@inlined
def _reach(node: Any, listed: Array, reached: Array, count: Any) -> Any:
    """Nodes are listed without a branch: each is written, and kept only if it is new."""
    reached[count] = node
    new = ONE - listed[node]
    listed[node] = ONE
    return count + new


@inlined
def _add_up(
    weights: Array,
    scores: Array,
    gained: Array,
    lost: Array,
    ends: Array,
    first: int,
    stop: int,
    out: Array,
    nothing: Any,
) -> None:
    """These variants' scores. Each one's changes follow those of the one before, up to its end.
    A slot past the last weighs `nothing`, in whose precision the differences are taken."""
    slots = np.uint64(weights.shape[1])
    for label in range(len(scores)):
        change = ZERO
        for variant in range(first, stop):
            score = scores[label]
            while label and change < ends[variant]:
                slot = gained[change]
                gain = weights[label - 1, slot] if slot < slots else nothing
                score += gain - weights[label - 1, lost[change]]
                change += ONE
            out[variant, label] = score


@inlined
def _has(edges: Array, start: Any, end: Any, v: int) -> bool:
    """Whether one of the edges `start:end` ends at v."""
    while end - start > np.uint64(8):
        middle = (start + end) >> ONE
        start, end = (start, middle) if v < edges[middle, 1] else (middle, end)
    found = False
    while start < end:
        found |= edges[start, 1] == v
        start += ONE
    return found


@inlined
def readers_of(graph: Colouring) -> Readers:
    edges, n = graph.edges, graph.colours.shape[1]
    starts, rows = np.zeros(n + 2, np.uint64), np.zeros(n + 1, np.uint64)
    for edge in range(len(edges)):
        rows[edges[edge, 0] + 1] += ONE
        starts[edges[edge, 0] + 2] += ONE
        starts[edges[edge, 1] + 2] += ONE
    for x in range(n):
        rows[x + 1] += rows[x]
        starts[x + 2] += starts[x + 1]
    arcs = np.empty(2 * len(edges), np.uint32)
    for edge in range(len(edges)):
        for side in range(2):
            x = edges[edge, side]
            arcs[starts[x + 1]] = 2 * edges[edge, 1 - side] + (side & graph.directed)
            starts[x + 1] += ONE
    return Readers(starts, arcs, rows)


class Recolourings(NamedTuple):
    """Move m gives the node `nodes[m]` the first colour `keys[m]`, unless it `removes` it."""

    nodes: Array
    keys: Array
    removes: Array

    @classmethod
    def of(cls, moves: Moves) -> "Recolourings":
        keys = np.array([*map(label_key, moves.labels), 0], np.uint64)
        return cls(moves.nodes, keys[moves.choices], moves.choices == REMOVAL)


@kernel
def scores_after_moves(
    graph: Colouring, weights: Array, scores: Array, moves: Recolourings, rows: Array
) -> Array:
    """From the `scores` of the graph as it is."""
    readers, scratch, colours = readers_of(graph), make_propagation(graph, 0), graph.colours
    (nodes, keys, removes), n = moves, colours.shape[1]
    _, _, _, _, colour_change, listed, reached = scratch
    mask, gone = np.uint64(weights.shape[1] - 1), np.zeros(n, np.uint64)
    out = np.empty((len(rows), len(scores)))

    # As in `scores_after`. A node that is removed gains a slot past the last.
    gained = np.empty(_WAITING + len(colours) * n, np.uint64)
    lost, ends = np.empty(len(gained), np.uint64), np.empty(len(rows), np.uint64)
    done, changes = 0, ZERO

    for variant in range(len(rows)):
        count = np.uint64(rows.shape[1])
        for i in range(rows.shape[1]):
            move = np.uint64(rows[variant, i])
            x = np.uint64(nodes[move])
            reached[i], listed[x], gone[x] = x, ONE, mask + ONE if removes[move] else ZERO
            colour_change[x] = keys[move] - colours[0, x]
        for t in range(len(colours)):
            count = pass_on(scratch, readers, count if t else ZERO, count)
            for at in range(count):
                x = reached[at]
                old = colours[t, x]
                new = recolour(scratch, graph, t - 1, x)[0] if t else old + colour_change[x]
                if gone[x]:
                    colour_change[x] = ZERO - old
                gained[changes], lost[changes] = new & mask | gone[x], old & mask
                prefetch(weights, new & mask)
                changes += ONE
        reset(scratch, count)
        for i in range(rows.shape[1]):
            gone[reached[i]] = ZERO

        ends[variant] = changes
        if changes >= _WAITING or variant + 1 == len(rows):
            _add_up(weights, scores, gained, lost, ends, done, variant + 1, out, 0.0)
            done, changes = variant + 1, ZERO
    return out


@kernel
def moved(graph: Colouring, moves: Recolourings, row: Array) -> Colouring:
    n = graph.colours.shape[1]
    first, number, kept = np.empty(n, np.uint64), np.empty(n, np.int64), 0
    for node in range(n):
        first[kept], number[node] = graph.colours[0, node], kept
        for move in row:
            if moves.nodes[move] == node:
                first[kept], number[node] = moves.keys[move], -1 if moves.removes[move] else kept
        kept += number[node] >= 0
    edges, count = np.empty((len(graph.edges), 2), np.int64), 0
    for edge in range(len(edges)):
        u, v = number[graph.edges[edge, 0]], number[graph.edges[edge, 1]]
        edges[count, 0], edges[count, 1] = u, v
        count += u >= 0 and v >= 0
    return coloured(edges[:count], graph.directed, first[:kept], len(graph.sums))
