"""Greedy flips of features against the edge-blind model. Its true radii are at most these."""

import math

import numpy as np
from scipy import sparse

from graphcert._graphs.nodes import Nodes, as_csr, dense
from graphcert._threats.features import Cells, with_values
from graphcert._threats.pairs.region import axis_of
from graphcert._types import Array
from graphcert.models._floor.edge_blind import EdgeBlind
from graphcert.models._nodes.floor import EdgeBlindHead
from graphcert.models._vocabulary import label_key

# Cells that are held at once, and the classes towards which a node is pushed.
_MOST_CELLS, _RIVALS = 1 << 22, 3


def radius_on_graph(
    floor: EdgeBlind, nodes: Nodes, cells: Cells, axes: list[int], most: int
) -> float:
    """`axes` count from the features' first. It reads each column's statistics, so one summary
    tells what a flip in each column would do, at whichever node."""
    summary, x = floor._summary, dense(nodes.features).copy()
    if label_key(None) not in (sources := summary.sources.tolist()):
        return math.inf
    each = (summary.width - 1 - len(summary.labels) - len(summary.marked)) // sum(summary.widths)
    first = 1 + len(summary.labels) + each * sum(summary.widths[: sources.index(label_key(None))])
    # For each column, where its statistics are.
    places = int(first) + np.arange(int(each) * cells.width).reshape(-1, cells.width).T
    was_on, free = x != 0, _flippable(cells, np.arange(len(x)), x, axes)
    own = int(floor.scores_of(nodes).argmax())
    for step in range(most):
        row, found = summary(nodes._with_features(x)), []
        for left in (free & was_on, free & ~was_on):
            columns = np.flatnonzero(left.any(axis=0))
            at, flipped = left[:, columns].argmax(axis=0), x.copy()
            flipped[at, columns] = ~was_on[at, columns]
            after = summary(nodes._with_features(flipped)) if len(columns) else row
            for some in _pieces(len(columns), len(row)):
                rows, changed = np.tile(row, (len(some), 1)), places[columns[some]]
                np.put_along_axis(rows, changed, after[changed], axis=1)
                scores = floor._scores_of_rows(rows)
                if (scores.argmax(axis=1) != own).any():
                    return step
                leads = scores[:, own] - np.delete(scores, own, axis=1).max(axis=1)
                worst = some[leads.argmin()]
                found.append((leads.min(), at[worst], columns[worst]))
        if not found:
            break
        _, node, column = min(found)
        x[node, column], free[node, column] = not was_on[node, column], False
    return math.inf


def radii_at_nodes(
    head: EdgeBlindHead, nodes: Nodes, targets: Array, cells: Cells, axes: list[int], most: int
) -> Array:
    """It reads a target's own data alone. Columns are ranked by what each does by itself."""
    radii, width = np.full(len(targets), math.inf), cells.width
    alone = nodes._with_features(None)._taken(np.full(width + 1, targets[0]))
    single = as_csr(sparse.eye_array(width + 1, width, dtype=np.float32))
    effects = head.scores_of(alone._with_features(single), np.arange(width + 1))
    effects = (effects[:-1] - effects[-1]).T
    for some in _pieces(len(targets), width):
        data, every = nodes._taken(targets[some]), np.arange(len(some))
        x, scores = dense(data.features), head.scores_of(data, every)
        free, own = _flippable(cells, targets[some], x, axes), scores.argmax(axis=1)
        for rival in np.argsort(-scores, axis=1, kind="stable").T[1 : 1 + _RIVALS]:
            gains = np.where(free, (effects[rival] - effects[own]) * np.where(x, -1, 1), -np.inf)
            features = data.features
            for step in range(most):
                columns = gains.argmax(axis=1)
                flips = np.column_stack([every, columns])[gains[every, columns] > -np.inf]
                gains[every, columns] = -np.inf
                features = with_values(features, flips, x[*flips.T] == 0)
                lost = some[head.scores_of(data._with_features(features), every).argmax(1) != own]
                radii[lost] = np.minimum(radii[lost], step)
    return radii


def _flippable(cells: Cells, nodes: Array, x: Array, axes: list[int]) -> Array:
    return np.isin(axis_of(cells.owner[cells.group[nodes]], x != 0), axes)


def _pieces(count: int, width: int) -> list[Array]:
    size = max(1, _MOST_CELLS // width)
    return [np.arange(first, min(count, first + size)) for first in range(0, count, size)]
