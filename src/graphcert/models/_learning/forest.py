"""Decision trees as plain arrays, so that a model file holds no pickle."""

from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import uncounted_kernel
from graphcert._types import Array


class Forest(NamedTuple):
    """Trees that read how often each of `keys` occurs and, in one more column, all keys together.

    Node i goes on to node i + 1 if its `column` is at most its `threshold`, and else to node
    `right[i]`. A leaf has `right[i] = 0`, and adds row `column[i]` of `values` to the scores.
    """

    keys: Array
    roots: Array
    column: Array
    threshold: Array
    right: Array
    values: Array

    def checked(self, width: int) -> "Forest":
        """Raises ValueError unless every walk stays in bounds and ends, with `width` scores."""
        kinds = (np.uint64, np.int32, np.int32, np.float32, np.int32, np.float32)
        shapes = [array.ndim for array in self] == [1, 1, 1, 1, 1, 2]
        size = self.right.size
        if not (
            shapes
            and all(array.dtype == kind for array, kind in zip(self, kinds, strict=True))
            and len(self.column) == len(self.threshold) == size
            and self.values.shape[1] == width
        ):
            raise ValueError("its trees' arrays do not fit together")
        leaf = self.right == 0
        if not (
            (self.keys[1:] > self.keys[:-1]).all()
            and ((self.roots >= 0) & (self.roots < size)).all()
            and (leaf | ((self.right > np.arange(size)) & (self.right < size))).all()
            and (self.column >= 0).all()
            and (self.column < np.where(leaf, len(self.values), len(self.keys) + 1)).all()
            and np.isfinite(self.values).all()
        ):
            raise ValueError("its trees are damaged")
        return self


def from_boosted_trees(keys: Array, rounds: list[list[Any]], classes: int) -> Forest:
    """Each round of histogram boosting has a tree for each class, or for the second of two. Its
    nodes are stored depth first, so a left child follows its parent."""
    trees = [
        (tree.nodes, classes - len(each) + i) for each in rounds for i, tree in enumerate(each)
    ]
    if not trees:
        none = np.empty(0, np.int32)
        return Forest(keys, none, none, np.empty(0, "f4"), none, np.empty((0, classes), "f4"))
    sizes = [len(nodes) for nodes, _ in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    nodes = np.concatenate([nodes for nodes, _ in trees])
    leaf = nodes["is_leaf"] > 0
    owner = np.repeat([label for _, label in trees], sizes)[leaf]
    return Forest(
        keys,
        roots.astype(np.int32),
        np.where(leaf, np.cumsum(leaf) - 1, nodes["feature_idx"]).astype(np.int32),
        nodes["num_threshold"].astype(np.float32),
        np.where(leaf, 0, nodes["right"] + np.repeat(roots, sizes)).astype(np.int32),
        (np.eye(classes)[owner] * nodes["value"][leaf, None]).astype(np.float32),
    )


def tabulate(keys: Array, row: Array, key: Array, times: Array, rows: int) -> Array:
    """The columns that a forest with these keys reads."""
    table = np.zeros((rows, len(keys) + 1), np.float32)
    _count(keys, row, key, times, table)
    return table


@uncounted_kernel
def _count(keys: Array, row: Array, key: Array, times: Array, table: Array) -> None:
    for i in range(len(row)):
        table[row[i], len(keys)] += times[i]
        at, end = 0, len(keys)
        while at < end:  # `searchsorted` is slow to compile.
            middle = (at + end) // 2
            at, end = (middle + 1, end) if keys[middle] < key[i] else (at, middle)
        if at < len(keys) and keys[at] == key[i]:
            table[row[i], at] += times[i]


def evaluate(forest: Forest, table: Array) -> Array:
    """The sum of the leaves that each row reaches, as a column per row."""
    sums = np.zeros((forest.values.shape[1], len(table)), np.float32)
    _walk(forest, table, np.empty((2, len(forest.roots)), np.int32), sums)
    return sums


@uncounted_kernel
def _walk(forest: Forest, table: Array, scratch: Array, sums: Array) -> None:
    at, walking = scratch[0], scratch[1]
    for row in range(len(table)):
        # All trees take a step in turn, so that their waits for memory overlap.
        for tree in range(len(at)):
            at[tree], walking[tree] = forest.roots[tree], tree
        count = len(at)
        while count:
            stepping, count = count, 0
            for tree in walking[:stepping]:
                node = at[tree]
                right = forest.right[node]
                if right:
                    high = not table[row, forest.column[node]] <= forest.threshold[node]
                    at[tree], walking[count] = node + 1 + high * (right - node - 1), tree
                    count += 1
        for node in at:
            for label in range(len(sums)):
                sums[label, row] += forest.values[forest.column[node], label]
