"""Random forests (Breiman, 2001) and extremely randomised trees (Geurts et al., 2006).

scikit-learn spends a millisecond of Python on each tree, and keeps every class at every node. The
floor needs thousands of small trees, and may have hundreds of classes.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from graphcert._compiled import bare, bare_kernel
from graphcert._threads import side_by_side, stop_if_cancelled
from graphcert._types import Array
from graphcert.models._learning.forest import Forest, evaluate
from graphcert.models._learning.remembering import remembered

_TREES = 128
# Keeps the trees of a large table, and so the model file, small.
_MOST_NODES_PER_TREE = 4_096
# One call grows trees on about so many rows in all.
_ROWS_PER_CALL = 1 << 16
# With more, a leaf votes for the class of a random row of its own, so that leaves share values.
FEW_CLASSES = 32
# A node's rows are sorted into so many bins and two for each row, by their rank in the column.
_BINS = 32


@dataclass
class RandomForest:
    """It is fitted and asked as scikit-learn's are. Whole-number targets are classes."""

    trees: int
    seed: int
    # Whether each tree has all rows and random thresholds, in place of a bootstrap and the best.
    extreme: bool = False
    # The share of the columns that a split tries; by default the root of their number.
    share: float | None = None
    least_leaf: int = 1

    def fit(self, table: Array, targets: Array) -> Self:
        """Values may have a column for each of several."""
        count, width = table.shape
        self._is_flat, self.n_features_in_ = targets.ndim == 1, width
        if targets.dtype.kind == "f":
            values = targets.reshape(count, -1)
            outputs = np.tile(np.arange(values.shape[1]), (count, 1))
        else:
            self.classes_, codes = np.unique(targets, return_inverse=True)
            outputs, values = codes[:, None], np.ones((count, 1))
        levels, ranks = np.zeros((width, count), np.float32), np.empty((width, count), np.int32)
        for number, column in enumerate(table.T.astype(np.float32)):
            distinct, ranks[number] = np.unique(column, return_inverse=True)
            levels[number, : len(distinct)] = distinct
        rows = _Rows(
            levels, ranks, outputs.astype(np.uint32), np.array(values, np.float64, order="C")
        )
        tries = math.isqrt(width) if self.share is None else max(1, int(self.share * width))
        to_split = max(2 * self.least_leaf, 2 * count // _MOST_NODES_PER_TREE)
        rules = _Rules(tries, self.least_leaf, to_split, self.extreme)
        calls = np.array_split(
            range(self.trees), min(self.trees, self.trees * count // _ROWS_PER_CALL + 1)
        )
        grown = side_by_side([partial(self._grown, rows, rules, own) for own in calls])
        self._in_bag = np.concatenate([in_bag for _, in_bag in grown])
        self.forest = _joined([forest for forest, _ in grown], int(outputs.max()) + 1)
        return self

    def predict_proba(self, table: Array) -> Array:
        return evaluate(self.forest, np.ascontiguousarray(table, np.float32)).T.astype(float)

    def predict(self, table: Array) -> Array:
        """Of values."""
        return self.predict_proba(table)[:, 0 if self._is_flat else slice(None)]

    def out_of_bag(self, table: Array) -> Array:
        """For each training row, the mean of the trees that never saw it."""
        table, forest = np.ascontiguousarray(table, np.float32), self.forest
        sums = np.zeros((len(table), forest.values.shape[1]))
        for tree, seen in enumerate(self._in_bag):
            one = forest._replace(roots=forest.roots[tree : tree + 1])
            sums[~seen] += evaluate(one, table[~seen]).T
        return np.asarray(sums * self.trees / (~self._in_bag).sum(axis=0).clip(1)[:, None])

    def _grown(self, rows: "_Rows", rules: "_Rules", trees: Array) -> tuple[Forest, Array]:
        """These trees, and which rows each has seen. They have no values if leaves share those."""
        stop_if_cancelled()
        random = np.random.default_rng([self.seed, trees[0]])
        (width, count), outputs = rows.ranks.shape, int(rows.outputs.max()) + 1
        drawn = np.arange(len(trees) * count)
        if not self.extreme:
            drawn += random.integers(count, size=len(drawn)) - drawn % count
        weights = np.bincount(drawn, minlength=len(drawn)).reshape(-1, count).astype(float)
        most = 2 * len(drawn)
        room = Forest(
            np.arange(width - 1, dtype=np.uint64),
            np.zeros(len(trees), np.int32),
            np.zeros(most, np.int32),
            np.zeros(most, np.float32),
            np.zeros(most, np.int32),
            np.empty((0, outputs), np.float32),
        )
        leaf, scratch = np.zeros(weights.shape, np.int64), _Scratch.of(rows, outputs, random)
        nodes = _grow(rows, rules, weights, scratch, room, leaf)
        column, threshold, right = (each[:nodes].copy() for each in room[2:5])

        seen, leaves = weights > 0, int((right == 0).sum())
        leaf, row, weight = leaf[seen], seen.nonzero()[1], weights[seen]
        if rows.outputs.shape[1] == 1 and outputs > FEW_CLASSES:
            order, values = random.permutation(len(row)), room.values
            voters = row[order[np.unique(leaf[order], return_index=True)[1]]]
            column[right == 0] = rows.outputs[voters, 0]
        else:
            shares = weight / np.bincount(leaf, weight)[leaf] / self.trees
            places, terms = leaf[:, None] * outputs + rows.outputs[row], rows.values[row]
            sums = np.bincount(places.ravel(), (shares[:, None] * terms).ravel(), leaves * outputs)
            values = sums.reshape(leaves, outputs).astype(np.float32)
        return Forest(room.keys, room.roots, column, threshold, right, values), seen


@remembered
def fit_forest(keys: Array, table: Array, targets: Array, seed: int) -> tuple[Forest, Array]:
    """A random forest that sums to class probabilities, and those of each row from the trees that
    never saw it. `keys` are sorted, and name all columns of `table` but the last. A matrix of
    `targets` holds values, and their means take the place of the probabilities."""
    # With few columns many graphs look alike, and a leaf of one graph would be noise.
    least = 3 if len(keys) < 64 and len(table) > 50 else 1
    fitted = RandomForest(_TREES, seed, least_leaf=least).fit(table, targets)
    return fitted.forest._replace(keys=keys), fitted.out_of_bag(table)


def _joined(forests: list[Forest], outputs: int) -> Forest:
    nodes = leaves = 0
    for each in forests:
        is_leaf = each.right == 0
        each.roots[:] += nodes
        each.right[~is_leaf] += nodes
        each.column[is_leaf] += leaves
        nodes, leaves = nodes + len(each.right), leaves + len(each.values)
    whole = Forest(forests[0].keys, *map(np.concatenate, list(zip(*forests, strict=True))[1:]))
    return (
        whole if leaves else whole._replace(values=np.eye(outputs, dtype="f4") / len(whole.roots))
    )


class _Rows(NamedTuple):
    # For each column: its distinct values in order, and each row's position among them.
    levels: Array
    ranks: Array
    # A row's target is a vector with its `values` at its `outputs`. For a class that is one 1, and
    # the squared error is then Gini's impurity.
    outputs: Array
    values: Array


class _Rules(NamedTuple):
    tries: int
    least_leaf: int
    least_to_split: int
    extreme: bool


class _Scratch(NamedTuple):
    state: Array
    # The table's columns, in the order of the draws.
    drawn: Array
    # For each column: it is constant in the nodes to come whose rows end by here.
    constant_until: Array
    # The rows in the bag. A node has a run of them.
    order: Array
    # Each bin is a linked list of rows, which ends at -1.
    following: Array
    bins: Array
    # The nodes that wait: the start and end of their rows, and the node whose right child they are.
    waiting: Array
    # The sums of the targets in a node, and left of a split.
    total: Array
    left: Array

    @classmethod
    def of(cls, rows: _Rows, outputs: int, random: np.random.Generator) -> "_Scratch":
        width, count = rows.ranks.shape
        return cls(
            state=random.integers(2**64, size=1, dtype=np.uint64),
            drawn=np.arange(width),
            constant_until=np.zeros(width, np.int64),
            order=np.zeros(count, np.uint32),
            following=np.zeros(count, np.int64),
            bins=np.zeros(2 * count + _BINS, np.int64),
            waiting=np.zeros((count + 1, 3), np.int64),
            total=np.zeros(outputs),
            left=np.zeros(outputs),
        )


@bare_kernel
def _grow(
    rows: _Rows, rules: _Rules, weights: Array, scratch: _Scratch, forest: Forest, leaf: Array
) -> int:
    """A tree for each row of `weights`, depth first, and the `leaf` that each of its rows reaches.
    Returns the number of nodes."""
    _, roots, column, threshold, right, _ = forest
    order, waiting, nodes, leaves = scratch.order, scratch.waiting, 0, 0
    for tree in range(len(roots)):
        weight, end, roots[tree] = weights[tree], 0, nodes
        for row in range(len(order)):
            order[end] = row
            end += weight[row] > 0
        for own in range(len(scratch.drawn)):
            scratch.constant_until[own] = 0
        waiting[0, 0], waiting[0, 1], waiting[0, 2], depth = 0, end, -1, 1
        while depth:
            depth -= 1
            start, end, parent = waiting[depth, 0], waiting[depth, 1], waiting[depth, 2]
            if parent >= 0:
                right[parent] = nodes
            best, cut = _best_split(rows, rules, weight, scratch, start, end)
            if best < 0:
                for i in range(start, end):
                    leaf[tree, order[i]] = leaves
                column[nodes] = leaves
                leaves += 1
            else:
                column[nodes], threshold[nodes], middle = best, cut, start
                for i in range(start, end):
                    row = order[i]
                    order[i], order[middle] = order[middle], row
                    middle += rows.levels[best, rows.ranks[best, row]] <= cut
                waiting[depth, 0], waiting[depth, 2] = middle, nodes
                waiting[depth + 1, 0], waiting[depth + 1, 1] = start, middle
                waiting[depth + 1, 2] = -1
                depth += 2
            nodes += 1
    return nodes


@bare
def _best_split(
    rows: _Rows, rules: _Rules, weight: Array, scratch: _Scratch, start: int, end: int
) -> tuple[int, Any]:
    """A column and a threshold that leaves rows on both sides; or -1, for a leaf."""
    levels, ranks, outputs, values = rows
    state, drawn, constant_until, order, following, bins, _, total, left = scratch
    members = order[start:end]
    first, varies, mass, squares = order[start], False, 0.0, 0.0
    for at in range(len(total)):
        total[at] = 0
    for row in members:
        mass += weight[row]
        for k in range(outputs.shape[1]):
            at, term = outputs[row, k], weight[row] * values[row, k]
            varies |= (at != outputs[first, k]) | (values[row, k] != values[first, k])
            squares += term * (2 * total[at] + term)
            total[at] += term

    best, best_cut, most, found = -1, np.float32(0), -np.inf, False
    for attempt in range(len(drawn) if varies and len(members) >= rules.least_to_split else 0):
        # A constant column counts as tried, but the search goes on until one varies.
        if found and attempt >= rules.tries:
            break
        pick = attempt + int(_uniform(state) * (len(drawn) - attempt))
        own = drawn[pick]
        drawn[pick], drawn[attempt] = drawn[attempt], own
        if end <= constant_until[own]:
            continue
        rank, level, low, high = ranks[own], levels[own], len(weight), 0
        for row in members:
            low, high = min(low, rank[row]), max(high, rank[row])
        if low == high:
            constant_until[own] = end
            continue
        found, shift, cut = True, 0, _between(level[low], level[high], _uniform(state))
        while (high - low) >> shift >= _BINS + 2 * len(members):
            shift += 1
        last = 1 if rules.extreme else (high - low) >> shift
        for place in range(last + 1):
            bins[place] = -1
        for row in members:
            place = int(level[rank[row]] > cut) if rules.extreme else (rank[row] - low) >> shift
            following[row], bins[place] = bins[place], row

        # The rows move left bin by bin. A side's merit is |its sum|² / its weight.
        count, left_mass, left_squares, product, below = 0, 0.0, 0.0, 0.0, low
        for at in range(len(left)):
            left[at] = 0
        for place in range(last + 1):
            member, above = bins[place], low + (place << shift)
            if member < 0:
                continue
            if rules.least_leaf <= min(count, len(members) - count):
                right_squares = squares - 2 * product + left_squares
                merit = left_squares / left_mass + right_squares / (mass - left_mass)
                if merit > most:
                    most, best = merit, own
                    best_cut = cut if rules.extreme else _between(level[below], level[above], 0.5)
            below = above + (1 << shift) - 1
            while member >= 0 and place < last:
                for k in range(outputs.shape[1]):
                    at, term = outputs[member, k], weight[member] * values[member, k]
                    left_squares += term * (2 * left[at] + term)
                    product += term * total[at]
                    left[at] += term
                count, left_mass, member = count + 1, left_mass + weight[member], following[member]
    return best, best_cut


@bare
def _between(low: Any, high: Any, share: float) -> Any:
    """At least `low`, and below `high`, also once it is rounded."""
    cut = np.float32(low + share * (np.float64(high) - low))
    return cut if low <= cut < high else low


@bare
def _uniform(state: Array) -> float:
    """Knuth's linear congruential generator, of which only the high bits are good."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float(state[0] >> np.uint64(32)) / 2**32
