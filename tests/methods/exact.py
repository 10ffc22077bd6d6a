"""Smoothed classifiers of tiny graphs, from every state of their pairs and features."""

from itertools import product

import numpy as np

from tests.builders import all_pairs


class Bits:
    """The pairs of a graph, then its features. A state is a number with a bit for each."""

    def __init__(self, graph, pairs, features=None):
        """`pairs(u, v)` and `features(node, column)` give a region's name, add and delete."""
        self.graph, self.pairs = graph, all_pairs(graph.num_nodes, graph.directed)
        x = graph.node_features
        self.cells = list(np.ndindex(x.shape)) if features else []
        self.regions = [pairs(*p) for p in self.pairs] + [features(*c) for c in self.cells]
        edges = set(map(tuple, graph.edges.tolist()))
        self.clean = [p in edges for p in self.pairs] + [bool(x[c]) for c in self.cells]
        self.size = len(self.clean)

    def states(self, samples):
        adjacency = samples.dense(np.int64)[(slice(None), *np.transpose(self.pairs))]
        if not self.cells:
            return adjacency @ (1 << np.arange(self.size))
        x = samples.nodes.features.astype(np.int64).ravel()
        return np.array([np.append(row, x) for row in adjacency]) @ (1 << np.arange(self.size))

    def distances(self):
        """Of each state from the clean one."""
        bits = np.arange(1 << self.size)[:, None] >> np.arange(self.size) & 1
        return (bits != self.clean).sum(axis=1)

    def smoothed(self, table):
        """For each state, the mean of `table` over its noisy copies: one law at a time."""
        mean = table.reshape([2] * self.size + [-1]).astype(float)
        for bit, (_, add, delete) in enumerate(self.regions):
            axis = self.size - 1 - bit
            law = np.array([[1 - add, add], [delete, 1 - delete]])
            mean = np.moveaxis(np.tensordot(law, mean, (1, axis)), 0, axis)
        return mean.reshape(table.shape)

    def attacks(self):
        """Each least budget, with the states that spend just that."""
        keys = [
            f"{name}.{'delete' if on else 'add'}"
            for (name, _, _), on in zip(self.regions, self.clean, strict=True)
        ]
        names = sorted(set(keys))
        flipped = (np.arange(1 << self.size)[:, None] >> np.arange(self.size) & 1) != self.clean
        spent = flipped.astype(np.int8) @ np.array([[k == n for n in names] for k in keys], np.int8)
        for counts in product(*(range(min(keys.count(name), 3) + 1) for name in names)):
            yield dict(zip(names, counts, strict=True)), np.flatnonzero((spent == counts).all(1))
