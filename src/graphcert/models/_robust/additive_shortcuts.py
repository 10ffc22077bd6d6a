"""An additive model's scores after flips, and its bound for any number of them."""

from collections.abc import Iterator

import numpy as np

from graphcert._compiled import kernel
from graphcert._graphs.graph import Graph
from graphcert._types import Array
from graphcert.models._model import Shortcuts
from graphcert.models._robust.additive_table import Groups, Terms, degrees_of
from graphcert.models._robust.knapsack import Limits, least_change

# Of the knapsack's table of groups and moves.
_MOST_CELLS = 1 << 22


class AdditiveShortcuts(Shortcuts):
    """The bound forgets which pairs are flipped, and keeps what that does to the degrees."""

    def __init__(self, graph: Graph, terms: Terms) -> None:
        self._graph, self._rows, self._values = graph, terms.rows, terms.values
        self._keys = graph.edges[:, 0] * graph.num_nodes + graph.edges[:, 1]
        self._degrees = degrees_of(graph.edges, graph.num_nodes, graph.directed)
        self._groups = [Groups.of(terms.rows, degrees) for degrees in self._degrees]
        self._last = terms.values.shape[2] - 1
        self.scores = terms.start + sum(
            counts @ values[rows, np.minimum(degrees, self._last)]
            for values, (rows, degrees, counts) in zip(terms.values, self._groups, strict=True)
        )
        self._answer = int(self.scores.argmax())
        self._rivals = [c for c in np.argsort(-self.scores, kind="stable") if c != self._answer]

    def scores_after(self, u: Array, v: Array, rows: Array) -> Array:
        scores = np.tile(self.scores, (len(rows), 1))
        _add_changes(self._keys, self._degrees.copy(), self._rows, self._values, u, v, rows, scores)
        return scores

    def survives(self, additions: int, deletions: int) -> bool:
        return all(self.least_margin(rival, additions, deletions) > 0 for rival in self._rivals)

    def least_margin(self, rival: int, additions: int, deletions: int) -> int:
        """A lower bound on the answer's lead over the rival."""
        change = sum(change for change, _ in self._solutions(rival, additions, deletions))
        return int(self.scores[self._answer] - self.scores[rival] + change)

    def worst_flips(self, additions: int, deletions: int) -> Iterator[Array]:
        for rival in self._rivals:
            wanted = np.zeros_like(self._degrees)
            for side, (_, moves) in enumerate(self._solutions(rival, additions, deletions)):
                rows, degrees, _ = self._groups[side]
                for group, move in moves:
                    alike = (self._rows == rows[group]) & (self._degrees[side] == degrees[group])
                    wanted[side, np.argmax(alike & (wanted[side] == 0))] = move
            if wanted.any():
                leads = self._leads(rival)
                yield paired(self._graph, self._rows, leads, wanted, additions, deletions)

    def _leads(self, rival: int) -> Array:
        return np.asarray(self._values[..., self._answer] - self._values[..., rival])

    def _solutions(self, rival: int, additions: int, deletions: int) -> Iterator[tuple[int, Array]]:
        """`least_change` on each side."""
        n, ends = self._graph.num_nodes, 1 if self._graph.directed else 2
        additions, deletions = int(min(additions, n * n)), int(min(deletions, n * n))
        for leads, (rows, degrees, counts) in zip(self._leads(rival), self._groups, strict=True):
            # The table ends at degree n - 1 or before, and rising beyond it changes nothing.
            up, down = min(additions, self._last), min(deletions, int(degrees.max(initial=0)))
            rises = min(ends * additions, n * up)
            falls = min(ends * deletions, int(counts @ degrees))
            limits, reach = Limits(up, down, rises, falls), max(up, down)
            now = leads[rows, np.minimum(degrees, self._last)]
            if len(rows) * reach > _MOST_CELLS:  # Each node takes the worst value of any degree.
                yield int(counts @ (leads.min(axis=1)[rows] - now)), np.empty((0, 2), np.int64)
                continue
            # A move past either end counts as the move to that end, which costs less.
            reached = (degrees[:, None] + np.arange(-reach, reach + 1)).clip(0, self._last)
            yield least_change(leads[rows[:, None], reached] - now[:, None], counts, limits)


@kernel
def _add_changes(
    keys: Array,
    degrees: Array,
    rows: Array,
    values: Array,
    u: Array,
    v: Array,
    variants: Array,
    scores: Array,
) -> None:
    """Make each variant's flips one by one, and then take them back."""
    sides, last = len(values), values.shape[2] - 1
    steps = np.empty(variants.shape[1], np.int64)
    for variant in range(len(variants)):
        for i in range(len(steps)):
            flip = variants[variant, i]
            if flip < 0:
                continue
            key = u[flip] * len(rows) + v[flip]
            at = np.searchsorted(keys, key)
            steps[i] = -1 if at < len(keys) and keys[at] == key else 1
            for side, node in ((0, u[flip]), (sides - 1, v[flip])):
                before = min(degrees[side, node], last)
                degrees[side, node] += steps[i]
                after, row = min(degrees[side, node], last), rows[node]
                for c in range(scores.shape[1]):
                    scores[variant, c] += values[side, row, after, c] - values[side, row, before, c]
        for i in range(len(steps)):
            flip = variants[variant, i]
            if flip >= 0:
                degrees[0, u[flip]] -= steps[i]
                degrees[sides - 1, v[flip]] -= steps[i]


def paired(
    graph: Graph, rows: Array, leads: Array, wanted: Array, additions: int, deletions: int
) -> Array:
    """Distinct pairs, a row each, that move degrees by about `wanted[side, node]`. A guess, and no
    part of any proof.

    The node with furthest to go takes a partner that must go the same way, or else the one whose
    step most lowers `leads[side, row, degree]`.
    """
    degrees = degrees_of(graph.edges, graph.num_nodes, graph.directed)
    flips = []
    for step, allowed in ((-1, deletions), (1, additions)):
        left, made = np.maximum(step * wanted, 0), np.empty((0, 2), np.int64)
        while len(made) < allowed and left.any():
            side, node = divmod(int(left.argmax()), graph.num_nodes)
            other = len(left) - 1 - side
            free = _joined(graph, graph.edges, side, node) == (step < 0)
            free &= ~_joined(graph, made, side, node)
            free[node] = False
            if not len(partners := np.flatnonzero(free)):
                left[side, node] = 0
                continue
            ends = (degrees[other, partners] + [[0], [step]]).clip(0, leads.shape[2] - 1)
            before, after = leads[other, rows[partners], ends]
            partner = partners[np.lexsort([after - before, -left[other, partners]])[0]]
            for end in ((side, node), (other, partner)):
                degrees[end] += step
                left[end] = max(left[end] - 1, 0)
            made = np.vstack([made, (partner, node) if side else (node, partner)])
        flips.append(made)
    return np.vstack(flips) if graph.directed else np.sort(np.vstack(flips))


def _joined(graph: Graph, pairs: Array, side: int, node: int) -> Array:
    """The nodes that a pair joins to this one. In a directed pair, this one is at `side`."""
    joined = np.zeros(graph.num_nodes, bool)
    for end in [side] if graph.directed else [0, 1]:
        joined[pairs[pairs[:, end] == node, 1 - end]] = True
    return joined
